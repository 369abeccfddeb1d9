"""The density widgets: a plot that follows the viewer, and on which shapes select pixels."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer

from ..compute import ChromaticityDensity
from ..compute.densities.selection import Space
from ..compute.engine.operation import operation_of
from ..compute.engine.options import Options
from ..layers import densities, selection, viewport
from ..layers.call import Call
from ..layers.operation import settings
from .fields import CheckListField, LayerField, choice_field, plain_label, with_tooltip
from .form import Form, field_for
from .panel import Panel
from .plots.densities import DensityPlot
from .script import Results, Script, Step

_EXTENTS = {
    "current slice": viewport.current_slice,
    "visible region": viewport.visible_region,
    "whole layer": None,
}


class _DensityPanel(Panel):
    """There is nothing to run: the plot is redrawn whenever what it shows changes."""

    def __init__(
        self,
        viewer: Viewer,
        function: Callable[..., Any],
        own_fields: dict[str, Any],
        without: Collection[str] = (),
    ) -> None:
        own_fields["over"] = with_tooltip(
            choice_field([(name, name) for name in _EXTENTS]),
            "The part of the layer to plot. A mask narrows it further.",
        )
        super().__init__(viewer, Form(viewer, function, own_fields, without))
        self.run_button.setText("Update")
        self.runner.failed.disconnect()
        self.runner.failed.connect(self._clear_plot)
        self._selector = self.side_runner()
        self._selection_is_stale = True
        self._plotted_layers: list[Layer] = []

        self.plot = DensityPlot(viewer, drawable=True)
        self.plot.shapes_changed.connect(self._select)
        self.figures = plain_label()
        self.column.addWidget(self.plot, 1)
        self.column.addWidget(self.figures)
        _, _, self.contour_button, self.layer_button = self.add_buttons(
            ("Undo", self.undo, "Remove the last shape. Drag on the plot to select pixels by one."),
            ("Clear", self.clear, "Remove all the shapes."),
            ("Isocontours", self.show_contours, "Draw the ends of the ranges on the image."),
            ("As layer", self.show_layer, "Add the density as an Image layer."),
        )
        dims = viewer.dims.events
        camera = viewer.scene.camera.events
        self.listen(self._slice_moved, dims.point, dims.order, dims.ndisplay)
        self.listen(self._view_moved, camera.center, camera.zoom)

    @property
    def space(self) -> Space:
        """The kind of density to plot."""
        raise NotImplementedError

    @property
    def sources(self) -> list[Layer]:
        """The one or two layers to plot."""
        return [self.required_layer("image")]

    def density_calls(self, region: Any) -> Mapping[str, Call]:
        """The call of each density in the plot, by its name."""
        raise NotImplementedError

    def selection_options(self) -> Options:
        return self.form.options(selection.select) | {"space": self.space}

    def show_selection_settings(self, resolved: Options) -> None:
        """Called with a selection's options, the automatic ones included."""

    def steps(self) -> list[Step]:
        calls = self.density_calls(self._region(_EXTENTS[self.form["over"]]))
        steps = [Step(call, name) for name, call in calls.items()]
        if self.space == "chromaticity":
            steps.append(Step(Call.of(ChromaticityDensity.map, steps[0].call)))
        return steps

    def finished(self, results: list[Any]) -> None:
        names = [step.variable for step in self.script.steps if step.variable]
        if (self.sources, self.space) != (self._plotted_layers, self.plot.space):
            self._plotted_layers = self.sources
            self.plot.results = {}  # so that the shapes and the zoom start afresh
        self.plot.draw(self.space, dict(zip(names, results[-len(names) :], strict=True)))
        summary = self.plot.summary()
        if self.space == "joint":
            a, b = self.sources
            summary = f"a is {a.name}, and b is {b.name}.\n{summary}"
        self.figures.setText(summary)
        self.form.suggest(results[0].settings)
        self.contour_button.setEnabled(self.space == "value")
        self.layer_button.setEnabled(self.space in ("joint", "chromaticity"))
        if self.plot.shapes and self._selection_is_stale:
            self._select()

    def python(self) -> str:
        if not (self.plot.shapes and self.script.steps):
            return super().python()
        return self.script.followed_by(self._selection_steps(), {}).to_python()

    def run(self) -> None:
        self._selection_is_stale = True
        super().run()

    def settings_changed(self) -> None:
        self._selection_is_stale = True

    def update_preview(self) -> None:
        try:
            self.start(self.steps(), self.finished, Script())
        except ValueError as error:
            self._clear_plot(error)

    def undo(self) -> None:
        self.plot.set_shapes(self.plot.shapes[:-1])

    def clear(self) -> None:
        self.plot.set_shapes([])

    def show_contours(self) -> None:
        with self.showing_errors():
            if not self.plot.shapes:
                raise ValueError("Drag a range on the plot first.")
            layer = self.required_layer("image")
            call = Call.of(
                selection.isocontours,
                layer,
                np.ravel(self.plot.shapes).tolist(),
                region=self._region(_EXTENTS[self.form["over"]] or viewport.current_slice),
                **self.form.options(selection.isocontours),
            )
            self.start([Step(call, role="isocontours", source=layer)])

    def show_layer(self) -> None:
        if self.script.steps:
            call = Call.of(densities.density_image, self.script.steps[0].call)
            notice = "Added. Its coordinates are values, so it may lie far from the images."
            step = Step(call, role="density", source=self.form["image"])
            self.start([step], lambda _: self.status.setText(notice))

    def _region(self, extent: Callable[..., Any] | None) -> Any:
        """The part of the first layer to plot, with all its channels. None is all of it."""
        layer = self.required_layer("image")
        if extent is None:
            return None
        region = list(extent(self.viewer, layer, self.form["level"]))
        if self.form["channel_axis"] in range(-layer.ndim, layer.ndim):
            region[self.form["channel_axis"]] = slice(None)
        return None if region == [slice(None)] * layer.ndim else tuple(region)

    def _selection_steps(self) -> list[Step]:
        """The automatic options of the selection, for the form, and then the selection."""
        layer = self.required_layer("image")
        shapes = list(self.plot.shapes)
        options = self.selection_options()
        return [
            Step(Call.of(settings, selection.select, layer, shapes, **options)),
            Step(Call.of(selection.select, layer, shapes, **options), role="select", source=layer),
        ]

    def _select(self) -> None:
        self._selector.cancel()
        if not self.plot.shapes:
            self.outputs.remove("select")
        elif self.script.steps:
            self._selection_is_stale = False
            with self.showing_errors():
                automatic, labels = self._selection_steps()
                self._selector.start(
                    functools.partial(Script().run, [automatic, labels]),
                    functools.partial(self._show_selection, automatic, labels),
                )

    def _show_selection(self, automatic: Step, labels: Step, results: Results) -> None:
        self.show_output(labels, results[labels.call])
        self.show_selection_settings(results[automatic.call])

    def _clear_plot(self, error: Exception) -> None:
        """An old plot must not stand for data that gives none. Its shapes are kept."""
        self.script = Script()
        self._selector.cancel()
        self.plot.arrange(0)
        self.figures.setText("")
        self.show_inline_error(error)

    def _slice_moved(self) -> None:
        if self.form["over"] != "whole layer":
            self.schedule_update()

    def _view_moved(self) -> None:
        if self.form["over"] == "visible region":
            self.schedule_update()


class ValueDensity(_DensityPanel):
    """One layer's curves, or two layers' joint densities, by any estimators."""

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        estimator = operation_of(densities.joint_density).parameters["estimator"]
        own_fields = {
            "image": LayerField(viewer, (Image,)),
            "against": with_tooltip(
                LayerField(viewer, (Image,), optional=True),
                "A second layer, b, for the joint density with the image, a.",
            ),
            "estimators": CheckListField(
                estimator.choices, estimator.choices[:2], estimator.option.help
            ),
        }
        super().__init__(viewer, densities.joint_density, own_fields, [estimator.name])

    @property
    def space(self) -> Space:
        return "value" if self.form["against"] is None else "joint"

    @property
    def sources(self) -> list[Layer]:
        return [*super().sources, *self.form.fields["against"].layers]

    def density_calls(self, region: Any) -> Mapping[str, Call]:
        function = densities.density if self.space == "value" else densities.joint_density
        options = self.form.options(function)
        if self.space == "joint" and "range" in options:
            options["range"] = densities.joint_range(options["range"])
        return {
            name: Call.of(function, *self.sources, estimator=name, region=region, **options)
            for name in self.form["estimators"]
        }

    def selection_options(self) -> Options:
        return super().selection_options() | {"other": self.form["against"]}


class ColorDensity(_DensityPanel):
    """Hue on a polar plot, or chromaticity on a map of the sphere's octant."""

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        image = LayerField(viewer, (Image,))
        if image.value is not None and not image.value.rgb:
            image.value = next((layer for layer in image.offered if layer.rgb), image.value)
        own_fields = {
            "image": image,
            "plot": choice_field([("hue", "hue"), ("chromaticity", "chromaticity")]),
            "min_chroma": field_for(
                viewer, operation_of(selection.select).parameters["min_chroma"]
            ),
        }
        super().__init__(viewer, densities.hue_density, own_fields)
        self.contour_button.hide()

    @property
    def space(self) -> Space:
        return self.form["plot"]

    def density_calls(self, region: Any) -> Mapping[str, Call]:
        function = densities.hue_density if self.space == "hue" else densities.chromaticity_density
        options = self.form.options(function)
        return {self.space: Call.of(function, *self.sources, region=region, **options)}

    def selection_options(self) -> Options:
        return super().selection_options() | {"min_chroma": self.form["min_chroma"]}

    def show_selection_settings(self, resolved: Options) -> None:
        self.form.fields["min_chroma"].suggest(resolved["min_chroma"])
