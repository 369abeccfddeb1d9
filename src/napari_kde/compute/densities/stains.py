"""Brightfield slides: the optical density of each stain, and which pixels are tissue."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from ..engine.arrays import Array
from ..engine.blocks import Block, Tiling, make_blocks
from ..engine.execute import assemble_blocks
from ..engine.image import ImageArray, Region
from ..engine.jit import kernel
from ..engine.operation import image_operation
from ..engine.options import AUTO, Option, Options, PerChannel
from ..engine.progress import Progress
from ..engine.tasks import BlockTask, Crop
from .color import read_colors
from .illumination import (
    NO_SHADING,
    Illumination,
    Patches,
    darkest_glass_density,
    estimate_shading,
    estimate_white,
    sample_patches,
)

Stains: TypeAlias = Literal["H&E", "H-DAB"] | Sequence[Sequence[float]]

# Ruifrok and Johnston's optical densities in red, green and blue, as scikit-image has them.
_VECTORS = {
    "haematoxylin": (0.65, 0.70, 0.29),
    "eosin": (0.07, 0.99, 0.11),
    "DAB": (0.27, 0.57, 0.78),
}
_NAMED_STAINS = {"H&E": ("haematoxylin", "eosin"), "H-DAB": ("haematoxylin", "DAB")}
# Vectors with a higher condition number are too alike: unmixing would mostly amplify noise.
_MAX_CONDITION = 100
# A pixel with this mean density is stained beyond doubt.
_CLEAR_DENSITY = 0.15
# A slide has eosin if its strong eosin is at least this fraction of its strongest stain. Slides
# without any come out near 0, and those with it above 0.25.
_MIN_EOSIN = 0.1

# Tissue is denser than the darkest glass by this much: it takes 3% more of the light.
_MIN_TISSUE_DENSITY = 0.013
# Pale tissue is told from glass over a square of this radius, in pixels.
_TISSUE_RADIUS = 3
_VOTE_LEVELS = 127
# No section is this dark in all three colours: it is where a scanner took no picture.
_BLACK_DENSITY = 2.9

_WhiteOption: TypeAlias = Annotated[
    PerChannel,
    Option(
        "The red, green and blue of bare glass. By default, those of the palest smooth areas.",
        above=0,
        unit="intensity",
        advanced=True,
    ),
]
_ShadingOption: TypeAlias = Annotated[
    Sequence[float],
    Option(
        "(a, b, c): glass is darker than at the image's centre by an optical density of a·y + b·x "
        "+ c·r², where half of the longer side has length 1. By default it is fitted to the "
        "image, or 0 if `white` is given.",
        console_only=True,
    ),
]


def stain_vectors(stains: Stains) -> dict[str, np.ndarray]:
    """The unit vector of each stain, by its name."""
    if isinstance(stains, str):
        names = list(_NAMED_STAINS[stains])
        vectors = np.array([_VECTORS[name] for name in names])
    else:
        vectors = _checked_vectors(stains)
        names = [f"stain {number + 1}" for number in range(len(vectors))]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    if np.linalg.cond(vectors) > _MAX_CONDITION:
        raise ValueError("The stains' colours are too much alike to be separated.")
    return dict(zip(names, vectors, strict=True))


def _checked_vectors(stains: Sequence[Sequence[float]]) -> np.ndarray:
    if 1 <= len(stains) <= 3 and all(np.shape(row) == (3,) for row in stains):
        vectors = np.array(stains, float)
        if np.isfinite(vectors).all() and vectors.any(axis=1).all():
            return vectors
    raise ValueError(
        "stains must be one to three vectors, each a stain's optical density in red, green and "
        f"blue, not {stains!r}."
    )


def _resolve_light(image: ImageArray, options: Options) -> tuple[Options, Patches]:
    """The white and the shading, and the image's sample with that shading removed."""
    patches = sample_patches(image)
    white = options["white"]
    shading = options["shading"]
    if shading is None:
        shading = estimate_shading(patches) if white is None else NO_SHADING
    if np.shape(shading) != (3,):
        raise ValueError(f"shading must be three numbers, not {shading!r}.")
    patches = patches.evenly_lit(np.array(shading))
    white = estimate_white(patches) if white is None else image.per_channel(white, "white")
    return {"white": tuple(white.tolist()), "shading": shading}, patches


def _illumination(rgb: ImageArray, white: PerChannel, shading: Sequence[float]) -> Illumination:
    return Illumination(rgb.per_channel(white, "white"), np.array(shading), rgb.shape)


def _likely_stains(densities: np.ndarray) -> Stains:
    """H&E if unmixing all three stains finds eosin. Haematoxylin alone is a negative H-DAB."""
    amounts = densities @ np.linalg.inv(list(_VECTORS.values()))
    if not len(amounts):
        return "H-DAB"
    _, eosin, _ = strong = np.quantile(amounts, 0.98, axis=0)
    return "H&E" if eosin > _MIN_EOSIN * strong.max() else "H-DAB"


def _resolve_stains(image: ImageArray, options: Options, progress: Progress) -> Options:
    light, patches = _resolve_light(image, options)
    stains = options["stains"]
    if stains is None:
        stains = _likely_stains(patches.densities(light["white"]))
    return {"stains": stains, **light}


def _warm_up() -> None:
    separate_stains(np.ones((2, 2, 3), np.uint8))


@image_operation(read_colors, resolve=_resolve_stains, warm_up=_warm_up)
def separate_stains(
    rgb: ImageArray,
    *,
    stains: Annotated[
        Stains,
        Option(
            "Haematoxylin with eosin or with DAB, or up to three vectors of optical density in "
            "red, green and blue. By default H&E if the slide shows eosin, and otherwise H-DAB.",
            choice_labels=("H&E", "H-DAB"),
        ),
    ] = AUTO,
    white: _WhiteOption = AUTO,
    shading: _ShadingOption = AUTO,
    progress: Progress = None,
) -> Array:
    """Unmix a brightfield image into the optical density of each stain (colour deconvolution).

    Optical density is −log₁₀(value / white). It is not clipped, so noise on bare glass, and colours
    that the stains cannot make, may give values below 0.

    Returns
    -------
    array
        One channel for each stain, on the image's channel axis. Haematoxylin comes first.

    References
    ----------
    A. C. Ruifrok and D. A. Johnston (2001). Quantification of histochemical staining by color
    deconvolution. Analytical and Quantitative Cytology and Histology 23(4), 291–299.

    Examples
    --------
    >>> separate_stains([[[20, 200, 200]]], stains=[(1, 0, 0)], white=200).round(3)
    array([[[1.]]])
    """
    unmixing = -np.linalg.pinv(list(stain_vectors(stains).values())).T.astype(rgb.dtype)
    unmix = functools.partial(_unmix, unmixing, _illumination(rgb, white, shading))
    tasks = (
        BlockTask(
            block.plane,
            block.core,
            functools.partial(unmix, block.core),
            (Crop(rgb, block.plane, block.core),),
        )
        for block in make_blocks(rgb, _tiling(rgb, 0))
    )
    # Each stain's plane is contiguous in memory, since stains are used one at a time.
    labels = rgb.without_channels().template(rgb.dtype)
    data = np.broadcast_to(labels.data, (len(unmixing), *labels.data.shape))
    template = ImageArray(data, 0, tuple(axis + 1 for axis in labels.stack_axes))
    densities: Any = assemble_blocks(template, tasks, progress, lazy=rgb.lazy)
    return np.moveaxis(densities, 0, rgb.channel_axis or 0)


def _tiling(image: ImageArray, halo: int) -> Tiling:
    """Blocks that stay in the processor's cache, or else square chunks that suit a viewer."""
    if image.lazy:
        return Tiling(2**20, (0, halo, halo), aspect=1)
    return Tiling(2**16, (0, halo, halo))


def _unmix(
    unmixing: np.ndarray, light: Illumination, region: Region, part: ImageArray, out: np.ndarray
) -> None:
    """`unmixing` has a row for each stain, which takes the logarithms of the transmission."""
    transmission = light.transmission(part, region)
    logarithms = np.log10(transmission, out=transmission).reshape(3, -1)
    out[...] = _weighted_sums(unmixing, logarithms).reshape(-1, *part.shape)


@kernel
def _weighted_sums(weights: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """`weights @ colors`, for three colours. BLAS's rounding would depend on the block's size."""
    sums = np.empty((len(weights), colors.shape[1]), colors.dtype)
    for row in range(len(weights)):
        red, green, blue = weights[row]
        for k in range(colors.shape[1]):
            sums[row, k] = red * colors[0, k] + green * colors[1, k] + blue * colors[2, k]
    return sums


def _resolve_tissue(image: ImageArray, options: Options, progress: Progress) -> Options:
    light, patches = _resolve_light(image, options)
    min_density = options["min_density"]
    if min_density is None:
        min_density = darkest_glass_density(patches, light["white"]) + _MIN_TISSUE_DENSITY
    return {"min_density": min_density, **light}


@image_operation(read_colors, resolve=_resolve_tissue)
def tissue_mask(
    rgb: ImageArray,
    *,
    min_density: Annotated[
        float,
        Option(
            "Tissue has a mean optical density above this. By default just above the glass's.",
            above=0,
            label="Tissue density",
            slider=True,
        ),
    ] = AUTO,
    white: _WhiteOption = AUTO,
    shading: _ShadingOption = AUTO,
    progress: Progress = None,
) -> Array:
    """Tell the tissue on a brightfield slide from bare glass, and from a scanner's black padding.

    Returns
    -------
    array
        uint8, without the channel axis: 1 for tissue, and 0 elsewhere.

    Examples
    --------
    >>> tissue_mask([[[240, 240, 240], [120, 90, 60], [0, 0, 0]]], white=240, min_density=0.1)
    array([[0, 1, 0]], dtype=uint8)
    """
    find = functools.partial(_find_tissue, _illumination(rgb, white, shading), min_density)
    tasks = (
        BlockTask(
            block.plane,
            block.core,
            functools.partial(find, block),
            (Crop(rgb, block.plane, block.outer),),
        )
        for block in make_blocks(rgb, _tiling(rgb, _TISSUE_RADIUS))
    )
    template = rgb.without_channels().template(np.uint8)
    return assemble_blocks(template, tasks, progress, lazy=rgb.lazy)


def _find_tissue(
    light: Illumination, min_density: float, block: Block, part: ImageArray, out: np.ndarray
) -> None:
    """A pixel is tissue if it is clearly stained, or if the square around it votes so.

    No vote counts for more than one of glass, so that dark tissue does not spread over its edge.
    """
    red, green, blue = light.transmission(part, block.outer)
    density = np.log10(red * green * blue) / -3
    valid = density < _BLACK_DENSITY  # and not NaN
    # Whole numbers, so that the sums do not depend on where the block starts.
    votes = np.clip(density / min_density - 1, -1, 1) * _VOTE_LEVELS
    votes = np.where(valid, votes, 0).astype(np.int16)
    tissue = (_square_sums(votes) > 0) | (density > max(_CLEAR_DENSITY, 2 * min_density))
    out[...] = (tissue & valid)[block.inner]


def _square_sums(values: np.ndarray) -> np.ndarray:
    """Around each pixel of (z, y, x) integers. SciPy's filters take ten times as long."""
    _, height, width = values.shape
    padded = np.pad(values, [(0, 0), *[(_TISSUE_RADIUS, _TISSUE_RADIUS)] * 2])
    offsets = range(2 * _TISSUE_RADIUS + 1)
    columns = functools.reduce(np.add, (padded[:, k : k + height] for k in offsets))
    return functools.reduce(np.add, (columns[..., k : k + width] for k in offsets))
