"""Writing a transform in ITK's text format, which SimpleITK reads.

ITK's transforms take fixed points to moving ones, and order their axes (x, y, z).
"""

import numpy as np

from .deformation import Deformation
from .transform import Transform


def encode(transform: Transform) -> str:
    """One affine transform, or a composite of affine and B-spline transforms."""
    ndim = transform.ndim
    inverse = transform.inverse()
    # A composite applies its last entry first.
    entries = []
    matrix = inverse.matrix
    for deformation in reversed(inverse.deformations):
        explicit = deformation.explicit()
        entries += [_affine(matrix @ explicit.from_knots), _bspline(explicit)]
        matrix = explicit.to_knots
    entries.append(_affine(matrix))
    if inverse.deformations:
        entries.insert(0, f"Transform: CompositeTransform_double_{ndim}_{ndim}\n")
    numbered = (f"#Transform {k}\n{entry}" for k, entry in enumerate(entries))
    return "#Insight Transform File V1.0\n" + "".join(numbered)


def _entry(name: str, ndim: int, parameters: np.ndarray, fixed_parameters: np.ndarray) -> str:
    return (
        f"Transform: {name}_double_{ndim}_{ndim}\n"
        f"Parameters: {' '.join(map(repr, parameters.tolist()))}\n"
        f"FixedParameters: {' '.join(map(repr, fixed_parameters.tolist()))}\n"
    )


def _affine(matrix: np.ndarray) -> str:
    ndim = len(matrix) - 1
    parameters = np.append(matrix[-2::-1, -2::-1], matrix[-2::-1, -1])
    return _entry("AffineTransform", ndim, parameters, np.zeros(ndim, int))


def _bspline(deformation: Deformation) -> str:
    """The deformation in its own coordinates, where the knots are whole numbers."""
    ndim = deformation.ndim
    size = deformation.coefficients.shape[:0:-1]
    origin = np.zeros(ndim, int)
    spacing = np.ones(ndim, int)
    grid = np.concatenate([size, origin, spacing, np.eye(ndim, dtype=int).ravel()])
    return _entry("BSplineTransform", ndim, deformation.coefficients[::-1].ravel(), grid)
