"""Resampling an image onto another grid, block by block."""

import functools
import itertools
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from scipy import ndimage

from ..engine.arrays import Array
from ..engine.blocks import Block, Tiling, make_blocks
from ..engine.execute import assemble_blocks
from ..engine.image import ImageArray, Region, by_channel
from ..engine.operation import image_operation
from ..engine.options import Option, PerChannel
from ..engine.progress import Progress
from ..engine.tasks import BlockTask, Crop
from . import matrices

Interpolation: TypeAlias = Literal["linear", "nearest", "cubic"]

_ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}
# How far a value depends on others. A cubic spline's reach has fallen to 1e-7 by then.
_REACH = {"nearest": 1, "linear": 1, "cubic": 14}
_BLOCK_PIXELS = 2**20


@image_operation()
def resample(
    image: ImageArray,
    matrix: Annotated[
        Any,
        Option(
            "Homogeneous, from the image's spatial indices to the new grid's. Or one such matrix "
            "for each index of the first stack axis."
        ),
    ],
    *,
    shape: Annotated[
        tuple[int, ...] | None, Option("The new grid's spatial shape. Default: the image's.")
    ] = None,
    interpolation: Annotated[
        Interpolation, Option("Use nearest for labels. It alone keeps the dtype.", advanced=True)
    ] = "linear",
    fill: Annotated[
        PerChannel | None,
        Option(
            "The value where the image is missing or does not reach. By default NaN, or for an "
            "integer result 0, the background of labels.",
            unit="intensity",
        ),
    ] = None,
    progress: Progress = None,
) -> Array:
    """The image's values on a new grid.

    Returns
    -------
    array
        It is lazy if the image is.

    Examples
    --------
    >>> resample(np.array([[0.0, 2, 4]] * 2), [[1, 0, 0], [0, 1, -0.5], [0, 0, 1]], shape=(1, 2))
    array([[1., 3.]])
    """
    source = image
    backs = _inverses(matrix, source)
    if shape is not None and (len(shape) != source.ndim or min(shape) < 1):
        raise ValueError(f"shape must be {source.ndim} positive whole numbers, not {shape!r}.")
    dtype = source.data.dtype.newbyteorder("=") if interpolation == "nearest" else source.dtype
    template = source.template(dtype, shape)
    fills = _checked_fill(source, fill, dtype)
    # A block of a coarser grid reads more than it makes.
    coarseness = np.prod(np.maximum(np.linalg.norm(backs[0][:3, :3], axis=0), 1))
    pixels = max(int(_BLOCK_PIXELS / coarseness), 64)

    def tasks() -> Iterator[BlockTask]:
        for block in make_blocks(template, Tiling(pixels, aspect=1)):
            back = backs[block.plane[0] if len(backs) > 1 else 0]
            box = _needed(source, block, back, interpolation)
            function = functools.partial(_sample, block, back, box, interpolation, fills)
            yield BlockTask(block.plane, block.core, function, (Crop(source, block.plane, box),))

    return assemble_blocks(template, tasks(), progress, lazy=source.lazy)


def _checked_fill(image: ImageArray, fill: PerChannel | None, dtype: np.dtype[Any]) -> np.ndarray:
    """The fill value of each channel, in the result's dtype and shaped to broadcast."""
    if fill is None:
        fill = np.nan if dtype.kind == "f" else 0
    values = image.per_channel(fill, "fill")
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype)
    if dtype.kind != "f" and not np.array_equal(converted, values):
        raise ValueError(f"fill is {fill}, which the result's dtype, {dtype}, cannot hold.")
    return by_channel(converted)


def _inverses(matrix: Any, image: ImageArray) -> list[np.ndarray]:
    matrices = np.asarray(matrix, float)
    if matrices.ndim != 3:
        matrices = matrices[None]
    elif (len(matrices),) != image.stack_shape[:1]:
        raise ValueError(
            f"matrix holds {len(matrices)} matrices, and must hold one for each index of the first "
            f"stack axis. The stack's shape is {image.stack_shape}."
        )
    return [np.linalg.inv(matrices.checked_matrix(x, image.ndim, "matrix")) for x in matrices]


def _needed(
    image: ImageArray, block: Block, back: np.ndarray, interpolation: Interpolation
) -> Region:
    """The part of the image that a block of the result depends on. It is never empty."""
    corners = np.array(list(itertools.product(*((k.start, k.stop - 1) for k in block.core))))
    at, shape, reach = (
        matrices.map_points(back, corners),
        np.array(image.shape),
        _REACH[interpolation],
    )
    start = np.clip(np.floor(at.min(axis=0)) - reach, 0, shape - 1).astype(int)
    stop = np.clip(np.ceil(at.max(axis=0)) + reach + 1, start + 1, shape).astype(int)
    z, y, x = itertools.starmap(slice, zip(start.tolist(), stop.tolist(), strict=True))
    return z, y, x


def _sample(
    block: Block,
    back: np.ndarray,
    box: Region,
    interpolation: Interpolation,
    fill: np.ndarray,
    part: ImageArray,
) -> np.ndarray:
    """A block of the result, from the part of the image in the box."""
    values, mask = part.data, part.mask
    local = (
        matrices.affine(1, [-k.start for k in box])
        @ back
        @ matrices.affine(1, [k.start for k in block.core])
    )
    flat = values.shape[1] == block.shape[0] == 1 and np.array_equal(local[0], np.eye(4)[0])

    def warp(plane: np.ndarray, order: int, mode: str) -> np.ndarray:
        k = int(flat)  # SciPy is several times faster without the axis of length 1
        moved = ndimage.affine_transform(
            plane[0] if flat else plane,
            local[k:, k:],
            output_shape=block.shape[k:],
            order=order,
            mode=mode,
        )
        return moved.reshape(block.shape)

    # A pixel covers half a step to each side of its centre.
    known = np.isfinite(values).all(axis=0) & (True if mask is None else np.asarray(mask[0]))
    covered = warp(known.view(np.uint8), 0, "grid-constant").view(bool)
    if interpolation == "nearest":
        index = warp(np.arange(known.size).reshape(known.shape), 0, "nearest")
        moved = values.reshape(len(values), -1)[:, index]
        return np.where(covered, moved, fill)

    values = values.astype(part.dtype)
    if known.any() and not known.all():
        nearest = ndimage.distance_transform_edt(
            ~known, return_distances=False, return_indices=True
        )
        values = values[:, *nearest]
    moved = np.stack([warp(channel, _ORDERS[interpolation], "nearest") for channel in values])
    return np.where(covered, moved, fill)
