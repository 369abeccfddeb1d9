"""The Batch widget."""

import functools
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import LineEdit
from napari import Viewer
from napari.layers import Image, Labels, Layer
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QStyle

from ..compute.engine.operation import operation_of
from ..layers.batch.reading import find_files, installed_readers
from ..layers.batch.reports import BatchReport, FileReport
from ..layers.batch.run import run_batch
from ..layers.batch.sources import Sources
from ..layers.call import Call
from ..layers.drift import correct_drift
from ..layers.recipes.extraction import EditedLayerError, example_layers, measurable
from ..layers.recipes.recipe import Recipe
from ..layers.recipes.summary import summary
from ..layers.user_warnings import collected_warnings
from .batch_fields import InputsField, PathField, ResultField
from .dock import USER_ERRORS
from .fields import LayerListField, choice_field, plain_label, with_tooltip
from .files import ask_for_file
from .form import Form, field_for
from .lineage import operations_behind
from .measure import Measure
from .panel import Panel
from .script import Script, Step
from .wording import in_words

_JSON = "Recipe (*.json)"
_RESULTS_FOLDER = "results"
_NAMES_SHOWN = 3
_CHECK_BOX_TEXTS = {
    "edits_by_hand": "leave them out",
    "automatic_values": "freeze those of the example",
    "overwrite": "replace them",
    "keep_unreliable": "keep them",
}
_MIN_LOG_HEIGHT = 110


def _own_fields(viewer: Viewer) -> dict[str, Any]:
    parameters = operation_of(Recipe.of).parameters
    folder_mode = FileDialogMode.EXISTING_DIRECTORY
    described = {
        "repeat": (ResultField(viewer), "The layer whose steps are repeated on each file."),
        "recipe_file": (PathField(FileDialogMode.EXISTING_FILE, filter=_JSON), "A saved recipe."),
        "also_keep": (
            LayerListField(viewer, (Image, Labels)),
            "Other results to write for each file. Images among them are measured too.",
        ),
        "start_from": (field_for(viewer, parameters["start"]), ""),
        "edits_by_hand": (field_for(viewer, parameters["ignore_edits"]), ""),
        "automatic_values": (field_for(viewer, parameters["freeze"]), ""),
        "inputs": (InputsField(viewer), "Where each layer that the recipe starts from is found."),
        "folder": (PathField(folder_mode), "The folder of the images."),
        "file_names": (
            LineEdit(value="*"),
            "Patterns such as *.tif, separated by semicolons. **/*.tif looks in subfolders too.",
        ),
        "leave_out": (LineEdit(), "Patterns for the names of files to leave out, such as *_mask*."),
        "results_in": (
            PathField(folder_mode),
            "The folder for the results. It is made if need be.",
        ),
    }
    readers = [("auto", None), *((name, name) for name in installed_readers())]
    described["reader"] = choice_field(readers), ""
    return {
        name: with_tooltip(field, tooltip) if tooltip else field
        for name, (field, tooltip) in described.items()
    }


def _patterns(text: str) -> list[str]:
    return [pattern.strip() for pattern in text.split(";") if pattern.strip()]


class Batch(Panel):
    """Repeats the steps behind a layer, or a saved recipe, on a folder."""

    outlasts_changes = True

    def __init__(self, napari_viewer: Viewer) -> None:
        viewer = napari_viewer
        super().__init__(viewer, Form(viewer, run_batch, _own_fields(viewer)))
        self.recipe: Recipe | None = None  # as the form has it, if it has one
        self._edited = False  # whether a layer of the chain was edited by hand
        self._all_examples_open = True
        self._reports: deque[tuple[FileReport, int]] = deque()  # from the job's thread
        self._logged: list[FileReport] = []
        self._sources: Callable[[], Sources] | None = None  # of the last run
        self._layers_shown = 0
        self._lister = self.side_runner()
        self._loader = self.side_runner()

        self.summary = plain_label()
        self.listing = plain_label()
        self.log = QListWidget(minimumHeight=_MIN_LOG_HEIGHT, wordWrap=True)
        self.log.setToolTip("Double-click a file to see it with its results.")
        self.log.itemDoubleClicked.connect(lambda item: self.show_file(self.log.row(item)))
        self.log.hide()
        self.column.insertWidget(0, self.summary)
        self.column.addWidget(self.listing)
        (self.save_button,) = self.add_buttons(
            ("Save recipe…", self.save, "Write the recipe, to use later or from the command line.")
        )
        self.column.addWidget(self.log, 10)
        self.column.addStretch(1)
        self.run_button.setToolTip("<qt>Running again continues with the files not yet done.</qt>")

        form = self.form
        for name, text in _CHECK_BOX_TEXTS.items():
            form.fields[name].text = text
        for name in ("overwrite", "edits_by_hand"):  # which are asked for anew each time
            form.fields[name].value = False
        form.fields["inputs"].value = {}  # those of the last form belonged to another recipe
        form.show_only_if("recipe_file", lambda: form["repeat"] is None)
        form.show_only_if("also_keep", lambda: form["repeat"] is not None)
        form.show_only_if("edits_by_hand", lambda: self._edited or form["edits_by_hand"])
        form.show_only_if("start_from", self._may_start_later)
        form.show_only_if("inputs", lambda: self.recipe is not None)
        form.show_only_if("keep_unreliable", self._registers)
        form.fields["repeat"].changed.connect(self._suggest_measured)
        form.fields["recipe_file"].changed.connect(self._follow_file)
        self._suggest_measured()
        self.runner.changed.connect(self._show_reports)
        self.runner.progressed.connect(self._show_reports)

    def steps(self) -> list[Step]:
        recipe = self._recipe_call()
        if not self.form["results_in"]:
            raise ValueError("Choose the folder of the images, and one for the results.")
        places, exclude = self._places()
        chosen = self.form["inputs"]
        channels = {name: x for name, x in chosen.items() if isinstance(x, int)}
        references = {name: x for name, x in chosen.items() if name not in channels}
        batch = Call.of(
            run_batch,
            recipe,
            places,
            self.form["results_in"],
            exclude=exclude or (),
            references=references or None,
            channels=channels or None,
            **self.form.options(),
        )
        return [Step(recipe, "recipe"), Step(batch, "report")]

    def run(self) -> None:
        """The recipe is made here, so that the viewer is free while the files are done."""
        if self.runner.busy:
            return
        with self.showing_errors():
            recipe = self._read_recipe()
            first, last = self.steps()
            reports: deque[tuple[FileReport, int]] = deque()
            more = {"on_file": lambda report, total: reports.append((report, total))}
            batch = Call(last.call.operation, {**last.call.arguments, **more})
            self._reports = reports
            choices = {
                name: batch.arguments.get(name) for name in ("references", "channels", "reader")
            }
            self._sources = functools.partial(Sources, recipe.document.inputs, **choices)
            self._logged = []
            self.log.clear()
            self.status.setText("Starting…")
            self.start([Step(batch)], self.finished, Script(results={first.call: recipe}))

    def finished(self, results: list[Any]) -> None:
        report: BatchReport = results[0]
        self.form.fields["overwrite"].value = False
        self._show_reports()
        skipped = _some([each.name for each in report.skipped])
        self.status.setText(f"{report} Skipped: {skipped}" if skipped else str(report))

    def cancel(self) -> None:
        if self.runner.busy:
            super().cancel()
            self.status.setText("Cancelled. What is done is kept, and Run continues from there.")

    def python(self) -> str:
        self._read_recipe()
        return Script(tuple(self.steps())).to_python()

    def save(self) -> None:
        with self.showing_errors():
            recipe = self._read_recipe()
            if path := ask_for_file(self, "Save the recipe", [_JSON]):
                recipe.save(path)
                self.status.setText(f"Saved {path}.")

    def show_file(self, row: int) -> None:
        """Add a file of the list and its results to the viewer, in place of the last shown."""
        report = self._logged[row]
        sources = self._sources
        if sources is not None:
            self._loader.start(
                lambda _: sources().with_results(report.path, report.results), self._show_layers
            )

    def refresh_layers(self) -> None:
        super().refresh_layers()
        self.schedule_update()

    def update_preview(self) -> None:
        """Show the recipe's steps and the files that it would be applied to."""
        try:
            self._read_recipe()
        except USER_ERRORS as error:
            self.summary.setText(self.message_of(error))
        self.listing.setText("")
        if self.form["folder"]:
            places, exclude = self._places()
            self._lister.start(lambda _: find_files(places, exclude), self._show_files)

    def _recipe_call(self) -> Call:
        form = self.form
        freeze = form["automatic_values"]
        if form["repeat"] is not None:
            options = {"start": form["start_from"], "ignore_edits": form["edits_by_hand"]}
            return Call.of(Recipe.of, *self._results(), freeze=freeze, **options)
        if not form["recipe_file"]:
            raise ValueError(
                "Open an image, work on it, and choose the result to repeat. Or choose a saved "
                "recipe."
            )
        return Call.of(Recipe.frozen, Call.of(Recipe.load, form["recipe_file"]), freeze)

    def _results(self) -> list[Layer]:
        chosen = self.form["repeat"]
        return [] if chosen is None else list(dict.fromkeys([chosen, *self.form["also_keep"]]))

    def _read_recipe(self) -> Recipe:
        """Make the recipe from the layers as they are now, and fit the form to it."""
        self.recipe = None
        self._edited = False
        try:
            with collected_warnings():  # the summary says the same
                recipe: Recipe = self._recipe_call().run()
            self.recipe = recipe
            self._follow_recipe(recipe)
        except EditedLayerError:
            self._edited = True
            raise
        finally:
            self.save_button.setEnabled(self.recipe is not None)
            self.form.follow_layers()
        return recipe

    def _follow_recipe(self, recipe: Recipe) -> None:
        self.summary.setText(summary(recipe.document, in_words))
        examples = example_layers(self._results(), self.form["start_from"], self.viewer.layers)
        self._all_examples_open = len(examples) == len(recipe.inputs)
        self.form.fields["inputs"].show_inputs(recipe.document.inputs, examples)
        example = examples.get(recipe.inputs[0])
        if example is not None and example.source.path and not self.runner.busy:
            path = Path(example.source.path)
            self.form.prefill("folder", str(path.parent), "")
            self.form.prefill("file_names", f"*{path.suffix}", "*")
        if self.form["folder"]:
            self.form.prefill("results_in", os.path.join(self.form["folder"], _RESULTS_FOLDER), "")

    def _suggest_measured(self) -> None:
        """Keep the images that the Measure widget has for these labels, to get the same table."""
        labels = self.form["repeat"]
        panels = [x for x in self.viewer.window.dock_widgets.values() if isinstance(x, Measure)]
        images = [
            x for each in panels if each.form["labels"] is labels for x in each.form["images"]
        ]
        self.form.prefill("also_keep", [x for x in images if measurable(x, labels)], [])

    def _follow_file(self) -> None:
        try:
            frozen = Recipe.load(self.form["recipe_file"]).document.freeze
        except USER_ERRORS:  # it is half typed, or the summary says what is wrong
            return
        self.form.fields["automatic_values"].value = frozen

    def _may_start_later(self) -> bool:
        wanted = self._edited or not self._all_examples_open or self.form["start_from"] is not None
        return wanted and self.form["repeat"] is not None

    def _registers(self) -> bool:
        steps = self.recipe.document.steps if self.recipe else []
        return any(step.operation == "register" for step in steps)

    def _places(self) -> tuple[list[str], list[str]]:
        """The patterns of the files, and of those to leave out."""
        if not self.form["folder"]:
            raise ValueError("Choose the folder of the images.")
        patterns = _patterns(self.form["file_names"]) or ["*"]
        places = [os.path.join(self.form["folder"], pattern) for pattern in patterns]
        return places, _patterns(self.form["leave_out"])

    def _show_files(self, files: list[Path]) -> None:
        count = f"{len(files):,} file" + ("" if len(files) == 1 else "s")
        names = _some([file.name for file in files])
        self.listing.setText(f"{count}: {names}" if files else "No image files match.")

    def _show_layers(self, layers: list[Layer]) -> None:
        for number in range(self._layers_shown):
            self.outputs.remove(("file", number))
        self._layers_shown = len(layers)
        for layer in self.viewer.layers:
            layer.visible = False
        steady = [x for x in layers if correct_drift.__name__ in operations_behind(x)]
        for number, layer in enumerate(layers):
            # The raw frames would drift on around the edges of the steady ones.
            layer.visible = layer in (steady or layers)
            self.outputs.show(("file", number), None, layer)

    def _show_reports(self) -> None:
        self.form.setEnabled(not self.runner.busy)
        self.run_button.setEnabled(not self.runner.busy)
        while self._reports:
            report, total = self._reports.popleft()
            item = QListWidgetItem(str(report))
            if report.notes:
                icons = QStyle.StandardPixmap
                skipped = report.status == "skipped"
                kind = icons.SP_MessageBoxCritical if skipped else icons.SP_MessageBoxWarning
                item.setIcon(self.style().standardIcon(kind))
            self._logged.append(report)
            self.log.addItem(item)
            self.log.show()
            self.log.scrollToBottom()
            if self.runner.busy:
                self.status.setText(f"{self.log.count():,} of {total:,} files.")


def _some(names: list[str]) -> str:
    """The first few names."""
    shown = ", ".join(names[:_NAMES_SHOWN])
    return f"{shown}, …" if len(names) > _NAMES_SHOWN else shown
