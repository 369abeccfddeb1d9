"""Convolution with the user's own weights."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ..common import window
from ..common.separable import correlate, sums_of_valid
from ..engine.arrays import ArrayLike, as_array
from ..engine.blocks import Block, Tiling, block_pixels
from ..engine.execute import Stencil
from ..engine.image import ImageArray, Region, Triple
from ..engine.operation import image_filter
from ..engine.options import Option


def _checked(weights: ArrayLike, image: ImageArray) -> np.ndarray:
    """The weights as (z, y, x)."""
    weights = as_array(weights, "weights")
    if not 1 <= weights.ndim <= image.ndim:
        raise ValueError(
            f"weights has {weights.ndim} axes, and must have 1 to {image.ndim}, like the image."
        )
    if weights.size > window.MAX_PIXELS:
        raise ValueError(
            f"weights has {weights.size:,} entries, and the limit is {window.MAX_PIXELS:,}."
        )
    weights = np.array(weights, image.dtype, ndmin=3)
    if not np.isfinite(weights).all():
        raise ValueError("weights must all be finite. Use 0 to leave a pixel out.")
    return weights


def _stand_ins(values: np.ndarray, valid: np.ndarray, radii: Triple) -> np.ndarray:
    """Missing pixels as the mean of their neighbours, or deep in a hole, of all within reach."""
    filled = np.where(valid, values, 0)
    everywhere = (slice(None), slice(None), slice(None))
    for sizes in (radii, [min(n, 1) for n in radii]):
        taps = [np.full(2 * n + 1, 1 / (2 * n + 1)) for n in sizes]
        sums, totals = sums_of_valid(values, valid, taps, everywhere)
        np.divide(sums, totals, out=filled, where=~valid & (totals > 0))
    return filled


def _mirrored(values: np.ndarray, inner: Region, radii: Sequence[int]) -> np.ndarray:
    """The inner region and all within reach of it, mirrored where the values end."""
    spans, lacking = [slice(None)], [(0, 0)]
    for span, n, length in zip(inner, radii, values.shape[1:], strict=True):
        spans.append(slice(max(span.start - n, 0), span.stop + n))
        lacking.append((max(n - span.start, 0), max(span.stop + n - length, 0)))
    return np.ascontiguousarray(np.pad(values[*spans], lacking, mode="reflect"))


@image_filter()
def convolve(
    image: ImageArray,
    weights: Annotated[
        ArrayLike,
        Option("The kernel, over the last spatial axes. It is not normalised.", role="kernel"),
    ],
) -> Stencil:
    """Convolve with your own weights: to sharpen, to find edges, or to blur by a measured spread.

    The image is mirrored about its outermost pixels, and a missing pixel stands in as the mean of
    its neighbours. Weights are for whole pixels, so `spacing` does not change them.

    Returns
    -------
    array
        The weighted sums, as float32, or float64 where that cannot hold the input.

    Examples
    --------
    >>> convolve(np.array([[0, 0, 5, 5, 5]]), [[1, 0, -1]])
    array([[0., 5., 5., 0., 0.]])
    """
    weights = _checked(weights, image)
    z, y, x = radii = tuple(n // 2 for n in weights.shape)
    used = (weights != 0) | ~weights.any()
    steps, taps = 2 * np.array(radii) - np.argwhere(used), weights[used]
    # Stand-ins come from as far again. Along an axis that the weights lack, from the next pixel.
    near = tuple(max(n, length > 1) for n, length in zip(radii, image.shape, strict=True))

    def apply(block: Block, out: np.ndarray, values: np.ndarray) -> None:
        valid = np.isfinite(values).all(axis=0, keepdims=True)
        holed = not valid.all()
        whole = _stand_ins(values, valid, (near[0], near[1], near[2])) if holed else values
        padded = _mirrored(whole, block.inner, radii)
        depth, height, width = block.shape
        sums = np.empty((len(out), depth, *padded.shape[2:]), out.dtype)
        offsets = steps @ (padded[0, 0].size, padded.shape[3], 1)
        correlate(sums.reshape(len(out), -1), padded.reshape(len(out), -1), offsets, taps)
        out[...] = sums[..., :height, :width]
        if holed:
            np.copyto(out, values[:, *block.inner], where=~valid[:, *block.inner])

    def weigh(block: Block, values: np.ndarray) -> np.ndarray:
        return window.scatter_weights(block, steps - radii, taps)

    halo = (z + near[0], y + near[1], x + near[2])
    sums = (float(taps[taps < 0].sum()), float(taps[taps > 0].sum()))
    return Stencil(apply, weigh, Tiling(block_pixels(weights.size), halo), weight_sums=sums)
