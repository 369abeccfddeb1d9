"""Placing frames by the likelihood of the mixture, which is more precise on a faint specimen.

The tracker compares one band of detail. Here each frequency counts by its signal and its noise,
and the template is the moving layer's posterior mean, which has next to no noise of its own.
"""

import functools
from dataclasses import replace

import numpy as np

from ...engine.progress import Progress
from .. import matrices
from .frames import Frames
from .pattern import separated
from .peaks import highest_peak, summit
from .reading import Reading
from .tracking import Position

# The tracker does better above this correlation, and below this standard error in pixels.
_CLEAR = 0.7
_FAINT = 0.12
# The mixture takes the field to be periodic, which biases shifts by up to this fraction.
_BIAS = 0.02


def refined(
    positions: list[Position], frames: Frames, reading: Reading, progress: Progress
) -> list[Position]:
    """The positions, with those of the reliable frames found again if that is more precise."""
    motion = reading.motion
    if not motion or not reading.follows or reading.correlation > _CLEAR:
        return positions
    if reading.uncertainty < max(_FAINT * reading.view.finest_pixel_size, _BIAS * motion.distance):
        return positions
    view = motion.details.view
    mixture = motion.mixture
    estimate = separated(motion.details, mixture, motion.estimate.shifts)
    errors = mixture.standard_errors(estimate) * matrices.pixel_size(view.to_world)
    if np.linalg.norm(errors[-view.ndim :]) > reading.uncertainty:
        return positions

    positions = positions.copy()
    reliable = [k for k, each in enumerate(positions) if not each.reason]
    surfaces = frames.map(functools.partial(mixture.likelihoods, estimate), reliable, progress)
    shift = estimate.shifts[0]
    for k, surface in zip(reliable, surfaces, strict=True):
        # The prior only chooses among the peaks, so that the shifts do not lag.
        shift = summit(surface, highest_peak(surface + mixture.near(shift)))
        matrix = view.to_world @ matrices.affine(1, shift) @ view.from_world
        positions[k] = replace(positions[k], matrix=matrix)
    return positions
