"""What a layer's axes mean, and where they lie in the world."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pint
from napari.layers import Layer

_TIME_LABELS = {"t", "time", "frame", "frames"}
_CHANNEL_LABELS = {"c", "ch", "channel", "channels"}
_PIXELS = {"pixel", "css_pixel", "dimensionless"}


def is_length(unit: Any) -> bool:
    return str(unit) not in _PIXELS and unit.is_compatible_with("meter")


def role(layer: Layer, axis: int) -> str | None:
    """'z', 'time' or 'channel', if the axis's label or unit says so. Its scale proves nothing."""
    label, unit = str(layer.axis_labels[axis]).strip().lower(), layer.units[axis]
    if label in _TIME_LABELS or unit.is_compatible_with("second"):
        return "time"
    if label in _CHANNEL_LABELS:
        return "channel"
    return "z" if label == "z" or is_length(unit) else None


def spatial_axes(
    layer: Layer, ndim: int | None, channel_axis: int | None = None
) -> tuple[int, ...]:
    """The last two axes not known to be time or channels, and a third if it is z or `ndim` is 3."""
    others = [k for k in range(layer.ndim) if k != channel_axis]
    free = [k for k in others if role(layer, k) not in ("time", "channel")]
    plane = (free if len(free) > 1 else others)[-2:]
    before = [k for k in others if k < min(plane)]
    if len(plane) < 2 or (ndim == 3 and not before):
        raise ValueError(f"Layer {layer.name!r} does not have {ndim or 2} spatial axes.")
    depths = [k for k in before if role(layer, k) == "z"]
    if ndim == 3:
        return (depths or [k for k in before if role(layer, k) != "channel"] or before)[-1], *plane
    lengths = np.ptp(layer.extent.data, axis=0)
    return (*[k for k in depths if lengths[k] > 0 and ndim is None][-1:], *plane)


def to_world(layer: Layer) -> np.ndarray:
    """The homogeneous matrix from the layer's data to its world, in its own units."""
    step, matrix = 2.0**20, np.eye(layer.ndim + 1)  # a long step loses no digits to the origin
    matrix[:-1, -1] = layer.data_to_world(np.zeros(layer.ndim))
    for axis in range(layer.ndim):
        end = layer.data_to_world(step * np.eye(layer.ndim)[axis])
        matrix[:-1, axis] = (end - matrix[:-1, -1]) / step
    return matrix


def block(matrix: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """The homogeneous matrix of these axes alone."""
    return matrix[np.ix_([*axes, -1], [*axes, -1])]


def widened(matrix: np.ndarray, axes: Sequence[int], ndim: int) -> np.ndarray:
    """The inverse of `block`: the other axes are left alone."""
    whole = np.eye(ndim + 1)
    whole[np.ix_([*axes, -1], [*axes, -1])] = matrix
    return whole


def conversion(layer: Layer, axes: Sequence[int], units: Sequence[Any], other: str) -> np.ndarray:
    """The homogeneous matrix from the layer's units on these axes to `other`'s `units`."""
    factors = []
    for axis, wanted in zip(axes, units, strict=True):
        own = layer.units[axis]
        try:
            wanted = type(own)(wanted)
        except pint.PintError:
            raise ValueError(f"{wanted!r}, the unit of {other}, is not a known unit.") from None
        if is_length(own) == is_length(wanted):
            convertible = str(own) not in _PIXELS and own.is_compatible_with(wanted)
            factors.append((1 * own).to(wanted).magnitude if convertible else 1.0)
        elif axis < layer.ndim - 2 and str(own if is_length(wanted) else wanted) in _PIXELS:
            factors.append(1.0)  # an axis of planes often has no unit
        else:
            raise ValueError(
                f"Layer {layer.name!r} is in {own} and {other} in {wanted}, so their sizes cannot "
                "be compared. Set the scale and units of both, or of neither."
            )
    return np.diag([*factors, 1.0])


def common_unit(layer: Layer, axes: Sequence[int]) -> list[Any]:
    """The last axis's unit for each of them, so that lengths along all can be compared."""
    return [layer.units[axes[-1]]] * len(axes)
