"""An image as registration sees it: one channel, from 0 to 1, in the world, at any coarseness."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..common.separable import smooth
from . import matrices

Feature: TypeAlias = Literal["intensity", "edges"]

# The Gaussian's width at a level, in pitches.
BLUR = 0.6
# This share of values is clipped at each end, so that hot pixels cannot squeeze the rest.
_CLIPPED = 0.002
# Values within this share of the range are one background.
_FLAT = 0.1


@dataclass(frozen=True)
class Grid:
    """Contiguous float32 values, (z, y, x) with NaN where missing, and where they lie."""

    values: np.ndarray
    to_world: np.ndarray

    @functools.cached_property
    def from_world(self) -> np.ndarray:
        return np.linalg.inv(self.to_world)

    @functools.cached_property
    def pixel(self) -> np.ndarray:
        """The length of a step along each axis."""
        return np.linalg.norm(self.to_world[:3, :3], axis=0)

    @property
    def extended(self) -> np.ndarray:
        return np.array(self.values.shape) > 1

    @property
    def corners(self) -> np.ndarray:
        ends = itertools.product(*((0, n - 1) for n in self.values.shape))
        return matrices.map_points(self.to_world, np.array(list(ends)))

    @functools.cached_property
    def surround(self) -> float:
        """The value of the background, if little else touches the border; otherwise NaN."""
        faces = [self.values.take([0, -1], axis).ravel() for axis in np.flatnonzero(self.extended)]
        border = np.sort(np.concatenate(faces))
        low, middle, high = border[[len(border) // 7, len(border) // 2, -1 - len(border) // 7]]
        return float(middle) if high - low < _FLAT else math.nan

    def spacing_for(self, cells: float) -> float:
        """The pitch that divides the field into this many cells, with a thin axis as one."""
        extents = sorted((self.pixel * self.values.shape)[self.extended].tolist(), reverse=True)
        return max((math.prod(extents[:n]) / cells) ** (1 / n) for n in range(1, len(extents) + 1))

    def cells(self, sample_spacing: float) -> np.ndarray:
        """How many steps of at most this pitch span each axis. Rounding never adds one."""
        return np.ceil(
            (np.array(self.values.shape) - 1) * self.pixel / sample_spacing - 1e-6
        ).astype(int)

    def blurred(self, width: float) -> "Grid":
        """Smoothed by a Gaussian of this width in the world, with the missing left missing."""
        widths = np.where(self.extended, width / self.pixel, 0)
        return Grid(gaussian(self.values, widths), self.to_world)

    def subsampled(self, sample_spacing: float) -> "Grid":
        """With as few of its pixels as keep them within `pitch` of each other."""
        shape = np.array(self.values.shape)
        steps = np.clip(sample_spacing / self.pixel + 1e-6, 1, np.maximum(shape // 3, 1)).astype(
            int
        )
        starts = (shape - 1) % steps // 2
        kept = self.values[tuple(slice(a, None, n) for a, n in zip(starts, steps, strict=True))]
        return Grid(np.ascontiguousarray(kept), self.to_world @ matrices.affine(steps, starts))

    def stretched(self, span: tuple[np.float32, np.float32] | None = None) -> "Grid":
        """With the span, or else nearly all values, from 0 to 1, and the rest clipped."""
        low, high = span or value_range(self.values)
        return Grid(np.clip((self.values - low) / (high - low), 0, 1), self.to_world)


def gaussian(values: np.ndarray, widths: np.ndarray) -> np.ndarray:
    taps = []
    for width, length in zip(widths, values.shape, strict=True):
        reach = min(int(3 * width + 0.5), length - 1)
        row = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(width, 1e-9)) ** 2)
        taps.append(row / row.sum())
    out, (depth, height, length) = np.empty_like(values), values.shape
    smooth(out[None], values[None], taps, (slice(0, depth), slice(0, height), slice(0, length)))
    return out


def value_range(values: np.ndarray) -> tuple[np.float32, np.float32]:
    """Where nearly all values lie. If that is one value, as with a few spots, where all do."""
    some = np.sort(values.ravel()[:: values.size // 40_000 * 2 + 1])
    some = some[: np.searchsorted(some, np.inf)]
    cut = int(_CLIPPED * len(some))
    if len(some) and some[cut] < some[-1 - cut]:
        return some[cut], some[-1 - cut]
    low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    return (low, high) if low < high else (np.float32(0), np.float32(1))


def feature_image(grid: Grid, sample_spacing: float, feature: Feature) -> Grid:
    """What is compared of an image that is already smoothed for the pitch."""
    return _edges(grid, sample_spacing) if feature == "edges" else grid


def _edges(grid: Grid, sample_spacing: float) -> Grid:
    """The gradient's size over its local mean: alike in two images that share only outlines."""
    energy = np.zeros_like(grid.values)
    for axis in np.flatnonzero(grid.extended):
        energy += (
            np.gradient(grid.values, axis=axis) * np.float32(sample_spacing / grid.pixel[axis])
        ) ** 2
    slope = Grid(np.sqrt(energy), grid.to_world)
    around = slope.blurred(4 * sample_spacing).values
    floor = np.float32(0.3 * np.nansum(around) / around.size + 1e-20)
    return Grid(slope.values / (slope.values + around + floor), grid.to_world)


class Pyramid:
    """A working image at coarser and coarser pitches, each made when it is first asked for."""

    def __init__(self, working: Grid) -> None:
        self.range = value_range(working.values)
        self.working = working.stretched(self.range)
        self.blank = not np.fmin.reduce(working.values, None) < np.fmax.reduce(working.values, None)
        self.finest = float(working.pixel[working.extended].min(initial=np.inf))
        self._blurred = {0.0: self.working}
        self._levels: dict[tuple[float, Feature], Grid] = {}

    @functools.cached_property
    def noise(self) -> float:
        """Roughly, as a share of the range of values."""
        values = self.working.values
        lines = np.moveaxis(values, np.argmax(values.shape), -1)
        bends = np.abs(np.diff(lines[:: len(lines) // 8 + 1, :: lines.shape[1] // 32 + 1], 2))
        bends = bends[bends > 0]
        return float(np.median(bends)) / 0.6745 / math.sqrt(6) if bends.size else 0.0

    def level(self, sample_spacing: float, feature: Feature) -> Grid:
        """Smoothed so that samples `pitch` apart would miss little."""
        if (sample_spacing, feature) not in self._levels:
            self._levels[sample_spacing, feature] = feature_image(
                self._smoothed(sample_spacing), sample_spacing, feature
            ).stretched()
        return self._levels[sample_spacing, feature]

    def _smoothed(self, sample_spacing: float) -> Grid:
        if sample_spacing not in self._blurred:
            finer = sample_spacing / 2 if sample_spacing > 3 * self.finest else 0.0
            blurred = self._smoothed(finer).blurred(BLUR * math.sqrt(sample_spacing**2 - finer**2))
            self._blurred[sample_spacing] = blurred.subsampled(
                sample_spacing / 2 if self.working.values.shape[0] == 1 else sample_spacing
            )
        return self._blurred[sample_spacing]
