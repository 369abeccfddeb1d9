"""Whether colour can tell a clip's objects from their shadows."""

import math

import numpy as np

from ..engine.image import ImageArray
from ..engine.sampling import sample_over_time

# The frames that are compared, and the pixels of each that are read, and that are compared.
_FRAMES = 9
_PIXELS = 640**2
_COMPARED_PIXELS = 8000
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
    colors = np.moveaxis(sample, 1, -1).reshape(len(sample), -1, 3)
    colors = colors[:, :: math.ceil(colors.shape[1] / _COMPARED_PIXELS)]
    colors = colors[:, np.isfinite(colors).all(axis=(0, 2))]
    background = np.median(colors, axis=0)
    brightness = np.linalg.norm(background, axis=-1)
    lit = brightness > 0
    if not lit.any():
        return False
    differences = (colors - background)[:, lit] / brightness[lit, None]
    tints = np.cross(differences, background[lit] / brightness[lit, None])
    changed = _stands_out(differences, _MIN_CHANGE)
    tinted = changed & _stands_out(tints, _MIN_TINT)
    return bool(tinted.sum() > _MIN_TINTED_FRACTION * changed.sum())


def _stands_out(vectors: np.ndarray, minimum: float) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1)
    return lengths > max(minimum, _MIN_RATIO_TO_NOISE * np.median(lengths))
