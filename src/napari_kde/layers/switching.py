"""How long a thread may keep the interpreter while another waits. Python's default is 5 ms."""

import contextlib
import sys
import threading
from collections.abc import Iterator

_lock = threading.Lock()
# In seconds. While any is asked for, the first is the one to go back to.
_intervals: list[float] = []


@contextlib.contextmanager
def switch_interval(seconds: float) -> Iterator[None]:
    """At most this interval, in the whole process. Such contexts may overlap, on any threads."""
    with _lock:
        if not _intervals:
            _intervals.append(sys.getswitchinterval())
        _intervals.append(seconds)
        sys.setswitchinterval(min(_intervals))
    try:
        yield
    finally:
        with _lock:
            del _intervals[_intervals.index(seconds, 1)]
            sys.setswitchinterval(min(_intervals))
            if len(_intervals) == 1:
                _intervals.clear()
