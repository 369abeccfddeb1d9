"""Kernels for mutual information by Parzen windows, and its gradient.

Their arguments:

image
    The image that is interpolated: (z, y, x), from 0 to 1, with NaN where missing.
points, values
    Samples of the other image. A row of `points` holds three coordinates of about unit size, and
    then an offset in indices, which is zero unless the image is a mosaic of patches.
matrix
    Homogeneous, from those coordinates to the image's indices.
"""

import math

import numpy as np

from ..engine.jit import inline, kernel

Point = tuple[float, float, float]

# An axis shorter than this is a thin slab, which reaches half a pixel beyond its outer slices.
_THIN = 4


@inline
def _indices(matrix: np.ndarray, points: np.ndarray, i: int) -> Point:
    z = points[i, 0]
    y = points[i, 1]
    x = points[i, 2]
    return (
        matrix[0, 0] * z + matrix[0, 1] * y + matrix[0, 2] * x + matrix[0, 3] + points[i, 3],
        matrix[1, 0] * z + matrix[1, 1] * y + matrix[1, 2] * x + matrix[1, 3] + points[i, 4],
        matrix[2, 0] * z + matrix[2, 1] * y + matrix[2, 2] * x + matrix[2, 3] + points[i, 5],
    )


@inline
def _neighbors(position: float, length: int) -> tuple[np.uint64, np.uint64, float]:
    """The pixels on either side, and the fraction of the way between. The border is repeated."""
    position = min(max(position, 0.0), length - 1.0)
    lower = int(position)
    return np.uint64(lower), np.uint64(min(lower + 1, length - 1)), position - lower


@inline
def _bilinear(image: np.ndarray, plane: np.uint64, y: float, x: float) -> Point:
    """The value, and its derivatives along y and x."""
    above, below, v = _neighbors(y, image.shape[1])
    left, right, u = _neighbors(x, image.shape[2])
    dx_above = image[plane, above, right] - image[plane, above, left]
    dx_below = image[plane, below, right] - image[plane, below, left]
    top = image[plane, above, left] + u * dx_above
    dy = image[plane, below, left] + u * dx_below - top
    return top + v * dy, dy, dx_above + v * (dx_below - dx_above)


@inline
def _interpolate(image: np.ndarray, at: Point) -> tuple[float, float, float, float]:
    """The value, and its derivatives along z, y and x."""
    if len(image) == 1:
        value, dy, dx = _bilinear(image, np.uint64(0), at[1], at[2])
        return value, 0.0, dy, dx
    front, back, w = _neighbors(at[0], len(image))
    a = _bilinear(image, front, at[1], at[2])
    b = _bilinear(image, back, at[1], at[2])
    return a[0] + w * (b[0] - a[0]), b[0] - a[0], a[1] + w * (b[1] - a[1]), a[2] + w * (b[2] - a[2])


@kernel
def values_at(
    image: np.ndarray, matrix: np.ndarray, points: np.ndarray, outside: float
) -> np.ndarray:
    """The image's value at each point: NaN where it is missing, and `outside` beyond it."""
    values = np.full(len(points), outside)
    for i in range(len(points)):
        at = _indices(matrix, points, i)
        inside = True
        for axis in range(3):
            slack = 0.5 if image.shape[axis] < _THIN else 1e-6
            inside &= -slack <= at[axis] <= image.shape[axis] - 1 + slack
        if inside:
            values[i] = _interpolate(image, at)[0]
    return values


@inline
def _bin_of(a: float, b: float) -> tuple[np.uint32, np.uint32, float, float]:
    """The first row and column that a pair of values adds to, and its offsets from them."""
    row = np.uint32(a)
    column = np.uint32(b + 0.5)
    return row, column, a - row, b - column


@inline
def _to_log_ratios(joint: np.ndarray, count: int) -> float:
    """Replace each count by its pointwise information, and return that information's total."""
    of_rows = np.zeros(joint.shape[0])
    of_columns = np.zeros(joint.shape[1])
    for row, column in np.ndindex(joint.shape):
        of_rows[row] += joint[row, column]
        of_columns[column] += joint[row, column]
    total = 0.0
    for row, column in np.ndindex(joint.shape):
        mass = joint[row, column]
        if mass > 1e-9:
            joint[row, column] = math.log(mass * count / (of_rows[row] * of_columns[column]))
            total += float(mass * joint[row, column])
    return total


@kernel
def parzen_information(
    image: np.ndarray,
    matrix: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    bins: int,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    """The mutual information of the sampled values and the image at their points, in nats.

    The Parzen window is a triangle along the samples' axis of the joint density, and a quadratic
    B-spline along the image's. Unless they are empty, `gradient` gets the derivatives by the 12
    entries of a small affine transform of the points, and `hessian` the mean outer product of each
    sample's derivatives, which for a log-likelihood approximates minus the second derivatives.
    """
    joint = np.zeros((bins + 1, bins + 3))
    seen = np.empty((len(points), 4))  # the image's value in bins, and its derivatives
    count = 0
    for i in range(len(points)):
        value, seen[i, 1], seen[i, 2], seen[i, 3] = _interpolate(image, _indices(matrix, points, i))
        seen[i, 0] = value * (bins - 1)
        if not math.isnan(value):
            row, column, s, t = _bin_of(values[i] * (bins - 1), seen[i, 0])
            for k, weight in enumerate((0.5 * (0.5 - t) ** 2, 0.75 - t * t, 0.5 * (0.5 + t) ** 2)):
                joint[row, column + np.uint32(k)] += (1 - s) * weight
                joint[row + np.uint32(1), column + np.uint32(k)] += s * weight
            count += 1
    count = max(count, 1)
    information = _to_log_ratios(joint, count) / count
    if len(gradient) == 0:
        return information

    derivatives = np.empty(12)
    for i in range(len(points)):
        if math.isnan(seen[i, 0]):
            continue
        row, column, s, t = _bin_of(values[i] * (bins - 1), seen[i, 0])
        by_value = 0.0
        for k, slope in enumerate((t - 0.5, -2 * t, t + 0.5)):
            at = column + np.uint32(k)
            by_value += slope * ((1 - s) * joint[row, at] + s * joint[row + np.uint32(1), at])
        for axis in range(3):
            along = matrix[0, axis] * seen[i, 1] + matrix[1, axis] * seen[i, 2]
            along = (along + matrix[2, axis] * seen[i, 3]) * by_value * (bins - 1)
            for k in range(3):
                derivatives[4 * axis + k] = along * points[i, k]
            derivatives[4 * axis + 3] = along
        for k in range(12):
            gradient[k] += derivatives[k] / count
        for j in range(len(hessian)):
            for k in range(12):
                hessian[j, k] += derivatives[j] / count * derivatives[k]
    return information
