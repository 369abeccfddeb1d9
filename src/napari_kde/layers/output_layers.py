"""New layers that overlay their source."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import dask.array as da
import numpy as np
from napari.layers import Image, Labels

from ..compute.engine.dask_stream import in_memory
from ..compute.engine.arrays import Array
from ..compute.engine.progress import Progress
from ..compute.engine.options import Option
from .layer_array import LARGEST_PLANE
from .layer_array import LayerArray
from .layer_array import halvings

KeepDtype: TypeAlias = Annotated[
    bool, Option("Round and clip to the layer's own dtype. 8-bit RGB always is.", advanced=True)
]

_LOOK = ("colormap", "gamma", "blending", "opacity", "rendering")


def placement(view: LayerArray) -> dict[str, Any]:
    """The arguments that put a layer with the view's shape on the view."""
    layer, inverse = view.layer, np.linalg.inv(view.layer.affine.affine_matrix)
    whole = np.array_equal(view.to_layer, np.eye(layer.ndim + 1))
    return {
        "scale": layer.scale * view.to_layer.diagonal()[:-1],
        "translate": layer.translate if whole else (inverse @ view.to_world)[:-1, -1],
        "rotate": layer.rotate,
        "shear": layer.shear,
        "affine": layer.affine.affine_matrix.copy(),
        "units": layer.units,
        "axis_labels": layer.axis_labels,
    }


def placed_by(
    matrix: np.ndarray, units: Sequence[Any], axis_labels: Sequence[str]
) -> dict[str, Any]:
    """The arguments that put a layer where this matrix does: a scale and a shift, if they can."""
    scale = np.linalg.norm(matrix[:-1, :-1], axis=0)
    rest = matrix @ np.diag([*(1 / scale), 1])
    upright = np.allclose(rest[:-1, :-1], np.eye(len(scale)))
    return {
        "scale": scale,
        "translate": rest[:-1, -1] if upright else None,
        "rotate": None,
        "shear": None,
        "affine": None if upright else rest,
        "units": units,
        "axis_labels": axis_labels,
    }


def image_like(
    view: LayerArray, levels: Sequence[Array], name: str, same_values: bool = True, **more: Any
) -> Image:
    """An Image on the view. With `same_values` it is shown as the source is."""
    layer, look = view.layer, {}
    if same_values and isinstance(layer, Image):
        look = {key: getattr(layer, key) for key in _LOOK} | {
            "contrast_limits": layer.contrast_limits
        }
    arguments = placement(view) | look | {"rgb": view.rgb, "name": f"{layer.name} {name}"} | more
    made = Image(
        list(levels) if len(levels) > 1 else levels[0], multiscale=len(levels) > 1, **arguments
    )
    if look and "contrast_limits" not in more:
        made.contrast_limits_range = layer.contrast_limits_range
    return made


def labels_like(view: LayerArray, levels: Sequence[Array], name: str, **more: Any) -> Labels:
    """Labels on the view, from arrays without its channels."""
    arguments, axis = placement(view), view.channel_axis
    if axis is not None and not view.rgb:
        # An axis of channels keeps its place, or the axes before it would line up wrongly.
        levels = [
            np.repeat(np.expand_dims(each, axis), view.shape[axis], axis) if axis else each
            for each in levels
        ]
        if axis == 0:
            arguments = {key: _without_first(value) for key, value in arguments.items()}
            arguments["shear"] = view.layer.shear[view.layer.ndim - 1 :]
    arguments |= {"name": f"{view.layer.name} {name}"} | more
    return Labels(
        list(levels) if len(levels) > 1 else levels[0], multiscale=len(levels) > 1, **arguments
    )


def _without_first(value: Any) -> Any:
    return value[1:, 1:] if np.ndim(value) == 2 else value[1:]


def restore_dtype(view: LayerArray, values: Array, keep_dtype: bool) -> Array:
    """Floats from compute in the dtype that the layer is to have, and with its alpha again."""
    dtype = view.data.dtype.newbyteorder("=")
    if keep_dtype or (view.rgb and dtype == np.uint8):
        convert = functools.partial(_converted, dtype=dtype)
        values = (
            values.map_blocks(convert, dtype=dtype)
            if isinstance(values, da.Array)
            else convert(values)
        )
    if view.alpha is None:
        return values
    return np.concatenate([values, view.alpha.astype(values.dtype)], axis=-1)


def _converted(values: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    # The largest 64-bit integers are not floats, and would round past the end.
    high = np.nextafter(float(high), 0) if float(high) > high else high
    return np.clip(np.rint(np.nan_to_num(values)), low, high).astype(dtype)


def thinned(array: Array, plane: Sequence[int], progress: Progress = None) -> list[Array]:
    """Levels of every other pixel, for a lazy array whose planes are too large to compute whole.

    A coarse level would need every chunk each time it is shown, so the coarsest are kept in memory.
    """
    levels = [array]
    for halved in halvings(array, plane):
        level = levels[-1][halved]
        keep = isinstance(level, da.Array) and level.size <= 4 * LARGEST_PLANE
        levels.append(in_memory(level, progress) if keep else level)
    return levels
