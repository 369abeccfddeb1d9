"""Refinement without a gradient, which lets any estimator of the information decide the answer."""

from collections.abc import Callable

import numpy as np

from ..engine.progress import Progress, steps
from ..engine.threads import parallel_map
from .bfgs import exponential
from .sampled_metric import SampledMetric

# How far each probe moves the image, in sample spacings.
_PROBE_LENGTH = 0.4
_MAX_ROUNDS = 5
# A round that moves less than this fraction of a probe is the last.
_TOLERANCE = 0.5


def refine_by_parabolas(
    information: Callable[[np.ndarray], float],
    metric: SampledMetric,
    matrix: np.ndarray,
    basis: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Move to the top of a parabola along each eigenvector of the Parzen estimate's Hessian."""
    hessian = metric.hessian(matrix, basis)
    probes = np.linalg.eigh(hessian)[1].T * _PROBE_LENGTH * metric.sample_spacing / metric.radius
    updates = [exponential(np.array(probe), basis) for probe in (*probes, *-probes)]
    for _, part in steps(range(_MAX_ROUNDS), progress):
        trials = [matrix, *(metric.updated(matrix, update) for update in updates)]
        here, *others = parallel_map(information, trials, part)
        ahead, behind = np.reshape(others, (2, -1))
        slope = (ahead - behind) / 2
        curvature = np.maximum(2 * here - ahead - behind, np.abs(slope))  # move one probe at most
        moves = slope / np.maximum(curvature, 1e-300)
        matrix = metric.updated(matrix, exponential(moves @ probes, basis))
        if np.abs(moves).max() < _TOLERANCE:
            break
    return matrix
