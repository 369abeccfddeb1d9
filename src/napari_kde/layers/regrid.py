"""Bringing one layer's values onto another's grid, where the two meet in the world."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from napari.layers import Layer

from .. import compute
from ..compute.engine.arrays import Array, as_array
from .geometry import submatrix
from .layer_array import LayerArray
from .units import conversion

# In pixels. Grids that agree this closely need no interpolation.
_TOLERANCE = 1e-4


def shared_axes(layer: Layer, target: LayerArray) -> list[int]:
    """The target's axis for each of the layer's: the last ones, skipping channels that it lacks."""
    if layer.ndim > target.layer.ndim:
        raise ValueError(
            f"Layer {layer.name!r} has more axes than {target.layer.name!r}, so it cannot be laid "
            "on it. Take a plane of it, or swap the two."
        )
    if layer.ndim == target.layer.ndim:
        return list(range(layer.ndim))
    return target.label_axes[-layer.ndim :]


def index_matrix(layer: Layer, to_world: np.ndarray, target: LayerArray) -> np.ndarray:
    """The matrix from source indices to the target's, given the one to the source layer's world."""
    shared = shared_axes(layer, target)
    units = [target.layer.units[axis] for axis in shared]
    to_target_units = conversion(layer, range(layer.ndim), units, repr(target.layer.name))
    return np.linalg.inv(submatrix(target.to_world, shared)) @ to_target_units @ to_world


def matching_level(source: LayerArray, matrix_of: Callable[[LayerArray], np.ndarray]) -> LayerArray:
    """The coarsest level at least as fine as a target. `matrix_of` maps a level to the target."""
    for level in reversed(source.levels()[1:]):
        pixel_area = abs(np.linalg.det(matrix_of(level)[-3:-1, -3:-1]))
        if pixel_area < 1.1:
            return level
    return source


def broadcast_onto(data: Array, shared: Sequence[int], target: LayerArray) -> Array:
    """An array on the shared axes, repeated along the target's other axes."""
    lacking = tuple(axis for axis in range(target.layer.ndim) if axis not in shared)
    shape = list(np.expand_dims(data, lacking).shape)
    for axis in lacking:
        shape[axis] = target.shape[axis]
    return np.broadcast_to(np.expand_dims(data, lacking), shape)


def resample_onto(
    source: LayerArray, target: LayerArray, interpolation: Literal["linear", "nearest"] = "linear"
) -> Array:
    """The source's values along the target layer's axes, followed by any RGB colours."""
    layer = source.layer
    source = matching_level(source, lambda level: index_matrix(layer, level.to_world, target))
    matrix = index_matrix(layer, source.to_world, target)
    shared = shared_axes(layer, target)
    shape = [target.shape[axis] for axis in shared]
    if (channel_axis := source.layer_channel_axis) is not None:  # channels stay as they are
        shape[channel_axis] = source.shape[channel_axis]
        matrix[channel_axis] = np.eye(layer.ndim + 1)[channel_axis]

    source = source.chunked() if target.lazy else source
    data = source.data if source.valid is None else source.values
    changed, coupled = _changed_axes(matrix, source.shape, shape)
    in_plane = np.isin(shared, target.spatial_axes[-2:])
    # Where an axis's new pixels are among the old, they are picked. At most three are interpolated.
    for axis in np.flatnonzero(changed & ~coupled).tolist():
        positions = (np.arange(shape[axis]) - matrix[axis, -1]) / matrix[axis, axis]
        if (index := _exact_index(positions, data.shape[axis])) is not None:
            data = data[(slice(None),) * axis + (index,)]
            matrix[axis] = np.eye(layer.ndim + 1)[axis]
            changed[axis] = False
    if changed.any():
        interpolated = np.flatnonzero(changed | in_plane).tolist()
        if len(interpolated) > 3:
            raise ValueError(
                f"Layers {layer.name!r} and {target.layer.name!r} differ along more than one "
                f"stack axis: their shapes are {source.shape} and {target.shape}."
            )
        data = compute.resample(
            data,
            submatrix(matrix, interpolated),
            shape=tuple(shape[axis] for axis in interpolated),
            interpolation=interpolation,
            channel_axis=layer.ndim if source.rgb else None,
            stack_axes=[axis for axis in range(layer.ndim) if axis not in interpolated],
        )
    return broadcast_onto(data, shared, target)


def _exact_index(positions: np.ndarray, length: int) -> slice | None:
    """The slice that picks these evenly spaced positions, if they are all pixels of an axis."""
    pixels = positions.round().astype(int)
    step = int(pixels[1] - pixels[0]) if len(pixels) > 1 else 1
    inside = pixels.min() >= 0 and pixels.max() < length
    if not inside or step == 0 or np.abs(positions - pixels).max() > _TOLERANCE:
        return None
    stop = int(pixels[-1]) + step
    return slice(int(pixels[0]), stop if stop >= 0 else None, step)


def _changed_axes(
    matrix: np.ndarray, old_shape: Sequence[int], new_shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """For each axis: whether its grid changes, and whether the matrix mixes it with another."""
    ndim = len(old_shape)
    displacements = np.abs(matrix - np.eye(ndim + 1))[:-1] * [*old_shape, 1]
    differs = displacements > _TOLERANCE
    off_diagonal = differs[:, :-1] & ~np.eye(ndim, dtype=bool)
    coupled = (off_diagonal | off_diagonal.T).any(axis=0)
    return differs.any(axis=1) | coupled | np.not_equal(old_shape, new_shape), coupled


def companion(value: Any, target: LayerArray, name: str) -> LayerArray:
    """A guide or a mask: a layer, or an array that lies on the finest level of the target's."""
    if isinstance(value, Layer):
        return LayerArray.of(value)
    array = as_array(value, name)
    finest = replace(LayerArray.of(target.layer), level=0, alpha=None)
    for shared in (range(target.layer.ndim), target.label_axes[-array.ndim :]):
        if array.shape == tuple(finest.shape[axis] for axis in shared):
            return replace(finest, data=broadcast_onto(array, shared, finest), channel_axis=None)
    if array.shape[:-1] == finest.shape:
        return replace(finest, data=array, channel_axis=target.layer.ndim)
    raise ValueError(
        f"{name} has shape {array.shape}; it must be a layer, or an array of shape {finest.shape}."
    )


def channel_mean(data: Array, axis: int | None) -> Array:
    """The mean over the channel axis, if there is one."""
    if axis is None:
        return data
    if data.shape[axis] == 1:
        return data.squeeze(axis)
    return data.mean(axis, dtype=np.result_type(data.dtype, np.float32))
