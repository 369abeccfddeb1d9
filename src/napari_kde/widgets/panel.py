"""What every widget shares: a form, a job with progress and Cancel, results, and Copy as Python."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from napari import Viewer
from napari.layers import Layer
from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QEvent, QSize, QTimer
from qtpy.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from ..layers import provenance
from .fields import plain_label
from .form import Form
from .jobs import Runner
from .jobs import Work
from .jobs import warming
from .outputs import Outputs

# Errors whose message tells the user what to do. Any other is a fault, and shows its traceback.
EXPECTED = (ValueError, TypeError, OSError, MemoryError, ImportError)
_SETTLE_MS = 150
_MOVES = ("data", "scale", "translate", "rotate", "shear", "affine", "units")
_COMPILING = "Compiling, on first use only…"


@dataclass(frozen=True)
class Task:
    """A job, what to do with its result, and the console's lines that do the same."""

    work: Work
    done: Callable[[Any], object]
    code: Sequence[str]


def adding(call: str) -> str:
    return f"viewer.add_layer({call})"


class Panel(QScrollArea):
    """A subclass gives a `task`, and may `follow` changes with work of its own."""

    def __init__(
        self, viewer: Viewer, form: Form, warm_up: Callable[[], Any] | None = None
    ) -> None:
        super().__init__()
        self.viewer, self.form, self.outputs = viewer, form, Outputs(viewer)
        self._connections: list[tuple[Any, Callable[..., None]]] = []
        self._watched: list[Layer] = []
        self._runners: list[Runner] = []
        self.code: list[str] = []
        self._coming: list[str] = []
        self._extras: dict[Hashable, list[str]] = {}
        self._names = WeakKeyDictionary({x: provenance.literal(x) for x in viewer.layers})
        self._mentioned = ""
        self.setWidget(QWidget())
        self.setWidgetResizable(True)
        self.column = QVBoxLayout(self.widget())
        self.column.setContentsMargins(6, 6, 6, 6)
        self.column.addWidget(form)

        self.run_button, self.cancel_button, self.copy_button = self.add_buttons(
            (
                "Run",
                self.run,
                "Running again updates the result, unless you painted on it or renamed it.",
            ),
            ("Cancel", self.cancel, "Stop, and leave the viewer as it is."),
            ("Copy as Python", self.copy, "Copy the lines that repeat this in the console."),
        )
        self.bar, self.status = QProgressBar(), plain_label()
        self.column.addWidget(self.bar)
        self.column.addWidget(self.status)
        self.runner = Runner(self)
        self.runner.changed.connect(self._show_progress)
        self.runner.failed.connect(self.report)
        self._show_progress()

        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._follow)
        form.changed.connect(self._changed)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.reordered, events.renamed):
            self.listen(event, self.refresh)
        self._changed()
        self._compiling, self._warm_up = Runner(self), warm_up

    def task(self) -> Task:
        """What Run does, for the form as it is."""
        raise NotImplementedError

    def follow(self) -> None:
        """Called a moment after the form, its layers or anything passed to `soon` last changed."""

    def invalidate(self) -> None:
        """Called at once when the form or its layers change."""

    def refresh(self) -> None:
        """Called when the viewer's list of layers changes."""
        self.form.refresh()
        for layer in self.viewer.layers:  # the lines to copy follow a layer that is renamed
            now = provenance.literal(layer)
            before, self._names[layer] = self._names.get(layer, now), now
            for lines in (self.code, self._coming, *self._extras.values()):
                lines[:] = [line.replace(before, now) for line in lines]

    def run(self) -> None:
        with self.reporting():
            self.start(self.task())

    def start(self, task: Task, extends: Hashable = None) -> None:
        """Run a task. If it `extends` the last, its lines follow, replacing any under that key."""

        def done(result: Any) -> None:
            superseded, self._extras[extends] = self._extras.get(extends, []), self._coming
            kept = [line for line in self.code if extends and line not in superseded]
            self.code = [*kept, *self._coming]
            self.status.setText("")
            task.done(result)

        self._coming = list(task.code)
        self.runner.start(task.work, done)

    def cancel(self) -> None:
        if self.runner.busy:
            self.runner.cancel()
            self.status.setText("Cancelled.")

    def python(self) -> str:
        """The lines that repeat the last result, or before there is one, what Run would do."""
        return "\n".join(["import napari_kde as kde", *(self.code or self.task().code)])

    def copy(self) -> None:
        with self.reporting():
            QApplication.clipboard().setText(self.python())
            self.status.setText("Copied. Paste it into napari's console.")

    def chosen(self, name: str) -> Layer:
        """The layer in a field that needs one."""
        if (layer := self.form[name]) is None:
            raise ValueError("Open an image first: this needs an Image layer.")
        return layer

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except EXPECTED as error:
            self.report(error)

    def report(self, error: Exception) -> None:
        self.status.setText(str(error))
        if isinstance(error, EXPECTED):
            show_error(str(error))
        else:
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def mention(self, error: Exception) -> None:
        """For work that the user did not ask for by name: no notification for half-typed input."""
        if isinstance(error, EXPECTED):
            self._mentioned = str(error)
            self.status.setText(self._mentioned)
        else:
            self.report(error)

    def calm(self) -> None:
        """Take back what was mentioned, now that it no longer holds."""
        if self.status.text() == self._mentioned:
            self.status.setText("")

    def add_buttons(self, *buttons: tuple[str, Callable[[], None], str]) -> list[QPushButton]:
        """A row of (text, action, tooltip)."""
        row, made = QHBoxLayout(), []
        for text, action, tip in buttons:
            made.append(QPushButton(text, toolTip=f"<qt>{tip}</qt>"))
            made[-1].clicked.connect(action)
            row.addWidget(made[-1])
        self.column.addLayout(row)
        return made

    def side_runner(self) -> Runner:
        """A runner for work beside the main job. A change of the form drops its work too."""
        self._runners.append(Runner(self))
        self._runners[-1].failed.connect(self.mention)
        return self._runners[-1]

    def listen(self, event: Any, slot: Callable[..., None]) -> None:
        """Connect to one of napari's events until the widget is closed."""
        event.connect(slot)
        self._connections.append((event, slot))

    def soon(self) -> None:
        self._settling.start()

    @property
    def busy(self) -> bool:
        """Whether any work is under way or about to start."""
        return self._settling.isActive() or any(x.busy for x in (self.runner, *self._runners))

    def sizeHint(self) -> QSize:
        return QSize(360, self.widget().sizeHint().height() + 10)

    def minimumSizeHint(self) -> QSize:
        return QSize(max(self.widget().minimumSizeHint().width() + 16, 330), 120)

    def event(self, event: QEvent) -> bool:
        # napari closes a dock by taking the widget out of it.
        removed = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if removed or event.type() in (QEvent.Type.Close, QEvent.Type.DeferredDelete):
            self.shut()
        return bool(super().event(event))

    def shut(self) -> None:
        """Stop all work and stop listening."""
        self._settling.stop()
        for runner in (self.runner, self._compiling, *self._runners):
            runner.cancel()
        self._watch([])
        while self._connections:
            event, slot = self._connections.pop()
            event.disconnect(slot)

    def _changed(self) -> None:
        if self.runner.busy:
            self.runner.cancel()
            self.status.setText("Stopped, because its settings or its layers changed.")
        elif self.status.text() != _COMPILING:
            self.status.setText("")
        for runner in self._runners:
            runner.cancel()
        self._watch(self.form.layers())
        self.invalidate()
        self.soon()

    def _watch(self, layers: list[Layer]) -> None:
        for connect, group in (("disconnect", self._watched), ("connect", layers)):
            for layer in group:
                for name in (*_MOVES, "paint") if hasattr(layer.events, "paint") else _MOVES:
                    getattr(getattr(layer.events, name), connect)(self._changed)
        self._watched = layers

    def _follow(self) -> None:
        # Not before the widget is up: a compiler on another thread slows every call into Qt.
        warm_up, self._warm_up = self._warm_up, None
        if warm_up is not None and (compiler := warming(warm_up)).is_alive():
            self.status.setText(_COMPILING)
            self._compiling.start(lambda _: compiler.join(), self._compiled)
        try:
            self.follow()
        except EXPECTED as error:
            self.mention(error)

    def _compiled(self, _: Any) -> None:
        if self.status.text() == _COMPILING:
            self.status.setText("")

    def _show_progress(self) -> None:
        busy, share = self.runner.busy, self.runner.share
        self.cancel_button.setEnabled(busy)
        self.bar.setVisible(busy)
        self.bar.setRange(0, 1000 if share or not busy else 0)  # with no range, it only shows life
        self.bar.setValue(round(1000 * share))
