"""Mutual information at a placement, by each estimator of the joint density in Rajwade's table."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ..densities import isocontours
from ..densities.results import JointDensity
from ..engine.jit import kernel
from . import matrices, mutual_information
from .pyramid import Grid
from .sampled_metric import SampledMetric

Estimator: TypeAlias = Literal[
    "kernel", "isocontour", "histogram", "cubic_histogram", "partial_volume", "point"
]


def information(
    pairs: Sequence[tuple[Grid, Grid]],
    estimator: Estimator,
    bins: int,
    count: int,
    anchor: np.ndarray | None = None,
) -> Callable[[np.ndarray], float]:
    """A function from a placement of the first of each pair on the second to their information.

    The firsts are sampled once, at up to about `count` points in all. With an `anchor`, only those
    that overlap there are used, so that none comes or goes with a small move.
    """
    if estimator == "kernel":
        matches = [
            SampledMetric.of(a, b, a.spacing_for(count), count // len(pairs)) for a, b in pairs
        ]
        return lambda matrix: float(np.mean([x.information(matrix, bins) for x in matches]))
    joints = [_Joint(*pair, estimator, bins, count // len(pairs), anchor) for pair in pairs]

    def at(matrix: np.ndarray) -> float:
        joint, edges = np.sum([each.at(matrix) for each in joints], axis=0), np.arange(bins + 1)
        return JointDensity(joint / (joint.sum() or 1), (edges, edges)).mutual_information

    return at


class _Joint:
    """The joint density of one pair, not normalised."""

    def __init__(
        self,
        first: Grid,
        second: Grid,
        estimator: Estimator,
        bins: int,
        count: int,
        anchor: np.ndarray | None,
    ) -> None:
        self._second, self._bins = second, bins
        sample_spacing = max(first.spacing_for(count), first.pixel[first.extended].min())
        on_mesh = estimator in ("isocontour", "point")
        self._shape, world = (
            _mesh(first, sample_spacing) if on_mesh else _pixels(first, sample_spacing)
        )
        self._points = np.pad(world, ((0, 0), (0, 3)))
        self._own = mutual_information.values_at(
            first.values, first.from_world, self._points, np.nan
        )
        if anchor is not None:
            self._own[np.isnan(self._seen(anchor))] = np.nan
        self.at: Callable[[np.ndarray], np.ndarray] = {
            "isocontour": self._isocontour,
            "histogram": self._histogram,
            "cubic_histogram": self._cubic_histogram,
            "partial_volume": self._partial_volume,
            "point": self._point,
        }[estimator]

    def _seen(self, matrix: np.ndarray) -> np.ndarray:
        return mutual_information.values_at(
            self._second.values, self._second.from_world @ matrix, self._points, np.nan
        )

    def _indices(self, matrix: np.ndarray) -> np.ndarray:
        return matrices.map_points(self._second.from_world @ matrix, self._points[:, :3])

    def _in_bins(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, 0, 1) * (self._bins * (1 - 1e-6))

    def _count(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        cells = np.floor(self._in_bins(self._own)) * self._bins + np.floor(self._in_bins(values))
        known = ~np.isnan(cells)
        weights = None if weights is None else weights[known]
        return np.bincount(cells[known].astype(int), weights, self._bins**2).reshape(self._bins, -1)

    def _on_mesh(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        a, b = (self._in_bins(x).reshape(self._shape) for x in (self._own, self._seen(matrix)))
        return a, b

    def _isocontour(self, matrix: np.ndarray) -> np.ndarray:
        return isocontours.joint_areas(*self._on_mesh(matrix), (self._bins, self._bins))

    def _point(self, matrix: np.ndarray) -> np.ndarray:
        a, b = self._on_mesh(matrix)
        return _crossings(a[0] - 0.5, b[0] - 0.5, self._bins)

    def _histogram(self, matrix: np.ndarray) -> np.ndarray:
        return self._count(self._seen(matrix))

    @functools.cached_property
    def _spline(self) -> np.ndarray:
        return ndimage.spline_filter(np.nan_to_num(self._second.values.squeeze(), nan=0.5))

    def _cubic_histogram(self, matrix: np.ndarray) -> np.ndarray:
        at = self._indices(matrix).T[self._second.extended]
        values = ndimage.map_coordinates(self._spline, at, mode="mirror", prefilter=False)
        return self._count(np.where(np.isnan(self._seen(matrix)), np.nan, values))

    def _partial_volume(self, matrix: np.ndarray) -> np.ndarray:
        """No value is interpolated: each pixel around the point takes a share of the count."""
        image, inside = self._second.values, ~np.isnan(self._seen(matrix))
        at = np.clip(self._indices(matrix), 0, np.array(image.shape) - 1)
        joint, lower = np.zeros((self._bins, self._bins)), np.floor(at).astype(int)
        for corner in itertools.product(*(range(1 + k) for k in self._second.extended.tolist())):
            weights = np.prod(1 - np.abs(at - lower - corner), axis=1) * inside
            joint += self._count(
                image[*np.minimum(lower + corner, np.array(image.shape) - 1).T], weights
            )
        return joint


def check(estimator: Estimator, ndim: int) -> None:
    if estimator == "point" and ndim != 2:
        raise ValueError("estimator='point' is for 2D images, where isocontours cross at points.")


def _pixels(grid: Grid, sample_spacing: float) -> tuple[tuple[int, ...], np.ndarray]:
    """The image's own pixels, or every few of them."""
    subsampled = grid.subsampled(sample_spacing)
    shape = subsampled.values.shape
    return shape, matrices.map_points(subsampled.to_world, np.indices(shape).reshape(3, -1).T)


def _mesh(grid: Grid, sample_spacing: float) -> tuple[tuple[int, ...], np.ndarray]:
    """A lattice over the image, turned out of step with its pixels so that nothing ripples."""
    lengths = np.array(grid.values.shape) - 1
    cells = np.where(grid.extended, np.maximum(grid.cells(sample_spacing), 2), 0)
    # A turn of a few cells across the field, in each plane that is wide enough to allow it.
    sides = np.minimum(np.roll(cells, 1), np.roll(cells, 2))
    turn = Rotation.from_rotvec(np.where(sides > 16, np.array([3.1, 2.3, 1.7]) / sides.clip(1), 0))
    lattice = turn.apply(np.indices(tuple(cells + 1)).reshape(3, -1).T - cells / 2) + cells / 2
    indices = lattice * (lengths / cells.clip(1))
    return tuple((cells + 1).tolist()), matrices.map_points(grid.to_world, indices)


@kernel
def _crossings(a: np.ndarray, b: np.ndarray, bins: int) -> np.ndarray:
    """At each pair of whole values, the sum of 1 / |∇a × ∇b| where their isocontours cross."""
    joint = np.zeros((bins, bins))
    for y, x, down in np.ndindex(a.shape[0] - 1, a.shape[1] - 1, 2):
        a0, a1, a2 = a[y, x], a[y + down, x + 1 - down], a[y + 1, x + 1]
        b0, b1, b2 = b[y, x], b[y + down, x + 1 - down], b[y + 1, x + 1]
        cross = (a1 - a0) * (b2 - b0) - (a2 - a0) * (b1 - b0)
        if not abs(cross) > 1e-12:
            continue
        for i in range(math.ceil(min(a0, a1, a2)), math.floor(max(a0, a1, a2)) + 1):
            for j in range(math.ceil(min(b0, b1, b2)), math.floor(max(b0, b1, b2)) + 1):
                s = ((i - a0) * (b2 - b0) - (j - b0) * (a2 - a0)) / cross
                t = ((j - b0) * (a1 - a0) - (i - a0) * (b1 - b0)) / cross
                if s >= 0 and t >= 0 and s + t <= 1:
                    # The density has no bound where gradients are parallel, so it is given one.
                    joint[i, j] += 1 / max(abs(cross), 0.02)
    return joint
