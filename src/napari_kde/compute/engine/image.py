"""A checked image with the meaning of its axes, and the readers that make one from arguments."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np
import numpy.typing as npt

from .arrays import Array, ArrayLike, as_array, unmasked
from .interleaving import deinterleaved, is_interleaved
from .options import Option, PerChannel

T = TypeVar("T")

Region: TypeAlias = tuple[slice, slice, slice]
"""Along z, y and x."""
Triple: TypeAlias = tuple[int, int, int]
Plane: TypeAlias = tuple[int, ...]
"""An index along each stack axis."""

ImageInput: TypeAlias = Annotated[
    ArrayLike, Option("An array of real numbers. NaN and infinity mark missing pixels.")
]
ChannelAxis: TypeAlias = Annotated[int | None, Option("The axis that holds channels, if any.")]
MaskInput: TypeAlias = Annotated[
    ArrayLike | None, Option("True where pixels count. The rest are treated as missing.")
]


class Layout(TypedDict, total=False):
    """How an array's axes are to be read. Every image operation takes these options."""

    spacing: Annotated[
        Sequence[Any] | None,
        Option("The pixel size along each spatial axis. Windows are round in physical space."),
    ]
    channel_axis: ChannelAxis
    stack_axes: Annotated[
        Sequence[Any] | None,
        Option("Axes that are not space, such as time. All their planes share one set of options."),
    ]
    mask: MaskInput


@dataclass(frozen=True)
class ImageArray:
    """The caller's array, with the meaning of its axes.

    Kernels see it as (channel, z, y, x), one plane of the stack at a time, with length 1 for any
    axis that it lacks. `mask` has the axes of `data`, with length 1 along the channel axis.
    `spacing` is along z, y and x, in pixels of the finest axis.
    """

    data: Array
    channel_axis: int | None = None
    stack_axes: tuple[int, ...] = ()
    spacing: tuple[float, float, float] = (1.0, 1.0, 1.0)
    mask: Array | None = None
    # What has been worked out from this image, such as its sample, so that it is done only once.
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, data: Any, name: str = "image", **layout: Unpack[Layout]) -> "ImageArray":
        """Check an array and its layout. `name` is what error messages call it."""
        if isinstance(data, ImageArray):
            return data
        data = as_array(data, name)
        channel_axis = layout.get("channel_axis")
        if channel_axis is not None:
            channel_axis = _checked_axis(channel_axis, data.ndim, "channel_axis")
        listed = layout.get("stack_axes")
        listed = () if listed is None else np.ravel(listed).tolist()
        stack_axes = tuple(sorted({_checked_axis(k, data.ndim, "stack_axes") for k in listed}))
        if channel_axis in stack_axes:
            raise ValueError(f"Axis {channel_axis} is both channel_axis and in stack_axes.")
        image = cls(data, channel_axis, stack_axes)
        if not 1 <= image.ndim <= 3:
            raise ValueError(
                f"The {name} has {image.ndim} spatial axes, and must have 1 to 3. Name the axis of "
                "channels with channel_axis, and others such as time with stack_axes."
            )
        if (spacing := layout.get("spacing")) is not None:
            image = replace(image, spacing=image._relative_spacing(spacing))
        if (mask := layout.get("mask")) is not None:
            image = replace(image, mask=image._aligned_mask(as_array(mask, "mask")))
        return image

    def _relative_spacing(self, spacing: Sequence[float]) -> tuple[float, float, float]:
        """In pixels of the finest axis, among those longer than one pixel."""
        sizes = np.asarray(spacing, float)
        if sizes.shape != (self.ndim,) or not np.all((sizes > 0) & np.isfinite(sizes)):
            raise ValueError(
                f"spacing must be {self.ndim} positive numbers, one for each spatial axis, "
                f"not {spacing!r}."
            )
        sizes = np.concatenate([np.ones(3 - self.ndim), sizes])
        extended = np.array(self.shape) > 1
        finest = sizes.min(where=extended, initial=np.inf)
        z, y, x = np.where(extended, sizes / finest, 1).tolist()
        return z, y, x

    def _aligned_mask(self, mask: Array) -> Array:
        """A mask of every plane, or of one that serves for all, on the axes of `data`."""
        labels = self.without_channels()
        wanted = labels.data.shape
        if mask.shape not in (wanted, self.shape[3 - self.ndim :]):
            raise ValueError(
                f"mask has shape {mask.shape}; it must be {wanted}, the image's without channels."
            )
        if mask.dtype != bool:
            mask = (mask != 0) & ~np.isnan(mask)
        if mask.shape != wanted:
            mask = np.broadcast_to(np.expand_dims(mask, labels.stack_axes), wanted)
        return mask if self.channel_axis is None else np.expand_dims(mask, self.channel_axis)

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
        """Along z, y and x."""
        z, y, x = (1,) * (3 - self.ndim) + tuple(self.data.shape[k] for k in self.spatial_axes)
        return z, y, x

    @property
    def whole(self) -> Region:
        """The region that holds all of a plane."""
        return slice(0, self.shape[0]), slice(0, self.shape[1]), slice(0, self.shape[2])

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...]:
        """Along z, y and x: those of the data, or else of the mask. Empty if both are in memory."""
        for array in (self.data, self.mask):
            if array is not None and not isinstance(array, np.ndarray):
                return tuple((1,) if k is None else array.chunks[k] for k in self._axes[-3:])
        return ()

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[axis] for axis in self.stack_axes)

    @property
    def planes(self) -> list[Plane]:
        return list(np.ndindex(self.stack_shape))

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else int(self.data.shape[self.channel_axis])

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
        """The axis of `data` for each of (*stack, channel, z, y, x), or None if it lacks it."""
        return (*self.stack_axes, self.channel_axis, *[None] * (3 - self.ndim), *self.spatial_axes)

    @functools.cached_property
    def _arrangement(self) -> tuple[list[int], tuple[slice | None, ...]]:
        """The transposition and the index that give (*stack, channel, z, y, x)."""
        order = [axis for axis in self._axes if axis is not None]
        return order, tuple(None if axis is None else slice(None) for axis in self._axes)

    def to_kernel_axes(self, array: Array) -> Any:
        """A view as (*stack, channel, z, y, x) of an array that has the axes of `data`."""
        order, index = self._arrangement
        return array.transpose(order)[index]

    def from_kernel_axes(self, array: np.ndarray) -> np.ndarray:
        """The inverse of `to_kernel_axes`."""
        order, index = self._arrangement
        return array[tuple(each or 0 for each in index)].transpose(np.argsort(order))

    def in_data_order(self, values: Sequence[T]) -> tuple[T, ...]:
        """From a value for each of (*stack, channel, z, y, x), those for the axes of `data`."""
        return tuple(values[self._axes.index(axis)] for axis in range(self.data.ndim))

    def view(self, array: Array, plane: Plane, region: Region) -> Any:
        """Part of one plane, as (channel, z, y, x), of an array that has the axes of `data`."""
        return self.to_kernel_axes(array)[(*plane, slice(None), *region)]

    def part(self, plane: Plane, region: Region) -> "ImageArray":
        """Part of one plane as an image of its own, whose axes are (channel, z, y, x)."""
        mask = None if self.mask is None else self.view(self.mask, plane, region)
        return ImageArray(self.view(self.data, plane, region), 0, (), self.spacing, mask)

    def cropped(self, planes: Sequence[slice], region: Region) -> "ImageArray":
        """Those planes and that region, on the same axes."""
        index = self.in_data_order((*planes, slice(None), *region))
        mask = None if self.mask is None else self.mask[index]
        return replace(self, data=self.data[index], mask=mask)

    def loaded(self) -> "ImageArray":
        """The same image in memory."""
        data = self.data if isinstance(self.data, np.ndarray) else self.data.compute()
        mask = None if self.mask is None else np.asarray(self.mask)
        return replace(self, data=unmasked(data), mask=mask)

    def template(self, dtype: npt.DTypeLike, shape: Sequence[int] | None = None) -> "ImageArray":
        """The layout of a result, optionally with another spatial shape. It takes no memory."""
        lengths = list(self.data.shape)
        for axis, length in zip(self.spatial_axes, shape or (), strict=False):
            lengths[axis] = length
        return replace(self, data=np.broadcast_to(np.zeros((), dtype), lengths), mask=None)

    def without_channels(self) -> "ImageArray":
        """The first channel, on the remaining axes. It has the layout of labels for this image."""
        axis = self.channel_axis
        if axis is None:
            return self
        stack_axes = tuple(k - 1 if k > axis else k for k in self.stack_axes)
        return ImageArray(self.data[(slice(None),) * axis + (0,)], None, stack_axes, self.spacing)

    def read(self, plane: Plane, region: Region, keep_integers: bool = False) -> np.ndarray:
        """Contiguous floats, (channel, z, y, x), with NaN where masked. It may be the input.

        With `keep_integers`, those of 8 or 16 bits stay as they are, unless there is a mask.
        """
        values = self.view(self.data, plane, region)
        dtype = self.dtype
        if self.mask is not None:
            values = np.where(self.view(self.mask, plane, region), values, dtype.type("nan"))
        elif keep_integers and is_short_integer(values.dtype):
            dtype = values.dtype.newbyteorder("=")
        if is_interleaved(values):
            return deinterleaved(values, dtype)
        return np.require(values, dtype, ["C", "A", "W", "E"])

    def per_channel(self, value: PerChannel, name: str) -> np.ndarray:
        """One number for each channel, from an option in intensity units."""
        values = np.array(value, float, ndmin=1)
        if len(values) not in (1, self.channels):
            raise ValueError(
                f"{name} has {len(values)} values. Give one, or one for each of the image's "
                f"{self.channels} channels."
            )
        return values.repeat(self.channels // len(values))


def read_image(image: ImageInput, **layout: Unpack[Layout]) -> ImageArray:
    """The reader of most operations."""
    return ImageArray.of(image, **layout)


def read_frames(
    frames: Annotated[ArrayLike, Option("2D or 3D frames, with time first.")],
    *,
    channel_axis: ChannelAxis = None,
    mask: MaskInput = None,
) -> ImageArray:
    """The reader of operations on a time series."""
    return ImageArray.of(frames, "series", channel_axis=channel_axis, stack_axes=(0,), mask=mask)


def _checked_axis(axis: Any, ndim: int, name: str) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise ValueError(f"{name} is {axis}, but the array has only {ndim} axes.")
    return int(axis) % ndim


def is_short_integer(dtype: np.dtype[Any]) -> bool:
    """Whether it has 8 or 16 bits, as the counts of cameras do."""
    return dtype.kind in "iu" and dtype.itemsize <= 2


def as_option(values: np.ndarray) -> PerChannel:
    """One value for each channel, in the form that a user would type."""
    return float(values[0]) if len(values) == 1 else tuple(values.tolist())


def by_channel(values: np.ndarray) -> np.ndarray:
    """One number for each channel, shaped to broadcast over (channel, z, y, x)."""
    return values[:, None, None, None]


def brightness(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean over channels."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values.mean(axis, dtype=float)
