"""The filters, one pixel at a time. Images are (*space, channel), and NaN is missing."""

import itertools
import math

import numpy as np

from .densities import interpolate


def _pixels(image, spacing):
    where = np.indices(image.shape[:-1]).reshape(image.ndim - 1, -1).T
    values = image.reshape(len(where), -1).astype(float)
    known = np.isfinite(values).all(axis=1)
    step = np.ones(image.ndim - 1) if spacing is None else np.divide(spacing, min(spacing))
    return where[known], values[known], step


def weighted_mean(image, weigh, spacing=None, guide=None):
    """`weigh(offsets in space, differences of value)` gives every pixel's weight."""
    where, values, step = _pixels(image, spacing)
    likeness = values if guide is None else guide[*where.T]
    out = image.astype(float)
    for k, pixel in enumerate(where):
        weights = weigh((where - pixel) * step, likeness - likeness[k])
        out[*pixel] = weights @ values / weights.sum()
    return out


def _squares(vectors):
    return (vectors**2).sum(axis=1)


def box(image, size, spacing=None):
    return weighted_mean(image, lambda d, _: 1.0 * (abs(d) <= size / 2).all(axis=1), spacing)


def binomial(image, size):
    def weigh(offsets, _):
        choose = np.vectorize(lambda k: math.comb(size - 1, int(k)) if k >= 0 else 0)
        return choose(offsets + size // 2).prod(axis=1)

    return weighted_mean(image, weigh)


def conditional_mean(image, radius, threshold, spacing=None):
    def weigh(offsets, unlike):
        return 1.0 * ((abs(offsets) <= radius).all(axis=1) & (_squares(unlike / threshold) < 1))

    return weighted_mean(image, weigh, spacing)


def bilateral(image, sigma_spatial, sigma_range, radius, spacing=None, guide=None):
    def weigh(offsets, unlike):
        exponent = _squares(offsets / sigma_spatial) + _squares(unlike / sigma_range)
        return (_squares(offsets) <= radius**2) * np.exp(-exponent / 2)

    return weighted_mean(image, weigh, spacing, guide)


def _kernel(squares, kernel):
    return np.exp(-squares / 2) if kernel == "gaussian" else 1.0 * (squares <= 1)


def neighborhood(image, radius, sigma_range, kernel, iterations, spacing=None):
    def weigh(offsets, unlike):
        return (_squares(offsets) <= radius**2) * _kernel(_squares(unlike / sigma_range), kernel)

    for _ in range(iterations):
        image = weighted_mean(image, weigh, spacing)
    return image


def mean_shift(image, spatial, bandwidth, kernel, steps, tolerance, spacing=None):
    where, values, step = _pixels(image, spacing)
    out, places = image.astype(float), where * step
    for pixel, start, value in zip(where, places, values, strict=True):
        place = start
        for _ in range(steps):
            apart = _squares((places - place) / spatial)
            unlike = _squares((values - value) / bandwidth)
            inside = apart <= (4 if kernel == "gaussian" else 1)
            weights = inside * _kernel(apart, kernel) * _kernel(unlike, kernel)
            if not weights.any():
                break
            moved, changed = (weights @ x / weights.sum() for x in (places - place, values - value))
            place = place + moved
            value = value + changed
            length = np.linalg.norm([*moved / spatial, *changed / bandwidth])
            if length < tolerance or np.linalg.norm(place - start) > 3 * spatial:
                break
        out[*pixel] = value
    return out


def isocontour_steps(image, pixel, radius, spatial, bandwidth, kernel, steps, samples=3000):
    """Mean shift on the continuous image, by dense random sampling of each simplex."""
    ndim, rng = image.ndim - 1, np.random.default_rng(0)
    points, centroids = [], []
    for cell in np.ndindex(*(n - 1 for n in image.shape[:-1])):
        for order in itertools.permutations(range(ndim)):
            vertices = cell + np.cumsum([np.zeros(ndim), *np.eye(ndim)[list(order)]], axis=0)
            points.append(rng.dirichlet(np.ones(ndim + 1), samples) @ vertices)
            centroids.append(np.tile(vertices.mean(axis=0), (samples, 1)))
    points, centroids = np.vstack(points), np.vstack(centroids)
    values = np.stack([interpolate(channel, points) for channel in np.moveaxis(image, -1, 0)], 1)
    known = ~np.isnan(values).any(axis=1)
    points, centroids, values = points[known], centroids[known], values[known]

    place, value = np.array(pixel, float), image[*pixel]
    for _ in range(steps):
        weights = _squares(centroids - place) <= radius**2
        weights = weights * _kernel(_squares((values - value) / bandwidth), kernel)
        if kernel == "gaussian":
            weights *= np.exp(-_squares((points - place) / spatial) / 2)
        place, value = (weights @ x / weights.sum() for x in (points, values))
    return value
