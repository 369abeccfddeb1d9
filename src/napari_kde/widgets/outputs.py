"""A widget's result layers, which running again updates unless the user has made them their own."""

import weakref
from dataclasses import dataclass
from typing import Any

from napari import Viewer
from napari.layers import Image, Labels, Layer
from qtpy.compat import isalive
from qtpy.QtOpenGLWidgets import QOpenGLWidget

_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


@dataclass(eq=False)
class _Shown:
    layer: weakref.ref[Layer]
    source: weakref.ref[Layer]
    role: str
    name: str
    limits: Any
    edited: bool = False

    def mark_edited(self) -> None:
        self.edited = True


class Outputs:
    """A result is the user's once it is painted on, edited or renamed."""

    def __init__(self, viewer: Viewer) -> None:
        self._layers = viewer.layers
        self._canvas = viewer.window.main_menu.window().centralWidget().findChild(QOpenGLWidget)
        self._shown: list[_Shown] = []

    def find(self, role: str, source: Layer | None = None) -> Layer | None:
        """The result in this role that may still be updated."""
        entry = self._entry(role, source)
        return entry.layer() if entry else None

    def show(self, role: str, source: Layer, new: Layer) -> Layer:
        """Put a layer in the viewer, in place of the last in this role from this source."""
        entry, limits = self._entry(role, source), getattr(new, "contrast_limits", None)
        old = entry.layer() if entry else None
        if entry and old is not None and _interchangeable(old, new):
            old.data, old.metadata = new.data, new.metadata
            for name in _PLACEMENT:
                setattr(old, name, getattr(new, name))
            if isinstance(new, Labels):
                old.features = new.features
            elif limits != entry.limits:  # otherwise the user's own stay
                old.contrast_limits_range, old.contrast_limits = new.contrast_limits_range, limits
            entry.limits, entry.edited, old.visible = limits, False, True
            self._uncover(old, source)
            return old

        index = len(self._layers) if old is None else self._layers.index(old)
        if old is not None:
            self._discard(old)
        self._layers.insert(index, new)
        entry = _Shown(weakref.ref(new), weakref.ref(source), role, new.name, limits)
        self._shown.append(entry)
        new.events.data.connect(entry.mark_edited)
        if isinstance(new, Labels):
            new.events.paint.connect(entry.mark_edited)
            new.events.labels_update.connect(entry.mark_edited)
        self._uncover(new, source)
        return new

    def remove(self, role: str) -> None:
        while (layer := self.find(role)) is not None:
            self._discard(layer)

    def _discard(self, layer: Layer) -> None:
        # napari frees its textures in whichever OpenGL context is current. If that is not the
        # canvas's, as after a switch from 3D, drawing the next new layer crashes.
        if isalive(self._canvas):
            self._canvas.makeCurrent()
        self._layers.remove(layer)

    def _uncover(self, layer: Layer, source: Layer) -> None:
        """Move a result above the other images that were made from its source."""
        images = [x.layer() for x in self._shown if x.source() is source]
        top = max(self._layers.index(x) for x in images if isinstance(x, Image) or x is layer)
        self._layers.move(self._layers.index(layer), top + 1)

    def _entry(self, role: str, source: Layer | None) -> _Shown | None:
        self._shown = [
            each
            for each in self._shown
            if (layer := each.layer()) is not None
            and layer in self._layers
            and layer.name == each.name
            and not each.edited
        ]
        return next(
            (x for x in self._shown if x.role == role and source in (None, x.source())), None
        )


def _interchangeable(a: Layer, b: Layer) -> bool:
    def kind(layer: Layer) -> tuple[Any, ...]:
        return (
            type(layer),
            layer.ndim,
            layer.multiscale,
            getattr(layer, "rgb", None),
            layer.data.dtype,
        )

    return (
        isinstance(a, Image | Labels)
        and isinstance(b, Image | Labels)
        and not a.multiscale
        and kind(a) == kind(b)
    )
