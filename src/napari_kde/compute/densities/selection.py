"""From a density back to the image: the pixels whose values lie in chosen shapes."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias, Unpack

import numpy as np

from ..common import noise
from ..engine import sampling
from ..engine.arrays import Array
from ..engine.blocks import Tiling, make_blocks
from ..engine.execute import assemble_blocks
from ..engine.image import ImageArray, ImageInput, Layout, brightness, read_image
from ..engine.jit import kernel
from ..engine.operation import image_operation
from ..engine.options import Option, Options
from ..engine.progress import Progress
from ..engine.tasks import BlockTask, Crop
from .color import CHROMA_PLANE, read_colors
from .color_quantization import cross_validated_bandwidth

Space: TypeAlias = Literal["value", "joint", "hue", "chromaticity"]

MAX_SHAPES = 255
# Within this many times the bandwidth or the noise of grey, a pixel has no clear hue.
_CLEAR = 3
# Colours that vary by more than this share of white are not merely noisy.
_NOISIEST = 0.02
# Pixels above the first share of white are glass, if most are within the second share of grey.
_PALE, _TINTED = 0.95, 0.04


_SpaceOption: TypeAlias = Annotated[
    Space, Option("Which density the shapes are drawn on. For joint, a and b are two channels.")
]


def _read(
    image: ImageInput, *, space: _SpaceOption = "value", **layout: Unpack[Layout]
) -> ImageArray:
    reader = read_colors if space in ("hue", "chromaticity") else read_image
    return reader(image, **layout)


def _resolve_defaults(source: ImageArray, options: Options, progress: Progress) -> Options:
    if options["space"] != "hue" or options["min_chroma"] is not None:
        return {}
    (tiles,) = sampling.sample_tiles([source])
    measured = noise.measure(np.einsum("kc,tc...->tk...", CHROMA_PLANE, tiles))
    speckle = min(measured.level.max() * measured.noisy, _NOISIEST * sampling.white_level(tiles))
    least = _CLEAR * max(cross_validated_bandwidth(source), speckle)
    colours = np.moveaxis(tiles, 1, -1).reshape(-1, 3)
    colours = colours[~np.isnan(colours[:, 0])]
    if len(colours):
        whiteness = colours.min(axis=1)
        white = np.quantile(whiteness, 0.99)
        tints = np.linalg.norm(colours[whiteness >= _PALE * white] @ CHROMA_PLANE.T, axis=1)
        if white > 0 and np.median(tints) < _TINTED * white:
            least = max(least, np.quantile(tints, 0.99))
    return {"min_chroma": float(least)}


@image_operation(_read, resolve=_resolve_defaults)
def select(
    image: ImageArray,
    shapes: Annotated[
        Sequence[Any],
        Option(
            "For values, (low, high) ranges. For hues, (start, end) in radians, anticlockwise. "
            "Otherwise polygons, as rows of (a, b) or of (x, y) on the chromaticity map."
        ),
    ],
    *,
    space: _SpaceOption = "value",
    min_chroma: Annotated[
        float | None,
        Option(
            "Pixels no further than this from grey have no hue to select. Automatically above the "
            "noise, and above the tint of a slide's bare glass.",
            at_least=0,
            unit="intensity",
        ),
    ] = None,
    progress: Progress = None,
) -> Array:
    """Label each pixel by the shape that holds its value: from 1, the later shape winning, or 0.

    Returns
    -------
    array
        uint8 labels, without the channel axis.

    Examples
    --------
    >>> select(np.array([[1, 5, 9]]), [(0, 2), (8, 9)])
    array([[1, 0, 2]], dtype=uint8)
    """
    source = image
    if space == "joint" and source.channels != 2:
        raise ValueError(f"space='joint' needs two channels, and the image has {source.channels}.")
    label = functools.partial(_label, _checked(shapes, space), space, min_chroma or 0.0)
    tasks = (
        BlockTask(block.plane, block.core, label, (Crop(source, block.plane, block.core),))
        for block in make_blocks(source, Tiling(2**20, aspect=1))
    )
    template = source.without_channels().template(np.uint8)
    return assemble_blocks(template, tasks, progress, lazy=source.lazy)


def _checked(shapes: Sequence[Any], space: Space) -> list[np.ndarray]:
    arrays = [np.array(shape, float) for shape in shapes]
    if len(arrays) > MAX_SHAPES:
        raise ValueError(f"shapes has {len(arrays)} entries, and the limit is {MOST_SHAPES}.")
    for array in arrays:
        if space in ("value", "hue") and (array.shape != (2,) or np.isnan(array).any()):
            raise ValueError(f"Each of shapes must be a pair of numbers, not {array.tolist()}.")
        if space not in ("value", "hue") and (array.shape[1:] != (2,) or len(array) < 3):
            raise ValueError("Each of shapes must be a polygon: three or more rows of two numbers.")
    return arrays


def _label(
    shapes: Sequence[np.ndarray], space: Space, min_chroma: float, part: ImageArray
) -> np.ndarray:
    values = part.read((), part.whole).reshape(part.channels, -1).astype(float)
    values[:, ~np.isfinite(values).all(axis=0)] = np.nan
    if space == "value":
        level = brightness(values)
        inside = ((min(shape) <= level) & (level <= max(shape)) for shape in shapes)
    elif space == "hue":
        x, y = CHROMA_PLANE @ (values - values[0])  # so that grey is exactly 0
        hue, turn = np.where(np.hypot(x, y) > min_chroma, np.arctan2(y, x), np.nan), 2 * np.pi
        inside = (
            (hue - a) % turn <= (turn if b - a >= turn else (b - a) % turn) for a, b in shapes
        )
    else:
        if space == "chromaticity":
            lengths = np.linalg.norm(values, axis=0)
            values = CHROMA_PLANE @ values / np.where(lengths > 0, lengths, np.nan)
        inside = (_within(shape, values) for shape in shapes)
    labels = np.zeros(values.shape[1], np.uint8)
    for number, chosen in enumerate(inside, 1):
        labels[chosen] = number
    return labels.reshape(part.shape)


@kernel
def _within(polygon: np.ndarray, points: np.ndarray) -> np.ndarray:
    """By the even-odd rule. Points are columns, and NaN is outside."""
    inside, xs, ys = np.zeros(points.shape[1], np.bool_), points[0], points[1]
    for k in range(len(polygon)):
        x0, y0, x1, y1 = polygon[k - 1, 0], polygon[k - 1, 1], polygon[k, 0], polygon[k, 1]
        slope = (x1 - x0) / (y1 - y0)
        for i in range(len(inside)):
            inside[i] ^= ((y0 > ys[i]) != (y1 > ys[i])) & (xs[i] < x0 + (ys[i] - y0) * slope)
    return inside
