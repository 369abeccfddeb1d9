"""Morphological clean-up of a foreground mask."""

import numpy as np
from scipy import ndimage

from ..engine.jit import kernel

# Fractions of a window at which `_vote` is a majority filter that leans towards foreground, a
# dilation, and an erosion.
_MAJORITY = 0.45
_ANY = 1e-6
_ALL = 1.0


def clean_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    """Remove specks, close gaps and fill small holes, in each plane of a (z, y, x) mask."""
    if not radius:
        return mask
    planes = []
    for plane in mask:
        despeckled = _vote(plane, radius, _MAJORITY)
        dilated = _vote(despeckled, radius + 1, _ANY)
        planes.append(_fill_holes(_vote(dilated, radius + 1, _ALL)))
    return np.array(planes)


@kernel
def _vote(mask: np.ndarray, radius: int, fraction: float) -> np.ndarray:
    """Where at least this fraction of the square around a pixel, within the image, is set.

    As a dilation it equals `scipy.ndimage.maximum_filter`. It is about six times as fast, and
    every frame takes three of these filters.
    """
    height, width = mask.shape
    out = np.empty_like(mask)
    columns = np.zeros(width, np.int32)  # sums over the window's rows
    cumulative = np.zeros(width + 2 * radius + 1, np.int32)  # of `columns`, padded by the radius
    window_ends = cumulative[2 * radius + 1 :]
    for y in range(-radius, height):
        if y + radius < height:
            for x in range(width):
                columns[x] += mask[y + radius, x]
        if y > radius:
            for x in range(width):
                columns[x] -= mask[y - radius - 1, x]
        if y >= 0:
            total = 0
            for x in range(width + radius):
                total += columns[x] if x < width else 0
                cumulative[x + radius + 1] = total
            rows = min(y + radius, height - 1) - max(y - radius, 0) + 1
            for x in range(width):
                area = rows * (min(x + radius, width - 1) - max(x - radius, 0) + 1)
                out[y, x] = window_ends[x] - cumulative[x] >= fraction * area
    return out


def _fill_holes(mask: np.ndarray) -> np.ndarray:
    """Fill the gaps that do not touch the border, and are no larger than the whole foreground."""
    if not mask.any():
        return mask
    gaps, count = ndimage.label(~mask)
    is_hole = np.arange(count + 1) > 0
    is_hole[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = False
    if not is_hole.any():
        return mask
    is_hole &= np.bincount(gaps.ravel()) <= np.count_nonzero(mask)
    return mask | is_hole.take(gaps)
