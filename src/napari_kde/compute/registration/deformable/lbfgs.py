"""Limited-memory BFGS with a limit on each step.

SciPy's has no such limit, and an image moved by more than a pixel or so can land on another peak.
"""

from collections import deque
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...engine.progress import Progress

Objective: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""The value and the gradient."""

_MEMORY = 8
_MAX_BACKTRACKS = 4
# A step must gain this fraction of what the gradient promises (Armijo's condition).
_SUFFICIENT = 1e-4


def minimize(
    objective: Objective,
    start: np.ndarray,
    inverse_curvature: np.ndarray,
    length: Callable[[np.ndarray], float],
    max_steps: int,
    tolerance: float,
    progress: Progress,
) -> np.ndarray:
    """A local minimum.

    Parameters
    ----------
    inverse_curvature
        An estimate of the inverse of the Hessian's diagonal.
    length
        Measures a step. None is longer than 1, and two in a row below `tolerance` are the last.
    """
    point = start
    value, gradient = objective(point)
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    previous_length = np.inf
    for k in range(max_steps):
        if progress:
            progress(k / max_steps)
        step = _newton_step(gradient, inverse_curvature, history)
        step /= max(length(step), 1.0)
        for _ in range(_MAX_BACKTRACKS):
            slope = float(np.vdot(step, gradient))
            new_value, new_gradient = objective(point + step)
            if new_value <= value + _SUFFICIENT * slope:
                break
            # To the bottom of a parabola through the two values.
            step *= min(max(slope / (2 * (slope + value - new_value)), 0.1), 0.5)
        else:
            break
        change = new_gradient - gradient
        curvature = float(np.vdot(step, change))
        if curvature > 0:
            history.append((step, change, curvature))
        point = point + step
        value = new_value
        gradient = new_gradient
        if max(length(step), previous_length) < tolerance:
            break
        previous_length = length(step)
    return point


def _newton_step(
    gradient: np.ndarray,
    inverse_curvature: np.ndarray,
    history: deque[tuple[np.ndarray, np.ndarray, float]],
) -> np.ndarray:
    """Nocedal's two-loop recursion, over past steps, changes of gradient, and their products."""
    direction = -gradient
    weights = []
    for step, change, curvature in reversed(history):
        weights.append(float(np.vdot(step, direction)) / curvature)
        direction -= weights[-1] * change
    direction *= inverse_curvature
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / float(np.vdot(change, inverse_curvature * change))
    for step, change, curvature in history:
        direction += (weights.pop() - float(np.vdot(change, direction)) / curvature) * step
    return direction
