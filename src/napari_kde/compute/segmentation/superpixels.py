"""One block's share of a segmentation: its pixels linked into regions, and their graph.

A block also labels the first pixels of the next blocks. Regions that hold the same pixel in two
blocks are one, so no border depends on where the image was cut.
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..common.mode_seeking import MeanShiftPlan
from ..engine.blocks import Block, Tiling
from ..engine.image import Triple, by_channel
from ..engine.jit import inline, kernel
from .features import BINS, Binning, FeatureSpace
from .merging import absorb_small
from .region_graph import RegionGraph, borders_of, contract, regroup, unite

# Of the Gaussian that makes a region's counts a density, in bins.
_KERNEL_WIDTH = 0.5


@dataclass(frozen=True)
class BlockLabels:
    """A block's map of regions, numbered from 0 with -1 where missing. It is kept compressed."""

    block: Block
    packed: bytes

    def regions(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.packed), np.int32).reshape(self.block.shape)


@dataclass(frozen=True)
class BlockSuperpixels:
    """All that is kept of one block."""

    patch: BlockLabels
    graph: RegionGraph
    sums: np.ndarray  # (region, column): of z, y and x, and of each channel's values
    first: list[np.ndarray]  # for each axis, the regions of the core's first face
    beyond: list[np.ndarray | None]  # and of the next block's, where there is one


@dataclass(frozen=True)
class BlockLabeler:
    """How the blocks of one image are labelled."""

    space: FeatureSpace
    climb: MeanShiftPlan
    levels: Binning
    spacing: tuple[float, float, float]
    link: float
    grain: int  # smaller regions are absorbed at once
    densities: bool

    @property
    def tiling(self) -> Tiling:
        z, y, x = (
            n + 1 + len(row) // 2 for n, row in zip(self.climb.halo, self.space.taps, strict=True)
        )
        return Tiling(self.climb.max_pixels, (z, y, x), aspect=1)

    def label(self, block: Block, given: np.ndarray) -> BlockSuperpixels:
        z, y, x = (
            slice(core.start, min(core.stop + 1, outer.stop))
            for core, outer in zip(block.core, block.outer, strict=True)
        )
        wider, values = replace(block, core=(z, y, x)), self.space.convert(given)
        units = self.climb.normalization
        modes = self.climb.modes(wider, values) / np.float32(units.bandwidth)
        depth, height, width = block.shape  # pixels beyond two faces touch none of the core's
        modes[:, depth:, height:] = modes[:, depth:, :, width:] = np.nan
        modes[..., height:, width:] = np.nan
        placed = self.levels.place(modes)
        areas = np.prod(self.spacing) / np.array(self.spacing)

        regions, count = _link(modes, np.float32(self.link**2))
        sizes, sums = _measure(regions, count, modes, wider.shape)
        borders = borders_of(*_touching(regions, placed, block.shape, areas))
        borders = regroup(borders, np.arange(count, dtype=np.int32), np.ones(count, bool))
        graph = RegionGraph(
            sizes, sums[:, 3:].copy(), np.empty((count, 0, BINS), np.float32), borders
        )

        pinned = np.zeros(count + 1, bool)
        for axis, (span, n) in enumerate(zip(block.core, block.shape, strict=True)):
            faces = [0] * (span.start > 0) + [n] * (wider.shape[axis] > n)
            pinned[regions.take(faces, axis)] = True
        groups = absorb_small(graph, self.grain, pinned[:-1])
        borders, regions = contract(graph, groups).borders, np.append(groups, np.int32(-1))[regions]
        count = int(groups.max(initial=-1)) + 1
        sizes, sums = _measure(regions, count, modes, block.shape)
        graph = RegionGraph(
            sizes, sums[:, 3:].copy(), np.empty((count, 0, BINS), np.float32), borders
        )

        core = tuple(slice(n) for n in block.shape)
        own = np.ascontiguousarray(regions[core])
        _, sums = _measure(
            own, len(graph.sizes), np.ascontiguousarray(given[:, *block.inner]), block.shape
        )
        sums[:, :3] += np.outer(graph.sizes, [span.start for span in block.core])
        if self.densities:
            scale = by_channel(units.scale / units.bandwidth)
            texture = _texture((values - by_channel(units.offset)) * scale, self.spacing)
            described = np.concatenate([placed[:, *core], texture[None, *block.inner]])
            densities = _densities(own, len(graph.sizes), described)
            densities = ndimage.gaussian_filter1d(densities, _KERNEL_WIDTH, radius=1)
            graph = graph._replace(densities=densities)

        first = [own.take(0, axis) for axis in range(3)]
        beyond = [
            regions[(*core[:axis], n, *core[axis + 1 :])].copy() if wider.shape[axis] > n else None
            for axis, n in enumerate(block.shape)
        ]
        return BlockSuperpixels(
            BlockLabels(block, zlib.compress(own.tobytes(), 1)), graph, sums, first, beyond
        )


def _texture(values: np.ndarray, spacing: tuple[float, float, float]) -> np.ndarray:
    """The local gradient energy in bins, which are logarithmic but for the faintest slopes."""
    energy = np.zeros(values.shape[1:], np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for axis, step in enumerate(spacing):
            if energy.shape[axis] > 1:
                slope = np.diff(values, axis=axis + 1, append=values.take([-1], axis + 1)) / step
                energy += np.nan_to_num((slope**2).sum(axis=0), nan=0, posinf=0)
    return np.minimum(2 * np.log2(1 + 16 * np.minimum(energy, 1e9)), BINS - 1)


@inline
def _apart(values: np.ndarray, i: int, j: int) -> np.float32:
    """The squared distance between two pixels' values. NaN if either is missing."""
    squares = np.float32(0)
    for channel in range(len(values)):
        squares += (values[channel, i] - values[channel, j]) ** 2
    return squares


@kernel
def _link(modes: np.ndarray, limit: np.float32) -> tuple[np.ndarray, int]:
    """Number the sets of touching pixels whose modes are within the squared limit."""
    _, depth, height, width = modes.shape
    flat, parents = modes.reshape(len(modes), -1), np.arange(modes[0].size, dtype=np.int32)
    for z, y, x in np.ndindex(depth, height, width):
        at = (z * height + y) * width + x
        for place, back in ((x, 1), (y, width), (z, height * width)):
            if place > 0 and _apart(flat, at, at - back) <= limit:
                unite(parents, at, at - back)
    regions, count = np.empty(len(parents), np.int32), 0
    for at in range(len(parents)):  # a parent comes before its children
        if np.isnan(flat[0, at]):
            regions[at] = -1
        elif parents[at] == at:
            regions[at], count = count, count + 1
        else:
            regions[at] = regions[parents[at]]
    return regions.reshape(depth, height, width), count


@kernel
def _measure(
    regions: np.ndarray, count: int, values: np.ndarray, core: Triple
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's pixels in the core, and their sums of z, y, x and each channel."""
    sizes, sums = np.zeros(count), np.zeros((count, 3 + len(values)))
    for z, y, x in np.ndindex(core):
        region = regions[z, y, x]
        if region >= 0:
            sizes[region] += 1
            sums[region, 0] += z
            sums[region, 1] += y
            sums[region, 2] += x
            for channel in range(len(values)):
                sums[region, 3 + channel] += values[channel, z, y, x]
    return sizes, sums


@kernel
def _touching(
    regions: np.ndarray, placed: np.ndarray, core: Triple, areas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A border for each core pixel and its next neighbour in another region."""
    depth, height, width = regions.shape
    flat, values = regions.ravel(), placed.reshape(len(placed), -1)
    pairs, sums = np.empty((3 * flat.size, 2), np.int32), np.empty((3 * flat.size, 2), np.float32)
    made = 0
    for z, y, x in np.ndindex(core):
        at = (z * height + y) * width + x
        for axis, room, on in (
            (0, depth - z, height * width),
            (1, height - y, width),
            (2, width - x, 1),
        ):
            if room > 1 and flat[at] != flat[at + on] and min(flat[at], flat[at + on]) >= 0:
                pairs[made, 0], pairs[made, 1] = flat[at], flat[at + on]
                sums[made, 0] = areas[axis]
                sums[made, 1] = areas[axis] * np.sqrt(_apart(values, at, at + on))
                made += 1
    return pairs[:made], sums[:made]


@kernel
def _densities(regions: np.ndarray, count: int, placed: np.ndarray) -> np.ndarray:
    """Each region's pixels, each shared between the two nearest bins of each feature."""
    densities = np.zeros((count, len(placed), BINS), np.float32)
    for feature, z, y, x in np.ndindex(placed.shape):
        region = regions[z, y, x]
        if region >= 0:
            value = placed[feature, z, y, x]
            lower = min(int(value), BINS - 2)
            densities[region, feature, lower] += lower + 1 - value
            densities[region, feature, lower + 1] += value - lower
    return densities
