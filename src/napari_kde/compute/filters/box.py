"""The box filter."""

from typing import Annotated, Unpack

import numpy as np

from ..common import window
from ..common.separable import separable
from ..engine.blocks import Stencil
from ..engine.image import Array, ImageArray, ImageInput, Layout, Progress
from ..engine.mapping import map_blocks
from ..engine.options import Option, Settings, operation
from .sure import tune_size


def box_taps(image: ImageArray, size: float) -> list[np.ndarray]:
    """Along each axis, as many equal taps as fit within the size."""
    return [np.full(2 * n + 1, 1 / (2 * n + 1)) for n in window.reach(image, size / 2)]


def _plan(image: ImageArray, size: float) -> Stencil:
    return separable(box_taps(image, size))


def _settle(image: ImageArray, size: float | None, progress: Progress) -> Settings:
    return {"size": size or tune_size(image, _plan, (3, 5, 7, 9, 11), progress)}


@operation(_settle, _plan)
def box(
    image: ImageInput,
    *,
    size: Annotated[
        int | None, Option("The side of the square window.", at_least=1, odd=True, unit="pixels")
    ] = None,
    progress: Progress = None,
    **layout: Unpack[Layout],
) -> Array:
    """Average a square window. It blurs edges. Beyond a size of 17, larger is hardly slower.

    Returns
    -------
    array
        The image in its own units, as float32, or float64 where that cannot hold the input.

    Examples
    --------
    >>> box(np.array([[0, 0, 9, 0, 0]]), size=3)
    array([[0., 3., 3., 3., 0.]])
    """
    source = ImageArray.of(image, **layout)
    return map_blocks(_plan(source, **_settle(source, size, progress)), source, progress)
