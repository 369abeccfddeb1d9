"""Mixture models, fitted to weighted points by expectation-maximisation (EM)."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from ..engine.progress import Progress

_Arrays: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

_MAX_ITERATIONS = 200
_MAX_POINTS = 8000
_MAX_CONCENTRATION = 1e5
# EM stops when the mean log-likelihood gains less than this.
_TOLERANCE = 1e-5


def fit_gaussians(
    points: np.ndarray, weights: np.ndarray, count: int, min_sigma: float, progress: Progress
) -> _Arrays:
    """The means, standard deviations and weights of up to `count` isotropic Gaussians in 3D."""

    def maximize(points: np.ndarray, weights: np.ndarray) -> _Arrays:
        means = weights @ points
        squares = ((points - means[:, None]) ** 2).sum(axis=2)
        sigmas = np.sqrt(np.maximum((weights * squares).sum(axis=1) / 3, min_sigma**2))
        return means, sigmas, -squares / (2 * sigmas[:, None] ** 2) - 3 * np.log(sigmas[:, None])

    return _expectation_maximization(points, weights, count, maximize, progress)


def fit_von_mises_fishers(
    directions: np.ndarray, weights: np.ndarray, count: int, progress: Progress
) -> _Arrays:
    """The directions, concentrations and weights of up to `count` von Mises-Fisher distributions.

    They are on the circle or on the sphere. The concentration is approximated as in A. Banerjee,
    I. S. Dhillon, J. Ghosh and S. Sra (2005), Clustering on the unit hypersphere using von
    Mises-Fisher distributions, Journal of Machine Learning Research 6, 1345-1382.
    """
    ndim = directions.shape[1]
    order = ndim / 2 - 1  # of the Bessel function

    def maximize(points: np.ndarray, weights: np.ndarray) -> _Arrays:
        resultant = weights @ points
        length = np.linalg.norm(resultant, axis=1).clip(1e-9, 1 - 1e-12)
        kappa = np.minimum(length * (ndim - length**2) / (1 - length**2), _MAX_CONCENTRATION)
        means = resultant / length[:, None]
        log_norm = order * np.log(kappa) - np.log(special.ive(order, kappa))
        return means, kappa, kappa[:, None] * (means @ points.T - 1) + log_norm[:, None]

    return _expectation_maximization(directions, weights, count, maximize, progress)


def _expectation_maximization(
    points: np.ndarray,
    weights: np.ndarray,
    count: int,
    maximize: Callable[[np.ndarray, np.ndarray], _Arrays],
    progress: Progress,
) -> _Arrays:
    """Each component's mean, scale parameter and weight.

    `maximize` is the M step. It takes the points and, for each component, a row of their weights
    that sums to 1. It returns the means, the scale parameters and the log-density of each point.
    """
    if len(points) > _MAX_POINTS:  # systematic resampling, in the order of the coordinates
        order = np.lexsort(points.T)
        targets = (np.arange(_MAX_POINTS) + 0.5) / _MAX_POINTS * weights.sum()
        drawn = order[np.searchsorted(weights[order].cumsum(), targets)]
        chosen, weights = np.unique(drawn, return_counts=True)
        points = points[chosen]
    weights = weights / weights.sum()

    responsibilities = _initial_assignment(points, weights, count)
    previous = -np.inf
    for _ in range(_MAX_ITERATIONS):
        if progress:
            progress(1.0)
        priors = responsibilities @ weights + 1e-300
        means, scales, log_joint = maximize(points, responsibilities * weights / priors[:, None])
        log_joint += np.log(priors[:, None])
        log_density = special.logsumexp(log_joint, axis=0)
        responsibilities = np.exp(log_joint - log_density)
        log_likelihood = log_density @ weights
        if log_likelihood - previous < _TOLERANCE:
            break
        previous = log_likelihood
    return means, scales, priors


def _initial_assignment(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """For each of up to `count` seeds, a row that is 1 at the points nearest to it.

    As in k-means++, but repeatable: each seed is the distant point with the largest weighted
    squared distance from the seeds so far.
    """
    squares = [((points - points[np.argmax(weights)]) ** 2).sum(axis=1)]
    while len(squares) < count:
        nearest = np.min(squares, axis=0)
        if not nearest.any():
            break
        errors = weights * nearest
        distant = nearest >= min(np.average(nearest, weights=errors), nearest.max())
        seed = points[np.argmax(np.where(distant, errors, 0))]
        squares.append(((points - seed) ** 2).sum(axis=1))
    return (np.argmin(squares, axis=0) == np.arange(len(squares))[:, None]).astype(float)
