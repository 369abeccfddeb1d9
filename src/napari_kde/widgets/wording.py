"""The words of a form: its labels, its physical sizes, and messages put in those words."""

import math
import re
from collections.abc import Mapping

import pint
from napari.layers import Layer

from ..compute import Registration
from ..layers.geometry import finest_pixel_size
from ..layers.layer_array import LayerArray
from ..layers.units import is_length, symbol

_SPELLED_OUT = {
    "dtype": "data type",
    "fisher": "Fisher",
    "gaussian": "Gaussian",
    "epanechnikov": "Epanechnikov",
    "knn": "nearest neighbours",
    "max": "maximum",
    "min": "minimum",
    "mises": "Mises",
    "neighbors": "neighbours",
    "rgb": "RGB",
    "watson": "Watson",
}
# The user's own text is in quotes, or is a path. The first alternatives match it, to pass over it.
_TOKEN = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|\S*[/\\]\S*"""
    r"|(?P<tick>`?)(?P<name>\w+)(?P=tick)(?P<setting>=True|='(?P<choice>\w+)')?"
)


def in_words(name: str) -> str:
    """The name of an option or a choice, such as "min_size", as "minimum size"."""
    return " ".join(_SPELLED_OUT.get(word, word) for word in name.split("_"))


def label_for(name: str) -> str:
    words = in_words(name)
    return words[0].upper() + words[1:]


def with_labels(text: str, labels: Mapping[str, str]) -> str:
    """A message or a help text, with a form's labels in place of the names of its options."""

    def replace(token: re.Match[str]) -> str:
        name = token["name"]
        if name not in labels:
            return in_words(name) if token["tick"] else token[0]
        if token["choice"]:
            return f"{labels[name]} set to {in_words(token['choice'])}"
        is_identifier = "_" in name or token["tick"] or token["setting"] or token.start() == 0
        return labels[name] if is_identifier else token[0]

    return _TOKEN.sub(replace, text)


def length_text(pixels: float, layer: Layer | None) -> str:
    """A length, such as "1.5 px = 0.75 µm"."""
    text = f"{format_number(pixels)} px"
    if layer is None or not is_length(layer.units[-1]):
        return text
    length = pixels * finest_pixel_size(layer)
    return f"{text} = {format_number(length)} {symbol(layer.units[-1])}"


def size_text(pixels: int, layer: Layer | None, spatial_ndim: int | None) -> str:
    """An area or a volume, such as "50 px = 12.5 µm²"."""
    text = f"{pixels} px"
    if layer is None or not is_length(layer.units[-1]):
        return text
    spacing = LayerArray.of(layer, spatial_ndim).spacing
    unit = symbol(layer.units[-1]) + ("³" if len(spacing) == 3 else "²")
    return f"{text} = {format_number(pixels * math.prod(spacing))} {unit}"


def shift_unit(registration: Registration) -> str:
    """The symbol of a registration's unit. One from a file may be unknown, and stays as it is."""
    name = (registration.units or ["pixel"])[-1]
    is_known = pint.application_registry.parse_unit_name(name)
    return symbol(pint.Unit(name)) if is_known else name


def format_number(value: float, digits: int = 3) -> str:
    """Rounded to significant digits, without an exponent for thousands: 1234 is "1230"."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.12g}"
