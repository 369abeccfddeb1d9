"""How strongly two images agree under a matrix, compared with matrices that are surely wrong."""

import math

import numpy as np

from ..engine.jit import kernel
from . import matrices
from .interpolation import FlatImage, values_at
from .multiresolution import ImagePair
from .orientation import orientation_field
from .pyramid import EDGE_FLOOR, Grid
from .sampled_metric import MIN_SAMPLES
from .transform import Transform

_SAMPLES = 3000
# Chance is measured at this many shifts, whose lengths span this range of sample spacings.
_NULL_SHIFTS = 24
_NULL_LENGTHS = (4, 10)
_MIN_NULL_SHIFTS = 4
# With this much evidence at one level, the next is not tried.
_AMPLE = 6.0
# The overlap is cut into this many places along each axis, by dimension, and the best are ignored.
_PLACES_PER_AXIS = {2: 4, 3: 3}
_IGNORED_PLACES = 2
# What the correlation of two neighbouring levels adds to the variance of their sum.
_LEVEL_COVARIANCE = 0.5
# Added to the variance of the total, so that faint agreement counts for nothing.
_MIN_VARIANCE = 1.0


def edge_evidence(pair: ImagePair, matrix: np.ndarray) -> float:
    """By how many standard deviations the images' edges are more parallel than by chance.

    The search never looks at directions, so it cannot have fitted them to noise as it fits the
    information. Chance is measured on the same images, shifted well out of register, which allows
    for stripes and other texture. Of two levels the clearer counts: noise spoils the finer, and a
    small field has too few edges at the coarser.
    """
    coarser = _edge_evidence_at(pair, matrix, 1)
    return coarser if coarser > _AMPLE else max(coarser, _edge_evidence_at(pair, matrix, 2))


def _edge_evidence_at(pair: ImagePair, matrix: np.ndarray, level: int) -> float:
    metric = pair.metric(level, "intensity", _SAMPLES)
    if len(metric.points) < MIN_SAMPLES:
        return 0.0
    spacing = metric.sample_spacing
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(_NULL_SHIFTS, 3)) * np.ptp(metric.points[:, :3], axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lengths = spacing * rng.uniform(*_NULL_LENGTHS, (_NULL_SHIFTS, 1))
    shifts = np.vstack([np.zeros(3), directions * lengths])

    points = matrices.map_points(metric.to_world, metric.points[:, :3])
    steps = np.eye(3)[3 - pair.ndim :] * spacing / 2
    sampled, other = pair.grids(spacing, "intensity")
    own = _normalized_gradients(sampled.flat, sampled.from_world, points, steps)
    to_indices = other.from_world @ matrix
    agreements = np.array(
        [
            _agreement(own, _normalized_gradients(other.flat, to_indices @ shifted, points, steps))
            for shifted in (matrices.affine(1, shift) for shift in shifts)
        ]
    )
    observed = agreements[0]
    nulls = agreements[1:][~np.isnan(agreements[1:])]
    if len(nulls) < _MIN_NULL_SHIFTS or np.isnan(observed):
        return 0.0
    return float((observed - nulls.mean()) / max(nulls.std(), 1))


def interior_evidence(pair: ImagePair, transform: Transform, enough: float = math.inf) -> float:
    """By how many standard errors the edges agree away from outlines, and in several places.

    Levels are pooled, down to the pair's level of detail, and one further unless that is `enough`.
    """
    total = evidence = 0.0
    for level in range(1, pair.detail_level + 2):
        if level <= pair.detail_level or evidence < enough:
            total += _interior_evidence_at(pair, transform, level)
            evidence = total / math.sqrt(level + (level - 1) * _LEVEL_COVARIANCE)
    return evidence


def _interior_evidence_at(pair: ImagePair, transform: Transform, level: int) -> float:
    grids = pair.interior.aligned(level, transform)
    missing = np.isnan(grids[0].values + grids[1].values)
    a, b = (
        orientation_field(Grid(np.where(missing, np.float32("nan"), x.values), x.to_world))
        for x in grids
    )
    # Neighbouring terms are correlated, but their sums over cells of two pixels a side hardly are.
    cells = np.einsum("k...,k...", a, b)
    for axis, length in enumerate(cells.shape):
        cells = np.add.reduceat(cells, range(0, length, 2), axis)
    places = _places(np.abs(cells), _PLACES_PER_AXIS[pair.ndim]).ravel()
    totals = np.bincount(places, cells.ravel())
    variances = np.bincount(places, cells.ravel() ** 2)
    # The best few do not count. They may hold a scale bar, or dust on the camera.
    kept = np.argsort(totals)[:-_IGNORED_PLACES]
    return float(totals[kept].sum() / np.sqrt(variances[kept].sum() + _MIN_VARIANCE))


def _places(weights: np.ndarray, per_axis: int) -> np.ndarray:
    """The label of each element, if each axis is cut into parts of about equal weight."""
    labels = np.zeros((1, 1, 1), int)
    for axis in range(3):
        along = np.sqrt(weights).sum(axis=tuple({0, 1, 2} - {axis}), keepdims=True) + 1e-9
        before = along.cumsum(axis) - along / 2
        labels = labels * per_axis + (per_axis * before / along.sum()).astype(int)
    return np.unique(labels, return_inverse=True)[1]


@kernel
def _normalized_gradients(
    image: FlatImage, matrix: np.ndarray, points: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """The image's change over each step from each point: of length near 1 at an edge, 0 if flat.

    `matrix` takes points to indices. Where the image is missing, the result is NaN.
    """
    here = values_at(image, matrix, points, np.nan)
    gradients = np.empty((len(steps), len(points)), np.float32)
    energy = np.zeros(len(points), np.float32)
    for k, step in enumerate(steps):
        shifted = matrix.copy()
        for i, j in np.ndindex(3, 3):
            shifted[i, 3] += matrix[i, j] * step[j]
        ahead = values_at(image, shifted, points, np.nan)
        for i in range(len(points)):
            gradients[k, i] = (here[i] if math.isnan(ahead[i]) else ahead[i]) - here[i]
            energy[i] += gradients[k, i] ** 2
    floor = np.float32(EDGE_FLOOR * np.nanmean(energy) + 1e-20)
    for k in range(len(steps)):
        for i in range(len(points)):
            gradients[k, i] /= np.sqrt(energy[i] + floor)
    return gradients


@kernel
def _agreement(a: np.ndarray, b: np.ndarray) -> float:
    """The sum of terms that average 0 for unrelated gradients, over its standard error."""
    total = 0.0
    squares = 1e-12
    count = 0
    for i in range(a.shape[1]):
        product = of_a = of_b = 0.0
        for k in range(len(a)):
            product += a[k, i] * b[k, i]
            of_a += a[k, i] ** 2
            of_b += b[k, i] ** 2
        term = product**2 - of_a * of_b / len(a)
        if not math.isnan(term):
            total += term
            squares += term**2
            count += 1
    return total / math.sqrt(squares) if count >= MIN_SAMPLES else math.nan
