"""The bounded, repeatable sample from which every automatic option is worked out."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from .arrays import unmasked
from .blocks import region_shape
from .image import ImageArray, Plane, Region

_TILE_COUNT = 36
_TILE_PIXELS = 48 * 48
_VOLUME_TILE_PIXELS = 20**3
# Constant tiles are skipped, so that a small specimen on a blank field is still found.
_MAX_TILES_TRIED = 576
# The border is sampled in square patches of this side, at up to this many places along each axis.
_BORDER_PATCH = 8
_BORDER_PLACES = 5
# No more than this many pixels of a frame are read.
_FRAME_PIXELS = 640**2


def sample_tiles(images: Sequence[ImageArray], count: int | None = None) -> list[np.ndarray]:
    """For each image, the same tiles as (tile, channel, z, y, x), with NaN at missing pixels.

    The tiles are spread evenly over the first image and its planes, whatever its chunks. A small
    image is covered almost whole. Constant tiles are left out, unless there are no others. A single
    image keeps its sample, so do not write to it.
    """
    _, *tiles = _sample(images, count) if len(images) > 1 else _kept_sample(images[0], count)
    return tiles


def tile_origins(image: ImageArray) -> np.ndarray:
    """The (z, y, x) of the first pixel of each tile of `sample_tiles`."""
    origins, _ = _kept_sample(image, None)
    return origins


def sample_windows(image: ImageArray, pixels: int) -> Iterator[tuple[Plane, Region]]:
    """The places of parts with about this many pixels. Any first few are spread evenly."""
    return _tile_places(image, _tile_sides(image.shape, pixels))


def sample_over_time(frames: ImageArray, count: int, pixels: int) -> np.ndarray:
    """The same pixels of evenly spaced frames, as (frame, channel, z, y, x), NaN where missing.

    They lie on a grid over one central part, and there are at most about `pixels` in each frame.
    """
    _, window = next(sample_windows(frames, _FRAME_PIXELS))
    step = math.ceil(math.sqrt(math.prod(region_shape(window)) / pixels))
    z, y, x = window
    region = (z, slice(y.start, y.stop, step), slice(x.start, x.stop, step))
    times = np.unique(np.linspace(0, frames.stack_shape[0] - 1, count, dtype=int)).tolist()
    return np.stack(_read_tiles(frames, [((time,), region) for time in times]))


def typical_value(tiles: np.ndarray) -> np.ndarray:
    """For each channel of a sample, a median value that really occurs."""
    medians = []
    for channel in np.moveaxis(tiles, 1, 0):
        values = channel[~np.isnan(channel)]
        # Runs of one value count once, so that constant padding does not outvote the data.
        changes = values[1:][values[1:] != values[:-1]]
        if changes.size:
            values = changes
        middle = values.size // 2
        medians.append(np.partition(values, middle)[middle] if values.size else 0.0)
    return np.array(medians, float)


def robust_range(tiles: np.ndarray) -> np.ndarray:
    """For each channel, the width of a range that holds 99% of the values. It is never 0."""
    widths = []
    for channel in np.moveaxis(tiles, 1, 0):
        values = channel[~np.isnan(channel)]
        quantiles = np.quantile(values if values.size else 0, [0, 0.005, 0.995, 1])
        minimum, low, high, maximum = quantiles
        widths.append(high - low or maximum - minimum or 1.0)
    return np.array(widths)


def white_level(tiles: np.ndarray) -> float:
    """The brightest value of any channel, apart from hot pixels."""
    positive = tiles[tiles > 0]
    return float(np.quantile(positive, 0.9999, method="nearest")) if positive.size else 1.0


def background_value(image: ImageArray) -> np.ndarray:
    """For each channel, the median along the border of the middle plane: air, glass or dark."""
    depth, height, width = image.shape
    plane = tuple(length // 2 for length in image.stack_shape)
    z = slice(depth // 2, depth // 2 + 1)
    rows, columns = (
        np.linspace(0, max(length - _BORDER_PATCH, 0), _BORDER_PLACES, dtype=int).tolist()
        for length in (height, width)
    )
    places = [
        (plane, (z, slice(y, y + _BORDER_PATCH), slice(x, x + _BORDER_PATCH)))
        for y, x in itertools.product(rows, columns)
        if y in (rows[0], rows[-1]) or x in (columns[0], columns[-1])
    ]
    values = np.stack(_read_tiles(image, places), axis=1).reshape(image.channels, -1)
    valid = values[:, ~np.isnan(values[0])]
    if not valid.size:
        return np.zeros(image.channels)
    return np.quantile(valid, 0.5, axis=1, method="lower")


def _kept_sample(image: ImageArray, count: int | None) -> list[np.ndarray]:
    if ("tiles", count) not in image.cache:
        image.cache["tiles", count] = _sample([image], count)
    return image.cache["tiles", count]


def _sample(images: Sequence[ImageArray], count: int | None) -> list[np.ndarray]:
    """The tiles' origins, and then the tiles of each image."""
    shape = images[0].shape
    tile_pixels = _VOLUME_TILE_PIXELS if min(shape) > 1 else _TILE_PIXELS
    count = count or max(1, _TILE_COUNT * _TILE_PIXELS // tile_pixels)
    places = _tile_places(images[0], _tile_sides(shape, tile_pixels))
    varied: list[Sequence[np.ndarray]] = []
    constant: dict[bytes, Sequence[np.ndarray]] = {}  # one tile for each value
    while batch := list(itertools.islice(places, count - len(varied))):
        origins = [np.array([part.start for part in region]) for _, region in batch]
        read = [_read_tiles(image, batch) for image in images]
        for origin, *tiles in zip(origins, *read, strict=True):
            lowest = np.fmin.reduce(tiles[0], axis=(1, 2, 3))
            if np.any(lowest < np.fmax.reduce(tiles[0], axis=(1, 2, 3))):
                varied.append([origin, *tiles])
            elif len(constant) < count:
                constant.setdefault(lowest.tobytes(), [origin, *tiles])
    return [np.stack(column) for column in zip(*(varied or constant.values()), strict=True)]


def _tile_sides(shape: Sequence[int], pixels: int) -> list[int]:
    """A tile as near a cube as the shape allows, whose sides nearly divide the shape."""
    sides = list(shape)
    remaining = float(pixels)
    for rank, axis in enumerate(np.argsort(shape, kind="stable")):
        ideal = remaining ** (1 / (3 - rank))
        sides[axis] = shape[axis] // math.ceil(shape[axis] / round(ideal))
        remaining /= min(shape[axis], ideal)
    return sides


def _tile_places(image: ImageArray, sides: Sequence[int]) -> Iterator[tuple[Plane, Region]]:
    """The cells of a grid, in a low-discrepancy order: any first few are evenly spread."""
    grid = np.array([*image.stack_shape, *np.floor_divide(image.shape, sides)])
    # The additive recurrence whose steps are the powers of the generalised golden ratio.
    dimensions = max(int(np.sum(grid > 1)), 1)
    golden_ratio = 2.0
    for _ in range(20):
        golden_ratio = (1 + golden_ratio) ** (1 / (dimensions + 1))
    steps = golden_ratio ** -np.cumsum(grid > 1).astype(float)
    seen: set[tuple[int, ...]] = set()
    for k in range(8 * min(_MAX_TILES_TRIED, math.prod(grid.tolist()))):
        cell = tuple(((0.5 + k * steps) % 1 * grid).astype(int).tolist())
        if cell not in seen and len(seen) < _MAX_TILES_TRIED:
            seen.add(cell)
            z, y, x = (slice(i * n, (i + 1) * n) for i, n in zip(cell[-3:], sides, strict=True))
            yield cell[:-3], (z, y, x)


def _read_tiles(image: ImageArray, places: Sequence[tuple[Plane, Region]]) -> list[np.ndarray]:
    arrays = [image.data] if image.mask is None else [image.data, image.mask]
    views = [[image.view(array, *place) for array in arrays] for place in places]
    if image.lazy:
        from dask.base import compute

        (views,) = compute(views)  # together, so that each chunk is read once
    tiles = []
    for view, *mask in views:
        values = unmasked(view).astype(float, order="C")
        valid = np.isfinite(values).all(axis=0)
        if mask:
            valid = valid & mask[0]
        tiles.append(np.where(valid, values, np.nan))
    return tiles
