"""The binomial filter."""

import math
from typing import Annotated, Unpack

import numpy as np

from ..common.separable import separable
from ..engine.blocks import Stencil
from ..engine.image import Array, ImageArray, ImageInput, Layout, Progress
from ..engine.mapping import map_blocks
from ..engine.options import Option, Settings, operation
from .sure import tune_size

# Smaller taps are below the precision of any sum, and would be slow denormals in float32.
_SMALLEST_TAP = 1e-20


def binomial_taps(image: ImageArray, size: float) -> list[np.ndarray]:
    """Along each axis, the coefficients whose variance is nearest to the same in real space."""
    rows = []
    for step, length in zip(image.spacing, image.shape, strict=True):
        power = 2 * math.floor((size - 1) / 2 / step**2 + 0.5) if length > 1 else 0
        row = np.array([math.comb(power, k) / 2**power for k in range(power + 1)])
        rows.append(row[row > _SMALLEST_TAP])
    return rows


def _plan(image: ImageArray, size: float) -> Stencil:
    return separable(binomial_taps(image, size))


def _settle(image: ImageArray, size: float | None, progress: Progress) -> Settings:
    return {"size": size or tune_size(image, _plan, (3, 5, 7, 9, 13, 17, 25, 37), progress)}


@operation(_settle, _plan)
def binomial(
    image: ImageInput,
    *,
    size: Annotated[
        int | None,
        Option("The side of the window.", at_least=1, at_most=1001, odd=True, unit="pixels"),
    ] = None,
    progress: Progress = None,
    **layout: Unpack[Layout],
) -> Array:
    """Blur evenly in all directions, much like a Gaussian of width √(size − 1) / 2.

    The weights along each axis are the coefficients of (1 + x)^(size − 1).

    Returns
    -------
    array
        The image in its own units, as float32, or float64 where that cannot hold the input.

    Examples
    --------
    >>> binomial(np.array([[0, 0, 8, 0, 0]]), size=3)
    array([[0., 2., 4., 2., 0.]])
    """
    source = ImageArray.of(image, **layout)
    return map_blocks(_plan(source, **_settle(source, size, progress)), source, progress)
