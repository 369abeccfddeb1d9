"""One registration from start to finish: search, judge, refine."""

from dataclasses import dataclass

import numpy as np

from ..engine.progress import Progress, subprogress
from . import patch_refinement
from .estimators import Estimator, information
from .matrices import LinearModel
from .multiresolution import Candidate, ImagePair
from .parabolic_refinement import polish
from .pyramid import Feature
from .reading import WorkingImage
from .registration import Registration
from .reliability import evidence

# Evidence that counts, in standard deviations. The best of a search between unrelated images is
# nearly always below 3.
_CONVINCING = 4.0
# A result above this evidence, with no rival above this share of its score, needs no other search.
_CLEAR, _CLEAR_LEAD = 5.0, 0.8
# A later search overrules an earlier only with this many times their evidence.
_OVERRULE = 1.25
# Scores within this share of the best are a tie.
_TIE = 0.96
_BINS = 40
# Points at which the named estimator is taken, by dimension.
_POLISH_POINTS = {2: 40_000, 3: 25_000}


@dataclass(frozen=True)
class SearchResult:
    feature: Feature
    matrix: np.ndarray
    evidence: float
    rival: float  # the best score of a quite different placement, as a share of this one's
    current: bool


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
    ndim = fixed.image.ndim

    def result(matrix: np.ndarray, score: float, reason: str) -> Registration:
        own = matrix[3 - ndim :, 3 - ndim :]
        return Registration(
            own, score, not reason, reason, tuple(moving.centre[3 - ndim :].tolist())
        )

    for name, source in (("fixed", fixed), ("moving", moving)):
        if source.pyramid.blank:
            return result(start, 0.0, f"The {name} image is blank: it has one value, or none.")
    # The smaller field is sampled. Between equal ones, rounding must not decide.
    swapped = fixed.pyramid.working.spacing_for(1) < 0.99 * moving.pyramid.working.spacing_for(1)
    first, second = (fixed, moving) if swapped else (moving, fixed)
    pair = ImagePair(first.pyramid, second.pyramid, model, ndim)
    begin = np.linalg.inv(start) if swapped else start

    verdict = _search(pair, begin, searched, subprogress(progress, 0, 0.6))
    matrix, score = _refine(pair, first, second, verdict, estimator, subprogress(progress, 0.6, 1))
    return result(
        np.linalg.inv(matrix) if swapped else matrix, score, failure_reason(verdict, searched)
    )


def _search(
    pair: ImagePair, start: np.ndarray, searched: LinearModel | None, progress: Progress
) -> SearchResult:
    """A quick search by intensity and, only while the answer is in doubt, slower ones."""

    def attempt(k: int, feature: Feature, effort: int) -> SearchResult:
        part = subprogress(progress, k / 4, (k + 1) / 4)
        return _judge(pair, feature, pair.rank_candidates(feature, effort, start, searched, part))

    def better(a: SearchResult, b: SearchResult) -> SearchResult:
        return b if b.evidence > _OVERRULE * max(a.evidence, 1) else a

    flat, verdict = pair.ndim == 2, attempt(0, "intensity", 0)
    # Close rivals are a sign that only an outline was matched, as of a round specimen.
    if verdict.evidence < _CLEAR or verdict.rival > _CLEAR_LEAD:
        verdict = better(verdict, attempt(1, "edges", int(flat)))
    if searched and (verdict.evidence < _CLEAR or verdict.rival > _TIE):
        verdict = better(verdict, attempt(2, "intensity", 1))
    if searched and flat and verdict.evidence < _CLEAR:
        verdict = better(verdict, attempt(3, "edges", 2))
    return verdict


def _judge(pair: ImagePair, feature: Feature, candidates: list[Candidate]) -> SearchResult:
    close = [each for each in candidates if each.score >= 0.85 * candidates[0].score]
    tied: list[Candidate] = [x for x in close if x.current and x.score >= _TIE * close[0].score]
    # Scores of edges are faint and noisy, so among close ones the evidence decides.
    entered = tied or (close if feature == "edges" else close[:1])
    strength, best = max(((evidence(pair, x.matrix), x) for x in entered), key=lambda x: x[0])
    coarse = pair.match(0, feature, 100)
    rivals = [
        each.score
        for each in candidates
        if coarse.distance(each.matrix, best.matrix) > 1.5 * coarse.sample_spacing
    ]
    share = max(rivals, default=0) / (best.score or 1)
    return SearchResult(feature, best.matrix, strength, share, best.current)


def failure_reason(verdict: SearchResult, searched: LinearModel | None) -> str:
    if verdict.evidence < _CONVINCING:
        remedy = "Check the pixel sizes and the model." if searched else "Try search='global'."
        return (
            "The images' edges agree no better than by chance, even at the best placement found. "
            f"They may show different things, or overlap too little. {remedy}"
        )
    if verdict.rival > _TIE and not verdict.current:
        return (
            "A quite different placement fits as well, so the images may be symmetric or "
            "repetitive. Move the layer near the right place and register again."
        )
    return ""


def _refine(
    pair: ImagePair,
    first: WorkingImage,
    second: WorkingImage,
    verdict: SearchResult,
    estimator: Estimator,
    progress: Progress,
) -> tuple[np.ndarray, float]:
    """The placement to its last digit, and the information there."""
    feature, basis = verdict.feature, pair.basis
    matrix, match = pair.finish(feature, verdict.matrix, subprogress(progress, 0, 0.3))
    pairs, whole = [pair.pair(match.sample_spacing, feature)], match
    pixel = max(first.pyramid.finest, second.pyramid.finest)
    native = max(first.finest, second.finest)
    while pixel > 1.01 * native and verdict.evidence >= _CONVINCING:
        pixel = max(pixel / 4, native)
        found = patch_refinement.patches(
            first, second, whole, matrix, pixel, feature, subprogress(progress, 0.3, 0.6)
        )
        if not found:
            break
        finer = patch_refinement.mosaic(found, pixel)
        refined = finer.refine(matrix, basis, 0.003)
        # Patches of mere noise, or of tissue that has deformed, must not undo the whole's answer.
        if whole.score(refined) < 0.99 * whole.score(matrix):
            break
        pairs, match, matrix = found, finer, refined

    named = information(pairs, estimator, _BINS, _POLISH_POINTS[pair.ndim], matrix)
    if estimator != "kernel":
        matrix = polish(named, match, matrix, basis, subprogress(progress, 0.6, 1))
    return matrix, named(matrix)
