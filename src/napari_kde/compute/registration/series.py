"""Drift correction: registering the frames of a time series."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal, TypeAlias

import numpy as np

from ..engine.arrays import ArrayLike
from ..engine.image import ChannelAxis, ImageArray, MaskInput, brightness, read_frames
from ..engine.operation import image_operation
from ..engine.options import Option
from ..engine.progress import Progress, cancel_only, steps, subprogress
from . import matrices
from .estimators import check_estimator
from .pipeline import Plan, solve
from .reading import ToWorld, WorkingImage, WorldImage
from .register import EstimatorOption, LinearModelOption, warm_up
from .registration import Registration
from .resample import resample

Solver: TypeAlias = Callable[[WorkingImage, WorkingImage, np.ndarray, Progress], Registration]
"""From a fixed image, a moving image and a starting matrix."""

# Until two frames match, each is tried on the earliest and on this many of the latest.
_RECENT_FRAMES = 3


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


@image_operation(_read_series, warm_up=warm_up)
def register_series(
    frames: WorldImage,
    *,
    model: LinearModelOption = "translation",
    reference: Annotated[
        Literal["first", "previous", "mean"],
        Option(
            "What each frame is matched with: the first; the one before, if the scene changes; or "
            "the mean of all, if frames are noisy."
        ),
    ] = "first",
    estimator: EstimatorOption = "kernel",
    progress: Progress = None,
) -> list[Registration]:
    """Find the drift of each frame, reading one frame at a time.

    A frame that cannot be registered, such as a blank one, is marked unreliable and keeps the
    matrix of the frame before. No other frame depends on it.

    Returns
    -------
    list of Registration
        One for each frame, onto the first frame that could be matched with another.

    Examples
    --------
    >>> from skimage import data
    >>> frames = [data.coins()[k : 200 + k, :200] for k in (0, 3, 7)]
    >>> [round(each.shift[0]) for each in register_series(frames)]
    [0, 3, 7]
    """
    check_estimator(estimator, frames.ndim)

    def solver(
        fixed: WorkingImage, moving: WorkingImage, start: np.ndarray, waiting: Progress
    ) -> Registration:
        # Drift seldom rotates far, and a changing cell can look more like itself upside down.
        plan = Plan(model, "translation", estimator, consecutive=True)
        registration = solve(fixed, moving, start, plan, waiting)
        if registration.reliable or model == "translation":
            return registration
        return solve(fixed, moving, start, replace(plan, searched=model), waiting)

    if reference != "mean":
        return _Tracker(solver, chained=reference == "previous").run(frames, progress)
    first_pass = _Tracker(solver).run(frames, subprogress(progress, 0, 0.5))
    mean = _mean_frame(frames, first_pass, cancel_only(progress, at=0.5))
    onto_mean = _Tracker(solver, reference=mean).run(frames, subprogress(progress, 0.5, 1))
    anchor = next((each.matrix for each in onto_mean if each.reliable), np.eye(frames.ndim + 1))
    return [replace(each, matrix=np.linalg.inv(anchor) @ each.matrix) for each in onto_mean]


class _Tracker:
    """Registers frames in order onto a `reference`, which by default is the first good frame.

    If `chained`, each good frame becomes the reference for the next.
    """

    def __init__(
        self, solver: Solver, reference: WorkingImage | None = None, chained: bool = False
    ) -> None:
        self._solver = solver
        self._reference = reference
        self._chained = chained
        self._reference_matrix = np.eye(4)
        self._last_matrix = np.eye(4)  # of the last good frame
        self._unmatched: dict[int, WorkingImage] = {}
        self._results: list[Registration] = []

    def run(self, frames: WorldImage, progress: Progress) -> list[Registration]:
        """One registration for each frame."""
        series = frames.levels[0]
        for index, part in steps(range(series.stack_shape[0]), progress):
            waiting = cancel_only(part)
            frame = WorkingImage(WorldImage([_frame(series, index)], frames.to_world), waiting)
            self._add(frame, waiting)
        if progress:
            progress(1.0)
        return self._results

    def _add(self, frame: WorkingImage, progress: Progress) -> None:
        if self._reference is None:
            step = self._find_reference(frame, progress)
        else:
            start = np.linalg.inv(self._reference_matrix) @ self._last_matrix
            step = self._solver(self._reference, frame, start, progress)
        if step.reliable:
            self._last_matrix = self._reference_matrix @ matrices.embed(step.matrix)
            if self._chained:
                self._reference = frame
                self._reference_matrix = self._last_matrix
        self._results.append(replace(step, matrix=matrices.extract(self._last_matrix, frame.ndim)))

    def _find_reference(self, frame: WorkingImage, progress: Progress) -> Registration:
        """The frame onto the first earlier one that it matches, which becomes the reference.

        Until two frames match, either may be the bad one, such as a dark frame of mere noise.
        """
        for index, earlier in self._unmatched.items():
            step = self._solver(earlier, frame, np.eye(4), progress)
            if step.reliable:
                self._reference = earlier
                self._results[index] = replace(self._results[index], reliable=True, reason="")
                self._unmatched = {}
                return step
        if not self._unmatched:
            step = self._solver(frame, frame, np.eye(4), progress)  # for its score, or its fault
        if not frame.pyramid.blank:
            self._unmatched[len(self._results)] = frame
        for index in list(self._unmatched)[1:-_RECENT_FRAMES]:
            del self._unmatched[index]
        reason = step.reason or "No other frame could be matched with this one."
        return replace(step, reliable=False, reason=reason)


def _frame(series: ImageArray, index: int) -> ImageArray:
    """One frame as an image of its own, with its channels first."""
    part = series.part((index,), series.whole)
    if series.ndim == 3:
        return part
    return replace(part, data=part.data[:, 0], mask=None if part.mask is None else part.mask[:, 0])


def _mean_frame(
    frames: WorldImage, registrations: list[Registration], progress: Progress
) -> WorkingImage:
    """The mean of the reliable frames, once they are registered."""
    series = frames.levels[0]
    shape = series.shape[3 - series.ndim :]
    to_world = matrices.extract(frames.to_world, series.ndim)
    total = np.zeros(shape)
    counts = np.zeros(shape, np.float32)
    for index, registration in enumerate(registrations):
        if registration.reliable:
            values = brightness(series.read((index,), series.whole)).reshape(shape)
            matrix = np.linalg.inv(to_world) @ registration.matrix @ to_world
            moved = resample(values, matrix, progress=progress)
            total += np.nan_to_num(moved)
            counts += ~np.isnan(moved)
    mean = np.divide(total, counts, out=np.full(shape, np.nan), where=counts > 0)
    return WorkingImage(WorldImage([ImageArray(mean)], frames.to_world), progress)
