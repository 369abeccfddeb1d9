"""The console's densities and landscapes: those of `layers`, with a `plot()` that opens a window.

It sits above `widgets`, which it imports only when a plot is asked for.
"""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any, ParamSpec, TypeVar

from . import compute
from .layers import densities
from .layers import registration

P = ParamSpec("P")
R = TypeVar("R")


class Plotted:
    """A result that can be drawn."""

    def plot(self) -> Any:
        """Show it in a dock of the open viewer, or else in a window of its own, and return that."""
        from .widgets.plots.show import show

        return show(self, polar=isinstance(self, HueDensity))


class Density(compute.Density, Plotted):
    """The `probability` of each bin, the `edges`, the `entropy`, and `plot()`."""


class HueDensity(Density):
    """The same, over hues."""


class JointDensity(compute.JointDensity, Plotted):
    """The `probability` of each pair of bins, the `edges`, the entropies, and `plot()`."""


class ChromaticityDensity(compute.ChromaticityDensity, Plotted):
    """The `pdf` of directions in RGB, its `map()`, and `plot()`."""


class Landscape(compute.Landscape, Plotted):
    """The `information` by each estimator, its `best` parameters, and `plot()`."""


def _returning(kind: Callable[..., R], function: Callable[P, Any]) -> Callable[P, R]:
    @functools.wraps(function)
    def plotted(*args: P.args, **kwargs: P.kwargs) -> R:
        found = function(*args, **kwargs)
        return kind(*(getattr(found, field.name) for field in fields(found)))

    plotted.__module__ = __name__
    return plotted


density = _returning(Density, densities.density)
joint_density = _returning(JointDensity, densities.joint_density)
hue_density = _returning(HueDensity, densities.hue_density)
chromaticity_density = _returning(ChromaticityDensity, densities.chromaticity_density)
landscape = _returning(Landscape, registration.landscape)
