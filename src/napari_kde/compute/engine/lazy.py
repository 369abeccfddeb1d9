"""Running eager operations chunk by chunk, on dask's schedulers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap_internal, trim_internal

from .image import Array, Image, Triple
from .threads import serially


def map_chunks(function: Callable[..., np.ndarray], images: Sequence[Image], halo: Triple) -> Array:
    """`function(*images)` as a lazy array, computed on each chunk with its halo."""
    first = images[0]
    reach = dict(zip(first.spatial_axes, halo[3 - first.ndim :], strict=True))
    lazy = next(image for image in images if image.lazy)
    chunks = _chunks_like(lazy, first)
    # A halo comes from the next chunk only, and a single chunk needs none.
    for axis, depth in reach.items():
        chunks[axis] = ensure_minimum_chunksize(min(depth, sum(chunks[axis])), chunks[axis])
    depths = {k: reach.get(k, 0) * (len(chunks[k]) > 1) for k in range(first.data.ndim)}
    grid = replace(first, data=da.empty(first.data.shape, chunks=chunks))

    arguments: list[Any] = []
    for image in images:
        axes = _axis_names(image)
        named = dict(zip(_axis_names(first), depths.values(), strict=True))
        depth = {k: named.get(name, 0) for k, name in enumerate(axes)}
        for array in (image.data, image.mask):
            if array is None:
                arguments += [None, None]
            else:
                cut = da.asarray(array).rechunk(_chunks_like(grid, replace(image, data=array)))
                arguments += [overlap_internal(cut, depth), axes]

    layouts = [replace(image, data=None, mask=None) for image in images]

    def on_chunk(*arrays: np.ndarray) -> np.ndarray:
        pairs = zip(layouts, arrays[::2], arrays[1::2], strict=True)
        with serially():
            return function(*(replace(x, data=data, mask=mask) for x, data, mask in pairs))

    mapped = da.blockwise(
        on_chunk,
        _axis_names(first),
        *arguments,
        concatenate=True,
        align_arrays=False,
        adjust_chunks=dict(zip(_axis_names(first), arguments[0].chunks, strict=True)),
        meta=np.empty((0,) * first.data.ndim, first.dtype),
    )
    return trim_internal(mapped, depths, boundary="none")


def _axis_names(image: Image) -> tuple[str, ...]:
    """Names under which the axes of images on one grid match, wherever their channels are."""
    others = (f"axis {k}" for k in range(image.data.ndim))
    return tuple(
        "channel" if k == image.channel_axis else next(others) for k in range(image.data.ndim)
    )


def _chunks_like(model: Image, image: Image) -> list[tuple[int, ...]]:
    """The model's chunks on the image's axes, with all channels together."""
    chunks = dict(zip(_axis_names(model), model.data.chunks, strict=True))
    return [
        (length,) if name == "channel" else chunks[name]
        for name, length in zip(_axis_names(image), image.data.shape, strict=True)
    ]
