"""Test images with known answers."""

import numpy as np
from scipy import ndimage
from skimage import data


def noisy_photograph(shape=(72, 90), noise=6, seed=0):
    """Whole numbers from 0 to 255, so that every dtype can hold them."""
    clean = 0.8 * data.camera()[80 : 80 + shape[0], 200 : 200 + shape[1]] + 25
    return np.clip(np.random.default_rng(seed).normal(clean, noise).round(), 0, 255)


def texture(shape, width=2.0, seed=0):
    """Smooth random structure at two scales, of mean 0 and deviation 1."""
    rng = np.random.default_rng(seed)
    layers = [ndimage.gaussian_filter(rng.normal(size=shape), s * np.array(width)) for s in (1, 3)]
    return (sum(x / x.std() for x in layers) / np.sqrt(2)).astype(np.float32)


def blobs(grid=(4, 4), spacing=None, noise=120, seed=0):
    """Noisy 16-bit balls of differing brightness, and their labels."""
    rng, spacing = np.random.default_rng(seed), np.array(spacing or [1] * len(grid))
    at = np.moveaxis(np.indices(np.multiply(grid, 36) // spacing), 0, -1) * spacing
    truth = np.zeros(at.shape[:-1], int)
    for label, cell in enumerate(np.ndindex(grid), 1):
        centre = 36 * np.array(cell) + 18 + rng.uniform(-3, 3, len(grid))
        truth[np.linalg.norm(at - centre, axis=-1) < rng.uniform(9, 13)] = label
    levels = np.r_[400, rng.uniform(1000, 2500, truth.max())]
    clean = ndimage.gaussian_filter(levels[truth], 0.7 / spacing)
    return rng.normal(clean, noise).clip(0).astype(np.uint16), truth


def overlaps(labels, truth):
    """For each true region but 0, its best intersection over union."""
    return np.array([
        max(np.sum(found & inside) / np.sum(found | inside)
            for found in (labels == k for k in np.unique(labels[inside])))
        for inside in (truth == t for t in range(1, truth.max() + 1))
    ])  # fmt: skip


def motion(linear, shift, shape):
    """The homogeneous matrix of a linear map about the middle of an image, and then a shift."""
    centre, matrix = (np.array(shape) - 1) / 2, np.eye(len(shape) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = linear, centre + shift - linear @ centre
    return matrix


def turn(degrees):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[c, -s], [s, c]])


def moved(image, matrix):
    """The image that `matrix` registers onto this one."""
    return ndimage.affine_transform(image, matrix, order=3, mode="nearest")


def bent(image, size, width, seed=0):
    """The image under a smooth random deformation of about this size in pixels.

    Also returns, for each of the new image's pixels, the point of the old one that it shows.
    """
    rng = np.random.default_rng(seed)
    waves = [ndimage.gaussian_filter(rng.normal(size=image.shape), width) for _ in image.shape]
    origins = np.indices(image.shape) + size * np.array(waves) / np.std(waves)
    return ndimage.map_coordinates(image, origins, mode="reflect"), np.moveaxis(origins, 0, -1)


def two_contrasts():
    """The same section in two contrasts that no straight line relates."""
    colour = data.immunohistochemistry()[::2, ::2].astype(np.float32)
    return colour[..., 2], abs(colour[..., 0] - 0.5 * colour[..., 2] - 70) + 0.3 * (
        255 - colour[..., 1]
    )


def two_channels():
    """The same section in two contrasts that have their fine structure in common."""
    red, _, blue = np.moveaxis(data.immunohistochemistry()[::2, ::2].astype(np.float32), -1, 0)
    return blue, (255 - red) ** 2 / 255


def error(found, truth, shape):
    """The furthest that a corner lands from where it should."""
    corners = np.c_[
        np.indices((2,) * len(shape)).reshape(len(shape), -1).T * shape, np.ones(2 ** len(shape))
    ]
    return np.linalg.norm(corners @ (found - truth).T, axis=1).max()


def drifting(path, shape):
    """Frames of one texture, whose corrections are the shifts of the path."""
    margin = int(np.abs(path).max()) + 4
    scene = ndimage.spline_filter(texture(np.add(shape, 2 * margin)))
    ones = np.ones(len(shape))
    return np.array(
        [ndimage.affine_transform(scene, ones, margin + x, shape, prefilter=False) for x in path]
    )


def crawling_cells(path, shape, fraction=1.0, speed=0.5):
    """Frames of round cells that drift along the path, while a fraction of them also wander."""
    rng = np.random.default_rng(0)
    count = np.prod(shape) // 300
    steps = ndimage.gaussian_filter1d(rng.normal(size=(len(path), count, 2)), 2, axis=0)
    steps *= speed / steps.std() * (np.arange(count) < fraction * count)[:, None]
    centers = rng.uniform(-20, np.add(shape, 20), (count, 2)) + steps.cumsum(0) - path[:, None]
    widths = rng.uniform(2.5, 4.5, (count, 1))
    y, x = (
        np.exp(-(((np.arange(length) - centers[..., [axis]]) / widths) ** 2) / 2)
        for axis, length in enumerate(shape)
    )
    return y.swapaxes(1, 2) @ x


CAMERA_PATTERNS = ("vignette", "field stop", "label", "grain", "dust", "all")


def behind_pattern(frames, pattern):
    """Photon counts of frames near 1,000, from a camera that adds this pattern, all, or none."""
    rng = np.random.default_rng(0)
    shape = frames.shape[1:]
    radius = np.hypot(*np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j])
    specks = ndimage.gaussian_filter((rng.random(shape) < 1e-3) * 20.0, 2)
    transmission = {
        "vignette": np.exp(-1.5 * radius**2),
        "field stop": ndimage.gaussian_filter((radius < 0.9) * 1.0, 1.5),
        "dust": 1 - specks.clip(0, 0.9),
    }
    transmission["all"] = np.prod(list(transmission.values()), axis=0)
    counts = rng.poisson((frames * transmission.get(pattern, 1)).clip(0)) + 100.0
    if pattern in ("grain", "all"):
        counts += rng.normal(0, 100, shape)
    if pattern in ("label", "all"):
        counts[:, 6:18, 8:68] = np.kron(rng.random((6, 30)) < 0.5, np.full((2, 2), 4000))
    return counts
