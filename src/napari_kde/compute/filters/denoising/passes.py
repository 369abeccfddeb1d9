"""The passes that denoise a tile: one of Haar thresholding, and then two of non-local Bayes.

Each pass groups similar patches, estimates every patch of each group, and averages the estimates
that overlap. Its result is the pilot of the next. Tiles here are float32 (channel, z, y, x), with
noise of variance 1 that is independent between channels.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from ...common.noise_spectrum import PATCH
from ...common.separable import smoothed
from ...engine.image import Triple
from . import haar, matching
from .bayes import WHITE_PRECISION, Prior, shrink_groups
from .patches import Average


@dataclass(frozen=True)
class Geometry:
    """The shape of patches, and where similar ones are looked for."""

    patch: Triple
    windows: tuple[Triple, Triple, Triple]  # the candidate positions, for each pass
    penalty: float  # see `matching.Search`


PLANE = Geometry((1, 8, 8), ((1, 12, 16), (1, 36, 32), (1, 48, 48)), 0.01)
THICK_SLICES = Geometry((1, 8, 8), ((5, 12, 16), (7, 16, 16), (9, 16, 16)), 0.1)
VOLUME = Geometry((4, 4, 4), ((13, 8, 16), (17, 8, 16), (17, 8, 16)), 0.5)


@dataclass(frozen=True)
class Pass:
    """The settings of one pass."""

    number: int
    group_size: int
    phase: float  # of the grid of references, in patches, so that no two passes share one
    stride: float  # of that grid along x, in patches
    prior: Prior | None = None  # for white noise. The Haar pass has none.


PASSES = (
    Pass(0, haar.GROUP_SIZE, 0, 1),
    Pass(
        1, 48, 0.25, 1.5, Prior(shrinkage=1.0, tolerance=0.07, pilot_weight=0.2, faint_discount=0.5)
    ),
    Pass(
        2, 64, 0.625, 1, Prior(shrinkage=1.0, tolerance=0.05, pilot_weight=0.5, faint_discount=0.5)
    ),
)
# Noise that is strong at low frequencies leaves more of itself in the pilot and in a group's mean.
CORRELATED_PRIOR = Prior(shrinkage=0.9, tolerance=0.04, pilot_weight=0.8, faint_discount=0.1)
# Patches are matched on the pilot with this fraction of what it removed, for the detail in that.
_NOISY_FRACTION = 0.4
_MATCHED_CHANNELS = 3
_MIN_WINDOW = (1, 8, 16)
_TAPER = 2.0  # the Kaiser window's beta
# White noise that is added to a correlated spectrum, as a fraction of its variance, before it is
# inverted for the filter, and for matching.
_FILTER_FLOOR = 0.01
_MATCHING_FLOOR = 0.1
_NEAR_LAGS = slice(PATCH - 3, PATCH + 2)  # which the whitening filter is cut to
# The half-size scale supplies the frequencies that these taps pass, in its own pixels.
_COARSE_TAPS = np.array([math.comb(16, k) / 2**16 for k in range(17)])
_MIN_COARSE_SIDE = 64
_NEGLIGIBLE_WEIGHT = 1e-9
_ONE_TAP = np.ones(1)
_LINEAR_TAPS = np.array([1, 2, 1]) / 4


@dataclass(frozen=True, eq=False)
class Tile:
    """A tile to denoise."""

    noisy: np.ndarray
    autocorrelations: np.ndarray  # (channel, y, x), of the noise within a plane
    geometry: Geometry

    @classmethod
    def padded(cls, noisy: np.ndarray, autocorrelations: np.ndarray, geometry: Geometry) -> "Tile":
        """The tile, mirrored beyond its ends if it is too small to search."""
        least = np.add(geometry.patch, _MIN_WINDOW) - 1
        lacking = np.maximum(least - noisy.shape[1:], 0)
        if lacking.any():
            noisy = np.pad(noisy, [(0, 0), *((0, n) for n in lacking)], "symmetric")
        return cls(np.ascontiguousarray(noisy), autocorrelations, geometry)

    @functools.cached_property
    def white(self) -> bool:
        return np.count_nonzero(self.autocorrelations) == len(self.noisy)

    @property
    def limits(self) -> Triple:
        """The number of patch positions along each axis."""
        z, y, x = (np.subtract(self.noisy.shape[1:], self.geometry.patch) + 1).tolist()
        return z, y, x

    @functools.cached_property
    def pixels(self) -> np.ndarray:
        """(channel, z, y, x): the offset of each of a patch's pixels from its position."""
        shape = (len(self.noisy), *self.geometry.patch)
        return np.ravel_multi_index(tuple(np.indices(shape)), self.noisy.shape)

    @functools.cached_property
    def covariances(self) -> np.ndarray:
        """(channel, pixel, pixel): of the noise in a patch."""
        z, y, x = (each[:, None] - each for each in np.indices(self.geometry.patch).reshape(3, -1))
        covariances = np.where(z == 0, self.autocorrelations[:, y + PATCH - 1, x + PATCH - 1], 0)
        return covariances if self.white else covariances + _FILTER_FLOOR * np.eye(len(z))

    def denoised(self) -> np.ndarray:
        """The estimate after all the passes."""
        _, depth, height, width = self.noisy.shape
        # In a volume, other slices average out slow noise, unless there is much of it.
        if min(height, width) < _MIN_COARSE_SIDE or (self.white and depth > 1):
            return self._after(PASSES)
        coarse = self._coarse()
        pilot = self._after(PASSES[:-1])
        if not self.white:
            pilot = _with_low_frequencies(pilot, coarse)
        return _with_low_frequencies(self._after(PASSES[-1:], pilot), coarse)

    def group_at(self, reference: np.ndarray) -> np.ndarray:
        """The patches that the last pass matches with the one at (z, y, x), as rows of the same."""
        (group,) = self.groups(self._after(PASSES[:-1]), PASSES[-1], reference[None])
        return np.column_stack(np.unravel_index(group, self.noisy.shape[1:]))

    def _after(self, passes: Sequence[Pass], pilot: np.ndarray | None = None) -> np.ndarray:
        estimate = self.noisy if pilot is None else pilot
        for each in passes:
            estimate = self.filtered(estimate, each, self.groups(estimate, each))
        return estimate

    def groups(
        self, pilot: np.ndarray, each: Pass, references: np.ndarray | None = None
    ) -> np.ndarray:
        """One pass's groups. By default their references are a grid over the tile."""
        if references is None:
            references = _reference_grid(self.limits, self.geometry.patch, each.phase, each.stride)
        if each.prior is None:
            guide = self._whitened(self.noisy[:1])
            pixels = self.pixels[:1]
        else:
            guide = pilot + np.float32(_NOISY_FRACTION) * (self.noisy - pilot)
            guide = self._whitened(guide[:_MATCHED_CHANNELS])
            # A pilot is smooth enough to be compared by squares of 2 × 2 pixels.
            guide[..., :-1, :] += guide[..., 1:, :]
            guide[..., :-1] = (guide[..., :-1] + guide[..., 1:]) * np.float32(0.5)
            pixels = self.pixels[:_MATCHED_CHANNELS, :, ::2, ::2]
        window = self.geometry.windows[each.number]
        z, y, x = (np.minimum(window, self.limits) // matching.STRIP * matching.STRIP).tolist()
        search = matching.Search(
            (z, y, x), self.limits, pixels.flatten(), self.geometry.penalty, each.group_size
        )
        return matching.match(guide, references, search)

    def filtered(self, pilot: np.ndarray, each: Pass, groups: np.ndarray) -> np.ndarray:
        """The average of one pass's estimates for these groups."""
        patch = self.geometry.patch
        runs = tuple(self.pixels[0, ..., 0].ravel().tolist())
        # A pixel that is in no group keeps the pilot's value.
        weights = np.full_like(pilot, _NEGLIGIBLE_WEIGHT)
        sums = weights * pilot
        for c, covariance in enumerate(self.covariances):
            average = Average(sums[c], weights[c], runs, _taper(patch))
            noisy = self.noisy[c]
            if each.prior is None:
                basis = haar.haar_basis(*patch)
                variances = np.diag(basis @ covariance @ basis.T).astype(np.float32)
                haar.threshold_groups(average, noisy, groups, haar.haar_pairs(*patch), variances)
            elif self.white:
                shrink_groups(average, noisy, pilot[c], groups, WHITE_PRECISION, each.prior)
            else:
                precision = np.linalg.inv(covariance).astype(np.float32)
                slow = self.autocorrelations[c].sum() > 1
                prior = CORRELATED_PRIOR if slow else each.prior
                shrink_groups(average, noisy, pilot[c], groups, precision, prior)
        return sums / weights

    def _whitened(self, guide: np.ndarray) -> np.ndarray:
        """Channels with their noise made nearly white, so that patches are not matched by it."""
        if self.white:
            return guide
        whitened = np.empty_like(guide)
        for c, autocorrelation in enumerate(self.autocorrelations[: len(guide)]):
            spectrum = np.maximum(np.fft.fft2(np.fft.ifftshift(autocorrelation)).real, 0)
            gains = 1 / np.sqrt(spectrum + _MATCHING_FLOOR)
            gains /= np.sqrt(np.mean(gains**2 * spectrum))
            weights = np.fft.fftshift(np.fft.ifft2(gains).real)[None, _NEAR_LAGS, _NEAR_LAGS]
            scipy.ndimage.correlate(guide[c], weights, whitened[c])
        return whitened

    def _coarse(self) -> np.ndarray:
        """An estimate at half size. It sees the slow noise that a flat patch is too small for."""
        # The mean of two pixels has the autocorrelation convolved with (1, 2, 1) / 4.
        lags = np.arange(1 - PATCH, PATCH)
        halving = np.maximum(2 - np.abs(2 * lags[:, None] - lags), 0) / 4
        covariances = halving @ self.autocorrelations @ halving.T
        sigmas = np.sqrt(covariances[:, PATCH - 1, PATCH - 1, None, None])
        scale = sigmas[:, None].astype(np.float32)
        half = Tile(_halved(self.noisy) / scale, covariances / sigmas**2, self.geometry)
        return half._after(PASSES[:-1]) * scale


@functools.lru_cache(32)
def _reference_grid(limits: Triple, patch: Triple, phase: float, stride: float) -> np.ndarray:
    """(reference, axis): patches spread over a tile, laid like bricks."""

    def starts(axis: int, shift: float, step: float = 1) -> list[int]:
        length = round(step * patch[axis])
        inner = range(int(shift % 1 * length), limits[axis], length)
        return sorted({0, *inner, limits[axis] - 1})

    courses = [starts(2, phase, stride), starts(2, phase + 0.5, stride)]
    return np.array(
        [
            (z, y, x)
            for i, z in enumerate(starts(0, phase))
            for j, y in enumerate(starts(1, phase))
            for x in courses[(i + j) % 2]
        ]
    )


@functools.cache
def _taper(patch: Triple) -> np.ndarray:
    z, y, x = (np.kaiser(length, _TAPER) for length in patch)
    return np.kron(np.kron(z, y), x).astype(np.float32)


def _halved(values: np.ndarray) -> np.ndarray:
    """The mean of each square of 2 × 2 pixels. An odd last row or column is left out."""
    rows = values[..., :-1:2, :] + values[..., 1::2, :]
    return (rows[..., :-1:2] + rows[..., 1::2]) * np.float32(0.25)


def _with_low_frequencies(estimate: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """The estimate, with its low frequencies replaced by those of one at half size."""
    change = smoothed(coarse - _halved(estimate), (_ONE_TAP, _COARSE_TAPS, _COARSE_TAPS))
    for axis in (3, 2):
        change = change.take(np.arange(estimate.shape[axis]) // 2, axis, mode="clip")
    return estimate + smoothed(change, (_ONE_TAP, _LINEAR_TAPS, _LINEAR_TAPS))
