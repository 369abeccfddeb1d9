"""Coarse to fine: many placements are tried roughly, and ever fewer more exactly."""

from dataclasses import dataclass, replace

import numpy as np

from ..engine.progress import Progress, subprogress
from ..engine.threads import parallel_map
from . import matrices
from .global_search import search
from .matrices import LinearModel
from .pyramid import Feature, Grid, Pyramid
from .sampled_metric import SampledMetric

# The cells across the smaller field at the coarsest level, by dimension.
_CELLS = {2: 24**2, 3: 14**3}
_SEARCH_SAMPLES = 400
# Candidates and samples at the first three levels. Finer ones refine the winner alone.
_ROUNDS = {2: ((40, 700), (8, 2500), (4, 8000)), 3: ((120, 1000), (12, 5000), (3, 20_000))}
_FINAL_SAMPLES = (10_000, 100_000)
# At the last level, noise is smoothed until it is about this share of the range.
_NOISE_LEFT = 0.05
# A candidate that shrinks or grows by more than this has run away.
_WILDEST_SCALE = 0.6
# The last level's pitch, in pixels: blur shifts the edges of images of differing contrast apart.
_SHARPEST = 0.6


@dataclass(frozen=True)
class Candidate:
    matrix: np.ndarray
    score: float = 0.0
    current: bool = False  # whether it is where the starting placement leads


class ImagePair:
    """Two images. A placement maps the world of the first, the smaller field, to the second's."""

    def __init__(self, first: Pyramid, second: Pyramid, model: LinearModel, ndim: int) -> None:
        self.first, self.second, self.model, self.ndim = first, second, model, ndim
        self.basis = matrices.generators(model, ndim)
        finest = self._finest = max(first.finest, second.finest)
        self.coarsest = max(first.working.spacing_for(_CELLS[ndim]), finest)
        noise = max(first.noise * first.finest, second.noise * second.finest)
        self.final = max(finest * _SHARPEST, min(noise / _NOISE_LEFT, 2 * finest, self.coarsest))

    def sample_spacing(self, level: int) -> float:
        """Levels count from the coarsest."""
        return max(self.coarsest / 2**level, self.final, self._finest if level < 3 else 0)

    def pair(self, sample_spacing: float, feature: Feature) -> tuple[Grid, Grid]:
        return self.first.level(sample_spacing, feature), self.second.level(sample_spacing, feature)

    def match(self, level: int, feature: Feature, count: int) -> SampledMetric:
        match = SampledMetric.of(
            *self.pair(self.sample_spacing(level), feature), self.sample_spacing(level), count
        )
        # Edges go with edges. On few samples, no finer relation is worth its noise.
        return replace(match, max_bins=5) if feature == "edges" and level < 3 else match

    def rank_candidates(
        self,
        feature: Feature,
        effort: int,
        start: np.ndarray,
        searched: LinearModel | None,
        progress: Progress,
    ) -> list[Candidate]:
        """The distinct placements that are left after the first levels, best first.

        Beside the start, every shift is tried at each orientation of the `searched` model. Each
        step of `effort` is twice as fine, tries more orientations and keeps more of them.
        """
        more = (2 if self.ndim == 2 else 4) ** effort
        rounds, candidates = _ROUNDS[self.ndim], [Candidate(start, current=True)]
        samples = 3 if effort else 1
        if searched:
            match = self.match(effort, feature, _SEARCH_SAMPLES * samples)
            linears = start[:3, :3] @ matrices.orientations(searched, self.ndim, more)
            found = search(
                match,
                linears,
                rounds[0][0] * more,
                min(match.max_bins, 8),
                subprogress(progress, 0, 0.5),
            )
            candidates += map(Candidate, found)
        for k, (kept, count) in enumerate(rounds):
            if k:
                candidates = [x for rank, x in enumerate(candidates) if rank < kept or x.current]
            match = self.match(min(k + effort, 2), feature, count * samples)
            # Shear and stretch would let a wrong placement fit the outline, so they come later.
            model: LinearModel = "similarity" if self.model == "affine" and k == 0 else self.model
            part = subprogress(progress, (3 + k) / 6, (4 + k) / 6)
            candidates = _refined(
                candidates, match, matrices.generators(model, self.ndim), start, part
            )
        return candidates

    def finish(
        self, feature: Feature, matrix: np.ndarray, progress: Progress
    ) -> tuple[np.ndarray, SampledMetric]:
        """The placement refined down to the last level, and that level."""
        level = 3
        while self.sample_spacing(level) > 2.5 * self.final:
            matrix = self.match(level, feature, 20_000).refine(matrix, self.basis, 0.02)
            level += 1
        if progress:
            progress(0.5)
        match = self.match(
            level + 2, feature, int(np.clip(self.first.working.values.size, *_FINAL_SAMPLES))
        )
        return match.refine(matrix, self.basis, 0.003), match


def _refined(
    candidates: list[Candidate],
    match: SampledMetric,
    basis: np.ndarray,
    start: np.ndarray,
    progress: Progress,
) -> list[Candidate]:
    """The candidates refined, with the best of each cluster kept, best first."""
    back = np.linalg.inv(start[:3, :3])

    def work(each: Candidate) -> Candidate:
        matrix = match.refine(each.matrix, basis, 0.05)
        scales = np.linalg.svd(matrix[:3, :3] @ back, compute_uv=False)
        if scales.min() > _WILDEST_SCALE and scales.max() < 1 / _WILDEST_SCALE:
            return Candidate(matrix, match.score(matrix), each.current)
        return replace(each, score=match.score(each.matrix))

    ranked = sorted(parallel_map(work, candidates, progress), key=lambda each: -each.score)
    stacked = np.array([each.matrix for each in ranked])
    close = match.distance(stacked[:, None], stacked) <= match.sample_spacing
    kept: dict[int, Candidate] = {}
    for rank, each in enumerate(ranked):
        twin = next((k for k in kept if close[rank, k]), rank)
        best = kept.get(twin, each)
        kept[twin] = replace(best, current=best.current or each.current)
    return list(kept.values())
