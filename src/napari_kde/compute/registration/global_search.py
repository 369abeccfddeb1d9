"""The exhaustive search: every orientation at every shift, scored on a few coarse samples."""

import math

import numpy as np

from ..engine.jit import inline, kernel
from ..engine.progress import Progress
from ..engine.threads import parallel_map
from . import matrices
from .pyramid import Grid
from .sampled_metric import SampledMetric

# The most bins: one for each byte of a tally. As a bin's index, it means missing.
_BINS = 8
_MAX_BYTE = 255
# Look-ups that one search may make, by dimension. Beyond them, shifts are tried further apart.
_MAX_LOOKUPS = {2: 3e9, 3: 4e8}
_LOOKUPS_PER_TASK = 3e7
_MIN_TASKS = 4
# At least this many peaks are kept for each orientation.
_MIN_PEAKS = 2
# How far beyond the other image the samples' centre may lie, as a fraction of their radius.
_OVERHANG = 0.3


def search(
    metric: SampledMetric, orientations: np.ndarray, count: int, fraction: float, progress: Progress
) -> np.ndarray:
    """The `count` most promising matrices that have one of these linear parts, best first.

    The search makes this `fraction` of the usual look-ups, by trying shifts further apart.
    """
    grid = metric.other
    if not len(metric.points) or np.isnan(grid.values).all():  # a mask left next to nothing
        return np.empty((0, 4, 4))
    bins = min(metric.max_bins, _BINS)
    order, runs = _runs_of_bins(_to_bins(metric.values, bins))
    to_indices = grid.from_world[:3, :3] @ orientations
    overhang = np.minimum(_OVERHANG * metric.radius / grid.pixel_size, grid.shape // 2).astype(int)
    # Each sample's offset from the centre, in the other image's indices. A longer one than
    # `max_offset` misses that image from anywhere.
    offsets = (metric.radius * to_indices).astype(np.float32) @ metric.points[order, :3].T.astype(
        np.float32
    )
    max_offset = (grid.shape + overhang).astype(np.float32)[:, None]
    offsets = np.rint(offsets.clip(-max_offset, max_offset)).astype(np.int32)
    margin = np.abs(offsets).max(axis=(0, 2)) + overhang
    table = _padded_tallies(grid, bins, margin)

    # The centre tries a lattice of positions, which passes through the one that puts the two
    # images' contents on each other.
    extent = grid.shape + 2 * overhang
    stride = _shift_stride(metric, len(orientations), extent, fraction)
    counts = np.maximum(extent // stride, 1)
    shifts = np.indices(counts.tolist()).reshape(3, -1).T * stride
    anchors = _centered_positions(metric, to_indices)
    slack = extent - (counts - 1) * stride
    origins = np.minimum((anchors + overhang) % stride, slack - 1) - overhang

    strides = np.array(table.strides) // table.itemsize
    starts = np.einsum("oas,a->os", offsets, strides) + ((origins + margin) @ strides)[:, None]
    jumps = shifts @ strides
    peak_count = max(_MIN_PEAKS, math.ceil(count / len(orientations)))
    n = np.arange(len(order) + 1)
    n_log_n = n * np.log(n.clip(1))

    def find_peaks(some: np.ndarray) -> np.ndarray:
        return _peaks(table.ravel(), some, jumps, runs, n_log_n, tuple(counts), peak_count)

    tasks = min(len(starts), int(max(_MIN_TASKS, starts.size * len(jumps) / _LOOKUPS_PER_TASK)))
    peaks = np.concatenate(parallel_map(find_peaks, np.array_split(starts, tasks), progress))
    best = np.argsort(-peaks[..., 0], None, kind="stable")[:count]
    chosen, rank = np.unravel_index(best, peaks.shape[:2])
    positions = origins[chosen] + shifts[peaks[chosen, rank, 1].astype(int)]
    center = metric.to_world[:3, 3]
    ends = zip(orientations[chosen], matrices.map_points(grid.to_world, positions), strict=True)
    return np.array([matrices.affine(linear, end - linear @ center) for linear, end in ends])


def _to_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """The bin of each value from 0 to 1. NaN gets the bin that means missing."""
    return np.where(np.isnan(values), _BINS, np.minimum(values * bins, bins - 1)).astype(int)


def _padded_tallies(grid: Grid, bins: int, margin: np.ndarray) -> np.ndarray:
    """For each pixel, a histogram of it alone: eight counts of one byte. A sum of them is one too.

    The margin has the background's value.
    """
    of_bin = np.array([*(1 << 8 * k for k in range(_BINS)), 0], np.uint64)
    background = of_bin[_to_bins(np.array(grid.background), bins)]
    table = np.full(grid.shape + 2 * margin, background)
    table[*map(slice, margin, margin + grid.shape)] = of_bin[_to_bins(grid.values, bins)]
    return table


def _runs_of_bins(bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts samples by their bins, and where each bin starts in it."""
    order = np.argsort(bins, kind="stable")
    return order, np.searchsorted(bins[order], np.arange(_BINS + 1))


def _shift_stride(
    metric: SampledMetric, orientations: int, extent: np.ndarray, fraction: float
) -> np.ndarray:
    """Pixels between the shifts that are tried: one sample spacing, if that is affordable."""
    pixel_size = metric.other.pixel_size
    stride = np.maximum(np.rint(metric.sample_spacing / pixel_size), 1).astype(int)
    max_lookups = _MAX_LOOKUPS[2 if len(metric.other.values) == 1 else 3]
    affordable = max_lookups / orientations / max(len(metric.points), 1)
    max_shifts = fraction * min(affordable, np.prod(extent // stride + 1.0))
    while np.prod(extent // stride + 1.0) > max_shifts:
        if np.all(stride >= extent):
            break
        stride[np.argmin(np.where(stride < extent, stride * pixel_size, np.inf))] += 1
    return stride


def _centered_positions(metric: SampledMetric, to_indices: np.ndarray) -> np.ndarray:
    """For each orientation, where the samples' centre lies if the two foregrounds' centres meet."""
    own = _foreground_center(metric.points[:, :3], metric.values) * metric.radius
    known = np.argwhere(~np.isnan(metric.other.values))
    other = _foreground_center(known, metric.other.values[*known.T])
    return np.rint(other - to_indices @ own).astype(int)


def _foreground_center(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The centre of whatever differs from the commonest value, which is usually background."""
    commonest = (np.argmax(np.bincount(_to_bins(values, _BINS))) + 0.5) / _BINS
    weights = np.where(np.abs(values - commonest) > 1 / _BINS, 1, 1e-9)
    return np.average(points, axis=0, weights=weights)


@inline
def _add_bytes(counts: np.ndarray, tally: np.uint64) -> None:
    for column in range(_BINS):
        counts[column] += (tally >> np.uint64(8 * column)) & np.uint64(255)


@inline
def _count_row(
    table: np.ndarray, starts: np.ndarray, jumps: tuple[int, int, int, int], counts: np.ndarray
) -> None:
    """At each of four jumps, the other image's histogram under some samples.

    The four sums stay in registers, and share the load of each sample's start.
    """
    counts[:] = 0
    for first in range(0, len(starts), _MAX_BYTE):
        a = b = c = d = np.uint64(0)
        for start in starts[first : first + _MAX_BYTE]:
            a += table[np.uint64(start + jumps[0])]
            b += table[np.uint64(start + jumps[1])]
            c += table[np.uint64(start + jumps[2])]
            d += table[np.uint64(start + jumps[3])]
        for k, tally in enumerate((a, b, c, d)):
            _add_bytes(counts[k], tally)


@inline
def _score_shifts(
    table: np.ndarray,
    starts: np.ndarray,
    jumps: np.ndarray,
    runs: np.ndarray,
    n_log_n: np.ndarray,
    scores: np.ndarray,
) -> None:
    """For each jump, the information times the number of samples that overlap."""
    of_row = np.empty((4, _BINS), np.uint64)
    of_columns = np.empty((4, _BINS), np.uint64)
    last = len(jumps) - 1
    scores[:] = 0
    for shift in range(0, len(jumps), 4):
        four = (
            jumps[shift],
            jumps[min(shift + 1, last)],
            jumps[min(shift + 2, last)],
            jumps[min(shift + 3, last)],
        )
        of_columns[:] = 0
        for row in range(_BINS):
            if runs[row] < runs[row + 1]:
                _count_row(table, starts[runs[row] : runs[row + 1]], four, of_row)
                for k in range(4):
                    scores[shift + k] -= _total_entropy(of_row[k], n_log_n)
                    for column in range(_BINS):
                        of_columns[k, column] += of_row[k, column]
        for k in range(4):
            scores[shift + k] += _total_entropy(of_columns[k], n_log_n)


@inline
def _total_entropy(counts: np.ndarray, n_log_n: np.ndarray) -> float:
    """A histogram's entropy times its number of samples."""
    total = 0.0
    samples = np.uint64(0)
    for column in range(_BINS):
        total += n_log_n[counts[column]]
        samples += counts[column]
    return float(n_log_n[samples] - total)


@kernel
def _peaks(
    table: np.ndarray,
    starts: np.ndarray,
    jumps: np.ndarray,
    runs: np.ndarray,
    n_log_n: np.ndarray,
    counts: tuple[int, int, int],
    peak_count: int,
) -> np.ndarray:
    """For each orientation, the score and the index of its best few shifts that are not adjacent.

    Parameters
    ----------
    table
        The other image's tallies, flattened. Its margin covers every look-up.
    starts, jumps
        A sample lies at `starts[orientation, sample] + jumps[shift]` in the table.
    runs
        The samples are sorted by their own bins, and this is where each bin starts.
    n_log_n
        n · log n for every count.
    counts
        The number of shifts along each axis.
    """
    peaks = np.zeros((len(starts), peak_count, 2))
    padded = np.empty(len(jumps) + 3)
    scores = padded[: len(jumps)]
    for orientation in range(len(starts)):
        _score_shifts(table, starts[orientation], jumps, runs, n_log_n, padded)
        lattice = scores.reshape(counts)
        for peak in range(peak_count):
            best = np.argmax(scores)
            peaks[orientation, peak, 0] = scores[best]
            peaks[orientation, peak, 1] = best
            z = best // (counts[1] * counts[2])
            y = best // counts[2] % counts[1]
            x = best % counts[2]
            lattice[max(z - 1, 0) : z + 2, max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = -1
    return peaks
