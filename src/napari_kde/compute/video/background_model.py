"""The background model: a kernel density of each pixel's values, from a sample of frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import simd
from ..engine.jit import kernel
from ..engine.padding import channel_offsets, round_up_to_vectors
from .illumination import fit_illumination, subsample_pixels

# A pixel's bandwidth is this many times its noise.
_BANDWIDTH_PER_NOISE = 3.0
# Slow changes do not show as noise, so bandwidths have a floor: this fraction of the range of
# values, but no more than this many times the frame's typical noise.
_FLOOR_PER_RANGE = 0.05
_MAX_FLOOR_PER_NOISE = 6.0
# The median of |a − b| for two normal values, in standard deviations.
_MEDIAN_DIFFERENCE = np.float32(0.95)
# Pixels whose sums stop together, and pixels whose medians are sorted together.
_STRIP_PIXELS = 128
_SORT_PIXELS = 2**14


@dataclass(frozen=True)
class BackgroundModel:
    """Samples of each pixel's values, all under one illumination, as `flatten_frame` gives them."""

    frames: Sequence[int]  # the index of the frame that each sample comes from
    samples: np.ndarray  # (sample, channel, pixel)
    counts: np.ndarray  # (pixel,): how many samples are not missing
    background: np.ndarray  # (channel, pixel): the median of the samples
    bandwidths: np.ndarray  # (pixel,)

    @classmethod
    def learn(
        cls, frames: Sequence[int], pairs: Iterable[tuple[np.ndarray, np.ndarray]], tolerance: float
    ) -> "BackgroundModel":
        """From each sampled frame paired with an adjacent one. Their differences give the noise."""
        samples: np.ndarray
        for k, (frame, adjacent) in enumerate(pairs):
            if k == 0:
                samples = np.empty((len(frames), *frame.shape), np.float32)
                differences = np.empty((len(frames), frame.shape[1]), np.float32)
            samples[k] = frame
            gain, offset = fit_illumination(adjacent, frame)
            differences[k] = np.sqrt((((adjacent - offset) / gain - frame) ** 2).sum(axis=0))
        reference = _median(subsample_pixels(samples))
        for sample in samples:
            gain, offset = fit_illumination(subsample_pixels(sample), reference)
            sample[...] = (sample - offset) / gain

        noise = _median(differences) / _MEDIAN_DIFFERENCE
        bandwidths = _bandwidths(noise, channels=samples.shape[1]) * tolerance
        counts = np.count_nonzero(~np.isnan(samples[:, 0]), axis=0).astype(np.float32)
        return cls(frames, samples, counts, _median(samples), bandwidths.astype(np.float32))

    def likelihood(self, frame: np.ndarray, index: int, enough: float = np.inf) -> np.ndarray:
        """Each pixel's mean kernel weight, from 0 to 1, for a frame under the model's illumination.

        The frame, whose number is `index`, is left out of its own model. Values above `enough`
        are only lower bounds, which spares most samples for most pixels.
        """
        left_out = -1
        n_samples = self.counts
        if index in self.frames:
            left_out = self.frames.index(index)
            n_samples = self.counts - 1
        sums = _kernel_sums(
            self.samples,
            frame,
            channel_offsets(frame),
            self.bandwidths,
            left_out,
            enough * len(self.frames),
        )
        missing = np.isnan(frame[0]) | (n_samples < 1)
        return np.where(missing, np.nan, sums / np.maximum(n_samples, 1))


def flatten_frame(values: np.ndarray, origin: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(values − origin) / scale, from (channel, z, y, x) to float32 (channel, pixel).

    Rows are padded to whole vectors. Padding and missing pixels are NaN in every channel.
    """
    flat = np.full((len(values), round_up_to_vectors(values[0].size)), np.nan, np.float32)
    unpadded = flat[:, : values[0].size]
    with np.errstate(over="ignore"):
        np.divide(values.reshape(unpadded.shape) - origin, scale, out=unpadded)
    if not np.isfinite(unpadded).all():
        flat[:, ~np.isfinite(flat).all(axis=0)] = np.nan
    return np.clip(flat, -1e6, 1e6, out=flat)


def _bandwidths(noise: np.ndarray, channels: int) -> np.ndarray:
    """From each pixel's noise. That estimate is itself noisy, so the frame's is a lower bound."""
    typical = np.nan_to_num(_median(subsample_pixels(noise)[:, None]))[0]
    floor = np.clip(
        _FLOOR_PER_RANGE * np.sqrt(channels),
        _BANDWIDTH_PER_NOISE * typical,
        _MAX_FLOOR_PER_NOISE * typical or np.inf,
    )
    return np.fmax(_BANDWIDTH_PER_NOISE * noise, floor)


def _median(values: np.ndarray) -> np.ndarray:
    """The upper median along the first axis, ignoring NaN. Sorting is faster than `nanmedian`."""
    flat = values.reshape(len(values), -1)
    medians = np.empty(flat.shape[1], values.dtype)
    for start in range(0, len(medians), _SORT_PIXELS):
        pixels = slice(start, start + _SORT_PIXELS)
        rows = np.sort(np.ascontiguousarray(flat[:, pixels].T), axis=1)
        middle = np.count_nonzero(~np.isnan(rows), axis=1) // 2
        medians[pixels] = rows[np.arange(len(rows)), middle]
    return medians.reshape(values.shape[1:])


@kernel
def _kernel_sums(
    samples: np.ndarray,
    frame: np.ndarray,
    channels: tuple[int, ...],
    bandwidths: np.ndarray,
    left_out: int,
    enough: float,
) -> np.ndarray:
    """Epanechnikov's kernel at each pixel, summed over the samples. Missing samples add 0.

    Parameters
    ----------
    samples, frame, bandwidths
        As in `BackgroundModel`: float32, with the pixels padded to whole vectors.
    channels
        The flat offset of each channel in a frame.
    left_out
        The sample to skip, or -1.
    enough
        A strip of pixels takes no more samples once all its sums have reached this.
    """
    sums = np.zeros(len(bandwidths), np.float32)
    for start in range(0, len(sums), _STRIP_PIXELS):
        for k in range(len(samples)):
            if k == left_out:
                continue
            unfinished = simd.full(0)
            for at in range(start, min(start + _STRIP_PIXELS, len(sums)), simd.WIDTH):
                sample = simd.load(samples, channels, k * frame.size + at)
                squared_distance = simd.squared_norm(sample - simd.load(frame, channels, at))
                width = simd.load(bandwidths, (0,), at)
                total = simd.maximum(1 - squared_distance / (width * width), 0)
                total += simd.load(sums, (0,), at)
                simd.store(sums, (0,), at, total)
                unfinished = simd.where(total < enough, 1, unfinished)
            if simd.horizontal_sums(unfinished)[0] == 0:
                break
    return sums
