"""Taking out of a trajectory the jitter that is no more than the error of its positions.

The specimen is taken to drift steadily and to walk at random besides, as in a Kalman smoother.
The walk's variance is what the steps have beyond their errors, so real jitter and jumps are kept.
"""

import numpy as np
from scipy import linalg, ndimage

# The walk's variance is estimated from this many steps,
_WINDOW = 11
# and is at least this fraction of the variance that the errors give a step.
_MIN_WALK = 0.05
# Fewer positions cannot tell a walk from their errors.
_MIN_POSITIONS = 5


def smoothed(times: np.ndarray, points: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The likeliest trajectory, from points as (time, axis) and the standard error of each."""
    if len(points) < _MIN_POSITIONS:
        return points
    velocity = (points[-1] - points[0]) / (times[-1] - times[0])
    steps = np.diff(points - np.outer(times, velocity), axis=0)
    variances = errors**2 + np.finfo(np.float32).tiny
    of_errors = variances[1:] + variances[:-1]
    of_walk = ndimage.uniform_filter1d(np.square(steps).sum(axis=1) - of_errors, _WINDOW)
    of_walk = np.maximum(of_walk, _MIN_WALK * of_errors)
    # The steps' covariance is tridiagonal, since neighbours share the error of one point.
    solved = linalg.solveh_banded([-variances[:-1], of_walk + of_errors], steps)
    return points + variances[:, None] * np.diff(solved, axis=0, prepend=0, append=0)
