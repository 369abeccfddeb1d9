"""Cubic and sinc interpolants. Their areas have no closed form, so they are upsampled."""

from typing import Literal, TypeAlias

import numpy as np
from scipy import ndimage

from ..engine.image import Region

Interpolant: TypeAlias = Literal["linear", "cubic", "sinc"]

# How many pixels each way a value depends on.
RADIUS = {"linear": 1, "cubic": 2, "sinc": 8}


def factor(ndim: int) -> int:
    """How many times finer the upsampled grid is."""
    return 4 if ndim < 3 else 2


def upsample(values: np.ndarray, cells: Region, interpolant: Interpolant, times: int) -> np.ndarray:
    """The fine grid over the `cells` of a (z, y, x) block, with NaN next to missing pixels."""
    missing = np.isnan(values)
    if missing.any() and not missing.all():
        nearest = ndimage.distance_transform_edt(
            missing, return_distances=False, return_indices=True
        )
        values = values[tuple(nearest)]
    holes = missing.astype(float)
    for axis, span in enumerate(cells):
        if span.stop - span.start > 1:
            values = _along(values, axis, span, interpolant, times)
            holes = _along(holes, axis, span, "linear", times)
        else:
            values, holes = (x.take([span.start], axis) for x in (values, holes))
    return np.ascontiguousarray(np.where(holes > 0, np.nan, values))


def _along(
    values: np.ndarray, axis: int, span: slice, interpolant: Interpolant, times: int
) -> np.ndarray:
    reach = RADIUS[interpolant]
    lines = np.moveaxis(values, axis, -1)
    # Mirroring through the last point keeps a ramp straight up to the border.
    lines = np.pad(lines, [(0, 0), (0, 0), (reach, reach)], "reflect", reflect_type="odd")
    kept = slice(span.start + reach, span.stop + reach)
    phases = [lines[..., kept]]
    for phase in range(1, times):
        taps = _taps(np.abs(np.arange(-reach, reach + 1) - phase / times), interpolant)
        phases.append(ndimage.correlate1d(lines, taps / taps.sum())[..., kept])
    fine = np.stack(phases, axis=-1).reshape(*lines.shape[:2], -1)
    return np.moveaxis(fine[..., : 1 - times], -1, axis)


def _taps(distance: np.ndarray, interpolant: Interpolant) -> np.ndarray:
    """The hat, Keys' cubic, or a sinc under Lanczos' window."""
    reach, d = RADIUS[interpolant], distance
    if interpolant == "linear":
        taps = 1 - d
    elif interpolant == "cubic":
        taps = np.where(d < 1, (1.5 * d - 2.5) * d**2 + 1, -0.5 * (d - 1) * (d - 2) ** 2)
    else:
        taps = np.sinc(d) * np.sinc(d / reach)
    return np.where(d < reach, taps, 0)
