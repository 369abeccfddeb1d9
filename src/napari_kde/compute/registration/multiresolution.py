"""Coarse to fine: many candidate matrices are refined roughly, and ever fewer more exactly."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..engine.progress import Progress, steps, subprogress
from ..engine.threads import parallel_map
from . import matrices
from .global_search import search
from .matrices import LinearModel
from .pyramid import Feature, Grid, Pyramid
from .sampled_metric import SampledMetric


class _Round(NamedTuple):
    candidates: int
    samples: int


# The cells across the smaller field at the coarsest level, by dimension.
_COARSEST_CELLS = {2: 24**2, 3: 14**3}
_SEARCH_SAMPLES = 400
# The first three levels, by dimension. Finer ones refine the winner alone.
_ROUNDS = {
    2: (_Round(40, 700), _Round(8, 2500), _Round(4, 8000)),
    3: (_Round(120, 1000), _Round(12, 5000), _Round(3, 20_000)),
}
_SEARCH_LEVELS = 3
# A thorough search takes this many times the samples.
_THOROUGH_SAMPLES = 3
_INTERMEDIATE_SAMPLES = 20_000
_MIN_FINAL_SAMPLES = 10_000
_MAX_FINAL_SAMPLES = 100_000
# In sample spacings: when refinement stops in the search, at the levels after it, and at the last.
_SEARCH_TOLERANCE = 0.05
_INTERMEDIATE_TOLERANCE = 0.02
FINAL_TOLERANCE = 0.003
# Edges go with edges. On few samples, no finer relation is worth its noise.
_EDGE_BINS = 5
# At the last level, noise is smoothed until it is about this fraction of the range.
_FINAL_NOISE = 0.05
# The last level's sample spacing, in pixels. Blur moves the edges of differing contrasts apart.
_MIN_FINAL_SPACING = 0.6
_MAX_FINAL_SPACING = 2
# A candidate that shrinks or grows by more than this factor has diverged.
_MIN_SCALE = 0.6


@dataclass(frozen=True)
class Candidate:
    matrix: np.ndarray
    score: float = 0.0
    from_start: bool = False  # whether refining the starting matrix leads here


class ImagePair:
    """Two images. A matrix maps the world of the `sampled` one to that of the `other`."""

    def __init__(self, sampled: Pyramid, other: Pyramid, model: LinearModel, ndim: int) -> None:
        self.sampled = sampled
        self.other = other
        self.model = model
        self.ndim = ndim
        self.basis = matrices.generators(model, ndim)
        self.pixel_size = max(sampled.min_pixel_size, other.min_pixel_size)
        self._coarsest = max(sampled.base.spacing_for(_COARSEST_CELLS[ndim]), self.pixel_size)
        noise = max(each.noise_sigma * each.min_pixel_size for each in (sampled, other))
        for_noise = min(noise / _FINAL_NOISE, _MAX_FINAL_SPACING * self.pixel_size, self._coarsest)
        self._finest = max(_MIN_FINAL_SPACING * self.pixel_size, for_noise)

    def sample_spacing(self, level: int) -> float:
        """Levels count from the coarsest. Those of the search are no finer than a pixel."""
        spacing = max(self._coarsest / 2**level, self._finest)
        return max(spacing, self.pixel_size) if level < _SEARCH_LEVELS else spacing

    def grids(self, sample_spacing: float, feature: Feature) -> tuple[Grid, Grid]:
        """The sampled and the other image at one level."""
        return self.sampled.level(sample_spacing, feature), self.other.level(
            sample_spacing, feature
        )

    def metric(self, level: int, feature: Feature, samples: int) -> SampledMetric:
        spacing = self.sample_spacing(level)
        metric = SampledMetric.of(*self.grids(spacing, feature), spacing, samples)
        if feature == "edges" and level < _SEARCH_LEVELS:
            return replace(metric, max_bins=_EDGE_BINS)
        return metric

    def rank_candidates(
        self,
        feature: Feature,
        effort: int,
        start: np.ndarray,
        searched: LinearModel | None,
        progress: Progress,
    ) -> list[Candidate]:
        """The distinct candidates that are left after the first levels, best first.

        Besides the start, every shift is tried at each orientation of the `searched` model. Each
        step of `effort` is twice as fine, tries more orientations and keeps more of them.
        """
        rounds = _ROUNDS[self.ndim]
        more_samples = _THOROUGH_SAMPLES if effort else 1
        candidates = [Candidate(start, from_start=True)]
        if searched:
            density = (2 if self.ndim == 2 else 4) ** effort
            metric = self.metric(effort, feature, _SEARCH_SAMPLES * more_samples)
            orientations = start[:3, :3] @ matrices.orientations(searched, self.ndim, density)
            count = rounds[0].candidates * density
            peaks = search(metric, orientations, count, subprogress(progress, 0, 0.5))
            candidates += map(Candidate, peaks)
        for k, part in steps(range(len(rounds)), subprogress(progress, 0.5, 1)):
            model = self.model
            if k > 0:
                kept = rounds[k].candidates
                candidates = candidates[:kept] + [x for x in candidates[kept:] if x.from_start]
            elif model == "affine":
                model = "similarity"  # shear would let a wrong rotation fit the outline
            level = min(k + effort, _SEARCH_LEVELS - 1)
            metric = self.metric(level, feature, rounds[k].samples * more_samples)
            basis = matrices.generators(model, self.ndim)
            candidates = _refine_all(candidates, metric, basis, start, part)
        return candidates

    def finish(
        self, feature: Feature, matrix: np.ndarray, progress: Progress
    ) -> tuple[np.ndarray, SampledMetric]:
        """The matrix refined down to the last level, and that level's metric."""
        level = _SEARCH_LEVELS
        while self.sample_spacing(level) > 2.5 * self._finest:
            metric = self.metric(level, feature, _INTERMEDIATE_SAMPLES)
            matrix = metric.refine(matrix, self.basis, _INTERMEDIATE_TOLERANCE)
            level += 1
        if progress:
            progress(0.5)
        samples = min(max(self.sampled.base.values.size, _MIN_FINAL_SAMPLES), _MAX_FINAL_SAMPLES)
        metric = self.metric(level + 2, feature, samples)
        return metric.refine(matrix, self.basis, FINAL_TOLERANCE), metric


def _refine_all(
    candidates: list[Candidate],
    metric: SampledMetric,
    basis: np.ndarray,
    start: np.ndarray,
    progress: Progress,
) -> list[Candidate]:
    """The candidates refined, best first. Of those that end close together, the best is kept."""
    undo_start = np.linalg.inv(start[:3, :3])

    def refine(candidate: Candidate) -> Candidate:
        matrix = metric.refine(candidate.matrix, basis, _SEARCH_TOLERANCE)
        scales = np.linalg.svd(matrix[:3, :3] @ undo_start, compute_uv=False)
        if not _MIN_SCALE < scales.min() <= scales.max() < 1 / _MIN_SCALE:
            matrix = candidate.matrix
        return replace(candidate, matrix=matrix, score=metric.score(matrix))

    ranked = sorted(parallel_map(refine, candidates, progress), key=lambda each: -each.score)
    stacked = np.array([each.matrix for each in ranked])
    close = metric.distance(stacked[:, None], stacked) <= metric.sample_spacing
    kept: dict[int, Candidate] = {}
    for rank, candidate in enumerate(ranked):
        leader = next((k for k in kept if close[rank, k]), rank)
        best = kept.get(leader, candidate)
        kept[leader] = replace(best, from_start=best.from_start or candidate.from_start)
    return list(kept.values())
