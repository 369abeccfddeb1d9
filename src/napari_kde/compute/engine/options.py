"""An option is declared once, in its function's signature. Checks, help and forms read it there."""

import functools
import inspect
import math
import numbers
import textwrap
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, ParamSpec, TypeAlias, TypeVar, Union
from typing import get_args as arguments_of
from typing import get_origin as origin_of

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

PerChannel: TypeAlias = float | Sequence[float]
Settings: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Option:
    """What a signature cannot say about an option: use it as `Annotated[type, Option(...)]`."""

    help: str
    above: float = -math.inf
    at_least: float = -math.inf
    at_most: float = math.inf
    odd: bool = False
    unit: Literal["pixels", "intensity"] | None = None
    advanced: bool = False


@dataclass(frozen=True)
class Declared:
    """One option of one function."""

    name: str
    kinds: tuple[Any, ...]
    default: Any
    option: Option
    keyword: bool

    @functools.cached_property
    def choices(self) -> tuple[Any, ...]:
        return tuple(
            choice
            for kind in self.kinds
            if origin_of(kind) is Literal
            for choice in arguments_of(kind)
        )

    @property
    def optional(self) -> bool:
        return types.NoneType in self.kinds

    @functools.cached_property
    def per_channel(self) -> bool:
        return Sequence[float] in self.kinds or Sequence[int] in self.kinds

    def check(self, value: Any) -> None:
        """Raise unless the value is of this option's type and within its bounds."""
        if value is None and self.optional:
            return
        if self.choices:
            if not isinstance(value, str | numbers.Integral) or value not in self.choices:
                listed = ", ".join(map(repr, self.choices))
                raise ValueError(f"{self.name} must be one of {listed}, not {value!r}.")
        elif bool in self.kinds:
            if not isinstance(value, bool | np.bool_):
                raise TypeError(f"{self.name} must be True or False, not {value!r}.")
        elif self.per_channel and isinstance(value, list | tuple | np.ndarray) and np.ndim(value):
            for number in value:
                self._check_number(number)
        elif int in self.kinds or float in self.kinds:
            self._check_number(value)

    def _check_number(self, value: Any) -> None:
        whole, option = int in self.kinds, self.option
        if isinstance(value, bool) or not isinstance(
            value, numbers.Integral if whole else numbers.Real
        ):
            wanted = "a whole number" if whole else "a number"
            raise TypeError(f"{self.name} must be {wanted}, not {value!r}.")
        number = float(value)
        for holds, rule in (
            (math.isfinite(number), "finite"),
            (number > option.above, "above {0.above:g}"),
            (number >= option.at_least, "at least {0.at_least:g}"),
            (number <= option.at_most, "at most {0.at_most:g}"),
            (not option.odd or number % 2 == 1, "odd"),
        ):
            if not holds:
                raise ValueError(f"{self.name} must be {rule.format(option)}, not {value}.")


def declared(function: Callable[..., Any]) -> dict[str, Declared]:
    """The options of a function, in the order of its signature."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if origin_of(parameter.annotation) is Annotated:
            kind, option = arguments_of(parameter.annotation)
            is_union = origin_of(kind) in (Union, types.UnionType)
            kinds = arguments_of(kind) if is_union else (kind,)
            found[name] = Declared(
                name, kinds, parameter.default, option, parameter.kind is parameter.KEYWORD_ONLY
            )
    return found


def bind(function: Callable[..., Any], *data: Any, **options: Any) -> dict[str, Any]:
    """Every argument of a call by name, checked, with the defaults filled in."""
    _check(function, options)
    bound = inspect.signature(function).bind(*data, **options)
    bound.apply_defaults()
    return dict(bound.arguments)


def _check(function: Callable[..., Any], options: Mapping[str, Any]) -> None:
    known = vars(function)["declared"]
    for name, value in options.items():
        if name not in known and name != "self":
            listed = ", ".join(known)
            raise TypeError(f"{function.__name__} has no option {name!r}. It takes {listed}.")
        if name in known:
            known[name].check(value)


def operation(
    settle: Callable[..., Settings] | None = None,
    plan: Callable[..., Any] | None = None,
    *,
    like: Sequence[Callable[..., Any]] = (),
    without: Collection[str] = (),
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a public function: its options are checked on each call and listed in its docstring.

    `settle` works out the automatic options, and `plan` makes a filter's stencil from them; see
    `settings.py`. In the signature that users see, a final `**layout: Unpack[SomeTypedDict]` is
    spelled out, and `**options` become those of the functions that it is `like`, `without` some.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        names = list(inspect.signature(function).parameters)

        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            _check(checked, dict(zip(names, args, strict=False)) | kwargs)
            return function(*args, **kwargs)

        vars(checked).update(__signature__=_spelled_out(function, like, without))
        vars(checked).update(declared=declared(checked), settle=settle, plan=plan)
        checked.__doc__ = documented(function.__doc__, declared(checked))
        return checked

    return decorate


def _spelled_out(
    function: Callable[..., Any], like: Sequence[Callable[..., Any]], without: Collection[str]
) -> inspect.Signature:
    signature = inspect.signature(function)
    *own, last = signature.parameters.values()
    if last.kind is not last.VAR_KEYWORD:
        return signature
    if like:
        more = [x for other in like for x in inspect.signature(other).parameters.values()]
    else:
        (keys,) = arguments_of(last.annotation)
        more = [
            inspect.Parameter(name, last.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in keys.__annotations__.items()
        ]
    parameters = {each.name: each for each in own}
    for each in more:
        if each.kind is each.KEYWORD_ONLY and each.name not in without:
            parameters[each.name] = each
    parameters |= {each.name: each for each in own}
    return signature.replace(parameters=list(parameters.values()))


def documented(docstring: str | None, options: Mapping[str, Declared]) -> str:
    """The docstring with a Parameters section, placed before its first section."""
    lines = inspect.cleandoc(docstring or "").splitlines()
    first = next((k - 1 for k, line in enumerate(lines) if line.startswith("---")), None)
    head, tail = (lines, []) if first is None else (lines[: first - 1], lines[first - 1 :])
    section = ["", "Parameters", "----------"]
    for name, each in options.items():
        facts = [", ".join(map(repr, each.choices))] if each.choices else []
        facts += [f"in {each.option.unit}"] if each.option.unit else []
        if each.default is not inspect.Parameter.empty:
            facts.append(f"default {each.default!r}")
        section.append(f"{name} : {'; '.join(facts)}" if facts else name)
        section += textwrap.wrap(
            each.option.help, 96, initial_indent="    ", subsequent_indent="    "
        )
    return "\n".join([*head, *section, *tail])
