"""Bringing one layer onto another's grid, where they meet in the world: as values, or as a mask."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeAlias

import dask.array as da
import numpy as np
from napari.layers import Labels, Layer, Shapes
from skimage import draw

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.arrays import as_array
from ..compute.engine.options import Option
from ..compute.engine.operation import operation
from . import axes
from .layer_array import LayerArray

MaskLayer: TypeAlias = Annotated[
    Labels | Shapes | None, Option("Only pixels under these labels or shapes count.", advanced=True)
]


def shared_axes(layer: Layer, target: LayerArray) -> list[int]:
    """The target's axes that the layer's meet: the last, but for channels if the layer has none."""
    every = list(range(target.layer.ndim))
    if layer.ndim > len(every):
        raise ValueError(
            f"Layer {layer.name!r} has more axes than {target.layer.name!r}, so it cannot be laid "
            "on it. Take a plane of it, or swap the two."
        )
    return every if layer.ndim == len(every) else target.drop_channel(every)[-layer.ndim :]


def between(layer: Layer, placed: np.ndarray, target: LayerArray) -> np.ndarray:
    """From what `placed` takes to the layer's world, to the target's indices on shared axes."""
    shared = shared_axes(layer, target)
    units = [target.layer.units[k] for k in shared]
    convert = axes.conversion(layer, range(layer.ndim), units, repr(target.layer.name))
    return np.linalg.inv(axes.block(target.to_world, shared)) @ convert @ placed


def nearest_level(view: LayerArray, matrix_of: Any) -> LayerArray:
    """The coarsest level whose pixels, by `matrix_of(level)`, are no larger than the target's."""
    fine = [x for x in view.levels() if abs(np.linalg.det(matrix_of(x)[-3:-1, -3:-1])) < 1.1]
    return fine[-1] if fine else view


def _spread(data: Array, shared: Sequence[int], target: LayerArray) -> Array:
    """An array on the shared axes, repeated along the target's others."""
    lacking = [k for k in range(target.layer.ndim) if k not in shared]
    data = np.expand_dims(data, tuple(lacking))
    return np.broadcast_to(
        data, [target.shape[k] if k in lacking else n for k, n in enumerate(data.shape)]
    )


def resample_onto(view: LayerArray, target: LayerArray, interpolation: Any = "linear") -> Array:
    """The view's data along the target's layer axes, with any RGB channels last."""
    view = nearest_level(view, lambda each: between(each.layer, each.to_world, target))
    ndim, matrix = view.layer.ndim, between(view.layer, view.to_world, target)
    shared = shared_axes(view.layer, target)
    shape = [target.shape[k] for k in shared]
    if view.channel_axis is not None and not view.rgb:  # channels stay as they are
        shape[view.channel_axis] = view.shape[view.channel_axis]
        matrix[view.channel_axis] = np.eye(ndim + 1)[view.channel_axis]
    differs = np.abs(matrix - np.eye(ndim + 1))[:-1] * [*view.shape, 1] > 1e-4
    moved = differs.any(axis=1) | differs[:, :-1].any(axis=0) | np.not_equal(shape, view.shape)
    mixed = differs[:, :-1] & ~np.eye(ndim, dtype=bool)
    in_plane = np.isin(shared, target.spatial_axes[-2:])

    data = view.chunked().data if target.lazy else view.data
    # Axes of planes are only picked from, where that is exact, however many there are.
    for axis in np.flatnonzero(moved & ~in_plane & ~(mixed | mixed.T).any(axis=0)).tolist():
        at = (np.arange(shape[axis]) - matrix[axis, -1]) / matrix[axis, axis]
        picked = at.round().astype(int)
        if (
            np.allclose(at, picked, atol=1e-4)
            and 0 <= picked.min() <= picked.max() < data.shape[axis]
        ):
            data, moved[axis] = np.take(data, picked, axis), False
    if moved.any():
        spatial = np.flatnonzero(moved | in_plane).tolist()
        if len(spatial) > 3:
            raise ValueError(
                f"Layers {view.layer.name!r} and {target.layer.name!r} differ along more than one "
                f"axis of planes: their shapes are {view.shape} and {target.shape}."
            )
        data = compute.resample(
            data,
            axes.block(matrix, spatial),
            shape=tuple(shape[k] for k in spatial),
            interpolation=interpolation,
            channel_axis=ndim if view.rgb else None,
            stack_axes=[k for k in range(ndim) if k not in spatial],
        )
    return _spread(data, shared, target)


def array_on_layer(array: Any, view: LayerArray, name: str) -> LayerArray:
    """An array on the finest level of the view's layer, as a view that can be laid on any other."""
    array, finest = as_array(array, name), LayerArray.of(view.layer)
    bare = view.drop_channel(range(view.layer.ndim))
    for shared in (range(view.layer.ndim), bare[-array.ndim :]):
        if array.shape == tuple(finest.shape[k] for k in shared):
            return replace(finest, data=_spread(array, shared, finest), channel_axis=None, level=0)
    if array.shape[:-1] == finest.shape:
        return replace(finest, data=array, channel_axis=view.layer.ndim, level=0)
    raise ValueError(
        f"{name} has shape {array.shape}; it must be a layer, or an array of shape {finest.shape}."
    )


def masked(view: LayerArray, mask: Any) -> LayerArray:
    """The view with a mask, from Labels, from Shapes, or from an array like the layer's data."""
    if mask is None:
        return view
    if isinstance(mask, Shapes):
        counts = _drawn(mask, view)
    else:
        own = LayerArray.of(mask) if isinstance(mask, Layer) else array_on_layer(mask, view, "mask")
        counts = resample_onto(own, view, "nearest") != 0
    if view.channel_axis is not None and not view.rgb:
        counts = counts.any(axis=view.channel_axis)
    return replace(view, mask=counts)


def _drawn(shapes: Shapes, view: LayerArray) -> Array:
    """The insides of closed shapes. One that has an axis of planes covers only its own plane."""
    matrix, outlines = between(shapes, axes.to_world(shapes), view), []
    for vertices, kind in zip(shapes.data, shapes.shape_type, strict=True):
        if kind == "ellipse":  # its data is the box around it
            turns = np.linspace(0, 2 * np.pi, 128, endpoint=False)[:, None]
            across, down = (vertices[1] - vertices[0]) / 2, (vertices[3] - vertices[0]) / 2
            vertices = vertices.mean(axis=0) + np.cos(turns) * across + np.sin(turns) * down
        if kind not in ("line", "path"):
            outlines.append(vertices @ matrix[:-1, :-1].T + matrix[:-1, -1])
    if not outlines:
        raise ValueError(f"Layer {shapes.name!r} has no closed shape to use as a mask.")
    if any(np.ptp(each[:, :-2], axis=0).max(initial=0) > 1e-3 for each in outlines):
        raise ValueError(f"The shapes of {shapes.name!r} must lie in planes of the last two axes.")
    shared = shared_axes(shapes, view)
    shape = [view.shape[k] for k in shared]
    if view.lazy:
        drawn = da.map_blocks(
            lambda block_info: _fill(outlines, block_info[None]["array-location"]),
            chunks=tuple(view.data.chunks[k] for k in shared),
            meta=np.empty((0,) * len(shape), bool),
        )
    else:
        drawn = _fill(outlines, [(0, n) for n in shape])
    return _spread(drawn, shared, view)


def _fill(outlines: Sequence[np.ndarray], box: Sequence[tuple[int, int]]) -> np.ndarray:
    start, stop = np.transpose(box)
    filled = np.zeros(stop - start, bool)
    for outline in outlines:
        plane = np.round(outline[0, :-2]).astype(int) - start[:-2]
        if np.all((plane >= 0) & (plane < filled.shape[:-2])):
            inside = draw.polygon(*(outline[:, -2:] - start[-2:]).T, filled.shape[-2:])
            filled[*plane][inside] = True
    return filled


def read(layer: Layer, options: dict[str, Any]) -> tuple[LayerArray, dict[str, Any]]:
    """The view that a call's options ask for, and the options that are left for compute."""
    rest = dict(options)
    own = {name: rest.pop(name, None) for name in ("spatial_ndim", "channel_axis", "level")}
    return masked(LayerArray.of(layer, **own), rest.pop("mask", None)), rest


def with_channels(layer: Layer, options: dict[str, Any]) -> dict[str, Any]:
    """The options with `channel_axis` filled in, if an axis of planes is labelled as channels."""
    if options.get("channel_axis") is None:
        view = LayerArray.of(layer, spatial_ndim=options.get("spatial_ndim"))
        for axis in () if view.rgb else view.stack_axes:
            if axes.role(layer, axis) == "channel" and view.shape[axis] > 1:
                return options | {"channel_axis": axis}
    return options


def _options(*, mask: MaskLayer = None) -> None:
    """Declares `mask` for the functions that call `read`."""


reading = functools.partial(operation, without=("spacing", "stack_axes"))
READ = (LayerArray.of, _options)
