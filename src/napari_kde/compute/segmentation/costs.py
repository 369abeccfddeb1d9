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
    """The numbers of `_density_cost`, which `tools/fitting/fit_segment.py` fits."""

    distance_power: float
    contrast_power: float
    contrast_floor: float  # in bins
    contact_power: float
    disjoint_factor: float  # densities that hardly overlap cost this many times more
    disjoint_overlap: float  # the overlap at which half of that factor applies
    shell_thickness: float  # the thickness, in pixels, at which half of it applies
    object_factor: float  # a plain object costs this many times more to lose
    object_prominence: float  # the prominence, in bandwidths, at which half of that applies
    object_enclosure: float  # likewise, the fraction of its outline that the border is
    background_ratio: float  # and the size of the background over its own
    background_texture: float  # and the background's mean texture, in bins
    unit: float  # the cost that `merge=1` stands for


GRAY = CostConstants(
    distance_power=0.91,
    contrast_power=1.2,
    contrast_floor=0.056,
    contact_power=0.33,
    disjoint_factor=9.0,
    disjoint_overlap=0.2,
    shell_thickness=1.8,
    object_factor=20.0,
    object_prominence=0.5,
    object_enclosure=0.75,
    background_ratio=30.0,
    background_texture=7.0,
    unit=109.0,
)
COLOR = GRAY._replace(
    distance_power=0.65,
    contrast_floor=0.04,
    shell_thickness=1.5,
    object_factor=0.0,
    unit=155.0,
)


class CostModel(NamedTuple):
    """The constants, and what turns a number of pixels into a length."""

    pixel_volume: float = 1.0
    ndim: int = 1
    constants: CostConstants = GRAY


@kernel
def update_edge_costs(graph: RegionGraph, model: CostModel) -> np.ndarray:
    """Compute the costs that are NaN, from the densities, or if there are none from the modes."""
    pairs, sums, costs = graph.borders
    outlines = np.zeros(len(graph.sizes))  # the area of all of each region's borders
    for k in range(len(costs)):
        outlines[pairs[k, 0]] += sums[k, 0]
        outlines[pairs[k, 1]] += sums[k, 0]
    for k in range(len(costs)):
        if np.isnan(costs[k]):
            a, b = pairs[k]
            if graph.densities.shape[1]:
                costs[k] = _density_cost(graph, model, outlines, k)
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
def _objectness(graph: RegionGraph, model: CostModel, outlines: np.ndarray, border: int) -> float:
    """From 0 to 1: how plainly the smaller region is an object within the larger.

    Its mean must stand out from the level along the border, a local measure that uneven light does
    not disturb. The border must be much of its outline, and the other region large and smooth.
    """
    fit = model.constants
    a, b = graph.borders.pairs[border]
    small = a if graph.sizes[a] < graph.sizes[b] else b
    area = graph.borders.sums[border, 0]
    squared_prominence = 0.0
    for channel in range(graph.modes.shape[1]):
        level = graph.borders.sums[border, 2 + channel] / area
        squared_prominence += (graph.modes[small, channel] / graph.sizes[small] - level) ** 2
    enclosure = area / outlines[small]
    prominent = 1 / (1 + (fit.object_prominence**2 / squared_prominence) ** 2)
    enclosed = 1 / (1 + (fit.object_enclosure / enclosure) ** 12)
    large = a + b - small
    ratio = graph.sizes[large] / graph.sizes[small]
    dwarfed = 1 / (1 + (fit.background_ratio / ratio) ** 2)
    texture = 0.0
    for column in range(graph.densities.shape[2]):
        texture += column * graph.densities[large, -1, column] / graph.sizes[large]
    smooth = 1 / (1 + (texture / fit.background_texture) ** 12)
    return prominent * enclosed * dwarfed * smooth


@inline
def _density_cost(graph: RegionGraph, model: CostModel, outlines: np.ndarray, border: int) -> float:
    """The cost of merging the two regions beside a border.

    It grows with the squared Hellinger distance between their densities, with their size and with
    the border's contrast. Sizes are not relative to the image. Densities that hardly overlap cost
    many times more, and so does a plain object, which keeps a small nucleus from its background.
    """
    fit = model.constants
    a, b = graph.borders.pairs[border]
    area = graph.borders.sums[border, 0]
    contrast = graph.borders.sums[border, 1] / area
    texture = graph.densities.shape[1] - 1  # the last feature; the others are the channels
    overlap = 1.0  # in the channel that differs most
    for channel in range(texture):
        overlap = min(overlap, _overlap(graph, a, b, channel))
    distance = 1 + _MIN_DISTANCE - overlap * _overlap(graph, a, b, texture)

    # A shell a pixel or two thick is the blur of an edge, whatever its values.
    thickness = min(graph.sizes[a], graph.sizes[b]) * model.pixel_volume / area
    solid = 1 / (1 + (fit.shell_thickness / thickness) ** _THICKNESS_STEEPNESS)
    disjoint = 1 / (1 + (overlap / fit.disjoint_overlap) ** _OVERLAP_STEEPNESS)

    reduced_size = graph.sizes[a] * graph.sizes[b] / (graph.sizes[a] + graph.sizes[b])
    length = (reduced_size * model.pixel_volume) ** (1 / model.ndim)
    # Regions that barely touch are less likely to be one object.
    contact = area / length ** (model.ndim - 1)
    objectness = _objectness(graph, model, outlines, border) if fit.object_factor else 0.0
    protection = fit.disjoint_factor * disjoint * solid + fit.object_factor * objectness
    return (
        distance**fit.distance_power
        * (1 + protection)
        * length
        * (contrast + fit.contrast_floor) ** fit.contrast_power
        / contact**fit.contact_power
        / fit.unit
    )
