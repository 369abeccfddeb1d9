"""Two images at one level, and refining a placement of one on the other."""

from dataclasses import dataclass, replace

import numpy as np

from . import matrices, mutual_information
from .bfgs import maximize
from .pyramid import Grid

_NO_GRADIENT, _NO_CURVATURE = np.empty(0), np.empty((0, 12))
# Fewer samples than this in the overlap say nothing.
MIN_SAMPLES = 24


@dataclass(frozen=True)
class SampledMetric:
    """Samples of one image, to be laid on another. A placement maps its world to the other's.

    `frame` takes `points`, which are centred and of unit size, to the world.
    """

    points: np.ndarray
    values: np.ndarray
    frame: np.ndarray
    other: Grid
    sample_spacing: float
    max_bins: int = 40

    @classmethod
    def of(cls, sampled: Grid, other: Grid, sample_spacing: float, count: int) -> "SampledMetric":
        return cls.at(*jittered_samples(sampled, count), other, sample_spacing)

    @classmethod
    def at(
        cls, points: np.ndarray, values: np.ndarray, other: Grid, sample_spacing: float
    ) -> "SampledMetric":
        """From points in the world, as `scatter` gives them. They are changed in place."""
        some = points[:: len(points) // 500 + 1, :3] if len(points) else np.zeros((1, 3))
        centre, radius = (
            some.mean(axis=0),
            max(float(np.sqrt(some.var(axis=0).sum())), sample_spacing),
        )
        points -= (*centre, 0, 0, 0)
        points *= (1 / radius,) * 3 + (1,) * 3
        return cls(points, values, matrices.affine(radius, centre), other, sample_spacing)

    @property
    def radius(self) -> float:
        """The root-mean-square distance of the samples from their centre."""
        return float(self.frame[0, 0])

    @property
    def bins(self) -> int:
        return int(min(max(len(self.points) ** (1 / 3), 6), self.max_bins))

    def to_indices(self, matrix: np.ndarray) -> np.ndarray:
        """From the points to the other image's indices."""
        return self.other.from_world @ matrix @ self.frame

    def sample_other(self, matrix: np.ndarray, outside: float = np.nan) -> np.ndarray:
        """The other image's value under each sample, or NaN."""
        return mutual_information.values_at(
            self.other.values, self.to_indices(matrix), self.points, outside
        )

    def overlapping(self, matrix: np.ndarray, outside: float = np.nan) -> "SampledMetric":
        """With only the samples that fall on the other image."""
        lands = np.flatnonzero(~np.isnan(self.sample_other(matrix, outside)))
        return replace(self, points=self.points.take(lands, 0), values=self.values[lands])

    def information(self, matrix: np.ndarray, bins: int) -> float:
        """Of the samples that overlap, in nats."""
        return self.overlapping(matrix)._information(matrix, bins, _NO_GRADIENT, _NO_CURVATURE)

    def score(self, matrix: np.ndarray) -> float:
        """Information times the overlapping share. Alone, it would reward a tiny overlap.

        Around a specimen on a blank field there is only more of the field, so that a turned
        placement loses nothing by the empty corners that it leaves out.
        """
        inside = self.overlapping(matrix, self.other.surround)
        if len(inside.points) < MIN_SAMPLES:
            return 0.0
        found = inside._information(matrix, self.bins, _NO_GRADIENT, _NO_CURVATURE)
        return found * len(inside.points) / len(self.points)

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How far apart two placements put the samples, as a root mean square in the world."""
        some = matrices.map_points(self.frame, self.points[:: len(self.points) // 16 + 1, :3])
        return np.sqrt(np.mean(np.sum(matrices.map_points(a - b, some) ** 2, -1), -1))

    def moved(self, matrix: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """The placement after a motion of the points."""
        return matrix @ self.frame @ motion @ np.linalg.inv(self.frame)

    def slopes(
        self, matrix: np.ndarray, basis: np.ndarray, bins: int
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The information, and its slope and curvature along the basis."""
        flat = basis[:, :3].reshape(len(basis), 12)
        gradient, curvature = np.zeros(12), np.zeros((12, 12))
        value = self._information(matrix, bins, gradient, curvature)
        bends = flat @ curvature @ flat.T
        return value, flat @ gradient, bends + np.eye(len(basis)) * (1e-4 * bends.trace() + 1e-12)

    def refine(self, matrix: np.ndarray, basis: np.ndarray, tolerance: float) -> np.ndarray:
        """Climb until a step is below `tolerance` pitches. The overlap is held as it starts."""
        inside = self.overlapping(matrix)
        if len(inside.points) < MIN_SAMPLES:
            return matrix
        value, slope, bends = inside.slopes(matrix, basis, self.bins)
        unit = self.sample_spacing / self.radius
        motion = maximize(
            self.other.values,
            self.to_indices(matrix),
            (inside.points, inside.values, self.bins),
            basis,
            (value, slope, np.linalg.inv(bends)),
            (12 + 2 * len(basis), min(1.5 * unit, 0.5), tolerance * unit),
        )
        return self.moved(matrix, motion)

    def _information(
        self, matrix: np.ndarray, bins: int, gradient: np.ndarray, curvature: np.ndarray
    ) -> float:
        return mutual_information.information(
            self.other.values,
            self.to_indices(matrix),
            self.points,
            self.values,
            bins,
            gradient,
            curvature,
        )


def jittered_samples(grid: Grid, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About this many points where the image is known, in the world, and its values there.

    One lies at random in each cell of a lattice. On the image's own pixels, the score would ripple
    with each whole-pixel shift, because interpolation smooths the noise in between.
    """
    lengths = np.array(grid.values.shape) - 1
    known = max(np.mean(~np.isnan(grid.values.ravel()[::7])), 0.02)
    cells = np.maximum(grid.cells(grid.spacing_for(count / known)), 1)
    points = np.zeros((cells.prod(), 6))
    jitter = np.random.default_rng(0).random((3, len(points)), np.float32)
    points[:, :3] = (
        (np.indices(cells, np.float32).reshape(3, -1) + jitter) * (lengths / cells)[:, None]
    ).T
    values = mutual_information.values_at(grid.values, np.eye(4), points, np.nan)
    if np.isnan(values).any():
        points, values = points[~np.isnan(values)], values[~np.isnan(values)]
    points[:, :3] = matrices.map_points(grid.to_world, points[:, :3])
    return points, values
