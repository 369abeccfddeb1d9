"""What every widget shares: a form, Run with progress and Cancel, results, and Copy as Python."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QCheckBox, QProgressBar

from ..compute.engine.options import Options
from ..layers.operation import settings
from .axes import AxisQuestion
from .changes import LayerWatcher
from .dock import USER_ERRORS, Dock, button, row_of
from .form import Form
from .jobs import Runner, compiler_thread
from .outputs import Outputs
from .script import Results, Script, Step

_DEBOUNCE_MS = 150
# During a drag, the interval at which the panel looks whether the last update has finished.
_DRAG_POLL_MS = 5
_PROGRESS_STEPS = 1000
_COMPILING = "Compiling, on first use only…"
_FREEZE_HELP = (
    "<qt>Write out this image's automatic values, so that the lines treat every image alike. "
    "Otherwise they are worked out again for each.</qt>"
)


class Panel(Dock):
    """A subclass says what Run does in `steps`, and may override the hooks below it."""

    # Whether a wrong guess about an axis would change a count, a transform or a file.
    asks_about_axes = False
    # Whether its job has taken all that it needs, and so goes on whatever happens to the layers.
    outlasts_changes = False

    def __init__(self, viewer: Viewer, form: Form) -> None:
        super().__init__()
        self.viewer = viewer
        self.form = form
        self.outputs = Outputs(viewer)
        self.script = Script()  # what made the last result
        self.resolved: Options | None = None  # the form's options, with the automatic ones

        self.column.addWidget(form)
        self._fill_footer()

        self.runner = Runner(self)
        self.runner.changed.connect(self._show_state)
        self.runner.progressed.connect(self._show_progress)
        self.runner.failed.connect(self.show_error)
        self._show_state()
        self._side_runners: list[Runner] = []
        self._resolver = self.side_runner()
        self._compiler = Runner(self)
        self._warm_up = form.operation.warm_up

        self._watcher = LayerWatcher(viewer, self)
        self._watcher.changed.connect(self._inputs_changed)
        self._watcher.watch(form.layers())
        form.changed.connect(self._form_changed)
        events = viewer.layers.events
        self.listen(self.refresh_layers, events.inserted, events.reordered, events.renamed)
        self.listen(self._layer_removed, events.removed)
        self._debounce = QTimer(self, singleShot=True)
        self._debounce.timeout.connect(self._update)
        self._postponed_change = QTimer(self, singleShot=True, interval=_DRAG_POLL_MS)
        self._postponed_change.timeout.connect(self._form_changed)
        self.schedule_update()

    def steps(self) -> list[Step]:
        """What Run does, for the form as it is."""
        raise NotImplementedError

    def finished(self, results: list[Any]) -> None:
        """Called with the result of each of those steps, once their layers are in the viewer."""

    def automatic_data(self) -> Sequence[Any] | None:
        """The data from which the form's function finds automatic values to show, if it does."""
        return None

    def update_preview(self) -> None:
        """Called shortly after any change or `schedule_update`, once `resolved` is up to date."""

    def settings_changed(self) -> None:
        """Called at once when the form, or a layer that it names, changes."""

    def discard_result(self) -> None:
        """Called at once when the last result no longer belongs to the form's layers."""
        self.script = Script()

    def refresh_layers(self) -> None:
        """Called when the viewer's list of layers changes."""
        self.form.refresh()

    def run(self) -> None:
        """Run from the layers as they are now. Nothing that was worked out before is reused."""
        with self.showing_errors():
            if self.ask_about_axes():
                return
            self._watcher.watch(self.form.layers())
            self.start(self.steps(), self._finished_run, Script())

    def ask_about_axes(self) -> bool:
        """Ask about a guessed axis, if one matters. The answer runs the panel again."""
        for field in self.form.axes_fields if self.asks_about_axes else ():
            if field.doubtful:
                self.question.ask(field.source.value, field.doubtful[-1])
                return True
        return False

    def start(
        self,
        steps: Sequence[Step],
        on_done: Callable[[list[Any]], object] | None = None,
        base: Script | None = None,
    ) -> None:
        """Run steps after those of `base`, by default the last script, and show their layers."""
        base = base or self.script

        def done(results: Results) -> None:
            self.script = base.followed_by(steps, results)
            self.status.setText("")
            shown = [self.show_output(step, results[step.call]) for step in steps]
            if on_done:
                on_done(shown)

        self.runner.start(functools.partial(base.run, steps), done)

    def show_output(self, step: Step, result: Any) -> Any:
        """Add a step's layers to the viewer. Returns the result as the viewer has it."""
        if step.role and isinstance(result, tuple):
            roles = [(step.role, number) for number in range(len(result))]
            return [
                self.outputs.show(r, step.source, x) for r, x in zip(roles, result, strict=True)
            ]
        if step.role:
            return self.outputs.show(step.role, step.source, result, step.stands_in)
        return result

    def cancel(self) -> None:
        if self.runner.busy:
            self.runner.cancel()
            self.status.setText("Cancelled.")

    def reset(self) -> None:
        for form in self.findChildren(Form):
            form.reset()

    def message_of(self, error: Exception) -> str:
        message = str(error)
        for form in self.findChildren(Form):
            message = form.in_own_words(message)
        return message

    def python(self) -> str:
        """The lines that repeat the last result, or before there is one, what Run would do."""
        script = self.script
        if not script.steps:
            steps = tuple(self.steps())
            shown = [step.call for step in steps if step.call.operation is self.form.operation]
            options = self.form.operation.options
            values = {name: x for name, x in (self.resolved or {}).items() if name in options}
            script = Script(steps, automatic=dict.fromkeys(shown, values))
        return script.to_python(self.freeze.isChecked())

    def copy(self) -> None:
        with self.showing_errors():
            QApplication.clipboard().setText(self.python())
            self.freeze.setVisible(bool(self.resolved) or any(self.script.automatic.values()))
            self.status.setText("Copied. Paste it into napari's console.")

    def required_layer(self, name: str) -> Layer:
        """The layer in a field that needs one."""
        if self.form[name] is None:
            raise ValueError("Open an image first: this needs an Image layer.")
        return self.form[name]

    def side_runner(self) -> Runner:
        """A runner for work beside the main job. A change of the form drops its work too."""
        runner = Runner(self)
        runner.failed.connect(self.show_inline_error)
        self._side_runners.append(runner)
        return runner

    def schedule_update(self) -> None:
        self._debounce.start(0 if self.form.dragging else _DEBOUNCE_MS)

    @property
    def busy(self) -> bool:
        """Whether any work is under way or about to start."""
        return self._updating or self._watcher.busy or self._postponed_change.isActive()

    @property
    def _updating(self) -> bool:
        running = any(runner.busy for runner in (self.runner, *self._side_runners))
        return running or self._debounce.isActive()

    def teardown(self) -> None:
        super().teardown()
        self._debounce.stop()
        self._postponed_change.stop()
        self._watcher.watch([])
        for runner in (self.runner, self._compiler, *self._side_runners):
            runner.cancel()

    def _fill_footer(self) -> None:
        self.question = AxisQuestion()
        self.question.answered.connect(self.run)
        self.bar = QProgressBar(maximum=_PROGRESS_STEPS)
        self.run_button = button(
            "Run", self.run, "Running again updates the result, unless you changed or renamed it."
        )
        self.cancel_button = button("Cancel", self.cancel, "Stop, and leave the viewer as it is.")
        reset_button = button("Reset", self.reset, "Return every option to its default.")
        self.copy_button = button(
            "Copy as Python", self.copy, "Copy the lines that repeat this in the console."
        )
        self.freeze = QCheckBox("Copy the automatic values too", toolTip=_FREEZE_HELP)
        self.freeze.clicked.connect(self.copy)
        self.footer.addWidget(self.freeze)
        self.footer.addWidget(self.question)
        self.footer.addWidget(self.bar)
        self.footer.addLayout(
            row_of(self.run_button, self.cancel_button, reset_button, self.copy_button)
        )
        self.freeze.hide()  # until something is copied
        self.question.withdraw()

    def _finished_run(self, results: list[Any]) -> None:
        self.finished(results)
        if self.resolved is not None:  # the data may have been edited with no event to say so
            self.resolved = None
            self.schedule_update()

    def _layer_removed(self, event: Any) -> None:
        self.script = self.script.without(event.value)
        self.outputs.layer_removed(event.value)
        self.refresh_layers()

    def _form_changed(self) -> None:
        if self.form.dragging and self._updating:
            self._postponed_change.start()  # each update is left to finish, so that it shows
        elif self.form.layers() == self._watcher.layers:
            self._invalidate("The settings have changed since the last run.")
        else:
            self._inputs_changed("")

    def _inputs_changed(self, notice: str = "Its layers have changed since the last run.") -> None:
        self._watcher.watch(self.form.layers())
        self.form.follow_layers()
        self._invalidate(notice)
        self.discard_result()

    def _invalidate(self, notice: str) -> None:
        """Drop all work under way, and say so, or say that the last result is out of date."""
        if self.outlasts_changes:
            self.schedule_update()
            return
        if self.runner.busy:
            self.status.setText("Stopped, because its settings or its layers changed.")
        elif self.status.text() not in (_COMPILING, notice):
            self.status.setText(notice if self.script.steps else "")
        for runner in (self.runner, *self._side_runners):
            runner.cancel()
        self.resolved = None
        self.question.withdraw()
        self.settings_changed()
        self.schedule_update()

    def _update(self) -> None:
        self._start_compiling()
        try:
            data = self.automatic_data() if self.form.layers() else None
            if data is None or self.resolved is not None:
                self.update_preview()
            elif not self._resolver.busy:
                function = self.form.operation
                options = self.form.options()
                self._resolver.start(
                    lambda progress: settings(function, *data, **options, progress=progress),
                    self._show_resolved,
                )
        except USER_ERRORS as error:
            self.show_inline_error(error)

    def _show_resolved(self, resolved: Options) -> None:
        self.resolved = resolved
        self.form.suggest(resolved)
        self.clear_inline_error()
        self._update()

    def _start_compiling(self) -> None:
        """Not in the constructor: a compiler on another thread slows every call into Qt."""
        if self._warm_up is not None:
            thread = compiler_thread(self._warm_up)
            self._warm_up = None
            if thread.is_alive():
                self.status.setText(_COMPILING)
                self._compiler.start(lambda _: thread.join(), self._compiled)

    def _compiled(self, _: Any) -> None:
        if self.status.text() == _COMPILING:
            self.status.setText("")

    def _show_state(self) -> None:
        """The bar waits for the first report, so that a quick job does not make it flash."""
        self.cancel_button.setEnabled(self.runner.busy)
        self.bar.hide()

    def _show_progress(self) -> None:
        """Until the job reports, the bar counts seconds.

        Qt's animated bar would redraw the whole window all the time. Without a graphics card, as
        on a remote desktop, that takes a core from the job.
        """
        self.bar.setFormat("%p%" if self.runner.fraction else f"{int(self.runner.seconds)} s")
        self.bar.setValue(round(_PROGRESS_STEPS * self.runner.fraction))
        self.bar.show()
