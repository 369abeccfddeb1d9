"""The one job runner: work off the main thread, with progress, that can be dropped at any time."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

Work = Callable[[Callable[[float], None]], Any]

_POLL_MS = 25


class Cancelled(Exception):
    """Raised from a job's progress callback, to end it."""


class _Job(threading.Thread):
    """It touches nothing of Qt's, so it may safely outlive its widget."""

    def __init__(self, work: Work) -> None:
        super().__init__(name="napari-kde job", daemon=True)
        self.work, self.share, self.wanted = work, 0.0, True
        self.result: Any = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self.result = self.work(self._report)
        except Exception as error:
            self.error = error if self.wanted else None

    def _report(self, share: float) -> None:
        if not self.wanted:
            raise Cancelled
        self.share = max(share, self.share)


class Runner(QObject):
    """Runs one job at a time. Starting another drops the last, and its answer is never delivered."""

    changed = Signal()
    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._current: list[tuple[_Job, Callable[[Any], None]]] = []
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self.destroyed.connect(functools.partial(_drop, self._current))
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return bool(self._current)

    @property
    def share(self) -> float:
        return self._current[0][0].share if self._current else 0.0

    def start(self, work: Work, done: Callable[[Any], None]) -> None:
        """Run `work(progress)` on a thread, then `done(result)` on this one."""
        _drop(self._current)
        job = _Job(work)
        self._current.append((job, done))
        job.start()
        self._timer.start(_POLL_MS)
        self.changed.emit()

    def cancel(self) -> None:
        _drop(self._current)
        self._timer.stop()
        self.changed.emit()

    def _poll(self) -> None:
        if not self._current or self._current[0][0].is_alive():
            self.changed.emit()
            return
        job, done = self._current[0]
        self.cancel()
        try:
            if job.error is not None:
                raise job.error
            done(job.result)
        except Exception as error:
            self.failed.emit(error)


def _drop(current: list[tuple[_Job, Callable[[Any], None]]], *_: Any) -> None:
    for job, _done in current:
        job.wanted = False
    current.clear()


@functools.cache
def warming(function: Callable[[], Any]) -> threading.Thread:
    """The thread that calls a function, once in a process, so that its kernels get compiled."""
    thread = threading.Thread(target=function, name="napari-kde compiler", daemon=True)
    thread.start()
    return thread
