"""The registration file: its keys, a writer for the newest version and a reader for each version.

A change to the keys or their meaning is a new version. The readers of old versions stay.
"""

import base64
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import matrices
from .deformation import Deformation

if TYPE_CHECKING:
    from .registration import Registration

_FORMAT = "napari-kde registration"
_COEFFICIENT_DTYPE = "<f4"


def encode(registration: "Registration") -> dict[str, Any]:
    """The content of the file, in plain Python types."""
    center = registration.centre
    units = registration.units
    return {
        "format": _FORMAT,
        "version": max(_READERS),
        "matrix": registration.matrix.tolist(),
        "score": float(registration.score),
        "reliable": bool(registration.reliable),
        "reason": registration.reason,
        "centre": None if center is None else list(map(float, center)),
        "units": None if units is None else list(map(str, units)),
        "model": registration.model,
        "misfit": None if registration.misfit is None else float(registration.misfit),
        "deformations": list(map(_encode_deformation, registration.deformations)),
    }


def _encode_deformation(deformation: Deformation) -> dict[str, Any]:
    coefficients = deformation.coefficients.astype(_COEFFICIENT_DTYPE)
    return {
        "to_knots": deformation.to_knots.tolist(),
        "inverted": deformation.inverted,
        "shape": list(coefficients.shape[1:]),
        "coefficients": base64.b64encode(coefficients.tobytes()).decode(),
    }


def decode(saved: Any) -> dict[str, Any]:
    """The arguments of `Registration`, from the content of a file of any version."""
    if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
        raise ValueError("it is not a napari-kde registration.")
    version = _field(saved, "version", (int,), "a whole number")
    if version not in _READERS:
        raise ValueError(
            f"its format is version {version}, and this napari-kde reads versions 1 to "
            f"{max(_READERS)}. Upgrade napari-kde."
        )
    return _READERS[version](saved)


def _read_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    center = _numbers(saved, "centre", 1, "a list of numbers", optional=True)
    units = _field(saved, "units", (list,), "a list of units", optional=True)
    if units and not all(isinstance(unit, str) for unit in units):
        raise ValueError(f"units must be a list of units, not {units!r}.")
    return {
        "matrix": _numbers(saved, "matrix", 2, "a list of equally long rows of numbers"),
        "score": float(_numbers(saved, "score", 0, "a number")),
        "reliable": _field(saved, "reliable", (bool,), "true or false"),
        "reason": _field(saved, "reason", (str,), "text"),
        "centre": None if center is None else tuple(center.tolist()),
        "units": None if units is None else tuple(units),
    }


def _read_version_2(saved: dict[str, Any]) -> dict[str, Any]:
    misfit = _numbers(saved, "misfit", 0, "a number", optional=True)
    deformations = _field(saved, "deformations", (list,), "a list")
    return _read_version_1(saved) | {
        "model": _field(saved, "model", (str,), "text"),
        "misfit": None if misfit is None else float(misfit),
        "deformations": tuple(map(_read_deformation, deformations)),
    }


def _read_deformation(saved: Any) -> Deformation:
    if not isinstance(saved, dict):
        raise ValueError(f"a deformation must be an object, not {saved!r:.80}.")
    shape = _field(saved, "shape", (list,), "a list of whole numbers")
    if len(shape) not in (2, 3) or not all(type(n) is int and n > 1 for n in shape):
        raise ValueError(f"shape must be 2 or 3 whole numbers above 1, not {shape!r:.80}.")
    to_knots = _numbers(saved, "to_knots", 2, "a list of equally long rows of numbers")
    matrices.checked_matrix(to_knots, len(shape), "to_knots")
    text = _field(saved, "coefficients", (str,), "text")
    try:
        flat = np.frombuffer(base64.b64decode(text, validate=True), _COEFFICIENT_DTYPE)
        coefficients = flat.reshape(len(shape), *shape).astype(np.float32)
    except ValueError:
        raise ValueError(f"coefficients is damaged, or does not fit the shape {shape}.") from None
    if not np.isfinite(coefficients).all():
        raise ValueError("coefficients must be finite.")
    return Deformation(to_knots, coefficients, _field(saved, "inverted", (bool,), "true or false"))


_READERS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    1: _read_version_1,
    2: _read_version_2,
}


def _field(
    saved: dict[str, Any], key: str, types: tuple[type, ...], wanted: str, optional: bool = False
) -> Any:
    """The value of a key, which must have exactly one of these types: true is not a number."""
    if key not in saved:
        raise ValueError(f"it is damaged: it has no {key!r}.")
    value = saved[key]
    if type(value) not in types and not (optional and value is None):
        raise ValueError(f"{key} must be {wanted}, not {value!r:.80}.")
    return value


def _numbers(
    saved: dict[str, Any], key: str, ndim: int, wanted: str, optional: bool = False
) -> Any:
    """The value of a key as an array of floats with this many axes."""
    value = _field(saved, key, (list, int, float), wanted, optional)
    if value is None:
        return None
    entries = np.array(value, object)
    if entries.ndim != ndim or not all(type(entry) in (int, float) for entry in entries.flat):
        raise ValueError(f"{key} must be {wanted}, not {value!r:.80}.")
    try:
        return entries.astype(float)
    except OverflowError:
        raise ValueError(f"{key} must be finite.") from None
