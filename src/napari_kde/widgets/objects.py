"""The Segment Objects widget."""

from typing import Any

from napari import Viewer
from napari.layers import Image
from qtpy.QtCore import QSize

from ..compute.objects.candidates import check_sizes
from ..layers.call import Call
from ..layers.objects import ObjectCandidates, object_candidates
from .fields import LayerField
from .form import Form
from .script import Step
from .table import count_text
from .tuning import TuningPanel

# The sliders have this many steps each way, and this many to one unit of their option.
_SLIDER_STEPS = 24
_STEPS_PER_UNIT = 4
_MIN_HEIGHT = 300


class SegmentObjects(TuningPanel):
    """Run finds the candidates. The sliders and the filters below them only choose among those."""

    variable = "candidates"

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        form = Form(viewer, object_candidates, {"image": LayerField(viewer, (Image,))})
        super().__init__(viewer, form)
        self.filters = Form(viewer, ObjectCandidates.labels, {}, without=("split", "sensitivity"))
        parameters = self.filters.operation.parameters
        self.sliders = {
            name: self.add_slider(
                *ends, _SLIDER_STEPS, _STEPS_PER_UNIT, parameters[name].option.help
            )
            for name, ends in (
                ("split", ("Merge", "Split")),
                ("sensitivity", ("Only clear", "Fainter")),
            )
        }
        self.filters.folded.hide()
        self.filters.changed.connect(self.retune)
        self.column.addWidget(self.filters)
        self.column.addStretch(1)

    def automatic_data(self) -> list[Any]:
        return [self.required_layer("image")]

    def quick_steps(self, slow: Call) -> list[Step]:
        options = {name: each.value() / _STEPS_PER_UNIT for name, each in self.sliders.items()}
        options |= self.filters.options()
        check_sizes(self.filters["min_size"], self.filters["max_size"])
        labels = Call.of(ObjectCandidates.labels, slow, **options)
        return [Step(labels, role="labels", source=self.form["image"])]

    def report(self, results: list[Any]) -> None:
        self.status.setText(count_text(results[-1].features, "object"))

    def minimumSizeHint(self) -> QSize:
        """Tall enough that opening Measure below it does not hide Run and the sliders."""
        return super().minimumSizeHint().expandedTo(QSize(0, _MIN_HEIGHT))
