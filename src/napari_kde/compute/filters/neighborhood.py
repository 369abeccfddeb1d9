"""The neighborhood filter."""

import functools
import math
from dataclasses import replace
from typing import Annotated, Literal, Unpack

from ..common.mode_seeking import Estimator, EstimatorOption, Kernel, climb
from ..common.window import Window
from ..engine.blocks import Stencil
from ..engine.image import Array, ImageArray, ImageInput, Layout, Progress
from ..engine.mapping import map_blocks
from ..engine.options import Option, PerChannel, Settings, operation
from .sure import Choices, tune
from .weighted_mean import Weights, weighted_mean

_CHOICES = Choices(sizes=(1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0), size=2.5, factor=2.4)


def _plan(
    image: ImageArray,
    radius: float,
    sigma_range: PerChannel,
    kernel: Kernel,
    estimator: Estimator,
    iterations: int,
) -> Stencil:
    window = Window.of(image, radius, "radius")
    bandwidths = image.per_channel(sigma_range, "sigma_range")
    if estimator == "pixels":
        stencil = weighted_mean(Weights(window, bandwidths, kernel), image)
    else:  # a pass is then one step of mean shift, with no weight for distance
        stencil = climb(image, radius, math.inf, bandwidths, kernel, estimator).stencil
    return replace(stencil, passes=iterations)


def _settle(
    image: ImageArray,
    radius: float | None,
    sigma_range: PerChannel | None,
    kernel: Kernel,
    estimator: Estimator,
    iterations: int,
    progress: Progress,
) -> Settings:
    build = functools.partial(_plan, kernel=kernel, estimator=estimator, iterations=iterations)
    radius, sigma_range = tune(image, build, _CHOICES, radius, sigma_range, progress)
    return {"radius": radius, "sigma_range": sigma_range}


@operation(_settle, _plan)
def neighborhood(
    image: ImageInput,
    *,
    radius: Annotated[
        float | None, Option("The radius of the round window.", above=0, unit="pixels")
    ] = None,
    sigma_range: Annotated[
        PerChannel | None,
        Option("Differences well above this are edges, and are kept.", above=0, unit="intensity"),
    ] = None,
    kernel: Annotated[
        Literal["gaussian", "flat"],
        Option("Weight falls smoothly with difference, or stops at sigma_range.", advanced=True),
    ] = "gaussian",
    estimator: EstimatorOption = "pixels",
    iterations: Annotated[
        int,
        Option("Each pass filters the last one's output.", at_least=1, at_most=100, advanced=True),
    ] = 1,
    progress: Progress = None,
    **layout: Unpack[Layout],
) -> Array:
    """Average a round window, weighted by likeness of value alone.

    Returns
    -------
    array
        The image in its own units, as float32, or float64 where that cannot hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> neighborhood(np.array([[0, 2, 100, 104]]), radius=1, sigma_range=10, kernel="flat")
    array([[  1.,   1., 102., 102.]])
    """
    source = ImageArray.of(image, **layout)
    chosen = _settle(source, radius, sigma_range, kernel, estimator, iterations, progress)
    stencil = _plan(source, **chosen, kernel=kernel, estimator=estimator, iterations=iterations)
    return map_blocks(stencil, source, progress)
