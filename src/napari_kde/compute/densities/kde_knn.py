"""Kernel and nearest-neighbour estimates. Pixels are counted finely first, so cost is linear."""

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

# Where each kernel ends, in bandwidths.
_SUPPORT = {"gaussian": 4, "epanechnikov": 1, "box": 1}
# The bandwidth that smooths as much as a Gaussian's of 1 (Marron and Nolan's canonical ones).
_CANONICAL = {"gaussian": 1.0, "epanechnikov": 2.214, "box": 1.740}
# The fine bins along each axis, for one image and for two.
_FINE = {1: 2**15, 2: 2**10}


def automatic_bandwidth(
    image: ImageArray, bins: Bins, shape: ParzenKernel, dimensions: int
) -> float:
    """Silverman's rule, but never so narrow that the steps between integers show."""
    values = ValueSample.of(image)
    low, high = values.quantiles(0.25, 0.75)
    deviation = float(np.clip(values.sorted, bins.low, bins.high).std())
    width = 0.9 * (min(deviation, (high - low) / 1.34) or deviation)
    width *= image.size ** (-1 / (4 + dimensions))
    width = max(width, 0.75 * values.step, bins.width / 100) * _CANONICAL[shape]
    return (
        values.step / 2 * round(2 * width / values.step)
        if values.step and shape == "box"
        else width
    )


def kernel_masses(
    images: Sequence[ImageArray],
    bins: Sequence[Bins],
    shape: ParzenKernel,
    bandwidths: Sequence[float],
    progress: Progress,
) -> np.ndarray:
    """Each pixel spread by a kernel; for two images, by the product of one along each axis."""
    grids = [
        _FineBins(each, len(bins), _SUPPORT[shape] * width)
        for each, width in zip(bins, bandwidths, strict=True)
    ]
    masses = histograms.counts(images, [grid.bins for grid in grids], progress)
    for axis, (grid, width) in enumerate(zip(grids, bandwidths, strict=True)):
        masses = _spread(masses, axis, shape, width / grid.bins.width)
        inside = np.moveaxis(masses, axis, 0)[grid.margin : grid.bins.count - grid.margin]
        masses = np.moveaxis(inside.reshape(-1, grid.times, *inside.shape[1:]).sum(1), 0, axis)
    return masses


def knn_masses(
    images: Sequence[ImageArray], bins: Sequence[Bins], neighbors: int, progress: Progress
) -> np.ndarray:
    """1 / V at each bin's centre, where V is the size of the window that holds `neighbors` pixels.

    For two images the window is a square, with both ranges taken as equally long.
    """
    steps = [ValueSample.of(image).step for image in images]
    grids = [_FineBins(each, len(bins), (each.high - each.low) / 4) for each in bins]
    counts = histograms.counts(images, [grid.bins for grid in grids], progress)
    for axis, (grid, step) in enumerate(zip(grids, steps, strict=True)):
        counts = _spread(counts, axis, "box", step / 2 / grid.bins.width)
    centres = [
        grid.margin + (np.arange(each.count) + 0.5) * grid.times
        for grid, each in zip(grids, bins, strict=True)
    ]
    lengths = [float(grid.times * each.count) for grid, each in zip(grids, bins, strict=True)]
    if len(bins) == 1:  # as a joint density of one column, which every window spans
        counts, centres, lengths = counts[:, None], [*centres, np.full(1, 0.5)], [*lengths, 1e30]
    below = np.pad(counts.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    wanted = min(neighbors, below[-1, -1] * (1 - 1e-9))
    radii = _radii(below, centres[0], centres[1], (lengths[0], lengths[1]), wanted)
    return (wanted / radii ** len(bins)).reshape([each.count for each in bins])


class _FineBins:
    """Bins cut `times` finer, with a `margin` of them for pixels within `reach` of the range."""

    def __init__(self, coarse: Bins, dimensions: int, reach: float) -> None:
        self.times = max(_FINE[dimensions] // coarse.count, 1) // 2 * 2 + 1  # odd: centres stay
        width, count = coarse.width / self.times, coarse.count * self.times
        self.margin = min(math.ceil(reach / width), count // dimensions)
        room = self.margin * width
        self.bins = Bins(count + 2 * self.margin, coarse.low - room, coarse.high + room)


def _spread(masses: np.ndarray, axis: int, shape: ParzenKernel, width: float) -> np.ndarray:
    """Convolve along an axis with a kernel whose bandwidth is `width` bins."""
    support = _SUPPORT[shape]
    if support * width <= 0.5:
        return masses
    reach = min(math.ceil(support * width), masses.shape[axis])
    u = np.clip((np.arange(-reach, reach + 2) - 0.5) / width, -support, support)
    integral = {"gaussian": scipy.special.ndtr(u), "epanechnikov": u - u**3 / 3, "box": u}[shape]
    taps = np.diff(integral) / np.ptp(integral)
    taps = np.expand_dims(taps, [k for k in range(masses.ndim) if k != axis])
    spread = scipy.signal.fftconvolve(masses, taps, "same", axes=axis)
    return np.where(spread > 1e-13 * spread.max(), spread, 0)


@inline
def _below(table: np.ndarray, y: float, x: float) -> float:
    y, x = min(max(y, 0), len(table) - 1), min(max(x, 0), table.shape[1] - 1)
    i, j = min(int(y), len(table) - 2), min(int(x), table.shape[1] - 2)
    top = table[i, j] + (x - j) * (table[i, j + 1] - table[i, j])
    bottom = table[i + 1, j] + (x - j) * (table[i + 1, j + 1] - table[i + 1, j])
    return top + (y - i) * (bottom - top)


@kernel
def _radii(
    table: np.ndarray, rows: np.ndarray, columns: np.ndarray, lengths: tuple[float, float], k: float
) -> np.ndarray:
    """Half the side of the window that holds k, by bisection in a summed-area table."""
    radii = np.empty((len(rows), len(columns)))
    for i, j in np.ndindex(radii.shape):
        y, x, small, large = rows[i], columns[j], 1e-9, 2.0
        for _ in range(18):
            radius = math.sqrt(small * large)
            dy, dx = radius * lengths[0], radius * lengths[1]
            held = _below(table, y + dy, x + dx) - _below(table, y - dy, x + dx)
            held -= _below(table, y + dy, x - dx) - _below(table, y - dy, x - dx)
            small, large = (radius, large) if held < k else (small, radius)
        radii[i, j] = large
    return radii
