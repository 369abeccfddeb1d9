"""Passes over a lazy image in bounded memory, on whichever of dask's schedulers is in use."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import dask.array as da
import dask.config
import numpy as np
from dask import threaded
from dask.array.core import slices_from_chunks
from dask.base import get_scheduler
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.system import CPU_COUNT

from .arrays import allocate, unique_name
from .blocks import Block
from .dask_graph import CropReader, DaskTask
from .image import ImageArray
from .progress import Progress, batches
from .tasks import Crop
from .threads import single_threaded

R = TypeVar("R")

# A tile is the group of blocks that one dask task reads and reduces.
_TILE_PIXELS = 2**22
# Tasks in one batch, for each of the scheduler's threads. A chunk that two batches need is read
# twice, so batches are as large as memory and the wait on Cancel allow.
_TILES_PER_THREAD = 4
_CHUNKS_PER_THREAD = 256
_REMOTE_TASKS_PER_THREAD = 4


def stream_tiles(
    function: Callable[..., R],
    blocks: Sequence[Block],
    images: Sequence[ImageArray],
    progress: Progress,
) -> Iterator[R]:
    """`function(blocks, region, *parts)` for each tile: its blocks, and each image's part there."""
    sides = _tile_sides(next(image.chunks for image in images if image.lazy))
    tiles = defaultdict(list)
    for block in blocks:
        index = (span.start // side for span, side in zip(block.core, sides, strict=True))
        tiles[block.plane, *index].append(block)

    crops = CropReader()
    tasks = []
    for tile in tiles.values():
        ends = zip(tile[0].outer, tile[-1].outer, strict=True)
        z, y, x = (slice(first.start, last.stop) for first, last in ends)
        parts = (crops.task(Crop(image, tile[0].plane, (z, y, x))) for image in images)
        tasks.append((functools.partial(_single_threaded_call, function, tile, (z, y, x)), *parts))
    graph = dict(HighLevelGraph.merge(*(array.dask for array in crops.arrays)))
    return _run_in_batches(graph, tasks, _TILES_PER_THREAD, progress)


def stream_chunks(
    array: da.Array, function: Callable[[tuple[slice, ...], np.ndarray], R], progress: Progress
) -> Iterator[R]:
    """`function(region, chunk)` for each chunk, called on the worker that computes the chunk."""
    chunks = zip(slices_from_chunks(array.chunks), flatten(array.__dask_keys__()), strict=True)
    tasks = [(functools.partial(function, region), key) for region, key in chunks]
    return _run_in_batches(dict(array.dask), tasks, _CHUNKS_PER_THREAD, progress)


def load_array(array: da.Array, progress: Progress) -> np.ndarray:
    """`array.compute()`, with progress."""
    result = allocate(array.shape, array.dtype)
    for region, chunk in stream_chunks(array, lambda *pair: pair, progress):
        result[region] = chunk
    return result


def _run_in_batches(
    graph: Mapping[Any, Any], tasks: Sequence[DaskTask], per_thread: int, progress: Progress
) -> Iterator[Any]:
    """The tasks' results in order. Batches bound memory, and let `progress` cancel on a cluster."""
    get = get_scheduler() or threaded.get
    local = get is threaded.get
    client: Any = getattr(get, "__self__", None)
    threads = max(sum(client.nthreads().values()), 1) if hasattr(client, "nthreads") else CPU_COUNT
    batch_size = threads * (per_thread if local else _REMOTE_TASKS_PER_THREAD)
    name = unique_name()
    graph = {**graph, **{(name, number): task for number, task in enumerate(tasks)}}
    for numbers, report in batches(range(len(tasks)), batch_size, progress):
        if report:
            report(0.0)
        keys = [(name, number) for number in numbers]
        needed = cull(graph, keys)[0]
        yield from _run_on_threads(needed, keys, report) if local else get(needed, keys)
    if progress:
        progress(1.0)


def _run_on_threads(graph: Mapping[Any, Any], keys: list[Any], progress: Progress) -> Any:
    """Dask's threaded scheduler, with progress. No task outlives an error or a cancellation."""
    done = itertools.count(1)

    def after_task(*_: Any) -> None:
        if progress:
            progress(next(done) / len(graph))

    callbacks = (None, None, None, after_task, None)
    with ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT) as pool:
        return threaded.get(graph, keys, pool=pool, callbacks=[callbacks])


def _single_threaded_call(function: Callable[..., R], *arguments: Any) -> R:
    with single_threaded():
        return function(*arguments)


def _tile_sides(chunks: Sequence[tuple[int, ...]]) -> list[int]:
    """Sides along z, y and x that follow the chunks: small ones are joined, and huge ones cut."""
    sides = [max(sizes) for sizes in chunks]
    shape = [sum(sizes) for sizes in chunks]
    while math.prod(sides) > _TILE_PIXELS:
        longest = int(np.argmax(sides))
        sides[longest] = math.ceil(sides[longest] / 2)
    while 2 * math.prod(sides) <= _TILE_PIXELS and np.less(sides, shape).any():
        shortest = int(np.argmin(np.where(np.less(sides, shape), sides, np.inf)))
        sides[shortest] *= 2
    return sides
