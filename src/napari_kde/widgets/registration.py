"""The registration widget."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points, Shapes

from .. import compute
from ..compute import Registration
from ..compute.engine.options import Options
from ..compute.engine.progress import subprogress
from ..layers import densities
from ..layers import provenance
from ..layers import transforms
from ..layers import viewport
from ..layers.layer_array import LayerArray
from ..layers.provenance import Code
from ..layers.registration import register
from .fields import LayerField
from .fields import plain_label
from .form import Form
from .panel import Panel
from .panel import Task
from .panel import adding
from .plots.canvas import ask_for_file
from .plots.densities import DensityPlot

_FOUND = Code("found")
# The joint densities before and after are of the middle plane, or this much of its middle.
_COMPARED_PIXELS = 1024


def warm_up() -> None:
    noise = np.random.default_rng(0).random((32, 32), np.float32)
    compute.register(noise, noise)
    compute.joint_density(noise, noise)


def pair_fields(viewer: Viewer) -> dict[str, Any]:
    """The fixed and the moving layer, starting as the two topmost."""
    fields = {"fixed": LayerField(viewer, (Image,)), "moving": LayerField(viewer, (Image,))}
    for field, layer in zip(fields.values(), fields["fixed"].offered[-2:], strict=False):
        field.value = layer
    return fields


def pair_of(panel: Panel) -> tuple[Image, Image, Options]:
    """The two layers and the options. Of a stack, the plane in view is used."""
    layers = {name: panel.chosen(name) for name in ("fixed", "moving")}
    options = panel.form.options()
    for name, layer in layers.items():
        view = LayerArray.of(
            layer,
            spatial_ndim=options.get("spatial_ndim"),
            channel_axis=options.get(f"{name}_channel_axis"),
        )
        if view.stack_axes:
            plane = viewport.current_plane(panel.viewer, layer)
            options[f"{name}_plane"] = tuple(plane[axis] for axis in view.stack_axes)
    return layers["fixed"], layers["moving"], options


def summary(found: Registration) -> str:
    unit = (found.units or ["pixel"])[-1].replace("micrometer", "µm").replace("pixel", "px")
    negligible = 1e-5 * np.abs(found.centre or 0).max()
    shift = ", ".join(f"{x if abs(x) > negligible else 0:.4g}" for x in found.shift)
    motion = f"Angle {found.angle:z.2f}°, shift ({shift}) {unit}"
    if not np.allclose(found.scale, 1):
        motion += f", scale ({', '.join(f'{x:.4f}' for x in found.scale)})"
    return f"{motion}. MI {found.score:.3f} nats."


class Register(Panel):
    """Finds a registration, shows it, and applies, saves or loads it."""

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        self.found: Registration | None = None
        self.target = LayerField(viewer, (Image, Labels, Points, Shapes))
        super().__init__(viewer, Form(viewer, register, pair_fields(viewer)), warm_up)
        self.figures = plain_label()
        self.column.addWidget(self.figures)
        (self.insist_button,) = self.add_buttons(
            ("Add it anyway", self.show_result, "Add the result although it is unreliable.")
        )
        self.insist_button.hide()
        self.plot = DensityPlot(viewer, height=170)
        self.plot.names = ("fixed", "moving")
        self.plot.hide()
        self.column.addWidget(self.plot, 10)

        self.target.label = "Apply to"
        self.resampled = CheckBox(
            text="On the fixed layer's grid",
            tooltip="Resample an Image or Labels, rather than only place it.",
        )
        self._applying = Container(widgets=[self.target, self.resampled])
        self._applying.margins = (0, 0, 0, 0)
        self.column.addWidget(self._applying.native)
        self._needing_a_result = self.add_buttons(
            ("Apply", self.apply, "Move another layer that lay on the moving one."),
            ("Checkerboard", self.show_checkerboard, "Show the two in alternate squares."),
            ("Invert", self.invert, "Swap the two layers, and turn the result around."),
        )
        _, *others = self.add_buttons(
            ("Load…", self.load, "Read a saved registration."),
            ("Compose…", self.compose, "Follow this registration with a saved one."),
            ("Save…", self.save, "Write JSON, or a .tfm file for ITK."),
        )
        self._needing_a_result += others
        self.column.addStretch(1)
        self._hold(None)

    def refresh(self) -> None:
        super().refresh()
        self.target.refresh()

    def task(self) -> Task:
        fixed, source, options = pair_of(self)
        if fixed is source:
            raise ValueError("Choose two different layers: one fixed, and one to move onto it.")

        def work(progress: Callable[[float], None]) -> tuple[Registration, Any]:
            found = register(fixed, source, **options, progress=subprogress(progress, 0, 0.9))
            if not found.reliable:
                return found, None
            return found, self._placing(found, fixed, source, options).work(progress)

        def done(result: Any) -> None:
            found, made = result
            self._hold(found)
            if found.reliable:
                placing = self._placing(found, fixed, source, options)
                self.code += placing.code
                placing.done(made)

        return Task(work, done, [f"found = {provenance.call(register, fixed, source, **options)}"])

    def show_result(self) -> None:
        with self.reporting():
            self.start(self._placing(self._held(), *pair_of(self)), extends="placed")

    def apply(self) -> None:
        with self.reporting():
            found, layer, fixed = self._held(), self.target.value, self.chosen("fixed")
            if layer is None:
                raise ValueError("Choose a layer to apply the registration to.")
            work, text = _placed(layer, found, fixed, self.resampled.value, None)
            self.start(
                Task(work, lambda new: self.outputs.show("applied", layer, new), [adding(text)]),
                extends=("applied", id(layer)),
            )

    def show_checkerboard(self) -> None:
        with self.reporting():
            fixed, source, options = pair_of(self)
            work, text = _placed(
                source, self._held(), fixed, False, options.get("moving_channel_axis")
            )
            task = Task(
                lambda progress: transforms.checkerboard(fixed, work(progress)),
                lambda board: self.outputs.show("checkerboard", source, board),
                [adding(provenance.call("checkerboard", fixed, text))],
            )
            self.start(task, extends="checkerboard")

    def invert(self) -> None:
        with self.reporting():
            found, fields = self._held().inverse(), self.form.fields
            fields["fixed"].value, fields["moving"].value = self.form["moving"], self.form["fixed"]
            self._hold(found, "found = found.inverse()")

    def load(self) -> None:
        if path := ask_for_file(self, "Load a registration", ["JSON (*.json)"], saving=False):
            with self.reporting():
                found, self.code = Registration.load(path), []
                self._hold(found, f"found = kde.Registration.load({path!r})")

    def compose(self) -> None:
        if path := ask_for_file(
            self, "The registration to apply after this one", ["JSON (*.json)"], saving=False
        ):
            with self.reporting():
                self._hold(
                    Registration.load(path) @ self._held(),
                    f"found = kde.Registration.load({path!r}) @ found",
                )

    def save(self) -> None:
        if path := ask_for_file(
            self, "Save the registration", ["JSON (*.json)", "ITK transform (*.tfm)"]
        ):
            with self.reporting():
                self._held().save(path)
                self.status.setText(f"Saved {path}.")

    def _held(self) -> Registration:
        if self.found is None:
            raise ValueError("Run or load a registration first.")
        return self.found

    def _hold(self, found: Registration | None, *lines: str) -> None:
        self.found = found
        self.code += lines
        self.plot.hide()
        self.insist_button.setVisible(found is not None and not found.reliable)
        for button in self._needing_a_result:
            button.setEnabled(found is not None)
        if found is not None:
            doubt = "" if found.reliable else f"Not reliable. {found.reason}\n"
            self.figures.setText(doubt + summary(found))
            if self.form["moving"] is not None:
                self.target.value = self.form["moving"]

    def _placing(self, found: Registration, fixed: Image, source: Image, options: Options) -> Task:
        """Adding the moving layer in its new place, under an overlay."""
        place, text = _placed(source, found, fixed, False, options.get("moving_channel_axis"))

        def work(
            progress: Callable[[float], None],
        ) -> tuple[Layer, tuple[Image, Image], dict[str, Any]]:
            placed = place(progress)
            joints: dict[str, Any] = {}
            for name, layer in (("after", placed), ("before", source)):
                with contextlib.suppress(ValueError):  # before, they need not overlap
                    joints[name] = densities.joint_density(
                        fixed,
                        layer,
                        bins=64,
                        range=joints["after"].settings["range"] if joints else None,
                        region=_middle(fixed),
                        progress=cancel_only(progress, at=1.0),
                    )
            return placed, transforms.overlay(fixed, placed), dict(reversed(joints.items()))

        def done(made: Any) -> None:
            placed, (green, magenta), joints = made
            self.outputs.show("placed", source, placed).visible = source.visible = False
            self.outputs.show("green", source, green)
            self.outputs.show("magenta", source, magenta)
            self.insist_button.hide()
            self.plot.results = {}
            self.plot.draw("joint", joints)
            self.plot.setVisible(bool(joints))

        overlay = provenance.call("overlay", fixed, Code("placed"))
        return Task(work, done, [f"placed = {adding(text)}", f"viewer.layers.extend({overlay})"])


def _placed(
    layer: Layer, found: Registration, fixed: Image, resampled: bool, channel_axis: int | None
) -> tuple[Any, Code]:
    """The work that moves a layer, and its call. A volume is resampled, for the 2D view's sake."""
    if isinstance(layer, Image | Labels) and (resampled or found.ndim == 3):
        options = {"onto": fixed, "channel_axis": channel_axis}
        text = provenance.call(transforms.resample, layer, _FOUND, **options)
        return lambda progress: transforms.resample(
            layer, found, **options, progress=progress
        ), text
    text = provenance.call(transforms.transform, layer, _FOUND, channel_axis=channel_axis)
    return lambda _: transforms.transform(layer, found, channel_axis=channel_axis), text


def _middle(layer: Image) -> list[int | slice]:
    *planes, rows, columns = LayerArray.of(layer).shape
    starts = (max(n - _COMPARED_PIXELS, 0) // 2 for n in (rows, columns))
    return [*(n // 2 for n in planes), *(slice(k, k + _COMPARED_PIXELS) for k in starts)]
