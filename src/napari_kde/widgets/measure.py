"""The Measure widget."""

from typing import Any

import numpy as np
import pandas as pd
from napari import Viewer
from napari.layers import Image, Labels
from qtpy.QtCore import QModelIndex

from ..compute.engine.operation import operation_of
from ..layers.call import Call
from ..layers.measure import measure, recorded_spatial_ndim
from ..layers.tables import centroid_of
from .axes import AxesField
from .dock import button
from .fields import PREVIEW_KEY, LayerField, LayerListField, with_tooltip
from .form import Form
from .lineage import is_view, unfiltered
from .panel import Panel
from .script import Step
from .table import TableView, count_text

# Labels of more pixels than this are measured only when Run is pressed.
_MAX_LIVE_PIXELS = 2**28
_NEEDS_LABELS = "This needs a Labels layer. Segment Objects makes one."


def _images_to_measure(viewer: Viewer) -> list[Image]:
    """The visible images. A filter changes intensities, so its source takes its result's place."""
    shown = [x for x in viewer.layers if isinstance(x, Image) and x.visible]
    data = [x for x in shown if PREVIEW_KEY not in x.metadata and not is_view(x)]
    originals = {each for image in data for each in unfiltered(image, viewer.layers)}
    return [layer for layer in viewer.layers if layer in originals]


class Measure(Panel):
    """The table follows the layers. While it is out of date, it is greyed out."""

    asks_about_axes = True

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        images = LayerListField(viewer, (Image,))
        images.value = _images_to_measure(viewer)
        labels = LayerField(viewer, (Labels,))
        own_fields = {
            "labels": labels,
            "axes": AxesField(labels, operation_of(measure), recorded_spatial_ndim),
            "images": with_tooltip(images, "The layers whose intensities are measured."),
        }
        super().__init__(viewer, Form(viewer, measure, own_fields))
        self.view = TableView()
        self.view.selectionModel().currentRowChanged.connect(self._select_object)
        self.column.addWidget(self.view, stretch=1)
        self.export_button = button(
            "Export CSV…", self._ask_and_export, "Save the table, in the order that is shown."
        )
        self.footer.insertWidget(0, self.export_button)
        self._set_current(False)
        # Columns are named after the layers.
        self.listen(self._renamed, viewer.layers.events.renamed)

    def steps(self) -> list[Step]:
        if self.form["labels"] is None:
            raise ValueError(_NEEDS_LABELS)
        call = Call.of(measure, self.form["labels"], *self.form["images"], **self.form.options())
        return [Step(call, "table")]

    def update_preview(self) -> None:
        labels = self.form["labels"]
        if labels is None:
            self.view.show_table(pd.DataFrame())
            self.show_inline_error(ValueError(_NEEDS_LABELS))
            return
        is_small = np.prod(labels.level_shapes[0], dtype=float) <= _MAX_LIVE_PIXELS
        if is_small and not self.view.isEnabled() and not self.runner.busy:
            self.run()

    def finished(self, results: list[Any]) -> None:
        (table,) = results
        self.view.show_table(table)
        self._set_current(True)
        self.status.setText(count_text(table, "row"))

    def settings_changed(self) -> None:
        self._set_current(False)

    def export(self, path: str) -> None:
        """Write the table as CSV."""
        with self.showing_errors():
            self.view.export(path)
            self.status.setText(f"Saved {path}.")

    def _ask_and_export(self) -> None:
        path = self.view.ask_for_path()
        if path:
            self.export(path)

    def _renamed(self) -> None:
        self._set_current(False)
        self.schedule_update()

    def _set_current(self, current: bool) -> None:
        self.view.setEnabled(current)
        self.export_button.setEnabled(current)

    def _select_object(self, index: QModelIndex) -> None:
        """Make the row's label the selected one, and bring it into view."""
        labels = self.form["labels"]
        if not index.isValid() or not self.view.isEnabled():
            return
        table = self.view.table
        labels.selected_label = int(table["index"].iloc[index.row()])
        self.viewer.layers.selection.active = labels
        dims = self.viewer.dims
        point = np.array(dims.point)
        point[-labels.ndim :] = centroid_of(table, index.row())
        dims.set_point(list(dims.not_displayed), point[list(dims.not_displayed)])
        self.viewer.scene.camera.center = tuple(point[list(dims.displayed)])
