"""Threads, progress and cancellation. Operations get all three by handing over their blocks."""

import contextlib
import contextvars
import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

from .image import Progress

T = TypeVar("T")
R = TypeVar("R")

_serial = contextvars.ContextVar("serial", default=False)


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Start no threads in here: the caller is already one of many."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive `fork`."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS - 1, "napari-kde")


def parallel_map(work: Callable[[T], R], items: Sequence[T], progress: Progress = None) -> list[R]:
    """`work(item)` for each item, on this thread and whichever of the pool's are free.

    `progress` runs on this thread between its items. What it or `work` raises drops the items not
    yet begun, and is raised here once the others have ended.
    """
    waiting = deque(enumerate(items))
    results: dict[int, R] = {}

    def drain(report: Progress) -> None:
        try:
            with single_threaded():
                while True:
                    if report:
                        report(len(results) / max(len(items), 1))
                    try:
                        index, item = waiting.popleft()
                    except IndexError:
                        return
                    results[index] = work(item)
        finally:
            waiting.clear()

    helpers = 0 if _serial.get() else min(numba.config.NUMBA_NUM_THREADS, len(items)) - 1
    asked = [_pool(os.getpid()).submit(drain, None) for _ in range(helpers)]
    try:
        drain(progress)
    finally:
        for helper in asked:
            if not helper.cancel():
                helper.result()
    if progress:
        progress(1.0)
    return [results[index] for index in range(len(items))]


def batches(
    items: Sequence[T], size: int, progress: Progress
) -> Iterator[tuple[Sequence[T], Progress]]:
    """The items a few at a time, each lot with the callback for its part of the job."""
    for start in range(0, len(items), size):
        end = min(start + size, len(items))
        yield items[start:end], subprogress(progress, start / len(items), end / len(items))


def subprogress(progress: Progress, start: float, end: float) -> Progress:
    """The callback for one part of a job, which spans `start` to `end` of the whole."""
    return None if progress is None else lambda share: progress(start + share * (end - start))
