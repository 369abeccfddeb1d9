"""How strongly two images agree at a placement, against placements that are surely wrong."""

from dataclasses import replace

import numpy as np

from . import matrices
from .multiresolution import ImagePair
from .sampled_metric import MIN_SAMPLES, SampledMetric

_SAMPLES = 3000
_NULLS = 24


def evidence(pair: ImagePair, matrix: np.ndarray) -> float:
    """How many standard deviations better than chance the images' edges run the same way.

    The search never looks at directions, so it cannot have fitted them to noise as it fits the
    information. Chance is measured by the same images, shifted well out of register, which allows
    for stripes and other texture. Of two levels the clearer counts: noise spoils the finer, and a
    small field has too few edges at the coarser.
    """
    return max(_at_level(pair, matrix, level) for level in (1, 2))


def _at_level(pair: ImagePair, matrix: np.ndarray, level: int) -> float:
    match = pair.match(level, "intensity", _SAMPLES)
    itself = replace(match, other=pair.first.level(match.sample_spacing, "intensity"))
    own, rng = _directions(itself, np.eye(4), pair.ndim), np.random.default_rng(0)

    def agreement(shift: np.ndarray) -> float:
        """Terms that average 0 for unrelated directions, summed over their standard error."""
        seen = _directions(match, matrix @ matrices.affine(1, shift), pair.ndim)
        terms = (own * seen).sum(0) ** 2 - (own**2).sum(0) * (seen**2).sum(0) / pair.ndim
        terms = terms[~np.isnan(terms)]
        return (
            float(terms.sum() / np.sqrt(terms @ terms + 1e-12))
            if len(terms) >= MIN_SAMPLES
            else np.nan
        )

    shifts = rng.normal(size=(_NULLS, 3)) * np.ptp(match.points[:, :3], axis=0)
    lengths = match.sample_spacing * rng.uniform(4, 10, (_NULLS, 1))
    nulls = np.array(
        [agreement(x) for x in shifts / np.linalg.norm(shifts, axis=1, keepdims=True) * lengths]
    )
    nulls, found = nulls[~np.isnan(nulls)], agreement(np.zeros(3))
    if len(nulls) < 4 or np.isnan(found):
        return 0.0
    return float((found - nulls.mean()) / max(nulls.std(), 1))


def _directions(match: SampledMetric, matrix: np.ndarray, ndim: int) -> np.ndarray:
    """The other image's gradient under each sample: of length near 1 at an edge, 0 where flat."""
    here = match.sample_other(matrix)
    steps = np.eye(3)[3 - ndim :] * match.sample_spacing / 2
    slopes = np.array(
        [match.sample_other(matrix @ matrices.affine(1, step)) - here for step in steps]
    )
    slopes = np.where(np.isnan(slopes) & ~np.isnan(here), 0, slopes)
    energy = (slopes**2).sum(axis=0)
    return slopes / np.sqrt(
        energy + 0.3 * np.nansum(energy) / max(np.sum(~np.isnan(here)), 1) + 1e-20
    )
