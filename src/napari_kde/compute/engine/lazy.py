"""Running eager operations chunk by chunk, on dask's schedulers."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap_internal, trim_internal
from dask.base import get_scheduler
from dask.system import CPU_COUNT

from .blocks import Block
from .image import Array, Image, Progress, Triple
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
