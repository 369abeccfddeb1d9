"""The first estimate: a hard threshold on each group's Haar wavelet coefficients, as in BM3D."""

import functools
import math

import numpy as np

from ...engine import simd
from ...engine.jit import inline, kernel
from ...engine.simd import PATCH_SIZE, WIDTH
from .patches import Average, add_estimate, gather, matrix, row, transpose

GROUP_SIZE = WIDTH
_THRESHOLD = 6.5


@functools.cache
def haar_pairs(*shape: int) -> np.ndarray:
    """The Haar transform along each axis of a flattened array, as a sequence of index pairs.

    Each pair in turn is replaced by its sum and its difference, over √2. That step is its own
    inverse, so the reversed sequence is the inverse transform.
    """
    indices = np.arange(math.prod(shape)).reshape(shape)
    pairs = []
    for axis in range(len(shape)):
        sums = np.moveaxis(indices, axis, 0)
        while len(sums) > 1:
            pairs.append(np.c_[sums[::2].ravel(), sums[1::2].ravel()])
            sums = sums[::2]
    return np.concatenate(pairs)


@functools.cache
def haar_basis(*shape: int) -> np.ndarray:
    """The same transform as a matrix, with one wavelet in each row."""
    basis = np.eye(math.prod(shape))
    for i, j in haar_pairs(*shape):
        basis[[i, j]] = np.array([basis[i] + basis[j], basis[i] - basis[j]]) / math.sqrt(2)
    return basis


_GROUP_PAIRS = haar_pairs(GROUP_SIZE)


@kernel
def threshold_groups(
    average: Average,
    noisy: np.ndarray,
    groups: np.ndarray,
    pairs: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Add an estimate of each patch of each group to the average.

    `pairs` is the transform of a patch, and `variances` is the noise in each of its coefficients. A
    coefficient is kept if its square is over `_THRESHOLD` times its variance. The less noise a
    group keeps, the more weight its estimates have.
    """
    patches = matrix(GROUP_SIZE)
    coefficients = matrix()  # a row for each of a patch's coefficients, and a lane for each patch
    whole_row = (0, WIDTH, 2 * WIDTH, 3 * WIDTH)
    for group in groups:
        gather(patches, noisy, average.runs, group)
        _transform(patches, whole_row, _GROUP_PAIRS)
        transpose(coefficients, patches, GROUP_SIZE, PATCH_SIZE)
        _transform(coefficients, (0,), pairs)

        mean = coefficients[0]
        coefficients[0] = 0
        kept_noise = simd.full(0)
        for k in range(PATCH_SIZE):
            value = simd.load(coefficients, (0,), k * PATCH_SIZE)
            kept = value * value > _THRESHOLD * variances[k]
            simd.store(coefficients, (0,), k * PATCH_SIZE, simd.where(kept, value, 0))
            kept_noise += simd.where(kept, variances[k], 0)
        coefficients[0] = mean
        weight = 1 / (simd.horizontal_sums(kept_noise)[0] + variances[0])

        _transform(coefficients, (0,), pairs[::-1])
        transpose(patches, coefficients, PATCH_SIZE, GROUP_SIZE)
        _transform(patches, whole_row, _GROUP_PAIRS[::-1])
        for k in range(GROUP_SIZE):
            add_estimate(average, group[k], row(patches, k), weight)


@inline
def _transform(values: np.ndarray, columns: tuple[int, ...], pairs: np.ndarray) -> None:
    """Apply Haar steps to pairs of a matrix's rows, in the vectors that start at `columns`."""
    for k in range(len(pairs)):
        first = pairs[k, 0] * PATCH_SIZE
        second = pairs[k, 1] * PATCH_SIZE
        a = simd.load(values, columns, first) * math.sqrt(0.5)
        b = simd.load(values, columns, second) * math.sqrt(0.5)
        simd.store(values, columns, first, a + b)
        simd.store(values, columns, second, a - b)
