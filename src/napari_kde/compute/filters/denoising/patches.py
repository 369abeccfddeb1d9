"""Patches of 64 pixels, and the small matrices of them that the kernels work on.

A patch's *position* is the flat index of its first pixel in a (z, y, x) tile. A *group* is the
positions of similar patches. A matrix is a flat array with 64 columns, so that a row is one
`Vector` of four channels. No bounds are checked.
"""

from typing import NamedTuple

import numpy as np

from ...engine import simd
from ...engine.jit import inline
from ...engine.padding import aligned_empty
from ...engine.simd import PATCH_SIZE, WIDTH, Vector

_ROW = tuple(range(0, PATCH_SIZE, WIDTH))
_SIXTEEN_ROWS = tuple(range(0, WIDTH * PATCH_SIZE, PATCH_SIZE))


class Average(NamedTuple):
    """A weighted average of overlapping patches, while it is being summed."""

    sums: np.ndarray  # shaped like the tile
    weights: np.ndarray
    runs: tuple[int, ...]  # where each of a patch's rows starts, from its position
    taper: np.ndarray  # the weight of each of a patch's pixels


@inline
def add_estimate(
    average: Average, position: int, patch: Vector, weight: float | np.float32
) -> None:
    weights = row(average.taper, 0) * weight
    simd.add_patch(average.sums, average.runs, position, patch * weights)
    simd.add_patch(average.weights, average.runs, position, weights)


@inline
def matrix(rows: int = PATCH_SIZE) -> np.ndarray:
    """A matrix of zeros."""
    values = aligned_empty(rows * PATCH_SIZE)
    values[:] = 0
    return values


@inline
def row(values: np.ndarray, index: int) -> Vector:
    return simd.load(values, _ROW, index * PATCH_SIZE)


@inline
def set_row(values: np.ndarray, index: int, value: Vector) -> None:
    simd.store(values, _ROW, index * PATCH_SIZE, value)


@inline
def dot(a: Vector, b: Vector) -> np.float32:
    return simd.horizontal_sums(simd.channel_sum(a * b))[0]


@inline
def gather(out: np.ndarray, tile: np.ndarray, runs: tuple[int, ...], group: np.ndarray) -> Vector:
    """Put the group's patches in the first rows of `out`, and return their mean."""
    total = simd.zeros_like(row(out, 0))
    for k in range(len(group)):
        patch = simd.load_patch(tile, runs, group[k])
        set_row(out, k, patch)
        total += patch
    return total * (1 / len(group))


@inline
def transpose(out: np.ndarray, values: np.ndarray, rows: int, columns: int) -> None:
    """Transpose the first rows and columns into `out`. Both are multiples of 16."""
    for i in range(0, rows, WIDTH):
        for j in range(0, columns, WIDTH):
            square = simd.load(values, _SIXTEEN_ROWS, i * PATCH_SIZE + j)
            simd.store(out, _SIXTEEN_ROWS, j * PATCH_SIZE + i, simd.transpose(square))


@inline
def row_times(a: np.ndarray, index: int, b: np.ndarray) -> Vector:
    """`a[index, :] @ b`."""
    total = simd.zeros_like(row(b, 0))
    for k in range(PATCH_SIZE):
        total += simd.broadcast(a, (0,), index * PATCH_SIZE + k) * row(b, k)
    return total


@inline
def column_times(a: np.ndarray, index: int, b: np.ndarray, rows: int) -> Vector:
    """`a[:rows, index] @ b[:rows]`."""
    total = simd.zeros_like(row(b, 0))
    for k in range(rows):
        total += simd.broadcast(a, (0,), k * PATCH_SIZE + index) * row(b, k)
    return total


@inline
def tagged(bits: int, index: int, limit: int) -> np.int32:
    """A float's bits, with the lowest replaced by an index below `limit`, a power of two.

    Such keys are in the order of the floats, to within rounding. So the minimum or the maximum of
    them, which vectorises, also says where it was found.
    """
    return np.int32(np.int32(bits) & np.int32(-limit) | np.int32(index))
