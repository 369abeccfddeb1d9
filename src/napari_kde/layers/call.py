"""A call of an operation as a value, which can run, print itself as Python, and become JSON."""

import inspect
import json
import math
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

from napari.layers import Layer

from .. import __version__
from ..compute import Registration
from ..compute.engine.operation import Operation, operation_of
from ..compute.engine.options import Options, Parameter
from ..compute.engine.progress import Progress, cancel_only
from .encoding import METADATA_KEY, encode, is_finite_row, is_literal, plain
from .history import record_history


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
            if isinstance(arguments.get("self"), Registration):  # compute records nothing
                record_history(self.operation, arguments, arguments, results[self])
        return results[self]

    def with_nested(self) -> list["Call"]:
        """This call, and all those among its arguments and theirs."""
        nested = [value for value in self.arguments.values() if isinstance(value, Call)]
        return [self, *(call for each in nested for call in each.with_nested())]

    def to_python(
        self, variables: Mapping["Call", str] = {}, frozen: Mapping["Call", Options] = {}
    ) -> str:
        """The console's text, without default options.

        Calls in `variables` appear by that name, and calls in `frozen` with those options added.
        """
        parameters = self.operation.parameters
        arguments = {**self.arguments, **frozen.get(self, {})}
        bound = inspect.BoundArguments(self.operation.signature, arguments)
        written = [_python(value, variables, frozen) for value in bound.args]
        for name, value in bound.kwargs.items():
            text = _python(value, variables, frozen)
            if name not in parameters or not _is_default(text, parameters[name]):
                written.append(f"{name}={text}")
        if "self" in parameters:
            method = self.operation.name.rpartition(".")[2]
            return f"{written[0]}.{method}({', '.join(written[1:])})"
        return f"kde.{self.operation.name}({', '.join(written)})"

    def to_json(self) -> str:
        """The operation's name and its arguments as data. It holds no code."""
        return json.dumps(encode(self, _json_of_result), allow_nan=False)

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
        # A saved copy keeps the history of its source.
        entry = result.metadata.get(METADATA_KEY, {}) | entry | {"version": __version__}
        result.metadata = result.metadata | {METADATA_KEY: entry}
    elif is_dataclass(result) and not isinstance(result, Registration):  # which is spelled out
        _PROVENANCE[result] = Provenance(call.to_python(), call.to_json(), call.options)


def _is_default(text: str, parameter: Parameter) -> bool:
    return not parameter.required and text == _python(parameter.default, {}, {})


def _plain(value: Any) -> Any:
    """A value with NumPy's types, paths and recorded results replaced by what stands for them."""
    return _PROVENANCE.get(value, value) if is_dataclass(value) else plain(value)


def _python(value: Any, variables: Mapping[Call, str], frozen: Mapping[Call, Options]) -> str:
    """Python text for a value. Any text of the user's, such as a layer's name, is quoted."""

    def joined(*items: Any) -> str:
        return ", ".join(_python(item, variables, frozen) for item in items)

    if is_literal(value):
        return repr(value)
    match value := _plain(value):
        case Call():
            return variables.get(value) or value.to_python(variables, frozen)
        case Provenance():
            return value.python
        case Layer():
            return f"viewer.layers[{value.name!r}]"
        case Registration():
            return f"kde.Registration.from_dict({joined(value.to_dict())})"
        case float() if not math.isfinite(value):
            return f"float({str(value)!r})"
        case slice():
            step = [] if value.step is None else [value.step]
            return f"slice({joined(value.start, value.stop, *step)})"
        case list() if is_finite_row(value):
            return repr(value)
        case list():
            return f"[{joined(*value)}]"
        case tuple():
            return f"({joined(*value)},)" if len(value) == 1 else f"({joined(*value)})"
        case Mapping():
            return "{" + ", ".join(f"{key!r}: {joined(item)}" for key, item in value.items()) + "}"
        case None | str() | int() | float():
            return repr(value)
    return "..."


def _json_of_result(value: Any) -> Any:
    """What stands in JSON for a layer or for the result of a call. None for any other value."""
    match value := _plain(value):
        case Call():
            arguments = {name: encode(x, _json_of_result) for name, x in value.arguments.items()}
            return {"call": {"operation": value.operation.name, "arguments": arguments}}
        case Provenance():
            return json.loads(value.json)
        case Layer():
            return {"layer": value.name}
    return None
