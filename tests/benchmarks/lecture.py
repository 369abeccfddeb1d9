"""Rajwade's experiment: a brute-force search for a turn and two scales, by each estimator.

The second image of an aligned pair is turned by 30°, scaled by 2^-0.3 and given noise. Each cell
is the mean absolute error in the angle, in degrees, and in the scales' exponents.
"""

from typing import get_args

import imageio.v3 as iio
import numpy as np
from measuring import header, row
from skimage.color import rgb2gray

import scenes
from napari_kde import compute
from napari_kde.compute.registration.estimators import Estimator

ANGLE, POWER = 30, -0.3
NOISES, BINS, TRIALS = (0.05, 0.2, 0.7), (32, 128), 2
POWERS = np.arange(-0.15, 0.65, 0.15)
GRID = {"angle": np.arange(-36, -23, 2), "scale_y": 2**POWERS, "scale_x": 2**POWERS}


def unit(image):
    grey = (rgb2gray(image[..., :3]) if image.ndim == 3 else image).astype(float)
    return (grey - grey.min()) / np.ptp(grey)


def main(*paths):
    fixed, other = map(unit, map(iio.imread, paths) if paths else scenes.two_contrasts())
    undo = scenes.motion(scenes.turn(-ANGLE) * 2**-POWER, 0, fixed.shape)
    moved, rng, errors = scenes.moved(other, undo), np.random.default_rng(0), {}
    for noise, bins, _ in ((n, b, t) for n in NOISES for b in BINS for t in range(TRIALS)):
        found = compute.landscape(
            fixed, rng.normal(moved, noise), GRID, estimators=get_args(Estimator), bins=bins
        )
        for estimator in found.information:
            angle, *scales = found.best(estimator).values()
            missed = abs(angle + ANGLE), np.mean(abs(np.log2(scales) + POWER))
            errors.setdefault(estimator, {}).setdefault((noise, bins), []).append(missed)
    header("Estimator", *(f"Noise {noise}, {bins} bins" for noise in NOISES for bins in BINS))
    for estimator, cells in errors.items():
        row(
            f"`{estimator}`",
            *("{:.1f}°, {:.2f}".format(*np.mean(x, axis=0)) for x in cells.values()),
        )
