"""The automatic range of a density: every value but hot pixels and no-data values.

One pass finds the extremes near the bulk of the values, and sorts the far values into groups, one
for each octave of distance. The range then grows outwards over each group that is signal.
"""

import functools
import math
from typing import NamedTuple, TypeAlias

import numpy as np

from ..engine.blocks import Block, Tiling
from ..engine.execute import reduce_blocks
from ..engine.image import ImageArray, Triple, brightness
from ..engine.jit import inline, kernel
from ..engine.progress import Progress

ValueRange: TypeAlias = tuple[float, float]

# Lone pixels are taken for defects if they are at most this many, or this fraction of all pixels.
_MAX_HOT_PIXELS = 3
_MAX_HOT_FRACTION = 1e-4
# In an image with no more pixels than this, no value is rare enough to be a defect.
_TINY_SIZE = 20
# Optics spread light, so a real spot has a neighbour with at least this fraction of its height.
_MIN_NEIGHBOR_HEIGHT = 0.1
# One value marks missing data if it lies this many widths of the range beyond it. Customary markers
# need only stand clear. Zero is also a real black. Any other must exceed a 16-bit camera's reach.
_MARKERS = (-(2**31), -32768, -9999, -999, 9999, 32767, 65535, 2**31 - 1, 2**32 - 1)
_NO_DATA_GAPS: dict[float, int] = dict.fromkeys(_MARKERS, 1) | {0: 8}
_ANY_NO_DATA_GAP = 2**16
# Distances from 2**-128 to 2**128 have a group for each octave.
_OCTAVES = 256


class _Group(NamedTuple):
    """Values that lie about equally far from the bulk, on one side of it."""

    low: float
    high: float
    pixels: float
    in_spots: float  # how many of them have a neighbour that stands out too


def automatic_range(image: ImageArray, sample: np.ndarray, progress: Progress) -> ValueRange:
    """The range of the image's brightness, given a sorted sample of it."""
    scan = functools.partial(_scan_block, _bulk(sample))
    tiling = Tiling(2**19, (0, 1, 1), keeps_integers=True)
    table = reduce_blocks(scan, tiling, [image], progress, _combine)
    groups = [_Group(*row) for row in table[table[:, 0] <= table[:, 1]].tolist()]
    if not groups:
        return 0.0, 0.0
    lone_pixels = sum(group.pixels for group in groups if not group.in_spots)
    max_hot_pixels = max(_MAX_HOT_PIXELS, _MAX_HOT_FRACTION * image.size)
    lone_are_defects = image.size > _TINY_SIZE and lone_pixels <= max_hot_pixels

    low = groups[0].low
    high = groups[0].high
    for group in groups[1:]:
        gap = max(group.low - high, low - group.high)
        if high > low and gap > high - low:
            is_hot = lone_are_defects and not group.in_spots
            if is_hot or _is_no_data(group, gap, high - low):
                continue
        low = min(low, group.low)
        high = max(high, group.high)
    return low, high


def _bulk(sample: np.ndarray) -> ValueRange:
    """Nearly all of a sorted sample, without its two extremes, either of which may mark no data."""
    inner = sample[(sample > sample[0]) & (sample < sample[-1])]
    if not inner.size:
        inner = sample[[len(sample) // 2]]
    tail = len(inner) // 1000
    return float(inner[tail]), float(inner[-1 - tail])


def _is_no_data(group: _Group, gap: float, width: float) -> bool:
    is_one_value = group.high - group.low <= gap / _ANY_NO_DATA_GAP
    return is_one_value and gap > width * _NO_DATA_GAPS.get(group.high, _ANY_NO_DATA_GAP)


def _scan_block(bulk: ValueRange, block: Block, values: np.ndarray) -> np.ndarray:
    """A row for each `_Group`: first the values near the bulk, then the rest, nearest first."""
    with np.errstate(invalid="ignore"):
        values = brightness(values)
    table = np.tile([np.inf, -np.inf, 0, 0], (1 + 2 * _OCTAVES, 1))
    margin = bulk[1] - bulk[0]
    minimum = float(values.min())
    maximum = float(values.max())
    if bulk[0] - margin <= minimum and maximum <= bulk[1] + margin:
        table[0, :2] = minimum, maximum
    else:
        floats = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
        _group_values(table, floats, block.margin, block.shape, bulk)
    return table


def _combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    combined = first + np.where([False, False, True, True], second, 0)
    combined[:, 0] = np.minimum(first[:, 0], second[:, 0])
    combined[:, 1] = np.maximum(first[:, 1], second[:, 1])
    return combined


@inline
def _has_raised_neighbor(plane: np.ndarray, y: int, x: int, base: float) -> bool:
    """Only neighbours in the plane count, since a camera's hot pixel is in every slice."""
    for i in range(max(y - 1, 0), min(y + 2, plane.shape[0])):
        for j in range(max(x - 1, 0), min(x + 2, plane.shape[1])):
            height = (plane[i, j] - base) / (plane[y, x] - base)
            if (i != y or j != x) and _MIN_NEIGHBOR_HEIGHT <= height < math.inf:
                return True
    return False


@kernel
def _group_values(
    table: np.ndarray, values: np.ndarray, start: Triple, shape: Triple, bulk: ValueRange
) -> None:
    """Fill `_scan_block`'s table from the core of a (z, y, x) block, which begins at `start`."""
    low, high = bulk
    margin = high - low
    minimum = math.inf
    maximum = -math.inf
    for plane in values:
        for y in range(start[1], start[1] + shape[1]):
            for x in range(start[2], start[2] + shape[2]):
                value = np.float64(plane[y, x])
                if low - margin <= value <= high + margin:
                    minimum = min(minimum, value)
                    maximum = max(maximum, value)
                elif math.isfinite(value):
                    base = high if value > high else low
                    octave = math.frexp(value - base)[1] + _OCTAVES // 2
                    row = 2 * min(max(octave, 0), _OCTAVES - 1) + (1 if value > high else 2)
                    table[row, 0] = min(table[row, 0], value)
                    table[row, 1] = max(table[row, 1], value)
                    table[row, 2] += 1
                    if _has_raised_neighbor(plane, y, x, base):
                        table[row, 3] += 1
    table[0, 0] = minimum
    table[0, 1] = maximum
