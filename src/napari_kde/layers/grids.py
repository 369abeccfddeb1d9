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
from ..compute.engine.image import Array, as_array
from ..compute.engine.options import Option, operation
from . import axes
from .view import View

MaskLayer: TypeAlias = Annotated[
    Labels | Shapes | None, Option("Only pixels under these labels or shapes count.", advanced=True)
]


def between(layer: Layer, placed: np.ndarray, target: View) -> np.ndarray:
    """From what `placed` takes to the layer's world, to the target's indices on shared axes."""
    ndim = target.layer.ndim
    if layer.ndim > ndim:
        raise ValueError(
            f"Layer {layer.name!r} has more axes than {target.layer.name!r}, so it cannot be laid "
            "on it. Take a plane of it, or swap the two."
        )
    shared = range(ndim - layer.ndim, ndim)
    units = [target.layer.units[k] for k in shared]
    convert = axes.conversion(layer, range(layer.ndim), units, repr(target.layer.name))
    return np.linalg.inv(axes.block(target.to_world, shared)) @ convert @ placed


def nearest_level(view: View, matrix_of: Any) -> View:
    """The coarsest level whose pixels, by `matrix_of(level)`, are no larger than the target's."""
    fine = [x for x in view.levels() if abs(np.linalg.det(matrix_of(x)[-3:-1, -3:-1])) < 1.1]
    return fine[-1] if fine else view


def laid_on(view: View, target: View, interpolation: Any = "linear") -> Array:
    """The view's data along the target's layer axes, with any RGB channels last."""
    view = nearest_level(view, lambda each: between(each.layer, each.to_world, target))
    ndim, matrix = view.layer.ndim, between(view.layer, view.to_world, target)
    shape = list(target.shape[-ndim:])
    if view.channel_axis is not None and not view.rgb:  # channels stay as they are
        shape[view.channel_axis] = view.shape[view.channel_axis]
        matrix[view.channel_axis] = np.eye(ndim + 1)[view.channel_axis]
    differs = np.abs(matrix - np.eye(ndim + 1))[:-1] * [*view.shape, 1] > 1e-4
    moved = differs.any(axis=1) | differs[:, :-1].any(axis=0) | np.not_equal(shape, view.shape)

    data = view.chunked().data if target.lazy else view.data
    # Axes of planes are only picked from, however many there are.
    for axis in np.flatnonzero(moved[:-2]).tolist():
        if (
            np.count_nonzero(differs[axis, :-1]) + np.count_nonzero(differs[:, axis])
            == 2 * differs[axis, axis]
        ):
            at = (np.arange(shape[axis]) - matrix[axis, -1]) / matrix[axis, axis]
            if (
                np.allclose(at, at.round(), atol=1e-4)
                and 0 <= at.round().min() <= at.round().max() < data.shape[axis]
            ):
                data, moved[axis] = np.take(data, at.round().astype(int), axis), False
    if moved.any():
        moved[-2:] = True
        spatial = np.flatnonzero(moved).tolist()
        data = compute.resample(
            data,
            axes.block(matrix, spatial),
            shape=tuple(shape[k] for k in spatial),
            interpolation=interpolation,
            channel_axis=ndim if view.rgb else None,
            stack_axes=np.flatnonzero(~moved).tolist(),
        )
    return np.broadcast_to(data, (*target.shape[:-ndim], *data.shape))


def masked(view: View, mask: Any) -> View:
    """The view with a mask, from Labels, from Shapes, or from an array like the layer's data."""
    if mask is None:
        return view
    if isinstance(mask, Shapes):
        counts = _drawn(mask, view)
    elif isinstance(mask, Layer):
        counts = laid_on(View.of(mask), view, "nearest") != 0
    else:
        counts = as_array(mask, "mask")
        finest = np.shape(view.layer.data[0] if view.layer.multiscale else view.layer.data)[
            : view.layer.ndim
        ]
        if counts.shape not in (finest, finest[-counts.ndim :]):
            raise ValueError(
                f"mask has shape {counts.shape}; it must be a layer, or an array of shape {finest}."
            )
        own = replace(
            view,
            data=np.broadcast_to(counts != 0, finest),
            channel_axis=None,
            to_layer=np.eye(len(finest) + 1),
            level=0,
        )
        counts = laid_on(own, view, "nearest")
    if view.channel_axis is not None and not view.rgb:
        counts = counts.any(axis=view.channel_axis)
    return replace(view, mask=counts)


def _drawn(shapes: Shapes, view: View) -> Array:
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
    shape = view.shape[-shapes.ndim :]
    if view.lazy:
        drawn = da.map_blocks(
            lambda block_info: _fill(outlines, block_info[None]["array-location"]),
            chunks=view.data.chunks[: view.layer.ndim][-shapes.ndim :],
            meta=np.empty((0,) * len(shape), bool),
        )
    else:
        drawn = _fill(outlines, [(0, n) for n in shape])
    return np.broadcast_to(drawn, view.shape)


def _fill(outlines: Sequence[np.ndarray], box: Sequence[tuple[int, int]]) -> np.ndarray:
    start, stop = np.transpose(box)
    filled = np.zeros(stop - start, bool)
    for outline in outlines:
        plane = np.round(outline[0, :-2]).astype(int) - start[:-2]
        if np.all((plane >= 0) & (plane < filled.shape[:-2])):
            filled[*plane][draw.polygon(*(outline[:, -2:] - start[-2:]).T, filled.shape[-2:])] = (
                True
            )
    return filled


def read(layer: Layer, options: dict[str, Any]) -> tuple[View, dict[str, Any]]:
    """The view that a call's options ask for, and the options that are left for compute."""
    rest = dict(options)
    own = {name: rest.pop(name, None) for name in ("spatial_ndim", "channel_axis", "level")}
    return masked(View.of(layer, **own), rest.pop("mask", None)), rest


def _options(*, mask: MaskLayer = None) -> None:
    """Declares `mask` for the functions that call `read`."""


reading = functools.partial(operation, without=("spacing", "stack_axes"))
READ = (View.of, _options)
