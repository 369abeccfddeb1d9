"""An image's colours, gathered into few weighted points, and a kernel width to go with them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..engine import sampling
from ..engine.blocks import Block, Tiling
from ..engine.execute import reduce_blocks
from ..engine.image import ImageArray
from ..engine.jit import inline, kernel
from ..engine.progress import Progress

_CROSS_VALIDATED = 3000
_NEIGHBOURS = 40
# Cells along an axis, on each side of zero. Three such numbers fit one 64-bit key.
_REACH = 2**20 - 1


@dataclass(frozen=True)
class WeightedPoints:
    """Points, one a row, and the number of pixels that each stands for."""

    points: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, image: ImageArray, cell: float, progress: Progress) -> "WeightedPoints":
        """The mean colour in each occupied cube of this side."""

        def work(block: Block, values: np.ndarray) -> list[WeightedPoints]:
            flat = values.reshape(3, -1)
            return [cls(*_gather(flat, flat, np.empty(0), 1 / cell))]

        def add(held: list[WeightedPoints], more: list[WeightedPoints]) -> list[WeightedPoints]:
            # Merging when the rest outgrow the first keeps both memory and work linear.
            held = held + more
            sizes = [len(each.weights) for each in held]
            return [cls._merged(held, cell)] if sum(sizes) > 3 * sizes[0] + 2**18 else held

        return cls._merged(reduce_blocks(work, Tiling(2**19), [image], progress, add), cell)

    @classmethod
    def _merged(cls, parts: list["WeightedPoints"], cell: float) -> "WeightedPoints":
        whole = cls(np.vstack([x.points for x in parts]), np.hstack([x.weights for x in parts]))
        return whole.gathered(whole.points / cell)

    def gathered(self, places: np.ndarray) -> "WeightedPoints":
        """The mean point among those whose three places round to the same whole numbers."""
        columns = (np.ascontiguousarray(x.T, float) for x in (self.points, places))
        return WeightedPoints(*_gather(next(columns), next(columns), self.weights, 1.0))


def cross_validated_bandwidth(image: ImageArray) -> float:
    """The Gaussian's width under which each colour of a sample is likeliest, given the others.

    Equal colours are held out together, or the duplicates in an 8-bit image would drive it to 0.
    """
    (tiles,) = sampling.sample_tiles([image])
    colours = np.moveaxis(tiles, 1, -1).reshape(-1, 3)
    colours, unit = colours[~np.isnan(colours[:, 0])], sampling.white_level(tiles)
    chosen = np.random.default_rng(0).permutation(len(colours))[:_CROSS_VALIDATED]
    colours, counts = np.unique(colours[chosen] / unit, axis=0, return_counts=True)
    if len(colours) <= _NEIGHBOURS:  # a drawing, whose few colours say nothing of each other
        return 0.02 * unit
    apart, near = (x[:, 1:] for x in KDTree(colours).query(colours, _NEIGHBOURS + 1))
    shares = counts[near] / (counts.sum() - counts)[:, None]

    def likelihood(width: float) -> float:
        density = (shares * np.exp(-0.5 * (apart / width) ** 2)).sum(axis=1) / (2.5066 * width) ** 3
        return float(counts @ np.log(density + 0.01))  # so that a stray colour cannot decide

    return unit * max((0.002 * 2 ** (k / 4) for k in range(28)), key=likelihood)


@inline
def _key(places: np.ndarray, i: int, scale: float) -> int:
    """A positive number for the cell of a point, or 0 if it is missing."""
    key = 0
    for axis in range(3):
        coordinates = places[axis, i] * scale
        if not abs(coordinates) < np.inf:
            return 0
        key = key << 21 | int(min(max(coordinates, -_REACH), _REACH) + (_REACH + 1.5))
    return key


@kernel
def _gather(
    points: np.ndarray, places: np.ndarray, weights: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Means and weights by cell, through a hash table. Points are columns; no weights means 1."""
    count, bits = points.shape[1], 1
    while 1 << bits < 2 * count:
        bits += 1
    rows = np.zeros(1 << bits, np.uint32)  # from 1
    keys, sums, made = np.empty(count + 1, np.int64), np.empty((count + 1, 4)), 0
    for i in range(count):
        key = _key(places, i, scale)
        if key:
            slot = (key * -0x61C8864680B583EB >> 64 - bits) & len(rows) - 1
            while rows[slot] and keys[rows[slot]] != key:
                slot = slot + 1 & len(rows) - 1
            if not rows[slot]:
                rows[slot] = made = made + 1
                keys[made], sums[made] = key, 0
            row, weight = rows[slot], weights[i] if len(weights) else 1.0
            for axis in range(3):
                sums[row, axis] += weight * points[axis, i]
            sums[row, 3] += weight
    means, totals = np.empty((made, 3)), np.empty(made)
    for row in range(made):
        totals[row] = sums[row + 1, 3]
        for axis in range(3):
            means[row, axis] = sums[row + 1, axis] / totals[row]
    return means, totals
