"""Block matching: for each reference patch, the most similar patches in a window around it."""

from typing import NamedTuple

import numpy as np

from ...engine import simd
from ...engine.image import Triple
from ...engine.jit import inline, kernel
from ...engine.padding import aligned_empty
from ...engine.simd import WIDTH
from .patches import tagged

MAX_CANDIDATES = 4096
STRIP = (1, 4, WIDTH)
"""The candidates that are compared at once. A window is a whole number of these along each axis."""

_STRIP_ROWS = tuple(range(0, STRIP[1] * WIDTH, WIDTH))
_STRIP_SIZE = STRIP[1] * WIDTH
# Every other patch is at least this far from the reference, which then comes first in its group.
_MIN_DISTANCE = 1e-3
# Candidates are dealt into this many buckets. It is no multiple of a strip, so that the patches
# along an edge fall into different ones.
_BUCKETS = 296
_NO_KEY = np.iinfo(np.int32).max


class Search(NamedTuple):
    """Where to look for similar patches, and how to compare them."""

    window: Triple  # the number of candidate positions along each axis
    limits: Triple  # the number of positions in the tile
    pixels: np.ndarray  # the pixels that are compared, as offsets from a patch's position
    penalty: float  # added to the distance for each squared pixel of shift within a plane
    group_size: int  # at most `_BUCKETS`, and the window's size


@kernel
def match(guide: np.ndarray, references: np.ndarray, search: Search) -> np.ndarray:
    """The group of each reference, nearest patch first.

    `guide` is (channel, z, y, x), and `references` has rows of (z, y, x). A window is centred on
    its reference, but moved inwards at the borders of the tile.
    """
    _, _, height, width = guide.shape
    offsets, rows, columns = _candidates(search.window, height, width)
    distances = aligned_empty(len(offsets))
    scratch = np.full((4, len(offsets) + _BUCKETS), _NO_KEY, np.int32)
    groups = np.empty((len(references), search.group_size), np.int32)
    guide_rows = (0, width, 2 * width, 3 * width)
    for index in range(len(references)):
        z, y, x = references[index]
        first_z = _window_start(z, search.window[0], search.limits[0])
        first_y = _window_start(y, search.window[1], search.limits[1])
        first_x = _window_start(x, search.window[2], search.limits[2])
        reference = (z * height + y) * width + x
        corner = (first_z * height + first_y) * width + first_x
        for strip in range(0, len(offsets), _STRIP_SIZE):
            dy = simd.load(rows, _STRIP_ROWS, strip) + (first_y - y)
            dx = simd.load(columns, (0,), strip) + (first_x - x)
            distance = (dy * dy + dx * dx) * search.penalty + _MIN_DISTANCE
            for pixel in search.pixels:
                difference = simd.load(guide, guide_rows, corner + offsets[strip] + pixel)
                difference -= simd.broadcast(guide, (0,), reference + pixel)
                distance += difference * difference
            simd.store(distances, _STRIP_ROWS, strip, distance)
        distances[_candidate_index(search.window, z - first_z, y - first_y, x - first_x)] = 0
        group = groups[index]
        _nearest(group, distances.view(np.int32), scratch)
        for k in range(len(group)):
            group[k] = corner + offsets[group[k]]
    return groups


@inline
def _window_start(reference: int, size: int, limit: int) -> int:
    return min(max(reference - size // 2, 0), limit - size)


@inline
def _candidate_index(window: Triple, z: int, y: int, x: int) -> int:
    """Candidates are numbered strip by strip."""
    return ((z * (window[2] // WIDTH) + x // WIDTH) * window[1] + y) * WIDTH + x % WIDTH


@inline
def _candidates(
    window: Triple, height: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each candidate's flat offset from the window's corner, and its row and column."""
    count = window[0] * window[1] * window[2]
    offsets = np.empty(count, np.int32)
    rows = aligned_empty(count)
    columns = aligned_empty(count)
    for z in range(window[0]):
        for y in range(window[1]):
            for x in range(window[2]):
                index = _candidate_index(window, z, y, x)
                offsets[index] = (z * height + y) * width + x
                rows[index] = y
                columns[index] = x
    return offsets, rows, columns


@inline
def _nearest(out: np.ndarray, distances: np.ndarray, scratch: np.ndarray) -> None:
    """Fill `out` with the indices of the least distances, in order. The distances are int32 views.

    If n buckets each hold a key below some bound, then the n least keys are all below it. So the
    buckets' minima give a bound that leaves few keys to be sorted. The first row of `scratch` holds
    `_NO_KEY` beyond the length of `distances`.
    """
    keys = scratch[0]
    minima = scratch[1, :_BUCKETS]
    for i in range(len(distances)):
        keys[i] = tagged(distances[i], i, MAX_CANDIDATES)
    for i in range(_BUCKETS):
        minima[i] = keys[i]
    for start in range(_BUCKETS, len(distances), _BUCKETS):
        dealt = keys[start:]
        for i in range(_BUCKETS):
            minima[i] = min(minima[i], dealt[i])
    bound = _bound(minima, len(out))

    # These loops count with the result of a test, since a branch would often be mispredicted.
    buckets = scratch[2]
    n_buckets = 0
    for bucket in range(_BUCKETS):
        buckets[np.uint64(n_buckets)] = bucket
        n_buckets += minima[bucket] < bound
    kept = scratch[3]
    n_kept = 0
    for start in range(0, len(distances), _BUCKETS):
        for k in range(len(out)):
            key = keys[np.uint64(start + buckets[k])]
            kept[np.uint64(n_kept)] = key
            n_kept += key < bound

    ranked = scratch[1]
    padded = kept[: n_kept + -n_kept % WIDTH]
    padded[n_kept:] = bound
    for key in kept[:n_kept]:
        ranked[_count_below(padded, key)] = key
    for k in range(len(out)):
        out[k] = ranked[k] & (MAX_CANDIDATES - 1)


@inline
def _bound(keys: np.ndarray, count: int) -> np.int32:
    """A value that exactly `count` of these distinct keys are below. It is found by bisection."""
    high = int(_NO_KEY)
    low = -high
    while True:
        middle = (low + high + 1) // 2
        below = _count_below(keys, np.int32(middle))
        if below == count:
            return np.int32(middle)
        if below < count:
            low = middle
        else:
            high = middle


@inline
def _count_below(keys: np.ndarray, bound: np.int32) -> np.int32:
    count = np.int32(0)
    for i in range(len(keys)):
        count = np.int32(count + np.int32(keys[i] < bound))
    return count
