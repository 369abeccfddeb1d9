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
_MAX_DISPLACEMENT = 3
# About how many pixels' worth of work the exact clipping of one triangle is.
_TRIANGLE_COST = 8


@dataclass(frozen=True)
class MeanShiftPlan:
    """How the points of one image move, whichever block they are in."""

    params: mode_kernels.KernelParams
    normalization: Normalization
    iterations: int
    mesh: Mesh | None
    exact: bool
    halo: Triple
    max_pixels: int

    def trajectory(self, image: PaddedBlock) -> Iterator[mode_kernels.Points]:
        """The block's points at their start and after each step. One swarm is moved in place."""
        count = math.prod(image.shape)
        values, active = np.empty((len(image.planes), count), float32), np.empty(count, np.uint32)
        positions = np.zeros((count, 3), float32)
        points = mode_kernels.Points(
            np.empty(count, np.int64), positions, values, channel_offsets(values)
        )
        n_active = mode_kernels.start(image, points, active)
        yield points
        for _ in range(self.iterations):
            if self.mesh is None:
                n_active = mode_kernels.over_pixels(image, points, self.params, active[:n_active])
            else:
                step = mode_kernels.over_triangles if self.exact else mode_kernels.over_simplices
                n_active = step(image, points, self.params, active[:n_active], self.mesh)
            yield points
            if not n_active:
                break

    def modes(self, block: Block, values: np.ndarray) -> np.ndarray:
        """The values at which the block's points stop, in `units`, with NaN where missing."""
        *_, points = self.trajectory(pad_block(values, block.geometry, self.normalization))
        return np.where(points.values < simd.MISSING_SENTINEL / 2, points.values, np.nan).reshape(
            -1, *block.shape
        )

    def apply(self, block: Block, out: np.ndarray, values: np.ndarray) -> None:
        """Give each pixel the value at which its point stops."""
        trajectory = self.trajectory(pad_block(values, block.geometry, self.normalization))
        shifts = -next(trajectory).values
        shifts += [*trajectory][-1].values
        for made, given, shift, scale in zip(
            out, values, shifts, self.normalization.scale, strict=True
        ):
            np.add(given[block.inner], shift.reshape(made.shape) / scale, out=made)
            # Rounding must not carry a mean past the values that it was taken from.
            np.clip(made, np.fmin.reduce(given, None), np.fmax.reduce(given, None), out=made)

    def weigh(self, block: Block, values: np.ndarray) -> np.ndarray:
        """The weights of the pixels around the place where a block's first point stops."""
        *_, points = self.trajectory(pad_block(values, block.geometry, self.normalization))
        params, normalization = self.params, self.normalization
        steps = (
            np.moveaxis(np.indices(values.shape[1:]), 0, -1) - block.margin - points.positions[0]
        )
        squares = steps**2 @ params.spacing
        spatial = (squares <= params.radius) * np.exp(
            -squares * params.inverse_spatial * params.gaussian / 2
        )
        mode = points.values[:, 0] / normalization.scale + normalization.offset
        widths = normalization.bandwidth / normalization.scale
        return window.normalize_weights(
            spatial * window.range_weights(values, mode, widths, params.gaussian), values
        )

    @property
    def stencil(self) -> Stencil:
        return Stencil(self.apply, self.weigh, Tiling(self.max_pixels, self.halo))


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
    window.checked_radii(image, radius, "spatial_bandwidth")
    bandwidths = image.per_channel(range_bandwidth, "range_bandwidth")
    return plan_steps(
        image, radius, spatial_bandwidth, bandwidths, kernel, estimator, max_iterations, tolerance
    )


def plan_steps(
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
    normalization = Normalization.of(image, bandwidths)
    extended = np.array(image.shape) > 1
    spacing, lengths = np.array(image.spacing), np.array(image.shape) - 1
    extent = np.minimum(radius * window.RADIUS_TOLERANCE / spacing, lengths)
    span = (2 * extent).astype(int) + 1
    # On a mesh, one step can be a pixel longer than the radius.
    travel = np.minimum(
        _MAX_DISPLACEMENT * spatial_bandwidth / spacing, max(iterations - 1, 0) * (extent + 1)
    )
    range_bandwidth = normalization.bandwidth**2

    cells, exact = None, False
    cost = (
        span[0] * span[1] * round_up_to_vectors(span[2]) * image.channels * min(iterations + 1, 5)
    )
    if estimator == "isocontour" and extended.any():
        cells = mesh(tuple(extended.tolist()))
        exact = image.channels == 1 and kernel == "flat" and extended.tolist() == [0, 1, 1]
        cost *= len(cells.vertices) * (_TRIANGLE_COST if exact else len(cells.barycentric))
    halo = (np.ceil(np.minimum(travel, lengths) + extent) + 1 + (cells is not None)) * extended

    params = mode_kernels.KernelParams(
        spacing=tuple((spacing**2).astype(float32)),
        extent=tuple(extent.astype(float32)),
        span=tuple(span.tolist()),
        radius=float32(min(radius * window.RADIUS_TOLERANCE, 1e18) ** 2),
        inverse_spatial=float32(spatial_bandwidth**-2),
        inverse_range=float32(1 / range_bandwidth),
        row=float32(spacing[1]),
        range_bandwidth=float32(range_bandwidth),
        gaussian=kernel == "gaussian",
        spatial_decay=float32(window.EXP2_SCALE / spatial_bandwidth**2),
        range_decay=float32(window.EXP2_SCALE / range_bandwidth),
        tolerance=float32(tolerance**2),
        max_displacement=float32(min(_MAX_DISPLACEMENT * spatial_bandwidth, 1e18) ** 2),
    )
    z, y, x = halo.astype(int).tolist()
    return MeanShiftPlan(
        params, normalization, iterations, cells, exact, (z, y, x), block_pixels(cost)
    )
