"""An image's colours as a few weighted points, and a bandwidth for their kernel density."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..engine import sampling
from ..engine.blocks import Block, Tiling
from ..engine.execute import reduce_blocks
from ..engine.image import ImageArray
from ..engine.jit import inline, kernel
from ..engine.progress import Progress

# Cross-validation scores this many colours, each by this many of its nearest neighbours.
_VALIDATION_COLORS = 3000
_VALIDATION_NEIGHBORS = 40
# As fractions of white: the bandwidths that it tries, and the one for an image of too few colours.
_CANDIDATE_BANDWIDTHS = [0.002 * 2 ** (k / 4) for k in range(28)]
_FALLBACK_BANDWIDTH = 0.02
# Added to every density, so that one stray colour cannot decide the bandwidth.
_DENSITY_FLOOR = 0.01
_SQRT_2PI = 2.5066
# Cells along an axis, on each side of zero. Three indices of 21 bits fit one 64-bit key.
_MAX_CELL = 2**20 - 1
# Fibonacci hashing: 2⁶⁴ over the golden ratio, as a signed integer.
_HASH_MULTIPLIER = -0x61C8864680B583EB


@dataclass(frozen=True)
class WeightedPoints:
    """Points in 3D, one in each row, and their weights."""

    points: np.ndarray
    weights: np.ndarray

    def pooled(self, cells: np.ndarray) -> "WeightedPoints":
        """Replace the points whose rows of `cells` round to the same integers by their mean."""
        points, cells = (np.ascontiguousarray(rows.T, float) for rows in (self.points, cells))
        return WeightedPoints(*_cell_means(points, cells, self.weights, 1.0))


def quantize_colors(image: ImageArray, cell_size: float, progress: Progress) -> WeightedPoints:
    """The mean colour and the number of pixels in each occupied cell of a grid in RGB."""

    def quantize_block(block: Block, values: np.ndarray) -> list[WeightedPoints]:
        colors = values.reshape(3, -1)
        return [WeightedPoints(*_cell_means(colors, colors, np.empty(0), 1 / cell_size))]

    def merge(parts: list[WeightedPoints]) -> WeightedPoints:
        points = np.vstack([part.points for part in parts])
        weights = np.hstack([part.weights for part in parts])
        return WeightedPoints(points, weights).pooled(points / cell_size)

    def combine(parts: list[WeightedPoints], more: list[WeightedPoints]) -> list[WeightedPoints]:
        # Merging only when the rest outgrow the first keeps both memory and work linear.
        parts = parts + more
        sizes = [len(part.weights) for part in parts]
        return [merge(parts)] if sum(sizes) > 3 * sizes[0] + 2**18 else parts

    return merge(reduce_blocks(quantize_block, Tiling(2**19), [image], progress, combine))


def valid_colors(tiles: np.ndarray) -> np.ndarray:
    """The pixels of a sample that are not missing, as rows of red, green and blue."""
    colors = np.moveaxis(tiles, 1, -1).reshape(-1, 3)
    return colors[~np.isnan(colors[:, 0])]


def cross_validated_bandwidth(tiles: np.ndarray) -> float:
    """The Gaussian bandwidth that maximises the leave-one-out likelihood of a sample's colours.

    Equal colours are left out together, or the duplicates in an 8-bit image would drive it to 0.
    """
    white = sampling.white_level(tiles)
    colors = valid_colors(tiles)
    chosen = np.random.default_rng(0).permutation(len(colors))[:_VALIDATION_COLORS]
    colors, counts = np.unique(colors[chosen] / white, axis=0, return_counts=True)
    if len(colors) <= _VALIDATION_NEIGHBORS:  # as in a drawing
        return _FALLBACK_BANDWIDTH * white
    ranks = range(2, _VALIDATION_NEIGHBORS + 2)  # the first is the colour itself
    distances, neighbors = KDTree(colors).query(colors, list(ranks))
    weights = counts[neighbors] / (counts.sum() - counts)[:, None]

    def log_likelihood(sigma: float) -> float:
        sums = (weights * np.exp(-0.5 * (distances / sigma) ** 2)).sum(axis=1)
        return float(counts @ np.log(sums / (_SQRT_2PI * sigma) ** 3 + _DENSITY_FLOOR))

    return white * max(_CANDIDATE_BANDWIDTHS, key=log_likelihood)


@inline
def _cell_key(cells: np.ndarray, i: int, scale: float) -> int:
    """A positive number that identifies the cell of point i, or 0 if the point is missing."""
    key = 0
    for axis in range(3):
        cell = cells[axis, i] * scale
        if not abs(cell) < np.inf:
            return 0
        key = (key << 21) | int(min(max(cell, -_MAX_CELL), _MAX_CELL) + (_MAX_CELL + 1.5))
    return key


@kernel
def _cell_means(
    points: np.ndarray, cells: np.ndarray, weights: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean point, as a row, and the total weight of each cell, through a hash table.

    Parameters
    ----------
    points, cells
        Both (3, n). A point's cell is its column of `cells`, times `scale`, rounded.
    weights
        One for each point, or empty if all are 1.
    """
    count = points.shape[1]
    bits = 1
    while 1 << bits < 2 * count:
        bits += 1
    slots = np.zeros(1 << bits, np.uint32)  # rows of `keys` and `sums`, from 1; 0 if free
    mask = len(slots) - 1
    keys = np.empty(count + 1, np.int64)
    sums = np.empty((count + 1, 4))  # of the weighted coordinates, and of the weights
    occupied = 0
    for i in range(count):
        key = _cell_key(cells, i, scale)
        if not key:
            continue
        slot = ((key * _HASH_MULTIPLIER) >> (64 - bits)) & mask
        while slots[slot] and keys[slots[slot]] != key:
            slot = (slot + 1) & mask
        if not slots[slot]:
            occupied += 1
            slots[slot] = occupied
            keys[occupied] = key
            sums[occupied] = 0
        row = slots[slot]
        weight = weights[i] if len(weights) else 1.0
        for axis in range(3):
            sums[row, axis] += weight * points[axis, i]
        sums[row, 3] += weight
    means = np.empty((occupied, 3))
    totals = np.empty(occupied)
    for row in range(occupied):
        totals[row] = sums[row + 1, 3]
        for axis in range(3):
            means[row, axis] = sums[row + 1, axis] / totals[row]
    return means, totals
