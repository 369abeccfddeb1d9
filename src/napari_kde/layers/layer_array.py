"""A layer as compute sees it: an array, the meaning of its axes, and where it lies."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from napari.layers import Image, Labels, Layer

from ..compute.engine.arrays import Array, as_array, as_lazy
from ..compute.engine.blocks import normalize_region
from ..compute.engine.image import ImageArray
from ..compute.engine.options import Options
from . import axes, units
from .geometry import data_to_world, scale_and_shift, submatrix
from .user_warnings import warn_user

T = TypeVar("T")

ARRAYS_HINT = "For arrays, use napari_kde.compute."
# Results with more pixels than this are lazy where they can be.
MAX_EAGER_PIXELS = 2**26
# Along x, y and z: the chunks of data in memory that is made lazy.
_CHUNK_SIDES = (1024, 1024, 8)


def layer_levels(layer: Layer) -> list[Any]:
    """The layer's data as it is, finest level first."""
    return list(layer.data) if layer.multiscale else [layer.data]


def level_geometry(layer: Layer, level: int | None) -> tuple[tuple[int, ...], np.ndarray]:
    """A level's shape, and the matrix from its indices to those of the finest level."""
    levels = layer_levels(layer)
    if (level or 0) >= len(levels):
        raise ValueError(f"level is {level}, and layer {layer.name!r} has only {len(levels)}.")
    shape = tuple(levels[level or 0].shape[: layer.ndim])
    if not level:
        return shape, np.eye(layer.ndim + 1)
    factors = np.divide(levels[0].shape[: layer.ndim], np.maximum(shape, 1))
    return shape, scale_and_shift(factors, (factors - 1) / 2)


@dataclass(frozen=True, eq=False)
class LayerArray:
    """One level of an Image or Labels layer, or a part of it.

    `data` has the layer's axes, followed for an RGB layer by its three colours.
    """

    layer: Layer
    data: Array
    channel_axis: int | None
    spatial_axes: tuple[int, ...]
    to_layer: np.ndarray  # from its indices to those of the layer's finest level
    level: int | None = None  # as the user chose it
    spatial_ndim: int | None = None  # likewise
    channel: int | None = None  # the one that was kept, if the others were dropped
    alpha: Array | None = None  # with the axes of `data`
    # Lays the user's mask on a grid. It is a function, so that it serves every level and crop.
    mask_on: Callable[["LayerArray"], Array | None] | None = None

    @classmethod
    def of(
        cls,
        layer: Layer,
        spatial_ndim: int | None = None,
        channel_axis: int | None = None,
        level: int | None = None,
    ) -> "LayerArray":
        if not isinstance(layer, Image | Labels):
            kind = type(layer).__name__
            raise TypeError(f"An Image or Labels layer is needed, not {kind}. {ARRAYS_HINT}")
        _, to_layer = level_geometry(layer, level)
        data = as_array(layer_levels(layer)[level or 0], f"layer {layer.name!r}")
        if isinstance(layer, Labels) and data.dtype.kind == "f":  # it was masked
            data = np.where(np.isnan(data), 0, data).astype(layer.data.dtype)
        alpha = None
        if getattr(layer, "rgb", False):
            if channel_axis is not None:
                raise ValueError(f"Layer {layer.name!r} is RGB, so it takes no channel_axis.")
            channel_axis = layer.ndim
            if data.shape[-1] == 4:
                alpha = data[..., 3:]
                data = data[..., :3]
        elif channel_axis is not None:
            if not -layer.ndim <= channel_axis < layer.ndim:
                raise ValueError(
                    f"channel_axis is {channel_axis}, and the layer has {layer.ndim} axes."
                )
            channel_axis %= layer.ndim
        spatial = axes.spatial_axes(layer, spatial_ndim, channel_axis)
        return cls(layer, data, channel_axis, spatial, to_layer, level, spatial_ndim, alpha=alpha)

    @property
    def rgb(self) -> bool:
        return self.channel_axis == self.layer.ndim

    @property
    def layer_channel_axis(self) -> int | None:
        """The channel axis if it is one of the layer's, as that of an RGB layer is not."""
        return None if self.rgb else self.channel_axis

    @property
    def resolved_options(self) -> Options:
        """The reader's automatic options, to show and to record."""
        return {"channel_axis": self.layer_channel_axis}

    @property
    def dtype(self) -> np.dtype[Any]:
        """In this machine's byte order."""
        dtype: np.dtype[Any] = self.data.dtype.newbyteorder("=")
        return dtype

    @property
    def lazy(self) -> bool:
        return not isinstance(self.data, np.ndarray)

    @property
    def shape(self) -> tuple[int, ...]:
        """Along the layer's axes."""
        return self.data.shape[: self.layer.ndim]

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.spatial_axes)

    def result_shape(self, spatial_shape: Sequence[int]) -> tuple[int, ...]:
        """That of a layer's data like this one's, alpha included, with these spatial lengths."""
        shape = list(self.data.shape)
        for axis, length in zip(self.spatial_axes, spatial_shape, strict=True):
            shape[axis] = length
        if self.alpha is not None:
            shape[-1] += 1
        return tuple(shape)

    @property
    def stack_axes(self) -> tuple[int, ...]:
        others = (self.channel_axis, *self.spatial_axes)
        return tuple(axis for axis in range(self.layer.ndim) if axis not in others)

    @property
    def label_axes(self) -> list[int]:
        """The layer's axes that labels and masks have: all but the channel axis."""
        return self.drop_channel(range(self.layer.ndim))

    def drop_channel(self, values: Sequence[T]) -> list[T]:
        """From one value for each axis of the layer, all but that of the channel axis."""
        return [value for axis, value in enumerate(values) if axis != self.channel_axis]

    @property
    def to_world(self) -> np.ndarray:
        return data_to_world(self.layer) @ self.to_layer

    def spatial_to_world(
        self, world_units: Sequence[Any] | None = None, owner: str = "its last axis"
    ) -> np.ndarray:
        """The matrix from spatial indices to the world, in these units or else in a common one."""
        world_units = world_units or units.common_units(self.layer, self.spatial_axes)
        conversion = units.conversion(self.layer, self.spatial_axes, world_units, owner)
        return conversion @ submatrix(self.to_world, self.spatial_axes)

    def measuring_scale(self) -> tuple[np.ndarray, str]:
        """The linear map from spatial indices to the lengths in a table, and their unit's symbol.

        A volume whose slice spacing is not known is measured in pixels, whatever its plane's unit.
        """
        depth = self.spatial_axes[0]
        unit = self.layer.units[self.spatial_axes[-1]]
        has_spacing = not units.is_pixel(self.layer.units[depth]) or self.layer.scale[depth] != 1
        if len(self.spatial_axes) == 3 and units.is_length(unit) and not has_spacing:
            return submatrix(self.to_layer, self.spatial_axes)[:-1, :-1], "pixel"
        return self.spatial_to_world()[:-1, :-1], units.symbol(unit)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The pixel size along each spatial axis."""
        if any(axes.axis_role(self.layer, axis) == "time" for axis in self.spatial_axes[-2:]):
            return (1.0,) * len(self.spatial_axes)  # a kymograph's two axes have no common unit
        return tuple(np.linalg.norm(self.spatial_to_world()[:-1, :-1], axis=0).tolist())

    @property
    def geometry(self) -> Options:
        """The arguments that put a new layer of this shape in the same place."""
        layer = self.layer
        translate = layer.translate
        if not np.array_equal(self.to_layer, np.eye(layer.ndim + 1)):
            translate = np.linalg.solve(layer.affine.affine_matrix, self.to_world)[:-1, -1]
        return {
            "scale": layer.scale * self.to_layer.diagonal()[:-1],
            "translate": translate,
            "rotate": layer.rotate,
            "shear": layer.shear,
            "affine": layer.affine.affine_matrix.copy(),
            "units": layer.units,
            "axis_labels": layer.axis_labels,
        }

    @functools.cached_property
    def valid(self) -> Array | None:
        """On `label_axes`, true where a pixel is in the mask and not transparent. None for all."""
        valid = self.mask_on(self) if self.mask_on else None
        if self.alpha is None or (isinstance(self.alpha, np.ndarray) and self.alpha.all()):
            return valid
        opaque = self.alpha[..., 0] != 0
        return opaque if valid is None else valid & opaque

    @property
    def values(self) -> Array:
        """`data`, with NaN where a pixel is not valid."""
        if self.image.mask is None:
            return self.data
        return np.where(self.image.mask, self.data, np.float32("nan"))

    @functools.cached_property
    def image(self) -> ImageArray:
        """What a compute function takes."""
        return self.as_image(self.spacing)

    def as_image(self, spacing: Sequence[float] | None = None) -> ImageArray:
        """`image`, with another spacing or with none."""
        return ImageArray.of(
            self.data,
            spacing=spacing,
            channel_axis=self.channel_axis,
            stack_axes=self.stack_axes,
            mask=self.valid,
        )

    def cropped(self, region: Sequence[Any] | None) -> "LayerArray":
        """The part at a user's indices and slices. No axis is dropped."""
        if region is None:
            return self
        return self.sliced(normalize_region(region, self.shape, sampled=True))

    def sliced(self, slices: Sequence[slice]) -> "LayerArray":
        """The part at these slices, each of which has a start."""
        index = tuple(slices)
        to_whole = scale_and_shift([s.step or 1 for s in index], [s.start for s in index])
        alpha = None if self.alpha is None else self.alpha[index]
        return replace(self, data=self.data[index], to_layer=self.to_layer @ to_whole, alpha=alpha)

    def one_channel(self, channel: int | None) -> "LayerArray":
        """With only that channel on the channel axis, or with all if it is None."""
        if channel is None:
            return self
        count = 1 if self.channel_axis is None else self.data.shape[self.channel_axis]
        if channel >= count:
            raise ValueError(
                f"channel is {channel}, and layer {self.layer.name!r} has only {count}."
            )
        if self.channel_axis is None:
            return self
        index = (slice(None),) * self.channel_axis + (slice(channel, channel + 1),)
        # Channels share their mask, so it is still laid on all of them.
        mask_on = self.mask_on and (lambda _: self.valid)
        return replace(self, data=self.data[index], channel=channel, mask_on=mask_on)

    def chunked(self, above: int = 0) -> "LayerArray":
        """Lazy, if it has more pixels than `above`."""
        if self.lazy or math.prod(self.shape) <= above:
            return self
        sides = dict.fromkeys(self.stack_axes, 1)
        sides.update(zip(reversed(self.spatial_axes), _CHUNK_SIDES, strict=False))
        chunks = tuple(sides.get(axis, -1) for axis in range(self.data.ndim))
        return replace(self, data=as_lazy(self.data, chunks))

    def levels(self) -> list["LayerArray"]:
        """The layer's own levels, finest first, or only this one if the user chose it."""
        if not self.layer.multiscale or self.level is not None:
            return [self]
        coarser = (
            LayerArray.of(self.layer, len(self.spatial_axes), self.layer_channel_axis, level)
            for level in range(1, len(self.layer.data))
        )
        return [self, *(replace(level, mask_on=self.mask_on) for level in coarser)]

    def warn_if_ambiguous(self) -> None:
        """For a job whose count or transform depends on which axes are space."""
        warn_user(axes.ambiguity(self.layer, self.spatial_ndim, self.channel_axis))
