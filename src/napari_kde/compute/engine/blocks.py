"""Cutting an image into blocks with halos."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .image import ImageArray, Region, Triple

# Weights that one block may evaluate: some tens of milliseconds, which bounds the wait on cancel.
_WORK = 2e8
_FEWEST_PIXELS = 2**9
_MOST_PIXELS = 2**17
_SHARES = 8


class BlockGeometry(NamedTuple):
    """A block as kernels see it."""

    shape: Triple  # of the core
    halo: Triple
    margin: Triple  # where the core starts in the outer region


@dataclass(frozen=True)
class Block:
    """`core` is what a block answers for. `outer` adds the halo, where the image has one."""

    plane: tuple[int, ...]
    core: Region
    outer: Region
    halo: Triple

    @property
    def shape(self) -> Triple:
        z, y, x = self.core
        return z.stop - z.start, y.stop - y.start, x.stop - x.start

    @property
    def margin(self) -> Triple:
        """Where the core starts in the outer region."""
        (z, y, x), outer = self.core, self.outer
        return z.start - outer[0].start, y.start - outer[1].start, x.start - outer[2].start

    @property
    def geometry(self) -> BlockGeometry:
        return BlockGeometry(self.shape, self.halo, self.margin)

    @property
    def inner(self) -> Region:
        """The core, as slices of the outer region."""
        return relative_region(self.core, self.outer)


def block_pixels(cost: float) -> int:
    """How many pixels a block should hold, if each evaluates `cost` weights."""
    return int(min(max(_WORK / cost, _FEWEST_PIXELS), _MOST_PIXELS))


@dataclass(frozen=True)
class Stencil:
    """An operation in which each result depends on the pixels within `halo` of it.

    For a filter, `work(block, out, *values)` fills `out`, the block's core, from the outer region
    of the image and of each of the `guides`. All are contiguous (channel, z, y, x). For a survey
    there is no `out`, and it returns its part.
    """

    work: Callable[..., Any]
    halo: Triple
    pixels: int
    row_bias: int = 32  # rows are what vectors and memory run along, so they are cut last
    passes: int = 1  # each takes the last one's result
    guides: tuple[ImageArray, ...] = ()
    # For a block of one pixel, `weigh(block, *values)` is the weight of each in its outer region.
    weigh: Callable[..., np.ndarray] | None = None


def make_blocks(image: ImageArray, stencil: Stencil, within: Region | None = None) -> list[Block]:
    """The stencil's blocks, shaped to keep the halos small. Threads have no say in them."""
    region, halo = within or image.whole, stencil.halo
    sides, reach = (
        region_shape(region),
        (halo[0] + 1, halo[1] + 1, (halo[2] + 1) * stencil.row_bias),
    )
    # Even a small image is worth sharing between threads.
    size = math.prod((*image.stack_shape, *sides))
    pixels = min(stencil.pixels, max(size, stencil.pixels) // _SHARES)
    while math.prod(sides) > pixels:
        axis = max(range(3), key=lambda k: (sides[k] > 1) * sides[k] / reach[k])
        sides = (*sides[:axis], -(-sides[axis] // 2), *sides[axis + 1 :])
    borders = [
        [*range(k.start, k.stop, side), k.stop] for k, side in zip(region, sides, strict=True)
    ]
    return blocks_from_borders(image, borders, halo)


def blocks_from_borders(
    image: ImageArray, borders: Sequence[Sequence[int]], halo: Triple
) -> list[Block]:
    """The blocks of each plane between these borders along z, y and x."""
    pairs = [
        [
            (slice(a, b), slice(max(a - extra, 0), min(b + extra, n)))
            for a, b in itertools.pairwise(cuts)
        ]
        for cuts, extra, n in zip(borders, halo, image.shape, strict=True)
    ]
    return [
        Block(plane, (z[0], y[0], x[0]), (z[1], y[1], x[1]), halo)
        for plane in itertools.product(*map(range, image.stack_shape))
        for z, y, x in itertools.product(*pairs)
    ]


def block_at(image: ImageArray, core: Region, halo: Triple) -> Block:
    """The one block with this core."""
    return blocks_from_borders(
        image.part((0,) * len(image.stack_axes), image.whole),
        [(k.start, k.stop) for k in core],
        halo,
    )[0]


def region_shape(region: Sequence[slice]) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in region)


def relative_region(region: Region, origin: Region) -> Region:
    """The region, as slices of another that holds it."""
    (z, y, x), top, front, left = region, origin[0].start, origin[1].start, origin[2].start
    return (
        slice(z.start - top, z.stop - top),
        slice(y.start - front, y.stop - front),
        slice(x.start - left, x.stop - left),
    )


def normalize_region(region: Sequence[Any], shape: Sequence[int]) -> list[slice]:
    """A region of indices and slices as plain slices, checked against the shape."""
    if not isinstance(region, Sequence) or len(region) != len(shape):
        raise ValueError(f"Give an index or a slice for each of {len(shape)} axes, not {region!r}.")
    found = []
    for each, length in zip(region, shape, strict=True):
        whole = range(length)
        chosen = whole[each] if isinstance(each, slice) else whole[each:][: int(-length <= each)]
        if not chosen or chosen.step != 1:
            raise ValueError(f"{each!r} is not a run of pixels on an axis of length {length}.")
        found.append(slice(chosen.start, chosen.stop))
    return found
