"""The Correct Drift widget."""

from typing import Any

from napari import Viewer
from napari.layers import Image, Labels

from ..compute.engine.operation import operation_of
from ..layers.call import Call
from ..layers.drift import correct_drift, register_series
from .fields import LayerField, LayerListField, with_tooltip
from .form import Form, field_for
from .panel import Panel
from .plots.registration import DriftPlot
from .script import Step

_CORRECTION_OPTIONS = ("crop", "keep_dtype")
_MAX_FRAMES_LISTED = 20
# Finding the drift takes about this many times as long as correcting one layer.
_REGISTRATION_WEIGHT = 4


class CorrectDrift(Panel):
    """Estimates the drift on one layer or channel, and corrects any number of layers."""

    asks_about_axes = True

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        own_fields = {
            "series": LayerField(viewer, (Image,)),
            "also_correct": with_tooltip(
                LayerListField(viewer, (Image, Labels)),
                "Other channels or labels of the same series.",
            ),
        } | {
            name: field_for(viewer, operation_of(correct_drift).parameters[name])
            for name in _CORRECTION_OPTIONS
        }
        super().__init__(viewer, Form(viewer, register_series, own_fields))
        self.plot = DriftPlot(viewer)
        self.plot.hide()
        self.column.addWidget(self.plot, 10)
        self.column.addStretch(1)

    def automatic_data(self) -> list[Any]:
        return [self.required_layer("series")]

    def steps(self) -> list[Step]:
        series = self.required_layer("series")
        drift = Call.of(register_series, series, **self.form.options())
        steps = [Step(drift, "drift", weight=_REGISTRATION_WEIGHT)]
        chosen = {name: True for name in _CORRECTION_OPTIONS if self.form[name]}
        for layer in dict.fromkeys([series, *self.form["also_correct"]]):
            same_axes = self.form.options(correct_drift) if layer.ndim == series.ndim else {}
            call = Call.of(correct_drift, layer, drift, **chosen, **same_axes)
            steps.append(Step(call, role="steady", source=layer, stands_in=True))
        return steps

    def finished(self, results: list[Any]) -> None:
        for step in self.script.steps:
            if step.source is not None:
                step.source.visible = False  # or it would show where a frame has moved away
        registrations = results[0]
        self.plot.draw(registrations)
        self.plot.show()
        unreliable = [str(frame) for frame, x in enumerate(registrations) if not x.reliable]
        if len(unreliable) > _MAX_FRAMES_LISTED:
            unreliable[_MAX_FRAMES_LISTED:] = ["…"]
        if unreliable:
            frames = ", ".join(unreliable)
            reason = next(each.reason for each in registrations if not each.reliable)
            self.status.setText(
                f"Not reliable, so corrected like the frame before: frame {frames}. {reason}"
            )
        else:
            self.status.setText(f"All {len(registrations):,} frames are reliable.")

    def discard_result(self) -> None:
        super().discard_result()
        self.plot.hide()
