"""A training set: labelled images, random variants of them, and synthetic ones."""

import collections
from dataclasses import replace

import numpy as np
from labelled_images import Example
from scipy import ndimage
from skimage import transform
from synthetic_nuclei import (
    chromatin,
    degrade,
    log_uniform,
    random_field,
    random_outlines,
    smooth_noise,
)

from napari_kde.compute.engine.image import ImageArray
from napari_kde.compute.objects.network import ImageKind

# For each kind: how often a labelled image is drawn, and how many images are synthetic or empty.
DRAWN = {"plane": 320, "stained": 220, "volume": 80}
SYNTHETIC = {"plane": 220, "stained": 130, "volume": 130}
EMPTY = {"plane": 20, "stained": 0, "volume": 6}
UNCHANGED_FRACTION = 0.4
# Optical densities in red, green and blue, relative to that in red.
HEMATOXYLIN = np.array([1.0, 1.15, 0.55])[:, None, None]
DAB = np.array([1.0, 1.6, 2.1])[:, None, None]


def training_examples(examples: list[Example], kind: ImageKind) -> list[Example]:
    """The images of rare sources are drawn more often."""
    rng = np.random.default_rng(0)
    own = [each for each in examples if each.kind == kind]
    per_source = collections.Counter(each.source for each in own)
    chances = np.array([per_source[each.source] ** -0.5 for each in own])

    def draw() -> Example:
        return own[rng.choice(len(own), p=chances / chances.sum())]

    chosen = list(own)
    for _ in range(DRAWN[kind]):
        if rng.random() < UNCHANGED_FRACTION:
            chosen.append(draw())
        elif kind == "stained":
            chosen.append(stain_variant(rng, draw(), draw()))
        else:
            chosen.append(gray_variant(rng, draw()))
    if kind == "plane":  # stains also come in grey
        chosen += [replace(x, image=x.image.without_channels()) for x in examples if x.rgb]
    ndim = 3 if kind == "volume" else 2
    for _ in range(SYNTHETIC[kind]):
        if kind == "stained":
            image, labels = synthetic_section(rng, draw())
        else:
            values, labels, spacing = random_field(rng, ndim)
            image = ImageArray.of(values, spacing=spacing)
        if labels.any():
            chosen.append(Example.of("synthetic", image, labels, -1 if kind == "stained" else 1))
    return chosen + [empty_field(rng, ndim) for _ in range(EMPTY[kind])]


def empty_field(rng: np.random.Generator, ndim: int) -> Example:
    """Smooth noise, such as a denoiser leaves, seen at the size of its own blobs."""
    sigma = rng.uniform(1, 3)
    image = ImageArray.of(smooth_noise(rng, (40,) * 3 if ndim == 3 else (120,) * 2, sigma))
    return Example("empty", image, np.zeros(image.shape, np.int32), sigma * rng.uniform(1.8, 3))


def gray_variant(rng: np.random.Generator, example: Example) -> Example:
    """The example as another microscope might have shown it."""
    image = example.image
    gray = example.sign * image.read((), image.whole)[0]
    inside = example.labels > 0
    gray = gray - np.median(gray[~inside])
    gray = np.sign(gray) * np.abs(gray / np.median(gray[inside])) ** log_uniform(rng, 0.8, 1.25)
    if rng.random() < 0.4:
        texture = np.where(inside, chromatin(rng, gray.shape, example.radius), 1)
        gray = gray * ndimage.gaussian_filter(texture, 0.7)
    if rng.random() < 0.6:  # some nuclei are far dimmer than their neighbours
        nearest = ndimage.distance_transform_edt(
            ~inside, return_distances=False, return_indices=True
        )
        gains = np.exp(-np.abs(rng.normal(0, rng.uniform(0.3, 1), example.labels.max() + 1)))
        gain = ndimage.gaussian_filter(gains[example.labels[*nearest]], 1)
        gray = gray + (gain - 1) * ndimage.gaussian_filter(np.maximum(gray, 0), 0.7)
    gray = degrade(rng, gray + 0.3, example.radius, log_uniform(rng, 0.008, 0.5))
    return replace(example, image=replace(image, data=gray.reshape(image.data.shape)), sign=1)


def stain_variant(rng: np.random.Generator, example: Example, other: Example) -> Example:
    """The example with its nuclei paler, mottled or hollow, and the other's stroma added."""
    labels = example.labels[0]
    radius = example.radius
    inside = ndimage.gaussian_filter(np.float32(labels > 0), 0.8)
    stroma = stroma_of(example)
    nuclei = optical_densities(example) - stroma
    depth = np.minimum(ndimage.distance_transform_edt(labels > 0) / (0.35 * radius), 1)
    strengths = np.exp(rng.normal(-rng.uniform(0, 0.5), 0.2, labels.max() + 1))[labels]
    hollowness = (rng.uniform(0, 1) * np.sqrt(rng.random(labels.max() + 1)))[labels]
    factor = strengths * (1 - hollowness * depth**2) * chromatin(rng, labels.shape, radius)
    nuclei *= 1 + inside * (ndimage.gaussian_filter(factor, 0.7) - 1)
    if rng.random() < 0.12:  # an antibody stains some nuclei brown
        brown = inside * (rng.random(labels.max() + 1) < rng.random())[labels]
        nuclei += brown * (DAB * nuclei[0] * rng.uniform(0.8, 1.5) - nuclei)
    densities = stroma + nuclei
    if rng.random() < 0.6:
        clutter = stroma_of(other)
        clutter = transform.rescale(clutter, radius / other.radius, channel_axis=0)
        widths = [(0, 0), *((0, length) for length in labels.shape)]
        clutter = np.pad(clutter, widths, "symmetric")[:, : len(labels), : labels.shape[1]]
        flat = clutter.mean(axis=(1, 2), keepdims=True)
        densities += rng.uniform(0.3, 1) * (clutter + inside * (flat - clutter))
    return replace(example, image=photographed(rng, densities, radius))


def synthetic_section(rng: np.random.Generator, example: Example) -> tuple[ImageArray, np.ndarray]:
    """Synthetic nuclei, from dense to a bare membrane, in the example's stroma."""
    radius = example.radius
    side = round(22 * radius)
    stroma = stroma_of(example)[:, :side, :side] * rng.uniform(0.6, 2)
    shape = stroma.shape[1:]
    labels, distances = random_outlines(rng, shape, radius)
    count = labels.max() + 1
    interior = (log_uniform(rng, 0.08, 0.7) * np.exp(rng.normal(0, 0.45, count)))[labels]
    membrane = np.exp(-(((0.95 - distances) / rng.uniform(0.06, 0.16)) ** 2))
    membrane *= rng.uniform(0.1, 0.8) * np.exp(0.4 * smooth_noise(rng, shape, 0.2 * radius))
    dye = interior * chromatin(rng, shape, radius) * chromatin(rng, shape, radius) + membrane
    paler = rng.uniform(0.3, 1) * ndimage.gaussian_filter(stroma, (0, radius, radius))
    inside = labels > 0
    change = inside * (paler + HEMATOXYLIN * np.minimum(dye, 2) - stroma)
    densities = stroma + ndimage.gaussian_filter(change, (0, 0.06 * radius, 0.06 * radius))
    return photographed(rng, densities, radius), labels


def optical_densities(example: Example) -> np.ndarray:
    """(channel, y, x)."""
    return -np.log((example.image.read((), example.image.whole)[:, 0] + 8) / 263)


def stroma_of(example: Example) -> np.ndarray:
    """The optical densities, with each nucleus filled from its surroundings."""
    cache = example.image.cache
    if "stroma" not in cache:
        densities = optical_densities(example)
        outside = np.float32(~ndimage.binary_dilation(example.labels[0] > 0, iterations=2))[None]
        sigma = (0, example.radius / 2, example.radius / 2)
        weights = ndimage.gaussian_filter(outside, sigma) + 1e-3
        sums = ndimage.gaussian_filter(densities * outside, sigma) + 1e-3 * densities
        cache["stroma"] = np.where(outside, densities, sums / weights)
    return cache["stroma"]


def photographed(rng: np.random.Generator, densities: np.ndarray, radius: float) -> ImageArray:
    """An RGB image of optical densities, with another laboratory's dyes, focus and noise."""
    mixing = np.diag(np.exp(rng.normal(0, 0.15, 3))) + rng.normal(0, 0.1, (3, 3))
    densities = np.tensordot(mixing, densities, 1)
    densities *= min(log_uniform(rng, 0.7, 1.3), 1.6 / abs(np.median(densities.max(axis=0))))
    sigma = rng.uniform(0, 0.08) * radius
    values = ndimage.gaussian_filter(263 * np.exp(-densities) - 8, (0, sigma, sigma))
    values += rng.normal(0, log_uniform(rng, 0.5, 5), values.shape)
    return ImageArray(np.float32(values.clip(0, 255)), 0)
