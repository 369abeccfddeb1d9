"""The last step, which lets an estimator without a gradient decide the answer."""

from collections.abc import Callable

import numpy as np

from ..engine.progress import Progress, subprogress
from ..engine.threads import parallel_map
from .bfgs import exponential
from .sampled_metric import SampledMetric

# How far each probe moves the image, in pitches.
_PROBE = 0.4
_ROUNDS = 5


def polish(
    information: Callable[[np.ndarray], float],
    match: SampledMetric,
    matrix: np.ndarray,
    basis: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Move to the top of a parabola along each direction that Parzen's curvature decouples."""
    *_, bends = match.overlapping(matrix).slopes(matrix, basis, match.bins)
    probes = np.linalg.eigh(bends)[1].T * _PROBE * match.sample_spacing / match.radius
    for k in range(_ROUNDS):
        steps = [0 * probes[0], *probes, *-probes]
        tried = [match.moved(matrix, exponential(np.array(step), basis)) for step in steps]
        here, *others = parallel_map(
            information, tried, subprogress(progress, k / _ROUNDS, (k + 1) / _ROUNDS)
        )
        ahead, behind = np.reshape(others, (2, -1))
        bend, slope = 2 * here - ahead - behind, (ahead - behind) / 2
        moves = slope / np.maximum(np.maximum(bend, np.abs(slope)), 1e-300)  # one probe at most
        matrix = match.moved(matrix, exponential(moves @ probes, basis))
        if np.abs(moves).max() < 0.5:
            break
    return matrix
