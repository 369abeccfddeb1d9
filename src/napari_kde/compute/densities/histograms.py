"""The two passes over an image that every density starts from: areas, and counts of pixels.

Both take one image or two, with bins for each, and return an array with an axis for each. A *tally*
counts pixels, and has a further bin at each end of each axis for those outside the range.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..engine.blocks import Block, Tiling, block_pixels
from ..engine.execute import reduce_blocks
from ..engine.image import ImageArray, is_short_integer
from ..engine.jit import inline, kernel
from ..engine.progress import Progress
from . import interpolants, isocontours
from .binning import Axis, Bins, flat_brightness
from .interpolants import Interpolant

# Taking several edges at once makes them about this many times cheaper.
_VECTOR_GAIN = 3
# The bins of this many pixels are found in a loop that vectorises, and then counted.
_BATCH = 1024
# The size of a block, in a pass that takes only nanoseconds a pixel.
_CHEAP_PIXELS = 2**19


def isocontour_areas(
    images: Sequence[ImageArray], bins: Sequence[Bins], interpolant: Interpolant, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The area or volume of the interpolated images in each bin, and a tally with a single bin.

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

    def measure_block(block: Block, *values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cores = [pixels[:, *block.inner] for pixels in values]
        return block_areas(block, *values), tally_block(undivided(bins), cores)

    pixels = _CHEAP_PIXELS // factor**ndim
    if len(bins) == 2 or ndim == 3:
        # These loop over the edges that a simplex spans: in a noisy image, about a tenth of all.
        cost = 10.0 * math.factorial(ndim) * factor**ndim  # a cell has ndim! simplices
        pixels = block_pixels(cost * math.prod(count / 10 + 2 for count in shape) / _VECTOR_GAIN)
    return reduce_blocks(
        measure_block, Tiling(pixels, (halo, halo, halo)), images, progress, add_pairs
    )


def pixel_tally(
    images: Sequence[ImageArray], bins: Sequence[Bins], progress: Progress
) -> np.ndarray:
    """The number of pixels in each bin, and on each side of the range."""
    size = math.prod(each.count for each in bins)
    pixels = max(_CHEAP_PIXELS, 8 * size)  # so that adding histograms costs little
    tiling = Tiling(pixels, keeps_integers=True)
    return reduce_blocks(lambda _, *values: tally_block(bins, values), tiling, images, progress)


def pixel_counts(
    images: Sequence[ImageArray], bins: Sequence[Bins], progress: Progress
) -> np.ndarray:
    """The number of pixels in each bin."""
    return inside(pixel_tally(images, bins, progress))


def inside(tally: np.ndarray) -> np.ndarray:
    """A tally's counts within the range."""
    return tally[(slice(1, -1),) * tally.ndim].astype(float)


def undivided(bins: Sequence[Bins]) -> list[Bins]:
    """The same ranges, each as one bin."""
    return [replace(each, count=1) for each in bins]


def add_pairs(
    first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    return first[0] + second[0], first[1] + second[1]


def tally_block(bins: Sequence[Bins], values: Sequence[np.ndarray]) -> np.ndarray:
    """The tally of one block, from each image's (channel, z, y, x) values."""
    shape = [each.count + 2 for each in bins]
    rows = list(map(flat_brightness, values))
    counts = np.zeros(math.prod(shape) + 1, np.int64)
    if len(rows) == 1 and _outnumbers_its_levels(rows[0]):
        levels = np.iinfo(rows[0].dtype)
        _count_levels(counts, rows[0], levels.min, levels.max, bins[0].axis)
        return counts[:-1]
    dtype = np.result_type(*rows, np.float32)
    _count(
        counts,
        tuple(row.astype(dtype, copy=False) for row in rows),
        tuple(each.axis for each in bins),
    )
    return counts[:-1].reshape(shape)


def _outnumbers_its_levels(row: np.ndarray) -> bool:
    return is_short_integer(row.dtype) and len(row) > 256**row.itemsize


@inline
def _bin_of(value: float, axis: Axis) -> int:
    """The index in a tally, of a value that is not NaN."""
    count, low, high = axis
    position = (value - low) * count / (high - low)
    if value <= high:  # the last bin holds its upper edge
        position = min(position, count - 1)
    return int(np.int32(min(max(position, -1), count) + 1))


@kernel
def _count(counts: np.ndarray, images: tuple[np.ndarray, ...], axes: tuple[Axis, ...]) -> None:
    """Add flat images' pixels to a flat tally. Its last entry is for those that are missing."""
    missing = len(counts) - 1
    index = np.empty(_BATCH, np.int32)
    for start in range(0, len(images[0]), _BATCH):
        length = min(_BATCH, len(images[0]) - start)
        for k in range(len(images)):
            values = images[k][start:]
            axis = axes[k]
            for i in range(length):
                value = np.float64(values[i])
                before = index[i] * (axis[0] + 2) if k else 0
                appended = min(before + _bin_of(value, axis), missing)
                index[i] = appended if abs(value) < math.inf else missing
        for i in range(length):
            counts[np.uint32(index[i])] += 1


@kernel
def _count_levels(counts: np.ndarray, row: np.ndarray, low: int, high: int, axis: Axis) -> None:
    """As `_count`, for integers from `low` to `high`. The bin of each level is found only once."""
    by_level = np.zeros(high - low + 1, np.uint32)
    for i in range(len(row)):
        by_level[np.uint64(row[i] - low)] += 1
    for k in range(len(by_level)):
        if by_level[k]:
            counts[_bin_of(np.float64(low + k), axis)] += by_level[k]
