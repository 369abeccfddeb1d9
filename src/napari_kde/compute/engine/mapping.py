"""Mapping a stencil over an image: now, in part, or lazily. All three give the same values."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .blocks import (
    Block,
    Stencil,
    block_at,
    blocks_from_borders,
    make_blocks,
    region_shape,
    relative_region,
)
from .image import Array, ImageArray, Progress, Region, Triple
from .threads import parallel_map, subprogress

# A lazy result's chunks are the source's, cut to this size so that a viewer's tile is quick.
_CHUNK_PIXELS = 2**20


def map_blocks(stencil: Stencil, image: ImageArray, progress: Progress = None) -> Array:
    """The result, on the axes of the image. It is lazy if the image or a guide is."""
    images = [image, *stencil.guides]
    if not any(each.lazy for each in images):
        return _within(stencil, image.whole, *images, progress=progress)

    from .dask_graph import Graph

    graph, bare = Graph(*images), replace(stencil, guides=())
    for block in blocks_from_borders(image, _chunk_borders(graph.chunks), _reach(stencil)):
        parts = (graph.part(block.plane, block.outer, k) for k in range(len(images)))
        graph.chunk(block.plane, block.core, functools.partial(_within, bare, block.inner), *parts)
    return graph.array(image, image.dtype)


def map_region(
    stencil: Stencil, image: ImageArray, planes: Sequence[slice], region: Region, progress: Progress
) -> np.ndarray:
    """That part of the result, for which only it and its halo are read."""
    block = block_at(image, region, _reach(stencil))
    parts = [each.cropped(planes, block.outer).loaded() for each in (image, *stencil.guides)]
    return _within(stencil, block.inner, *parts, progress=progress)


def _reach(stencil: Stencil) -> Triple:
    z, y, x = (n * stencil.passes for n in stencil.halo)
    return z, y, x


def _within(
    stencil: Stencil,
    region: Region,
    image: ImageArray,
    *guides: ImageArray,
    progress: Progress = None,
) -> np.ndarray:
    *early, last = (
        subprogress(progress, k / stencil.passes, (k + 1) / stencil.passes)
        for k in range(stencil.passes)
    )
    for part in early:
        image = replace(image, data=_once(stencil, image.whole, [image, *guides], part))
    return _once(stencil, region, [image, *guides], last)


def _once(
    stencil: Stencil, region: Region, images: Sequence[ImageArray], progress: Progress
) -> np.ndarray:
    first, shape = images[0], list(images[0].data.shape)
    for axis, length in zip(
        first.spatial_axes, region_shape(region)[3 - first.ndim :], strict=True
    ):
        shape[axis] = length
    result = np.empty(shape, first.dtype)

    def work(block: Block) -> None:
        out = first.view(result, block.plane, relative_region(block.core, region))
        made = out if out.flags.c_contiguous else np.empty(out.shape, out.dtype)
        stencil.work(block, made, *(image.read(block.plane, block.outer) for image in images))
        if made is not out:
            out[...] = made
        if first.mask is not None:
            counts, given = (
                first.view(x, block.plane, block.core) for x in (first.mask, first.data)
            )
            np.copyto(out, given, where=~counts)

    parallel_map(work, make_blocks(first, stencil, region), progress)
    return result


def _chunk_borders(chunks: Sequence[tuple[int, ...]]) -> list[list[int]]:
    sides = [max(each) for each in chunks]
    while math.prod(sides) > _CHUNK_PIXELS:
        axis = int(np.argmax(np.multiply(sides, (32, 1, 1))))  # a viewer shows one z at a time
        sides[axis] = -(-sides[axis] // 2)
    borders = []
    for each, side in zip(chunks, sides, strict=True):
        starts = np.cumsum([0, *each]).tolist()
        borders.append(
            [k for a, n in zip(starts, each, strict=False) for k in range(a, a + n, side)]
            + starts[-1:]
        )
    return borders
