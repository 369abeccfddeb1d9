"""Mutual information over a grid of placements: what a registration has to climb."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args

import numpy as np
from scipy.spatial.transform import Rotation

from ..common.plottable import Plottable
from ..engine.operation import image_operation
from ..engine.options import Option
from ..engine.progress import Progress, cancel_only, subprogress
from ..engine.threads import parallel_map
from . import matrices
from .estimators import Estimator, check, information
from .register import WorldImage, read_pair, warm_up, working_images
from .registration import Registration

PARAMETERS = ("angle", "shift_y", "shift_x", "shift_z", "scale", "scale_y", "scale_x", "shear")
MAX_TRANSFORMS = 100_000
_PIXELS = 2**17


@dataclass(frozen=True, eq=False)
class Landscape(Plottable):
    """For each estimator, the `information` in nats, with one axis for each of the `parameters`."""

    parameters: dict[str, np.ndarray]
    information: dict[str, np.ndarray]

    def best(self, estimator: str) -> dict[str, float]:
        """The parameters at which an estimator's information is greatest."""
        heights = self.information[estimator]
        top = np.unravel_index(np.argmax(heights), heights.shape)
        return {
            name: float(values[k])
            for (name, values), k in zip(self.parameters.items(), top, strict=True)
        }


@image_operation(read_pair, warm_up=warm_up)
def landscape(
    fixed: WorldImage,
    moving: WorldImage,
    parameters: Annotated[
        Mapping[str, Sequence[float]],
        Option(
            f"The values to try, for any of {', '.join(PARAMETERS)}. They move the moving image "
            "about its middle: scales first, then shear, the angle in degrees, and shifts in world "
            "units."
        ),
    ],
    *,
    estimators: Annotated[Sequence[str], Option("Those to compare; see `register`.")] = (
        "isocontour",
        "histogram",
    ),
    bins: Annotated[int, Option("Bins for each image.", at_least=2, at_most=256)] = 32,
    around: Annotated[
        Registration | None,
        Option("The registration to start from. Default: none.", console_only=True),
    ] = None,
    progress: Progress = None,
) -> Landscape:
    """Mutual information at every combination of the parameters, on the unsmoothed images.

    Examples
    --------
    >>> from skimage import data
    >>> found = landscape(data.coins(), data.coins(), {"angle": [-5, 0, 5]})
    >>> found.best("isocontour")
    {'angle': 0.0}
    """
    values = {name: np.asarray(each, float).ravel() for name, each in parameters.items()}
    shape = tuple(map(len, values.values()))
    for kind, given, known in (
        ("parameter", values, PARAMETERS),
        ("estimator", estimators, get_args(Estimator)),
    ):
        if not given or set(given) - set(known):
            raise ValueError(f"Choose each {kind} from {', '.join(known)}, not {list(given)}.")
    if not 0 < np.prod(shape, dtype=float) <= MAX_TRANSFORMS:
        raise ValueError(f"parameters must give 1 to {MOST_PLACEMENTS:,} placements, not {shape}.")

    a, b = working_images(fixed, moving, cancel_only(progress), _PIXELS)
    if "shift_z" in values and a.image.ndim == 2:
        raise ValueError("shift_z is for 3D images.")
    start = matrices.embed((around or Registration(np.eye(4))).matrix)
    centre = matrices.map_points(start, b.centre[None])[0]
    backs = [
        np.linalg.inv(
            _motion(
                {n: v[k] for (n, v), k in zip(values.items(), at, strict=True)},
                centre,
                a.image.ndim,
            )
            @ start
        )
        for at in np.ndindex(shape)
    ]
    heights = {}
    chosen: Sequence[Any] = estimators
    for k, estimator in enumerate(chosen):
        check(estimator, a.image.ndim)
        at = information([(a.pyramid.working, b.pyramid.working)], estimator, bins, _PIXELS)
        part = subprogress(progress, k / len(chosen), (k + 1) / len(chosen))
        heights[estimator] = np.reshape(parallel_map(at, backs, part), shape)
    return Landscape(values, heights)


def _motion(given: Mapping[str, float], centre: np.ndarray, ndim: int) -> np.ndarray:
    scales = given.get("scale", 1) ** (np.arange(3) >= 3 - ndim)
    scales = scales * np.array([1, given.get("scale_y", 1), given.get("scale_x", 1)])
    shear = np.array([[1, 0, 0], [0, 1, given.get("shear", 0)], [0, 0, 1]])
    linear = (
        Rotation.from_euler("x", given.get("angle", 0), degrees=True).as_matrix() @ shear * scales
    )
    shift = [given.get(f"shift_{axis}", 0) for axis in "zyx"]
    return matrices.affine(linear, centre + shift - linear @ centre)
