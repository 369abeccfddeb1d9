"""Foreground detection in video."""

import functools
import math
from collections.abc import Sequence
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
from ..engine.progress import Progress
from ..engine.tasks import BlockTask, Crop, Shared
from .background_model import BackgroundModel, flatten_frame
from .illumination import fit_illumination
from .morphology import clean_mask

Output: TypeAlias = Literal["mask", "background", "subtracted", "probability"]

OutputOption: TypeAlias = Annotated[Output, Option("Which of the four images to make.")]

MAX_MODEL_BYTES = 8 * 2**30


@dataclass(frozen=True)
class _Classifier:
    """All that is the same for every frame."""

    offset: np.ndarray
    unit: np.ndarray
    threshold: float
    tolerance: float
    shadows: bool
    cleaning: int

    def learn(self, frames: Sequence[int], *values: ImageArray) -> BackgroundModel:
        """From each of the frames followed by its neighbour."""
        flat = (flatten_frame(each.read((), each.whole), self.offset, self.unit) for each in values)
        return BackgroundModel.learn(frames, zip(flat, flat, strict=True), self.tolerance)

    def output(
        self, output: Output, index: int, model: BackgroundModel, given: ImageArray
    ) -> np.ndarray:
        """One frame of an output, as (channel, z, y, x)."""
        values = given.read((), given.whole)
        flat = flatten_frame(values, self.offset, self.unit)
        gain, offset = fit_illumination(flat, model.background)

        def shaped(array: np.ndarray) -> np.ndarray:
            return array[..., : values[0].size].reshape(-1, *values.shape[1:])

        if output in ("background", "subtracted"):
            relit = model.background * gain + offset
            background = shaped(relit * self.unit[:, None] + self.offset[:, None])
            return background if output == "background" else values - background
        flat -= offset
        flat /= gain
        likelihood = model.likelihood(flat, index, self.threshold if output == "mask" else np.inf)
        if self.shadows:
            model.suppress_shadows(
                likelihood, flat, ((-self.offset / self.unit)[:, None] - offset) / gain
            )
        if output == "probability":
            return shaped(np.float32(self.threshold) / (self.threshold + likelihood))
        likelihood = shaped(likelihood)
        return clean_mask(likelihood[0] < self.threshold, self.cleaning) & ~np.isnan(likelihood)


@dataclass(frozen=True, eq=False, repr=False)
class Foreground:
    """What moves in a clip. All but `mask` are worked out when first asked for.

    Each has the frames' axes, without channels for `mask` and `probability`, and is lazy if the
    frames are.
    """

    _clip: ImageArray
    _classifier: _Classifier
    _time_windows: list[
        tuple[range, list[tuple[int, int]]]
    ]  # frames, and the pairs they learn from

    @functools.cached_property
    def mask(self) -> Array:
        """True where a pixel is foreground."""
        return self.output("mask")

    @functools.cached_property
    def background(self) -> Array:
        """The median of the samples, under each frame's own lighting."""
        return self.output("background")

    @functools.cached_property
    def subtracted(self) -> Array:
        """The frames less their background."""
        return self.output("subtracted")

    @functools.cached_property
    def probability(self) -> Array:
        """That a pixel is foreground, before cleaning. It is 0.5 at a density of `threshold`."""
        return self.output("probability")

    @operation
    def output(self, output: OutputOption, progress: Progress = None) -> Array:
        """One of the four by name, with progress."""
        clip = self._clip
        like = clip.without_channels() if output in ("mask", "probability") else clip
        dtype = {"mask": bool, "probability": np.float32}.get(output, clip.dtype)
        tasks = []
        for frames, pairs in self._time_windows:
            learn = functools.partial(self._classifier.learn, [first for first, _ in pairs])
            model = Shared(learn, tuple(Crop(clip, (k,), clip.whole) for x in pairs for k in x))
            for index in frames:
                function = functools.partial(self._classifier.output, output, index)
                frame = Crop(clip, (index,), clip.whole)
                tasks.append(BlockTask((index,), clip.whole, function, (model, frame)))
        return assemble_blocks(like.template(dtype), tasks, progress, lazy=clip.lazy)


def _spread_over(frames: Sequence[int], count: int) -> list[tuple[int, int]]:
    """Frames spread evenly through these, each with a neighbour among them."""
    places = np.unique(np.linspace(0, len(frames) - 1, min(count, len(frames))).round().astype(int))
    return [(frames[k], frames[k + 1 if k + 1 < len(frames) else k - 1]) for k in places.tolist()]


def _time_windows(
    count: int, samples: int, window: int | None, training: Any
) -> list[tuple[range, list[tuple[int, int]]]]:
    if training is not None:
        chosen = np.unique(training)
        if window is not None:
            raise ValueError("Give either window or training, not both.")
        if chosen.dtype.kind not in "iu" or len(chosen) < 3 or chosen[0] < 0 or chosen[-1] >= count:
            raise ValueError(f"training must hold 3 or more frame numbers from 0 to {count - 1}.")
        return [(range(count), _spread_over(chosen.tolist(), samples))]
    window = min(window or count, count)
    # The window moves in steps, since a model costs as much to learn as many frames do to judge.
    step = count if window == count else max(window // 4, 1)
    found = []
    for start in range(0, count, step):
        first = min(max(start + (step - window) // 2, 0), count - window)
        found.append(
            (
                range(start, min(start + step, count)),
                _spread_over(range(first, first + window), samples),
            )
        )
    return found


def _resolve_defaults(clip: ImageArray, options: Options, progress: Progress) -> Options:
    chosen: Options = {}
    if options["shadows"] is None:
        chosen["shadows"] = clip.channels == 3
    if options["window"] is None and options["training"] is None:
        chosen["window"] = max(clip.stack_shape[0], 3)
    return chosen


def _warm_up() -> None:
    noise = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    detect_foreground(noise[..., 0])
    detect_foreground(noise, channel_axis=-1)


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
            "Learn from this many frames around each. Automatically the whole clip.", at_least=3
        ),
    ] = None,
    training: Annotated[
        Sequence[int] | None,
        Option("Learn from these frames alone, and then freeze.", advanced=True),
    ] = None,
    shadows: Annotated[
        bool,
        Option(
            "Dimmed background is not foreground. Automatically for three channels.", advanced=True
        ),
    ] = AUTO,
    threshold: Annotated[
        float,
        Option(
            "A value is foreground if less than about this share of the samples are like it.",
            above=0,
            at_most=1,
            advanced=True,
        ),
    ] = 0.15,
    samples: Annotated[
        int, Option("The frames that a model holds.", at_least=3, at_most=256, advanced=True)
    ] = 32,
    cleaning: Annotated[
        int,
        Option(
            "Specks and gaps up to about this radius are removed, and holes filled. 0 leaves them.",
            at_least=0,
            at_most=50,
            unit="pixels",
            advanced=True,
        ),
    ] = 2,
    progress: Progress = None,
) -> Foreground:
    """Find what moves: the pixels whose value is improbable, given their values in other frames.

    A pixel's density can have several modes, which allows for swaying and flicker. Changes of light
    over the whole frame are fitted and removed. Beyond its outputs, memory does not grow with the
    number of frames.

    Returns
    -------
    Foreground
        With `mask`, `background`, `subtracted` and `probability`.

    Examples
    --------
    >>> frames = np.zeros((10, 20, 100))
    >>> for k in range(10):
    ...     frames[k, 5:15, 10 * k : 10 * k + 10] = 1
    >>> detect_foreground(frames, cleaning=0).mask.sum(axis=(1, 2))
    array([100, 100, 100, 100, 100, 100, 100, 100, 100, 100])
    """
    clip = frames
    count = clip.stack_shape[0]
    if clip.ndim < 2 or count < 3:
        raise ValueError(f"frames has shape {clip.data.shape}; it must be 3 or more of (z,) y, x.")
    if shadows and clip.channels < 2:
        raise ValueError("shadows=True needs colour: name the axis of channels with channel_axis.")
    needed = 4 * min(samples, count) * (clip.channels + 1) * math.prod(clip.shape)
    if needed > MAX_MODEL_BYTES:
        raise ValueError(
            f"The model needs {needed / 2**30:.0f} GiB, and the limit is {MOST_BYTES // 2**30}. "
            "Use fewer samples, or crop or downsample the frames."
        )
    (tiles,) = sampling.sample_tiles([clip])
    # Channels count by their noise, and the one with the most to show spans about 1.
    level = noise.measure(tiles).level
    unit = (level * np.max(sampling.robust_range(tiles) / level)).astype(clip.dtype)
    offset = sampling.typical_value(tiles).astype(clip.dtype)
    judge = _Classifier(offset, unit, threshold, tolerance, shadows, cleaning)
    found = Foreground(clip, judge, _time_windows(count, samples, window, training))
    vars(found)["mask"] = found.output("mask", progress)
    return found
