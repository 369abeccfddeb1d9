"""Drift correction: registering the frames of a time series."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from ..densities.binning import brightness
from ..engine.image import Array, ChannelAxis, Image, Mask, Progress
from ..engine.options import Option, operation
from ..engine.threads import stage
from . import estimators, motions
from .register import EstimatorOption, Placement
from .resample import resample
from .result import Registration
from .solving import solve
from .source import Source

Solver = Callable[[Source, Source, np.ndarray], Registration]


@operation()
def register_series(
    frames: Annotated[Array, Option("2D or 3D frames, with time first. Channels are averaged.")],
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
    to_world: Placement = None,
    channel_axis: ChannelAxis = None,
    mask: Mask = None,
    progress: Progress = None,
) -> list[Registration]:
    """Find the drift of each frame, reading one frame at a time.

    A frame that cannot be registered, such as a blank one, is marked unreliable and keeps the
    matrix of the frame before. No other frame depends on it.

    Returns
    -------
    list of Registration
        One for each frame, onto the first that is not blank.

    Examples
    --------
    >>> from skimage import data
    >>> frames = [data.coins()[k : 200 + k, :200] for k in (0, 3, 7)]
    >>> [round(each.shift[0]) for each in register_series(frames)]
    [0, 3, 7]
    """
    clip = Image.of(frames, channel_axis=channel_axis, stack_axes=(0,), mask=mask, name="series")
    if clip.ndim < 2 or 1 in clip.shape[3 - clip.ndim :]:
        raise ValueError(f"frames has shape {clip.data.shape}; it must be (time, [z,] y, x).")
    estimators.check(estimator, clip.ndim)
    placed = motions.checked_placement(to_world, clip.ndim, "to_world")

    def solver(fixed: Source, moving: Source, start: np.ndarray) -> Registration:
        # Drift seldom turns far, and a cell that changes shape can look more like itself upside down.
        found = solve(
            fixed, moving, start, model, "translation", estimator, stage(progress, done, done)
        )
        if found.reliable or model == "translation":
            return found
        return solve(fixed, moving, start, model, model, estimator, stage(progress, done, done))

    def frame(index: int, passes: int, this: int) -> Source:
        nonlocal done
        done = (this + index / clip.stack_shape[0]) / passes
        return Source([_frame(clip, index)], placed, stage(progress, done, done))

    done, count = 0.0, clip.stack_shape[0]
    if reference != "mean":
        return _follow(
            (frame(k, 1, 0) for k in range(count)), solver, None, reference == "previous"
        )
    rough = _follow((frame(k, 2, 0) for k in range(count)), solver, None, False)
    mean = Source([_mean(clip, rough, placed, stage(progress, 0.5, 0.5))], placed, None)
    found = _follow((frame(k, 2, 1) for k in range(count)), solver, mean, False)
    anchor = next((each for each in found if each.reliable), Registration(np.eye(clip.ndim + 1)))
    return [replace(each, matrix=anchor.inverse().matrix @ each.matrix) for each in found]


def _frame(clip: Image, index: int) -> Image:
    """One frame as an image of its own, with its channels first."""
    part, kept = clip.part((index,), clip.whole), (slice(None), *[0] * (3 - clip.ndim))
    return replace(part, data=part.data[kept], mask=None if part.mask is None else part.mask[kept])


def _follow(
    frames: Iterable[Source], solver: Solver, fixed: Source | None, chained: bool
) -> list[Registration]:
    """Each frame onto `fixed`, or else the first. If `chained`, by way of the last good one."""
    found: list[Registration] = []
    last, base = np.eye(4), np.eye(4)
    for frame in frames:
        own = np.s_[3 - frame.image.ndim :, 3 - frame.image.ndim :]
        step = solver(fixed or frame, frame, np.linalg.inv(base) @ last)
        if fixed is None:
            fixed = None if frame.pyramid.blank else frame
            step = replace(step, reliable=True, reason="") if fixed else step
        elif step.reliable:
            last = base @ motions.embed(step.matrix)
            if chained:
                fixed, base = frame, last
        found.append(replace(step, matrix=last[own]))
    return found


def _mean(clip: Image, found: list[Registration], placed: np.ndarray, progress: Progress) -> Image:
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
    return Image(np.divide(total, counts, out=np.full(shape, np.nan), where=counts > 0))
