"""The part of a series that is fixed to the camera, and its removal from a frame."""

import numpy as np

from .details import TINY, Details, by_period, dominance, without_lines
from .frames import View, median, zero_filled
from .mixture import Estimate, Mixture

# A pattern is kept where it has this many times the energy that a mean of the frames has by chance.
_SIGNIFICANCE = 3.0
# In pixels: grain is the detail that this much blur removes.
_GRAIN_SIGMA = 1.0
# A mean is as rough as grain if that blur removes this fraction of its energy. The cells in it are
# then what is left after a blur of the second number of pixels.
_ROUGH = 0.12
_CELL_SIGMA = 2.0
# A pattern with less than this fraction of the specimen's pull is not worth subtracting.
_MIN_PULL = 0.03
# The layers are estimated again until no frame moves by this many pixels.
_SETTLED = 0.05
_MAX_ROUNDS = 8
# The mean is not hidden where the moving layer accounts for this fraction of it.
_FAIR_SHARE = 0.3
# The spectra's taper is undone down to this weight. Frames are not compared so near their border.
_MIN_TAPER = 0.25


class Pattern:
    """Detail that is fixed to the camera."""

    def __init__(self, details: Details, values: np.ndarray) -> None:
        view = details.view
        self._view = view
        self._values = values
        self._visibility = details.visibility
        energy = view.energy(values) + TINY
        self._smear = details.mean - values  # of the specimen
        rest = view.energy(details.changes) + view.energy(self._smear)
        self._local_share = dominance(energy, rest)
        self._weights = self._local_share / energy
        self._total = float(np.vdot(values * values, self._weights)) or 1.0

    def removed_from(self, detail: np.ndarray) -> np.ndarray:
        """What moves in a frame.

        A field stop fades and a label does not, so the gain is local wherever it can be told.
        """
        products = zero_filled(detail - self._smear) * self._values
        overall = float(np.vdot(products, self._weights)) / self._total
        gains = self._view.blurred(products) * self._weights + overall * (1 - self._local_share)
        return (detail - gains * self._values) * self._visibility


def steady_pattern(details: Details) -> Pattern | None:
    """What stays put in frames in which nothing moves as one."""
    return _pattern(details, details.mean, by_period(details.changes))


def pattern_among(details: Details) -> Pattern | None:
    """What is far steadier than cells that each move in their own way, and the sensor's grain.

    The rest of the mean is left alone, since slow cells are in it.
    """
    view = details.view
    mean = details.mean
    still = mean - without_lines(mean * (1 - details.far_too_steady))
    roughness = view.energy(mean - view.blurred(mean, _GRAIN_SIGMA)) / (view.energy(mean) + TINY)
    if median(roughness) > _ROUGH and _is_grainy(view, mean, by_period(details.changes)):
        rest = (mean - still) * details.weights
        still = mean - view.blurred(rest, _CELL_SIGMA)
    return _if_it_pulls(details, still)


def pattern_behind(details: Details, mixture: Mixture, shifts: np.ndarray) -> Pattern | None:
    """What stays put while the specimen shifts about so."""
    estimate = separated(details, mixture, shifts)
    smear = estimate.phases.mean(axis=0)
    moved = by_period(estimate.phases) - smear
    fourier = mixture.fourier
    taper = np.maximum(fourier.taper, _MIN_TAPER)
    still = details.mean - fourier.image(estimate.moving * smear) / taper
    errors = by_period(details.changes) - fourier.image(estimate.moving * moved) / taper
    return _pattern(details, still, errors, fourier.taper)


def separated(details: Details, mixture: Mixture, shifts: np.ndarray) -> Estimate:
    """The layers, with the specimen that the mean's weights hide filled in from the last round."""
    view = details.view
    fourier = mixture.fourier
    mean = details.mean * fourier.taper
    energy = view.energy(mean) + TINY
    estimate = mixture.estimate(shifts)
    for _ in range(_MAX_ROUNDS):
        before = estimate
        smear = fourier.image(before.moving * before.phases.mean(axis=0))
        # A specimen that barely moves looks too steady, but is in the moving layer all the same.
        share = view.blurred(smear * mean) / energy
        weights = np.maximum(details.weights, np.clip(share / _FAIR_SHARE, 0, 1) ** 2)
        mixture.set_mean(smear + weights * (mean - smear))
        mixture.fit_gains(before)
        estimate = mixture.refine(mixture.estimate(before.shifts, before.powers))
        if np.ptp(estimate.shifts - before.shifts, axis=0).max() < _SETTLED:
            break
    return estimate


def _pattern(
    details: Details, still: np.ndarray, errors: np.ndarray, weights: np.ndarray | float = 1.0
) -> Pattern | None:
    """What is still, wherever noise or a changing scene could not have left as much.

    `errors` are how each period differs from it, and `weights` how far each pixel is trusted.
    """
    view = details.view
    if not _is_grainy(view, still, errors):
        chance = view.energy(errors) / (len(errors) - 1)
        energy = view.energy(still) + TINY
        # The offsets of whole rows and columns are known even where they are far below the noise.
        by_chance = np.square(np.minimum(_SIGNIFICANCE * chance, energy) / energy)
        still = still - without_lines(still * by_chance)
    return _if_it_pulls(details, still, weights)


def _if_it_pulls(
    details: Details, still: np.ndarray, weights: np.ndarray | float = 1.0
) -> Pattern | None:
    view = details.view
    specimen = details.mean - still + details.changes[0]
    if _pull(view, still * weights) <= _MIN_PULL * _pull(view, specimen * weights):
        return None
    return Pattern(details, still)


def _is_grainy(view: View, still: np.ndarray, errors: np.ndarray) -> bool:
    """Whether the finest detail stays put in most places, so that the pattern is everywhere."""
    fine = np.array([each - view.blurred(each, _GRAIN_SIGMA) for each in (still, *errors)])
    chance = median(view.energy(fine[1:])) / (len(errors) - 1)
    return median(view.energy(fine[0])) > _SIGNIFICANCE * chance


def _pull(view: View, values: np.ndarray) -> float:
    """The sum of squared slopes, which is how strongly an image holds a registration in place."""
    smooth = view.blurred(values, _GRAIN_SIGMA)  # much as the tracker samples it
    slopes = (np.diff(smooth, axis=axis) for axis in (1, 2))
    return sum(float(np.vdot(slope, slope)) for slope in slopes)
