"""Looking inside a filter: a part of its result, its weights at a pixel, and mean shift's paths."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..engine.blocks import block_at, normalize_region, region_shape
from ..engine.image import ImageArray, Layout, Region, brightness
from ..engine.mapping import map_region
from ..engine.padding import pad_block
from ..engine.settings import planned, settings
from .mean_shift import mean_shift, plan_mean_shift

MOST_PATHS = 10_000


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why a filter gives a pixel its value."""

    weights: np.ndarray  # over the spatial axes
    window: np.ndarray  # the image under them
    centre: tuple[int, ...]  # the pixel, in those two
    values: np.ndarray  # at which the density is given
    density: np.ndarray  # of the values around the pixel, weighted by distance alone
    modes: np.ndarray
    before: float
    after: float


def filter_part(
    function: Callable[..., Any], *data: Any, region: Sequence[Any], **options: Any
) -> np.ndarray:
    """Part of a filter's result, for which only that part and its surroundings are read.

    `region` has an index or a slice for each axis but the channels', and no axis is dropped. The
    other arguments are the filter's, and automatic options are those of the whole image.
    """
    image, stencil = planned(function, *data, **options)
    return map_region(stencil, image, *_parts(image, region), options.get("progress"))


def explain(
    function: Callable[..., Any],
    *data: Any,
    position: Sequence[int],
    channel: int | None = None,
    **options: Any,
) -> Explanation:
    """A filter's weights at one pixel, and the density that it moves the pixel in.

    `position` has an index for each axis but the channels'. The other arguments are the filter's.
    Values are those of one `channel`, or else the mean of all. Mean shift's weights are those
    around the mode, and the isocontour estimator's are shown as those of the pixels.

    Examples
    --------
    >>> from napari_kde import compute
    >>> step = np.array([[0, 0, 0, 9, 9]])
    >>> explain(compute.conditional_mean, step, position=(0, 2), radius=1, threshold=5).weights
    array([[0.5, 0.5, 0. ]])
    """
    options |= settings(function, *data, **options)
    image, stencil = planned(function, *data, **options)
    planes, core = _parts(image, position)
    if channel is not None and channel not in range(image.channels):
        raise ValueError(f"channel is {channel!r}, and the image has {image.channels}.")
    shown = slice(None) if channel is None else slice(channel, channel + 1)
    block, plane = block_at(image, core, stencil.halo), tuple(span.start for span in planes)
    values = [each.read(plane, block.outer) for each in (image, *stencil.guides)]
    assert stencil.weigh is not None
    weights, spatial = (
        stencil.weigh(block, *x) for x in (values, [np.zeros_like(v) for v in values])
    )
    with np.errstate(invalid="ignore"):
        window = brightness(values[0][shown])

    used = np.vstack([np.argwhere((weights != 0) | (spatial != 0)), block.margin])
    box = tuple(map(slice, used.min(axis=0), used.max(axis=0) + 1))
    counts = np.isfinite(window) & (spatial != 0)
    tonal = (
        options[k] for k, x in vars(function)["declared"].items() if x.option.unit == "intensity"
    )
    widths = image.per_channel(math.inf if stencil.guides else next(tonal, math.inf), "bandwidth")
    width, after = float(widths[shown].mean()), map_region(stencil, image, planes, core, None)
    levels, density = _density(window[counts].astype(float), np.abs(spatial[counts]), width)
    flat = (0,) * (3 - image.ndim)
    return Explanation(
        weights[box][flat],
        window[box][flat],
        tuple((block.margin - used.min(axis=0))[3 - image.ndim :].tolist()),
        levels,
        density,
        levels[scipy.signal.find_peaks(density, prominence=0.02 * density.max())[0]],
        float(window[block.margin]),
        float(after.ravel()[shown].mean()),
    )


def mean_shift_paths(image: Any, *, region: Sequence[Any], **options: Any) -> list[np.ndarray]:
    """Where `mean_shift` takes each pixel of a region: the positions after each step, as rows.

    `region` has an index or a slice for each axis but the channels', and so have the positions.
    """
    options |= settings(mean_shift, image, **options)
    layout: Any = {name: options.get(name) for name in Layout.__annotations__}
    source = ImageArray.of(image, **layout)
    planes, core = _parts(source, region)
    if (count := math.prod(region_shape((*planes, *core)))) > MOST_PATHS:
        raise ValueError(f"region has {count:,} pixels, and the limit for paths is {MOST_PATHS:,}.")
    climb = plan_mean_shift(source, options)
    block = block_at(source, core, climb.halo)
    starts = np.indices(block.shape).reshape(3, -1).T + [span.start for span in core]
    order, paths = np.argsort(source.stack_axes + source.spatial_axes), []
    for plane in itertools.product(*(range(span.start, span.stop) for span in planes)):
        swarms = climb.swarms(
            pad_block(source.read(plane, block.outer), block.geometry, climb.units)
        )
        for path in np.stack([starts + swarm.positions for swarm in swarms], axis=1):
            path = path[np.r_[True, np.diff(path, axis=0).any(axis=1)], 3 - source.ndim :]
            paths.append(np.c_[np.tile(plane, (len(path), 1)), path][:, order])
    return paths


def _parts(image: ImageArray, region: Sequence[Any]) -> tuple[list[slice], Region]:
    """A region as its planes and its (z, y, x)."""
    bare = image.without_channels()
    given = normalize_region(region, bare.data.shape)
    z, y, x = [slice(0, 1)] * (3 - bare.ndim) + [given[axis] for axis in bare.spatial_axes]
    return [given[axis] for axis in bare.stack_axes], (z, y, x)


def _density(
    values: np.ndarray, weights: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian kernel density, as wide as half the filter's bandwidth if it has one."""
    if not values.size:
        return np.zeros(1), np.zeros(1)
    width = bandwidth / 2 if math.isfinite(bandwidth) else np.ptp(values) / 8 or 1.0
    levels = np.linspace(values.min() - 3 * width, values.max() + 3 * width, 256)
    density = np.array([np.exp(-0.5 * ((x - values) / width) ** 2) @ weights for x in levels])
    return levels, density / (weights.sum() * width * math.sqrt(2 * math.pi))
