"""A test of fit for any transform: how far a coarse deformation would still move the image."""

import numpy as np

from ..engine.progress import Progress
from .deformable.fitting import Effort, Fit, fit_deformation
from .deformable.similarity import information_ratio
from .multiresolution import ImagePair
from .transform import Transform

_QUICK = Effort(max_pixels=np.inf, rounds=1, coarse_steps=8, fine_steps=6, judged=False)
# The deformation is fitted down to the finest level that has this many pixels to a sample spacing,
# but by dimension no further than this level.
_MIN_SPACING = 4
_MAX_LEVEL = {2: 3, 3: 1}
# It is rejected unless it multiplies the information at the next level by this.
_MIN_GAIN = 1.01
# Above this gain, no finer level is asked.
_CLEAR_GAIN = 1.1


def coarse_deformation(
    pair: ImagePair, transform: Transform, level: int, progress: Progress
) -> tuple[Fit, Transform]:
    """The deformation that a transform leaves, down to this level; and the two together."""
    fit = fit_deformation(*pair.aligned(level, transform), np.eye(4), _QUICK, 1.0, progress)
    return fit, transform @ Transform(np.eye(pair.ndim + 1), (fit.deformation,))


def measure_misfit(pair: ImagePair, transform: Transform, progress: Progress) -> float:
    """The mean distance that is left between the images, in the sampled image's world.

    It is 0 unless finer levels, which the deformation has not seen, confirm it. Differing contrasts
    can seem out of place when they are blurred.
    """
    last = 1 if transform.deformations else _MAX_LEVEL[pair.ndim]  # finer ones were just fitted
    min_spacing = _MIN_SPACING * pair.pixel_size
    level = max((k for k in range(1, last + 1) if pair.sample_spacing(k) >= min_spacing), default=1)
    fit, bent = coarse_deformation(pair, transform, level, progress)
    for finer in range(level + 1, max(level, pair.detail_level) + 2):
        sampled, before = pair.aligned(finer, transform)
        _, after = pair.aligned(finer, bent)
        gain = information_ratio(sampled.values, after.values, before.values)
        if gain < _MIN_GAIN:
            return 0.0
        if gain > _CLEAR_GAIN:
            break
    return fit.distance
