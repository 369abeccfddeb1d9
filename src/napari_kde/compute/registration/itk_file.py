"""Writing a transform as ITK's text format, which SimpleITK and 3D Slicer read."""

import numpy as np

from .transform import Transform


def encode(transform: Transform) -> str:
    """ITK's transforms take fixed points to moving ones, and order their axes (x, y, z)."""
    ndim = transform.ndim
    matrix = transform.inverse().as_matrix()
    numbers = np.append(matrix[-2::-1, -2::-1], matrix[-2::-1, -1]).tolist()
    return (
        "#Insight Transform File V1.0\n#Transform 0\n"
        f"Transform: AffineTransform_double_{ndim}_{ndim}\n"
        f"Parameters: {' '.join(map(repr, numbers))}\n"
        f"FixedParameters: {' '.join('0' * ndim)}\n"
    )
