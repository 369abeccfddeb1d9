"""Plots of densities, on which shapes can be drawn to select pixels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari import Viewer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QCheckBox, QComboBox
from skimage.color import hsv2rgb

from ...compute import JointDensity
from ...compute.densities.color import CHROMA_PLANE, MAP_RADIUS
from ...compute.densities.selection import Space
from ...layers.densities import SELECTION_COLOURS
from .canvas import COLOURS, Canvas, picture

_COLORMAPS = ("magma", "viridis", "gray", "gray_r", "turbo")
# The log scale shows this many decades below the peak.
_DECADES = 5
_SPOKES = 120
_HUES = dict(zip("RYGCBM", np.radians(range(0, 360, 60)), strict=True))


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
        self.dragged.emit(
            np.array([(point.x(), point.y()) for point in self._path]), event.isFinish()
        )


class DensityPlot(Canvas):
    """Curves are overlaid, and joint densities set side by side. `shapes` are those of `select`."""

    shapes_changed = Signal()

    def __init__(self, viewer: Viewer | None, drawable: bool = False, height: int = 260) -> None:
        self.results: Mapping[str, Any] = {}
        self.space: Space = "value"
        self.shapes: list[Any] = []
        self.names = ("a", "b")  # of a joint density's axes; they are markup
        self._drawable = drawable
        self._marks: list[tuple[Any, Any]] = []
        super().__init__(viewer, height)
        self.log, self.colormap = QCheckBox("Log"), QComboBox()
        self.colormap.addItems(_COLORMAPS)
        self.log.toggled.connect(self._rescale)
        self.colormap.currentIndexChanged.connect(self.paint)
        self.controls.insertWidget(0, self.log)
        self.controls.insertWidget(1, self.colormap)

    def draw(self, space: Space, results: Mapping[str, Any]) -> None:
        """Results by the name of their estimator. A chromaticity density is given as its map."""
        if space != self.space or not self.results:
            self.space, self.results, self.shapes = space, {}, []
            self.arrange(0)
            self.readout.setText(" ")
            self.log.setChecked(space in ("joint", "chromaticity"))
        self.results = results
        self.colormap.setVisible(space in ("joint", "chromaticity"))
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
        {
            "value": self._curves,
            "joint": self._joints,
            "hue": self._polar,
            "chromaticity": self._map,
        }[self.space]()
        self._marks = []
        self._mark(self.shapes)

    def drag(self, path: np.ndarray, finished: bool) -> None:
        """Show the shape that a drag along this path makes, and keep it when the drag ends."""
        shape: Any
        if self.space == "value":
            shape = tuple(sorted(path[[0, -1], 0].tolist()))
        elif self.space == "hue":
            start, end = sorted(np.unwrap(np.arctan2(path[:, 1], path[:, 0]))[[0, -1]].tolist())
            shape = (start % (2 * np.pi), start % (2 * np.pi) + end - start)
        else:
            shape = [tuple(point) for point in path[:: len(path) // 64 + 1].tolist()]
        shape = _tidy(shape)
        self._mark([*self.shapes, shape])
        if finished:
            self.set_shapes(
                [*self.shapes, shape]
                if len(shape) > 2 or self.space in ("value", "hue")
                else self.shapes
            )

    def set_shapes(self, shapes: list[Any]) -> None:
        self.shapes = shapes
        self._mark(shapes)
        self.shapes_changed.emit()

    def summary(self) -> str:
        """The entropies, in nats."""
        lines = []
        for name, each in self.results.items():
            if isinstance(each, JointDensity):
                (a, b), (a_given, b_given) = each.marginal_entropies, each.conditional_entropies
                lines.append(
                    f"{name}: MI {each.mutual_information:.3f}, H(a) {a:.2f}, H(b) {b:.2f}, "
                    f"H(a,b) {each.entropy:.2f}, H(a|b) {a_given:.2f}, H(b|a) {b_given:.2f}"
                )
            elif self.space != "chromaticity":
                lines.append(f"{name}: entropy {each.entropy:.3f} nats")
        return "\n".join(lines)

    def table(self) -> dict[str, Any]:
        if not self.results:
            return {}
        if self.space in ("value", "hue"):
            edges = next(iter(self.results.values())).edges
            places = {"from": edges[:-1], "to": edges[1:]}
        else:
            middles = [(edges[:-1] + edges[1:]) / 2 for edges in self._edges(0)]
            places = dict(
                zip(
                    "ab" if self.space == "joint" else "xy",
                    np.meshgrid(*middles, indexing="ij"),
                    strict=True,
                )
            )
        return places | {name: _heights(each) for name, each in self.results.items()}

    def describe(self, plot: int, x: float, y: float) -> str:
        if self.space in ("value", "hue"):
            at = np.arctan2(y, x) % (2 * np.pi) if self.space == "hue" else x
            where = f"hue {np.degrees(at):.0f}°" if self.space == "hue" else f"value {x:.5g}"
            names = ["probability"] if self.space == "hue" else self.results
            heights = [
                f"{name} {_at(each.probability, [each.edges], [at]):.3g}"
                for name, each in zip(names, self.results.values(), strict=True)
            ]
            return f"{where}: {', '.join(heights)}"
        height = _at(_heights(list(self.results.values())[plot]), self._edges(plot), [x, y])
        a, b = self.names if self.space == "joint" else "xy"
        return f"{a} {x:.5g}, {b} {y:.5g}: {height:.3g}"

    def _edges(self, plot: int) -> Any:
        each = list(self.results.values())[plot]
        return (
            each.edges
            if self.space == "joint"
            else [np.linspace(-MAP_RADIUS, MAP_RADIUS, len(each) + 1)] * 2
        )

    def _scaled(self, heights: np.ndarray) -> np.ndarray:
        peak = max(np.nanmax(_heights(each)) for each in self.results.values())
        return (
            np.log10(np.maximum(heights, peak / 10**_DECADES)) if self.log.isChecked() else heights
        )

    def _curves(self) -> None:
        (plot,) = self.arrange(1)
        self.legend(plot)
        plot.setLabel("left", "log₁₀ probability" if self.log.isChecked() else "probability")
        plot.vb.setMouseEnabled(y=False)
        plot.vb.setAutoVisible(y=True)
        for k, (name, each) in enumerate(self.results.items()):
            pen = pg.mkPen(COLOURS[k % len(COLOURS)], width=1 + (k == 0))
            plot.plot(
                each.edges, self._scaled(each.probability), stepMode="center", pen=pen, name=name
            ).setZValue(-k)

    def _joints(self) -> None:
        for k, (plot, name) in enumerate(
            zip(self.arrange(len(self.results)), self.results, strict=True)
        ):
            self._image(plot, k, self.results[name].probability)
            self.title(plot, name)
            plot.setLabel("bottom", self.names[0])
            plot.setLabel("left", self.names[1] if k % 2 == 0 else None)

    def _image(self, plot: pg.PlotItem, k: int, heights: np.ndarray) -> None:
        xs, ys = self._edges(k)
        plot.addItem(picture(self._scaled(heights), xs, ys, self.colormap.currentText()))

    def _map(self) -> None:
        (plot,) = self.arrange(1)
        self._image(plot, 0, *self.results.values())
        turns = np.linspace(0, np.pi / 2, 30)  # the octant's three arcs, and grey in its middle
        arcs = [np.roll([np.cos(turns), np.sin(turns), 0 * turns], k, axis=0) for k in range(3)]
        plot.plot(*CHROMA_PLANE @ np.hstack(arcs), pen=pg.mkPen(self.ink))
        plot.plot([0], [0], symbol="+", symbolSize=6, symbolBrush=self.ink, symbolPen=None)
        self._round(
            plot, {name: 1.08 * corner for name, corner in zip("RGB", CHROMA_PLANE.T, strict=True)}
        )

    def _polar(self) -> None:
        (plot,), (each,) = self.arrange(1), self.results.values()
        radii = self._scaled(each.probability)
        # By the root, so that a petal's area is its probability.
        radii = radii - radii.max() + _DECADES if self.log.isChecked() else np.sqrt(radii)
        radii, turns = np.repeat(radii / radii.max(), 2), np.repeat(each.edges, 2)[1:-1]
        steps = np.linspace(-1.06, 1.06, 400)
        x, y = np.meshgrid(steps, steps, indexing="ij")
        hue, radius = np.arctan2(y, x) / (2 * np.pi) % 1, np.hypot(x, y)
        count = len(each.probability)
        petals = radius <= radii[2 * np.minimum(hue * count, count - 1).astype(int)]
        solid = petals | (abs(radius - 1.035) < 0.02)
        colours = hsv2rgb(np.stack([hue, np.full_like(hue, 0.8), np.full_like(hue, 0.95)], axis=-1))
        wheel = pg.ImageItem(
            (np.dstack([colours, solid]) * 255).astype(np.uint8), axisOrder="col-major"
        )
        wheel.setRect(-1.06, -1.06, 2.12, 2.12)
        plot.addItem(wheel)
        plot.plot(radii * np.cos(turns), radii * np.sin(turns), pen=pg.mkPen(self.ink))
        self._round(
            plot,
            {name: 1.16 * np.array([np.cos(turn), np.sin(turn)]) for name, turn in _HUES.items()},
        )

    def _round(self, plot: pg.PlotItem, labels: Mapping[str, np.ndarray]) -> None:
        plot.showAxes(False)
        plot.setAspectLocked()
        # An invisible line makes room for the labels.
        plot.plot(*(1.05 * np.array(list(labels.values())).T), pen=pg.mkPen(0, 0, 0, 0))
        for name, place in labels.items():
            text = pg.TextItem(name, self.ink, anchor=(0.5, 0.5))
            text.setPos(*place)
            plot.addItem(text, ignoreBounds=True)

    def _mark(self, shapes: list[Any]) -> None:
        """Draw the shapes, each in the colour of its label."""
        for plot, item in self._marks:
            plot.removeItem(item)
        self._marks = []
        for k, shape in enumerate(shapes):
            colour = SELECTION_COLOURS[k % len(SELECTION_COLOURS)]
            for plot in self.plots:
                if self.space == "value":
                    item = pg.LinearRegionItem(
                        shape, brush=f"{colour}40", pen=pg.mkPen(colour, width=2)
                    )
                    item.sigRegionChangeFinished.connect(self._ranges_moved)
                else:
                    turns = (
                        np.linspace(shape[0], shape[1], _SPOKES) if self.space == "hue" else None
                    )
                    outline = (
                        shape
                        if turns is None
                        else [(0, 0), *zip(np.cos(turns), np.sin(turns), strict=True)]
                    )
                    item = pg.PlotCurveItem(
                        *np.array([*outline, outline[0]], float).T, pen=pg.mkPen(colour, width=3)
                    )
                plot.addItem(item, ignoreBounds=True)
                self._marks.append((plot, item))

    def _ranges_moved(self) -> None:
        self.shapes = [_tidy(item.getRegion()) for _, item in self._marks]
        self.shapes_changed.emit()

    def _rescale(self) -> None:
        self.paint()
        for plot in self.plots:
            plot.enableAutoRange(y=True)


def _heights(result: Any) -> np.ndarray:
    return result if isinstance(result, np.ndarray) else result.probability


def _at(heights: np.ndarray, edges: Any, point: list[float]) -> float:
    index = [
        int(np.searchsorted(each, x, "right")) - 1 for each, x in zip(edges, point, strict=True)
    ]
    return (
        float(heights[*index])
        if all(0 <= k < n for k, n in zip(index, heights.shape, strict=True))
        else 0.0
    )


def _tidy(shape: Any) -> Any:
    """With no more digits than a mouse can give, so that the copied call can be read."""
    values = np.array(shape, float)
    digits = 4 - int(np.floor(np.log10(np.ptp(values, axis=0).min() or abs(values).max() or 1)))
    rounded = np.round(values, digits).tolist()
    return tuple(rounded) if values.ndim == 1 else [tuple(point) for point in rounded]
