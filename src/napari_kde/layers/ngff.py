"""How a layer's axes are written in OME-Zarr (NGFF 0.5): their order, types, units and scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import units
from .axes import axis_role
from .layer_array import LayerArray

# The format's types of axis, in the order in which it wants them. "unknown" is a custom type.
_TYPES = ("time", "channel", "unknown", "space")
_NAMES = {"time": "t", "channel": "c", "unknown": "plane"}
_PREFIXES = ("yocto", "zepto", "atto", "femto", "pico", "nano", "micro", "milli", "centi", "deci")
_PREFIXES_FROM_ONE = ("", "hecto", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta")
# The spellings that the format allows. A unit that equals none is converted to the first.
_UNITS = {
    "space": (
        *("micrometer", "angstrom", "inch", "foot", "yard", "mile", "parsec"),
        *(f"{prefix}meter" for prefix in (*_PREFIXES, *_PREFIXES_FROM_ONE)),
    ),
    "time": (
        *("second", "minute", "hour", "day"),
        *(f"{prefix}second" for prefix in (*_PREFIXES, *_PREFIXES_FROM_ONE)),
    ),
}


@dataclass(frozen=True)
class FileAxis:
    """One axis of the file."""

    name: str
    type: str
    data_axis: int  # of the layer's data; beyond its last for an axis of length 1 that is added
    unit: str | None = None
    scale: float = 1.0
    origin: float = 0.0
    flipped: bool = False  # the data is written in reverse, so that the scale is positive

    def metadata(self) -> dict[str, str]:
        entry = {"name": self.name, "type": self.type}
        return entry if self.unit is None else entry | {"unit": self.unit}


def file_axes(array: LayerArray) -> list[FileAxis]:
    """The axes to write, in the file's order. Nothing that is only a guess is written."""
    layer = array.layer
    matrix = array.to_world
    linear = np.abs(matrix[:-1, :-1])
    if not np.allclose(linear / linear.max(axis=0), np.eye(layer.ndim), atol=1e-9):
        raise ValueError(
            f"Layer {layer.name!r} is rotated or sheared, which OME-Zarr cannot hold. Resample it "
            "onto an upright layer first."
        )
    types = [_axis_type(array, axis) for axis in range(array.data.ndim)]
    types += ["space"] * (2 - types.count("space"))  # a kymograph has only one
    if (
        types.count("space") > 3
        or types.count("time") > 1
        or types.count("channel") + types.count("unknown") > 1
    ):
        raise ValueError(
            f"OME-Zarr needs to know what the axes of layer {layer.name!r} are, and holds one each "
            "of t, c, z, y and x. Set its axis_labels, such as ('t', 'z', 'y', 'x')."
        )
    # Added axes go before the real one, so that rows stay rows.
    order = sorted(range(len(types)), key=lambda k: (_TYPES.index(types[k]), k < array.data.ndim))
    space_names = iter(_space_names(array, [axis for axis in order if types[axis] == "space"]))

    axes = []
    for axis in order:
        name = _NAMES.get(types[axis]) or next(space_names)
        if axis >= layer.ndim:
            axes.append(FileAxis(name, types[axis], axis))
            continue
        unit, factor = _file_unit(layer.units[axis], types[axis])
        step = factor * float(matrix[axis, axis])
        first = factor * float(matrix[axis, -1])
        origin = min(first, first + step * (array.shape[axis] - 1))
        axes.append(FileAxis(name, types[axis], axis, unit, abs(step), origin, step < 0))
    return axes


def dataset_metadata(axes: Sequence[FileAxis], level: int, averaged: bool) -> dict[str, Any]:
    """The entry of one level. The pixel centres of an `averaged` level lie between the finer's."""
    factors = np.array([1] * (len(axes) - 2) + [2**level] * 2)
    scale = np.array([axis.scale for axis in axes])
    origin = np.array([axis.origin for axis in axes])
    if averaged:
        origin += (factors - 1) / 2 * scale
    transformations = [
        {"type": "scale", "scale": (factors * scale).tolist()},
        {"type": "translation", "translation": origin.tolist()},
    ]
    return {"path": str(level), "coordinateTransformations": transformations}


def _axis_type(array: LayerArray, axis: int) -> str:
    if axis == array.channel_axis:
        return "channel"
    role = axis_role(array.layer, axis)
    if role in ("time", "channel"):
        return role
    return "space" if role == "z" or axis in array.spatial_axes else "unknown"


def _space_names(array: LayerArray, axes: Sequence[int]) -> list[str]:
    """The layer's own labels if they are x, y and z in some order, and otherwise z, y and x."""
    labels = dict(enumerate(array.layer.axis_labels))
    own = [str(labels.get(axis, "")).strip().lower() for axis in axes]
    if len(set(own) & set("zyx")) == len(own):
        return own
    return list("zyx"[-len(axes) :])


def _file_unit(unit: Any, axis_type: str) -> tuple[str | None, float]:
    """The format's name for a unit, if it suits the type of axis, and the factor to that unit."""
    suits = {"space": units.is_length(unit), "time": units.is_time(unit)}
    if not suits.get(axis_type):
        return None, 1.0
    factors = {name: float((1 * unit).to(name).magnitude) for name in _UNITS[axis_type]}
    for name, factor in factors.items():
        if math.isclose(factor, 1):
            return name, 1.0
    return next(iter(factors.items()))
