"""The four models of motion, as groups of homogeneous 4 × 4 matrices over (z, y, x).

A 2D matrix is embedded with z left alone, so that one set of kernels serves both.
"""

import itertools
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

LinearModel: TypeAlias = Literal["rigid", "translation", "similarity", "affine"]

# From the largest scale that is tried, and its inverse, refinement reaches 1.25 and 0.8.
_LARGEST_SCALE = 1.2
_ROTATIONS = {2: 36, 3: 1200}


def embed(matrix: np.ndarray) -> np.ndarray:
    whole = np.eye(4)
    whole[-len(matrix) :, -len(matrix) :] = matrix
    return whole


def checked_matrix(matrix: Any, ndim: int, name: str) -> np.ndarray:
    """A user's homogeneous matrix, embedded."""
    if matrix is None:
        return np.eye(4)
    matrix = np.asarray(matrix, float)
    if matrix.shape != (ndim + 1, ndim + 1) or not np.allclose(matrix[-1], np.eye(ndim + 1)[-1]):
        raise ValueError(
            f"{name} must be a homogeneous {ndim + 1} × {ndim + 1} matrix whose last row is "
            f"{[0] * ndim + [1]}."
        )
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix[:-1, :-1]) > 1e12:
        raise ValueError(f"{name} must be finite and invertible.")
    return embed(matrix)


def affine(linear: Any = 1.0, shift: Any = 0.0) -> np.ndarray:
    """The matrix with this linear part, or these scales, and then this shift."""
    matrix = np.eye(4)
    matrix[:3, :3] = linear if np.ndim(linear) == 2 else np.eye(3) * linear
    matrix[:3, 3] = shift
    return matrix


def map_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points, one a row, under a homogeneous matrix or a stack of them."""
    return points @ matrix[..., :-1, :-1].swapaxes(-1, -2) + matrix[..., None, :-1, -1]


def generators(model: LinearModel, ndim: int) -> np.ndarray:
    """The model's infinitesimal motions, one for each parameter."""
    axes, unit = range(3 - ndim, 3), np.eye(4)
    found = [np.outer(unit[i], unit[3]) for i in axes]
    if model == "affine":
        found += [np.outer(unit[i], unit[j]) for i in axes for j in axes]
    elif model != "translation":
        pairs = itertools.combinations(axes, 2)
        found += [np.outer(unit[j], unit[i]) - np.outer(unit[i], unit[j]) for i, j in pairs]
    if model == "similarity":
        found.append(np.diag([float(i in axes) for i in range(4)]))
    return np.array(found)


def orientations(model: LinearModel, ndim: int, fineness: int) -> np.ndarray:
    """Linear parts that cover every turn and the usual scales."""
    if model == "translation":
        return np.eye(3)[None]
    k = np.arange(_ROTATIONS[ndim] * fineness)
    if ndim == 2:
        rotations = Rotation.from_rotvec(np.outer(2 * np.pi * k / len(k), (1, 0, 0))).as_matrix()
    else:
        # Alexa's super-Fibonacci spiral, which spreads points evenly over the unit quaternions.
        inner, outer = np.sqrt((k + 0.5) / len(k)), np.sqrt(1 - (k + 0.5) / len(k))
        a, b = 2 * np.pi * k / np.sqrt(2), 2 * np.pi * k / 1.533751168755204
        spiral = Rotation.from_quat(
            np.c_[inner * np.sin(a), inner * np.cos(a), outer * np.sin(b), outer * np.cos(b)]
        )
        # Volumes are often stored with their axes in another order, so quarter turns are tried too.
        rotations = np.concatenate([Rotation.create_group("O").as_matrix(), spiral.as_matrix()])
    scaled = np.arange(3) >= 3 - ndim
    powers = [0] if model == "rigid" else np.linspace(-1, 1, 3 if ndim == 3 else 2 * fineness + 1)
    return np.concatenate([rotations * _LARGEST_SCALE ** (power * scaled) for power in powers])
