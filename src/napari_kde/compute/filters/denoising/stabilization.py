"""Making noise equally strong at every brightness: the generalised Anscombe transform."""

import math
from dataclasses import dataclass

import numpy as np

from ...common.noise import ChannelNoise
from ...common.separable import box_taps, smoothed

# The local mean that is restored is taken by two boxes of this radius, for white noise.
_MEAN_RADIUS = 9
_ANSCOMBE_OFFSET = 3 / 8


@dataclass(frozen=True)
class Stabilizer:
    """A transform for values whose noise has the variance `1 + slope * value`.

    It is a square root, continued as a straight line below `knee`, where the standard deviation
    stops falling. The noise of the result has a variance of 1.
    """

    slope: float
    knee: float
    mean_radius: int

    @classmethod
    def of(cls, noise: ChannelNoise) -> "Stabilizer":
        """For values that are `(value - noise.brightness) / noise.sigma`."""
        slope = noise.gain / noise.sigma
        knee = max(noise.min_sigma / noise.sigma, abs(slope) * math.sqrt(_ANSCOMBE_OFFSET / 2))
        # Correlated noise takes a larger area to average out.
        return cls(
            slope, knee, round(_MEAN_RADIUS * math.sqrt(max(noise.autocorrelation.sum(), 1)))
        )

    def forward(self, values: np.ndarray) -> np.ndarray:
        if not self.slope:
            return values
        variance = self.slope * values + (1 + _ANSCOMBE_OFFSET * self.slope**2)
        sigma = np.sqrt(np.maximum(variance, self.knee**2))
        return (sigma + variance / sigma) / self.slope

    def inverse(self, stable: np.ndarray) -> np.ndarray:
        """The values that `forward` takes to these."""
        sigma = np.maximum(stable * (self.slope / 2), self.knee)
        variance = (stable * self.slope - sigma) * sigma
        return (variance - (1 + _ANSCOMBE_OFFSET * self.slope**2)) / self.slope

    def unbiased_inverse(self, estimate: np.ndarray, noisy: np.ndarray) -> np.ndarray:
        """The mean values behind an estimate of `noisy`. Both are stabilised, and (z, y, x).

        A mean of square roots is below the root of the mean, by up to a quarter of a photon. That
        is added back, by Mäkitalo and Foi's closed form. Whatever the local mean still lacks is
        added too, so that sums over regions are kept.
        """
        if not self.slope:
            return estimate
        no_photons = 2 * math.sqrt(_ANSCOMBE_OFFSET)
        ratio = no_photons / np.maximum(estimate * math.copysign(1, self.slope), no_photons)
        photons = 1 / 4 + ratio * (1 / 4 + ratio * (-11 / 12 + ratio * (5 / 12)))
        values = self.inverse(estimate) + self.slope * photons
        taps = box_taps((0, self.mean_radius, self.mean_radius))
        lacking = (self.inverse(noisy) - values)[None]
        return values + smoothed(smoothed(lacking, taps), taps)[0]
