"""A map between two coordinate systems. Whatever applies a registration goes through this."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from . import matrices
from .deformation import Deformation


@dataclass(frozen=True, eq=False)
class Transform:
    """An invertible map of 2D or 3D points: any `deformations` in order, and then the `matrix`.

    `b @ a` applies `a` and then `b`, and either may be a homogeneous matrix. Code that can only
    use a matrix asks for it with `as_matrix`, so that it cannot drop a deformation unawares.
    """

    matrix: np.ndarray
    deformations: tuple[Deformation, ...] = ()

    # Makes NumPy leave `array @ transform` to `__rmatmul__`.
    __array_ufunc__ = None

    @property
    def ndim(self) -> int:
        return len(self.matrix) - 1

    def as_matrix(self) -> np.ndarray:
        """The homogeneous matrix of the whole map. A map that bends is refused."""
        if self.deformations:
            raise ValueError(
                "This registration is deformable, and only one that is a matrix can be used here."
            )
        return self.matrix

    def apply(self, points: npt.ArrayLike) -> np.ndarray:
        """The images of points, whose coordinates are along the last axis."""
        points = np.asarray(points, float)
        if points.shape[-1:] != (self.ndim,):
            raise ValueError(
                f"points has shape {points.shape}; each must have {self.ndim} coordinates."
            )
        moved = points.reshape(-1, self.ndim)
        for deformation in self.deformations:
            moved = deformation.apply(moved)
        return matrices.map_points(self.matrix, moved).reshape(points.shape)

    def bounds(self, low: npt.ArrayLike, high: npt.ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of a box that holds the image of this box."""
        corners = matrices.box_corners(low, high)
        for deformation in self.deformations:
            corners = deformation.bounds(corners)
        corners = matrices.map_points(self.matrix, corners)
        return corners.min(axis=0), corners.max(axis=0)

    def inverse(self) -> "Transform":
        """The map that undoes this one."""
        undo = tuple(deformation.inverse() for deformation in reversed(self.deformations))
        return Transform(np.eye(self.ndim + 1), undo) @ np.linalg.inv(self.matrix)

    def __matmul__(self, first: "Transform | np.ndarray") -> "Transform":
        if not isinstance(first, Transform):
            first = Transform(first)
        later = tuple(deformation.after(first.matrix) for deformation in self.deformations)
        return Transform(self.matrix @ first.matrix, first.deformations + later)

    def __rmatmul__(self, later: np.ndarray) -> "Transform":
        return Transform(later) @ self
