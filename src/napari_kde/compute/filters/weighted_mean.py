"""The loop of every filter whose window stays put. They differ only in window and weight."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..common.window import EXP2_SCALE, Window, laid_out, normalised, range_weights
from ..engine import sampling, simd
from ..engine.blocks import Block, BlockGeometry, Tiling, block_pixels
from ..engine.execute import Stencil
from ..engine.image import ImageArray
from ..engine.jit import inline, kernel
from ..engine.padding import Normalization, PaddedBlock, pad_block
from ..engine.simd import Vector

# A squared difference this large is from a missing pixel.
_MISSING = simd.MISSING_SENTINEL**2 / 2

# Of 16 pixels: their values, the weighted sum of their taps' differences, and the sum of weights.
_Sums: TypeAlias = tuple[Vector, Vector, Vector]


@dataclass(frozen=True)
class Weights:
    """How the weight of a window's pixels falls with distance in space and in value.

    A pixel at distance d, whose value is Δ `bandwidths` from the centre's, weighs
    exp(-d² / 2σ² - Δ² / 2) if the kernel is Gaussian. Otherwise it weighs 1 while Δ <= 1, or for a
    strict kernel, while Δ < 1.
    """

    window: Window
    bandwidths: np.ndarray
    kernel: Literal["gaussian", "flat", "strict"]
    sigma: float = math.inf


class _Rule(NamedTuple):
    steps: np.ndarray
    squares: np.ndarray
    fall: float  # what d² takes from the power of a weight
    gaussian: bool
    tonal: np.float32  # the largest Δ² that a flat kernel counts


class _Taps(NamedTuple):
    offsets: np.ndarray
    powers: np.ndarray  # of the spatial weights, with `simd.BIAS`
    gaussian: bool
    tonal: np.float32


def weighted_mean(weights: Weights, image: ImageArray, guide: ImageArray | None = None) -> Stencil:
    """The filter with these weights. Differences of value are the guide's, if there is one."""
    window, gaussian = weights.window, weights.kernel == "gaussian"
    strict = weights.kernel == "strict"
    # In these units Δ² is taken from the power of a Gaussian weight as it is.
    judged = Normalization.of(
        guide or image, weights.bandwidths, math.sqrt(EXP2_SCALE) if gaussian else None
    )
    units = (
        Normalization.of(image, sampling.robust_range(*sampling.sample_tiles([image], 1)))
        if guide
        else judged
    )
    tonal = np.float32(judged.bandwidth**2)
    tonal = np.nextafter(tonal, np.float32(0)) if strict else tonal
    fall = EXP2_SCALE / weights.sigma / weights.sigma
    rule = _Rule(window.steps, window.squares, fall, gaussian, tonal)

    def work(block: Block, out: np.ndarray, values: np.ndarray, *guides: np.ndarray) -> None:
        lead = pad_block(guides[0], block.geometry, judged) if guides else None
        _filter(out, values, block.geometry, units, lead, rule)

    def weigh(block: Block, *values: np.ndarray) -> np.ndarray:
        widths = weights.bandwidths * (1 - 1e-9 * strict)
        tonal = range_weights(values[-1], values[-1][:, *block.margin], widths, gaussian)
        spatial = laid_out(block, window.steps, np.exp(-window.squares * fall / EXP2_SCALE / 2))
        spatial[block.margin] = 1
        return normalised(spatial * tonal, values[0])

    pixels = block_pixels((len(window.steps) + 1) * image.channels)
    return Stencil(work, weigh, Tiling(pixels, window.reach), guides=(guide,) if guide else ())


@inline
def _taps(rule: _Rule, image: PaddedBlock) -> _Taps:
    offsets, powers = np.empty(len(rule.steps), np.int64), np.empty(len(rule.steps), np.float32)
    for k in range(len(offsets)):
        offsets[k] = rule.steps[k, 0] * image.slab + rule.steps[k, 1] * image.row + rule.steps[k, 2]
        powers[k] = simd.BIAS - rule.fall * rule.squares[k]
    return _Taps(offsets, powers, rule.gaussian, rule.tonal)


@inline
def _begun(image: PaddedBlock, at: int) -> _Sums:
    centre = simd.load(image.values, image.planes, at)
    return centre, simd.zeros_like(centre), simd.full(1)


@inline
def _added(
    sums: _Sums, image: PaddedBlock, guide: PaddedBlock | None, taps: _Taps, at: int, k: int
) -> _Sums:
    """The sums of the 16 pixels from `at`, with one more tap. The halo covers the taps."""
    (centre, moment, total), there = sums, at + taps.offsets[k]
    step = simd.load(image.values, image.planes, there) - centre
    apart = simd.squared_norm(step)
    if guide is not None:
        unlike = simd.load(guide.values, guide.planes, there)
        unlike -= simd.load(guide.values, guide.planes, at)
        apart = simd.where(apart < _MISSING, simd.squared_norm(unlike), apart)
    if taps.gaussian:
        weight = simd.biased_exp2(taps.powers[k] - apart)
    else:
        weight = simd.where(apart <= taps.tonal, 1, 0)
    return centre, moment + weight * step, total + weight


@inline
def _shift(sums: _Sums, guide: PaddedBlock | None, at: int) -> Vector:
    """The weighted means of those pixels, less their own values."""
    _, moment, total = sums
    if guide is not None:
        known = simd.squared_norm(simd.load(guide.values, guide.planes, at)) < _MISSING
        moment = simd.where(known, moment, 0)
    return moment / total


@kernel
def _filter(
    out: np.ndarray,
    values: np.ndarray,
    frame: BlockGeometry,
    units: Normalization,
    guide: PaddedBlock | None,
    rule: _Rule,
) -> None:
    """Shifts are added to the values as given, so one that need not move keeps every digit."""
    (depth, height, width), _, margin = frame
    image = pad_block(values, frame, units)
    taps = _taps(rule, image)
    # Shifts are laid out like one row of the image, so that its planes serve for them too.
    shifts = np.empty(image.planes[-1] + image.row, np.float32)
    for z in range(depth):
        for y in range(height):
            start = image.first + z * image.slab + y * image.row
            # Two vectors at a time, since each tap waits for the sums of the one before.
            for x in range(0, width, 2 * simd.WIDTH):
                left, right = start + x, start + x + simd.WIDTH
                for c in range(len(image.planes)):
                    simd.prefetch(out, ((c * depth + z) * height + y) * width + x)
                    simd.prefetch(out, ((c * depth + z) * height + y) * width + x + simd.WIDTH)
                a, b = _begun(image, left), _begun(image, right)
                for k in range(len(taps.offsets)):
                    a = _added(a, image, guide, taps, left, k)
                    b = _added(b, image, guide, taps, right, k)
                simd.store(shifts, image.planes, x, _shift(a, guide, left))
                simd.store(shifts, image.planes, x + simd.WIDTH, _shift(b, guide, right))
            for c in range(len(image.planes)):
                given = values[c, margin[0] + z, margin[1] + y, margin[2] :]
                row, shift = out[c, z, y], shifts[image.planes[c] :]
                step = out.dtype.type(1) / units.scale[c]
                for x in range(width):
                    row[x] = given[x] + shift[x] * step
