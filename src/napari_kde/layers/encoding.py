"""The arguments of operations as JSON, and back. Nothing in it is code."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from types import NoneType
from typing import Any

import numpy as np

from ..compute import Registration

METADATA_KEY = "napari_kde"
# Larger arrays are not spelled out.
_MAX_LITERAL_SIZE = 2500


def plain(value: Any) -> Any:
    """A value with Python's types in place of NumPy's, and text in place of a path."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MAX_LITERAL_SIZE:
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return list(value) if isinstance(value, range) else value


def is_literal(value: Any) -> bool:
    """Whether it is its own JSON and its own Python, as most options are. This is quick to tell."""
    return type(value) in (str, int, bool, NoneType) or (
        type(value) is float and math.isfinite(value)
    )


def is_finite_row(value: Any) -> bool:
    """Whether it is a list of plain, finite numbers, which is its own JSON and its own Python."""
    is_numbers = isinstance(value, list) and set(map(type, value)) <= {int, float}
    return is_numbers and math.isfinite(sum(value))


def encode(value: Any, reference: Callable[[Any], Any] = lambda _: None) -> Any:
    """What JSON can hold for a value. The key of each object says what it stands for.

    `reference` gives the JSON of the values that the caller knows, such as layers, or else None.
    """
    if is_literal(value):
        return value
    if (known := reference(value)) is not None:
        return known
    match value := plain(value):
        case Registration():
            return {"registration": value.to_dict()}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case slice():
            step = [] if value.step is None else [value.step]
            return {"slice": encode([value.start, value.stop, *step])}
        case list() if is_finite_row(value):
            return list(value)
        case list() | tuple():
            return [encode(item, reference) for item in value]
        case Mapping():
            return {"mapping": {key: encode(item, reference) for key, item in value.items()}}
        case None | str() | int() | float():
            return value
    return {"omitted": type(value).__name__}


def decode(data: Any, referred: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """The value that `encode` wrote. `referred` gives those that its `reference` wrote."""
    match data:
        case list():
            return [decode(item, referred) for item in data]
        case {"registration": saved}:
            return Registration.from_dict(saved)
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"slice": [_, _] | [_, _, _] as bounds}:
            return slice(*bounds)
        case {"mapping": dict() as items}:
            return {key: decode(item, referred) for key, item in items.items()}
        case dict():
            if referred is None:
                raise ValueError(f"{data!r:.80} is not a value.")
            return referred(data)
    return data


def objects_with(data: Any, *keys: str) -> Iterator[dict[str, Any]]:
    """The outermost objects in JSON that have any of these keys, in order."""
    if isinstance(data, dict) and data.keys() & keys:
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from objects_with(item, *keys)


def omitted_type(data: Any) -> str | None:
    """The type of the first value that `encode` could not spell out, if there is one."""
    return next((each["omitted"] for each in objects_with(data, "omitted")), None)
