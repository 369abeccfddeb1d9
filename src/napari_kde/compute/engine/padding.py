"""Blocks as the vector kernels want them: flat, float32, one plane a channel, with no borders."""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import register_jitable

from . import sampling, simd
from .blocks import BlockGeometry
from .image import ImageArray, Triple
from .jit import kernel

# Real values are held within this size, well short of `simd.FAR`.
_LIMIT = 1e15
_VAST = 1e12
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
        """Unless a bandwidth is asked for, equal ones give a power of two: integers stay exact."""
        widths, dtype = bandwidths.tolist(), image.dtype
        if max(widths) > _VAST:  # meant as infinite: the values must not be scaled to nothing
            widths = np.minimum(
                widths, _VAST * sampling.robust_range(*sampling.sample_tiles([image]))
            ).tolist()
        bandwidth = bandwidth or math.frexp(widths[0])[0]
        if dtype == np.float32:
            offset = np.zeros(len(widths), dtype)
        else:
            offset = sampling.typical_value(*sampling.sample_tiles([image], 1))
        most = _MAX_SCALE[dtype.type]
        scale = np.array([min(max(bandwidth / width, 1 / most), most) for width in widths], dtype)
        return cls(offset, scale, bandwidth, tuple(range(len(widths))))


class PaddedBlock(NamedTuple):
    """A block with its full halo. Missing pixels, and those outside the image, hold `simd.FAR`.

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
    spare = np.empty(len(values) * plane + 2 * simd.WIDTH, np.float32)
    flat = spare[-np.int64(spare.ctypes.data) // 4 % simd.WIDTH :]
    first, planes = z * slab + y * row + lead, normalization.channels
    corner = first - margin[0] * slab - margin[1] * row - margin[2]
    _fill(flat, corner, (plane, slab, row), values, normalization.offset, normalization.scale)
    for channel in range(len(planes)):
        planes = tuple_setitem(planes, channel, channel * plane)
    return PaddedBlock(flat, planes, first, slab, row, geometry.shape)


@register_jitable
def round_up_to_vectors(length: int) -> int:
    """The length, rounded up to a multiple of a vector's."""
    return -(-length // simd.WIDTH) * simd.WIDTH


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
    """Lay the values out from `corner`, and `simd.FAR` between their rows."""
    (channels, depth, height, width), (plane, slab, row) = values.shape, strides
    far, limit, missing, filled = np.float32(simd.MISSING_SENTINEL), np.float32(_LIMIT), False, 0
    for c in range(channels):
        zero, gain = offset[c], scale[c]
        for line in range(depth * height):
            z, y = divmod(line, height)
            start = c * plane + corner + z * slab + y * row
            padded[filled:start] = far
            given, into, filled = values[c, z, y], padded[start:], start + width
            for x in range(width):
                value = np.float32((given[x] - zero) * gain)
                valid = given[x] - given[x] == 0
                into[x] = min(max(value, -limit), limit) if valid else far
                missing |= not valid
    padded[filled:] = far
    for at in range(plane * (missing and channels > 1)):  # missing in one channel is missing in all
        for c in range(channels):
            if padded[c * plane + at] == far:
                for other in range(channels):
                    padded[other * plane + at] = far
                break
