"""The density of one image's values, and of two images' pairs of values."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from ..engine.arrays import ArrayLike, as_array
from ..engine.image import ImageArray, ImageInput
from ..engine.operation import image_operation
from ..engine.options import Option, Options, PerChannel
from ..engine.progress import Progress
from . import histograms
from .binning import MAX_BINS, Bins, checked_range, resolve_bins
from .interpolants import Interpolant
from .kde_knn import ParzenKernel, automatic_bandwidth, kernel_masses, knn_masses
from .results import Density, JointDensity

Range: TypeAlias = tuple[float, float]

_Bins: TypeAlias = Annotated[
    int | None, Option("The number of bins.", at_least=1, at_most=MAX_BINS)
]
_JointBins: TypeAlias = Annotated[
    int | Sequence[int] | None,
    Option("The number of bins, or one number for each image.", at_least=1, at_most=MAX_BINS),
]
_RANGE_HELP = "Values outside are left out. Automatically all but far outliers such as hot pixels."
_JointRange: TypeAlias = Annotated[
    tuple[Range | None, Range | None] | None,
    Option(f"A (low, high) pair for each image. {_RANGE_HELP}", unit="intensity", advanced=True),
]
_Estimator: TypeAlias = Annotated[
    Literal["isocontour", "histogram", "kernel", "knn"],
    Option(
        "Areas between isocontours of the interpolated image, counts of pixels, a kernel on each "
        "pixel, or the distance to the k nearest."
    ),
]
_Interpolant: TypeAlias = Annotated[
    Interpolant, Option("For isocontours: the image between its pixels.", advanced=True)
]
_Kernel: TypeAlias = Annotated[
    ParzenKernel, Option("For the kernel estimator: its shape.", advanced=True)
]
_Bandwidth: TypeAlias = Annotated[
    PerChannel | None,
    Option(
        "For the kernel estimator: the Gaussian's width or the others' half-width, for each image.",
        above=0,
        unit="intensity",
        advanced=True,
    ),
]
_Neighbors: TypeAlias = Annotated[
    int | None,
    Option(
        "For knn: k. Automatically the root of the number of pixels.", at_least=1, advanced=True
    ),
]

# The automatic number of bins, for one image and for two.
_AIMED_AT = {1: 256, 2: 128}


def _each(value: Any, count: int, name: str) -> list[Any]:
    """An option's value for each image."""
    values = [value] if np.ndim(value) == 0 else list(value)
    if len(values) not in (1, count):
        raise ValueError(f"{name} has {len(values)} values. Give one, or one for each image.")
    return values * (count // len(values))


def _resolve_options(
    images: Sequence[ImageArray], ranges: Sequence[Any], options: Options, progress: Progress
) -> Options:
    """The automatic options. For two images, those that each has are pairs."""
    count, estimator = len(images), options["estimator"]
    numbers = _each(options["bins"], count, "bins")
    bins = [
        resolve_bins(image, number, checked_range(span), _AIMED_AT[count], progress)
        for image, number, span in zip(images, numbers, ranges, strict=True)
    ]
    widths = _each(options["bandwidth"], count, "bandwidth")
    if estimator == "kernel" and options["bandwidth"] is None:
        widths = [
            automatic_bandwidth(image, each, options["kernel"], count)
            for image, each in zip(images, bins, strict=True)
        ]
    for_each: Options = {
        "bins": [each.count for each in bins],
        "range": [(each.low, each.high) for each in bins],
        "bandwidth": widths,
    }
    chosen = {k: x[0] if count == 1 or x[0] is None else tuple(x) for k, x in for_each.items()}
    automatic = math.isqrt(images[0].size) if estimator == "knn" else None
    return chosen | {"neighbors": options["neighbors"] or automatic}


def _probability(
    images: Sequence[ImageArray], options: Options, progress: Progress
) -> tuple[np.ndarray, list[np.ndarray]]:
    """For settled options."""
    count, estimator = len(images), options["estimator"]
    spans = np.reshape(options["range"], (count, 2)).tolist()
    bins = [
        Bins(n, *span) for n, span in zip(_each(options["bins"], count, "bins"), spans, strict=True)
    ]
    if estimator == "isocontour":
        masses = histograms.areas(images, bins, options["interpolant"], progress)
    elif estimator == "kernel":
        widths = _each(options["bandwidth"], count, "bandwidth")
        masses = kernel_masses(images, bins, options["kernel"], widths, progress)
    elif estimator == "knn":
        masses = knn_masses(images, bins, options["neighbors"], progress)
    else:
        masses = histograms.counts(images, bins, progress)
    if not masses.sum() > 0:
        hint = " Isocontours need pixels that touch." if estimator == "isocontour" else ""
        raise ValueError(
            f"Nothing lies in the range {options['range']}: the pixels are missing, masked or "
            f"outside it.{hint}"
        )
    return masses / masses.sum(), [each.edges for each in bins]


def _warm_up() -> None:
    noise = np.random.default_rng(0).random((8, 8))
    density(noise)
    joint_density(noise, noise)


def _resolve_defaults(image: ImageArray, options: Options, progress: Progress) -> Options:
    return _resolve_options([image], [options["range"]], options, progress)


@image_operation(resolve=_resolve_defaults, warm_up=_warm_up)
def density(
    image: ImageArray,
    *,
    bins: _Bins = None,
    range: Annotated[
        Range | None, Option(f"(low, high). {_RANGE_HELP}", unit="intensity", advanced=True)
    ] = None,
    estimator: _Estimator = "isocontour",
    interpolant: _Interpolant = "linear",
    kernel: _Kernel = "gaussian",
    bandwidth: _Bandwidth = None,
    neighbors: _Neighbors = None,
    progress: Progress = None,
) -> Density:
    """How probable each value is. With channels, the value is their mean.

    By isocontours, a bin's probability is the share of the interpolated image whose value lies in
    it. That is exact, and smooth even with more bins than pixels. Interpolation narrows noise, so
    it is not the share of the pixels in the bin. After Rajwade, Banerjee and Rangarajan (2009).

    Returns
    -------
    Density
        With `probability`, `edges` and `entropy`.

    Examples
    --------
    >>> density(np.array([[0, 1], [0, 1]]), bins=4, range=(0, 1)).probability
    array([0.25, 0.25, 0.25, 0.25])
    """
    chosen = {"bins": bins, "range": range, "bandwidth": bandwidth, "neighbors": neighbors}
    method = {"estimator": estimator, "interpolant": interpolant, "kernel": kernel}
    probability, (edges,) = _probability([image], method | chosen, progress)
    return Density(probability, edges, chosen)


def _on_same_grid(a: ImageArray, b: ArrayLike) -> ImageArray:
    """The second image, with the layout and the mask of the first."""
    data = as_array(b, "image b")
    if a.data.shape != data.shape:
        raise ValueError(
            f"The images have shapes {a.data.shape} and {data.shape}, and must be on one grid. "
            "Resample one onto the other."
        )
    return replace(a, data=data)


def _ranges(ranges: Any) -> Sequence[Any]:
    if ranges is not None and (np.isscalar(ranges) or len(ranges) != 2 or np.isscalar(ranges[0])):
        raise ValueError(f"range must hold a (low, high) pair for each image, not {ranges!r}.")
    return (None, None) if ranges is None else ranges


def _resolve_joint_defaults(a: ImageArray, options: Options, progress: Progress) -> Options:
    b = _on_same_grid(a, options["b"])
    return _resolve_options([a, b], _ranges(options["range"]), options, progress)


@image_operation(resolve=_resolve_joint_defaults, warm_up=_warm_up)
def joint_density(
    a: ImageArray,
    b: ImageInput,
    *,
    bins: _JointBins = None,
    range: _JointRange = None,
    estimator: _Estimator = "isocontour",
    interpolant: _Interpolant = "linear",
    kernel: _Kernel = "gaussian",
    bandwidth: _Bandwidth = None,
    neighbors: _Neighbors = None,
    progress: Progress = None,
) -> JointDensity:
    """How probable each pair of values is, at the same place in two images on one grid.

    Returns
    -------
    JointDensity
        With `probability[bin of a, bin of b]`, `edges`, the entropies and `mutual_information`.

    Examples
    --------
    >>> ramp = np.array([[0, 1], [0, 1]])
    >>> joint_density(ramp, 1 - ramp, bins=2).probability
    array([[0. , 0.5],
           [0.5, 0. ]])
    """
    chosen = {"bins": bins, "range": range, "bandwidth": bandwidth, "neighbors": neighbors}
    method = {"estimator": estimator, "interpolant": interpolant, "kernel": kernel}
    probability, edges = _probability([a, _on_same_grid(a, b)], method | chosen, progress)
    return JointDensity(probability, (edges[0], edges[1]), chosen)


@image_operation(forwards=joint_density)
def mutual_information(
    a: ImageArray, b: ImageInput, *, progress: Progress = None, **options: Any
) -> float:
    """How much one image's value tells of the other's at the same place, in nats.

    Examples
    --------
    >>> ramp = np.array([[0, 1], [0, 1]])
    >>> round(mutual_information(ramp, 1 - ramp, bins=2), 3)
    0.693
    """
    return joint_density(a, b, **options, progress=progress).mutual_information
