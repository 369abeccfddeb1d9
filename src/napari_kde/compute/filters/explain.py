"""Looking inside a filter: a part of its result, its weights at a pixel, and mean shift's paths."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np
import scipy

from ..common.mode_seeking import plan_mean_shift
from ..engine.blocks import block_at, normalize_region, region_shape
from ..engine.execute import map_region
from ..engine.image import ImageArray, Region, brightness
from ..engine.operation import image_operation, operation, operation_of
from ..engine.options import Option, Options
from ..engine.padding import pad_block
from .mean_shift import mean_shift

MAX_PATHS = 10_000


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


_Filter: TypeAlias = Annotated[Callable[..., Any], Option("A filter, such as `compute.bilateral`.")]
_Data: TypeAlias = Annotated[Any, Option("The filter's image, and its weights if it takes any.")]
_Options: TypeAlias = Annotated[Any, Option("The filter's options.")]
_Region: TypeAlias = Annotated[
    Sequence[Any], Option("An index or a slice for each axis but the channel axis.")
]


def _prepared(function: Callable[..., Any], data: Sequence[Any], options: Options) -> Options:
    """A filter's arguments, with the image read and the automatic options filled in."""
    target = operation_of(function)
    if target.plan is None:
        raise TypeError(f"{target.name} is not a filter of napari_kde.compute.")
    inputs, others = target.prepare(target.bind(*data, **options))
    return inputs | others


@operation
def filter_part(
    function: _Filter, *data: _Data, region: _Region, **options: _Options
) -> np.ndarray:
    """Part of a filter's result, for which only that part and its surroundings are read.

    `region` has an index or a slice for each axis but the channels', and no axis is dropped. The
    other arguments are the filter's, and automatic options are those of the whole image.
    """
    arguments = _prepared(function, data, options)
    image = arguments["image"]
    stencil = operation_of(function).stencil(arguments)
    return map_region(stencil, image, *_parts(image, region), arguments["progress"])


@operation
def explain(
    function: _Filter,
    *data: _Data,
    position: Annotated[Sequence[int], Option("An index for each axis but the channel axis.")],
    channel: Annotated[
        int | None, Option("The channel whose values to show. Default: the mean of all.")
    ] = None,
    **options: _Options,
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
    options = _prepared(function, data, options)
    image = options["image"]
    stencil = operation_of(function).stencil(options)
    planes, core = _parts(image, position)
    if channel is not None and channel not in range(image.channels):
        raise ValueError(f"channel is {channel!r}, and the image has {image.channels}.")
    shown = slice(None) if channel is None else slice(channel, channel + 1)
    block, plane = block_at(image, core, stencil.tiling.halo), tuple(span.start for span in planes)
    values = [each.read(plane, block.outer) for each in (image, *stencil.guides)]
    weights, spatial = (
        stencil.weigh(block, *x) for x in (values, [np.zeros_like(v) for v in values])
    )
    with np.errstate(invalid="ignore"):
        window = brightness(values[0][shown])

    used = np.vstack([np.argwhere((weights != 0) | (spatial != 0)), block.margin])
    box = tuple(map(slice, used.min(axis=0), used.max(axis=0) + 1))
    valid = np.isfinite(window) & (spatial != 0)
    range_bandwidths = (
        options[k]
        for k, x in operation_of(function).options.items()
        if x.option.unit == "intensity"
    )
    widths = image.per_channel(
        math.inf if stencil.guides else next(range_bandwidths, math.inf), "bandwidth"
    )
    width, after = float(widths[shown].mean()), map_region(stencil, image, planes, core, None)
    levels, density = _density(window[valid].astype(float), np.abs(spatial[valid]), width)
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


@image_operation(forwards=mean_shift)
def mean_shift_paths(image: ImageArray, *, region: _Region, **options: Any) -> list[np.ndarray]:
    """Where `mean_shift` takes each pixel of a region: the positions after each step, as rows.

    `region` has an index or a slice for each axis but the channels', and so have the positions.
    """
    source = image
    planes, core = _parts(source, region)
    if (count := math.prod(region_shape((*planes, *core)))) > MAX_PATHS:
        raise ValueError(f"region has {count:,} pixels, and the limit for paths is {MAX_PATHS:,}.")
    plan = plan_mean_shift(source, **options)
    block = block_at(source, core, plan.halo)
    starts = np.indices(block.shape).reshape(3, -1).T + [span.start for span in core]
    order, paths = np.argsort(source.stack_axes + source.spatial_axes), []
    for plane in itertools.product(*(range(span.start, span.stop) for span in planes)):
        trajectory = plan.trajectory(
            pad_block(source.read(plane, block.outer), block.geometry, plan.normalization)
        )
        for path in np.stack([starts + points.positions for points in trajectory], axis=1):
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
