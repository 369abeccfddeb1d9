"""How strongly two images agree under a matrix, compared with matrices that are surely wrong."""

from dataclasses import replace

import numpy as np

from . import matrices
from .multiresolution import ImagePair
from .pyramid import EDGE_FLOOR
from .sampled_metric import MIN_SAMPLES, SampledMetric

_SAMPLES = 3000
# Chance is measured at this many shifts, whose lengths span this range of sample spacings.
_NULL_SHIFTS = 24
_NULL_LENGTHS = (4, 10)
_MIN_NULL_SHIFTS = 4


def edge_evidence(pair: ImagePair, matrix: np.ndarray) -> float:
    """By how many standard deviations the images' edges are more parallel than by chance.

    The search never looks at directions, so it cannot have fitted them to noise as it fits the
    information. Chance is measured on the same images, shifted well out of register, which allows
    for stripes and other texture. Of two levels the clearer counts: noise spoils the finer, and a
    small field has too few edges at the coarser.
    """
    return max(_edge_evidence_at(pair, matrix, level) for level in (1, 2))


def _edge_evidence_at(pair: ImagePair, matrix: np.ndarray, level: int) -> float:
    metric = pair.metric(level, "intensity", _SAMPLES)
    itself = replace(metric, other=pair.sampled.level(metric.sample_spacing))
    own = _normalized_gradients(itself, np.eye(4), pair.ndim)

    def agreement(shift: np.ndarray) -> float:
        """The sum of terms that average 0 for unrelated directions, over its standard error."""
        other = _normalized_gradients(metric, matrix @ matrices.affine(1, shift), pair.ndim)
        terms = (own * other).sum(0) ** 2 - (own**2).sum(0) * (other**2).sum(0) / pair.ndim
        terms = terms[~np.isnan(terms)]
        if len(terms) < MIN_SAMPLES:
            return np.nan
        return float(terms.sum() / np.sqrt(terms @ terms + 1e-12))

    rng = np.random.default_rng(0)
    directions = rng.normal(size=(_NULL_SHIFTS, 3)) * np.ptp(metric.points[:, :3], axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lengths = metric.sample_spacing * rng.uniform(*_NULL_LENGTHS, (_NULL_SHIFTS, 1))
    nulls = np.array([agreement(shift) for shift in directions * lengths])
    nulls = nulls[~np.isnan(nulls)]
    observed = agreement(np.zeros(3))
    if len(nulls) < _MIN_NULL_SHIFTS or np.isnan(observed):
        return 0.0
    return float((observed - nulls.mean()) / max(nulls.std(), 1))


def _normalized_gradients(metric: SampledMetric, matrix: np.ndarray, ndim: int) -> np.ndarray:
    """The other image's gradient under each sample: of length near 1 at an edge, 0 where flat."""
    here = metric.sample_other(matrix)
    known = ~np.isnan(here)
    offsets = np.eye(3)[3 - ndim :] * metric.sample_spacing / 2
    ahead = [metric.sample_other(matrix @ matrices.affine(1, offset)) for offset in offsets]
    gradients = np.array(ahead) - here
    gradients[np.isnan(gradients) & known] = 0
    energy = (gradients**2).sum(axis=0)
    floor = EDGE_FLOOR * np.nansum(energy) / max(known.sum(), 1) + 1e-20
    return gradients / np.sqrt(energy + floor)
