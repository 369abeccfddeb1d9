"""Timing side by side, peak memory, and tables."""

import time
import tracemalloc

import numpy as np


def race(*calls, rounds=7):
    """Each call's median seconds. They take turns, so that a busy moment slows all alike."""
    seconds = np.empty((rounds + 1, len(calls)))
    for turn, k in np.ndindex(seconds.shape):
        start = time.perf_counter()
        calls[k]()
        seconds[turn, k] = time.perf_counter() - start
    return np.median(seconds[1:], axis=0)


def peak_bytes(call):
    """The most that the call has allocated at one time."""
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def against(name, ours, rival_name, rival, rounds=7):
    """A row under `header("", "napari-kde", "Rival", "Its time", "Ratio")`."""
    own, theirs = race(ours, rival, rounds=rounds)
    row(name, f"{own * 1e3:,.1f} ms", rival_name, f"{theirs * 1e3:,.1f} ms", f"{theirs / own:.1f}")
