"""How noisy an image is, at each level of brightness."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..engine import sampling
from ..engine.image import by_channel

_PATCH = 6
_STRIDE = 2
_LEVELS = 12
_PATCHES_PER_LEVEL = 300
# Of the patches at one level, the share with the least structure gives the noise.
_QUIET_SHARE = 0.4
# A patch this many times as rough as most holds a hot pixel.
_OUTLIER = 8
# Noise below this share of the image's spread is only rounding.
_NOISELESS = 1e-5
# What stands in for the noise of an image that has none, as a share of its spread.
_LIGHT = 0.01


@dataclass(frozen=True)
class Noise:
    """A sample of tiles, measured."""

    level: np.ndarray  # each channel's root-mean-square noise, in the image's units; never 0
    noisy: bool  # false if every level only stands in
    tiles: np.ndarray  # centred, in units of `level`, with hot pixels missing
    variance: np.ndarray  # at each of their pixels, in the same units


def measure(tiles: np.ndarray) -> Noise:
    """The noise of tiles that are (tile, channel, z, y, x)."""
    spread = by_channel(sampling.robust_range(tiles))
    tiles = np.clip((tiles - by_channel(sampling.typical_value(tiles))) / spread, -1e6, 1e6)
    size, axis = np.abs(tiles), 2 + int(np.argmax(tiles.shape[2:]))
    beside = np.fmax(np.roll(size, 1, axis), np.roll(size, -1, axis))
    hot = (size > np.fmax(2, _OUTLIER * beside)).any(axis=1, keepdims=True)
    tiles = np.where(hot, np.nan, tiles)

    variance = np.stack([_variances(channel) for channel in tiles.swapaxes(0, 1)], axis=1)
    over = (0, 2, 3, 4)
    level = by_channel(np.sqrt(variance.sum(over) / np.maximum((variance > 0).sum(over), 1)))
    noisy = level > _NOISELESS
    # In steps of a fourth of an octave, so that a few changed pixels leave the level as it was.
    level = 2 ** (np.round(4 * np.log2(np.where(noisy, level, _LIGHT))) / 4)
    return Noise((level * spread).ravel(), bool(noisy.any()), tiles / level, variance / level**2)


def _variances(tiles: np.ndarray) -> np.ndarray:
    """The noise variance at each pixel of one channel's tiles, (tile, z, y, x).

    Small patches are split into low and high spatial frequencies, which white noise fills
    independently. So choosing the patches that are quiet at low frequencies avoids edges and
    texture, without biasing the power at high ones. That is done at each level of brightness,
    since photon noise grows with the signal. A pixel in a flat patch, such as a saturated area or
    a zero background, has no noise.
    """
    order = (0, *(np.argsort(tiles.shape[1:], kind="stable") + 1))
    planes = tiles.transpose(order).reshape(-1, *sorted(tiles.shape[1:])[1:])
    height, width = (min(_PATCH, n) for n in planes.shape[1:])
    if height * width < 4:
        return np.zeros(tiles.shape)
    patches = sliding_window_view(planes, (height, width), axis=(1, 2))[:, ::_STRIDE, ::_STRIDE]
    grid, patches = patches.shape[:3], patches.reshape(-1, height * width)

    level = patches.mean(axis=1)
    spectrum = (patches - level[:, None]) @ np.kron(_cosines(height), _cosines(width)).T
    frequency = np.add.outer(np.arange(height) / height, np.arange(width) / width).ravel()
    is_high = frequency >= np.median(frequency)
    low, high = (spectrum[:, ~is_high] ** 2).sum(axis=1), (spectrum[:, is_high] ** 2).mean(axis=1)

    lively = patches.min(axis=1) < patches.max(axis=1)  # false with a NaN too
    if not lively.any():
        return np.zeros(tiles.shape)
    ranked = np.flatnonzero(lively)[np.argsort(level[lively], kind="stable")]
    centres, powers = [], []
    for group in np.array_split(ranked, np.clip(len(ranked) // _PATCHES_PER_LEVEL, 1, _LEVELS)):
        quiet = group[low[group] <= np.quantile(low[group], _QUIET_SHARE)]
        power = high[quiet]
        centres.append(np.median(level[quiet]))
        powers.append(power[power <= _OUTLIER * np.median(power)].mean())

    found = np.where(lively, _curve(level, np.array(centres), np.array(powers)), 0).reshape(grid)
    rows, columns = (
        np.clip((np.arange(n) - (side - _STRIDE) // 2) // _STRIDE, 0, count - 1)
        for n, side, count in zip(planes.shape[1:], (height, width), grid[1:], strict=True)
    )
    at_pixels = found[:, rows][:, :, columns]
    return at_pixels.reshape([tiles.shape[k] for k in order]).transpose(np.argsort(order))


def _curve(level: np.ndarray, centres: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Between the measured levels, interpolated. Beyond them, growing as it does across them.

    The brightest pixels are too few to measure, and have the most photon noise.
    """
    weights = 1 / np.maximum(powers, powers.max() / 100 + 1e-100) ** 2
    across = centres - np.average(centres, weights=weights)
    slope = np.sum(weights * across * powers) / (np.sum(weights * across**2) or 1)
    span = centres[-1] - centres[0]
    beyond = np.clip(level - np.clip(level, centres[0], centres[-1]), -4 * span, 4 * span)
    return np.interp(level, centres, powers) + np.maximum(slope * beyond, 0)


def _cosines(length: int) -> np.ndarray:
    """The orthonormal basis of the discrete cosine transform, one row a frequency."""
    basis = np.cos(np.pi * np.outer(np.arange(length), np.arange(length) + 0.5) / length)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)
