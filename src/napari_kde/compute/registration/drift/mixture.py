"""Frames as the sum of a layer that stays put, one that shifts, one that fades, and noise.

At each frequency, frame t is `still + moving * phases[t] + fading * light[t] + noise`. All four are
taken to be Gaussian, with a power for each band of frequencies. The likelihood of the shifts is
then known in closed form, however strong the still layer is.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import fft, optimize

from .details import TINY, Details
from .fourier import Fourier, band_ratio, squares

# No power is less than this fraction of its band's.
_MIN_POWER = 1e-9
# Noise has at least this fraction of the changes' power, and the second of the band's. Single
# precision rounds about that much, and less noise would let the rounding pass for a motion.
_MIN_NOISE = 1e-3
_ROUNDING = 1e-5
# Nor is any more than this multiple. Without motion or noise, the still and the moving layer can
# cancel each other, and rounding would drive both powers to infinity.
_MAX_POWER = 1e3
# A frame's noise is within this factor of the median frame's, in variance.
_MAX_NOISE_RATIO = 4.0
# A frame's residual from a regression tells its noise only if it keeps this fraction of it.
_MIN_FREEDOM = 0.5
# White noise is what the changes have in this quietest fraction of the frequencies.
_QUIET = 0.2
# Whitening takes a band to have at least this fraction of the strongest one's power, and to be at
# least this much signal.
_MIN_WHITENED = 1e-5
_MIN_SIGNAL = 0.02
# The powers are updated this often: from those of similar shifts, from a guess, and to convergence.
_UPDATES = 2
_FIRST_UPDATES = 5
_FULL_UPDATES = 12
# The prior of a long step falls with this power of its length, as a Cauchy distribution's does.
_STEP_TAIL = 3.0
# Shifts are final once a step gains less than this log-likelihood, or this fraction of evidence.
_MIN_GAIN = 0.3
_MIN_RELATIVE_GAIN = 1e-3
_MAX_EVALUATIONS = 20
# A log-likelihood that is beyond any doubt.
CLEAR = 1000.0
# Shifts that were fitted to noise beat their opposites too, so that counts for this much only.
_OPPOSITE_WEIGHT = 0.25


class Powers(NamedTuple):
    """The variance of each part, at each frequency."""

    still: np.ndarray
    moving: np.ndarray
    fading: np.ndarray
    noise: np.ndarray


class Estimate(NamedTuple):
    """The spectra of the layers, for given shifts."""

    shifts: np.ndarray  # (frame, axis), in pixels: a frame at x shows the layer at x + shift
    phases: np.ndarray
    powers: Powers
    still: np.ndarray
    moving: np.ndarray
    fading: np.ndarray
    covariances: tuple[np.ndarray, np.ndarray]  # of the moving layer's error with the other two's
    likelihood: float  # its logarithm, with the prior of the steps


class Mixture:
    """The model for some frames, whose spectra are each the `mean` plus one of the `changes`.

    `window` is how much each pixel counts.
    """

    def __init__(self, details: Details, window: np.ndarray | float = 1.0) -> None:
        fourier = Fourier(details.view)
        taper = fourier.taper * window
        spectra = fourier.spectrum(details.changes * taper)
        self._details = details
        self.fourier = fourier
        self.count = len(spectra)
        self._precisions = _precisions(spectra[:, fourier.is_fine], details.light)
        self._offset = self._sum(spectra) / self.count
        self.changes = spectra - self._offset.astype(np.complex64)
        self._change_energy = (self._precisions @ squares(self.changes)).astype(float)
        self.change_power = fourier.band_mean(self._change_energy) / (self.count - 1)
        self.white_noise = float(np.quantile(self.change_power, _QUIET))
        self._mean_light = np.average(details.light, weights=self._precisions)
        light = details.light - self._mean_light
        self._light_unit = math.sqrt(self._precisions @ light**2) or 1
        self.light = (light / self._light_unit).astype(np.float32)
        self._with_light = self._sum(self.changes, self.light)
        self._gains = np.ones((self.count, 1), np.float32)
        # A label or dust is far stronger than one power for the whole field would allow.
        self.set_mean(details.mean * details.weights * taper)

    def set_mean(self, tapered: np.ndarray) -> None:
        self.mean = self.fourier.spectrum(tapered) + self._offset
        self.power = self.fourier.band_mean(squares(self.mean) + self._change_energy) + TINY
        self._least_noise = _MIN_NOISE * self.change_power + _ROUNDING * self.power

    def fit_gains(self, estimate: Estimate) -> None:
        """Let the moving layer fade with the light, as far as the fading layer resembles it."""
        smear = estimate.moving * estimate.phases.mean(axis=0)
        weighted = smear / (estimate.powers.noise + estimate.powers.fading)
        rate = np.vdot(weighted, estimate.fading).real / (np.vdot(weighted, smear).real + 1)
        self._gains = np.maximum(self._gains + np.float32(rate) * self.light[:, None], 0)

    def estimate(self, shifts: np.ndarray, powers: Powers | None = None) -> Estimate:
        """The layers for these shifts. `powers` are those of similar shifts."""
        phases = self.fourier.phases(shifts) * self._gains
        return self._fit(shifts, phases, powers, _UPDATES if powers else _FIRST_UPDATES)

    def refine(self, start: Estimate) -> Estimate:
        """The likeliest shifts near the start."""
        errors = self.standard_errors(start)
        tolerance = max(
            _MIN_GAIN, _MIN_RELATIVE_GAIN * (start.likelihood - self.in_place.likelihood)
        )
        # SciPy's tolerance is relative, so costs are counted from far away.
        ftol = 1e-6
        origin = start.likelihood + tolerance / ftol
        best = start

        def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best
            estimate = self.estimate(start.shifts + steps.reshape(-1, 3) * errors, best.powers)
            best = max(best, estimate, key=lambda each: each.likelihood)
            return origin - estimate.likelihood, -(self._gradient(estimate) * errors).ravel()

        optimize.minimize(
            cost,
            np.zeros(start.shifts.size),
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": _MAX_EVALUATIONS, "maxls": 5, "ftol": ftol},
        )
        return best

    def standard_errors(self, estimate: Estimate) -> np.ndarray:
        """Of a frame's shift along each axis, in pixels. They are at most 1."""
        information = squares(estimate.moving) / estimate.powers.noise
        return 1 / np.sqrt(2 * information @ self.fourier.frequencies**2 + 1)

    def likelihoods(self, estimate: Estimate, frame: np.ndarray) -> np.ndarray:
        """The log-likelihood of each shift of any frame of the series, up to a constant."""
        fourier = self.fourier
        change = fourier.spectrum(self._details.change_of(frame) * fourier.taper) - self._offset
        light = (self._details.light_of(frame) - self._mean_light) / self._light_unit
        rest = change + self.mean - estimate.still - light * estimate.fading
        return fourier.sums(rest.conj() * estimate.moving / estimate.powers.noise)

    def near(self, shift: np.ndarray) -> np.ndarray:
        """The log-prior of each shift, for a frame that is next to one with this shift."""
        return np.roll(self._step_priors, shift.round().astype(int), (0, 1, 2))

    @functools.cached_property
    def _step_priors(self) -> np.ndarray:
        steps = np.meshgrid(*(fft.fftfreq(n, 1 / n) for n in self.fourier.shape), indexing="ij")
        return _step_prior(np.stack(steps, axis=-1)).astype(np.float32)

    @functools.cached_property
    def in_place(self) -> Estimate:
        """A rival to any shifts, in which the moving layer waxes or wanes where it is.

        That is a change of focus, say, which a small shift of some layer could also mimic.
        """
        scales = np.sqrt(self._precisions[:, None])
        unlit = self.changes - np.outer(self.light, self._with_light.astype(np.complex64))
        weighted = (unlit * scales * np.sqrt(self.signal_weights)).view(np.float32)
        _, courses = np.linalg.eigh(weighted @ weighted.T)
        course = (courses[:, -1:] * math.sqrt(self.count) / scales).astype(np.complex64)
        return self._fit(np.zeros((self.count, 3)), course, None, _FULL_UPDATES)

    def evidence(self, estimate: Estimate) -> float:
        """The log-likelihood by which the shifts beat both a change in place and their opposites.

        The first rival fits frames that lie in just two places perfectly. If it were true, though,
        the opposite shifts would do as well as these, so beating them alone is some evidence too.
        """
        over_in_place = self._lead(estimate, self.in_place)
        if over_in_place > CLEAR:
            return over_in_place
        over_in_place, over_opposite = self.margins(estimate)
        return max(min(over_in_place, over_opposite), _OPPOSITE_WEIGHT * over_opposite)

    def margins(self, estimate: Estimate) -> tuple[float, float]:
        """The log-likelihoods by which the shifts beat a change in place, and their opposites."""
        forward = self._fit(estimate.shifts, estimate.phases, None, _FULL_UPDATES)
        opposite = self._fit(-estimate.shifts, estimate.phases.conj(), None, _FULL_UPDATES)
        return self._lead(forward, self.in_place), self._lead(forward, opposite)

    def likelihood(self, shifts: np.ndarray) -> float:
        """The log-likelihood of these shifts, with the powers fitted in full."""
        return self._fit(shifts, self.fourier.phases(shifts), None, _FULL_UPDATES).likelihood

    def _lead(self, estimate: Estimate, rival: Estimate) -> float:
        """The difference in log-likelihood, less any that comes from fitting the mean better.

        That is no evidence, since a still scene with stripes looks smeared along them.
        """
        by_mean = self._likelihood_of_mean(estimate) - self._likelihood_of_mean(rival)
        return estimate.likelihood - rival.likelihood - max(by_mean, 0)

    def _likelihood_of_mean(self, estimate: Estimate) -> float:
        powers = estimate.powers
        smear = squares(self._sum(estimate.phases) / self.count)
        variance = powers.still + powers.moving * smear + powers.noise / self.count
        return -float((np.log(variance) + squares(self.mean) / variance).sum())

    def explained(self, estimate: Estimate) -> float:
        """The fraction of the changes beyond white noise that the shifts account for."""
        # Bands of mere noise are left out, since the error of its level would add up over them.
        signal = np.maximum(self.change_power - self.white_noise, 0)
        weights = self.fourier.response**2 * signal / (self.change_power + TINY)
        unexplained = max((estimate.powers.noise - self.white_noise) @ weights, 0)
        moved = 1 - squares(estimate.phases.mean(axis=0))
        explained = max((estimate.powers.moving * moved) @ weights, 0)
        return float(explained / (explained + unexplained + TINY))

    @property
    def information(self) -> float:
        """Roughly, the log-likelihood by which explaining all the changes beats white noise."""
        ratios = np.maximum(self.change_power / (self.white_noise + TINY), 1)
        return self.count * float(np.log(ratios).sum())

    @property
    def signal_share(self) -> float:
        """The fraction of the changes that is not white noise."""
        weights = self.fourier.response**2
        return float(1 - self.white_noise * weights.sum() / (self.change_power @ weights))

    @functools.cached_property
    def signal_weights(self) -> np.ndarray:
        """For correlating two changes: they are whitened where they exceed white noise."""
        power = self.change_power + _MIN_WHITENED * self.change_power.max() + TINY
        weights = np.maximum(1 - self.white_noise / power, _MIN_SIGNAL) / power
        return (weights / weights.max()).astype(np.float32)

    def _fit(
        self, shifts: np.ndarray, phases: np.ndarray, powers: Powers | None, updates: int
    ) -> Estimate:
        """Alternately the layers' posterior, and the powers by MacKay's fixed-point rule."""
        count = self.count
        total = self._sum(phases)
        lit = self._sum(phases, self.light)
        norm = float(self._precisions @ squares(phases[:, 0]))
        of_still = count * self.mean
        of_moving = self._sum(phases.conj() * self.changes) + total.conj() * self.mean
        of_fading = self._with_light
        energy = self._change_energy + count * squares(self.mean)
        guess = np.maximum(self.change_power, self._least_noise)
        powers = powers or Powers(self.power, self.power, guess, guess)
        for update in range(updates + 1):
            # The normal equations, in units of the noise. The still and the fading layer are
            # orthogonal in time, so each is coupled to the moving one alone, and is eliminated.
            noise = powers.noise
            priors = [noise / power for power in powers[:3]]
            still_alone = 1 / (count + priors[0])
            fading_alone = 1 / (1 + priors[2])
            to_still = total * still_alone
            to_fading = lit * fading_alone
            taken = squares(total) * still_alone + squares(lit) * fading_alone
            variance = 1 / (np.maximum(norm - taken, 0) + priors[1])
            moving = of_moving - to_still.conj() * of_still - to_fading.conj() * of_fading
            moving *= variance
            still = of_still * still_alone - to_still * moving
            fading = of_fading * fading_alone - to_fading * moving
            fitted = of_still.conj() * still + of_moving.conj() * moving + of_fading.conj() * fading
            misfit = energy - fitted.real
            if update < updates:
                variances = [
                    still_alone + squares(to_still) * variance,
                    variance,
                    fading_alone + squares(to_fading) * variance,
                ]
                powers = self._updated([still, moving, fading], variances, priors, misfit)
        determinant = 1 / (variance * still_alone * fading_alone * math.prod(priors))
        likelihood = -float((count * np.log(noise) + np.log(determinant) + misfit / noise).sum())
        likelihood += float(_step_prior(np.diff(shifts, axis=0)).sum())
        covariances = (-noise * variance * to_still.conj(), -noise * variance * to_fading.conj())
        return Estimate(shifts, phases, powers, still, moving, fading, covariances, likelihood)

    def _updated(
        self,
        layers: list[np.ndarray],
        variances: list[np.ndarray],
        priors: list[np.ndarray],
        misfit: np.ndarray,
    ) -> Powers:
        """Each part's energy, over the share of it that the frames determine and not its prior."""
        fourier = self.fourier
        energies = list(map(squares, layers))
        shares = [1 - prior * variance for prior, variance in zip(priors, variances, strict=True)]
        floor = _MIN_POWER * self.power
        still, moving, fading = (
            band_ratio(fourier.bands_and_axes, energy, share).clip(floor, _MAX_POWER * self.power)
            for energy, share in zip(energies, shares, strict=True)
        )
        residual = misfit - sum(map(np.multiply, priors, energies))
        noise = band_ratio(fourier.bands, residual, self.count - np.sum(shares, axis=0))
        return Powers(still, moving, fading, np.maximum(noise, self._least_noise))

    def _gradient(self, estimate: Estimate) -> np.ndarray:
        """Of the likelihood, by each frame's shift."""
        noise = estimate.powers.noise
        moving = estimate.moving
        common = (self.mean - estimate.still).conj() * moving - estimate.covariances[0]
        fading = estimate.fading.conj() * moving + estimate.covariances[1]
        terms = self.changes.conj() * (moving / noise).astype(np.complex64)
        terms += (common / noise).astype(np.complex64)
        terms -= self.light[:, None] * (fading / noise).astype(np.complex64)
        terms *= estimate.phases
        slopes = np.ascontiguousarray(terms.imag) @ self.fourier.frequencies
        steps = np.diff(estimate.shifts, axis=0)
        pulls = _STEP_TAIL * steps / (1 + np.square(steps).sum(axis=1, keepdims=True))
        of_prior = np.diff(pulls, axis=0, prepend=0, append=0)
        return of_prior - 2 * self._precisions[:, None] * slopes

    def _sum(self, spectra: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """Over the frames, each weighted by its precision."""
        weights = self._precisions * factors
        return (weights @ spectra.view(np.float32)).view(np.complex64).astype(complex)


def _step_prior(steps: np.ndarray) -> np.ndarray:
    """The log-prior of steps between frames. Short ones are likelier, but none is ruled out."""
    return -_STEP_TAIL / 2 * np.log1p(np.square(steps).sum(axis=-1))


def _precisions(fine_changes: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Of the frames, with a mean of 1. They differ because noise falls as the light fades.

    What follows the light, as a label's edge does, is no noise, and is left out by regression.
    """
    regressors = np.column_stack([np.ones_like(light), light - light.mean()])
    to_residuals = np.eye(len(light)) - regressors @ np.linalg.pinv(regressors)
    is_fitted = to_residuals.diagonal() < _MIN_FREEDOM
    to_residuals[is_fitted] = np.eye(len(light))[is_fitted]
    energies = squares(to_residuals.astype(np.float32) @ fine_changes).sum(axis=1, dtype=float)
    variances = energies / to_residuals.diagonal() + TINY
    ratios = np.clip(np.median(variances) / variances, 1 / _MAX_NOISE_RATIO, _MAX_NOISE_RATIO)
    return (ratios / ratios.mean()).astype(np.float32)
