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
    """Each task depends only on the source's chunks that it reads.

    Axes are arranged and restored within the tasks, so that a chunk costs the scheduler just one.
    """

    def __init__(self, *sources: Image) -> None:
        self._sources = sources
        self._inputs = [
            [_chunked(x) for x in (source.data, source.mask) if x is not None] for source in sources
        ]
        self.chunks = next((source.chunks for source in sources if source.lazy), ())
        self._name = unique_name()
        self._shared: dict[Any, Task] = {}
        self._chunks: dict[tuple[int, ...], Task] = {}

    def sources(self) -> dict[Any, Any]:
        """The tasks that make the sources' chunks."""
        return dict(HighLevelGraph.merge(*(x.dask for x in itertools.chain(*self._inputs))))

    def part(self, plane: tuple[int, ...], box: Region, source: int = 0) -> Task:
        """An argument for a task: that part of a source, as an `Image`."""
        image = self._sources[source]
        spans = image.by_axis((*(slice(k, k + 1) for k in plane), slice(None), *box))
        return (
            functools.partial(_as_image, image.channel_axis, image.stack_axes),
            *(_gathered(array, spans) for array in self._inputs[source]),
        )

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
        chunks = [tuple(np.diff([*a, n]).tolist()) for a, n in zip(starts, shape, strict=True)]
        empty = Image(np.empty((0,) * like.data.ndim, dtype), like.channel_axis, like.stack_axes)
        tasks = dict(self._shared)
        for corner, (make, *arguments) in self._chunks.items():
            place = like.by_axis([*map(bisect.bisect_left, starts, corner)])
            tasks[self._name, *place] = (functools.partial(_as_chunk, make, empty), *arguments)
        graph = HighLevelGraph.from_collections(
            self._name, tasks, [*itertools.chain(*self._inputs)]
        )
        return da.Array(graph, self._name, like.by_axis(chunks), meta=empty.data)


def _chunked(array: Array) -> Array:
    return da.from_array(array, name=False) if isinstance(array, np.ndarray) else array


def _as_image(
    channel_axis: int | None,
    stack_axes: tuple[int, ...],
    data: np.ndarray,
    mask: np.ndarray | None = None,
) -> Image:
    image = Image(data, channel_axis, stack_axes, mask=mask)
    return image.part((0,) * len(stack_axes), image.whole)


def _as_chunk(make: Callable[..., np.ndarray], like: Image, *arguments: Any) -> np.ndarray:
    with serially():
        made = make(*arguments)
    return like.restored(np.array(made, like.data.dtype, copy=None, ndmin=len(like.stack_axes) + 4))


def _gathered(array: Array, spans: Sequence[slice]) -> Task:
    """The task that gives that part of an array."""
    spans = [slice(*span.indices(n)) for span, n in zip(spans, array.shape, strict=True)]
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
    return part
