"""The merge tree of an image's regions, which can be cut at any level without filtering again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np

from ..common.components import sum_by_group
from ..common.measurements import Measurements
from ..engine.arrays import Array
from ..engine.image import ImageArray, Plane
from ..engine.operation import operation
from ..engine.options import Option
from .clustering import cluster_modes
from .features import FeatureSpace
from .hierarchy import Hierarchy
from .merging import absorb_small
from .region_graph import contract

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
    measurements: Measurements  # all that `measure` gives, with lengths in the finest pixels


@dataclass(frozen=True, eq=False, repr=False)
class SegmentTree:
    """Every segmentation of one image, from the finest to a single region.

    Its images are lazy if the source was, and never read the source again.
    """

    _image: ImageArray
    _spaces: Mapping[Plane, FeatureSpace]
    _hierarchy: Hierarchy
    _min_size: int

    def __repr__(self) -> str:
        return f"<SegmentTree of {len(self._hierarchy.leaves.sizes):,} finest regions>"

    @operation
    def cut(self, merge: Merge = 1.0) -> Array:
        """The labels that `segment` gives for this `merge`."""
        return self._hierarchy.label_map.paint(self._image, self._groups(merge) + 1)

    @operation
    def regions(self, merge: Merge = 1.0) -> Regions:
        """The size, centroid, mean and mode of each region of that cut."""
        image = self._image
        groups = self._groups(merge)
        stats = self._hierarchy.stats.grouped(groups)
        planes = self._hierarchy.label_map.relabeled(groups).planes()
        centroids = np.hstack([planes, stats.centroids[:, 3 - image.ndim :]])
        centroids = centroids[:, np.argsort(image.stack_axes + image.spatial_axes)]
        modes = self._modes(groups, FeatureSpace.restore)
        to_world = np.diag(image.spacing[3 - image.ndim :])
        measured = Measurements(np.arange(1, len(modes) + 1), planes, stats, to_world)
        return Regions(measured.pixels, centroids, measured.means, modes, measured)

    @operation
    def painted(self, merge: Merge = 1.0) -> Array:
        """The image with each region painted in its mode, and NaN where it is missing."""
        groups = self._groups(merge)
        colors = self._modes(groups, FeatureSpace.restore).astype(self._image.dtype)
        return self._hierarchy.label_map.paint(self._image, colors[groups], np.nan)

    @operation
    def classes(self, merge: Merge = 1.0) -> Array:
        """Labels in which separate regions of one mode share a number, such as all brown nuclei."""
        groups = self._groups(merge)
        sizes = sum_by_group(self._hierarchy.leaves.sizes, groups)
        bandwidths = np.median([space.bandwidths for space in self._spaces.values()], axis=0)
        classes = cluster_modes(self._modes(groups, FeatureSpace.unscaled) / bandwidths, sizes)
        return self._hierarchy.label_map.paint(self._image, classes[groups] + 1)

    def _groups(self, merge: float) -> np.ndarray:
        """The region, from 0, that each leaf belongs to."""
        leaves = self._hierarchy.leaves
        groups = self._hierarchy.merges.groups_below(merge, len(leaves.sizes))
        return absorb_small(contract(leaves, groups), self._min_size)[groups]

    def _modes(
        self, groups: np.ndarray, convert: Callable[[FeatureSpace, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The mode of each region's largest leaf, converted from its plane's feature space."""
        leaves = self._hierarchy.leaves
        order = np.lexsort((-leaves.sizes, groups))
        largest = order[np.unique(groups[order], return_index=True)[1]]
        modes = leaves.modes[largest] / leaves.sizes[largest, None]
        # Regions are numbered plane by plane.
        planes = self._hierarchy.label_map.planes()[largest]
        planes, starts = np.unique(planes, axis=0, return_index=True)
        for plane, rows in zip(planes.tolist(), np.split(modes, starts[1:]), strict=False):
            rows[:] = convert(self._spaces[tuple(plane)], rows)
        return modes
