"""Convolution with the user's own weights."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ..common import window
from ..common.separable import fill_missing
from ..common.separable_kernels import weighted_sum
from ..engine.arrays import ArrayLike, as_array
from ..engine.blocks import Block, Tiling, block_pixels
from ..engine.execute import Stencil
from ..engine.image import ImageArray, Region, Triple
from ..engine.jit import inline, kernel
from ..engine.operation import image_filter
from ..engine.options import Option
from .spectral import SpectralConvolution, suits_fft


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


def _mirrored(values: np.ndarray, inner: Region, radii: Triple, shape: Sequence[int]) -> np.ndarray:
    """This many floats from `radii` before the inner region on, mirrored where the values end."""
    padded = np.empty((len(values), *shape), np.promote_types(values.dtype, np.float32))
    z, y, x = (span.start - n for span, n in zip(inner, radii, strict=True))
    _fill_mirrored(padded, values, (z, y, x))
    return padded


@kernel
def _fill_mirrored(padded: np.ndarray, values: np.ndarray, corner: Triple) -> None:
    """`corner` is the index in `values` of the first padded pixel, and may be negative."""
    channels, depth, height, width = values.shape
    begin = max(-corner[2], 0)
    end = min(width - corner[2], padded.shape[3])
    for c in range(channels):
        for z in range(padded.shape[1]):
            for y in range(padded.shape[2]):
                source = values[c, _reflect(corner[0] + z, depth), _reflect(corner[1] + y, height)]
                target = padded[c, z, y]
                for x in range(begin):
                    target[x] = source[_reflect(corner[2] + x, width)]
                for x in range(begin, end):
                    target[np.uint64(x)] = source[np.uint64(corner[2] + x)]
                for x in range(end, len(target)):
                    target[x] = source[_reflect(corner[2] + x, width)]


@inline
def _reflect(index: int, length: int) -> int:
    period = max(2 * length - 2, 1)
    return min(index % period, -index % period)


@kernel
def _sum_directly(out: np.ndarray, padded: np.ndarray, steps: np.ndarray, taps: np.ndarray) -> None:
    """Each pixel is the sum of the `taps` times the padded values at those `steps` from it."""
    channels, depth, height, width = padded.shape
    flat = padded.reshape(-1)
    offsets = np.empty(len(taps), np.int64)
    for k in range(len(taps)):
        offsets[k] = (steps[k, 0] * height + steps[k, 1]) * width + steps[k, 2]
    for c in range(channels):
        for z in range(out.shape[1]):
            for y in range(out.shape[2]):
                first = ((c * depth + z) * height + y) * width
                weighted_sum(out[c, z, y], flat, first, offsets, taps)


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
    its neighbours. Weights are for whole pixels, so `spacing` does not change them. Large
    kernels are applied by the fast Fourier transform.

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
    z, y, x = (side // 2 for side in weights.shape)
    radii = (z, y, x)
    used = (weights != 0) | ~weights.any()
    steps = np.ascontiguousarray(2 * np.array(radii) - np.argwhere(used))
    taps = weights[used]
    spectral = SpectralConvolution.if_faster(weights, image.shape)
    # Missing pixels are filled from as far again, and from at least the next pixel along each axis.
    fill_radii = np.maximum(radii, np.minimum(np.array(image.shape) - 1, 1))
    may_have_holes = image.mask is not None or image.data.dtype.kind == "f"
    # With at most 16 bits, the transform's rounding stays far below one count.
    is_16_bit = image.data.dtype.kind != "f" and image.data.dtype.itemsize <= 2

    def apply(block: Block, out: np.ndarray, values: np.ndarray) -> None:
        if may_have_holes and not np.isfinite(values).all():
            valid = np.isfinite(values).all(axis=0, keepdims=True)
            apply_to_complete(block, out, fill_missing(values, valid, fill_radii.tolist()))
            np.copyto(out, values[:, *block.inner], where=~valid[:, *block.inner])
        else:
            apply_to_complete(block, out, values)

    def apply_to_complete(block: Block, out: np.ndarray, values: np.ndarray) -> None:
        if spectral and (is_16_bit or suits_fft(values)):
            shape = spectral.padded_shape(block.shape)
            spectral.convolve(out, _mirrored(values, block.inner, radii, shape))
        else:
            shape = [side + 2 * n for side, n in zip(block.shape, radii, strict=True)]
            _sum_directly(out, _mirrored(values, block.inner, radii, shape), steps, taps)

    def weigh(block: Block, values: np.ndarray) -> np.ndarray:
        return window.scatter_weights(block, steps - radii, taps)

    z, y, x = (radii + fill_radii).tolist() if may_have_holes else radii
    grid = spectral.grid if spectral else None
    tiling = Tiling(block_pixels(len(taps)), (z, y, x), grid=grid, keeps_integers=True)
    sums = (float(taps[taps < 0].sum()), float(taps[taps > 0].sum()))
    return Stencil(apply, weigh, tiling, weight_sums=sums)
