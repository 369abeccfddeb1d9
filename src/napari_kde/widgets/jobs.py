"""The one job runner: work off the main thread, with progress, that can be dropped at any time."""

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

from qtpy.compat import isalive
from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

from ..compute.engine.threads import single_threaded
from .gc_guard import background_thread_guard
from .gc_guard import collect

Work = Callable[[Callable[[float], None]], Any]

_POLL_MS = 25


class Cancelled(Exception):
    """Raised from a job's progress callback, to end it."""


class _Job(threading.Thread):
    """It calls nothing of Qt's, so it may outlive its runner. It then ends at its next report."""

    def __init__(self, work: Work, done: Callable[[Any], object], runner: QObject) -> None:
        super().__init__(name="napari-kde job", daemon=True)
        self.work, self.done, self.runner = work, done, weakref.ref(runner)
        self.share, self.wanted = 0.0, True
        self.result: Any = None
        self.error: Exception | None = None

    @background_thread_guard()
    def run(self) -> None:
        try:
            self.result = self.work(self._report)
        except Exception as error:
            self.error = error if self.wanted else None

    def _report(self, share: float) -> None:
        runner = self.runner()
        if not self.wanted or runner is None or not isalive(runner):
            raise Cancelled
        self.share = max(share, self.share)


class Runner(QObject):
    """Runs one job at a time. Starting another drops the last, whose answer never arrives."""

    changed = Signal()
    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: _Job | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def share(self) -> float:
        return self._job.share if self._job else 0.0

    def start(self, work: Work, done: Callable[[Any], object]) -> None:
        """Run `work(progress)` on a thread, then `done(result)` on this one."""
        self._drop()
        self._job = _Job(work, done, self)
        self._job.start()
        self._timer.start(_POLL_MS)
        self.changed.emit()

    def cancel(self) -> None:
        self._drop()
        self.changed.emit()

    def _drop(self) -> None:
        if self._job:
            self._job.wanted = False
        self._job = None
        self._timer.stop()

    def _poll(self) -> None:
        job = self._job
        if job is None or job.is_alive():
            collect()
            self.changed.emit()
            return
        self.cancel()
        try:
            if job.error is not None:
                raise job.error
            job.done(job.result)
        except Exception as error:
            self.failed.emit(error)


@functools.cache
def warming(function: Callable[[], Any]) -> threading.Thread:
    """The thread that calls a function, once in a process, so that its kernels get compiled."""
    # Serially, since the pool refuses work if Python exits meanwhile.
    work = background_thread_guard()(single_threaded()(function))
    thread = threading.Thread(target=work, name="napari-kde compiler", daemon=True)
    thread.start()
    return thread
