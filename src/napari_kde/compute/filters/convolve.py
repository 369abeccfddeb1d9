"""Convolution with the user's own weights."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ..common import window
from ..common.separable import correlate, fill_missing
from ..engine.arrays import ArrayLike, as_array
from ..engine.blocks import Block, Tiling, block_pixels
from ..engine.execute import Stencil
from ..engine.image import ImageArray, Region
from ..engine.operation import image_filter
from ..engine.options import Option


def _checked_weights(weights: ArrayLike, image: ImageArray) -> np.ndarray:
    """The weights as (z, y, x), once their shape and values are checked."""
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


def _mirrored(values: np.ndarray, inner: Region, radii: Sequence[int]) -> np.ndarray:
    """The inner region and the pixels within `radii` of it, mirrored where the values end."""
    spans = [slice(None)]
    lacking = [(0, 0)]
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
    """Convolve with your own weights: to sharpen, to find edges, or to blur by a measured PSF.

    The image is mirrored about its outermost pixels, and a missing pixel counts as the mean of
    its neighbours. Weights are for whole pixels, so `spacing` does not change them.

    Returns
    -------
    array
        The convolved image. It is float32, or float64 where float32 cannot hold the input.

    Examples
    --------
    >>> convolve(np.array([[0, 0, 5, 5, 5]]), [[1, 0, -1]])
    array([[0., 5., 5., 0., 0.]])
    """
    weights = _checked_weights(weights, image)
    radii = np.array(weights.shape) // 2
    used = (weights != 0) | ~weights.any()
    steps = 2 * radii - np.argwhere(used)
    taps = weights[used]
    # Missing pixels are filled from as far again, and from at least the next pixel along each axis.
    fill_radii = np.maximum(radii, np.minimum(np.array(image.shape) - 1, 1))

    def apply(block: Block, out: np.ndarray, values: np.ndarray) -> None:
        valid = np.isfinite(values).all(axis=0, keepdims=True)
        has_holes = not valid.all()
        filled = fill_missing(values, valid, fill_radii.tolist()) if has_holes else values
        padded = _mirrored(filled, block.inner, radii.tolist())
        depth, height, width = block.shape
        sums = np.empty((len(out), depth, *padded.shape[2:]), out.dtype)
        offsets = steps @ (padded[0, 0].size, padded.shape[3], 1)
        correlate(sums.reshape(len(out), -1), padded.reshape(len(out), -1), offsets, taps)
        out[...] = sums[..., :height, :width]
        if has_holes:
            np.copyto(out, values[:, *block.inner], where=~valid[:, *block.inner])

    def weigh(block: Block, values: np.ndarray) -> np.ndarray:
        return window.scatter_weights(block, steps - radii, taps)

    z, y, x = (radii + fill_radii).tolist()
    sums = (float(taps[taps < 0].sum()), float(taps[taps > 0].sum()))
    return Stencil(apply, weigh, Tiling(block_pixels(weights.size), (z, y, x)), weight_sums=sums)
