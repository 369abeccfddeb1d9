"""What a thread must not do to the window while it runs."""

import contextlib
import gc
import sys
import threading
from collections.abc import Iterator

# The window waits this long for the interpreter at each call into Qt. Python's own 5 ms, times the
# thousands of calls in a repaint, would freeze it while a kernel compiles.
_SWITCH_SECONDS = 2e-4

_lock = threading.Lock()
# One entry for each thread at work: how things were before the first of them began.
_before: list[tuple[bool, float]] = []


@contextlib.contextmanager
def background_thread_guard() -> Iterator[None]:
    """Yield the interpreter often, and leave garbage to `collect`.

    Garbage holds Qt objects, such as a plot's old curves. The collector runs on whichever thread
    allocates, and destroying them on any but the main one can deadlock.
    """
    with _lock:
        _before.append(_before[0] if _before else (gc.isenabled(), sys.getswitchinterval()))
        gc.disable()
        sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        with _lock:
            collecting, interval = _before.pop()
            if not _before:
                sys.setswitchinterval(interval)
                if collecting:
                    gc.enable()


def collect() -> None:
    """On the main thread, collect the young garbage that is due while others are at work."""
    if _before and gc.get_count()[0] > gc.get_threshold()[0]:
        gc.collect(1)
