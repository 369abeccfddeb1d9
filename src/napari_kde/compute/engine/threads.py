"""The thread pool that runs blocks."""

import contextlib
import contextvars
import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

from .progress import Progress

T = TypeVar("T")
R = TypeVar("R")

_single_threaded = contextvars.ContextVar("single_threaded", default=False)


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Start no threads in this context, because the caller is already one of many."""
    token = _single_threaded.set(True)
    try:
        yield
    finally:
        _single_threaded.reset(token)


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive `fork`."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS - 1, "napari-kde")


def started(function: Callable[[], R]) -> Callable[[], R]:
    """Begin `function` on a free thread. The returned function gives its result.

    It runs only once. If no thread has begun it, it runs when its result is asked for.
    """
    if _single_threaded.get() or numba.config.NUMBA_NUM_THREADS == 1:
        return functools.cache(function)
    future = _pool(os.getpid()).submit(function)
    return functools.cache(lambda: function() if future.cancel() else future.result())


def parallel_map(
    function: Callable[[T], R], items: Sequence[T], progress: Progress = None
) -> list[R]:
    """`function(item)` for each item in order, on this thread and the pool's free ones.

    `progress` is called on this thread between its items. If it or `function` raises, the items not
    yet started are dropped, and the error is raised here once the running ones have ended.
    """
    queue = deque(enumerate(items))
    results: dict[int, R] = {}

    def drain(report: Progress) -> None:
        try:
            with single_threaded():
                while True:
                    if report:
                        report(len(results) / max(len(items), 1))
                    try:
                        index, item = queue.popleft()
                    except IndexError:
                        return
                    results[index] = function(item)
        finally:
            queue.clear()

    threads = 1 if _single_threaded.get() else min(numba.config.NUMBA_NUM_THREADS, len(items))
    futures = [_pool(os.getpid()).submit(drain, None) for _ in range(threads - 1)]
    try:
        drain(progress)
    finally:
        for future in futures:
            if not future.cancel():
                future.result()
    if progress:
        progress(1.0)
    return [results[index] for index in range(len(items))]
