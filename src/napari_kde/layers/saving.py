"""Computing a layer to disk, as OME-Zarr."""

import math
import tempfile
from collections import deque
from pathlib import Path
from typing import Annotated, Any

import dask.array as da
import numpy as np
from napari.layers import Image, Labels

from ..compute.engine.dask_stream import stream
from ..compute.engine.arrays import Array
from ..compute.engine.progress import Progress
from ..compute.engine.options import Option
from ..compute.engine.operation import operation
from ..compute.engine.progress import subprogress
from . import axes
from . import provenance
from .layer_array import ChannelAxis
from .layer_array import LayerArray
from .layer_array import SpatialNdim

_CHUNK = 1024
_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}


@operation()
def save(
    layer: Annotated[Image | Labels, Option("An Image or Labels layer, lazy or not.")],
    path: Annotated[Any, Option("The folder to write, such as 'result.ome.zarr'.")],
    *,
    overwrite: Annotated[bool, Option("Replace a Zarr folder that is already there.")] = False,
    spatial_ndim: SpatialNdim = None,
    channel_axis: ChannelAxis = None,
    progress: Progress = None,
) -> Image | Labels:
    """Compute a layer chunk by chunk and write it as OME-Zarr, with levels, scale and units.

    It is written under another name and renamed at the end, so a run that fails or is cancelled
    leaves nothing, and what it was to replace stays whole.

    Returns
    -------
    Image or Labels
        A layer that reads the saved copy.
    """
    try:
        import zarr
        from ome_zarr.writer import write_multiscales_metadata
    except ImportError as error:
        raise ImportError("Saving needs OME-Zarr: pip install 'napari-kde[zarr]'.") from error
    path = Path(path).expanduser().resolve()
    _check_target(path, overwrite)
    view = LayerArray.of(layer, spatial_ndim=spatial_ndim, channel_axis=channel_axis).chunked()
    names = _names(view)
    order = sorted(range(len(names)), key=lambda axis: "tczyx".index(names[axis]))
    data = view.data if view.alpha is None else da.concatenate([view.data, view.alpha], axis=-1)
    dtype = np.uint8 if data.dtype == bool else data.dtype.newbyteorder("=")
    axes_of_file = [_unit(layer, k) | {"name": names[k], "type": _TYPES[names[k]]} for k in order]
    scale, origin = (each[order] for each in _placement(view))

    with tempfile.TemporaryDirectory(".partial", f".{path.name}.", path.parent) as holder:
        new, averaged = Path(holder) / "new", isinstance(layer, Image)
        group, dimensions = zarr.create_group(new), [names[k] for k in order]
        count = _write(group, data.astype(dtype).transpose(order), dimensions, averaged, progress)
        datasets = [_dataset(level, scale, origin, averaged) for level in range(count)]
        write_multiscales_metadata(group, datasets, axes=axes_of_file, name=layer.name)
        _check_target(path, overwrite)
        if path.exists():
            path.rename(Path(holder) / "old")
        new.rename(path)

    back = np.argsort(order).tolist()
    levels = [da.from_zarr(path, str(level)).transpose(back) for level in range(count)]
    _, state, kind = layer.as_layer_data_tuple()
    text = provenance.call(
        save, layer, str(path), spatial_ndim=spatial_ndim, channel_axis=channel_axis
    )
    state |= {
        "name": f"{layer.name} saved",
        "multiscale": count > 1,
        "metadata": provenance.record(text, {}),
        "locked_data_level": None,
    }
    return layer.create(levels if count > 1 else levels[0], dict(state), kind)


def _write(group: Any, data: Array, names: list[str], averaged: bool, progress: Progress) -> int:
    """Write the levels, each from the one before, down to one chunk a plane. Returns how many."""
    count = 1 + max(math.ceil(math.log2(max(data.shape[-2:]) / _CHUNK)), 0)
    ends, planes = [0, *(1 - 0.1 / 4**k for k in range(count - 1)), 1], (1,) * (data.ndim - 2)
    for level in range(count):
        chunks = tuple(map(min, (*planes, _CHUNK, _CHUNK), data.shape))
        array = group.create_array(
            str(level), shape=data.shape, dtype=data.dtype, chunks=chunks, dimension_names=names
        )
        # Each task writes whole chunks of the file, so that no two share one.
        whole = data.rechunk((*data.chunks[:-2], _CHUNK, _CHUNK))
        deque(
            stream(whole, array.__setitem__, subprogress(progress, ends[level], ends[level + 1])),
            maxlen=0,
        )
        data = _halved(da.from_zarr(array, chunks=(*planes, 2 * _CHUNK, 2 * _CHUNK)), averaged)
    return count


def _dataset(level: int, scale: np.ndarray, origin: np.ndarray, averaged: bool) -> dict[str, Any]:
    factors = np.array([1] * (len(scale) - 2) + [2**level] * 2)
    transformations = [
        {"type": "scale", "scale": (factors * scale).tolist()},
        {
            "type": "translation",
            "translation": (origin + averaged * (factors - 1) / 2 * scale).tolist(),
        },
    ]
    return {"path": str(level), "coordinateTransformations": transformations}


def _check_target(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist.")
    if path.exists() and not any(
        (path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray")
    ):
        raise ValueError(
            f"{path} exists and is not a Zarr folder, so it is never replaced. Choose another name."
        )
    if path.exists() and not overwrite:
        raise ValueError(f"{path} exists. Choose another name, or pass overwrite=True.")


def _names(view: LayerArray) -> list[str]:
    """OME-Zarr's name for each axis of the data."""
    names = dict(zip(view.spatial_axes[::-1], "xyz", strict=False))
    if view.channel_axis is not None:
        names[view.channel_axis] = "c"
    for axis in sorted(view.stack_axes, key=lambda k: axes.role(view.layer, k) is None):
        wanted = {"time": "t", "channel": "c", "z": "z"}.get(axes.role(view.layer, axis) or "", "")
        if not (free := [name for name in wanted + "tcz" if name not in names.values()]):
            raise ValueError(
                f"OME-Zarr holds up to 5 axes, and layer {view.layer.name!r} has more."
            )
        names[axis] = free[0]
    return [names[axis] for axis in range(view.data.ndim)]


def _placement(view: LayerArray) -> tuple[np.ndarray, np.ndarray]:
    """The scale and the origin along each axis of the data."""
    matrix, layer = view.to_world, view.layer
    scale = matrix.diagonal()[:-1]
    if not np.allclose(
        matrix[:-1, :-1] / np.abs(matrix[:-1, :-1]).max(axis=0), np.eye(layer.ndim), atol=1e-9
    ):
        raise ValueError(
            f"Layer {layer.name!r} is turned, flipped or sheared, which OME-Zarr cannot hold. "
            "Resample it onto an upright layer first."
        )
    return np.append(scale, 1), np.append(matrix[:-1, -1], 0)


def _unit(layer: Image | Labels, axis: int) -> dict[str, str]:
    unit = layer.units[axis] if axis < layer.ndim else None
    known = unit is not None and (axes.is_length(unit) or unit.is_compatible_with("second"))
    return {"unit": str(unit)} if known else {}


def _halved(data: Array, average: bool) -> Array:
    """The next level: the mean of each 2 × 2 pixels, or for labels, the first of them."""

    def halve(chunk: np.ndarray) -> np.ndarray:
        if not average:
            return chunk[..., ::2, ::2]
        even = np.pad(
            chunk, [(0, 0)] * (chunk.ndim - 2) + [(0, n % 2) for n in chunk.shape[-2:]], "edge"
        )
        quarter = np.result_type(chunk.dtype, np.float32).type(0.25)
        means: Any = sum(even[..., i::2, j::2] * quarter for i in (0, 1) for j in (0, 1))
        return (means if chunk.dtype.kind == "f" else np.rint(means)).astype(chunk.dtype)

    chunks = (*data.chunks[:-2], *(tuple(-(-n // 2) for n in each) for each in data.chunks[-2:]))
    return data.map_blocks(halve, chunks=chunks, meta=np.empty((0,) * data.ndim, data.dtype))
