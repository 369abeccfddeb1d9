"""Kernel and k-nearest-neighbour density estimates.

Both start from a histogram with very fine bins, so their cost is linear in the number of pixels.
"""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import scipy

from ..engine.image import ImageArray
from ..engine.jit import inline, kernel
from ..engine.progress import Progress
from . import histograms
from .binning import Bins, ValueSample

ParzenKernel: TypeAlias = Literal["gaussian", "epanechnikov", "box"]

# Where each kernel is truncated, in bandwidths.
_SUPPORT = {"gaussian": 4, "epanechnikov": 1, "box": 1}
# The bandwidth that smooths as much as a Gaussian's of 1 (Marron and Nolan's canonical kernels).
_CANONICAL = {"gaussian": 1.0, "epanechnikov": 2.214, "box": 1.740}
# Silverman's rule: its factor, and a normal distribution's interquartile range.
_SILVERMAN_FACTOR = 0.9
_NORMAL_IQR = 1.34
# The narrowest automatic bandwidth, in steps of the values' quantisation.
_MIN_BANDWIDTH_STEPS = 0.75
# The number of fine bins along each axis, for one image and for two.
_FINE_BINS = {1: 2**15, 2: 2**10}
_BISECTIONS = 18


def silverman_bandwidth(image: ImageArray, bins: Bins, shape: ParzenKernel, ndim: int) -> float:
    """Silverman's rule for a density with `ndim` axes, but wide enough to hide quantisation."""
    sample = ValueSample.of(image)
    low, high = sample.quantiles(0.25, 0.75)
    deviation = float(np.clip(sample.values, bins.low, bins.high).std())
    width = _SILVERMAN_FACTOR * (min(deviation, (high - low) / _NORMAL_IQR) or deviation)
    width *= image.size ** (-1 / (4 + ndim))
    width = max(width, _MIN_BANDWIDTH_STEPS * sample.step, bins.width / 100) * _CANONICAL[shape]
    if sample.step and shape == "box":  # it must span a whole number of steps
        return sample.step / 2 * round(2 * width / sample.step)
    return width


def kernel_masses(
    images: Sequence[ImageArray],
    bins: Sequence[Bins],
    shape: ParzenKernel,
    bandwidths: Sequence[float],
    progress: Progress,
) -> np.ndarray:
    """The mass in each bin of a kernel on every pixel. Two images take a product kernel."""
    grids = [
        _FineBins(each, len(bins), _SUPPORT[shape] * width)
        for each, width in zip(bins, bandwidths, strict=True)
    ]
    masses = histograms.pixel_counts(images, [grid.bins for grid in grids], progress)
    for axis, grid in enumerate(grids):
        masses = _convolve_axis(masses, axis, shape, bandwidths[axis] / grid.bins.width)
        inside = np.moveaxis(masses, axis, 0)[grid.margin : grid.bins.count - grid.margin]
        masses = np.moveaxis(inside.reshape(-1, grid.factor, *inside.shape[1:]).sum(1), 0, axis)
    return masses


def knn_masses(
    images: Sequence[ImageArray], bins: Sequence[Bins], neighbors: int, progress: Progress
) -> np.ndarray:
    """k / V at each bin's centre, where V is the size of the window that holds k pixels.

    For two images the window is a square, with both ranges taken as equally long.
    """
    grids = [_FineBins(each, len(bins), (each.high - each.low) / 4) for each in bins]
    counts = histograms.pixel_counts(images, [grid.bins for grid in grids], progress)
    centers = []  # of the coarse bins, in fine bins
    lengths = []  # of the ranges, in fine bins
    for axis, grid in enumerate(grids):
        # Each quantised value is spread over its step, so that V is never 0.
        step = ValueSample.of(images[axis]).step
        counts = _convolve_axis(counts, axis, "box", step / 2 / grid.bins.width)
        centers.append(grid.margin + (np.arange(bins[axis].count) + 0.5) * grid.factor)
        lengths.append(float(grid.factor * bins[axis].count))
    if len(bins) == 1:  # as a joint density of one column, which every window spans
        counts = counts[:, None]
        centers.append(np.full(1, 0.5))
        lengths.append(1e30)
    table = np.pad(counts.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    k = min(neighbors, table[-1, -1] * (1 - 1e-9))
    radii = _knn_radii(table, centers[0], centers[1], (lengths[0], lengths[1]), k)
    return (k / radii ** len(bins)).reshape([each.count for each in bins])


class _FineBins:
    """Coarse bins cut `factor` times finer, for one axis of a density that has `ndim`.

    A `margin` of fine bins at each end holds the pixels within `padding` of the range.
    """

    def __init__(self, coarse: Bins, ndim: int, padding: float) -> None:
        # Odd, so that a coarse bin's centre is also a fine bin's.
        self.factor = _FINE_BINS[ndim] // coarse.count | 1
        width = coarse.width / self.factor
        count = coarse.count * self.factor
        self.margin = min(math.ceil(padding / width), count // ndim)
        extra = self.margin * width
        self.bins = Bins(count + 2 * self.margin, coarse.low - extra, coarse.high + extra)


def _convolve_axis(masses: np.ndarray, axis: int, shape: ParzenKernel, width: float) -> np.ndarray:
    """Convolve with a kernel whose bandwidth is `width` bins, integrated over each bin."""
    support = _SUPPORT[shape]
    if support * width <= 0.5:
        return masses
    radius = min(math.ceil(support * width), masses.shape[axis])
    u = np.clip((np.arange(-radius, radius + 2) - 0.5) / width, -support, support)
    integral = {"gaussian": scipy.special.ndtr(u), "epanechnikov": u - u**3 / 3, "box": u}[shape]
    taps = np.diff(integral) / np.ptp(integral)
    taps = np.expand_dims(taps, [k for k in range(masses.ndim) if k != axis])
    smooth = scipy.signal.fftconvolve(masses, taps, "same", axes=axis)
    return np.where(smooth > 1e-13 * smooth.max(), smooth, 0)  # without the FFT's rounding


@inline
def _cumulative(table: np.ndarray, y: float, x: float) -> float:
    """A summed-area table, interpolated bilinearly and clamped at its borders."""
    y = min(max(y, 0), len(table) - 1)
    x = min(max(x, 0), table.shape[1] - 1)
    i = min(int(y), len(table) - 2)
    j = min(int(x), table.shape[1] - 2)
    top = table[i, j] + (x - j) * (table[i, j + 1] - table[i, j])
    bottom = table[i + 1, j] + (x - j) * (table[i + 1, j + 1] - table[i + 1, j])
    return top + (y - i) * (bottom - top)


@kernel
def _knn_radii(
    table: np.ndarray, rows: np.ndarray, columns: np.ndarray, lengths: tuple[float, float], k: float
) -> np.ndarray:
    """Half the side of the window that holds k pixels, by bisection on a logarithmic scale.

    Parameters
    ----------
    table
        The summed-area table of the fine histogram.
    rows, columns
        The windows' centres, as coordinates in the table.
    lengths
        The length of each range in the table. Radii are fractions of it.
    """
    radii = np.empty((len(rows), len(columns)))
    for i, y in enumerate(rows):
        for j, x in enumerate(columns):
            small = 1e-9
            large = 2.0
            for _ in range(_BISECTIONS):
                radius = math.sqrt(small * large)
                dy = radius * lengths[0]
                dx = radius * lengths[1]
                count = _cumulative(table, y + dy, x + dx) - _cumulative(table, y - dy, x + dx)
                count -= _cumulative(table, y + dy, x - dx) - _cumulative(table, y - dy, x - dx)
                if count < k:
                    small = radius
                else:
                    large = radius
            radii[i, j] = large
    return radii
