"""Mixtures fitted by expectation-maximisation to weighted points."""

from collections.abc import Callable

import numpy as np
from scipy import special

from ..engine.progress import Progress

Mixture = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each component's centre, its width or concentration, and its share."""

_STEPS = 200
_POINTS = 8000
_SHARPEST = 1e5


def gaussians(
    points: np.ndarray, weights: np.ndarray, count: int, least: float, progress: Progress
) -> Mixture:
    """Isotropic Gaussians, none narrower than `least`."""

    def fit(points: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        centres = shares @ points
        squares = ((points - centres[:, None]) ** 2).sum(axis=2)
        widths = np.sqrt(np.maximum((shares * squares).sum(axis=1) / 3, least**2))
        return centres, widths, -squares / (2 * widths[:, None] ** 2) - 3 * np.log(widths[:, None])

    return _expectation_maximization(points, weights, count, fit, progress)


def von_mises_fishers(
    directions: np.ndarray, weights: np.ndarray, count: int, progress: Progress
) -> Mixture:
    """On the circle or the sphere, with the concentration as in Banerjee and others (2005)."""

    def fit(points: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean, order = shares @ points, points.shape[1] / 2 - 1
        length = np.linalg.norm(mean, axis=1).clip(1e-9, 1 - 1e-12)
        kappa = np.minimum(length * (points.shape[1] - length**2) / (1 - length**2), _SHARPEST)
        centres = mean / length[:, None]
        scale = order * np.log(kappa) - np.log(special.ive(order, kappa))
        return centres, kappa, kappa[:, None] * (centres @ points.T - 1) + scale[:, None]

    return _expectation_maximization(directions, weights, count, fit, progress)


def _expectation_maximization(
    points: np.ndarray,
    weights: np.ndarray,
    count: int,
    fit: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]],
    progress: Progress,
) -> Mixture:
    """`fit` gives each component's parameters and log-density, from its shares of the points."""
    if len(points) > _POINTS:  # every so many pixels, in the order of their colours
        order = np.lexsort(points.T)
        marks = (np.arange(_POINTS) + 0.5) / _POINTS * weights.sum()
        chosen, weights = np.unique(
            order[np.searchsorted(weights[order].cumsum(), marks)], return_counts=True
        )
        points = points[chosen]
    weights = weights / weights.sum()

    # Each seed is the point that the others so far account for worst.
    squares = [((points - points[np.argmax(weights)]) ** 2).sum(axis=1)]
    while len(squares) < count and (left := np.min(squares, axis=0)).any():
        far = left >= np.average(left, weights=weights * left)
        seed = points[np.argmax(np.where(far | (left == left.max()), weights * left, 0))]
        squares.append(((points - seed) ** 2).sum(axis=1))
    belongs = (np.argmin(squares, axis=0) == np.arange(len(squares))[:, None]).astype(float)

    before = -np.inf
    for _ in range(_STEPS):
        if progress:
            progress(1.0)
        shares = belongs @ weights + 1e-300
        centres, widths, logs = fit(points, belongs * weights / shares[:, None])
        logs += np.log(shares[:, None])
        whole = special.logsumexp(logs, axis=0)
        belongs = np.exp(logs - whole)
        if whole @ weights - before < 1e-5:
            break
        before = whole @ weights
    return centres, widths, shares
