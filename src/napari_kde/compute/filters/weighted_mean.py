"""The loop of every filter whose window stays put. They differ only in window and weight."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..common.window import EXP2_SCALE, Window, normalize_weights, range_weights, scatter_weights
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


class _WeightParams(NamedTuple):
    steps: np.ndarray
    squares: np.ndarray
    fall: float  # what d² takes from the power of a weight
    gaussian: bool
    max_range_distance: np.float32  # the largest Δ² that a flat kernel counts


class _Taps(NamedTuple):
    offsets: np.ndarray
    powers: np.ndarray  # of the spatial weights, with `simd.BIAS`
    gaussian: bool
    max_range_distance: np.float32


def weighted_mean(weights: Weights, image: ImageArray, guide: ImageArray | None = None) -> Stencil:
    """The filter with these weights. Differences of value are the guide's, if there is one."""
    window, gaussian = weights.window, weights.kernel == "gaussian"
    strict = weights.kernel == "strict"
    # In these units Δ² is taken from the power of a Gaussian weight as it is.
    judged = Normalization.of(
        guide or image, weights.bandwidths, math.sqrt(EXP2_SCALE) if gaussian else None
    )
    normalization = (
        Normalization.of(image, sampling.robust_range(*sampling.sample_tiles([image], 1)))
        if guide
        else judged
    )
    max_range_distance = np.float32(judged.bandwidth**2)
    max_range_distance = (
        np.nextafter(max_range_distance, np.float32(0)) if strict else max_range_distance
    )
    fall = EXP2_SCALE / weights.sigma / weights.sigma
    params = _WeightParams(window.steps, window.squares, fall, gaussian, max_range_distance)

    def apply(block: Block, out: np.ndarray, values: np.ndarray, *guides: np.ndarray) -> None:
        lead = pad_block(guides[0], block.geometry, judged) if guides else None
        _filter(out, values, block.geometry, normalization, lead, params)

    def weigh(block: Block, *values: np.ndarray) -> np.ndarray:
        widths = weights.bandwidths * (1 - 1e-9 * strict)
        max_range_distance = range_weights(
            values[-1], values[-1][:, *block.margin], widths, gaussian
        )
        spatial = scatter_weights(
            block, window.steps, np.exp(-window.squares * fall / EXP2_SCALE / 2)
        )
        spatial[block.margin] = 1
        return normalize_weights(spatial * max_range_distance, values[0])

    pixels = block_pixels((len(window.steps) + 1) * image.channels)
    return Stencil(apply, weigh, Tiling(pixels, window.radii), guides=(guide,) if guide else ())


@inline
def _taps(params: _WeightParams, image: PaddedBlock) -> _Taps:
    offsets, powers = np.empty(len(params.steps), np.int64), np.empty(len(params.steps), np.float32)
    for k in range(len(offsets)):
        offsets[k] = (
            params.steps[k, 0] * image.slab + params.steps[k, 1] * image.row + params.steps[k, 2]
        )
        powers[k] = simd.BIAS - params.fall * params.squares[k]
    return _Taps(offsets, powers, params.gaussian, params.max_range_distance)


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
        weight = simd.where(apart <= taps.max_range_distance, 1, 0)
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
    geometry: BlockGeometry,
    normalization: Normalization,
    guide: PaddedBlock | None,
    params: _WeightParams,
) -> None:
    """Shifts are added to the values as given, so one that need not move keeps every digit."""
    (depth, height, width), _, margin = geometry
    image = pad_block(values, geometry, normalization)
    taps = _taps(params, image)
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
                step = out.dtype.type(1) / normalization.scale[c]
                for x in range(width):
                    row[x] = given[x] + shift[x] * step
