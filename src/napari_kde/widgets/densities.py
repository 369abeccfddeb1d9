"""The density widgets: a plot that follows the viewer, and selects what is drawn around."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer

from .. import compute
from ..compute.densities.selection import Space
from ..compute.engine.options import Options
from ..compute.engine.progress import subprogress
from ..layers import densities
from ..layers import provenance
from ..layers import viewport
from .fields import LayerField
from .fields import NumberField
from .fields import SeveralField
from .fields import choice
from .fields import plain_label
from .form import Form
from .panel import Panel
from .panel import Task
from .panel import adding
from .plots.densities import DensityPlot

_PARTS = {
    "current slice": viewport.current_slice,
    "visible region": viewport.visible_region,
    "whole layer": None,
}
_FUNCTIONS: Mapping[Space, Callable[..., Any]] = {
    "value": densities.density,
    "joint": densities.joint_density,
    "hue": densities.hue_density,
    "chromaticity": densities.chromaticity_density,
}


class _DensityPanel(Panel):
    """There is nothing to run: the plot is redrawn whenever what it shows changes."""

    def __init__(
        self,
        viewer: Viewer,
        function: Any,
        own: dict[str, Any],
        without: tuple[str, ...],
        warm_up: Any,
    ) -> None:
        own["over"] = choice(
            [(name, name) for name in _PARTS],
            tooltip="The part of the layer to plot. A mask narrows it further.",
        )
        self._found: dict[str, Any] = {}
        self._sources: list[Layer] = []
        super().__init__(viewer, Form(viewer, function, own, without), warm_up)
        self.run_button.setText("Update")
        self.plot, self.figures = DensityPlot(viewer, drawable=True), plain_label()
        self.column.addWidget(self.plot, 1)
        self.column.addWidget(self.figures)
        _, _, self.contour_button, self.layer_button = self.add_buttons(
            (
                "Undo",
                self.undo,
                "Take back the last shape. Drag on the plot to draw one and select its pixels.",
            ),
            ("Clear", self.clear, "Take back all shapes."),
            (
                "Isocontours",
                self.show_contours,
                "Draw the ends of the selected ranges on the image.",
            ),
            ("As layer", self.show_layer, "Add the density as an Image layer."),
        )
        self._selector = self.side_runner()
        self.plot.shapes_changed.connect(self._select)
        self.runner.failed.disconnect()
        self.runner.failed.connect(self._no_plot)
        for event in (
            viewer.dims.events.point,
            viewer.dims.events.order,
            viewer.dims.events.ndisplay,
        ):
            self.listen(event, self._slice_moved)
        for event in (viewer.scene.camera.events.center, viewer.scene.camera.events.zoom):
            self.listen(event, self._view_moved)

    def subject(self) -> tuple[Space, list[Layer], dict[str, Options]]:
        """The kind of plot, its layers, and the options of each density in it by name."""
        raise NotImplementedError

    def _region(self, layer: Layer, options: Options, part: Any) -> Any:
        if part is None:
            return None
        region = list(part(self.viewer, layer, options.get("level")))
        if options.get("channel_axis") in range(-layer.ndim, layer.ndim):
            region[options["channel_axis"]] = slice(None)
        return None if region == [slice(None)] * layer.ndim else tuple(region)

    def task(self) -> Task:
        space, layers, calls = self.subject()
        function = _FUNCTIONS[space]
        calls = {
            k: x | {"region": self._region(layers[0], x, _PARTS[self.form["over"]])}
            for k, x in calls.items()
        }

        def work(progress: Callable[[float], None]) -> tuple[dict[str, Any], dict[str, Any]]:
            found = {
                name: function(
                    *layers,
                    **options,
                    progress=subprogress(progress, k / len(calls), (k + 1) / len(calls)),
                )
                for k, (name, options) in enumerate(calls.items())
            }
            return found, {
                k: x.map(progress=progress) if space == "chromaticity" else x
                for k, x in found.items()
            }

        def done(result: Any) -> None:
            self._found, drawn = result
            if (layers, space) != (self._sources, self.plot.space):
                self._sources, self.plot.results = layers, {}
            self.plot.draw(space, drawn)
            named = f"a is {layers[0].name}, and b is {layers[-1].name}.\n" * (space == "joint")
            self.figures.setText(named + self.plot.summary())
            self.form.suggest(next(iter(self._found.values())).settings, layers[0])
            self.contour_button.setEnabled(space == "value")
            self.layer_button.setEnabled(space in ("joint", "chromaticity"))
            if self.plot.shapes and self._stale:
                self._select()

        lines = [
            f"{name} = {provenance.call(function, *layers, **options)}"
            for name, options in calls.items()
        ]
        return Task(work, done, lines)

    def python(self) -> str:
        text = super().python()
        return f"{text}\n{self._selection().code[0]}" if self.plot.shapes and self._found else text

    def invalidate(self) -> None:
        self._stale = True

    def follow(self) -> None:
        try:
            self.start(self.task())
        except ValueError as error:
            self._no_plot(error)

    def undo(self) -> None:
        self.plot.set_shapes(self.plot.shapes[:-1])

    def clear(self) -> None:
        self.plot.set_shapes([])

    def show_contours(self) -> None:
        with self.reporting():
            if not self.plot.shapes:
                raise ValueError("Drag a range on the plot first.")
            layer, values = self.chosen("image"), np.ravel(self.plot.shapes).tolist()
            options = self._accepted(densities.isocontours)
            part = (
                viewport.visible_region
                if self.form["over"] == "visible region"
                else viewport.current_slice
            )
            options["region"] = self._region(layer, options, part)
            task = Task(
                lambda _: densities.isocontours(layer, values, **options),
                lambda shapes: self.outputs.show("isocontours", layer, shapes),
                [adding(provenance.call(densities.isocontours, layer, values, **options))],
            )
            self.start(task, extends="isocontours")

    def show_layer(self) -> None:
        for name, found in list(self._found.items())[:1]:
            task = Task(
                lambda _, found=found: densities.density_image(found),  # type: ignore[misc]
                self._add_density,
                [adding(f"kde.density_image({name})")],
            )
            self.start(task, extends="layer")

    def _add_density(self, image: Image) -> None:
        self.outputs.show("density", self._sources[0], image)
        self.status.setText("Added. Its coordinates are values, so it may lie far from the images.")

    def _accepted(self, function: Any) -> Options:
        """Those of the form's options that another function takes too."""
        options = next(iter(self.subject()[2].values()))
        return {
            name: value for name, value in options.items() if name in vars(function)["declared"]
        }

    def _selection(self) -> Task:
        (layer, *other), shapes = self._sources, list(self.plot.shapes)
        options: Options = self._accepted(densities.select) | {
            "space": self.plot.space,
            "other": next(iter(other), None),
        }
        if self.plot.space == "hue":
            options["min_chroma"] = self.form["min_chroma"]

        def done(labels: Labels) -> None:
            self.outputs.show("selection", layer, labels)
            if self.plot.space == "hue":
                chosen = labels.metadata[provenance.KEY]["options"]["min_chroma"]
                self.form.fields["min_chroma"].suggest(chosen)

        return Task(
            lambda progress: densities.select(layer, shapes, **options, progress=progress),
            done,
            [adding(provenance.call(densities.select, layer, shapes, **options))],
        )

    def _select(self) -> None:
        self._stale = False
        self._selector.cancel()
        if not self.plot.shapes:
            self.outputs.remove("selection")
        elif self._found:
            with self.reporting():
                task = self._selection()
                self._selector.start(task.work, task.done)

    def _no_plot(self, error: Exception) -> None:
        """An old plot must not stand for data that gives none. Its shapes are kept."""
        self._found = {}
        self._selector.cancel()
        self.plot.arrange(0)
        self.figures.setText("")
        self.mention(error)

    def _slice_moved(self) -> None:
        if _PARTS[self.form["over"]] is not None:
            self.soon()

    def _view_moved(self) -> None:
        if self.form["over"] == "visible region":
            self.soon()


def _warm_up_values() -> None:
    noise = np.random.default_rng(0).random((8, 8))
    compute.density(noise)
    compute.joint_density(noise, noise)


def _warm_up_colours() -> None:
    compute.chromaticity_density(np.random.default_rng(0).random((8, 8, 3), np.float32)).map(4)


class Density(_DensityPanel):
    """One layer's curves, or two layers' joint densities, by any estimators."""

    def __init__(self, napari_viewer: Viewer) -> None:
        declared = vars(densities.joint_density)["declared"]["estimator"]
        own: dict[str, Any] = {
            "image": LayerField(napari_viewer, (Image,)),
            "against": LayerField(napari_viewer, (Image,), optional=True),
            "estimators": SeveralField(
                declared.choices, declared.choices[:2], declared.option.help
            ),
        }
        own["against"].native.setToolTip(
            "A second layer, b, for the joint density with the image, a."
        )
        super().__init__(
            napari_viewer, densities.joint_density, own, ("estimator",), _warm_up_values
        )

    def subject(self) -> tuple[Space, list[Layer], dict[str, Options]]:
        layers, options = [self.chosen("image")], self.form.options()
        if self.form["against"] is None:
            options.pop("other_channel", None)
        else:
            layers.append(self.form["against"])
            if np.shape(options.get("range", ())) == (4,):
                options["range"] = (options["range"][:2], options["range"][2:])
            elif np.shape(options.get("range", ())) == (2,):
                options["range"] = (options["range"], options["range"])
        calls = {name: options | {"estimator": name} for name in self.form["estimators"]}
        return "joint" if layers[1:] else "value", layers, calls


class Colours(_DensityPanel):
    """Hue on a polar plot, or chromaticity on a map of the sphere's octant."""

    def __init__(self, napari_viewer: Viewer) -> None:
        own: dict[str, Any] = {
            "image": LayerField(napari_viewer, (Image,)),
            "plot": choice([("hue", "hue"), ("chromaticity", "chromaticity")]),
            "min_chroma": NumberField("min_chroma", None, whole=False, optional=True),
        }
        declared = vars(densities.select)["declared"]["min_chroma"]
        own["min_chroma"].native.setToolTip(f"<qt>{declared.option.help}</qt>")
        if not getattr(own["image"].value, "rgb", True):
            own["image"].value = next(
                (x for x in own["image"].offered if x.rgb), own["image"].value
            )
        super().__init__(napari_viewer, densities.hue_density, own, (), _warm_up_colours)
        self.contour_button.hide()

    def subject(self) -> tuple[Space, list[Layer], dict[str, Options]]:
        space, options = self.form["plot"], self.form.options()
        known = vars(_FUNCTIONS[space])["declared"]
        return (
            space,
            [self.chosen("image")],
            {space: {k: x for k, x in options.items() if k in known}},
        )
