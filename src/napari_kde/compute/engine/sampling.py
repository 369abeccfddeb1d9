"""The bounded, repeatable sample from which every automatic option is worked out."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from .image import ImageArray, Region

_TILES = 36
_TILE_PIXELS = 48 * 48
_VOLUME_TILE_PIXELS = 20**3
# Blank tiles are passed over, so that a small specimen on a blank field is still found.
_MOST_TRIED = 576


def sample_tiles(images: Sequence[ImageArray], count: int | None = None) -> list[np.ndarray]:
    """For each image, the same tiles as (tile, channel, z, y, x), with NaN at missing pixels.

    The tiles are spread evenly over the first image and its planes, whatever its chunks. A small
    image is covered almost whole. Tiles of a single value are left out, unless all are such.
    """
    first = images[0]
    budget = _VOLUME_TILE_PIXELS if min(first.shape) > 1 else _TILE_PIXELS
    sides = _sides(first.shape, budget)
    count = count or max(1, _TILES * _TILE_PIXELS // budget)
    places = _places(first, sides)
    varied: list[list[np.ndarray]] = []
    blank: dict[bytes, list[np.ndarray]] = {}  # one tile for each value
    while batch := list(itertools.islice(places, count - len(varied))):
        for found in zip(*(_read(image, batch) for image in images), strict=True):
            if _varies(found[0]):
                varied.append(list(found))
            elif len(blank) < count:
                blank.setdefault(np.fmin.reduce(found[0], axis=(1, 2, 3)).tobytes(), list(found))
    return [np.stack(each) for each in zip(*(varied or blank.values()), strict=True)]


def typical_value(sample: np.ndarray) -> np.ndarray:
    """For each channel of a sample of tiles, a middling value that really occurs."""
    middles = []
    for channel in np.moveaxis(sample, 1, 0):
        values = channel[~np.isnan(channel)]
        changing = values[1:][values[1:] != values[:-1]]  # padding must not outvote the data
        values = changing if changing.size else values if values.size else np.zeros(1)
        middles.append(np.partition(values, values.size // 2)[values.size // 2])
    return np.array(middles, float)


def robust_range(sample: np.ndarray) -> np.ndarray:
    """For each channel, a width that holds nearly all values but no hot pixel. It is never 0."""
    widths = []
    for channel in np.moveaxis(sample, 1, 0):
        values = channel[~np.isnan(channel)]
        least, low, high, most = np.quantile(values if values.size else 0, [0, 0.005, 0.995, 1])
        widths.append(high - low or most - least or 1.0)
    return np.array(widths)


def white_level(sample: np.ndarray) -> float:
    """The brightest value of any channel, but for hot pixels."""
    known = sample[sample > 0]
    return float(np.quantile(known, 0.9999, method="nearest")) if known.size else 1.0


def _sides(shape: Sequence[int], pixels: int) -> list[int]:
    """A tile as near a cube as the shape allows, whose sides nearly divide the shape."""
    sides = list(shape)
    room = float(pixels)
    for rank, axis in enumerate(np.argsort(shape, kind="stable")):
        sides[axis] = shape[axis] // math.ceil(shape[axis] / round(room ** (1 / (3 - rank))))
        room /= min(shape[axis], room ** (1 / (3 - rank)))
    return sides


def _places(image: ImageArray, sides: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Region]]:
    """Tiles of a grid, in an order of which every beginning is evenly spread."""
    grid = np.array([*image.stack_shape, *np.floor_divide(image.shape, sides)])
    # The additive sequence whose steps are the powers of the generalised golden ratio.
    golden = 2.0
    for _ in range(20):
        golden = (1 + golden) ** (1 / (max(int(np.sum(grid > 1)), 1) + 1))
    steps = golden ** -np.cumsum(grid > 1).astype(float)
    seen: set[tuple[int, ...]] = set()
    for k in range(8 * min(_MOST_TRIED, math.prod(grid.tolist()))):
        cell = tuple(((0.5 + k * steps) % 1 * grid).astype(int).tolist())
        if cell not in seen and len(seen) < _MOST_TRIED:
            seen.add(cell)
            z, y, x = (slice(i * n, (i + 1) * n) for i, n in zip(cell[-3:], sides, strict=True))
            yield cell[:-3], (z, y, x)


def _read(image: ImageArray, places: Sequence[tuple[tuple[int, ...], Region]]) -> list[np.ndarray]:
    arrays = [image.data] if image.mask is None else [image.data, image.mask]
    pieces = [[image.view(array, *place) for array in arrays] for place in places]
    if image.lazy:
        import dask

        (pieces,) = dask.compute(pieces)  # together, so that a chunk is read once
    found = []
    for values, *mask in pieces:
        counts = np.isfinite(values).all(axis=0)
        found.append(np.where(counts & mask[0] if mask else counts, values.astype(float), np.nan))
    return found


def _varies(tile: np.ndarray) -> bool:
    values = tile.reshape(len(tile), -1)
    return bool(np.any(np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)))
