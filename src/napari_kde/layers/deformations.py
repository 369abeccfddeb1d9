"""Pictures of how a registration bends the moving image, on top of its affine part."""

from typing import Annotated, TypeAlias

import numpy as np
from napari.layers import Image, Labels
from napari.utils import Colormap

from .. import compute
from ..compute.engine.options import Option, Options
from ..compute.engine.progress import Progress, steps
from ..compute.registration.pyramid import lattice_points
from .geometry import geometry_of_matrix, scale_and_shift, submatrix
from .layer_array import LayerArray
from .operation import layer_operation

_Registration: TypeAlias = Annotated[compute.Registration, Option("What `register` returned.")]
_Onto: TypeAlias = Annotated[Image | Labels, Option("The fixed layer, which the result covers.")]

# Along y and x, by dimension; and along z. A deformation is smooth, so more would show nothing new.
_MAX_SIDE = {2: 1024, 3: 192}
_MAX_DEPTH = 48
_GRID_COLORS = Colormap([[0, 0.75, 1, 0], [0, 0.75, 1, 1]], name="deformation grid")
_EXPANSION_COLORS = Colormap(
    [[0.1, 0.4, 1, 1], [0.5, 0.5, 0.5, 0.4], [1, 0.2, 0.1, 1]], name="expansion"
)
# The colours span at least this much to each side of 1, so that next to nothing looks like nothing.
_MIN_EXPANSION_SPAN = 0.05


@layer_operation()
def deformation_grid(
    registration: _Registration,
    *,
    onto: _Onto,
    squares: Annotated[
        int, Option("The number of squares along the longer side.", at_least=1, at_most=200)
    ] = 24,
    progress: Progress = None,
) -> Image:
    """A square grid, bent as the moving image is. It is straight where the affine part suffices."""
    origins, geometry = _origins(registration, onto, progress)
    sizes = geometry["scale"][-2:]
    sides = (np.array(origins.shape[-2:]) * sizes).max() / squares / sizes
    lines = np.zeros(origins.shape[1:], np.float32)
    for origin, side in zip(origins[-2:], sides.tolist(), strict=True):
        distance = np.abs((origin + side / 2) % side - side / 2)
        np.maximum(lines, 1 - distance, out=lines)
    appearance = {"colormap": _GRID_COLORS, "contrast_limits": (0, 1), "interpolation2d": "linear"}
    return Image(lines, name="deformation grid", rgb=False, **appearance, **geometry)


@layer_operation()
def expansion_map(registration: _Registration, *, onto: _Onto, progress: Progress = None) -> Image:
    """The factor by which bending enlarges the moving image's area or volume at each place.

    It is the deformation's Jacobian determinant: red above 1, and blue below.
    """
    origins, geometry = _origins(registration, onto, progress)
    jacobians = np.moveaxis(np.array([np.gradient(origin) for origin in origins]), (0, 1), (-2, -1))
    expansion = 1 / np.linalg.det(jacobians)
    span = max(float(np.abs(expansion - 1).max()), _MIN_EXPANSION_SPAN)
    return Image(
        expansion,
        name="expansion",
        rgb=False,
        colormap=_EXPANSION_COLORS,
        contrast_limits=(1 - span, 1 + span),
        **geometry,
    )


def _origins(
    registration: compute.Registration, onto: Image | Labels, progress: Progress
) -> tuple[np.ndarray, Options]:
    """For each pixel of a lattice over the fixed layer, its indices before it was bent there.

    Returns those, with the component first, and the lattice's geometry.
    """
    ndim = registration.ndim
    target = LayerArray.of(onto, ndim)
    lengths = np.array(target.spatial_shape)
    shape = np.minimum(lengths, [_MAX_DEPTH] * (ndim - 2) + [_MAX_SIDE[ndim]] * 2)
    if ndim == 2:  # a small image gets a finer lattice, on which lines are thin
        shape = np.ceil(lengths * _MAX_SIDE[2] / lengths.max()).astype(int)
    shape = np.maximum(shape, 2)
    to_layer = scale_and_shift(lengths / shape, (lengths / shape - 1) / 2)
    to_world = target.spatial_to_world(registration.units, "the registration") @ to_layer
    to_moving = registration.transform.inverse() @ to_world
    unbend = np.linalg.inv(to_moving.matrix) @ to_moving
    points = lattice_points(shape).reshape(*shape, ndim)
    origins = np.empty((ndim, *shape), np.float32)
    for index, part in steps(range(len(points)), progress):
        if part:
            part(0.0)
        origins[:, index] = np.moveaxis(unbend.apply(points[index]), -1, 0)
    geometry = geometry_of_matrix(
        submatrix(target.to_world, target.spatial_axes) @ to_layer,
        [onto.units[axis] for axis in target.spatial_axes],
        [onto.axis_labels[axis] for axis in target.spatial_axes],
    )
    return origins, geometry
