"""The densities of hue and of chromaticity: estimated in RGB, then transformed (after Rajwade)."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, Unpack

import numpy as np

from ..common.plottable import Plottable
from ..engine import sampling
from ..engine.arrays import ArrayLike
from ..engine.image import ImageArray, Layout
from ..engine.operation import image_operation
from ..engine.options import Option, Options
from ..engine.progress import Progress, cancel_only, subprogress
from . import mixtures
from .binning import MAX_BINS
from .color_quantization import WeightedPoints, cross_validated_bandwidth
from .directional_kernels import DirectionalMixture
from .results import HueDensity

# Two unit vectors across the grey axis: towards red, and towards green from blue.
CHROMA_PLANE = np.array([[2, -1, -1], [0, 1, -1]]) / np.sqrt([[6], [2]])
# How far from the grey axis the pure primaries are, on a map of the sphere.
MAP_RADIUS = float(CHROMA_PLANE[0, 0])
# Colours within this share of a bandwidth are taken together.
_CELL = 0.25
_MANY_LOBES = 50_000

_Colours: TypeAlias = Annotated[
    ArrayLike, Option("Red, green and blue, on the last axis or on channel_axis. Zero is black.")
]
_Method: TypeAlias = Annotated[
    Literal["projected", "conditioned", "kernel"],
    Option(
        "Sum the density of colours over brightness, take it at one brightness, or put the same "
        "kernel on every direction."
    ),
]
_Bandwidth: TypeAlias = Annotated[
    float | None, Option("The width of the Gaussian on each colour.", above=0, unit="intensity")
]
_Kernel: TypeAlias = Annotated[
    Literal["von_mises_fisher", "watson", "cosine"],
    Option("For the kernel method: its shape. Watson's points both ways.", advanced=True),
]
_Concentration: TypeAlias = Annotated[
    float | None,
    Option(
        "For the kernel method. Automatically as narrow as the bandwidth is at a typical colour.",
        at_least=1,
        at_most=1e6,
        advanced=True,
    ),
]
_Components: TypeAlias = Annotated[
    int | None,
    Option("Replace the pixels by a mixture of this many.", at_least=1, at_most=32, advanced=True),
]


@dataclass(frozen=True, eq=False, repr=False)
class ChromaticityDensity(Plottable):
    """The density of colours' directions, which integrates to 1 over the sphere."""

    _lobes: DirectionalMixture
    settings: Options  # the automatic options, as chosen

    def pdf(self, unit_vectors: Any, progress: Progress = None) -> np.ndarray:
        """Per steradian, at each (red, green, blue) direction along the last axis."""
        rays = np.asarray(unit_vectors, float)
        lengths = np.linalg.norm(rays, axis=-1, keepdims=True) if rays.ndim else rays
        if rays.shape[-1:] != (3,) or not np.all(np.isfinite(lengths) & (lengths > 0)):
            raise ValueError(
                "unit_vectors must be (red, green, blue) along the last axis, and not 0."
            )
        return self._lobes.on_sphere((rays / lengths).reshape(-1, 3), progress).reshape(
            rays.shape[:-1]
        )

    def map(self, size: int = 192, progress: Progress = None) -> np.ndarray:
        """The density over the octant of real colours, at `map_directions(size)`; NaN elsewhere."""
        rays = map_directions(size)
        real = (rays >= 0).all(axis=-1)
        values = np.full((size, size), np.nan)
        values[real] = self.pdf(rays[real], progress)
        return values


def map_directions(size: int) -> np.ndarray:
    """The sphere seen along the grey axis, indexed [x, y] from −MAP_RADIUS to MAP_RADIUS."""
    steps = ((np.arange(size) + 0.5) / size * 2 - 1) * MAP_RADIUS
    flat = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    height = np.sqrt(np.maximum(1 - (flat**2).sum(axis=-1, keepdims=True), 0))
    return flat @ CHROMA_PLANE + height / np.sqrt(3)


def read_colors(rgb: _Colours, **layout: Unpack[Layout]) -> ImageArray:
    """The image with its channels last, unless another axis is named."""
    axis = layout.get("channel_axis")
    image = ImageArray.of(rgb, **layout | Layout(channel_axis=-1 if axis is None else axis))
    if image.channels != 3:
        raise ValueError(f"Colour directions need 3 channels, and the image has {image.channels}.")
    return image


def _lobes(
    image: ImageArray, plane: np.ndarray, options: Options, progress: Progress
) -> DirectionalMixture:
    """The lobes of the colours' directions after projection by `plane`."""
    width = options["bandwidth"]
    method = options["method"]
    components = options["components"]
    unit = sampling.white_level(*sampling.sample_tiles([image]))
    palette = WeightedPoints.of(image, _CELL * width, subprogress(progress, 0, 0.9))
    if not len(palette.weights):
        raise ValueError("The image has no colours: every pixel is missing or masked.")
    points = palette.points
    shares = palette.weights / palette.weights.sum()
    widths = np.array(width)
    if components and method != "kernel":
        points, widths, shares = mixtures.gaussians(
            points, shares, components, width, cancel_only(progress, at=1.0)
        )

    points = points @ plane.T
    lengths = np.linalg.norm(points, axis=1)
    kept = lengths > 1e-6 * unit  # the rest have no direction, and are spread evenly
    widths = np.broadcast_to(widths, len(kept))[kept]
    lengths, directions, shares = lengths[kept], points[kept] / lengths[kept, None], shares[kept]
    if method == "projected":
        return DirectionalMixture(
            "projected", directions, np.minimum(lengths / widths, 1e5), shares
        )
    if method == "conditioned":
        return DirectionalMixture(
            "von_mises_fisher", directions, np.minimum(lengths * unit / widths**2, 1e9), shares
        )
    if components and kept.any():
        centres, kappa, parts = mixtures.von_mises_fishers(
            directions, shares, components, cancel_only(progress, at=1.0)
        )
        return DirectionalMixture("von_mises_fisher", centres, kappa, parts * shares.sum())
    typical = np.exp(shares @ np.log(lengths / width) / (shares.sum() or 1))
    matched = np.clip(typical**2 / (2 if options["kernel"] == "watson" else 1), 1, 1e6)
    return DirectionalMixture(
        options["kernel"],
        directions,
        np.full(len(shares), options["concentration"] or matched),
        shares,
    )


def merge_components(lobes: DirectionalMixture, cell: float = _CELL) -> DirectionalMixture:
    """Lobes of nearly one direction and sharpness, as one."""
    sharp = lobes.concentrations
    steps = np.round(np.log1p(sharp) / (0.1 if lobes.shape == "projected" else 0.2))
    resolution = np.expm1(steps * 0.1) / cell + 1
    places = np.c_[lobes.directions @ CHROMA_PLANE.T * resolution[:, None], steps]
    alone = lobes.directions.sum(axis=1) < 0.5  # with negative values, off the map
    few = WeightedPoints(
        (lobes.directions * sharp[:, None])[~alone], lobes.shares[~alone]
    ).gathered(places[~alone])
    lengths = np.linalg.norm(few.points, axis=1)
    if len(lengths) > _MANY_LOBES and cell < 1:  # so many lie close enough to err less when coarser
        return merge_components(lobes, 2 * cell)
    return DirectionalMixture(
        lobes.shape,
        np.vstack([few.points / lengths[:, None], lobes.directions[alone]]),
        np.hstack(
            [np.full(len(lengths), sharp[0]) if np.ptp(sharp) == 0 else lengths, sharp[alone]]
        ),
        np.hstack([few.weights, lobes.shares[alone]]),
    )


def _resolve_defaults(image: ImageArray, options: Options, progress: Progress) -> Options:
    return {"bandwidth": options["bandwidth"] or cross_validated_bandwidth(image)}


def _warm_up() -> None:
    chromaticity_density(np.random.default_rng(0).random((8, 8, 3), np.float32)).map(4)


@image_operation(read_colors, resolve=_resolve_defaults, warm_up=_warm_up)
def chromaticity_density(
    rgb: ImageArray,
    *,
    method: _Method = "projected",
    bandwidth: _Bandwidth = None,
    kernel: _Kernel = "von_mises_fisher",
    concentration: _Concentration = None,
    components: _Components = None,
    progress: Progress = None,
) -> ChromaticityDensity:
    """How probable each colour's direction in RGB is, whatever its brightness.

    Dark pixels, whose direction is uncertain, spread widely, and bright ones sharply.

    Returns
    -------
    ChromaticityDensity
        With `pdf(unit_vectors)` and `map()`.

    Examples
    --------
    >>> found = chromaticity_density([[200, 0, 0]], bandwidth=20)
    >>> found.pdf([[1, 0, 0], [0, 1, 0]]).round(1)
    array([16.1,  0. ])
    """
    options = {
        "method": method,
        "bandwidth": bandwidth,
        "kernel": kernel,
        "concentration": concentration,
        "components": components,
    }
    lobes = _lobes(rgb, np.eye(3), options, progress)
    chosen = {"bandwidth": bandwidth}
    return ChromaticityDensity(
        merge_components(lobes) if len(lobes.shares) > 1000 else lobes, chosen
    )


@image_operation(read_colors, forwards=chromaticity_density)
def hue_density(
    rgb: ImageArray,
    *,
    bins: Annotated[int, Option("Bins over the circle.", at_least=1, at_most=MAX_BINS)] = 180,
    progress: Progress = None,
    **options: Any,
) -> HueDensity:
    """How probable each hue is. Grey pixels prefer none, where a histogram would call them red.

    Hue is in radians, from 0 at red through green and blue to 2π.

    Returns
    -------
    Density
        With `probability`, `edges` and `entropy`.

    Examples
    --------
    >>> hue_density([[0, 200, 0], [90, 90, 90]], bins=2, bandwidth=5).probability.round(2)
    array([0.75, 0.25])
    """
    lobes = _lobes(rgb, CHROMA_PLANE, options, progress)
    edges = np.linspace(0, 2 * np.pi, bins + 1)
    return HueDensity(lobes.on_circle(bins), edges, {"bandwidth": options["bandwidth"]})
