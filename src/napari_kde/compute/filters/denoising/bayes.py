"""Non-local Bayes: each patch moves to its posterior mean under its group's Gaussian density.

The density's covariance C is that of the group's patches in the pilot, an earlier estimate. With
the group's mean m and the noise's covariance N, a noisy patch y becomes m + C (C + N)⁻¹ (y − m).

Similar patches differ in few ways. So C is taken as LᵀL, where L has only as many rows as are
needed, and the work grows with that rank. By Woodbury's identity the filter is then QᵀQ N⁻¹, where
Q is L after a Gram-Schmidt process in which each row's norm includes the noise.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from ...engine import simd
from ...engine.jit import inline, kernel
from ...engine.simd import PATCH_SIZE, Vector
from .patches import (
    Average,
    add_estimate,
    column_times,
    dot,
    gather,
    matrix,
    row,
    row_times,
    set_row,
    tagged,
    transpose,
)

# Beside a variance of this many times the noise's, float32 cannot resolve the noise.
_MAX_VARIANCE = 1e5
_FAINT_VARIANCE = 0.5

WHITE_PRECISION = np.empty((0, 0), np.float32)
"""Stands for the identity matrix, by which nothing need be multiplied."""


class Prior(NamedTuple):
    """How a group's density is taken from the pilot. Variances are in units of the noise's."""

    shrinkage: float  # the factor of N
    tolerance: float  # L grows until it leaves no pixel more variance than this
    pilot_weight: float  # of the pilot's mean in m. The rest is the noisy patches' mean.
    # A pilot has lost much of a faint signal. So the first two are lowered by this fraction in a
    # flat group, and by half of it where the variance is `_FAINT_VARIANCE`.
    faint_discount: float


@kernel
def shrink_groups(
    average: Average,
    noisy: np.ndarray,
    pilot: np.ndarray,
    groups: np.ndarray,
    precision: np.ndarray,
    prior: Prior,
) -> None:
    """Add an estimate of each patch of each group to the average.

    `precision` is N⁻¹, or `WHITE_PRECISION`. A group has 16, 32, 48 or 64 patches. The fewer
    degrees of freedom its filter has, the more weight its estimates have.
    """
    size = groups.shape[1]
    patches = matrix()
    by_pixel = matrix()
    basis = matrix()
    dual = matrix() if precision.size else basis
    scratch = matrix(1)
    for group in groups:
        pilot_mean = gather(patches, pilot, average.runs, group)
        variances = _center(patches, size, pilot_mean)
        variance = dot(variances, simd.full(1)) / (size * PATCH_SIZE)
        if variance > _MAX_VARIANCE:
            for k in range(size):
                add_estimate(average, group[k], row(patches, k) + pilot_mean, 1 / PATCH_SIZE)
            continue
        # Sums over the patches stand for covariances, so the noise is scaled by their number too.
        scale = size * (1 - prior.faint_discount / (1 + variance / _FAINT_VARIANCE))
        rank = _factorize(basis, patches, size, variances, prior.tolerance * scale, scratch)
        freedom = _orthogonalize(basis, dual, rank, precision, float32(prior.shrinkage * scale))

        mean = gather(patches, noisy, average.runs, group)
        mean += (pilot_mean - mean) * prior.pilot_weight
        transpose(by_pixel, patches, size, PATCH_SIZE)
        coefficients = patches  # a row for each row of the basis, and a column for each patch
        for j in range(rank):
            set_row(coefficients, j, row_times(dual, j, by_pixel) - dot(row(dual, j), mean))
        for k in range(size):
            estimate = mean + column_times(coefficients, k, basis, rank)
            add_estimate(average, group[k], estimate, 1 / (freedom + 1))


@inline
def _center(patches: np.ndarray, size: int, mean: Vector) -> Vector:
    """Subtract the mean from the patches. Returns each pixel's sum of squares."""
    squares = simd.zeros_like(mean)
    for k in range(size):
        patch = row(patches, k) - mean
        set_row(patches, k, patch)
        squares += patch * patch
    return squares


@inline
def _factorize(
    factor: np.ndarray,
    patches: np.ndarray,
    size: int,
    variances: Vector,
    tolerance: float,
    scratch: np.ndarray,
) -> int:
    """Fill `factor` with L, by a pivoted Cholesky decomposition of the patches' covariance.

    Each row accounts for all that varies with the pixel that has the most variance left. Only that
    pixel's column of the covariance is ever computed. Returns the number of rows.
    """
    bits = scratch.view(np.int32)
    for rank in range(size):
        set_row(scratch, 0, variances)
        largest = np.int32(0)
        for k in range(PATCH_SIZE):
            largest = max(largest, tagged(bits[k], k, PATCH_SIZE))
        pivot = int(largest) & (PATCH_SIZE - 1)
        if scratch[pivot] < tolerance:
            return rank
        covariances = column_times(patches, pivot, patches, size)
        covariances -= column_times(factor, pivot, factor, rank)
        direction = covariances * (float32(1) / np.sqrt(scratch[pivot]))
        set_row(factor, rank, direction)
        variances -= direction * direction
    return size


@inline
def _orthogonalize(
    basis: np.ndarray, dual: np.ndarray, rank: int, precision: np.ndarray, noise: float32
) -> float32:
    """Turn L into Q in place, and fill `dual` with Q N⁻¹. For white noise it is the same array.

    Returns the filter's degrees of freedom, which is its trace.
    """
    freedom = float32(0)
    for j in range(rank):
        original = direction = row(basis, j)
        weighted = row_times(basis, j, precision) if precision.size else original
        energy = dot(original, weighted)
        for i in range(j):
            overlap = dot(row(basis, i), weighted)
            direction -= row(basis, i) * overlap
            energy -= overlap * overlap
        set_row(basis, j, direction * (float32(1) / np.sqrt(noise + max(energy, float32(0)))))
        if precision.size:
            set_row(dual, j, row_times(basis, j, precision))
        freedom += dot(row(basis, j), row(dual, j))
    return freedom
