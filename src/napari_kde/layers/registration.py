"""Registering layers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeAlias

from napari.layers import Image

from .. import compute
from ..compute.engine.options import Option
from ..compute.engine.options import Options
from ..compute.engine.operation import operation
from . import axes
from .layer_array import Channel
from .layer_array import ChannelAxis
from .layer_array import LayerArray
from .layer_array import Source
from .layer_array import SpatialNdim
from .regrid import READ
from .regrid import MaskLayer
from .regrid import masked
from .time_series import frames_of
from .time_series import in_time

_Plane: TypeAlias = Annotated[
    Sequence[Any] | None,
    Option("Of a stack, the plane to use: an index for each axis that is not space or channels."),
]
_ARRAYS_ONLY = ("fixed_to_world", "moving_to_world", "to_world")


def _pair(
    *,
    spatial_ndim: SpatialNdim = None,
    fixed_mask: MaskLayer = None,
    moving_mask: MaskLayer = None,
    fixed_channel_axis: ChannelAxis = None,
    moving_channel_axis: ChannelAxis = None,
    fixed_plane: _Plane = None,
    moving_plane: _Plane = None,
) -> None:
    """Declares how the two layers are read."""


def _read_pair(
    fixed: Image, moving: Image, options: Options
) -> tuple[list[Any], Options, tuple[str, ...]]:
    """Compute's two images and its options, in one unit, and that unit for each axis."""
    rest, images, units = dict(options), [], None
    ndim = rest.pop("spatial_ndim", None)
    for name, layer in (("fixed", fixed), ("moving", moving)):
        view = LayerArray.of(
            layer, spatial_ndim=ndim, channel_axis=rest.pop(f"{name}_channel_axis", None)
        )
        units = units or axes.common_unit(layer, view.spatial_axes)
        if len(units) != len(view.spatial_axes):
            raise ValueError(
                f"Layer {fixed.name!r} is {len(units)}D, and {moving.name!r} is not. "
                "Choose spatial_ndim for both."
            )
        plane = _plane(view, rest.pop(f"{name}_plane", None), name)
        index = tuple(plane.get(axis, slice(None)) for axis in range(layer.ndim))
        mask = masked(view, rest.pop(f"{name}_mask", None)).mask
        rest[f"{name}_mask"] = None if mask is None else mask[*view.drop_channel(index)]
        rest[f"{name}_to_world"] = view.in_space(units, repr(fixed.name))
        if view.channel_axis is not None:
            rest[f"{name}_channel_axis"] = view.channel_axis - sum(
                k < view.channel_axis for k in plane
            )
        same_planes = [x for x in view.levels() if all(x.shape[k] == view.shape[k] for k in plane)]
        levels = [level.data[index] for level in same_planes]
        images.append(levels if len(levels) > 1 else levels[0])
    return images, rest, tuple(map(str, units or ()))


def _plane(view: LayerArray, plane: Sequence[int] | None, name: str) -> dict[int, int]:
    lengths = [view.shape[axis] for axis in view.stack_axes]
    if plane is None and max(lengths, default=1) == 1:
        plane = [0] * len(lengths)
    if (
        plane is None
        or len(plane) != len(lengths)
        or not all(0 <= k < n for k, n in zip(plane, lengths, strict=True))
    ):
        raise ValueError(
            f"Layer {view.layer.name!r} is a stack of {tuple(lengths)} planes. Choose one "
            f"with {name}_plane, or if it is a volume, pass spatial_ndim=3."
        )
    return dict(zip(view.stack_axes, plane, strict=True))


@operation(like=[compute.register, _pair], without=_ARRAYS_ONLY)
def register(fixed: Source, moving: Source, **options: Any) -> compute.Registration:
    """Find where the moving layer lies on the fixed one. Neither is changed.

    They may differ in size, pixel size, unit and contrast. Where the moving layer is now is the
    starting point, but no first guess is needed.

    Returns
    -------
    Registration
        To pass to `transform` or `resample`, once you have checked `reliable`.
    """
    images, rest, units = _read_pair(fixed, moving, options)
    return replace(compute.register(*images, **rest), units=units)


@operation(like=[compute.landscape, _pair], without=_ARRAYS_ONLY)
def landscape(
    fixed: Source,
    moving: Source,
    parameters: Annotated[
        Mapping[str, Sequence[Any]], vars(compute.landscape)["declared"]["parameters"].option
    ],
    **options: Any,
) -> compute.Landscape:
    """Mutual information as the moving layer is turned, shifted or scaled, by several estimators.

    Returns
    -------
    Landscape
        With `information` for each estimator, `best(estimator)` and `plot()`.
    """
    images, rest, _ = _read_pair(fixed, moving, options)
    return compute.landscape(images[0], images[1], parameters, **rest)


@operation(like=[compute.register_series, *READ], without=_ARRAYS_ONLY)
def register_series(
    layer: Source, *, channel: Channel = None, **options: Any
) -> list[compute.Registration]:
    """Find the drift of each frame of a time series.

    Returns
    -------
    list of Registration
        One for each frame, to pass to `correct_drift`. Bad frames are not `reliable`.
    """
    view, rest = in_time(layer, options)
    frames, layout = frames_of(view.one_channel(channel))
    found = compute.register_series(frames, to_world=view.in_space(), **rest, **layout)
    units = tuple(map(str, axes.common_unit(layer, view.spatial_axes)))
    return [replace(each, units=units) for each in found]
