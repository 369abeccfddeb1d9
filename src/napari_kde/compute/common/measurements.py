"""The size, position, shape and intensity of labelled regions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .region_stats import RegionStats


def ball_size(radius: float, ndim: int) -> float:
    """The length, area or volume within a radius."""
    return math.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1) * radius**ndim


def ball_radius(sizes: np.ndarray, ndim: int) -> np.ndarray:
    """The inverse of `ball_size`."""
    return (sizes / ball_size(1, ndim)) ** (1 / ndim)


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    """One row for each label in each plane of a stack.

    Lengths are in the unit of the spacing. Intensities are (row, channel), over the pixels that are
    not missing, and NaN if there are none.
    """

    labels: np.ndarray
    planes: np.ndarray  # (row, stack axis)
    _stats: RegionStats
    _to_world: np.ndarray  # the linear map from steps along the spatial axes to lengths

    def __repr__(self) -> str:
        return f"<Measurements of {len(self.labels):,} objects>"

    def in_world(self, matrix: np.ndarray) -> "Measurements":
        """With lengths under another linear map of the spatial axes, which may also shear."""
        return replace(self, _to_world=matrix)

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return len(self._to_world)

    @property
    def pixels(self) -> np.ndarray:
        """The number of pixels."""
        return self._stats.sizes.astype(np.int64)

    @property
    def sizes(self) -> np.ndarray:
        """The area or volume."""
        return self._stats.sizes * abs(np.linalg.det(self._to_world))

    @property
    def diameters(self) -> np.ndarray:
        """Of the disc or ball of the same size."""
        return 2 * ball_radius(self.sizes, self.ndim)

    @property
    def centroids(self) -> np.ndarray:
        """(row, spatial axis), as indices of the array."""
        return self._stats.centroids[:, -self.ndim :]

    @property
    def axis_lengths(self) -> np.ndarray:
        """(row, axis), longest first: of the ellipse or ellipsoid with the same second moments."""
        covariances = self._stats.covariances[:, -self.ndim :, -self.ndim :]
        variances = np.linalg.eigvalsh(self._to_world @ covariances @ self._to_world.T)[:, ::-1]
        return 2 * np.sqrt((self.ndim + 2) * np.maximum(variances, 0))

    @property
    def border_contacts(self) -> np.ndarray:
        """The length or area that lies on the image's border. It is 0 for a whole object."""
        volume = abs(np.linalg.det(self._to_world))
        face_areas = volume * np.linalg.norm(np.linalg.inv(self._to_world), axis=1)
        return self._stats.border_faces[:, -self.ndim :] @ face_areas

    @property
    def means(self) -> np.ndarray:
        """The mean intensity."""
        return self._stats.sums / self._counts

    @property
    def sums(self) -> np.ndarray:
        """The integrated intensity."""
        return self._where_measured(self._stats.sums)

    @property
    def standard_deviations(self) -> np.ndarray:
        """Of the pixels themselves, as `np.std` gives it."""
        return np.sqrt(self._stats.squared_deviations / self._counts)

    @property
    def minima(self) -> np.ndarray:
        """The lowest intensity."""
        return self._where_measured(self._stats.minima)

    @property
    def maxima(self) -> np.ndarray:
        """The highest intensity."""
        return self._where_measured(self._stats.maxima)

    @property
    def _counts(self) -> np.ndarray:
        return self._where_measured(self._stats.counts)

    def _where_measured(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._stats.counts > 0, values, np.nan)
