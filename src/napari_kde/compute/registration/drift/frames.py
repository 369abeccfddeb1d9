"""Reading the frames of a series, and reducing each to the detail that shows its drift."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ...common.separable import box_taps, gaussian, sums_of_valid
from ...engine import sampling
from ...engine.image import ImageArray, brightness
from ...engine.progress import Progress, batches, cancel_only
from ...engine.threads import parallel_map
from .. import matrices
from ..reading import WORKING_PIXELS, WorldImage, bin_factors, bins_to_indices
from ..warp_kernels import Source
from .hot_pixels import HotPixels

R = TypeVar("R")

# Frames are read in batches of at most this many pixels, and a larger frame in slabs of that size.
_READ_PIXELS = 2**24
_MAX_BATCH = 16
# Values are clipped this many robust ranges from the median, so that their squares stay finite.
_MAX_DEVIATION = 100
_RANGE_TILES = 8
_MEDIAN_SAMPLES = 2000
# The detail is the difference of two Gaussians with these sigmas, in pixels. The first suppresses
# noise and aliasing, and the second takes away uneven illumination.
_FINE_SIGMA = 0.8
_COARSE_SIGMA = 3.0
# Along the border the coarse mean is one-sided, so this many pixels are left out, but no more than
# one in the second number.
_BORDER = 4
_BORDER_PARTS = 10
# An axis shorter than this is neither binned nor sampled sparsely. Below half it keeps its border.
_MIN_LENGTH = 24
# Equalising flattens what has more than this many times the median energy. In a frame without
# noise the median may be 0, so the level is at least this fraction of the mean.
_EQUALIZED_LEVEL = 4.0
_MIN_EQUALIZED_LEVEL = 1e-3


class Frames:
    """A series whose frames are read as float32 of about unit range, binned if they are large."""

    def __init__(self, series: WorldImage, progress: Progress) -> None:
        self._image = series.levels[0]
        self.count = self._image.stack_shape[0]
        pixel_size = matrices.pixel_size(series.to_world)
        self._factors = bin_factors(self._image, pixel_size, WORKING_PIXELS)
        self.shape = np.array(self._image.shape) // self._factors
        self.to_world = series.to_world @ bins_to_indices(self._factors)
        (tiles,) = sampling.sample_tiles([self._image], _RANGE_TILES)
        sample = brightness(tiles, axis=1)
        self._unit = float(sampling.robust_range(sample[:, None])[0])
        self._level = median(sample[np.isfinite(sample)])
        self._hot_pixels: HotPixels | None = None
        if self.count >= 3:
            indices = [0, self.count // 2, self.count - 1]
            self._hot_pixels = HotPixels.shared_by(*self.map(np.asarray, indices, progress))

    def map(
        self, function: Callable[[np.ndarray], R], indices: Sequence[int], progress: Progress
    ) -> Iterator[R]:
        """The function of each of these frames, worked out a few at a time on all threads."""
        pixels = math.prod(self._image.shape) * self._image.channels
        size = min(max(_READ_PIXELS // pixels, 1), _MAX_BATCH)
        for batch, part in batches(indices, size, progress):
            image = self._image
            mask = None if image.mask is None else image.mask[list(batch)]
            image = replace(image, data=image.data[list(batch)], mask=mask)
            if pixels <= _READ_PIXELS:
                image = image.loaded()  # together, so that a chunk is read once for all of them
            of_frame = functools.partial(self._apply, function, image)
            yield from parallel_map(of_frame, range(len(batch)), cancel_only(part))

    def _apply(self, function: Callable[[np.ndarray], R], image: ImageArray, index: int) -> R:
        depth, height, width = (self.shape * self._factors).tolist()
        factor = int(self._factors[1])
        rows = max(_READ_PIXELS // (image.channels * depth * width * factor), 1) * factor
        slabs = []
        with np.errstate(invalid="ignore", over="ignore"):
            for top in range(0, height, rows):
                region = slice(0, depth), slice(top, min(top + rows, height)), slice(0, width)
                slabs.append(binned(brightness(image.read((index,), region)), self._factors))
            values = np.concatenate(slabs, axis=1)  # a copy, which may be changed
            values[np.isinf(values)] = np.nan
            values -= self._level
            values /= self._unit
        np.clip(values, -_MAX_DEVIATION, _MAX_DEVIATION, out=values)
        if self._hot_pixels:
            self._hot_pixels.replace_in(values)
        return function(_without_pinholes(values.astype(np.float32, copy=False)))


def median(values: np.ndarray) -> float:
    """Roughly, the median of the values that are not missing, or 0 if all are."""
    stride = values.size // (2 * _MEDIAN_SAMPLES) * 2 + 1  # odd, so that it visits every column
    sample = values.ravel()[::stride]
    sample = sample[~np.isnan(sample)]
    middle = len(sample) // 2
    return float(np.partition(sample, middle)[middle]) if len(sample) else 0.0


def zero_filled(values: np.ndarray) -> np.ndarray:
    """A copy with 0 for NaN, in a fraction of the time that `np.nan_to_num` takes."""
    filled = values.copy()
    np.copyto(filled, 0, where=np.isnan(values))
    return filled


def binned(values: np.ndarray, factors: Sequence[int] | np.ndarray) -> np.ndarray:
    """The means of whole bins, leaving out missing pixels."""
    if max(factors) == 1:
        return values

    def sums(terms: np.ndarray) -> np.ndarray:
        for axis, factor in enumerate(factors):
            lines = terms.swapaxes(0, axis)
            end = len(lines) // factor * factor
            terms = functools.reduce(np.add, (lines[k:end:factor] for k in range(factor)))
            terms = terms.swapaxes(0, axis)
        return np.ascontiguousarray(terms)

    known = np.isfinite(values)
    if known.all():
        return sums(values) / int(np.prod(factors))
    with np.errstate(invalid="ignore"):
        return sums(np.where(known, values, 0)) / sums(known.astype(values.dtype))


def _without_pinholes(values: np.ndarray) -> np.ndarray:
    """With scattered missing pixels filled, since each would spoil all the samples around it."""
    known = ~np.isnan(values)[None]
    if known.all():
        return values
    z, y, x = (slice(0, length) for length in values.shape)
    sums, weights = sums_of_valid(values[None], known, box_taps((0, 1, 1)), (z, y, x))
    # Beside the straight edge of a large hole, only a third of the neighbours are known.
    return np.divide(sums, weights, out=values[None], where=~known & (weights > 0.4))[0]


@dataclass(frozen=True, eq=False)
class View:
    """One way to look at frames: binned by `factors`, and with contrast `equalized` or not.

    Equalising gives every part of the field one vote, however bright it is. That sets aside a
    label or a passing speck, but it can lose a lone bead among the noise.
    """

    factors: np.ndarray
    shape: np.ndarray
    to_world: np.ndarray
    equalized: bool = False

    @classmethod
    def all_of(cls, frames: Frames) -> list["View"]:
        """From the finest, which is the most precise, to coarser ones that see through noise."""
        views: list[View] = []
        pixel_size = matrices.pixel_size(frames.to_world)
        finest = pixel_size[frames.shape > 1].min()
        longest = np.maximum(frames.shape // (2 * _MIN_LENGTH), 1)
        for binning in (1, 2, 4, 8):
            factors = np.clip(np.round(binning * finest / pixel_size), 1, longest).astype(int)
            if factors.max() == binning:
                to_world = frames.to_world @ bins_to_indices(factors)
                views.append(cls(factors, frames.shape // factors, to_world))
        return views

    @functools.cached_property
    def ndim(self) -> int:
        return 2 if self.shape[0] == 1 else 3

    @functools.cached_property
    def from_world(self) -> np.ndarray:
        return np.linalg.inv(self.to_world)

    @functools.cached_property
    def pixel_size(self) -> float:
        """Along the finest axis, in the world."""
        return float(matrices.pixel_size(self.to_world)[self.shape > 1].min())

    @property
    def finest_pixel_size(self) -> float:
        """That of the finest view."""
        return self.pixel_size / int(self.factors.max())

    @functools.cached_property
    def _fineness(self) -> np.ndarray:
        """How many pixels along each axis span one of the finest axis."""
        return np.where(self.shape > 1, self.pixel_size / matrices.pixel_size(self.to_world), 0)

    @functools.cached_property
    def strides(self) -> np.ndarray:
        """Every other pixel holds all of the detail, along the axes on which it is smooth."""
        return np.where((self._fineness > 0.5) & (self.shape >= _MIN_LENGTH), 2, 1)

    def blurred(self, values: np.ndarray, sigma: float = _COARSE_SIGMA) -> np.ndarray:
        """By a Gaussian that is round in the world, with a sigma in pixels of the finest axis."""
        return gaussian(values, sigma * self._fineness)

    def energy(self, images: np.ndarray) -> np.ndarray:
        """The local mean square of one image, or of several."""
        images = images.reshape(-1, *images.shape[-3:])
        return self.blurred(np.einsum("k...,k...->...", images, images) / len(images))

    def detail(self, frame: np.ndarray) -> np.ndarray:
        """The band of frequencies that is compared. It is linear in the frame."""
        detail = self.blurred(binned(frame, self.factors), _FINE_SIGMA)
        detail -= self.blurred(detail)
        return detail

    def squared_lengths(self, frequencies: np.ndarray) -> np.ndarray:
        """Of frequencies in radians a pixel, one a row, as if pixels were cubes."""
        return np.square(frequencies * self._fineness).sum(axis=1)

    def response(self, frequencies: np.ndarray) -> np.ndarray:
        """The factor by which `detail` multiplies waves of these radians a pixel, one a row."""
        squares = self.squared_lengths(frequencies) / 2
        return np.exp(-(_FINE_SIGMA**2) * squares) * -np.expm1(-(_COARSE_SIGMA**2) * squares)

    def for_sampling(self, detail: np.ndarray) -> Source:
        """The detail, equalised if the view is, and ready to be sampled at any position."""
        if self.equalized:
            energy = self.energy(detail)
            mean = float(zero_filled(energy).mean())
            level = max(_EQUALIZED_LEVEL * median(energy), _MIN_EQUALIZED_LEVEL * mean)
            energy += max(level, np.finfo(np.float32).tiny)
            detail = detail / np.sqrt(energy, out=energy)
        source = Source.smooth(detail)
        for axis in np.flatnonzero(self.shape >= _MIN_LENGTH // 2).tolist():
            faces = source.padded.swapaxes(0, axis)
            border = min(_BORDER, self.shape[axis] // _BORDER_PARTS) * self._fineness[axis]
            width = source.taps[-1] + int(border)
            faces[:width] = faces[-width:] = np.nan
        return source
