"""The two passes over an image from which every density comes: areas, and counts of pixels."""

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


def areas(
    images: Sequence[ImageArray], bins: Sequence[Bins], interpolant: Interpolant, progress: Progress
) -> np.ndarray:
    """The area or volume of the continuous images in each bin. A block owns the cells it starts."""
    extended = [n > 1 for n in images[0].shape]
    counts = tuple(each.count for each in bins)
    times = 1 if interpolant == "linear" else interpolants.factor(sum(extended))

    def work(block: Block, *values: np.ndarray) -> np.ndarray:
        z, y, x = cells = tuple(
            slice(span.start, min(span.stop + 1, n))
            for span, n in zip(block.inner, values[0].shape[1:], strict=True)
        )
        if [span.stop - span.start > 1 for span in cells] != extended:
            return np.zeros(counts)
        if interpolant == "linear":
            placed = [k.coordinates(v[:, z, y, x]) for k, v in zip(bins, values, strict=True)]
        else:
            placed = [
                interpolants.upsample(k.coordinates(v), (z, y, x), interpolant, times)
                for k, v in zip(bins, values, strict=True)
            ]
        placed = [np.ascontiguousarray(each) for each in placed]
        if len(placed) == 1:
            return isocontours.areas(placed[0], counts[0])
        return isocontours.joint_areas(placed[0], placed[1], (counts[0], counts[1]))

    # A missing pixel within reach borrows from a neighbour as far again.
    reach = 1 if interpolant == "linear" else 3 * interpolants.RADIUS[interpolant]
    # In a noisy image, a simplex spans about a tenth of the range.
    edges = math.prod(count / 10 + 2 for count in counts)
    edges = 1 if len(counts) == 1 and sum(extended) < 3 else edges
    cost = 10 * math.factorial(sum(extended)) * times ** sum(extended) * edges
    return reduce_blocks(work, Tiling(block_pixels(cost), (reach, reach, reach)), images, progress)


def counts(images: Sequence[ImageArray], bins: Sequence[Bins], progress: Progress) -> np.ndarray:
    """The number of pixels in each bin."""
    shape = tuple(each.count for each in bins)

    def work(block: Block, *values: np.ndarray) -> np.ndarray:
        index, inside = np.zeros(block.shape), np.ones(block.shape, bool)
        for each, given in zip(bins, values, strict=True):
            placed = each.coordinates(given)
            inside &= (placed >= 0) & (placed < each.count)
            index = index * each.count + np.floor(placed)
        return np.bincount(index[inside].astype(np.intp), minlength=math.prod(shape)).reshape(shape)

    pixels = max(block_pixels(1), math.prod(shape) // 2)
    return reduce_blocks(work, Tiling(pixels), images, progress).astype(float)
