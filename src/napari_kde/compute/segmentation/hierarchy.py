"""From the blocks' superpixels to one graph for the image, and the order in which it merges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..common.components import add_by_group
from ..common.labels import LabelMap, block_position
from ..common.region_stats import RegionStats
from ..engine.progress import Progress
from .costs import CostModel
from .merging import Merges, absorb_small, merge_all
from .region_graph import Borders, RegionGraph, contract
from .superpixels import BlockSuperpixels


@dataclass(frozen=True)
class Hierarchy:
    """The finest regions of a whole image, which are the leaves of a tree, and their merges."""

    label_map: LabelMap
    leaves: RegionGraph  # without densities
    stats: RegionStats
    merges: Merges


def build_hierarchy(
    blocks: list[BlockSuperpixels], min_fragment_size: int, model: CostModel, progress: Progress
) -> Hierarchy:
    """The list of blocks is emptied on the way, so that the densities are never held twice."""
    blocks.sort(key=lambda each: block_position(each.labels.block))
    label_map = LabelMap.stitch(
        [each.labels for each in blocks], [each.overlaps for each in blocks]
    )
    stats = RegionStats.concatenate([each.stats for each in blocks])
    graphs = [each.graph for each in blocks]
    blocks.clear()

    union = _disjoint_union(graphs)
    stitched = contract(union, label_map.regions)
    label_map = label_map.relabeled(absorb_small(stitched, min_fragment_size))
    leaves = contract(union, label_map.regions)
    stats = stats.grouped(label_map.regions)
    densities = np.zeros((len(leaves.sizes), *graphs[0].densities.shape[1:]), np.float32)
    for regions in reversed(label_map.regions_by_block()):
        add_by_group(densities, graphs.pop().densities, regions)

    merges = merge_all(leaves._replace(densities=densities), model, progress)
    return Hierarchy(label_map, leaves, stats, merges)


def _disjoint_union(graphs: Sequence[RegionGraph]) -> RegionGraph:
    """One graph of all the regions, without their densities."""
    starts = np.cumsum([0, *(len(graph.sizes) for graph in graphs[:-1])])
    pairs = [graph.borders.pairs + start for graph, start in zip(graphs, starts, strict=True)]
    return RegionGraph.of(
        np.concatenate([graph.sizes for graph in graphs]),
        np.concatenate([graph.modes for graph in graphs]),
        Borders.of(np.concatenate(pairs), np.concatenate([graph.borders.sums for graph in graphs])),
    )
