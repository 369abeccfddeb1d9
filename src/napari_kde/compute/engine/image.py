"""A checked image, and the one arrangement of axes that kernels see."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeAlias, TypedDict, TypeVar

import numpy as np

from .options import Option, PerChannel

T = TypeVar("T")

Array: TypeAlias = Any
"""A NumPy array or a dask array."""

Region: TypeAlias = tuple[slice, slice, slice]
Triple: TypeAlias = tuple[int, int, int]

ImageInput: TypeAlias = Annotated[
    Array, Option("An array of real numbers. NaN and infinity mark missing pixels.")
]
Progress: TypeAlias = Annotated[
    Callable[[float], None] | None,
    Option("Called often with the share done, from 0 to 1. Raise from it to cancel."),
]
Spacing: TypeAlias = Annotated[
    Sequence[Any] | None,
    Option("The pixel size along each spatial axis. Windows are round in that space."),
]
ChannelAxis: TypeAlias = Annotated[int | None, Option("The axis that holds channels, if any.")]
MaskInput: TypeAlias = Annotated[Array, Option("True where pixels count. The rest are missing.")]


class Layout(TypedDict, total=False):
    """How an array's axes are to be read. Every image operation takes these."""

    spacing: Spacing
    channel_axis: ChannelAxis
    stack_axes: Annotated[
        Sequence[int] | None,
        Option("Axes that are not space, such as time. One set of options serves all the planes."),
    ]
    mask: MaskInput


@dataclass(frozen=True)
class ImageArray:
    """The caller's array, with the meaning of its axes.

    Kernels see it as (channel, z, y, x), one plane of the stack at a time. Absent axes have
    length 1. `mask` has the axes of `data`, with length 1 for channels.
    """

    data: Array
    channel_axis: int | None = None
    stack_axes: tuple[int, ...] = ()
    spacing: tuple[float, float, float] = (1.0, 1.0, 1.0)
    mask: Array = None

    @classmethod
    def of(
        cls,
        data: Any,
        *,
        spacing: Sequence[float] | None = None,
        channel_axis: int | None = None,
        stack_axes: Sequence[int] | None = None,
        mask: Any = None,
        name: str = "image",
    ) -> "ImageArray":
        """Check an array and its layout. `name` is what errors call it."""
        data = as_array(data, name)
        if channel_axis is not None:
            channel_axis = _axis(channel_axis, data.ndim, "channel_axis")
        listed = () if stack_axes is None else np.ravel(stack_axes)
        stack = tuple(sorted({_axis(axis, data.ndim, "stack_axes") for axis in listed}))
        if channel_axis in stack:
            raise ValueError(f"Axis {channel_axis} is both channel_axis and in stack_axes.")
        image = cls(data, channel_axis, stack)
        if not 1 <= image.ndim <= 3:
            raise ValueError(
                f"The {name} has {image.ndim} spatial axes, and must have 1 to 3. Name the axis of "
                "channels with channel_axis, and others such as time with stack_axes."
            )
        if spacing is None and mask is None:
            return image
        return replace(
            image,
            spacing=image._relative(spacing),
            mask=None if mask is None else image._aligned(as_array(mask, "mask")),
        )

    def _relative(self, spacing: Sequence[float] | None) -> tuple[float, float, float]:
        """In pixels of the finest axis. An axis of length 1 has no say in which that is."""
        if spacing is None:
            return self.spacing
        steps = np.asarray(spacing, float)
        if steps.shape != (self.ndim,) or not np.all((steps > 0) & np.isfinite(steps)):
            raise ValueError(
                f"spacing must be {self.ndim} positive numbers, one for each spatial axis, "
                f"not {spacing!r}."
            )
        steps = np.pad(steps, (3 - self.ndim, 0), constant_values=1)
        extended = np.array(self.shape) > 1
        z, y, x = np.where(extended, steps / steps.min(where=extended, initial=np.inf), 1).tolist()
        return z, y, x

    def _aligned(self, mask: Array) -> Array:
        axis = self.channel_axis
        wanted = tuple(n for k, n in enumerate(self.data.shape) if k != axis)
        if mask.shape not in (wanted, self.shape[3 - self.ndim :]):
            raise ValueError(
                f"mask has shape {mask.shape}; it must be {wanted}, the image's without channels."
            )
        mask = mask.astype(bool, copy=False) if isinstance(mask, np.ndarray) else mask != 0
        if mask.shape != wanted:
            stack = [k - (axis is not None and k > axis) for k in self.stack_axes]
            mask = np.broadcast_to(np.expand_dims(mask, tuple(stack)), wanted)
        return mask if axis is None else np.expand_dims(mask, axis)

    @functools.cached_property
    def spatial_axes(self) -> tuple[int, ...]:
        others = (self.channel_axis, *self.stack_axes)
        return tuple(axis for axis in range(self.data.ndim) if axis not in others)

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return len(self.spatial_axes)

    @functools.cached_property
    def shape(self) -> Triple:
        z, y, x = (1,) * (3 - self.ndim) + tuple(self.data.shape[k] for k in self.spatial_axes)
        return z, y, x

    @property
    def whole(self) -> Region:
        return slice(0, self.shape[0]), slice(0, self.shape[1]), slice(0, self.shape[2])

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """Along z, y and x: those of the data, or else of the mask. Empty if both are in memory."""
        for array in (self.data, self.mask):
            if not isinstance(array, np.ndarray | None):
                return tuple((1,) if k is None else array.chunks[k] for k in self._axes[-3:])
        return ()

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[axis] for axis in self.stack_axes)

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.data.shape[self.channel_axis]

    @property
    def size(self) -> int:
        """The number of pixels in all planes."""
        return math.prod(self.stack_shape + self.shape)

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        """The type of results: float32, or float64 where that cannot hold the input."""
        fits = np.can_cast(self.data.dtype, np.float32)
        return np.dtype(np.float32 if fits else np.float64)

    @property
    def lazy(self) -> bool:
        return not (isinstance(self.data, np.ndarray) and isinstance(self.mask, np.ndarray | None))

    @functools.cached_property
    def _axes(self) -> tuple[int | None, ...]:
        """The axis of `data` that each of (*stack, channel, z, y, x) is, if it has it."""
        return (*self.stack_axes, self.channel_axis, *[None] * (3 - self.ndim), *self.spatial_axes)

    @functools.cached_property
    def _arrangement(self) -> tuple[list[int], tuple[slice | None, ...]]:
        order = [axis for axis in self._axes if axis is not None]
        return order, tuple(None if axis is None else slice(None) for axis in self._axes)

    def arranged(self, array: Array) -> Array:
        """A view, as (*stack, channel, z, y, x), of an array with the axes of `data`."""
        order, index = self._arrangement
        return array.transpose(order)[index]

    def restored(self, arranged: Array) -> Array:
        """The inverse of `arranged`."""
        order, index = self._arrangement
        return arranged[tuple(each or 0 for each in index)].transpose(np.argsort(order).tolist())

    def by_axis(self, values: Sequence[T]) -> tuple[T, ...]:
        """From a value for each of (*stack, channel, z, y, x), those for the axes of `data`."""
        return tuple(values[self._axes.index(axis)] for axis in range(self.data.ndim))

    def view(self, array: Array, plane: tuple[int, ...], region: Region) -> Array:
        """Part of one plane of such an array, as (channel, z, y, x)."""
        return self.arranged(array)[(*plane, slice(None), *region)]

    def part(self, plane: tuple[int, ...], region: Region) -> "ImageArray":
        """That part as an image of its own."""
        mask = None if self.mask is None else self.view(self.mask, plane, region)
        return ImageArray(self.view(self.data, plane, region), 0, (), self.spacing, mask)

    def cropped(self, planes: Sequence[slice], region: Region) -> "ImageArray":
        """Those planes and that region, on the same axes."""
        index = self.by_axis((*planes, slice(None), *region))
        return replace(
            self, data=self.data[index], mask=None if self.mask is None else self.mask[index]
        )

    def loaded(self) -> "ImageArray":
        """In memory."""
        mask = None if self.mask is None else np.asarray(self.mask)
        return replace(self, data=np.asarray(self.data), mask=mask)

    def without_channels(self) -> "ImageArray":
        """The first channel, on the remaining axes. It has the layout of labels for this image."""
        axis = self.channel_axis
        if axis is None:
            return self
        stack = tuple(k - (k > axis) for k in self.stack_axes)
        return ImageArray(self.data[(slice(None),) * axis + (0,)], None, stack, self.spacing)

    def read(self, plane: tuple[int, ...], region: Region) -> np.ndarray:
        """Contiguous floats, (channel, z, y, x), with NaN where masked. Not to be written to."""
        values = self.view(self.data, plane, region)
        if self.mask is not None:
            values = np.where(self.view(self.mask, plane, region), values, self.dtype.type("nan"))
        return np.require(values, self.dtype, ["C", "A", "W", "E"])

    def per_channel(self, value: PerChannel, name: str) -> np.ndarray:
        """One number for each channel, from an option in intensity units."""
        values = np.array(value, float, ndmin=1)
        if len(values) not in (1, self.channels):
            raise ValueError(
                f"{name} has {len(values)} values. Give one, or one for each of the image's "
                f"{self.channels} channels."
            )
        return values.repeat(self.channels // len(values))


def as_array(data: Any, name: str) -> Array:
    """A NumPy array, or a dask array if the data is chunked, as zarr and HDF5 are."""
    if hasattr(data, "dims"):  # xarray wraps the array that holds the values
        data = data.data
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.float32("nan"), data.data)
    if getattr(data, "chunks", None) is None:
        array = np.asarray(data)
    else:
        import dask.array as da

        array = data if isinstance(data, da.Array) else da.from_array(data, chunks=data.chunks)
    if array.dtype.kind not in "biuf":
        kind = type(data).__name__ if array.dtype == object else array.dtype
        raise TypeError(f"The {name} must be an array of real numbers, not {kind}.")
    if array.size == 0:
        raise ValueError(f"The {name} is empty: its shape is {array.shape}.")
    return array


def _axis(axis: Any, ndim: int, name: str) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise ValueError(f"{name} is {axis}, but the array has only {ndim} axes.")
    return int(axis) % ndim


def as_option(values: np.ndarray) -> PerChannel:
    """Automatic values for each channel, in the form that a user would type."""
    return float(values[0]) if len(values) == 1 else tuple(values.tolist())


def by_channel(values: np.ndarray) -> np.ndarray:
    """One number for each channel, shaped to broadcast over (channel, z, y, x)."""
    return values[:, None, None, None]


def brightness(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean over channels."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values.mean(axis, dtype=float)
