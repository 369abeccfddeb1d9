"""Cutting an image into blocks with halos, and mapping an operation over them."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .image import Array, Image, Progress, Region, Triple
from .threads import run, stage

# Weights that one block may evaluate: some tens of milliseconds, which bounds the wait on cancel.
_WORK = 2e8
_FEWEST_PIXELS = 2**9
_MOST_PIXELS = 2**17
_SHARES = 8


@dataclass(frozen=True)
class Block:
    """`core` is what a block answers for. `outer` adds the halo, where the image has one."""

    plane: tuple[int, ...]
    core: Region
    outer: Region
    halo: Triple

    @property
    def shape(self) -> Triple:
        z, y, x = (span.stop - span.start for span in self.core)
        return z, y, x

    @property
    def margin(self) -> Triple:
        """Where the core starts in the outer region."""
        z, y, x = (a.start - b.start for a, b in zip(self.core, self.outer, strict=True))
        return z, y, x

    @property
    def inner(self) -> Region:
        """The core, as slices of the outer region."""
        z, y, x = (slice(a, a + n) for a, n in zip(self.margin, self.shape, strict=True))
        return z, y, x


def block_pixels(cost: float) -> int:
    """How many pixels a block should hold, if each evaluates `cost` weights."""
    return int(min(max(_WORK / cost, _FEWEST_PIXELS), _MOST_PIXELS))


def cut(image: Image, stencil: "Stencil") -> list[Block]:
    """The stencil's blocks, shaped to keep the halos small. Threads have no say in them."""
    # Even a small image is worth sharing between threads.
    pixels, halo = min(stencil.pixels, max(image.size, stencil.pixels) // _SHARES), stencil.halo
    sides, reach = list(image.shape), (halo[0] + 1, halo[1] + 1, (halo[2] + 1) * stencil.row_bias)
    while math.prod(sides) > pixels:
        axis = max(range(3), key=lambda k: (sides[k] > 1) * sides[k] / reach[k])
        sides[axis] = -(-sides[axis] // 2)
    spans = [
        [
            (slice(k, min(k + side, n)), slice(max(k - extra, 0), min(k + side + extra, n)))
            for k in range(0, n, side)
        ]
        for n, side, extra in zip(image.shape, sides, halo, strict=True)
    ]
    return [
        Block(plane, (z[0], y[0], x[0]), (z[1], y[1], x[1]), halo)
        for plane in np.ndindex(image.stack_shape)
        for z, y, x in itertools.product(*spans)
    ]


@dataclass(frozen=True)
class Stencil:
    """An operation in which each result depends on the pixels within `halo` of it.

    `work(block, out, *values)` fills `out`, the block's core, from each image's outer region. All
    are contiguous (channel, z, y, x). For a survey there is no `out`, and it returns its part.
    """

    work: Callable[..., None]
    halo: Triple
    pixels: int
    row_bias: int = 32  # rows are what vectors and memory run along, so they are cut last


def apply(
    stencil: Stencil, images: Sequence[Image], progress: Progress = None, passes: int = 1
) -> Array:
    """The stencil's result, with the axes of the first image, and lazy if any image is.

    Each further pass takes the last one's result in place of the first image.
    """
    first, *others = images
    for k in range(passes):
        part = stage(progress, k / passes, (k + 1) / passes)
        first = replace(first, data=_apply_once(stencil, [first, *others], part))
    return first.data


def _apply_once(stencil: Stencil, images: Sequence[Image], progress: Progress) -> Array:
    if any(image.lazy for image in images):
        from .lazy import map_chunks

        return map_chunks(lambda *chunks: apply(stencil, chunks), images, stencil.halo)

    first = images[0]
    result = np.empty(first.data.shape, first.dtype)

    def work(block: Block) -> None:
        out = first.view(result, block.plane, block.core)
        made = out if out.flags.c_contiguous else np.empty(out.shape, out.dtype)
        stencil.work(block, made, *(image.read(block.plane, block.outer) for image in images))
        if made is not out:
            out[...] = made
        if first.mask is not None:
            counts, given = (
                first.view(x, block.plane, block.core) for x in (first.mask, first.data)
            )
            np.copyto(out, given, where=~counts)

    run(work, cut(first, stencil), progress)
    return result
