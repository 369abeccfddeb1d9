"""Rajwade's experiment: a brute-force search for a rotation and two scales, by each estimator.

The second image of an aligned pair is rotated by 30° and scaled by 2^-0.3. The pair is given as two
paths, or else is a sample. Each cell is the mean absolute error in the angle, in degrees, and in
the scales' exponents.
"""

from typing import NamedTuple, get_args

import imageio.v3 as iio
import numpy as np
from measuring import header, row
from skimage.color import rgb2gray

import scenes
from napari_kde import compute
from napari_kde.compute.registration.estimators import Estimator


class Condition(NamedTuple):
    step: int  # 2 takes every other pixel
    fixed_noise: float
    moving_noise: float


CONDITIONS = {
    "Half size, noise 0.7 in both": Condition(2, 0.7, 0.7),
    "Half size, noise 0.2 in both": Condition(2, 0.2, 0.2),
    "Half size, noise 0.7 in one": Condition(2, 0, 0.7),
    "Full size, noise 0.7 in both": Condition(1, 0.7, 0.7),
}
LINEAR = scenes.turn(30) * 2**-0.3
BINS = 32
TRIALS = 4
# Around the truth.
SCALES = 2 ** np.linspace(-0.7, 0.7, 5)
GRID = {"angle": np.linspace(-10, 10, 5), "scale_y": SCALES, "scale_x": SCALES}


def from_0_to_1(image):
    gray = (rgb2gray(image[..., :3]) if image.ndim == 3 else image).astype(float)
    return (gray - gray.min()) / np.ptp(gray)


def errors(fixed, other, condition, seed):
    """For each estimator, the error in the angle and the mean error in the two exponents."""
    fixed, other = (image[:: condition.step, :: condition.step] for image in (fixed, other))
    truth = scenes.motion(np.linalg.inv(LINEAR), 0, fixed.shape)
    rng = np.random.default_rng(seed)
    landscape = compute.landscape(
        rng.normal(fixed, condition.fixed_noise),
        rng.normal(scenes.moved(other, truth), condition.moving_noise),
        GRID,
        estimators=get_args(Estimator),
        bins=BINS,
        around=compute.Registration(truth),
    )
    peaks = [list(landscape.best(estimator).values()) for estimator in get_args(Estimator)]
    return [(abs(angle), np.abs(np.log2(scales)).mean()) for angle, *scales in peaks]


def main(*paths):
    pair = list(map(from_0_to_1, map(iio.imread, paths) if paths else scenes.two_contrasts()))
    columns = [
        np.mean([errors(*pair, condition, seed) for seed in range(TRIALS)], axis=0)
        for condition in CONDITIONS.values()
    ]
    header("Estimator", *CONDITIONS)
    for estimator, *cells in zip(get_args(Estimator), *columns, strict=True):
        row(f"`{estimator}`", *(f"{angle:.1f}°, {exponent:.2f}" for angle, exponent in cells))
