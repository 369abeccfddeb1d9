"""The Register widget."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from magicgui.widgets import Container
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points, Shapes

from ..compute import Registration
from ..compute.engine.operation import operation_of
from ..compute.engine.options import Options
from ..layers import comparison, deformations, viewport
from ..layers.call import Call
from ..layers.layer_array import LayerArray
from ..layers.registration import register
from ..layers.transforms import apply_registration
from .fields import LayerField, LayerListField, plain_label
from .files import ask_for_file
from .form import Form, field_for
from .lineage import is_view, operations_behind
from .panel import Panel
from .plots.densities import DensityPlot
from .script import Script, Step
from .wording import shift_unit

_VARIABLE = "registration"
_REGISTERED = "registered"
_OVERLAY = "overlay"
_OVERLAY_ROLES = ((_OVERLAY, 0), (_OVERLAY, 1))
# The roles of the other layers that only serve to judge a registration.
_CHECKS = (comparison.checkerboard, deformations.deformation_grid, deformations.expansion_map)
_JSON = "JSON (*.json)"
# Shifts below this fraction of the distance from the origin are rounding errors.
_NEGLIGIBLE_SHIFT = 1e-5


def pair_fields(viewer: Viewer) -> dict[str, Any]:
    """The fields of the fixed and the moving layer, which start as the two topmost.

    What an earlier registration added is passed over.
    """
    fields = {"fixed": LayerField(viewer, (Image,)), "moving": LayerField(viewer, (Image,))}
    images = [layer for layer in fields["fixed"].offered if not is_view(layer)]
    unmoved = [x for x in images if apply_registration.__name__ not in operations_behind(x)]
    candidates = unmoved if len(unmoved) >= len(fields) else images
    for field, layer in zip(fields.values(), candidates[-2:], strict=False):
        field.value = layer
    return fields


def pair_arguments(panel: Panel) -> Options:
    """The two layers and the options. Of a stack, the plane in view is used."""
    arguments = {name: panel.required_layer(name) for name in ("fixed", "moving")}
    arguments |= panel.form.options()
    for name in ("fixed", "moving"):
        layer = arguments[name]
        array = LayerArray.of(layer, panel.form["spatial_ndim"], panel.form[f"{name}_channel_axis"])
        if array.stack_axes:
            index = viewport.current_index(panel.viewer, layer)
            arguments[f"{name}_plane"] = tuple(index[axis] for axis in array.stack_axes)
    return arguments


def summary(registration: Registration) -> str:
    """A registration in a line or two."""
    unit = shift_unit(registration).replace("pixel", "px")
    negligible = _NEGLIGIBLE_SHIFT * np.abs(registration.centre or 0).max()
    shift = ", ".join(f"{x if abs(x) > negligible else 0:.4g}" for x in registration.shift)
    model = f"Mirrored {registration.model}" if registration.mirrored else str(registration.model)
    text = f"{model.capitalize()}. Angle {registration.angle:z.2f}°, shift ({shift}) {unit}"
    if not np.allclose(registration.scale, 1):
        text += f", scale ({', '.join(f'{x:.4f}' for x in registration.scale)})"
    text += f". Mutual information {registration.score:.3f} nats."
    if registration.needs_bending:
        text += (
            f"\nStill misaligned by about {registration.misfit:.1f} px. Bending can reduce that."
        )
    return text if registration.reliable else f"Not reliable. {registration.reason}\n{text}"


def other_channels(viewer: Viewer, layer: Image) -> list[Image]:
    """The images of the same shape that were opened from its file, or split from its stack."""

    def origin(image: Image) -> Any:
        parent = image.source.parent
        return image.source.path or (parent and parent())

    images = [x for x in viewer.layers if isinstance(x, Image) and x is not layer]
    alike = [x for x in images if x.data.shape == layer.data.shape]
    return [x for x in alike if origin(x) is not None and origin(x) == origin(layer)]


class Register(Panel):
    """Finds a registration, shows it, and applies, saves or loads it."""

    asks_about_axes = True

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        super().__init__(viewer, Form(viewer, register, pair_fields(viewer)))
        self.figures = plain_label()
        self.column.addWidget(self.figures)
        self.insist_button, self.bend_button = self.add_buttons(
            ("Add it anyway", self.show_result, "Add the result although it is unreliable."),
            ("Bend to fit", self.bend, "Run again with the deformable model."),
        )
        self.plot = DensityPlot(viewer, height=210)

        self._overlaid: weakref.WeakSet[Layer] = weakref.WeakSet()  # hidden under the overlay
        self._overlay_is_of_this_pair = False
        self.targets = LayerListField(viewer, (Image, Labels, Points, Shapes))
        self.targets.label = "Apply to"
        self.on_grid = self._check_box("on_grid", "On the fixed layer's grid")
        self.keep_dtype = self._check_box("keep_dtype", "Keep data type")
        self._apply_fields = Container(widgets=[self.targets, self.on_grid, self.keep_dtype])
        self._apply_fields.margins = (0, 0, 0, 0)
        self.column.addWidget(self._apply_fields.native)
        first_row = self.add_buttons(
            ("Apply", self.apply, "Register the listed layers, which lie on the moving one."),
            ("Checkerboard", self.show_checkerboard, "Show the two in alternate squares."),
            ("Invert", self.invert, "Swap the two layers, and invert the registration."),
        )
        self._deformation_buttons = self.add_buttons(
            ("Grid", self.show_grid, "Show the deformation as a bent grid."),
            ("Expansion", self.show_expansion, "Show where bending enlarges (red) or shrinks."),
        )
        _, *second_row = self.add_buttons(
            ("Load…", self.load, "Read a saved registration."),
            ("Compose…", self.compose, "Follow this registration with a saved one."),
            ("Save…", self.save, "Write JSON, or a .tfm file for ITK."),
        )
        self._result_buttons = [*first_row, *second_row]
        self.column.addWidget(self.plot, 10)
        self.column.addStretch(1)
        self._show_registration()

    @property
    def registration(self) -> Registration | None:
        """The current result."""
        call = self._registration_call()
        return None if call is None else self.script.results[call]

    def steps(self) -> list[Step]:
        arguments = pair_arguments(self)
        if arguments["fixed"] is arguments["moving"]:
            raise ValueError("Choose two different layers: one fixed, and one to move onto it.")
        return [Step(Call.of(register, **arguments), _VARIABLE)]

    def finished(self, results: list[Any]) -> None:
        self._show_registration()
        self._remove_views(keep_overlay=results[0].reliable and self._overlay_is_of_this_pair)
        if results[0].reliable:
            self.show_result()

    def discard_result(self) -> None:
        """A registration from a file belongs to no layers, so it stays."""
        self._overlay_is_of_this_pair = False
        loaded = self.script.steps[:1]
        if loaded and loaded[0].call.operation is operation_of(Registration.load):
            kept = tuple(step for step in self.script.steps if step.variable == _VARIABLE)
            self.script = Script(kept, self.script.results)
        else:
            super().discard_result()
        self._show_registration()

    def refresh_layers(self) -> None:
        super().refresh_layers()
        self.targets.refresh()

    def show_result(self) -> None:
        """Add the moving layer in its new place, under an overlay, and plot the joint densities."""
        with self.showing_errors():
            fixed = self.required_layer("fixed")
            moving = self.required_layer("moving")
            placed = self._applied_to(moving)
            steps = [
                Step(placed, "placed", role=_REGISTERED, source=moving),
                Step(Call.of(comparison.overlay, fixed, placed), role=_OVERLAY, source=moving),
                Step(Call.of(comparison.compare_densities, fixed, moving, placed)),
            ]

            def show(results: list[Any]) -> None:
                layer, _, densities = results
                layer.visible = moving.visible = False
                self._overlaid.add(moving)
                self._overlay_is_of_this_pair = True
                self._raise_annotations()
                self.insist_button.hide()
                self.plot.results = {}
                self.plot.draw("joint", densities)
                self.plot.setVisible(bool(densities))

            self.start(steps, show)

    def bend(self) -> None:
        self.form.fields["model"].value = "deformable"
        self.run()

    def apply(self) -> None:
        with self.showing_errors():
            layers = sorted(self.targets.value, key=self.viewer.layers.index)
            if not layers:
                raise ValueError("Choose the layers to apply the registration to.")
            steps = [Step(self._applied_to(x), role=_REGISTERED, source=x) for x in layers]

            def show(results: list[Any]) -> None:
                if any(isinstance(layer, Image) for layer in layers):
                    self._hide_views()  # they would mix with the channels
                for layer, registered in zip(layers, results, strict=True):
                    layer.visible = False
                    registered.visible = True
                    self._raise(registered)  # so that they blend as their sources did
                self._raise_annotations()

            self.start(steps, show)

    def show_checkerboard(self) -> None:
        with self.showing_errors():
            moving = self.required_layer("moving")
            call = Call.of(comparison.checkerboard, self.form["fixed"], self._applied_to(moving))
            self._add(call, comparison.checkerboard, moving)

    def show_grid(self) -> None:
        self._show_deformation(deformations.deformation_grid)

    def show_expansion(self) -> None:
        self._show_deformation(deformations.expansion_map)

    def invert(self) -> None:
        inverse = Call.of(Registration.inverse, self._registration_call())
        script = self.script
        for suffix in ("", "_mask"):
            self.form.swap(f"fixed{suffix}", f"moving{suffix}")
        self._adopt(inverse, script)

    def load(self) -> None:
        path = ask_for_file(self, "Load a registration", [_JSON], saving=False)
        if path:
            self._adopt(Call.of(Registration.load, path), Script())

    def compose(self) -> None:
        path = ask_for_file(self, "The registration to apply after this one", [_JSON], saving=False)
        if path:
            later = Call.of(Registration.load, path)
            self._adopt(Call.of(Registration.then, self._registration_call(), later), self.script)

    def save(self) -> None:
        registration = self.registration
        path = ask_for_file(self, "Save the registration", [_JSON, "ITK transform (*.tfm)"])
        if path and registration:
            with self.showing_errors():
                registration.save(path)
                self.status.setText(f"Saved {path}.")

    def _show_deformation(self, function: Callable[..., Image]) -> None:
        with self.showing_errors():
            call = Call.of(function, self._registration_call(), onto=self.required_layer("fixed"))
            self._add(call, function, self.form["moving"])

    def _add(self, call: Call, role: Callable[..., Image], source: Layer | None) -> None:
        self.start([Step(call, role=role, source=source)], lambda _: self._raise_annotations())

    def _raise_annotations(self) -> None:
        """Move Labels, Points and Shapes above the images, which would cover them."""
        for layer in [each for each in self.viewer.layers if not isinstance(each, Image)]:
            self._raise(layer)

    def _raise(self, layer: Layer) -> None:
        self.viewer.layers.move(self.viewer.layers.index(layer), len(self.viewer.layers))

    def _registration_call(self) -> Call | None:
        calls = [step.call for step in self.script.steps if step.variable == _VARIABLE]
        return calls[-1] if calls else None

    def _applied_to(self, layer: Any) -> Call:
        channel_axis = self.form["moving_channel_axis"] if layer is self.form["moving"] else None
        return Call.of(
            apply_registration,
            layer,
            self._registration_call(),
            onto=self.required_layer("fixed"),
            on_grid=self.on_grid.value,
            keep_dtype=self.keep_dtype.value,
            channel_axis=channel_axis,
        )

    def _adopt(self, call: Call, base: Script) -> None:
        """Make a call's result the current registration. An overlay on screen follows it."""

        def show(results: list[Any]) -> None:
            had_overlay = any(layer.visible for layer in self._views(_OVERLAY_ROLES))
            self._show_registration()
            self._remove_views(keep_overlay=False)
            if had_overlay and results[0].reliable:
                self.show_result()

        kept = tuple(step for step in base.steps if step.role not in (_OVERLAY, *_CHECKS))
        self.start([Step(call, _VARIABLE)], show, replace(base, steps=kept))

    def _views(self, roles: Sequence[Hashable]) -> list[Layer]:
        return [layer for role in roles for layer in self.outputs.replaceable(role)]

    def _hide_views(self) -> None:
        for layer in self._views((*_OVERLAY_ROLES, *_CHECKS)):
            layer.visible = False

    def _remove_views(self, keep_overlay: bool) -> None:
        """Remove what shows an earlier registration, unless it has become one of the inputs."""
        for role in _CHECKS if keep_overlay else (*_CHECKS, *_OVERLAY_ROLES):
            if not any(layer in self.form.layers() for layer in self._views([role])):
                self.outputs.remove(role)
        while self._overlaid and not keep_overlay:
            self._overlaid.pop().visible = True

    def _check_box(self, option: str, text: str) -> Any:
        box = field_for(self.viewer, operation_of(apply_registration).parameters[option])
        box.text = text
        return box

    def _show_registration(self) -> None:
        registration = self.registration
        self.plot.hide()
        self.figures.setText(self.form.in_own_words(summary(registration)) if registration else "")
        self.insist_button.setVisible(registration is not None and not registration.reliable)
        self.bend_button.setVisible(registration is not None and registration.needs_bending)
        for button in self._deformation_buttons:
            button.setVisible(registration is not None and bool(registration.deformations))
        for button in self._result_buttons:
            button.setEnabled(registration is not None)
        moving = self.form["moving"]
        if registration and moving and moving not in self.targets.value:
            channels = other_channels(self.viewer, moving)
            self.targets.value = [moving] if self.form["fixed"] in channels else [moving, *channels]
