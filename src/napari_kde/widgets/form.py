"""A form generated from the options that a console function declares."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, get_args

import numpy as np
from magicgui.widgets import CheckBox
from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QWidget
from superqt import QCollapsible

from ..compute.engine.options import Declared
from ..compute.engine.options import Options
from ..layers import axes
from .fields import LayerField
from .fields import NumberField
from .fields import choice

# Only the console has these.
_NOT_IN_FORMS = {"progress", "region", "fixed_plane", "moving_plane", "around"}
_LABELS = {"spatial_ndim": "Work in", "rgb": "RGB"}
_CHOICES = {None: "auto", 2: "planes (2D)", 3: "volumes (3D)"}


class Form(QWidget):
    """The few options that matter, and the rest folded away. `fields` holds them by name."""

    changed = Signal()

    def __init__(
        self,
        viewer: Viewer,
        function: Callable[..., Any],
        first: Mapping[str, Any] | None = None,
        without: Collection[str] = (),
    ) -> None:
        """`first` are the widget's own fields, such as its layers, which go on top."""
        super().__init__()
        self._declared: dict[str, Declared] = {
            name: each
            for name, each in vars(function)["declared"].items()
            if each.keyword and name not in _NOT_IN_FORMS and name not in without
        }
        self.fields = dict(first or {})
        self.fields |= {name: _field(viewer, each) for name, each in self._declared.items()}
        main, more = QFormLayout(), QFormLayout()
        for name, field in self.fields.items():
            option = self._declared[name].option if name in self._declared else None
            label = _LABELS.get(name, name.replace("_", " ").capitalize())
            if option:
                field.native.setToolTip(f"<qt>{option.help}</qt>")
            (more if option and option.advanced else main).addRow(label, field.native)
            field.changed.connect(self._emit)

        self.folded, inner = QCollapsible("More options"), QWidget()
        inner.setLayout(more)
        self.folded.addWidget(inner)
        main.addRow(self.folded)
        self.setLayout(main)
        for layout in (main, more, self.folded.layout()):
            layout.setContentsMargins(0, 0, 0, 0)
        for layout in (main, more):
            layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def __getitem__(self, name: str) -> Any:
        return self.fields[name].value

    def options(self) -> Options:
        """The function's options that differ from their defaults, checked."""
        values = {name: self[name] for name in self._declared}
        for name, value in values.items():
            self._declared[name].check(value)
        return {
            k: x
            for k, x in values.items()
            if isinstance(x, Layer) or x != self._declared[k].default
        }

    def layers(self) -> list[Layer]:
        """Every layer that the form names."""
        values = [x.value for x in self.fields.values() if isinstance(x, LayerField)]
        return [
            x
            for value in values
            for x in (value if isinstance(value, list) else [value])
            if x is not None
        ]

    def refresh(self) -> None:
        for field in self.fields.values():
            if isinstance(field, LayerField):
                field.refresh()

    def suggest(self, chosen: Options, layer: Layer | None) -> None:
        """Show automatic values, and beside each size in pixels what that is on the layer."""
        for name, field in self.fields.items():
            if isinstance(field, NumberField) and name in self._declared:
                field.suggest(chosen.get(name))
                if self._declared[name].option.unit == "pixels":
                    field.note.setText(_physical(chosen.get(name), layer))

    def _emit(self) -> None:
        self.changed.emit()


def _field(viewer: Viewer, each: Declared) -> Any:
    kinds = tuple(kind for kind in each.kinds if isinstance(kind, type) and issubclass(kind, Layer))
    if kinds or each.kinds == (Any,):
        return LayerField(viewer, kinds or (Image,), optional=True)
    if each.choices:
        values = [None] * each.optional + list(each.choices)
        return choice(
            [(_CHOICES.get(x, str(x).replace("_", " ")), x) for x in values], value=each.default
        )
    if bool in each.kinds and each.optional:
        return choice([("auto", None), ("yes", True), ("no", False)])
    if bool in each.kinds:
        return CheckBox(value=each.default)
    whole = any(int in (kind, *get_args(kind)) for kind in each.kinds)
    return NumberField(each.name, each.default, whole, each.optional)


def _physical(pixels: float | None, layer: Layer | None) -> str:
    if pixels is None or layer is None or not axes.is_length(layer.units[-1]):
        return "px"
    return f"px = {pixels * np.min(LayerArray.of(layer).spacing):.3g} {layer.units[-1]:~P}"
