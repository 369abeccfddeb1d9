"""Mean-shift segmentation."""

import math
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from ..common.mode_seeking import EstimatorOption, plan_mean_shift
from ..engine.arrays import Array
from ..engine.execute import collect_blocks
from ..engine.image import ImageArray, as_option, by_channel
from ..engine.operation import image_operation
from ..engine.options import AUTO, Option, Options, PerChannel
from ..engine.progress import Progress, subprogress
from .features import Binning, FeatureSample
from .hierarchy import build_hierarchy
from .superpixels import BlockLabeler
from .tree import Merge, SegmentTree

_SpatialBandwidth: TypeAlias = Annotated[
    float,
    Option("The radius of mean shift's window.", above=0, unit="pixels", advanced=True),
]
_RangeBandwidth: TypeAlias = Annotated[
    PerChannel,
    Option(
        "Values further apart than this climb to different modes. With rgb, in CIELAB's units.",
        above=0,
        unit="intensity",
        advanced=True,
    ),
]
_TimeBandwidth: TypeAlias = Annotated[
    float | None,
    Option(
        "For video: the first of three axes is time, and the window reaches this many frames each "
        "way. A moving object then keeps its label.",
        above=0,
        advanced=True,
    ),
]
_Smoothing: TypeAlias = Annotated[
    float,
    Option(
        "The width of a Gaussian blur applied first. Automatically 0, unless the image is so noisy "
        "that single pixels say little.",
        at_least=0,
        at_most=15,
        unit="pixels",
        advanced=True,
    ),
]
_Rgb: TypeAlias = Annotated[
    bool, Option("The channels are red, green and blue, so work in CIELAB.", advanced=True)
]
_MaxIterations: TypeAlias = Annotated[
    int, Option("Steps of mean shift. 0 skips the filter.", at_least=0, at_most=1000, advanced=True)
]
_Link: TypeAlias = Annotated[
    float,
    Option(
        "Neighbours whose modes are within this many range bandwidths are one region.",
        at_least=0,
        advanced=True,
    ),
]
_Merging: TypeAlias = Annotated[
    Literal["densities", "modes"],
    Option(
        "Merge regions by their densities and their border, or in the classic way: when their "
        "modes are within `merge` range bandwidths.",
        advanced=True,
    ),
]
_MinSize: TypeAlias = Annotated[
    int, Option("Regions of fewer pixels join their most similar neighbour.", at_least=1)
]

# Regions below this are too small to have a density, so they are absorbed before merging.
_GRAIN = 20
_TOLERANCE = 0.1


def _in_time(image: ImageArray, spatial_bandwidth: float, time_bandwidth: float) -> ImageArray:
    """The image with frames so far apart that one round window has both bandwidths."""
    if image.ndim != 3:
        raise ValueError(f"time_bandwidth needs three axes, (time, y, x), not {image.ndim}.")
    _, y, x = image.spacing
    return replace(
        image, spacing=(spatial_bandwidth / time_bandwidth, y / min(y, x), x / min(y, x))
    )


def _resolve_defaults(image: ImageArray, options: Options, progress: Progress) -> Options:
    sample = FeatureSample(image, options["rgb"], bool(options["time_bandwidth"]))
    smoothing = (
        sample.automatic_smoothing() if options["smoothing"] is None else options["smoothing"]
    )
    bandwidth = options["range_bandwidth"]
    # A volume's window is kept smaller, or it would hold many times the pixels of a plane's.
    in_volume = min(image.shape) > 1 and not options["time_bandwidth"]
    size = min(4.0, round(2.8 * math.prod(image.spacing) ** (1 / 3), 1)) if in_volume else 4.0
    return {
        "min_size": options["min_size"] or round(_GRAIN * (1 + smoothing) ** 2),
        "spatial_bandwidth": options["spatial_bandwidth"] or size,
        "range_bandwidth": as_option(sample.automatic_bandwidths(smoothing))
        if bandwidth is None
        else bandwidth,
        "smoothing": smoothing,
    }


def _warm_up() -> None:
    noise = np.random.default_rng(0).random((32, 32, 3), np.float32)
    segment(noise[..., 0])
    segment(noise, channel_axis=-1, rgb=True)


@image_operation(resolve=_resolve_defaults, warm_up=_warm_up)
def segment_tree(
    image: ImageArray,
    *,
    min_size: _MinSize = AUTO,
    spatial_bandwidth: _SpatialBandwidth = AUTO,
    range_bandwidth: _RangeBandwidth = AUTO,
    time_bandwidth: _TimeBandwidth = None,
    smoothing: _Smoothing = AUTO,
    rgb: _Rgb = False,
    estimator: EstimatorOption = "pixels",
    max_iterations: _MaxIterations = 8,
    link: _Link = 0.2,
    merging: _Merging = "densities",
    progress: Progress = None,
) -> SegmentTree:
    """Segment at every level of detail at once. See `segment`.

    Returns
    -------
    SegmentTree
        Its `cut(merge)` gives labels with no new filtering.

    Examples
    --------
    >>> import numpy as np
    >>> tree = segment_tree(np.kron([[0, 50], [100, 150]], np.ones((40, 40))))
    >>> int(tree.cut(1).max()), int(tree.cut(1000).max())
    (4, 1)
    """
    sample = FeatureSample(image, rgb, in_time=bool(time_bandwidth))
    size, smallest, blur = spatial_bandwidth, min_size, smoothing
    source = _in_time(image, size, time_bandwidth) if time_bandwidth else image
    bandwidths = source.per_channel(range_bandwidth, "range_bandwidth")

    climb = plan_mean_shift(
        source, size, range_bandwidth, "flat", estimator, max_iterations, _TOLERANCE
    )
    if rgb:  # CIELAB needs no offset, whatever the image's own values do
        climb = replace(
            climb, normalization=climb.normalization._replace(offset=0 * climb.normalization.offset)
        )
    tiles = (sample.tiles(blur) - by_channel(climb.normalization.offset)) / by_channel(bandwidths)
    by_densities = merging == "densities"
    grain = min(smallest, _GRAIN) if by_densities else 1
    linker = BlockLabeler(
        sample.space(blur), climb, Binning.of(tiles), source.spacing, link, grain, by_densities
    )
    pieces = collect_blocks(linker.label, linker.tiling, [source], subprogress(progress, 0, 0.85))
    return SegmentTree(
        source,
        linker,
        build_hierarchy(source, pieces, grain, subprogress(progress, 0.85, 1)),
        smallest,
    )


@image_operation(forwards=segment_tree)
def segment(
    image: ImageArray, *, merge: Merge = 1.0, progress: Progress = None, **options: Any
) -> Array:
    """Divide an image into regions: whole objects, by default, with nothing to tune.

    Pixels are filtered by mean shift, and neighbours that reach the same mode are linked. Regions
    then merge while their densities overlap and the border between them is weak.

    Returns
    -------
    array
        int32 labels from 1, without the channel axis. 0 marks missing pixels only. No label is
        used in two planes of a stack.

    Examples
    --------
    >>> import numpy as np
    >>> segment(np.kron([[0, 100]], np.ones((40, 40))))[0, [0, -1]]
    array([1, 2], dtype=int32)
    """
    return segment_tree(image, **options, progress=progress).cut(merge)
