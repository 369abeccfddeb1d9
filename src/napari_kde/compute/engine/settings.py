"""The automatic options of any operation, worked out without running it."""

import inspect
from collections.abc import Callable
from typing import Any

from .blocks import Stencil
from .image import ImageArray, Layout
from .options import Settings, bind

_NOT_SETTINGS = {"progress", *Layout.__annotations__}


def settings(function: Callable[..., Any], *data: Any, **options: Any) -> Settings:
    """The function's own options, with every automatic value filled in.

    They come from a bounded, repeatable sample of the data, so passing them back gives the same
    result as leaving them out, and a crop or a single plane can be treated like the whole.

    Parameters
    ----------
    function
        An operation of `napari_kde.compute`.
    *data, **options
        What it would be called with. Options that are given stay as they are.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_kde import compute
    >>> compute.settings(compute.bilateral, np.eye(9), sigma_spatial=2, sigma_range=0.5)
    {'sigma_spatial': 2, 'sigma_range': 0.5, 'radius': 4.0, 'guide': None}
    """
    if not hasattr(function, "settle"):
        raise TypeError(f"settings needs an operation of napari_kde.compute, not {function!r}.")
    arguments, own = bind(function, *data, **options), _own(function)
    settled = _call(function.settle, arguments, own) if function.settle else {}
    return {name: arguments[name] for name in own} | settled


def planned(function: Callable[..., Any], *data: Any, **options: Any) -> tuple[ImageArray, Stencil]:
    """A filter's image and stencil, for what does not want its whole result."""
    if not getattr(function, "plan", None):
        raise TypeError(f"{function!r} is not a filter of napari_kde.compute.")
    arguments = bind(function, *data, **options) | settings(function, *data, **options)
    image = ImageArray.of(data[0], **_layout(arguments))
    return image, _call(vars(function)["plan"], arguments, _own(function))


def _own(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [x.name for x in parameters if x.kind is x.KEYWORD_ONLY and x.name not in _NOT_SETTINGS]


def _layout(arguments: Settings) -> Settings:
    return {name: arguments[name] for name in Layout.__annotations__ if name in arguments}


def _call(step: Callable[..., Any], arguments: Settings, own: list[str]) -> Any:
    """A step takes the data as `Image`s, then arguments by name, all `options` or the `layout`."""
    data, layout = iter(arguments.values()), _layout(arguments)
    known = arguments | {"options": {name: arguments[name] for name in own}, "layout": layout}
    return step(
        *(
            ImageArray.of(next(data), **layout)
            if each.annotation is ImageArray
            else known[each.name]
            for each in inspect.signature(step).parameters.values()
        )
    )
