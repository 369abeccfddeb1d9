"""Whether colour can tell a clip's objects from their shadows."""

import numpy as np

from ..engine.image import ImageArray
from ..engine.sampling import sample_over_time

# So many frames are compared, at so many pixels.
_FRAMES = 9
_PIXELS = 8000
# A difference counts if it is this many times the median one, which is noise.
_MIN_RATIO_TO_NOISE = 4.0
# It must also be this fraction of the background's brightness: in any direction to be a change,
# and across the background's colour to be a tint.
_MIN_CHANGE = 0.05
_MIN_TINT = 0.025
# Objects have colours of their own if this fraction of the changes has a tint. Compression
# and chromatic aberration give one to under half as many of a grey object's pixels.
_MIN_TINTED_FRACTION = 0.1


def has_colored_objects(frames: ImageArray) -> bool:
    """If not, as with unstained cells under a colour camera, the objects would pass for shadows."""
    if frames.channels != 3:
        return False
    sample = sample_over_time(frames, _FRAMES, _PIXELS)
    colors = sample.reshape(len(sample), 3, -1)  # (frame, channel, pixel)
    background = np.sort(colors, axis=0)[len(colors) // 2]
    brightness = np.linalg.norm(background, axis=0)
    usable = np.isfinite(colors).all(axis=(0, 1)) & (brightness > 0)
    if not usable.any():
        return False
    differences = (colors - background).compress(usable, axis=-1) / brightness[usable]
    directions = background[:, usable] / brightness[usable]
    squared_changes = np.einsum("fcp,fcp->fp", differences, differences)
    squared_tints = squared_changes - np.einsum("fcp,cp->fp", differences, directions) ** 2
    changed = _stands_out(squared_changes, _MIN_CHANGE)
    tinted = changed & _stands_out(squared_tints, _MIN_TINT)
    return bool(tinted.sum() > _MIN_TINTED_FRACTION * changed.sum())


def _stands_out(squared_lengths: np.ndarray, minimum: float) -> np.ndarray:
    return squared_lengths > max(minimum**2, _MIN_RATIO_TO_NOISE**2 * np.median(squared_lengths))
