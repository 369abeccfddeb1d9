"""From an image's channels to the intensities that the networks see, in units of the noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ..common import noise
from ..common.nearest import filled_from_nearest
from ..engine import sampling
from ..engine.image import ImageArray, Plane, brightness
from ..engine.jit import kernel
from .smooth_noise import smooth_noise_level

# In transmitted light, even the darkest channel is mostly above this fraction of white.
_MIN_TRANSMISSION = 0.1
# Added before the logarithm, as a fraction of white, so that noise near black stays small.
_LOG_OFFSET = 0.03
# The logarithm of transmission has a scale of its own, and tissue has no smooth part in which to
# measure noise. So stains count as having this much.
_STAIN_NOISE = 0.03
# The darkest pixels of a stain, up to this fraction of them, show the nuclear dye's colour.
_DYE_FRACTION = 0.05
# The tiles on which a plane's noise is measured, by whether it is a volume.
_NOISE_TILES = {False: 16, True: 4}
# A denoised image is still wrong by about this fraction of the noise that it had. Its errors are
# smooth blobs, which can be measured on it only where they fill the field.
_DENOISING_ERROR = 0.25
# Smoothed noise is measured in a window of about this many pixels, by whether it is a volume.
_WINDOW_PIXELS = {False: 400**2, True: 128**3}
# Noise that exceeds the background's spread by this factor is a crowd of objects. The spread is
# used instead, but at least this fraction of the range of values.
_MAX_NOISE_PER_SPREAD = 1.5
_MIN_NOISE_PER_RANGE = 0.01
# Intensities are clipped to this many times the noise, so that their squares fit in float32.
_MAX_INTENSITY = 1e9


def stain_white(image: ImageArray, rgb: bool) -> float | None:
    """The white level of a colour image in transmitted light. None for any other image."""
    if not rgb:
        return None
    if image.channels != 3:
        raise ValueError(f"rgb=True needs three channels on channel_axis, not {image.channels}.")
    (tiles,) = sampling.sample_tiles([image])
    white = sampling.white_level(tiles)
    (darkest,) = sampling.typical_value(tiles.min(axis=1, keepdims=True))
    return white if darkest > _MIN_TRANSMISSION * white else None


def _channels(values: np.ndarray, white: float | None) -> np.ndarray:
    """The mean over the first axis, which is kept. Stains give three channels instead.

    The first is the logarithm of red, which nuclear dyes absorb most. The others tell the colour:
    they are the logarithms of green and of blue over red.
    """
    with np.errstate(invalid="ignore"):
        if white is None:
            return brightness(values)[None]
        logarithms = np.log(np.abs(values / white) + _LOG_OFFSET)
        logarithms[1:] -= logarithms[0]
        return logarithms


def _dye_color(channels: np.ndarray) -> np.ndarray:
    """How each colour channel changes with the first, from the typical pixel to the darkest ones.

    Taking that away leaves nuclei with no colour, whether a laboratory's dye is blue or purple.
    """
    pixels = channels.reshape(len(channels), -1)
    pixels = pixels[:, np.isfinite(pixels).all(axis=0)]
    if not pixels.size:
        return np.zeros(len(channels) - 1)
    darkest = pixels[:, pixels[0] <= np.quantile(pixels[0], _DYE_FRACTION)]
    red, *colors = darkest.mean(axis=1) - np.median(pixels, axis=1)
    return np.array(colors) * red / (red**2 + _STAIN_NOISE**2)


def _white_noise_level(tiles: np.ndarray) -> float:
    """The standard deviation of the white noise that would disturb objects as much."""
    model = noise.measure(tiles)
    (channel,) = model.channels
    if not channel.white:
        # A crowd of small objects passes for correlated noise. Unlike noise, it leaves the values
        # on the background's side of the median close together.
        low, median, high = np.nanquantile(tiles, [0.16, 0.5, 0.84])
        spread = min(median - low, high - median)
        if _MAX_NOISE_PER_SPREAD * spread < channel.sigma:
            return float(max(spread, _MIN_NOISE_PER_RANGE * channel.value_range))
    return float(model.white_equivalent[0])


def _noise_level(plane: ImageArray, tiles: np.ndarray, offset: float) -> float:
    """That of the fine grain, unless a filter has left only coarser noise."""
    grain = _white_noise_level(tiles)
    _, region = next(sampling.sample_windows(plane, _WINDOW_PIXELS[min(plane.shape) > 1]))
    window = plane.part((), region).loaded()
    (values,) = _channels(window.read((), window.whole), None)
    with np.errstate(over="ignore"):
        scaled = ((values - offset) / grain).astype(np.float32, copy=False)
    scaled[np.abs(scaled) > _MAX_INTENSITY] = np.nan
    return grain * smooth_noise_level(scaled, plane.spacing)


@dataclass(frozen=True)
class Calibration:
    """How one plane's values become intensities. Each plane has its own, so bleaching is undone."""

    white: float | None  # see `stain_white`
    offsets: np.ndarray
    noise: float
    dye_color: np.ndarray | None = None  # of a stain: see `_dye_color`

    @classmethod
    def of(
        cls, image: ImageArray, plane: Plane, white: float | None, source_noise: float = 0.0
    ) -> "Calibration":
        """It is measured once for each plane. `source_noise` is what denoising removed from it."""
        key = (cls, plane, white)
        if key not in image.cache:
            image.cache[key] = cls._measure(image.part(plane, image.whole), white)
        measured = image.cache[key]
        if white is not None:
            return measured
        return replace(measured, noise=max(measured.noise, _DENOISING_ERROR * source_noise))

    @classmethod
    def _measure(cls, plane: ImageArray, white: float | None) -> "Calibration":
        (tiles,) = sampling.sample_tiles([plane], _NOISE_TILES[min(plane.shape) > 1])
        channels = _channels(tiles.swapaxes(0, 1), white)
        tiles = channels.swapaxes(0, 1)
        offsets = sampling.typical_value(tiles)
        if white is None:
            return cls(white, offsets, _noise_level(plane, tiles, offsets.item()))
        return cls(white, offsets, _STAIN_NOISE, _dye_color(channels))

    def intensity(self, values: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
        """From values, float32 intensities (channel, z, y, x), and whether each pixel is valid.

        A `sign` of -1 makes dark objects bright. Hot and dead pixels are removed, and a missing
        pixel takes the value of the nearest valid one.
        """
        channels = _channels(values, self.white)
        valid = np.isfinite(channels).all(axis=0)
        channels = filled_from_nearest(channels, valid)
        out = np.empty(channels.shape, np.float32)
        for result, channel, offset in zip(out, channels, self.offsets, strict=True):
            _despeckle(result, np.ascontiguousarray(channel), offset, sign / self.noise)
        if self.dye_color is not None:
            for color, slope in zip(out[1:], self.dye_color.tolist(), strict=True):
                color -= slope * out[0]
        return out, valid


Calibrate: TypeAlias = Callable[[Plane], Calibration]


@kernel
def _despeckle(out: np.ndarray, gray: np.ndarray, offset: float, scale: float) -> None:
    """Fill `out` with `(gray - offset) * scale`, each pixel clipped to its neighbours' range."""
    depth, height, width = gray.shape
    row = np.empty(width + 2, gray.dtype)
    for z, y in np.ndindex(depth, height):
        above = gray[z, y - 1 if y > 0 else min(1, height - 1)]
        below = gray[z, y + 1 if y + 1 < height else max(y - 1, 0)]
        for x in range(width):
            row[x + 1] = gray[z, y, x]
        row[0] = row[min(2, width)]
        row[-1] = row[max(width - 1, 1)]
        for x in range(width):
            low = min(above[x], below[x], row[x], row[x + 2])
            high = max(above[x], below[x], row[x], row[x + 2])
            value = (min(max(row[x + 1], low), high) - offset) * scale
            out[z, y, x] = min(max(value, -_MAX_INTENSITY), _MAX_INTENSITY)
