"""The detail of a few frames: its mean, its changes, and the places that are too steady."""

import functools

import numpy as np

from ...engine.progress import Progress
from ...engine.threads import parallel_map
from .frames import View, zero_filled

# A place is taken for a pattern if it has this many times the usual ratio of lasting energy to
# changing energy. A moving specimen's ratio is never taken to be below the second number.
_TOO_STEADY = 6.0
_MIN_USUAL_RATIO = 0.3
# Beyond this ratio, a place's change may be that of a bright label's edge on a fading background.
_SUSPECT_RATIO = 10.0
# The middle of a cell that barely moves changes little too, but keeps more than this weight.
_CORE_WEIGHT = 0.02
# Places of less weight are blurred, and multiplied by this so that they grow.
_CORE_REACH = 4.0
# Changes are slow if the mean has this many times their energy.
_SLOW = 1.5
# A pattern changes by itself where its changes have this many times the usual energy.
_RESTLESS = 3.0
# Where a pattern has this many times the energy of the rest, its local gain can be told.
_DOMINANT = 4.0
# The frames are split into this many periods, between which a changing scene differs.
_PERIODS = 4
# Ratios are capped here, so that their powers stay finite.
_MAX_RATIO = 1e3
TINY = np.float32(1e-30)


class Details:
    """A few frames in one view. Arrays with a value for each frame have it first."""

    def __init__(self, view: View, frames: list[np.ndarray], progress: Progress) -> None:
        self.view = view
        self.details = parallel_map(view.detail, frames, progress)
        self._first_level = _mean_level(frames[0])
        self.light = np.array([self.light_of(frame) for frame in frames])
        self._progress = progress

    @functools.cached_property
    def mean(self) -> np.ndarray:
        """It holds the whole pattern, and a smeared copy of the specimen."""
        total = functools.reduce(np.add, map(zero_filled, self.details))
        counts = np.isfinite(self.details).sum(axis=0, dtype=np.float32)
        return total / np.maximum(counts, 1)

    @functools.cached_property
    def differences(self) -> np.ndarray:
        """Each frame less the mean."""
        return zero_filled(np.array(self.details) - self.mean)

    @functools.cached_property
    def changes(self) -> np.ndarray:
        """The differences, without those of the pattern itself."""
        return self._unfaded * self.visibility

    def light_of(self, frame: np.ndarray) -> float:
        """A frame's mean less the first's, so that an even light is 0 and its average is too."""
        return _mean_level(frame) - self._first_level

    def change_of(self, frame: np.ndarray) -> np.ndarray:
        """As one of the `changes`, for any frame of the series."""
        difference = zero_filled(self.view.detail(frame) - self.mean)
        return (difference - (1 - self.weights) * self._faded(difference)) * self.visibility

    @functools.cached_property
    def weights(self) -> np.ndarray:
        """Near 0 where there is much detail but little change, as at a label, dust or a field stop.

        A moving specimen changes in proportion to its detail, so this needs no registration.
        """
        lasting = self._lasting
        # An object that comes and goes has not merely faded.
        share = dominance(lasting, self.view.energy(self.differences))
        changing = self.view.energy(self.differences - share * self._fading)
        changing += max(1e-6 * changing.mean(), 1e-9 * lasting.mean())
        ratios = lasting / changing
        # The usual ratio is that of the places which change most.
        every = np.s_[:, ::3, ::3]
        shares = np.square(changing[every] / (1 + ratios[every] / _SUSPECT_RATIO), dtype=float)
        usual = np.quantile(ratios[every], 0.5, method="inverted_cdf", weights=shares)
        return _below_one(ratios / np.float32(_TOO_STEADY * max(usual, _MIN_USUAL_RATIO)))

    @functools.cached_property
    def far_too_steady(self) -> np.ndarray:
        """1 where the weights are next to nothing, falling to 0 a few pixels away."""
        cores = (self.weights < _CORE_WEIGHT).astype(np.float32)
        return np.minimum(_CORE_REACH * self.view.blurred(cores), 1)

    @functools.cached_property
    def changes_slowly(self) -> bool:
        """Whether the mean holds much of the detail even where it is not far too steady."""
        elsewhere = 1 - self.far_too_steady
        # The blur takes away most of any grain.
        lasting, changing = (
            np.square(self.view.blurred(each * elsewhere)).sum()
            for each in (self.mean, self.changes[len(self.changes) // 4])
        )
        return bool(lasting > _SLOW * changing)

    @property
    def changes_are_bright(self) -> bool:
        """Whether what is not too steady is bright on a dark background."""
        return bool(np.nansum((self.weights * self.details[len(self.details) // 2]) ** 3) > 0)

    @functools.cached_property
    def visibility(self) -> np.ndarray:
        """Near 0 where a pattern changes by itself, as a label's edge does on a fading scene."""
        changing = self.view.energy(self._unfaded)
        usual = np.average(changing, weights=self.weights) + TINY
        return _below_one((1 - self.weights) * changing / (_RESTLESS * usual))

    @functools.cached_property
    def _lasting(self) -> np.ndarray:
        return self.view.energy(self.mean) + TINY

    @functools.cached_property
    def _fading(self) -> np.ndarray:
        return np.array(parallel_map(self._faded, list(self.differences), self._progress))

    def _faded(self, difference: np.ndarray) -> np.ndarray:
        """The part of a difference that is a change in the local gain of the mean."""
        return self.view.blurred(difference * self.mean) * (self.mean / self._lasting)

    @functools.cached_property
    def _unfaded(self) -> np.ndarray:
        # Elsewhere a local gain would also take up some of the specimen's motion.
        return self.differences - (1 - self.weights) * self._fading


class UnweightedDetails(Details):
    """With no place taken for a pattern."""

    @functools.cached_property
    def weights(self) -> np.ndarray:
        return np.ones_like(self.mean)


def by_period(values: np.ndarray) -> np.ndarray:
    """From a value for each frame, the mean of each of a few periods."""
    groups = np.array_split(values, min(_PERIODS, len(values)))
    return np.array([group.mean(axis=0) for group in groups])


def without_lines(detail: np.ndarray) -> np.ndarray:
    """Without the offsets of a sensor's rows and columns."""
    for axis in (1, 2):
        detail = detail - np.median(detail, axis=axis, keepdims=True)
    return detail


def dominance(energy: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """From 0 to 1, as the energy comes to exceed that of the rest by far."""
    return _below_one(np.square(np.minimum(_DOMINANT * rest, _MAX_RATIO * energy) / energy))


def _below_one(ratios: np.ndarray) -> np.ndarray:
    """A smooth step, from 1 for small ratios to 0 for large ones."""
    return 1 / (1 + np.square(np.minimum(ratios, _MAX_RATIO)))


def _mean_level(frame: np.ndarray) -> float:
    sample = frame[:, ::3, ::3]
    return float(zero_filled(sample).sum() / max(np.isfinite(sample).sum(), 1))
