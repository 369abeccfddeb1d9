"""Cutting an image into blocks with halos."""

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .image import ImageArray, Plane, Region, Triple

# Weights that one block may evaluate: some tens of milliseconds, which bounds the wait on Cancel.
_WORK_PER_BLOCK = 2e8
_MIN_PIXELS = 2**9
_MAX_PIXELS = 2**17
# A small image is still cut into up to this many blocks, so that threads can share it.
_MIN_BLOCKS = 8
# Listing more blocks than this would itself take minutes and gigabytes.
MAX_BLOCKS = 2**23


class BlockGeometry(NamedTuple):
    """A block as kernels see it."""

    shape: Triple  # of the core
    halo: Triple
    margin: Triple  # where the core starts in the outer region


@dataclass(frozen=True)
class Block:
    """`core` is the region that a block computes. `outer` adds the halo, within the image."""

    plane: Plane
    core: Region
    outer: Region
    halo: Triple

    @property
    def shape(self) -> Triple:
        """Of the core."""
        z, y, x = self.core
        return z.stop - z.start, y.stop - y.start, x.stop - x.start

    @property
    def inner(self) -> Region:
        """The core, as slices of the outer region."""
        return relative_region(self.core, self.outer)

    @property
    def margin(self) -> Triple:
        """Where the core starts in the outer region."""
        z, y, x = self.inner
        return z.start, y.start, x.start

    @property
    def geometry(self) -> BlockGeometry:
        return BlockGeometry(self.shape, self.halo, self.margin)


@dataclass(frozen=True)
class Tiling:
    """How to cut an image: the most pixels in a block's core, and the halo around it."""

    max_pixels: int
    halo: Triple = (0, 0, 0)
    # Vectors and memory run along rows, so blocks are this many times as wide as they are tall.
    aspect: int = 32
    # A small image is not cut for the sake of threads into blocks below this, if halos are costly.
    min_pixels: int = 1
    # If a result depends on how the image is cut, blocks have this shape and lie on a fixed grid.
    grid: Triple | None = None
    # Whether blocks of 8 or 16-bit integers are read as such, which saves making floats of them.
    keeps_integers: bool = False

    def covering(self, image: ImageArray, region: Region) -> Region:
        """The region, grown to whole blocks if they lie on a fixed grid."""
        z, y, x = (
            slice(span.start // side * side, min(-(-span.stop // side) * side, length))
            for span, side, length in zip(region, self.grid or (1, 1, 1), image.shape, strict=True)
        )
        return z, y, x


def block_pixels(cost: float) -> int:
    """How many pixels a block should hold, if each evaluates `cost` weights."""
    return int(min(max(_WORK_PER_BLOCK / cost, _MIN_PIXELS), _MAX_PIXELS))


def make_blocks(image: ImageArray, tiling: Tiling, region: Region | None = None) -> list[Block]:
    """Blocks that cover every plane, or a region of it, shaped to keep their halos small.

    They do not depend on the number of threads, so results repeat exactly.
    """
    region = region or image.whole
    sides = list(region_shape(region))
    size = math.prod((*image.stack_shape, *sides))
    max_pixels = min(tiling.max_pixels, max(size, tiling.max_pixels) // _MIN_BLOCKS)
    max_pixels = max(max_pixels, tiling.min_pixels)
    if tiling.grid:
        sides = list(tiling.grid)
        max_pixels = math.prod(sides)
    if size > MAX_BLOCKS * max_pixels:
        raise ValueError(
            f"{size:,} pixels would take more than {MAX_BLOCKS:,} blocks, which is the limit. "
            "Work on a region or a coarser level."
        )
    z, y, x = tiling.halo
    proportions = (z + 1, y + 1, (x + 1) * tiling.aspect)
    while math.prod(sides) > max_pixels:
        divisible = [axis for axis in range(3) if sides[axis] > 1]
        longest = max(divisible, key=lambda axis: sides[axis] / proportions[axis])
        sides[longest] = math.ceil(sides[longest] / 2)
    borders = [
        [*range(span.start, span.stop, side), span.stop]
        for span, side in zip(region, sides, strict=True)
    ]
    return blocks_from_borders(image, borders, tiling.halo)


def blocks_from_borders(
    image: ImageArray, borders: Sequence[Sequence[int]], halo: Triple
) -> list[Block]:
    """The blocks of each plane between these borders along z, y and x."""
    along_axes = [
        [_with_halo(slice(*ends), extra, length) for ends in itertools.pairwise(cuts)]
        for cuts, extra, length in zip(borders, halo, image.shape, strict=True)
    ]
    return [
        Block(plane, (z[0], y[0], x[0]), (z[1], y[1], x[1]), halo)
        for plane in itertools.product(*map(range, image.stack_shape))
        for z, y, x in itertools.product(*along_axes)
    ]


def block_at(image: ImageArray, core: Region, halo: Triple) -> Block:
    """The one block with this core. It belongs to no plane."""
    (_, z), (_, y), (_, x) = map(_with_halo, core, halo, image.shape)
    return Block((), core, (z, y, x), halo)


def _with_halo(core: slice, halo: int, length: int) -> tuple[slice, slice]:
    """Along one axis: the core, and the outer region."""
    return core, slice(max(core.start - halo, 0), min(core.stop + halo, length))


def region_shape(region: Sequence[slice]) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in region)


def relative_region(region: Region, origin: Region) -> Region:
    """The region, as slices of another that holds it."""
    z, y, x = [
        slice(span.start - outer.start, span.stop - outer.start)
        for span, outer in zip(region, origin, strict=True)
    ]
    return z, y, x


def normalize_region(
    region: Sequence[Any], shape: Sequence[int], sampled: bool = False
) -> list[slice]:
    """A user's indices and slices as slices with a start and a stop, checked against the shape.

    Only if the region may be `sampled` can a slice have a step.
    """
    if not isinstance(region, Sequence) or len(region) != len(shape):
        raise ValueError(f"Give an index or a slice for each of {len(shape)} axes, not {region!r}.")
    slices = []
    for index, length in zip(region, shape, strict=True):
        chosen = range(0)
        if isinstance(index, slice):
            chosen = range(length)[index]
        elif -length <= operator.index(index):
            chosen = range(length)[index:][:1]
        if not chosen or chosen.step < 1 or (chosen.step > 1 and not sampled):
            raise ValueError(f"{index!r} is not a run of pixels on an axis of length {length}.")
        slices.append(slice(chosen.start, chosen.stop, chosen.step if sampled else None))
    return slices
