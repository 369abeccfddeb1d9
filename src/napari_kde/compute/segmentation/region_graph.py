"""Regions and the borders between them."""

from typing import NamedTuple

import numpy as np

from ..engine.jit import inline, kernel


class Borders(NamedTuple):
    """One row for each pair of regions that touch."""

    pairs: np.ndarray  # (border, 2)
    sums: np.ndarray  # (border, 2): its area, and its area times its mean contrast
    costs: np.ndarray  # of merging across it; NaN until worked out


class RegionGraph(NamedTuple):
    """All that merging needs to know of the regions. Each of their figures adds up."""

    sizes: np.ndarray  # in pixels
    modes: np.ndarray  # (region, channel): the sum of its pixels' modes, in bandwidths
    densities: np.ndarray  # (region, feature, bin): its own density, times its size
    borders: Borders


def borders_of(pairs: np.ndarray, sums: np.ndarray) -> Borders:
    return Borders(pairs.astype(np.int32), sums, np.full(len(pairs), np.nan, np.float32))


def contract(graph: RegionGraph, groups: np.ndarray) -> RegionGraph:
    """The graph whose region `groups[k]` holds region k. Groups are numbered from 0."""
    count = int(groups.max(initial=-1)) + 1
    sizes, modes, densities = (sum_by_group(each, groups, count) for each in graph[:3])
    return RegionGraph(
        sizes, modes, densities, regroup(graph.borders, groups, np.ones(count, bool))
    )


def sum_by_group(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The sum of the rows in each group."""
    sums = np.zeros((count, *rows.shape[1:]), rows.dtype)
    add_into(sums, rows, groups)
    return sums


def add_into(sums: np.ndarray, rows: np.ndarray, groups: np.ndarray) -> None:
    if rows.size:
        _add_rows(sums.reshape(len(sums), -1), rows.reshape(len(rows), -1), groups)


@kernel
def _add_rows(sums: np.ndarray, rows: np.ndarray, groups: np.ndarray) -> None:
    for k in range(len(rows)):
        for column in range(rows.shape[1]):
            sums[groups[k], column] += rows[k, column]


@kernel
def regroup(borders: Borders, groups: np.ndarray, changed: np.ndarray) -> Borders:
    """The borders between groups of regions. Those of `changed` groups lose their costs.

    Borders are sorted by their lower group by counting, so the cost is linear.
    """
    count = len(borders.pairs)
    starts, order = np.zeros(len(changed) + 1, np.int32), np.empty(count, np.int32)
    for k in range(count):
        starts[min(groups[borders.pairs[k, 0]], groups[borders.pairs[k, 1]]) + 1] += 1
    for group in range(len(changed)):
        starts[group + 1] += starts[group]
    for k in range(count):
        low = min(groups[borders.pairs[k, 0]], groups[borders.pairs[k, 1]])
        order[starts[low]] = k
        starts[low] += 1

    pairs = np.empty_like(borders.pairs)
    sums = np.zeros_like(borders.sums)
    costs = np.empty_like(borders.costs)
    latest, made = np.zeros(len(changed), np.int32), 0  # for each higher group, its last row + 1
    for rank in range(count):
        k = order[rank]
        a, b = groups[borders.pairs[k, 0]], groups[borders.pairs[k, 1]]
        a, b = min(a, b), max(a, b)
        if a == b:
            continue
        if latest[b] == 0 or pairs[latest[b] - 1, 0] != a:
            pairs[made, 0], pairs[made, 1] = a, b
            costs[made] = np.nan if changed[a] or changed[b] else borders.costs[k]
            latest[b] = made = made + 1
        sums[latest[b] - 1, 0] += borders.sums[k, 0]
        sums[latest[b] - 1, 1] += borders.sums[k, 1]
    return Borders(pairs[:made].copy(), sums[:made].copy(), costs[:made].copy())


@inline
def find_root(parents: np.ndarray, node: int) -> int:
    """The region that has absorbed this one. Paths are halved on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inline
def unite(parents: np.ndarray, a: int, b: int) -> None:
    a, b = find_root(parents, a), find_root(parents, b)
    parents[max(a, b)] = min(a, b)


@kernel
def number_sets(parents: np.ndarray) -> np.ndarray:
    """For each node, the number of its tree, from 0 in the order of the trees' first nodes."""
    numbers, count = np.full(len(parents), -1, np.int32), 0
    for node in range(len(parents)):
        top = find_root(parents, node)
        if numbers[top] < 0:
            numbers[top], count = count, count + 1
        numbers[node] = numbers[top]
    return numbers


@kernel
def connected_components(count: int, pairs: np.ndarray) -> np.ndarray:
    """The numbered groups that these pairs of regions form."""
    parents = np.arange(count, dtype=np.int32)
    for k in range(len(pairs)):
        unite(parents, pairs[k, 0], pairs[k, 1])
    return number_sets(parents)
