"""The loop of every filter whose window stays put. They differ only in window and weight."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine import lanes, sample
from ..engine.blocks import Block, Stencil, block_pixels
from ..engine.image import Image, Triple
from ..engine.jit import inline, kernel
from ..engine.lanes import Vector
from ..engine.padded import Padded, Units, pad
from .window import HALF_LOG2_E, laid_out, likeness, normalised

# A squared difference this large is from a missing pixel.
_MISSING = lanes.FAR**2 / 2


@dataclass(frozen=True)
class Weights:
    """A window's pixels, and how their weight falls with distance in space and in value.

    A pixel `steps[k]` away, whose value is Δ `bandwidths` from the centre's, weighs
    `2 ** log2_spatial[k] * exp(-Δ² / 2)` if `gaussian`, and otherwise 1 while Δ <= 1 (Δ < 1 if
    `strict`).
    """

    steps: np.ndarray
    log2_spatial: np.ndarray
    bandwidths: np.ndarray
    gaussian: bool
    strict: bool = False


class _Taps(NamedTuple):
    offsets: np.ndarray
    powers: np.ndarray  # of the spatial weights, with `lanes.BIAS`
    gaussian: bool
    tonal: np.float32  # the largest Δ² that a flat kernel counts


def weighted_mean(weights: Weights, image: Image, guide: Image | None = None) -> Stencil:
    """The filter with these weights. Differences of value are the guide's, if there is one."""
    # In these units a Gaussian weight is 2 ** -Δ².
    bandwidth = math.sqrt(HALF_LOG2_E) if weights.gaussian else None
    units = [Units.of(guide or image, weights.bandwidths, bandwidth)]
    if guide is not None:
        units.insert(0, Units.of(image, sample.spread(*sample.tiles([image], 1))))
    tonal = np.float32(units[-1].bandwidth ** 2)
    tonal = np.nextafter(tonal, np.float32(0)) if weights.strict else tonal
    others = weights.steps.any(axis=1)  # the centre always weighs 1
    steps = weights.steps[others]
    powers = (weights.log2_spatial[others] + lanes.BIAS).astype(np.float32)
    unit = 1 / units[0].scale

    def work(block: Block, out: np.ndarray, *values: np.ndarray) -> None:
        own, *guides = (pad(each, block, unit) for each, unit in zip(values, units, strict=True))
        taps = _Taps(steps @ (own.slab, own.row, 1), powers, weights.gaussian, tonal)
        _filter(out, values[0], block.margin, unit, own, guides[0] if guides else None, taps)

    def weigh(block: Block, *values: np.ndarray) -> np.ndarray:
        widths = weights.bandwidths * (1 - 1e-9 * weights.strict)
        tonal = likeness(values[-1], values[-1][:, *block.margin], widths, weights.gaussian)
        spatial = laid_out(block, weights.steps, 2**weights.log2_spatial)
        return normalised(spatial * tonal, values[0])

    z, y, x = weights.steps.max(axis=0).tolist()
    pixels = block_pixels(len(weights.steps) * image.channels)
    return Stencil(work, (z, y, x), pixels, guides=(guide,) if guide else (), weigh=weigh)


@inline
def _shift(image: Padded, guide: Padded | None, taps: _Taps, at: int) -> Vector:
    """The weighted means of 16 pixels, less their own values. The halo covers the taps."""
    centre = lanes.load(image.values, image.planes, at)
    moment, total = lanes.zeros_like(centre), lanes.full(1)
    for k in range(len(taps.offsets)):
        there = at + taps.offsets[k]
        step = lanes.load(image.values, image.planes, there) - centre
        apart = lanes.squared_norm(step)
        if guide is not None:
            unlike = lanes.load(guide.values, guide.planes, there)
            unlike -= lanes.load(guide.values, guide.planes, at)
            apart = lanes.where(apart < _MISSING, lanes.squared_norm(unlike), apart)
        if taps.gaussian:
            weight = lanes.biased_exp2(taps.powers[k] - apart)
        else:
            weight = lanes.where(apart <= taps.tonal, 1, 0)
        total += weight
        moment += weight * step
    if guide is not None:
        known = lanes.squared_norm(lanes.load(guide.values, guide.planes, at)) < _MISSING
        moment = lanes.where(known, moment, 0)
    return lanes.where(lanes.squared_norm(moment) < lanes.NOTHING, 0, moment / total)


@kernel
def _filter(
    out: np.ndarray,
    values: np.ndarray,
    margin: Triple,
    unit: np.ndarray,
    image: Padded,
    guide: Padded | None,
    taps: _Taps,
) -> None:
    """Shifts are added to the values as given, so one that need not move keeps every digit."""
    channels, depth, height, width = out.shape
    # Shifts are laid out like one row of the image, so that its planes serve for them too.
    shifts = np.empty(image.planes[-1] + image.row, np.float32)
    for z in range(depth):
        for y in range(height):
            start = image.first + z * image.slab + y * image.row
            for x in range(0, width, lanes.WIDTH):
                lanes.store(shifts, image.planes, x, _shift(image, guide, taps, start + x))
            for c in range(channels):
                given = values[c, margin[0] + z, margin[1] + y, margin[2] :]
                row, shift, step = out[c, z, y], shifts[image.planes[c] :], unit[c]
                for x in range(width):
                    row[x] = given[x] + shift[x] * step
