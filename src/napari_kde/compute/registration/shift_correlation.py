"""The agreement of two images' edges at every shift, by Fourier transforms.

It is far finer than the exhaustive search, and copes with any overlap, but tries no rotations.
"""

import math

import numpy as np
from scipy import fft

from . import matrices
from .multiresolution import ImagePair
from .orientation import orientation_field

# A coarser level is used rather than correlate more points than this.
_MAX_POINTS = 2**22
# Added to the variance of each sum, so that an overlap of a few faint edges counts for nothing.
_MIN_VARIANCE = 1.0
# A peak is the highest within this many lattice steps.
_PEAK_RADIUS = 2
# It counts from this many standard errors, and this fraction of the highest.
_MIN_HEIGHT = 7.0
_MIN_RELATIVE_HEIGHT = 0.4
_MAX_PEAKS = 64


def correlation_peaks(pair: ImagePair, matrix: np.ndarray, levels: range) -> list[np.ndarray]:
    """The matrices that differ from this one by a shift and align many edges, best first.

    They are those of the first of the levels that has any.
    """
    for level in levels:
        peaks = _peaks_at(pair, matrix, level)
        if peaks:
            return peaks
    return []


def _peaks_at(pair: ImagePair, matrix: np.ndarray, level: int) -> list[np.ndarray]:
    while True:
        spacing = pair.sample_spacing(level)
        sampled, other = pair.grids(spacing, "intensity")
        lattice = sampled.on_lattice(spacing)
        # The same lattice, continued over the whole of the other image.
        corners = matrices.map_points(lattice.from_world @ np.linalg.inv(matrix), other.corners)
        start = np.floor(corners.min(axis=0))
        shape = np.where(lattice.extended, np.ceil(corners.max(axis=0)) - start + 1, 1).astype(int)
        if math.prod((shape + lattice.shape).tolist()) <= _MAX_POINTS:
            break
        level -= 1
    to_world = lattice.to_world @ matrices.affine(1, np.where(lattice.extended, start, 0))
    moved = other.resampled(shape, to_world, matrix)

    heights = _standard_scores(orientation_field(lattice), orientation_field(moved))
    high = np.argwhere(heights > max(_MIN_HEIGHT, _MIN_RELATIVE_HEIGHT * heights.max()))
    peaks = []
    for index in high[np.argsort(-heights[*high.T], kind="stable")]:
        around = map(slice, np.maximum(index - _PEAK_RADIUS, 0), index + _PEAK_RADIUS + 1)
        if heights[*index] >= heights[*around].max():
            shift = matrices.affine(1, index - lattice.shape + 1)
            peaks.append(matrix @ to_world @ shift @ lattice.from_world)
            if len(peaks) == _MAX_PEAKS:
                break
    return peaks


def _standard_scores(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """At each shift, the sum of the tensors' inner products over its standard error.

    At index 0, the last pixel of `a` lies on the first of `b`.
    """
    full = np.add(a.shape[1:], b.shape[1:]) - 1
    size = [fft.next_fast_len(length, real=True) for length in full.tolist()]

    def correlate(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        spectra = fft.rfftn(a[:, ::-1, ::-1, ::-1], size) * fft.rfftn(b, size)
        return fft.irfftn(spectra.sum(axis=0), size)[*map(slice, full)]

    degrees_of_freedom = len(a) - 1  # a traceless tensor has one fewer than its entries
    variances = correlate(*((x * x).sum(axis=0, keepdims=True) for x in (a, b)))
    return correlate(a, b) / np.sqrt(np.abs(variances) / degrees_of_freedom + _MIN_VARIANCE)
