"""The binomial filter."""

import math
from typing import Annotated

import numpy as np

from ..common.separable import separable
from ..engine.execute import Stencil
from ..engine.image import ImageArray
from ..engine.operation import image_filter
from ..engine.options import AUTO, Option, Options
from ..engine.progress import Progress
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


def _resolve_defaults(image: ImageArray, options: Options, progress: Progress) -> Options:
    sizes = (3, 5, 7, 9, 13, 17, 25, 37)
    return {"size": options["size"] or tune_size(binomial, image, sizes, progress)}


@image_filter(_resolve_defaults)
def binomial(
    image: ImageArray,
    *,
    size: Annotated[
        int,
        Option("The side of the window.", at_least=1, at_most=1001, odd=True, unit="pixels"),
    ] = AUTO,
) -> Stencil:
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
    return separable(binomial_taps(image, size))
