"""Densities of directions as sums of lobes, on the circle of hues and on the sphere of colours."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import fft, special

from ..engine import simd
from ..engine.jit import inline, kernel
from ..engine.padding import channel_offsets, round_up_to_vectors
from ..engine.progress import Progress
from ..engine.simd import Vector
from ..engine.threads import parallel_map

Family: TypeAlias = Literal["projected", "von_mises_fisher", "watson", "cosine"]

_SHAPES = ("projected", "von_mises_fisher", "watson", "cosine")
_FINE_ANGLES = 4096
# Lobes are grouped by sharpness in steps of this much, on a logarithmic scale.
_SHARPNESS_STEP = 0.06
_LOG2_E = math.log2(math.e)


@dataclass(frozen=True)
class DirectionalMixture:
    """Each has a unit direction, a sharpness and a share. Any share left over is spread evenly.

    The sharpness of a projected normal is its distance from the origin in widths. That of the
    others is their concentration.
    """

    shape: Family
    directions: np.ndarray
    concentrations: np.ndarray
    shares: np.ndarray

    def on_circle(self, bins: int) -> np.ndarray:
        """The probability of each bin over [0, 2π): one convolution for each step of sharpness."""
        count = bins * -(-_FINE_ANGLES // bins)
        turns = np.arctan2(self.directions[:, 1], self.directions[:, 0]) / (2 * np.pi) * count - 0.5
        steps = np.log1p(self.concentrations) / _SHARPNESS_STEP
        table = np.zeros((int(steps.max(initial=0)) + 2, count))
        for row, of_row in _shared(steps):
            for column, of_column in _shared(turns):
                cells = row * count + column % count
                table += np.bincount(cells, self.shares * of_row * of_column, table.size).reshape(
                    table.shape
                )

        used = np.flatnonzero(table.any(axis=1))
        profiles = _circle(self.shape, np.expm1(used * _SHARPNESS_STEP)[:, None], count)
        spectra = fft.rfft(table[used]) * fft.rfft(profiles / profiles.sum(axis=1, keepdims=True))
        fine = (
            np.maximum(fft.irfft(spectra.sum(axis=0), count), 0)
            + max(1 - self.shares.sum(), 0) / count
        )
        return fine.reshape(bins, -1).sum(axis=1) / fine.sum()

    def on_sphere(self, rays: np.ndarray, progress: Progress = None) -> np.ndarray:
        """The density per steradian along each unit vector."""
        sharp = np.maximum(self.concentrations, 1e-6)
        if self.shape == "projected":
            heights = np.full(len(sharp), 1 / (2 * np.pi))
        elif self.shape == "von_mises_fisher":
            heights = sharp / (2 * np.pi * -np.expm1(-2 * sharp))
        elif self.shape == "watson":
            heights = np.sqrt(sharp) / (4 * np.pi * special.dawsn(np.sqrt(sharp)))
        else:
            heights = (np.round(sharp) + 1) / (2 * np.pi)
        table = np.zeros((5, round_up_to_vectors(len(sharp) + 1)), np.float32)
        table[:, : len(sharp)] = *self.directions.T, sharp, heights * self.shares
        shape, power = _SHAPES.index(self.shape), round(sharp.max(initial=0))

        def work(some: np.ndarray) -> np.ndarray:
            columns = np.ascontiguousarray(some.T, np.float32)
            return _sums(
                table, channel_offsets(table), columns, channel_offsets(columns), shape, power
            )

        lots = np.array_split(rays, max(min(len(rays), 1 + table.size * len(rays) // 2**29), 1))
        even = max(1 - self.shares.sum(), 0) / (4 * np.pi)
        return (
            np.concatenate(parallel_map(work, lots, progress)) + even if len(rays) else np.empty(0)
        )


def _shared(places: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The whole numbers on either side, and the share that each gets."""
    lower = np.floor(places)
    return [(lower.astype(int), 1 + lower - places), (lower.astype(int) + 1, places - lower)]


def _circle(shape: Family, concentrations: np.ndarray, count: int) -> np.ndarray:
    """Lobes about angle 0, up to a factor, at `count` angles."""
    angles = 2 * np.pi * np.arange(count) / count
    cosine, squared_sine = np.cos(angles), np.sin(angles) ** 2
    if shape == "projected":
        t = concentrations * cosine
        along = t * special.ndtr(t) * np.exp(-(concentrations**2) * squared_sine / 2)
        return np.exp(-(concentrations**2) / 2) / np.sqrt(2 * np.pi) + along
    if shape == "cosine":
        return np.where(cosine > 0, np.abs(cosine) ** concentrations, 0)
    return np.exp(concentrations * (-squared_sine if shape == "watson" else cosine - 1))


@inline
def _exp(x: Vector) -> Vector:
    return simd.biased_exp2(simd.BIAS + simd.minimum(x, 0) * (_LOG2_E * simd.OCTAVE))


@inline
def _projected(length: Vector, cosine: Vector, squared_sine: Vector) -> Vector:
    """exp(−(w² − t²)/2) · ((1 + t²) Φ(t) + t φ(t)), with Φ's tail by Zelen and Severo's series."""
    t = length * cosine
    size = simd.maximum(t, 0 - t)
    k = 1 / (1 + size * 0.2316419)
    mills = k * (
        0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (k * 1.330274429 - 1.821255978)))
    )
    tail = ((1 + t * t) * mills - size) * _exp(length * length * -0.5) * (2 * math.pi) ** -0.5
    ahead = (1 + t * t) * _exp(length * length * squared_sine * -0.5)
    return simd.maximum(simd.where(t > 0, ahead - tail, tail), 0)


@inline
def _raised(base: Vector, power: int) -> Vector:
    raised = simd.where(base > 0, 1, 0)
    while power:
        base = simd.where(base > 1e-12, base, 0)  # before it turns denormal
        raised = simd.where(raised > 1e-12, raised * base, 0) if power & 1 else raised
        base, power = base * base, power >> 1
    return raised


@kernel
def _sums(
    table: np.ndarray,
    rows: tuple[int, ...],
    rays: np.ndarray,
    axes: tuple[int, ...],
    shape: int,
    power: int,
) -> np.ndarray:
    """The table's rows are a direction, the sharpness and the height. Rays are columns."""
    sums = np.empty(rays.shape[1])
    for i in range(len(sums)):
        ray, total = simd.broadcast(rays, axes, i), simd.full(0)
        for at in range(0, table.shape[1], simd.WIDTH):
            # From the chord, since a cosine near 1 has no digits left in float32.
            drop = simd.squared_norm(simd.load(table, rows[:3], at) - ray) * 0.5
            sharp, squared_sine = simd.load(table, (rows[3],), at), drop * (2 - drop)
            if shape == 0:
                lobe = _projected(sharp, 1 - drop, squared_sine)
            elif shape == 3:
                lobe = _raised(1 - drop, power)
            else:
                lobe = _exp(0 - sharp * (drop if shape == 1 else squared_sine))
            total += simd.where(lobe > 1e-20, lobe, 0) * simd.load(table, (rows[4],), at)
        sums[i] = simd.horizontal_sums(total)[0]
    return sums
