"""Plots of mutual information over transform parameters, and of drift over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari import Viewer

from ...compute import Landscape, Registration
from ..wording import in_words, shift_unit
from .canvas import COLORS, Canvas, picture

_RED = COLORS[4]
_PLOT_HEIGHT = 220
_INFORMATION = "mutual information (nats)"


class LandscapePlot(Canvas):
    """One plot for each estimator. Beyond two parameters, it shows the maximum over the others."""

    def __init__(self, viewer: Viewer | None) -> None:
        self.landscape = Landscape({}, {})
        self.shift_unit = "world units"
        super().__init__(viewer, height=_PLOT_HEIGHT)

    def draw(self, landscape: Landscape) -> None:
        self.landscape = landscape
        self.arrange(0)
        self.paint()

    def paint(self) -> None:
        names = list(self.landscape.parameters)
        values = list(self.landscape.parameters.values())
        plots = self.arrange(len(self.landscape.information), columns=1)
        self.graphics.setMinimumHeight(_PLOT_HEIGHT * len(plots))
        for k, (estimator, heights) in enumerate(self.landscape.information.items()):
            plot = plots[k]
            peak = list(self.landscape.best(estimator).values())
            if len(names) == 1:
                plot.plot(values[0], heights, pen=pg.mkPen(COLORS[k % len(COLORS)], width=2))
                peak.append(heights.max())
                y_label = _INFORMATION
            else:
                projection = heights.max(axis=tuple(range(2, len(names))))
                item = picture(projection, _extent(values[0]), _extent(values[1]), "viridis")
                plot.addItem(item)
                self.color_bar(plot, item, _INFORMATION, powers=False)
                y_label = self._parameter_label(names[1])
            plot.plot([peak[0]], [peak[1]], symbol="+", symbolBrush=_RED, symbolPen=None)
            self.title(plot, in_words(estimator))
            self.label(plot.getAxis("bottom"), self._parameter_label(names[0]))
            self.label(plot.getAxis("left"), y_label)

    def _parameter_label(self, name: str) -> str:
        if name.startswith("shift"):
            return f"{in_words(name)} ({self.shift_unit})"
        return "angle (°)" if name == "angle" else in_words(name)

    def table(self) -> dict[str, Any]:
        grids = np.meshgrid(*self.landscape.parameters.values(), indexing="ij")
        return dict(zip(self.landscape.parameters, grids, strict=True)) | self.landscape.information


def _extent(centers: np.ndarray) -> tuple[float, float]:
    """The outer edges of a row of pixels with these centres."""
    step = np.ptp(centers) / max(len(centers) - 1, 1) or 1
    return centers[0] - step / 2, centers[-1] + step / 2


class DriftPlot(Canvas):
    """The correction along each axis, by frame, with a red line at each unreliable frame."""

    def __init__(self, viewer: Viewer | None) -> None:
        self.registrations: Sequence[Registration] = []
        super().__init__(viewer)

    def draw(self, registrations: Sequence[Registration]) -> None:
        self.registrations = registrations
        self.arrange(0)
        self.paint()

    def paint(self) -> None:
        (plot,) = self.arrange(1)
        self.legend(plot)
        self.label(plot.getAxis("bottom"), "frame")
        self.label(plot.getAxis("left"), f"correction ({self._unit()})")
        for color, (axis, shifts) in zip(COLORS, self._shifts().items(), strict=False):
            plot.plot(shifts, pen=pg.mkPen(color, width=2), name=axis)
        for frame, registration in enumerate(self.registrations):
            if not registration.reliable:
                plot.addLine(x=frame, pen=pg.mkPen(_RED, width=2))

    def table(self) -> dict[str, Any]:
        return {
            "frame": range(len(self.registrations)),
            **{f"shift {axis} ({self._unit()})": shifts for axis, shifts in self._shifts().items()},
            "angle (°)": [each.angle for each in self.registrations],
            "reliable": [each.reliable for each in self.registrations],
        }

    def _unit(self) -> str:
        """The symbol of the shifts' unit, which all frames and axes share."""
        return shift_unit(self.registrations[0])

    def _shifts(self) -> dict[str, np.ndarray]:
        """Every frame's shift, by the name of the axis."""
        shifts = np.array([each.shift for each in self.registrations]).T
        return dict(zip("zyx"[3 - len(shifts) :], shifts, strict=True))
