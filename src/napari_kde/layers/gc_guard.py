"""Keep garbage collection on the Qt thread while jobs run.

Garbage holds Qt objects, such as a plot's old curves. Python collects on whichever thread happens
to allocate, and destroying those objects on any but the Qt thread can deadlock.
"""

import contextlib
import gc
import threading
import time
from collections.abc import Iterator

from .switching import switch_interval

# The Qt thread waits this long for the interpreter at each call into Qt. Python's default of 5 ms,
# times the thousands of calls in a repaint, would freeze the window while a kernel compiles.
_SWITCH_SECONDS = 2e-4
# After a collection, the next waits this many times as long as that one took.
_PAUSE_RATIO = 10


class _Guard:
    """The interpreter's settings while at least one job runs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._was_collecting = True
        self._next_collection = 0.0

    @contextlib.contextmanager
    def background_thread(self) -> Iterator[None]:
        """Around a job: yield the interpreter often, and leave garbage to `collect`."""
        with self._lock:
            if self._jobs == 0:
                self._take_over()
            self._jobs += 1
        try:
            with switch_interval(_SWITCH_SECONDS):
                yield
        finally:
            with self._lock:
                self._jobs -= 1
                if self._jobs == 0:
                    self._hand_back()

    def collect(self) -> None:
        """On the Qt thread, collect all the garbage that running jobs have made, if it is due."""
        if self._jobs and time.monotonic() >= self._next_collection:
            start = time.thread_time()
            gc.collect()
            self._next_collection = time.monotonic() + _PAUSE_RATIO * (time.thread_time() - start)

    def _take_over(self) -> None:
        self._was_collecting = gc.isenabled()
        gc.disable()
        gc.freeze()  # a full collection then skips napari's older objects, and is quick

    def _hand_back(self) -> None:
        gc.unfreeze()
        if self._was_collecting:
            gc.enable()


GUARD = _Guard()
