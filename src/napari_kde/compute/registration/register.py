"""Registering one image onto another."""

from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np

from ..engine.arrays import ArrayLike
from ..engine.image import ChannelAxis, ImageArray, MaskInput
from ..engine.operation import image_operation
from ..engine.options import Option
from ..engine.progress import Progress, subprogress
from . import estimators, matrices
from .estimators import Estimator
from .matrices import LinearModel
from .pipeline import solve
from .reading import WORKING_PIXELS, WorkingImage, read_levels
from .registration import Registration

ImageLevels: TypeAlias = Annotated[
    ArrayLike, Option("A 2D or 3D array, or the levels of a multiscale one. Channels are averaged.")
]
ModelOption: TypeAlias = Annotated[
    LinearModel,
    Option("What may change: shift; and turn (rigid); and scale (similarity); and shear."),
]
EstimatorOption: TypeAlias = Annotated[
    Estimator, Option("The estimate of the joint density that decides the answer.", advanced=True)
]
ToWorld: TypeAlias = Annotated[
    Any, Option("The homogeneous matrix from the image's indices to the world. Default: identity.")
]


class PairLayout(TypedDict, total=False):
    """How two arrays are to be read."""

    fixed_to_world: ToWorld
    moving_to_world: ToWorld
    fixed_mask: MaskInput
    moving_mask: MaskInput
    fixed_channel_axis: ChannelAxis
    moving_channel_axis: ChannelAxis


class WorldImage(NamedTuple):
    """A checked image, with any coarser levels of it, and its matrix from indices to the world."""

    levels: list[ImageArray]
    to_world: np.ndarray


def working_images(
    fixed: WorldImage, moving: WorldImage, progress: Progress, pixels: int = WORKING_PIXELS
) -> tuple[WorkingImage, WorkingImage]:
    """Both images, read."""
    first = WorkingImage(*fixed, subprogress(progress, 0, 0.5), pixels)
    return first, WorkingImage(*moving, subprogress(progress, 0.5, 1), pixels)


def read_pair(
    fixed: ImageLevels, moving: ImageLevels, **pair: Unpack[PairLayout]
) -> tuple[WorldImage, WorldImage]:
    """The reader of operations on a fixed and a moving image."""
    a = read_levels(fixed, pair.get("fixed_channel_axis"), pair.get("fixed_mask"), "fixed image")
    b = read_levels(
        moving, pair.get("moving_channel_axis"), pair.get("moving_mask"), "moving image"
    )
    ndim = a[0].ndim
    if ndim != b[0].ndim:
        raise ValueError(
            f"The fixed image is {ndim}D, the moving one {b[0].ndim}D. If one has channels, name "
            "their axis with fixed_channel_axis or moving_channel_axis."
        )
    if ndim == 3 and 1 in a[0].shape + b[0].shape:
        raise ValueError("An axis of length 1 cannot be registered along. Pass 2D images instead.")
    to_a = matrices.checked_matrix(pair.get("fixed_to_world"), ndim, "fixed_to_world")
    to_b = matrices.checked_matrix(pair.get("moving_to_world"), ndim, "moving_to_world")
    return WorldImage(a, to_a), WorldImage(b, to_b)


def warm_up() -> None:
    noise = np.random.default_rng(0).random((32, 32), np.float32)
    register(noise, noise)


@image_operation(read_pair, warm_up=warm_up)
def register(
    fixed: WorldImage,
    moving: WorldImage,
    *,
    model: ModelOption = "rigid",
    search: Annotated[
        Literal["global", "local"],
        Option("Try every turn and shift, or only refine the current placement.", advanced=True),
    ] = "global",
    estimator: EstimatorOption = "kernel",
    progress: Progress = None,
) -> Registration:
    """Find where one image lies on another, by the information that their values share.

    The two may differ in size, pixel size and contrast, and need no first guess. The current
    placement competes with the rest, and wins a tie.

    Returns
    -------
    Registration
        Its `matrix` takes the moving image's world to the fixed image's. Check `reliable`.

    Examples
    --------
    >>> from skimage import data
    >>> found = register(data.coins(), 255 - np.rot90(data.coins()))
    >>> round(found.angle), found.reliable
    (-90, True)
    """
    a, b = working_images(fixed, moving, subprogress(progress, 0, 0.2))
    estimators.check(estimator, a.image.ndim)
    searched = model if search == "global" else None
    return solve(a, b, np.eye(4), model, searched, estimator, subprogress(progress, 0.2, 1))
