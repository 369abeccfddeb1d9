"""Climbing the Parzen estimate. It is compiled whole, so that candidates can climb on threads."""

import numpy as np

from ..engine.jit import inline, kernel
from .mutual_information import information


@inline
def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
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
def _times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The product with as many of the matrix's columns as the vector has entries."""
    out = np.empty(len(matrix))
    for k in range(len(matrix)):
        out[k] = _dot(matrix[k], vector)
    return out


@kernel
def exponential(step: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The motion with these parameters. The series is exact to rounding for steps below 1."""
    small, motion = np.zeros((4, 4)), np.zeros((4, 4))
    for k, i, j in np.ndindex(len(step), 4, 4):
        small[i, j] += step[k] * basis[k, i, j]
    for order in range(20, 0, -1):
        motion = _product(small, motion)
        for i, j in np.ndindex(4, 4):
            motion[i, j] = motion[i, j] / order + (i == j)
    return motion


@kernel
def maximize(
    image: np.ndarray,
    start: np.ndarray,
    samples: tuple[np.ndarray, np.ndarray, int],
    basis: np.ndarray,
    first: tuple[float, np.ndarray, np.ndarray],
    limits: tuple[int, float, float],
) -> np.ndarray:
    """The motion of the points that BFGS finds.

    `samples` are points, values and bins. `first` is the value, slope and inverse curvature at the
    start. `limits` are the number of steps, the longest, and the length at which to stop.
    """
    (value, slope, inverse), (steps, longest, shortest) = first, limits
    flat, motion = basis.reshape(len(basis), 16), exponential(np.zeros(len(basis)), basis)
    for _ in range(steps):
        step = _times(inverse, slope)
        length = np.sqrt(_dot(step, step))
        if not length > 1e-3 * shortest:
            break
        share = min(longest / length, 1.0)
        for k in range(len(step)):
            step[k] *= share
        trial, gradient = _product(motion, exponential(step, basis)), np.zeros(12)
        found = information(image, _product(start, trial), *samples, gradient, np.empty((0, 12)))
        there = _times(flat, gradient)
        change = np.empty(len(step))
        expected = share * _dot(step, slope)

        # Powell's damping: where the score is not concave, the next step is merely longer.
        bend = _dot(step, slope) - _dot(step, there)
        trust = 1.0 if bend >= 0.2 * expected else 0.8 * expected / (expected - bend)
        for k in range(len(step)):
            change[k] = trust * (slope[k] - there[k]) + (1 - trust) * share * slope[k]
        turned, bend = _times(inverse, change), _dot(step, change)
        gain = 1 + _dot(change, turned) / bend
        for i, j in np.ndindex(inverse.shape):
            inverse[i, j] += (
                gain * step[i] * step[j] - turned[i] * step[j] - step[i] * turned[j]
            ) / bend

        settled = share * length < shortest and found - value < 0.75 * expected
        if found >= value:
            motion, value, slope = trial, found, there
        else:
            longest = share * length / 2
        if settled:
            break
    return motion
