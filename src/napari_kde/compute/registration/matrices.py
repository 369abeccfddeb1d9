"""Homogeneous 4 × 4 matrices over (z, y, x), and the linear transform models that they form.

A 2D matrix is embedded with z left alone, so that one set of kernels serves both 2D and 3D.
"""

import functools
import itertools
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt
from scipy.spatial.transform import Rotation

LinearModel: TypeAlias = Literal["translation", "rigid", "similarity", "affine"]

# The search tries scales from this one's inverse to this one. Refinement then reaches 0.8 and 1.25.
_MAX_SCALE = 1.2
# How many rotations the search tries, by dimension.
_ROTATIONS = {2: 36, 3: 1200}
_MAX_CONDITION_NUMBER = 1e12
_ROUNDING = 1e-9
# The root of x⁴ = x + 4, which with √2 gives the super-Fibonacci spiral its two frequencies.
_SPIRAL_RATIO = 1.533751168755204
_IDENTITY = np.eye(4)


def embed(matrix: np.ndarray) -> np.ndarray:
    """The 4 × 4 form of a 2D or 3D matrix."""
    embedded = np.eye(4)
    embedded[-len(matrix) :, -len(matrix) :] = matrix
    return embedded


def extract(matrix: np.ndarray, ndim: int) -> np.ndarray:
    """The inverse of `embed`."""
    return matrix[3 - ndim :, 3 - ndim :]


def checked_matrix(matrix: Any, ndim: int, name: str) -> np.ndarray:
    """A user's homogeneous matrix, embedded. None stands for the identity."""
    if matrix is None:
        return np.eye(4)
    matrix = np.asarray(matrix, float)
    if matrix.shape != (ndim + 1, ndim + 1) or not np.allclose(matrix[-1], np.eye(ndim + 1)[-1]):
        raise ValueError(
            f"{name} must be a homogeneous {ndim + 1} × {ndim + 1} matrix whose last row is "
            f"{[0] * ndim + [1]}."
        )
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix[:-1, :-1]) > _MAX_CONDITION_NUMBER:
        raise ValueError(f"{name} must be finite and invertible.")
    return embed(matrix)


def affine(linear: npt.ArrayLike = 1.0, shift: npt.ArrayLike = 0.0) -> np.ndarray:
    """The matrix with this linear part, or these scales, followed by this shift."""
    matrix = _IDENTITY.copy()
    matrix[:3, :3] = linear if np.ndim(linear) == 2 else matrix[:3, :3] * np.asarray(linear)
    matrix[:3, 3] = shift
    return matrix


def map_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points, one a row, under a homogeneous matrix or a stack of them."""
    return points @ matrix[..., :-1, :-1].swapaxes(-1, -2) + matrix[..., None, :-1, -1]


def box_corners(low: npt.ArrayLike, high: npt.ArrayLike) -> np.ndarray:
    """The corners of a box, one a row."""
    return np.array(list(itertools.product(*np.transpose([low, high]).tolist())))


def pixel_size(to_world: np.ndarray) -> np.ndarray:
    """The length in the world of a step along each axis."""
    return np.linalg.norm(to_world[:-1, :-1], axis=0)


def model_of(matrix: np.ndarray) -> LinearModel:
    """The simplest model that holds a matrix, to within rounding errors."""
    linear = matrix[:-1, :-1]
    scales = np.linalg.svd(linear, compute_uv=False)
    if np.abs(linear - np.eye(len(linear))).max() < _ROUNDING:
        return "translation"
    if np.abs(scales - 1).max() < _ROUNDING:
        return "rigid"
    return "similarity" if np.ptp(scales) < _ROUNDING * scales[0] else "affine"


def generators(model: LinearModel, ndim: int) -> np.ndarray:
    """The model's infinitesimal transforms (a basis of its Lie algebra), one for each parameter."""
    axes = range(3 - ndim, 3)
    unit = np.eye(4)
    basis = [np.outer(unit[i], unit[3]) for i in axes]
    if model == "affine":
        basis += [np.outer(unit[i], unit[j]) for i in axes for j in axes]
    elif model != "translation":
        pairs = itertools.combinations(axes, 2)
        basis += [np.outer(unit[j], unit[i]) - np.outer(unit[i], unit[j]) for i, j in pairs]
    if model == "similarity":
        basis.append(np.diag([float(i in axes) for i in range(4)]))
    return np.array(basis)


def orientations(model: LinearModel, ndim: int, density: int, mirrored: bool) -> np.ndarray:
    """3 × 3 matrices that cover every rotation and the usual scales, `density` times as finely.

    If `mirrored`, they cover the reflections instead. For a translation, those are along one axis.
    """
    flips = np.eye(3)[None]
    if mirrored:
        flips = np.array([np.diag(1 - 2 * axis) for axis in np.eye(3)[3 - ndim :]])
    if model == "translation":
        return flips
    rotations = _rotations(ndim, _ROTATIONS[ndim] * density) @ flips[-1]
    if model == "rigid":
        return rotations
    powers = np.linspace(-1, 1, 3 if ndim == 3 else 2 * density + 1)
    return np.concatenate([rotations @ scaling(_MAX_SCALE**power, ndim) for power in powers])


def scaling(factor: float, ndim: int) -> np.ndarray:
    """The 3 × 3 matrix that scales the last `ndim` axes."""
    return np.diag([1.0] * (3 - ndim) + [factor] * ndim)


@functools.cache
def _rotations(ndim: int, count: int) -> np.ndarray:
    k = np.arange(count)
    if ndim == 2:
        return Rotation.from_rotvec(np.outer(2 * np.pi * k / count, (1, 0, 0))).as_matrix()
    # Alexa's super-Fibonacci spiral spreads points evenly over the unit quaternions.
    inner = np.sqrt((k + 0.5) / count)
    outer = np.sqrt(1 - (k + 0.5) / count)
    a = 2 * np.pi * k / np.sqrt(2)
    b = 2 * np.pi * k / _SPIRAL_RATIO
    quaternions = np.c_[inner * np.sin(a), inner * np.cos(a), outer * np.sin(b), outer * np.cos(b)]
    # Volumes are often stored with their axes in another order, so the cube's rotations are added.
    of_cube = Rotation.create_group("O").as_matrix()
    return np.concatenate([of_cube, Rotation.from_quat(quaternions).as_matrix()])
