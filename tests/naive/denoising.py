"""The passes of `denoise`, on one channel whose noise has a variance of 1.

A patch is named by its first pixel, (z, y, x), and a group is a list of those.
"""

import itertools

import numpy as np


def patch_at(image, corner, shape):
    return image[tuple(slice(k, k + n) for k, n in zip(corner, shape, strict=True))]


def distances(guide, reference, shape, window, penalty):
    """From the reference, of each patch in a window that is centred on it but within the image."""
    spans = []
    for k, size, side, length in zip(reference, window, shape, guide.shape, strict=True):
        first = np.clip(k - size // 2, 0, length - side + 1 - size)
        spans.append(range(first, first + size))
    own = patch_at(guide, reference, shape)
    return {
        (z, y, x): np.sum((patch_at(guide, (z, y, x), shape) - own) ** 2)
        + penalty * ((y - reference[1]) ** 2 + (x - reference[2]) ** 2)
        for z, y, x in itertools.product(*spans)
    }


def haar(length):
    """The orthonormal Haar wavelets, with the constant one first."""
    if length == 1:
        return np.ones((1, 1))
    wider = np.kron(haar(length // 2), [1, 1])
    return np.vstack([wider, np.kron(np.eye(length // 2), [1, -1])]) / np.sqrt(2)


def threshold(noisy, noise, shape, limit):
    """Estimates of a group's patches, which are rows, and their weight. `noise` is a covariance."""
    across = haar(len(noisy))
    within = np.kron(np.kron(haar(shape[0]), haar(shape[1])), haar(shape[2]))
    coefficients = across @ noisy @ within.T
    variances = np.diag(within @ noise @ within.T)
    kept = coefficients**2 > limit * variances
    kept[0, 0] = True
    return across.T @ (kept * coefficients) @ within, 1 / np.sum(kept * variances)


def posterior_mean(noisy, pilot, noise, prior):
    """The same, under the Gaussian density that the pilot's patches are a sample from."""
    covariance = np.cov(pilot.T, bias=True)
    discount = 1 - prior.faint_discount / (1 + covariance.diagonal().mean() / 0.5)
    # Keep what varies with the most variable pixel, and so on, until the rest is negligible.
    rest = covariance
    while rest.diagonal().max() >= discount * prior.tolerance:
        pixel = rest.diagonal().argmax()
        rest = rest - np.outer(rest[pixel], rest[pixel]) / rest[pixel, pixel]
    covariance = covariance - rest

    mean = prior.pilot_weight * pilot.mean(axis=0) + (1 - prior.pilot_weight) * noisy.mean(axis=0)
    gain = covariance @ np.linalg.inv(covariance + discount * prior.shrinkage * noise)
    return mean + (noisy - mean) @ gain.T, 1 / (1 + np.trace(gain))


def average(images, groups, shape, estimate):
    """At each pixel, the weighted mean of what `estimate` makes of the images' groups.

    A pixel that is in no group is that of the last image, the pilot.
    """
    taper = np.einsum("z,y,x->zyx", *(np.kaiser(n, 2) for n in shape))
    sums = np.zeros(images[0].shape)
    weights = np.zeros(images[0].shape)
    for group in groups:
        patches = [np.array([patch_at(x, k, shape).ravel() for k in group], float) for x in images]
        estimates, weight = estimate(*patches)
        for corner, patch in zip(group, estimates, strict=True):
            patch_at(sums, corner, shape)[...] += weight * taper * patch.reshape(shape)
            patch_at(weights, corner, shape)[...] += weight * taper
    return np.divide(sums, weights, out=images[-1].astype(float), where=weights > 0)
