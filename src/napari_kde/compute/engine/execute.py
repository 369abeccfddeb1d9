"""The executor: map a filter over blocks, reduce blocks to one value, or assemble an output.

Threads, progress, cancellation and dask are all handled here, so no operation has its own. Lazy
and in-memory images give the same values.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .arrays import Array, allocate
from .blocks import (
    Block,
    Tiling,
    block_at,
    blocks_from_borders,
    make_blocks,
    region_shape,
    relative_region,
)
from .image import ImageArray, Plane, Region, Triple
from .progress import Progress, batches, steps, subprogress
from .rounding import store_rounded
from .tasks import BlockTask, Crop, Shared
from .threads import parallel_map

R = TypeVar("R")

# A lazy result has the source's chunks, cut down to this size so that a viewer's tile is quick.
_CHUNK_PIXELS = 2**20
# The most results of blocks that wait to be combined at one time.
_REDUCE_BATCH = 32
# The most tasks that are listed at one time.
_TASK_BATCH = 64


@dataclass(frozen=True, eq=False)
class PatchGroup:
    """Similar patches in a block's outer region. The first is the one that the others match."""

    corners: np.ndarray  # the first pixel of each, as rows of (z, y, x)
    shape: Triple


@dataclass(frozen=True)
class Stencil:
    """The plan of a filter: each output pixel depends on the input within the tiling's halo.

    `values` are the block's outer region of the image and then of each guide. They and `out` are
    contiguous (channel, z, y, x).
    """

    # `apply(block, out, *values)` fills `out`, the block's core.
    apply: Callable[..., None]
    # For a block of one pixel, `weigh(block, *values)` is the weight of each outer pixel.
    # A filter of patches returns those that it matches with the pixel's own.
    weigh: Callable[..., np.ndarray | PatchGroup]
    tiling: Tiling
    passes: int = 1  # each filters the output of the one before
    guides: tuple[ImageArray, ...] = ()
    # The sums of the negative and of the positive weights, which bound the output's range.
    weight_sums: tuple[float, float] = (0.0, 1.0)
    # Where planes need plans of their own: an array of those, with the stack's shape. They must
    # have this plan's tiling.
    by_plane: np.ndarray | None = None

    def for_plane(self, plane: Plane) -> "Stencil":
        return self if self.by_plane is None else self.by_plane[plane]

    @property
    def total_halo(self) -> Triple:
        """How far the input matters, over all the passes."""
        z, y, x = (width * self.passes for width in self.tiling.halo)
        return z, y, x


def map_blocks(
    stencil: Stencil,
    image: ImageArray,
    progress: Progress = None,
    dtype: np.dtype[Any] | None = None,
) -> Array:
    """A filter's result, on the axes of the image. It is lazy if the image or a guide is.

    Given a `dtype`, each block is rounded to it while it is still in the cache.
    """
    dtype = image.dtype if dtype is None else dtype
    images = [image, *stencil.guides]
    chunks = next((each.chunks for each in images if each.lazy), None)
    if chunks is None:
        result = _allocate_part(image, image.whole, dtype)
        _run_passes(stencil, image.whole, *images, out=result, progress=progress)
        return result

    portable = replace(stencil, guides=())  # a task must not carry the whole guide with it
    borders = _chunk_borders(chunks, stencil.tiling.grid or (1, 1, 1))
    tasks = (
        BlockTask(
            block.plane,
            block.core,
            functools.partial(_run_passes, portable.for_plane(block.plane), block.inner),
            tuple(Crop(each, block.plane, block.outer) for each in images),
        )
        for block in blocks_from_borders(image, borders, stencil.total_halo)
    )
    return assemble_blocks(image.template(dtype), tasks, lazy=True)


def map_region(
    stencil: Stencil, image: ImageArray, planes: Sequence[slice], region: Region, progress: Progress
) -> np.ndarray:
    """Part of a filter's result. Only that part of the image and its halo are read."""
    block = block_at(image, stencil.tiling.covering(image, region), stencil.total_halo)
    parts = [each.cropped(planes, block.outer).loaded() for each in (image, *stencil.guides)]
    if stencil.by_plane is not None:
        stencil = replace(stencil, by_plane=stencil.by_plane[tuple(planes)])
    result = _allocate_part(parts[0], block.inner, image.dtype)
    _run_passes(stencil, block.inner, *parts, out=result, progress=progress)
    whole_axes = [slice(None)] * (len(planes) + 1)
    return result[image.in_data_order((*whole_axes, *relative_region(region, block.core)))]


def reduce_blocks(
    function: Callable[..., R],
    tiling: Tiling,
    images: Sequence[ImageArray],
    progress: Progress = None,
    combine: Callable[[Any, Any], R] = operator.iadd,
) -> R:
    """The results of `function(block, *values)` for all blocks, combined. The default is their sum.

    `values` are the block's outer region of each image. Lazy images are streamed, and the blocks do
    not depend on their chunks.
    """

    def reduce_tile(
        blocks: Sequence[Block], tile: Region, *parts: ImageArray, progress: Progress = None
    ) -> R:
        def of_block(block: Block) -> R:
            plane = block.plane if parts[0].stack_axes else ()
            region = relative_region(block.outer, tile)
            values = [part.read(plane, region, tiling.keeps_integers) for part in parts]
            return function(block, *values)

        results = (
            parallel_map(of_block, batch, report)
            for batch, report in batches(blocks, _REDUCE_BATCH, progress)
        )
        return functools.reduce(combine, itertools.chain.from_iterable(results))

    blocks = make_blocks(images[0], tiling)
    if any(image.lazy for image in images):
        from .dask_stream import stream_tiles

        return functools.reduce(combine, stream_tiles(reduce_tile, blocks, images, progress))
    return reduce_tile(blocks, images[0].whole, *images, progress=progress)


def collect_blocks(
    function: Callable[..., R],
    tiling: Tiling,
    images: Sequence[ImageArray],
    progress: Progress = None,
) -> list[R]:
    """As `reduce_blocks`, but keeping each block's result. Their order depends on the chunks."""
    return reduce_blocks(lambda *arguments: [function(*arguments)], tiling, images, progress)


def assemble_blocks(
    template: ImageArray, tasks: Iterable[BlockTask], progress: Progress = None, *, lazy: bool
) -> Array:
    """An array with the template's axes and dtype, from tasks whose regions tile it.

    Pass a generator. A result too large for memory is then refused at once, and the tasks take no
    memory while they wait.
    """
    if lazy:
        from .dask_graph import assemble_lazily

        return assemble_lazily(template, tasks)

    result = allocate(template.data.shape, template.data.dtype)

    def run(shared: dict[Shared, Any], task: BlockTask) -> None:
        arguments = [shared[x] if isinstance(x, Shared) else _read(x) for x in task.arguments]
        task.function(*arguments, out=template.view(result, task.plane, task.region))

    done = 0
    for needed, group in itertools.groupby(tasks, _shared_arguments):
        shared = {each: each.function(*map(_read, each.crops)) for each in needed}
        while batch := list(itertools.islice(group, _TASK_BATCH)):
            pixels = sum(math.prod(region_shape(task.region)) for task in batch)
            report = subprogress(progress, done / template.size, (done + pixels) / template.size)
            parallel_map(functools.partial(run, shared), batch, report)
            done += pixels
    return result


def _read(crop: Crop) -> ImageArray:
    return crop.image.part(crop.plane, crop.region)


def _shared_arguments(task: BlockTask) -> list[Shared]:
    return [argument for argument in task.arguments if isinstance(argument, Shared)]


def _allocate_part(image: ImageArray, region: Region, dtype: np.dtype[Any]) -> np.ndarray:
    """An array for a region of every plane, on the axes of the image."""
    return allocate(image.template(dtype, region_shape(region)[3 - image.ndim :]).data.shape, dtype)


def _run_passes(
    stencil: Stencil,
    region: Region,
    image: ImageArray,
    *guides: ImageArray,
    out: np.ndarray,
    progress: Progress = None,
) -> None:
    """Fill `out` with a region of a filter's result, for images in memory."""
    *earlier, last = (report for _, report in steps(range(stencil.passes), progress))
    for report in earlier:
        result = _allocate_part(image, image.whole, image.dtype)
        _run_pass(stencil, image.whole, result, [image, *guides], report)
        image = replace(image, data=result)
    _run_pass(stencil, region, out, [image, *guides], last)


def _run_pass(
    stencil: Stencil,
    region: Region,
    result: np.ndarray,
    images: Sequence[ImageArray],
    progress: Progress,
) -> None:
    image = images[0]
    dtype = result.dtype
    keeps_integers = stencil.tiling.keeps_integers

    def run(block: Block) -> None:
        out = image.view(result, block.plane, relative_region(block.core, region))
        is_direct = out.flags.c_contiguous and dtype == image.dtype
        buffer = out if is_direct else np.empty(out.shape, image.dtype)
        values = [each.read(block.plane, block.outer, keeps_integers) for each in images]
        stencil.for_plane(block.plane).apply(block, buffer, *values)
        if not is_direct:
            store_rounded(out, buffer)
        if image.mask is not None:  # masked pixels come back as they were
            valid = image.view(image.mask, block.plane, block.core)
            np.copyto(out, image.view(image.data, block.plane, block.core), "unsafe", where=~valid)

    parallel_map(run, make_blocks(image, stencil.tiling, region), progress)


def _chunk_borders(chunks: Sequence[tuple[int, ...]], grid: Triple) -> list[list[int]]:
    """Along z, y and x: the borders of the source's chunks, and more inside the large ones.

    Each is moved back to a multiple of the `grid`.
    """
    sides = [max(sizes) for sizes in chunks]
    while math.prod(sides) > _CHUNK_PIXELS:
        longest = int(np.argmax(np.multiply(sides, (32, 1, 1))))  # a viewer shows one z at a time
        sides[longest] = math.ceil(sides[longest] / 2)
    borders = []
    for sizes, side, step in zip(chunks, sides, grid, strict=True):
        ends = list(itertools.accumulate(sizes, initial=0))
        starts = [k for start, stop in itertools.pairwise(ends) for k in range(start, stop, side)]
        borders.append(sorted({*(k // step * step for k in starts), ends[-1]}))
    return borders
