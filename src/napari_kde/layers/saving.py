"""Computing a layer to disk, as OME-Zarr."""

import math
import tempfile
from collections import deque
from pathlib import Path
from typing import Annotated, Any

import dask.array as da
import numpy as np
from napari.layers import Image, Labels

from ..compute.engine.image import Array, Progress
from ..compute.engine.lazy import stream
from ..compute.engine.options import Option, operation
from ..compute.engine.threads import stage
from . import axes, provenance
from .view import ChannelAxis, SpatialNdim, View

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
    view = View.of(layer, spatial_ndim=spatial_ndim, channel_axis=channel_axis).chunked()
    names = _names(view)
    order = sorted(range(len(names)), key=lambda axis: "tczyx".index(names[axis]))
    data = view.data if view.alpha is None else da.concatenate([view.data, view.alpha], axis=-1)
    data = data.astype(np.uint8 if data.dtype == bool else data.dtype.newbyteorder("=")).transpose(
        order
    )
    scale, origin, units = ([each[k] for k in order] for each in _placement(view))

    with tempfile.TemporaryDirectory(".partial", f".{path.name}.", path.parent) as holder:
        group = zarr.create_group(Path(holder) / "new")
        count = 1 + max(math.ceil(math.log2(max(data.shape[-2:]) / _CHUNK)), 0)
        datasets = []
        for level in range(count):
            chunks = (1,) * (data.ndim - 2) + (_CHUNK, _CHUNK)
            array = group.create_array(
                str(level),
                shape=data.shape,
                dtype=data.dtype,
                chunks=tuple(map(min, chunks, data.shape)),
                dimension_names=[names[k] for k in order],
            )
            # Each task writes whole chunks of the file, so that no two share one.
            whole = data.rechunk((*data.chunks[:-2], _CHUNK, _CHUNK))
            part = stage(progress, max(1 - 0.4 / 4**level, 0) * bool(level), 1 - 0.1 / 4**level)
            deque(stream(whole, array.__setitem__, part), maxlen=0)
            factors = np.array([1] * (data.ndim - 2) + [2**level] * 2)
            shift = (factors - 1) / 2 * isinstance(layer, Image)
            datasets.append(
                {
                    "path": str(level),
                    "coordinateTransformations": [
                        {"type": "scale", "scale": (factors * scale).tolist()},
                        {"type": "translation", "translation": (origin + shift * scale).tolist()},
                    ],
                }
            )
            data = _halved(
                da.from_zarr(array, chunks=(*chunks[:-2], 2 * _CHUNK, 2 * _CHUNK)),
                isinstance(layer, Image),
            )
        described = [
            {"name": names[k], "type": _TYPES[names[k]], **unit}
            for k, unit in zip(order, units, strict=True)
        ]
        write_multiscales_metadata(group, datasets, axes=described, name=layer.name)
        _check_target(path, overwrite)
        if path.exists():
            path.rename(Path(holder) / "old")
        (Path(holder) / "new").rename(path)

    levels = [
        da.from_zarr(path, str(level)).transpose(np.argsort(order).tolist())
        for level in range(count)
    ]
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


def _names(view: View) -> list[str]:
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


def _placement(view: View) -> tuple[list[float], list[float], list[dict[str, str]]]:
    """The scale, origin and unit along each axis of the data."""
    matrix, layer = view.to_world, view.layer
    scale = matrix.diagonal()[:-1]
    if not np.allclose(
        matrix[:-1, :-1] / np.abs(matrix[:-1, :-1]).max(axis=0), np.eye(layer.ndim), atol=1e-9
    ):
        raise ValueError(
            f"Layer {layer.name!r} is turned, flipped or sheared, which OME-Zarr cannot hold. "
            "Resample it onto an upright layer first."
        )
    units = [
        {"unit": str(x)} if axes.is_length(x) or x.is_compatible_with("second") else {}
        for x in layer.units
    ]
    return [*scale, 1.0], [*matrix[:-1, -1], 0.0], [*units, {}]


def _halved(data: Array, average: bool) -> Array:
    """The next level: the mean of each 2 × 2 pixels, or for labels, the first of them."""

    def halve(chunk: np.ndarray) -> np.ndarray:
        if not average:
            return chunk[..., ::2, ::2]
        even = np.pad(
            chunk, [(0, 0)] * (chunk.ndim - 2) + [(0, n % 2) for n in chunk.shape[-2:]], "edge"
        )
        quarter = np.result_type(chunk.dtype, np.float32).type(0.25)
        means = sum(even[..., i::2, j::2] * quarter for i in (0, 1) for j in (0, 1))
        return (means if chunk.dtype.kind == "f" else np.rint(means)).astype(chunk.dtype)

    chunks = (*data.chunks[:-2], *(tuple(-(-n // 2) for n in each) for each in data.chunks[-2:]))
    return data.map_blocks(halve, chunks=chunks, meta=np.empty((0,) * data.ndim, data.dtype))
