"""A filter's weights at one pixel, and the density around it."""

from collections.abc import Sequence
from typing import Any

import pyqtgraph as pg
from napari import Viewer
from qtpy.QtCore import Qt

from ...compute import Explanation
from .canvas import COLOURS, Canvas, picture


class InspectorPlot(Canvas):
    def __init__(self, viewer: Viewer) -> None:
        self.explanation: Explanation | None = None
        super().__init__(viewer, height=280)
        self.readout.setText("Point at the image.")

    def draw(self, explanation: Explanation, position: Sequence[int], averaged: bool) -> None:
        self.explanation = explanation
        self.paint()
        modes = ", ".join(f"{mode:.5g}" for mode in explanation.modes) or "none"
        self.readout.setText(
            f"Pixel {tuple(position)}{', mean of the channels' * averaged}: "
            f"{found.before:.5g} → {found.after:.5g}. Modes: {modes}."
        )

    def paint(self) -> None:
        if (explanation := self.explanation) is None:
            return
        fresh = not self.plots
        window, weights, density = self.arrange(3)
        if fresh:
            self.graphics.removeItem(density)
            self.graphics.addItem(density, 1, 0, colspan=2)
        *plane, y, x = explanation.centre
        for plot, values, name, colormap in (
            (window, explanation.window, "Pixels", "gray"),
            (weights, explanation.weights, "Weights", "magma"),
        ):
            shown = values[tuple(plane)].T
            plot.addItem(picture(shown, (0, shown.shape[0]), (0, shown.shape[1]), colormap))
            plot.plot([x + 0.5], [y + 0.5], symbol="+", symbolBrush=COLOURS[0], symbolPen=None)
            plot.showAxes(False)
            plot.setAspectLocked()
            plot.invertY()
            self.title(plot, name)
        self.title(density, "Local density: modes, before (dashed), after")
        density.hideAxis("left")
        density.plot(explanation.values, explanation.density, pen=pg.mkPen(self.ink))
        peaks = explanation.density[explanation.values.searchsorted(explanation.modes)]
        density.plot(
            explanation.modes,
            peaks,
            pen=None,
            symbol="o",
            symbolSize=7,
            symbolBrush=COLOURS[1],
            symbolPen=None,
        )
        for value, style in (
            (explanation.before, Qt.PenStyle.DashLine),
            (explanation.after, Qt.PenStyle.SolidLine),
        ):
            if abs(value) < float("inf"):
                density.addLine(x=value, pen=pg.mkPen(COLOURS[0], style=style))

    def table(self) -> dict[str, Any]:
        return (
            {"value": self.explanation.values, "density": self.explanation.density}
            if self.explanation
            else {}
        )
