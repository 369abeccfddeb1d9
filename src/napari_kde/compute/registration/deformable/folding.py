"""Keeping a deformation from folding: its Jacobian determinant must stay well above zero."""

import numpy as np

from ..deformation import SUPPORT
from .basis import SplineBasis, separable_product, transposed

# Local volume is penalised below this fraction of what it was, and above the inverse.
_PENALIZED_BELOW = 0.3
# A result is scaled down by _SHRINK until its determinant lies between this and the inverse.
_MIN_DETERMINANT = 0.15
_SHRINK = 0.95
# Points that are checked in each cell along each axis, by dimension.
_CHECKS_PER_CELL = {2: 4, 3: 2}


class Jacobian:
    """The Jacobian of x + u(x) on a lattice, with `per_cell` points along each side of a cell."""

    def __init__(self, basis: SplineBasis, per_cell: int, margin: int = 0) -> None:
        positions = [axis.lattice(per_cell, margin) for axis in basis.axes]
        self._factors = [basis.at(positions, derivative=k) for k in range(len(positions))]
        self._volume = basis.cell_volume / per_cell ** len(positions)

    def determinants(self, amplitudes: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The determinants, and their derivatives by each column of the Jacobian."""
        columns = [separable_product(factors, amplitudes) for factors in self._factors]
        for k, column in enumerate(columns):
            column[k] += 1
        if len(columns) == 2:
            a, b = columns
            cofactors = [np.array([b[1], -b[0]]), np.array([-a[1], a[0]])]
        else:
            cofactors = [_cross(columns[k - 2], columns[k - 1]) for k in range(3)]
        return (columns[0] * cofactors[0]).sum(axis=0), cofactors

    def penalty(self, amplitudes: np.ndarray) -> tuple[float, np.ndarray | float]:
        """The integral of the squared excess of the determinant, and its gradient."""
        determinants, cofactors = self.determinants(amplitudes)
        excess = determinants - determinants.clip(_PENALIZED_BELOW, 1 / _PENALIZED_BELOW)
        if not excess.any():
            return 0.0, 0.0
        gradient = sum(
            separable_product(transposed(factors), cofactor * excess)
            for factors, cofactor in zip(self._factors, cofactors, strict=True)
        )
        return self._volume * float(np.vdot(excess, excess)), 2 * self._volume * gradient


def without_folds(basis: SplineBasis, amplitudes: np.ndarray) -> np.ndarray:
    """The amplitudes, scaled down in the rare case that the penalty was not enough."""
    jacobian = Jacobian(basis, _CHECKS_PER_CELL[len(amplitudes)], SUPPORT)
    while True:
        determinants, _ = jacobian.determinants(amplitudes)
        if not (determinants.min() < _MIN_DETERMINANT or determinants.max() > 1 / _MIN_DETERMINANT):
            return amplitudes
        amplitudes = amplitudes * _SHRINK


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`np.cross` along the first axis, without its copies."""
    return np.array([a[k - 2] * b[k - 1] - a[k - 1] * b[k - 2] for k in range(3)])
