"""Resampling an image onto another grid, block by block."""

import functools
import math
import numbers
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from ..common.nearest import filled_from_nearest
from ..engine.arrays import Array, ArrayLike
from ..engine.blocks import Block, Tiling, make_blocks
from ..engine.execute import assemble_blocks
from ..engine.image import ImageArray, Region, by_channel, is_short_integer
from ..engine.operation import image_operation
from ..engine.options import Option, PerChannel
from ..engine.progress import Progress
from ..engine.tasks import BlockTask, Crop
from . import matrices
from .pyramid import lattice_points
from .registration import Registration
from .transform import Transform
from .warp_kernels import Lines, Source

Interpolation: TypeAlias = Literal["linear", "nearest", "cubic"]

# How far a value depends on others. A cubic spline's weights have fallen to 1e-7 by then.
_RADII = {"nearest": 1, "linear": 1, "cubic": 14}
# Blocks are halved until they fit. Each then takes a few milliseconds, so threads end together.
_MAX_BLOCK_PIXELS = {"nearest": 3 * 2**19, "linear": 3 * 2**19, "cubic": 3 * 2**18}
_MAX_BENT_BLOCK_PIXELS = 2**18
_MIN_BLOCK_PIXELS = 64
_MAX_ASPECT = 4


@image_operation()
def resample(
    image: ImageArray,
    matrix: Annotated[
        ArrayLike | Registration | Transform,
        Option(
            "From the image's spatial indices to the new grid's: a homogeneous matrix, a "
            "registration of two arrays, or one matrix for each index of the first stack axis."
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

    For a registration that was given `fixed_to_world` or `moving_to_world`, pass
    `np.linalg.inv(fixed_to_world) @ registration.transform @ moving_to_world`.

    Returns
    -------
    array
        It is lazy if the image is.

    Examples
    --------
    >>> resample(np.array([[0.0, 2, 4]] * 2), [[1, 0, 0], [0, 1, -0.5], [0, 0, 1]], shape=(1, 2))
    array([[1., 3.]])
    """
    inverses = [transform.inverse() for transform in _checked_transforms(matrix, image)]
    _check_shape(shape, image.ndim)
    dtype = image.data.dtype.newbyteorder("=") if interpolation == "nearest" else image.dtype
    template = image.template(dtype, shape)
    fills = _checked_fill(image, fill, dtype)
    # A block of a coarser grid reads more pixels than it makes.
    coarseness = np.prod(np.maximum(matrices.pixel_size(inverses[0].matrix), 1))
    most = _MAX_BENT_BLOCK_PIXELS if inverses[0].deformations else _MAX_BLOCK_PIXELS[interpolation]
    pixels = max(int(most / coarseness), _MIN_BLOCK_PIXELS)
    if inverses[0].deformations:
        tiling = Tiling(pixels, aspect=1)
    else:  # pixels are so quick that smaller blocks would cost more than threads save
        reads_whole_box = image.data.dtype.kind == "f" or interpolation == "cubic"
        aspect = 1 if reads_whole_box else _aspect(inverses[0].matrix)  # a square's is smallest
        tiling = Tiling(pixels, aspect=aspect, min_pixels=pixels)

    def tasks() -> Iterator[BlockTask]:
        for block in make_blocks(template, tiling):
            inverse = inverses[block.plane[0] if len(inverses) > 1 else 0]
            box = _source_region(image, block, inverse, _RADII[interpolation])
            function = functools.partial(_resample_block, block, inverse, box, interpolation, fills)
            yield BlockTask(block.plane, block.core, function, (Crop(image, block.plane, box),))

    return assemble_blocks(template, tasks(), progress, lazy=image.lazy)


def _checked_transforms(matrix: Any, image: ImageArray) -> list[Transform]:
    """One transform for all planes, or one for each index of the first stack axis."""
    if isinstance(matrix, Registration):
        if matrix.units is not None:
            raise ValueError(
                "This registration is between two layers' worlds, not between array indices. "
                "Pass it, with the layers, to napari_kde.resample."
            )
        matrix = matrix.transform
    if isinstance(matrix, Transform):
        if matrix.ndim != image.ndim:
            raise ValueError(f"The registration is {matrix.ndim}D, and the image {image.ndim}D.")
        return [matrix]
    try:
        stacked = np.asarray(matrix, float)
    except (TypeError, ValueError):
        raise TypeError(
            "matrix must be a matrix, a list of matrices or one registration."
        ) from None
    if stacked.ndim != 3:
        stacked = stacked[None]
    elif (len(stacked),) != image.stack_shape[:1]:
        raise ValueError(
            f"matrix holds {len(stacked)} matrices, and must hold one for each index of the first "
            f"stack axis. The stack's shape is {image.stack_shape}."
        )
    for each in stacked:
        matrices.checked_matrix(each, image.ndim, "matrix")
    return list(map(Transform, stacked))


def _check_shape(shape: Any, ndim: int) -> None:
    if shape is None:
        return
    if np.shape(shape) != (ndim,) or not all(isinstance(n, numbers.Integral) for n in shape):
        raise ValueError(f"shape must be {ndim} whole numbers, not {shape!r}.")
    if min(shape) < 1:
        raise ValueError(f"shape must be positive, not {shape!r}.")


def _checked_fill(image: ImageArray, fill: PerChannel | None, dtype: np.dtype[Any]) -> np.ndarray:
    """The fill value of each channel, in the result's dtype."""
    if fill is None:
        fill = np.nan if dtype.kind == "f" else 0
    values = image.per_channel(fill, "fill")
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype)
    if dtype.kind != "f" and not np.array_equal(converted, values):
        raise ValueError(f"fill is {fill}, which the result's dtype, {dtype}, cannot hold.")
    return converted


def _aspect(inverse: np.ndarray) -> int:
    """Long rows are quicker, until they slant across more of the image than the block is tall."""
    *across, along = np.abs(inverse[:-1, -2]).tolist()
    slant = max([*across, along / _MAX_ASPECT])
    return max(int(along / slant), 1)


def _source_region(image: ImageArray, block: Block, inverse: Transform, radius: int) -> Region:
    """The part of the image that a block of the result depends on. It is never empty."""
    core = block.core[-image.ndim :]
    bounds = inverse.bounds([span.start for span in core], [span.stop - 1 for span in core])
    spans = [slice(0, 1)] * (3 - image.ndim)
    for low, high, length in zip(*bounds, image.shape[-image.ndim :], strict=True):
        start = min(max(math.floor(low) - radius, 0), length - 1)
        stop = min(max(math.ceil(high) + radius + 1, start + 1), length)
        spans.append(slice(start, stop))
    z, y, x = spans
    return z, y, x


def _block_lines(block: Block, inverse: Transform, box: Region) -> Lines:
    """Where the block's pixels lie in the box."""
    corner = [span.start for span in block.core]
    origin = np.array([span.start for span in box])
    if not inverse.deformations:
        matrix = matrices.embed(inverse.matrix)
        matrix[:3, 3] += matrix[:3, :3] @ corner - origin
        return Lines.of_grid(matrix, block.shape)
    to_box = matrices.affine(1, -origin)
    from_block = matrices.affine(1, corner)
    ndim = inverse.ndim
    local = matrices.extract(to_box, ndim) @ inverse @ matrices.extract(from_block, ndim)
    return Lines.of_points(local.apply(lattice_points(np.array(block.shape[-ndim:]))))


def _resample_block(
    block: Block,
    inverse: Transform,
    box: Region,
    interpolation: Interpolation,
    fill: np.ndarray,
    part: ImageArray,
    out: np.ndarray,
) -> None:
    """Fill a block of the result, from the `part` of the image that lies in the box."""
    lines = _block_lines(block, inverse, box)
    values = np.asarray(part.data)
    known = _known_pixels(part)
    if known is not None and interpolation == "linear":
        values = np.where(known, values, 0)
    elif known is not None and interpolation == "cubic":
        values = filled_from_nearest(values, known)
    for channel, target, beyond in zip(values, out, fill, strict=True):
        _source(channel, lines, interpolation, fill.dtype).sample(lines, target, beyond)
    if known is None:
        return

    # A pixel covers half a step to each side of its centre.
    covered = Source.nearest(known).sample(lines, np.empty(block.shape, bool), False)
    if interpolation == "linear":  # the weights are normalised over the known pixels
        weights = Source.linear(known, fill.dtype).sample(
            lines, np.empty_like(out[0], order="C"), 0
        )
        np.divide(out, weights, out=out, where=covered)
    np.copyto(out, by_channel(fill), where=~covered)


def _source(
    channel: np.ndarray, lines: Lines, interpolation: Interpolation, dtype: np.dtype[Any]
) -> Source:
    if interpolation == "nearest":
        return Source.nearest(lines.laid_out(channel.astype(dtype, copy=False)))
    if interpolation == "linear":
        is_read_in_place = len(channel) == 1 and is_short_integer(channel.dtype)
        return Source.linear(lines.laid_out(channel) if is_read_in_place else channel, dtype)
    return Source.cubic(channel, dtype)


def _known_pixels(part: ImageArray) -> np.ndarray | None:
    """Where no channel is missing, as (z, y, x), or None if that is everywhere."""
    known = None if part.mask is None else np.asarray(part.mask)[0]
    if part.data.dtype.kind == "f":
        finite = functools.reduce(np.logical_and, np.isfinite(part.data))
        known = finite if known is None else known & finite
    return None if known is None or known.all() else known
