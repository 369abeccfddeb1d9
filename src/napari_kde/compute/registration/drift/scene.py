"""Telling a scene from what a camera adds to it.

A scene comes through the lens. It is therefore smoother than a sensor's grain, and noisy, which a
burnt-in label is not. It also varies in both directions, unlike the edge of a field stop.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .cells import cell_moments, cell_sides
from .details import TINY, Details, by_period, without_lines
from .frames import View, binned, median

# A cell is judged by its squared slope along the flattest direction, after this much blur.
_SIGMA = 2.0
# That must be these fractions of its squared Laplacian, which is four times what grain gives, of
# its squared slope along the steepest direction, and of its squared value, unlike a vignette's.
_ABOVE_GRAIN = 0.01
_STRAIGHT = 0.15
_BROAD = 0.008
# In pixels: how far the border or a hole shapes the detail, and how far a bright label does.
_MARGIN = 6
_LABEL_MARGIN = 12
# A pixel is burnt in if it varies by less than this fraction of what most do.
_FROZEN = 0.01
# A place is left out if this fraction of its pixels are burnt in, or missing, over all frames.
_UNUSABLE = 0.25
# A scene stays put where it has this many times the squared slope of its changes.
_STEADY = 3.0
# For each cell in which a scene changes, it may stay put in this many by chance.
_STEADY_BY_CHANCE = 0.25


class StillPart(NamedTuple):
    """What stays put in some frames."""

    extent: float  # the cells in which it is a scene, beyond what chance leaves of one that changes
    darkness: float  # 1 if it is all dark specks, as dust is, and -1 if it is all bright ones

    @classmethod
    def of(
        cls,
        frames: list[np.ndarray],
        views: list[Details],
        left_out: Callable[[Details], np.ndarray | bool],
    ) -> "StillPart":
        """`left_out` gives the pixels of a view that are not to be judged."""
        missing = np.isnan(frames).mean(axis=0, dtype=np.float32)
        ranges = np.fmax.reduce(frames) - np.fmin.reduce(frames)
        burnt_in = (ranges < _FROZEN * median(ranges)).astype(np.float32)
        cubes: list[float] = []
        restless = 0.0
        for details in views:
            view = details.view
            ignored = _near(view, missing, _MARGIN, border=True)
            ignored |= _near(view, burnt_in, _LABEL_MARGIN, border=False)
            ignored |= left_out(details)
            still = _Cells.of(view, details.mean, ignored)
            unlined = _Cells.of(view, without_lines(details.mean), ignored)
            changes = [_Cells.of(view, x, ignored) for x in by_period(details.differences)]
            is_steady = still.slopes > _STEADY * np.mean([x.slopes for x in changes], axis=0)
            cubes += still.cubes[still.show_scene & unlined.show_scene & is_steady].tolist()
            restless += np.mean([np.count_nonzero(x.show_scene & ~is_steady) for x in changes])
        extent = len(cubes) - _STEADY_BY_CHANCE * restless
        return cls(extent, -sum(cubes) / float(np.abs(cubes).sum() or 1))


class _Cells(NamedTuple):
    """What each cell of an image's detail looks like."""

    slopes: np.ndarray  # squared, along the flattest direction
    show_scene: np.ndarray
    cubes: np.ndarray  # their sum, which is negative for a dark speck and near 0 along an edge

    @classmethod
    def of(cls, view: View, detail: np.ndarray, ignored: np.ndarray) -> "_Cells":
        smooth = view.blurred(detail, _SIGMA)
        laplacian = sum(np.diff(detail, 2, axis, 0, 0) for axis in (1, 2))
        images = [*np.gradient(smooth, axis=(1, 2)), smooth, smooth * smooth]
        images.append(np.where(ignored, np.nan, laplacian))
        sums, counts = cell_moments(np.array(images, np.float32), cell_sides(view.shape))
        flattest, steepest = np.linalg.eigvalsh(sums[:, :2, :2]).T
        limits = [_ABOVE_GRAIN * sums[:, 4, 4], _STRAIGHT * steepest, _BROAD * sums[:, 2, 2]]
        show_scene = (flattest > np.max(limits, axis=0)) & (counts > counts.max() / 2)
        roundness = flattest / (steepest + TINY)
        return cls(flattest, show_scene, sums[:, 2, 3] * roundness**2)


def _near(view: View, unusable: np.ndarray, margin: int, border: bool) -> np.ndarray:
    """Within a margin of the view's pixels that are largely unusable, and perhaps of its border."""
    sides = [1, *(2 * min(margin, length // 8) + 1 for length in view.shape[1:].tolist())]
    pixels = binned(unusable, view.factors) > _UNUSABLE
    return ndimage.maximum_filter(pixels, sides, mode="constant", cval=border)
