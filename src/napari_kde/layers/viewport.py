"""What a viewer shows of a layer, in the layer's own indices."""

import math
from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from . import axes
from .layer_array import LayerArray


def index_at(
    viewer: ViewerModel, layer: Layer, world: Sequence[float], level: int | None = None
) -> list[int]:
    """The pixel at a point of the viewer's world. It may lie outside the layer."""
    own = np.array([*world[-layer.ndim :], 1.0])
    if (units := viewer.layers.units) is not None:
        own /= axes.conversion(
            layer, range(layer.ndim), units[-layer.ndim :], "the viewer"
        ).diagonal()
    return (
        np.rint(np.linalg.solve(LayerArray.of(layer, level=level).to_world, own)[:-1])
        .astype(int)
        .tolist()
    )


def current_plane(viewer: ViewerModel, layer: Layer, level: int | None = None) -> list[int]:
    """The index along each axis that the sliders are at, or the nearest that the layer has."""
    index = index_at(viewer, layer, viewer.dims.point, level)
    return np.clip(index, 0, np.array(LayerArray.of(layer, level=level).shape) - 1).tolist()


def displayed_axes(viewer: ViewerModel, layer: Layer) -> list[int]:
    lacking = viewer.dims.ndim - layer.ndim
    own = [axis - lacking for axis in viewer.dims.order if axis >= lacking]
    return own[-viewer.dims.ndisplay :]


def current_slice(
    viewer: ViewerModel, layer: Layer, level: int | None = None
) -> tuple[int | slice, ...]:
    """The whole of the displayed axes, at the sliders' place on the others."""
    shown = displayed_axes(viewer, layer)
    return tuple(
        slice(None) if axis in shown else k
        for axis, k in enumerate(current_plane(viewer, layer, level))
    )


def visible_region(
    viewer: ViewerModel, layer: Layer, level: int | None = None, most: float = math.inf
) -> tuple[int | slice, ...]:
    """The part of that slice on the canvas, or the middle of it if that has over `most` pixels."""
    region, shown = list(current_slice(viewer, layer, level)), displayed_axes(viewer, layer)
    shape = np.array(LayerArray.of(layer, level=level).shape)
    ratio = shape / LayerArray.of(layer, level=layer.data_level).shape
    start = np.clip(layer.corner_pixels[0] * ratio, 0, shape - 1)[shown]
    stop = np.clip((layer.corner_pixels[1] + 1) * ratio, 1, shape)[shown]
    if viewer.dims.ndisplay == 3:
        start, stop = 0 * start, shape[shown]
    sides = np.maximum(
        (stop - start) * min((most / np.prod(stop - start)) ** (1 / len(shown)), 1), 1
    )
    for axis, middle, side in zip(shown, (start + stop) / 2, sides, strict=True):
        region[axis] = slice(
            int(middle - side / 2), max(int(middle + side / 2), int(middle - side / 2) + 1)
        )
    return tuple(region)
