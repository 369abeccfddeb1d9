"""The bilateral filter."""

import math
from dataclasses import replace
from typing import Annotated

import numpy as np

from ..common.window import Window
from ..engine.arrays import ArrayLike, as_array
from ..engine.execute import Stencil
from ..engine.image import ImageArray
from ..engine.operation import image_filter
from ..engine.options import AUTO, Option, Options, PerChannel
from ..engine.progress import Progress
from .sure import Choices, tune
from .weighted_mean import Weights, weighted_mean

_CHOICES = Choices(
    "sigma_spatial",
    "sigma_range",
    sizes=(0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0),
    size=1.5,
    factor=2.4,
)


def _guide(image: ImageArray, guide: ArrayLike | None) -> ImageArray | None:
    """A guide has the image's shape, with any number of channels or none."""
    if guide is None:
        return None
    guide = as_array(guide, "guide")
    grid = np.delete(image.data.shape, [] if image.channel_axis is None else image.channel_axis)
    channel = None if guide.ndim == len(grid) else image.channel_axis
    channel = len(grid) if channel is None and guide.ndim > len(grid) else channel
    axes = [k for k in range(guide.ndim) if k != channel]
    if [guide.shape[k] for k in axes] != grid.tolist():
        raise ValueError(
            f"guide has shape {guide.shape}; apart from channels it must have the image's, "
            f"{tuple(grid.tolist())}."
        )
    own = [k for k in range(image.data.ndim) if k != image.channel_axis]
    stack = tuple(axes[own.index(k)] for k in image.stack_axes)
    return replace(image, data=guide, channel_axis=channel, stack_axes=stack, mask=None)


def _resolve_defaults(image: ImageArray, options: Options, progress: Progress) -> Options:
    guide = _guide(image, options["guide"])
    tuned = tune(bilateral, image, options, _CHOICES, progress, guide)
    sigma_spatial = (options | tuned)["sigma_spatial"]
    return tuned | {"radius": options["radius"] or float(math.ceil(2 * sigma_spatial))}


@image_filter(_resolve_defaults)
def bilateral(
    image: ImageArray,
    *,
    sigma_spatial: Annotated[
        float,
        Option("How far the smoothing reaches: a Gaussian's width.", above=0, unit="pixels"),
    ] = AUTO,
    sigma_range: Annotated[
        PerChannel,
        Option("Differences well above this are edges, and are kept.", above=0, unit="intensity"),
    ] = AUTO,
    radius: Annotated[
        float | None,
        Option(
            "Where the window ends. Automatically twice sigma_spatial, rounded up.",
            above=0,
            unit="pixels",
            advanced=True,
        ),
    ] = None,
    guide: Annotated[
        ArrayLike | None,
        Option(
            "An image on the same grid whose edges are kept instead. sigma_range is then in its "
            "units.",
            role="image",
            advanced=True,
        ),
    ] = None,
) -> Stencil:
    """Smooth noise and keep edges: average nearby pixels, weighted by nearness and by likeness.

    A pixel at distance d, whose value differs by Δ over all channels, weighs
    exp(−d²/2σs²) · exp(−Δ²/2σr²). After Tomasi and Manduchi (1998).

    Returns
    -------
    array
        The image in its own units, as float32, or float64 where that cannot hold the input.

    Examples
    --------
    >>> step = np.array([[0, 2, 0, 100, 102, 100]])
    >>> bilateral(step, sigma_spatial=1, sigma_range=10).round()
    array([[  1.,   1.,   1., 101., 101., 101.]])
    """
    automatic = math.ceil(2 * sigma_spatial)
    radius = radius or automatic
    window = Window.of(image, radius, "sigma_spatial" if radius == automatic else "radius")
    guide_image = _guide(image, guide)
    bandwidths = (guide_image or image).per_channel(sigma_range, "sigma_range")
    return weighted_mean(Weights(window, bandwidths, "gaussian", sigma_spatial), image, guide_image)
