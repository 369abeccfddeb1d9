"""Operations on layers: how they take over a compute function's options, and record their call."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import NoneType
from typing import Annotated, Any, TypeVar

from napari.layers import Image, Layer

from ..compute.engine.operation import Operation, Resolver, describe, operation_of, publish
from ..compute.engine.options import AUTO, Option, Options, Parameter
from ..compute.engine.progress import Progress
from .call import Call, record
from .checksums import early_checksums
from .history import record_history
from .layer_array import LayerArray
from .regrid import companion, resample_onto

R = TypeVar("R")


class LayerOperation(Operation):
    """An operation of the console. Its results record their call and their history."""

    def run(self, arguments: Options) -> Any:
        # Only here are the user's arguments known apart from the automatic values.
        recording = replace(self, record=functools.partial(self._record, arguments))
        with early_checksums(allowed=self.repeatable):
            return Operation.run(recording, arguments)

    @property
    def repeatable(self) -> bool:
        """Whether a recipe may hold it. One that reads or writes a file is no step of a recipe."""
        return "path" not in self.parameters

    def _record(self, given: Options, _: Operation, used: Options, result: Any) -> None:
        record(Call(self, {name: x for name, x in used.items() if name != "progress"}), result)
        if self.repeatable:
            record_history(self, given, used, result)


def layer_operation(
    read: Callable[..., Any] | None = None,
    *,
    forwards: Callable[..., Any] | None = None,
    resolve: Resolver | None = None,
    automatic: Mapping[str, str] = {},
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Make a public function of the console. A layer that it returns records the call.

    One that `forwards` to a compute function has that one's options, warm-up and, unless it is
    given another, its resolver. `automatic` names those of the options that a layer can fill in,
    each with a sentence for its help.
    """

    def decorate(body: Callable[..., R]) -> Callable[..., R]:
        target = operation_of(forwards) if forwards else None
        operation = LayerOperation(**vars(describe(body, read, target)))
        if read:
            operation = replace(operation, resolve=functools.partial(_resolve, resolve, target))
        if target:
            parameters = {
                name: replace(each, types=(Image, *each.types)) if each.option.role else each
                for name, each in operation.parameters.items()
            }
            for name, default_help in automatic.items():
                parameters[name] = _made_automatic(parameters[name], default_help)
            operation = replace(operation, parameters=parameters, warm_up=target.warm_up)
        return publish(operation, body)

    return decorate


def _made_automatic(parameter: Parameter, default_help: str) -> Parameter:
    option = replace(parameter.option, help=f"{parameter.option.help} {default_help}")
    return replace(parameter, types=(*parameter.types, NoneType), default=AUTO, option=option)


def compute_options(function: Callable[..., Any], array: LayerArray, options: Options) -> Options:
    """Those of the options that a compute function's body takes, with arrays in place of layers."""
    target = operation_of(function)
    converted = {name: options[name] for name in target.body_parameters if name in options}
    for name, value in converted.items():
        role = target.parameters[name].option.role
        if role == "kernel" and isinstance(value, Layer):
            converted[name] = LayerArray.of(value).data
        elif role == "image" and value is not None:
            values = resample_onto(companion(value, array, name), array)
            if values.ndim > array.layer.ndim and array.layer_channel_axis is not None:
                values = values.mean(axis=-1)  # compute takes only one channel axis
            converted[name] = values
    return converted


def _resolve(
    own: Resolver | None, target: Operation | None, data: Any, options: Options, progress: Progress
) -> Options:
    """What the reader chose, and what the operation's own resolver or else compute's does."""
    resolved = getattr(data, "resolved_options", {})
    if own:
        return resolved | own(data, options, progress)
    if target is None or target.resolve is None:
        return resolved
    if isinstance(data, LayerArray):
        options = compute_options(target, data, options)
        data = data.image
    return resolved | target.resolve(data, options, progress)


@layer_operation()
def settings(
    function: Annotated[Callable[..., Any], Option("A function of `napari_kde`.")],
    *data: Annotated[Any, Option("What it would be called with.")],
    **options: Annotated[Any, Option("Its options. Those that are given stay as they are.")],
) -> Options:
    """The options that a function would use, with every automatic value filled in.

    Passing them back gives the same result as leaving them out.
    """
    target = operation_of(function)
    if not isinstance(target, LayerOperation):
        raise TypeError(f"For {target.name} on arrays, use napari_kde.compute.settings.")
    _, resolved = target.prepare(target.bind(*data, **options))
    of_method = target.forwards.options if target.forwards else {}
    return {
        name: value
        for name, value in resolved.items()
        if target.parameters[name].keyword_only
        and not target.parameters[name].required
        and name != "progress"
        and (name in of_method or value is not target.parameters[name].default)
    }
