"""Changes of illumination: over a whole frame, and in shadows. Frames are (channel, pixel)."""

import numpy as np

from ..engine import simd
from ..engine.jit import kernel

# A frame's illumination is fitted on about this many of its pixels, in this many iterations.
_FIT_PIXELS = 1500
_FIT_ITERATIONS = 8
# A shadow leaves between these fractions of the light. A darker patch is taken for a dark object.
_MIN_SHADOW_LIGHT = 0.5
_MAX_SHADOW_LIGHT = 0.95
# Its colour may differ by this fraction of the background's brightness, or of the bandwidth.
_TINT_PER_BRIGHTNESS = 0.025
_TINT_PER_BANDWIDTH = 0.2


def subsample_pixels(values: np.ndarray) -> np.ndarray:
    """Enough of the pixels along the last axis to fit the illumination on."""
    stride = values.shape[-1] // _FIT_PIXELS | 1  # odd, against aliasing with the rows
    return np.ascontiguousarray(values[..., ::stride])


def fit_illumination(frame: np.ndarray, reference: np.ndarray) -> tuple[np.float32, np.ndarray]:
    """The gain, and a column of offsets, for which frame ≈ gain · reference + offset."""
    gain, offset = _robust_fit(subsample_pixels(reference), subsample_pixels(frame))
    return np.float32(gain), offset.astype(np.float32)[:, None]


@kernel
def _robust_fit(x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit y ≈ gain · x + offset by iteratively reweighted least squares, so objects are ignored.

    The weights are Geman and McClure's. Their scale shrinks to that of the weighted residuals.
    """
    channels, count = x.shape
    gain = 1.0
    offset = np.zeros(channels)
    scale = 1.0
    for _ in range(_FIT_ITERATIONS):
        sums = np.zeros((5, channels))  # of x, y, x², y² and xy
        total = 1e-30
        total_error = 0.0
        for i in range(count):
            error = 0.0
            for c in range(channels):
                error += (y[c, i] - gain * x[c, i] - offset[c]) ** 2
            if error < np.inf:  # false for a missing pixel
                weight = 1 / (1 + error / scale) ** 2
                total += weight
                total_error += weight * error
                for c in range(channels):
                    sums[0, c] += weight * x[c, i]
                    sums[1, c] += weight * y[c, i]
                    sums[2, c] += weight * x[c, i] ** 2
                    sums[3, c] += weight * y[c, i] ** 2
                    sums[4, c] += weight * x[c, i] * y[c, i]
        x_variance = y_variance = covariance = 1e-30
        for c in range(channels):
            x_variance += sums[2, c] / total - (sums[0, c] / total) ** 2
            y_variance += sums[3, c] / total - (sums[1, c] / total) ** 2
            covariance += sums[4, c] / total - sums[0, c] * sums[1, c] / total**2
        # The gain shrinks to 1 where the scene is too flat, or too noisy, to measure it: R² < 1/2.
        confidence = 0.0
        if min(x_variance, covariance) > 1e-9:
            confidence = min(2 * covariance**2 / (x_variance * y_variance), 1.0)
        gain = 1 + confidence * (covariance / x_variance - 1)
        scale = 2 * total_error / total + 1e-12
        for c in range(channels):
            offset[c] = (sums[1, c] - gain * sums[0, c]) / total
    return gain, offset


@kernel
def suppress_shadows(
    likelihood: np.ndarray,
    frame: np.ndarray,
    background: np.ndarray,
    channels: tuple[int, ...],
    bandwidths: np.ndarray,
    black: np.ndarray,
    black_channels: tuple[int, ...],
) -> None:
    """Set the likelihood to 1 at pixels that have the background's colour, only dimmer.

    Parameters
    ----------
    likelihood, bandwidths
        For each pixel. All arrays are float32, with the pixels padded to whole vectors.
    frame, background, channels
        Under the same illumination, and the flat offset of each channel in them.
    black, black_channels
        A column with the value of no light, and the flat offset of each channel in it.
    """
    zero = simd.broadcast(black, black_channels, 0)
    for at in range(0, len(likelihood), simd.WIDTH):
        color = simd.load(frame, channels, at) - zero
        lit = simd.load(background, channels, at) - zero
        power = simd.squared_norm(lit)
        # color · lit / |lit|², by the polarisation identity
        light = (simd.squared_norm(color + lit) - simd.squared_norm(color - lit)) / (power * 4)
        width = simd.load(bandwidths, (0,), at) * _TINT_PER_BANDWIDTH
        max_squared_tint = simd.maximum(power * _TINT_PER_BRIGHTNESS**2, width * width)
        same_color = simd.squared_norm(color - lit * light) < max_squared_tint
        shadow = same_color & (light > _MIN_SHADOW_LIGHT) & (light < _MAX_SHADOW_LIGHT)
        simd.store(likelihood, (0,), at, simd.where(shadow, 1, simd.load(likelihood, (0,), at)))
