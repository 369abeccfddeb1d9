"""The two passes over an image that every density starts from: areas, and counts of pixels.

Both take one image or two, with bins for each, and return an array with an axis for each.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..engine.blocks import Block, Tiling, block_pixels
from ..engine.execute import reduce_blocks
from ..engine.image import ImageArray
from ..engine.progress import Progress
from . import interpolants, isocontours
from .binning import Bins
from .interpolants import Interpolant


def isocontour_areas(
    images: Sequence[ImageArray], bins: Sequence[Bins], interpolant: Interpolant, progress: Progress
) -> np.ndarray:
    """The area or volume of the interpolated images in each bin.

    A cell lies between adjacent pixel centres, and belongs to the block of its first corner.
    """
    extended = [length > 1 for length in images[0].shape]
    ndim = extended.count(True)
    shape = tuple(each.count for each in bins)
    if interpolant == "linear":
        factor = halo = 1
    else:
        factor = interpolants.upsampling_factor(ndim)
        # A missing pixel within the radius is filled from a neighbour that lies further out.
        halo = 3 * interpolants.RADIUS[interpolant]

    def block_areas(block: Block, *values: np.ndarray) -> np.ndarray:
        z, y, x = (
            slice(span.start, min(span.stop + 1, length))
            for span, length in zip(block.inner, values[0].shape[1:], strict=True)
        )
        if [span.stop - span.start > 1 for span in (z, y, x)] != extended:
            return np.zeros(shape)  # no cell starts in the image's last row, column or plane
        grids = []
        for each, pixels in zip(bins, values, strict=True):
            if interpolant == "linear":
                grid = each.coordinates(pixels[:, z, y, x])
            else:
                grid = interpolants.upsample(
                    each.coordinates(pixels), (z, y, x), interpolant, factor
                )
            grids.append(np.ascontiguousarray(grid))
        if len(grids) == 1:
            return isocontours.areas(grids[0], shape[0])
        return isocontours.joint_areas(grids[0], grids[1], (shape[0], shape[1]))

    cost = 10.0 * math.factorial(ndim) * factor**ndim  # a cell has ndim! simplices
    if len(bins) == 2 or ndim == 3:
        # These loop over the edges that a simplex spans: in a noisy image, about a tenth of all.
        cost *= math.prod(count / 10 + 2 for count in shape)
    return reduce_blocks(
        block_areas, Tiling(block_pixels(cost), (halo, halo, halo)), images, progress
    )


def pixel_counts(
    images: Sequence[ImageArray], bins: Sequence[Bins], progress: Progress
) -> np.ndarray:
    """The number of pixels in each bin."""
    shape = tuple(each.count for each in bins)
    size = math.prod(shape)

    def block_counts(block: Block, *values: np.ndarray) -> np.ndarray:
        index = np.zeros(block.shape)
        inside = np.ones(block.shape, bool)
        for each, pixels in zip(bins, values, strict=True):
            coordinates = each.coordinates(pixels)
            inside &= (coordinates >= 0) & (coordinates < each.count)
            index = index * each.count + np.floor(coordinates)
        return np.bincount(index[inside].astype(np.intp), minlength=size).reshape(shape)

    tiling = Tiling(max(block_pixels(1), size // 2))  # so that adding histograms costs little
    return reduce_blocks(block_counts, tiling, images, progress).astype(float)
