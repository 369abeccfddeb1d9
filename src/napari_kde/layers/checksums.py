"""Checksums of a layer's values, which show an edit that was made in place."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ..compute.engine.arrays import is_in_memory, is_memory_mapped
from ..compute.engine.progress import Progress, steps
from ..compute.engine.threads import started

_PART_BYTES = 2**25
# A smaller array is read in less time than it takes to wake a thread.
_MIN_EARLY_BYTES = 2**21


class _Early(NamedTuple):
    """A checksum that was begun before it was asked for."""

    array: np.ndarray
    digest: xxhash.xxh3_64
    finish: Callable[[], None]  # waits until the digest holds all the values


_early = contextvars.ContextVar[list[_Early] | None]("early_checksums", default=None)


def in_memory(data: Any) -> bool:
    """Whether all the values can be read without touching a disk or computing them."""
    return not is_memory_mapped(data) if isinstance(data, np.ndarray) else is_in_memory(data)


def checksum(data: Any, progress: Progress = None) -> int:
    """A number that differs whenever the shape or the values of an array in memory do.

    Saved layers hold it in their history, so another formula would make them all seem edited.
    """
    for early in _early.get() or ():
        if early.array is data:
            early.finish()
            return early.digest.intdigest()
    array = np.asarray(data)
    parts = np.array_split(array, max(min(array.nbytes // _PART_BYTES, len(array)), 1))
    digest = _new_digest(array)
    for part, _ in steps(parts, progress):
        digest.update(np.ascontiguousarray(part).data)
    return digest.intdigest()


@contextlib.contextmanager
def early_checksums(allowed: bool) -> Iterator[None]:
    """Around a call. If its results are to get a checksum, `begin_checksum` is `allowed` to act."""
    token = _early.set([] if allowed else None)
    try:
        yield
    finally:
        _early.reset(token)


def begin_checksum(data: Any) -> None:
    """Have another thread read a finished result. Its values must not change during the call."""
    begun = _early.get()
    if begun is None or not isinstance(data, np.ndarray) or is_memory_mapped(data):
        return
    if data.nbytes >= _MIN_EARLY_BYTES and data.flags.c_contiguous:
        digest = _new_digest(data)
        # In one piece, since that thread would wait for the interpreter between pieces.
        begun.append(_Early(data, digest, started(functools.partial(digest.update, data.data))))


def _new_digest(array: np.ndarray) -> xxhash.xxh3_64:
    return xxhash.xxh3_64(repr(array.shape).encode())
