"""Quadrature over the continuous image, which is linear on each simplex of Kuhn's triangulation."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

# Subdivisions of a simplex's edge, by its dimension. They give 16, 36 and 27 quadrature points.
_CUTS = {1: 16, 2: 6, 3: 3}


class Mesh(NamedTuple):
    """The simplices of one cell, in (z, y, x) from its first corner.

    Simplices of fewer than three dimensions repeat their last vertex, with a weight of 0.
    """

    vertices: np.ndarray  # (simplex, 4, axis)
    centroids: np.ndarray  # (simplex, axis)
    barycentric: np.ndarray  # (point, 3): the weights of the last three vertices
    points: np.ndarray  # (simplex, point, axis), from the centroid


@functools.cache
def mesh(extended: tuple[bool, ...]) -> Mesh:
    """The mesh of an image that is longer than one pixel along the `extended` axes."""
    axes = np.eye(3, dtype=np.int64)[list(extended)]
    ndim = len(axes)
    cuts = _CUTS[ndim]
    orders = list(itertools.permutations(range(ndim)))
    paths = np.array(
        [np.cumsum([np.zeros(3, int), *axes[list(order)]], axis=0) for order in orders]
    )

    # Cutting a cell finer cuts each simplex into equal ones, whose centroids are the points.
    centroids = (np.array(orders) + 1) / (ndim + 1)
    fine = (np.indices((cuts,) * ndim).reshape(ndim, -1).T[:, None] + centroids).reshape(-1, ndim)
    inside = fine[(np.diff(fine, axis=1) < 0).all(axis=1)] / cuts
    barycentric = -np.diff(inside, axis=1, append=0)

    points = barycentric @ paths[:, 1:] - paths.mean(axis=1, keepdims=True)
    return Mesh(
        np.pad(paths, ((0, 0), (0, 3 - ndim), (0, 0)), mode="edge"),
        paths.mean(axis=1).astype(np.float32),
        np.pad(barycentric, ((0, 0), (0, 3 - ndim))).astype(np.float32),
        points.astype(np.float32),
    )
