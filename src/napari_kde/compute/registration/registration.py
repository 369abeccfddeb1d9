"""The result of a registration."""

import json
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import numpy.typing as npt
from scipy import linalg
from scipy.spatial.transform import Rotation

from ..engine.files import replacing
from ..engine.operation import operation
from . import itk_file, json_file, matrices
from .deformation import Deformation
from .transform import Transform

FittedModel: TypeAlias = Literal["translation", "rigid", "similarity", "affine", "deformable"]

# In pixels.
_MAX_MISFIT = 1.0


@dataclass(frozen=True, eq=False)
class Registration:
    """The transform from the moving image's world to the fixed image's, and how far to trust it.

    Attributes
    ----------
    matrix
        Homogeneous, in array axis order. Of a deformable result it is only the affine part.
    score
        The mutual information under the transform, in nats.
    reliable, reason
        Whether the result can be trusted and, if it cannot, why.
    centre
        The centre of the moving image in its world, which `shift` refers to.
    units
        The unit of each world axis, if the images were layers.
    model
        "translation", "rigid", "similarity", "affine" or "deformable".
    misfit
        The mean distance, in the fixed image's pixels, by which bending would still move the image.
        It is None where it was not measured, as for the frames of a series.
    deformations
        What is applied before the matrix. Use `apply` or `transform` for the whole map.
    """

    matrix: np.ndarray
    score: float = 0.0
    reliable: bool = True
    reason: str = ""
    centre: tuple[float, ...] | None = None
    units: tuple[str, ...] | None = None
    model: FittedModel | None = None
    misfit: float | None = None
    deformations: tuple[Deformation, ...] = ()

    def __post_init__(self) -> None:
        matrix = np.array(self.matrix, float)
        if matrix.shape not in ((3, 3), (4, 4)):
            raise ValueError(f"matrix must be 3 × 3 or 4 × 4, not of shape {matrix.shape}.")
        matrices.checked_matrix(matrix, len(matrix) - 1, "matrix")
        object.__setattr__(self, "matrix", matrix)
        for name, values in (("centre", self.centre), ("units", self.units)):
            if values is not None and np.shape(values) != (self.ndim,):
                raise ValueError(f"{name} must have {self.ndim} entries, one for each axis.")
        for name, numbers in (
            ("score", self.score),
            ("centre", self.centre),
            ("misfit", self.misfit),
        ):
            if numbers is not None and not np.isfinite(numbers).all():
                raise ValueError(f"{name} must be finite, not {numbers}.")
        if self.misfit is not None and self.misfit < 0:
            raise ValueError(f"misfit must not be negative, and is {self.misfit}.")
        if any(deformation.ndim != self.ndim for deformation in self.deformations):
            raise ValueError(f"The matrix is {self.ndim}D, and a deformation is not.")
        if self.model is None:
            model = "deformable" if self.deformations else matrices.model_of(matrix)
            object.__setattr__(self, "model", model)
        if self.model not in get_args(FittedModel):
            raise ValueError(f"model must be one of {get_args(FittedModel)}, not {self.model!r}.")
        if (self.model == "deformable") != bool(self.deformations):
            raise ValueError(
                f"A {self.model} registration cannot have {len(self.deformations)} deformations."
            )

    @property
    def ndim(self) -> int:
        return len(self.matrix) - 1

    @property
    def transform(self) -> Transform:
        """The whole map, which composes with matrices by `@`."""
        return Transform(self.matrix, self.deformations)

    @property
    def mirrored(self) -> bool:
        """Whether the moving image is turned into its mirror image."""
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def needs_bending(self) -> bool:
        """Whether it found the right place, but leaves over a pixel that bending would remove."""
        return self.reliable and not self.deformations and (self.misfit or 0) > _MAX_MISFIT

    @property
    def angle(self) -> float:
        """The rotation in degrees. In 2D it is anticlockwise on screen, like a layer's `rotate`.

        A mirror image is taken to be flipped along x first.
        """
        rotation = linalg.polar(self.matrix[:-1, :-1])[0]
        if self.ndim == 2:
            return float(np.degrees(np.arctan2(rotation[1, 0], rotation[0, 0])))
        if self.mirrored:
            rotation[:, -1] *= -1
        return float(np.degrees(Rotation.from_matrix(rotation).magnitude()))

    @property
    def shift(self) -> np.ndarray:
        """How far the centre of the moving image moves along each axis, in world units."""
        center = np.zeros(self.ndim) if self.centre is None else np.array(self.centre)
        return self.apply(center) - center

    @property
    def scale(self) -> np.ndarray:
        """How much each of the moving image's world axes is stretched."""
        return matrices.pixel_size(self.matrix)

    def apply(self, points: npt.ArrayLike) -> np.ndarray:
        """Points of the moving image's world, one a row, in the fixed image's."""
        return self.transform.apply(points)

    @operation
    def inverse(self) -> "Registration":
        """The registration of the fixed image onto the moving one."""
        inverse = self.transform.inverse()
        center = self._center_under(self.transform)
        return replace(
            self, matrix=inverse.matrix, deformations=inverse.deformations, centre=center
        )

    @operation
    def then(self, later: "Registration") -> "Registration":
        """This registration followed by another: the same as `later @ self`."""
        return _checked_operand(later) @ self

    def __matmul__(self, first: "Registration") -> "Registration":
        """`b_onto_c @ a_onto_b` is a onto c, in the former's units. It is reliable if both are."""
        if _checked_operand(first).ndim != self.ndim:
            raise ValueError(
                f"Cannot compose a {self.ndim}D registration with a {first.ndim}D one."
            )
        convert = Transform(np.eye(self.ndim + 1))
        if first.units and self.units:
            convert = Transform(np.diag([*map(_unit_ratio, first.units, self.units), 1]))
        transform = self.transform @ convert @ first.transform @ convert.inverse()
        measured = first.misfit is not None and self.misfit is not None
        return Registration(
            transform.matrix,
            score=min(self.score, first.score),
            reliable=self.reliable and first.reliable,
            reason=first.reason or self.reason,
            centre=first._center_under(convert),
            units=self.units or first.units,
            misfit=math.hypot(first.misfit or 0, self.misfit or 0) if measured else None,
            deformations=transform.deformations,
        )

    def _center_under(self, transform: Transform) -> tuple[float, ...] | None:
        return None if self.centre is None else tuple(transform.apply(self.centre).tolist())

    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON file, in plain Python types."""
        return json_file.encode(self)

    @classmethod
    def from_dict(cls, saved: Any) -> "Registration":
        """The registration that `to_dict` describes."""
        return cls(**json_file.decode(saved))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `load` reads, or with the suffix .tfm, a transform for ITK."""
        if Path(path).suffix.lower() == ".tfm":
            text = itk_file.encode(self.transform)
        else:
            text = json.dumps(self.to_dict(), indent=2) + "\n"
        with replacing(path) as staged:
            staged.write_text(text, "utf-8")

    @staticmethod
    @operation
    def load(path: str | os.PathLike[str]) -> "Registration":
        """Read a JSON file that `save` wrote."""
        try:
            return Registration.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ValueError(f"{path} is not JSON, or is damaged: {error}.") from None
        except ValueError as error:
            raise ValueError(f"{path} cannot be loaded: {error}") from None


def _checked_operand(operand: Any) -> Registration:
    if not isinstance(operand, Registration):
        raise TypeError(f"Only registrations compose, not {type(operand).__name__}.")
    return operand


def _unit_ratio(unit: str, wanted: str) -> float:
    """How many of the `wanted` unit make one `unit`."""
    if unit == wanted:
        return 1.0
    import pint

    try:
        return float(pint.Quantity(1.0, unit).to(wanted).magnitude)
    except Exception:  # pint's parser raises errors of many kinds
        raise ValueError(
            f"Cannot compose a registration in {wanted!r} with one in {unit!r}: the units do not "
            "convert. Give both pairs of layers a scale and units, or neither."
        ) from None
