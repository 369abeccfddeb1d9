"""From pixels that are improbable to whole objects."""

import numpy as np
from scipy import ndimage

from ..engine.jit import kernel


def clean_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    """Each plane of a (z, y, x) mask without specks, with gaps closed and small holes filled."""
    if not radius:
        return mask
    planes = []
    for plane in mask:
        for reach, share in ((radius, 0.45), (radius + 1, 1e-6), (radius + 1, 1.0)):
            plane = _vote(plane, reach, share)
        planes.append(_filled(plane))
    return np.array(planes)


@kernel
def _vote(mask: np.ndarray, radius: int, share: float) -> np.ndarray:
    """Where at least this share of the square around a pixel, within the image, is set."""
    height, width = mask.shape
    out, columns = np.empty_like(mask), np.zeros(width, np.int32)
    running = np.zeros(width + 2 * radius + 1, np.int32)
    for y in range(-radius, height):
        if y + radius < height:
            for x in range(width):
                columns[x] += mask[y + radius, x]
        if y > radius:
            for x in range(width):
                columns[x] -= mask[y - radius - 1, x]
        if y >= 0:
            total, rows = 0, min(y + radius, height - 1) - max(y - radius, 0) + 1
            for x in range(width + radius):
                total += columns[x] if x < width else 0
                running[x + radius + 1] = total
            ahead = running[2 * radius + 1 :]
            for x in range(width):
                area = rows * (min(x + radius, width - 1) - max(x - radius, 0) + 1)
                out[y, x] = ahead[x] - running[x] >= share * area
    return out


def _filled(mask: np.ndarray) -> np.ndarray:
    """A hole is enclosed, and no larger than the objects around it."""
    if not mask.any():
        return mask
    gaps, _ = ndimage.label(~mask)
    outside = np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])
    enclosed = np.ones(gaps.max() + 1, bool)
    enclosed[outside] = enclosed[0] = False
    if not enclosed.any():
        return mask
    enclosed &= np.bincount(gaps.ravel()) <= np.count_nonzero(mask)
    return mask | enclosed.take(gaps)
