"""Passes over a lazy image, on whichever of dask's schedulers is in use."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import dask
import numpy as np
from dask import threaded
from dask.array.core import slices_from_chunks
from dask.base import get_scheduler
from dask.core import flatten
from dask.optimization import cull
from dask.system import CPU_COUNT

from .blocks import Block
from .dask_graph import Graph, Task, unique_name
from .image import Array, ImageArray, Progress
from .threads import batches, single_threaded

R = TypeVar("R")

_TILE_PIXELS = 2**22
# Tasks in one lot for each of the scheduler's threads. A chunk on a lot's rim is read twice.
_TILES_EACH, _CHUNKS_EACH, _REMOTE_EACH = 4, 256, 4


def over_tiles(
    work: Callable[..., R],
    blocks: Sequence[Block],
    images: Sequence[ImageArray],
    progress: Progress,
) -> Iterator[R]:
    """`work(blocks, box, *parts)` for the blocks of each tile, with the images' parts there."""
    graph, tiles = Graph(*images), defaultdict(list)
    sides = _tile_sides(graph.chunks)
    for block in blocks:
        place = (span.start // side for span, side in zip(block.core, sides, strict=True))
        tiles[block.plane, *place].append(block)

    def task(own: Sequence[Block]) -> Task:
        z, y, x = (slice(a.start, b.stop) for a, b in zip(own[0].outer, own[-1].outer, strict=True))
        parts = (graph.part(own[0].plane, (z, y, x), k) for k in range(len(images)))
        return (functools.partial(_serially, work, own, (z, y, x)), *parts)

    return _a_few_at_a_time(graph.sources(), [*map(task, tiles.values())], _TILES_EACH, progress)


def stream(
    array: Array, write: Callable[[tuple[slice, ...], np.ndarray], R], progress: Progress
) -> Iterator[R]:
    """`write(where, chunk)` for each chunk of a dask array, called where the chunk is made."""
    chunks = zip(slices_from_chunks(array.chunks), flatten(array.__dask_keys__()), strict=True)
    tasks = [(functools.partial(write, where), key) for where, key in chunks]
    return _a_few_at_a_time(dict(array.dask), tasks, _CHUNKS_EACH, progress)


def in_memory(array: Array, progress: Progress) -> np.ndarray:
    """`array.compute()`, with progress."""
    result = np.empty(array.shape, array.dtype)
    for where, chunk in stream(array, lambda *pair: pair, progress):
        result[where] = chunk
    return result


def _a_few_at_a_time(
    graph: Mapping[Any, Any], tasks: Sequence[Task], each: int, progress: Progress
) -> Iterator[Any]:
    """The tasks' results in order. Lots bound memory, and let `progress` cancel on a cluster."""
    get, name = get_scheduler() or threaded.get, unique_name()
    of_client = getattr(getattr(get, "__self__", None), "nthreads", None)
    threads = max(sum(of_client().values()), 1) if of_client else CPU_COUNT
    whole = {**graph, **{(name, k): task for k, task in enumerate(tasks)}}
    local = get is threaded.get
    for numbers, report in batches(
        range(len(tasks)), threads * (each if local else _REMOTE_EACH), progress
    ):
        if report:
            report(0.0)
        keys = [(name, k) for k in numbers]
        lot = cull(whole, keys)[0]
        yield from _on_threads(lot, keys, report) if local and report else get(lot, keys)
    if progress:
        progress(1.0)


def _on_threads(graph: Mapping[Any, Any], keys: list[Any], report: Callable[[float], None]) -> Any:
    """Dask's threaded scheduler, with a report after each task. None outlives a cancellation."""
    done = itertools.count(1)

    def after_task(*_: Any) -> None:
        report(next(done) / len(graph))

    callbacks = (None, None, None, after_task, None)
    with ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT) as pool:
        return threaded.get(graph, keys, pool=pool, callbacks=[callbacks])


def _serially(work: Callable[..., R], *arguments: Any) -> R:
    with single_threaded():
        return work(*arguments)


def _tile_sides(chunks: Sequence[tuple[int, ...]]) -> list[int]:
    """Sides that follow the chunks: small ones are joined, and huge ones cut."""
    sides, shape = [max(each) for each in chunks], [sum(each) for each in chunks]
    while math.prod(sides) > _TILE_PIXELS:
        longest = int(np.argmax(sides))
        sides[longest] = -(-sides[longest] // 2)
    while 2 * math.prod(sides) <= _TILE_PIXELS and np.less(sides, shape).any():
        sides[int(np.argmin(np.where(np.less(sides, shape), sides, np.inf)))] *= 2
    return sides
