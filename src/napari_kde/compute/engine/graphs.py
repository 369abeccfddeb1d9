"""Building a dask array task by task, where its chunks do not lie over those of its source."""

import bisect
import functools
import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.utils import cached_cumsum

from .image import Array, Image, Region
from .threads import serially

Task = tuple[Any, ...]


def unique_name() -> str:
    return f"napari-kde-{uuid.uuid4().hex}"


class Graph:
    """Each task depends only on the source's chunks that it reads."""

    def __init__(self, *sources: Image) -> None:
        self._inputs = [
            [source.arranged(_chunked(x)) for x in (source.data, source.mask) if x is not None]
            for source in sources
        ]
        given = (x for source in sources for x in (source.data, source.mask) if x is not None)
        lazy = (
            a
            for a, x in zip(itertools.chain(*self._inputs), given, strict=True)
            if isinstance(x, da.Array)
        )
        # Along z, y and x, of the first array that came in chunks.
        self.chunks: tuple[tuple[int, ...], ...] = next((x.chunks[-3:] for x in lazy), ())
        self._name = unique_name()
        self._shared: dict[Any, Task] = {}
        self._chunks: dict[tuple[int, ...], Task] = {}

    def sources(self) -> dict[Any, Any]:
        """The tasks that make the sources' chunks."""
        return dict(HighLevelGraph.merge(*(x.dask for x in itertools.chain(*self._inputs))))

    def part(self, plane: tuple[int, ...], box: Region, source: int = 0) -> Task:
        """An argument for a task: that part of a source, as an `Image`."""
        return (_as_image, *(_gathered(array, plane, box) for array in self._inputs[source]))

    def shared(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """An argument for several tasks, worked out once."""
        key = (f"shared-{self._name}", len(self._shared))
        self._shared[key] = (function, *arguments)
        return key

    def chunk(
        self, plane: tuple[int, ...], core: Region, make: Callable[..., np.ndarray], *arguments: Any
    ) -> None:
        """`make` returns this part of the result as (channel, z, y, x)."""
        self._chunks[*plane, 0, *(span.start for span in core)] = (make, *arguments)

    def array(self, like: Image, dtype: np.dtype[Any]) -> Array:
        """The chunks, which must tile it, as an array with the axes of `like`."""
        starts = [sorted(set(each)) for each in zip(*self._chunks, strict=True)]
        shape = (*like.stack_shape, like.channels, *like.shape)
        chunks = tuple(tuple(np.diff([*a, n]).tolist()) for a, n in zip(starts, shape, strict=True))
        tasks = dict(self._shared)
        for corner, (make, *arguments) in self._chunks.items():
            place = map(bisect.bisect_left, starts, corner)
            tasks[self._name, *place] = (
                functools.partial(_as_chunk, make, dtype, len(shape)),
                *arguments,
            )
        graph = HighLevelGraph.from_collections(
            self._name, tasks, [*itertools.chain(*self._inputs)]
        )
        return like.restored(
            da.Array(graph, self._name, chunks, meta=np.empty((0,) * len(shape), dtype))
        )


def _chunked(array: Array) -> Array:
    return da.from_array(array, name=False) if isinstance(array, np.ndarray) else array


def _as_image(data: np.ndarray, mask: np.ndarray | None = None) -> Image:
    return Image(data, channel_axis=0, mask=mask)


def _as_chunk(
    make: Callable[..., np.ndarray], dtype: np.dtype[Any], ndim: int, *arguments: Any
) -> np.ndarray:
    with serially():
        return np.array(make(*arguments), dtype, copy=None, ndmin=ndim)


def _gathered(array: Array, plane: tuple[int, ...], box: Region) -> Task:
    """The task that gives the (channel, z, y, x) part of an arranged array."""
    spans = (*(slice(k, k + 1) for k in plane), slice(0, array.shape[len(plane)]), *box)
    overlaps = itertools.product(*map(_overlaps, spans, array.chunks))
    chunks, taken, put = zip(*(zip(*each, strict=True) for each in overlaps), strict=True)
    join = functools.partial(_join, [span.stop - span.start for span in spans], taken, put)
    return (join, *((array.name, *chunk) for chunk in chunks))


def _overlaps(span: slice, lengths: tuple[int, ...]) -> list[tuple[int, slice, slice]]:
    """Along one axis: each chunk that the span meets, what is wanted of it, and where that goes."""
    ends, found = cached_cumsum(lengths, initial_zero=True), []
    for k in range(bisect.bisect_right(ends, span.start) - 1, bisect.bisect_left(ends, span.stop)):
        a, b = max(span.start, ends[k]), min(span.stop, ends[k + 1])
        found.append((k, slice(a - ends[k], b - ends[k]), slice(a - span.start, b - span.start)))
    return found


def _join(
    shape: Sequence[int], taken: Sequence[Any], put: Sequence[Any], *chunks: np.ndarray
) -> np.ndarray:
    part = np.empty(shape, chunks[0].dtype)
    for chunk, source, target in zip(chunks, taken, put, strict=True):
        part[target] = chunk[source]
    return part.reshape(shape[-4:])
