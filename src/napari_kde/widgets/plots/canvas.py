"""The frame of every plot: napari's theme, a read-out under the cursor, and export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari import Viewer
from napari.utils.colormaps import ensure_colormap
from napari.utils.notifications import show_error
from napari.utils.theme import get_theme
from qtpy.QtCore import QPointF, QRectF, QSize
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from ..fields import plain_label
from ..files import ask_for_file, write_csv, write_png

# Okabe and Ito's colours, which people with colour blindness can tell apart.
COLORS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2")


class _Graphics(pg.GraphicsLayoutWidget):
    """Asks for its least height, whatever it shows: a panel scrolls by what its parts ask for."""

    def sizeHint(self) -> QSize:
        return self.minimumSize()


class Canvas(QWidget):
    """A subclass implements `paint` and `table`, and may override `describe`."""

    def __init__(self, viewer: Viewer | None, height: int = 220) -> None:
        super().__init__()
        self._viewer = viewer
        self.graphics = _Graphics()
        self.graphics.setMinimumHeight(height)
        self.graphics.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.graphics.ci.setContentsMargins(0, 0, 4, 0)
        self.plots: list[pg.PlotItem] = []
        self.readout = plain_label(" ")
        self.controls = QHBoxLayout()
        export = QPushButton("Export…", toolTip="Save the picture as PNG, or its numbers as CSV.")
        export.clicked.connect(self._ask_export)
        self.controls.addStretch(1)
        self.controls.addWidget(export)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.graphics, 1)
        layout.addWidget(self.readout)
        layout.addLayout(self.controls)
        self.graphics.scene().sigMouseMoved.connect(self.hover)
        self._apply_theme()
        if viewer is not None:
            viewer.events.theme.connect(self._apply_theme)

    def paint(self) -> None:
        """Draw the data that it holds."""
        raise NotImplementedError

    def table(self) -> dict[str, Any]:
        """The plotted numbers, by column."""
        raise NotImplementedError

    def describe(self, plot: int, x: float, y: float) -> str:
        """What is at a point of one of the plots."""
        return f"{x:.5g}, {y:.5g}"

    def arrange(self, count: int, columns: int = 2) -> list[pg.PlotItem]:
        """That many empty plots. They keep their zoom if there were as many before."""
        if len(self.plots) != count:
            self.graphics.clear()
            self.plots = [
                self.graphics.addPlot(
                    k // columns, k % columns, viewBox=self.view_box(), enableMenu=False
                )
                for k in range(count)
            ]
        for plot in self.plots:
            plot.clear()
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(self.ink)
                plot.getAxis(side).setTextPen(self.ink)
                plot.getAxis(side).enableAutoSIPrefix(False)
        return self.plots

    def view_box(self) -> pg.ViewBox:
        return pg.ViewBox(enableMenu=False)

    def title(self, plot: pg.PlotItem, text: str) -> None:
        """Set a plot's title. The text is markup, so it must not be the user's."""
        plot.setTitle(text, color=self.ink, size="9pt")
        plot.titleLabel.setMinimumWidth(0)

    def legend(self, plot: pg.PlotItem) -> None:
        plot.addLegend(offset=(-4, 4), verSpacing=-6).setLabelTextColor(self.ink)

    def hover(self, where: QPointF) -> None:
        for k, plot in enumerate(self.plots):
            if plot.vb.sceneBoundingRect().contains(where):
                point = plot.vb.mapSceneToView(where)
                self.readout.setText(self.describe(k, point.x(), point.y()))

    def export(self, path: str | Path) -> None:
        """Write the numbers if the name ends in .csv, and otherwise the picture."""
        if Path(path).suffix.lower() == ".csv":
            write_csv(path, self.table())
        else:
            write_png(path, self.graphics.grab())

    def _ask_export(self) -> None:
        path = ask_for_file(self, "Export the plot", ["PNG picture (*.png)", "CSV table (*.csv)"])
        if path:
            try:
                self.export(path)
            except OSError as error:
                show_error(str(error))

    def _apply_theme(self) -> None:
        theme = get_theme("light" if self._viewer is None else self._viewer.theme)
        self.ink = theme.text.as_hex()
        self.graphics.setBackground(theme.canvas.as_hex())
        if self.plots:
            self.paint()


def picture(
    values: np.ndarray, xs: Sequence[float], ys: Sequence[float], colormap: str
) -> pg.ImageItem:
    """Values indexed [x, y], spanning from the first to the last of `xs` and of `ys`."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    item = pg.ImageItem(
        values, axisOrder="col-major", levels=(low, high if high > low else low + 1)
    )
    item.setLookupTable(
        (ensure_colormap(colormap).map(np.linspace(0, 1, 256)) * 255).astype(np.uint8)
    )
    item.setRect(QRectF(xs[0], ys[0], xs[-1] - xs[0], ys[-1] - ys[0]))
    return item
