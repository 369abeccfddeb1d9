"""Homogeneous matrices between a layer's indices and the world."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Layer

from ..compute.engine.options import Options
from .axes import spatial_axes
from .units import common_units, conversion, is_length

# A long step loses no digits to a distant origin.
_PROBE_STEP = 2.0**20
_ELLIPSE_VERTICES = 128


def data_to_world(layer: Layer) -> np.ndarray:
    """The matrix from the layer's indices to its world, in its own units."""
    matrix = np.eye(layer.ndim + 1)
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    matrix[:-1, -1] = origin
    for axis, step in enumerate(_PROBE_STEP * np.eye(layer.ndim)):
        matrix[:-1, axis] = (layer.data_to_world(step) - origin) / _PROBE_STEP
    return matrix


def scale_and_shift(scale: Any, shift: Any) -> np.ndarray:
    """The matrix that scales each axis, and then shifts it."""
    matrix = np.diag([*map(float, scale), 1.0])
    matrix[:-1, -1] = shift
    return matrix


def map_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points, one a row, under a matrix or under each of a stack of them."""
    return points @ matrix[..., :-1, :-1].swapaxes(-1, -2) + matrix[..., None, :-1, -1]


def ellipse_outline(corners: np.ndarray) -> np.ndarray:
    """The vertices of an ellipse, which napari stores as the corners of its bounding box."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    half_axes = (corners[[1, 3]] - corners[0]) / 2
    return corners.mean(axis=0) + np.column_stack([np.cos(angles), np.sin(angles)]) @ half_axes


def submatrix(matrix: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """The matrix of these axes alone."""
    kept = [*axes, -1]
    return matrix.take(kept, axis=0).take(kept, axis=1)


def with_submatrix(matrix: np.ndarray, axes: Sequence[int], part: np.ndarray) -> np.ndarray:
    """A copy of the matrix in which `part` acts on these axes."""
    result = matrix.copy()
    result[np.ix_([*axes, -1], [*axes, -1])] = part
    return result


def geometry_of_matrix(
    matrix: np.ndarray, units: Sequence[Any], axis_labels: Sequence[str]
) -> Options:
    """The arguments that give a layer this matrix: as a scale and a shift, if that is enough."""
    scale = np.linalg.norm(matrix[:-1, :-1], axis=0)
    remainder = matrix @ np.diag([*(1 / scale), 1])
    upright = np.allclose(remainder[:-1, :-1], np.eye(len(scale)))
    return {
        "scale": scale,
        "translate": remainder[:-1, -1] if upright else None,
        "rotate": None,
        "shear": None,
        "affine": None if upright else remainder,
        "units": units,
        "axis_labels": axis_labels,
    }


def finest_pixel_size(layer: Layer) -> float:
    """The shortest side of a pixel, in the unit of the layer's last axis."""
    spatial = spatial_axes(layer, None)
    lengths = [axis for axis in spatial if is_length(layer.units[axis])] or spatial
    to_common = conversion(layer, lengths, common_units(layer, lengths), "its last axis")
    matrix = to_common @ submatrix(data_to_world(layer), lengths)
    return float(np.linalg.norm(matrix[:-1, :-1], axis=0).min())
