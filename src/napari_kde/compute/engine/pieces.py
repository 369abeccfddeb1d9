"""Building an image from blocks that need not lie where their input does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .blocks import Block
from .image import Array, ImageArray, Progress, Region
from .threads import parallel_map


@dataclass(frozen=True)
class Piece:
    """`make` returns the block's core as (channel, z, y, x).

    With a `box`, it is given that part of the source.
    """

    block: Block
    make: Callable[..., np.ndarray]
    box: Region | None = None


def assemble_blocks(
    target: ImageArray,
    pieces: Sequence[Piece],
    source: ImageArray | None = None,
    progress: Progress = None,
    lazy: bool = False,
) -> Array:
    """An array like the target's from pieces that tile it. Lazy if asked, or if the source is."""
    if lazy or (source and source.lazy):
        from .dask_graph import Graph

        graph = Graph(source) if source else Graph()
        for piece in pieces:
            parts = [graph.part(piece.block.plane, piece.box)] if piece.box else []
            graph.chunk(piece.block.plane, piece.block.core, piece.make, *parts)
        return graph.array(target, target.data.dtype)
    result = np.empty(target.data.shape, target.data.dtype)

    def work(piece: Piece) -> None:
        given = [source.part(piece.block.plane, piece.box)] if source and piece.box else []
        target.view(result, piece.block.plane, piece.block.core)[...] = piece.make(*given)

    parallel_map(work, pieces, progress)
    return result
