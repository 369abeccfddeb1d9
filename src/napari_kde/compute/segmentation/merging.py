"""Greedy merging of neighbouring regions, cheapest first.

It goes in rounds under a rising limit. In a round a region merges once, or goes on absorbing far
smaller ones, so that costs stay near enough true and a background with a million neighbours takes
a few rounds, not a million updates.
"""

from typing import NamedTuple

import numpy as np

from ..engine import simd
from ..engine.jit import inline, kernel
from ..engine.progress import Progress
from .region_graph import Borders, RegionGraph, find_root, number_sets, regroup

# How fast the limit rises from round to round.
_RISE = 1.15
# A region sits out the rest of a round once it has grown by this factor.
_GROWTH = 1.1


class Merges(NamedTuple):
    """In order: region `pairs[k, 0]` absorbs `pairs[k, 1]` at `levels[k]`, which never falls."""

    pairs: np.ndarray
    levels: np.ndarray


class PixelSize(NamedTuple):
    """What turns a number of pixels into a length."""

    volume: float  # of one pixel
    ndim: int


def merge_all(graph: RegionGraph, scale: PixelSize, progress: Progress) -> Merges:
    """Merge until no regions touch: by their densities, or if they have none, by their modes.

    The graph's densities are used up.
    """
    graph = graph._replace(sizes=graph.sizes.copy(), modes=graph.modes.copy())
    parents, count = np.arange(len(graph.sizes), dtype=np.int32), len(graph.sizes)
    pairs, levels, limit = [np.empty((0, 2), np.int32)], [np.empty(0, np.float32)], 0.0
    while len(graph.borders.costs):
        if progress:
            progress(sum(map(len, pairs)) / count)
        costs = _update_edge_costs(graph, scale)
        limit = max(limit, costs.min(), 1e-3) * _RISE
        cheap = np.flatnonzero(costs <= limit)
        cheap = cheap[np.argsort(costs[cheap], kind="stable")]
        made, at, graph = _round(graph, parents, cheap, np.inf)
        pairs.append(made)
        levels.append(costs[at])
        # While much is left below the limit, it waits.
        limit /= _RISE if 2 * len(made) < len(cheap) else 1
    if progress:
        progress(1.0)
    return Merges(np.concatenate(pairs), np.maximum.accumulate(np.concatenate(levels)))


def absorb_small(
    graph: RegionGraph, min_size: float, pinned: np.ndarray | None = None
) -> np.ndarray:
    """Groups in which each region below the size has joined the neighbour with the nearest mode.

    A `pinned` region may be part of a larger one, so it is not taken for small.
    """
    sizes = graph.sizes.copy() if pinned is None else graph.sizes + min_size * pinned
    means = graph.modes / np.maximum(graph.sizes, 1)[:, None]
    graph = RegionGraph(sizes, means * sizes[:, None], graph.densities[:, :0].copy(), graph.borders)
    parents = np.arange(len(sizes), dtype=np.int32)
    while True:
        small = (sizes[graph.borders.pairs] < min_size).any(axis=1)
        if not small.any():
            return number_sets(parents)
        graph = graph._replace(borders=Borders(*(each[small] for each in graph.borders)))
        order = np.argsort(_update_edge_costs(graph, PixelSize(1.0, 1)), kind="stable")
        *_, graph = _round(graph, parents, order, min_size)


@inline
def _mode_distance(graph: RegionGraph, a: int, b: int) -> float:
    squares = 0.0
    for channel in range(graph.modes.shape[1]):
        squares += (
            graph.modes[a, channel] / graph.sizes[a] - graph.modes[b, channel] / graph.sizes[b]
        ) ** 2
    return np.sqrt(squares)


@inline
def _overlap(graph: RegionGraph, a: int, b: int, feature: int) -> float:
    """Bhattacharyya's coefficient of two regions' densities: 1 if equal, 0 if disjoint."""
    features, bins = graph.densities.shape[1:]
    total = simd.full(0)
    for k in range(feature * bins, (feature + 1) * bins, simd.WIDTH):
        p = simd.load(graph.densities, (a * features * bins,), k)
        total += simd.sqrt(p * simd.load(graph.densities, (b * features * bins,), k))
    return min(simd.horizontal_sums(total)[0] / np.sqrt(graph.sizes[a] * graph.sizes[b]), 1.0)


@inline
def _cost(
    graph: RegionGraph, scale: PixelSize, a: int, b: int, area: float, contrast: float
) -> float:
    """How much merging two regions would lose, such that 1 is where whole objects begin to go.

    It grows with the Hellinger distance between their densities, with their size and with the
    contrast of their border. Sizes are not relative to the image, and densities that hardly overlap
    cost many times more, which is what keeps a small nucleus from its background. The
    constants are round numbers from a broad optimum on photographs and on synthetic nuclei.
    """
    features = graph.densities.shape[1]
    worst = product = 1.0
    for feature in range(features - 1):
        overlap = _overlap(graph, a, b, feature)
        worst, product = min(worst, overlap), product * overlap
    # Channels tend to differ together, so all but the most telling count for less.
    values = worst**0.75 * product**0.25
    distance = 1.001 - values * _overlap(graph, a, b, features - 1)
    # A shell a pixel or two thick is the blur of an edge, whatever its values.
    thickness = min(graph.sizes[a], graph.sizes[b]) * scale.volume / area
    apart = 1 + 9 / (1 + (values / 0.2) ** 6) / (1 + (1.5 / thickness) ** 4)

    reduced = graph.sizes[a] * graph.sizes[b] / (graph.sizes[a] + graph.sizes[b])
    length = (reduced * scale.volume) ** (1 / scale.ndim)
    # Regions that barely touch are less likely to be one object.
    contact = area / length ** (scale.ndim - 1)
    return distance**0.65 * apart * length * (contrast + 0.04) ** 1.2 / contact ** (1 / 3) / 155


@kernel
def _update_edge_costs(graph: RegionGraph, scale: PixelSize) -> np.ndarray:
    """Work out the costs that are unknown."""
    pairs, sums, costs = graph.borders
    for k in range(len(costs)):
        if np.isnan(costs[k]):
            a, b = pairs[k, 0], pairs[k, 1]
            if graph.densities.shape[1]:
                costs[k] = _cost(graph, scale, a, b, sums[k, 0], sums[k, 1] / sums[k, 0])
            else:
                costs[k] = _mode_distance(graph, a, b)
    return costs


def _round(
    graph: RegionGraph, parents: np.ndarray, order: np.ndarray, min_size: float
) -> tuple[np.ndarray, np.ndarray, RegionGraph]:
    """The pairs merged, the borders that they were merged across, and the graph that is left."""
    pairs, across, changed = _merge(graph, parents, order, float(min_size))
    return pairs, across, graph._replace(borders=regroup(graph.borders, parents, changed))


@kernel
def _merge(
    graph: RegionGraph, parents: np.ndarray, order: np.ndarray, min_size: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge across these borders where the smaller region is as it was, and below the size."""
    before, changed = graph.sizes.copy(), np.zeros(len(parents), np.bool_)
    waiting = np.zeros(len(parents), np.bool_)
    pairs, across, made = np.empty((len(order), 2), np.int32), np.empty(len(order), np.int64), 0
    for k in order:
        a, b = graph.borders.pairs[k, 0], graph.borders.pairs[k, 1]
        a, b = (a, b) if before[a] >= before[b] else (b, a)
        settled = parents[a] == a and graph.sizes[a] <= _GROWTH * before[a]
        if min_size < np.inf:
            a, settled = find_root(parents, a), True
        if changed[b] or waiting[b] or not settled or before[b] >= min_size:
            # A region whose cheapest border is out of date waits, and does not take a dearer one.
            waiting[b] = True
            waiting[a] |= not changed[a] and min_size == np.inf
            continue
        parents[b], changed[a], changed[b] = a, True, True
        graph.sizes[a] += graph.sizes[b]
        for channel in range(graph.modes.shape[1]):
            graph.modes[a, channel] += graph.modes[b, channel]
        for feature in range(graph.densities.shape[1]):
            for column in range(graph.densities.shape[2]):
                graph.densities[a, feature, column] += graph.densities[b, feature, column]
        pairs[made, 0], pairs[made, 1], across[made] = a, b, k
        made += 1
    for k in range(made):
        parents[pairs[k, 1]] = find_root(parents, pairs[k, 1])
    return pairs[:made].copy(), across[:made].copy(), changed
