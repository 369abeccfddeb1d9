"""The automatic options of any operation, worked out without running it."""

import inspect
from collections.abc import Callable
from typing import Any

from .image import Image, Layout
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
    arguments = bind(function, *data, **options)
    parameters = inspect.signature(function).parameters
    own = {
        name: value
        for name, value in arguments.items()
        if parameters[name].kind is inspect.Parameter.KEYWORD_ONLY and name not in _NOT_SETTINGS
    }
    if function.settle is None:
        return own
    # A settle function takes the data as Images, then whichever arguments it names, all `options`, or the `layout`.
    layout = {name: arguments[name] for name in Layout.__annotations__ if name in arguments}
    wanted = inspect.signature(function.settle).parameters.values()
    arguments |= {"options": own, "layout": layout}
    images = iter(arguments.values())
    return own | function.settle(
        *(
            Image.of(next(images), **layout) if each.annotation is Image else arguments[each.name]
            for each in wanted
        )
    )
