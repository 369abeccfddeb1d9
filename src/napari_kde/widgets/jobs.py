"""The job runner: work off the Qt thread, with progress, that can be dropped at any time."""

import functools
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

from qtpy.compat import isalive
from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

from ..compute.engine.threads import single_threaded
from ..layers.gc_guard import GUARD

Work: TypeAlias = Callable[[Callable[[float], None]], Any]
"""A function of a progress callback."""

_POLL_MS = 5
# Each repaint of the window competes with the job, so its progress is shown less often.
_PROGRESS_MS = 200


class Cancelled(Exception):
    """Raised from a job's progress callback, to end the job."""


class _Job(threading.Thread):
    """It calls nothing of Qt's, so it may outlive its runner. It then ends at its next progress."""

    def __init__(self, work: Work, on_done: Callable[[Any], object], runner: QObject) -> None:
        super().__init__(name="napari-kde job", daemon=True)
        self._work = work
        self._runner = weakref.ref(runner)
        self.on_done = on_done
        self.wanted = True
        self.fraction = 0.0
        self.start_time = time.monotonic()
        self.result: Any = None
        self.error: Exception | None = None

    def run(self) -> None:
        with GUARD.background_thread():
            try:
                self.result = self._work(self._report)
            except Exception as error:
                self.error = error if self.wanted else None

    def _report(self, fraction: float) -> None:
        runner = self._runner()
        if not self.wanted or runner is None or not isalive(runner):
            raise Cancelled
        self.fraction = max(fraction, self.fraction)


class Runner(QObject):
    """Runs one job at a time. Starting another drops the last, whose result never arrives."""

    changed = Signal()  # a job has started or ended
    progressed = Signal()
    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: _Job | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._progress_timer = QTimer(self)
        self._progress_timer.timeout.connect(self.progressed)
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def fraction(self) -> float:
        """How much of the job is done."""
        return self._job.fraction if self._job else 0.0

    @property
    def seconds(self) -> float:
        """How long the job has been running."""
        return time.monotonic() - self._job.start_time if self._job else 0.0

    def start(self, work: Work, on_done: Callable[[Any], object]) -> None:
        """Run `work(progress)` on another thread, and then `on_done(result)` on this one."""
        self._drop()
        self._job = _Job(work, on_done, self)
        self._job.start()
        self._timer.start(_POLL_MS)
        self._progress_timer.start(_PROGRESS_MS)
        self.changed.emit()

    def cancel(self) -> None:
        self._drop()
        self.changed.emit()

    def _drop(self) -> None:
        if self._job:
            self._job.wanted = False
        self._job = None
        self._timer.stop()
        self._progress_timer.stop()

    def _poll(self) -> None:
        job = self._job
        if job is None or job.is_alive():
            GUARD.collect()
            return
        self.cancel()
        try:
            if job.error is not None:
                raise job.error
            job.on_done(job.result)
        except Exception as error:
            self.failed.emit(error)


@functools.cache
def compiler_thread(warm_up: Callable[[], object]) -> threading.Thread:
    """The thread that calls a warm-up function, once in a process, to compile its kernels."""

    def run() -> None:
        # Without the pool, which refuses work if Python exits meanwhile.
        with GUARD.background_thread(), single_threaded():
            warm_up()

    thread = threading.Thread(target=run, name="napari-kde compiler", daemon=True)
    thread.start()
    return thread
