"""A smooth, invertible map of points: a displacement that is a cubic B-spline.

The kernels take `coefficients` as (z, y, x, 3), and points as (z, y, x) in knots. A 2D deformation
has one knot along z. Beyond the outermost knots their coefficients are repeated.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..engine.jit import inline, kernel
from . import matrices

Vector = tuple[float, float, float]

# Newton's method stops within this distance of the answer, in knots.
_TOLERANCE = 1e-10
_MAX_STEPS = 200
# A cubic B-spline depends on knots up to this far away.
SUPPORT = 2
# An inverse is fitted with this many knots for each of the original's, by dimension.
_INVERSE_KNOTS = {2: 4, 3: 3}


@dataclass(frozen=True, eq=False)
class Deformation:
    """The map x → x + u(x), or if it is `inverted`, its inverse.

    Attributes
    ----------
    to_knots
        Homogeneous, from the coordinates of points to those in which the knots are whole numbers.
    coefficients
        Of u, in knots: float32, with the component first and then one axis for each coordinate.
    """

    to_knots: np.ndarray
    coefficients: np.ndarray
    inverted: bool = False

    @property
    def ndim(self) -> int:
        return len(self.coefficients)

    @functools.cached_property
    def from_knots(self) -> np.ndarray:
        return np.linalg.inv(self.to_knots)

    @functools.cached_property
    def _for_kernels(self) -> np.ndarray:
        shape = (1,) * (3 - self.ndim) + self.coefficients.shape[1:]
        packed = np.zeros((*shape, 3))
        packed[..., 3 - self.ndim :] = np.moveaxis(self.coefficients, 0, -1)
        return packed

    def apply(self, points: np.ndarray) -> np.ndarray:
        """The images of points, one a row."""
        in_knots = np.zeros((len(points), 3))
        in_knots[:, 3 - self.ndim :] = matrices.map_points(self.to_knots, points)
        move = _undisplace if self.inverted else _displace
        move(self._for_kernels, in_knots)
        return matrices.map_points(self.from_knots, in_knots[:, 3 - self.ndim :])

    def bounds(self, corners: np.ndarray) -> np.ndarray:
        """The corners of a parallelogram that holds the image of what lies within these corners."""
        in_knots = matrices.map_points(self.to_knots, corners)
        low = in_knots.min(axis=0)
        high = in_knots.max(axis=0)
        if self.inverted:
            least, most = self._whole_range
            for _ in range(2):  # each pass narrows down where the points can have come from
                least, most = self._range(low - most, high - least)
            moved = matrices.box_corners(low - most, high - least)
        else:
            least, most = self._range(low, high)
            moved = matrices.box_corners(low + least, high + most)
        return matrices.map_points(self.from_knots, moved)

    @functools.cached_property
    def _whole_range(self) -> np.ndarray:
        return self._range(np.zeros(self.ndim), np.array(self.coefficients.shape[1:]))

    def _range(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Bounds on the displacement in a box. A B-spline stays within its coefficients."""
        last = np.array(self.coefficients.shape[1:]) - 1
        start = np.clip(np.floor(low) - 1, 0, last).astype(int)
        stop = np.clip(np.floor(high) + SUPPORT, 0, last).astype(int) + 1
        near = self.coefficients[:, *map(slice, start, stop)].reshape(self.ndim, -1)
        return np.array([near.min(axis=1), near.max(axis=1)])

    def inverse(self) -> "Deformation":
        return replace(self, inverted=not self.inverted)

    def after(self, matrix: np.ndarray) -> "Deformation":
        """The deformation d for which `matrix` after d is this deformation after `matrix`."""
        return replace(self, to_knots=self.to_knots @ matrix)

    def explicit(self) -> "Deformation":
        """The same map, not inverted, with knots well beyond where the displacement varies.

        It is for programs that cannot invert a B-spline, or that take it as zero outside its knots.
        """
        margin = SUPPORT + 1 + math.ceil(np.abs(self._whole_range).max())
        density = _INVERSE_KNOTS[self.ndim] if self.inverted else 1
        to_finer = matrices.extract(matrices.affine(density, density * margin), self.ndim)
        to_knots = to_finer @ self.to_knots
        padded = np.pad(self.coefficients, [(0, 0)] + [(margin, margin)] * self.ndim, "edge")
        if not self.inverted:
            return Deformation(to_knots, padded)
        knots = np.indices([density * length for length in padded.shape[1:]], float)
        points = matrices.map_points(np.linalg.inv(to_knots), knots.reshape(self.ndim, -1).T)
        moved = matrices.map_points(to_knots, self.apply(points)).T.reshape(knots.shape)
        splines = [ndimage.spline_filter(component, mode="nearest") for component in moved - knots]
        return Deformation(to_knots, np.array(splines, np.float32))


@inline
def _cubic(position: float, length: int) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """The first of the four knots that matter, their weights, and the weights' derivatives."""
    position = min(max(position, -SUPPORT), length + 1.0)
    knot = math.floor(position)
    t = position - knot
    s = 1 - t
    weights = (s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6)
    return knot - 1, weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@inline
def _add(total: Vector, weight: float, term: Vector) -> Vector:
    return total[0] + weight * term[0], total[1] + weight * term[1], total[2] + weight * term[2]


@inline
def _in_plane(plane: np.ndarray, y: float, x: float) -> tuple[Vector, Vector, Vector]:
    """The spline of one plane of coefficients, and its derivatives along y and x."""
    top, y_weights, y_slopes = _cubic(y, plane.shape[0])
    left, x_weights, x_slopes = _cubic(x, plane.shape[1])
    value = dy = dx = (0.0, 0.0, 0.0)
    for i in range(4):
        row = np.uint64(min(max(top + i, 0), plane.shape[0] - 1))
        of_row = dx_of_row = (0.0, 0.0, 0.0)
        for j in range(4):
            column = np.uint64(min(max(left + j, 0), plane.shape[1] - 1))
            knot = (plane[row, column, 0], plane[row, column, 1], plane[row, column, 2])
            of_row = _add(of_row, x_weights[j], knot)
            dx_of_row = _add(dx_of_row, x_slopes[j], knot)
        value = _add(value, y_weights[i], of_row)
        dy = _add(dy, y_slopes[i], of_row)
        dx = _add(dx, y_weights[i], dx_of_row)
    return value, dy, dx


@inline
def _map(coefficients: np.ndarray, point: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """The displaced point, and its derivatives along z, y and x."""
    front, z_weights, z_slopes = _cubic(point[0], len(coefficients))
    flat = len(coefficients) == 1
    moved = point
    dz = (1.0, 0.0, 0.0)
    dy = (0.0, 1.0, 0.0)
    dx = (0.0, 0.0, 1.0)
    for k in range(1 if flat else 4):
        plane = coefficients[min(max(front + k, 0), len(coefficients) - 1)]
        value, dy_of_plane, dx_of_plane = _in_plane(plane, point[1], point[2])
        weight = 1.0 if flat else z_weights[k]
        moved = _add(moved, weight, value)
        dz = _add(dz, 0.0 if flat else z_slopes[k], value)
        dy = _add(dy, weight, dy_of_plane)
        dx = _add(dx, weight, dx_of_plane)
    return moved, dz, dy, dx


@inline
def _determinant(a: Vector, b: Vector, c: Vector) -> float:
    return (
        a[0] * (b[1] * c[2] - b[2] * c[1])
        + a[1] * (b[2] * c[0] - b[0] * c[2])
        + a[2] * (b[0] * c[1] - b[1] * c[0])
    )


@kernel
def _displace(coefficients: np.ndarray, points: np.ndarray) -> None:
    """Move each point by the spline, in place."""
    for point in points:
        if math.isfinite(point[0] + point[1] + point[2]):
            point[0], point[1], point[2] = _map(coefficients, (point[0], point[1], point[2]))[0]


@kernel
def _undisplace(coefficients: np.ndarray, points: np.ndarray) -> None:
    """Replace each point by the one that the spline moves there, by damped Newton steps."""
    for point in points:
        if not math.isfinite(point[0] + point[1] + point[2]):
            continue
        target = best = (point[0], point[1], point[2])
        best_error = math.inf
        step = (0.0, 0.0, 0.0)
        fraction = 1.0
        for _ in range(_MAX_STEPS):
            trial = _add(best, fraction, step)
            moved, dz, dy, dx = _map(coefficients, trial)
            miss = _add(target, -1.0, moved)
            error = math.sqrt(miss[0] ** 2 + miss[1] ** 2 + miss[2] ** 2)
            if not error < best_error:
                fraction /= 2
                continue
            best = trial
            best_error = error
            if error < _TOLERANCE:
                break
            # Cramer's rule.
            numerators = (
                _determinant(miss, dy, dx),
                _determinant(dz, miss, dx),
                _determinant(dz, dy, miss),
            )
            step = _add((0.0, 0.0, 0.0), 1 / _determinant(dz, dy, dx), numerators)
            fraction = 1.0
        point[0], point[1], point[2] = best
