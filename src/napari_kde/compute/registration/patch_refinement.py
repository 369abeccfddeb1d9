"""The last digits for images that had to be binned: from a few patches at full resolution."""

from collections.abc import Sequence

import numpy as np

from ..engine.progress import Progress
from ..engine.threads import parallel_map
from . import matrices
from .pyramid import BLUR, Feature, Grid, feature_image
from .reading import WorkingImage
from .sampled_metric import MIN_SAMPLES, SampledMetric, jittered_samples

# By dimension: patches, and how many pixels each reaches from its centre.
_PATCHES = {2: (16, 48), 3: (12, 11)}
# Pixels around the second image's patch, for the placement to move in.
_SLACK = 6
_SAMPLES = 100_000


def patches(
    first: WorkingImage,
    second: WorkingImage,
    match: SampledMetric,
    matrix: np.ndarray,
    pixel: float,
    feature: Feature,
    progress: Progress,
) -> list[tuple[Grid, Grid]]:
    """Pairs of patches that are spread over the overlap, each where the match has most contrast."""
    count, reach = _PATCHES[first.image.ndim]
    inside = match.overlapping(matrix)
    if len(inside.points) < MIN_SAMPLES:
        return []
    # Neighbours in the list are neighbours in the image.
    contrast = np.abs(np.diff(inside.values, prepend=inside.values[0]))
    contrast *= np.linalg.norm(np.diff(inside.points, axis=0, prepend=0), axis=1) < 0.2
    lively = inside.points[contrast >= np.quantile(contrast, 0.9), :3]
    chosen, apart = [], np.linalg.norm(lively, axis=1)
    for k in range(count):  # each as far as can be from the others
        chosen.append(lively[np.argmax(apart)])
        away = np.linalg.norm(lively - chosen[-1], axis=1)
        apart = np.minimum(apart, away) if k else away

    def work(centre: np.ndarray) -> tuple[Grid, Grid]:
        a = first.around(centre[None], reach * pixel, pixel)
        b = second.around(matrices.map_points(matrix, a.corners), _SLACK * pixel, pixel)
        a, b = (feature_image(grid.blurred(BLUR * pixel), pixel, feature) for grid in (a, b))
        return a, b

    return parallel_map(work, list(matrices.map_points(match.frame, np.array(chosen))), progress)


def mosaic(pairs: Sequence[tuple[Grid, Grid]], sample_spacing: float) -> SampledMetric:
    """One match of all the patches. The seconds lie one below another, with a gap between."""
    depth, height, width = np.max([b.values.shape for _, b in pairs], axis=0)
    values = np.full((depth, len(pairs) * (height + 1), width), np.nan, np.float32)
    model, samples = pairs[0][1], []
    for k, (a, b) in enumerate(pairs):
        z, y, x = b.values.shape
        values[:z, k * (height + 1) :][:, :y, :x] = b.values
        points, seen = jittered_samples(a, _SAMPLES // len(pairs))
        points[:, 3:] = (0, k * (height + 1), 0) - (model.from_world @ b.to_world)[:3, 3]
        samples.append((points, seen))
    points, seen = (np.concatenate(each) for each in zip(*samples, strict=True))
    return SampledMetric.at(points, seen, Grid(values, model.to_world), sample_spacing)
