"""Foreground detection on layers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from .. import compute
from ..compute.engine.progress import Progress
from ..compute.engine.options import Options
from ..compute.video.foreground import Output
from . import provenance
from .layer_array import LayerArray
from .layer_array import Source
from .output_layers import image_like
from .output_layers import labels_like
from .output_layers import restore_dtype
from .regrid import READ
from .regrid import reading
from .time_series import frames_of
from .time_series import in_time


@dataclass(frozen=True, eq=False, repr=False)
class Foreground:
    """What moves in a layer. Each property makes a new layer."""

    _found: compute.Foreground
    _view: LayerArray
    _call: str
    _options: Options

    @property
    def mask(self) -> Labels:
        """1 where a pixel is foreground."""
        return self.output("mask")

    @property
    def background(self) -> Image:
        """The estimated background, under each frame's own lighting."""
        return self.output("background")

    @property
    def subtracted(self) -> Image:
        """The frames less their background. For RGB, the size of the difference."""
        return self.output("subtracted")

    @property
    def probability(self) -> Image:
        """That a pixel is foreground, before cleaning."""
        return self.output("probability")

    def output(self, output: Output, progress: Progress = None) -> Any:
        """One of the four by name, with progress."""
        view, metadata = self._view, provenance.record(f"{self._call}.{output}", self._options)
        values = self._found.mask if output == "mask" else self._found.output(output, progress)
        bare = view.drop_channel(view.shape)
        if output in ("mask", "probability") or view.channel_axis is None:
            values = values.reshape(bare)
        else:
            values = np.moveaxis(values.reshape(*bare, values.shape[-1]), -1, view.channel_axis)
        if output == "mask":
            return labels_like(view, [values.astype(np.uint8)], "foreground", metadata=metadata)
        if output == "probability":
            if view.channel_axis is not None and not view.rgb:
                values = np.broadcast_to(np.expand_dims(values, view.channel_axis), view.shape)
            look = {"rgb": False, "contrast_limits": (0, 1), "colormap": "magma"}
            return image_like(view, [values], output, same_values=False, metadata=metadata, **look)
        if output == "background":
            return image_like(view, [restore_dtype(view, values, False)], output, metadata=metadata)
        size = np.ptp(view.layer.contrast_limits) / 2
        if view.rgb:
            values = restore_dtype(replace(view, alpha=None), abs(values), False)
        limits = (0, 2 * size) if view.rgb else (-size, size)
        return image_like(
            view, [values], output, same_values=False, contrast_limits=limits, metadata=metadata
        )


@reading(like=[compute.detect_foreground, *READ])
def detect_foreground(layer: Source, **options: Any) -> Foreground:
    """Find what moves in a time series: the pixels whose value is improbable, given other frames.

    Returns
    -------
    Foreground
        With the layers `mask`, `background`, `subtracted` and `probability`.
    """
    view, rest = in_time(layer, options)
    frames, layout = frames_of(view.chunked() if len(view.levels()) > 1 else view)
    found = compute.detect_foreground(frames, **rest, **layout)
    return Foreground(found, view, provenance.call(detect_foreground, layer, **options), options)
