"""Greedy merging of neighbouring regions, cheapest first.

It goes in rounds under a rising limit on the cost. In a round a region merges once, or goes on
absorbing far smaller ones. So costs stay nearly up to date, and a background with a million
neighbours takes a few rounds, not a million updates.
"""

from typing import NamedTuple

import numpy as np

from ..common.components import connected_components, find_root, number_sets
from ..engine.jit import kernel
from ..engine.progress import Progress
from .costs import CostModel, update_edge_costs
from .region_graph import Borders, RegionGraph, regroup

# The limit on the cost starts here or higher, and rises by this factor from round to round.
_MIN_LIMIT = 1e-3
_LIMIT_RISE = 1.15
# A region merges no more in a round once it has grown by this factor.
_MAX_GROWTH = 1.1


class Merges(NamedTuple):
    """In order: region `pairs[k, 0]` absorbs `pairs[k, 1]` at `levels[k]`, which never falls."""

    pairs: np.ndarray
    levels: np.ndarray

    def groups_below(self, level: float, count: int) -> np.ndarray:
        """The group of each of `count` regions, after the merges below this level."""
        return connected_components(count, self.pairs[: np.searchsorted(self.levels, level)])


def merge_all(graph: RegionGraph, model: CostModel, progress: Progress) -> Merges:
    """Merge until no regions touch. The graph's densities are overwritten."""
    graph = graph._replace(sizes=graph.sizes.copy(), modes=graph.modes.copy())
    parents = np.arange(len(graph.sizes), dtype=np.int32)
    pairs = [np.empty((0, 2), np.int32)]
    levels = [np.empty(0, np.float32)]
    limit = _MIN_LIMIT
    while len(graph.borders.costs):
        if progress:
            progress(sum(map(len, pairs)) / len(parents))
        costs = update_edge_costs(graph, model)
        limit = max(limit, costs.min()) * _LIMIT_RISE
        cheap = np.flatnonzero(costs <= limit)
        cheap = cheap[np.argsort(costs[cheap], kind="stable")]
        merged, crossed, changed = _merge_round(graph, parents, cheap, np.inf)
        graph = graph._replace(borders=regroup(graph.borders, parents, changed))
        pairs.append(merged)
        levels.append(costs[crossed])
        if 2 * len(merged) < len(cheap):  # much is left below the limit, so it does not rise yet
            limit /= _LIMIT_RISE
    if progress:
        progress(1.0)
    return Merges(np.concatenate(pairs), np.maximum.accumulate(np.concatenate(levels)))


def absorb_small(
    graph: RegionGraph, min_size: float, pinned: np.ndarray | None = None
) -> np.ndarray:
    """Groups in which each region below the size has joined the neighbour with the nearest mode.

    A `pinned` region may be part of a larger one, so it does not count as small.
    """
    sizes = graph.sizes.copy()
    if pinned is not None:
        sizes[pinned] += min_size
    means = graph.modes / np.maximum(graph.sizes, 1)[:, None]
    graph = RegionGraph.of(sizes, means * sizes[:, None], graph.borders)
    parents = np.arange(len(sizes), dtype=np.int32)
    while True:
        small = (sizes[graph.borders.pairs] < min_size).any(axis=1)
        if not small.any():
            return number_sets(parents)
        graph = graph._replace(borders=Borders(*(each[small] for each in graph.borders)))
        order = np.argsort(update_edge_costs(graph, CostModel()), kind="stable")
        _, _, changed = _merge_round(graph, parents, order, float(min_size))
        graph = graph._replace(borders=regroup(graph.borders, parents, changed))


@kernel
def _merge_round(
    graph: RegionGraph, parents: np.ndarray, order: np.ndarray, min_size: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge across the borders in `order` whose costs are still up to date.

    With a finite `min_size`, only regions below it are absorbed, and the larger region may have
    changed. The graph's rows and `parents` are updated. Returns the pairs merged, the borders
    that they were merged across, and whether each region has changed.
    """
    absorbing = min_size < np.inf
    old_sizes = graph.sizes.copy()
    changed = np.zeros(len(parents), np.bool_)
    waiting = np.zeros(len(parents), np.bool_)
    pairs = np.empty((len(order), 2), np.int32)
    crossed = np.empty(len(order), np.int64)
    count = 0
    for border in order:
        large, small = graph.borders.pairs[border]
        if old_sizes[large] < old_sizes[small]:
            small, large = graph.borders.pairs[border]
        available = parents[large] == large and graph.sizes[large] <= _MAX_GROWTH * old_sizes[large]
        if absorbing:
            large = find_root(parents, large)
            available = True
        if changed[small] or waiting[small] or not available or old_sizes[small] >= min_size:
            # A region whose cheapest border is out of date waits, and does not take a dearer one.
            waiting[small] = True
            if not absorbing and not changed[large]:
                waiting[large] = True
            continue
        parents[small] = large
        changed[large] = changed[small] = True
        graph.sizes[large] += graph.sizes[small]
        for channel in range(graph.modes.shape[1]):
            graph.modes[large, channel] += graph.modes[small, channel]
        for feature in range(graph.densities.shape[1]):
            for column in range(graph.densities.shape[2]):
                graph.densities[large, feature, column] += graph.densities[small, feature, column]
        pairs[count, 0] = large
        pairs[count, 1] = small
        crossed[count] = border
        count += 1
    for absorbed in pairs[:count, 1]:
        parents[absorbed] = find_root(parents, absorbed)
    return pairs[:count].copy(), crossed[:count].copy(), changed
