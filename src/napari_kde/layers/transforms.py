"""Applying a registration: moving a layer, or resampling it."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.options import Option, Options
from ..compute.engine.progress import Progress
from . import axes, units
from .annotations import moved_annotations
from .geometry import data_to_world, geometry_of_matrix, submatrix, with_submatrix
from .layer_array import MAX_EAGER_PIXELS, LayerArray, layer_levels
from .multiscale import source_levels
from .operation import layer_operation
from .output_layers import (
    KeepDtype,
    made_while_computing,
    new_layer,
)
from .readers import ChannelAxis, read_channels
from .regrid import matching_level
from .user_warnings import warn_user
from .warping import (
    Fill,
    InterpolationOption,
    resolve_fill,
    same_kind,
    to_registration_world,
    warp,
    with_moved_centroids,
)

_AnyLayer: TypeAlias = Annotated[Layer, Option("A layer that lies on the moving image.")]
_Resampled: TypeAlias = Annotated[
    Image | Labels | Points | Shapes, Option("A layer that lies on the moving image.")
]
_Registration: TypeAlias = Annotated[compute.Registration, Option("What `register` returned.")]
_Onto: TypeAlias = Annotated[Image | Labels, Option("The fixed layer, whose grid the result has.")]


@layer_operation()
def transform(
    layer: _AnyLayer, registration: _Registration, *, channel_axis: ChannelAxis = None
) -> Layer:
    """A new layer with the same data, moved to where the registration puts it.

    It serves for Image, Labels, Points, Shapes and any other kind of layer. Labels are copied, so
    that painting on one does not change the other. The 2D view cannot show a volume that is rotated
    out of its planes, and no layer can show a deformation; use `resample` for those.
    """
    if registration.deformations:
        raise ValueError(
            "This registration bends the image, and napari can only place a layer by a matrix. "
            "Use resample(layer, registration, onto=fixed), which computes the bent layer."
        )
    _warn_if_unreliable(registration)
    spatial, conversion = _registered_axes(layer, registration, channel_axis)
    matrix = np.linalg.inv(conversion) @ registration.matrix @ conversion
    matrix = with_submatrix(np.eye(layer.ndim + 1), spatial, matrix)
    data, state, kind = layer.as_layer_data_tuple()
    state = dict(state) | {
        "affine": matrix @ layer.affine.affine_matrix,
        "name": f"{layer.name} registered",
        "visible": True,
    }
    if isinstance(layer, Labels):  # a store is wrapped in dask, which painting does not write to
        levels = [level.data.copy() for level in LayerArray.of(layer).levels()]
        moved = new_layer(Labels, levels, **state)
        return with_moved_centroids(moved, layer, [registration], spatial)
    if isinstance(layer, Image):
        return new_layer(Image, layer_levels(layer), **state)
    return Layer.create(data.copy() if isinstance(data, np.ndarray) else data, state, kind)


def _warn_if_unreliable(registration: compute.Registration) -> None:
    if not registration.reliable:
        warn_user(f"The registration that was applied is not reliable. {registration.reason}")


def _registered_axes(
    layer: Layer, registration: compute.Registration, channel_axis: int | None = None
) -> tuple[tuple[int, ...], np.ndarray]:
    """The axes that a registration moves, and the matrix from their units to its own."""
    if channel_axis is not None:
        channel_axis %= layer.ndim
    spatial = axes.spatial_axes(layer, registration.ndim, channel_axis)
    warn_user(axes.ambiguity(layer, registration.ndim, channel_axis))
    world_units = registration.units or units.common_units(layer, spatial)
    return spatial, units.conversion(layer, spatial, world_units, "the registration")


def _read_moving(
    layer: _Resampled, registration: _Registration, *, channel_axis: ChannelAxis = None
) -> tuple[LayerArray | Points | Shapes, compute.Registration]:
    if isinstance(layer, Points | Shapes):
        return layer, registration
    ndim: Any = registration.ndim
    return read_channels(layer, spatial_ndim=ndim, channel_axis=channel_axis), registration


@layer_operation(_read_moving, resolve=resolve_fill)
def resample(
    layer: LayerArray | Points | Shapes,
    registration: compute.Registration,
    *,
    onto: _Onto,
    interpolation: InterpolationOption = "linear",
    keep_dtype: KeepDtype = False,
    fill: Fill = None,
    progress: Progress = None,
) -> Layer:
    """A new layer on the fixed layer's grid, with the values that the registration puts there.

    A large result is lazy. Points and Shapes get their coordinates in the fixed layer's pixels, so
    that a file saved from them is registered too. Shapes that bend become polygons and paths.
    """
    _warn_if_unreliable(registration)
    if not isinstance(layer, LayerArray):
        return _resample_annotations(layer, registration, onto)
    layer.warn_if_ambiguous()
    same_axes = onto.ndim == layer.layer.ndim and not getattr(onto, "rgb", False)
    target = LayerArray.of(onto, registration.ndim, layer.layer_channel_axis if same_axes else None)
    planes = math.prod(layer.shape) // math.prod(layer.spatial_shape)
    large = planes * math.prod(target.spatial_shape) > MAX_EAGER_PIXELS
    lazy = large or layer.lazy or target.lazy or onto.multiscale

    def on_grid(grid: LayerArray, progress: Progress) -> Array:
        to_grid = np.linalg.inv(to_registration_world(grid, registration)) @ registration.transform
        source = matching_level(
            layer, lambda level: to_grid.matrix @ to_registration_world(level, registration)
        )
        to_grid @= to_registration_world(source, registration)
        source = source.chunked() if lazy else source
        return warp(source, to_grid, grid.spatial_shape, interpolation, keep_dtype, fill, progress)

    geometry = _resampled_geometry(layer.layer, layer.spatial_axes, target)
    grids = source_levels(target.chunked() if lazy else target)
    return made_while_computing(
        lambda report: [on_grid(grid, report) for grid in grids],
        lambda levels, visible: same_kind(
            layer, levels, "registered", geometry, [registration], visible
        ),
        layer.result_shape(target.spatial_shape),
        progress,
    )


def _resample_annotations(
    layer: Points | Shapes, registration: compute.Registration, onto: Image | Labels
) -> Layer:
    spatial, conversion = _registered_axes(layer, registration)
    target = LayerArray.of(onto, registration.ndim)
    to_world = conversion @ submatrix(data_to_world(layer), spatial)
    to_grid = (
        np.linalg.inv(to_registration_world(target, registration))
        @ registration.transform
        @ to_world
    )
    return moved_annotations(layer, to_grid, spatial, _resampled_geometry(layer, spatial, target))


def _resampled_geometry(layer: Layer, spatial_axes: Sequence[int], target: LayerArray) -> Options:
    """The target's geometry along the layer's spatial axes, and the layer's along any others."""
    if layer.ndim == target.layer.ndim == len(spatial_axes):
        return target.geometry
    spatial = submatrix(target.to_world, target.spatial_axes)
    matrix = with_submatrix(data_to_world(layer), spatial_axes, spatial)
    axis_units = list(layer.units)
    for axis, target_axis in zip(spatial_axes, target.spatial_axes, strict=True):
        axis_units[axis] = target.layer.units[target_axis]
    return geometry_of_matrix(matrix, tuple(axis_units), layer.axis_labels)


@layer_operation()
def apply_registration(
    layer: _AnyLayer,
    registration: _Registration,
    *,
    onto: _Onto,
    on_grid: Annotated[
        bool,
        Option(
            "Resample the layer onto the fixed layer's grid. Otherwise it keeps its pixels and is "
            "only moved in the viewer, so that napari's File menu saves it unregistered.",
            label="On the fixed layer's grid",
        ),
    ] = True,
    keep_dtype: KeepDtype = False,
    channel_axis: ChannelAxis = None,
    progress: Progress = None,
) -> Layer:
    """What the Register widget adds: `resample`, or `transform` if that is asked for and can show.

    A volume is always resampled, because the 2D view cannot show one that is rotated out of plane.
    So are Points and Shapes, because napari saves their coordinates without their transform.
    """
    resampled = on_grid or registration.ndim == 3 or bool(registration.deformations)
    if isinstance(layer, Points | Shapes) or (resampled and isinstance(layer, Image | Labels)):
        return resample(
            layer,
            registration,
            onto=onto,
            keep_dtype=keep_dtype,
            channel_axis=channel_axis,
            progress=progress,
        )
    return transform(layer, registration, channel_axis=channel_axis)
