"""Ways to judge a registration: an overlay, a checkerboard, and joint densities."""

import contextlib
from typing import Annotated, Any, TypeAlias

import dask.array as da
import numpy as np
from napari.layers import Image
from napari.utils import Colormap

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.options import Option
from ..compute.engine.progress import Progress, cancel_only
from ..compute.engine.sampling import background_value, sample_tiles
from .densities import joint_density
from .layer_array import MAX_EAGER_PIXELS, LayerArray, level_geometry
from .multiscale import source_levels
from .operation import layer_operation
from .output_layers import image_like
from .regrid import channel_mean, resample_onto

_Fixed: TypeAlias = Annotated[Image, Option("The fixed layer.")]
_Placed: TypeAlias = Annotated[Image, Option("The moving layer, once it is registered.")]

# Joint densities are compared on the middle plane, within a central square of this side.
_COMPARED_SIDE = 1024
_COMPARED_BINS = 64
# An image is bright-field if its background is above this fraction of its contrast limits' range.
_BRIGHT_BACKGROUND = 0.75
# Pixels darker than its background by this fraction are stained. Their median is shown at the
# inverse of this of the full brightness.
_MIN_STAIN = 0.05
_STAIN_HEADROOM = 2.2
_TINTS = {"green": (0, 1, 0), "magenta": (1, 0, 1)}


@layer_operation()
def overlay(fixed: _Fixed, placed: _Placed) -> tuple[Image, Image]:
    """New layers that show the two in green and magenta, so that they are grey where they agree.

    A bright-field image is shown inverted, so that the specimen is lit and the glass is dark.
    """
    return _tinted(fixed, "green", "translucent_no_depth"), _tinted(placed, "magenta", "additive")


def _tinted(layer: Image, color: str, blending: str) -> Image:
    array = LayerArray.of(layer)
    if array.rgb:
        levels = source_levels(array.chunked(MAX_EAGER_PIXELS))
        values = [channel_mean(level.values, level.channel_axis) for level in levels]
    else:
        values = [level.data for level in array.levels()]
    low, high = layer.contrast_limits
    image = array.levels()[-1].as_image()
    background = float(background_value(image).mean())
    colormap: Colormap | str = color
    if background > low + _BRIGHT_BACKGROUND * (high - low):
        colormap = Colormap([_TINTS[color], (0, 0, 0)], name=f"{color} to black")
        # A pale stain gets as much light as a strong one, so that the two can make grey.
        brightness = sample_tiles([image])[0].mean(axis=1)
        stained = brightness[brightness < background - _MIN_STAIN * (high - low)]
        if stained.size:
            low = background - _STAIN_HEADROOM * (background - float(np.median(stained)))
            high = background
    appearance: dict[str, Any] = {
        "colormap": colormap,
        "blending": blending,
        "opacity": 1.0,
        "rgb": False,
    }
    return image_like(array, values, f"({color})", True, contrast_limits=(low, high), **appearance)


@layer_operation()
def checkerboard(
    fixed: _Fixed,
    placed: _Placed,
    *,
    squares: Annotated[int, Option("The number of squares along the longer side.", at_least=1)] = 8,
) -> Image:
    """The two layers in alternate squares, each within its contrast limits.

    Where they are registered, edges run on from one square into the next.
    """
    array = LayerArray.of(fixed)
    levels = []
    for grid in source_levels(array.chunked(MAX_EAGER_PIXELS)):
        first = _normalized(fixed, grid.values)
        second = _normalized(placed, resample_onto(LayerArray.of(placed), grid))
        side = max(grid.shape[-2:]) / squares
        arange = da.arange if grid.lazy else np.arange
        odd_rows, odd_columns = (arange(length) // side % 2 == 1 for length in grid.shape[-2:])
        levels.append(
            np.where((odd_rows[:, None] ^ odd_columns) & ~np.isnan(second), second, first)
        )
    return image_like(
        array, levels, "checkerboard", same_scale=False, rgb=False, contrast_limits=(0, 1)
    )


def _normalized(layer: Image, values: Array) -> Array:
    """The brightness, from 0 to 1 between the layer's contrast limits."""
    low, high = map(np.float32, layer.contrast_limits)
    return np.clip((channel_mean(values, -1 if layer.rgb else None) - low) / (high - low), 0, 1)


@layer_operation()
def compare_densities(
    fixed: _Fixed,
    moving: Annotated[Image, Option("The moving layer, as it was.")],
    placed: _Placed,
    *,
    progress: Progress = None,
) -> dict[str, compute.JointDensity]:
    """The joint densities with the fixed layer before and after registration, on the same bins.

    A good registration sharpens the density. Both are of the centre of the middle plane.

    Returns
    -------
    dict
        The densities "before" and "after". One is left out if its layers do not overlap there.
    """
    (*stack, height, width), _ = level_geometry(fixed, None)
    starts = [max(length - _COMPARED_SIDE, 0) // 2 for length in (height, width)]
    region = [*(n // 2 for n in stack), *(slice(k, k + _COMPARED_SIDE) for k in starts)]
    densities: dict[str, compute.JointDensity] = {}
    for name, layer in (("after", placed), ("before", moving)):
        with contextlib.suppress(ValueError):
            densities[name] = joint_density(
                fixed,
                layer,
                bins=_COMPARED_BINS,
                range=densities["after"].settings["range"] if densities else None,
                region=region,
                progress=cancel_only(progress),
            )
    return dict(reversed(densities.items()))
