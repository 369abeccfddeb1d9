"""The plot of densities, on which shapes select pixels and thresholds can be dragged."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari import Viewer
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QCheckBox

from ...compute import Colocalization
from ...compute.densities.selection import Space
from ...layers.selection import selection_color
from ..fields import ignore_wheel, narrow_menu
from . import captions
from .canvas import COLORS, Canvas
from .painters import Painter, edges_of
from .shapes import DrawingBox, RangeItem, dragged_shape, outline_item, rounded

_COLORMAPS = ("viridis", "magma", "turbo", "gray", "gray_r")
_THRESHOLD_COLOR = COLORS[4]
# A density opens on a log scale if 99% of it lies in less than this fraction of its bins, since
# the rest would not show.
_MIN_LINEAR_BINS = 0.25


class DensityPlot(Canvas):
    """Densities of values are overlaid, and joint densities are one above the other.

    `shapes` are those that the user has drawn, in the form that `select` takes. `height` is the
    least for each plot.
    """

    shapes_changed = Signal()
    thresholds_dragged = Signal(object)

    def __init__(self, viewer: Viewer | None, drawable: bool = False, height: int = 260) -> None:
        self.results: Mapping[str, Any] = {}
        self.colocalization: Colocalization | None = None
        self.space: Space = "value"
        self.shapes: list[Any] = []
        self.scope = ""  # which pixels are plotted, for the caption
        self._drawable = drawable
        self._height = height
        self._shape_items: list[tuple[pg.PlotItem, Any]] = []
        super().__init__(viewer, height)
        self.log = QCheckBox("Log")
        self.log.toggled.connect(self._rescale)
        self.controls.insertWidget(0, self.log)
        self.colormap = narrow_menu()
        self.colormap.addItems(_COLORMAPS)
        self.colormap.currentIndexChanged.connect(self._repaint)
        self.colormap.hide()
        ignore_wheel(self.colormap)
        self.controls.insertWidget(1, self.colormap)

    @property
    def is_2d(self) -> bool:
        return self.space in ("joint", "chromaticity")

    @property
    def edges(self) -> list[np.ndarray]:
        """Those of the bins, along each axis."""
        return edges_of(next(iter(self.results.values())))

    def draw(
        self, space: Space, results: Mapping[str, Any], colocalization: Colocalization | None = None
    ) -> None:
        """Show results by their names. Give a chromaticity density as its `chromaticity_map`."""
        if space != self.space or not self.results:
            self.space = space
            self.shapes = []
            self.blank()
            with QSignalBlocker(self.log):
                self.log.setChecked(self.is_2d or (space == "value" and _is_sparse(results)))
        self.results = results
        self.colocalization = colocalization
        self.colormap.setVisible(self.is_2d)
        self.paint()

    def blank(self) -> None:
        """Show nothing until the next `draw`, and forget the zoom. The shapes are kept."""
        self.arrange(0)
        self.set_caption("")
        self.readout.setText(" ")

    def view_box(self) -> pg.ViewBox:
        box = DrawingBox(enableMenu=False)
        box.drawable = self._drawable
        box.dragged.connect(self.drag)
        return box

    def paint(self) -> None:
        if not self.results:
            self.blank()
            return
        painter = Painter(self, self.results, self.log.isChecked(), self.colormap.currentText())
        methods = {
            "value": painter.values,
            "joint": painter.joint,
            "hue": painter.hue,
            "chromaticity": painter.chromaticity,
        }
        methods[self.space]()
        self.graphics.setMinimumHeight(self._height * len(self.plots))
        if self.colocalization:
            self._paint_thresholds(self.colocalization.thresholds)
        self._shape_items = []
        self._paint_shapes(self.shapes)
        self.set_caption(self._caption())

    def drag(self, path: np.ndarray, finished: bool) -> None:
        """Show the shape that a drag along this path makes, and keep it when the drag ends."""
        shape = dragged_shape(self.space, path)
        if not finished:
            self._paint_shapes([*self.shapes, shape])
        elif self.is_2d and len(shape) < 3:  # not a polygon
            self.set_shapes(self.shapes)
        else:
            self.set_shapes([*self.shapes, shape])

    def set_shapes(self, shapes: list[Any]) -> None:
        self.shapes = shapes
        self._paint_shapes(shapes)
        self.shapes_changed.emit()

    def table(self) -> dict[str, Any]:
        if not self.results:
            return {}
        edges = self.edges
        if self.is_2d:
            centers = np.meshgrid(*((each[:-1] + each[1:]) / 2 for each in edges), indexing="ij")
            columns = dict(zip("ab" if self.space == "joint" else "xy", centers, strict=True))
        else:
            columns = {"from": edges[0][:-1], "to": edges[0][1:]}
        return columns | {name: density.probability for name, density in self.results.items()}

    def describe(self, plot: int, x: float, y: float) -> str:
        if self.space == "value":
            heights = [f"{name} {_height_at(each, x):.3g}" for name, each in self.results.items()]
            return f"{x:.5g}: {', '.join(heights)}"
        density = list(self.results.values())[plot]
        if self.space == "hue":
            hue = math.atan2(y, x) % math.tau
            return f"{math.degrees(hue):.0f}°: fraction {_height_at(density, hue):.3g}"
        return f"x {x:.5g}, y {y:.5g}: {_height_at(density, x, y):.3g}"

    def _caption(self) -> str:
        lines = []
        if self.colocalization:
            lines.append(captions.colocalization_text(self.colocalization))
        if self.space == "hue" and self.log.isChecked():
            lines.append("The radius is the logarithm of the smoothed fraction of pixels.")
        elif self.space == "hue":
            lines.append("A sector's area is its smoothed fraction of the pixels.")
        if outside := max(density.outside for density in self.results.values()):
            lines.append(f"Left out: {captions.pixels_text(outside)} outside the range.")
        return "\n".join(filter(None, [*lines, self.scope]))

    def _paint_thresholds(self, thresholds: tuple[float, float]) -> None:
        pen = pg.mkPen(_THRESHOLD_COLOR, width=2, style=Qt.PenStyle.DashLine)
        cursors = (Qt.CursorShape.SplitHCursor, Qt.CursorShape.SplitVCursor)
        for plot in self.plots:
            for axis, angle in enumerate((90, 0)):
                line = pg.InfiniteLine(thresholds[axis], angle, pen, movable=self._drawable)
                if self._drawable:
                    line.setCursor(cursors[axis])
                moved = functools.partial(self._threshold_moved, thresholds, axis)
                line.sigPositionChangeFinished.connect(moved)
                plot.addItem(line, ignoreBounds=True)

    def _threshold_moved(self, thresholds: tuple[float, float], axis: int, line: Any) -> None:
        moved = list(thresholds)
        low, high = self.edges[axis][[0, -1]]
        _, moved[axis], _ = rounded((low, np.clip(line.value(), low, high), high))
        self.thresholds_dragged.emit(tuple(moved))

    def _paint_shapes(self, shapes: list[Any]) -> None:
        """Draw the shapes on every plot, each in the colour of its label."""
        for plot, item in self._shape_items:
            plot.removeItem(item)
        self._shape_items = []
        for k, shape in enumerate(shapes):
            for plot in self.plots:
                if self.space == "value":
                    item = RangeItem(shape, self.edges[0], selection_color(k + 1))
                    item.sigRegionChangeFinished.connect(self._ranges_moved)
                else:
                    item = outline_item(self.space, shape, selection_color(k + 1))
                plot.addItem(item, ignoreBounds=True)
                self._shape_items.append((plot, item))

    def _ranges_moved(self) -> None:
        self.shapes = [item.limits for _, item in self._shape_items]
        self.shapes_changed.emit()

    def _repaint(self) -> None:
        if self.plots:
            self.paint()

    def _rescale(self) -> None:
        self._repaint()
        for plot in self.plots:
            plot.enableAutoRange(y=True)


def _is_sparse(densities: Mapping[str, Any]) -> bool:
    probability = next(iter(densities.values())).probability
    needed = np.searchsorted(np.sort(probability)[::-1].cumsum(), 0.99) + 1
    return bool(needed < _MIN_LINEAR_BINS * len(probability))


def _height_at(density: Any, *point: float) -> float:
    """The height of the bin that holds a point, or 0 outside all bins."""
    index = []
    for edges, coordinate in zip(edges_of(density), point, strict=True):
        if not edges[0] <= coordinate < edges[-1]:
            return 0.0
        index.append(np.searchsorted(edges, coordinate, "right") - 1)
    return float(density.probability[*index])
