"""Drift correction: registering the frames of a time series."""

import math
from typing import Annotated

import numpy as np

from ..engine.arrays import ArrayLike
from ..engine.image import ChannelAxis, MaskInput, read_frames
from ..engine.operation import image_operation
from ..engine.options import Option
from ..engine.progress import Progress, cancel_only, subprogress
from . import matrices
from .drift import matched_filter
from .drift.frames import Frames
from .drift.matching import Lattice
from .drift.smoothing import smoothed
from .drift.survey import survey
from .drift.tracking import Position, Reference, Tracker
from .estimators import Estimator, check_estimator
from .reading import ToWorld, WorldImage
from .register import LinearModelOption, register
from .registration import Registration
from .resample import resample

# The search by mutual information is slow, so it is given up after failing this often in a row.
_MAX_FAILED_RESCUES = 6
# Keeps the information of two identical frames finite.
_MAX_CORRELATION = 1 - 1e-6

_ONLY_PATTERN = (
    "All that the frames share looks fixed to the camera, as grain, a field stop or a label is. "
    "The specimen may be too faint to follow, or the frames may be unrelated."
)


def _read_series(
    frames: Annotated[
        ArrayLike, Option("2D or 3D frames, with time first. Channels are averaged.")
    ],
    *,
    to_world: ToWorld = None,
    channel_axis: ChannelAxis = None,
    mask: MaskInput = None,
) -> WorldImage:
    series = read_frames(frames, channel_axis=channel_axis, mask=mask)
    if series.ndim < 2 or 1 in series.shape[3 - series.ndim :]:
        raise ValueError(f"frames has shape {series.data.shape}; it must be (time, [z,] y, x).")
    return WorldImage([series], matrices.checked_matrix(to_world, series.ndim, "to_world"))


def _warm_up() -> None:
    """Compile the kernels that finding and correcting drift need."""
    noise = np.random.default_rng(0).random((40, 40), np.float32)
    register_series([noise[:32, :32], noise[4:36, 4:36]])
    resample(noise, np.eye(3))


@image_operation(_read_series, warm_up=_warm_up)
def register_series(
    frames: WorldImage,
    *,
    model: LinearModelOption = "translation",
    reference: Annotated[
        Reference,
        Option(
            "What each frame is matched with. Automatically, that is the mean of the frames before "
            "it, going back as far as the scene stays alike.",
            choice_labels=("automatic", "first frame", "previous frame", "mean of all frames"),
            advanced=True,
        ),
    ] = "auto",
    estimator: Annotated[
        Estimator,
        Option(
            "The estimator of the joint density, for a frame that correlation cannot match and "
            "that is therefore registered by mutual information.",
            advanced=True,
        ),
    ] = "kernel",
    progress: Progress = None,
) -> list[Registration]:
    """Find the drift of the specimen in each frame, reading a few frames at a time.

    Whatever is fixed to the camera, such as a vignette, a field stop, a label or dust, is told
    apart from the specimen and ignored. A frame that cannot be registered, such as a blank one, is
    marked unreliable and keeps the matrix of the frame before. No other frame depends on it.

    Returns
    -------
    list of Registration
        One for each frame, onto the first frame that could be matched with another. Its `score` is
        the information of a Gaussian with the frame's correlation.

    Examples
    --------
    >>> from skimage import data
    >>> frames = [data.coins()[k : 200 + k, :200] for k in (0, 3, 7)]
    >>> [round(each.shift[0]) for each in register_series(frames)]
    [0, 3, 7]
    """
    check_estimator(estimator, frames.ndim)
    series = Frames(frames, cancel_only(progress))
    reading = survey(series, model, cancel_only(progress))
    if reading.hides_specimen:
        return _registrations([Position(np.eye(4), reason=_ONLY_PATTERN)] * series.count, frames)
    rescue = _Rescue(reading.lattice, estimator, cancel_only(progress))

    def follow(tracker: Tracker, part: Progress) -> list[Position]:
        return tracker.run(series.map(reading.prepared, range(series.count), part))

    tracker = Tracker(reading.lattice, reference, rescue)
    if reference == "mean":
        follow(tracker, subprogress(progress, 0, 0.5))
        positions = follow(tracker.again(), subprogress(progress, 0.5, 1))
    else:
        positions = follow(tracker, progress)
    positions = matched_filter.refined(positions, series, reading, cancel_only(progress))
    return _registrations(positions, frames)


def _registrations(positions: list[Position], frames: WorldImage) -> list[Registration]:
    """Onto the first reliable frame, which those before it are taken to lie on."""
    ndim = frames.ndim
    middle = (np.array([frames.levels[0].shape]) - 1) / 2
    middle = matrices.map_points(frames.to_world, middle)
    center = tuple(middle[0, -ndim:].tolist())
    good = _smoothed({k: each for k, each in enumerate(positions) if not each.reason}, middle)
    first = min(good, default=0)
    to_first = np.linalg.inv(good.pop(first, np.eye(4)))
    matrix = np.eye(ndim + 1)
    registrations = []
    for k, position in enumerate(positions):
        if k in good:
            matrix = matrices.extract(to_first @ good[k], ndim)
        score = -math.log1p(-(min(position.correlation, _MAX_CORRELATION) ** 2)) / 2
        reason = position.reason
        registrations.append(Registration(matrix, score, not reason, reason, center))
    return registrations


def _smoothed(positions: dict[int, Position], middle: np.ndarray) -> dict[int, np.ndarray]:
    """The matrix of each of these frames, with the trajectory of the field's middle smoothed."""
    points = np.array([matrices.map_points(each.matrix, middle)[0] for each in positions.values()])
    errors = np.nan_to_num([each.uncertainty for each in positions.values()], posinf=0)
    moves = smoothed(np.array(list(positions)), points, errors) - points
    pairs = zip(positions.items(), moves, strict=True)
    return {k: matrices.affine(1, move) @ each.matrix for (k, each), move in pairs}


class _Rescue:
    """Registers a frame by `register`, which allows any rotation or change of contrast."""

    def __init__(self, lattice: Lattice, estimator: Estimator, progress: Progress) -> None:
        self._lattice = lattice
        self._estimator = estimator
        self._progress = progress
        self._failures = 0

    def __call__(self, template: np.ndarray, samples: np.ndarray) -> np.ndarray | None:
        if self._failures >= _MAX_FAILED_RESCUES:
            return None
        lattice = self._lattice
        to_world = lattice.view.to_world @ lattice.to_pixels
        shape = lattice.shape[-lattice.ndim :]
        registration = register(
            samples.reshape(shape),
            template.reshape(shape),
            fixed_to_world=matrices.extract(to_world, lattice.ndim),
            moving_to_world=matrices.extract(to_world, lattice.ndim),
            model=lattice.model,
            estimator=self._estimator,
            progress=self._progress,
        )
        if not registration.reliable:
            self._failures += 1
            return None
        self._failures = 0
        return np.linalg.solve(to_world, matrices.embed(registration.matrix) @ to_world)
