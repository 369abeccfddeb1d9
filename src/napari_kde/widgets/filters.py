"""A widget for each filter."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from napari import Viewer
from napari.layers import Image
from qtpy.QtWidgets import QCheckBox, QHBoxLayout

from ..compute.engine.options import Options
from ..layers import filters
from ..layers import provenance
from ..layers import viewport
from ..layers.automatic import settings
from ..layers.layer_array import LayerArray
from .fields import PREVIEW
from .fields import LayerField
from .form import Form
from .panel import Panel
from .panel import Task
from .panel import adding
from .plots.inspector import InspectorPlot
from .weights import WeightsField

# The middle of the view is used where it has more pixels than these.
_PREVIEW_PIXELS = 2**20
_PATH_PIXELS = 40 * 40


@functools.cache
def _warm_up(function: Callable[..., Image], weighted: bool) -> Callable[[], Any]:
    noise, data = np.random.default_rng(0).random((16, 16, 3), np.float32), [[[1]]] * weighted
    run = vars(function)["compute"]
    return lambda: (run(noise[..., 0], *data), run(noise, *data, channel_axis=-1))


class FilterPanel(Panel):
    """The form, a preview of what is in view, the residual, and an inspector."""

    function: ClassVar[Any]

    def __init__(self, napari_viewer: Viewer) -> None:
        function, viewer = type(self).function, napari_viewer
        own: dict[str, Any] = {"image": LayerField(viewer, (Image,))}
        if weighted := "weights" in vars(function)["declared"]:
            own |= {
                "weights": WeightsField(),
                "weights_layer": LayerField(viewer, (Image,), optional=True),
            }
        self._chosen: Options | None = None
        super().__init__(viewer, Form(viewer, function, own), _warm_up(function, weighted))
        self._settler, self._previewer, self._explainer = [self.side_runner() for _ in range(3)]

        self.preview = QCheckBox(
            "Preview", toolTip="Filter what is in view as you change the options."
        )
        self.inspect = QCheckBox(
            "Inspect", toolTip="Point at a pixel to see its weights and its local density."
        )
        row = QHBoxLayout()
        for box in (self.preview, self.inspect):
            row.addWidget(box)
            box.toggled.connect(self._toggled)
        self.column.addLayout(row)
        buttons = [
            (
                "Residual",
                self.show_residual,
                "Add what the filter removed. Structure in it means too much smoothing.",
            )
        ]
        if function is filters.mean_shift:
            buttons.append(
                (
                    "Paths",
                    self.show_paths,
                    "Add the paths of the pixels in view. Zoom in to choose them.",
                )
            )
        self.add_buttons(*buttons)
        self.inspector = InspectorPlot(viewer)
        self.inspector.hide()
        self.column.addWidget(self.inspector, 10)
        self.column.addStretch(1)

        camera = viewer.scene.camera.events
        for event in (
            camera.center,
            camera.zoom,
            viewer.dims.events.point,
            viewer.dims.events.order,
            viewer.dims.events.ndisplay,
        ):
            self.listen(event, self._view_moved)
        self.listen(viewer.cursor.events.position, self._pointed)

    def _arguments(self) -> tuple[list[Any], Options]:
        """The layer and any weights, and the options with the automatic ones that are known."""
        data = [self.chosen("image")]
        if "weights" in self.form.fields:
            layer = self.form["weights_layer"]
            data.append(self.form["weights"] if layer is None else layer)
        return data, self._chosen or self.form.options()

    def task(self) -> Task:
        function, (data, options) = type(self).function, self._arguments()

        def done(result: Image) -> None:
            self.preview.setChecked(False)
            self.outputs.show("result", data[0], result)
            self.code = [adding(result.metadata[provenance.KEY]["call"])]
            if LayerArray.of(result).lazy:
                self.status.setText("The result is lazy. Compute and Save writes it to disk.")

        text = provenance.call(function, *data, **options)
        return Task(
            lambda progress: function(*data, **options, progress=progress), done, [adding(text)]
        )

    def show_residual(self) -> None:
        with self.reporting():
            main, source = self.task(), self.chosen("image")
            (data, options), known = self._arguments(), self.outputs.find("result", source)
            text = provenance.call(type(self).function, *data, **options)
            fresh = known is not None and known.metadata[provenance.KEY]["call"] == text
            self.start(
                Task(
                    lambda progress: filters.residual(
                        source, known if fresh else main.work(progress)
                    ),
                    lambda layer: self.outputs.show("residual", source, layer),
                    [adding(provenance.call("residual", source, text))],
                )
            )

    def show_paths(self) -> None:
        with self.reporting():
            (layer,), options = self._arguments()
            region = viewport.visible_region(self.viewer, layer, options.get("level"), _PATH_PIXELS)
            self.start(
                Task(
                    lambda progress: filters.mean_shift_paths(layer, region=region, **options),
                    lambda paths: self.outputs.show("paths", layer, paths),
                    [adding(provenance.call("mean_shift_paths", layer, region=region, **options))],
                )
            )

    def invalidate(self) -> None:
        self._chosen = None

    def follow(self) -> None:
        if self.form["image"] is None:
            self.outputs.remove("preview")
        elif self._chosen is None:
            function, (data, options) = type(self).function, self._arguments()
            self._settler.start(
                lambda progress: settings(function, *data, **options, progress=progress),
                self._settled,
            )
        elif self.preview.isChecked():
            self._start_preview()

    def shut(self) -> None:
        super().shut()
        self.outputs.remove("preview")

    def _settled(self, chosen: Options) -> None:
        self._chosen = chosen
        self.form.suggest(chosen, self.form["image"])
        self.calm()
        self._follow()

    def _start_preview(self) -> None:
        function, (data, options) = type(self).function, self._arguments()
        layer = data[0]
        level = options.get("level", layer.data_level if layer.multiscale else None)
        region = viewport.visible_region(self.viewer, layer, level, _PREVIEW_PIXELS)
        options = options | {"level": level, "region": region}

        def done(part: Image) -> None:
            part.name, part.metadata = f"{layer.name} preview", {PREVIEW: True}
            if self.outputs.find("preview", layer) is None:
                self.outputs.remove("preview")
            self.outputs.show("preview", layer, part)

        self._previewer.start(lambda progress: function(*data, **options, progress=progress), done)

    def _toggled(self) -> None:
        self.inspector.setVisible(self.inspect.isChecked())
        if not self.preview.isChecked():
            self._previewer.cancel()
            self.outputs.remove("preview")
        self.soon()

    def _view_moved(self) -> None:
        if self.preview.isChecked():
            self.soon()

    def _pointed(self) -> None:
        """One explanation is worked out at a time, then that of wherever the cursor has got to."""
        if not self.inspect.isChecked() or self._chosen is None or self._explainer.busy:
            return
        function, (data, options) = type(self).function, self._arguments()
        world, level = self.viewer.cursor.position, options.get("level")
        if data[0] not in self.viewer.layers or len(world) < data[0].ndim:
            return  # the layer is on its way out
        position = viewport.index_at(self.viewer, data[0], world, level)
        if not all(
            0 <= k < n
            for k, n in zip(position, LayerArray.of(data[0], level=level).shape, strict=True)
        ):
            return

        def done(found: Any) -> None:
            self.inspector.draw(found, position, data[0].rgb)
            if self.viewer.cursor.position != world:
                self._pointed()

        self._explainer.start(
            lambda _: filters.explain(function, *data, position=position, **options), done
        )


def panel_for(function: Callable[..., Image]) -> type[FilterPanel]:
    return type(f"{function.__name__}_panel", (FilterPanel,), {"function": staticmethod(function)})


Convolve = panel_for(filters.convolve)
Box = panel_for(filters.box)
Binomial = panel_for(filters.binomial)
ConditionalMean = panel_for(filters.conditional_mean)
Bilateral = panel_for(filters.bilateral)
Neighborhood = panel_for(filters.neighborhood)
MeanShift = panel_for(filters.mean_shift)
