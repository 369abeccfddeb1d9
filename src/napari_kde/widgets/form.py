"""A form generated from the parameters of an operation."""

import contextlib
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, get_args

from magicgui.widgets import CheckBox, FloatSlider
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QGridLayout, QLabel, QSlider, QVBoxLayout, QWidget

from ..compute.engine.operation import operation_of
from ..compute.engine.options import Option, Options, Parameter
from .axes import AxesField, IndexField, level_names
from .fields import LayerField, NumberField, choice_field, fold, ignore_wheel, with_tooltip
from .sliders import SizeField
from .wording import in_words, label_for, length_text, size_text, with_labels

_SLIDER_STEP = 0.05
_LABEL_WIDTH = 92
# The options that a row of axes stands for. An operation on two layers prefixes the second.
_AXIS_OPTIONS = ("spatial_ndim", "channel_axis")
# For each napari window: the settings that each kind of form had last.
_last_settings: weakref.WeakKeyDictionary[QWidget, dict[Any, Options]] = weakref.WeakKeyDictionary()


class Form(QWidget):
    """The options that apply to the chosen layers, with the rare ones folded away.

    `fields` holds them by name. A form opens with the settings that it had last.
    """

    changed = Signal()

    def __init__(
        self,
        viewer: Viewer,
        function: Callable[..., Any],
        own_fields: Mapping[str, Any],
        without: Collection[str] = (),
    ) -> None:
        """`own_fields` are the widget's, such as its layers. They go above the function's.

        One that is named after an option replaces that option's usual field.
        """
        super().__init__()
        self.operation = operation_of(function)
        self._parameters = {
            name: parameter
            for name, parameter in self.operation.parameters.items()
            if parameter.keyword_only and not parameter.option.console_only and name not in without
        }
        self._conditions: dict[str, Callable[[], bool]] = {}
        self.fields = self._with_axes(own_fields)
        for name, parameter in self._parameters.items():
            if name not in self.fields and not name.endswith(_AXIS_OPTIONS):
                self.fields[name] = self._field_for(viewer, parameter)
        self.labels = {name: self._option(name).label or label_for(name) for name in self.fields}
        self._lay_out()

        self._defaults = self._settings()
        self._prefilled: Options = {}
        window = viewer.window.main_menu.window()
        kind = (self.operation, *self.fields)
        self._remembered = _last_settings.setdefault(window, {}).setdefault(kind, {})
        self._restore(self._remembered)
        altered = [name for name, x in self._remembered.items() if x != self._defaults.get(name)]
        if any(self._option(name).advanced for name in altered):
            self.folded.expand(animate=False)  # or they would act unseen
        self.follow_layers()
        for field in self.fields.values():
            field.changed.connect(self._field_changed)

    def __getitem__(self, name: str) -> Any:
        if name in self.fields:
            return self.fields[name].value
        if name == "spatial_ndim":
            return next(filter(None, (field.spatial_ndim for field in self.axes_fields)), None)
        return self.fields[name.replace("channel_axis", "axes")].channel_axis

    @property
    def axes_fields(self) -> list[AxesField]:
        return self._fields_of(AxesField)

    @property
    def dragging(self) -> bool:
        """Whether the user is holding one of its sliders."""
        return any(slider.isSliderDown() for slider in self.findChildren(QSlider))

    def options(self, function: Callable[..., Any] | None = None) -> Options:
        """The options that are not at their defaults, checked. Given a function, only its own."""
        accepted = operation_of(function).parameters if function else self._parameters
        options = {}
        for name, parameter in self._parameters.items():
            if not self.applies(name):
                continue
            value = self[name]
            parameter.check(value)
            if name in accepted and value != parameter.default:
                options[name] = value
        return options

    def layers(self) -> list[Layer]:
        """Every layer that the form names."""
        return [layer for field in self._fields_of(LayerField) for layer in field.layers]

    def show_only_if(self, name: str, condition: Callable[[], bool]) -> None:
        """Add a condition to those that the field's option declares."""
        self._conditions[name] = condition
        self.follow_layers()

    def applies(self, name: str) -> bool:
        """Whether a field could have any effect, given the layers and the other fields."""
        field = self.fields.get(name)
        option = self._option(name)
        if name in self._conditions and not self._conditions[name]():
            return False
        if isinstance(field, AxesField):
            return bool(field.axes)
        if isinstance(field, IndexField):
            return field.has_choices
        if option.only_for:
            return self._is_chosen(*option.only_for)
        if option.needs == "channels":
            return any(axes.channel_names for axes in self.axes_fields)
        if option.needs == "time":
            return any(axes.has("time") for axes in self.axes_fields)
        return True

    def refresh(self) -> None:
        """Follow the viewer's list of layers."""
        for field in self._fields_of(LayerField):
            field.refresh()

    def follow_layers(self) -> None:
        """Show the axes, channels and levels of the chosen layers, and the fields that apply."""
        for field in (*self.axes_fields, *self._fields_of(IndexField)):
            field.refresh()
        for name, row in self._rows.items():
            for widget in row:
                widget.setVisible(self.applies(name))
        folded = [name for name in self.fields if self._option(name).advanced]
        self.folded.setVisible(any(map(self.applies, folded)))

    def reset(self) -> None:
        """Return every option to its default. The layers to work on stay."""
        self._restore(self._defaults)
        for name in self._defaults:
            self._prefilled.pop(name, None)
        for name, field in self.fields.items():
            if isinstance(field, AxesField):
                field.reset()
            elif isinstance(field, LayerField | IndexField) and name in self._parameters:
                field.value = None

    def prefill(self, name: str, value: Any, blank: Any) -> None:
        """Fill in a field, unless the user has. The next form does not remember the value."""
        last = self._prefilled.get(name, blank)
        if value != last and self[name] in (blank, last):
            self._prefilled[name] = value
            self.fields[name].value = value

    def swap(self, first: str, second: str) -> None:
        """Exchange the values of two fields."""
        self.fields[first].value, self.fields[second].value = self[second], self[first]

    def suggest(self, resolved: Options, source: "Form | None" = None) -> None:
        """Show automatic values, and physical sizes on the first layer of this or another form."""
        source = source or self
        layer = next(iter(source.layers()), None)
        for name, parameter in self._parameters.items():
            field = self.fields.get(name)
            value = resolved.get(name, parameter.default)
            if isinstance(field, NumberField):
                field.suggest(resolved.get(name))
                if value is None:
                    field.note.clear()
                elif parameter.option.unit == "pixels":
                    field.note.setText(length_text(value, layer))
                elif parameter.option.unit == "pixel_count":
                    field.note.setText(size_text(value, layer, source["spatial_ndim"]))
            elif field and isinstance(field.native, QComboBox) and parameter.optional:
                chosen = [text for text, choice in _choices(parameter) if choice == value]
                field.native.setItemText(0, ": ".join(["auto", *chosen]))

    def in_own_words(self, text: str) -> str:
        """A message or a help text, with the form's labels for the names of options."""
        axis_words = dict.fromkeys(
            ["axis_labels", *filter(_is_about_axes, self._parameters)], "Axes"
        )
        return with_labels(text, axis_words | self.labels)

    def _with_axes(self, own_fields: Mapping[str, Any]) -> dict[str, Any]:
        """The widget's fields, with a row of axes under each layer that the operation reads."""
        needs_axes = any(name in self._parameters for name in _AXIS_OPTIONS)
        lacks_axes = needs_axes and "axes" not in own_fields
        fields = {}
        for name, field in own_fields.items():
            fields[name] = field
            if f"{name}_channel_axis" in self._parameters:
                fields[f"{name}_axes"] = AxesField(field, self.operation)
                lacks_axes = False
            elif lacks_axes and isinstance(field, LayerField):
                fields["axes"] = AxesField(field, self.operation)
                lacks_axes = False
        return fields

    def _field_for(self, viewer: Viewer, parameter: Parameter) -> Any:
        if parameter.option.needs == "levels":
            return IndexField(lambda: level_names(self.axes_fields[0].source.value))
        if parameter.option.needs == "channels" and int in parameter.types:
            return IndexField(lambda: self.axes_fields[0].channel_names)
        return _bare_field(viewer, parameter)

    def _lay_out(self) -> None:
        main = QGridLayout()
        contents = QWidget()
        advanced = QGridLayout(contents)
        self.folded = fold("More options", contents)
        column = QVBoxLayout(self)
        column.addLayout(main)
        column.addWidget(self.folded)
        for layout in (column, advanced):
            layout.setContentsMargins(0, 0, 0, 0)

        self._rows: dict[str, tuple[QWidget, QWidget]] = {}
        for row, (name, field) in enumerate(self.fields.items()):
            option = self._option(name)
            if option.help:
                with_tooltip(field, self.in_own_words(option.help))
            label = QLabel(self.labels[name], wordWrap=True, toolTip=field.native.toolTip())
            label.setFixedWidth(_LABEL_WIDTH)
            grid = advanced if option.advanced else main
            grid.addWidget(label, row, 0)
            grid.addWidget(field.native, row, 1)
            grid.setColumnStretch(1, 1)
            self._rows[name] = label, field.native
        for control in self.findChildren((QComboBox, QSlider)):
            ignore_wheel(control)

    def _option(self, name: str) -> Option:
        return self._parameters[name].option if name in self._parameters else Option("")

    def _is_chosen(self, name: str, choice: str) -> bool:
        """A widget may offer an option as a list to tick, under its plural."""
        if f"{name}s" in self.fields:
            return bool(self.fields[f"{name}s"].boxes[choice].isChecked())
        return name not in self.fields or self[name] == choice

    def _fields_of(self, kind: type[Any]) -> list[Any]:
        return [field for field in self.fields.values() if isinstance(field, kind)]

    def _settings(self) -> Options:
        """The values that belong to no particular layer."""
        settings = {}
        for name, field in self.fields.items():
            if not isinstance(field, LayerField | AxesField | IndexField):
                with contextlib.suppress(ValueError):  # half-typed input
                    settings[name] = field.value
        return settings

    def _restore(self, settings: Options) -> None:
        for name, value in settings.items():
            self.fields[name].value = value

    def _field_changed(self) -> None:
        for name, value in self._settings().items():
            is_prefilled = name in self._prefilled and value == self._prefilled[name]
            self._remembered[name] = self._defaults[name] if is_prefilled else value
        self.follow_layers()
        self.changed.emit()


def field_for(viewer: Viewer, parameter: Parameter) -> Any:
    """The field for one parameter, with its help as a tooltip."""
    return with_tooltip(_bare_field(viewer, parameter), parameter.option.help)


def _bare_field(viewer: Viewer, parameter: Parameter) -> Any:
    option = parameter.option
    layer_types = [x for x in parameter.types if isinstance(x, type) and issubclass(x, Layer)]
    if layer_types:
        return LayerField(viewer, tuple(layer_types), optional=True)
    if bool in parameter.types and not parameter.optional:
        return CheckBox(value=parameter.default)
    if _choices(parameter):
        automatic = [("auto", None)] if parameter.optional else []
        return choice_field([*automatic, *_choices(parameter)], value=parameter.default)
    if option.slider and option.at_least == 0:
        return FloatSlider(
            value=parameter.default, min=option.at_least, max=option.at_most, step=_SLIDER_STEP
        )
    whole = any(int in (member, *get_args(member)) for member in parameter.types)
    if (option.unit or option.slider) and max(option.above, option.at_least) >= 0:
        return SizeField(parameter, whole)
    return NumberField(parameter.name, parameter.default, whole, parameter.optional)


def _choices(parameter: Parameter) -> Sequence[tuple[str, Any]]:
    """The text and the value of each entry in the parameter's menu."""
    if bool in parameter.types:
        return [("yes", True), ("no", False)]
    texts = parameter.option.choice_labels or [in_words(str(x)) for x in parameter.choices]
    return list(zip(texts, parameter.choices, strict=True))


def _is_about_axes(name: str) -> bool:
    return name.endswith(_AXIS_OPTIONS)
