"""The Segment widget."""

from dataclasses import replace
from typing import Any

from napari import Viewer
from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QLabel, QSlider

from ..compute.engine.operation import operation_of
from ..layers.call import Call
from ..layers.segmentation import SegmentTree, segment_tree
from .fields import LayerField, LayerListField, with_tooltip
from .form import Form
from .panel import Panel
from .script import Step

# The slider has this many steps each way, and `merge` halves every few of them.
_SLIDER_STEPS = 48
_STEPS_PER_OCTAVE = 8
# Growing the tree takes about this many times as long as cutting it.
_TREE_WEIGHT = 20


class Segment(Panel):
    """Run grows the merge tree. The slider and the optional outputs only cut it again."""

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        own_fields = {
            "image": LayerField(viewer, (Image,)),
            "more_channels": with_tooltip(
                LayerListField(viewer, (Image,)), "Other layers to segment together with the image."
            ),
        }
        super().__init__(viewer, Form(viewer, segment_tree, own_fields))
        self._tree_is_current = False

        self.detail = QSlider(Qt.Orientation.Horizontal, pageStep=_STEPS_PER_OCTAVE)
        self.detail.setRange(-_SLIDER_STEPS, _SLIDER_STEPS)
        self.detail.setToolTip("More or less detail, without filtering again.")
        self.painted = QCheckBox(
            "Painted with modes",
            toolTip="Also add the image with each region filled with its mode.",
        )
        self.classes = QCheckBox(
            "Classes", toolTip="Also add labels that regions of one mode share."
        )
        self.add_row(QLabel("Coarse"), self.detail, QLabel("Fine"))
        self.add_row(self.painted, self.classes)
        self.column.addStretch(1)
        for signal in (self.detail.valueChanged, self.painted.toggled, self.classes.toggled):
            signal.connect(self._cut_again)

    @property
    def merge(self) -> float:
        default = operation_of(SegmentTree.cut).parameters["merge"].default
        return float(f"{default * 2 ** (-self.detail.value() / _STEPS_PER_OCTAVE):.3g}")

    def automatic_data(self) -> list[Any]:
        image = self.required_layer("image")
        others = self.form["more_channels"]
        return [[image, *others] if others else image]

    def steps(self) -> list[Step]:
        tree = Call.of(segment_tree, *self.automatic_data(), **self.form.options())
        return [Step(tree, "tree", weight=_TREE_WEIGHT), *self._cuts(tree)]

    def finished(self, results: list[Any]) -> None:
        self._tree_is_current = True
        for role, box in (("painted", self.painted), ("classes", self.classes)):
            if not box.isChecked():
                self.outputs.remove(role)
        merge = self.script.steps[-1].call.arguments["merge"]
        self.status.setText(f"{len(results[-1].features):,} regions, at merge = {merge:g}.")
        if self.merge != merge:  # the slider has moved on meanwhile
            self._cut_again()

    def settings_changed(self) -> None:
        self._tree_is_current = False

    def run(self) -> None:
        self._tree_is_current = False
        super().run()

    def _cuts(self, tree: Call) -> list[Step]:
        source = self.form["image"]
        steps = []
        if self.painted.isChecked():
            painted = Call.of(SegmentTree.painted, tree, self.merge)
            steps.append(Step(painted, role="painted", source=source, stands_in=True))
        if self.classes.isChecked():
            classes = Call.of(SegmentTree.classes, tree, self.merge)
            steps.append(Step(classes, role="classes", source=source))
        labels = Call.of(SegmentTree.cut, tree, self.merge)
        return [*steps, Step(labels, role="labels", source=source)]

    def _cut_again(self) -> None:
        """A cut that is under way is left to finish, so that dragging shows results as it goes."""
        if self._tree_is_current and not (self.runner.busy and self.detail.isSliderDown()):
            tree = self.script.steps[0]
            self.start(self._cuts(tree.call), self.finished, replace(self.script, steps=(tree,)))
