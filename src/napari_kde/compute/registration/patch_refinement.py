"""Refining the registration of binned images on a few patches at full resolution."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..engine.progress import Progress
from ..engine.threads import parallel_map
from . import matrices
from .multiresolution import FINAL_TOLERANCE
from .pyramid import BLUR, Feature, Grid, feature_image
from .reading import WorkingImage
from .sampled_metric import MIN_SAMPLES, SampledMetric, jittered_samples

# By dimension: the number of patches, and their radius in pixels.
_PATCHES = {2: (16, 48), 3: (12, 11)}
# Pixels around the other image's patch, for the matrix to move in.
_MARGIN = 6
_SAMPLES = 100_000
# Each pass reads patches this many times as fine as the last.
_ZOOM = 4
# Patches lie at samples whose contrast with the sample before is above this quantile.
_CONTRAST_QUANTILE = 0.9
# Consecutive samples further apart than this fraction of the radius are in different rows.
_MAX_NEIGHBOR_DISTANCE = 0.2
# Patches of mere noise, or of tissue that has deformed, may not lower the whole's score below this.
_MIN_SCORE_KEPT = 0.99


class Refinement(NamedTuple):
    """A matrix, the metric that it maximises, and the pairs of images that the metric compares."""

    matrix: np.ndarray
    metric: SampledMetric
    grids: list[tuple[Grid, Grid]]


def refine_on_patches(
    sampled: WorkingImage,
    other: WorkingImage,
    whole: Refinement,
    feature: Feature,
    basis: np.ndarray,
    progress: Progress,
) -> Refinement:
    """The result for the `whole` binned images, refined on ever finer patches."""
    radius = _PATCHES[sampled.ndim][1]
    pixel_size = max(sampled.pyramid.min_pixel_size, other.pyramid.min_pixel_size)
    finest = max(sampled.min_pixel_size, other.min_pixel_size)
    best = whole

    def read_patches(center: np.ndarray) -> tuple[Grid, Grid]:
        a = sampled.patch(center[None], radius * pixel_size, pixel_size)
        b = other.patch(
            matrices.map_points(best.matrix, a.corners), _MARGIN * pixel_size, pixel_size
        )
        a, b = (feature_image(x.blurred(BLUR * pixel_size), pixel_size, feature) for x in (a, b))
        return a, b

    while pixel_size > 1.01 * finest:
        pixel_size = max(pixel_size / _ZOOM, finest)
        inside = whole.metric.overlapping(best.matrix)
        if len(inside.points) < MIN_SAMPLES:
            break
        centers = list(_patch_centers(inside, sampled.ndim))
        patches = parallel_map(read_patches, centers, progress)
        metric = _mosaic(patches, pixel_size)
        matrix = metric.refine(best.matrix, basis, FINAL_TOLERANCE)
        if whole.metric.score(matrix) < _MIN_SCORE_KEPT * whole.metric.score(best.matrix):
            break
        best = Refinement(matrix, metric, patches)
    return best


def _patch_centers(metric: SampledMetric, ndim: int) -> Iterator[np.ndarray]:
    """World points of high contrast, each as far as can be from those before it."""
    values = metric.values
    points = metric.points[:, :3]
    contrast = np.abs(np.diff(values, prepend=values[0]))
    gaps = np.linalg.norm(np.diff(points, axis=0, prepend=0), axis=1)
    contrast[gaps >= _MAX_NEIGHBOR_DISTANCE] = 0
    points = points[contrast >= np.quantile(contrast, _CONTRAST_QUANTILE)]
    chosen = points[np.argmax(np.linalg.norm(points, axis=1))]
    distances = np.full(len(points), np.inf)
    for _ in range(_PATCHES[ndim][0]):
        yield matrices.map_points(metric.to_world, chosen[None])[0]
        distances = np.minimum(distances, np.linalg.norm(points - chosen, axis=1))
        chosen = points[np.argmax(distances)]


def _mosaic(patches: Sequence[tuple[Grid, Grid]], sample_spacing: float) -> SampledMetric:
    """One metric for all patches. Those of the other image lie one below another, a row apart."""
    depth, height, width = np.max([other.shape for _, other in patches], axis=0)
    mosaic = np.full((depth, len(patches) * (height + 1), width), np.nan, np.float32)
    first = patches[0][1]
    samples = []
    for k, (sampled, other) in enumerate(patches):
        top = k * (height + 1)
        z, y, x = other.shape
        mosaic[:z, top : top + y, :x] = other.values
        points, values = jittered_samples(sampled, _SAMPLES // len(patches))
        points[:, 3:] = (0, top, 0) - (first.from_world @ other.to_world)[:3, 3]
        samples.append((points, values))
    points, values = map(np.concatenate, zip(*samples, strict=True))
    return SampledMetric.from_samples(points, values, Grid(mosaic, first.to_world), sample_spacing)
