"""Passes over a lazy image, on dask's schedulers."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import dask
import numpy as np
from dask.array.core import slices_from_chunks
from dask.base import get_scheduler
from dask.system import CPU_COUNT

from .blocks import Block
from .image import Array, Image, Progress
from .threads import batches, serially

R = TypeVar("R")

_TILE_PIXELS = 2**22
# Tasks in flight for each of the scheduler's threads.
_TILES_EACH, _CHUNKS_EACH = 2, 16


def over_tiles(
    work: Callable[..., R], blocks: Sequence[Block], images: Sequence[Image], progress: Progress
) -> Iterator[R]:
    """`work(blocks, box, *parts)` for the blocks of each tile, with the images' parts there."""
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

    return _few_at_a_time(task, list(tiles.values()), _TILES_EACH, progress)


def _tile_sides(image: Image) -> list[int]:
    """Sides that follow the chunks: small ones are joined, and huge ones cut."""
    sides = [
        max(each)
        for each in image.arranged(
            image.mask if isinstance(image.data, np.ndarray) else image.data
        ).chunks[-3:]
    ]
    while math.prod(sides) > _TILE_PIXELS:
        longest = int(np.argmax(sides))
        sides[longest] = -(-sides[longest] // 2)
    while 2 * math.prod(sides) <= _TILE_PIXELS and np.less(sides, image.shape).any():
        sides[int(np.argmin(np.where(np.less(sides, image.shape), sides, np.inf)))] *= 2
    return sides


def _workers() -> int:
    """The threads of the active `dask.distributed` client, or else of this machine."""
    client = getattr(get_scheduler(), "__self__", None)
    threads = getattr(client, "nthreads", None)
    return max(sum(threads().values()), 1) if threads else CPU_COUNT


def _eager(function: Callable[..., R], layouts: Sequence[Image]) -> Callable[..., R]:
    """A task that takes each image as its data and its mask, and starts no threads of its own."""

    def task(*arrays: np.ndarray) -> R:
        pairs = zip(layouts, arrays[::2], arrays[1::2], strict=True)
        with serially():
            return function(*(replace(x, data=data, mask=mask) for x, data, mask in pairs))

    return task


def stream(
    array: Array, write: Callable[[tuple[slice, ...], np.ndarray], Any], progress: Progress
) -> Iterator[Any]:
    """`write(where, chunk)` for each chunk of a dask array, on the scheduler, a few at a time."""
    chunks = zip(
        slices_from_chunks(array.chunks),
        array.to_delayed(optimize_graph=False).ravel(),
        strict=True,
    )
    return _few_at_a_time(
        lambda item: dask.delayed(write, pure=False)(*item), list(chunks), _CHUNKS_EACH, progress
    )


def in_memory(array: Array, progress: Progress) -> np.ndarray:
    """`array.compute()`, with progress."""
    result = np.empty(array.shape, array.dtype)
    for where, chunk in stream(array, lambda *pair: pair, progress):
        result[where] = chunk
    return result


def _few_at_a_time(
    task: Callable[[Any], Any], items: Sequence[Any], each: int, progress: Progress
) -> Iterator[Any]:
    """This bounds memory and lets `progress` cancel, whichever scheduler is in use."""
    for batch, report in batches(items, each * _workers(), progress):
        if report:
            report(0.0)
        yield from dask.compute(*map(task, batch))
    if progress:
        progress(1.0)
