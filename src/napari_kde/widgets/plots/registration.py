"""Plots of a landscape of mutual information, and of drift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari import Viewer

from ...compute import Landscape, Registration
from .canvas import COLOURS, Canvas, picture


class LandscapePlot(Canvas):
    """One plot for each estimator. Beyond two parameters, it shows the best over the others."""

    def __init__(self, viewer: Viewer | None) -> None:
        self.landscape = Landscape({}, {})
        super().__init__(viewer, height=260)

    def draw(self, landscape: Landscape) -> None:
        self.landscape = landscape
        self.arrange(0)
        self.paint()

    def paint(self) -> None:
        names, values = list(self.landscape.parameters), list(self.landscape.parameters.values())
        plots = self.arrange(len(self.landscape.information))
        for k, (plot, (estimator, heights)) in enumerate(
            zip(plots, self.landscape.information.items(), strict=True)
        ):
            best = list(self.landscape.best(estimator).values())
            self.title(plot, estimator.replace("_", " "))
            plot.setLabel("bottom", names[0])
            plot.setLabel(
                "left", (names[1] if len(names) > 1 else "MI, nats") if k % 2 == 0 else None
            )
            if len(names) == 1:
                plot.plot(values[0], heights, pen=pg.mkPen(COLOURS[k % len(COLOURS)], width=2))
                best.append(heights.max())
            else:
                halves = [np.ptp(x) / max(len(x) - 1, 1) / 2 or 0.5 for x in values]
                xs, ys = (
                    (x[0] - half, x[-1] + half) for x, half in zip(values[:2], halves, strict=False)
                )
                plot.addItem(
                    picture(heights.max(axis=tuple(range(2, len(names)))), xs, ys, "viridis")
                )
            plot.plot(best[:1], best[1:2], symbol="+", symbolBrush=COLOURS[4], symbolPen=None)

    def table(self) -> dict[str, Any]:
        grids = np.meshgrid(*self.landscape.parameters.values(), indexing="ij")
        return dict(zip(self.landscape.parameters, grids, strict=True)) | self.landscape.information


class DriftPlot(Canvas):
    """The correction along each axis, by frame, with a red line at each bad frame."""

    def __init__(self, viewer: Viewer | None) -> None:
        self.registrations: Sequence[Registration] = []
        super().__init__(viewer)

    def draw(self, registrations: Sequence[Registration]) -> None:
        self.registrations = registrations
        self.arrange(0)
        self.paint()

    def paint(self) -> None:
        (plot,), columns = self.arrange(1), self.table()
        self.legend(plot)
        plot.setLabel("bottom", "frame")
        plot.setLabel("left", f"correction, {(self.registrations[0].units or ['pixel'])[-1]}")
        for colour, name in zip(
            COLOURS, [name for name in columns if name.startswith("shift")], strict=False
        ):
            plot.plot(columns[name], pen=pg.mkPen(colour, width=2), name=name[-1])
        for frame in np.flatnonzero(np.logical_not(columns["reliable"])):
            plot.addLine(x=frame, pen=pg.mkPen(COLOURS[4], width=2))

    def table(self) -> dict[str, Any]:
        shifts = np.array([each.shift for each in self.registrations]).T
        return {
            "frame": range(len(self.registrations)),
            **{
                f"shift {axis}": each
                for axis, each in zip("zyx"[3 - len(shifts) :], shifts, strict=True)
            },
            "angle": [each.angle for each in self.registrations],
            "reliable": [each.reliable for each in self.registrations],
        }
