"""The frame of every plot: napari's theme, a caption, a read-out under the cursor, and export."""

import html
import importlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari import Viewer
from napari.utils.notifications import show_error
from napari.utils.theme import get_theme
from qtpy.QtCore import QPointF, QRectF, QSize
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QHBoxLayout, QMenu, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from ..fields import plain_label
from ..files import ask_for_file, write_csv
from ..jobs import compiler_thread
from .axes import Axis, ColorBar, lookup_table

# Okabe and Ito's colours, which people with colour blindness can tell apart.
COLORS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2")
_FIGURE_KINDS = {".png": "PNG picture", ".svg": "SVG drawing", ".pdf": "PDF drawing"}
# In the dock, a longer label loses its middle. An exported figure has all of it.
_MAX_LABEL_LENGTH = 36
_CHARACTER_WIDTH = 8  # in pixels, by which a low plot takes a shorter label
_MAX_TITLE_LENGTH = 48
_LEGEND_ROW_HEIGHT = 16


class _Graphics(pg.GraphicsLayoutWidget):
    """Asks for its least height, whatever it shows: a panel scrolls by what its parts ask for."""

    def sizeHint(self) -> QSize:
        return self.minimumSize()


class _Legend(pg.LegendItem):
    """A legend in a row of its plot's layout, which it keeps as tall as its entries."""

    def updateSize(self) -> None:
        rows = math.ceil(len(self.items) / self.columnCount)
        height = rows * _LEGEND_ROW_HEIGHT + 14
        self.setFixedHeight(height)
        self.setMaximumWidth(self.layout.preferredWidth())
        if plot := self.parentItem():
            plot.layout.setRowFixedHeight(0, height)


class Canvas(QWidget):
    """A subclass implements `paint` and `table`, and may override `describe`."""

    def __init__(self, viewer: Viewer | None, height: int = 220) -> None:
        super().__init__()
        self._viewer = viewer
        self._max_upright_length = min(_MAX_LABEL_LENGTH, height // _CHARACTER_WIDTH)
        self.graphics = _Graphics()
        self.graphics.setMinimumHeight(height)
        self.graphics.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.graphics.ci.setContentsMargins(4, 2, 6, 6)
        self.plots: list[pg.PlotItem] = []
        self._bars: dict[pg.PlotItem, ColorBar] = {}
        self._full_texts: dict[Any, str] = {}  # of each axis's label and each plot's title
        self.caption = plain_label()
        self.caption.hide()
        self.figure_notes = ""  # numbers that are shown beside the plot, for a figure's caption
        self.readout = plain_label(" ")
        self.export_menu = QMenu(self)
        self.export_menu.addAction("Figure as PNG, SVG or PDF…", self._ask_for_figure)
        self.export_menu.addAction("Plotted numbers as CSV…", self._ask_for_table)
        export = QPushButton("Export…", toolTip="Save a figure for a paper, or its numbers.")
        export.clicked.connect(self._show_export_menu)
        self.controls = QHBoxLayout()
        self.controls.addStretch(1)
        self.controls.addWidget(export)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.graphics, 1)
        layout.addWidget(self.caption)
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
            self._bars = {}
            self._full_texts = {}
            self.plots = [
                self.graphics.addPlot(
                    *divmod(k, columns),
                    viewBox=self.view_box(),
                    axisItems={side: Axis(side) for side in ("left", "bottom")},
                    enableMenu=False,
                )
                for k in range(count)
            ]
        for plot in self.plots:
            plot.clear()
            for side in ("left", "bottom"):
                plot.getAxis(side).set_ink(self.ink)
        return self.plots

    def view_box(self) -> pg.ViewBox:
        return pg.ViewBox(enableMenu=False)

    def title(self, plot: pg.PlotItem, text: str) -> None:
        """Set a plot's title, as plain text."""
        self._full_texts[plot] = text
        plot.setTitle(html.escape(_shortened(text, _MAX_TITLE_LENGTH)), color=self.ink, size="9pt")
        # It spans the axis and the colour bar, and never makes the plot wider than the dock.
        plot.titleLabel.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        plot.layout.removeItem(plot.titleLabel)
        plot.layout.addItem(plot.titleLabel, 0, 0, 1, 4)

    def label(self, axis: Axis, text: str, powers: bool = False) -> None:
        """Set an axis's label, as plain text. With `powers`, its values are logarithms."""
        self._full_texts[axis] = text
        axis.powers = powers
        length = _MAX_LABEL_LENGTH if axis.orientation == "bottom" else self._max_upright_length
        axis.setLabel(html.escape(_shortened(text, length)), color=self.ink)

    def legend(self, plot: pg.PlotItem, columns: int = 3) -> None:
        """Name the curves that are added next. The legend lies above them, in the title's place."""
        if plot.legend is None:
            plot.legend = _Legend(colCount=columns, verSpacing=-6)
            plot.layout.removeItem(plot.titleLabel)
            plot.layout.addItem(plot.legend, 0, 0, 1, 2)
        plot.legend.setLabelTextColor(self.ink)

    def color_bar(self, plot: pg.PlotItem, item: pg.ImageItem, text: str, powers: bool) -> None:
        """Show the scale of a picture beside its plot."""
        if plot not in self._bars:
            self._bars[plot] = ColorBar()
            plot.layout.addItem(self._bars[plot], 2, 3)
        bar = self._bars[plot]
        bar.show_scale(item)
        bar.axis.set_ink(self.ink)
        self.label(bar.axis, text, powers)

    def set_caption(self, text: str) -> None:
        """The text under the plots, in the dock and in an exported figure."""
        self.caption.setText(text)
        self.caption.setVisible(bool(text))

    def hover(self, where: QPointF) -> None:
        for k, plot in enumerate(self.plots):
            if plot.vb.sceneBoundingRect().contains(where):
                point = plot.vb.mapSceneToView(where)
                self.readout.setText(self.describe(k, point.x(), point.y()))

    def export(self, path: str | Path) -> None:
        """Write the numbers if the name ends in .csv, and otherwise a figure on white."""
        suffix = Path(path).suffix.lower()
        if not self.plots:
            raise ValueError("There is no plot to export.")
        if suffix == ".csv":
            write_csv(path, self.table())
        elif suffix in _FIGURE_KINDS:
            from .figure import Contents, write_figure  # matplotlib is slow to import

            caption = f"{self.caption.text()}\n{self.figure_notes}".strip()
            write_figure(
                path, Contents(self.plots, self._bars, self._full_texts, caption, self.ink)
            )
        else:
            raise ValueError("The file's name must end in .png, .svg, .pdf or .csv.")

    def _show_export_menu(self) -> None:
        compiler_thread(_import_matplotlib)  # while the user chooses a file
        self.export_menu.popup(QCursor.pos())

    def _ask_for_figure(self) -> None:
        self._ask_and_export([f"{kind} (*{suffix})" for suffix, kind in _FIGURE_KINDS.items()])

    def _ask_for_table(self) -> None:
        self._ask_and_export(["CSV table (*.csv)"])

    def _ask_and_export(self, kinds: Sequence[str]) -> None:
        path = ask_for_file(self, "Export the plot", kinds)
        if path:
            try:
                self.export(path)
            except (OSError, ValueError) as error:
                show_error(str(error))

    def _apply_theme(self) -> None:
        theme = get_theme("light" if self._viewer is None else self._viewer.theme)
        self.ink = theme.text.as_hex()
        self.veil = f"{theme.canvas.as_hex(format='long')}c0"  # behind text that lies on a plot
        self.graphics.setBackground(theme.canvas.as_hex())
        if self.plots:
            self.paint()


def _shortened(text: str, length: int) -> str:
    """Without its middle, if it is too long. The end holds the channel and the unit."""
    if len(text) <= length:
        return text
    end = text[-2 * length // 3 :]
    if " " in end:
        end = end[end.index(" ") :]  # whole words only
    return f"{text[: length - len(end) - 1].rstrip(', ')}…{end}"


def _import_matplotlib() -> None:
    importlib.import_module(".figure", __package__)


def picture(
    values: np.ndarray, xs: Sequence[float], ys: Sequence[float], colormap: str
) -> pg.ImageItem:
    """Values indexed [x, y], spanning from the first to the last of `xs` and of `ys`."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    item = pg.ImageItem(
        values, axisOrder="col-major", levels=(low, high if high > low else low + 1)
    )
    item.setLookupTable(lookup_table(colormap))
    item.setRect(QRectF(xs[0], ys[0], xs[-1] - xs[0], ys[-1] - ys[0]))
    return item
