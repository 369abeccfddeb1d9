"""The mean shift filter."""

from typing import Annotated, Unpack

import numpy as np

from ..engine.blocks import Stencil, apply
from ..engine.image import Array, Image, Layout, Pixels, Progress
from ..engine.options import Option, PerChannel, Settings, operation
from . import window
from .climb import Climb, Estimator, EstimatorOption, Kernel, climb
from .tuning import Choices, tune

_CHOICES = {
    "flat": Choices(sizes=(1.5, 2.0, 2.5, 3.0, 4.0, 5.0), size=2.5, factor=3.4),
    "gaussian": Choices(sizes=(0.75, 1.0, 1.25, 1.5, 2.0, 2.5), size=1.25, factor=1.7),
}


def plan(
    image: Image,
    spatial_bandwidth: float,
    bandwidths: np.ndarray,
    kernel: Kernel,
    estimator: Estimator,
    max_iterations: int,
    tolerance: float,
) -> Climb:
    """The climb for settled options."""
    radius = spatial_bandwidth * (2 if kernel == "gaussian" else 1)
    window.checked_size(image, radius, "spatial_bandwidth")
    return climb(
        image, radius, spatial_bandwidth, bandwidths, kernel, estimator, max_iterations, tolerance
    )


def _settle(
    image: Image,
    spatial_bandwidth: float | None,
    range_bandwidth: PerChannel | None,
    kernel: Kernel,
    estimator: Estimator,
    max_iterations: int,
    tolerance: float,
    progress: Progress,
) -> Settings:
    def build(trial: Image, size: float, bandwidths: np.ndarray) -> Stencil:
        return plan(trial, size, bandwidths, kernel, estimator, max_iterations, tolerance).stencil

    size, bandwidth = tune(
        image, build, _CHOICES[kernel], spatial_bandwidth, range_bandwidth, progress
    )
    return {"spatial_bandwidth": size, "range_bandwidth": bandwidth}


@operation(_settle)
def mean_shift(
    image: Pixels,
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
    >>> mean_shift(np.array([[0, 2, 4, 100, 104]]), spatial_bandwidth=2, range_bandwidth=10)
    array([[  2.,   2.,   2., 102., 102.]])
    """
    source = Image.of(image, **layout)
    rest = (kernel, estimator, max_iterations, tolerance)
    chosen = _settle(source, spatial_bandwidth, range_bandwidth, *rest, progress)
    bandwidths = source.per_channel(chosen["range_bandwidth"], "range_bandwidth")
    stencil = plan(source, chosen["spatial_bandwidth"], bandwidths, *rest).stencil
    return apply(stencil, [source], progress)
