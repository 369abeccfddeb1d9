"""The box filter."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from ..common import window
from ..common.separable import box_taps, separable
from ..engine.blocks import Block
from ..engine.execute import Stencil
from ..engine.image import ImageArray, is_short_integer
from ..engine.operation import image_filter
from ..engine.options import AUTO, Option, Options
from ..engine.progress import Progress
from .integer_box import integer_box
from .sure import tune_size

# Running sums are so quick that smaller blocks would cost more than threads save.
_INTEGER_BLOCK_PIXELS = 3 * 2**18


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
    radii = window.radii(image, size / 2)
    on_floats = separable(box_taps(radii))
    if radii[0] or image.mask is not None or not is_short_integer(image.data.dtype):
        return on_floats

    def apply(block: Block, out: np.ndarray, values: np.ndarray) -> None:
        method = on_floats.apply if values.dtype.kind == "f" else integer_box
        method(block, out, values)

    tiling = replace(on_floats.tiling, min_pixels=_INTEGER_BLOCK_PIXELS, keeps_integers=True)
    return replace(on_floats, apply=apply, tiling=tiling)
