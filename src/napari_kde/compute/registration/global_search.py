"""The exhaustive search: every orientation at every shift, scored on a few coarse samples."""

import math

import numpy as np

from ..engine.jit import inline, kernel
from ..engine.progress import Progress
from ..engine.threads import parallel_map
from . import matrices
from .pyramid import Grid
from .sampled_metric import SampledMetric

# The most bins. In the table of the other image's bins, this one means missing.
_BINS = 8
# Look-ups that one search may make, by dimension. Beyond them, shifts are tried further apart.
_MAX_LOOKUPS = {2: 3e9, 3: 4e8}
_LOOKUPS_PER_TASK = 3e7
_MIN_TASKS = 4
# At least this many peaks are kept for each orientation.
_MIN_PEAKS = 2
# How far beyond the other image the samples' centre may lie, as a fraction of their radius.
_OVERHANG = 0.3


def search(
    metric: SampledMetric, orientations: np.ndarray, count: int, progress: Progress
) -> np.ndarray:
    """The `count` most promising matrices that have one of these linear parts, best first."""
    grid = metric.other
    bins = min(metric.max_bins, _BINS)
    to_indices = grid.from_world[:3, :3] @ orientations
    overhang = np.minimum(_OVERHANG * metric.radius / grid.pixel_size, grid.shape // 2).astype(int)
    # Each sample's offset from the centre, in the other image's indices. A longer one than
    # `max_offset` misses that image from anywhere.
    offsets = metric.radius * metric.points[:, :3] @ to_indices.swapaxes(1, 2)
    max_offset = grid.shape + overhang
    offsets = np.rint(np.clip(offsets, -max_offset, max_offset)).astype(int)
    margin = np.abs(offsets).max(axis=(0, 1)) + overhang
    table = _padded_bins(grid, bins, margin)

    # The centre tries a lattice of positions, which passes through the one that puts the two
    # images' contents on each other.
    extent = grid.shape + 2 * overhang
    stride = _shift_stride(metric, len(orientations), extent)
    counts = np.maximum(extent // stride, 1)
    shifts = np.indices(counts.tolist()).reshape(3, -1).T * stride
    anchors = _centered_positions(metric, to_indices)
    slack = extent - (counts - 1) * stride
    origins = np.minimum((anchors + overhang) % stride, slack - 1) - overhang

    strides = np.array(table.strides)
    starts = offsets @ strides + ((origins + margin) @ strides)[:, None]
    jumps = shifts @ strides
    rows = (_to_bins(metric.values, bins) * (_BINS + 1)).astype(np.uint8)
    peak_count = max(_MIN_PEAKS, math.ceil(count / len(orientations)))
    n = np.arange(len(rows) + 1)
    n_log_n = n * np.log(n.clip(1))

    def find_peaks(some: np.ndarray) -> np.ndarray:
        return _peaks(table.ravel(), some, jumps, rows, n_log_n, tuple(counts), peak_count)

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


def _padded_bins(grid: Grid, bins: int, margin: np.ndarray) -> np.ndarray:
    """The bin of each pixel, with a margin of the background's bin."""
    table = _to_bins(grid.values, bins).astype(np.uint8)
    background = _to_bins(np.array(grid.background), bins)
    return np.pad(table, np.c_[margin, margin], constant_values=background)


def _shift_stride(metric: SampledMetric, orientations: int, extent: np.ndarray) -> np.ndarray:
    """Pixels between the shifts that are tried: one sample spacing, if that is affordable."""
    pixel_size = metric.other.pixel_size
    max_shifts = _MAX_LOOKUPS[2 if len(metric.other.values) == 1 else 3] / orientations
    stride = np.maximum(np.rint(metric.sample_spacing / pixel_size), 1).astype(int)
    while len(metric.points) * np.prod(extent // stride + 1.0) > max_shifts:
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
def _total_information(tallies: np.ndarray, of_columns: np.ndarray, n_log_n: np.ndarray) -> float:
    """The information times the number of samples that overlap. `of_columns` is scratch space."""
    of_columns[:] = 0
    total = 0.0
    overlap = np.uint64(0)
    for row in range(_BINS):
        of_row = np.uint64(0)
        for column in range(_BINS):
            k = row * (_BINS + 1) + column
            n = tallies[0, k] + tallies[1, k] + tallies[2, k] + tallies[3, k]
            total += n_log_n[n]
            of_row += n
            of_columns[column] += n
        total -= n_log_n[of_row]
        overlap += of_row
    for column in range(_BINS):
        total -= n_log_n[of_columns[column]]
    return float(total + n_log_n[overlap])


@kernel
def _peaks(
    table: np.ndarray,
    starts: np.ndarray,
    jumps: np.ndarray,
    rows: np.ndarray,
    n_log_n: np.ndarray,
    counts: tuple[int, int, int],
    peak_count: int,
) -> np.ndarray:
    """For each orientation, the score and the index of its best few shifts that are not adjacent.

    Parameters
    ----------
    table
        The other image's bins, flattened. Its margin covers every look-up.
    starts, jumps
        A sample lies at `starts[orientation, sample] + jumps[shift]` in the table.
    rows
        For each sample, where its row begins in the flattened joint histogram.
    n_log_n
        n · log n for every count.
    counts
        The number of shifts along each axis.
    """
    peaks = np.zeros((len(starts), peak_count, 2))
    scores = np.empty(len(jumps))
    # Samples alternate among four histograms, so that one need not wait for the last one's count.
    tallies = np.empty((4, _BINS * (_BINS + 1)), np.uint16)
    of_columns = np.empty(_BINS, np.uint32)
    for orientation in range(len(starts)):
        for shift in range(len(jumps)):
            tallies[:] = 0
            for i in range(len(rows)):
                column = table[np.uint64(jumps[shift] + starts[orientation, i])]
                tallies[i & 3, rows[i] + column] += 1
            scores[shift] = _total_information(tallies, of_columns, n_log_n)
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
