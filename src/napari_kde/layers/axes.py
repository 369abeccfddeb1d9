"""What a layer's axes mean: space, time or channels."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from napari.layers import Layer

from .units import is_length, is_time

Role: TypeAlias = Literal["z", "time", "channel"]

_TIME_LABELS = {"t", "time", "frame", "frames"}
_CHANNEL_LABELS = {"c", "ch", "channel", "channels"}


def axis_role(layer: Layer, axis: int) -> Role | None:
    """What the axis's label or unit says that it is. Its scale proves nothing."""
    label = _label(layer, axis)
    if label in _TIME_LABELS or is_time(layer.units[axis]):
        return "time"
    if label in _CHANNEL_LABELS:
        return "channel"
    return "z" if label == "z" or is_length(layer.units[axis]) else None


def spatial_axes(
    layer: Layer, ndim: int | None, channel_axis: int | None = None
) -> tuple[int, ...]:
    """The last two axes not known to be time or channels, and a third if it is z or `ndim` is 3."""
    axes = [axis for axis in range(layer.ndim) if axis != channel_axis]
    possible = [axis for axis in axes if axis_role(layer, axis) not in ("time", "channel")]
    labels = [_label(layer, axis) for axis in range(layer.ndim)]
    if "y" in labels and "x" in labels:  # then a later axis, such as a wavelength, is not a row
        last = max(labels.index("y"), labels.index("x"))
        possible = [axis for axis in possible if axis <= last or axis_role(layer, axis) == "z"]
    plane = (possible if len(possible) > 1 else axes)[-2:]
    leading = [axis for axis in axes if axis < plane[0]]
    if len(plane) < 2 or (ndim == 3 and not leading):
        raise ValueError(f"Layer {layer.name!r} does not have {ndim or 2} spatial axes.")
    depths = [axis for axis in leading if axis_role(layer, axis) == "z"]
    if ndim == 3:
        unknown = [axis for axis in leading if axis in possible]
        not_channels = [axis for axis in leading if axis_role(layer, axis) != "channel"]
        return (depths or unknown or not_channels or leading)[-1], *plane
    if ndim is None:
        return (*_longer_than_one(layer, depths)[-1:], *plane)
    return tuple(plane)


def ambiguity(layer: Layer, ndim: int | None, channel_axis: int | None = None) -> str:
    """What `spatial_axes` had to guess and how to resolve it, or nothing if it guessed nothing."""
    spatial = spatial_axes(layer, ndim, channel_axis)
    leading = [axis for axis in range(spatial[-2]) if axis != channel_axis]
    leading = _longer_than_one(layer, leading)
    unlabelled = [axis for axis in leading if axis_role(layer, axis) is None]
    depths = [axis for axis in leading if axis_role(layer, axis) == "z"]
    if len(spatial) == 3 and len(depths or unlabelled) > 1:
        problem = f"has several axes that could be z, and axis {spatial[0]} is taken for it"
        remedy = ""
    elif len(spatial) == 2 and ndim is None and unlabelled:
        problem = f"has no label or unit on axis {unlabelled[-1]}, so it is taken plane by plane"
        remedy = ", or pass spatial_ndim=3 for a volume or spatial_ndim=2 for planes"
    else:
        return ""
    return f"Layer {layer.name!r} {problem}. Name z, t and c in its axis_labels{remedy}."


def _label(layer: Layer, axis: int) -> str:
    return str(layer.axis_labels[axis]).strip().lower()


def _longer_than_one(layer: Layer, axes: Sequence[int]) -> list[int]:
    first, last = layer.extent.data
    return [axis for axis in axes if last[axis] > first[axis]]
