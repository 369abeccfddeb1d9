"""New layers that overlay their source."""

import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias, TypeVar

import dask.array as da
import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils import resize_dask_cache

from ..compute.engine.arrays import Array, reads_a_store
from ..compute.engine.options import Option, Options
from ..compute.engine.progress import Progress
from ..compute.engine.rounding import rounded_to
from .checksums import begin_checksum
from .layer_array import LayerArray
from .switching import switch_interval

L = TypeVar("L", bound=Layer)

KeepDtype: TypeAlias = Annotated[
    bool,
    Option(
        "Round and clip the result to the layer's own data type. 8-bit RGB layers keep theirs "
        "anyway, unless the result would not fit in it.",
        advanced=True,
    ),
]

_APPEARANCE = ("colormap", "contrast_limits", "gamma", "blending", "opacity", "rendering")
# Between blocks, the other threads wait this long for one that is making a layer.
_SWITCH_SECONDS = 5e-5


def new_layer(kind: type[Layer], levels: Sequence[Array], **arguments: Any) -> Layer:
    """An Image or Labels layer, which is multiscale if there are several levels."""
    if isinstance(levels[0], da.Array):
        _forget_cached_chunks()
        # napari caches no chunk of a store, which may be edited. Nor must it cache their results.
        arguments["cache"] = not reads_a_store(levels[0])
    begin_checksum(levels[0])  # napari takes milliseconds to make a layer, on one core
    multiscale = len(levels) > 1
    data = list(levels) if multiscale else levels[0]
    arguments["multiscale"] = multiscale
    if kind is Image:
        return Image(data, **arguments)
    # While they are built, visible labels would be sliced and get their thumbnail twice.
    labels = kind(data, **arguments | {"visible": False})
    labels.visible = arguments.get("visible", True)
    return labels


def made_while_computing(
    compute: Callable[[Progress], Sequence[Array]],
    make: Callable[..., L],
    shape: Sequence[int],
    progress: Progress,
) -> L:
    """`make(compute(progress))`, for a layer that takes nothing from its values, such as contrast.

    napari takes as long to make a layer as a quick filter takes to run. So once blocks are under
    way, this thread makes a hidden layer of blanks, which later gets the values. They must have
    this `shape`. `make` takes the levels and `visible`.
    """
    early: list[L] = []

    def report(fraction: float) -> None:
        if progress:
            progress(fraction)
        if not early:
            with switch_interval(_SWITCH_SECONDS):
                early.append(make([np.broadcast_to(np.uint8(0), shape)], visible=False))

    levels = compute(report)
    if not early or len(levels) > 1 or not isinstance(levels[0], np.ndarray):
        return make(levels, visible=True)
    (layer,) = early
    begin_checksum(levels[0])
    layer.data = levels[0]
    layer.visible = True
    return layer


def _forget_cached_chunks() -> None:
    """Empty napari's cache, so that a new lazy layer shows its files as they are now.

    napari caches dask's chunks by name, and `da.from_zarr` names them by their path alone.
    """
    callback = resize_dask_cache()
    # Swapped in one step, since the viewer may be using it on another thread.
    callback.cache = type(callback.cache)(callback.cache.available_bytes)


def image_like(
    source: LayerArray,
    levels: Sequence[Array],
    suffix: str,
    same_scale: bool = True,
    geometry: Options | None = None,
    **more: Any,
) -> Image:
    """An Image on the source's grid, or with that `geometry`.

    With values on the `same_scale`, it looks like the source.
    """
    layer = source.layer
    inherits = same_scale and isinstance(layer, Image)
    arguments = (geometry or source.geometry) | {
        "rgb": source.rgb,
        "name": f"{layer.name} {suffix}",
    }
    if inherits:
        arguments |= {name: getattr(layer, name) for name in _APPEARANCE}
    image = new_layer(Image, levels, **arguments | more)
    if inherits and "contrast_limits" not in more:
        image.contrast_limits_range = layer.contrast_limits_range
    return image


def labels_like(source: LayerArray, levels: Sequence[Array], suffix: str, **more: Any) -> Labels:
    """Labels on the source's grid, from arrays that lack its channel axis."""
    return without_channels(Labels, source, levels, suffix, **more)


def without_channels(
    kind: type[Layer], source: LayerArray, levels: Sequence[Array], suffix: str, **more: Any
) -> Layer:
    """An Image or Labels layer on the source's grid, from arrays that lack its channel axis."""
    arguments = source.geometry
    axis = source.layer_channel_axis
    if axis == 0:
        arguments = _without_first_axis(arguments)
    elif axis is not None:
        # napari lines layers up by their last axes, so a later channel axis has to stay.
        levels = [np.repeat(np.expand_dims(x, axis), source.shape[axis], axis) for x in levels]
    return new_layer(kind, levels, **arguments | {"name": f"{source.layer.name} {suffix}"} | more)


def _without_first_axis(geometry: Options) -> Options:
    reduced = {name: x[1:, 1:] if np.ndim(x) == 2 else x[1:] for name, x in geometry.items()}
    # The shear lists an upper triangle row by row.
    return reduced | {"shear": geometry["shear"][len(reduced["scale"]) :]}


def is_8_bit_rgb(source: LayerArray) -> bool:
    """Whether results keep the dtype unasked where they fit, so that they show and save as RGB."""
    return source.rgb and source.data.dtype == np.uint8


def restore_dtype(source: LayerArray, values: Array) -> Array:
    """Compute's floats, rounded and clipped to the source's dtype."""
    dtype = source.dtype
    if isinstance(values, da.Array):
        return values.map_blocks(functools.partial(rounded_to, dtype=dtype), dtype=dtype)
    return rounded_to(values, dtype)


def with_alpha(source: LayerArray, colors: Array) -> Array:
    """The colours followed by the source's alpha channel, if it has one."""
    if source.alpha is None:
        return colors
    return np.concatenate([colors, source.alpha.astype(colors.dtype)], axis=-1)
