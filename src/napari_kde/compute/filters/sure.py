"""Automatic options: those that minimise Stein's unbiased estimate of a filter's error (SURE)."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from ..common import noise
from ..common.noise_spectrum import PATCH
from ..engine import sampling
from ..engine.execute import Stencil, map_blocks
from ..engine.image import ImageArray, as_option, by_channel
from ..engine.operation import operation_of
from ..engine.options import Options
from ..engine.progress import Progress

# Range bandwidths to choose from, in units of the noise.
_FACTORS = 2.0 ** (np.arange(-3, 17) / 4)
# A guide is not probed, so it might share the image's noise unseen. Its bandwidth is therefore at
# least this many times its own noise, which is taken to be at least a fraction of its range.
_MIN_GUIDED_FACTOR = 2.0
_MIN_GUIDE_NOISE = 0.01
# The probe's strength in units of the noise: enough to see past a hard threshold's jumps.
_MIN_PROBE = 0.25
# The largest gap between grey levels that the bandwidth must bridge, in units of the noise.
_MAX_GAP = 8.0
# A trial is at most this many blocks' work, and needs no more than `_ENOUGH_PIXELS`.
_MAX_TRIAL_BLOCKS = 4
_ENOUGH_PIXELS = 40_000
_MAX_PROBES = 4
# Pixels this near a tile's border see the next tile, so they are not scored.
_BORDER = 3
# A pixel beyond the image's range that is this many times its neighbours is hot.
_HOT_RATIO = 8
# A larger window or bandwidth must lower the error by this fraction to be worth its time and blur.
_MIN_RELATIVE_GAIN = 0.004
_MIN_RISK = 0.05
# Steps of (size, factor). The long ones pass over the ripples that a hard threshold leaves.
_MOVES = ((0, 2), (0, -2), (-1, 0), (1, 0), (-1, 2), (1, -2), (-2, 4), (0, 4), (0, 1), (0, -1))

# A sample is nearly empty if less than this fraction of its pixels shows detail. Faint spots are
# then added to it, up to this many for each pixel.
_MIN_DETAIL = 0.05
_SPOT_DENSITY = 0.012
_SPOT_HEIGHT = 6.0  # in units of the noise
_SPOT_SIGMA = 1.2


@dataclass(frozen=True)
class SearchSpace:
    """A filter's two options, its spatial sizes, and the size and factor to search from."""

    size_option: str
    range_option: str
    sizes: Sequence[float]
    initial_size: float
    initial_factor: float  # the range bandwidth, in units of the noise


def tune(
    function: Callable[..., Any],
    image: ImageArray,
    options: Options,
    space: SearchSpace,
    progress: Progress,
    guide: ImageArray | None = None,
) -> Options:
    """Fill in whichever of a filter's spatial size and range bandwidth is None.

    Each channel's bandwidth is the same multiple of its noise, or of the `guide`'s.
    """
    size = options[space.size_option]
    bandwidth = options[space.range_option]
    if size is not None and bandwidth is not None:
        return {}

    def named(size: float, bandwidth: Any) -> Options:
        return {space.size_option: size, space.range_option: bandwidth}

    def plan(image: ImageArray, size: float, bandwidth: Any) -> Stencil:
        return operation_of(function).stencil(options | named(size, bandwidth) | {"image": image})

    typical = plan(image, size or space.initial_size, 1.0)
    pixels = _MAX_TRIAL_BLOCKS * typical.tiling.max_pixels // typical.passes
    sure = SureEstimator(image, pixels, progress, guide)
    if guide:
        options = options | {"guide": sure.guide}
    if not sure.noisy:
        return named(
            size or space.sizes[0], as_option(sure.unit) if bandwidth is None else bandwidth
        )

    sizes = space.sizes if size is None else [size]
    if bandwidth is None:
        # Where values are whole counts, a bandwidth of less than one count averages nothing.
        min_factor = _MIN_GUIDED_FACTOR if guide else 1.2 * sure.gap
        factors = np.outer(_FACTORS[min_factor <= _FACTORS], np.ones(len(sure.unit)))
    else:
        factors = (guide or image).per_channel(bandwidth, space.range_option)[None] / sure.unit
    i, j = _descend(
        lambda i, j: sure.risk(plan(sure.image, sizes[i], factors[j])),
        (len(sizes), len(factors)),
        (_nearest(sizes, space.initial_size), _nearest(factors[:, 0], space.initial_factor)),
    )
    return named(sizes[i], as_option(factors[j] * sure.unit) if bandwidth is None else bandwidth)


def tune_size(
    function: Callable[..., Any], image: ImageArray, sizes: Sequence[int], progress: Progress
) -> int:
    """As `tune`, for a filter that has only a size."""

    def plan(image: ImageArray, size: int) -> Stencil:
        return operation_of(function).stencil({"image": image, "size": size})

    pixels = _MAX_TRIAL_BLOCKS * plan(image, sizes[0]).tiling.max_pixels
    sure = SureEstimator(image, pixels, progress)
    if not sure.noisy:
        return sizes[0]
    best, _ = _descend(lambda i, _: sure.risk(plan(sure.image, sizes[i])), (len(sizes), 1), (0, 0))
    return sizes[best]


class SureEstimator:
    """Estimates a filter's error against the clean image, from at most `pixels` of a noisy sample.

    The error is the squared residual, plus twice what the output follows of the noise, less the
    noise's variance. What it follows is measured by adding a probe: more noise of the same kind.

    `image` is what filters are tried on. It is the sample in units of its noise, stacked on a copy
    with the probe added. `guide` is the guide's sample, and `unit` is the unit of the bandwidth.
    """

    def __init__(
        self, image: ImageArray, pixels: int, progress: Progress, guide: ImageArray | None = None
    ) -> None:
        tiles, *guide_tiles = sampling.sample_tiles([image, guide] if guide else [image])
        model = noise.measure(tiles)
        self.unit = model.level
        self.noisy = model.noisy
        self._progress = progress
        # A slow filter is tried on fewer tiles. A small image is probed several times over.
        tile_pixels = tiles[0, 0].size
        wanted = np.clip(_ENOUGH_PIXELS // tile_pixels, len(tiles), _MAX_PROBES * len(tiles))
        chosen = np.arange(np.clip(pixels // tile_pixels, 1, wanted)) % len(tiles)
        tiles = tiles[chosen]

        values = _normalized(tiles, self.unit)
        hot = _hot_pixels(values, [each.value_range for each in model.channels] / self.unit)
        values = np.where(hot, np.nan, values)
        probe = _probe(np.where(hot, np.nan, tiles), model) / by_channel(self.unit)
        probe = probe.astype(np.float32)
        gaps = np.diff(np.unique(values[:, 0].ravel()[: _ENOUGH_PIXELS // 2]))
        self.gap = float(np.fmin.reduce(gaps, initial=_MAX_GAP))
        self._strength = float(np.clip(self.gap, _MIN_PROBE, 1))
        scored = np.zeros(tiles.shape, bool)
        borders = [min(_BORDER, n // 8) for n in tiles.shape[2:]]
        scored[(..., *(slice(k, -k or None) for k in borders))] = True
        scored &= (probe != 0) & ~np.isnan(values)
        if not guide:
            values += _faint_spots(values, probe, scored, model.axes)

        # The tiles are laid side by side, along the last axis on which the image extends.
        axis = 3 - int(np.argmax(np.array(image.shape[::-1]) > 1))
        values, probe, scored = (np.concatenate(x, axis=axis) for x in (values, probe, scored))
        both = np.stack([values, values + self._strength * probe])
        self.image = replace(image, data=both, channel_axis=1, stack_axes=(0,), mask=None)
        for each in guide_tiles:
            least = _MIN_GUIDE_NOISE * sampling.robust_range(each)
            self.unit = np.maximum(noise.measure(each).level, least)
            self.guide = np.stack([np.concatenate(_normalized(each[chosen], self.unit), axis)] * 2)
        self._scored = np.flatnonzero(scored)
        self._values = values.take(self._scored)
        self._probe = probe.take(self._scored)

    def risk(self, stencil: Stencil) -> float:
        """The filter's mean squared error, as a fraction of the noise's variance."""
        both = map_blocks(stencil, self.image, self._progress)
        plain, probed = (x.take(self._scored) for x in both)
        followed = self._probe * (probed - plain) / self._strength
        error = (plain - self._values) ** 2 + 2 * followed - self._probe**2
        return float(error.sum(dtype=float) / max(len(error), 1))


def _normalized(tiles: np.ndarray, unit: np.ndarray) -> np.ndarray:
    centered = (tiles - by_channel(sampling.typical_value(tiles))) / by_channel(unit)
    return centered.clip(-1e15, 1e15).astype(np.float32)


def _hot_pixels(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Where centred tiles have a lone pixel far outside the range. One would decide the error."""
    size = np.abs(values)
    axis = 2 + int(np.argmax(values.shape[2:]))
    beside = np.fmax(np.roll(size, 1, axis), np.roll(size, -1, axis))
    hot = size > np.fmax(2 * by_channel(ranges), _HOT_RATIO * beside)
    return hot.any(axis=1, keepdims=True)


def _probe(tiles: np.ndarray, model: noise.NoiseModel) -> np.ndarray:
    """Random values with the noise's local strength, correlation and banding. 0 in flat areas."""
    rng = np.random.default_rng(0)
    plane = tuple(1 + axis for axis in model.axes[1:])  # of one channel's tiles
    probes = []
    for values, channel in zip(tiles.swapaxes(0, 1), model.channels, strict=True):
        probe = rng.choice([-1.0, 1.0], values.shape)
        if not channel.white:
            lags = np.arange(1 - PATCH, PATCH)
            y, x = (
                np.exp(2j * np.pi * np.outer(np.fft.fftfreq(values.shape[k]), lags)) for k in plane
            )
            spectrum = np.maximum((y @ channel.autocorrelation @ x.T).real, 0)
            gains = np.expand_dims(np.sqrt(spectrum), model.axes[0])
            probe = np.fft.ifft2(np.fft.fft2(probe, axes=plane) * gains, axes=plane).real
        known = np.nan_to_num(values - channel.brightness)
        local = scipy.ndimage.uniform_filter(known, 5, axes=plane) + channel.brightness
        probe *= channel.sigma_at(local)
        for sigma, axis in zip(channel.banding, plane[::-1], strict=True):
            probe += sigma * rng.choice([-1.0, 1.0], known.take([0], axis).shape)
        # A saturated area or a blank background has no noise.
        changes = np.diff(known, axis=plane[1], prepend=known.take([0], plane[1])) != 0
        probes.append(probe * scipy.ndimage.maximum_filter(changes, PATCH - 1, axes=plane))
    return np.stack(probes, axis=1)


def _faint_spots(
    values: np.ndarray, probe: np.ndarray, scored: np.ndarray, axes: Sequence[int]
) -> np.ndarray:
    """Spots to add to a sample that has little detail, in units of the noise.

    The least mean error on a nearly empty field comes from flattening it, along with the few faint
    things that it was taken to show. The spots stand for those, even if the sample missed them.
    """
    plane = (2 + axes[1], 2 + axes[2])

    def detail(tiles: np.ndarray) -> np.ndarray:
        fine, coarse = (scipy.ndimage.uniform_filter(tiles, n, axes=plane) for n in (5, 21))
        return np.abs(fine - coarse)[scored]

    spots = np.zeros(values.shape, np.float32)
    if scored.any():
        threshold = 2 * np.sqrt(np.mean(detail(probe) ** 2))
        by_chance = 2 * scipy.special.ndtr(-2)
        fraction = np.mean(detail(np.nan_to_num(values)) > threshold) - by_chance
        density = _SPOT_DENSITY * (1 - fraction / _MIN_DETAIL)
        spots += np.random.default_rng(1).random(spots[:, :1].shape) < density
    if not spots.any():
        return spots
    volume = 2 * np.pi * _SPOT_SIGMA**2 * _SPOT_HEIGHT
    return volume * scipy.ndimage.gaussian_filter(spots * scored, _SPOT_SIGMA, axes=plane)


def _descend(
    cost: Callable[[int, int], float], shape: tuple[int, int], start: tuple[int, int]
) -> tuple[int, int]:
    """Walk downhill on a grid of (size, factor), along each axis and along the diagonal valley."""
    cost = functools.cache(cost)
    here = start
    moved = True
    while moved:
        moved = False
        for di, dj in _MOVES:
            while 0 <= here[0] + di < shape[0] and 0 <= here[1] + dj < shape[1]:
                there = (here[0] + di, here[1] + dj)
                min_improvement = 0.0
                if there > here:
                    min_improvement = _MIN_RELATIVE_GAIN * max(cost(*here), _MIN_RISK)
                if not cost(*there) < cost(*here) - min_improvement:
                    break
                here = there
                moved = True
    return here


def _nearest(values: Sequence[float] | np.ndarray, wanted: float) -> int:
    return int(np.argmin(np.abs(np.asarray(values) - wanted)))
