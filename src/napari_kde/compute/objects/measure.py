"""Measuring the objects of a label image."""

from collections.abc import Sequence
from typing import Annotated, Any, Unpack

import numpy as np

from ..common.labels import block_position, run_lengths
from ..common.measurements import Measurements
from ..common.region_stats import RegionStats
from ..engine.arrays import ArrayLike, as_array
from ..engine.blocks import Block, Tiling
from ..engine.execute import collect_blocks
from ..engine.image import ImageArray, Layout, Triple
from ..engine.operation import image_operation
from ..engine.options import Option
from ..engine.progress import Progress

_TILING = Tiling(2**20, min_pixels=2**18)
# Blocks are read as floats, which hold whole numbers exactly only below this.
_MAX_LABEL = 2**53


def _read(
    labels: Annotated[
        ArrayLike, Option("Whole numbers, with 0 for the background. They need not be consecutive.")
    ],
    image: Annotated[
        ArrayLike | None,
        Option(
            "The intensities to measure: the shape of the labels, plus any channel axis. The axes "
            "that the options name are this array's."
        ),
    ] = None,
    **layout: Unpack[Layout],
) -> tuple[ImageArray, ImageArray | None]:
    labels = as_array(labels, "array of labels")
    if image is None and layout.get("channel_axis") is not None:
        raise ValueError("channel_axis names an axis of the image, and no image was given.")
    source = ImageArray.of(labels if image is None else image, **layout)
    grid = source.without_channels()
    if labels.shape != grid.data.shape:
        raise ValueError(
            f"labels has shape {labels.shape}; it must be {grid.data.shape}, the image's without "
            "channels. Name the image's axis of channels with channel_axis."
        )
    objects = ImageArray.of(labels, stack_axes=grid.stack_axes, mask=layout.get("mask"))
    return objects, None if image is None else source


@image_operation(_read)
def measure(
    labels: ImageArray,
    image: ImageArray | None = None,
    *,
    spacing: Annotated[
        Sequence[Any] | None,
        Option("The pixel size along each spatial axis. Lengths are in its unit."),
    ] = None,
    progress: Progress = None,
) -> Measurements:
    """Measure the size, position, shape and intensity of each labelled object.

    Masked pixels belong to no object, and the image's missing pixels are left out of the
    intensities. Lazy arrays are read once, block by block.

    Returns
    -------
    Measurements
        One row for each label in each plane of a stack, sorted by plane and then by label.

    Examples
    --------
    >>> objects = measure([[0, 7, 7], [2, 0, 7]], [[9, 1, 2], [5, 9, 6]], spacing=(0.5, 0.5))
    >>> objects.labels, objects.sizes, objects.means[:, 0]
    (array([2, 7]), array([0.25, 0.75]), array([5., 3.]))
    """
    images = [labels] if image is None else [labels, image]

    def measure_block(block: Block, *arrays: np.ndarray) -> tuple[Block, np.ndarray, RegionStats]:
        return block, *_block_stats(block, labels.shape, *arrays)

    blocks = collect_blocks(measure_block, _TILING, images, progress)
    blocks.sort(key=lambda each: block_position(each[0]))
    keys = np.concatenate([each[1] for each in blocks])
    order = np.lexsort(keys.T[::-1])
    is_new = np.diff(keys[order], axis=0, prepend=keys[order[:1]] - 1).any(axis=1)
    rows = np.empty(len(keys), np.int32)
    rows[order] = np.cumsum(is_new) - 1
    keys = keys[order[is_new]]
    stats = RegionStats.concatenate([each[2] for each in blocks]).grouped(rows)
    to_world = np.eye(labels.ndim) if spacing is None else np.diag(np.asarray(spacing, float))
    return Measurements(keys[:, -1], keys[:, :-1], stats, to_world)


def _block_stats(
    block: Block, image_shape: Triple, labels: np.ndarray, values: np.ndarray | None = None
) -> tuple[np.ndarray, RegionStats]:
    """For each label in the block: a key, which is its plane and then itself, and statistics."""
    runs, lengths = run_lengths(labels)
    is_object = np.isfinite(runs) & (runs != 0)
    present, numbers = np.unique(runs[is_object], return_inverse=True)
    if np.any(present % 1):
        raise ValueError("labels must be whole numbers. The image comes second.")
    if np.any(np.abs(present) >= _MAX_LABEL):
        raise ValueError(f"labels must be below {_MAX_LABEL:,}. Number them from 1 first.")
    numbered = np.full(len(runs), -1, np.int32)
    numbered[is_object] = numbers
    dense = numbered.repeat(lengths).reshape(block.shape)
    keys = np.empty((len(present), len(block.plane) + 1), np.int64)
    keys[:, :-1] = block.plane
    keys[:, -1] = present
    return keys, RegionStats.of(block, image_shape, dense, len(present), values)
