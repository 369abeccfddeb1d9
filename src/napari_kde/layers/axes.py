"""What a layer's axes mean: space, time, channels or separate images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from napari.layers import Layer

from .units import is_length, is_time

Role: TypeAlias = Literal["z", "time", "channel", "position"]
"""A position is one of several separate images, such as the fields of a well."""

# The first label of each role is the one that `set_role` writes.
_LABELS: dict[Role, tuple[str, ...]] = {
    "z": ("z",),
    "time": ("t", "time", "frame", "frames"),
    "channel": ("c", "ch", "channel", "channels"),
    "position": ("position",),
}
_ROLES = {label: role for role, labels in _LABELS.items() for label in labels}


@dataclass(frozen=True)
class ExtraAxis:
    """An axis beyond the image plane, and what it is taken for."""

    index: int
    length: int
    role: Role
    guessed: bool


def axis_role(layer: Layer, axis: int) -> Role | None:
    """What the axis's label or unit says that it is. Its scale proves nothing."""
    role = _labelled_role(layer, axis)
    unit = layer.units[axis]
    if role in (None, "z") and is_time(unit):
        return "time"
    if role is None and is_length(unit):
        return "z"
    return role


def set_role(layer: Layer, axis: int, role: Role) -> None:
    """Label an axis. Only positions can have several axes, so any other in that role loses it."""
    if role == "z" and is_time(layer.units[axis]):
        layer.units = (*layer.units[:axis], "pixel", *layer.units[axis + 1 :])
    labels = list(layer.axis_labels)
    for other in range(layer.ndim):
        if role != "position" and _labelled_role(layer, other) == role:
            labels[other] = str(other - layer.ndim)  # as napari labels it by default
    labels[axis] = _LABELS[role][0]
    layer.axis_labels = tuple(labels)


def extra_axes(layer: Layer, series: bool = False) -> list[ExtraAxis]:
    """The axes that are longer than one, apart from the image plane.

    One that nothing describes is guessed to be separate images. In a `series` with no axis of time,
    the first such axis is guessed to be time.
    """
    plane = spatial_axes(layer, 2)
    indices = _longer_than_one(layer, [axis for axis in range(layer.ndim) if axis not in plane])
    depths = _depths(layer, indices)
    lacks_time = series and all(axis_role(layer, axis) != "time" for axis in indices)
    axes = []
    for axis in indices:
        role = axis_role(layer, axis)
        if role == "z" and axis != depths[-1]:
            role = None
        guessed = role is None or (role == "z" and len(depths) > 1)
        if role is None:
            role = "time" if lacks_time else "position"
            lacks_time = False
        axes.append(ExtraAxis(axis, int(layer.level_shapes[0][axis]), role, guessed))
    return axes


def spatial_axes(
    layer: Layer, ndim: int | None, channel_axis: int | None = None
) -> tuple[int, ...]:
    """The last two axes not known to be time or channels, and a third if it is z or `ndim` is 3."""
    axes = [axis for axis in range(layer.ndim) if axis != channel_axis]
    if len(axes) == 2 and ndim != 3:  # whatever they are called, there is no choice
        return tuple(axes)
    possible = [axis for axis in axes if axis_role(layer, axis) in (None, "z")]
    labels = [_label(layer, axis) for axis in range(layer.ndim)]
    if "y" in labels and "x" in labels:  # then a later axis, such as a wavelength, is not a row
        last = max(labels.index("y"), labels.index("x"))
        possible = [axis for axis in possible if axis <= last or axis_role(layer, axis) == "z"]
    plane = (possible if len(possible) > 1 else axes)[-2:]
    leading = [axis for axis in axes if axis < plane[0]]
    if len(plane) < 2 or (ndim == 3 and not leading):
        raise ValueError(f"Layer {layer.name!r} does not have {ndim or 2} spatial axes.")
    depths = _depths(layer, leading)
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
    depths = _depths(layer, leading)
    if len(spatial) == 3 and len(depths or unlabelled) > 1:
        problem = f"has several axes that could be z, and axis {spatial[0]} is taken for it"
        remedy = ""
    elif len(spatial) == 2 and ndim is None and unlabelled:
        problem = f"has no label or unit on axis {unlabelled[-1]}, so it is taken plane by plane"
        remedy = ", or pass spatial_ndim=3 for a volume or spatial_ndim=2 for planes"
    else:
        return ""
    return f"Layer {layer.name!r} {problem}. Name z, t and c in its axis_labels{remedy}."


def _depths(layer: Layer, axes: Sequence[int]) -> list[int]:
    """Those of the axes that could be z. A label outweighs a unit."""
    depths = [axis for axis in axes if axis_role(layer, axis) == "z"]
    return [axis for axis in depths if _labelled_role(layer, axis)] or depths


def _labelled_role(layer: Layer, axis: int) -> Role | None:
    return _ROLES.get(_label(layer, axis))


def _label(layer: Layer, axis: int) -> str:
    return str(layer.axis_labels[axis]).strip().lower()


def _longer_than_one(layer: Layer, axes: Sequence[int]) -> list[int]:
    if not axes:  # napari is slow to work out an extent
        return []
    first, last = layer.extent.data
    return [axis for axis in axes if last[axis] > first[axis]]
