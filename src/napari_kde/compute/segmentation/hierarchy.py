"""Joining the blocks' regions into one graph, and merging that."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.image import ImageArray
from ..engine.progress import Progress
from .merging import Merges, PixelSize, absorb_small, merge_all
from .region_graph import (
    RegionGraph,
    add_into,
    borders_of,
    connected_components,
    contract,
    sum_by_group,
)
from .superpixels import BlockLabels, BlockSuperpixels

# The default cut is at the first of these levels to keep this share of the variance between leaves.
_LEVELS = (1.0, 0.84, 0.71, 0.59, 0.5, 0.42, 0.35)
_EXPLAINED = 0.55


@dataclass(frozen=True)
class Hierarchy:
    """The finest regions of a whole image, a tree's leaves, and the order they merge in."""

    patches: list[tuple[BlockLabels, np.ndarray]]  # each with the leaf that each of its regions is
    leaves: RegionGraph
    sums: np.ndarray  # as in `Fragments`
    merges: Merges


def build_hierarchy(
    image: ImageArray, pieces: list[BlockSuperpixels], grain: int, progress: Progress
) -> Hierarchy:
    """The list is emptied on the way, so that the densities are never held twice."""
    pieces.sort(key=_corner)
    starts = np.cumsum([0, *(len(piece.sums) for piece in pieces)])
    groups = connected_components(starts[-1], _shared(pieces, starts))
    patches, graphs = [piece.patch for piece in pieces], [piece.graph for piece in pieces]
    sums = np.concatenate([piece.sums for piece in pieces])
    pieces.clear()

    bare = _side_by_side(graphs, starts)
    groups = absorb_small(contract(bare, groups), grain)[groups]
    leaves = contract(bare, groups)
    spans = [groups[a:b] for a, b in itertools.pairwise(starts)]
    densities = np.zeros((len(leaves.sizes), *graphs[0].densities.shape[1:]), np.float32)
    for span in reversed(spans):
        add_into(densities, graphs.pop().densities, span)

    scale = PixelSize(float(np.prod(image.spacing)), max(sum(n > 1 for n in image.shape), 1))
    merges = merge_all(leaves._replace(densities=densities), scale, progress)
    if densities.size:
        merges = merges._replace(levels=merges.levels / _threshold_scale(leaves, merges))
    sums = sum_by_group(sums, groups, len(leaves.sizes))
    return Hierarchy(list(zip(patches, spans, strict=True)), leaves, sums, merges)


def _threshold_scale(leaves: RegionGraph, merges: Merges) -> float:
    """The level that is to count as 1: lower than 1 if by then most of the structure is gone.

    That happens where every edge is soft, as in much fluorescence.
    """

    def variance(level: float) -> float:
        groups = connected_components(
            len(leaves.sizes), merges.pairs[: np.searchsorted(merges.levels, level)]
        )
        sizes = np.bincount(groups, leaves.sizes)
        means = sum_by_group(leaves.modes, groups, len(sizes)) / sizes[:, None]
        return float(sizes @ ((means - sizes @ means / sizes.sum()) ** 2).sum(axis=1) / sizes.sum())

    whole = variance(0)
    if whole < 1:  # in bandwidths: nothing but noise
        return 1.0
    return next((k for k in _LEVELS if variance(k) >= _EXPLAINED * whole), _LEVELS[-1])


def _side_by_side(graphs: Sequence[RegionGraph], starts: np.ndarray) -> RegionGraph:
    """One graph of all the regions, without their densities."""
    pairs = [graph.borders.pairs + start for graph, start in zip(graphs, starts[:-1], strict=True)]
    return RegionGraph(
        np.concatenate([graph.sizes for graph in graphs]),
        np.concatenate([graph.modes for graph in graphs]),
        np.empty((starts[-1], 0, 0), np.float32),
        borders_of(np.concatenate(pairs), np.concatenate([graph.borders.sums for graph in graphs])),
    )


def _corner(piece: BlockSuperpixels, step: int | None = None) -> tuple[int, ...]:
    """Where a block starts, or the next one along an axis."""
    block = piece.patch.block
    return (
        *block.plane,
        *(k.stop if axis == step else k.start for axis, k in enumerate(block.core)),
    )


def _shared(pieces: Sequence[BlockSuperpixels], starts: np.ndarray) -> np.ndarray:
    """The pairs of regions that hold the same pixel in two blocks."""
    index = {_corner(piece): k for k, piece in enumerate(pieces)}
    pairs = [np.empty((0, 2), np.int32)]
    for k, piece in enumerate(pieces):
        for axis, face in enumerate(piece.beyond):
            if face is not None:
                after, known = index[_corner(piece, axis)], face >= 0
                both = face[known] + starts[k], pieces[after].first[axis][known] + starts[after]
                pairs.append(np.stack(both, axis=1).astype(np.int32))
    return np.concatenate(pairs)
