"""Foreground detection in video."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from ..common import noise
from ..engine import sampling
from ..engine.arrays import Array
from ..engine.execute import assemble_blocks
from ..engine.image import ImageArray, read_frames
from ..engine.operation import image_operation, operation
from ..engine.options import AUTO, Option, Options
from ..engine.padding import channel_offsets
from ..engine.progress import Progress
from ..engine.tasks import BlockTask, Crop, Shared
from .background_model import BackgroundModel, flatten_frame
from .illumination import fit_illumination, suppress_shadows
from .morphology import clean_mask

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

    origin: np.ndarray  # for `flatten_frame`, as columns with a row for each channel
    scale: np.ndarray
    threshold: float
    tolerance: float
    shadows: bool
    cleaning: int

    def learn(self, indices: Sequence[int], *frames: ImageArray) -> BackgroundModel:
        """The model of the frames at `indices`. In `frames`, an adjacent frame follows each."""
        flat = (
            flatten_frame(each.read((), each.whole), self.origin, self.scale) for each in frames
        )
        return BackgroundModel.learn(indices, zip(flat, flat, strict=True), self.tolerance)

    def output(
        self, output: Output, index: int, model: BackgroundModel, frame: ImageArray
    ) -> np.ndarray:
        """One frame of an output, as (channel, z, y, x)."""
        values = frame.read((), frame.whole)
        flat = flatten_frame(values, self.origin, self.scale)
        gain, offset = fit_illumination(flat, model.background)

        def unflatten(array: np.ndarray) -> np.ndarray:
            return array[..., : frame.size].reshape(-1, *frame.shape)

        if output in ("background", "subtracted"):
            background = unflatten((model.background * gain + offset) * self.scale + self.origin)
            return background if output == "background" else values - background
        flat -= offset
        flat /= gain
        likelihood = model.likelihood(flat, index, self.threshold if output == "mask" else np.inf)
        if self.shadows:
            black = ((-self.origin / self.scale - offset) / gain).astype(np.float32)
            suppress_shadows(
                likelihood,
                flat,
                model.background,
                channel_offsets(flat),
                model.bandwidths,
                black,
                channel_offsets(black),
            )
        likelihood = unflatten(likelihood)
        if output == "probability":
            return np.float32(self.threshold) / (self.threshold + likelihood)
        return clean_mask(likelihood[0] < self.threshold, self.cleaning) & ~np.isnan(likelihood)


def _assemble_output(
    frames: ImageArray,
    classifier: _Classifier,
    windows: Sequence[_TimeWindow],
    samples: int,
    output: Output,
    progress: Progress,
) -> Array:
    """One output for all frames. Only one window's model is in memory at a time."""
    tasks = []
    for indices, training in windows:
        pairs = _sample_pairs(training, samples)
        learn = functools.partial(classifier.learn, [first for first, _ in pairs])
        model = Shared(
            learn, tuple(Crop(frames, (k,), frames.whole) for pair in pairs for k in pair)
        )
        for index in indices:
            function = functools.partial(classifier.output, output, index)
            frame = Crop(frames, (index,), frames.whole)
            tasks.append(BlockTask((index,), frames.whole, function, (model, frame)))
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
        """The median of the sampled frames, under each frame's own illumination."""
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


def _sample_pairs(indices: Sequence[int], count: int) -> list[tuple[int, int]]:
    """Up to `count` evenly spaced frames, each with the next one, or at the end the one before."""
    last = len(indices) - 1
    chosen = np.linspace(0, last, min(count, len(indices))).round().astype(int)
    return [(indices[k], indices[k + 1 if k < last else k - 1]) for k in chosen]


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
        resolved["shadows"] = frames.channels == 3
    if options["window"] is None and options["training"] is None:
        resolved["window"] = max(frames.stack_shape[0], MIN_FRAMES)
    return resolved


def _warm_up() -> None:
    frames = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    detect_foreground(frames[..., 0])
    detect_foreground(frames, channel_axis=-1)


@image_operation(read_frames, resolve=_resolve_defaults, warm_up=_warm_up)
def detect_foreground(
    frames: ImageArray,
    *,
    tolerance: Annotated[
        float,
        Option(
            "Scales each pixel's bandwidth. Lower finds fainter objects, and more noise.", above=0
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
            "Suppress shadows, so that they count as background. By default on for three channels.",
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
            "Remove specks and gaps up to about this radius, and fill holes. 0 turns this off.",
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
    swaying and flicker. Changes of illumination over the whole frame are fitted and removed. Apart
    from the outputs, memory does not grow with the number of frames.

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
    needed = 4 * min(samples, count) * (frames.channels + 1) * math.prod(frames.shape)
    if needed > MAX_MODEL_BYTES:
        raise ValueError(
            f"The background model needs {needed / 2**30:.0f} GiB, and the limit is "
            f"{MAX_MODEL_BYTES // 2**30}. Use fewer samples, or crop or downsample the frames."
        )
    windows = _time_windows(count, window, training)

    (tiles,) = sampling.sample_tiles([frames])
    # Scale the channels to equal noise, and so that the widest of their ranges is about 1.
    level = noise.noise_of(frames).level
    scale = (level * np.max(sampling.robust_range(tiles) / level)).astype(frames.dtype)
    origin = sampling.typical_value(tiles).astype(frames.dtype)
    classifier = _Classifier(
        origin[:, None], scale[:, None], threshold, tolerance, shadows, cleaning
    )
    assemble = functools.partial(_assemble_output, frames, classifier, windows, samples)
    return Foreground(assemble("mask", progress), assemble)
