"""Computing a layer to disk, as OME-Zarr."""

import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import dask.array as da
import numpy as np
from napari.layers import Image, Labels

from ..compute.engine.arrays import as_array, as_lazy
from ..compute.engine.dask_stream import stream_chunks
from ..compute.engine.files import replacing
from ..compute.engine.options import Option
from ..compute.engine.progress import Progress, subprogress
from .layer_array import LayerArray
from .multiscale import downsample
from .ngff import FileAxis, dataset_metadata, file_axes
from .operation import layer_operation
from .output_layers import new_layer, with_alpha
from .overwriting import check_target
from .readers import ChannelAxis, SpatialNdim

_CHUNK_SIDE = 1024
# The part of the progress bar that the coarser levels take.
_COARSE_FRACTION = 0.1


def with_zarr_suffix(path: Path) -> Path:
    """The path, with .ome.zarr added unless it ends in .zarr."""
    return path if path.suffix == ".zarr" else path.with_name(f"{path.name}.ome.zarr")


@layer_operation()
def save(
    layer: Annotated[Image | Labels, Option("An Image or Labels layer, lazy or not.")],
    path: Annotated[str | os.PathLike[str], Option("The folder to write, such as 'a.ome.zarr'.")],
    *,
    overwrite: Annotated[
        bool, Option("Replace an image that napari-kde saved there before.", console_only=True)
    ] = False,
    spatial_ndim: SpatialNdim = None,
    channel_axis: ChannelAxis = None,
    progress: Progress = None,
) -> Image | Labels:
    """Compute a layer chunk by chunk and write it as OME-Zarr, with levels, scale and units.

    The folder is replaced whole or not at all, so a run that fails or is cancelled leaves nothing.

    Returns
    -------
    Image or Labels
        A layer that reads the saved copy.
    """
    try:
        import zarr
        from ome_zarr.format import FormatV05
        from ome_zarr.writer import write_multiscales_metadata
    except ImportError as error:
        raise ImportError("Saving needs OME-Zarr: pip install 'napari-kde[zarr]'.") from error
    target = Path(path).expanduser().resolve()
    check_target(target, layer, overwrite)
    array = LayerArray.of(layer, spatial_ndim, channel_axis).chunked()
    axes = file_axes(array)
    data = _to_file_axes(as_lazy(with_alpha(array, array.data)), axes)
    averaged = isinstance(layer, Image)

    with replacing(target) as staged:
        group = zarr.create_group(staged)
        count = _write_levels(group, data, [axis.name for axis in axes], averaged, progress)
        write_multiscales_metadata(
            group,
            [dataset_metadata(axes, level, averaged) for level in range(count)],
            FormatV05(),
            [axis.metadata() for axis in axes],
            name=layer.name,
        )
        check_target(target, layer, overwrite)  # it may have changed during a long run

    stored = [zarr.open_array(target / str(level), mode="r") for level in range(count)]
    levels = [_from_file_axes(as_array(level, "file"), axes, array.data.ndim) for level in stored]
    state = dict(layer.as_layer_data_tuple()[1])
    state |= {"name": f"{layer.name} saved", "locked_data_level": None}
    return new_layer(Image if averaged else Labels, levels, **state)


def _to_file_axes(data: da.Array, axes: Sequence[FileAxis]) -> da.Array:
    dtype = np.uint8 if data.dtype == bool else data.dtype.newbyteorder("=")
    data = data.astype(dtype)[(..., *[None] * (len(axes) - data.ndim))]
    return data.transpose([axis.data_axis for axis in axes])[_flips(axes)]


def _from_file_axes(data: Any, axes: Sequence[FileAxis], ndim: int) -> da.Array:
    data = data[_flips(axes)].transpose(np.argsort([axis.data_axis for axis in axes]).tolist())
    return data[(..., *[0] * (len(axes) - ndim))]


def _flips(axes: Sequence[FileAxis]) -> tuple[slice, ...]:
    return tuple(slice(None, None, -1) if axis.flipped else slice(None) for axis in axes)


def _write_levels(
    group: Any, data: da.Array, names: list[str], averaged: bool, progress: Progress
) -> int:
    """Write each level from the one before, down to one chunk a plane. Returns their number."""
    count = 1 + max(math.ceil(math.log2(max(data.shape[-2:]) / _CHUNK_SIDE)), 0)
    ends = [0, *(1 - _COARSE_FRACTION / 4**level for level in range(count - 1)), 1]
    planes = (1,) * (data.ndim - 2)
    for level in range(count):
        chunks = tuple(map(min, (*planes, _CHUNK_SIDE, _CHUNK_SIDE), data.shape))
        stored = group.create_array(
            str(level), shape=data.shape, dtype=data.dtype, chunks=chunks, dimension_names=names
        )
        # Each task writes whole chunks of the file, so that no two share one.
        aligned = data.rechunk((*data.chunks[:-2], _CHUNK_SIDE, _CHUNK_SIDE))
        report = subprogress(progress, ends[level], ends[level + 1])
        for _ in stream_chunks(aligned, functools.partial(_write_planes, stored), report):
            pass
        written = as_lazy(stored, (*planes, 2 * _CHUNK_SIDE, 2 * _CHUNK_SIDE))
        data = downsample(written, averaged)
    return count


def _write_planes(stored: Any, region: tuple[slice, ...], values: np.ndarray) -> None:
    """One chunk at a time: if one of several fails, Zarr goes on writing the others unawaited."""
    for plane in np.ndindex(values.shape[:-2]):
        index = [span.start + k for span, k in zip(region, plane, strict=False)]
        stored[(*index, *region[-2:])] = values[plane]
