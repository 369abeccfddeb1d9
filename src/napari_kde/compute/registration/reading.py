"""Reading an image of any size for registration: the whole of it binned, or a part in detail."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import sampling
from ..engine.blocks import Block, Tiling
from ..engine.execute import reduce_blocks
from ..engine.image import ImageArray, brightness
from ..engine.progress import Progress
from . import matrices
from .pyramid import Grid, Pyramid

# Larger images are binned to this many pixels. Their detail is read in patches at the end.
WORKING_PIXELS = 2**21
# In spreads from the middle. It keeps one hot pixel from ruining the mean of its bin.
_FARTHEST = 30

Sums = list[tuple[tuple[slice, ...], np.ndarray]]


class WorkingImage:
    """An image and its place in the world, read on one scale of values."""

    def __init__(
        self,
        levels: Sequence[ImageArray],
        to_world: np.ndarray,
        progress: Progress,
        pixels: int = WORKING_PIXELS,
    ) -> None:
        """`levels` are the image and any coarser copies of it."""
        self.image, self.to_world = levels[0], to_world
        coarse = min(
            (x for x in levels if x.size >= pixels // 4), key=lambda x: x.size, default=self.image
        )
        tiles = brightness(sampling.sample_tiles([coarse], 12)[0], axis=1)[:, None]
        self._offset, self._unit = (
            float(sampling.typical_value(tiles)[0]),
            float(sampling.robust_range(tiles)[0]),
        )

        ratio = np.divide(self.image.shape, coarse.shape)
        placed = to_world @ matrices.affine(ratio, (ratio - 1) / 2)
        factors = _binning(coarse, np.linalg.norm(placed[:3, :3], axis=0), pixels)
        values = self._binned(coarse, factors, progress)
        self.pyramid = Pyramid(Grid(values, placed @ matrices.affine(factors, (factors - 1) / 2)))

    @property
    def pixel(self) -> np.ndarray:
        return np.linalg.norm(self.to_world[:3, :3], axis=0)

    @property
    def finest(self) -> float:
        return float(self.pixel[np.array(self.image.shape) > 1].min())

    @property
    def centre(self) -> np.ndarray:
        return matrices.map_points(self.to_world, (np.array([self.image.shape]) - 1) / 2)[0]

    def around(self, points: np.ndarray, reach: float, pixel: float) -> Grid:
        """The box within `reach` of these world points, binned to about `pixel`, from 0 to 1."""
        shape = np.array(self.image.shape)
        indices = matrices.map_points(np.linalg.inv(self.to_world), points)
        factors = np.clip(pixel / self.pixel + 1e-6, 1, np.maximum(shape // 4, 1)).astype(int)
        margin, least = reach / self.pixel, np.minimum(2 * factors, shape)
        start = np.clip(indices.min(axis=0) - margin, 0, shape - least).astype(int)
        stop = np.clip(indices.max(axis=0) + margin + 1, start + least, shape).astype(int)
        z, y, x = itertools.starmap(slice, zip(start.tolist(), stop.tolist(), strict=True))
        values = self._binned(self.image.part((), (z, y, x)), factors, None)
        placed = self.to_world @ matrices.affine(factors, start + (factors - 1) / 2)
        return Grid(values, placed).stretched(self.pyramid.range)

    def _binned(self, image: ImageArray, factors: np.ndarray, progress: Progress) -> np.ndarray:
        """The means of whole bins, with NaN where most of a bin is missing."""
        offset, unit, counts = self._offset, self._unit, np.floor_divide(image.shape, factors)

        def work(block: Block, values: np.ndarray) -> Sums:
            with np.errstate(invalid="ignore", over="ignore"):
                level = (brightness(values) - offset) / unit
            sums = np.empty((2, *level.shape), np.float32)
            sums[0], sums[1] = np.clip(level, -_FARTHEST, _FARTHEST), np.isfinite(level)
            sums[0][sums[1] == 0] = 0
            for axis, (span, factor) in enumerate(
                zip(block.core, factors.tolist(), strict=True), 1
            ):
                sums = _runs(sums, axis, span.start % factor, factor)
            at = zip(block.core, factors.tolist(), sums.shape[1:], strict=True)
            return [(tuple(slice(k.start // f, k.start // f + n) for k, f, n in at), sums)]

        z, y, x = (slice(0, n) for n in (counts * factors).tolist())
        sums = np.zeros((2, *counts), np.float32)
        for where, part in reduce_blocks(
            work, Tiling(2**18), [image.part((), (z, y, x))], progress
        ):
            sums[:, *where] += part
        enough = 2 * sums[1] >= factors.prod()
        return np.divide(sums[0], sums[1], out=np.full(counts, np.nan, np.float32), where=enough)


def read_levels(data: Any, channel_axis: int | None, mask: Any, name: str) -> list[ImageArray]:
    """An image, or each level of a multiscale one, checked."""
    several = isinstance(data, Sequence) and len({np.shape(level) for level in data[:2]}) > 1
    first, *others = data if several else [data]
    image = ImageArray.of(first, channel_axis=channel_axis, mask=mask, name=name)
    if sum(n > 1 for n in image.shape) < 2:
        raise ValueError(f"The {name} has shape {image.data.shape}; registration needs 2D or 3D.")
    levels = [image]
    for level in others:
        coarse = ImageArray.of(level, channel_axis=channel_axis, name=name)
        subsampled = image.mask
        for axis in image.spatial_axes if subsampled is not None else ():
            ratio = subsampled.shape[axis] / coarse.data.shape[axis]
            subsampled = np.take(
                subsampled, ((np.arange(coarse.data.shape[axis]) + 0.5) * ratio).astype(int), axis
            )
        levels.append(replace(coarse, mask=subsampled))
    return levels


def _binning(image: ImageArray, pixel: np.ndarray, pixels: int) -> np.ndarray:
    """Whole factors that leave at most this many pixels, as near to cubes as they can be."""
    shape, factors = np.array(image.shape), np.ones(3, int)
    while math.prod((shape // factors).tolist()) > pixels:
        sizes = np.where(shape // factors > 4, factors * pixel, np.inf)
        factors[sizes <= 1.01 * sizes.min()] += 1
    return factors


def _runs(values: np.ndarray, axis: int, phase: int, length: int) -> np.ndarray:
    """Sums along an axis over runs of `length`, of which the first lacks its first `phase`."""
    if length == 1:
        return values
    lines = np.moveaxis(values, axis, 0)
    sums = np.zeros_like(lines[: -(-(len(lines) + phase) // length)])
    for k in range(min(length, len(lines))):
        part = lines[k::length]
        sums[(k + phase) // length :][: len(part)] += part
    return np.moveaxis(sums, 0, axis)
