"""Bins: their automatic number and range, and the map from values to them."""

import math
from dataclasses import dataclass

import numpy as np

from ..engine import sampling
from ..engine.blocks import Block, Tiling
from ..engine.execute import reduce_blocks
from ..engine.image import ImageArray, brightness
from ..engine.progress import Progress

MAX_BINS = 1024
# Up to this size, every few pixels of an image are sampled. Beyond it, a few tiles are.
_THINNED = 2**24
_SAMPLED = 8000
# Values far beyond the rest are left out while they are no more than a few, or this share.
_FEW, _RARE = 3, 1e-4


@dataclass(frozen=True)
class Bins:
    """Equal bins. As in NumPy, each holds its lower edge, and the last its upper edge too."""

    count: int
    low: float
    high: float

    @property
    def edges(self) -> np.ndarray:
        return np.linspace(self.low, self.high, self.count + 1)

    @property
    def width(self) -> float:
        return (self.high - self.low) / self.count

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """The brightness of (channel, z, y, x) values, in bins. NaN where it is missing."""
        with np.errstate(invalid="ignore", over="ignore"):
            placed = np.subtract(brightness(values), self.low, dtype=float)
            placed *= self.count
            placed /= self.high - self.low
        if not 0 <= placed.min() <= placed.max() < self.count:
            placed[np.isinf(placed)] = np.nan
            placed[np.abs(placed - self.count) < 1e-11] = self.count - 1e-11
            np.clip(placed, -1e50, 1e50, out=placed)
        return placed


@dataclass(frozen=True)
class ValueSample:
    """What a sample says of an image's values."""

    sorted: np.ndarray
    step: float  # between the values that can occur, as for integers; 0 if any can

    @classmethod
    def of(cls, image: ImageArray) -> "ValueSample":
        if image.size > _THINNED:
            values = brightness(sampling.sample_tiles([image])[0], axis=1)
        else:
            axes = sum(n > 1 for n in (*image.stack_shape, *image.shape))
            every = slice(None, None, int((image.size / _SAMPLED) ** (1 / max(axes, 1))) | 1)
            thin = image.cropped([every] * len(image.stack_axes), (every, every, every)).loaded()
            with np.errstate(invalid="ignore"):
                values = brightness(thin.to_kernel_axes(thin.data.astype(float)), axis=-4)
            values = (
                values if thin.mask is None else values[thin.to_kernel_axes(thin.mask).squeeze(-4)]
            )
        values = np.sort(values[np.isfinite(values)])
        if not values.size:
            values = np.zeros(1)
        return cls(values, _step(values))

    def quantiles(self, *shares: float) -> list[float]:
        return self.sorted[np.round(np.multiply(shares, len(self.sorted) - 1)).astype(int)].tolist()


def _step(values: np.ndarray) -> float:
    gaps = np.diff(values)
    gaps = gaps[gaps > 0]
    gaps = gaps[1:-1] if len(gaps) > 4 else gaps  # without a hot pixel or a dead one
    if not gaps.size:
        return 0.0
    if np.all(gaps == np.round(gaps)) and gaps.max() < 2**53:
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    steps = np.round(gaps / gaps.min())
    step = gaps.sum() / steps.sum()
    return float(step) if steps.sum() < 2**16 and np.abs(gaps / step - steps).max() < 0.05 else 0.0


def resolve_bins(
    image: ImageArray,
    count: int | None,
    span: tuple[float, float] | None,
    most: int,
    progress: Progress,
) -> Bins:
    """Fill in the number of bins, aiming at `most`, or their range.

    Where values are a whole number of steps apart, so are the edges, which never fall on a value.
    Otherwise some bins would hold one more possible value than others, and stand out like a comb.
    """
    if count and span:
        return Bins(count, *span)
    values = ValueSample.of(image)
    step = values.step
    if span:
        levels = round((span[1] - span[0]) / step) if step else most
        divisors = [k for k in range(min(levels, most) // 4 + 1, most + 1) if levels % k == 0]
        return Bins(max(divisors, default=most), *span)
    low, high = _extremes(image, values, progress)
    if low == high:
        half = max(0.5, abs(low) * 1e-6)
        return Bins(count or 1, low - half, low + half)
    if values.sorted[0] == values.sorted[-1] and high - low > 1 and (high - low) % 1 == 0:
        step = 1.0  # the sample saw only the background of a sparse image of counts
    if not step:
        return Bins(count or most, low, high)
    levels = math.ceil((high - low) / step - 0.01) + 1
    count = count or math.ceil(levels / math.ceil(levels / most))
    width = step * math.ceil(levels / count) if count <= levels else step / (count // levels)
    low -= min(step, width) / 2
    return Bins(count, low, low + count * width)


def _extremes(image: ImageArray, values: ValueSample, progress: Progress) -> tuple[float, float]:
    """The least and greatest values, but for a few far beyond all the others."""
    low, high = values.quantiles(0.001, 0.999)
    if 20 < len(values.sorted) < 1000:
        low, high = values.sorted[1], values.sorted[-2]
    reach = high - low or np.inf

    def within(found: np.ndarray) -> tuple[float, float, int]:
        """The extremes within reach, and how many values are beyond it."""
        least, most = float(found.min()), float(found.max())
        if low - reach < least and most < high + reach:
            return least, most, 0
        near = found[(low - reach < found) & (found < high + reach)]
        beyond = int(np.isfinite(found).sum()) - near.size
        return (
            (float(near.min()), float(near.max()), beyond)
            if near.size
            else (np.inf, -np.inf, beyond)
        )

    def work(block: Block, found: np.ndarray) -> tuple[float, float, int]:
        with np.errstate(invalid="ignore"):
            return within(brightness(found))

    def add(a: tuple[float, float, int], b: tuple[float, float, int]) -> tuple[float, float, int]:
        return min(a[0], b[0]), max(a[1], b[1]), a[2] + b[2]

    while True:
        least, most, beyond = reduce_blocks(work, Tiling(2**22), [image], progress, add)
        if beyond <= max(_FEW, _RARE * image.size):
            return (least, most) if least <= most else (0.0, 0.0)
        reach *= 8


def checked_range(span: object) -> tuple[float, float] | None:
    """A (low, high) pair as floats."""
    if span is None:
        return None
    pair = np.asarray(span, float)
    if pair.shape != (2,) or not np.isfinite(pair).all() or pair[0] >= pair[1]:
        raise ValueError(f"range must be two finite numbers, the lower first, not {span!r}.")
    return float(pair[0]), float(pair[1])
