"""Automatic options: those that minimise an estimate of the error against the clean image."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..common import noise
from ..engine import sampling
from ..engine.execute import Stencil, map_blocks
from ..engine.image import ImageArray, as_option, by_channel
from ..engine.operation import operation_of
from ..engine.options import Options
from ..engine.progress import Progress

# Range bandwidths to choose from, in units of the noise.
_FACTORS = 2.0 ** (np.arange(-3, 17) / 4)
# A guide is not probed, so it might share the image's noise unseen. Its bandwidth is kept above its
# own noise, and in a guide without noise, is counted in this share of the spread.
_LEAST_GUIDED, _CLEANEST_GUIDE = 2.0, 0.01
# The probe's strength in units of the noise: enough to see past a hard threshold's jumps.
_PROBE = 0.25
_COARSEST_STEP = 8.0
# A trial is at most this many blocks' work, and needs no more pixels than `_ENOUGH`.
_MAX_TRIAL_BLOCKS = 4
_ENOUGH = 40_000
_MAX_PROBES = 4
# Pixels at a tile's rim see the next tile, so they are not scored.
_RIM = 3
# A wider window or bandwidth must lower the error by this share to be worth its time and its blur.
_MIN_RELATIVE_GAIN = 0.004
# Steps of (size, factor). The long ones pass over the ripples that a hard threshold leaves.
_MOVES = ((0, 2), (0, -2), (-1, 0), (1, 0), (-1, 2), (1, -2), (0, 4), (0, 1), (0, -1))


@dataclass(frozen=True)
class SearchSpace:
    """What a filter offers: its spatial sizes, and the size and factor from which to search."""

    size_option: str
    range_option: str
    sizes: Sequence[float]
    initial_size: float
    initial_factor: float


def tune(
    function: Callable[..., Any],
    image: ImageArray,
    options: Options,
    choices: SearchSpace,
    progress: Progress,
    guide: ImageArray | None = None,
) -> Options:
    """Fill in whichever of a filter's spatial size and range bandwidth is None.

    The filter is tried on a sample and judged by Stein's
    unbiased risk estimate: the squared residual, plus twice what the output follows of the noise.
    That is measured by adding a probe of the noise's own local strength. Each channel's bandwidth
    is the same multiple of its noise, or of the `guide`'s.
    """
    size = options[choices.size_option]
    bandwidth = options[choices.range_option]
    if size is not None and bandwidth is not None:
        return {}

    def named(size: float, bandwidth: Any) -> Options:
        return {choices.size_option: size, choices.range_option: bandwidth}

    def build(image: ImageArray, size: float, bandwidth: Any) -> Stencil:
        return operation_of(function).stencil(options | named(size, bandwidth) | {"image": image})

    typical = build(image, size or choices.initial_size, 1.0)
    pixels = _MAX_TRIAL_BLOCKS * typical.tiling.max_pixels // typical.passes
    sure = SureEstimator(image, pixels, progress, guide)
    if guide:
        options = options | {"guide": sure.guide}
    if not sure.noisy:
        bandwidth = as_option(sure.noise) if bandwidth is None else bandwidth
        return named(size or choices.sizes[0], bandwidth)

    sizes = choices.sizes if size is None else [size]
    if bandwidth is None:
        factors = np.outer(
            _FACTORS[(_LEAST_GUIDED if guide else 1.2 * sure.step) <= _FACTORS],
            np.ones(len(sure.noise)),
        )
    else:
        factors = (guide or image).per_channel(bandwidth, "The range bandwidth")[None] / sure.noise
    i, j = _descend(
        lambda i, j: sure.risk(build(sure.image, sizes[i], factors[j])),
        (len(sizes), len(factors)),
        (_nearest(sizes, choices.initial_size), _nearest(factors[:, 0], choices.initial_factor)),
    )
    return named(sizes[i], as_option(factors[j] * sure.noise) if bandwidth is None else bandwidth)


def tune_size(
    function: Callable[..., Any], image: ImageArray, sizes: Sequence[int], progress: Progress
) -> int:
    """The same, for a filter that has only a size."""

    def build(image: ImageArray, size: int) -> Stencil:
        return operation_of(function).stencil({"image": image, "size": size})

    sure = SureEstimator(
        image, _MAX_TRIAL_BLOCKS * build(image, sizes[0]).tiling.max_pixels, progress
    )
    if not sure.noisy:
        return sizes[0]
    best, _ = _descend(lambda i, _: sure.risk(build(sure.image, sizes[i])), (len(sizes), 1), (0, 0))
    return sizes[best]


class SureEstimator:
    """A sample in units of its noise, stacked on a copy with a probe of more noise added."""

    def __init__(
        self, like: ImageArray, pixels: int, progress: Progress, guide: ImageArray | None = None
    ) -> None:
        own, *guiding = sampling.sample_tiles([like, guide] if guide else [like])
        found = noise.measure(own)
        self.noise, self.noisy = found.level, found.noisy
        self._progress = progress
        # A slow filter is tried on fewer tiles. A small image is probed several times over.
        held, each = len(found.tiles), found.tiles[0, 0].size
        wanted = np.clip(_ENOUGH // each, held, _MAX_PROBES * held)
        chosen = np.arange(np.clip(pixels // each, 1, wanted)) % held
        tiles, variance = found.tiles[chosen], found.variance[chosen]
        scored = np.zeros(tiles.shape, bool)
        rims = [min(_RIM, n // 8) for n in tiles.shape[2:]]
        scored[(..., *(slice(k, -k or None) for k in rims))] = True
        scored &= (variance > 0) & ~np.isnan(tiles)
        probe = np.random.default_rng(0).choice([-1.0, 1.0], tiles.shape) * np.sqrt(variance)

        # The tiles are laid side by side, along the last axis on which the image extends.
        axis = 3 - int(np.argmax(np.array(like.shape[::-1]) > 1))
        values, probe, scored = (np.concatenate(x, axis=axis) for x in (tiles, probe, scored))
        # Where values are whole counts, a probe or a bandwidth of less than one sees no neighbour.
        gaps = np.diff(np.unique(values[0].ravel()[:20_000]))
        self.step = float(np.fmin.reduce(gaps, initial=_COARSEST_STEP))
        self._strength = float(np.clip(self.step, _PROBE, 1))
        both = np.stack([values, values + self._strength * probe]).astype(np.float32)
        self.image = replace(like, data=both, channel_axis=1, stack_axes=(0,), mask=None)
        for each in guiding:
            self.noise = np.maximum(
                noise.measure(each).level, _CLEANEST_GUIDE * sampling.robust_range(each)
            )
            each = (each - by_channel(sampling.typical_value(each))) / by_channel(self.noise)
            self.guide = np.stack([np.concatenate(each[chosen], axis=axis)] * 2)
        self._scored = np.flatnonzero(scored)
        self._given, self._probe = both[0].take(self._scored), probe.take(self._scored)

    def risk(self, stencil: Stencil) -> float:
        """The filter's mean squared error, as a share of the noise's."""
        both = map_blocks(stencil, self.image, self._progress)
        plain, probed = (x.take(self._scored) for x in both)
        followed = self._probe * (probed - plain) / self._strength
        error = (plain - self._given) ** 2 + 2 * followed - self._probe**2
        return float(error.sum() / max(len(error), 1))


def _descend(
    cost: Callable[[int, int], float], shape: tuple[int, int], start: tuple[int, int]
) -> tuple[int, int]:
    """Walk downhill on a grid, along each axis and along the valley of wider but more selective."""
    known = functools.cache(cost)
    here, arrived = start, False
    while not arrived:
        arrived = True
        for di, dj in _MOVES:
            while 0 <= here[0] + di < shape[0] and 0 <= here[1] + dj < shape[1]:
                min_improvement = (
                    _MIN_RELATIVE_GAIN * max(known(*here), 0.05) if (di, dj) > (0, 0) else 0
                )
                if not known(here[0] + di, here[1] + dj) < known(*here) - min_improvement:
                    break
                here, arrived = (here[0] + di, here[1] + dj), False
    return here


def _nearest(values: Sequence[float] | np.ndarray, wanted: float) -> int:
    return int(np.argmin(np.abs(np.asarray(values) - wanted)))
