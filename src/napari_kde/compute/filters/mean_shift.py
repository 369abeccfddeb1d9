"""The mean shift filter."""

from typing import Annotated, Unpack

from ..common import window
from ..common.mode_seeking import EstimatorOption, Kernel, MeanShiftPlan, climb
from ..engine.blocks import Stencil
from ..engine.image import Array, ImageArray, ImageInput, Layout, Progress
from ..engine.mapping import map_blocks
from ..engine.options import Option, PerChannel, Settings, operation
from .sure import Choices, tune

_CHOICES = {
    "flat": Choices(sizes=(1.5, 2.0, 2.5, 3.0, 4.0, 5.0), size=2.5, factor=3.4),
    "gaussian": Choices(sizes=(0.75, 1.0, 1.25, 1.5, 2.0, 2.5), size=1.25, factor=1.7),
}


def plan_mean_shift(image: ImageArray, options: Settings) -> MeanShiftPlan:
    """The climb for settled options."""
    size, kernel = options["spatial_bandwidth"], options["kernel"]
    radius = size * (2 if kernel == "gaussian" else 1)
    window.checked_reach(image, radius, "spatial_bandwidth")
    bandwidths = image.per_channel(options["range_bandwidth"], "range_bandwidth")
    stop = options["max_iterations"], options["tolerance"]
    return climb(image, radius, size, bandwidths, kernel, options["estimator"], *stop)


def _plan(image: ImageArray, options: Settings) -> Stencil:
    return plan_mean_shift(image, options).stencil


def _settle(image: ImageArray, options: Settings, progress: Progress) -> Settings:
    def bandwidths(*pair: PerChannel) -> Settings:
        return dict(zip(("spatial_bandwidth", "range_bandwidth"), pair, strict=True))

    def build(trial: ImageArray, size: float, tonal: PerChannel) -> Stencil:
        return _plan(trial, options | bandwidths(size, tonal))

    given = options["spatial_bandwidth"], options["range_bandwidth"]
    return bandwidths(*tune(image, build, _CHOICES[options["kernel"]], *given, progress))


@operation(_settle, _plan)
def mean_shift(
    image: ImageInput,
    *,
    spatial_bandwidth: Annotated[
        float | None,
        Option("The flat window's radius, or the Gaussian's width.", above=0, unit="pixels"),
    ] = None,
    range_bandwidth: Annotated[
        PerChannel | None,
        Option(
            "Values further apart than this climb to different modes.", above=0, unit="intensity"
        ),
    ] = None,
    kernel: Annotated[
        Kernel,
        Option("Pixels in the window weigh the same, or less with distance.", advanced=True),
    ] = "flat",
    estimator: EstimatorOption = "pixels",
    max_iterations: Annotated[
        int, Option("The most steps that a pixel takes.", at_least=1, at_most=1000, advanced=True)
    ] = 20,
    tolerance: Annotated[
        float,
        Option(
            "A pixel stops at a step shorter than this, in bandwidths.", at_least=0, advanced=True
        ),
    ] = 0.1,
    progress: Progress = None,
    **layout: Unpack[Layout],
) -> Array:
    """Flatten regions and sharpen their borders: move each pixel to the most probable value nearby.

    A point starts at the pixel's position and value, and moves to the mean of the pixels around it
    until it rests at a mode of their density, or is three spatial bandwidths from its start. The
    pixel takes its last value. After Comaniciu and Meer (2002).

    Returns
    -------
    array
        The image in its own units, as float32, or float64 where that cannot hold the input.

    Examples
    --------
    >>> import numpy as np
    >>> mean_shift(np.array([[0, 2, 4, 100, 104]]), spatial_bandwidth=2, range_bandwidth=10)
    array([[  2.,   2.,   2., 102., 102.]])
    """
    options = locals()
    source = ImageArray.of(image, **layout)
    return map_blocks(_plan(source, options | _settle(source, options, progress)), source, progress)
