"""The cost of merging two neighbouring regions."""

from typing import NamedTuple

import numpy as np

from ..engine import simd
from ..engine.jit import inline, kernel
from .region_graph import RegionGraph

# Added to the distance between densities, so that size still orders the merges of equal regions.
_MIN_DISTANCE = 0.001
# How sharply the factor for disjoint densities sets in, with the overlap and with the thickness.
_OVERLAP_STEEPNESS = 6
_THICKNESS_STEEPNESS = 4


class CostConstants(NamedTuple):
    """The fitted numbers of `_density_cost`."""

    worst_channel_weight: float = 0.75  # against the product over all the channels
    distance_power: float = 0.65
    contrast_power: float = 1.2
    contrast_floor: float = 0.04  # in bins
    contact_power: float = 1 / 3
    disjoint_factor: float = 9.0  # densities that hardly overlap cost this many times more
    disjoint_overlap: float = 0.2  # the overlap at which half of that factor applies
    shell_thickness: float = 1.5  # the thickness, in pixels, at which half of it applies
    unit: float = 155.0  # the cost that `merge=1` stands for


class CostModel(NamedTuple):
    """The constants, and what turns a number of pixels into a length."""

    pixel_volume: float = 1.0
    ndim: int = 1
    constants: CostConstants = CostConstants()


@kernel
def update_edge_costs(graph: RegionGraph, model: CostModel) -> np.ndarray:
    """Compute the costs that are NaN, from the densities, or if there are none from the modes."""
    pairs, sums, costs = graph.borders
    for k in range(len(costs)):
        if np.isnan(costs[k]):
            a, b = pairs[k]
            if graph.densities.shape[1]:
                costs[k] = _density_cost(graph, model, a, b, sums[k, 0], sums[k, 1] / sums[k, 0])
            else:
                costs[k] = _mode_distance(graph, a, b)
    return costs


@inline
def _mode_distance(graph: RegionGraph, a: int, b: int) -> float:
    squares = 0.0
    for channel in range(graph.modes.shape[1]):
        mean_a = graph.modes[a, channel] / graph.sizes[a]
        mean_b = graph.modes[b, channel] / graph.sizes[b]
        squares += (mean_a - mean_b) ** 2
    return np.sqrt(squares)


@inline
def _overlap(graph: RegionGraph, a: int, b: int, feature: int) -> float:
    """Bhattacharyya's coefficient of two regions' densities: 1 if equal, 0 if disjoint."""
    features, bins = graph.densities.shape[1:]
    total = simd.full(0)
    for k in range(feature * bins, (feature + 1) * bins, simd.WIDTH):
        of_a = simd.load(graph.densities, (a * features * bins,), k)
        of_b = simd.load(graph.densities, (b * features * bins,), k)
        total += simd.sqrt(of_a * of_b)
    return min(simd.horizontal_sums(total)[0] / np.sqrt(graph.sizes[a] * graph.sizes[b]), 1.0)


@inline
def _density_cost(
    graph: RegionGraph, model: CostModel, a: int, b: int, area: float, contrast: float
) -> float:
    """The cost of merging regions `a` and `b`, across a border of this area and mean contrast.

    It grows with the squared Hellinger distance between their densities, with their size and with
    the contrast. Sizes are not relative to the image, and densities that hardly overlap cost many
    times more, which is what keeps a small nucleus apart from its background.
    """
    fit = model.constants
    texture = graph.densities.shape[1] - 1  # the last feature; the others are the channels
    worst = product = 1.0
    for channel in range(texture):
        of_channel = _overlap(graph, a, b, channel)
        worst = min(worst, of_channel)
        product *= of_channel
    # Channels tend to differ together, so all but the most different count for less.
    overlap = worst**fit.worst_channel_weight * product ** (1 - fit.worst_channel_weight)
    distance = 1 + _MIN_DISTANCE - overlap * _overlap(graph, a, b, texture)

    # A shell a pixel or two thick is the blur of an edge, whatever its values.
    thickness = min(graph.sizes[a], graph.sizes[b]) * model.pixel_volume / area
    solid = 1 / (1 + (fit.shell_thickness / thickness) ** _THICKNESS_STEEPNESS)
    disjoint = 1 / (1 + (overlap / fit.disjoint_overlap) ** _OVERLAP_STEEPNESS)

    reduced_size = graph.sizes[a] * graph.sizes[b] / (graph.sizes[a] + graph.sizes[b])
    length = (reduced_size * model.pixel_volume) ** (1 / model.ndim)
    # Regions that barely touch are less likely to be one object.
    contact = area / length ** (model.ndim - 1)
    return (
        distance**fit.distance_power
        * (1 + fit.disjoint_factor * disjoint * solid)
        * length
        * (contrast + fit.contrast_floor) ** fit.contrast_power
        / contact**fit.contact_power
        / fit.unit
    )
