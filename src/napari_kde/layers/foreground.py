"""Foreground detection on layers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.options import Options
from ..compute.engine.progress import Progress
from ..compute.video.foreground import OutputOption
from .layer_array import LayerArray
from .operation import compute_options, layer_operation
from .output_layers import image_like, is_8_bit_rgb, labels_like, restore_dtype, with_alpha
from .readers import as_frames, read_series


@dataclass(frozen=True, eq=False, repr=False)
class Foreground:
    """What moves in a layer. Each property makes a new layer."""

    _foreground: compute.Foreground
    _source: LayerArray

    @property
    def mask(self) -> Labels:
        """1 where a pixel is foreground."""
        return self.output("mask")

    @property
    def background(self) -> Image:
        """The estimated background, under each frame's own illumination."""
        return self.output("background")

    @property
    def subtracted(self) -> Image:
        """The frames minus their background. For RGB, the absolute difference."""
        return self.output("subtracted")

    @property
    def probability(self) -> Image:
        """The probability that a pixel is foreground, before specks are removed."""
        return self.output("probability")

    @layer_operation()
    def output(self, output: OutputOption, progress: Progress = None) -> Image | Labels:
        """One of the four layers by name, with progress."""
        source = self._source
        shape = source.drop_channel(source.shape)
        if output == "mask":
            mask = self._foreground.mask.reshape(shape).astype(np.uint8)
            return labels_like(source, [mask], "foreground")
        values = self._foreground.output(output, progress)
        if output == "probability":
            return self._probability_layer(values.reshape(shape))
        if source.channel_axis is None:
            values = values.reshape(shape)
        else:
            values = np.moveaxis(values.reshape(*shape, values.shape[-1]), -1, source.channel_axis)
        if output == "background":
            values = restore_dtype(source, values) if is_8_bit_rgb(source) else values
            return image_like(source, [with_alpha(source, values)], output)
        span = np.ptp(source.layer.contrast_limits)
        limits = (-span / 2, span / 2)
        if source.rgb:
            values = restore_dtype(source, abs(values)) if is_8_bit_rgb(source) else abs(values)
            limits = (0, span)
        return image_like(source, [values], output, same_scale=False, contrast_limits=limits)

    def _probability_layer(self, values: Array) -> Image:
        source = self._source
        if source.layer_channel_axis is not None:
            values = np.expand_dims(values, source.layer_channel_axis)
            values = np.broadcast_to(values, source.shape)
        appearance: Options = {"rgb": False, "contrast_limits": (0, 1), "colormap": "magma"}
        return image_like(source, [values], "probability", False, **appearance)


def _resolve_defaults(series: LayerArray, options: Options, progress: Progress) -> Options:
    own = compute_options(compute.detect_foreground, series, options)
    return compute.settings(compute.detect_foreground, as_frames(series), **own)


@layer_operation(read_series, forwards=compute.detect_foreground, resolve=_resolve_defaults)
def detect_foreground(
    layer: LayerArray, *, progress: Progress = None, **options: Any
) -> Foreground:
    """Find what moves in a time series: the pixels whose value is improbable, given other frames.

    Returns
    -------
    Foreground
        With the layers `mask`, `background`, `subtracted` and `probability`.
    """
    frames = as_frames(layer.chunked() if len(layer.levels()) > 1 else layer)
    return Foreground(compute.detect_foreground(frames, **options, progress=progress), layer)
