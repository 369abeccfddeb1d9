"""Finding the right place roughly: a quick search and, while that is in doubt, slower ones.

Each attempt ranks candidates by their score, and the `Judge` makes a match of the best. An earlier
attempt's match is kept unless a later one's evidence overrules it.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..engine.progress import Progress, cancel_only, steps
from .judge import CLOSE, TIE, Judge, Match, strongest
from .matrices import LinearModel
from .pyramid import Feature
from .reliability import interior_evidence
from .repeats import among_repeats
from .shift_correlation import correlation_peaks

# Two near-symmetric specimens can fit better mirrored by chance. So a mirror image must overrule
# the upright match by this wider margin, or else have more evidence and this many times its score.
_MIRROR_MARGIN = 3.0
_MIN_MIRROR_RATIO = 1.1
# With this many times that score, it makes the slower attempts unnecessary.
_CERTAIN_MIRROR_RATIO = 1.5
# A correlation's highest peak was chosen for its evidence, and chance alone gives it this much.
_PEAK_DISCOUNT = 4.0
# With this much left after that discount, it makes the slower attempts unnecessary.
_CERTAIN_PEAK = 8.0


class _Attempt(NamedTuple):
    """The arguments of `ImagePair.rank_candidates`, and when to call it."""

    feature: Feature
    effort: int
    searched: LinearModel | None
    mirrors: bool = False
    # It is made if the winner so far is not clear, or if that one's `rival_ratio` is above this.
    max_rival_ratio: float = math.inf


class Winners(NamedTuple):
    """The best match that is not a mirror image, and one that is, if it is clearly better."""

    upright: Match
    mirrored: Match | None

    def in_doubt(self, max_rival_ratio: float = math.inf) -> bool:
        """Whether the better of the two lacks clear evidence, or has a closer rival than this.

        A nearly symmetric specimen fits well mirrored too. So unless that fit is far better, it may
        win only because the upright position has not been found yet.
        """
        if self.mirrored and self.mirrored.mirror_ratio < _CERTAIN_MIRROR_RATIO:
            return True
        best = self.mirrored or self.upright
        return not best.evidence.clear or best.rival_ratio > max_rival_ratio


@dataclass(frozen=True)
class Search:
    """Tries the `searched` model's orientations at every shift, or with None only the start."""

    judge: Judge
    searched: LinearModel | None

    def run(self, progress: Progress) -> Winners:
        """Make attempts until the answer is clear, or none is left."""
        (quickest, part), *slower = steps(self._attempts(), progress)
        matches = self._make(quickest, part)
        shifts = []
        if self.searched and _winners(matches).in_doubt():
            shifts = self._by_correlation(cancel_only(part, at=1))
        certain = [x for x in shifts if x.evidence.clear and x.evidence.interior > _CERTAIN_PEAK]
        for attempt, part in slower:
            if _winners(matches + certain).in_doubt(attempt.max_rival_ratio):
                matches += self._make(attempt, part)
        # Mere shifts come last, and so lose a tie, since they tried no rotation or scale.
        winners = _winners(matches + shifts)
        if not self.searched:
            return winners
        waiting = cancel_only(progress, at=1)
        if winners.mirrored:
            return winners._replace(mirrored=among_repeats(self.judge, winners.mirrored, waiting))
        return winners._replace(upright=among_repeats(self.judge, winners.upright, waiting))

    def _attempts(self) -> list[_Attempt]:
        """From the quickest to the slowest."""
        searched = self.searched
        plane = self.judge.pair.ndim == 2
        attempts = [
            _Attempt("intensity", 0, searched, mirrors=True),
            _Attempt("edges", 1 if plane else 0, searched, mirrors=True, max_rival_ratio=CLOSE),
        ]
        if searched:
            attempts.append(_Attempt("intensity", 1, searched, max_rival_ratio=TIE))
        if plane and searched in ("similarity", "affine"):
            attempts.append(_Attempt("edges", 2, "rigid"))  # one scale affords finer shifts
        if plane and searched:
            attempts.append(_Attempt("edges", 2, searched))
        return attempts

    def _make(self, attempt: _Attempt, progress: Progress) -> list[Match]:
        """The best upright match, and the best mirror image if it has a chance."""
        judge = self.judge
        feature = attempt.feature
        ranked = judge.pair.rank_candidates(
            feature, attempt.effort, judge.start, attempt.searched, attempt.mirrors, progress
        )
        waiting = cancel_only(progress, at=1)
        upright = judge.choose(feature, [each for each in ranked if not each.mirrored], waiting)
        mirrors = [each for each in ranked if each.mirrored]
        if not mirrors:
            return [upright]
        ratio = mirrors[0].score / (upright.candidate.score or 1)
        if ratio <= 1 and upright.evidence.clear:
            return [upright]
        return [upright, replace(judge.choose(feature, mirrors, waiting), mirror_ratio=ratio)]

    def _by_correlation(self, progress: Progress) -> list[Match]:
        """The best mere shift of the start. It finds small overlaps, and sees past a field stop."""
        interior = self.judge.pair.interior
        levels = range(interior.detail_level, interior.detail_level + 2)
        peaks = correlation_peaks(interior, self.judge.start, levels)
        if not peaks:
            return []
        (candidate,) = interior.refine_shifts(peaks[:1], progress)
        match = self.judge.weigh(interior, "intensity", candidate, progress)
        at_all_levels = interior_evidence(interior, self.judge.transform(match.candidate))
        evidence = replace(match.evidence, interior=at_all_levels - _PEAK_DISCOUNT)
        return [replace(match, evidence=evidence)]


def _winners(matches: list[Match]) -> Winners:
    upright = strongest([each for each in matches if not each.candidate.mirrored])
    mirrors = [each for each in matches if each.candidate.mirrored and each.evidence.clear]
    if not mirrors:
        return Winners(upright, None)
    mirror = strongest(mirrors)
    has_more_evidence = mirror.evidence.interior > upright.evidence.interior
    wins_on_score = mirror.mirror_ratio > _MIN_MIRROR_RATIO and has_more_evidence
    wins_on_evidence = mirror.evidence.overrules(upright.evidence, _MIRROR_MARGIN)
    return Winners(upright, mirror if wins_on_score or wins_on_evidence else None)
