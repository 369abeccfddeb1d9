"""Choosing the simplest linear model that fits as well as an affine transform does."""

import math

import numpy as np
from scipy import linalg

from . import matrices
from .matrices import LinearModel
from .multiresolution import FINAL_TOLERANCE
from .sampled_metric import SampledMetric

# A simpler model fits if, for one of these rows, it lies within so many pixels of the affine
# transform and loses at most this fraction of the information for each parameter that it saves.
# Differing contrasts shift edges a little, which a scale would otherwise be fitted to.
_TOLERANCES = ((0.1, 1.0), (0.7, 0.003), (math.inf, 0.0005))


def simplest_model(
    metric: SampledMetric, affine: np.ndarray, pixel_size: float, ndim: int
) -> tuple[LinearModel, np.ndarray]:
    """The model and its best matrix, given the best `affine` matrix for this metric."""
    inside = metric.overlapping(affine)
    information = inside.information(affine, inside.bins)
    if information <= 0:
        return "rigid", _nearest("rigid", affine, metric.to_world[:3, 3], ndim)
    center = matrices.map_points(metric.to_world, inside.points[:, :3].mean(axis=0)[None])[0]
    models: tuple[LinearModel, ...] = ("rigid", "similarity")
    for model in models:
        basis = matrices.generators(model, ndim)
        matrix = inside.refine(_nearest(model, affine, center, ndim), basis, FINAL_TOLERANCE)
        distance = inside.distance(matrix, affine) / pixel_size
        loss = 1 - inside.information(matrix, inside.bins) / information
        loss /= ndim * (ndim + 1) - len(basis)
        if any(distance < far and loss <= allowed for far, allowed in _TOLERANCES):
            return model, matrix
    return "affine", affine


def _nearest(model: LinearModel, matrix: np.ndarray, center: np.ndarray, ndim: int) -> np.ndarray:
    """The rigid or similarity transform that is closest to a matrix around a point."""
    linear = linalg.polar(matrix[:3, :3])[0]
    if model == "similarity":
        linear = linear @ matrices.scaling(abs(np.linalg.det(matrix)) ** (1 / ndim), ndim)
    return matrices.affine(linear, matrix[:3, 3] + (matrix[:3, :3] - linear) @ center)
