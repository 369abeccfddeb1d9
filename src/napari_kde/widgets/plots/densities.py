"""Plots of densities, on which shapes can be drawn to select pixels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari import Viewer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QCheckBox, QComboBox
from skimage.color import hsv2rgb

from ...compute.densities.color import CHROMA_PLANE, MAP_RADIUS
from ...compute.densities.selection import Space
from ...layers.selection import SELECTION_COLORS
from .canvas import COLORS, Canvas, picture

_COLORMAPS = ("magma", "viridis", "gray", "gray_r", "turbo")
# The log scale shows this many decades below the peak.
_DECADES = 5
# A drawn polygon keeps at most this many vertices, and a sector's arc is drawn with this many.
_MAX_VERTICES = 64
_ARC_POINTS = 120
# The picture of the hue wheel extends this far from its centre. The density's peak is at 1.
_WHEEL_RADIUS = 1.06


class _DrawingBox(pg.ViewBox):
    """Dragging with the left button draws. The wheel zooms, and the middle button pans."""

    dragged = Signal(object, bool)
    drawable = False

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if event.button() != Qt.MouseButton.LeftButton or axis is not None or not self.drawable:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        if event.isStart():
            self._path = [self.mapToView(event.buttonDownPos())]
        self._path.append(self.mapToView(event.pos()))
        path = np.array([(point.x(), point.y()) for point in self._path])
        self.dragged.emit(path, event.isFinish())


class DensityPlot(Canvas):
    """Densities of values are overlaid, and joint densities are side by side.

    `shapes` are those that the user has drawn, in the form that `select` takes.
    """

    shapes_changed = Signal()

    def __init__(self, viewer: Viewer | None, drawable: bool = False, height: int = 260) -> None:
        self.results: Mapping[str, Any] = {}
        self.space: Space = "value"
        self.shapes: list[Any] = []
        self.names = ("a", "b")  # of a joint density's axes; they are markup
        self._drawable = drawable
        self._shape_items: list[tuple[pg.PlotItem, Any]] = []
        super().__init__(viewer, height)
        self.log = QCheckBox("Log")
        self.log.toggled.connect(self._rescale)
        self.controls.insertWidget(0, self.log)
        self.colormap = QComboBox()
        self.colormap.addItems(_COLORMAPS)
        self.colormap.currentIndexChanged.connect(self.paint)
        self.controls.insertWidget(1, self.colormap)

    @property
    def _is_2d(self) -> bool:
        return self.space in ("joint", "chromaticity")

    def draw(self, space: Space, results: Mapping[str, Any]) -> None:
        """Show results, by the name of their estimator. Give a chromaticity density as its map."""
        if space != self.space or not self.results:
            self.space = space
            self.results = {}  # since setting the check box repaints
            self.shapes = []
            self.arrange(0)
            self.readout.setText(" ")
            self.log.setChecked(self._is_2d)
        self.results = results
        self.colormap.setVisible(self._is_2d)
        self.paint()

    def view_box(self) -> pg.ViewBox:
        box = _DrawingBox(enableMenu=False)
        box.drawable = self._drawable
        box.dragged.connect(self.drag)
        return box

    def paint(self) -> None:
        if not self.results:
            self.arrange(0)
            return
        painters = {
            "value": self._paint_values,
            "joint": self._paint_joint,
            "hue": self._paint_hue,
            "chromaticity": self._paint_chromaticity,
        }
        painters[self.space]()
        self._shape_items = []
        self._paint_shapes(self.shapes)

    def drag(self, path: np.ndarray, finished: bool) -> None:
        """Show the shape that a drag along this path makes, and keep it when the drag ends."""
        if self.space == "value":
            shape = np.sort(path[[0, -1], 0])
        elif self.space == "hue":
            start, end = np.sort(np.unwrap(np.arctan2(path[:, 1], path[:, 0]))[[0, -1]])
            shape = start % math.tau + np.array([0, end - start])
        else:
            shape = path[:: len(path) // _MAX_VERTICES + 1]
        shapes = [*self.shapes, _rounded(shape)]
        if not finished:
            self._paint_shapes(shapes)
        elif self._is_2d and len(shape) < 3:  # not a polygon
            self.set_shapes(self.shapes)
        else:
            self.set_shapes(shapes)

    def set_shapes(self, shapes: list[Any]) -> None:
        self.shapes = shapes
        self._paint_shapes(shapes)
        self.shapes_changed.emit()

    def summary(self) -> str:
        """The entropies, in nats."""
        lines = []
        for name, density in self.results.items():
            if self.space == "joint":
                a, b = density.marginal_entropies
                a_given_b, b_given_a = density.conditional_entropies
                lines.append(
                    f"{name}: MI {density.mutual_information:.3f}, H(a) {a:.2f}, H(b) {b:.2f}, "
                    f"H(a,b) {density.entropy:.2f}, H(a|b) {a_given_b:.2f}, H(b|a) {b_given_a:.2f}"
                )
            elif self.space != "chromaticity":
                lines.append(f"{name}: entropy {density.entropy:.3f} nats")
        return "\n".join(lines)

    def table(self) -> dict[str, Any]:
        if not self.results:
            return {}
        edges = self._edges(next(iter(self.results.values())))
        if self._is_2d:
            centers = np.meshgrid(*((each[:-1] + each[1:]) / 2 for each in edges), indexing="ij")
            columns = dict(zip("ab" if self.space == "joint" else "xy", centers, strict=True))
        else:
            columns = {"from": edges[0][:-1], "to": edges[0][1:]}
        return columns | {name: _heights(density) for name, density in self.results.items()}

    def describe(self, plot: int, x: float, y: float) -> str:
        if self.space == "value":
            heights = [
                f"{name} {self._height_at(each, x):.3g}" for name, each in self.results.items()
            ]
            return f"value {x:.5g}: {', '.join(heights)}"
        density = list(self.results.values())[plot]
        if self.space == "hue":
            hue = math.atan2(y, x) % math.tau
            return f"hue {math.degrees(hue):.0f}°: probability {self._height_at(density, hue):.3g}"
        a, b = self.names if self.space == "joint" else ("x", "y")
        return f"{a} {x:.5g}, {b} {y:.5g}: {self._height_at(density, x, y):.3g}"

    def _edges(self, density: Any) -> Sequence[Any]:
        """The edges of the bins along each axis."""
        if self.space == "chromaticity":
            return [np.linspace(-MAP_RADIUS, MAP_RADIUS, len(density) + 1)] * 2
        return density.edges if self.space == "joint" else [density.edges]

    def _height_at(self, density: Any, *point: float) -> float:
        """The height of the bin that holds a point, or 0 outside all bins."""
        index = []
        for edges, coordinate in zip(self._edges(density), point, strict=True):
            if not edges[0] <= coordinate < edges[-1]:
                return 0.0
            index.append(np.searchsorted(edges, coordinate, "right") - 1)
        return float(_heights(density)[*index])

    def _scaled(self, density: Any) -> np.ndarray:
        """The heights, or their logarithms if the user asks for that."""
        if not self.log.isChecked():
            return _heights(density)
        peak = max(np.nanmax(_heights(each)) for each in self.results.values())
        return np.log10(np.maximum(_heights(density), peak / 10**_DECADES))

    def _picture(self, density: Any) -> pg.ImageItem:
        xs, ys = self._edges(density)
        return picture(self._scaled(density), xs, ys, self.colormap.currentText())

    def _paint_values(self) -> None:
        (plot,) = self.arrange(1)
        self.legend(plot)
        plot.setLabel("left", "log₁₀ probability" if self.log.isChecked() else "probability")
        plot.vb.setMouseEnabled(y=False)
        plot.vb.setAutoVisible(y=True)
        for k, (name, density) in enumerate(self.results.items()):
            pen = pg.mkPen(COLORS[k % len(COLORS)], width=2 if k == 0 else 1)
            curve = plot.plot(
                density.edges, self._scaled(density), stepMode="center", pen=pen, name=name
            )
            curve.setZValue(-k)

    def _paint_joint(self) -> None:
        plots = self.arrange(len(self.results))
        for k, (name, density) in enumerate(self.results.items()):
            plot = plots[k]
            plot.addItem(self._picture(density))
            self.title(plot, name)
            plot.setLabel("bottom", self.names[0])
            plot.setLabel("left", self.names[1] if k % 2 == 0 else None)

    def _paint_chromaticity(self) -> None:
        """The map, inside the three arcs of the octant of real colours, with a cross at grey."""
        (plot,) = self.arrange(1)
        plot.addItem(self._picture(*self.results.values()))
        angles = np.linspace(0, np.pi / 2, 30)
        arc = np.vstack([_unit_vectors(angles), np.zeros_like(angles)])
        outline = np.hstack([np.roll(arc, k, axis=0) for k in range(3)])
        plot.plot(*(CHROMA_PLANE @ outline), pen=pg.mkPen(self.ink))
        plot.plot([0], [0], symbol="+", symbolSize=6, symbolBrush=self.ink, symbolPen=None)
        self._label_without_axes(plot, "RGB", 1.08 * CHROMA_PLANE)

    def _paint_hue(self) -> None:
        """A polar plot. On a linear scale, radii are square roots, so that area is probability."""
        (plot,) = self.arrange(1)
        (density,) = self.results.values()
        heights = self._scaled(density)
        radii = heights - heights.max() + _DECADES if self.log.isChecked() else np.sqrt(heights)
        radii /= radii.max()
        plot.addItem(_hue_wheel(radii))
        outline = np.repeat(radii, 2) * _unit_vectors(np.repeat(density.edges, 2)[1:-1])
        plot.plot(*outline, pen=pg.mkPen(self.ink))
        self._label_without_axes(
            plot, "RYGCBM", 1.16 * _unit_vectors(np.radians(range(0, 360, 60)))
        )

    def _label_without_axes(self, plot: pg.PlotItem, letters: str, positions: np.ndarray) -> None:
        """Hide the axes, and write each letter at its column of `positions`."""
        plot.showAxes(False)
        plot.setAspectLocked()
        plot.plot(*(1.05 * positions), pen=pg.mkPen(0, 0, 0, 0))  # invisible, to make room for them
        for letter, position in zip(letters, positions.T, strict=True):
            text = pg.TextItem(letter, self.ink, anchor=(0.5, 0.5))
            text.setPos(*position)
            plot.addItem(text, ignoreBounds=True)

    def _paint_shapes(self, shapes: list[Any]) -> None:
        """Draw the shapes on every plot, each in the colour of its label."""
        for plot, item in self._shape_items:
            plot.removeItem(item)
        self._shape_items = []
        for k, shape in enumerate(shapes):
            for plot in self.plots:
                item = self._shape_item(shape, SELECTION_COLORS[k % len(SELECTION_COLORS)])
                plot.addItem(item, ignoreBounds=True)
                self._shape_items.append((plot, item))

    def _shape_item(self, shape: Any, color: str) -> Any:
        if self.space == "value":
            item = pg.LinearRegionItem(shape, brush=f"{color}40", pen=pg.mkPen(color, width=2))
            item.sigRegionChangeFinished.connect(self._ranges_moved)
            return item
        if self.space == "hue":
            start, end = shape
            shape = [(0, 0), *_unit_vectors(np.linspace(start, end, _ARC_POINTS)).T]
        closed = np.array([*shape, shape[0]], float)
        return pg.PlotCurveItem(*closed.T, pen=pg.mkPen(color, width=3))

    def _ranges_moved(self) -> None:
        self.shapes = [_rounded(item.getRegion()) for _, item in self._shape_items]
        self.shapes_changed.emit()

    def _rescale(self) -> None:
        self.paint()
        for plot in self.plots:
            plot.enableAutoRange(y=True)


def _heights(density: Any) -> np.ndarray:
    """The probabilities of a density, or the values of a chromaticity map."""
    return density if isinstance(density, np.ndarray) else density.probability


def _unit_vectors(angles: np.ndarray) -> np.ndarray:
    """A row of x and a row of y."""
    return np.array([np.cos(angles), np.sin(angles)])


def _hue_wheel(radii: np.ndarray) -> pg.ImageItem:
    """Each bin's sector filled with its hue up to its radius, inside a thin ring of all hues."""
    steps = np.linspace(-_WHEEL_RADIUS, _WHEEL_RADIUS, 400)
    x, y = np.meshgrid(steps, steps, indexing="ij")
    hue = np.arctan2(y, x) / math.tau % 1
    radius = np.hypot(x, y)
    sectors = radius <= radii.take((hue * len(radii)).astype(int), mode="clip")
    ring = abs(radius - 1.035) < 0.02
    colors = hsv2rgb(np.dstack([hue, np.full_like(hue, 0.8), np.full_like(hue, 0.95)]))
    rgba = (np.dstack([colors, sectors | ring]) * 255).astype(np.uint8)
    wheel = pg.ImageItem(rgba, axisOrder="col-major")
    wheel.setRect(-_WHEEL_RADIUS, -_WHEEL_RADIUS, 2 * _WHEEL_RADIUS, 2 * _WHEEL_RADIUS)
    return wheel


def _rounded(shape: Any) -> Any:
    """A shape as tuples, with no more digits than a mouse gives, to keep the copied call short."""
    values = np.array(shape, float)
    extent = np.ptp(values, axis=0).min() or abs(values).max() or 1
    rounded = np.round(values, 4 - math.floor(math.log10(extent))).tolist()
    return tuple(rounded) if values.ndim == 1 else [tuple(point) for point in rounded]
