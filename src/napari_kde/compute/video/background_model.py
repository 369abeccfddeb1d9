"""A kernel density of each pixel's values, from a few frames (Elgammal and others, 2000)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import simd
from ..engine.jit import kernel
from ..engine.padding import channel_offsets, round_up_to_vectors
from . import illumination

# A bandwidth is this many times a pixel's noise. It is at least a share of the spread of values,
# for slow changes that the noise does not show, unless that is far more than the noise.
_OF_NOISE, _OF_SPREAD, _MOST_OF_NOISE = 3.0, 0.05, 6.0
_STRIP = 128


@dataclass(frozen=True)
class BackgroundModel:
    """Values are flat, padded to whole vectors, in spreads from the middle and NaN where missing.

    Samples are under the lighting of the `background`, which is their median.
    """

    frames: Sequence[int]  # that the samples come from
    samples: np.ndarray  # (sample, channel, pixel)
    counts: np.ndarray  # of samples that are not missing
    background: np.ndarray  # (channel, pixel)
    bandwidths: np.ndarray  # (pixel,)

    @classmethod
    def learn(
        cls, frames: Sequence[int], pairs: Iterable[tuple[np.ndarray, np.ndarray]], tolerance: float
    ) -> "BackgroundModel":
        """From each frame paired with its next, whose differences give the bandwidths."""
        samples: np.ndarray
        for k, (frame, after) in enumerate(pairs):
            if k == 0:
                samples = np.empty((len(frames), *frame.shape), np.float32)
                changes = np.empty((len(frames), frame.shape[1]), np.float32)
            samples[k] = frame
            gain, offset = illumination.fit_illumination(after, frame)
            changes[k] = np.sqrt((((after - offset) / gain - frame) ** 2).sum(axis=0))
        rough = _median(illumination.subsample_pixels(samples))
        for sample in samples:
            gain, offset = illumination.fit_illumination(
                illumination.subsample_pixels(sample), rough
            )
            sample[...] = (sample - offset) / gain

        # The median of |a - b| is 0.95 standard deviations. A pixel's own is noisy, so none may be
        # below the frame's.
        noise = _median(changes) / np.float32(0.95)
        usual = np.nan_to_num(_median(illumination.subsample_pixels(noise)[:, None]))[0]
        faint = _OF_SPREAD * np.sqrt(samples.shape[1])
        least = np.clip(faint, _OF_NOISE * usual, _MOST_OF_NOISE * usual or np.inf)
        bandwidths = np.fmax(_OF_NOISE * noise, least) * tolerance
        counts = np.count_nonzero(~np.isnan(samples[:, 0]), axis=0).astype(np.float32)
        return cls(frames, samples, counts, _median(samples), bandwidths.astype(np.float32))

    def likelihood(self, frame: np.ndarray, index: int, enough: float = np.inf) -> np.ndarray:
        """The density at each pixel of a relit frame, from 0 to 1, by the other frames' samples.

        It need not be exact above `enough`, which spares most samples for most pixels.
        """
        own = self.frames.index(index) if index in self.frames else -1
        sums = _sums(
            self.samples,
            frame,
            channel_offsets(frame),
            self.bandwidths,
            own,
            enough * len(self.frames),
        )
        n_samples = self.counts - (own >= 0)
        return np.where(
            np.isnan(frame[0]) | (n_samples < 1), np.nan, sums / np.maximum(n_samples, 1)
        )

    def suppress_shadows(
        self, likelihood: np.ndarray, frame: np.ndarray, black: np.ndarray
    ) -> None:
        """Raise the support of the pixels of a relit frame that are only shaded."""
        zero = (black.astype(np.float32), channel_offsets(black))
        illumination.suppress_shadows(
            likelihood, frame, self.background, channel_offsets(frame), self.bandwidths, zero
        )


def flatten_frame(values: np.ndarray, offset: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A frame's (channel, z, y, x) values as a model holds them."""
    flat = np.full((len(values), round_up_to_vectors(values[0].size)), np.nan, np.float32)
    inner = flat[:, : values[0].size]
    with np.errstate(over="ignore"):
        np.divide(values.reshape(inner.shape) - offset[:, None], unit[:, None], out=inner)
    if not np.isfinite(inner).all():
        flat[:, ~np.isfinite(flat).all(axis=0)] = np.nan
    return np.clip(flat, -1e6, 1e6, out=flat)


def _median(values: np.ndarray) -> np.ndarray:
    """Along the first axis, of what is not NaN. Sorting short rows is faster than nanmedian."""
    flat, medians = values.reshape(len(values), -1), np.empty(values.shape[1:], values.dtype)
    for start in range(0, flat.shape[1], 2**14):
        rows = np.sort(np.ascontiguousarray(flat[:, start : start + 2**14].T), axis=1)
        middle = np.sum(~np.isnan(rows), axis=1) // 2
        medians.reshape(-1)[start : start + len(rows)] = rows[np.arange(len(rows)), middle]
    return medians


@kernel
def _sums(
    samples: np.ndarray,
    frame: np.ndarray,
    planes: tuple[int, ...],
    bandwidths: np.ndarray,
    own: int,
    enough: float,
) -> np.ndarray:
    """Epanechnikov's kernel, summed over all samples but one. A comparison with NaN is false."""
    sums = np.zeros(len(bandwidths), np.float32)
    for start in range(0, len(sums), _STRIP):
        for k in range(len(samples)):
            short = simd.full(k == own)
            for at in range(start, min(start + _STRIP, len(sums)) * (k != own), simd.WIDTH):
                step = simd.load(samples, planes, k * frame.size + at) - simd.load(
                    frame, planes, at
                )
                width = simd.load(bandwidths, (0,), at)
                weight = simd.maximum(1 - simd.squared_norm(step) / (width * width), 0)
                weight += simd.load(sums, (0,), at)
                simd.store(sums, (0,), at, weight)
                short = simd.where(weight < enough, 1, short)
            if simd.horizontal_sums(short)[0] == 0:
                break
    return sums
