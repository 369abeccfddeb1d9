"""The box filter."""

from typing import Annotated

from ..common import window
from ..common.separable import box_taps, separable
from ..engine.execute import Stencil
from ..engine.image import ImageArray
from ..engine.operation import image_filter
from ..engine.options import AUTO, Option, Options
from ..engine.progress import Progress
from .sure import tune_size


def _resolve_defaults(image: ImageArray, options: Options, progress: Progress) -> Options:
    return {"size": options["size"] or tune_size(box, image, (3, 5, 7, 9, 11), progress)}


@image_filter(_resolve_defaults)
def box(
    image: ImageArray,
    *,
    size: Annotated[
        int, Option("The side of the square window.", at_least=1, odd=True, unit="pixels")
    ] = AUTO,
) -> Stencil:
    """Average a square window. It blurs edges. Beyond a size of 17, larger is hardly slower.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> box(np.array([[0, 0, 9, 0, 0]]), size=3)
    array([[0., 3., 3., 3., 0.]])
    """
    return separable(box_taps(window.radii(image, size / 2)))
