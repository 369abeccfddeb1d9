"""Mutual information between samples of one image and another image, and its local maximum."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from ..engine.jit import kernel
from . import matrices
from .bfgs import StepLimits, derivatives, maximize
from .interpolation import FlatImage, values_at
from .mutual_information import overlapping_samples, parzen_information
from .pyramid import Grid

# Fewer samples than this in the overlap say nothing.
MIN_SAMPLES = 24
MAX_BINS = 40
_MIN_BINS = 6
# The longest step of a refinement: in sample spacings, and as a fraction of the samples' radius.
_MAX_STEP = 1.5
_MAX_RELATIVE_STEP = 0.5
# However little of an image is known, it is sampled as if this fraction were.
_MIN_KNOWN = 0.02

_NO_GRADIENT = np.empty(0)
_NO_HESSIAN = np.empty((0, 12))


@dataclass(frozen=True)
class SampledMetric:
    """Samples of one image, and the `other` image. A `matrix` maps the one's world to the other's.

    The `points` are centred and of unit size, and `to_world` takes them to the world.
    """

    points: np.ndarray
    values: np.ndarray
    to_world: np.ndarray
    other: Grid
    sample_spacing: float
    max_bins: int = MAX_BINS

    @classmethod
    def of(cls, sampled: Grid, other: Grid, sample_spacing: float, count: int) -> "SampledMetric":
        """With about `count` samples."""
        return cls.from_samples(*jittered_samples(sampled, count), other, sample_spacing)

    @classmethod
    def from_samples(
        cls, points: np.ndarray, values: np.ndarray, other: Grid, sample_spacing: float
    ) -> "SampledMetric":
        """From samples as `jittered_samples` gives them. The points are changed in place."""
        some = points[:: len(points) // 500 + 1, :3] if len(points) else np.zeros((1, 3))
        center = some.mean(axis=0)
        radius = max(float(np.sqrt(some.var(axis=0).sum())), sample_spacing)
        for axis in range(3):
            points[:, axis] = (points[:, axis] - center[axis]) / radius
        return cls(points, values, matrices.affine(radius, center), other, sample_spacing)

    @functools.cached_property
    def _from_world(self) -> np.ndarray:
        return np.linalg.inv(self.to_world)

    @property
    def radius(self) -> float:
        """The root-mean-square distance of the samples from their centre."""
        return float(self.to_world[0, 0])

    @functools.cached_property
    def bins(self) -> int:
        return int(min(max(len(self.points) ** (1 / 3), _MIN_BINS), self.max_bins))

    def to_indices(self, matrix: np.ndarray) -> np.ndarray:
        """The matrix from the points to the other image's indices."""
        return self.other.from_world @ matrix @ self.to_world

    def overlapping(self, matrix: np.ndarray) -> "SampledMetric":
        """With only the samples that fall on the other image."""
        seen = values_at(self.other.flat, self.to_indices(matrix), self.points, np.nan)
        inside = np.flatnonzero(~np.isnan(seen))
        return replace(self, points=self.points.take(inside, 0), values=self.values[inside])

    def information(self, matrix: np.ndarray, bins: int) -> float:
        """Of the samples that overlap, in nats."""
        arguments, _ = self._arguments(matrix)
        return parzen_information(*arguments, bins, _NO_GRADIENT, _NO_HESSIAN)

    def score(self, matrix: np.ndarray) -> float:
        """The information times the fraction that overlaps. Alone, it would reward a tiny overlap.

        A uniform background is taken to go on beyond the image, so that a rotated specimen loses
        nothing by the empty corners that no longer overlap.
        """
        arguments, count = self._arguments(matrix, self.other.background)
        if count < MIN_SAMPLES:
            return 0.0
        information = parzen_information(*arguments, self.bins, _NO_GRADIENT, _NO_HESSIAN)
        return information * count / len(self.points)

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How far apart two matrices put the samples, as a root mean square in the world."""
        difference = (a - b)[..., :3, :]
        return np.sqrt(np.abs((difference @ self._moments * difference).sum(axis=(-2, -1))))

    @functools.cached_property
    def _moments(self) -> np.ndarray:
        """The mean outer product of some of the samples' homogeneous world coordinates."""
        some = self.points[:: len(self.points) // 500 + 1, :3]
        points = np.c_[some, np.ones(len(some))] @ self.to_world.T
        return points.T @ points / max(len(points), 1)

    def updated(self, matrix: np.ndarray, update: np.ndarray) -> np.ndarray:
        """The matrix that first applies a transform of the points, and then `matrix`."""
        return matrix @ self.to_world @ update @ self._from_world

    def hessian(self, matrix: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """The information's negated Hessian along these generators."""
        arguments, _ = self._arguments(matrix)
        return derivatives(*arguments, self.bins, basis)[2]

    def refine(self, matrix: np.ndarray, basis: np.ndarray, tolerance: float) -> np.ndarray:
        """The nearest maximum, to `tolerance` sample spacings. The overlap stays as it starts."""
        arguments, count = self._arguments(matrix)
        if count < MIN_SAMPLES:
            return matrix
        unit = self.sample_spacing / self.radius
        max_length = min(_MAX_STEP * unit, _MAX_RELATIVE_STEP)
        limits = StepLimits(12 + 2 * len(basis), max_length, tolerance * unit)
        return self.updated(matrix, maximize(*arguments, self.bins, basis, limits))

    def _arguments(
        self, matrix: np.ndarray, outside: float = np.nan
    ) -> tuple[tuple[FlatImage, np.ndarray, np.ndarray], int]:
        """The kernels' first arguments, for the samples that overlap; and the number of those."""
        image = self.other.flat
        to_indices = self.to_indices(matrix)
        samples, count = overlapping_samples(image, to_indices, self.points, self.values, outside)
        return (image, to_indices, samples), count


def jittered_samples(grid: Grid, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About this many points where the image is known, in the world, and its values there.

    One lies at random in each cell of a lattice. On the image's own pixels, the information would
    peak or dip at each whole-pixel shift, because interpolation smooths the noise in between.
    """
    fraction = max(float(np.mean(~np.isnan(grid.values.ravel()[::7]))), _MIN_KNOWN)
    cells = np.maximum(grid.cells(grid.spacing_for(count / fraction)), 1)
    to_world = grid.to_world @ matrices.affine((grid.shape - 1) / cells)
    jitter = np.random.default_rng(0).random((3, cells.prod()), np.float32)
    points = _points_in_cells(jitter.reshape(3, *cells), to_world)
    values = values_at(grid.flat, grid.from_world, points, np.nan)
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < len(values):
        points = points.take(known, 0)
        values = values[known]
    return points, values


@kernel
def _points_in_cells(jitter: np.ndarray, to_world: np.ndarray) -> np.ndarray:
    """For each cell, its corner plus its jitter in the world, and then three zeros."""
    points = np.zeros((jitter[0].size, 6))
    for i, (z, y, x) in enumerate(np.ndindex(jitter.shape[1:])):
        at = (z + jitter[0, z, y, x], y + jitter[1, z, y, x], x + jitter[2, z, y, x], 1.0)
        for row in range(3):
            for k in range(4):
                points[i, row] += to_world[row, k] * at[k]
    return points
