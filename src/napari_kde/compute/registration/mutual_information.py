"""Mutual information by Parzen windows, with its gradient: what the search and refinement climb.

One image is sampled once, at points given in coordinates of about unit size. A candidate is the
3 × 4 matrix from those to the other image's indices. Values are from 0 to 1.
"""

import math

import numpy as np

from ..engine.jit import inline, kernel

Point = tuple[float, float, float]


@inline
def _map(matrix: np.ndarray, points: np.ndarray, i: int) -> Point:
    """A point's indices. Its last three columns are where its patch lies in a mosaic."""
    z, y, x = points[i, 0], points[i, 1], points[i, 2]
    return (
        matrix[0, 0] * z + matrix[0, 1] * y + matrix[0, 2] * x + matrix[0, 3] + points[i, 3],
        matrix[1, 0] * z + matrix[1, 1] * y + matrix[1, 2] * x + matrix[1, 3] + points[i, 4],
        matrix[2, 0] * z + matrix[2, 1] * y + matrix[2, 2] * x + matrix[2, 3] + points[i, 5],
    )


@inline
def _cell(position: float, length: int) -> tuple[np.uint64, np.uint64, float]:
    """The pixels on either side, and the way from one to the other. The border is repeated."""
    position = min(max(position, 0.0), length - 1.0)
    lower = int(position)
    return np.uint64(lower), np.uint64(min(lower + 1, length - 1)), position - lower


@inline
def _bilinear(image: np.ndarray, k: np.uint64, y: float, x: float) -> Point:
    (i, below, v), (j, right, u) = _cell(y, image.shape[1]), _cell(x, image.shape[2])
    upper, lower = image[k, i, right] - image[k, i, j], image[k, below, right] - image[k, below, j]
    top = image[k, i, j] + u * upper
    down = image[k, below, j] + u * lower - top
    return top + v * down, down, upper + v * (lower - upper)


@inline
def _interpolate(image: np.ndarray, at: Point) -> tuple[float, float, float, float]:
    """The value, and its slopes along z, y and x."""
    if len(image) == 1:
        value, dy, dx = _bilinear(image, np.uint64(0), at[1], at[2])
        return value, 0.0, dy, dx
    k, behind, w = _cell(at[0], len(image))
    a, b = _bilinear(image, k, at[1], at[2]), _bilinear(image, behind, at[1], at[2])
    return a[0] + w * (b[0] - a[0]), b[0] - a[0], a[1] + w * (b[1] - a[1]), a[2] + w * (b[2] - a[2])


@kernel
def values_at(
    image: np.ndarray, matrix: np.ndarray, points: np.ndarray, outside: float
) -> np.ndarray:
    """The interpolated values, with NaN where missing."""
    values = np.full(len(points), outside)
    for i in range(len(points)):
        at, inside = _map(matrix, points, i), True
        for axis in range(3):
            slack = 0.5 if image.shape[axis] < 4 else 1e-6  # a thin slab is as thick as its slices
            inside &= -slack <= at[axis] <= image.shape[axis] - 1 + slack
        if inside:
            values[i] = _interpolate(image, at)[0]
    return values


@kernel
def information(
    image: np.ndarray,
    matrix: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    bins: int,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> float:
    """The mutual information of the sampled values and the image at their points, in nats.

    Samples are spread by a hat along their own axis of the joint density, and by a quadratic
    spline along the image's. Unless they are empty, `gradient` gets the derivatives by the 12
    entries of a small motion of the points, and `curvature` the mean outer product of each
    sample's, which for a log-likelihood stands in for the second derivatives.
    """
    joint, seen, count = np.zeros((bins + 1, bins + 3)), np.empty((len(points), 4)), 0
    for i in range(len(points)):
        value, seen[i, 1], seen[i, 2], seen[i, 3] = _interpolate(image, _map(matrix, points, i))
        b = seen[i, 0] = value * (bins - 1)
        if not math.isnan(b):
            a = values[i] * (bins - 1)
            row, column = np.uint32(a), np.uint32(b + 0.5)
            s, t = a - row, b - column
            for k, weight in enumerate((0.5 * (0.5 - t) ** 2, 0.75 - t * t, 0.5 * (0.5 + t) ** 2)):
                joint[row, column + np.uint32(k)] += (1 - s) * weight
                joint[row + np.uint32(1), column + np.uint32(k)] += s * weight
            count += 1

    of_rows, of_columns, found = np.zeros(bins + 1), np.zeros(bins + 3), 0.0
    for row, column in np.ndindex(joint.shape):
        of_rows[row] += joint[row, column]
        of_columns[column] += joint[row, column]
    for row, column in np.ndindex(joint.shape):
        mass = joint[row, column]
        if mass > 1e-9:
            joint[row, column] = math.log(mass * count / (of_rows[row] * of_columns[column]))
            found += float(mass * joint[row, column])
    count = max(count, 1)

    pull = np.empty(12)
    for i in range(len(points) if len(gradient) else 0):
        if not math.isnan(seen[i, 0]):
            a, b = values[i] * (bins - 1), seen[i, 0]
            row, column = np.uint32(a), np.uint32(b + 0.5)
            s, t, slope = a - row, b - column, 0.0
            for k, change in enumerate((t - 0.5, -2 * t, t + 0.5)):
                at = column + np.uint32(k)
                slope += change * ((1 - s) * joint[row, at] + s * joint[row + np.uint32(1), at])
            for axis in range(3):
                along = matrix[0, axis] * seen[i, 1] + matrix[1, axis] * seen[i, 2]
                along = (along + matrix[2, axis] * seen[i, 3]) * slope * (bins - 1)
                for k in range(3):
                    pull[4 * axis + k] = along * points[i, k]
                pull[4 * axis + 3] = along
            for k in range(12):
                gradient[k] += pull[k] / count
            for j in range(len(curvature)):
                for k in range(12):
                    curvature[j, k] += pull[j] / count * pull[k]
    return found / count
