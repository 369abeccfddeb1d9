"""The light that falls on a brightfield slide, estimated from its glass or its tissue."""

from dataclasses import dataclass, replace

import numpy as np

from ..engine import sampling
from ..engine.image import ImageArray, Region, by_channel

# Darker pixels count as this fraction of white, so that black has a finite density of 3.
_MIN_TRANSMISSION = 1e-3
# Glass is sought among square patches of this side, within this fraction of the palest one.
_PATCH_SIDE = 6
_MIN_GLASS_BRIGHTNESS = 0.92
# A patch is as smooth as glass if it varies at most this many times as much as the smoothest do,
# or by this fraction of its brightness.
_MAX_ROUGHNESS_RATIO = 1.5
_SMOOTH_ROUGHNESS = 0.005
# Lamps are tinted blue or yellow. With less green than this, relative to red and blue, it is stain.
_MIN_GLASS_GREEN = 0.88
# Shade has no colour: its optical densities in red, green and blue differ by at most this.
_MAX_SHADE_TINT = 0.015
# Vignetting takes at most half of the light, and shade that the fit leaves at most a quarter.
_MAX_SHADING_DENSITY = 0.3
_MAX_RESIDUAL_DENSITY = 0.12
# Shading has four coefficients, and is fitted only with twice as many tiles. It counts if
# its spread over those tiles is this many times what it leaves unexplained.
_MIN_TILES = 8
_MIN_EXPLAINED_RATIO = 3
# The densities of two tiles of glass differ by about the first, and shading's coefficients are
# about the second. Their ratio keeps the fit flat in directions in which no glass was seen.
_GLASS_DENSITY_ERROR = 0.002
_TYPICAL_SHADING = 0.05

# Without glass, shade is measured along the colour that the stains lack. Grey must have this much
# of that colour, as it has with H&E and not with H-DAB. Other dyes can mimic a little shading, so
# it must span this optical density.
_MIN_GREY_RESPONSE = 0.25
_MIN_TISSUE_SHADING = 0.04

NO_SHADING = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Illumination:
    """The colour that bare glass has at each place in an image.

    It is `white` at the centre. Elsewhere it is darker by an optical density of a·y + b·x + c·r²,
    where `shading` is (a, b, c) and half of the image's longer side has length 1.
    """

    white: np.ndarray
    shading: np.ndarray
    shape: tuple[int, ...]

    def transmission(self, part: ImageArray, region: Region) -> np.ndarray:
        """The fraction of the light that passes, as (channel, z, y, x). It is NaN where missing.

        `part` holds this region of the image.
        """
        _, rows, columns = region
        y = _from_center(np.arange(rows.start, rows.stop), self.shape, axis=-2)
        x = _from_center(np.arange(columns.start, columns.stop), self.shape, axis=-1)
        slope_y, slope_x, curvature = self.shading
        row_gains = 10 ** (slope_y * y + curvature * y**2)[:, None] / by_channel(self.white)
        column_gains = 10 ** (slope_x * x + curvature * x**2)
        transmission = part.read((), part.whole) * row_gains.astype(part.dtype)
        transmission *= column_gains.astype(part.dtype)
        if part.data.dtype.kind == "f":
            transmission[np.isinf(transmission)] = np.nan
        return np.clip(transmission, _MIN_TRANSMISSION, None, out=transmission)


@dataclass(frozen=True)
class Patches:
    """An image's sample in small squares, with a row for each that is neither black nor missing."""

    colors: np.ndarray
    roughness: np.ndarray  # the standard deviation of its brightness, over the mean
    shading_terms: np.ndarray  # y, x and r², as in `Illumination`
    tiles: np.ndarray  # the number of the sample's tile that holds it

    def evenly_lit(self, shading: np.ndarray) -> "Patches":
        """With the colours that they would have at the image's centre."""
        gains = 10 ** (self.shading_terms @ shading)
        return replace(self, colors=self.colors * gains[:, None])

    def densities(self, white: np.ndarray) -> np.ndarray:
        """The optical density of each, in red, green and blue."""
        return -np.log10(self.colors / white)


def _from_center(indices: np.ndarray, shape: tuple[int, ...], axis: int) -> np.ndarray:
    return (2 * indices + 1 - shape[axis]) / max(shape[-2:])


def sample_patches(image: ImageArray) -> Patches:
    if Patches not in image.cache:
        image.cache[Patches] = _read_patches(image)
    return image.cache[Patches]


def _read_patches(image: ImageArray) -> Patches:
    (tiles,) = sampling.sample_tiles([image])
    height, width = (min(_PATCH_SIDE, length) for length in tiles.shape[-2:])
    rows = tiles.shape[-2] // height * height
    columns = tiles.shape[-1] // width * width
    by_color = np.moveaxis(tiles, 1, 0)
    pixels = np.array(
        [by_color[..., y:rows:height, x:columns:width] for y, x in np.ndindex(height, width)]
    )
    colors = pixels.mean(axis=0)
    lit = (colors > 0).all(axis=0)  # which also leaves out those with missing pixels
    brightness = pixels.mean(axis=1)[:, lit]
    tile, _, row, column = np.nonzero(lit)
    _, top, left = sampling.tile_origins(image)[tile].T
    y = _from_center(top + row * height + (height - 1) / 2, image.shape, axis=-2)
    x = _from_center(left + column * width + (width - 1) / 2, image.shape, axis=-1)
    return Patches(
        colors=colors[:, lit].T,
        roughness=brightness.std(axis=0) / brightness.mean(axis=0),
        shading_terms=np.column_stack([y, x, y**2 + x**2]),
        tiles=tile,
    )


def _palest_smooth(patches: Patches) -> tuple[np.ndarray, float]:
    """The colour of the palest smooth patches, and the most that such a patch varies."""
    if not len(patches.colors):
        raise ValueError("No bare glass was found: the image is black or masked. Give its white.")
    brightness = patches.colors.mean(axis=1)
    pale = brightness >= _MIN_GLASS_BRIGHTNESS * np.quantile(brightness, 0.99)
    smoothest = np.quantile(patches.roughness[pale], 0.02)
    limit = max(_MAX_ROUGHNESS_RATIO * smoothest, _SMOOTH_ROUGHNESS)
    return np.median(patches.colors[pale & (patches.roughness <= limit)], axis=0), float(limit)


def _is_stain(color: np.ndarray) -> bool:
    red, green, blue = color
    return green < _MIN_GLASS_GREEN * np.sqrt(red * blue)


def _glass(patches: Patches, white: np.ndarray, max_density: float) -> np.ndarray:
    """Which patches may be glass in shade: they are smooth, and have no tint."""
    densities = patches.densities(white)
    _, max_roughness = _palest_smooth(patches)
    smooth = patches.roughness <= max_roughness
    untinted = np.ptp(densities, axis=1) <= _MAX_SHADE_TINT
    return smooth & untinted & (densities.mean(axis=1) <= max_density)


def estimate_white(patches: Patches) -> np.ndarray:
    """The colour of the glass, or the brightest grey if tissue fills the field."""
    white, _ = _palest_smooth(patches)
    return np.full(3, patches.colors.max()) if _is_stain(white) else white


def estimate_shading(patches: Patches) -> tuple[float, ...]:
    """The vignetting and tilt of the light, as in `Illumination`, if it clearly has any."""
    terms, shades = _glass_tiles(patches)
    if len(shades) < _MIN_TILES:
        return _shading_of_tissue(patches)
    # Grey dirt and unstained tissue only darken, so the tile furthest above the fit goes first.
    fewest = max(_MIN_TILES, 2 * len(shades) / 3)
    while len(shades) >= fewest:
        shading, residuals = _fit_shading(terms, shades)
        if _explains(terms @ shading, residuals):
            return tuple(shading.tolist())
        terms = np.delete(terms, residuals.argmax(), axis=0)
        shades = np.delete(shades, residuals.argmax())
    return NO_SHADING


def _glass_tiles(patches: Patches) -> tuple[np.ndarray, np.ndarray]:
    """The shading terms and the optical density of the glass in each tile that has any."""
    # Pale tissue at the centre can be brighter than glass at the edge, so the lamp's colour is
    # that of most smooth patches, and not of the palest.
    palest, max_roughness = _palest_smooth(patches)
    densities = patches.densities(palest).mean(axis=1)
    smooth = (patches.roughness <= max_roughness) & (densities <= _MAX_SHADING_DENSITY)
    lamp = np.median((patches.colors * 10 ** densities[:, None])[smooth], axis=0)
    glass = _glass(patches, lamp, _MAX_SHADING_DENSITY) & (not _is_stain(lamp))
    tiles = patches.tiles[glass]
    return _tile_means(patches.shading_terms[glass], tiles), _tile_means(densities[glass], tiles)


def _shading_of_tissue(patches: Patches) -> tuple[float, ...]:
    """Two stains' optical densities lie in a plane, which only a change of light can move."""
    tiles = patches.tiles
    densities = patches.densities(np.ones(3))
    means = _tile_means(densities, tiles)
    if len(means) < _MIN_TILES:
        return NO_SHADING
    # Neighbours in a row have the same light, so their differences lie in that plane.
    neighbors = (np.diff(tiles) == 0) & (np.diff(patches.shading_terms[:, 0]) == 0)
    steps = np.diff(densities, axis=0)[neighbors]
    normal = np.linalg.eigh(steps.T @ steps).eigenvectors[:, 0]
    if abs(normal.sum()) < _MIN_GREY_RESPONSE:
        return NO_SHADING
    terms = _tile_means(patches.shading_terms, tiles)
    shading, residuals = _fit_shading(terms, means @ normal / normal.sum())
    fitted = terms @ shading
    is_clear = _explains(fitted, residuals) and np.ptp(fitted) > _MIN_TISSUE_SHADING
    return tuple(shading.tolist()) if is_clear else NO_SHADING


def _tile_means(values: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """Neighbouring patches share their errors, so each tile counts once."""
    return np.array([values[tiles == tile].mean(axis=0) for tile in np.unique(tiles)])


def _explains(fitted: np.ndarray, residuals: np.ndarray) -> bool:
    return bool(np.std(fitted) > _MIN_EXPLAINED_RATIO * np.std(residuals))


def _fit_shading(terms: np.ndarray, shades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and residuals of a ridge regression with a free intercept."""
    terms = terms - terms.mean(axis=0)
    shades = shades - shades.mean()
    ridge = (_GLASS_DENSITY_ERROR / _TYPICAL_SHADING) ** 2 * np.eye(3)
    shading = np.linalg.solve(terms.T @ terms + ridge, terms.T @ shades)
    return shading, shades - terms @ shading


def darkest_glass_density(patches: Patches, white: np.ndarray) -> float:
    """The optical density that glass reaches in shade, as at the seams of a scan."""
    if not len(patches.colors):
        return 0.0
    shades = patches.densities(white)[_glass(patches, white, _MAX_RESIDUAL_DENSITY)].mean(axis=1)
    return max(float(np.quantile(shades, 0.98)), 0.0) if shades.size else 0.0
