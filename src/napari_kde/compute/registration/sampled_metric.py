"""Mutual information between samples of one image and another image, and its local maximum."""

from dataclasses import dataclass, replace

import numpy as np

from . import matrices
from .bfgs import StepLimits, maximize
from .mutual_information import parzen_information, values_at
from .pyramid import Grid

# Fewer samples than this in the overlap say nothing.
MIN_SAMPLES = 24
MAX_BINS = 40
_MIN_BINS = 6
# The longest step of a refinement: in sample spacings, and as a fraction of the samples' radius.
_MAX_STEP = 1.5
_MAX_RELATIVE_STEP = 0.5
# This fraction of the Hessian's trace is added to its diagonal, so that it can be inverted.
_RIDGE = 1e-4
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
        points -= (*center, 0, 0, 0)
        points *= (1 / radius,) * 3 + (1,) * 3
        return cls(points, values, matrices.affine(radius, center), other, sample_spacing)

    @property
    def radius(self) -> float:
        """The root-mean-square distance of the samples from their centre."""
        return float(self.to_world[0, 0])

    @property
    def bins(self) -> int:
        return int(min(max(len(self.points) ** (1 / 3), _MIN_BINS), self.max_bins))

    def to_indices(self, matrix: np.ndarray) -> np.ndarray:
        """The matrix from the points to the other image's indices."""
        return self.other.from_world @ matrix @ self.to_world

    def sample_other(self, matrix: np.ndarray, outside: float = np.nan) -> np.ndarray:
        """The other image's value under each sample."""
        return values_at(self.other.values, self.to_indices(matrix), self.points, outside)

    def overlapping(self, matrix: np.ndarray, outside: float = np.nan) -> "SampledMetric":
        """With only the samples that fall on the other image."""
        inside = np.flatnonzero(~np.isnan(self.sample_other(matrix, outside)))
        return replace(self, points=self.points.take(inside, 0), values=self.values[inside])

    def information(self, matrix: np.ndarray, bins: int) -> float:
        """Of the samples that overlap, in nats."""
        return self.overlapping(matrix)._information(matrix, bins)

    def score(self, matrix: np.ndarray) -> float:
        """The information times the fraction that overlaps. Alone, it would reward a tiny overlap.

        A uniform background is taken to go on beyond the image, so that a rotated specimen loses
        nothing by the empty corners that no longer overlap.
        """
        inside = self.overlapping(matrix, self.other.background)
        if len(inside.points) < MIN_SAMPLES:
            return 0.0
        return inside._information(matrix, self.bins) * len(inside.points) / len(self.points)

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How far apart two matrices put the samples, as a root mean square in the world."""
        some = matrices.map_points(self.to_world, self.points[:: len(self.points) // 16 + 1, :3])
        return np.sqrt(np.mean(np.sum(matrices.map_points(a - b, some) ** 2, -1), -1))

    def updated(self, matrix: np.ndarray, update: np.ndarray) -> np.ndarray:
        """The matrix that first applies a transform of the points, and then `matrix`."""
        return matrix @ self.to_world @ update @ np.linalg.inv(self.to_world)

    def derivatives(
        self, matrix: np.ndarray, basis: np.ndarray, bins: int
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The information, and its gradient and negated Hessian along these generators."""
        flat_basis = basis[:, :3].reshape(len(basis), 12)
        gradient = np.zeros(12)
        hessian = np.zeros((12, 12))
        value = self._information(matrix, bins, gradient, hessian)
        hessian = flat_basis @ hessian @ flat_basis.T
        hessian += np.eye(len(basis)) * (_RIDGE * hessian.trace() + 1e-12)
        return value, flat_basis @ gradient, hessian

    def refine(self, matrix: np.ndarray, basis: np.ndarray, tolerance: float) -> np.ndarray:
        """The nearest maximum, to `tolerance` sample spacings. The overlap stays as it starts."""
        inside = self.overlapping(matrix)
        if len(inside.points) < MIN_SAMPLES:
            return matrix
        value, gradient, hessian = inside.derivatives(matrix, basis, self.bins)
        unit = self.sample_spacing / self.radius
        max_length = min(_MAX_STEP * unit, _MAX_RELATIVE_STEP)
        update = maximize(
            self.other.values,
            self.to_indices(matrix),
            (inside.points, inside.values, self.bins),
            basis,
            (value, gradient, np.linalg.inv(hessian)),
            StepLimits(12 + 2 * len(basis), max_length, tolerance * unit),
        )
        return self.updated(matrix, update)

    def _information(
        self,
        matrix: np.ndarray,
        bins: int,
        gradient: np.ndarray = _NO_GRADIENT,
        hessian: np.ndarray = _NO_HESSIAN,
    ) -> float:
        to_indices = self.to_indices(matrix)
        return parzen_information(
            self.other.values, to_indices, self.points, self.values, bins, gradient, hessian
        )


def jittered_samples(grid: Grid, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About this many points where the image is known, in the world, and its values there.

    One lies at random in each cell of a lattice. On the image's own pixels, the information would
    peak or dip at each whole-pixel shift, because interpolation smooths the noise in between.
    """
    known = max(float(np.mean(~np.isnan(grid.values.ravel()[::7]))), _MIN_KNOWN)
    cells = np.maximum(grid.cells(grid.spacing_for(count / known)), 1)
    points = np.zeros((cells.prod(), 6))
    jitter = np.random.default_rng(0).random((3, len(points)), np.float32)
    in_cells = np.indices(cells.tolist(), np.float32).reshape(3, -1) + jitter
    points[:, :3] = (in_cells * ((grid.shape - 1) / cells)[:, None]).T
    values = values_at(grid.values, np.eye(4), points, np.nan)
    if np.isnan(values).any():
        points = points[~np.isnan(values)]
        values = values[~np.isnan(values)]
    points[:, :3] = matrices.map_points(grid.to_world, points[:, :3])
    return points, values
