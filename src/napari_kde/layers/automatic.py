"""The automatic options of a filter or a segmentation, worked out without running it."""

from collections.abc import Callable
from typing import Any

from ..compute.engine.options import Options


def settings(function: Callable[..., Any], *data: Any, **options: Any) -> Options:
    """The options that a filter or `segment` would use, with every automatic value filled in.

    The arguments are the function's own. Passing the result back gives the same result.
    """
    if "settings" not in vars(function):
        raise TypeError("settings takes a filter or segment. A density has its own `.settings`.")
    chosen = vars(function)["settings"](*data, **options)
    return {name: value for name, value in chosen.items() if name != "progress"}
