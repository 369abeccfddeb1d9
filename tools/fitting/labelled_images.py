"""Reading images of nuclei with their outlines, and scoring a segmentation against those.

A folder holds `fluorescence/`, `stained/` (dark objects) and `volumes/`. Each image NAME.png or
NAME.tif has NAME.labels.png or .tif beside it, and a volume has its "spacing" in NAME.json. Images
are of one source if their names begin with the same word and they have the same height, or in
volumes the same spacing.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from skimage.metrics import contingency_table

from napari_kde.compute.common.measurements import ball_radius
from napari_kde.compute.engine.image import ImageArray
from napari_kde.compute.objects.network import ImageKind


@dataclass(frozen=True)
class Example:
    """A labelled image."""

    source: str
    image: ImageArray
    labels: np.ndarray  # (z, y, x)
    radius: float  # of a typical object
    sign: int = 1  # -1 for dark objects

    @classmethod
    def of(cls, source: str, image: ImageArray, labels: np.ndarray, sign: int = 1) -> "Example":
        sizes = np.bincount(labels.ravel())[1:] * np.prod(image.spacing)
        typical = np.median(sizes[sizes > sizes.mean() / 4])  # not counting slivers
        radius = float(ball_radius(typical, image.ndim))
        return cls(source, image, labels.reshape(image.shape), radius, sign)

    @property
    def rgb(self) -> bool:
        return self.image.channels == 3

    @property
    def white(self) -> float | None:
        return 255.0 if self.rgb else None

    @property
    def kind(self) -> ImageKind:
        if self.image.ndim == 3:
            return "volume"
        return "stained" if self.rgb else "plane"


def read_examples(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.glob("*/*.labels.*")):
        name = path.name.split(".")[0]
        values = iio.imread(path.with_name(name + path.suffix))
        labels = iio.imread(path).astype(np.int32)
        source = f"{path.parent.name}/{name.split('_')[0]}"
        if labels.ndim == 3:
            layout = json.loads(path.with_name(f"{name}.json").read_text())
            source += f", spacing {layout['spacing'][0]}"
        else:
            layout = {"channel_axis": -1} if values.ndim == 3 else {}
            source += f", height {len(labels)}"
        sign = -1 if path.parent.name == "stained" else 1
        yield Example.of(source, ImageArray.of(values, **layout), labels, sign)


def f1_scores(labels: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The F1 score at an intersection over union of 0.5, and its mean from 0.5 to 0.9."""
    shared = contingency_table(truth.ravel(), labels.ravel(), sparse_type="array").toarray()
    true_sizes = shared.sum(axis=1)[1:]
    sizes = shared.sum(axis=0)[1:]
    overlaps = shared[1:, 1:] / np.maximum(true_sizes[:, None] + sizes - shared[1:, 1:], 1)
    matches = np.array([np.sum(overlaps > limit) for limit in np.linspace(0.5, 0.9, 9)])
    scores = 2 * matches / (np.count_nonzero(true_sizes) + np.count_nonzero(sizes))
    return float(scores[0]), float(scores.mean())
