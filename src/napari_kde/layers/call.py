"""A call of an operation as a value, which can run, print itself as Python, and become JSON."""

import inspect
import json
import math
import os
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np
from napari.layers import Layer

from .. import __version__
from ..compute import Registration
from ..compute.engine.operation import Operation, operation_of
from ..compute.engine.options import Options, Parameter
from ..compute.engine.progress import Progress, cancel_only

METADATA_KEY = "napari_kde"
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
        parameters = self.operation.parameters
        bound = inspect.BoundArguments(self.operation.signature, dict(self.arguments))
        written = [_python(value, variables or {}) for value in bound.args]
        for name, value in bound.kwargs.items():
            text = _python(value, variables or {})
            if name not in parameters or not _is_default(text, parameters[name]):
                written.append(f"{name}={text}")
        if "self" in parameters:
            method = self.operation.name.rpartition(".")[2]
            return f"{written[0]}.{method}({', '.join(written[1:])})"
        return f"kde.{self.operation.name}({', '.join(written)})"

    def to_json(self) -> str:
        """The operation's name and its arguments as data. It holds no code."""
        return json.dumps(_json(self), allow_nan=False)

    @property
    def options(self) -> Options:
        """The options, without layers and large arrays. For a method, also its object's."""
        arguments = dict(self.arguments)
        maker = _plain(arguments.pop("self", None))
        options = dict(maker.options) if isinstance(maker, Call | Provenance) else {}
        for name, value in arguments.items():
            is_option = maker is not None or self.operation.parameters[name].keyword_only
            if is_option and not isinstance(value, Layer) and not hasattr(_plain(value), "shape"):
                options[name] = value
        return options


@dataclass(frozen=True, eq=False)
class Provenance:
    """What is kept of the call that made a result. It names layers, and so keeps none alive."""

    python: str
    json: str
    options: Options


# For results that are not layers but lead to one, such as a merge tree or a density.
_PROVENANCE: weakref.WeakKeyDictionary[Any, Provenance] = weakref.WeakKeyDictionary()


def record(call: Call, result: Any) -> None:
    """Note which call made a result: in a layer's metadata, or for later calls that take it."""
    if isinstance(result, tuple):
        for each in result:
            record(call, each)
    elif isinstance(result, Layer):
        entry = {"call": call.to_python(), "json": call.to_json(), "options": call.options}
        result.metadata = result.metadata | {METADATA_KEY: entry | {"version": __version__}}
    elif is_dataclass(result) and not isinstance(result, Registration):  # which is spelled out
        _PROVENANCE[result] = Provenance(call.to_python(), call.to_json(), call.options)


def _is_default(text: str, parameter: Parameter) -> bool:
    return not parameter.required and text == _python(parameter.default, {})


def _plain(value: Any) -> Any:
    """A value with NumPy's types, paths and recorded results replaced by what stands for them."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MAX_LITERAL_SIZE:
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    return _PROVENANCE.get(value, value) if is_dataclass(value) else value


def _python(value: Any, variables: Mapping[Call, str]) -> str:
    """Python text for a value. Any text of the user's, such as a layer's name, is quoted."""

    def joined(*items: Any) -> str:
        return ", ".join(_python(item, variables) for item in items)

    match value := _plain(value):
        case Call():
            return variables.get(value) or value.to_python(variables)
        case Provenance():
            return value.python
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
        case None | str() | int() | float():
            return repr(value)
    return "..."


def _json(value: Any) -> Any:
    """What JSON can hold for a value. Each object has one key, which says what it stands for."""
    match value := _plain(value):
        case Call():
            arguments = {name: _json(item) for name, item in value.arguments.items()}
            return {"call": {"operation": value.operation.name, "arguments": arguments}}
        case Provenance():
            return json.loads(value.json)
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
