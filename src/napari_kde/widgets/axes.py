"""The fields that say how a layer is read: the roles of its axes, its channel and its level."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ..compute.engine.operation import Operation
from ..layers.axes import ExtraAxis, Role, extra_axes, set_role, spatial_axes
from ..layers.readers import read_series
from .fields import Field, LayerField, ignore_wheel, narrow_menu, plain_label, with_tooltip

_ROLE_NAMES: dict[Role, str] = {
    "z": "z",
    "time": "time",
    "channel": "channel",
    "position": "separate images",
}
# Entries that overrule how a role is usually treated: their role, and their `spatial_ndim`.
_PLANE_BY_PLANE = "z, plane by plane"
_FRAMES_TOGETHER = "time, frames together"
_OVERRIDES: dict[str, tuple[Role, int]] = {
    _PLANE_BY_PLANE: ("z", 2),
    _FRAMES_TOGETHER: ("time", 3),
}
_AXES_HELP = (
    "What the layer's axes are, apart from the image plane. Choosing a role labels the layer, for "
    "every widget and for the console."
)


class AxesField(Field):
    """A menu of roles for each extra axis of the layer in another field."""

    def __init__(
        self,
        source: LayerField,
        operation: Operation,
        default_ndim: Callable[[Any], int | None] = lambda _: None,
    ) -> None:
        """`default_ndim` gives a layer's `spatial_ndim` where its axes alone do not decide that."""
        super().__init__()
        with_tooltip(self, _AXES_HELP)
        self.source = source
        self._is_series = operation.read is read_series
        self._is_filter = bool(operation.forwards and operation.forwards.plan)
        self._default_ndim_of = default_ndim
        self._default_ndim: int | None = None
        self._default_override: str | None = None
        self._override: str | None = None
        self.axes: list[ExtraAxis] = []
        self.menus: list[QComboBox] = []
        self._lengths: list[QLabel] = []
        self._grid = QGridLayout()
        self._grid.setColumnStretch(1, 1)
        self.native.layout().addLayout(self._grid)

    @property
    def channel_axis(self) -> int | None:
        """The layer's axis of channels. The colours of an RGB layer are not among its axes."""
        channels = [axis.index for axis in self.axes if axis.role == "channel"]
        return channels[0] if channels and not self._is_rgb else None

    @property
    def spatial_ndim(self) -> int | None:
        """None wherever leaving it to the layer gives what the row shows."""
        if self._override:
            return _OVERRIDES[self._override][1]
        shown = 3 if self.has("z") else 2
        return None if self._default_ndim in (None, shown) else shown

    @property
    def channel_names(self) -> list[str]:
        if self._is_rgb:
            return ["red", "green", "blue"]
        lengths = [axis.length for axis in self.axes if axis.index == self.channel_axis]
        return [str(channel) for channel in range(sum(lengths))]

    @property
    def doubtful(self) -> list[ExtraAxis]:
        """The guessed axes. Time is not in doubt, since it is guessed only where it is expected."""
        return [axis for axis in self.axes if axis.guessed and axis.role != "time"]

    @property
    def _is_rgb(self) -> bool:
        return bool(getattr(self.source.value, "rgb", False))

    def has(self, role: Role) -> bool:
        return any(axis.role == role for axis in self.axes)

    def refresh(self) -> None:
        """Follow the layer and its labels."""
        layer = self.source.value
        self.axes = [] if layer is None else extra_axes(layer, self._is_series)
        self._follow_default(layer)
        if not any(self._override in self._overrides_for(axis.role) for axis in self.axes):
            self._override = None
        while len(self.menus) < len(self.axes):
            self._add_line()
        for line, widgets in enumerate(zip(self._lengths, self.menus, strict=True)):
            for widget in widgets:
                widget.setVisible(line < len(self.axes))
        for axis, length, menu in zip(self.axes, self._lengths, self.menus, strict=False):
            length.setText(f"length {axis.length}")
            self._fill_menu(menu, axis)

    def reset(self) -> None:
        """The labels belong to the layer, and stay."""
        self._override = self._default_override
        self._emit_changed()

    def _follow_default(self, layer: Layer | None) -> None:
        """A z stack that is read plane by plane by default starts out showing so."""
        self._default_ndim = None if layer is None else self._default_ndim_of(layer)
        override = _PLANE_BY_PLANE if self._default_ndim == 2 and self.has("z") else None
        if override != self._default_override:
            self._default_override = override
            self._override = override

    def _add_line(self) -> None:
        line = len(self.menus)
        self._lengths.append(QLabel())
        self.menus.append(narrow_menu())
        ignore_wheel(self.menus[line])
        self._grid.addWidget(self._lengths[line], line, 0)
        self._grid.addWidget(self.menus[line], line, 1)
        self.menus[line].currentIndexChanged.connect(functools.partial(self._picked, line))

    def _fill_menu(self, menu: QComboBox, axis: ExtraAxis) -> None:
        current = _ROLE_NAMES[axis.role]
        if self._override in self._overrides_for(axis.role):
            current = str(self._override)
        with QSignalBlocker(menu):
            menu.clear()
            for role, name in _ROLE_NAMES.items():
                for text in (name, *self._overrides_for(role)):
                    menu.addItem(text, role)
            if axis.guessed:
                current = f"guessed: {current.removesuffix(' images')}"
                menu.insertItem(0, current)
            menu.setCurrentText(current)

    def _overrides_for(self, role: Role) -> list[str]:
        """Only a filter may treat frames as a volume, and only if there is no real z."""
        offered = [] if self._is_series else [_PLANE_BY_PLANE]
        if self._is_filter and not self.has("z"):
            offered.append(_FRAMES_TOGETHER)
        return [text for text in offered if _OVERRIDES[text][0] == role]

    def _picked(self, line: int, _: int) -> None:
        menu = self.menus[line]
        role = menu.currentData()
        if menu.currentText() in _OVERRIDES:
            self._override = menu.currentText()
        elif self._override in self._overrides_for(role):
            self._override = None
        set_role(self.source.value, self.axes[line].index, role)
        self._emit_changed()


class AxisQuestion(QWidget):
    """Asks what a guessed axis is. The answer labels the layer, so it is never asked again."""

    answered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._subject: tuple[Layer, ExtraAxis] | None = None
        self.text = plain_label()
        answers = QHBoxLayout()
        for role, name in _ROLE_NAMES.items():
            button = QPushButton(name)
            button.clicked.connect(functools.partial(self._answer, role))
            answers.addWidget(button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.text)
        layout.addLayout(answers)

    def ask(self, layer: Layer, axis: ExtraAxis) -> None:
        """The axis is counted from the last, as napari's sliders are."""
        self._subject = layer, axis
        self.text.setText(
            f"What is axis {axis.index - layer.ndim} of {layer.name!r}, of length {axis.length}? "
            "The result depends on it."
        )
        self.show()

    def withdraw(self) -> None:
        self._subject = None
        self.hide()

    def _answer(self, role: Role, _: bool = False) -> None:
        if self._subject:
            layer, axis = self._subject
            set_role(layer, axis.index, role)
            self.answered.emit()


class IndexField(Field):
    """A menu of a layer's channels or levels. Its value is an index, or None for all of them."""

    def __init__(self, names: Callable[[], Sequence[str]]) -> None:
        super().__init__()
        self._names = names
        self.menu = narrow_menu()
        self.menu.addItem("all")
        self.native.layout().addWidget(self.menu)
        self.menu.currentIndexChanged.connect(self._emit_changed)

    @property
    def value(self) -> Any:
        return self.menu.currentIndex() - 1 if self.menu.currentIndex() else None

    @value.setter
    def value(self, index: int | None) -> None:
        self.menu.setCurrentIndex(0 if index is None else index + 1)

    @property
    def has_choices(self) -> bool:
        return self.menu.count() > 1

    def refresh(self) -> None:
        """Follow the layer. The index stays, if the layer has it."""
        position = self.menu.currentIndex()
        with QSignalBlocker(self.menu):
            self.menu.clear()
            self.menu.addItems(["all", *self._names()])
            self.menu.setCurrentIndex(position if position < self.menu.count() else 0)


def level_names(layer: Layer | None) -> list[str]:
    """The size of each level of a multiscale layer. Any other layer has none."""
    if layer is None or not layer.multiscale:
        return []
    plane = spatial_axes(layer, 2)
    return [
        " \N{MULTIPLICATION SIGN} ".join(str(shape[axis]) for axis in plane)
        for shape in layer.level_shapes
    ]
