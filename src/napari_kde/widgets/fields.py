"""The kinds of field in a form. Each has a `value` and a `changed` signal."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit, Widget
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject, QSignalBlocker, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLabel, QSizePolicy, QWidget
from superqt import QCollapsible

from .lineage import sources_of
from .wording import format_number, in_words

# A layer with this key in its metadata is a preview, and is not offered as an input.
PREVIEW_KEY = "napari_kde_preview"
_MAX_WIDGET_HEIGHT = 2**20


def plain_label(text: str = "") -> QLabel:
    """A label in which the user's text, such as a layer's name, is never taken for markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    return label


def fold(title: str, contents: QWidget) -> QCollapsible:
    """Contents that are folded away under a title."""
    # Its own arrows are black in every theme, so they are written as text.
    folded = QCollapsible(f"▸ {title}", expandedIcon=QIcon(), collapsedIcon=QIcon())
    folded.toggled.connect(lambda is_open: folded.setText(f"{'▾' if is_open else '▸'} {title}"))
    folded.addWidget(contents)
    for layout in (folded.layout(), folded.content().layout()):
        layout.setContentsMargins(0, 0, 0, 0)
    return folded


def with_tooltip(field: Any, text: str) -> Any:
    """The field, with a tooltip that wraps."""
    field.native.setToolTip(f"<qt>{text}</qt>")
    return field


def check_box(tooltip: str) -> CheckBox:
    box = CheckBox()
    with_tooltip(box, tooltip)
    return box


class _WheelFilter(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_wheel = event.type() == QEvent.Type.Wheel
        if is_wheel:
            event.ignore()  # which passes it on to the scroll area
        return bool(is_wheel)


def ignore_wheel(control: QWidget) -> None:
    """Let the mouse wheel scroll the form, and never change the control that passes under it."""
    control.installEventFilter(_WheelFilter(control))


def narrow_menu() -> QComboBox:
    """An empty menu of Qt's own."""
    menu = QComboBox()
    _allow_narrow(menu)
    return menu


def choice_field(choices: Sequence[tuple[str, Any]], **more: Any) -> ComboBox:
    """A menu of (text, value) pairs."""
    box = ComboBox(choices=list(choices), **more)
    _allow_narrow(box.native)
    return box


def _allow_narrow(menu: QComboBox) -> None:
    """Let a menu be narrower than its longest entry."""
    menu.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    menu.setMinimumContentsLength(8)


def format_numbers(value: Any, digits: int = 10) -> str:
    """One or more numbers as a field shows them."""
    if value is None:
        return ""
    numbers = np.ravel(value).tolist()
    return ", ".join(format_number(x, digits) if isinstance(x, float) else str(x) for x in numbers)


def parse_numbers(text: str, name: str, whole: bool) -> list[Any]:
    """The numbers in a field. Whole ones may be given as a range, first:last."""
    if not text.strip():
        raise ValueError(f"{name} is empty. Type a number.")
    numbers: list[Any] = []
    for word in re.split(r"[,;]?\s+|;", text.strip()):
        try:
            if whole and re.fullmatch(r"\d{1,7}:\d{1,7}", word):
                first, last = map(int, word.split(":"))
                numbers += range(first, last + 1)
            else:
                numbers.append(int(word) if whole else float(word))
        except ValueError:
            kind = "a whole number" if whole else "a number"
            raise ValueError(
                f"{name}: {word!r} is not {kind}. Use a point for decimals, spaces between values."
            ) from None
    return numbers


class Field(Container[Widget]):
    """A field made of several of Qt's or magicgui's widgets."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)

    def _emit_changed(self) -> None:
        self.changed.emit(self)


class NumberField(Field):
    """One or more numbers of any size. If optional, it shows the automatic value until edited."""

    def __init__(self, option: str, default: Any, whole: bool, optional: bool) -> None:
        self._option = option
        self._whole = whole
        self._automatic: Any = None
        super().__init__()
        self.text = LineEdit(value=format_numbers(default))
        self.text.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.auto = CheckBox(text="auto", value=optional)
        self.note = QLabel()
        self.grid = QGridLayout()
        self.grid.addWidget(self.text.native, 0, 0)
        self.grid.addWidget(self.note, 0, 1)
        if optional:
            self.grid.addWidget(self.auto.native, 0, 2)
        self.grid.setColumnStretch(0, 1)
        self.native.layout().addLayout(self.grid)
        self.text.changed.connect(self._typed)
        self.auto.changed.connect(self._emit_changed)

    @property
    def value(self) -> Any:
        if self.auto.value:
            return None
        if self._automatic is not None and self.text.value == self._automatic_text:
            return self._automatic  # with all its digits
        numbers = parse_numbers(self.text.value, self._option, self._whole)
        return numbers[0] if len(numbers) == 1 else tuple(numbers)

    @value.setter
    def value(self, value: Any) -> None:
        if value is not None:
            self.text.value = format_numbers(value)
        self.auto.value = value is None

    def suggest(self, value: Any) -> None:
        """Show the automatic value, unless the user has typed another."""
        if self.auto.value:
            self._automatic = value
            with self.text.changed.blocked():
                self.text.value = self._automatic_text
            self.text.native.setCursorPosition(0)

    @property
    def _automatic_text(self) -> str:
        """Several numbers are rounded further than one, so that all of them fit."""
        return format_numbers(self._automatic, digits=5 if np.size(self._automatic) == 1 else 4)

    def _typed(self) -> None:
        with self.auto.changed.blocked():
            self.auto.value = False
        self._emit_changed()


class LayerField(Field):
    """A menu of the viewer's layers of some kinds. It signals only when another layer is chosen.

    The menu is Qt's own, since magicgui's tells entries apart by their text, and so loses a layer
    that is renamed.
    """

    _no_layer_text = "none"

    def __init__(
        self, viewer: Viewer, kinds: tuple[type[Layer], ...], optional: bool = False
    ) -> None:
        self._layers = viewer.layers
        self._kinds = kinds
        self._optional = optional
        self.offered: list[Any] = []
        super().__init__()
        self.menu = narrow_menu()
        self.native.layout().addWidget(self.menu)
        self._fill_menu(None if optional else self._first_choice())
        self.menu.currentIndexChanged.connect(self._picked)

    @property
    def value(self) -> Any:
        return self.offered[self.menu.currentIndex()] if self.offered else None

    @value.setter
    def value(self, layer: Layer | None) -> None:
        self.menu.setCurrentIndex(self.offered.index(layer))

    @property
    def layers(self) -> list[Layer]:
        """The layers that are chosen."""
        return [] if self.value is None else [self.value]

    def refresh(self) -> None:
        """Follow layers that were added, removed, renamed or moved."""
        before = self.value
        self._fill_menu(before)
        if self.value is not before:
            self._emit_changed()

    def _first_choice(self) -> Layer | None:
        """The selected layer. If that is of another kind, the one that it was made from."""
        active = self._layers.selection.active
        related = [] if active is None else [active, *sources_of(active, self._layers)]
        return next((layer for layer in related if isinstance(layer, self._kinds)), None)

    def _fill_menu(self, selected: Layer | None) -> None:
        layers = [x for x in self._layers if isinstance(x, self._kinds)]
        layers = [x for x in layers if PREVIEW_KEY not in x.metadata]
        self.offered = [None, *layers] if self._optional else layers
        with QSignalBlocker(self.menu):
            self.menu.clear()
            self.menu.addItems([self._no_layer_text if x is None else x.name for x in self.offered])
            if selected in layers:
                self.menu.setCurrentIndex(self.offered.index(selected))

    def _picked(self) -> None:
        self._emit_changed()


class LayerListField(LayerField):
    """Any number of layers. Choosing one from the menu adds it to the list, or takes it off."""

    _no_layer_text = "add or remove…"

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
        self._emit_changed()

    @property
    def layers(self) -> list[Layer]:
        return list(self._listed)

    def refresh(self) -> None:
        before = self._listed
        self._listed = [layer for layer in before if layer in self._layers]
        self._fill_menu(None)
        self.names.setText(", ".join(layer.name for layer in self._listed))
        self.names.setMaximumHeight(_MAX_WIDGET_HEIGHT if self._listed else 0)
        if before != self._listed:
            self._emit_changed()

    def _picked(self) -> None:
        layer = self.offered[self.menu.currentIndex()]
        if layer is not None:
            others = [x for x in self._listed if x is not layer]
            self.value = others if layer in self._listed else [*others, layer]


class CheckListField(Field):
    """A box to tick for each choice, in two columns."""

    def __init__(self, choices: Sequence[str], ticked: Sequence[str], tooltip: str) -> None:
        super().__init__()
        with_tooltip(self, tooltip)
        self.boxes = {name: QCheckBox(in_words(name), checked=name in ticked) for name in choices}
        grid = QGridLayout()
        rows = (len(self.boxes) + 1) // 2
        for number, box in enumerate(self.boxes.values()):
            column, row = divmod(number, rows)
            grid.addWidget(box, row, column)
            box.toggled.connect(self._emit_changed)
        self.native.layout().addLayout(grid)

    @property
    def value(self) -> list[str]:
        ticked = [name for name, box in self.boxes.items() if box.isChecked()]
        if not ticked:
            raise ValueError(f"Tick at least one of: {', '.join(self.boxes)}.")
        return ticked

    @value.setter
    def value(self, names: Sequence[str]) -> None:
        for name, box in self.boxes.items():
            box.setChecked(name in names)
