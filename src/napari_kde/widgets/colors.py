"""The widgets for colour: Hue and Chromaticity, and Separate Stains."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image

from ..compute import ChromaticityDensity
from ..compute.densities.selection import Space
from ..compute.engine.operation import operation_of
from ..compute.engine.options import Options
from ..layers import densities, selection, stains
from ..layers.call import Call
from ..layers.history import automatic_values
from .densities import ValueDensity
from .density_panel import DensityPanel
from .fields import LayerField, NumberField, choice_field, with_tooltip
from .form import Form, field_for
from .panel import Panel
from .plots.painters import chromaticity_map
from .script import Step

_OWN_VECTORS = "own vectors"
# The Plugins menu knows its dock by this title. `add_plugin_dock_widget` would give it another.
_DENSITY_PLOT_TITLE = "Density Plot (KDE)"


def _color_layer_field(viewer: Viewer) -> LayerField:
    """It starts at an RGB layer, if there is one."""
    field = LayerField(viewer, (Image,))
    if field.value is not None and not field.value.rgb:
        field.value = next((layer for layer in field.offered if layer.rgb), field.value)
    return field


def _tissue_step(form: Form, **options: Any) -> Step:
    call = Call.of(stains.tissue_mask, form["image"], **options)
    return Step(call, role="tissue", source=form["image"])


def _show_density_plot(viewer: Viewer) -> ValueDensity:
    """Bring Density Plot to the front, and open it only if it is not open yet."""
    panels = viewer.window.dock_widgets.values()
    panel = next((x for x in panels if isinstance(x, ValueDensity)), None)
    if panel is None:
        panel = ValueDensity(viewer)
        viewer.window.add_dock_widget(panel, name=_DENSITY_PLOT_TITLE, tabify=True)
    dock = panel.parentWidget()
    dock.show()
    dock.raise_()
    return panel


class ColorDensity(DensityPanel):
    """Hue on a polar plot, or chromaticity on a map of the sphere's octant."""

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        min_chroma = operation_of(selection.select).parameters["min_chroma"]
        own_fields = {
            "image": _color_layer_field(viewer),
            "plot": choice_field([("hue", "hue"), ("chromaticity", "chromaticity")]),
            "min_chroma": field_for(viewer, min_chroma),
        }
        super().__init__(viewer, densities.hue_density, own_fields)
        for name in ("min_chroma", "bins"):
            self.form.show_only_if(name, lambda: self.space == "hue")
        self._tissue_button = self.add_plot_button(
            "Tissue only",
            self.find_tissue,
            "On a brightfield slide: mask the bare glass, so that shares are of the tissue.",
        )
        self._layer_button = self.add_plot_button(
            "As layer", self.show_layer, "Add the density as an Image layer."
        )
        self._layer_button.hide()

    @property
    def space(self) -> Space:
        return self.form["plot"]

    def steps_for(self, region: Any) -> list[Step]:
        function = densities.hue_density if self.space == "hue" else densities.chromaticity_density
        call = Call.of(function, *self.sources, region=region, **self.form.options(function))
        if self.space == "hue":
            return [Step(call, "hue")]
        return [Step(call, "chromaticity"), Step(Call.of(ChromaticityDensity.map, call))]

    def draw(self, results: list[Any]) -> None:
        density = results[0] if self.space == "hue" else chromaticity_map(*results)
        self.plot.draw(self.space, {self.space: density})
        self.form.suggest(results[0].settings)
        self._tissue_button.setVisible(self.space == "hue")
        self._layer_button.setVisible(self.space == "chromaticity")

    def selection_options(self) -> Options:
        own = {"min_chroma": self.form["min_chroma"]} if self.space == "hue" else {}
        return super().selection_options() | own

    def show_selection_settings(self, resolved: Options) -> None:
        self.form.fields["min_chroma"].suggest(resolved.get("min_chroma"))

    def find_tissue(self) -> None:
        with self.showing_errors():
            self.required_layer("image")
            step = _tissue_step(self.form, channel_axis=self.form["channel_axis"])
            self.start([step], self._use_as_mask)

    def _use_as_mask(self, results: list[Any]) -> None:
        (self.form.fields["mask"].value,) = results


class SeparateStains(Panel):
    """Run adds a layer for each stain and a mask of the tissue. Density Plot measures them."""

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        named = operation_of(stains.separate_stains).parameters["stains"].choices
        choices = [("auto", None), *((name, name) for name in (*named, _OWN_VECTORS))]
        min_density = operation_of(stains.tissue_mask).parameters["min_density"]
        own_fields = {
            "image": _color_layer_field(viewer),
            "stains": with_tooltip(
                choice_field(choices),
                "Haematoxylin with eosin or with DAB. By default H&amp;E if the slide shows eosin.",
            ),
            "vectors": with_tooltip(
                NumberField("Vectors", None, whole=False, optional=False),
                "For each of up to three stains, its optical density in red, green and blue.",
            ),
            "tissue_density": field_for(viewer, min_density),
        }
        super().__init__(viewer, Form(viewer, stains.separate_stains, own_fields, ["stains"]))
        self.form.show_only_if("vectors", lambda: self.form["stains"] == _OWN_VECTORS)
        self._stain: Image | None = None
        (self.measure_button,) = self.add_buttons(
            (
                "Measure the stained area",
                self.measure,
                "Open Density Plot on the last stain within the tissue, and select an optical "
                f"density of {stains.POSITIVE_DENSITY} or more. You can change that limit there.",
            )
        )
        self.measure_button.setEnabled(False)
        self.column.addStretch(1)

    def steps(self) -> list[Step]:
        layer = self.required_layer("image")
        options = self.form.options()
        call = Call.of(stains.separate_stains, layer, stains=self._stains(), **options)
        return [
            Step(call, role="stains", source=layer),
            _tissue_step(self.form, min_density=self.form["tissue_density"], **options),
        ]

    def show_output(self, step: Step, result: Any) -> Any:
        """A stain's layer is updated only by the same stain, since it keeps its name."""
        if step.role != "stains":
            return super().show_output(step, result)
        return [self.outputs.show(stains.stain_of(x), step.source, x) for x in result]

    def automatic_data(self) -> Sequence[Any] | None:
        return [self.required_layer("image")]

    def update_preview(self) -> None:
        if self.resolved:
            self.form.fields["stains"].native.setItemText(0, f"auto: {self.resolved['stains']}")

    def finished(self, results: list[Any]) -> None:
        layers, mask = results
        self._stain = layers[-1]
        self.form.fields["tissue_density"].suggest(automatic_values(mask).get("min_density"))
        self.viewer.layers.selection.active = self._stain
        self.measure_button.setEnabled(True)

    def discard_result(self) -> None:
        super().discard_result()
        self._stain = None
        self.form.fields["tissue_density"].suggest(None)
        self.measure_button.setEnabled(False)

    def measure(self) -> None:
        with self.showing_errors():
            if self._stain not in self.viewer.layers:
                raise ValueError("The stain's layer is gone. Run again.")
            panel = _show_density_plot(self.viewer)
            panel.form.fields["against"].value = None
            panel.form.fields["image"].value = self._stain
            panel.choose_tissue_mask()
            panel.select_when_drawn([(stains.POSITIVE_DENSITY, math.inf)])

    def _stains(self) -> Any:
        if self.form["stains"] != _OWN_VECTORS:
            return self.form["stains"]
        typed = self.form.fields["vectors"].text.value.strip()
        if not typed or np.size(self.form["vectors"]) % 3:
            raise ValueError("Vectors needs three numbers for each stain: red, green and blue.")
        return np.reshape(self.form["vectors"], (-1, 3)).tolist()
