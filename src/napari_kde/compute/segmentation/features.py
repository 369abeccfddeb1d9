"""The feature space in which regions are compared, its automatic scales, and its bins."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from skimage import color

from ..common import noise
from ..common.separable import binomial_taps, smooth
from ..engine import sampling
from ..engine.image import ImageArray, by_channel

BINS = 32
# A bin is at least this wide, in bandwidths, or noise alone would set regions apart.
_MIN_BIN_WIDTH = 0.3
# The entries of the table that maps values to bins.
_TABLE_SIZE = 1024
# The automatic range bandwidth is the largest of these multiples: of the noise, of the range of
# values, and of the usual contrast of what stands out. A narrower one would leave a soft edge as a
# ramp of thin shells.
_BANDWIDTH_PER_NOISE = 2.5
_BANDWIDTH_PER_RANGE = 0.03
_BANDWIDTH_PER_CONTRAST = 0.15
# If the noise is above the first fraction of the range, the image is smoothed until it is below the
# second, by the least of the widths that does it.
_NOISY_FRACTION = 0.08
_CLEAR_FRACTION = 0.035
_SMOOTHINGS = (1.0, 1.5, 2.0, 3.0)
# From black to white. CIELAB's distances mean the same along each axis.
_CIELAB_RANGE = 100.0
# Features are clipped to this many bandwidths, so that their squares fit in float32.
_MAX_FEATURE = 1e15


@dataclass(frozen=True)
class FeatureSpace:
    """The image's channels, or CIELAB, smoothed and then measured in range bandwidths."""

    white: float | None  # given for CIELAB
    taps: Sequence[np.ndarray]  # of the blur along z, y and x
    offsets: np.ndarray
    bandwidths: np.ndarray
    binning: "Binning"

    def convert(self, values: np.ndarray) -> np.ndarray:
        """Values (channel, z, y, x) as float32 features, NaN in all channels where missing."""
        smoothed = _blurred(_to_cielab(values, self.white), self.taps)
        return _in_bandwidths(smoothed, self.offsets, self.bandwidths)

    def unscaled(self, features: np.ndarray) -> np.ndarray:
        """Features (row, channel) in the image's units again, or in CIELAB's."""
        return features * self.bandwidths + self.offsets

    def restore(self, features: np.ndarray) -> np.ndarray:
        """Features (row, channel) as the image's own values."""
        values = self.unscaled(features)
        if self.white is None or not values.size:
            return values
        return self.white * color.lab2rgb(values)


def _in_bandwidths(values: np.ndarray, offsets: np.ndarray, bandwidths: np.ndarray) -> np.ndarray:
    scaled = (values - by_channel(offsets).astype(values.dtype)) / by_channel(bandwidths)
    features = np.clip(scaled, -_MAX_FEATURE, _MAX_FEATURE, out=np.empty(values.shape, np.float32))
    np.copyto(features, np.nan, where=~np.isfinite(values).all(axis=0))
    return features


def _to_cielab(values: np.ndarray, white: float | None) -> np.ndarray:
    """Values with their channels first. Without a `white` they stay as they are."""
    if white is None:
        return values
    scaled = np.where(np.isfinite(values), np.clip(values / white, 0, 1), np.nan)
    return np.ascontiguousarray(color.rgb2lab(scaled, channel_axis=0), values.dtype)


def _blurred(values: np.ndarray, taps: Sequence[np.ndarray]) -> np.ndarray:
    if all(len(row) == 1 for row in taps):
        return values
    blurred = np.empty(values.shape, values.dtype)
    z, y, x = (slice(0, length) for length in values.shape[1:])
    smooth(blurred, np.ascontiguousarray(values), taps, (z, y, x))
    return blurred


class FeatureSample:
    """A sample of an image, from which its feature space and the automatic options come."""

    def __init__(self, image: ImageArray, rgb: bool, in_time: bool) -> None:
        if rgb and image.channels != 3:
            raise ValueError(
                f"rgb=True needs three channels on channel_axis, not {image.channels}."
            )
        (tiles,) = sampling.sample_tiles([image])
        self._image = image
        if in_time:  # frames are never blurred together
            self._image = replace(image, spacing=(math.inf, *image.spacing[1:]))
        self._white = sampling.white_level(tiles) if rgb else None
        self._tiles = _to_cielab(tiles.swapaxes(0, 1), self._white).swapaxes(0, 1)

    def space(self, smoothing: float, bandwidths: np.ndarray | None) -> FeatureSpace:
        """The feature space for these options. Without bandwidths, it has automatic ones."""
        if bandwidths is None:
            bandwidths = self.automatic_bandwidths(smoothing)
        offsets = sampling.typical_value(self._tiles)
        sample = [_in_bandwidths(tile, offsets, bandwidths) for tile in self._smoothed(smoothing)]
        binning = Binning.of(np.stack(sample, axis=1))
        return FeatureSpace(self._white, self._taps(smoothing), offsets, bandwidths, binning)

    def automatic_smoothing(self) -> float:
        """0, unless noise hides the structure and a little smoothing brings it out."""
        if self._noise_fraction(0) > _NOISY_FRACTION:
            for smoothing in _SMOOTHINGS:
                if self._noise_fraction(smoothing) <= _CLEAR_FRACTION:
                    return smoothing
        return 0.0

    def automatic_bandwidths(self, smoothing: float) -> np.ndarray:
        """Wide enough for the noise, for differences too faint to matter, and for soft edges."""
        ranges = self._ranges(smoothing)
        bandwidths = _BANDWIDTH_PER_RANGE * ranges
        if self._white is None:
            for channel, values in enumerate(self._smoothed(smoothing).swapaxes(0, 1)):
                contrast = min(_usual_contrast(values, 2 * bandwidths[channel]), ranges[channel])
                bandwidths[channel] = max(bandwidths[channel], _BANDWIDTH_PER_CONTRAST * contrast)
        return np.maximum(_BANDWIDTH_PER_NOISE * self._noise(smoothing), bandwidths)

    def _taps(self, smoothing: float) -> list[np.ndarray]:
        return binomial_taps(self._image, 4 * smoothing**2 + 1)

    def _smoothed(self, smoothing: float) -> np.ndarray:
        taps = self._taps(smoothing)
        return np.stack([_blurred(tile, taps) for tile in self._tiles])

    def _noise_fraction(self, smoothing: float) -> float:
        return float(np.mean(self._noise(smoothing) / self._ranges(smoothing)))

    @functools.cached_property
    def _noise_model(self) -> noise.NoiseModel:
        return noise.measure(self._tiles)

    def _noise(self, smoothing: float) -> np.ndarray:
        return self._noise_model.level_after(self._taps(smoothing))

    def _ranges(self, smoothing: float) -> np.ndarray:
        if self._white is None:
            return sampling.robust_range(self._smoothed(smoothing))
        return np.full(3, _CIELAB_RANGE)


def _usual_contrast(values: np.ndarray, threshold: float) -> float:
    """The median distance from the median, among values further from it than the threshold."""
    valid = values[~np.isnan(values)]
    if not valid.size:
        return 0.0
    contrasts = np.abs(valid - np.median(valid))
    clear = contrasts[contrasts > threshold]
    return float(np.median(clear)) if clear.size else 0.0


@dataclass(frozen=True)
class Binning:
    """For each channel, a rising piecewise-linear map from features to bins.

    Half of the bins are spread evenly and half follow the image's own density, so that dim objects
    stand apart from a dark background however bright others are.
    """

    features: np.ndarray  # (channel, entry)
    bins: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "Binning":
        """From features with their channels first."""
        tables = []
        for channel in sample:
            valid = channel[~np.isnan(channel)].astype(float)
            low, high = np.quantile(valid if valid.size else 0, [0.0005, 0.9995])
            counts, edges = np.histogram(valid, _TABLE_SIZE, (low - 4, high + 4))
            step = edges[1] - edges[0]
            fractions = counts / max(counts.sum(), 1)
            density = ndimage.gaussian_filter1d(fractions, 2 / step, mode="constant")
            rises = np.minimum((BINS - 1) * (1 / _TABLE_SIZE + density) / 2, step / _MIN_BIN_WIDTH)
            tables.append((edges, np.r_[0, rises.cumsum()]))
        return cls(*np.array(tables).swapaxes(0, 1))

    def to_bins(self, features: np.ndarray) -> np.ndarray:
        """Features with their channels first, as fractional bin numbers."""
        tables = zip(features, self.features, self.bins, strict=True)
        return np.array([np.interp(*each) for each in tables], np.float32)


def texture_bins(features: np.ndarray, spacing: tuple[float, float, float]) -> np.ndarray:
    """The local gradient energy in bins, which are logarithmic except for the faintest slopes."""
    energy = np.zeros(features.shape[1:], np.float32)
    for axis, step in enumerate(spacing, start=1):
        if features.shape[axis] > 1:
            gradient = np.diff(features, axis=axis, append=features.take([-1], axis)) / step
            energy += np.nan_to_num((gradient**2).sum(axis=0))
    return np.minimum(2 * np.log2(1 + 16 * energy), BINS - 1)
