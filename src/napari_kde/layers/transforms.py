"""Applying a registration: moving a layer, resampling it, or correcting the drift of a series."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeAlias

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.image import as_option
from ..compute.engine.options import Option, Options, PerChannel
from ..compute.engine.progress import Progress
from ..compute.engine.sampling import background_value
from ..compute.registration.resample import Interpolation
from ..compute.registration.transform import Transform
from . import axes, units
from .annotations import moved_annotations
from .geometry import data_to_world, geometry_of_matrix, map_points, submatrix, with_submatrix
from .layer_array import MAX_EAGER_PIXELS, LayerArray, layer_levels, warn_user
from .multiscale import source_levels
from .operation import layer_operation
from .output_layers import (
    KeepDtype,
    image_like,
    is_8_bit_rgb,
    new_layer,
    restore_dtype,
    with_alpha,
)
from .readers import ChannelAxis, read_channels, read_series
from .regrid import matching_level

_AnyLayer: TypeAlias = Annotated[Layer, Option("A layer that lies on the moving image.")]
_Raster: TypeAlias = Annotated[Image | Labels, Option("An Image or Labels layer.")]
_Resampled: TypeAlias = Annotated[
    Image | Labels | Points | Shapes, Option("A layer that lies on the moving image.")
]
_Registration: TypeAlias = Annotated[compute.Registration, Option("What `register` returned.")]
_Onto: TypeAlias = Annotated[Image | Labels, Option("The fixed layer, whose grid the result has.")]
_Interpolation: TypeAlias = Annotated[
    Interpolation,
    Option("For an Image. Labels are always taken from the nearest pixel.", advanced=True),
]
_Fill: TypeAlias = Annotated[
    PerChannel | None,
    Option(
        "The value where the layer does not reach. By default NaN, 0 for Labels, and for an "
        "integer Image its background: the median along its border.",
        unit="intensity",
        advanced=True,
    ),
]
# In pixels: a frame that falls short of a row by less than this still covers it.
_CROP_TOLERANCE = 0.01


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
        return new_layer(Labels, levels, **state)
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


def _resolve_fill(source: LayerArray | Layer, options: Options, progress: Progress) -> Options:
    """An integer Image cannot hold NaN, and 0 may be a real value, such as water in CT."""
    if not isinstance(source, LayerArray):
        return {}
    keeps_dtype = _keeps_dtype(source, options["interpolation"], options["keep_dtype"])
    if not keeps_dtype or source.data.dtype.kind == "f":
        return {}
    if options["fill"] is not None:
        fill = np.array(options["fill"], float, ndmin=1)
        if not np.array_equal(restore_dtype(source, fill), fill):
            raise ValueError(f"fill is {options['fill']}, which {source.data.dtype} cannot hold.")
        return {}
    if isinstance(source.layer, Labels):
        return {"fill": 0}
    return {"fill": as_option(background_value(source.as_image()))}


def _keeps_dtype(source: LayerArray, interpolation: Interpolation, keep_dtype: bool) -> bool:
    copies_pixels = isinstance(source.layer, Labels) or interpolation == "nearest"
    return copies_pixels or keep_dtype or is_8_bit_rgb(source)


def _warp(
    source: LayerArray,
    matrix: np.ndarray | Transform,
    shape: tuple[int, ...],
    interpolation: Interpolation,
    keep_dtype: bool,
    fill: PerChannel | None,
    progress: Progress,
) -> Array:
    """One level's values on a new grid, in the dtype that the layer is to have."""
    if isinstance(source.layer, Labels):
        interpolation = "nearest"
    image = source.as_image()
    values = compute.resample(
        image, matrix, shape=shape, interpolation=interpolation, fill=fill, progress=progress
    )
    if _keeps_dtype(source, interpolation, keep_dtype):
        values = restore_dtype(source, values)
    if source.alpha is not None:
        alpha = replace(image, data=source.alpha, mask=None)
        moved = compute.resample(alpha, matrix, shape=shape, interpolation="nearest", fill=0)
        source = replace(source, alpha=moved)
    return with_alpha(source, values)


def _same_kind(source: LayerArray, levels: list[Array], suffix: str, geometry: Options) -> Layer:
    """An Image or Labels layer that looks like the source."""
    layer = source.layer
    if isinstance(layer, Image):
        return image_like(source, levels, suffix, **geometry)
    own = {"features": layer.features.copy(), "colormap": layer.colormap}
    return new_layer(Labels, levels, name=f"{layer.name} {suffix}", **own, **geometry)


def _to_world(array: LayerArray, registration: compute.Registration) -> np.ndarray:
    """From spatial indices to the world in which the registration works."""
    return array.spatial_to_world(registration.units, "the registration")


def _read_moving(
    layer: _Resampled, registration: _Registration, *, channel_axis: ChannelAxis = None
) -> tuple[LayerArray | Points | Shapes, compute.Registration]:
    if isinstance(layer, Points | Shapes):
        return layer, registration
    ndim: Any = registration.ndim
    return read_channels(layer, spatial_ndim=ndim, channel_axis=channel_axis), registration


@layer_operation(_read_moving, resolve=_resolve_fill)
def resample(
    layer: LayerArray | Points | Shapes,
    registration: compute.Registration,
    *,
    onto: _Onto,
    interpolation: _Interpolation = "linear",
    keep_dtype: KeepDtype = False,
    fill: _Fill = None,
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

    def on_grid(grid: LayerArray) -> Array:
        to_grid = np.linalg.inv(_to_world(grid, registration)) @ registration.transform
        source = matching_level(
            layer, lambda level: to_grid.matrix @ _to_world(level, registration)
        )
        to_grid @= _to_world(source, registration)
        source = source.chunked() if lazy else source
        return _warp(source, to_grid, grid.spatial_shape, interpolation, keep_dtype, fill, progress)

    levels = [on_grid(grid) for grid in source_levels(target.chunked() if lazy else target)]
    geometry = _resampled_geometry(layer.layer, layer.spatial_axes, target)
    return _same_kind(layer, levels, "registered", geometry)


def _resample_annotations(
    layer: Points | Shapes, registration: compute.Registration, onto: Image | Labels
) -> Layer:
    spatial, conversion = _registered_axes(layer, registration)
    target = LayerArray.of(onto, registration.ndim)
    to_world = conversion @ submatrix(data_to_world(layer), spatial)
    to_grid = np.linalg.inv(_to_world(target, registration)) @ registration.transform @ to_world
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
            "Resample an Image or Labels layer onto the fixed layer's grid, rather than move it.",
            label="On the fixed layer's grid",
        ),
    ] = False,
    channel_axis: ChannelAxis = None,
    progress: Progress = None,
) -> Layer:
    """`transform` where the viewer can show its result, and otherwise `resample`.

    A volume is always resampled, because the 2D view cannot show one that is rotated out of plane.
    So are Points and Shapes, because napari saves their coordinates without their transform.
    """
    resampled = on_grid or registration.ndim == 3 or bool(registration.deformations)
    if isinstance(layer, Points | Shapes) or (resampled and isinstance(layer, Image | Labels)):
        return resample(
            layer, registration, onto=onto, channel_axis=channel_axis, progress=progress
        )
    return transform(layer, registration, channel_axis=channel_axis)


def _read_drifting(
    layer: _Raster,
    registrations: Annotated[
        Sequence[compute.Registration], Option("What `register_series` returned.")
    ],
    *,
    channel_axis: ChannelAxis = None,
) -> tuple[LayerArray, Sequence[compute.Registration]]:
    is_list = isinstance(registrations, Sequence) and len(registrations) > 0
    if not is_list or not all(isinstance(each, compute.Registration) for each in registrations):
        raise TypeError("registrations must be the list that register_series returned.")
    ndim: Any = registrations[0].ndim
    series = read_series(layer, spatial_ndim=ndim, channel_axis=channel_axis)
    if [series.shape[axis] for axis in series.stack_axes[:1]] != [len(registrations)]:
        raise ValueError(
            f"Layer {layer.name!r} does not have {len(registrations)} frames, as the series had."
        )
    return series.chunked(MAX_EAGER_PIXELS), registrations


@layer_operation(_read_drifting, resolve=_resolve_fill)
def correct_drift(
    layer: LayerArray,
    registrations: Sequence[compute.Registration],
    *,
    crop: Annotated[bool, Option("Keep only the area that every frame covers.")] = False,
    interpolation: _Interpolation = "linear",
    keep_dtype: KeepDtype = False,
    fill: _Fill = None,
    progress: Progress = None,
) -> Image | Labels:
    """A new layer in which each frame is moved back. It serves for every channel of the series."""
    corrections = np.array([each.transform.as_matrix() for each in registrations])
    grids = []
    levels = []
    for level in source_levels(layer):
        to_world = _to_world(level, registrations[0])
        grid = level
        if crop:
            grid = level.cropped(
                _common_area(level, np.linalg.inv(to_world) @ corrections @ to_world)
            )
        matrices = np.linalg.inv(_to_world(grid, registrations[0])) @ corrections @ to_world
        grids.append(grid)
        levels.append(
            _warp(level, matrices, grid.spatial_shape, interpolation, keep_dtype, fill, progress)
        )
    return _same_kind(layer, levels, "steady", grids[0].geometry)


def _common_area(array: LayerArray, matrices: np.ndarray) -> list[slice]:
    """A box inside every moved frame: along each axis, from the last start to the first end."""
    last = np.array(array.spatial_shape) - 1
    is_end = np.array(list(itertools.product((False, True), repeat=len(last))))
    corners = map_points(matrices, np.where(is_end, last, 0))
    starts = np.ceil(np.where(is_end, 0, corners).max(axis=(0, 1)) - _CROP_TOLERANCE)
    ends = np.floor(np.where(is_end, corners, last).min(axis=(0, 1)) + _CROP_TOLERANCE)
    if np.any(starts > ends):
        raise ValueError("No area is common to all the frames. Leave crop off.")
    region = [slice(None)] * array.layer.ndim
    for axis, start, end in zip(array.spatial_axes, starts, ends, strict=True):
        region[axis] = slice(int(start), int(end) + 1)
    return region
