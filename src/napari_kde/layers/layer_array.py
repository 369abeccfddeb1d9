"""A layer as compute sees it: an array, the meaning of its axes, and its place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

import dask.array as da
import numpy as np
from napari.layers import Image, Labels, Layer

from ..compute.engine.blocks import normalize_region
from ..compute.engine.arrays import Array
from ..compute.engine.arrays import as_array
from ..compute.engine.options import Option
from ..compute.engine.options import Options
from . import axes

Source: TypeAlias = Annotated[Image, Option("An Image layer.")]
SpatialNdim: TypeAlias = Annotated[
    Literal[2, 3] | None,
    Option(
        "Work plane by plane, or in 3D. Automatically 3D if an axis is labelled z or is a length."
    ),
]
ChannelAxis: TypeAlias = Annotated[
    int | None,
    Option("The axis of the layer that holds channels. RGB layers need none."),
]
Level: TypeAlias = Annotated[
    int | None,
    Option(
        "Of a multiscale layer, use this level alone. 0 is the finest.", at_least=0, advanced=True
    ),
]
Part: TypeAlias = Annotated[
    Sequence[Any] | None, Option("Only this part: an index or a slice for each axis of the layer.")
]
Channel: TypeAlias = Annotated[
    int | None,
    Option("Use this channel alone. Automatically the mean of all.", at_least=0, advanced=True),
]

# The viewer computes the whole plane of a single-scale layer, so larger lazy ones get levels.
LARGEST_PLANE = 2048**2
# Results with more pixels than this are lazy where they can be.
LARGEST_EAGER = 2**26
_CHUNK = 1024


@dataclass(frozen=True)
class LayerArray:
    """`data` has the layer's axes, and after them any RGB channels, without alpha."""

    layer: Layer
    data: Array
    channel_axis: int | None
    spatial_axes: tuple[int, ...]
    to_layer: np.ndarray  # from its indices to those of the layer's finest level
    level: int | None = None  # as chosen by the user
    alpha: Array = None
    mask: Array = None  # with the axes of `data`, less the channels'

    @classmethod
    def of(
        cls,
        layer: Layer,
        *,
        spatial_ndim: SpatialNdim = None,
        channel_axis: ChannelAxis = None,
        level: Level = None,
    ) -> "LayerArray":
        if not isinstance(layer, Image | Labels):
            hint = " For arrays, use napari_kde.compute." if hasattr(layer, "shape") else ""
            raise TypeError(
                f"An Image or Labels layer is needed, not {type(layer).__name__}.{hint}"
            )
        levels = list(layer.data) if layer.multiscale else [layer.data]
        if (level or 0) >= len(levels):
            raise ValueError(f"level is {level}, and layer {layer.name!r} has only {len(levels)}.")
        data, alpha = as_array(levels[level or 0], f"layer {layer.name!r}"), None
        if getattr(layer, "rgb", False):
            if channel_axis is not None:
                raise ValueError(f"Layer {layer.name!r} is RGB, so it takes no channel_axis.")
            channel_axis, alpha = layer.ndim, data[..., 3:] if data.shape[-1] > 3 else None
            data = data[..., :3]
        elif channel_axis is not None:
            if not -layer.ndim <= channel_axis < layer.ndim:
                raise ValueError(
                    f"channel_axis is {channel_axis}, and the layer has {layer.ndim} axes."
                )
            channel_axis %= layer.ndim
        factors = np.divide(levels[0].shape, levels[level or 0].shape)[: layer.ndim]
        spatial = axes.spatial_axes(layer, spatial_ndim, channel_axis)
        return cls(
            layer, data, channel_axis, spatial, _steps(factors, (factors - 1) / 2), level, alpha
        )

    @property
    def rgb(self) -> bool:
        return self.channel_axis == self.layer.ndim

    @property
    def lazy(self) -> bool:
        return isinstance(self.data, da.Array)

    @property
    def shape(self) -> tuple[int, ...]:
        """Along the layer's axes."""
        return self.data.shape[: self.layer.ndim]

    @property
    def stack_axes(self) -> tuple[int, ...]:
        others = (self.channel_axis, *self.spatial_axes)
        return tuple(axis for axis in range(self.layer.ndim) if axis not in others)

    @property
    def to_world(self) -> np.ndarray:
        return axes.to_world(self.layer) @ self.to_layer

    def in_space(
        self, units: Sequence[Any] | None = None, other: str = "its last axis"
    ) -> np.ndarray:
        """From the spatial indices to the world in these units, or else in one unit."""
        units = units or axes.common_unit(self.layer, self.spatial_axes)
        convert = axes.conversion(self.layer, self.spatial_axes, units, other)
        return convert @ axes.block(self.to_world, self.spatial_axes)

    @property
    def spacing(self) -> tuple[float, ...]:
        if any(axes.role(self.layer, axis) == "time" for axis in self.spatial_axes[-2:]):
            return (1.0,) * len(self.spatial_axes)  # a kymograph's two axes have no common measure
        return tuple(np.linalg.norm(self.in_space()[:-1, :-1], axis=0).tolist())

    @property
    def layout(self) -> Options:
        """The arguments that tell compute how to read `data`."""
        return {
            "spacing": self.spacing,
            "channel_axis": self.channel_axis,
            "stack_axes": self.stack_axes,
            "mask": self.mask,
        }

    def drop_channel(self, values: Sequence[Any]) -> list[Any]:
        """One value for each axis of the layer, without that of the channels."""
        return [value for axis, value in enumerate(values) if axis != self.channel_axis]

    def cropped(self, region: Sequence[Any] | None) -> "LayerArray":
        """That part. No axis is dropped."""
        return self if region is None else self._sliced(normalize_region(region, self.shape))

    def one_channel(self, channel: int | None) -> "LayerArray":
        """With that channel alone on the axis of channels."""
        if channel is None:
            return self
        count = 1 if self.channel_axis is None else self.data.shape[self.channel_axis]
        if channel >= count:
            raise ValueError(
                f"channel is {channel}, and layer {self.layer.name!r} has only {count}."
            )
        if self.channel_axis is None:
            return self
        return replace(
            self,
            data=self.data[(slice(None),) * self.channel_axis + (slice(channel, channel + 1),)],
        )

    def chunked(self) -> "LayerArray":
        """Lazy, if it is not already."""
        if self.lazy:
            return self
        sides = dict.fromkeys(self.stack_axes, 1) | dict(
            zip(self.spatial_axes[::-1], (_CHUNK, _CHUNK, 8), strict=False)
        )
        chunks = tuple(sides.get(axis, -1) for axis in range(self.data.ndim))
        return replace(self, data=da.from_array(self.data, chunks, name=False))

    def chunked_above(self, pixels: int = LARGEST_EAGER) -> "LayerArray":
        return self.chunked() if math.prod(self.shape) > pixels else self

    def levels(self) -> list["LayerArray"]:
        """The layer's own levels from this one down, or this alone if it was chosen."""
        if not self.layer.multiscale or self.level is not None:
            return [self]
        options: Options = {
            "spatial_ndim": len(self.spatial_axes),
            "channel_axis": None if self.rgb else self.channel_axis,
        }
        return [self] + [
            LayerArray.of(self.layer, level=k, **options) for k in range(1, len(self.layer.data))
        ]

    def pyramid(self) -> list["LayerArray"]:
        """The levels that a result needs for the viewer to compute only what it shows."""
        found = self.levels()
        if len(found) > 1:
            found = [each.chunked() for each in found]
        coarsest = found[-1]
        for halved in halvings(coarsest.data, self.spatial_axes[-2:], begun=len(found) > 1):
            thinner = found[-1]._sliced(halved[: self.layer.ndim])
            found.append(replace(thinner, data=thinner.data.rechunk(coarsest.data.chunksize)))
        return found

    def _sliced(self, slices: Sequence[slice]) -> "LayerArray":
        steps = _steps([span.step or 1 for span in slices], [span.start for span in slices])
        return replace(
            self,
            data=self.data[tuple(slices)],
            to_layer=self.to_layer @ steps,
            alpha=None if self.alpha is None else self.alpha[tuple(slices)],
            mask=None if self.mask is None else self.mask[tuple(self.drop_channel(slices))],
        )


def halvings(array: Array, plane: Sequence[int], begun: bool = False) -> list[tuple[slice, ...]]:
    """For each level that a lazy array lacks, the index that takes it from the level before.

    Once levels have `begun`, they go on to a size that is quick to compute whole.
    """
    sides = [array.shape[axis] for axis in plane]
    if not isinstance(array, da.Array) or (math.prod(sides) <= LARGEST_PLANE and not begun):
        return []
    halved = tuple(slice(0, None, 1 + (axis in plane)) for axis in range(array.ndim))
    found = []
    while math.prod(sides) > LARGEST_PLANE / 4:
        sides = [-(-side // 2) for side in sides]
        found.append(halved)
    return found


def _steps(factors: Any, offsets: Any) -> np.ndarray:
    matrix = np.diag([*map(float, factors), 1.0])
    matrix[:-1, -1] = offsets
    return matrix
