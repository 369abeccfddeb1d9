"""The peaks of a circular correlation, which is indexed by the shift along z, y and x."""

import math

import numpy as np

# A shift itself, the one before it along each axis, and the one after.
_NEIGHBORS = np.vstack([np.zeros(3), -np.eye(3), np.eye(3)]).astype(int)


def spread(correlations: np.ndarray) -> float:
    """The standard deviation of a correlation by chance, since nearly all shifts are wrong."""
    return math.sqrt(np.vdot(correlations, correlations) / correlations.size) or 1.0


def _shifts(indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The shortest shift that each flat index into the correlations stands for."""
    half = np.array(shape) // 2
    return (np.transpose(np.unravel_index(indices, shape)) + half) % shape - half


def highest_peak(correlations: np.ndarray) -> np.ndarray:
    """The shift at which the correlation is greatest."""
    return summit(correlations, _shifts(np.asarray(correlations.argmax()), correlations.shape))


def nearest_peak(correlations: np.ndarray, fraction: float) -> np.ndarray:
    """The shortest shift among the peaks that have this fraction of the highest one's height."""
    top = correlations.max()
    high = np.flatnonzero(correlations >= min(fraction * top, top))
    shifts = _shifts(high, correlations.shape)
    return summit(correlations, shifts[np.argmin(np.square(shifts).sum(axis=1))])


def summit(correlations: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The top of the peak on which a shift lies, refined by a parabola along each axis."""
    shift = shift.round().astype(int)
    while True:
        heights = correlations[*((shift + _NEIGHBORS) % correlations.shape).T]
        if not heights.argmax():
            break
        shift = shift + _NEIGHBORS[heights.argmax()]
    before, after = heights[1:].reshape(2, 3)
    curvature = 2 * heights[0] - before - after
    return shift + np.divide(after - before, 2 * curvature, out=np.zeros(3), where=curvature > 0)
