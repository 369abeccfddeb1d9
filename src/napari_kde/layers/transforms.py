"""Using a registration: placing layers anew, resampling them, and comparing the result."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeAlias

import dask.array as da
import numpy as np
from napari.layers import Image, Labels, Layer

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.progress import Progress
from ..compute.engine.arrays import as_array
from ..compute.engine.options import Option
from ..compute.engine.operation import operation
from ..compute.registration.resample import Interpolation
from . import axes
from . import provenance
from .layer_array import LARGEST_EAGER
from .layer_array import ChannelAxis
from .layer_array import LayerArray
from .output_layers import KeepDtype
from .output_layers import image_like
from .output_layers import placed_by
from .output_layers import placement
from .output_layers import restore_dtype
from .regrid import nearest_level
from .regrid import resample_onto
from .time_series import in_time

_Found: TypeAlias = Annotated[compute.Registration, Option("What `register` returned.")]
_Raster: TypeAlias = Annotated[Image | Labels, Option("An Image or Labels layer.")]
_Interpolation: TypeAlias = Annotated[
    Interpolation,
    Option("For an Image. Labels are always taken from the nearest pixel.", advanced=True),
]


def _conversion(layer: Layer, spatial: Sequence[int], found: compute.Registration) -> np.ndarray:
    if not isinstance(found, compute.Registration):
        raise TypeError(f"A Registration is needed, not {type(found).__name__}.")
    units = found.units or axes.common_unit(layer, spatial)
    return axes.conversion(layer, spatial, units, "the registration")


def transform(
    layer: Layer, found: compute.Registration, *, channel_axis: int | None = None
) -> Layer:
    """A new layer with the same data, where the registration puts it.

    It serves for Image, Labels, Points, Shapes and any other layer that lay on the moving image.
    Labels are copied, so that painting on one does not change the other. The 2D view cannot show
    an image turned out of its planes; use `resample` for that.
    """
    spatial = axes.spatial_axes(layer, getattr(found, "ndim", None), channel_axis)
    convert = _conversion(layer, spatial, found)
    motion = axes.widened(np.linalg.inv(convert) @ found.matrix @ convert, spatial, layer.ndim)
    data, state, kind = layer.as_layer_data_tuple()
    if isinstance(layer, Labels):  # on disk, they are wrapped so that painting cannot reach them
        data = (
            [as_array(x, "labels").copy() for x in data]
            if layer.multiscale
            else as_array(data, "labels").copy()
        )
    elif not isinstance(layer, Image) and isinstance(data, np.ndarray):
        data = data.copy()
    text = provenance.call(transform, layer, found, channel_axis=channel_axis)
    state |= {
        "affine": motion @ layer.affine.affine_matrix,
        "name": f"{layer.name} registered",
        "metadata": provenance.record(text, {}),
        "visible": True,
    }
    return Layer.create(data, dict(state), kind)


def _resampled(
    view: LayerArray,
    matrix: Any,
    shape: Sequence[int],
    interpolation: Any,
    keep_dtype: bool,
    progress: Progress,
) -> Array:
    options: dict[str, Any] = {
        "shape": tuple(shape),
        "progress": progress,
        **view.layout,
        "spacing": None,
    }
    if isinstance(view.layer, Labels) or interpolation == "nearest":
        options["interpolation"], keep_dtype = "nearest", False
    else:
        options["interpolation"] = interpolation
    values = compute.resample(view.data, matrix, **options)
    if view.alpha is not None:
        options["interpolation"] = "nearest"
        view = replace(view, alpha=compute.resample(view.alpha, matrix, **options))
    return restore_dtype(view, values, keep_dtype)


def _like(view: LayerArray, levels: list[Array], name: str, **more: Any) -> Image | Labels:
    if isinstance(view.layer, Image):
        return image_like(view, levels, name, **more)
    own = {
        "features": view.layer.features.copy(),
        "colormap": view.layer.colormap,
        "name": f"{view.layer.name} {name}",
    }
    return Labels(
        levels if len(levels) > 1 else levels[0],
        multiscale=len(levels) > 1,
        **placement(view) | own | more,
    )


@operation()
def resample(
    layer: _Raster,
    found: _Found,
    *,
    onto: Annotated[
        Image | Labels, Option("The layer whose grid the result is on: the fixed one.")
    ],
    interpolation: _Interpolation = "linear",
    keep_dtype: KeepDtype = False,
    channel_axis: ChannelAxis = None,
    progress: Progress = None,
) -> Image | Labels:
    """A new layer on the fixed layer's grid, with the values that the registration puts there.

    Where it does not reach, an Image is NaN, and integers are 0. A large result is lazy.
    """
    ndim: Any = getattr(found, "ndim", None)
    view = LayerArray.of(layer, spatial_ndim=ndim, channel_axis=channel_axis)
    target = LayerArray.of(
        onto,
        spatial_ndim=ndim,
        channel_axis=channel_axis if onto.ndim > ndim and onto.ndim == layer.ndim else None,
    )
    pixels = math.prod(target.shape[k] for k in target.spatial_axes) * math.prod(
        view.shape[k] for k in view.stack_axes
    )
    lazy = pixels > LARGEST_EAGER or view.lazy or target.lazy or onto.multiscale

    def world(each: LayerArray) -> np.ndarray:
        return _conversion(each.layer, each.spatial_axes, found) @ axes.block(
            each.to_world, each.spatial_axes
        )

    levels = []
    for grid in (target.chunked() if lazy else target).pyramid():
        back = np.linalg.inv(world(grid)) @ found.matrix
        source = nearest_level(view, lambda each, back=back: back @ world(each))
        shape = [grid.shape[k] for k in grid.spatial_axes]
        source = source.chunked() if lazy else source
        levels.append(
            _resampled(source, back @ world(source), shape, interpolation, keep_dtype, progress)
        )

    place = placement(target)
    if layer.ndim != len(view.spatial_axes) or onto.ndim != layer.ndim:
        matrix, units = view.to_world, np.array(layer.units, object)
        matrix[np.ix_([*view.spatial_axes, -1], [*view.spatial_axes, -1])] = axes.block(
            target.to_world, target.spatial_axes
        )
        units[list(view.spatial_axes)] = [onto.units[k] for k in target.spatial_axes]
        place = placed_by(matrix, tuple(units), layer.axis_labels)
    used = {
        "onto": onto,
        "interpolation": interpolation,
        "keep_dtype": keep_dtype,
        "channel_axis": channel_axis,
    }
    metadata = provenance.record(provenance.call(resample, layer, found, **used), used)
    return _like(view, levels, "registered", metadata=metadata, **place)


@operation()
def correct_drift(
    layer: _Raster,
    found: Annotated[Sequence[compute.Registration], Option("What `register_series` returned.")],
    *,
    crop: Annotated[bool, Option("Keep only the area that every frame covers.")] = False,
    interpolation: _Interpolation = "linear",
    keep_dtype: KeepDtype = False,
    channel_axis: ChannelAxis = None,
    progress: Progress = None,
) -> Image | Labels:
    """A new layer in which each frame is moved back. It serves for every channel of the series."""
    view, _ = in_time(
        layer, {"spatial_ndim": found[0].ndim if len(found) else None, "channel_axis": channel_axis}
    )
    if [view.shape[k] for k in view.stack_axes[:1]] != [len(found)]:
        raise ValueError(
            f"Layer {layer.name!r} does not have {len(found)} frames, as the series had."
        )
    view = view.chunked_above()

    def world(each: LayerArray) -> np.ndarray:
        return _conversion(layer, view.spatial_axes, found[0]) @ axes.block(
            each.to_world, view.spatial_axes
        )

    motions, grids = np.array([each.matrix for each in found]), []
    for level in view.pyramid():
        grid = level.cropped(
            _common(level, np.linalg.inv(world(level)) @ motions @ world(level)) if crop else None
        )
        shape = [grid.shape[k] for k in view.spatial_axes]
        matrices = np.linalg.inv(world(grid)) @ motions @ world(level)
        grids.append(
            (grid, _resampled(level, matrices, shape, interpolation, keep_dtype, progress))
        )
    used = {
        "crop": crop,
        "interpolation": interpolation,
        "keep_dtype": keep_dtype,
        "channel_axis": channel_axis,
    }
    metadata = provenance.record(provenance.call(correct_drift, layer, list(found), **used), used)
    return _like(grids[0][0], [values for _, values in grids], "steady", metadata=metadata)


def _common(view: LayerArray, matrices: np.ndarray) -> list[slice]:
    """The box inside every moved frame: no corner of a frame's face may lie within it."""
    last = np.array([view.shape[k] - 1 for k in view.spatial_axes])
    ends = np.array(list(itertools.product((0, 1), repeat=len(last))))
    corners = (ends * last) @ matrices[:, :-1, :-1].swapaxes(1, 2) + matrices[:, None, :-1, -1]
    start = np.ceil(np.where(ends == 0, corners, 0).max(axis=(0, 1)) - 0.01).astype(int).tolist()
    stop = np.floor(np.where(ends == 1, corners, last).min(axis=(0, 1)) + 1.01).astype(int).tolist()
    if np.any(np.greater_equal(start, stop)):
        raise ValueError("No area is common to all the frames. Leave crop off.")
    box = dict(zip(view.spatial_axes, map(slice, start, stop), strict=True))
    return [box.get(axis, slice(None)) for axis in range(view.layer.ndim)]


def overlay(fixed: Image, placed: Image) -> tuple[Image, Image]:
    """New layers that show the two in green and magenta, so that they are grey where they agree."""
    layers = []
    for layer, colour, blending in (
        (fixed, "green", "translucent_no_depth"),
        (placed, "magenta", "additive"),
    ):
        view = LayerArray.of(layer)
        if view.rgb:
            views = view.chunked_above().pyramid()
            levels = [x.data.mean(axis=-1, dtype=np.float32) for x in views]
        else:
            levels = [x.data for x in view.levels()]
        look = {"colormap": colour, "blending": blending, "opacity": 1.0, "rgb": False}
        layers.append(image_like(view, levels, f"({colour})", not view.rgb, **look))
    return layers[0], layers[1]


def checkerboard(fixed: Image, placed: Image, *, squares: int = 8) -> Image:
    """The two layers in alternate squares, each within its contrast limits. Edges should run on."""
    view = LayerArray.of(fixed)
    levels = []
    for grid in view.chunked_above().pyramid():
        shown = []
        for layer, values in (
            (fixed, grid.data),
            (placed, resample_onto(LayerArray.of(placed), grid)),
        ):
            low, high = map(np.float32, layer.contrast_limits)
            shown.append(
                np.clip(
                    ((values.mean(axis=-1, dtype="f4") if layer.rgb else values) - low)
                    / (high - low),
                    0,
                    1,
                )
            )
        side, count = max(grid.shape[-2:]) / max(squares, 1), da.arange if grid.lazy else np.arange
        rows, columns = (count(n) // side % 2 == 1 for n in grid.shape[-2:])
        levels.append(np.where((rows[:, None] ^ columns) & ~np.isnan(shown[1]), shown[1], shown[0]))
    metadata = provenance.record(provenance.call(checkerboard, fixed, placed, squares=squares), {})
    return image_like(
        view,
        levels,
        "checkerboard",
        same_values=False,
        rgb=False,
        contrast_limits=(0, 1),
        metadata=metadata,
    )
