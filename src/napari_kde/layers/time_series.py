"""A layer as a time series."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image

from ..compute.engine.options import Options
from .layer_array import LayerArray
from .regrid import read
from .regrid import with_channels


def frames_of(view: LayerArray) -> tuple[Any, Options]:
    """The data as (time, space, any channels), and its channel axis and mask."""
    times = [axis for axis in view.stack_axes if view.shape[axis] > 1] or view.stack_axes[:1]
    if len(times) != 1 or times[0] > view.spatial_axes[0]:
        remedy = (
            "name its channel_axis, or pass spatial_ndim=3"
            if len(times) > 1
            else "pass spatial_ndim=2 if its first axis is time"
        )
        raise ValueError(
            f"Layer {view.layer.name!r} needs one axis of time before its spatial ones: {remedy}."
        )
    shape = [view.shape[k] for k in (*times, *view.spatial_axes)]  # without axes of length 1
    mask = None if view.mask is None else view.mask.reshape(shape)
    if view.channel_axis is None:
        return view.data.reshape(shape), {"channel_axis": None, "mask": mask}
    frames = np.moveaxis(view.data, view.channel_axis, -1)
    return frames.reshape(*shape, frames.shape[-1]), {"channel_axis": -1, "mask": mask}


def in_time(layer: Image, options: Options) -> tuple[LayerArray, Options]:
    """`read`, for a layer whose first axis is time even if it has a unit of length."""
    view, rest = read(layer, options)
    if sum(view.shape[axis] > 1 for axis in view.stack_axes) > 1:  # else channels are the series
        view, rest = read(layer, with_channels(layer, options))
    if not view.stack_axes and len(view.spatial_axes) == 3 and not options.get("spatial_ndim"):
        view = replace(view, spatial_axes=view.spatial_axes[1:])
    return view, rest
