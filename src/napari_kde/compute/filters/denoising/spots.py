"""Giving back faint spots.

A spot is in too few of its group's patches to count as a way in which they vary, so the passes
shrink it. That costs little squared error, but much of what a measurement is after.
"""

import numpy as np

from ...common.noise import filtered_variance
from ...common.separable import box_taps, smoothed
from ...engine.image import by_channel

SPOT_SIZE = 9
"""The size of the binomial filter that is matched to a spot."""

_BACKGROUND = box_taps((0, 10, 10))
# In standard deviations of what the matched filter leaves of the noise.
_THRESHOLD = 3.6
# The excess over the threshold is smoothed. This factor makes a weight of it that covers the spot.
_GAIN = 12


def lost_spots(
    noisy: np.ndarray, estimate: np.ndarray, autocorrelations: np.ndarray, taps: list[np.ndarray]
) -> np.ndarray:
    """What the estimate lacks of the noisy tile, smoothed by the taps, where there is a spot.

    The evidence for a spot is what was removed, plus what was kept. The second counts only as far
    as it stands out from the detail around it, so that edges and texture do not.
    """
    variances = [filtered_variance(each, taps) for each in autocorrelations]
    variance = by_channel(np.array(variances, np.float32))
    residual = noisy - estimate
    detail = smoothed(estimate, taps) - smoothed(estimate, _BACKGROUND)
    score = smoothed(residual, taps) / np.sqrt(variance)
    score += detail / np.sqrt(variance + smoothed(detail**2, _BACKGROUND))
    excess = np.maximum(np.abs(score) - _THRESHOLD, 0)
    weights = np.minimum(_GAIN * smoothed(excess, taps), 1)
    return smoothed(weights * residual, taps)
