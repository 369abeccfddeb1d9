"""The region adjacency graph: regions, and the borders between them."""

from typing import NamedTuple

import numpy as np

from ..common.components import group_count, sum_by_group
from ..engine.jit import kernel


class Borders(NamedTuple):
    """One row for each pair of regions that touch."""

    pairs: np.ndarray  # (border, 2)
    # (border, column): its area, then that times its mean contrast and each channel's mean mode
    sums: np.ndarray
    costs: np.ndarray  # of merging across it; NaN until computed

    @classmethod
    def of(cls, pairs: np.ndarray, sums: np.ndarray) -> "Borders":
        """Borders whose costs are not known yet."""
        return cls(pairs.astype(np.int32), sums, np.full(len(pairs), np.nan, np.float32))


class RegionGraph(NamedTuple):
    """All that merging needs to know. When regions merge, their rows are added."""

    sizes: np.ndarray  # in pixels
    modes: np.ndarray  # (region, channel): the sum of its pixels' modes, in bandwidths
    densities: np.ndarray  # (region, feature, bin): its own density, times its size
    borders: Borders

    @classmethod
    def of(cls, sizes: np.ndarray, modes: np.ndarray, borders: Borders) -> "RegionGraph":
        """A graph without densities."""
        return cls(sizes, modes, np.empty((len(sizes), 0, 0), np.float32), borders)


def contract(graph: RegionGraph, groups: np.ndarray) -> RegionGraph:
    """The graph, without densities, whose region `groups[k]` holds region k."""
    borders = regroup(graph.borders, groups, np.ones(group_count(groups), bool))
    sizes = sum_by_group(graph.sizes, groups)
    return RegionGraph.of(sizes, sum_by_group(graph.modes, groups), borders)


@kernel
def regroup(borders: Borders, groups: np.ndarray, changed: np.ndarray) -> Borders:
    """The borders between groups of regions. Those of `changed` groups lose their costs."""
    pairs = np.empty_like(borders.pairs)
    sums = np.zeros_like(borders.sums)
    costs = np.empty_like(borders.costs)
    latest_row = np.full(len(changed), -1, np.int32)  # in which each group was the higher one
    count = 0
    for k in _order_by_lower_group(borders.pairs, groups, len(changed)):
        a = groups[borders.pairs[k, 0]]
        b = groups[borders.pairs[k, 1]]
        if a == b:
            continue
        low = min(a, b)
        high = max(a, b)
        if latest_row[high] < 0 or pairs[latest_row[high], 0] != low:
            pairs[count, 0] = low
            pairs[count, 1] = high
            costs[count] = np.nan if changed[low] or changed[high] else borders.costs[k]
            latest_row[high] = count
            count += 1
        for column in range(sums.shape[1]):
            sums[latest_row[high], column] += borders.sums[k, column]
    return Borders(pairs[:count].copy(), sums[:count].copy(), costs[:count].copy())


@kernel
def _order_by_lower_group(pairs: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The order that sorts the pairs by their lower group. A counting sort takes linear time."""
    starts = np.zeros(count + 1, np.int32)
    for k in range(len(pairs)):
        starts[min(groups[pairs[k, 0]], groups[pairs[k, 1]]) + 1] += 1
    for group in range(count):
        starts[group + 1] += starts[group]
    order = np.empty(len(pairs), np.int32)
    for k in range(len(pairs)):
        low = min(groups[pairs[k, 0]], groups[pairs[k, 1]])
        order[starts[low]] = k
        starts[low] += 1
    return order
