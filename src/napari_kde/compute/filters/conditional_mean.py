"""The conditional mean."""

from typing import Annotated, Unpack

from ..common.window import Window
from ..engine.blocks import Stencil
from ..engine.image import Array, ImageArray, ImageInput, Layout, Progress
from ..engine.mapping import map_blocks
from ..engine.options import Option, PerChannel, Settings, operation
from .sure import Choices, tune
from .weighted_mean import Weights, weighted_mean

_CHOICES = Choices(sizes=(1, 2, 3, 4, 5), size=2, factor=3.4)


def _plan(image: ImageArray, radius: float, threshold: PerChannel) -> Stencil:
    thresholds = image.per_channel(threshold, "threshold")
    window = Window.of(image, radius, "radius", square=True)
    return weighted_mean(Weights(window, thresholds, "strict"), image)


def _settle(
    image: ImageArray, radius: float | None, threshold: PerChannel | None, progress: Progress
) -> Settings:
    radius, threshold = tune(image, _plan, _CHOICES, radius, threshold, progress)
    return {"radius": radius, "threshold": threshold}


@operation(_settle, _plan)
def conditional_mean(
    image: ImageInput,
    *,
    radius: Annotated[
        int | None,
        Option("The square window reaches this far each way.", at_least=1, unit="pixels"),
    ] = None,
    threshold: Annotated[
        PerChannel | None,
        Option("Pixels that differ by this or more are left out.", above=0, unit="intensity"),
    ] = None,
    progress: Progress = None,
    **layout: Unpack[Layout],
) -> Array:
    """Average the pixels of a square window that are close to the centre's value.

    An edge higher than the threshold is not blurred at all.

    Returns
    -------
    array
        The image in its own units, as float32, or float64 where that cannot hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> conditional_mean(np.array([[0, 2, 100, 104]]), radius=1, threshold=10)
    array([[  1.,   1., 102., 102.]])
    """
    source = ImageArray.of(image, **layout)
    chosen = _settle(source, radius, threshold, progress)
    return map_blocks(_plan(source, **chosen), source, progress)
