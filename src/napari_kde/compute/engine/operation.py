"""The record of a public operation, the decorators that make one, and the registry of them all.

A call goes through four steps, of which only the last is always there:

1. Its arguments are checked against the declared parameters.
2. A *reader* turns the raw input into what the body works on, such as an `ImageArray`. The
   reader's keyword parameters, such as `channel_axis`, become the operation's too.
3. A *resolver* fills in the automatic options.
4. The *body*, which is the decorated function, does the work.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar

from .arrays import Array
from .docstrings import with_parameters
from .execute import Stencil, map_blocks
from .image import ImageArray, read_image
from .options import Option, Options, Parameter, declared_parameters
from .progress import Progress, cancel_only

P = ParamSpec("P")
R = TypeVar("R")

Resolver: TypeAlias = Callable[[Any, Options, Progress], Options]
"""From the input as read and the other arguments, the values of the automatic options."""

_REGISTRY: dict[Callable[..., Any], "Operation"] = {}


@dataclass(frozen=True, eq=False)
class Operation:
    """All that is known of one public function. Checks, help, forms and provenance read it."""

    name: str  # as it is called, such as "bilateral" or "SegmentTree.cut"
    parameters: Mapping[str, Parameter]  # as users see them
    returns: Any
    body: Callable[..., Any]
    body_parameters: tuple[str, ...]
    read: Callable[..., Any] | None = None
    inputs: tuple[str, ...] = ()  # the parameters that `read` converts
    read_options: tuple[str, ...] = ()
    resolve: Resolver | None = None
    forwards: "Operation | None" = None  # the operation whose options the body passes on
    plan: Callable[..., Stencil] | None = None  # of a filter: from the body's arguments
    warm_up: Callable[[], object] | None = None  # compiles the kernels
    record: Callable[["Operation", Options, Any], None] | None = None  # notes a result's call

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        """The public signature."""
        parameters = [
            inspect.Parameter(name, each.kind, default=each.default, annotation=each.annotation)
            for name, each in self.parameters.items()
        ]
        return inspect.Signature(parameters, return_annotation=self.returns)

    @functools.cached_property
    def options(self) -> dict[str, Parameter]:
        """The keyword parameters of the method itself: not the reader's, nor `progress`."""
        return {
            name: parameter
            for name, parameter in self.parameters.items()
            if parameter.keyword_only and name in self.body_parameters and name != "progress"
        }

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.run(self.bind(*args, **kwargs))

    def bind(self, /, *args: Any, **kwargs: Any) -> Options:
        """Every argument of a call by name, checked, with the defaults filled in."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            unknown = [name for name in kwargs if name not in self.parameters]
            problem = f"has no option {unknown[0]!r}" if unknown else f"was called wrongly: {error}"
            listed = ", ".join(self.parameters)
            raise TypeError(f"{self.name} {problem}. It takes {listed}.") from None
        for name, value in bound.arguments.items():
            parameter = self.parameters[name]
            for each in value if parameter.kind is inspect.Parameter.VAR_POSITIONAL else [value]:
                parameter.check(each)
        bound.apply_defaults()
        return bound.arguments

    def prepare(self, arguments: Options) -> tuple[Options, Options]:
        """The inputs as read, and the other arguments with the automatic ones filled in."""
        inputs = {}
        if self.read:
            options = {name: arguments[name] for name in self.read_options}
            read = self.read(*(arguments[name] for name in self.inputs), **options)
            several = read if len(self.inputs) > 1 else [read]
            inputs = dict(zip(self.inputs, several, strict=True))
        others = {name: value for name, value in arguments.items() if name not in inputs}
        if self.resolve:
            given = arguments | inputs
            first = given.pop(next(iter(self.parameters)))
            progress = given.pop("progress", None)
            others |= self.resolve(first, given, cancel_only(progress))
        return inputs, others

    def stencil(self, arguments: Options) -> Stencil:
        """A filter's plan, for arguments that `prepare` returned."""
        if self.plan is None:
            raise TypeError(f"{self.name} is not a filter of napari_kde.compute.")
        names = [name for name in self.body_parameters if name != "progress"]
        return self.plan(**{name: arguments[name] for name in names})

    def run(self, arguments: Options) -> Any:
        """The result, for arguments that `bind` returned."""
        inputs, others = self.prepare(arguments)
        ready = inputs | others
        if self.read:
            result = self.body(**{name: ready[name] for name in self.body_parameters})
            if progress := arguments.get("progress"):
                progress(1.0)
        else:  # the body has the public signature, which may be variadic
            bound = inspect.BoundArguments(self.signature, ready)
            result = self.body(*bound.args, **bound.kwargs)
        if self.record:
            self.record(self, arguments | others, result)
        return result


def operation_of(function: Any) -> Operation:
    """The record of a public function or method."""
    if isinstance(function, Operation):
        return function
    function = getattr(function, "__func__", function)
    if not callable(function) or function not in _REGISTRY:
        raise TypeError(f"{function!r} is not an operation of napari-kde.")
    return _REGISTRY[function]


def describe(
    body: Callable[..., Any],
    read: Callable[..., Any] | None = None,
    forwards: Operation | None = None,
) -> Operation:
    """The record of a function, as far as signatures tell it.

    The body's first parameters take what the reader returns, and are declared by the reader. Its
    `**options` stand for the options of the operation that it `forwards` them to.
    """
    own = declared_parameters(body)
    if forwards:
        own.pop()
        named = {*forwards.inputs, "progress", *(parameter.name for parameter in own)}
        own += [forwards.parameters[name] for name in forwards.body_parameters if name not in named]
        own.sort(key=_prominence)
    of_reader = declared_parameters(read) if read else []
    inputs = [parameter for parameter in of_reader if not parameter.keyword_only]
    read_options = of_reader[len(inputs) :]

    parameters = {parameter.name: parameter for parameter in own}
    for taken, declared in zip(own, inputs, strict=False):
        parameters[taken.name] = replace(declared, name=taken.name)
    for parameter in read_options:
        parameters.setdefault(parameter.name, parameter)
    if "progress" in parameters:
        parameters["progress"] = parameters.pop("progress")  # it comes last
    return Operation(
        name=body.__qualname__,
        parameters=parameters,
        returns=inspect.signature(body).return_annotation,
        body=body,
        body_parameters=tuple(parameter.name for parameter in own),
        read=read,
        inputs=tuple(parameter.name for parameter in own[: len(inputs)]),
        read_options=tuple(parameter.name for parameter in read_options),
        forwards=forwards,
    )


def _prominence(parameter: Parameter) -> tuple[bool, bool, bool]:
    """A sort key that puts data first, then the main options, then the rest."""
    if not parameter.keyword_only:
        return False, False, False
    return True, parameter.option.console_only, parameter.option.advanced


def publish(operation: Operation, template: Callable[..., Any]) -> Callable[..., Any]:
    """Register an operation. Returns its public function, named and documented as `template`."""

    @functools.wraps(template)
    def public(*args: Any, **kwargs: Any) -> Any:
        return operation(*args, **kwargs)

    public.__signature__ = operation.signature  # type: ignore[attr-defined]
    public.__doc__ = with_parameters(template.__doc__, operation.parameters.values())
    _REGISTRY[public] = operation
    return public


def operation(body: Callable[P, R]) -> Callable[P, R]:
    """Make a public function or method that takes its arguments as they come, once checked."""
    return publish(describe(body), body)


def image_operation(
    read: Callable[..., Any] = read_image,
    *,
    resolve: Resolver | None = None,
    forwards: Callable[..., Any] | None = None,
    warm_up: Callable[[], object] | None = None,
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Make a public function whose input is read first.

    One that `forwards` its options to another operation shares that one's resolver and warm-up.
    """

    def decorate(body: Callable[..., R]) -> Callable[..., R]:
        target = operation_of(forwards) if forwards else None
        described = describe(body, read, target)
        if target:
            return publish(replace(described, resolve=target.resolve, warm_up=target.warm_up), body)
        return publish(replace(described, resolve=resolve, warm_up=warm_up), body)

    return decorate


def image_filter(
    resolve: Resolver | None = None, *, warm_up: Callable[[], object] | None = None
) -> Callable[[Callable[..., Stencil]], Callable[..., Array]]:
    """Make a public filter from the function that plans it.

    The plan is a `Stencil`. The public function maps it over the image, and previews and the
    inspector apply the same plan to a part of it.
    """

    def decorate(plan: Callable[..., Stencil]) -> Callable[..., Array]:
        def body(image: ImageArray, *, progress: Progress = None, **options: Any) -> Array:
            return map_blocks(plan(image, **options), image, progress)

        described = describe(plan, read_image)
        (progress,) = [each for each in declared_parameters(body) if each.name == "progress"]
        completed = replace(
            described,
            parameters={**described.parameters, "progress": progress},
            returns=Array,
            body=body,
            body_parameters=(*described.body_parameters, "progress"),
            resolve=resolve,
            plan=plan,
            warm_up=warm_up,
        )
        return publish(completed, plan)

    return decorate


@operation
def settings(
    function: Annotated[Callable[..., Any], Option("An operation of `napari_kde.compute`.")],
    *data: Annotated[Any, Option("What it would be called with.")],
    **options: Annotated[Any, Option("Its options. Those that are given stay as they are.")],
) -> Options:
    """The function's own options, with every automatic value filled in.

    They come from a bounded, repeatable sample of the data. Passing them back gives the same result
    as leaving them out, and lets a crop or a single plane be treated like the whole.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_kde import compute
    >>> compute.settings(compute.bilateral, np.eye(9), sigma_spatial=2, sigma_range=0.5)
    {'sigma_spatial': 2, 'sigma_range': 0.5, 'radius': 4.0, 'guide': None}
    """
    target = operation_of(function)
    _, resolved = target.prepare(target.bind(*data, **options))
    return {name: resolved[name] for name in target.options}
