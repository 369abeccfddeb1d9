"""The extent of a filter's window, in pixels along each axis."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ..engine import simd
from ..engine.blocks import Block, region_shape
from ..engine.image import ImageArray, Triple

# Pixels in the box around a window: a radius of 249 in 2D, or 30 in 3D.
MAX_PIXELS = 250_000

# exp(-x / 2) is `simd.biased_exp2(simd.BIAS - x * EXP2_SCALE)`.
EXP2_SCALE = math.log2(math.e) / 2 * simd.OCTAVE

# Lets a pixel at exactly the radius count, although spacing such as 0.3 / 0.1 is inexact.
RADIUS_TOLERANCE = 1 + 1e-6


def radii(image: ImageArray, radius: float) -> Triple:
    """Whole pixels within the radius along each axis. No window is wider than the image."""
    z, y, x = (
        int(min(radius * RADIUS_TOLERANCE / step, length - 1))
        for step, length in zip(image.spacing, image.shape, strict=True)
    )
    return z, y, x


def checked_radii(image: ImageArray, radius: float, name: str) -> Triple:
    """As `radii`, but a window past the limit is refused. The error names the option `name`."""
    z, y, x = radii(image, radius)
    pixels = (2 * z + 1) * (2 * y + 1) * (2 * x + 1)
    if pixels > MAX_PIXELS:
        raise ValueError(
            f"{name} gives a window of {pixels:,} pixels, and the limit is {MAX_PIXELS:,}. "
            "Make it smaller, or downsample the image."
        )
    return z, y, x


@dataclass(frozen=True, eq=False)
class Window:
    """The pixels of a window, apart from its centre."""

    steps: np.ndarray  # to each, along (z, y, x)
    squares: np.ndarray  # their squared distances
    radii: Triple

    @classmethod
    def of(cls, image: ImageArray, radius: float, name: str, *, square: bool = False) -> "Window":
        """A round or square window. If it is too large, the error names the option `name`."""
        extent = checked_radii(image, radius, name)
        return _window(extent, image.spacing, math.inf if square else radius)


@functools.lru_cache(16)
def _window(extent: Triple, spacing: tuple[float, ...], radius: float) -> Window:
    steps = np.indices([2 * n + 1 for n in extent]).reshape(3, -1).T - extent
    squares = ((steps * spacing) ** 2).sum(axis=1)
    inside = (np.sqrt(squares) <= radius * RADIUS_TOLERANCE) & (squares > 0)
    return Window(np.ascontiguousarray(steps[inside]), squares[inside], extent)


def scatter_weights(block: Block, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A block's outer region, with the weights at these steps from the core's first pixel."""
    scattered = np.zeros(region_shape(block.outer))
    at = steps + block.margin
    inside = np.all((at >= 0) & (at < scattered.shape), axis=1)
    scattered[*at[inside].T] = weights[inside]
    return scattered


def range_weights(
    values: np.ndarray, center: np.ndarray, bandwidths: np.ndarray, gaussian: bool
) -> np.ndarray:
    """The range kernel over a block of values, for the inspector. The filters have their own."""
    with np.errstate(invalid="ignore", over="ignore"):
        squares = np.sum(((np.moveaxis(values, 0, -1) - center) / bandwidths) ** 2, axis=-1)
    return np.nan_to_num(np.exp(-squares / 2) if gaussian else np.where(squares <= 1, 1.0, 0.0))


def normalize_weights(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The weights with 0 at missing pixels, scaled to sum to 1 unless all are 0."""
    weights = np.where(np.isfinite(values).all(axis=0), weights, 0)
    return weights / (weights.sum() or 1)
