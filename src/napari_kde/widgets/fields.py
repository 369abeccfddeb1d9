"""The kinds of field in a form. Each has a `value` and a `changed` signal."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLabel, QSizePolicy

# A layer with this in its metadata is a passing preview, not something to work on.
PREVIEW = "napari_kde_preview"


def plain_label(text: str = "") -> QLabel:
    """A label in which the user's text, such as a layer's name, is never taken for markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    return label


def choice(choices: Sequence[tuple[str, Any]], **more: Any) -> ComboBox:
    box = ComboBox(choices=list(choices), **more)
    _narrow(box.native)
    return box


def _narrow(menu: QComboBox) -> QComboBox:
    """Let a menu be narrower than its longest entry."""
    menu.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    menu.setMinimumContentsLength(8)
    return menu


def shown(value: Any) -> str:
    """Numbers as a field shows them."""
    if value is None:
        return ""
    return ", ".join(
        f"{x:.5g}" if isinstance(x, float) else str(x) for x in np.ravel(value).tolist()
    )


def numbers(text: str, name: str, whole: bool) -> list[Any]:
    """The numbers in a field. Whole ones may be given as a run, first:last."""
    found: list[Any] = []
    for word in re.split(r"[,;]?\s+|;", text.strip()):
        try:
            if whole and re.fullmatch(r"\d{1,7}:\d{1,7}", word):
                first, last = map(int, word.split(":"))
                found += range(first, last + 1)
            else:
                found.append(int(word) if whole else float(word))
        except ValueError:
            kind = "a whole number" if whole else "a number"
            raise ValueError(
                f"{name}: {word!r} is not {kind}. Use a point for decimals, spaces between values."
            ) from None
    return found


class NumberField(Container):
    """One or more numbers of any size. If optional, it shows the automatic value until edited."""

    def __init__(self, option: str, default: Any, whole: bool, optional: bool) -> None:
        self._option, self._whole, self._automatic = option, whole, None
        self.text, self.auto = LineEdit(value=shown(default)), CheckBox(text="auto", value=optional)
        super().__init__(
            widgets=[self.text] + [self.auto] * optional, layout="horizontal", labels=False
        )
        self.margins, self.note = (0, 0, 0, 0), QLabel()
        self.text.native.setMinimumWidth(50)
        self.text.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.native.layout().insertWidget(1, self.note)
        self.native.layout().setStretch(0, 1)
        self.text.changed.connect(self._take_over)

    @property
    def value(self) -> Any:
        if self.auto.value:
            return None
        if self._automatic is not None and self.text.value == shown(self._automatic):
            return self._automatic  # with all its digits
        found = numbers(self.text.value, self._option, self._whole)
        return found[0] if len(found) == 1 else (tuple(found) if len(found) < 9 else found)

    @value.setter
    def value(self, value: Any) -> None:
        if value is not None:
            self.text.value = shown(value)
        self.auto.value = value is None

    def suggest(self, value: Any) -> None:
        """Show the automatic value, unless the user has taken over."""
        if self.auto.value:
            self._automatic = value
            with self.text.changed.blocked():
                self.text.value = shown(value)
            self.text.native.setCursorPosition(0)

    def _take_over(self) -> None:
        self.auto.value = False


class LayerField(Container):
    """A menu of the viewer's layers of some kinds. It signals only when the layer is another.

    The menu is Qt's own, since magicgui's tells entries apart by their text and so loses a layer
    that is renamed.
    """

    def __init__(
        self, viewer: Viewer, kinds: tuple[type[Layer], ...], optional: bool = False
    ) -> None:
        self._layers, self._kinds, self._optional = viewer.layers, kinds, optional
        self.offered: list[Any] = []
        super().__init__(labels=False)
        self.margins, self.menu = (0, 0, 0, 0), _narrow(QComboBox())
        self.native.layout().addWidget(self.menu)
        self._offer("none", None if optional else viewer.layers.selection.active)
        self.menu.currentIndexChanged.connect(self._picked)

    @property
    def value(self) -> Any:
        return self.offered[self.menu.currentIndex()] if self.offered else None

    @value.setter
    def value(self, layer: Layer | None) -> None:
        self.menu.setCurrentIndex(self.offered.index(layer))

    def refresh(self) -> None:
        """Follow layers that were added, removed, renamed or moved."""
        before = self.value
        self._offer("none", before)
        if self.value is not before:
            self.changed.emit(self)

    def _offer(self, nothing: str, wanted: Layer | None = None) -> None:
        layers = [
            x for x in self._layers if isinstance(x, self._kinds) and PREVIEW not in x.metadata
        ]
        self.offered = [None] * self._optional + layers
        with QSignalBlocker(self.menu):
            self.menu.clear()
            self.menu.addItems([nothing] * self._optional + [layer.name for layer in layers])
            if wanted in layers:
                self.menu.setCurrentIndex(self.offered.index(wanted))

    def _picked(self) -> None:
        self.changed.emit(self)


class LayersField(LayerField):
    """Any number of layers: choosing one from the menu adds it to the list, or takes it off."""

    def __init__(self, viewer: Viewer, kinds: tuple[type[Layer], ...]) -> None:
        self._listed: list[Layer] = []
        self.names = plain_label()
        super().__init__(viewer, kinds, optional=True)
        self.native.layout().addWidget(self.names)
        self.refresh()

    @property
    def value(self) -> Any:
        return list(self._listed)

    @value.setter
    def value(self, layers: Any) -> None:
        self._listed = list(layers)
        self.refresh()
        self.changed.emit(self)

    def refresh(self) -> None:
        before, self._listed = self._listed, [x for x in self._listed if x in self._layers]
        self._offer("add or remove…")
        self.names.setText(", ".join(layer.name for layer in self._listed))
        self.names.setMaximumHeight(2**20 if self._listed else 0)
        if before != self._listed:
            self.changed.emit(self)

    def _picked(self) -> None:
        layer = self.offered[self.menu.currentIndex()]
        if layer is not None:
            others = [x for x in self._listed if x is not layer]
            self.value = others if layer in self._listed else [*others, layer]


class SeveralField(Container):
    """A box to tick for each choice, two in a row."""

    def __init__(self, choices: Sequence[str], ticked: Sequence[str], tooltip: str) -> None:
        super().__init__(labels=False)
        self.margins, grid = (0, 0, 0, 0), QGridLayout()
        self.native.setToolTip(f"<qt>{tooltip}</qt>")
        self.boxes = {
            name: QCheckBox(name.replace("_", " "), checked=name in ticked) for name in choices
        }
        for k, box in enumerate(self.boxes.values()):
            grid.addWidget(box, k // 2, k % 2)
            box.toggled.connect(self._ticked)
        self.native.layout().addLayout(grid)

    @property
    def value(self) -> list[str]:
        if not (ticked := [name for name, box in self.boxes.items() if box.isChecked()]):
            raise ValueError(f"Tick at least one of: {', '.join(self.boxes)}.")
        return ticked

    @value.setter
    def value(self, names: Sequence[str]) -> None:
        for name, box in self.boxes.items():
            box.setChecked(name in names)

    def _ticked(self) -> None:
        self.changed.emit(self)
