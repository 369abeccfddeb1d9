"""The merge tree of an image's regions, which can be cut at any level without filtering again."""

import uuid
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np

from ..engine.image import Array, Image
from ..engine.options import Option, operation
from ..engine.threads import run
from .classes import classes_of
from .fragments import Linker, Patch
from .graph import add_up, connect, contract
from .joining import Joined
from .merging import absorb_small

Merge: TypeAlias = Annotated[
    float, Option("Higher gives fewer, larger regions. 0 merges none.", at_least=0)
]


@dataclass(frozen=True, eq=False)
class Regions:
    """Measurements with one row for each label, from 1."""

    sizes: np.ndarray  # in pixels
    centroids: np.ndarray  # (region, axis), in pixels, over the axes of the labels
    means: np.ndarray  # (region, channel), in the image's units
    modes: np.ndarray  # the same, of the mode that most of its pixels climb to


@dataclass(frozen=True, eq=False, repr=False)
class SegmentTree:
    """Every segmentation of one image, from the finest to a single region.

    Images come out lazy if the source was, and never need the source again.
    """

    _image: Image
    _linker: Linker
    _joined: Joined
    _min_size: int

    def __repr__(self) -> str:
        return f"<SegmentTree of {len(self._joined.sums):,} finest regions>"

    @operation()
    def cut(self, merge: Merge = 1.0) -> Array:
        """The labels that `segment` gives for this `merge`."""
        return self._paint(self._groups(merge) + 1, 0)

    @operation()
    def regions(self, merge: Merge = 1.0) -> Regions:
        """The size, centroid, mean and mode of each region of that cut."""
        groups, image, leaves = self._groups(merge), self._image, self._joined.leaves
        count = int(groups.max(initial=-1)) + 1
        sizes = add_up(leaves.sizes, groups, count)
        means = add_up(self._joined.sums, groups, count) / sizes[:, None]
        planes = np.zeros((count, len(image.stack_axes)))
        for patch, own in self._joined.patches:
            planes[groups[own]] = patch.block.plane
        centroids = np.hstack([planes, means[:, 3 - image.ndim : 3]])
        centroids = centroids[:, np.argsort(image.stack_axes + image.spatial_axes)]
        return Regions(sizes.astype(np.int64), centroids, means[:, 3:], self._colours(groups))

    @operation()
    def painted(self, merge: Merge = 1.0) -> Array:
        """The image with each region painted in its mode, and NaN where it is missing."""
        groups = self._groups(merge)
        return self._paint(self._colours(groups)[groups].astype(self._image.dtype), np.nan)

    @operation()
    def classes(self, merge: Merge = 1.0) -> Array:
        """Labels in which separate regions of one mode share a number, such as all brown nuclei."""
        groups = self._groups(merge)
        sizes = np.bincount(groups, self._joined.leaves.sizes)
        return self._paint(classes_of(self._modes(groups), sizes)[groups] + 1, 0)

    def _groups(self, merge: float) -> np.ndarray:
        """The region, from 0, that each leaf belongs to."""
        leaves, merges = self._joined.leaves, self._joined.merges
        groups = connect(len(leaves.sizes), merges.pairs[: np.searchsorted(merges.levels, merge)])
        return absorb_small(contract(leaves, groups), self._min_size)[groups]

    def _modes(self, groups: np.ndarray) -> np.ndarray:
        """The mode of each region's largest leaf, in bandwidths."""
        leaves = self._joined.leaves
        order = np.lexsort((-leaves.sizes, groups))
        largest = order[np.unique(groups[order], return_index=True)[1]]
        return leaves.modes[largest] / leaves.sizes[largest, None]

    def _colours(self, groups: np.ndarray) -> np.ndarray:
        units = self._linker.climb.units
        return self._linker.space.restore(
            self._modes(groups) * units.bandwidth / units.scale + units.offset
        )

    def _paint(self, table: np.ndarray, missing: float) -> Array:
        """An image of each leaf's row of the table. A second axis of the table is channels."""
        image, last = self._image, np.full((1, *table.shape[1:]), missing, table.dtype)
        tasks = [(patch, np.concatenate([table[own], last])) for patch, own in self._joined.patches]
        if image.lazy:
            painted = _lazily(tasks, len(image.stack_axes))
        else:
            painted = np.empty(image.stack_shape + image.shape + table.shape[1:], table.dtype)

            def work(task: tuple[Patch, np.ndarray]) -> None:
                painted[*task[0].block.plane, *task[0].block.core] = _look_up(*task)

            run(work, tasks)
        painted = painted[(slice(None),) * len(image.stack_axes) + (0,) * (3 - image.ndim)]
        axes = image.stack_axes + image.spatial_axes
        if table.ndim == 2 and image.channel_axis is not None:
            axes += (image.channel_axis,)
        elif table.ndim == 2:
            painted = painted[..., 0]
        return painted.transpose(np.argsort(axes).tolist())


def _look_up(patch: Patch, table: np.ndarray, stack_ndim: int = 0) -> np.ndarray:
    return table.take(patch.regions(), axis=0)[(None,) * stack_ndim]


def _lazily(tasks: list[tuple[Patch, np.ndarray]], stack_ndim: int) -> Array:
    """A dask array with one chunk for each patch. They come in the order of the chunks."""
    import dask.array as da

    blocks, table = [patch.block for patch, _ in tasks], tasks[0][1]
    chunks = [(1,) * (last + 1) for last in blocks[-1].plane]
    for axis in range(3):
        chunks.append(tuple(dict((b.core[axis].start, b.shape[axis]) for b in blocks).values()))
    chunks += [(n,) for n in table.shape[1:]]
    name = f"segments-{uuid.uuid4().hex}"
    places = np.ndindex(*map(len, chunks))
    graph = {
        (name, *at): (_look_up, *task, stack_ndim) for at, task in zip(places, tasks, strict=True)
    }
    return da.Array(graph, name, tuple(chunks), meta=np.empty((0,) * len(chunks), table.dtype))
