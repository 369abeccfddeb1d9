"""The background model: a kernel density of each pixel's values, from a sample of frames."""

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine import simd
from ..engine.image import Triple
from ..engine.padding import round_up_to_vectors
from ..engine.progress import Progress
from ..engine.threads import parallel_map
from .calibration import Calibration
from .displacement import with_margin
from .frame import Frame, flat_length
from .illumination import Illumination
from .medians import map_pixel_blocks, pixel_medians
from .morphology import vote
from .outlines import BACKGROUND, GHOST, OBJECT, RESTLESS, classify_regions
from .pixel_density import Background, LitFrame, compare_with_samples, transpose_tiles

# What is seen only once may be chance. A ghost must show in this many samples, and a pixel is
# restless if it was so on this many separate occasions.
_MIN_REPEATS = 2
# Ghosts are first looked for in about this many samples, and then in regions joined by this radius.
_FIRST_LOOK_SAMPLES = 16
_JOINING_RADIUS = 2
# A pixel is also restless if its bandwidth had to be cut by more than this factor.
_MAX_NARROWING = 1.5
# The background is calm where less than this fraction of the pixels within this radius is restless.
_MAX_RESTLESS = 0.02
_CALM_RADIUS = 7
# In white noise, near pixels agree in sign at most this many times as often as they disagree.
_MAX_AGREEMENT = 1.5


class Comparison(NamedTuple):
    """A frame beside a model. The maps are (z, y, x), with NaN at missing pixels."""

    frame: LitFrame
    squared_distances: np.ndarray  # from the background image, in bandwidths
    likelihoods: np.ndarray  # of being background, from 0 to 1


@dataclass(frozen=True)
class BackgroundModel:
    """Samples of each pixel's background, all in the same units and under one illumination."""

    indices: Sequence[int]  # of the frame that each sample comes from
    calibration: Calibration
    tiles: np.ndarray  # the samples after `transpose_tiles`: NaN where missing, or under an object
    background: Background
    surroundings: np.ndarray  # the background image, `with_margin`
    calm: np.ndarray  # (z, y, x): true where the background around a pixel is not restless
    has_white_noise: bool

    @classmethod
    def learn(
        cls,
        indices: Sequence[int],
        frames: Sequence[Frame],
        shape: Triple,
        tolerance: float,
        progress: Progress = None,
    ) -> "BackgroundModel":
        """From frames in order of time."""
        calibration = Calibration.fit(frames)
        tiles = _empty_tiles(len(frames), len(calibration.saturation), math.prod(shape))
        samples = tiles[: len(frames)]
        units = [each.removed_from(calibration.units) for each in calibration.illuminations]
        numbers = range(len(frames))

        def read(k: int) -> LitFrame:
            return LitFrame(frames[k].flat(units[k], samples[k]), calibration.illuminations[k].gain)

        def unsaturate(k: int) -> None:
            calibration.unsaturate(samples[k], units[k], background.image)

        def remove_objects(k: int) -> None:
            is_object = kinds[k].ravel() == OBJECT
            np.copyto(samples[k, :, : is_object.size], np.nan, where=is_object)

        def median_background() -> Background:
            medians = pixel_medians(samples, progress)
            return Background.of(*medians, calibration.floors, tolerance)

        lit_frames = parallel_map(read, numbers, progress)
        background = median_background()
        parallel_map(unsaturate, numbers, progress)
        kinds = _classify_without_ghosts(samples, lit_frames, background, shape, progress)
        parallel_map(remove_objects, numbers, progress)
        first_image = background.image
        background = median_background()
        # A gap within an object that never leaves has no samples now.
        np.copyto(background.image, first_image, where=np.isnan(background.image))
        is_white = _is_white(samples[len(samples) // 2, 0] - background.image[0])

        transpose = functools.partial(transpose_tiles, tiles, tuple(range(simd.WIDTH)))
        map_pixel_blocks(transpose, tiles.shape[2], progress)
        surroundings = with_margin(background.image, shape)
        calm = _calm_pixels(kinds, background)
        return cls(indices, calibration, tiles, background, surroundings, calm, is_white)

    def background_of(self, frame: Frame, index: int) -> np.ndarray:
        """The background image, as (channel, pixel), in a frame's own units and illumination."""
        origin, scale = self._illumination_of(frame, index).removed_from(self.calibration.units)
        image = self.background.image[:, : len(frame.pixels)]
        image = image * scale[:, None].astype(frame.float_type)
        image += origin[:, None].astype(frame.float_type)
        if frame.ignored is not None:
            image[:, frame.ignored] = frame.pixels[frame.ignored].T
        return image

    def compare(self, frame: Frame, index: int, shadows: bool, enough: float) -> Comparison:
        """The frame with this index beside the model, which leaves out its own sample.

        A likelihood above `enough` is only a lower bound.
        """
        illumination = self._illumination_of(frame, index)
        units = illumination.removed_from(self.calibration.units)
        lit = LitFrame(frame.flat(units), illumination.gain)
        self.calibration.unsaturate(lit.values, units, self.background.image)
        black = units.convert(0.0 if shadows else np.nan)
        left_out = self.indices.index(index) if index in self.indices else -1
        flat = compare_with_samples(lit, self.background, black, self.tiles, left_out, enough)
        maps = (each[: self.calm.size].reshape(self.calm.shape) for each in flat)
        return Comparison(lit, *maps)

    def _illumination_of(self, frame: Frame, index: int) -> Illumination:
        latest = max(bisect.bisect_right(self.indices, index) - 1, 0)
        return self.calibration.illumination_of(frame, latest)


def model_bytes(samples: int, channels: int, pixels: int) -> int:
    """About how much memory it takes to learn a model: for the samples, and for maps of them."""
    return 4 * (round_up_to_vectors(samples) * channels + samples) * pixels


def _empty_tiles(count: int, channels: int, pixels: int) -> np.ndarray:
    """Room for flat frames that starts on a cache line, with missing ones to fill whole vectors."""
    shape = (round_up_to_vectors(count), channels, flat_length(pixels))
    spare = np.empty(math.prod(shape) + simd.WIDTH, np.float32)
    start = -spare.ctypes.data // spare.itemsize % simd.WIDTH
    tiles = spare[start : start + math.prod(shape)].reshape(shape)
    tiles[count:] = np.nan
    return tiles


def _classify_without_ghosts(
    samples: np.ndarray,
    frames: Sequence[LitFrame],
    background: Background,
    shape: Triple,
    progress: Progress,
) -> np.ndarray:
    """Remove the ghosts from the background image, and give the kinds of the samples' regions.

    A crawling object nearly touches its own ghost, so at first regions are kept apart. Then they
    are joined, since the many edges of a region in fragments hide its outline.
    """
    stride = max(len(frames) // _FIRST_LOOK_SAMPLES, 1)
    kinds = classify_regions(frames[::stride], background, shape, 0, progress)
    _remove_ghosts(background.image, samples[::stride], kinds)
    kinds = classify_regions(frames, background, shape, _JOINING_RADIUS, progress)
    if _remove_ghosts(background.image, samples, kinds):
        kinds = classify_regions(frames, background, shape, _JOINING_RADIUS, progress)
    return kinds


def _remove_ghosts(image: np.ndarray, samples: np.ndarray, kinds: np.ndarray) -> bool:
    """Where the image shows an object, put the median of the samples that show what it hides."""
    ghosts = kinds.reshape(len(kinds), 1, -1) == GHOST
    at = np.flatnonzero(ghosts.sum(axis=0, dtype=np.uint16) >= _MIN_REPEATS)
    if not at.size:
        return False
    at = np.resize(at, round_up_to_vectors(len(at)))
    behind = np.where(ghosts.take(at, axis=2), samples.take(at, axis=2), np.float32("nan"))
    image[:, at], _ = pixel_medians(behind)
    return True


def _is_white(residuals: np.ndarray) -> bool:
    """Whether the noise of pixels that are two apart is independent."""
    products = residuals[2:] * residuals[:-2]
    return bool(np.count_nonzero(products > 0) < _MAX_AGREEMENT * np.count_nonzero(products < 0))


def _calm_pixels(kinds: np.ndarray, background: Background) -> np.ndarray:
    occasions = (kinds[0] == RESTLESS).astype(np.uint8)
    for before, now in itertools.pairwise(kinds):
        occasions += ((before == BACKGROUND) & (now == RESTLESS)).view(np.uint8)
    is_narrowed = background.narrowing[: occasions.size].reshape(occasions.shape) > _MAX_NARROWING
    restless = (occasions >= _MIN_REPEATS) | is_narrowed
    return np.array([~vote(plane, _CALM_RADIUS, _MAX_RESTLESS) for plane in restless])
