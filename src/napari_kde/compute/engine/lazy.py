"""Running eager operations chunk by chunk, on dask's schedulers."""

import bisect
import functools
import itertools
import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap_internal, trim_internal
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from dask.utils import cached_cumsum

from .blocks import Block
from .image import Array, Image, Progress, Region, Triple
from .pieces import Piece
from .threads import batches, serially

R = TypeVar("R")

_TILE_PIXELS = 2**22
_TILES_EACH = 2


def map_chunks(function: Callable[..., np.ndarray], images: Sequence[Image], halo: Triple) -> Array:
    """`function(*images)` as a lazy array, computed on each chunk with its halo."""
    first = images[0]
    reach = dict(zip(first.spatial_axes, halo[3 - first.ndim :], strict=True))
    lazy = next(image for image in images if image.lazy)
    chunks = _chunks_like(lazy, first)
    # A halo comes from the next chunk only, and a single chunk needs none.
    for axis, depth in reach.items():
        chunks[axis] = ensure_minimum_chunksize(min(depth, sum(chunks[axis])), chunks[axis])
    depths = {k: reach.get(k, 0) * (len(chunks[k]) > 1) for k in range(first.data.ndim)}
    grid = replace(first, data=da.empty(first.data.shape, chunks=chunks))

    arguments: list[Any] = []
    for image in images:
        axes = _axis_names(image)
        named = dict(zip(_axis_names(first), depths.values(), strict=True))
        depth = {k: named.get(name, 0) for k, name in enumerate(axes)}
        for array in (image.data, image.mask):
            if array is None:
                arguments += [None, None]
            else:
                cut = da.asarray(array).rechunk(_chunks_like(grid, replace(image, data=array)))
                arguments += [overlap_internal(cut, depth), axes]

    layouts = [replace(image, data=None, mask=None) for image in images]
    mapped = da.blockwise(
        _eager(function, layouts),
        _axis_names(first),
        *arguments,
        concatenate=True,
        align_arrays=False,
        adjust_chunks=dict(zip(_axis_names(first), arguments[0].chunks, strict=True)),
        meta=np.empty((0,) * first.data.ndim, first.dtype),
    )
    return trim_internal(mapped, depths, boundary="none")


def over_tiles(
    work: Callable[..., R], blocks: Sequence[Block], images: Sequence[Image], progress: Progress
) -> Iterator[R]:
    """`work(blocks, box, *parts)` for the blocks of each tile, with the images' parts in their box.

    Tiles go to the scheduler a few at a time, which bounds memory and lets `progress` cancel.
    """
    sides = _tile_sides(next(image for image in images if image.lazy))
    tiles = defaultdict(list)
    for block in blocks:
        tiles[block.plane, *(k.start // n for k, n in zip(block.core, sides, strict=True))].append(
            block
        )

    def task(own: Sequence[Block]) -> Any:
        z, y, x = (slice(a.start, b.stop) for a, b in zip(own[0].outer, own[-1].outer, strict=True))
        parts = [image.part(own[0].plane, (z, y, x)) for image in images]
        layouts = [replace(part, data=None, mask=None) for part in parts]
        call = _eager(functools.partial(work, own, (z, y, x)), layouts)
        return dask.delayed(call, pure=False)(
            *(a for part in parts for a in (part.data, part.mask))
        )

    for batch, report in batches(list(tiles.values()), _TILES_EACH * _workers(), progress):
        if report:
            report(0.0)
        yield from dask.compute(*map(task, batch))
    if progress:
        progress(1.0)


def from_pieces(target: Image, pieces: Sequence[Piece], source: Image | None) -> Array:
    """A dask array with one chunk for each piece, which depends only on the chunks in its box."""
    inputs = [] if source is None else [source.data, source.mask]
    inputs = [None if x is None else source.arranged(da.asarray(x)) for x in inputs if source]
    name, stack = f"napari-kde-{uuid.uuid4().hex}", len(target.stack_axes)
    starts = [sorted({piece.block.core[axis].start for piece in pieces}) for axis in range(3)]
    chunks = [(1,) * n for n in target.stack_shape] + [(target.channels,)]
    chunks += [
        tuple(np.diff([*each, n]).tolist()) for each, n in zip(starts, target.shape, strict=True)
    ]

    graph = {}
    for piece in pieces:
        plane = piece.block.plane
        place = (
            bisect.bisect_left(each, k.start)
            for each, k in zip(starts, piece.block.core, strict=True)
        )
        parts = [None if x is None else _gathered(x, plane, piece.box) for x in inputs if piece.box]
        graph[name, *plane, 0, *place] = (functools.partial(_as_chunk, piece.make, stack), *parts)
    whole = HighLevelGraph.from_collections(name, graph, [x for x in inputs if x is not None])
    arranged = da.Array(
        whole, name, tuple(chunks), meta=np.empty((0,) * len(chunks), target.data.dtype)
    )
    return target.restored(arranged)


def _as_chunk(make: Callable[..., np.ndarray], stack_ndim: int, *parts: Any) -> np.ndarray:
    with serially():
        return make(*parts)[(None,) * stack_ndim]


def _gathered(array: Array, plane: tuple[int, ...], box: Region) -> tuple[Any, ...]:
    """The task that gives the (channel, z, y, x) part of an arranged array."""
    spans = (*(slice(k, k + 1) for k in plane), slice(0, array.shape[len(plane)]), *box)
    overlaps: list[
        list[tuple[int, slice, slice]]
    ] = []  # along each axis: a chunk, what is wanted of it, and where that goes
    for span, lengths in zip(spans, array.chunks, strict=True):
        ends = cached_cumsum(lengths, initial_zero=True)
        overlaps.append([])
        for k in range(
            bisect.bisect_right(ends, span.start) - 1, bisect.bisect_left(ends, span.stop)
        ):
            a, b = max(span.start, ends[k]), min(span.stop, ends[k + 1])
            overlaps[-1].append(
                (k, slice(a - ends[k], b - ends[k]), slice(a - span.start, b - span.start))
            )
    chunks, taken, put = zip(
        *(zip(*each, strict=True) for each in itertools.product(*overlaps)), strict=True
    )
    join = functools.partial(_join, [span.stop - span.start for span in spans], taken, put)
    return (join, *((array.name, *chunk) for chunk in chunks))


def _join(
    shape: Sequence[int], taken: Sequence[Any], put: Sequence[Any], *chunks: np.ndarray
) -> np.ndarray:
    part = np.empty(shape, chunks[0].dtype)
    for chunk, source, target in zip(chunks, taken, put, strict=True):
        part[target] = chunk[source]
    return part.reshape(shape[-4:])


def _tile_sides(image: Image) -> list[int]:
    """Sides that follow the chunks: small ones are joined, and huge ones cut."""
    sides = [max(each) for each in image.arranged(image.data).chunks[-3:]]
    while math.prod(sides) > _TILE_PIXELS:
        longest = int(np.argmax(sides))
        sides[longest] = -(-sides[longest] // 2)
    while 2 * math.prod(sides) <= _TILE_PIXELS and np.less(sides, image.shape).any():
        sides[int(np.argmin(np.where(np.less(sides, image.shape), sides, np.inf)))] *= 2
    return sides


def _workers() -> int:
    """The threads of the active `dask.distributed` client, or else of this machine."""
    client = getattr(get_scheduler(), "__self__", None)
    return max(sum(client.nthreads().values()), 1) if hasattr(client, "nthreads") else CPU_COUNT


def _eager(function: Callable[..., R], layouts: Sequence[Image]) -> Callable[..., R]:
    """A task that takes each image as its data and its mask, and starts no threads of its own."""

    def task(*arrays: np.ndarray) -> R:
        pairs = zip(layouts, arrays[::2], arrays[1::2], strict=True)
        with serially():
            return function(*(replace(x, data=data, mask=mask) for x, data, mask in pairs))

    return task


def _axis_names(image: Image) -> tuple[str, ...]:
    """Names under which the axes of images on one grid match, wherever their channels are."""
    others = (f"axis {k}" for k in range(image.data.ndim))
    return tuple(
        "channel" if k == image.channel_axis else next(others) for k in range(image.data.ndim)
    )


def _chunks_like(model: Image, image: Image) -> list[tuple[int, ...]]:
    """The model's chunks on the image's axes, with all channels together."""
    chunks = dict(zip(_axis_names(model), model.data.chunks, strict=True))
    return [
        (length,) if name == "channel" else chunks[name]
        for name, length in zip(_axis_names(image), image.data.shape, strict=True)
    ]
