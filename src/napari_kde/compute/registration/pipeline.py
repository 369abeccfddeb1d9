"""One registration from start to finish: search, judge, refine."""

from dataclasses import dataclass

import numpy as np

from ..engine.progress import Progress, subprogress
from . import matrices
from .estimators import Estimator, information_function
from .matrices import LinearModel
from .multiresolution import Candidate, ImagePair
from .parabolic_refinement import refine_by_parabolas
from .patch_refinement import Refinement, refine_on_patches
from .pyramid import Feature
from .reading import WorkingImage
from .registration import Registration
from .reliability import edge_evidence
from .sampled_metric import MAX_BINS

# The evidence that makes a result reliable, in standard deviations. The best of a search between
# unrelated images is nearly always below 3.
_MIN_EVIDENCE = 4.0
# The search ends above this evidence, if no rival has more than this fraction of the score.
_CLEAR_EVIDENCE = 5.0
_CLEAR_RIVAL = 0.8
# A later search overrules an earlier one only with this many times its evidence.
_OVERRULE = 1.25
# Scores above these fractions of the best are a tie, and a close contest.
_TIE = 0.96
_CLOSE = 0.85
# A rival puts the image more than this many of the coarsest sample spacings away.
_RIVAL_DISTANCE = 1.5
# Points at which the named estimator is evaluated, by dimension.
_ESTIMATOR_SAMPLES = {2: 40_000, 3: 25_000}


@dataclass(frozen=True)
class SearchResult:
    feature: Feature
    best: Candidate
    evidence: float
    rival: float  # the best score of a quite different matrix, as a fraction of this one's


def solve(
    fixed: WorkingImage,
    moving: WorkingImage,
    start: np.ndarray,
    model: LinearModel,
    searched: LinearModel | None,
    estimator: Estimator,
    progress: Progress,
) -> Registration:
    """`start` takes the moving image's world to the fixed one's."""
    ndim = fixed.ndim

    def result(matrix: np.ndarray, score: float, reason: str) -> Registration:
        center = tuple(moving.center[3 - ndim :].tolist())
        return Registration(matrices.extract(matrix, ndim), score, not reason, reason, center)

    for name, image in (("fixed", fixed), ("moving", moving)):
        if image.pyramid.blank:
            return result(start, 0.0, f"The {name} image is blank: it has one value, or none.")
    # The smaller field is sampled. Between equal ones, rounding errors must not decide.
    swapped = fixed.pyramid.base.spacing_for(1) < 0.99 * moving.pyramid.base.spacing_for(1)
    sampled, other = (fixed, moving) if swapped else (moving, fixed)
    pair = ImagePair(sampled.pyramid, other.pyramid, model, ndim)
    begin = np.linalg.inv(start) if swapped else start

    winner = _search(pair, begin, searched, subprogress(progress, 0, 0.6))
    matrix, score = _refine(pair, sampled, other, winner, estimator, subprogress(progress, 0.6, 1))
    matrix = np.linalg.inv(matrix) if swapped else matrix
    return result(matrix, score, failure_reason(winner, searched))


def _search(
    pair: ImagePair, start: np.ndarray, searched: LinearModel | None, progress: Progress
) -> SearchResult:
    """A quick search by intensity and, only while the answer is in doubt, slower ones."""

    def attempt(k: int, feature: Feature, effort: int) -> SearchResult:
        part = subprogress(progress, k / 4, (k + 1) / 4)
        return _judge(pair, feature, pair.rank_candidates(feature, effort, start, searched, part))

    def better(a: SearchResult, b: SearchResult) -> SearchResult:
        return b if b.evidence > _OVERRULE * max(a.evidence, 1) else a

    winner = attempt(0, "intensity", 0)
    # Close rivals are a sign that only an outline was matched, as of a round specimen.
    if winner.evidence < _CLEAR_EVIDENCE or winner.rival > _CLEAR_RIVAL:
        winner = better(winner, attempt(1, "edges", 1 if pair.ndim == 2 else 0))
    if searched and (winner.evidence < _CLEAR_EVIDENCE or winner.rival > _TIE):
        winner = better(winner, attempt(2, "intensity", 1))
    if searched and pair.ndim == 2 and winner.evidence < _CLEAR_EVIDENCE:
        winner = better(winner, attempt(3, "edges", 2))
    return winner


def _judge(pair: ImagePair, feature: Feature, candidates: list[Candidate]) -> SearchResult:
    top = candidates[0].score
    finalists = [each for each in candidates if each.from_start and each.score >= _TIE * top]
    if not finalists and feature == "edges":
        # Scores of edges are faint and noisy, so among close ones the evidence decides.
        finalists = [each for each in candidates if each.score >= _CLOSE * top]
    judged = [(edge_evidence(pair, each.matrix), each) for each in finalists or candidates[:1]]
    evidence, best = max(judged, key=lambda entry: entry[0])
    coarse = pair.metric(0, feature, 100)
    rivals = [
        each.score
        for each in candidates
        if coarse.distance(each.matrix, best.matrix) > _RIVAL_DISTANCE * coarse.sample_spacing
    ]
    return SearchResult(feature, best, evidence, max(rivals, default=0) / (best.score or 1))


def failure_reason(winner: SearchResult, searched: LinearModel | None) -> str:
    """Why the result cannot be trusted, or an empty string if it can."""
    if winner.evidence < _MIN_EVIDENCE:
        remedy = "Check the pixel sizes and the model." if searched else "Try search='global'."
        return (
            "The images' edges agree no better than by chance, even in the best position found. "
            f"They may show different things, or overlap too little. {remedy}"
        )
    if winner.rival > _TIE and not winner.best.from_start:
        return (
            "A quite different position fits as well, so the images may be symmetric or "
            "repetitive. Move the layer near the right place and register again."
        )
    return ""


def _refine(
    pair: ImagePair,
    sampled: WorkingImage,
    other: WorkingImage,
    winner: SearchResult,
    estimator: Estimator,
    progress: Progress,
) -> tuple[np.ndarray, float]:
    """The matrix at full precision, and the information there."""
    feature = winner.feature
    matrix, metric = pair.finish(feature, winner.best.matrix, subprogress(progress, 0, 0.3))
    grids = [pair.grids(metric.sample_spacing, feature)]
    if winner.evidence >= _MIN_EVIDENCE:
        whole = Refinement(matrix, metric, grids)
        part = subprogress(progress, 0.3, 0.6)
        matrix, metric, grids = refine_on_patches(sampled, other, whole, feature, pair.basis, part)
    samples = _ESTIMATOR_SAMPLES[pair.ndim]
    information = information_function(grids, estimator, MAX_BINS, samples, matrix)
    if estimator != "kernel":
        part = subprogress(progress, 0.6, 1)
        matrix = refine_by_parabolas(information, metric, matrix, pair.basis, part)
    return matrix, information(matrix)
