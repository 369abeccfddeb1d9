"""Building a dask array task by task, where its chunks do not lie over those of its source."""

import bisect
import functools
import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from .image import Array, ImageArray, Region
from .threads import single_threaded

Task = tuple[Any, ...]


def unique_name() -> str:
    return f"napari-kde-{uuid.uuid4().hex}"


class Graph:
    """Each task depends only on the source's chunks that it reads.

    Axes are arranged and restored within the tasks, so that a chunk costs the scheduler just one.
    """

    def __init__(self, *sources: ImageArray) -> None:
        self._sources = sources
        self._inputs = [
            [_Input(x) for x in (source.data, source.mask) if x is not None] for source in sources
        ]
        self._arrays = [each.array for each in itertools.chain(*self._inputs)]
        self.chunks = next((source.chunks for source in sources if source.lazy), ())
        self._name = unique_name()
        self._shared: dict[Any, Task] = {}
        self._chunks: dict[tuple[int, ...], Task] = {}

    def sources(self) -> dict[Any, Any]:
        """The tasks that make the sources' chunks."""
        return dict(HighLevelGraph.merge(*(x.dask for x in self._arrays)))

    def part(self, plane: tuple[int, ...], box: Region, source: int = 0) -> Task:
        """An argument for a task: that part of a source, as an `Image`."""
        image = self._sources[source]
        spans = image.by_axis((*(slice(k, k + 1) for k in plane), slice(None), *box))
        return (
            functools.partial(_as_image, image.channel_axis, image.stack_axes),
            *(each.gathered(spans) for each in self._inputs[source]),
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

    def array(self, like: ImageArray, dtype: np.dtype[Any]) -> Array:
        """The chunks, which must tile it, as an array with the axes of `like`."""
        starts = [sorted(set(each)) for each in zip(*self._chunks, strict=True)]
        shape = (*like.stack_shape, like.channels, *like.shape)
        chunks = [tuple(np.diff([*a, n]).tolist()) for a, n in zip(starts, shape, strict=True)]
        empty = ImageArray(
            np.empty((0,) * like.data.ndim, dtype), like.channel_axis, like.stack_axes
        )
        tasks = dict(self._shared)
        for corner, (make, *arguments) in self._chunks.items():
            place = like.by_axis([*map(bisect.bisect_left, starts, corner)])
            tasks[self._name, *place] = (functools.partial(_as_chunk, make, empty), *arguments)
        graph = HighLevelGraph.from_collections(self._name, tasks, self._arrays)
        return da.Array(graph, self._name, like.by_axis(chunks), meta=empty.data)


def _as_image(
    channel_axis: int | None,
    stack_axes: tuple[int, ...],
    data: np.ndarray,
    mask: np.ndarray | None = None,
) -> ImageArray:
    image = ImageArray(data, channel_axis, stack_axes, mask=mask)
    return image.part((0,) * len(stack_axes), image.whole)


def _as_chunk(make: Callable[..., np.ndarray], like: ImageArray, *arguments: Any) -> np.ndarray:
    with single_threaded():
        made = make(*arguments)
    return like.restored(np.array(made, like.data.dtype, copy=None, ndmin=len(like.stack_axes) + 4))


class _Overlap(NamedTuple):
    """Along one axis: each chunk that a span meets, what is wanted of it, and where that goes."""

    chunks: range
    taken: list[slice]
    put: list[slice]


class _Input:
    """An array in chunks. Its tasks share their overlaps, or a large graph is slow to collect."""

    def __init__(self, array: Array) -> None:
        self.array = da.from_array(array, name=False) if isinstance(array, np.ndarray) else array
        self._ends = [list(itertools.accumulate(each, initial=0)) for each in self.array.chunks]
        self._known: dict[tuple[int, int, int], _Overlap] = {}

    def gathered(self, spans: Sequence[slice]) -> Task:
        """The task that gives that part of it."""
        overlaps = [self._overlap(axis, span) for axis, span in enumerate(spans)]
        keys = itertools.product([self.array.name], *(each.chunks for each in overlaps))
        return (functools.partial(_join, overlaps), *keys)

    def _overlap(self, axis: int, span: slice) -> _Overlap:
        ends = self._ends[axis]
        start, stop, _ = span.indices(ends[-1])
        if (axis, start, stop) not in self._known:
            chunks = range(bisect.bisect_right(ends, start) - 1, bisect.bisect_left(ends, stop))
            parts = [(ends[k], max(start, ends[k]), min(stop, ends[k + 1])) for k in chunks]
            self._known[axis, start, stop] = _Overlap(
                chunks,
                [slice(a - origin, b - origin) for origin, a, b in parts],
                [slice(a - start, b - start) for _, a, b in parts],
            )
        return self._known[axis, start, stop]


def _join(overlaps: Sequence[_Overlap], *chunks: np.ndarray) -> np.ndarray:
    part = np.empty([each.put[-1].stop for each in overlaps], chunks[0].dtype)
    taken = itertools.product(*(each.taken for each in overlaps))
    put = itertools.product(*(each.put for each in overlaps))
    for chunk, source, target in zip(chunks, taken, put, strict=True):
        part[target] = chunk[source]
    return part
