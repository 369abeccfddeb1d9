"""The exhaustive part of the search: every orientation at every shift, on a few coarse samples."""

import numpy as np

from ..engine.jit import kernel
from ..engine.progress import Progress
from ..engine.threads import parallel_map
from . import matrices
from .sampled_metric import SampledMetric

_BINS = 8
# Look-ups that one search may make, by dimension. Beyond them shifts are tried further apart.
_LOOKUPS = {2: 3e9, 3: 4e8}
_LOOKUPS_EACH = 3e7
# Peaks kept for each orientation, at least.
_PEAKS = 2
# How far beyond the other image the samples' centre may lie, as a share of their radius.
_OVERHANG = 0.3


def search(
    match: SampledMetric, linears: np.ndarray, count: int, bins: int, progress: Progress
) -> np.ndarray:
    """The `count` most promising placements with these linear parts, best first. Up to 8 `bins`."""
    ndim = 2 if len(match.other.values) == 1 else 3
    grid, shape = match.other, np.array(match.other.values.shape)
    radius, centre = match.frame[0, 0], match.frame[:3, 3]
    offsets = radius * match.points[:, :3] @ (grid.from_world[:3, :3] @ linears).swapaxes(1, 2)
    # An offset longer than the image misses it from anywhere.
    overhang = np.minimum(_OVERHANG * radius / grid.pixel, shape // 2).astype(int)
    offsets = np.rint(np.clip(offsets, -shape - overhang, shape + overhang)).astype(int)
    margin = np.abs(offsets).max(axis=(0, 1)) + overhang
    table = np.where(np.isnan(grid.values), _BINS, _binned(np.nan_to_num(grid.values), bins))
    around = _BINS if np.isnan(grid.surround) else _binned(np.array(grid.surround), bins)
    table = np.pad(table.astype(np.uint8), np.c_[margin, margin], constant_values=around)

    # The shifts are laid out around the one that puts the two images' contents on each other.
    own = _centre_of_contrast(match.points[:, :3], match.values) * radius
    where = np.argwhere(~np.isnan(grid.values))
    anchors = (
        _centre_of_contrast(where, grid.values[*where.T]) - grid.from_world[:3, :3] @ linears @ own
    )
    stride = np.maximum(np.rint(match.sample_spacing / grid.pixel), 1).astype(int)
    while (
        len(offsets) * len(match.points) * np.prod((shape + 2 * overhang) // stride + 1.0)
        > _LOOKUPS[ndim]
    ):
        if not (several := stride < shape + 2 * overhang).any():
            break
        stride[np.argmin(np.where(several, stride * grid.pixel, np.inf))] += 1
    counts = np.maximum((shape + 2 * overhang) // stride, 1)
    slack = shape + 2 * overhang - (counts - 1) * stride
    firsts = np.minimum((np.rint(anchors).astype(int) + overhang) % stride, slack - 1) - overhang

    strides = np.array(table.strides)
    shifts = np.indices(counts).reshape(3, -1).T * stride
    bases, rows = shifts @ strides, (_binned(match.values, bins) * (_BINS + 1)).astype(np.uint8)
    starts = offsets @ strides + ((firsts + margin) @ strides)[:, None]
    peaks = max(_PEAKS, -(-count // len(linears)))
    logs = np.arange(len(rows) + 1) * np.log(np.arange(len(rows) + 1).clip(1))

    def work(some: np.ndarray) -> np.ndarray:
        return _peaks(table.ravel(), starts[some], rows, bases, logs, tuple(counts), peaks)

    lots = min(len(linears), int(max(4, starts.size * len(bases) / _LOOKUPS_EACH)))
    found = np.concatenate(
        parallel_map(work, np.array_split(np.arange(len(linears)), lots), progress)
    )
    turn, peak = np.unravel_index(
        np.argsort(-found[..., 0], None, kind="stable")[:count], found.shape[:2]
    )
    landed = matrices.map_points(
        grid.to_world, firsts[turn] + shifts[found[turn, peak, 1].astype(int)]
    )
    return np.array(
        [matrices.affine(a, b - a @ centre) for a, b in zip(linears[turn], landed, strict=True)]
    )


def _binned(values: np.ndarray, bins: int = _BINS) -> np.ndarray:
    return np.minimum((values * bins).astype(int), bins - 1)


def _centre_of_contrast(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The centre of whatever differs from the commonest value, which is usually background."""
    commonest = (np.argmax(np.bincount(_binned(values))) + 0.5) / _BINS
    return np.average(points, axis=0, weights=(np.abs(values - commonest) > 1 / _BINS) + 1e-9)


@kernel
def _peaks(
    table: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    bases: np.ndarray,
    logs: np.ndarray,
    counts: tuple[int, int, int],
    peaks: int,
) -> np.ndarray:
    """For each orientation, the score and the number of its best few shifts that are not adjacent.

    The score is the information times the samples that overlap, from a table of n·log n. The
    table's margin covers every look-up, and its last bin means missing.
    """
    found, scores = np.zeros((len(starts), peaks, 2)), np.empty(len(bases))
    # Samples take turns among four tallies, so that one need not wait for the last one's count.
    tallies, of_columns = np.empty((4, _BINS * (_BINS + 1)), np.uint16), np.empty(_BINS, np.uint32)
    for turn in range(len(starts)):
        for shift in range(len(bases)):
            tallies[:], of_columns[:] = 0, 0
            for i in range(len(rows)):
                tallies[i & 3, rows[i] + table[np.uint64(bases[shift] + starts[turn, i])]] += 1
            score, overlap = 0.0, np.uint64(0)
            for row in range(_BINS):
                of_row = np.uint64(0)
                for column in range(_BINS):
                    k = row * (_BINS + 1) + column
                    n = tallies[0, k] + tallies[1, k] + tallies[2, k] + tallies[3, k]
                    score, of_row = score + logs[n], of_row + n
                    of_columns[column] += n
                score, overlap = score - logs[of_row], overlap + of_row
            for column in range(_BINS):
                score -= logs[of_columns[column]]
            scores[shift] = score + logs[overlap]
        grid = scores.reshape(counts)
        for peak in range(peaks):
            best = np.argmax(scores)
            found[turn, peak, 0], found[turn, peak, 1] = scores[best], best
            z = best // (counts[1] * counts[2])
            y = best // counts[2] % counts[1]
            x = best % counts[2]
            grid[max(z - 1, 0) : z + 2, max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = -1
    return found
