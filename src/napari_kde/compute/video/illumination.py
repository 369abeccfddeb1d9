"""Changes of light: over a whole frame, and in a shadow."""

import numpy as np

from ..engine import simd
from ..engine.jit import kernel

# The lighting of a frame is fitted on about this many of its pixels.
_PIXELS = 1500
# A shadow leaves between these shares of the light. A darker patch is taken for a dark object.
_DARKEST, _FAINTEST = 0.5, 0.95
# Its colour may stray by this share of the background's brightness, or of a bandwidth.
_TINT, _OF_BANDWIDTH = 0.025, 0.2


def subsample_pixels(values: np.ndarray) -> np.ndarray:
    """Enough of the pixels along the last axis to fit the lighting on."""
    return np.ascontiguousarray(values[..., :: values.shape[-1] // (2 * _PIXELS) * 2 + 1])


def fit_illumination(frame: np.ndarray, reference: np.ndarray) -> tuple[np.float32, np.ndarray]:
    """The gain, and each channel's offset, that take most of the reference to the frame."""
    gain, offset = _fit(subsample_pixels(frame), subsample_pixels(reference))
    return np.float32(gain), offset.astype(np.float32)[:, None]


@kernel
def _fit(seen: np.ndarray, usual: np.ndarray) -> tuple[float, np.ndarray]:
    """Reweighted least squares. The scale shrinks to that of the misfits that still have weight."""
    channels, count = seen.shape
    gain, offset, scale = 1.0, np.zeros(channels), 1.0
    for _ in range(8):
        sums, total, misfit = np.zeros((5, channels)), 1e-30, 0.0
        for i in range(count):
            miss = 0.0
            for c in range(channels):
                miss += (seen[c, i] - gain * usual[c, i] - offset[c]) ** 2
            if miss < np.inf:
                weight = 1 / (1 + miss / scale) ** 2
                total, misfit = total + weight, misfit + weight * miss
                for c in range(channels):
                    sums[0, c] += weight * usual[c, i]
                    sums[1, c] += weight * seen[c, i]
                    sums[2, c] += weight * usual[c, i] ** 2
                    sums[3, c] += weight * seen[c, i] ** 2
                    sums[4, c] += weight * usual[c, i] * seen[c, i]
        before = after = shared = 1e-30
        for c in range(channels):
            before += sums[2, c] / total - (sums[0, c] / total) ** 2
            after += sums[3, c] / total - (sums[1, c] / total) ** 2
            shared += sums[4, c] / total - sums[0, c] * sums[1, c] / total**2
        # The gain stays at 1 where the scene is too flat, or too noisy, to measure it.
        trust = min(2 * shared**2 / (before * after), 1.0) if min(before, shared) > 1e-9 else 0.0
        gain, scale = 1 + trust * (shared / before - 1), 2 * misfit / total + 1e-12
        for c in range(channels):
            offset[c] = (sums[1, c] - gain * sums[0, c]) / total
    return gain, offset


@kernel
def suppress_shadows(
    likelihood: np.ndarray,
    frame: np.ndarray,
    background: np.ndarray,
    planes: tuple[int, ...],
    bandwidths: np.ndarray,
    black: tuple[np.ndarray, tuple[int, ...]],
) -> None:
    """Give full support to pixels that have the colour of the background, only dimmer."""
    zero = simd.broadcast(black[0], black[1], 0)
    for at in range(0, len(likelihood), simd.WIDTH):
        seen = simd.load(frame, planes, at) - zero
        usual = simd.load(background, planes, at) - zero
        power = simd.squared_norm(usual)
        light = (simd.squared_norm(seen + usual) - simd.squared_norm(seen - usual)) / (power * 4)
        width = simd.load(bandwidths, (0,), at) * _OF_BANDWIDTH
        alike = simd.squared_norm(seen - usual * light) < simd.maximum(
            power * _TINT**2, width * width
        )
        shaded = alike & (light > _DARKEST) & (light < _FAINTEST)
        simd.store(likelihood, (0,), at, simd.where(shaded, 1, simd.load(likelihood, (0,), at)))
