"""Blocks as the vector kernels want them: flat, float32, one plane a channel, with no borders."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import lanes, sample
from .blocks import Block
from .image import Image, Triple
from .jit import kernel

# Real values are held within this many bandwidths, well short of `lanes.FAR`.
_LIMIT = 1e15


@dataclass(frozen=True)
class Units:
    """The map `(value - offset) * scale` that puts any image within float32's precision.

    It is one map for the whole image: one that varied by block would flip ties at a threshold.
    Afterwards every channel's bandwidth is `bandwidth`.
    """

    offset: np.ndarray
    scale: np.ndarray
    bandwidth: float

    @classmethod
    def of(cls, image: Image, bandwidths: np.ndarray, bandwidth: float | None = None) -> "Units":
        """Unless a bandwidth is asked for, equal ones give a power of two: integers stay exact."""
        bandwidth = bandwidth or math.frexp(bandwidths[0])[0]
        if image.dtype == np.float32:
            offset = np.zeros(image.channels)
        else:
            offset = sample.typical(*sample.tiles([image], 1))
        limits = np.finfo(image.dtype)
        scale = bandwidth / np.clip(bandwidths, 4 * limits.tiny, limits.max / 4)
        return cls(offset.astype(image.dtype), scale.astype(image.dtype), bandwidth)


class Padded(NamedTuple):
    """A block with its full halo. Missing pixels, and those outside the image, hold `lanes.FAR`.

    Channel c of core pixel (z, y, x) is `values[planes[c] + first + z * slab + y * row + x]`. A
    vector may be loaded from any pixel of the halo. The length of `planes` is part of a kernel's
    signature, so each number of channels is compiled with its sums in registers.
    """

    values: np.ndarray
    planes: tuple[int, ...]
    first: int
    slab: int
    row: int
    shape: Triple


def pad(values: np.ndarray, block: Block, units: Units) -> Padded:
    """The padded form of a block's outer region."""
    (depth, height, width), (z, y, x), margin = block.shape, block.halo, block.margin
    # The core's rows start on cache lines, which spares the commonest loads a second line.
    lead = whole_vectors(x)
    row = lead + whole_vectors(width + x) + lanes.WIDTH
    slab = (height + 2 * y) * row
    plane = (depth + 2 * z) * slab
    spare = np.empty(len(values) * plane + lanes.WIDTH, np.float32)
    flat = spare[-spare.ctypes.data // 4 % lanes.WIDTH :][: len(values) * plane]
    padded = flat.reshape(len(values), -1, height + 2 * y, row)
    corner = (z - margin[0], y - margin[1], lead - margin[2])
    _fill(padded, corner, values, units.offset, units.scale)
    return Padded(flat, planes_of(padded), z * slab + y * row + lead, slab, row, block.shape)


def whole_vectors(length: int) -> int:
    """The length, rounded up to a multiple of a vector's."""
    return -(-length // lanes.WIDTH) * lanes.WIDTH


def planes_of(array: np.ndarray) -> tuple[int, ...]:
    """Where each channel starts in a contiguous array."""
    return tuple(range(0, array.size, array.size // len(array)))


@kernel
def _fill(
    padded: np.ndarray, corner: Triple, values: np.ndarray, offset: np.ndarray, scale: np.ndarray
) -> None:
    channels, depth, height, width = values.shape
    far, limit, left = np.float32(lanes.FAR), np.float32(_LIMIT), corner[2]
    for z in range(padded.shape[1]):
        for y in range(padded.shape[2]):
            inside = 0 <= z - corner[0] < depth and 0 <= y - corner[1] < height
            missing = False
            for c in range(channels):
                row = padded[c, z, y]
                row[:left] = far
                row[left + width * inside :] = far
                if inside:
                    given, into = values[c, z - corner[0], y - corner[1]], row[left:]
                    zero, gain = offset[c], scale[c]
                    for x in range(width):
                        value = np.float32((given[x] - zero) * gain)
                        counts = given[x] - given[x] == 0
                        into[x] = min(max(value, -limit), limit) if counts else far
                        missing |= not counts
            if missing and channels > 1:
                for x in range(left, left + width):
                    for c in range(channels):
                        if padded[c, z, y, x] == far:
                            padded[:, z, y, x] = far
                            break
