"""Drift correction: registering the frames of a time series."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from ..engine.arrays import ArrayLike
from ..engine.image import ChannelAxis, ImageArray, MaskInput, brightness, read_frames
from ..engine.operation import image_operation
from ..engine.options import Option
from ..engine.progress import Progress, cancel_only
from . import estimators, matrices
from .pipeline import solve
from .reading import WorkingImage
from .register import EstimatorOption, ToWorld, WorldImage, warm_up
from .registration import Registration
from .resample import resample

Solver = Callable[[WorkingImage, WorkingImage, np.ndarray], Registration]

_UNMATCHED = "No other frame could be matched with this one."


def _read_series(
    frames: Annotated[
        ArrayLike, Option("2D or 3D frames, with time first. Channels are averaged.")
    ],
    *,
    to_world: ToWorld = None,
    channel_axis: ChannelAxis = None,
    mask: MaskInput = None,
) -> WorldImage:
    clip = read_frames(frames, channel_axis=channel_axis, mask=mask)
    if clip.ndim < 2 or 1 in clip.shape[3 - clip.ndim :]:
        raise ValueError(f"frames has shape {clip.data.shape}; it must be (time, [z,] y, x).")
    return WorldImage([clip], matrices.checked_matrix(to_world, clip.ndim, "to_world"))


@image_operation(_read_series, warm_up=warm_up)
def register_series(
    frames: WorldImage,
    *,
    model: Annotated[
        Literal["translation", "rigid", "similarity", "affine"],
        Option("What may change: shift; and turn (rigid); and scale (similarity); and shear."),
    ] = "translation",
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
        One for each frame, onto the first that another matches.

    Examples
    --------
    >>> from skimage import data
    >>> frames = [data.coins()[k : 200 + k, :200] for k in (0, 3, 7)]
    >>> [round(each.shift[0]) for each in register_series(frames)]
    [0, 3, 7]
    """
    (clip,), placed = frames
    estimators.check(estimator, clip.ndim)

    count, passes = clip.stack_shape[0], 1 + (reference == "mean")
    # Within a frame, progress is reported only so that it can cancel.
    waiting = cancel_only(progress)

    def solver(fixed: WorkingImage, moving: WorkingImage, start: np.ndarray) -> Registration:
        # Drift seldom turns far, and a changing cell can look more like itself upside down.
        found = solve(fixed, moving, start, model, "translation", estimator, waiting)
        if found.reliable or model == "translation":
            return found
        return solve(fixed, moving, start, model, model, estimator, waiting)

    def frame_images(this_pass: int) -> Iterator[WorkingImage]:
        nonlocal waiting
        for index in range(count):
            done = (this_pass + index / count) / passes
            waiting = cancel_only(progress, at=done)
            yield WorkingImage([_frame(clip, index)], placed, waiting)

    found = _follow(frame_images(0), solver, None, reference == "previous")
    if reference == "mean":
        mean = WorkingImage([_mean(clip, found, placed, waiting)], placed, waiting)
        found = _follow(frame_images(1), solver, mean, False)
        anchor = next((x for x in found if x.reliable), Registration(np.eye(clip.ndim + 1)))
        found = [replace(each, matrix=anchor.inverse().matrix @ each.matrix) for each in found]
    if progress:
        progress(1.0)
    return found


def _frame(clip: ImageArray, index: int) -> ImageArray:
    """One frame as an image of its own, with its channels first."""
    part, kept = clip.part((index,), clip.whole), (slice(None), *[0] * (3 - clip.ndim))
    return replace(part, data=part.data[kept], mask=None if part.mask is None else part.mask[kept])


def _follow(
    frames: Iterable[WorkingImage], solver: Solver, fixed: WorkingImage | None, chained: bool
) -> list[Registration]:
    """Each frame onto `fixed`, or else the first. If `chained`, by way of the last good one."""
    found: list[Registration] = []
    last, base = np.eye(4), np.eye(4)
    # Until a frame matches another, either may be the bad one, such as a dark frame of noise.
    unproven: dict[int, WorkingImage] = {}
    for index, frame in enumerate(frames):
        for key, reference in (unproven or {-1: fixed or frame}).items():
            step = solver(reference, frame, np.linalg.inv(base) @ last)
            if step.reliable:
                if unproven:
                    fixed, found[key] = reference, replace(found[key], reliable=True, reason="")
                break
        if fixed is None:
            step = replace(step, reliable=False, reason=step.reason or _UNMATCHED)
            if not frame.pyramid.blank:
                waiting = [*unproven.items()]
                unproven = dict(waiting[:1] + waiting[1:][-2:]) | {index: frame}
        elif step.reliable:
            unproven, last = {}, base @ matrices.embed(step.matrix)
            fixed, base = (frame, last) if chained else (fixed, base)
        found.append(replace(step, matrix=last[3 - step.ndim :, 3 - step.ndim :]))
    return found


def _mean(
    clip: ImageArray, found: list[Registration], placed: np.ndarray, progress: Progress
) -> ImageArray:
    """The mean of the reliable frames where they belong."""
    shape, placed = clip.shape[3 - clip.ndim :], placed[3 - clip.ndim :, 3 - clip.ndim :]
    total, counts = np.zeros(shape), np.zeros(shape, np.float32)
    for index, each in enumerate(found):
        if each.reliable:
            values = brightness(clip.read((index,), clip.whole)).reshape(shape)
            moved = resample(
                values, np.linalg.inv(placed) @ each.matrix @ placed, progress=progress
            )
            total += np.nan_to_num(moved)
            counts += ~np.isnan(moved)
    return ImageArray(np.divide(total, counts, out=np.full(shape, np.nan), where=counts > 0))
