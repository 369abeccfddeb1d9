"""The segmentation widget."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QSlider

from .. import compute
from ..layers import provenance
from ..layers.automatic import settings
from ..layers.segmentation import SegmentTree
from ..layers.segmentation import segment
from ..layers.segmentation import segment_tree
from .fields import LayerField
from .fields import LayersField
from .form import Form
from .panel import Panel
from .panel import Task
from .panel import adding

# The slider's steps each way, and how many of them halve `merge`.
_STEPS, _PER_OCTAVE = 48, 8


def _warm_up() -> None:
    noise = np.random.default_rng(0).random((32, 32, 3), np.float32)
    compute.segment(noise[..., 0])
    compute.segment(noise, channel_axis=-1, rgb=True)


class Segment(Panel):
    """Run grows the merge tree. The slider and the optional outputs only cut it again."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._tree: SegmentTree | None = None
        own = {
            "image": LayerField(napari_viewer, (Image,)),
            "more_channels": LayersField(napari_viewer, (Image,)),
        }
        own["more_channels"].native.setToolTip("Other layers to segment together with the image.")
        super().__init__(napari_viewer, Form(napari_viewer, segment_tree, own), _warm_up)

        self._settler = self.side_runner()
        self.detail = QSlider(
            Qt.Orientation.Horizontal, minimum=-_STEPS, maximum=_STEPS, pageStep=_PER_OCTAVE
        )
        self.detail.setToolTip("More or less detail, with no new filtering.")
        self.detail.valueChanged.connect(self._cut_again)
        self.painted = QCheckBox(
            "Painted with modes", toolTip="Also add the image with each region in its mode."
        )
        self.classes = QCheckBox(
            "Classes", toolTip="Also add labels that regions of one mode share."
        )
        for widgets in (
            (QLabel("Coarse"), self.detail, QLabel("Fine")),
            (self.painted, self.classes),
        ):
            row = QHBoxLayout()
            for widget in widgets:
                row.addWidget(widget)
            self.column.addLayout(row)
        self.painted.toggled.connect(self._cut_again)
        self.classes.toggled.connect(self._cut_again)
        self.column.addStretch(1)

    @property
    def merge(self) -> float:
        default = vars(segment)["declared"]["merge"].default
        return float(f"{default * 2 ** (-self.detail.value() / _PER_OCTAVE):.3g}")

    def task(self) -> Task:
        source, layers, options = self.chosen("image"), self._layers(), self.form.options()
        known, merge = self._tree, self.merge
        roles = (
            ["painted"] * self.painted.isChecked()
            + ["classes"] * self.classes.isChecked()
            + ["cut"]
        )

        def work(progress: Callable[[float], None]) -> tuple[SegmentTree, list[Layer]]:
            tree = known or segment_tree(layers, **options, progress=progress)
            return tree, [getattr(tree, role)(merge, progress) for role in roles]

        def done(result: Any) -> None:
            self._tree, made = result
            for role in {"painted", "classes"} - set(roles):
                self.outputs.remove(role)
            for role, layer in zip(roles, made, strict=True):
                self.outputs.show(role, source, layer)
            self.status.setText(f"{len(made[-1].features):,} regions, at merge = {merge:g}.")
            if self.merge != merge:
                self._cut_again()

        lines = [f"tree = {provenance.call(segment_tree, layers, **options)}"]
        return Task(work, done, lines + [adding(f"tree.{role}({merge})") for role in roles])

    def invalidate(self) -> None:
        self._tree = None

    def follow(self) -> None:
        if self.form["image"] is not None:
            layers, options = self._layers(), self.form.options()
            self._settler.start(lambda _: settings(segment, layers, **options), self._settled)

    def _settled(self, chosen: dict[str, Any]) -> None:
        self.form.suggest(chosen, self.form["image"])
        self.calm()

    def _layers(self) -> Any:
        source, others = self.chosen("image"), self.form["more_channels"]
        return [source, *others] if others else source

    def _cut_again(self) -> None:
        """A cut that is under way is left to finish, so that dragging shows results as it goes."""
        if self._tree is not None and not (self.runner.busy and self.detail.isSliderDown()):
            self.run()
