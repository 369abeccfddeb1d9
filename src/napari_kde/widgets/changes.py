"""Noticing that a layer has changed, even where its values were edited in place."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer, Shapes
from qtpy.QtCore import QObject, Signal

from ..compute.engine.threads import parallel_map
from ..layers.layer_array import layer_levels
from .jobs import Runner

GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
_CHECKSUM_BYTES = 2**22


def checksums(layer: Layer) -> list[Any]:
    """Something that differs whenever a layer's data does. Lazy data is not read."""
    if isinstance(layer, Image | Labels):
        arrays = layer_levels(layer)
    else:
        arrays = list(layer.data) if isinstance(layer, Shapes) else [layer.data]
    return [_checksum(array) for array in arrays]


def _checksum(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return id(array), getattr(array, "name", None)  # assigning into a dask array renames it
    parts = np.array_split(array, max(min(array.nbytes // _CHECKSUM_BYTES, len(array)), 1))
    return array.shape, parallel_map(
        lambda part: zlib.crc32(np.ascontiguousarray(part).data), parts
    )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The parts of a layer that are the user's work, as opposed to how it is displayed."""

    values: list[Any]
    features: Any

    @classmethod
    def of(cls, layer: Layer) -> "Snapshot":
        geometry = [getattr(layer, name) for name in GEOMETRY]
        geometry = [np.asarray(x).tolist() if hasattr(x, "__array__") else x for x in geometry]
        values = [layer.name, geometry, sorted(map(str, layer.metadata)), checksums(layer)]
        return cls(values, layer.features.copy() if hasattr(layer, "features") else None)

    def matches(self, layer: Layer) -> bool:
        now = Snapshot.of(layer)
        same_features = self.features is None or self.features.equals(now.features)
        return same_features and self.values == now.values


class LayerWatcher(QObject):
    """Signals when the data, the geometry or the axes of some layers change."""

    changed = Signal()

    def __init__(self, viewer: Viewer, parent: QObject) -> None:
        super().__init__(parent)
        self._dims = viewer.dims
        self._layers: list[Layer] = []
        self._connections: list[tuple[Any, Callable[..., None]]] = []
        self._checksums: list[Any] | None = None
        self._positions: dict[Layer, Any] = {}
        self._runner = Runner(self)

    @property
    def layers(self) -> list[Layer]:
        return self._layers

    @property
    def busy(self) -> bool:
        return self._runner.busy

    def watch(self, layers: Sequence[Layer]) -> None:
        """Watch these layers and no others, starting from how they are now."""
        while self._connections:
            event, slot = self._connections.pop()
            event.disconnect(slot)
        self._layers = list(layers)
        self._positions = dict.fromkeys(layers, self._dims.point)
        for layer in layers:
            for name in ("data", "paint", *GEOMETRY):
                if hasattr(layer.events, name):
                    self._connections.append((getattr(layer.events, name), self._emit))
            self._connections.append((layer.events.set_data, self._redrawn))
        for event, slot in self._connections:
            event.connect(slot)
        self._checksums = None
        self._runner.cancel()
        if layers:
            self._check()

    def _emit(self) -> None:
        self.changed.emit()

    def _redrawn(self, event: Any) -> None:
        """An edit in place is announced only by `refresh()`, which also fires for other reasons."""
        sliders_moved = self._positions[event.source] != self._dims.point
        self._positions[event.source] = self._dims.point
        if not sliders_moved and self._checksums is not None:
            self._check()

    def _check(self) -> None:
        layers = self._layers
        self._runner.start(lambda _: [checksums(layer) for layer in layers], self._compare)

    def _compare(self, now: list[Any]) -> None:
        before = self._checksums
        self._checksums = now
        if before is not None and before != now:
            self.changed.emit()
