"""The graph of basins: sums over each of them, and over each border between two.

Every figure is a sum, so the graphs of blocks can be joined, and basins merged, by adding rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.components import add_by_group, group_count, sum_by_group
from ..common.region_stats import region_moments
from ..engine.image import Region, Triple
from ..engine.jit import inline, kernel
from .basins import BACKGROUND, OUTSIDE
from .pixel_features import PixelMaps

# The columns of a sum over pixels, or over the faces between pixels.
COUNT, CONFIDENCE, DEPTH, CONTACT, CONTRAST, SQUARED_CONTRAST, GRADIENT = range(7)
_COLUMNS = 7
# Log-odds count towards the confidence up to this size.
_MAX_LOG_ODDS = 6.0


class BasinGraph(NamedTuple):
    """On the working grid. The first four have a row for each region, the rest for each border."""

    moments: np.ndarray  # see `region_moments`
    interior: np.ndarray  # sums over its pixels
    outline: np.ndarray  # sums over its faces with the background
    cut_faces: np.ndarray  # the number of its faces with the image's border or missing pixels
    pairs: np.ndarray  # (border, 2)
    borders: np.ndarray  # sums over the faces that the pair shares

    @classmethod
    def of(
        cls, labels: np.ndarray, count: int, maps: PixelMaps, core: Region, origin: Triple
    ) -> "BasinGraph":
        """The sums over the `core` of labels that have the maps' shape.

        `origin` is the core's first index on the whole grid. A border with a later block is counted
        here, and one with an earlier block there.
        """
        in_core = np.zeros(labels.shape, bool)
        in_core[core] = labels[core] >= 0
        strides = tuple(math.prod(labels.shape[k + 1 :]) for k in range(3) if labels.shape[k] > 1)
        flat_maps = PixelMaps(*(image.ravel() for image in maps))
        interior, outline, cut_faces, pairs, borders = _sums(
            labels.ravel(), count, flat_maps, np.flatnonzero(in_core), strides
        )
        moments = region_moments(np.ascontiguousarray(labels[core]), count, origin)
        return cls(moments, interior, outline, cut_faces, *_unique_borders(pairs, borders, count))

    @classmethod
    def concatenate(cls, graphs: Sequence["BasinGraph"]) -> "BasinGraph":
        """One graph, in which each one's regions are numbered after those of the one before."""
        starts = np.cumsum([0, *(graph.n_regions for graph in graphs[:-1])])
        shifted = [
            graph._replace(pairs=graph.pairs + start)
            for graph, start in zip(graphs, starts, strict=True)
        ]
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))

    @property
    def n_regions(self) -> int:
        return len(self.moments)

    def contracted(self, groups: np.ndarray) -> "BasinGraph":
        """The graph whose region `groups[k]` holds region k."""
        borders = _unique_borders(groups[self.pairs], self.borders, group_count(groups))
        moments, interior, outline, cut_faces = (sum_by_group(rows, groups) for rows in self[:4])
        return BasinGraph(moments, interior, outline, cut_faces, *borders)

    def shared_outline(self) -> np.ndarray:
        """For each region, the sums over its faces with other regions."""
        sums = np.zeros_like(self.outline)
        for side in self.pairs.T:
            add_by_group(sums, self.borders, np.ascontiguousarray(side))
        return sums


def _unique_borders(
    pairs: np.ndarray, sums: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """One row for each pair of different regions, with the lower first."""
    a, b = pairs.T.astype(np.int64)
    different = a != b
    keys = np.minimum(a, b) * count + np.maximum(a, b)
    keys, rows = np.unique(keys[different], return_inverse=True)
    unique = np.stack(np.divmod(keys, max(count, 1)), axis=1).astype(np.int32)
    return unique, sum_by_group(sums[different], rows.astype(np.int32))


@inline
def _add_pixel(
    sums: np.ndarray, row: int, maps: PixelMaps, at: int, strides: tuple[int, ...], weight: float
) -> None:
    squared_gradient = np.float32(0)
    for stride in strides:
        slope = maps.sharp_contrast[at + stride] - maps.sharp_contrast[at - stride]
        squared_gradient += slope * slope
    sums[row, COUNT] += weight
    sums[row, CONFIDENCE] += weight * min(abs(maps.log_odds[at]), _MAX_LOG_ODDS)
    sums[row, DEPTH] += weight * maps.depth[at]
    sums[row, CONTACT] += weight * maps.contact[at]
    sums[row, CONTRAST] += weight * maps.contrast[at]
    sums[row, SQUARED_CONTRAST] += weight * maps.contrast[at] * maps.contrast[at]
    sums[row, GRADIENT] += weight * np.sqrt(squared_gradient)


@kernel
def _sums(
    labels: np.ndarray, count: int, maps: PixelMaps, pixels: np.ndarray, strides: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `BasinGraph` but the moments, with a row for each face between two basins.

    Labels and maps are flat, with these strides. `pixels` are the core's foreground. A face has
    the mean of its two pixels.
    """
    interior = np.zeros((count, _COLUMNS))
    outline = np.zeros((count, _COLUMNS))
    cut_faces = np.zeros(count)
    faces = np.empty((len(pixels) * len(strides), 2), np.int32)
    n_faces = 0
    for at in pixels:
        label = labels[at]
        _add_pixel(interior, label, maps, at, strides, 1.0)
        for stride in strides:
            for beside in (at - stride, at + stride):
                if labels[beside] == OUTSIDE:
                    cut_faces[label] += 1
                elif labels[beside] == BACKGROUND:
                    _add_pixel(outline, label, maps, at, strides, 0.5)
                    _add_pixel(outline, label, maps, beside, strides, 0.5)
                elif labels[beside] != label and beside > at:
                    faces[n_faces, 0] = at
                    faces[n_faces, 1] = beside
                    n_faces += 1
    pairs = np.empty((n_faces, 2), np.int32)
    borders = np.zeros((n_faces, _COLUMNS))
    for row in range(n_faces):
        for side, at in enumerate(faces[row]):
            pairs[row, side] = labels[at]
            _add_pixel(borders, row, maps, at, strides, 0.5)
    return interior, outline, cut_faces, pairs, borders
