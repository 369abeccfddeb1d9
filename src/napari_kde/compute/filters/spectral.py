"""Convolution of blocks by the fast Fourier transform, for large kernels (overlap-save).

Along a kernel's first axis, a direct sum of the rows' spectra is usually quicker than transforms.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy.fft

from ..engine import simd
from ..engine.image import Triple
from ..engine.jit import kernel

# By the number of axes that the kernel spans: the side of a block that still fits in the cache.
_SIDES = {1: 2048, 2: 384, 3: 64}
# A block is at least this many kernels wide, so that most of it is not halo.
_KERNELS_PER_SIDE = 4
_MIN_BLOCK_PIXELS = 2**16
# Along each axis, the two transforms cost a pixel as much as this many taps summed directly.
_TAPS_PER_AXIS = 60
# Up to this radius, spectra are summed directly along the first axis.
_MAX_SUMMED_RADIUS = 40
# A block is longer along that axis, since only a strip of it need be in the cache.
_SUMMED_SIDE_RATIO = 1.5
# Rounding errors, relative to the largest value, spread over a whole block. So the transform is
# not used where that value is more than this many times the typical one.
_MAX_DYNAMIC_RANGE = 2**13
# Beyond this, the sum over a block could overflow float32.
_MAX_VALUE = 1e25
_SAMPLE_STEP = 97


@dataclass(frozen=True, eq=False)
class SpectralConvolution:
    """One kernel's spectrum. Blocks lie on a fixed grid, so that chunks do not change rounding."""

    grid: Triple
    lengths: dict[int, int]  # of the transform, by the axis of (z, y, x), counted from the end
    radii: Triple
    spectrum: np.ndarray
    summed_axis: int | None  # one that the kernel spans, but that is not transformed

    @classmethod
    def if_faster(cls, weights: np.ndarray, shape: Triple) -> "SpectralConvolution | None":
        """For (z, y, x) weights and an image of this shape. None if direct sums take less time."""
        z, y, x = (side // 2 for side in weights.shape)
        radii = (z, y, x)
        # The last is transformed as real numbers, which is quickest across rows.
        axes = [axis for axis in (-1, -2, -3) if radii[axis]]
        taps = np.count_nonzero(weights)
        if not axes or taps <= _TAPS_PER_AXIS * len(axes):
            return None
        # Rows of spectra are summed if each is a run of memory, and at least a vector long.
        has_rows = axes in ([-1, -2], [-1, -2, -3]) and shape[-1] >= simd.WIDTH
        summed_axis = axes[-1] if has_rows and radii[axes[-1]] <= _MAX_SUMMED_RADIUS else None
        grid = _block_shape(shape, radii, summed_axis)
        lengths = {k: scipy.fft.next_fast_len(grid[k] + 2 * radii[k], real=True) for k in axes}
        overhead = math.prod(length / grid[axis] for axis, length in lengths.items())
        if taps <= _TAPS_PER_AXIS * len(axes) * overhead:
            return None
        if summed_axis is not None:
            del lengths[summed_axis]
        spectrum = scipy.fft.rfftn(weights, list(lengths.values()), list(lengths))
        return cls(grid, lengths, radii, spectrum, summed_axis)

    def padded_shape(self, shape: Triple) -> list[int]:
        """Of a block of this shape with its halo, and whatever more the transform needs."""
        return [self.lengths.get(k, shape[k] + 2 * self.radii[k]) for k in (-3, -2, -1)]

    def convolve(self, out: np.ndarray, padded: np.ndarray) -> None:
        """Fill `out` from a block of the `padded_shape`. Channels come first."""
        *complex_axes, real_axis = self.lengths
        spectrum = scipy.fft.fftn(
            scipy.fft.rfft(padded, axis=real_axis), axes=complex_axes, overwrite_x=True
        )
        if self.summed_axis is None:
            spectrum *= self.spectrum
        else:
            spectrum = self._summed(spectrum, self.summed_axis, out)
        for axis in complex_axes:
            spectrum = self._core(scipy.fft.ifft(spectrum, axis=axis, overwrite_x=True), axis, out)
        circular = scipy.fft.irfft(spectrum, self.lengths[real_axis], real_axis)
        out[...] = self._core(circular, real_axis, out)

    def _summed(self, spectrum: np.ndarray, axis: int, out: np.ndarray) -> np.ndarray:
        """The spectrum, convolved with the kernel's along the axis that is not transformed."""
        before = spectrum.shape[:axis]
        after = spectrum.shape[axis + 1 :]
        sums = np.empty((*before, out.shape[axis], *after), spectrum.dtype)
        as_rows = (math.prod(before), -1, math.prod(after))
        target, rows = (x.reshape(as_rows).view(out.dtype) for x in (sums, spectrum))
        _convolve_down(target, rows, *self._taps)
        return sums

    @functools.cached_property
    def _taps(self) -> tuple[np.ndarray, np.ndarray]:
        """The real and the imaginary part of each row's spectrum, with every value twice."""
        rows = self.spectrum.reshape(self.spectrum.shape[-1 - len(self.lengths)], -1)
        return rows.real.repeat(2, axis=1), rows.imag.repeat(2, axis=1)

    def _core(self, circular: np.ndarray, axis: int, out: np.ndarray) -> np.ndarray:
        """Along one axis, the part of a circular convolution that `out` takes."""
        start = 2 * self.radii[axis]
        return circular.swapaxes(0, axis)[start : start + out.shape[axis]].swapaxes(0, axis)


@kernel
def _convolve_down(out: np.ndarray, rows: np.ndarray, real: np.ndarray, imag: np.ndarray) -> None:
    """The last rows of a convolution down each column, which has taps of its own.

    `out` and `rows` are (plane, row, x) of complex numbers, as pairs of floats. One strip of a
    vector's width is copied at a time, so that it stays in the cache.
    """
    planes, height, width = rows.shape
    count = out.shape[1]
    source = rows.reshape(-1)
    target = out.reshape(-1)
    three_rows = (0, simd.WIDTH, 2 * simd.WIDTH)
    strip = np.zeros((height + len(three_rows)) * simd.WIDTH, rows.dtype)
    by_real = np.zeros(len(strip), rows.dtype)
    by_imag = np.zeros(len(strip), rows.dtype)
    # To multiply by i, each pair (a, b) becomes (-b, a).
    signs = np.zeros(2 * simd.WIDTH, rows.dtype)
    for lane in range(0, simd.WIDTH, 2):
        signs[lane] = -1
        signs[simd.WIDTH + lane + 1] = 1
    for plane in range(planes):
        for x in range(0, width, simd.WIDTH):
            left = min(x, width - simd.WIDTH)  # the last strip overlaps the one before
            for y in range(height):
                row = simd.load(source, (0,), (plane * height + y) * width + left)
                simd.store(strip, (0,), y * simd.WIDTH, row)
            for y in range(height - count, height, len(three_rows)):
                a = simd.zeros_like(simd.load(strip, three_rows, 0))
                b = a
                for k in range(len(real)):
                    terms = simd.load(strip, three_rows, (y - k) * simd.WIDTH)
                    a += terms * simd.load(real, (0,), k * width + left)
                    b += terms * simd.load(imag, (0,), k * width + left)
                simd.store(by_real, three_rows, y * simd.WIDTH, a)
                simd.store(by_imag, three_rows, y * simd.WIDTH, b)
            for y in range(count):
                at = (height - count + y) * simd.WIDTH
                row = simd.load(by_real, (0,), at)
                row += simd.load(by_imag, (0,), at + 1) * simd.load(signs, (0,), 0)
                row += simd.load(by_imag, (0,), at - 1) * simd.load(signs, (0,), simd.WIDTH)
                simd.store(target, (0,), (plane * count + y) * width + left, row)


def suits_fft(values: np.ndarray) -> bool:
    """Whether no outlier, such as a no-data value of 1e30, would drown the rest in its rounding."""
    largest = max(-float(values.min()), float(values.max()))
    sample = np.abs(values.ravel()[::_SAMPLE_STEP])
    sample = sample[sample > 0]
    typical = float(np.quantile(sample, 0.1, method="lower")) if sample.size else largest
    return largest <= min(_MAX_DYNAMIC_RANGE * typical, _MAX_VALUE)


def _block_shape(shape: Triple, radii: Triple, summed_axis: int | None) -> Triple:
    """Blocks of even size, which are thin along the axes that the kernel does not span."""
    usual = _SIDES[int(np.count_nonzero(radii))]
    sides = [1, 1, 1]
    for axis in np.flatnonzero(radii).tolist():
        halo = 2 * radii[axis]
        side = _SUMMED_SIDE_RATIO * usual if axis - 3 == summed_axis else usual
        count = math.ceil(shape[axis] / (max(side, _KERNELS_PER_SIDE * halo) - halo))
        sides[axis] = math.ceil(shape[axis] / count)
    for axis in (2, 1, 0):
        if not radii[axis]:
            sides[axis] = min(math.ceil(_MIN_BLOCK_PIXELS / math.prod(sides)), shape[axis])
    z, y, x = sides
    return z, y, x
