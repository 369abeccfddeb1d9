"""Filters on layers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.layers import Image

from .. import compute
from ..compute.common.noise import noise_by_plane
from ..compute.engine.arrays import Array
from ..compute.engine.blocks import normalize_region
from ..compute.engine.docstrings import join_docstring, split_docstring
from ..compute.engine.execute import Stencil, map_blocks
from ..compute.engine.image import as_option
from ..compute.engine.operation import operation_of
from ..compute.engine.options import Options
from ..compute.engine.progress import Progress
from ..compute.engine.rounding import rounded_to
from .layer_array import LayerArray
from .multiscale import source_levels
from .operation import compute_options, layer_operation
from .output_layers import KeepDtype, image_like, is_8_bit_rgb, made_while_computing, with_alpha
from .readers import LayerRegion, read_channels

SOURCE_NOISE_KEY = "source_noise"
"""In a denoised layer's metadata: the standard deviation of each channel's former noise."""

# Weights that sum to 1 within this tolerance leave 8-bit values in range, once they are rounded.
_GAIN_TOLERANCE = 0.001
# Within this one, the source's contrast limits still suit the result.
_CONTRAST_TOLERANCE = 0.01


def layer_filter(
    function: Callable[..., Array], metadata: Callable[[LayerArray], Options] = lambda _: {}
) -> Callable[..., Image]:
    """The console's form of a compute filter. `metadata` gives the result's, from the source."""
    name = function.__name__

    def body(
        layer: LayerArray,
        *,
        keep_dtype: KeepDtype = False,
        region: LayerRegion = None,
        progress: Progress = None,
        **options: Any,
    ) -> Image:
        def plan(source: LayerArray, arguments: Options) -> Stencil:
            return operation_of(function).stencil(arguments | {"image": source.image})

        arguments = compute_options(function, layer, options)
        stencil = plan(layer, arguments)
        negative, positive = stencil.weight_sums
        notes = metadata(layer)
        fits = negative == 0 and positive <= 1 + _GAIN_TOLERANCE
        dtype = layer.dtype if keep_dtype or (is_8_bit_rgb(layer) and fits) else layer.image.dtype

        same_scale = abs(negative + positive - 1) < _CONTRAST_TOLERANCE
        contrast: Options = {} if same_scale else {"contrast_limits": None}

        def make(source: LayerArray, levels: Sequence[Array], visible: bool = True) -> Image:
            suffix = name.replace("_", " ")
            return image_like(source, levels, suffix, metadata=notes, visible=visible, **contrast)

        def filtered(progress: Progress) -> list[Array]:
            levels = []
            for level in source_levels(layer):
                own = (
                    stencil
                    if level is layer
                    else plan(level, compute_options(function, level, options))
                )
                levels.append(with_alpha(level, map_blocks(own, level.image, progress, dtype)))
            return levels

        if region is not None:
            part = _filter_region(function, layer, region, arguments | {"progress": progress})
            cropped = layer.cropped(region)
            return make(cropped, [np.asarray(with_alpha(cropped, rounded_to(part, dtype)))])
        if same_scale and isinstance(layer.layer, Image):
            shape = layer.result_shape(layer.spatial_shape)
            return made_while_computing(filtered, functools.partial(make, layer), shape, progress)
        return make(layer, filtered(progress))

    summary, sections = split_docstring(function.__doc__)
    del sections["Parameters"]
    sections["Returns"] = "Image\n    A new layer that overlays the source."
    data = "".join(f", {each}" for each in _positional_names(function)[1:])
    sections["Examples"] = f">>> viewer.add_layer(kde.{name}(layer{data}))  # doctest: +SKIP"
    body.__doc__ = join_docstring(summary, sections)
    body.__name__ = body.__qualname__ = name
    return layer_operation(read_channels, forwards=function)(body)


@layer_operation(read_channels)
def estimate_noise(layer: LayerArray) -> compute.NoiseModel:
    """Measure a layer's noise: its variance at each brightness, its correlation, and banding.

    Returns
    -------
    NoiseModel
        `.channels` has the figures for each channel, and `print` describes it in a line.

    Examples
    --------
    >>> print(kde.estimate_noise(layer))  # doctest: +SKIP
    noise of σ = 25, rising with brightness
    """
    return compute.estimate_noise(layer.image)


def _source_noise(layer: LayerArray) -> Options:
    """For each channel, that of its quietest plane."""
    levels = [x.white_equivalent for x in noise_by_plane(layer.image).flat if x.noisy]
    return {SOURCE_NOISE_KEY: as_option(np.min(levels, axis=0))} if levels else {}


def _positional_names(function: Callable[..., Any]) -> list[str]:
    return [name for name, x in operation_of(function).parameters.items() if not x.keyword_only]


def _filter_region(
    function: Callable[..., Array], source: LayerArray, region: Any, arguments: Options
) -> np.ndarray:
    """Part of the result. All channels are filtered together, whichever the region asks for."""
    slices = normalize_region(region, source.shape)
    part = compute.filter_part(
        function, source.image, region=source.drop_channel(slices), **arguments
    )
    axis = source.layer_channel_axis
    return part if axis is None else part[(slice(None),) * axis + (slices[axis],)]


denoise = layer_filter(compute.denoise, _source_noise)
convolve = layer_filter(compute.convolve)
box = layer_filter(compute.box)
binomial = layer_filter(compute.binomial)
conditional_mean = layer_filter(compute.conditional_mean)
bilateral = layer_filter(compute.bilateral)
neighborhood = layer_filter(compute.neighborhood)
mean_shift = layer_filter(compute.mean_shift)
