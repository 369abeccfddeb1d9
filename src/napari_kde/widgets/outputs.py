"""A widget's result layers, which running again updates unless the user has changed them."""

import weakref
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from napari import Viewer
from napari.layers import Image, Labels, Layer
from qtpy.compat import isalive
from qtpy.QtOpenGLWidgets import QOpenGLWidget

from .changes import GEOMETRY, Snapshot

# With these, a layer combines with the layers below it, and does not cover them.
COMBINING = ("additive", "minimum", "multiplicative")

# For each result that stands in for a layer, in any widget: a token that all versions of that
# layer share.
_families: weakref.WeakKeyDictionary[Layer, object] = weakref.WeakKeyDictionary()


@dataclass(eq=False)
class _Output:
    layer: weakref.ref[Layer]
    source: weakref.ref[Layer] | None
    role: Hashable
    snapshot: Snapshot
    contrast_limits: Any  # as they were made
    hidden: weakref.WeakSet[Layer] = field(default_factory=weakref.WeakSet)  # to make way for it

    def is_from(self, source: Layer | None) -> bool:
        return source is None or (self.source is not None and self.source() is source)

    def show_hidden(self) -> None:
        for layer in self.hidden:
            layer.visible = True


class Outputs:
    """A result is the user's once its values, features, geometry, name or metadata change."""

    def __init__(self, viewer: Viewer) -> None:
        self._layers = viewer.layers
        self._canvas = viewer.window.main_menu.window().centralWidget().findChild(QOpenGLWidget)
        self._outputs: list[_Output] = []

    def show(
        self, role: Hashable, source: Layer | None, new: Layer, stands_in: bool = False
    ) -> Layer:
        """Put a layer in the viewer, in place of the last one in this role from this source.

        One that `stands_in` for its source takes the source's place among additive channels.
        """
        limits = getattr(new, "contrast_limits", None)
        output, old = self._take(role, source)
        if output and old is not None and _interchangeable(old, new):
            _update(old, new, reset_contrast=limits != output.contrast_limits)
            layer = old
        else:
            index = len(self._layers) if old is None else self._layers.index(old)
            if old is not None:
                self._discard(old)
            self._layers.insert(index, new)
            layer = new
        reference = None if source is None else weakref.ref(source)
        shown = _Output(weakref.ref(layer), reference, role, Snapshot.of(layer), limits)
        shown.hidden.update(output.hidden if output else ())
        self._outputs.append(shown)
        self._raise_above_siblings(layer, source)
        if stands_in and source is not None:
            shown.hidden.update(self._stand_in(layer, source))
        return layer

    def remove(self, role: Hashable) -> None:
        """Remove the results in this role that are not the user's, and show what they hid."""
        while True:
            output, layer = self._take(role, None)
            if output is None:
                return
            self._discard(layer)
            output.show_hidden()

    def layer_removed(self, layer: Layer) -> None:
        """If the user deleted a result, show what it hid."""
        for output in self._outputs:
            if output.layer() is layer:
                output.show_hidden()

    def replaceable(self, role: Hashable) -> list[Layer]:
        """The results in this role that are not the user's."""
        shown = [x for x in self._outputs if x.role == role and x.layer() in self._layers]
        return [x.layer() for x in shown if x.snapshot.matches(x.layer())]

    def _take(self, role: Hashable, source: Layer | None) -> tuple[_Output | None, Layer | None]:
        """Pop the first unedited result in this role, and forget edited ones."""
        self._outputs = [output for output in self._outputs if output.layer() in self._layers]
        for output in [x for x in self._outputs if x.role == role and x.is_from(source)]:
            self._outputs.remove(output)
            if output.snapshot.matches(output.layer()):
                return output, output.layer()
        return None, None

    def _discard(self, layer: Layer) -> None:
        # napari frees a layer's textures in whichever OpenGL context is current. If that is not the
        # canvas's, as after a switch from 3D, drawing the next new layer crashes.
        if isalive(self._canvas):
            self._canvas.makeCurrent()
        self._layers.remove(layer)

    def _raise_above_siblings(self, layer: Layer, source: Layer | None) -> None:
        """Move a result above the other images that this widget made from its source."""
        siblings = [output.layer() for output in self._outputs if output.is_from(source)]
        covering = [x for x in siblings if isinstance(x, Image) and x in self._layers]
        top = max(map(self._layers.index, [layer, *covering]))
        self._layers.move(self._layers.index(layer), top + 1)

    def _stand_in(self, layer: Layer, source: Layer) -> list[Layer]:
        """Show a result in place of its source, and return the layers that had to be hidden."""
        if source not in self._layers:
            return []
        family = _families[layer] = _families.setdefault(source, object())
        others = [x for x in self._layers if x.visible and x is not layer]
        if layer.blending in COMBINING or layer.opacity < 1:  # both would count
            versions = [x for x in others if _families.get(x) is family]
            for version in versions:
                version.visible = False
            return versions
        # It covers all below it, so it goes under the channels that were added to its source.
        between = self._layers[self._layers.index(source) + 1 : self._layers.index(layer)]
        channels = [x for x in between if x.blending in COMBINING and isinstance(x, Image)]
        if channels:
            self._layers.move(self._layers.index(layer), self._layers.index(channels[0]))
        return []


def _interchangeable(old: Layer, new: Layer) -> bool:
    """Whether one layer can take another's data, and so keep the user's display settings."""

    def kind(layer: Layer) -> tuple[Any, ...]:
        rgb = getattr(layer, "rgb", None)
        return type(layer), layer.ndim, layer.multiscale, rgb, layer.data.dtype

    rasters = isinstance(old, Image | Labels) and isinstance(new, Image | Labels)
    return rasters and not old.multiscale and kind(old) == kind(new)


def _update(old: Layer, new: Layer, reset_contrast: bool) -> None:
    old.data = new.data
    old.metadata = new.metadata
    for name in GEOMETRY:
        setattr(old, name, getattr(new, name))
    if isinstance(new, Labels):
        old.features = new.features
    elif reset_contrast:
        old.contrast_limits_range = new.contrast_limits_range
        old.contrast_limits = new.contrast_limits
    old.visible = True
