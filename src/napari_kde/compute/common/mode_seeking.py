"""Moving each pixel's (position, value) up the density: mean shift, and its single steps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

import numpy as np
from numpy import float32

from ..engine import simd
from ..engine.blocks import Block, Tiling, block_pixels
from ..engine.execute import Stencil
from ..engine.image import ImageArray, Triple
from ..engine.options import Option, PerChannel
from ..engine.padding import (
    Normalization,
    PaddedBlock,
    channel_offsets,
    pad_block,
    round_up_to_vectors,
)
from . import mode_kernels, window
from .quadrature import Mesh, mesh

Kernel: TypeAlias = Literal["flat", "gaussian"]
Estimator: TypeAlias = Literal["pixels", "isocontour"]
EstimatorOption: TypeAlias = Annotated[
    Estimator,
    Option(
        "The density comes from the pixels, or from the areas between isocontours of the "
        "interpolated image: slower, and better at small bandwidths.",
        advanced=True,
    ),
]

# A point stops once it is this many spatial bandwidths from its start, which bounds the halo.
_LEASH = 3
# About how many pixels' worth of work the exact clipping of one triangle is.
_TRIANGLE_COST = 8


@dataclass(frozen=True)
class MeanShiftPlan:
    """How the points of one image move, whichever block they are in."""

    rule: mode_kernels.KernelParams
    units: Normalization
    iterations: int
    mesh: Mesh | None
    exact: bool
    halo: Triple
    pixels: int

    def swarms(self, image: PaddedBlock) -> Iterator[mode_kernels.Points]:
        """The block's points at their start and after each step. One swarm is moved in place."""
        count = math.prod(image.shape)
        values, active = np.empty((len(image.planes), count), float32), np.empty(count, np.uint32)
        positions = np.zeros((count, 3), float32)
        swarm = mode_kernels.Points(
            np.empty(count, np.int64), positions, values, channel_offsets(values)
        )
        going = mode_kernels.start(image, swarm, active)
        yield swarm
        for _ in range(self.iterations):
            if self.mesh is None:
                going = mode_kernels.over_pixels(image, swarm, self.rule, active[:going])
            else:
                step = mode_kernels.over_triangles if self.exact else mode_kernels.over_simplices
                going = step(image, swarm, self.rule, active[:going], self.mesh)
            yield swarm
            if not going:
                break

    def modes(self, block: Block, values: np.ndarray) -> np.ndarray:
        """The values at which the block's points stop, in `units`, with NaN where missing."""
        *_, swarm = self.swarms(pad_block(values, block.geometry, self.units))
        return np.where(swarm.values < simd.MISSING_SENTINEL / 2, swarm.values, np.nan).reshape(
            -1, *block.shape
        )

    def work(self, block: Block, out: np.ndarray, values: np.ndarray) -> None:
        """Give each pixel the value at which its point stops."""
        swarms = self.swarms(pad_block(values, block.geometry, self.units))
        shifts = -next(swarms).values
        shifts += [*swarms][-1].values
        for made, given, shift, scale in zip(out, values, shifts, self.units.scale, strict=True):
            np.add(given[block.inner], shift.reshape(made.shape) / scale, out=made)
            # Rounding must not carry a mean past the values that it was taken from.
            np.clip(made, np.fmin.reduce(given, None), np.fmax.reduce(given, None), out=made)

    def weigh(self, block: Block, values: np.ndarray) -> np.ndarray:
        """The weights of the pixels around the place where a block's first point stops."""
        *_, swarm = self.swarms(pad_block(values, block.geometry, self.units))
        rule, units = self.rule, self.units
        steps = np.moveaxis(np.indices(values.shape[1:]), 0, -1) - block.margin - swarm.positions[0]
        squares = steps**2 @ rule.pitch
        spatial = (squares <= rule.radius) * np.exp(-squares * rule.per_spatial * rule.gaussian / 2)
        mode = swarm.values[:, 0] / units.scale + units.offset
        widths = units.bandwidth / units.scale
        return window.normalised(
            spatial * window.range_weights(values, mode, widths, rule.gaussian), values
        )

    @property
    def stencil(self) -> Stencil:
        return Stencil(self.work, self.weigh, Tiling(self.pixels, self.halo))


def plan_mean_shift(
    image: ImageArray,
    spatial_bandwidth: float,
    range_bandwidth: PerChannel,
    kernel: Kernel,
    estimator: Estimator,
    max_iterations: int,
    tolerance: float,
) -> MeanShiftPlan:
    """The plan for the options of `mean_shift`."""
    radius = 2 * spatial_bandwidth if kernel == "gaussian" else spatial_bandwidth
    window.checked_reach(image, radius, "spatial_bandwidth")
    bandwidths = image.per_channel(range_bandwidth, "range_bandwidth")
    return climb(
        image, radius, spatial_bandwidth, bandwidths, kernel, estimator, max_iterations, tolerance
    )


def climb(
    image: ImageArray,
    radius: float,
    spatial_bandwidth: float,
    bandwidths: np.ndarray,
    kernel: Kernel,
    estimator: Estimator,
    iterations: int = 1,
    tolerance: float = 0,
) -> MeanShiftPlan:
    """Plan a climb. An infinite spatial bandwidth weighs all within `radius` alike."""
    units = Normalization.of(image, bandwidths)
    extended = np.array(image.shape) > 1
    spacing, lengths = np.array(image.spacing), np.array(image.shape) - 1
    extent = np.minimum(radius * window.RADIUS_TOLERANCE / spacing, lengths)
    span = (2 * extent).astype(int) + 1
    # On a mesh, one step can be a pixel longer than the radius.
    travel = np.minimum(_LEASH * spatial_bandwidth / spacing, max(iterations - 1, 0) * (extent + 1))
    tonal = units.bandwidth**2

    cells, exact = None, False
    cost = (
        span[0] * span[1] * round_up_to_vectors(span[2]) * image.channels * min(iterations + 1, 5)
    )
    if estimator == "isocontour" and extended.any():
        cells = mesh(tuple(extended.tolist()))
        exact = image.channels == 1 and kernel == "flat" and extended.tolist() == [0, 1, 1]
        cost *= len(cells.vertices) * (_TRIANGLE_COST if exact else len(cells.shares))
    halo = (np.ceil(np.minimum(travel, lengths) + extent) + 1 + (cells is not None)) * extended

    rule = mode_kernels.KernelParams(
        pitch=tuple((spacing**2).astype(float32)),
        extent=tuple(extent.astype(float32)),
        span=tuple(span.tolist()),
        radius=float32(min(radius * window.RADIUS_TOLERANCE, 1e18) ** 2),
        per_spatial=float32(spatial_bandwidth**-2),
        per_tonal=float32(1 / tonal),
        row=float32(spacing[1]),
        tonal=float32(tonal),
        gaussian=kernel == "gaussian",
        spatial_fall=float32(window.EXP2_SCALE / spatial_bandwidth**2),
        tonal_fall=float32(window.EXP2_SCALE / tonal),
        tolerance=float32(tolerance**2),
        leash=float32(min(_LEASH * spatial_bandwidth, 1e18) ** 2),
    )
    z, y, x = halo.astype(int).tolist()
    return MeanShiftPlan(rule, units, iterations, cells, exact, (z, y, x), block_pixels(cost))
