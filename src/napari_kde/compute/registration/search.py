"""Finding the right place roughly, and judging whether it can be trusted."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..engine.progress import Progress, cancel_only, subprogress
from . import matrices
from .matrices import LinearModel
from .misfit import coarse_deformation
from .multiresolution import Candidate, ImagePair
from .pyramid import Feature
from .reliability import edge_evidence, interior_evidence
from .shift_correlation import correlation_peaks
from .transform import Transform

# The evidence that makes a result reliable, in standard deviations: of all edges, and of those in
# the interior. Between unrelated images, a search nearly always finds less than 3 and 2.5.
_MIN_EDGE_EVIDENCE = 4.0
_MIN_INTERIOR_EVIDENCE = 3.0
# The search ends this far above both, if no rival has more than this fraction of the score.
_CLEAR_MARGIN = 1.0
_CLOSE = 0.8
# Scores above this fraction of the best are a tie.
_TIE = 0.96
# A result overrules another with this many times its evidence, and this much more.
_OVERRULE_FACTOR = 1.25
_OVERRULE_MARGIN = 1.0
# Two near-symmetric specimens can fit better mirrored by chance, so a mirror image needs a wider
# margin, or else this many times the score.
_MIRROR_MARGIN = 3.0
_MIRROR_LEAD = 1.1
# A rival puts the image more than this many of the coarsest sample spacings away.
_RIVAL_DISTANCE = 1.5
# Bending can fit chance edges, so the evidence after it is divided by this.
_BENDING_DISCOUNT = 2.0
# A correlation's highest peak was chosen for its evidence, and chance alone gives it this much.
_PEAK_DISCOUNT = 4.0
# It makes the slower searches unnecessary only with this much more.
_CERTAIN = 8.0
# A shift is a repeat of the pattern if it has this fraction of the winner's interior evidence.
_MIN_REPEAT_EVIDENCE = 0.6
# One repeat of a pattern is the right one if no other has this fraction of its information.
_MAX_REPEAT = 0.87


@dataclass(frozen=True)
class SearchResult:
    """A candidate, and what speaks for and against it."""

    pair: ImagePair  # with or without the outlines
    feature: Feature
    candidate: Candidate
    edge_evidence: float
    interior_evidence: float  # infinite where it is not checked
    rival: float = 0.0  # the best score of a quite different matrix, as a fraction of this one's
    repetitive: bool = False  # whether a mere shift fits as well
    lead: float = 1.0  # of a mirror image: its score over that of the best upright candidate

    @property
    def evidence(self) -> float:
        """The weaker of the two kinds, on the scale of the edges'."""
        offset = _MIN_EDGE_EVIDENCE - _MIN_INTERIOR_EVIDENCE
        return min(self.edge_evidence, self.interior_evidence + offset)

    @property
    def convincing(self) -> bool:
        return self.evidence >= _MIN_EDGE_EVIDENCE

    @property
    def clear(self) -> bool:
        return self.evidence >= _MIN_EDGE_EVIDENCE + _CLEAR_MARGIN

    def overrules(self, other: "SearchResult", margin: float = _OVERRULE_MARGIN) -> bool:
        """Whether it has much more evidence."""
        if self.convincing and math.isfinite(self.interior_evidence):
            # An outline gives right and wrong positions alike much evidence, so it is left out.
            others = other.interior_evidence if other.convincing else other.evidence - margin
            threshold = _OVERRULE_FACTOR * others + margin
            only_this = self.candidate.mirrored == other.candidate.mirrored and not other.convincing
            return only_this or self.interior_evidence > threshold
        return self.evidence > _OVERRULE_FACTOR * max(other.evidence, 1)

    def after_bending(self, transform: Transform) -> "SearchResult":
        """With the interior's evidence under a deformation of the candidate, if that is greater."""
        bent = interior_evidence(self.pair, transform) / _BENDING_DISCOUNT
        return replace(self, interior_evidence=max(self.interior_evidence, bent))

    def failure_reason(self, searched: bool) -> str:
        """Why the result cannot be trusted, or an empty string if it can."""
        remedy = "Check the pixel sizes and the model." if searched else "Try search='global'."
        if self.edge_evidence < _MIN_EDGE_EVIDENCE:
            return (
                "The images' edges agree no better than by chance, even in the best position "
                f"found. They may show different things, or overlap too little. {remedy}"
            )
        if self.interior_evidence < _MIN_INTERIOR_EVIDENCE:
            return (
                "Only an outline matches, such as the specimen's or a field stop's, or only one or "
                f"two places. Elsewhere the images agree no better than by chance. {remedy}"
            )
        if self.repetitive or (self.rival > _TIE and not self.candidate.from_start):
            return (
                "A quite different position fits as well, so the images may be symmetric or "
                "repetitive. Move the layer near the right place, and register with search='local'."
            )
        return ""


@dataclass(frozen=True)
class Search:
    """A quick search by intensity and, only while the answer is in doubt, slower ones.

    Attributes
    ----------
    start
        Where the image is now.
    searched
        The model whose orientations are tried at every shift. With None, the start is only refined.
    consecutive
        Whether the images are frames of one series. Those are not mirrored, drift less than a
        pattern's period, and may show nothing but an outline, so none of that is checked.
    deformable
        Whether the result will be bent, so that a candidate may be bent before it is judged.
    """

    pair: ImagePair
    start: np.ndarray
    searched: LinearModel | None
    consecutive: bool = False
    deformable: bool = False

    def run(self, progress: Progress) -> tuple[SearchResult, SearchResult | None]:
        """The best result that is not a mirror image, and one that is, if it is clearly better."""
        results: list[SearchResult] = []
        shifted: list[SearchResult] = []  # they come last, since they tried no rotation or scale

        def attempt(k: int, feature: Feature, effort: int, searched: LinearModel | None) -> None:
            part = subprogress(progress, k / 5, (k + 1) / 5)
            mirrors = thorough and k < 2  # the slowest searches leave them out
            candidates = self.pair.rank_candidates(
                feature, effort, self.start, searched, mirrors, part
            )
            results.extend(self._judge_both_hands(feature, candidates, cancel_only(part, at=1)))

        def in_doubt(max_rival: float = math.inf) -> bool:
            certain = [x for x in shifted if x.clear and x.interior_evidence > _CERTAIN]
            upright, mirrored = _winners(results + certain)
            winner = mirrored or upright
            return not winner.clear or winner.rival > max_rival

        plane = self.pair.ndim == 2
        thorough = self.searched is not None and not self.consecutive
        attempt(0, "intensity", 0, self.searched)
        if thorough and in_doubt():
            shifted = self._by_correlation(cancel_only(progress, at=1 / 5))
        if in_doubt(_CLOSE):
            attempt(1, "edges", 1 if plane else 0, self.searched)
        if self.searched and in_doubt(_TIE):
            attempt(2, "intensity", 1, self.searched)
        if self.searched in ("similarity", "affine") and plane and in_doubt():
            attempt(3, "edges", 2, "rigid")  # with one scale, it can afford finer shifts
        if self.searched and plane and in_doubt():
            attempt(4, "edges", 2, self.searched)
        upright, mirrored = _winners(results + shifted)
        if not thorough:
            return upright, None
        if mirrored:
            return upright, self._among_repeats(mirrored, cancel_only(progress, at=1))
        return self._among_repeats(upright, cancel_only(progress, at=1)), None

    def _judge_both_hands(
        self, feature: Feature, candidates: list[Candidate], progress: Progress
    ) -> list[SearchResult]:
        """The best upright candidate, and the best mirror image if it has a chance."""
        upright = self._judge(feature, [x for x in candidates if not x.mirrored], progress)
        mirrors = [each for each in candidates if each.mirrored]
        if mirrors and (mirrors[0].score > upright.candidate.score or not upright.clear):
            lead = mirrors[0].score / (upright.candidate.score or 1)
            return [upright, replace(self._judge(feature, mirrors, progress), lead=lead)]
        return [upright]

    def _judge(self, feature: Feature, ranked: list[Candidate], progress: Progress) -> SearchResult:
        """The best candidate. The start wins a tie, and among close scores the evidence decides."""
        top = ranked[0].score
        first = next((x for x in ranked if x.from_start and x.score >= _TIE * top), ranked[0])
        close = [each for each in ranked if each is not first and each.score > _CLOSE * top]
        if feature == "intensity":
            close = self._far_from(first, close)
        leader = self._weigh(self.pair, feature, first, progress)
        close = [each for each in close if not self._outclassed(each, leader)]
        results = [leader, *(self._weigh(self.pair, feature, each, progress) for each in close)]
        if feature == "edges":
            # Their scores are faint and noisy, so evidence comes first, near any start that tied.
            far = self._far_from(first, close) if first.from_start else []
            eligible = [
                x for x, each in zip(results, (first, *close), strict=True) if each not in far
            ]
            results.insert(0, max(eligible, key=lambda each: each.evidence))
        best = _best(results)
        undecided = [each.candidate for each in results if not best.overrules(each)]
        rivals = [each.score for each in self._far_from(best.candidate, undecided)]
        return replace(best, rival=max(rivals, default=0) / (best.candidate.score or 1))

    def _outclassed(self, candidate: Candidate, leader: SearchResult) -> bool:
        """Whether a glance at its interior shows that a candidate need not be weighed in full."""
        if self.consecutive or not leader.clear:
            return False
        glance = interior_evidence(self.pair, self._transform(candidate), enough=-math.inf)
        return leader.overrules(replace(leader, interior_evidence=glance))

    def _transform(self, candidate: Candidate) -> Transform:
        return Transform(matrices.extract(candidate.matrix, self.pair.ndim))

    def _weigh(
        self, pair: ImagePair, feature: Feature, candidate: Candidate, progress: Progress
    ) -> SearchResult:
        """A candidate's evidence. It moves if an outline held it from where the interior fits."""
        if progress:
            progress(0.0)
        if self.consecutive:
            edges = edge_evidence(pair, candidate.matrix)
            return SearchResult(pair, feature, candidate, edges, math.inf)
        improved = pair.interior.improve(feature, candidate.matrix)
        if improved is not None:
            pair = pair.interior
            candidate = replace(candidate, matrix=improved)
        edges = max(edge_evidence(each, candidate.matrix) for each in {self.pair, pair})
        transform = self._transform(candidate)
        enough = _MIN_INTERIOR_EVIDENCE + _CLEAR_MARGIN
        interior = interior_evidence(pair, transform, enough)
        result = SearchResult(pair, feature, candidate, edges, interior)
        if self.deformable and interior < enough and edges >= _MIN_EDGE_EVIDENCE:
            _, bent = coarse_deformation(pair, transform, pair.detail_level, progress)
            return result.after_bending(bent)
        return result

    def _far_from(self, best: Candidate, candidates: Iterable[Candidate]) -> list[Candidate]:
        coarse = self.pair.metric(0, "intensity", 100)
        limit = _RIVAL_DISTANCE * coarse.sample_spacing
        return [each for each in candidates if coarse.distance(each.matrix, best.matrix) > limit]

    def _by_correlation(self, progress: Progress) -> list[SearchResult]:
        """The best mere shift of the start. It finds small overlaps, and sees past a field stop."""
        interior = self.pair.interior
        levels = range(interior.detail_level, interior.detail_level + 2)
        peaks = correlation_peaks(interior, self.start, levels)
        if not peaks:
            return []
        (candidate,) = interior.refine_shifts(peaks[:1], progress)
        result = self._weigh(interior, "intensity", candidate, progress)
        evidence = interior_evidence(interior, self._transform(result.candidate)) - _PEAK_DISCOUNT
        return [replace(result, interior_evidence=evidence)]

    def _among_repeats(self, result: SearchResult, progress: Progress) -> SearchResult:
        """If the images also match when shifted, the best of those shifts, unless two are alike.

        They are compared by their information alone. The score would favour the greatest overlap.
        """
        if not result.convincing:
            return result
        pair = result.pair
        winner = result.candidate
        levels = range(pair.detail_level - 1, pair.detail_level + 1)
        peaks = correlation_peaks(pair.interior, winner.matrix, levels)
        repeats = self._far_from(winner, map(Candidate, peaks))
        if not repeats:
            return result
        # Large, smooth shapes raise peaks by chance, so the highest must have evidence of its own.
        # The winner is weighed again, since its evidence may be from other levels.
        own, nearest = (self._weigh_shift(result, x, progress) for x in (winner, repeats[0]))
        if nearest.interior_evidence < _MIN_REPEAT_EVIDENCE * own.interior_evidence:
            return result
        ranked = pair.refine_shifts([each.matrix for each in (winner, *repeats)], progress)
        best = ranked[0]
        if any(each.score > _MAX_REPEAT * best.score for each in self._far_from(best, ranked)):
            return replace(result, repetitive=True)
        if self._far_from(winner, [best]):
            return self._weigh_shift(result, best, progress)
        return replace(result, rival=0.0)

    def _weigh_shift(self, of: SearchResult, shift: Candidate, progress: Progress) -> SearchResult:
        candidate = Candidate(shift.matrix, mirrored=of.candidate.mirrored)
        return self._weigh(of.pair, of.feature, candidate, progress)


def _best(results: list[SearchResult]) -> SearchResult:
    """The first result, unless a later one overrules it."""
    best = results[0]
    for result in results[1:]:
        if result.overrules(best):
            best = result
    return best


def _winners(results: list[SearchResult]) -> tuple[SearchResult, SearchResult | None]:
    """The best upright result, and the best mirrored one if it overrules that."""
    upright = _best([each for each in results if not each.candidate.mirrored])
    mirrors = [each for each in results if each.candidate.mirrored and each.clear]
    if not mirrors:
        return upright, None
    mirror = _best(mirrors)
    leads = mirror.lead > _MIRROR_LEAD and mirror.interior_evidence > upright.interior_evidence
    if leads or mirror.overrules(upright, _MIRROR_MARGIN):
        return upright, mirror
    return upright, None
