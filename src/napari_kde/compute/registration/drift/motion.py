"""Searching for the shifts that best explain how a few frames change, whatever stays put."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from .. import matrices
from .details import TINY, Details
from .fourier import squares
from .lone_object import Brightest
from .mixture import CLEAR, Estimate, Mixture
from .peaks import highest_peak, spread

# Aligning mere noise gains up to about half this log-likelihood, for each frame and axis.
_CHANCE = 3.0
# The evidence needed for shifts that were found elsewhere, and for a constant velocity.
_GIVEN_EVIDENCE = 25.0
_STEADY_EVIDENCE = 60.0
# A motion is certain with this many times that evidence.
_CERTAIN = 3.0
# Blurring an edge is much like shifting some layer. So shifts that explain the changes must win by
# this fraction of their information too, and by the second to be certain.
_MIN_LEAD = 0.025
_CERTAIN_LEAD = 0.05
# Things move in step if one shift for each frame explains this fraction of their changes, and
# rigidly if it explains the second.
_IN_STEP = 0.85
_RIGID = 0.95
# If less than this fraction of the changes is signal, noise hides the difference between the two.
_FAINT = 0.25
# What stays near moves less than this fraction of the field.
_NEAR = 1 / 8
# In pixels: about the width of the coarsest detail.
_SLOW = 6.0
_MAX_SEARCHES = 3
# In standard deviations: a lower peak of a correlation suggests no shift.
_MIN_PEAK = 4.0
# In pixels: the sizes that are tried for a motion of which only the direction is known.
_SMALL_MOTIONS = (0.1, 0.4, 1.2)
_STEADY_MOTIONS = (0.3, 0.9, 2.5)


@dataclass(frozen=True, eq=False)
class Motion:
    """Something that shifts from frame to frame."""

    details: Details
    mixture: Mixture
    estimate: Estimate
    is_certain: bool
    explained: float  # the fraction of the changes beyond noise

    @classmethod
    def find(cls, details: Details, mixture: Mixture) -> "Motion | None":
        """The likeliest motion, unless noise or a change in place would explain as much."""
        estimate = _Search(mixture).likeliest()
        evidence = mixture.evidence(estimate)
        chance = _CHANCE * details.view.ndim * (mixture.count + 1)
        explained = mixture.explained(estimate)
        if explained > _IN_STEP:
            needed = max(chance, _MIN_LEAD * mixture.information)
            certain = max(_CERTAIN * chance, _CERTAIN_LEAD * mixture.information)
        else:
            needed = certain = _CERTAIN * chance
        if evidence > needed:
            return cls(details, mixture, estimate, evidence > certain, explained)
        steady = _steady_drift(details)
        if steady is None:
            return None
        estimate = mixture.refine(mixture.estimate(steady))
        return cls(details, mixture, estimate, is_certain=False, explained=1.0)

    @property
    def in_step(self) -> bool:
        """Whether it is most of what changes, unlike one of many leaves or cars."""
        return self.explained > _IN_STEP

    @property
    def is_rigid(self) -> bool:
        """Whether it is all that changes, unlike the drift of cells that also jiggle."""
        is_faint = self.mixture.signal_share < _FAINT
        return self.in_step if is_faint else self.explained > _RIGID

    @functools.cached_property
    def _image(self) -> np.ndarray:
        """The detail that moves, where it is in the middle frame."""
        phases = self.estimate.phases[self.mixture.count // 2]
        return self.mixture.fourier.image(self.estimate.moving * phases)

    @functools.cached_property
    def brightest(self) -> Brightest:
        return Brightest.of(self.details.view, self._image)

    @functools.cached_property
    def is_one_object(self) -> bool:
        """Whether one object outshines all else that moves, and nothing fainter moves with it."""
        if not self.brightest.stands_out:
            return False
        shifts = self.estimate.shifts
        moves = (shifts[len(shifts) // 2] - shifts).round().astype(int)
        rest = Mixture(self.details, self.brightest.away_from_path(self.details, moves))
        estimate = rest.estimate(shifts)
        return rest.evidence(estimate) < _GIVEN_EVIDENCE or rest.explained(estimate) < _IN_STEP

    @property
    def distance(self) -> float:
        """How far it goes along any axis, in the world."""
        sizes = matrices.pixel_size(self.details.view.to_world)
        return float(np.ptp(self.estimate.shifts * sizes, axis=0).max())

    @property
    def is_slow(self) -> bool:
        """Whether it goes so short a way that its detail overlaps itself throughout."""
        return self.distance < _SLOW * self.details.view.pixel_size

    @property
    def stays_near(self) -> bool:
        """Whether it keeps to one part of the field, unlike something that floats past."""
        return bool(np.all(np.ptp(self.estimate.shifts, axis=0) < _NEAR * self.details.view.shape))

    @property
    def is_bright(self) -> bool:
        """Whether what moves is bright on a dark background."""
        return bool(np.sum(self._image**3) > 0)


def _steady_drift(details: Details) -> np.ndarray | None:
    """The shifts of a slow drift at a constant velocity, if there is one.

    With so few parameters it takes less evidence. It must beat the opposite drift, since it changes
    the frames much as bleaching does, and it is sought away from what is too steady.
    """
    mixture = Mixture(details, window=details.weights)
    estimate = _Search(mixture).steady()
    over_in_place, over_opposite = mixture.margins(estimate)
    needed = max(_STEADY_EVIDENCE, _MIN_LEAD * mixture.information)
    if over_in_place < 0 or over_opposite < needed:
        return None
    estimate = mixture.refine(estimate)
    return estimate.shifts if mixture.explained(estimate) > _IN_STEP else None


class _Search:
    """First guesses at the shifts, and ways out of a local maximum of their likelihood."""

    def __init__(self, mixture: Mixture) -> None:
        self._mixture = mixture
        self._fourier = mixture.fourier
        self._frames = mixture.changes + mixture.mean.astype(np.complex64)
        # For correlating a change with the mean, which has the still layer's power too.
        share = mixture.change_power / mixture.power
        self._mean_weights = mixture.signal_weights * share.astype(np.float32)

    def likeliest(self) -> Estimate:
        mixture = self._mixture
        by_changes = self._by_changes()
        large = self._best_of([by_changes, _with_jumps_reversed(by_changes), self._one_sided()])
        small = self._best_of(_at_sizes(self._small_shifts, _SMALL_MOTIONS))
        starts = [large]
        # At the start, noise gains more by large shifts than a faint specimen does by small ones.
        rival = mixture.in_place.likelihood
        if large.likelihood - rival < 2 * max(small.likelihood - rival, CLEAR):
            starts.append(mixture.refine(small))
        return mixture.refine(max(map(self._improved, starts), key=lambda each: each.likelihood))

    def steady(self) -> Estimate:
        """The likeliest drift at a constant velocity, if it is slow."""
        times = np.linspace(-1, 1, self._mixture.count)
        velocity = times @ self._small_shifts
        return self._best_of(_at_sizes(np.outer(times, velocity), _STEADY_MOTIONS))

    def _best_of(self, starts: list[np.ndarray]) -> Estimate:
        return max(map(self._mixture.estimate, starts), key=lambda each: each.likelihood)

    def _by_changes(self) -> np.ndarray:
        """Each change aligned with those before it, which is right if the motion is large."""
        changes = self._mixture.changes
        shifts = np.zeros((len(changes), 3))
        template = changes[0].copy()
        for k in range(1, len(changes)):
            product = changes[k].conj() * template * self._mixture.signal_weights
            correlations = self._fourier.periodic(product)
            scores = np.square(np.maximum(correlations / spread(correlations), 0)) / 2
            shifts[k] = highest_peak(scores + self._mixture.near(shifts[k - 1]))
            template += changes[k] * self._fourier.phases(-shifts[k : k + 1])[0]
        return shifts

    def _one_sided(self) -> np.ndarray:
        """Each frame onto the middle one, which is right even if they lie in just two places.

        A still layer correlates with itself equally at opposite shifts, so the odd part lacks it.
        """
        products = self._frames.conj() * self._frames[len(self._frames) // 2]
        shifts = np.zeros((len(products), 3))
        for k, odd in enumerate(self._fourier.periodic(1j * products.imag * self._mean_weights)):
            if odd.max() > _MIN_PEAK * spread(odd):
                shifts[k] = highest_peak(odd)
        return shifts

    @functools.cached_property
    def _small_shifts(self) -> np.ndarray:
        """The changes regressed on the mean's gradient, which tells a small motion's direction."""
        mean = self._mixture.mean
        frequencies = self._fourier.frequencies
        slopes = (self._mixture.changes * (mean.conj() * self._mean_weights)).imag @ frequencies
        return slopes / ((squares(mean) * self._mean_weights) @ frequencies**2 + TINY)

    def _improved(self, best: Estimate) -> Estimate:
        for _ in range(_MAX_SEARCHES):
            shifts = self._onto_others(best)
            if np.abs(shifts - best.shifts).max() < 1:
                break
            candidate = self._mixture.estimate(shifts, best.powers)
            if candidate.likelihood < best.likelihood:
                break
            best = candidate
        return best

    def _onto_others(self, estimate: Estimate) -> np.ndarray:
        """Each frame's best shift of all, for a still and a moving layer estimated without it."""
        powers = estimate.powers
        frames = self._frames - np.outer(self._mixture.light, estimate.fading.astype(np.complex64))
        total, of_still, of_moving = (
            terms.sum(axis=0) - terms
            for terms in (estimate.phases, frames, frames * estimate.phases.conj())
        )
        a = (len(frames) - 1 + powers.noise / powers.still).astype(np.float32)
        b = (len(frames) - 1 + powers.noise / powers.moving).astype(np.float32)
        inverse = 1 / np.maximum(a * b - squares(total), 1e-3)
        still = (b * of_still - total * of_moving) * inverse
        moving = (a * of_moving - total.conj() * of_still) * inverse
        products = (frames - still).conj() * moving / powers.noise.astype(np.float32)
        surfaces = self._fourier.sums(products)
        neighbors = np.pad(estimate.shifts, ((1, 1), (0, 0)), "reflect")
        for k, surface in enumerate(surfaces):
            surface += self._mixture.near(neighbors[k]) + self._mixture.near(neighbors[k + 2])
        return np.array(list(map(highest_peak, surfaces)))


def _with_jumps_reversed(shifts: np.ndarray) -> np.ndarray:
    """The changes after a jump are the negative of those before, so they may align backwards."""
    steps = np.diff(shifts, axis=0, prepend=shifts[:1])
    lengths = np.linalg.norm(steps, axis=1)
    steps[lengths > lengths.max() / 2] *= -1
    return steps.cumsum(axis=0)


def _at_sizes(shifts: np.ndarray, sizes: tuple[float, ...]) -> list[np.ndarray]:
    """The shifts, scaled to each of these root mean square lengths."""
    size = math.sqrt(np.square(shifts).sum() / len(shifts)) or 1
    return [shifts * (each / size) for each in sizes]
