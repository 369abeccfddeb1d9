"""The noise model that every automatic option uses."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import sampling
from ..engine.image import ImageArray, Triple
from ..engine.operation import image_operation
from .noise_fitting import Patches, fit_banding, fit_noise
from .noise_spectrum import PATCH, WHITE

# Noise below this fraction of the image's range is only rounding.
_NOISELESS = 1e-5
# What stands in for the noise of an image that has none, as a fraction of its range.
_STAND_IN = 0.01
# Values this many ranges from the median are left out, as hot pixels.
_MAX_VALUE = 10
# Banding this many times as strong as the other noise is a pattern in the specimen.
_MAX_BANDING = 3
# The highest value is saturation if it is this many times as frequent as the next, and if that is
# within this fraction of the range. A wider gap is the step between a few photons.
_PILE_UP = 4
_MAX_SATURATION_GAP = 0.05
# Correlated noise is compared with white noise by what each leaves in a square of this side.
_COMPARED_SIDE = 4
# A stack axis of up to this length may be channels, as in multiplexed imaging. Their noise differs
# if, among this many of them, one's does by this factor.
_MAX_DETECTORS = 100
_DETECTORS_TRIED = 8
_MAX_SIGMA_RATIO = 1.15
# A description lists at most this many channels.
_MAX_LISTED = 4
# Less correlation than this between channels comes from the detail that they share.
_MIN_CHANNEL_CORRELATION = 0.3


@dataclass(frozen=True, eq=False)
class ChannelNoise:
    """The noise of one channel. All but `autocorrelation` is in the image's units."""

    sigma: float  # the standard deviation at `brightness`; 0 if there is no noise
    brightness: float  # where the variance is the image's mean variance
    gain: float  # the growth of variance with brightness: for photon noise, one photon's value
    min_sigma: float  # the standard deviation does not fall below this
    autocorrelation: np.ndarray  # within a plane, at lags of -7 to 7 along each axis
    banding: tuple[float, float]  # the standard deviations of the offsets of rows and of columns
    value_range: float  # of the channel, apart from outliers

    @property
    def white(self) -> bool:
        """Whether the noise of each pixel is independent of its neighbours'."""
        return np.count_nonzero(self.autocorrelation) == 1

    def sigma_at(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation at each of these noise-free values."""
        variance = self.sigma**2 + self.gain * (values - self.brightness)
        return np.sqrt(np.maximum(variance, self.min_sigma**2))

    @property
    def traits(self) -> list[str]:
        """In words, how it differs from white noise of one strength."""
        applies = {
            "rising with brightness": self.gain > 0,
            "falling with brightness": self.gain < 0,
            "correlated": not self.white,
            "with row banding": self.banding[0] > 0,
            "with column banding": self.banding[1] > 0,
        }
        return [trait for trait in applies if applies[trait]]


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise of an image. As a string, it is a description in one line."""

    channels: tuple[ChannelNoise, ...]
    channel_correlation: np.ndarray  # (channel, channel), of the noise at one pixel
    axes: Triple  # an order of (z, y, x) whose last two are the plane of `autocorrelation`

    @property
    def noisy(self) -> bool:
        """Whether any channel has noise."""
        return any(channel.sigma for channel in self.channels)

    @property
    def level(self) -> np.ndarray:
        """Each channel's standard deviation, as a unit for bandwidths.

        It is never 0: a small fraction of the range stands in where there is no noise. It moves in
        steps of a quarter octave, so that a few changed pixels leave it as it was.
        """
        ranges = np.array([channel.value_range for channel in self.channels])
        sigmas = np.array([math.hypot(each.sigma, *each.banding) for each in self.channels])
        fractions = np.where(sigmas > 0, sigmas / ranges, _STAND_IN)
        return ranges * 2 ** (np.round(4 * np.log2(fractions)) / 4)

    def level_after(self, taps: Sequence[np.ndarray]) -> np.ndarray:
        """`level` after a separable filter with these taps along z, y and x."""
        ordered = [taps[axis] for axis in self.axes]
        kept = [filtered_variance(channel.autocorrelation, ordered) for channel in self.channels]
        return self.level * np.sqrt(kept)

    @property
    def white_equivalent(self) -> np.ndarray:
        """The `level` of the white noise that would disturb small objects as much."""
        box = np.full(_COMPARED_SIDE, 1 / _COMPARED_SIDE)
        return _COMPARED_SIDE * self.level_after([np.ones(1), box, box])

    def __str__(self) -> str:
        if not self.noisy:
            return "no noise"
        sigmas = [channel.sigma for channel in self.channels]
        listed = ", ".join(f"{sigma:.3g}" for sigma in sigmas)
        if len(sigmas) > _MAX_LISTED:
            listed = f"{min(sigmas):.3g} to {max(sigmas):.3g}"
        parts = [f"noise of σ = {listed}"]
        counts = Counter(trait for channel in self.channels for trait in channel.traits)
        for trait, count in counts.items():
            everywhere = count == len(sigmas)
            parts.append(trait if everywhere else f"{trait} in {count} of {len(sigmas)} channels")
        return ", ".join(parts)


def filtered_variance(autocorrelation: np.ndarray, taps: Sequence[np.ndarray]) -> float:
    """The fraction of the noise's variance that a separable filter keeps.

    The taps are across the planes of the autocorrelation, and then along its two axes.
    """
    across, *in_plane = taps
    y, x = (np.correlate(np.pad(row, PATCH - 1), row, "valid") for row in in_plane)
    return float(max(y @ autocorrelation @ x, _NOISELESS) * (across @ across))


@image_operation()
def estimate_noise(image: ImageArray) -> NoiseModel:
    """Measure an image's noise: its variance at each brightness, its correlation, and banding.

    It is measured in the smoothest parts of a bounded, repeatable sample, so that edges and texture
    are not taken for noise. Every automatic option uses the same model.

    Returns
    -------
    NoiseModel
        `.channels` has the figures for each channel, and `print` describes it in a line.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(100, 5, (200, 200))
    >>> round(estimate_noise(image).channels[0].sigma)
    5
    """
    return noise_of(image)


def noise_of(image: ImageArray) -> NoiseModel:
    """The noise of an image's sample. It is measured once for each image."""
    if "noise" not in image.cache:
        image.cache["noise"] = measure(*sampling.sample_tiles([image]))
    return image.cache["noise"]


def noise_by_plane(image: ImageArray) -> np.ndarray:
    """An array of noise models that broadcasts to the stack's shape. Usually it holds just one.

    A stack axis may be channels that nobody has labelled, each with a detector gain of its own. If
    one model does not fit them all, each index of that axis gets its own.
    """
    if "noise by plane" not in image.cache:
        image.cache["noise by plane"] = _noise_by_plane(image)
    return image.cache["noise by plane"]


def _noise_by_plane(image: ImageArray) -> np.ndarray:
    shared = noise_of(image)
    best = np.full([1] * len(image.stack_shape), shared)
    worst_ratio = _MAX_SIGMA_RATIO
    for axis, length in enumerate(image.stack_shape):
        if not 1 < length <= _MAX_DETECTORS:
            continue
        tried = np.linspace(0, length - 1, min(length, _DETECTORS_TRIED), dtype=int).tolist()
        ratio = max(_sigma_ratio(shared, _noise_at(image, axis, index)) for index in tried)
        if ratio > worst_ratio:
            shape = [length if each == axis else 1 for each in range(best.ndim)]
            best = np.array([_noise_at(image, axis, k) for k in range(length)]).reshape(shape)
            worst_ratio = ratio
    return best


def _noise_at(image: ImageArray, axis: int, index: int) -> NoiseModel:
    """The model of the planes at one index of a stack axis."""
    key = ("noise", axis, index)
    if key not in image.cache:
        planes = [slice(None)] * len(image.stack_shape)
        planes[axis] = slice(index, index + 1)
        image.cache[key] = noise_of(image.cropped(planes, image.whole))
    return image.cache[key]


def _sigma_ratio(shared: NoiseModel, own: NoiseModel) -> float:
    """The factor by which the shared model misjudges a plane's noise, in its worst channel."""
    ratios = [1.0]
    for theirs, channel in zip(shared.channels, own.channels, strict=True):
        expected = float(theirs.sigma_at(np.array(channel.brightness)))
        lower, higher = sorted([channel.sigma, expected])
        if higher:
            ratios.append(higher / lower if lower else math.inf)
    return max(ratios)


def measure(tiles: np.ndarray) -> NoiseModel:
    """The noise of tiles that are (tile, channel, z, y, x), with NaN at missing pixels."""
    axes = _plane_axes(tiles.shape[2:])
    by_channel = tiles.transpose(1, 0, *(2 + axis for axis in axes))
    by_channel = by_channel.reshape(len(by_channel), -1, *by_channel.shape[3:])
    offsets = sampling.typical_value(tiles[..., ::3])
    ranges = sampling.robust_range(tiles[..., ::3])
    normalized = (by_channel - offsets[:, None, None, None]) / ranges[:, None, None, None]
    normalized[np.abs(normalized) > _MAX_VALUE] = np.nan
    planes = normalized.astype(np.float32, order="C")
    channels = tuple(map(_measure_channel, planes, offsets.tolist(), ranges.tolist()))
    return NoiseModel(channels, _channel_correlation(planes), axes)


def _plane_axes(shape: Sequence[int]) -> Triple:
    """(z, y, x), unless the image is too thin along y or x and thicker along z."""
    thinnest = int(np.argmin(np.minimum(shape, PATCH)))
    y, x = (axis for axis in range(3) if axis != thinnest)
    return thinnest, y, x


def _measure_channel(planes: np.ndarray, offset: float, unit: float) -> ChannelNoise:
    """The noise of planes that hold `(value - offset) / unit`."""
    noiseless = ChannelNoise(0.0, offset, 0.0, 0.0, WHITE, (0.0, 0.0), unit)
    patches = Patches.of(_without_saturation(planes))
    if patches is None:
        return noiseless
    line, autocorrelation = fit_noise(patches)
    variance = float(line.at(patches.brightness).mean(dtype=float))
    sigma = math.sqrt(variance)
    if sigma < _NOISELESS:
        return noiseless
    brightness = (variance - line.intercept) / line.gain if line.gain else 0.0
    bandings = (fit_banding(planes), fit_banding(planes.swapaxes(1, 2)))
    rows, columns = (each * unit if each < _MAX_BANDING * sigma else 0.0 for each in bandings)
    return ChannelNoise(
        sigma=sigma * unit,
        brightness=offset + brightness * unit,
        gain=line.gain * unit,
        min_sigma=math.sqrt(line.minimum) * unit,
        autocorrelation=autocorrelation,
        banding=(rows, columns),
        value_range=unit,
    )


def _without_saturation(planes: np.ndarray) -> np.ndarray:
    """The planes, with NaN at their maximum if values pile up there. Clipping hides noise."""
    top = np.fmax.reduce(planes, axis=None)
    below = planes.max(where=planes < top, initial=-np.inf)
    saturated = planes == top
    piled_up = np.count_nonzero(saturated) > _PILE_UP * np.count_nonzero(planes == below)
    if piled_up and top - below < _MAX_SATURATION_GAP:
        return np.where(saturated, np.nan, planes)
    return planes


def _channel_correlation(planes: np.ndarray) -> np.ndarray:
    """The correlation between channels of their finest detail, from its signs.

    Signs keep edges and hot pixels from outweighing the noise. For Gaussian noise, the mean product
    of two signs is 2 / π times the arcsine of the correlation.
    """
    if len(planes) == 1:
        return np.ones((1, 1))
    signs = np.nan_to_num(np.sign(np.diff(np.diff(planes, 2, axis=2), 2, axis=3)))
    signs = signs.reshape(len(planes), -1)
    products = np.einsum("ap,bp->ab", signs, signs).astype(float) + np.eye(len(planes))
    norms = np.sqrt(products.diagonal())
    correlation = np.sin(np.pi / 2 * products / np.outer(norms, norms))
    return np.where(np.abs(correlation) < _MIN_CHANNEL_CORRELATION, 0, correlation)
