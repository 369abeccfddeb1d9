"""The conditional mean."""

from typing import Annotated

from ..common.window import Window
from ..engine.execute import Stencil
from ..engine.image import ImageArray
from ..engine.operation import image_filter
from ..engine.options import AUTO, Option, Options, PerChannel
from ..engine.progress import Progress
from .sure import SearchSpace, tune
from .weighted_mean import Weights, weighted_mean

_SEARCH_SPACE = SearchSpace(
    "radius", "threshold", sizes=(1, 2, 3, 4, 5), initial_size=2, initial_factor=3.4
)


def _resolve_defaults(image: ImageArray, options: Options, progress: Progress) -> Options:
    return tune(conditional_mean, image, options, _SEARCH_SPACE, progress)


@image_filter(_resolve_defaults)
def conditional_mean(
    image: ImageArray,
    *,
    radius: Annotated[
        int,
        Option("The square window extends this far from its centre.", at_least=1, unit="pixels"),
    ] = AUTO,
    threshold: Annotated[
        PerChannel,
        Option("Pixels that differ by this or more are left out.", above=0, unit="intensity"),
    ] = AUTO,
) -> Stencil:
    """Average the pixels of a square window that are close to the centre's value.

    An edge higher than the threshold is not blurred at all.

    Returns
    -------
    array
        The filtered image, in the input's units. It is float32, or float64 where float32 cannot
        hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> conditional_mean(np.array([[0, 2, 100, 104]]), radius=1, threshold=10)
    array([[  1.,   1., 102., 102.]])
    """
    thresholds = image.per_channel(threshold, "threshold")
    window = Window.of(image, radius, "radius", square=True)
    return weighted_mean(Weights(window, thresholds, "strict"), image)
