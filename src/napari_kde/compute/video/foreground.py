"""Foreground detection in video."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from ..engine.arrays import Array
from ..engine.execute import assemble_blocks
from ..engine.image import ImageArray, read_frames
from ..engine.operation import image_operation, operation
from ..engine.options import AUTO, Option, Options
from ..engine.progress import Progress, cancel_only
from ..engine.tasks import BlockTask, Crop, Shared
from .background_model import BackgroundModel, model_bytes
from .frame import Frame
from .mask import foreground_mask
from .shadows import has_colored_objects

Output: TypeAlias = Literal["mask", "background", "subtracted", "probability"]

OutputOption: TypeAlias = Annotated[Output, Option("Which of the four images to make.")]

MAX_MODEL_BYTES = 8 * 2**30
MIN_FRAMES = 3
# A moving window's model is learnt again this many times in the window's length, and not for each
# frame, since learning one costs as much as classifying many frames.
_MODELS_PER_WINDOW = 4

_TimeWindow: TypeAlias = tuple[range, Sequence[int]]
"""Frames that share a background model, and the frames that it is learnt from."""


@dataclass(frozen=True)
class _Classifier:
    """The work on single frames. It holds no pixels, so that dask's tasks can carry it."""

    threshold: float
    tolerance: float
    shadows: bool
    cleaning: int

    def learn(
        self, indices: Sequence[int], progress: Progress, *images: ImageArray
    ) -> BackgroundModel:
        """The model of the frames at `indices`."""
        frames = [Frame.read(image) for image in images]
        return BackgroundModel.learn(indices, frames, images[0].shape, self.tolerance, progress)

    def output(
        self, output: Output, index: int, model: BackgroundModel, image: ImageArray, out: np.ndarray
    ) -> None:
        """Fill one frame of an output, as (channel, z, y, x)."""
        frame = Frame.read(image)
        if output == "mask":
            comparison = model.compare(frame, index, self.shadows, enough=self.threshold)
            out[...] = foreground_mask(comparison, model, self.threshold, self.cleaning)
        elif output == "probability":
            comparison = model.compare(frame, index, self.shadows, enough=1.0)
            out[...] = np.float32(self.threshold) / (self.threshold + comparison.likelihoods)
        elif output == "background":
            out[...] = model.background_of(frame, index).reshape(out.shape)
        else:
            background = model.background_of(frame, index).reshape(out.shape)
            out[...] = image.read((), image.whole) - background


def _assemble_output(
    frames: ImageArray,
    classifier: _Classifier,
    windows: Sequence[_TimeWindow],
    samples: int,
    output: Output,
    progress: Progress,
) -> Array:
    """One output for all frames. Only one window's model is in memory at a time."""
    cancel = None if frames.lazy else cancel_only(progress)
    whole = frames.whole
    tasks = []
    for indices, training in windows:
        sampled = _evenly_spaced(training, samples)
        learn = functools.partial(classifier.learn, sampled, cancel)
        model = Shared(learn, tuple(Crop(frames, (k,), whole) for k in sampled))
        for index in indices:
            function = functools.partial(classifier.output, output, index)
            frame = Crop(frames, (index,), whole)
            tasks.append(BlockTask((index,), whole, function, (model, frame)))
    if output in ("mask", "probability"):
        template = frames.without_channels().template(bool if output == "mask" else np.float32)
    else:
        template = frames.template(frames.dtype)
    return assemble_blocks(template, tasks, progress, lazy=frames.lazy)


@dataclass(frozen=True, eq=False, repr=False)
class Foreground:
    """What moves in a clip. `mask` is true at foreground pixels.

    The other outputs are computed when first asked for. Each has the frames' axes, without channels
    for `mask` and `probability`, and is lazy if the frames are.
    """

    mask: Array
    _assemble: Callable[[Output, Progress], Array]

    @functools.cached_property
    def background(self) -> Array:
        """The scene without its objects, under each frame's own illumination."""
        return self.output("background")

    @functools.cached_property
    def subtracted(self) -> Array:
        """The frames minus their background."""
        return self.output("subtracted")

    @functools.cached_property
    def probability(self) -> Array:
        """The probability of foreground, before cleaning. It is 0.5 at `threshold`."""
        return self.output("probability")

    @operation
    def output(self, output: OutputOption, progress: Progress = None) -> Array:
        """One of the four outputs by name, with progress."""
        return self.mask if output == "mask" else self._assemble(output, progress)


def _evenly_spaced(indices: Sequence[int], count: int) -> list[int]:
    """Up to `count` of the indices, from the first to the last."""
    chosen = np.linspace(0, len(indices) - 1, min(count, len(indices))).round().astype(int)
    return [indices[k] for k in chosen]


def _time_windows(count: int, window: int | None, training: Any) -> list[_TimeWindow]:
    """The windows of a clip of `count` frames."""
    frames = range(count)
    if training is not None:
        if window is not None:
            raise ValueError("Give either window or training, not both.")
        chosen = np.unique(training)
        if (
            chosen.dtype.kind not in "iu"
            or len(chosen) < MIN_FRAMES
            or chosen[0] < 0
            or chosen[-1] >= count
        ):
            raise ValueError(
                f"training must hold {MIN_FRAMES} or more frame numbers from 0 to {count - 1}."
            )
        return [(frames, chosen.tolist())]
    if window is None or window >= count:
        return [(frames, frames)]
    step = max(window // _MODELS_PER_WINDOW, 1)
    windows: list[_TimeWindow] = []
    for start in frames[::step]:
        first = min(max(start + (step - window) // 2, 0), count - window)
        windows.append((frames[start : start + step], frames[first : first + window]))
    return windows


def _resolve_defaults(frames: ImageArray, options: Options, progress: Progress) -> Options:
    resolved: Options = {}
    if options["shadows"] is None:
        resolved["shadows"] = has_colored_objects(frames)
    if options["window"] is None and options["training"] is None:
        resolved["window"] = max(frames.stack_shape[0], MIN_FRAMES)
    return resolved


def _warm_up() -> None:
    frames = np.random.default_rng(0).integers(0, 4, (4, 8, 8, 3), np.uint8)
    detect_foreground(frames, channel_axis=-1)
    detect_foreground(frames[..., 0].astype(np.uint16))


@image_operation(read_frames, resolve=_resolve_defaults, warm_up=_warm_up)
def detect_foreground(
    frames: ImageArray,
    *,
    tolerance: Annotated[
        float,
        Option(
            "Scales each pixel's bandwidth. Lower finds fainter objects, and more noise.",
            slider=True,
            above=0,
        ),
    ] = 1.0,
    window: Annotated[
        int | None,
        Option(
            "Learn the background from this many frames around each. By default the whole clip.",
            at_least=MIN_FRAMES,
        ),
    ] = None,
    training: Annotated[
        Sequence[int] | None,
        Option("Learn the background from these frames only, and never update it.", advanced=True),
    ] = None,
    shadows: Annotated[
        bool,
        Option(
            "Suppress shadows, so that they count as background. By default on if what moves has "
            "colours of its own.",
            needs="channels",
            advanced=True,
        ),
    ] = AUTO,
    threshold: Annotated[
        float,
        Option(
            "A pixel is foreground if less than about this fraction of its samples match it.",
            above=0,
            at_most=1,
            advanced=True,
        ),
    ] = 0.15,
    samples: Annotated[
        int,
        Option(
            "The number of frames in a background model.",
            at_least=MIN_FRAMES,
            at_most=256,
            advanced=True,
        ),
    ] = 32,
    cleaning: Annotated[
        int,
        Option(
            "Remove faint specks and gaps up to about this radius, fill holes, and drop what only "
            "sways. 0 leaves each pixel's own verdict.",
            at_least=0,
            at_most=50,
            unit="pixels",
            advanced=True,
        ),
    ] = 2,
    progress: Progress = None,
) -> Foreground:
    """Find what moves: the pixels whose value is improbable, given their values in other frames.

    Each pixel has a kernel density of its values. It can have several modes, which allows for
    swaying and flicker. Objects are recognised by their outlines and left out of it, so one that
    rests is still found. Changes of illumination over the whole frame are fitted and removed, and
    the constant border that drift correction leaves counts as missing. Apart from the outputs,
    memory does not grow with the number of frames.

    Returns
    -------
    Foreground
        With `mask`, `background`, `subtracted` and `probability`.

    References
    ----------
    A. Elgammal, D. Harwood and L. Davis (2000). Non-parametric model for background subtraction.
    Computer Vision - ECCV 2000, 751-767. https://doi.org/10.1007/3-540-45053-X_48

    Examples
    --------
    >>> frames = np.zeros((10, 20, 100))
    >>> for k in range(10):
    ...     frames[k, 5:15, 10 * k : 10 * k + 10] = 1
    >>> detect_foreground(frames, cleaning=0).mask.sum(axis=(1, 2))
    array([100, 100, 100, 100, 100, 100, 100, 100, 100, 100])
    """
    count = frames.stack_shape[0]
    if frames.ndim < 2 or count < MIN_FRAMES:
        raise ValueError(
            f"frames has shape {frames.data.shape}; it must hold {MIN_FRAMES} or more 2D or 3D "
            "frames, with time first."
        )
    if shadows and frames.channels < 2:
        raise ValueError("shadows=True needs colour: name the axis of channels with channel_axis.")
    needed = model_bytes(min(samples, count), frames.channels, math.prod(frames.shape))
    if needed > MAX_MODEL_BYTES:
        raise ValueError(
            f"The background model needs {needed / 2**30:.0f} GiB, and the limit is "
            f"{MAX_MODEL_BYTES // 2**30}. Use fewer samples, or crop or downsample the frames."
        )
    windows = _time_windows(count, window, training)
    classifier = _Classifier(float(threshold), float(tolerance), shadows, int(cleaning))
    assemble = functools.partial(_assemble_output, frames, classifier, windows, samples)
    return Foreground(assemble("mask", progress), assemble)
