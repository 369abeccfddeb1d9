"""The binomial filter."""

from typing import Annotated

from ..common.separable import binomial_taps, separable
from ..engine.execute import Stencil
from ..engine.image import ImageArray
from ..engine.operation import image_filter
from ..engine.options import AUTO, Option, Options
from ..engine.progress import Progress
from .sure import tune_size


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
    """Blur evenly in all directions, much like a Gaussian with a sigma of √(size − 1) / 2.

    The weights along each axis are the coefficients of (1 + x)^(size − 1).

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> binomial(np.array([[0, 0, 8, 0, 0]]), size=3)
    array([[0., 2., 4., 2., 0.]])
    """
    return separable(binomial_taps(image, size))
