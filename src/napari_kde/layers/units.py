"""The units of layers' axes, which are always compared as quantities and never as text."""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pint
from napari.layers import Layer

# pint takes "px" for the CSS pixel, which is a length.
_PIXELS = {"pixel", "css_pixel", "dimensionless"}
# pint takes long to answer, and is asked dozens of times in a call. Each registry has its own type.
_remembered = functools.lru_cache(typed=True)


@_remembered
def unit_name(unit: Any) -> str:
    return str(unit)


def is_pixel(unit: Any) -> bool:
    return unit_name(unit) in _PIXELS


@_remembered
def is_length(unit: Any) -> bool:
    return not is_pixel(unit) and unit.is_compatible_with("meter")


@_remembered
def is_time(unit: Any) -> bool:
    return unit.is_compatible_with("second")


@_remembered
def symbol(unit: Any) -> str:
    """The unit's symbol, such as µm, in the same characters with every version of pint."""
    if str(unit) == "micron":  # ImageJ's name for it, whose own symbol is a bare µ
        unit = type(unit)("micrometer")
    text = unicodedata.normalize("NFC", f"{unit:~P}")
    return text.replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")


def conversion(layer: Layer, axes: Sequence[int], units: Sequence[Any], owner: str) -> np.ndarray:
    """The homogeneous matrix from the layer's units on these axes to `units`.

    `owner` is what error messages call the thing that is in those units.
    """
    factors = []
    for axis, unit in zip(axes, units, strict=True):
        own = layer.units[axis]
        if type(unit) is type(own) and unit == own:  # the usual case needs no slow questions
            factors.append(1.0)
            continue
        try:
            wanted = type(own)(unit)
        except pint.PintError:
            raise ValueError(f"{unit!r}, the unit of {owner}, is not a known unit.") from None
        either_is_pixel = is_pixel(own) or is_pixel(wanted)
        if not either_is_pixel and own.is_compatible_with(wanted):
            factors.append((1 * own).to(wanted).magnitude)
        elif is_length(own) == is_length(wanted):
            factors.append(1.0)
        elif either_is_pixel and axis < layer.ndim - 2:
            factors.append(1.0)  # a stack axis often has no unit
        else:
            raise ValueError(
                f"Layer {layer.name!r} is in {own} and {owner} in {wanted}, so their sizes cannot "
                "be compared. Set the scale and units of both, or of neither."
            )
    return np.diag([*factors, 1.0])


def common_units(layer: Layer, axes: Sequence[int]) -> list[Any]:
    """The last axis's unit for each of the axes, so that lengths along all can be compared."""
    return [layer.units[axes[-1]]] * len(axes)
