"""The result of a registration, and its files."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg
from scipy.spatial.transform import Rotation

from ..engine.files import replacing
from ..engine.operation import operation
from . import matrices

_FORMAT, _VERSION = "napari-kde registration", 1


@dataclass(frozen=True, eq=False)
class Registration:
    """Where the moving image belongs.

    Attributes
    ----------
    matrix
        Homogeneous, in array axis order, from the moving image's world to the fixed image's.
    score
        The mutual information there, in nats.
    reliable, reason
        Whether the result can be trusted and, if it cannot, why.
    centre
        The middle of the moving image in its world, which `shift` refers to.
    units
        The unit of each world axis, where the images were layers.
    """

    matrix: np.ndarray
    score: float = 0.0
    reliable: bool = True
    reason: str = ""
    centre: tuple[float, ...] | None = None
    units: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        matrix = np.array(self.matrix, float)
        if matrix.shape not in ((3, 3), (4, 4)):
            raise ValueError(f"matrix must be 3 × 3 or 4 × 4, not of shape {matrix.shape}.")
        matrices.checked_matrix(matrix, len(matrix) - 1, "matrix")
        object.__setattr__(self, "matrix", matrix)
        for name, values in (("centre", self.centre), ("units", self.units)):
            if values is not None and len(values) != self.ndim:
                raise ValueError(f"{name} must have {self.ndim} entries, one for each axis.")

    @property
    def ndim(self) -> int:
        return len(self.matrix) - 1

    @property
    def angle(self) -> float:
        """The turn in degrees. In 2D it is anticlockwise on screen, like a layer's `rotate`."""
        turn = linalg.polar(self.matrix[:-1, :-1])[0]
        if self.ndim == 2:
            return float(np.degrees(np.arctan2(turn[1, 0], turn[0, 0])))
        return float(
            np.degrees(Rotation.from_matrix(turn * np.sign(np.linalg.det(turn))).magnitude())
        )

    @property
    def shift(self) -> np.ndarray:
        """How far the middle of the moving image moves along each axis, in world units."""
        centre = np.array(self.centre or np.zeros(self.ndim))
        return self.apply(centre) - centre

    @property
    def scale(self) -> np.ndarray:
        """How much each of the moving image's world axes is stretched."""
        return np.linalg.norm(self.matrix[:-1, :-1], axis=0)

    def apply(self, points: Any) -> np.ndarray:
        """Points of the moving image's world, one a row, in the fixed image's."""
        return np.asarray(points, float) @ self.matrix[:-1, :-1].T + self.matrix[:-1, -1]

    @operation
    def inverse(self) -> "Registration":
        """The registration of the fixed image onto the moving one."""
        centre = self.centre and tuple(self.apply(self.centre).tolist())
        return replace(self, matrix=np.linalg.inv(self.matrix), centre=centre)

    @operation
    def then(self, later: "Registration") -> "Registration":
        """This registration followed by another: the same as `later @ self`."""
        return later @ self

    def __matmul__(self, first: "Registration") -> "Registration":
        """`b_onto_c @ a_onto_b` is a onto c. It is as reliable as the weaker of the two."""
        if not isinstance(first, Registration):
            raise TypeError(f"Only registrations compose, not {type(first).__name__}.")
        if first.ndim != self.ndim or (first.units and self.units and first.units != self.units):
            raise ValueError(
                f"Cannot compose a {self.ndim}D registration in {self.units} with a "
                f"{first.ndim}D one in {first.units}."
            )
        return Registration(
            self.matrix @ first.matrix,
            min(self.score, first.score),
            self.reliable and first.reliable,
            first.reason or self.reason,
            first.centre,
            self.units or first.units,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `load` reads, or with the suffix .tfm, a transform for ITK."""
        text = self._itk() if Path(path).suffix.lower() == ".tfm" else self._json()
        with replacing(path) as staged:
            staged.write_text(text, "utf-8")

    @staticmethod
    @operation
    def load(path: str | os.PathLike[str]) -> "Registration":
        """Read a JSON file that `save` wrote."""
        try:
            return Registration.from_dict(json.loads(Path(path).read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"{path} is not JSON, or is damaged: {error}.") from None
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it has no {error}.") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} cannot be loaded: {error}") from None

    @classmethod
    def from_dict(cls, saved: Any) -> "Registration":
        """The registration that `to_dict` describes."""
        if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
            raise ValueError("it is not a napari-kde registration.")
        if not isinstance(saved["version"], int):
            raise ValueError(f"its version is {saved['version']!r}, and must be a whole number.")
        if saved["version"] != _VERSION:
            raise ValueError(
                f"its format is version {saved['version']!r}, and this napari-kde reads version "
                f"{_VERSION}. Upgrade napari-kde."
            )
        if not isinstance(saved["reliable"], bool):
            raise ValueError("reliable must be true or false.")
        return cls(
            saved["matrix"],
            float(saved["score"]),
            saved["reliable"],
            str(saved["reason"]),
            None if saved["centre"] is None else tuple(map(float, saved["centre"])),
            None if saved["units"] is None else tuple(map(str, saved["units"])),
        )

    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON file, in plain Python types."""
        return {
            "format": _FORMAT,
            "version": _VERSION,
            "matrix": self.matrix.tolist(),
            "score": float(self.score),
            "reliable": bool(self.reliable),
            "reason": self.reason,
            "centre": None if self.centre is None else list(map(float, self.centre)),
            "units": None if self.units is None else list(self.units),
        }

    def _json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def _itk(self) -> str:
        """ITK's transforms take fixed points to moving ones, with the axes reversed."""
        back = np.linalg.inv(self.matrix)
        numbers = [*back[-2::-1, -2::-1].ravel().tolist(), *back[-2::-1, -1].tolist()]
        return (
            "#Insight Transform File V1.0\n#Transform 0\n"
            f"Transform: AffineTransform_double_{self.ndim}_{self.ndim}\n"
            f"Parameters: {' '.join(map(repr, numbers))}\n"
            f"FixedParameters: {' '.join('0' * self.ndim)}\n"
        )
