"""Segmentation of layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeAlias

import numpy as np
from napari.layers import Image, Labels

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.progress import Progress
from ..compute.engine.options import Option
from ..compute.engine.options import Options
from ..compute.segmentation.tree import Merge
from . import axes
from . import provenance
from .layer_array import LayerArray
from .output_layers import image_like
from .output_layers import labels_like
from .output_layers import placed_by
from .output_layers import restore_dtype
from .output_layers import thinned
from .regrid import READ
from .regrid import read
from .regrid import reading
from .regrid import resample_onto
from .regrid import with_channels

_Sources: TypeAlias = Annotated[
    Image | Sequence[Image], Option("An Image layer, or several to be taken as channels.")
]


def _rgb(
    *,
    rgb: Annotated[
        bool | None,
        Option(
            "The channels are colours, so work in CIELAB. Automatically for RGB layers.",
            advanced=True,
        ),
    ] = None,
) -> None:
    """Declares `rgb` with the default that layers can give it."""


@dataclass(frozen=True, eq=False, repr=False)
class SegmentTree:
    """Every segmentation of a layer. Each method makes a new layer, with no new filtering."""

    _tree: compute.SegmentTree
    _view: LayerArray
    _sources: provenance.Code
    _channels: Sequence[str]
    options: Options

    def cut(self, merge: float = 1.0, progress: Progress = None) -> Labels:
        """The labels that `segment` gives for this `merge`, with a table of features."""
        used = self.options | {"merge": merge}
        metadata = provenance.record(provenance.call(segment, self._sources, **used), used)
        levels = self._levels(self._tree.cut(merge), progress)
        return labels_like(
            self._view, levels, "segments", features=self._features(merge), metadata=metadata
        )

    def classes(self, merge: float = 1.0, progress: Progress = None) -> Labels:
        """Labels in which separate regions of one mode share a number, such as all brown nuclei."""
        levels = self._levels(self._tree.classes(merge), progress)
        return labels_like(self._view, levels, "classes", metadata=self._record("classes", merge))

    def painted(self, merge: float = 1.0, progress: Progress = None) -> Image:
        """The image with each region painted in its mode. Several layers become a first axis."""
        view = self._view
        values = self._tree.painted(merge)
        metadata = self._record("painted", merge)
        if values.shape == view.data.shape:
            levels = thinned(restore_dtype(view, values, False), view.spatial_axes[-2:], progress)
            return image_like(view, levels, "modes", metadata=metadata)
        levels = thinned(
            np.moveaxis(values, -1, 0), [k + 1 for k in view.spatial_axes[-2:]], progress
        )
        matrix = axes.widened(view.to_world, range(1, values.ndim), values.ndim)
        place = placed_by(
            matrix, ("pixel", *view.layer.units), ("channel", *view.layer.axis_labels)
        )
        return image_like(
            view, levels, "modes", same_values=False, rgb=False, metadata=metadata, **place
        )

    def _record(self, method: str, merge: float) -> dict[str, Any]:
        tree = provenance.call(segment_tree, self._sources, **self.options)
        return provenance.record(f"{tree}.{method}({provenance.literal(merge)})", self.options)

    def _levels(self, labels: Array, progress: Progress) -> list[Array]:
        kept = self._view.drop_channel(range(self._view.layer.ndim))
        return thinned(
            labels, [kept.index(axis) for axis in self._view.spatial_axes[-2:]], progress
        )

    def _features(self, merge: float) -> dict[str, np.ndarray]:
        """Columns are named for axes by number, so that no text of the user's is in an export."""
        view, regions = self._view, self._tree.regions(merge)
        kept = view.drop_channel(range(view.layer.ndim))
        matrix = axes.block(view.to_world, kept)
        centroids = regions.centroids @ matrix[:-1, :-1].T + matrix[:-1, -1]
        spatial = (
            view.spatial_axes[-2:] if self.options.get("time_bandwidth") else view.spatial_axes
        )
        pixel = abs(np.linalg.det(replace(view, spatial_axes=spatial).in_space()))
        columns = {"index": np.arange(1, len(regions.sizes) + 1), "pixels": regions.sizes}
        columns[f"size ({view.layer.units[spatial[-1]]:~P}^{len(spatial)})"] = regions.sizes * pixel
        for k, axis in enumerate(kept):
            unit = view.layer.units[axis]
            columns[f"centroid {axis - view.layer.ndim} ({unit:~P})"] = centroids[:, k]
        for name, values in (("mean", regions.means), ("mode", regions.modes)):
            columns |= {
                f"{name} {channel}".strip(): values[:, k]
                for k, channel in enumerate(self._channels)
            }
        return columns


def _with_channels(layers: Any, options: Options) -> Options:
    """Where there are several layers, they are the channels."""
    first, *others = layers if isinstance(layers, Sequence) else [layers]
    return options if others else with_channels(first, options)


def _prepared(layers: Any, options: Options) -> tuple[LayerArray, Array, Options, Options]:
    """The first layer's view, the data and layout of them all, and compute's settled options."""
    first, *others = layers if isinstance(layers, Sequence) else [layers]
    timed = {"spatial_ndim": 3} if options.get("time_bandwidth") else {}
    view, rest = read(first, options | timed)
    view = view.chunked() if len(view.levels()) > 1 else view
    # A window's reach in time is given in frames, so frames need no spacing in a unit of length.
    layout = (replace(view, spatial_axes=view.spatial_axes[1:]) if timed else view).layout
    data, layout["stack_axes"] = view.data, view.stack_axes
    if timed:
        layout["spacing"] = (min(layout["spacing"]), *layout["spacing"])
    if others:
        if view.channel_axis is not None and not view.rgb:
            raise ValueError("Give several layers or a channel_axis, not both.")
        arrays = [data, *(resample_onto(LayerArray.of(other), view) for other in others)]
        data = np.concatenate(
            [x[..., None] if x.ndim == first.ndim else x for x in arrays], axis=-1
        )
        layout["channel_axis"] = first.ndim
    rest["rgb"] = view.rgb and not others if rest.get("rgb") is None else rest["rgb"]
    rest |= compute.settings(compute.segment_tree, data, **rest, **layout)
    return view, data, layout, rest


@reading(like=[compute.segment_tree, *READ, _rgb])
def segment_tree(layers: _Sources, **options: Any) -> SegmentTree:
    """Segment at every level of detail at once. See `segment`.

    Returns
    -------
    SegmentTree
        Its `cut(merge)`, `classes(merge)` and `painted(merge)` give layers at once.
    """
    options = _with_channels(layers, options)
    view, data, layout, rest = _prepared(layers, options)
    count = 1 if layout["channel_axis"] is None else data.shape[layout["channel_axis"]]
    numbered = [str(k) for k in range(count)] if count > 1 else [""]
    channels = ("red", "green", "blue") if rest["rgb"] else numbered
    used = {name: value for name, value in (options | rest).items() if name != "progress"}
    tree = compute.segment_tree(data, **rest, **layout)
    return SegmentTree(tree, view, provenance.Code(provenance.literal(layers)), channels, used)


@reading(like=[segment_tree])
def segment(layers: _Sources, *, merge: Merge = 1.0, **options: Any) -> Labels:
    """Divide an image into regions: whole objects, by default, with nothing to tune.

    Returns
    -------
    Labels
        From 1, and 0 only where data is missing. Its `features` hold each region's size, centroid,
        means and modes.
    """
    return segment_tree(layers, **options).cut(merge)


def _settings(layers: Any, **options: Any) -> Options:
    options = _with_channels(layers, options)
    return options | _prepared(layers, {k: x for k, x in options.items() if k != "merge"})[3]


vars(segment)["settings"] = vars(segment_tree)["settings"] = _settings
