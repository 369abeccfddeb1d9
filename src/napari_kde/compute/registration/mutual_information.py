"""Mutual information by Parzen windows, and its gradient, in vectorised kernels.

Their arguments:

image
    The image that is interpolated, from 0 to 1 with NaN where missing, as `Grid.flat` gives it.
samples
    Of the other image, as `overlapping_samples` gives them.
matrix
    Homogeneous, from the samples' coordinates to the image's indices.
"""

import math

import numpy as np

from ..engine import simd
from ..engine.jit import inline, kernel
from ..engine.simd import WIDTH, Vector
from .interpolation import FlatImage, Vectors, trilinear, values_at

# The rows of `samples`: three coordinates, three offsets in indices, and the value.
_COORDINATES = 0
_OFFSETS = 3
_VALUE = 6


@kernel
def overlapping_samples(
    image: FlatImage, matrix: np.ndarray, points: np.ndarray, values: np.ndarray, outside: float
) -> tuple[np.ndarray, int]:
    """The samples at which the image, or else `outside`, is known; and their number.

    A point has three coordinates of about unit size, and then an offset in indices, which is zero
    unless the image is a mosaic of patches. The result has a float32 row for each of those and one
    for the values, which is filled up to whole vectors with NaN.
    """
    seen = values_at(image, matrix, points, outside)
    kept = np.empty(len(points), np.uint32)
    count = 0
    for i in range(len(points)):
        kept[count] = i
        if not math.isnan(seen[i]):
            count += 1
    samples = np.zeros((_VALUE + 1, math.ceil(count / WIDTH) * WIDTH), np.float32)
    samples[_VALUE, count:] = np.nan
    for k in range(count):
        for row in range(_VALUE):
            samples[row, k] = points[kept[k], row]
        samples[_VALUE, k] = values[kept[k]]
    return samples, count


@inline
def _load(rows: np.ndarray, row: int, i: int) -> Vector:
    return simd.load(rows, (row * rows.shape[1],), i)


@inline
def _store(rows: np.ndarray, row: int, i: int, value: Vector) -> None:
    simd.store(rows, (row * rows.shape[1],), i, value)


@inline
def _three_rows(rows: np.ndarray, first: int, i: int) -> Vectors:
    return _load(rows, first, i), _load(rows, first + 1, i), _load(rows, first + 2, i)


@inline
def _dot(vectors: Vectors, a: float, b: float, c: float) -> Vector:
    return vectors[0] * a + vectors[1] * b + vectors[2] * c


@inline
def _index(matrix: np.ndarray, axis: int, samples: np.ndarray, i: int) -> Vector:
    point = _three_rows(samples, _COORDINATES, i)
    linear = _dot(point, matrix[axis, 0], matrix[axis, 1], matrix[axis, 2])
    return linear + matrix[axis, 3] + _load(samples, _OFFSETS + axis, i)


@inline
def _window(samples: np.ndarray, seen: np.ndarray, i: int, bins: int) -> tuple[Vector, ...]:
    """Where pairs of values lie in the flattened joint density, and their offsets from there.

    Pairs that are not known lie in the spare rows at its end.
    """
    a = _load(samples, _VALUE, i) * (bins - 1)
    b = _load(seen, 0, i) * (bins - 1)
    known = a + b > -1
    a = simd.where(known, a, bins + 1)
    b = simd.where(known, b, 0)
    row = simd.truncate(a)
    column = simd.truncate(b + 0.5)
    return row * (bins + 3) + column, a - row, b - column


@inline
def _to_log_ratios(joint: np.ndarray, log_ratios: np.ndarray) -> tuple[float, float]:
    """Fill in each bin's pointwise information. Returns its total, and the number of samples."""
    of_rows = np.zeros(joint.shape[0])
    of_columns = np.zeros(joint.shape[1])
    count = 0.0
    for row, column in np.ndindex(joint.shape):
        of_rows[row] += joint[row, column]
        of_columns[column] += joint[row, column]
        count += joint[row, column]
    total = 0.0
    for row, column in np.ndindex(joint.shape):
        mass = joint[row, column]
        if mass > 1e-9:
            log_ratio = math.log(mass * count / (of_rows[row] * of_columns[column]))
            log_ratios[row, column] = log_ratio
            total += mass * log_ratio
    return total, max(count, 1.0)


@inline
def _joint_density(samples: np.ndarray, seen: np.ndarray, bins: int) -> np.ndarray:
    """The counts, with two spare rows. The window is a triangle by a quadratic B-spline."""
    joint = np.zeros((bins + 3, bins + 3))
    flat = joint.ravel()
    lanes = np.empty((7, WIDTH), np.float32)
    for i in range(0, samples.shape[1], WIDTH):
        cell, s, t = _window(samples, seen, i, bins)
        before = 0.5 - t
        after = 0.5 + t
        _store(lanes, 6, 0, cell)
        for k, weight in enumerate((0.5 * before * before, 0.75 - t * t, 0.5 * after * after)):
            _store(lanes, k, 0, (1 - s) * weight)
            _store(lanes, 3 + k, 0, s * weight)
        for lane in range(WIDTH):
            first = np.int32(lanes[6, lane])
            for k in range(3):
                flat[np.uint32(first + k)] += lanes[k, lane]
                flat[np.uint32(first + bins + 3 + k)] += lanes[3 + k, lane]
    return joint


@kernel
def parzen_information(
    image: FlatImage,
    matrix: np.ndarray,
    samples: np.ndarray,
    bins: int,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    """The mutual information of the sampled values and the image at their points, in nats.

    Unless they are empty, `gradient` gets the derivatives by the 12 entries of a small affine
    transform of the points, and `hessian` the mean outer product of each sample's derivatives,
    which for a log-likelihood approximates minus the second derivatives.
    """
    seen = np.empty((4, samples.shape[1]), np.float32)  # the image's value, and its gradient
    for i in range(0, samples.shape[1], WIDTH):
        z = _index(matrix, 0, samples, i)
        y = _index(matrix, 1, samples, i)
        x = _index(matrix, 2, samples, i)
        for row, vector in enumerate(trilinear(image, z, y, x)):
            _store(seen, row, i, vector)
    joint = _joint_density(samples, seen, bins)
    log_ratios = np.zeros(joint.shape, np.float32)
    total, count = _to_log_ratios(joint[:-2], log_ratios)
    if len(gradient) == 0:
        return total / count

    # Each lane has its own sums: of the derivatives in the last 12 rows, and of their products.
    sums = np.zeros((12 * len(hessian) + 12, WIDTH), np.float32)
    derivatives = np.empty((12, WIDTH), np.float32)
    for i in range(0, samples.shape[1], WIDTH):
        cell, s, t = _window(samples, seen, i, bins)
        slopes = (t - 0.5, -2 * t, t + 0.5)
        a, b, c, _ = simd.gather_runs(log_ratios, 0, cell)
        by_value = (1 - s) * _dot(slopes, a, b, c)
        a, b, c, _ = simd.gather_runs(log_ratios, bins + 3, cell)
        by_value = (by_value + s * _dot(slopes, a, b, c)) * (bins - 1)
        for axis in range(3):
            along = _dot(_three_rows(seen, 1, i), matrix[0, axis], matrix[1, axis], matrix[2, axis])
            along = simd.where(along > -math.inf, along * by_value, 0)
            for k in range(3):
                _store(derivatives, 4 * axis + k, 0, along * _load(samples, _COORDINATES + k, i))
            _store(derivatives, 4 * axis + 3, 0, along)
        for j in range(len(hessian) + 1):
            factor = _load(derivatives, j, 0) if j < len(hessian) else simd.full(1)
            for k in range(12):
                product = factor * _load(derivatives, k, 0)
                _store(sums, 12 * j + k, 0, _load(sums, 12 * j + k, 0) + product)
    for j, k in np.ndindex(len(hessian) + 1, 12):
        out = hessian[j] if j < len(hessian) else gradient
        out[k] = simd.horizontal_sums(_load(sums, 12 * j + k, 0))[0] / count
    return total / count
