"""Telling smoothed noise from a crowd of objects, by the statistics of its curvature.

Denoising, blurring or compressing an empty field leaves blobs, and takes away the grain by which
noise is measured. But that field is still nearly a Gaussian random field: at every scale its
curvature is normally distributed, and it has as many dark blobs as bright ones. Objects break that
symmetry, however crowded they are. A few of them leave it whole, and stand out from it.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from ..common.separable import gaussian
from .grid import shrunk

# The field is averaged in cells of these sides, in pixels of the finest axis, and blurred a little.
_CELL_SIDES = (8, 4, 2, 1)
_BLUR = 0.9
# Of white noise, that leaves a Laplacian with this standard deviation, as if the cells were pixels.
_NOISE_GAIN = 0.33
# Noise in the largest cells counts if it is this many times the grain, which is more precise.
_MIN_NOISE = 1.5
# Dense tissue can be as symmetric as noise. But it has structure at every scale, so it is over this
# many times as strong in the largest cells as in the smallest. The limit is lower in a field of
# fewer pixels than this, whose symmetry proves less.
_MAX_GROWTH = 14.0
_MAX_SMALL_FIELD_GROWTH = 6.0
_SMALL_FIELD_PIXELS = 160**2
# Uneven light is the mean curvature over this many cells.
_LIGHT_BLUR = 3.0
# Cells this near the border are left out, and a scale needs this many cells along a plane's axes.
_MARGIN = 2
_MIN_CELLS = 12
# These quantiles of the Laplacian may lie this many standard deviations from a normal
# distribution's. Denoising leaves some places rougher than others, which takes up most of that.
_FRACTIONS = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
_MAX_QUANTILE_ERROR = 0.4
# Bright blobs may outweigh dark ones by this fraction of both, as they do with few photons.
_MAX_ASYMMETRY = 0.065
# Chance adds to each limit up to this much, over the square root of the number of cells.
_CHANCE_QUANTILE_ERROR = 5.0
_CHANCE_ASYMMETRY = 3.5
# Blobs count as no stronger than this quantile, so that a few objects do not tip the balance.
_STRONGEST_BLOB = 0.95


def smooth_noise_level(intensity: np.ndarray, spacing: Sequence[float]) -> float:
    """The standard deviation of the white noise that would make blobs as strong as the field's.

    It is in units of the fine grain, as the float32 intensities (z, y, x) are, and is 1 unless the
    field looks like smoothed noise. Missing pixels are NaN.
    """
    growth = _MAX_SMALL_FIELD_GROWTH if intensity.size < _SMALL_FIELD_PIXELS else _MAX_GROWTH
    levels = (_level(intensity, spacing, side) for side in _CELL_SIDES)
    coarse = next(levels)
    is_noise = coarse > _MIN_NOISE and all(level > coarse / growth for level in levels)
    return coarse if is_noise else 1.0


def _level(intensity: np.ndarray, spacing: Sequence[float], side: int) -> float:
    """That white noise, for cells of one side. It is 0 if they do not look like noise."""
    cells = shrunk(intensity, np.multiply(intensity.shape, spacing) / side)
    if min(cells.shape[1:]) < _MIN_CELLS:
        return 0.0
    laplacian, anisotropy = _curvatures(cells)
    spread = _normal_spread(laplacian)
    if not spread or not _is_symmetric(laplacian, anisotropy):
        return 0.0
    return spread / _NOISE_GAIN * math.sqrt(intensity.size / cells.size)


def _curvatures(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the difference of the principal curvatures in each plane, where known."""
    blurred = gaussian(cells, np.array([0, _BLUR, _BLUR]))
    blurred[np.isnan(cells)] = np.nan
    yy = np.diff(blurred, 2, axis=1)[:, :, 1:-1]
    xx = np.diff(blurred, 2, axis=2)[:, 1:-1]
    across = blurred[:, :, 2:] - blurred[:, :, :-2]
    xy = (across[:, 2:] - across[:, :-2]) / 4
    hessian = np.array([yy, xx, xy])[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    light = np.array([0, _LIGHT_BLUR, _LIGHT_BLUR])
    known = np.isfinite(hessian).all(axis=0)
    yy, xx, xy = ((each - gaussian(each, light))[known] for each in hessian)
    return yy + xx, np.hypot(yy - xx, 2 * xy)


def _normal_spread(values: np.ndarray) -> float:
    """Their standard deviation if they are normally distributed, and otherwise 0."""
    if not values.size:
        return 0.0
    quantiles = np.quantile(values, _FRACTIONS)
    expected = special.ndtri(_FRACTIONS)
    _, _, lower, median, upper, _, _ = quantiles
    spread = float(upper - lower) / (2 * special.ndtri(0.75))
    error = np.abs(quantiles - median - spread * expected).max()
    limit = _MAX_QUANTILE_ERROR + _CHANCE_QUANTILE_ERROR / math.sqrt(values.size)
    return spread if error < limit * spread else 0.0


def _is_symmetric(laplacian: np.ndarray, anisotropy: np.ndarray) -> bool:
    """Whether bright and dark blobs balance. Each weighs as much as its weaker curvature."""
    weights = np.maximum(np.abs(laplacian) - anisotropy, 0)
    weights = np.minimum(weights, np.quantile(weights, _STRONGEST_BLOB))
    limit = _MAX_ASYMMETRY + _CHANCE_ASYMMETRY / math.sqrt(weights.size)
    return bool(abs(np.sum(weights * np.sign(laplacian))) < limit * weights.sum())
