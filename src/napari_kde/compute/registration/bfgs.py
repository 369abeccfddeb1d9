"""Maximising mutual information over a linear model, by BFGS.

It is compiled whole, so that candidates can be refined on threads. The small products are written
out because Numba's own need BLAS and compile slowly.
"""

from typing import NamedTuple

import numpy as np

from ..engine.jit import inline, kernel
from .interpolation import FlatImage
from .mutual_information import parzen_information

_TAYLOR_TERMS = 20
# This fraction of the Hessian's trace is added to its diagonal, so that it can be inverted.
_RIDGE = 1e-4
# Powell's damping keeps the curvature along a step above this fraction of the expected one.
_MIN_CURVATURE = 0.2
# A short step ends the search unless it gained this fraction of what its slope promised.
_STILL_RISING = 0.75


class StepLimits(NamedTuple):
    """The most steps, the length of the longest, and the length at which to stop."""

    max_steps: int
    max_length: float
    tolerance: float


@inline
def _matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = np.zeros((4, 4))
    for i, j, k in np.ndindex(4, 4, 4):
        out[i, j] += a[i, k] * b[k, j]
    return out


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(b)):
        total += a[k] * b[k]
    return total


@inline
def _matvec(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The product with as many of the matrix's columns as the vector has entries."""
    out = np.empty(len(matrix))
    for k in range(len(matrix)):
        out[k] = _dot(matrix[k], vector)
    return out


@inline
def _bfgs_update(inverse_hessian: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """Update in place, for a step over which the gradient fell by `change`."""
    mapped = _matvec(inverse_hessian, change)
    curvature = _dot(step, change)
    gain = 1 + _dot(change, mapped) / curvature
    for i, j in np.ndindex(inverse_hessian.shape):
        update = gain * step[i] * step[j] - mapped[i] * step[j] - step[i] * mapped[j]
        inverse_hessian[i, j] += update / curvature


@kernel
def exponential(parameters: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The matrix exponential of this combination of generators. It is exact for steps below 1."""
    generator = np.zeros((4, 4))
    for k, i, j in np.ndindex(len(parameters), 4, 4):
        generator[i, j] += parameters[k] * basis[k, i, j]
    matrix = np.zeros((4, 4))
    for order in range(_TAYLOR_TERMS, 0, -1):
        matrix = _matmul(generator, matrix)
        for i, j in np.ndindex(4, 4):
            matrix[i, j] /= order
        for i in range(4):
            matrix[i, i] += 1
    return matrix


@inline
def _invert(matrix: np.ndarray) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination."""
    for k in range(len(matrix)):
        pivot = matrix[k, k]
        matrix[k, k] = 1
        for j in range(len(matrix)):
            matrix[k, j] /= pivot
        for i in range(len(matrix)):
            if i != k:
                factor = matrix[i, k]
                matrix[i, k] = 0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[k, j]


@kernel
def derivatives(
    image: FlatImage, matrix: np.ndarray, samples: np.ndarray, bins: int, basis: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The information, and its gradient and negated Hessian along the generators in `basis`."""
    flat_basis = basis.reshape(len(basis), 16)
    by_entry = np.zeros(12)
    by_entries = np.zeros((12, 12))
    value = parzen_information(image, matrix, samples, bins, by_entry, by_entries)
    hessian = np.empty((len(basis), len(basis)))
    trace = 0.0
    for i in range(len(basis)):
        column = _matvec(flat_basis, _matvec(by_entries, flat_basis[i, :12]))
        for j in range(len(basis)):
            hessian[i, j] = column[j]
        trace += column[i]
    for i in range(len(basis)):
        hessian[i, i] += _RIDGE * trace + 1e-12
    return value, _matvec(flat_basis, by_entry), hessian


@kernel
def maximize(
    image: FlatImage,
    start: np.ndarray,
    samples: np.ndarray,
    bins: int,
    basis: np.ndarray,
    limits: StepLimits,
) -> np.ndarray:
    """The transform of the sample points that maximises the information.

    The first four arguments are those of `parzen_information`. `basis` holds the model's
    generators, and `limits` are in the units of the points.
    """
    value, gradient, inverse_hessian = derivatives(image, start, samples, bins, basis)
    _invert(inverse_hessian)
    max_length = limits.max_length
    flat_basis = basis.reshape(len(basis), 16)
    update = exponential(np.zeros(len(basis)), basis)
    for _ in range(limits.max_steps):
        step = _matvec(inverse_hessian, gradient)
        length = np.sqrt(_dot(step, step))
        if not length > 1e-3 * limits.tolerance:
            break
        fraction = min(max_length / length, 1.0)
        for k in range(len(step)):
            step[k] *= fraction
        trial = _matmul(update, exponential(step, basis))
        by_entry = np.zeros(12)
        trial_value = parzen_information(
            image, _matmul(start, trial), samples, bins, by_entry, np.empty((0, 12))
        )
        trial_gradient = _matvec(flat_basis, by_entry)

        # Powell's damping: where the information is not concave, the next step is merely longer.
        expected = fraction * _dot(step, gradient)
        curvature = _dot(step, gradient) - _dot(step, trial_gradient)
        trust = 1.0
        if curvature < _MIN_CURVATURE * expected:
            trust = (1 - _MIN_CURVATURE) * expected / (expected - curvature)
        change = np.empty(len(step))
        for k in range(len(step)):
            observed = gradient[k] - trial_gradient[k]
            change[k] = trust * observed + (1 - trust) * fraction * gradient[k]
        _bfgs_update(inverse_hessian, step, change)

        still_rising = trial_value - value >= _STILL_RISING * expected
        if trial_value >= value:
            update = trial
            value = trial_value
            gradient = trial_gradient
        else:
            max_length = fraction * length / 2
        if fraction * length < limits.tolerance and not still_rising:
            break
    return update
