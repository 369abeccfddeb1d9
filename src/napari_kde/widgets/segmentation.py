"""The Segment widget."""

from typing import Any

from napari import Viewer
from napari.layers import Image
from qtpy.QtWidgets import QCheckBox

from ..compute.engine.operation import operation_of
from ..layers.call import Call
from ..layers.segmentation import SegmentTree, segment_tree
from .fields import LayerField, LayerListField, with_tooltip
from .form import Form
from .script import Step
from .tuning import TuningPanel

# The slider has this many steps each way, and `merge` halves every few of them.
_SLIDER_STEPS = 48
_STEPS_PER_OCTAVE = 8


class Segment(TuningPanel):
    """Run grows the merge tree. The slider and the optional outputs only cut it again."""

    variable = "tree"

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        own_fields = {
            "image": LayerField(viewer, (Image,)),
            "more_channels": with_tooltip(
                LayerListField(viewer, (Image,)), "Other layers to segment together with the image."
            ),
        }
        super().__init__(viewer, Form(viewer, segment_tree, own_fields))
        self.detail = self.add_slider(
            "Coarse",
            "Fine",
            _SLIDER_STEPS,
            _STEPS_PER_OCTAVE,
            "More or less detail, without filtering again.",
        )
        self.painted = QCheckBox(
            "Painted with modes",
            toolTip="Also add the image with each region filled with its mode.",
        )
        self.classes = QCheckBox(
            "Classes", toolTip="Also add labels that regions of one mode share."
        )
        self.add_row(self.painted, self.classes)
        self.column.addStretch(1)
        self.painted.toggled.connect(self.retune)
        self.classes.toggled.connect(self.retune)

    @property
    def merge(self) -> float:
        default = operation_of(SegmentTree.cut).parameters["merge"].default
        return float(f"{default * 2 ** (-self.detail.value() / _STEPS_PER_OCTAVE):.3g}")

    def automatic_data(self) -> list[Any]:
        image = self.required_layer("image")
        others = self.form["more_channels"]
        return [[image, *others] if others else image]

    def report(self, results: list[Any]) -> None:
        for role, box in (("painted", self.painted), ("classes", self.classes)):
            if not box.isChecked():
                self.outputs.remove(role)
        merge = self.script.steps[-1].call.arguments["merge"]
        self.status.setText(f"{len(results[-1].features):,} regions, at merge = {merge:g}.")

    def quick_steps(self, slow: Call) -> list[Step]:
        source = self.form["image"]
        steps = []
        if self.painted.isChecked():
            painted = Call.of(SegmentTree.painted, slow, self.merge)
            steps.append(Step(painted, role="painted", source=source, stands_in=True))
        if self.classes.isChecked():
            classes = Call.of(SegmentTree.classes, slow, self.merge)
            steps.append(Step(classes, role="classes", source=source))
        labels = Call.of(SegmentTree.cut, slow, self.merge)
        return [*steps, Step(labels, role="labels", source=source)]
