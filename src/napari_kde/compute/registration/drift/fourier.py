"""Spectra of a view's detail, as flat arrays over the frequencies that it holds."""

import math

import numpy as np
from scipy import fft

from .frames import View

# In radians a pixel. The detail has little above this frequency.
_MAX_FREQUENCY = 1.9
_RINGS = 14
_BANDS_ALONG_Z = 4
# Spectra are divided by the detail's response, down to this, so that noise is even within a band.
_MIN_RESPONSE = 0.05
# The taper takes this many pixels, and at most this fraction of an axis.
_TAPER = 10
_MAX_TAPER_FRACTION = 0.2


class Fourier:
    """The frequencies of one view, the bands that they lie in, and the transforms."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.shape = [fft.next_fast_len(n, real=True) for n in view.shape.tolist()]
        depth, height, width = self.shape
        cycles = fft.fftfreq(depth), fft.fftfreq(height), fft.rfftfreq(width)
        self._along = np.meshgrid(*(2 * np.pi * x for x in cycles), indexing="ij", sparse=True)
        frequencies = np.stack(np.broadcast_arrays(*self._along), axis=-1).reshape(-1, 3)
        self._kept = np.flatnonzero(view.squared_lengths(frequencies) < _MAX_FREQUENCY**2)
        self.frequencies = frequencies[self._kept].astype(np.float32)  # in radians a pixel
        self.response = np.hypot(view.response(self.frequencies), _MIN_RESPONSE).astype(np.float32)

        z, y, x = np.abs(self.frequencies.T)
        rings = np.minimum(np.hypot(y, x) / _MAX_FREQUENCY * _RINGS, _RINGS - 1).astype(int)
        self.is_fine = rings >= _RINGS // 2
        self.bands = rings + _RINGS * np.ceil(z / np.pi * _BANDS_ALONG_Z).astype(int)
        # A sensor's rows and columns show on the axes alone, and so do stripes along them.
        self.bands_and_axes = 3 * self.bands + np.select([y == 0, x == 0], [1, 2])

        # Without a taper, the border's edge would be a layer that stays put.
        z, y, x = map(_taper, view.shape.tolist())
        self.taper = (z[:, None, None] * y[:, None] * x).astype(np.float32)

    def spectrum(self, images: np.ndarray) -> np.ndarray:
        """Of one tapered image, or of several."""
        ndim = self._view.ndim
        spectra = fft.rfftn(images, self.shape[-ndim:], range(-ndim, 0), norm="ortho")
        return spectra.reshape(*images.shape[:-3], -1).take(self._kept, axis=-1) / self.response

    def image(self, spectra: np.ndarray) -> np.ndarray:
        """The inverse of `spectrum`."""
        depth, height, width = self._view.shape.tolist()
        return self.periodic(spectra * self.response)[..., :depth, :height, :width]

    def periodic(self, spectra: np.ndarray) -> np.ndarray:
        """The plain inverse transform, which makes a correlation of a product of spectra."""
        ndim = self._view.ndim
        depth, height, width = self.shape
        stack = spectra.shape[:-1]
        full = np.zeros((*stack, depth, height, width // 2 + 1), np.complex64)
        full.reshape(*stack, -1)[..., self._kept] = spectra
        return fft.irfftn(full, self.shape[-ndim:], range(-ndim, 0), norm="ortho")

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """As `periodic`, but unscaled, which makes a correlation a log-likelihood."""
        return self.periodic(terms) * math.sqrt(math.prod(self.shape))

    def phases(self, shifts: np.ndarray) -> np.ndarray:
        """For each shift, the factors that make an image show at x what lay at x + shift."""
        z, y, x = (
            np.exp(1j * shifts[:, axis, None, None, None] * along).astype(np.complex64)
            for axis, along in enumerate(self._along)
        )
        return (z * y * x).reshape(len(shifts), -1).take(self._kept, axis=1)

    def band_mean(self, values: np.ndarray) -> np.ndarray:
        return band_ratio(self.bands, values, np.ones_like(values))


def band_ratio(bands: np.ndarray, numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """At each frequency, the ratio of the two sums over its band."""
    ratios = np.bincount(bands, numerator) / np.maximum(np.bincount(bands, denominator), 1e-9)
    return ratios[bands]


def squares(values: np.ndarray) -> np.ndarray:
    """Of the magnitudes."""
    return values.real**2 + values.imag**2


def _taper(length: int) -> np.ndarray:
    inwards = np.minimum(np.arange(length), np.arange(length)[::-1]) + 1
    width = min(_TAPER, _MAX_TAPER_FRACTION * length)
    return np.sin(np.pi / 2 * np.minimum(inwards / width, 1)) ** 2
