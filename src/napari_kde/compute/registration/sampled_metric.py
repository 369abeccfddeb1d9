"""Two images at one level, and refining a placement of one on the other."""

from dataclasses import dataclass, replace

import numpy as np

from . import mutual_information, transforms
from .bfgs import ascend
from .pyramid import Grid

_NO_GRADIENT, _NO_CURVATURE = np.empty(0), np.empty((0, 12))
# Fewer samples than this in the overlap say nothing.
FEWEST = 24


@dataclass(frozen=True)
class Match:
    """Samples of one image, to be laid on another. A placement maps its world to the other's.

    `frame` takes `points`, which are centred and of unit size, to the world.
    """

    points: np.ndarray
    values: np.ndarray
    frame: np.ndarray
    other: Grid
    pitch: float
    most_bins: int = 40

    @classmethod
    def of(cls, sampled: Grid, other: Grid, pitch: float, count: int) -> "Match":
        return cls.at(*scatter(sampled, count), other, pitch)

    @classmethod
    def at(cls, points: np.ndarray, values: np.ndarray, other: Grid, pitch: float) -> "Match":
        """From points in the world, as `scatter` gives them. They are changed in place."""
        some = points[:: len(points) // 500 + 1, :3] if len(points) else np.zeros((1, 3))
        centre, radius = some.mean(axis=0), max(float(np.sqrt(some.var(axis=0).sum())), pitch)
        points -= (*centre, 0, 0, 0)
        points *= (1 / radius,) * 3 + (1,) * 3
        return cls(points, values, transforms.affine(radius, centre), other, pitch)

    @property
    def radius(self) -> float:
        """The root-mean-square distance of the samples from their centre."""
        return float(self.frame[0, 0])

    @property
    def bins(self) -> int:
        return int(min(max(len(self.points) ** (1 / 3), 6), self.most_bins))

    def matrix(self, placement: np.ndarray) -> np.ndarray:
        """From the points to the other image's indices."""
        return self.other.from_world @ placement @ self.frame

    def seen(self, placement: np.ndarray, outside: float = np.nan) -> np.ndarray:
        """The other image's value under each sample, or NaN."""
        return mutual_information.values_at(
            self.other.values, self.matrix(placement), self.points, outside
        )

    def overlapping(self, placement: np.ndarray, outside: float = np.nan) -> "Match":
        """With only the samples that fall on the other image."""
        lands = np.flatnonzero(~np.isnan(self.seen(placement, outside)))
        return replace(self, points=self.points.take(lands, 0), values=self.values[lands])

    def information(self, placement: np.ndarray, bins: int) -> float:
        """Of the samples that overlap, in nats."""
        return self.overlapping(placement)._information(
            placement, bins, _NO_GRADIENT, _NO_CURVATURE
        )

    def score(self, placement: np.ndarray) -> float:
        """Information times the overlapping share. Alone, it would reward a tiny overlap.

        Around a specimen on a blank field there is only more of the field, so that a turned
        placement loses nothing by the empty corners that it leaves out.
        """
        inside = self.overlapping(placement, self.other.surround)
        if len(inside.points) < FEWEST:
            return 0.0
        found = inside._information(placement, self.bins, _NO_GRADIENT, _NO_CURVATURE)
        return found * len(inside.points) / len(self.points)

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How far apart two placements put the samples, as a root mean square in the world."""
        some = transforms.move(self.frame, self.points[:: len(self.points) // 16 + 1, :3])
        return np.sqrt(np.mean(np.sum(transforms.move(a - b, some) ** 2, -1), -1))

    def moved(self, placement: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """The placement after a motion of the points."""
        return placement @ self.frame @ motion @ np.linalg.inv(self.frame)

    def slopes(
        self, placement: np.ndarray, basis: np.ndarray, bins: int
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The information, and its slope and curvature along the basis."""
        flat = basis[:, :3].reshape(len(basis), 12)
        gradient, curvature = np.zeros(12), np.zeros((12, 12))
        value = self._information(placement, bins, gradient, curvature)
        bends = flat @ curvature @ flat.T
        return value, flat @ gradient, bends + np.eye(len(basis)) * (1e-4 * bends.trace() + 1e-12)

    def refine(self, placement: np.ndarray, basis: np.ndarray, tolerance: float) -> np.ndarray:
        """Climb until a step is below `tolerance` pitches. The overlap is held as it starts."""
        inside = self.overlapping(placement)
        if len(inside.points) < FEWEST:
            return placement
        value, slope, bends = inside.slopes(placement, basis, self.bins)
        unit = self.pitch / self.radius
        motion = ascend(
            self.other.values,
            self.matrix(placement),
            (inside.points, inside.values, self.bins),
            basis,
            (value, slope, np.linalg.inv(bends)),
            (12 + 2 * len(basis), min(1.5 * unit, 0.5), tolerance * unit),
        )
        return self.moved(placement, motion)

    def _information(
        self, placement: np.ndarray, bins: int, gradient: np.ndarray, curvature: np.ndarray
    ) -> float:
        return mutual_information.information(
            self.other.values,
            self.matrix(placement),
            self.points,
            self.values,
            bins,
            gradient,
            curvature,
        )


def scatter(grid: Grid, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About this many points where the image is known, in the world, and its values there.

    One lies at random in each cell of a lattice. On the image's own pixels, the score would ripple
    with each whole-pixel shift, because interpolation smooths the noise in between.
    """
    lengths = np.array(grid.values.shape) - 1
    known = max(np.mean(~np.isnan(grid.values.ravel()[::7])), 0.02)
    cells = np.maximum(grid.cells(grid.pitch_for(count / known)), 1)
    points = np.zeros((cells.prod(), 6))
    jitter = np.random.default_rng(0).random((3, len(points)), np.float32)
    points[:, :3] = (
        (np.indices(cells, np.float32).reshape(3, -1) + jitter) * (lengths / cells)[:, None]
    ).T
    values = mutual_information.values_at(grid.values, np.eye(4), points, np.nan)
    if np.isnan(values).any():
        points, values = points[~np.isnan(values)], values[~np.isnan(values)]
    points[:, :3] = transforms.move(grid.to_world, points[:, :3])
    return points, values
