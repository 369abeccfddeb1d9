"""Blocks laid out for the vector kernels: flat, float32, planar, and padded by the halo."""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import register_jitable

from . import sampling, simd
from .blocks import BlockGeometry
from .image import ImageArray, Triple
from .jit import inline, kernel

# Real values are held within this size, well short of `simd.MISSING_SENTINEL`.
_MAX_VALUE = 1e15
# A bandwidth of this many times the image's range is as good as infinite.
_MAX_BANDWIDTH = 1e12
# A scale and its reciprocal must both be ordinary numbers of the image's type.
_MAX_SCALE = {np.float32: 2.0**124, np.float64: 2.0**1020}


class Normalization(NamedTuple):
    """The map `(value - offset) * scale` that puts any image within float32's precision.

    It is one map for the whole image: one that varied by block would flip ties at a threshold.
    Afterwards every channel's bandwidth is `bandwidth`.
    """

    offset: np.ndarray
    scale: np.ndarray
    bandwidth: float
    channels: tuple[int, ...]  # numbered in a tuple, so that the compiler knows how many

    @classmethod
    def of(
        cls, image: ImageArray, bandwidths: np.ndarray, bandwidth: float | None = None
    ) -> "Normalization":
        """The map that scales each channel's bandwidth to `bandwidth`.

        By default the first channel's scale is a power of two, so that integers stay exact.
        """
        widths = bandwidths.tolist()
        dtype = image.dtype
        if max(widths) > _MAX_BANDWIDTH:  # the values must not be scaled to nothing
            spread = sampling.robust_range(*sampling.sample_tiles([image]))
            widths = np.minimum(widths, _MAX_BANDWIDTH * spread).tolist()
        bandwidth = bandwidth or math.frexp(widths[0])[0]
        if dtype == np.float32:
            offset = np.zeros(len(widths), dtype)
        else:
            offset = sampling.typical_value(*sampling.sample_tiles([image], 1))
        limit = _MAX_SCALE[dtype.type]
        scale = np.array([min(max(bandwidth / width, 1 / limit), limit) for width in widths], dtype)
        return cls(offset, scale, bandwidth, tuple(range(len(widths))))


class PaddedBlock(NamedTuple):
    """A block with its full halo. Missing and outside pixels hold `simd.MISSING_SENTINEL`.

    Channel c of core pixel (z, y, x) is `values[planes[c] + first + z * slab + y * row + x]`. Two
    vectors may be loaded from any pixel of the halo. The length of `planes` is part of a kernel's
    signature, so each number of channels is compiled with its sums in registers.
    """

    values: np.ndarray
    planes: tuple[int, ...]
    first: int
    slab: int
    row: int
    shape: Triple


@kernel
def pad_block(
    values: np.ndarray, geometry: BlockGeometry, normalization: Normalization
) -> PaddedBlock:
    """The padded form of a block's outer region."""
    (depth, height, width), (z, y, x), margin = geometry
    # The core's rows start on cache lines, which spares the commonest loads a second line.
    lead = round_up_to_vectors(x)
    row = lead + round_up_to_vectors(width + x) + simd.WIDTH
    slab = (height + 2 * y) * row
    plane = (depth + 2 * z) * slab
    flat = aligned_empty(len(values) * plane + simd.WIDTH)
    first = z * slab + y * row + lead
    corner = first - margin[0] * slab - margin[1] * row - margin[2]
    _fill(flat, corner, (plane, slab, row), values, normalization.offset, normalization.scale)
    planes = normalization.channels
    for channel in range(len(planes)):
        planes = tuple_setitem(planes, channel, channel * plane)
    return PaddedBlock(flat, planes, first, slab, row, geometry.shape)


@register_jitable
def round_up_to_vectors(length: int) -> int:
    """The length, rounded up to a multiple of a vector's."""
    return -(-length // simd.WIDTH) * simd.WIDTH


@inline
def aligned_empty(size: int) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line."""
    spare = np.empty(size + simd.WIDTH, np.float32)
    start = -np.int64(spare.ctypes.data) // 4 % simd.WIDTH
    return spare[start : start + size]


def channel_offsets(array: np.ndarray) -> tuple[int, ...]:
    """Where each channel starts in a contiguous array."""
    return tuple(range(0, array.size, array.size // len(array)))


@kernel
def _fill(
    padded: np.ndarray,
    corner: int,
    strides: Triple,
    values: np.ndarray,
    offset: np.ndarray,
    scale: np.ndarray,
) -> None:
    """Write the normalised values into `padded`, and the sentinel between their rows.

    The first value goes to index `corner`. `strides` are those of a channel, a slice and a row.
    """
    channels, depth, height, width = values.shape
    plane, slab, row = strides
    sentinel = np.float32(simd.MISSING_SENTINEL)
    limit = np.float32(_MAX_VALUE)
    any_missing = False
    filled = 0
    for c in range(channels):
        zero = offset[c]
        gain = scale[c]
        for line in range(depth * height):
            z, y = divmod(line, height)
            start = c * plane + corner + z * slab + y * row
            padded[filled:start] = sentinel
            filled = start + width
            source = values[c, z, y]
            target = padded[start:]
            for x in range(width):
                value = np.float32((source[x] - zero) * gain)
                valid = source[x] - source[x] == 0  # as `isfinite`, but it vectorises
                target[x] = min(max(value, -limit), limit) if valid else sentinel
                any_missing |= not valid
    padded[filled:] = sentinel
    if any_missing and channels > 1:
        _unite_missing(padded, plane, channels)


@inline
def _unite_missing(padded: np.ndarray, plane: int, channels: int) -> None:
    """Make a pixel that is missing in one channel missing in all."""
    sentinel = np.float32(simd.MISSING_SENTINEL)
    for at in range(plane):
        for c in range(channels):
            if padded[c * plane + at] == sentinel:
                for other in range(channels):
                    padded[other * plane + at] = sentinel
                break
