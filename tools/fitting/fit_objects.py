"""Fit the networks of `segment_objects` to labelled images, and write their weights.

    python tools/fitting/fit_objects.py FOLDER           # fit, and overwrite the package's weights
    python tools/fitting/fit_objects.py FOLDER --check   # leave out one source at a time

`labelled_images.py` says what the folder holds.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args
from unittest import mock

import numpy as np
from augmentation import training_examples
from labelled_images import Example, f1_scores, read_examples
from scipy import ndimage
from synthetic_nuclei import log_uniform
from training import train

from napari_kde import compute
from napari_kde.compute.common.components import connected_components, sum_by_group
from napari_kde.compute.common.measurements import ball_size
from napari_kde.compute.engine import simd
from napari_kde.compute.objects import network
from napari_kde.compute.objects.basin_graph import BasinGraph
from napari_kde.compute.objects.blob_votes import MIN_RADIUS
from napari_kde.compute.objects.block_basins import inside_rim, to_working_grid, working_basins
from napari_kde.compute.objects.grid import WorkingGrid
from napari_kde.compute.objects.grouping import best_borders, merge_basins
from napari_kde.compute.objects.intensity import Calibration
from napari_kde.compute.objects.network import ImageKind, Network, ObjectModel
from napari_kde.compute.objects.pixel_features import (
    doubtful_vectors,
    first_guess,
    image_sources,
    rim_widths,
    shape_images,
    vector_features,
)
from napari_kde.compute.objects.region_features import keep_features, merge_features
from napari_kde.compute.objects.scale import trial_sides

PIXELS = 1_500_000
FIRST_HIDDEN = (24, 16)
PIXEL_HIDDEN = (32, 24)
PIXEL_STEPS = 50_000
MERGE_BIAS = 0.8
# In a volume, a region that the border cuts is no object below this fraction of the typical size.
MIN_CUT_FRACTION = 0.22


@dataclass(frozen=True)
class View:
    """An example on a working grid."""

    grid: WorkingGrid
    intensity: np.ndarray
    labels: np.ndarray
    targets: np.ndarray  # see `pixel_targets`

    @classmethod
    def of(cls, example: Example, radius: float, noise_error: float = 1.0) -> "View":
        image = example.image
        grid = WorkingGrid.for_radius(image.shape, image.spacing, radius)
        calibration = Calibration.of(image, (), example.white)
        intensity, valid = calibration.intensity(image.read((), image.whole), example.sign)
        intensity, _ = to_working_grid(
            intensity / np.float32(noise_error), valid, grid, image.whole
        )
        centers = (
            (np.arange(n) + 0.5) * step for n, step in zip(grid.shape, grid.steps, strict=True)
        )
        labels = example.labels[np.ix_(*(each.astype(int) for each in centers))]
        foreground = grid.resample(np.float32(example.labels > 0), image.whole, grid.whole)
        return cls(grid, intensity, labels, pixel_targets(labels, foreground))


def pixel_targets(labels: np.ndarray, foreground: np.ndarray) -> np.ndarray:
    """(3, z, y, x): the foreground, the depth and the contacts that the network is to predict."""
    depth = np.zeros(labels.shape, np.float32)
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        if tight:
            box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in tight)
            distance = ndimage.distance_transform_edt(labels[box] == label)
            depth[box] += distance / distance.max()
    highest = ndimage.maximum_filter(labels, 3)
    lowest = ndimage.minimum_filter(np.where(labels > 0, labels, highest.max() + 1), 3)
    return np.stack([foreground, depth, lowest < highest]).astype(np.float32)


def pixel_samples(views: list[View], model: ObjectModel | None) -> list[np.ndarray]:
    """Features and targets of random pixels: for the second network, if given the first."""
    rng = np.random.default_rng(0)
    samples = []
    for view in views:
        sources = image_sources(view.intensity, view.grid)
        shape = sources[0].shape
        vectors = np.arange(math.ceil(math.prod(shape) / simd.WIDTH))
        if model:
            log_odds = first_guess(model, sources)
            sources.append(shape_images(log_odds, shape, view.grid))
            vectors = doubtful_vectors(log_odds)
        pixels = (vectors[:, None] * simd.WIDTH + np.arange(simd.WIDTH)).ravel()

        # Flat background is drawn less often, and the rim never.
        near = ndimage.maximum_filter(view.labels > 0, 7)
        bright = view.intensity[0] > np.quantile(view.intensity[0], 0.75)
        rims = [(width, width) for width in rim_widths(view.grid)]
        chances = np.pad(np.where(near | bright, 1, 0.2), rims).take(pixels, mode="clip")
        if chances.any():
            # Crowded images count for more, but less than in proportion.
            count = int(PIXELS / len(views) * np.sqrt((near.sum() + 1000) / 12_000))
            chosen = rng.choice(len(pixels), count, p=chances / chances.sum())
            targets = np.pad(view.targets, [(0, 0), *rims]).reshape(3, -1)[:, pixels[chosen]]
            samples.append((vector_features(sources, vectors)[:, chosen].T, targets.T))
    return stacked(samples)


def labelled_basins(view: View, model: ObjectModel) -> tuple[BasinGraph, np.ndarray]:
    """The graph of basins, and the pixels (basin, true label) that each votes with each object."""
    valid = np.ones(view.grid.shape, bool)
    maps, labels, count = working_basins(view.intensity, valid, view.grid, model)
    inner = inside_rim(view.grid.whole, view.grid)
    overlaps = np.zeros((count, view.labels.max() + 1))
    inside = labels[inner] >= 0
    np.add.at(overlaps, (labels[inner][inside], view.labels[inside]), 1)
    return BasinGraph.of(labels, count, maps, inner, (0, 0, 0)), overlaps


def merge_samples(
    rng: np.random.Generator, view: View, graph: BasinGraph, overlaps: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Features and targets of the borders, while the right merges are made in a random order."""
    while len(graph.pairs):
        # A region that is a third in an object is a part of it.
        votes = overlaps.copy()
        votes[:, 0] /= 2
        a, b = votes.argmax(axis=1)[graph.pairs.T]
        same = (a == b) & (a > 0)
        judged = (a > 0) | (b > 0)
        yield merge_features(graph, view.grid).T[judged], same[judged, None]
        if not same.any():
            return
        pairs = best_borders(graph, same * rng.uniform(1, 2, len(same)), 0)
        groups = connected_components(graph.n_regions, pairs)
        graph = graph.contracted(groups)
        overlaps = sum_by_group(overlaps, groups)


def keep_samples(
    view: View, graph: BasinGraph, overlaps: np.ndarray, merge: Network
) -> tuple[np.ndarray, np.ndarray]:
    """Features of the merged regions, and whether each matches an object."""
    groups, graph = merge_basins(graph, view.grid, merge, 0)
    overlaps = sum_by_group(overlaps, groups)
    unions = overlaps.sum(axis=1, keepdims=True) + np.bincount(view.labels.ravel()) - overlaps
    best = (overlaps / unions)[:, 1:].max(axis=1, initial=0)
    if view.grid.ndim == 3:  # a volume's border cuts many slivers, which are of no use
        best[
            (graph.cut_faces > 0)
            & (graph.moments[:, 0] < MIN_CUT_FRACTION * ball_size(view.grid.radius, 3))
        ] = 0
    features = keep_features(graph, view.grid, np.zeros(graph.n_regions, int))
    return features.T, np.clip((best[:, None] - 0.3) / 0.25, 0, 1)


def stacked(samples: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(column, dtype=np.float32) for column in zip(*samples, strict=True)]


def fit_to_images(samples: Sequence[Sequence[np.ndarray]]) -> Network:
    """From each image's features and targets. A crowded image counts by the root of its rows."""
    rng = np.random.default_rng(0)
    drawn = []
    for features, targets in samples:
        rows = rng.integers(max(len(features), 1), size=round(40 * math.sqrt(len(features))))
        drawn.append((features[rows], targets[rows]))
    return train(*stacked(drawn), (24,), 8000, 0.05)


def jittered_views(examples: list[Example], spread: float, seed: int) -> list[View]:
    """Views at radii that are wrong by a random factor, as an estimated one will be."""
    rng = np.random.default_rng(seed)
    return [
        View.of(each, each.radius * np.exp(rng.normal(0, spread)), np.exp(rng.normal(0, 0.5)))
        for each in examples
    ]


def fit_pixels(views: list[View]) -> ObjectModel:
    """A model that has only its two pixel networks."""
    first = train(*pixel_samples(views, None), FIRST_HIDDEN, PIXEL_STEPS // 2, 0.002, (1, 3, 2))
    model = ObjectModel(first, *[Network([])] * 4)
    second = train(*pixel_samples(views, model), PIXEL_HIDDEN, PIXEL_STEPS, 0.002, (1, 3, 2))
    return model._replace(pixels=second)


def fit_trials(examples: list[Example], model: ObjectModel) -> ObjectModel:
    """As `keep` is fitted, but at radii from a fifth of the true one to five times it."""
    rng = np.random.default_rng(1)
    samples = []
    for example in examples * 3:
        radius = max(example.radius * log_uniform(rng, 0.2, 5), MIN_RADIUS)
        view = View.of(cropped(rng, example, radius), radius)
        graph, overlaps = labelled_basins(view, model)
        if graph.n_regions:
            samples.append(keep_samples(view, graph, overlaps, model.merge))
    return model._replace(trial=fit_to_images(samples))


def cropped(rng: np.random.Generator, example: Example, radius: float) -> Example:
    """A part of a trial's size, around a random pixel of an object."""
    image = example.image
    sides = trial_sides(image.shape, image.spacing, radius)
    center = rng.choice(np.argwhere(example.labels >= min(example.labels.max(), 1)))
    starts = np.clip(center - sides // 2, 0, image.shape - sides)
    z, y, x = map(slice, starts, starts + sides)
    return replace(example, image=image.cropped((), (z, y, x)), labels=example.labels[z, y, x])


def fit_regions(views: list[View], model: ObjectModel) -> ObjectModel:
    rng = np.random.default_rng(0)
    basins = [(view, *labelled_basins(view, model)) for view in views]
    basins = [each for each in basins if each[1].n_regions]
    borders = [list(merge_samples(rng, *each)) for each in basins]
    merge = fit_to_images([stacked(samples) for samples in borders if samples])
    # Pairs met in use are more often one object than those on the way to the right answer.
    merge.layers[-1][-1] += MERGE_BIAS
    keep = fit_to_images([keep_samples(*each, merge) for each in basins])
    return model._replace(merge=merge, keep=keep)


def save(model: ObjectModel, kind: ImageKind) -> None:
    arrays = {
        f"{name}{k}": layer
        for name, each in model._asdict().items()
        for k, layer in enumerate(each.layers)
    }
    np.savez(Path(network.__file__).parent / "weights" / f"{kind}.npz", **arrays)


def fit(examples: list[Example], kind: ImageKind) -> ObjectModel:
    """Each network is fitted to what the ones before it give."""
    examples = training_examples(examples, kind)
    views = jittered_views(examples, 0.2, 0)
    return fit_trials(examples, fit_regions(views, fit_pixels(views)))


def check(examples: list[Example], kind: ImageKind) -> None:
    """Print each source's F1 score, with no options, under a model that has not seen it."""
    for source in sorted({each.source for each in examples if each.kind == kind}):
        model = fit([each for each in examples if each.source != source], kind)
        left_out = [each for each in examples if each.source == source]
        with mock.patch.object(network, "fitted_model", return_value=model):
            scores = [
                f1_scores(compute.segment_objects(x.image, rgb=x.rgb), x.labels) for x in left_out
            ]
        at_half, overall = np.mean(scores, axis=0)
        print(
            f"{source} ({len(scores)}): {at_half:.3f}, and {overall:.3f} from 0.5 to 0.9",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", action="store_true", help="leave out one source at a time")
    parser.add_argument(
        "--kinds", nargs="+", choices=get_args(ImageKind), default=get_args(ImageKind)
    )
    arguments = parser.parse_args()
    examples = list(read_examples(arguments.folder))
    if not examples:
        parser.error(f"{arguments.folder} holds no labelled images.")
    for kind in arguments.kinds:
        if arguments.check:
            check(examples, kind)
        else:
            save(fit(examples, kind), kind)


if __name__ == "__main__":
    main()
