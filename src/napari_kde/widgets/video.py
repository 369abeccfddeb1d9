"""The widgets for time series: drift correction and foreground detection."""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np
from magicgui.widgets import CheckBox
from napari import Viewer
from napari.layers import Image, Labels

from .. import compute
from ..compute.engine.progress import subprogress
from ..compute.video.foreground import Output
from ..layers import provenance
from ..layers.registration import register_series
from ..layers.time_series import in_time
from ..layers.transforms import correct_drift
from ..layers.video import detect_foreground
from .fields import LayerField
from .fields import LayersField
from .fields import SeveralField
from .form import Form
from .panel import Panel
from .panel import Task
from .panel import adding
from .plots.registration import DriftPlot
from .registration import warm_up


class _SeriesPanel(Panel):
    """The form's first field is the series."""

    def follow(self) -> None:
        if (series := next(iter(self.form.fields.values())).value) is not None:
            view, _ = in_time(series, self.form.options() | {"mask": None})
            self.form.fields["channel_axis"].suggest(None if view.rgb else view.channel_axis)
            self.calm()


class Drift(_SeriesPanel):
    """Estimates the drift on one layer or channel, and corrects any number of layers."""

    def __init__(self, napari_viewer: Viewer) -> None:
        own = {
            "series": LayerField(napari_viewer, (Image,)),
            "also_correct": LayersField(napari_viewer, (Image, Labels)),
            "crop": CheckBox(tooltip=vars(correct_drift)["declared"]["crop"].option.help),
        }
        own["also_correct"].native.setToolTip("Other channels or labels of the same series.")
        super().__init__(napari_viewer, Form(napari_viewer, register_series, own), warm_up)
        self.plot = DriftPlot(napari_viewer)
        self.plot.hide()
        self.column.addWidget(self.plot, 10)
        self.column.addStretch(1)

    def task(self) -> Task:
        series, options = self.chosen("series"), self.form.options()
        calls = {
            layer: {
                "crop": self.form["crop"],
                "channel_axis": options.get("channel_axis") if layer.ndim == series.ndim else None,
            }
            for layer in (series, *self.form["also_correct"])
        }

        def work(progress: Callable[[float], None]) -> Any:
            found = register_series(series, **options, progress=subprogress(progress, 0, 0.8))
            return found, [
                correct_drift(x, found, **own, progress=subprogress(progress, 0.8, 1))
                for x, own in calls.items()
            ]

        def done(result: Any) -> None:
            found, made = result
            for source, layer in zip(calls, made, strict=True):
                self.outputs.show("steady", source, layer)
                source.visible = False  # or it would show where a frame has moved away
            self.plot.draw(found)
            self.plot.show()
            if bad := [str(k) for k, each in enumerate(found) if not each.reliable]:
                listed = ", ".join(bad[:20]) + ", …" * (len(bad) > 20)
                self.status.setText(
                    f"Not reliable, so corrected like the frame before: frame {listed}."
                )

        lines = [f"found = {provenance.call(register_series, series, **options)}"]
        lines += [
            adding(provenance.call(correct_drift, x, provenance.Code("found"), **own))
            for x, own in calls.items()
        ]
        return Task(work, done, lines)


def _warm_up_foreground() -> None:
    noise = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    compute.detect_foreground(noise[..., 0])
    compute.detect_foreground(noise, channel_axis=-1)


class Foreground(_SeriesPanel):
    """Finds what moves in a clip."""

    def __init__(self, napari_viewer: Viewer) -> None:
        own = {
            "clip": LayerField(napari_viewer, (Image,)),
            "add": SeveralField(get_args(Output), ["mask"], "The layers to add."),
        }
        super().__init__(
            napari_viewer, Form(napari_viewer, detect_foreground, own), _warm_up_foreground
        )
        self.column.addStretch(1)

    def task(self) -> Task:
        clip, options, outputs = self.chosen("clip"), self.form.options(), self.form["add"][::-1]

        def work(progress: Callable[[float], None]) -> list[Any]:
            parts = [
                subprogress(progress, k / (len(outputs) + 1), (k + 1) / (len(outputs) + 1))
                for k in range(len(outputs) + 1)
            ]
            found = detect_foreground(clip, **options, progress=parts[0])
            return [found.output(name, part) for name, part in zip(outputs, parts[1:], strict=True)]

        def done(layers: list[Any]) -> None:
            for name, layer in zip(outputs, layers, strict=True):
                self.outputs.show(name, clip, layer)

        lines = [f"found = {provenance.call(detect_foreground, clip, **options)}"]
        return Task(work, done, lines + [adding(f"found.{name}") for name in outputs])
