"""Python's plain values and tables as strict JSON, and back. Nothing but data is ever made.

This is for a saved layer's metadata, which comes back with its types: a tuple as a tuple, an array
with its dtype. `encoding` is for arguments, which need no types and are edited by hand in recipes.
"""

import contextlib
import dataclasses
import datetime
import enum
import math
import numbers
import os
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pint
import pydantic

from ..user_warnings import warn_user

# Larger arrays are pixels, not metadata.
_MAX_ARRAY_SIZE = 100_000
_WRITTEN_AS_TEXT = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    np.datetime64,
    np.dtype,
    numbers.Number,
    pint.Quantity,
    pint.Unit,
    uuid.UUID,
)


def to_json(value: Any) -> Any:
    """What JSON lacks becomes an object whose one key starts with $.

    Other objects become their plain values, or else null, with a warning.
    """
    match value:
        case None:
            return None
        case enum.Enum():
            return to_json(value.value)
        case np.ndarray() if value.size <= _MAX_ARRAY_SIZE and value.dtype.kind in "biuf":
            return {"$array": [value.dtype.name, to_json(value.tolist())]}
        case np.bool_() | np.integer() | np.floating():
            return to_json(value.item())
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case str() | int() | float():
            return value
        case os.PathLike():
            return os.fspath(value)
        case complex():
            return {"$complex": to_json([value.real, value.imag])}
        case bytes():
            return {"$bytes": value.hex()}
        case set():
            return {"$set": to_json(sorted(value, key=repr))}
        case pd.DataFrame() if value.size <= _MAX_ARRAY_SIZE:
            return {"$table": [to_json(value.index.tolist()), table_to_json(value)]}
        case list():
            return [to_json(item) for item in value]
        case tuple():
            return {"$tuple": to_json(list(value))}
        case slice():
            return {"$slice": to_json([value.start, value.stop, value.step])}
        case range():
            return {"$range": [value.start, value.stop, value.step]}
        case Mapping() if all(isinstance(key, str) and key[:1] != "$" for key in value):
            return {key: to_json(item) for key, item in value.items()}
        case Mapping():
            return {"$items": to_json([list(pair) for pair in value.items()])}
    return to_json(_plain(value))


def _plain(value: Any) -> Any:
    """The contents of an object whose type cannot be kept, as readers put them in metadata."""
    if isinstance(value, _WRITTEN_AS_TEXT):
        return str(value)
    if isinstance(value, np.ndarray) and value.size <= _MAX_ARRAY_SIZE:
        return value.tolist()
    if isinstance(value, frozenset):
        return tuple(sorted(value, key=repr))  # which can still be a key
    # These fail if the object refers to itself, or holds something such as an open file.
    with contextlib.suppress(RecursionError, TypeError, ValueError):
        if isinstance(value, pydantic.BaseModel):
            return value.model_dump(exclude_none=True)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.asdict(value)
    warn_user(f"A {type(value).__name__} in a layer's metadata or table is saved as None.")
    return None


def from_json(value: Any) -> Any:
    """The inverse of `to_json`."""
    match value:
        case list():
            return [from_json(item) for item in value]
        case {"$array": [dtype, items]}:
            return np.array(from_json(items), dtype)
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(from_json(items))
        case {"$slice": items}:
            return slice(*from_json(items))
        case {"$range": items}:
            return range(*items)
        case {"$complex": parts}:
            return complex(*from_json(parts))
        case {"$bytes": digits}:
            return bytes.fromhex(digits)
        case {"$set": items}:
            return set(from_json(items))
        case {"$table": [index, columns]}:
            return table_from_json(columns).set_axis(from_json(index))
        case {"$items": pairs}:
            return dict(from_json(pairs))
        case dict():
            return {key: from_json(item) for key, item in value.items()}
    return value


def table_to_json(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each column with its name, its dtype and its values."""
    columns = []
    for name, column in table.items():
        entry = {"name": to_json(name), "dtype": str(column.dtype), "values": column_values(column)}
        if isinstance(column.dtype, pd.CategoricalDtype):
            entry["categories"] = to_json(column.dtype.categories.tolist())
            entry["ordered"] = column.dtype.ordered
        columns.append(entry)
    return columns


def table_from_json(columns: list[dict[str, Any]]) -> pd.DataFrame:
    """The inverse of `table_to_json`."""
    table = {}
    for entry in columns:
        dtype = entry["dtype"]
        if "categories" in entry:
            dtype = pd.CategoricalDtype(from_json(entry["categories"]), entry["ordered"])
        values = entry["values"]
        if not {dict, list}.isdisjoint(map(type, values)):
            values = from_json(values)
        table[from_json(entry["name"])] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(table)


def column_values(column: pd.Series) -> list[Any]:
    """A column as JSON, with null where a value is missing."""
    values = column.to_numpy()
    if values.dtype.kind in "biuf" and np.isfinite(values).all():
        return values.tolist()
    pairs = zip(column.tolist(), column.isna(), strict=True)
    return [None if missing else to_json(value) for value, missing in pairs]
