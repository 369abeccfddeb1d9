"""Densities of layers, and the ways back from a density to the image."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from napari.layers import Image, Labels, Shapes
from napari.utils import CyclicLabelColormap
from skimage import measure

from .. import compute
from ..compute.densities.color import MAP_RADIUS
from ..compute.densities.selection import Space
from ..compute.engine.arrays import Array
from ..compute.engine.options import Option
from ..compute.engine.options import Options
from . import provenance
from .layer_array import Channel
from .layer_array import LayerArray
from .layer_array import Part
from .layer_array import Source
from .output_layers import labels_like
from .output_layers import placement
from .regrid import READ
from .regrid import between
from .regrid import masked
from .regrid import read
from .regrid import reading
from .regrid import resample_onto
from .regrid import shared_axes

_Other: TypeAlias = Annotated[
    Image, Option("A second Image layer, read where it overlaps the first.")
]
_OtherChannel: TypeAlias = Annotated[
    int | None, Option("The same for the second layer.", at_least=0, advanced=True)
]

# A selection with more pixels than this is lazy, so that it shows at once.
_LARGEST_SELECTION = 2**23
_LARGEST_CONTOURED = 2048**2
MOST_CONTOURS = 300
# Of a selection's labels, in turn: bright, so that they show on an image and on a plot.
SELECTION_COLOURS = ("#00e5ff", "#ffd600", "#76ff03", "#ff4081", "#ff9100", "#b388ff")


def _part(layer: Image, region: Any, options: Options) -> tuple[LayerArray, Options]:
    """The region is cut before the mask is laid on it, so that it alone is read."""
    view, rest = read(layer, options | {"mask": None})
    return masked(view.cropped(region), options.get("mask")), rest


def _mean(data: Array, axis: int | None) -> Array:
    if axis is None:
        return data
    return (
        data.squeeze(axis)
        if data.shape[axis] == 1
        else data.mean(axis, dtype=np.result_type(data.dtype, "f4"))
    )


def _paired(
    view: LayerArray, channel: int | None, other: Image, other_channel: int | None
) -> tuple[Array, Array, Options]:
    """One channel of each on the view's grid, and their layout."""
    shared = None if view.rgb or view.channel_axis is None else view.channel_axis
    fits = shared is not None and other.ndim == view.layer.ndim and not other.rgb
    second = LayerArray.of(other, channel_axis=shared if fits else None)
    if not second.layer.multiscale:
        second, other_channel = second.one_channel(other_channel), None
    corners = np.indices((2,) * other.ndim).reshape(other.ndim, -1).T * second.shape - 0.5
    matrix = between(other, second.to_world, view)
    at = corners @ matrix[:-1, :-1].T + matrix[:-1, -1]
    lengths = [view.shape[k] for k in shared_axes(other, view)]
    if np.any(((at.max(axis=0) < 0) | (at.min(axis=0) > lengths))[list(second.spatial_axes[-2:])]):
        raise ValueError(f"Layers {view.layer.name!r} and {other.name!r} do not overlap there.")

    b = resample_onto(second, view)
    axis = view.layer.ndim if second.rgb else shared if fits else None
    b = _mean(
        b if other_channel is None or axis is None else np.take(b, [other_channel], axis), axis
    )
    if b.ndim > len(view.drop_channel(view.shape)):
        b = b[(slice(None),) * (view.channel_axis or 0) + (0,)]
    kept = view.drop_channel(range(view.layer.ndim))
    layout = view.layout | {
        "channel_axis": None,
        "stack_axes": [kept.index(k) for k in view.stack_axes],
    }
    return _mean(view.one_channel(channel).data, view.channel_axis), b, layout


@reading(like=[compute.density, *READ])
def density(
    layer: Source, *, channel: Channel = None, region: Part = None, **options: Any
) -> compute.Density:
    """How probable each of a layer's values is.

    Returns
    -------
    Density
        With `probability`, `edges`, `entropy` and `plot()`.
    """
    view, rest = _part(layer, region, options)
    return compute.density(view.one_channel(channel).data, **rest, **view.layout)


@reading(like=[compute.joint_density, *READ])
def joint_density(
    a: Source,
    b: _Other,
    *,
    channel: Channel = None,
    other_channel: _OtherChannel = None,
    region: Part = None,
    **options: Any,
) -> compute.JointDensity:
    """How probable each pair of values is, where two layers overlap in the world.

    Returns
    -------
    JointDensity
        With `probability[bin of a, bin of b]`, `edges`, the entropies and `plot()`.
    """
    view, rest = _part(a, region, options)
    first, second, layout = _paired(view, channel, b, other_channel)
    return compute.joint_density(first, second, **rest, **layout)


@reading(like=[joint_density])
def mutual_information(a: Source, b: _Other, **options: Any) -> float:
    """How much one layer's value tells of the other's where they overlap, in nats."""
    return joint_density(a, b, **options).mutual_information


def _in_colour(function: Callable[..., Any], layer: Image, region: Any, options: Options) -> Any:
    view, rest = _part(layer, region, options)
    if view.channel_axis is None:
        raise ValueError(
            f"Layer {layer.name!r} has no colours: it must be RGB, or have a channel_axis."
        )
    return function(view.data, **rest, **view.layout)


@reading(like=[compute.hue_density, *READ])
def hue_density(layer: Source, *, region: Part = None, **options: Any) -> compute.Density:
    """How probable each hue of an RGB layer is, in radians from red through green and blue.

    Returns
    -------
    Density
        With `probability`, `edges`, `entropy` and `plot()`.
    """
    return _in_colour(compute.hue_density, layer, region, options)


@reading(like=[compute.chromaticity_density, *READ])
def chromaticity_density(
    layer: Source, *, region: Part = None, **options: Any
) -> compute.ChromaticityDensity:
    """How probable each colour's direction in RGB is, whatever its brightness.

    Returns
    -------
    ChromaticityDensity
        With `pdf(unit_vectors)`, `map()` and `plot()`.
    """
    return _in_colour(compute.chromaticity_density, layer, region, options)


def density_image(found: compute.JointDensity | compute.ChromaticityDensity) -> Image:
    """A joint or chromaticity density as an Image layer.

    A joint density's world coordinates are the two images' values: a down, and b across. Those of
    a chromaticity density are x and y on its map.
    """
    if isinstance(found, compute.JointDensity):
        values, name, labels = found.probability, "joint density", ("a", "b")
        scale, start = [x[1] - x[0] for x in found.edges], [x[0] for x in found.edges]
    elif isinstance(found, compute.ChromaticityDensity):
        values, name, labels = found.map(), "chromaticity density", ("x", "y")
        scale, start = [2 * MAP_RADIUS / len(values)] * 2, [-MAP_RADIUS] * 2
    else:
        raise TypeError(f"A joint or chromaticity density is needed, not {type(found).__name__}.")
    translate = np.add(start, np.divide(scale, 2))
    return Image(
        values,
        name=name,
        scale=scale,
        translate=translate,
        axis_labels=labels,
        colormap="magma",
        gamma=0.4,
    )


@reading(like=[compute.select, *READ], without=("spacing", "stack_axes", "space"))
def select(
    layer: Source,
    shapes: Annotated[Sequence[Any], vars(compute.select)["declared"]["shapes"].option],
    *,
    space: Annotated[Space, Option("Which density the shapes are drawn on.")] = "value",
    other: Annotated[Image | None, Option("For a joint density, its second layer.")] = None,
    channel: Channel = None,
    other_channel: _OtherChannel = None,
    **options: Any,
) -> Labels:
    """The pixels whose values lie in shapes drawn on a density, with one label for each shape."""
    if (space == "joint") != (other is not None):
        raise ValueError("space='joint' and the second layer, other, go together.")
    view, rest = read(layer, options | {"mask": None})
    view = view.chunked_above(_LARGEST_SELECTION)
    levels = []
    for level in view.pyramid():
        level = masked(level, options.get("mask"))
        data = (level.one_channel(channel) if space == "value" else level).data
        layout = level.layout
        if other is not None:
            a, b, layout = _paired(level, channel, other, other_channel)
            data, layout["channel_axis"] = np.stack([a, b], axis=-1), -1
        rest |= compute.settings(compute.select, data, shapes, **rest | {"space": space}, **layout)
        levels.append(compute.select(data, shapes, **rest, **layout))
    used = (
        options
        | rest
        | {
            "other": other,
            "channel": channel,
            "other_channel": other_channel,
        }
    )
    text = provenance.call(select, layer, list(shapes), **used)
    return labels_like(
        view,
        levels,
        "selection",
        colormap=CyclicLabelColormap(["transparent", *SELECTION_COLOURS]),
        metadata=provenance.record(text, used),
    )


@reading(like=[LayerArray.of])
def isocontours(
    layer: Source,
    values: Annotated[Sequence[Any], Option("The values at which to draw them.")],
    *,
    channel: Channel = None,
    region: Part = None,
    **options: Any,
) -> Shapes:
    """The lines along which one plane of a layer has these values.

    Noise makes a great many tiny ones, so only the 300 longest at each value are kept.
    """
    view = read(layer, options)[0].cropped(region).one_channel(channel)
    plane = _mean(view.data, view.channel_axis)
    sides = [view.shape[k] for k in view.spatial_axes[-2:]]
    if plane.size > min(math.prod(sides), _LARGEST_CONTOURED):
        raise ValueError(
            f"Isocontours are drawn on one plane of up to {_LARGEST_CONTOURED:,} pixels, not on "
            f"{plane.shape}. Choose a region or a level."
        )
    plane, paths, levels = np.asarray(plane, float).reshape(sides), [], []
    for value in values:
        found = sorted(measure.find_contours(plane, value), key=len, reverse=True)[:MOST_CONTOURS]
        paths += [
            measure.approximate_polygon(x, 0.1) @ np.eye(layer.ndim)[list(view.spatial_axes[-2:])]
            for x in found
        ]
        levels += [float(value)] * len(found)
    used = options | {"channel": channel, "region": region}
    colours = [SELECTION_COLOURS[list(values).index(x) % len(SELECTION_COLOURS)] for x in levels]
    return Shapes(
        paths,
        ndim=layer.ndim,
        shape_type="path",
        features={"value": levels},
        edge_color=colours or "white",
        edge_width=max(0.5, max(plane.shape) / 800),
        name=f"{layer.name} isocontours",
        metadata=provenance.record(provenance.call(isocontours, layer, list(values), **used), used),
        **placement(view),
    )
