"""The widget that computes a layer to disk."""

from pathlib import Path

from magicgui.widgets import FileEdit
from napari import Viewer
from napari.layers import Image, Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMessageBox

from ..layers import provenance
from ..layers.saving import save
from .fields import LayerField
from .form import Form
from .panel import Panel
from .panel import Task
from .panel import adding


class Save(Panel):
    """Writes OME-Zarr, and adds a layer that reads it."""

    def __init__(self, napari_viewer: Viewer) -> None:
        own = {
            "layer": LayerField(napari_viewer, (Image, Labels)),
            "path": FileEdit(mode="w", filter="*.zarr"),
        }
        super().__init__(napari_viewer, Form(napari_viewer, save, own, ("overwrite",)))
        self.run_button.setText("Compute and save")
        self.column.addStretch(1)

    def run(self) -> None:
        with self.reporting():
            exists = self._path().exists()
            if not exists or self.may_replace(self._path()):
                self.start(self.task(overwrite=exists))

    def may_replace(self, path: Path) -> bool:
        answers = QMessageBox.StandardButton
        box = QMessageBox(
            QMessageBox.Icon.Question,
            "Replace?",
            f"{path} exists. Replace it?",
            answers.Yes | answers.No,
            self,
        )
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(answers.No)
        return bool(box.exec() == answers.Yes)

    def task(self, overwrite: bool = False) -> Task:
        layer, path, options = self.chosen("layer"), self._path(), self.form.options()

        def done(saved: Image | Labels) -> None:
            self.outputs.show(str(path), layer, saved)
            self.status.setText(f"Saved {path}.")

        return Task(
            lambda progress: save(layer, path, overwrite=overwrite, **options, progress=progress),
            done,
            [adding(provenance.call(save, layer, str(path), **options))],
        )

    def _path(self) -> Path:
        path = Path(self.form["path"]).expanduser()
        if not self.form.fields["path"].line_edit.value.strip(". "):
            raise ValueError("Choose where to save it.")
        return path if path.suffix == ".zarr" else path.with_name(f"{path.name}.ome.zarr")
