"""The call that made a result: as Python text, and as the options to pass back."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari.layers import Layer

from ..compute.registration.registration import Registration

KEY = "napari_kde"

# Larger arrays are not spelled out in a call.
_LONGEST = 2500


class Code(str):
    """Python text, which stands in a call as it is."""

    __slots__ = ()


def literal(value: Any) -> str:
    """Python text for a value. Any text of the user's, such as a layer's name, is quoted."""
    if isinstance(value, Code):
        return value
    if isinstance(value, Layer):
        return f"viewer.layers[{value.name!r}]"
    if isinstance(value, Registration):
        return call("Registration", value.matrix, **({"units": value.units} if value.units else {}))
    if isinstance(value, np.ndarray | np.generic) and value.size <= _LONGEST:
        return literal(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    if isinstance(value, slice):
        return f"slice({literal(value.start)}, {literal(value.stop)})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {literal(each)}" for key, each in value.items()) + "}"
    if callable(value):
        return f"kde.{value.__name__}"
    return "..." if hasattr(value, "shape") else repr(value)


def call(function: str | Callable[..., Any], /, *data: Any, **options: Any) -> Code:
    """The text of a console call. Given the function itself, it leaves out default options."""
    if not isinstance(function, str):
        defaults = {name: x.default for name, x in inspect.signature(function).parameters.items()}
        options = {k: x for k, x in options.items() if literal(x) != literal(defaults.get(k))}
        function = function.__name__
    named = (f"{name}={literal(value)}" for name, value in options.items() if name != "progress")
    return Code(f"kde.{function}({', '.join([*map(literal, data), *named])})")


def record(text: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """A result's metadata. It names other layers and does not hold them, so it keeps none alive."""
    plain = {
        name: value
        for name, value in options.items()
        if name != "progress" and not isinstance(value, Layer) and np.size(value) <= _LONGEST
    }
    return {KEY: {"call": str(text), "options": plain}}
