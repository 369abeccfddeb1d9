"""Filters on layers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from napari.layers import Image, Layer, Shapes

from .. import compute
from ..compute.engine import sampling
from ..compute.engine.arrays import Array
from ..compute.engine.image import ImageArray
from ..compute.engine.options import Option
from ..compute.engine.options import Options
from . import provenance
from .layer_array import LayerArray
from .layer_array import Part
from .layer_array import Source
from .output_layers import KeepDtype
from .output_layers import image_like
from .output_layers import placement
from .output_layers import restore_dtype
from .regrid import READ
from .regrid import array_on_layer
from .regrid import masked
from .regrid import read
from .regrid import reading
from .regrid import resample_onto
from .regrid import with_channels

Filter = Callable[..., Image]


def on_layers(function: Callable[..., Array]) -> Filter:
    """The console's form of a compute filter."""

    def plain(
        layer: Source, *, keep_dtype: KeepDtype = False, region: Part = None, **options: Any
    ) -> Image:
        return _filtered(made, layer, (), keep_dtype, region, options)

    def weighted(
        layer: Source,
        weights: Annotated[Array, Option("The kernel: an array, or a layer that holds one.")],
        *,
        keep_dtype: KeepDtype = False,
        region: Part = None,
        **options: Any,
    ) -> Image:
        return _filtered(made, layer, (weights,), keep_dtype, region, options)

    own: Any = weighted if "weights" in vars(function)["declared"] else plain
    own.__name__ = own.__qualname__ = function.__name__
    summary = str(function.__doc__).split("\n\nParameters")[0]
    own.__doc__ = f"{summary}\n\nReturns\n-------\nImage\n    A new layer on top of the source."
    made = reading(like=[function, *READ])(own)
    vars(made).update(
        compute=function, settings=lambda *data, **more: _settings(made, *data, **more)
    )
    return made


convolve = on_layers(compute.convolve)
box = on_layers(compute.box)
binomial = on_layers(compute.binomial)
conditional_mean = on_layers(compute.conditional_mean)
bilateral = on_layers(compute.bilateral)
neighborhood = on_layers(compute.neighborhood)
mean_shift = on_layers(compute.mean_shift)


def _arguments(
    view: LayerArray, data: tuple[Any, ...], options: Options
) -> tuple[list[Array], Options]:
    """A compute filter's arguments, with layers turned into arrays."""
    arrays = [LayerArray.of(each).data if isinstance(each, Layer) else each for each in data]
    guide = options.get("guide")
    if guide is not None:
        guide = resample_onto(
            LayerArray.of(guide)
            if isinstance(guide, Layer)
            else array_on_layer(guide, view, "guide"),
            view,
        )
        if guide.ndim > view.layer.ndim and view.channel_axis not in (None, view.layer.ndim):
            guide = guide.mean(axis=-1)  # compute takes one axis of channels
        options = options | {"guide": guide}
    return [view.data, *arrays], options | view.layout


def _settled(
    function: Filter, view: LayerArray, data: tuple[Any, ...], options: Options
) -> Options:
    arrays, given = _arguments(view, data, options)
    chosen = compute.settings(vars(function)["compute"], *arrays, **given)
    return options | {name: value for name, value in chosen.items() if name != "guide"}


def _filtered(
    function: Filter,
    layer: Image,
    data: tuple[Any, ...],
    keep_dtype: bool,
    region: Any,
    options: Options,
) -> Image:
    options = with_channels(layer, options)
    view, chosen = read(layer, options)
    chosen = _settled(function, view, data, chosen)
    if region is None:
        levels: list[Array] = []
        for level in view.pyramid():
            arrays, given = _arguments(
                masked(level, options.get("mask")) if levels else level, data, chosen
            )
            levels.append(
                restore_dtype(level, vars(function)["compute"](*arrays, **given), keep_dtype)
            )
    else:
        arrays, given = _arguments(view, data, chosen)
        values = compute.filter_part(
            vars(function)["compute"], *arrays, region=view.drop_channel(region), **given
        )
        view = view.cropped(region)
        if view.channel_axis is not None and not view.rgb:
            values = values.take(
                range(values.shape[view.channel_axis])[_span(view, view.channel_axis)],
                view.channel_axis,
            )
        levels = [np.asarray(restore_dtype(view, values, keep_dtype))]

    used = options | chosen | {"keep_dtype": keep_dtype, "region": region}
    metadata = provenance.record(provenance.call(function, layer, *data, **used), used)
    name = function.__name__.replace("_", " ")
    return image_like(view, levels, name, _averages(data), metadata=metadata)


def _span(view: LayerArray, axis: int) -> slice:
    start = round(view.to_layer[axis, -1])
    return slice(start, start + view.shape[axis])


def _averages(data: tuple[Any, ...]) -> bool:
    """Whether the result's values are on the source's scale."""
    return all(
        abs(np.sum(LayerArray.of(x).data if isinstance(x, Layer) else x) - 1) < 0.01 for x in data
    )


def _settings(function: Filter, layer: Image, *data: Any, **options: Any) -> Options:
    view, rest = _read(layer, options)
    return with_channels(layer, options) | _settled(function, view, data, rest)


def _read(layer: Image, options: Options) -> tuple[LayerArray, Options]:
    """For what takes a filter's options, but makes no image."""
    own = {k: x for k, x in options.items() if k not in ("keep_dtype", "region")}
    return read(layer, with_channels(layer, own))


def explain(
    function: Filter, layer: Image, *data: Any, position: Any, **options: Any
) -> compute.Explanation:
    """A filter's weights at one pixel, and the density that it moves the pixel in.

    `position` has an index for each axis of the layer. The other arguments are the filter's. Values
    are those of the channel at that position, or for RGB, the mean of the three.
    """
    view, rest = _read(layer, options)
    arrays, given = _arguments(view, data, rest)
    if view.channel_axis is not None and not view.rgb:
        given["channel"] = _span(view.cropped(position), view.channel_axis).start
    return compute.explain(
        vars(function)["compute"], *arrays, position=view.drop_channel(position), **given
    )


def mean_shift_paths(layer: Image, *, region: Any, **options: Any) -> Shapes:
    """The paths on which `mean_shift` moves the pixels of a region, as a Shapes layer.

    `region` has an index or a slice for each axis of the layer. Pixels that stay put have no path.
    """
    view, rest = _read(layer, options)
    arrays, given = _arguments(view, (), rest)
    paths = compute.mean_shift_paths(*arrays, region=view.drop_channel(region), **given)
    if view.channel_axis is not None and not view.rgb:
        channel = _span(view.cropped(region), view.channel_axis).start
        paths = [np.insert(path, view.channel_axis, channel, axis=1) for path in paths]
    paths = [path for path in paths if len(path) > 1]
    for axis in view.spatial_axes[:-2]:  # a shape shows only if it lies within one plane
        for path in paths:
            path[:, axis] = path[0, axis]
    text = provenance.call("mean_shift_paths", layer, region=region, **options)
    return Shapes(
        paths,
        ndim=layer.ndim,
        shape_type="path",
        edge_color="yellow",
        edge_width=0.12,
        name=f"{layer.name} paths",
        metadata=provenance.record(text, options),
        **placement(view),
    )


def residual(layer: Image, result: Image) -> Image:
    """What a filter removed: the source less its result. It should show no structure."""
    grids, source = LayerArray.of(result).levels(), LayerArray.of(layer)
    levels = []
    for grid in grids:
        dtype = np.result_type(grid.data.dtype, np.float32)
        with np.errstate(invalid="ignore"):
            difference = resample_onto(source, grid, "nearest").astype(dtype) - grid.data
            levels.append(difference.mean(axis=-1) if grid.rgb else difference)
    # The dimmest channel sets the contrast: structure shows in a saturated one, not in a flat one.
    channels = result.metadata.get(provenance.KEY, {}).get("options", {}).get("channel_axis")
    view = LayerArray.of(result, channel_axis=channels)
    pixels = ImageArray.of(
        levels[0], channel_axis=None if view.rgb else view.channel_axis, stack_axes=view.stack_axes
    )
    size = float(sampling.robust_range(*sampling.sample_tiles([pixels], 4)).min())
    return image_like(
        replace(grids[0], channel_axis=None),
        levels,
        "residual",
        same_values=False,
        contrast_limits=(-size / 2, size / 2),
        metadata=provenance.record(provenance.call("residual", layer, result), {}),
    )
