"""A form generated from the parameters of an operation."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, get_args

from magicgui.widgets import CheckBox, FloatSlider
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QWidget
from superqt import QCollapsible

from ..compute.engine.operation import operation_of
from ..compute.engine.options import Options, Parameter
from ..layers.geometry import finest_pixel_size
from ..layers.units import is_length, symbol
from .fields import LayerField, NumberField, choice_field, with_tooltip

_SLIDER_STEP = 0.05


class Form(QWidget):
    """The few options that matter, with the rest folded away. `fields` holds them by name."""

    changed = Signal()

    def __init__(
        self,
        viewer: Viewer,
        function: Callable[..., Any],
        own_fields: Mapping[str, Any],
        without: Collection[str] = (),
    ) -> None:
        """`own_fields` are the widget's, such as its layers. They go above the function's."""
        super().__init__()
        self.operation = operation_of(function)
        self._parameters = {
            name: parameter
            for name, parameter in self.operation.parameters.items()
            if parameter.keyword_only and not parameter.option.console_only and name not in without
        }
        self.fields = dict(own_fields)
        self.fields |= {name: field_for(viewer, x) for name, x in self._parameters.items()}

        main = QFormLayout(self)
        advanced = QFormLayout()
        for name, field in self.fields.items():
            option = self._parameters[name].option if name in self._parameters else None
            label = option.label if option and option.label else name.replace("_", " ").capitalize()
            (advanced if option and option.advanced else main).addRow(label, field.native)
            field.changed.connect(self._emit_changed)
        contents = QWidget()
        contents.setLayout(advanced)
        self.folded = QCollapsible("More options")
        self.folded.addWidget(contents)
        main.addRow(self.folded)
        for layout in (main, advanced, self.folded.layout()):
            layout.setContentsMargins(0, 0, 0, 0)
        for layout in (main, advanced):
            layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def __getitem__(self, name: str) -> Any:
        return self.fields[name].value

    def options(self, function: Callable[..., Any] | None = None) -> Options:
        """The options that are not at their defaults, checked. Given a function, only its own."""
        accepted = operation_of(function).parameters if function else self._parameters
        options = {}
        for name, parameter in self._parameters.items():
            value = self[name]
            parameter.check(value)
            if name in accepted and value != parameter.default:
                options[name] = value
        return options

    def layers(self) -> list[Layer]:
        """Every layer that the form names."""
        return [layer for field in self._layer_fields() for layer in field.layers]

    def refresh(self) -> None:
        """Follow the viewer's list of layers."""
        for field in self._layer_fields():
            field.refresh()

    def swap(self, first: str, second: str) -> None:
        """Exchange the values of two fields."""
        self.fields[first].value, self.fields[second].value = self[second], self[first]

    def suggest(self, resolved: Options) -> None:
        """Show automatic values, and beside each size in pixels its length on the first layer."""
        layer = next(iter(self.layers()), None)
        for name, parameter in self._parameters.items():
            field = self.fields[name]
            if isinstance(field, NumberField):
                field.suggest(resolved.get(name))
                if parameter.option.unit == "pixels":
                    field.note.setText(_physical_size(resolved.get(name, parameter.default), layer))
            elif parameter.choices and parameter.optional and field.value is None:
                chosen = resolved.get(name)
                field.native.setItemText(
                    0, f"auto: {chosen}" if isinstance(chosen, str) else "auto"
                )

    def _layer_fields(self) -> list[LayerField]:
        return [field for field in self.fields.values() if isinstance(field, LayerField)]

    def _emit_changed(self) -> None:
        self.changed.emit()


def field_for(viewer: Viewer, parameter: Parameter) -> Any:
    """The field for one parameter, with its help as a tooltip."""
    return with_tooltip(_bare_field(viewer, parameter), parameter.option.help)


def _bare_field(viewer: Viewer, parameter: Parameter) -> Any:
    layer_types = [x for x in parameter.types if isinstance(x, type) and issubclass(x, Layer)]
    if layer_types:
        return LayerField(viewer, tuple(layer_types), optional=True)
    if parameter.choices:
        names = [str(choice).replace("_", " ") for choice in parameter.choices]
        return _menu(parameter, parameter.option.choice_labels or names, parameter.choices)
    if bool in parameter.types and parameter.optional:
        return _menu(parameter, ("yes", "no"), (True, False))
    if bool in parameter.types:
        return CheckBox(value=parameter.default)
    if parameter.option.slider:
        option = parameter.option
        return FloatSlider(
            value=parameter.default, min=option.at_least, max=option.at_most, step=_SLIDER_STEP
        )
    whole = any(int in (member, *get_args(member)) for member in parameter.types)
    return NumberField(parameter.name, parameter.default, whole, parameter.optional)


def _menu(parameter: Parameter, labels: Sequence[str], values: Sequence[Any]) -> Any:
    automatic = [("auto", None)] if parameter.optional else []
    return choice_field([*automatic, *zip(labels, values, strict=True)], value=parameter.default)


def _physical_size(pixels: float | None, layer: Layer | None) -> str:
    if pixels is None or layer is None or not is_length(layer.units[-1]):
        return "px"
    return f"px = {pixels * finest_pixel_size(layer):.3g} {symbol(layer.units[-1])}"
