"""Mutual information under a matrix, by each estimator of the joint density in Rajwade's table."""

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
from ..engine.jit import inline, kernel
from . import matrices
from .pyramid import Grid
from .sampled_metric import SampledMetric, jittered_samples
from .transform import Transform

Estimator: TypeAlias = Literal[
    "kernel", "isocontour", "histogram", "cubic_histogram", "partial_volume", "point"
]

# The mesh is rotated by this many cells across the field, about z, y and x, in each plane that has
# more than _MIN_ROTATED_CELLS along both sides.
_MESH_ROTATION = np.array([3.1, 2.3, 1.7])
_MIN_ROTATED_CELLS = 16
# The point estimate is unbounded where the two gradients are parallel, so their cross product,
# in squared bins, is taken to be at least this.
_MIN_CROSS_PRODUCT = 0.02
# These bins resolve about as much as the Parzen estimate of a linear result does.
_HISTOGRAM_BINS = 24
_HISTOGRAM_SAMPLES = 15_000


def check_estimator(estimator: Estimator, ndim: int) -> None:
    """Raise unless the estimator works in this many dimensions."""
    if estimator == "point" and ndim != 2:
        raise ValueError("estimator='point' is for 2D images, where isocontours cross at points.")


def information_function(
    grids: Sequence[tuple[Grid, Grid]],
    estimator: Estimator,
    bins: int,
    samples: int,
    anchor: np.ndarray | None = None,
) -> Callable[[np.ndarray], float]:
    """The information of these pairs, as a function of the matrix from each first to its second.

    The first images are sampled once, at up to about `samples` points in all. With an `anchor`
    matrix, only those that overlap under it are used, so that none comes or goes with a small move.
    """
    each = samples // len(grids)
    if estimator == "kernel":
        metrics = [SampledMetric.of(a, b, a.spacing_for(samples), each) for a, b in grids]
        return lambda matrix: float(np.mean([x.information(matrix, bins) for x in metrics]))
    histograms = [_JointHistogram(*pair, estimator, bins, each, anchor) for pair in grids]
    return lambda matrix: _information(np.sum([each.at(matrix) for each in histograms], axis=0))


def histogram_information(sampled: Grid, other: Grid, transform: Transform) -> float:
    """The information under any transform from the one's world to the other's, by a histogram."""
    points, values = jittered_samples(sampled, _HISTOGRAM_SAMPLES)
    points = points[:, :3].copy()
    points[:, -transform.ndim :] = transform.apply(points[:, -transform.ndim :])
    cells = [np.floor(each * (_HISTOGRAM_BINS - 1e-3)) for each in (values, other.at(points))]
    flat = cells[0] * _HISTOGRAM_BINS + cells[1]
    joint = np.bincount(flat[~np.isnan(flat)].astype(int), minlength=_HISTOGRAM_BINS**2)
    return _information(joint.reshape(_HISTOGRAM_BINS, -1))


def _information(joint: np.ndarray) -> float:
    edges = np.arange(len(joint) + 1)
    return JointDensity(joint / (joint.sum() or 1), (edges, edges)).mutual_information


class _JointHistogram:
    """`at(matrix)` is the joint density of two images by one estimator, not normalised."""

    def __init__(
        self,
        sampled: Grid,
        other: Grid,
        estimator: Estimator,
        bins: int,
        samples: int,
        anchor: np.ndarray | None,
    ) -> None:
        self._other = other
        self._bins = bins
        spacing = max(sampled.spacing_for(samples), sampled.min_pixel_size)
        lattice = _rotated_mesh if estimator in ("isocontour", "point") else _pixel_centers
        self._shape, self._points = lattice(sampled, spacing)
        self._values = sampled.at(self._points)
        if anchor is not None:
            self._values[np.isnan(self._sample_other(anchor))] = np.nan
        self.at: Callable[[np.ndarray], np.ndarray] = getattr(self, f"_{estimator}")

    def _sample_other(self, matrix: np.ndarray) -> np.ndarray:
        return self._other.at(matrices.map_points(matrix, self._points))

    def _indices(self, matrix: np.ndarray) -> np.ndarray:
        return matrices.map_points(self._other.from_world @ matrix, self._points)

    def _in_bins(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, 0, 1, dtype=float) * (self._bins * (1 - 1e-6))

    def _count(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        cells = np.floor(self._in_bins(self._values)) * self._bins + np.floor(self._in_bins(values))
        known = ~np.isnan(cells)
        weights = None if weights is None else weights[known]
        return np.bincount(cells[known].astype(int), weights, self._bins**2).reshape(self._bins, -1)

    def _on_mesh(self, matrix: np.ndarray) -> np.ndarray:
        """Both images at the mesh's vertices, in bins."""
        both = np.stack([self._values, self._sample_other(matrix)])
        return self._in_bins(both).reshape(2, *self._shape)

    def _isocontour(self, matrix: np.ndarray) -> np.ndarray:
        a, b = self._on_mesh(matrix)
        return isocontours.joint_areas(a, b, (self._bins, self._bins))

    def _point(self, matrix: np.ndarray) -> np.ndarray:
        a, b = self._on_mesh(matrix)[:, 0] - 0.5  # so that bin centres are whole numbers
        return _crossings(a, b, self._bins)

    def _histogram(self, matrix: np.ndarray) -> np.ndarray:
        return self._count(self._sample_other(matrix))

    @functools.cached_property
    def _spline(self) -> np.ndarray:
        return ndimage.spline_filter(np.nan_to_num(self._other.values.squeeze(), nan=0.5))

    def _cubic_histogram(self, matrix: np.ndarray) -> np.ndarray:
        indices = self._indices(matrix).T[self._other.extended]
        values = ndimage.map_coordinates(self._spline, indices, mode="mirror", prefilter=False)
        return self._count(np.where(np.isnan(self._sample_other(matrix)), np.nan, values))

    def _partial_volume(self, matrix: np.ndarray) -> np.ndarray:
        """No value is interpolated: each pixel around a point takes a fraction of its count."""
        last = self._other.shape - 1
        inside = ~np.isnan(self._sample_other(matrix))
        indices = np.clip(self._indices(matrix), 0, last)
        lower = np.floor(indices).astype(int)
        joint = np.zeros((self._bins, self._bins))
        for corner in itertools.product(*((0, 1) if n else (0,) for n in last)):
            weights = np.where(inside, np.prod(1 - np.abs(indices - lower - corner), axis=1), 0)
            joint += self._count(self._other.values[*np.minimum(lower + corner, last).T], weights)
        return joint


def _pixel_centers(grid: Grid, sample_spacing: float) -> tuple[list[int], np.ndarray]:
    """The shape and the world points of the image's own pixels, or of every few of them."""
    grid = grid.subsampled(sample_spacing)
    shape = grid.shape.tolist()
    return shape, matrices.map_points(grid.to_world, np.indices(shape).reshape(3, -1).T)


def _rotated_mesh(grid: Grid, sample_spacing: float) -> tuple[list[int], np.ndarray]:
    """The shape and the world points of a lattice that is out of step with the image's pixels.

    In step with them, the information would peak or dip at each whole-pixel shift.
    """
    cells = np.where(grid.extended, np.maximum(grid.cells(sample_spacing), 2), 0)
    shape = (cells + 1).tolist()
    sides = np.minimum(np.roll(cells, 1), np.roll(cells, 2))
    angles = np.where(sides > _MIN_ROTATED_CELLS, _MESH_ROTATION / sides.clip(1), 0)
    centered = np.indices(shape).reshape(3, -1).T - cells / 2
    lattice = Rotation.from_rotvec(angles).apply(centered) + cells / 2
    return shape, matrices.map_points(grid.to_world, lattice * ((grid.shape - 1) / cells.clip(1)))


@inline
def _triangle(values: np.ndarray, y: int, x: int, down: int) -> tuple[float, float, float]:
    """The values at the corners of a cell's upper triangle, or if `down` is 1, of its lower."""
    return values[y, x], values[y + down, x + 1 - down], values[y + 1, x + 1]


@kernel
def _crossings(a: np.ndarray, b: np.ndarray, bins: int) -> np.ndarray:
    """At each pair of whole values, the sum of 1 / |∇a × ∇b| where their isocontours cross."""
    joint = np.zeros((bins, bins))
    for y, x, down in np.ndindex(a.shape[0] - 1, a.shape[1] - 1, 2):
        a0, a1, a2 = _triangle(a, y, x, down)
        b0, b1, b2 = _triangle(b, y, x, down)
        cross = (a1 - a0) * (b2 - b0) - (a2 - a0) * (b1 - b0)
        if not abs(cross) > 1e-12:
            continue
        for i in range(math.ceil(min(a0, a1, a2)), math.floor(max(a0, a1, a2)) + 1):
            for j in range(math.ceil(min(b0, b1, b2)), math.floor(max(b0, b1, b2)) + 1):
                s = ((i - a0) * (b2 - b0) - (j - b0) * (a2 - a0)) / cross
                t = ((j - b0) * (a1 - a0) - (i - a0) * (b1 - b0)) / cross
                if s >= 0 and t >= 0 and s + t <= 1:
                    joint[i, j] += 1 / max(abs(cross), _MIN_CROSS_PRODUCT)
    return joint
