"""Looking inside a filter on a layer: its weights, mean shift's paths, and what it removed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from napari.layers import Image, Shapes

from .. import compute
from ..compute.engine.blocks import normalize_region
from ..compute.engine.operation import operation_of
from ..compute.engine.options import Option
from ..compute.engine.sampling import robust_range, sample_tiles
from .layer_array import LayerArray
from .operation import compute_options, layer_operation
from .output_layers import image_like
from .readers import ChannelAxis, ImageLayer, read_channels
from .regrid import channel_mean, resample_onto

_PATH_WIDTH = 0.12
# The residual's contrast limits come from a sample of this many tiles.
_RESIDUAL_TILES = 4


@layer_operation()
def explain(
    function: Annotated[Callable[..., Any], Option("A filter, such as `kde.bilateral`.")],
    layer: ImageLayer,
    *data: Annotated[Any, Option("The filter's weights, if it takes any.")],
    position: Annotated[Sequence[Any], Option("The pixel: an index for each axis of the layer.")],
    **options: Annotated[Any, Option("The filter's options.")],
) -> compute.Explanation:
    """A filter's weights at one pixel, and the density of the values around it.

    The values are those of the channel at that position, or for RGB the mean of the three colours.
    """
    operation = operation_of(function)
    target = operation.forwards
    if target is None or target.plan is None:
        raise TypeError(f"explain needs a filter of layers, such as kde.box, not {function!r}.")
    inputs, resolved = operation.prepare(operation.bind(layer, *data, **options))
    (source,) = inputs.values()
    return compute.explain(
        target,
        source.image,
        position=source.drop_channel(position),
        channel=_first_channel(source, position),
        **compute_options(target, source, resolved),
    )


@layer_operation(read_channels, forwards=compute.mean_shift)
def mean_shift_paths(
    layer: LayerArray,
    *,
    region: Annotated[Sequence[Any], Option("An index or a slice for each axis of the layer.")],
    **options: Any,
) -> Shapes:
    """The paths along which `mean_shift` moves the pixels of a region.

    Returns
    -------
    Shapes
        One path for each pixel that moves.
    """
    channel = _first_channel(layer, region)
    paths = compute.mean_shift_paths(layer.image, region=layer.drop_channel(region), **options)
    paths = [path for path in paths if len(path) > 1]
    if channel is not None and layer.channel_axis is not None:
        paths = [np.insert(path, layer.channel_axis, channel, axis=1) for path in paths]
    for axis in layer.spatial_axes[:-2]:  # napari shows a shape only if it lies within one plane
        for path in paths:
            path[:, axis] = path[0, axis]
    return Shapes(
        paths,
        ndim=layer.layer.ndim,
        shape_type="path",
        edge_color="yellow",
        edge_width=_PATH_WIDTH,
        name=f"{layer.layer.name} paths",
        **layer.geometry,
    )


def _first_channel(source: LayerArray, region: Sequence[Any]) -> int | None:
    """Where a region starts along the layer's channel axis, if it has one."""
    slices = normalize_region(region, source.shape)
    axis = source.layer_channel_axis
    return None if axis is None else slices[axis].start


@layer_operation()
def residual(
    layer: ImageLayer,
    result: Annotated[Image, Option("What a filter made of it.")],
    *,
    channel_axis: ChannelAxis = None,
) -> Image:
    """What a filter removed: the source minus the result. It should show no structure.

    Returns
    -------
    Image
        The difference, or for RGB its mean over the colours.
    """
    source = LayerArray.of(layer)
    filtered = read_channels(result, channel_axis=channel_axis)
    levels = []
    for level in LayerArray.of(result).levels():
        dtype = np.result_type(level.data.dtype, np.float32)
        with np.errstate(invalid="ignore"):
            difference = resample_onto(source, level, "nearest").astype(dtype) - level.data
            levels.append(channel_mean(difference, level.channel_axis))
    grey = replace(filtered, data=levels[0], channel_axis=filtered.layer_channel_axis, alpha=None)
    # The dimmest channel sets the contrast: structure shows in a saturated one, not in a flat one.
    width = float(robust_range(*sample_tiles([grey.as_image()], _RESIDUAL_TILES)).min())
    return image_like(
        grey, levels, "residual", same_scale=False, contrast_limits=(-width / 2, width / 2)
    )
