"""Whether a Zarr folder may be written at a path without destroying anything."""

import gc
import json
import os
import re
import types
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer
from numba.extending import is_jitted

from .layer_array import layer_levels

# What `save` writes, relative to the folder: metadata, and each level's metadata and chunks.
_OWN_FILE = re.compile(r"zarr\.json|\d+/(zarr\.json|c(/\d+)+)")
_OWN_ATTRIBUTES = {"version", "multiscales", "datasets", "axes", "name"}
# Thumbnails and view settings, which file managers leave in any folder that they show.
_FILE_MANAGER_CACHES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_METADATA_FILES = ("zarr.json", ".zgroup", ".zarray")
_LINKS_TO_THE_PROGRAM = (type, types.ModuleType, Layer, *weakref.ProxyTypes)
_PLAIN_DATA = (np.ndarray, bytes, int, float, slice)


def check_target(path: Path, layer: Layer, overwrite: bool) -> None:
    """Raise unless the layer may be saved at this resolved path."""
    if not path.parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist.")
    for parent in path.parents:
        if _is_image(parent):
            raise ValueError(f"{path} is inside the Zarr image {parent}. Choose another folder.")
    if not path.exists():
        return
    if not any((path / name).is_file() for name in _METADATA_FILES):
        raise ValueError(
            f"{path} exists and is not a Zarr folder, so it is never replaced. Choose another name."
        )
    if not overwrite:
        raise ValueError(f"{path} exists. Choose another name, or pass overwrite=True.")
    if reads(layer, path):
        raise ValueError(
            f"Layer {layer.name!r} reads from {path}, so it cannot replace it. Choose another name."
        )
    if foreign := next(_foreign_contents(path), None):
        raise ValueError(
            f"{path} holds {foreign}, which napari-kde did not write and does not delete. Choose "
            "another name, or remove that yourself."
        )


def _metadata(folder: Path) -> dict[str, Any]:
    """A Zarr node's metadata in the shape of version 3, or nothing if it cannot be read."""
    try:
        if (folder / "zarr.json").is_file():
            return dict(json.loads((folder / "zarr.json").read_bytes()))
        return {"attributes": json.loads((folder / ".zattrs").read_bytes())}
    except (OSError, TypeError, ValueError):
        return {}


def _is_image(folder: Path) -> bool:
    """Whether it is a Zarr array or a multiscale image, as opposed to a plain group."""
    metadata = _metadata(folder)
    attributes = metadata.get("attributes", {})
    is_array = metadata.get("node_type") == "array" or (folder / ".zarray").is_file()
    return is_array or "multiscales" in attributes.get("ome", attributes)


def _foreign_contents(folder: Path) -> Iterator[str]:
    """Descriptions of whatever is in a Zarr folder that `save` does not write."""
    attributes = _metadata(folder).get("attributes", {})
    ome = attributes.pop("ome", {})
    levels = {x.get("path") for image in ome.get("multiscales", []) for x in image["datasets"]}
    for path in sorted(folder.iterdir()):
        if path.name not in {"zarr.json", *levels, *_FILE_MANAGER_CACHES}:
            yield repr(path.name)
    entries = {name for image in ome.get("multiscales", []) for name in image}
    for name in [*attributes, *({*ome, *entries} - _OWN_ATTRIBUTES)]:
        yield f"the attribute {name!r}"
    for level in levels:
        for name in _metadata(folder / level).get("attributes", {}):
            yield f"the attribute {name!r} of level {level}"
    for path in folder.rglob("*"):
        relative = path.relative_to(folder).as_posix()
        is_own = _OWN_FILE.fullmatch(relative) or path.name in _FILE_MANAGER_CACHES
        if not is_own and not path.is_dir():
            yield repr(relative)


def reads(layer: Layer, folder: Path) -> bool:
    """Whether a layer's data may come from inside a folder."""
    return any(path.is_relative_to(folder.resolve()) for path in _source_paths(layer))


def _is_dead_end(item: object) -> bool:
    """Whether it holds no path, or following it would lead to the whole program."""
    # `isinstance` would look through a weak proxy, whose object may be gone.
    return issubclass(type(item), _PLAIN_DATA + _LINKS_TO_THE_PROGRAM) or is_jitted(item)


def _source_paths(layer: Layer) -> set[Path]:
    """The paths that a layer's data may read from.

    No library lists them, so they are found among the objects that the data refers to: the stores
    of Zarr arrays and TensorStores, and any path or text in a dask graph's tasks.
    """
    names = set()
    seen = {}  # keeps each object alive, so that its id stays its own
    pending = layer_levels(layer)
    while pending:
        item = pending.pop()
        if id(item) in seen or _is_dead_end(item):
            continue
        seen[id(item)] = item
        if isinstance(item, str | os.PathLike):
            names.add(os.fspath(item))
        elif isinstance(item, types.FunctionType):
            used_globals = map(item.__globals__.get, item.__code__.co_names)
            pending += [item.__closure__, item.__defaults__, *used_globals]
        elif hasattr(type(item), "store_path"):
            root = getattr(item.store, "root", getattr(item.store, "path", ""))
            names.add(os.path.join(root, item.path))
            pending.append(item.store)
        elif hasattr(type(item), "kvstore"):
            names.add(getattr(item.kvstore, "path", ""))
        else:
            pending += gc.get_referents(item)
    paths = [name.removeprefix("file://") for name in names if isinstance(name, str) and name]
    return {Path(path).resolve() for path in paths if os.path.exists(path)}
