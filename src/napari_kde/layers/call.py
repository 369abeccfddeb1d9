"""A call of an operation as a value, which can run, print itself as Python, and become JSON."""

import inspect
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Layer

from ..compute import Registration
from ..compute.engine.operation import Operation, operation_of
from ..compute.engine.options import Options
from ..compute.engine.progress import Progress, cancel_only

# Larger arrays are not spelled out.
_MAX_LITERAL_SIZE = 2500


@dataclass(frozen=True, eq=False)
class Call:
    """An operation and its arguments. An argument may be another call, which stands for its result.

    Layers are held as they are, so the text follows a layer that is renamed.
    """

    operation: Operation
    arguments: Mapping[str, Any]

    @classmethod
    def of(cls, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Call":
        """The call `function(*args, **kwargs)`. Its arguments are checked when it runs."""
        operation = operation_of(function)
        return cls(operation, operation.signature.bind(*args, **kwargs).arguments)

    def run(self, progress: Progress = None, results: dict["Call", Any] | None = None) -> Any:
        """The result. No call in `results` is run again, and each that is run is added to it."""
        results = {} if results is None else results

        def evaluated(value: Any) -> Any:
            return value.run(cancel_only(progress), results) if isinstance(value, Call) else value

        if self not in results:
            arguments = {name: evaluated(value) for name, value in self.arguments.items()}
            if "progress" in self.operation.parameters:
                arguments["progress"] = progress
            bound = inspect.BoundArguments(self.operation.signature, arguments)
            results[self] = self.operation(*bound.args, **bound.kwargs)
        return results[self]

    def to_python(self, variables: Mapping["Call", str] | None = None) -> str:
        """The console's text, without default options. Calls in `variables` appear by that name."""
        owner = "kde"
        name = self.operation.name
        written = []
        for key, value in self.arguments.items():
            parameter = self.operation.parameters[key]
            text = _python(value, variables or {})
            if key == "self":
                owner = text
                name = name.rpartition(".")[2]
            elif not parameter.keyword_only:
                written.append(text)
            elif parameter.required or text != _python(parameter.default, {}):
                written.append(f"{key}={text}")
        return f"{owner}.{name}({', '.join(written)})"

    def to_json(self) -> str:
        """The operation's name and its arguments as data. It holds no code."""
        return json.dumps(_json(self), allow_nan=False)

    @property
    def options(self) -> Options:
        """The options to pass back, without layers and large arrays.

        Those of a method follow those of the call that made its object.
        """
        arguments = dict(self.arguments)
        maker = _plain(arguments.pop("self", None))
        options = maker.options if isinstance(maker, Call) else {}
        for name, value in arguments.items():
            is_option = maker is not None or self.operation.parameters[name].keyword_only
            if is_option and not isinstance(value, Layer) and not hasattr(_plain(value), "shape"):
                options[name] = value
        return options


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recorded:
    """A result that is not a layer but makes layers, whose provenance starts with its `call`."""

    call: Call | None = None


def _plain(value: Any) -> Any:
    """A value with NumPy's types, paths and recorded results replaced by what stands for them."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MAX_LITERAL_SIZE:
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    return value.call if isinstance(value, Recorded) else value


def _python(value: Any, variables: Mapping[Call, str]) -> str:
    """Python text for a value. Any text of the user's, such as a layer's name, is quoted."""

    def joined(*items: Any) -> str:
        return ", ".join(_python(item, variables) for item in items)

    match value := _plain(value):
        case Call():
            return variables.get(value) or value.to_python(variables)
        case Layer():
            return f"viewer.layers[{value.name!r}]"
        case Registration():
            return f"kde.Registration.from_dict({joined(value.to_dict())})"
        case float() if not math.isfinite(value):
            return f"float({str(value)!r})"
        case slice():
            return f"slice({joined(value.start, value.stop)})"
        case list():
            return f"[{joined(*value)}]"
        case tuple():
            return f"({joined(*value)},)" if len(value) == 1 else f"({joined(*value)})"
        case Mapping():
            return "{" + ", ".join(f"{key!r}: {joined(item)}" for key, item in value.items()) + "}"
    return "..." if hasattr(value, "shape") else repr(value)


def _json(value: Any) -> Any:
    """What JSON can hold for a value. Each object has one key, which says what it stands for."""
    match value := _plain(value):
        case Call():
            arguments = {name: _json(item) for name, item in value.arguments.items()}
            return {"call": {"operation": value.operation.name, "arguments": arguments}}
        case Layer():
            return {"layer": value.name}
        case Registration():
            return {"registration": value.to_dict()}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case slice():
            return {"slice": _json([value.start, value.stop])}
        case list() | tuple():
            return [_json(item) for item in value]
        case Mapping():
            return {"mapping": {key: _json(item) for key, item in value.items()}}
        case None | str() | int() | float():
            return value
    return {"omitted": type(value).__name__}
