"""Putting a layer's values on a new grid: what `resample` and `correct_drift` share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, TypeAlias

import numpy as np
import pandas as pd
from napari.layers import Image, Labels, Layer

from .. import compute
from ..compute.engine.arrays import Array
from ..compute.engine.image import as_option
from ..compute.engine.options import Option, Options, PerChannel
from ..compute.engine.progress import Progress
from ..compute.engine.sampling import background_value
from ..compute.registration.resample import Interpolation
from ..compute.registration.transform import Transform
from . import units
from .filters import SOURCE_NOISE_KEY
from .layer_array import LayerArray
from .output_layers import (
    image_like,
    is_8_bit_rgb,
    new_layer,
    restore_dtype,
    with_alpha,
)
from .tables import FRAME, centroid_name

InterpolationOption: TypeAlias = Annotated[
    Interpolation,
    Option("For an Image. Labels are always taken from the nearest pixel.", advanced=True),
]
Fill: TypeAlias = Annotated[
    PerChannel | None,
    Option(
        "The value where the layer does not reach. By default NaN, 0 for Labels, and for an "
        "integer Image its background: the median along its border.",
        unit="intensity",
        advanced=True,
    ),
]


def resolve_fill(source: LayerArray | Layer, options: Options, progress: Progress) -> Options:
    """An integer Image cannot hold NaN, and 0 may be a real value, such as water in CT."""
    if not isinstance(source, LayerArray):
        return {}
    keeps_dtype = _keeps_dtype(source, options["interpolation"], options["keep_dtype"])
    if not keeps_dtype or source.data.dtype.kind == "f":
        return {}
    if options["fill"] is not None:
        fill = np.array(options["fill"], float, ndmin=1)
        if not np.array_equal(restore_dtype(source, fill), fill):
            raise ValueError(f"fill is {options['fill']}, which {source.data.dtype} cannot hold.")
        return {}
    if isinstance(source.layer, Labels):
        return {"fill": 0}
    return {"fill": as_option(background_value(source.as_image()))}


def _keeps_dtype(source: LayerArray, interpolation: Interpolation, keep_dtype: bool) -> bool:
    copies_pixels = isinstance(source.layer, Labels) or interpolation == "nearest"
    return copies_pixels or keep_dtype or is_8_bit_rgb(source)


def warp(
    source: LayerArray,
    matrix: np.ndarray | Transform,
    shape: tuple[int, ...],
    interpolation: Interpolation,
    keep_dtype: bool,
    fill: PerChannel | None,
    progress: Progress,
) -> Array:
    """One level's values on a new grid, in the dtype that the layer is to have."""
    if isinstance(source.layer, Labels):
        interpolation = "nearest"
    image = source.as_image()
    values = compute.resample(
        image, matrix, shape=shape, interpolation=interpolation, fill=fill, progress=progress
    )
    if _keeps_dtype(source, interpolation, keep_dtype):
        values = restore_dtype(source, values)
    if source.alpha is not None:
        alpha = replace(image, data=source.alpha, mask=None)
        moved = compute.resample(alpha, matrix, shape=shape, interpolation="nearest", fill=0)
        source = replace(source, alpha=moved)
    return with_alpha(source, values)


def same_kind(
    source: LayerArray,
    levels: Sequence[Array],
    suffix: str,
    geometry: Options,
    registrations: Sequence[compute.Registration],
    visible: bool = True,
) -> Layer:
    """An Image or Labels layer that looks like the source, after these registrations moved it."""
    layer = source.layer
    if isinstance(layer, Image):
        noise = {key: x for key, x in layer.metadata.items() if key == SOURCE_NOISE_KEY}
        return image_like(
            source, levels, suffix, geometry=geometry, metadata=noise, visible=visible
        )
    own = {"features": layer.features, "colormap": layer.colormap}  # napari copies the table
    labels = new_layer(
        Labels, levels, name=f"{layer.name} {suffix}", visible=visible, **own, **geometry
    )
    return with_moved_centroids(labels, layer, registrations, source.spatial_axes)


def with_moved_centroids(
    result: Labels,
    source: Labels,
    registrations: Sequence[compute.Registration],
    spatial: Sequence[int],
) -> Labels:
    """The result, with the centroids in its table where its objects now lie.

    There is one registration for all objects, or one for each frame.
    """
    if source.features.columns.empty:
        return result
    names = {centroid_name(source, axis): centroid_name(result, axis) for axis in spatial}
    if not names.keys() <= set(source.features):
        return result
    table = source.features.copy()
    world_units = registrations[0].units or units.common_units(source, spatial)
    before, after = (
        units.conversion(layer, spatial, world_units, "the registration")
        for layer in (source, result)
    )
    centroids = table[list(names)].to_numpy(float, copy=True)
    frames = np.zeros(len(table)) if len(registrations) == 1 else _frames(table)
    for frame, registration in enumerate(registrations):
        move = np.linalg.inv(after) @ registration.transform @ before
        centroids[frames == frame] = move.apply(centroids[frames == frame])
    centroids[np.isnan(frames)] = np.nan
    table[list(names)] = centroids
    result.features = table.rename(columns=names)
    return result


def _frames(table: pd.DataFrame) -> np.ndarray:
    """The frame of each row. It is NaN if objects span frames: their new centroids are unknown."""
    columns = table.filter(regex=rf"^{FRAME}( -\d+)?$")
    return columns.iloc[:, 0].to_numpy(float) if columns.shape[1] else np.full(len(table), np.nan)


def to_registration_world(array: LayerArray, registration: compute.Registration) -> np.ndarray:
    """From spatial indices to the world in which the registration works."""
    return array.spatial_to_world(registration.units, "the registration")
