"""The values in which regions are compared, and the bins of their densities."""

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
from ..engine.image import ImageArray

BINS = 32
_TABLE = 1024
# The automatic range bandwidth is the largest of these shares: of the noise, of the spread, and of
# the usual contrast of what stands out. A narrower one leaves a soft edge as a ramp of thin shells.
_OF_NOISE, _OF_SPREAD, _OF_CONTRAST = 2.5, 0.03, 0.15
# An image whose noise is above the first share of its spread is smoothed until it is below the
# second, by the least of these widths that does it.
_NOISY, _CLEAR = 0.08, 0.035
_SMOOTHINGS = (1.0, 1.5, 2.0, 3.0)
# A bin is at least this wide, in bandwidths, or noise alone would set regions apart.
_FINEST = 0.3


@dataclass(frozen=True)
class FeatureSpace:
    """The image's own channels, or with a `white`, CIELAB; smoothed by `taps` along each axis."""

    white: float | None
    taps: Sequence[np.ndarray]

    def convert(self, values: np.ndarray) -> np.ndarray:
        """A block of values, (channel, z, y, x), in this space."""
        if self.white is not None:
            scaled = np.where(np.isfinite(values), np.clip(values / self.white, 0, 1), np.nan)
            values = np.ascontiguousarray(color.rgb2lab(scaled, channel_axis=0), values.dtype)
        if all(len(row) == 1 for row in self.taps):
            return values
        smoothed, (_, depth, height, width) = np.empty_like(values), values.shape
        smooth(smoothed, values, self.taps, (slice(0, depth), slice(0, height), slice(0, width)))
        return smoothed

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Values with their channels last, in the image's units again."""
        if self.white is None or not values.size:
            return values
        return self.white * color.lab2rgb(values)


class FeatureSample:
    """A sample of the image, from which its space and the automatic options come."""

    def __init__(self, image: ImageArray, rgb: bool, in_time: bool) -> None:
        if rgb and image.channels != 3:
            raise ValueError(
                f"rgb=True needs three channels on channel_axis, not {image.channels}."
            )
        self._image, (self._tiles,) = image, sampling.sample_tiles([image])
        if in_time:  # frames are never blurred together
            self._image = replace(image, spacing=(math.inf, *image.spacing[1:]))
        self._white = None
        if rgb:
            self._white = sampling.white_level(self._tiles)
            self._tiles = self.space(0).convert(self._tiles.swapaxes(0, 1)).swapaxes(0, 1)

    def space(self, smoothing: float) -> FeatureSpace:
        return FeatureSpace(self._white, binomial_taps(self._image, 4 * smoothing**2 + 1))

    def tiles(self, smoothing: float) -> np.ndarray:
        """The sample in its space."""
        blur = replace(self.space(smoothing), white=None)
        return np.stack([blur.convert(np.ascontiguousarray(tile)) for tile in self._tiles])

    def automatic_smoothing(self) -> float:
        """None, unless noise hides the structure and a little smoothing brings it out."""
        if self._noisiness(0) > _NOISY:
            return next((s for s in _SMOOTHINGS if self._noisiness(s) <= _CLEAR), 0.0)
        return 0.0

    def automatic_bandwidths(self, smoothing: float) -> np.ndarray:
        """Wide enough for the noise, for differences too faint to matter, and for soft edges."""
        spread = self._spread(smoothing)
        faint = _OF_SPREAD * spread
        if self._white is None:
            for c, values in enumerate(self.tiles(smoothing).swapaxes(0, 1)):
                known = values[~np.isnan(values)]
                contrasts = np.abs(known - np.median(known)) if known.size else known
                if (contrasts := contrasts[contrasts > 2 * faint[c]]).size:
                    faint[c] = max(faint[c], _OF_CONTRAST * min(np.median(contrasts), spread[c]))
        return np.maximum(_OF_NOISE * self._noise(smoothing), faint)

    def _noisiness(self, smoothing: float) -> float:
        return float(np.mean(self._noise(smoothing) / self._spread(smoothing)))

    @functools.cached_property
    def _measured(self) -> np.ndarray:
        return noise.measure(self._tiles).level

    def _noise(self, smoothing: float) -> np.ndarray:
        return self._measured * math.prod(np.linalg.norm(row) for row in self.space(smoothing).taps)

    def _spread(self, smoothing: float) -> np.ndarray:
        # CIELAB's distances mean the same on each axis, and white is 100 from black.
        return (
            sampling.robust_range(self.tiles(smoothing))
            if self._white is None
            else np.full(3, 100.0)
        )


@dataclass(frozen=True)
class Binning:
    """For each channel, a rising map from values in bandwidths to bins.

    Half of the bins are spread evenly and half follow the image's own density, so that dim objects
    stand apart from a dark background however bright others are.
    """

    values: np.ndarray  # (channel, entry)
    bins: np.ndarray

    @classmethod
    def of(cls, tiles: np.ndarray) -> "Binning":
        """From a sample in bandwidths."""
        tables = []
        for channel in tiles.swapaxes(0, 1):
            known = channel[~np.isnan(channel)]
            low, high = np.quantile(known if known.size else 0, [0.0005, 0.9995])
            counts, edges = np.histogram(known, _TABLE, (low - 4, high + 4))
            step = edges[1] - edges[0]
            common = ndimage.gaussian_filter1d(
                counts / max(counts.sum(), 1), 2 / step, mode="constant"
            )
            widths = (BINS - 1) * (1 / _TABLE + common) / 2
            tables.append((edges, np.r_[0, np.minimum(widths, step / _FINEST).cumsum()]))
        values, bins = np.array(tables).swapaxes(0, 1)
        return cls(values, bins)

    def place(self, modes: np.ndarray) -> np.ndarray:
        """Values with their channels first, in bins."""
        placed = [np.interp(*each) for each in zip(modes, self.values, self.bins, strict=True)]
        return np.array(placed, np.float32)
