"""The merge tree of an image's regions, which can be cut at any level without filtering again."""

import functools
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np

from ..engine.arrays import Array
from ..engine.execute import assemble_blocks
from ..engine.image import ImageArray
from ..engine.operation import operation
from ..engine.options import Option
from ..engine.tasks import BlockTask
from .clustering import cluster_modes
from .hierarchy import Hierarchy
from .merging import absorb_small
from .region_graph import connected_components, contract, sum_by_group
from .superpixels import BlockLabeler, BlockLabels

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

    _image: ImageArray
    _linker: BlockLabeler
    _joined: Hierarchy
    _min_size: int

    def __repr__(self) -> str:
        return f"<SegmentTree of {len(self._joined.sums):,} finest regions>"

    @operation
    def cut(self, merge: Merge = 1.0) -> Array:
        """The labels that `segment` gives for this `merge`."""
        return self._paint(self._groups(merge) + 1, 0)

    @operation
    def regions(self, merge: Merge = 1.0) -> Regions:
        """The size, centroid, mean and mode of each region of that cut."""
        groups, image, leaves = self._groups(merge), self._image, self._joined.leaves
        count = int(groups.max(initial=-1)) + 1
        sizes = sum_by_group(leaves.sizes, groups, count)
        means = sum_by_group(self._joined.sums, groups, count) / sizes[:, None]
        planes = np.zeros((count, len(image.stack_axes)))
        for patch, own in self._joined.patches:
            planes[groups[own]] = patch.block.plane
        centroids = np.hstack([planes, means[:, 3 - image.ndim : 3]])
        centroids = centroids[:, np.argsort(image.stack_axes + image.spatial_axes)]
        return Regions(sizes.astype(np.int64), centroids, means[:, 3:], self._colours(groups))

    @operation
    def painted(self, merge: Merge = 1.0) -> Array:
        """The image with each region painted in its mode, and NaN where it is missing."""
        groups = self._groups(merge)
        return self._paint(self._colours(groups)[groups].astype(self._image.dtype), np.nan)

    @operation
    def classes(self, merge: Merge = 1.0) -> Array:
        """Labels in which separate regions of one mode share a number, such as all brown nuclei."""
        groups = self._groups(merge)
        sizes = np.bincount(groups, self._joined.leaves.sizes)
        return self._paint(cluster_modes(self._modes(groups), sizes)[groups] + 1, 0)

    def _groups(self, merge: float) -> np.ndarray:
        """The region, from 0, that each leaf belongs to."""
        leaves, merges = self._joined.leaves, self._joined.merges
        groups = connected_components(
            len(leaves.sizes), merges.pairs[: np.searchsorted(merges.levels, merge)]
        )
        return absorb_small(contract(leaves, groups), self._min_size)[groups]

    def _modes(self, groups: np.ndarray) -> np.ndarray:
        """The mode of each region's largest leaf, in bandwidths."""
        leaves = self._joined.leaves
        order = np.lexsort((-leaves.sizes, groups))
        largest = order[np.unique(groups[order], return_index=True)[1]]
        return leaves.modes[largest] / leaves.sizes[largest, None]

    def _colours(self, groups: np.ndarray) -> np.ndarray:
        units = self._linker.climb.normalization
        return self._linker.space.restore(
            self._modes(groups) * units.bandwidth / units.scale + units.offset
        )

    def _paint(self, table: np.ndarray, missing: float) -> Array:
        """An image of each leaf's row of the table. A second axis of the table is channels."""
        like = self._image if table.ndim == 2 else self._image.without_channels()
        table = table.reshape(len(table), like.channels)
        last = np.full((1, like.channels), missing, table.dtype)
        tasks = (
            BlockTask(
                patch.block.plane,
                patch.block.core,
                functools.partial(_look_up, patch, np.vstack([table[own], last]).T),
            )
            for patch, own in self._joined.patches
        )
        return assemble_blocks(like.template(table.dtype), tasks, lazy=self._image.lazy)


def _look_up(patch: BlockLabels, table: np.ndarray) -> np.ndarray:
    return table.take(patch.regions(), axis=1)
