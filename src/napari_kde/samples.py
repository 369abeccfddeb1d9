"""Sample data that needs no download. Each function returns napari's layer data tuples."""

from typing import Any

import numpy as np
from scipy import ndimage
from skimage import data, transform

Sample = list[tuple[np.ndarray, dict[str, Any], str]]

# How the moving image of `pair` is turned, in degrees.
PAIR_ANGLE = 25.0
# The camera of the synthetic samples: counts in the dark, and for each photon.
_OFFSET, _GAIN = 500, 40


def clean_nuclei() -> np.ndarray:
    """`nuclei` without its noise."""
    rng, photons = np.random.default_rng(7), np.zeros((512, 512))
    y, x = np.indices(photons.shape)
    for row, column in np.ndindex(8, 8):
        centre = 32 + 64 * np.array([row, column]) + rng.uniform(-10, 10, 2)
        turn = rng.uniform(0, np.pi)
        along = (y - centre[0]) * np.cos(turn) + (x - centre[1]) * np.sin(turn)
        across = (x - centre[1]) * np.cos(turn) - (y - centre[0]) * np.sin(turn)
        inside = np.hypot(along / rng.uniform(15, 21), across / rng.uniform(11, 15)) < 1
        photons[inside] = rng.uniform(25, 80) * (rng.random() < 0.85)
    chromatin = 1 + 0.9 * ndimage.gaussian_filter(rng.normal(size=photons.shape), 2.5)
    return _OFFSET + _GAIN * (8 + ndimage.gaussian_filter(photons * chromatin, 0.8))


def _photographed(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    photons = rng.poisson((clean - _OFFSET) / _GAIN)
    return (_OFFSET + _GAIN * photons + rng.normal(0, 30, clean.shape)).astype(np.uint16)


def nuclei() -> Sample:
    """Synthetic fluorescent nuclei in 16 bits, with photon noise and a camera's offset."""
    counts = _photographed(clean_nuclei(), np.random.default_rng(8))
    return [
        (
            counts,
            {"name": "nuclei", "scale": (0.5, 0.5), "units": "um"},
            "image",
        )
    ]


def tissue() -> Sample:
    """Colon glands stained brown with DAB and blue with haematoxylin, from scikit-image.

    Its pixel size is nominal.
    """
    return [
        (
            data.immunohistochemistry(),
            {"name": "tissue", "rgb": True, "scale": (0.5, 0.5), "units": "um"},
            "image",
        )
    ]


def pair() -> Sample:
    """The tissue in two contrasts. The second is turned and shifted, and has larger pixels."""
    colour = data.immunohistochemistry().astype(float)
    fixed = colour[..., 2].astype(np.uint8)
    contrast = np.abs(colour[..., 0] - 0.5 * colour[..., 2] - 70) + 0.3 * (255 - colour[..., 1])
    moved = transform.rotate(contrast, PAIR_ANGLE, order=3, mode="reflect")[96:456, 60:420]
    moving = transform.downscale_local_mean(moved, 2) + np.random.default_rng(9).normal(
        0, 2, (180, 180)
    )
    return [
        (fixed, {"name": "fixed", "scale": (0.5, 0.5), "units": "um"}, "image"),
        (moving.astype(np.float32), {"name": "moving", "scale": (1, 1), "units": "um"}, "image"),
    ]


def traffic() -> Sample:
    """A synthetic clip: two discs cross a scene while the light fades and a corner flickers."""
    rng, scene = np.random.default_rng(10), 0.5 * data.gravel()[:320:2, :480:2] + 40.0
    y, x = np.indices(scene.shape)
    frames = np.empty((48, *scene.shape, 3), np.uint8)
    for t in range(len(frames)):
        frame = ndimage.gaussian_filter(scene, 1)[..., None] * (0.8, 1.0, 0.8)
        frame[:24, :40] += 60 * (t % 2)
        frame[np.hypot(y - 60, x - 25 - 4 * t) < 16] = (220, 60, 50)
        frame[np.hypot(y - 135 + 0.7 * t, x - 215 + 3.5 * t) < 13] = (60, 90, 230)
        frames[t] = np.clip(frame * (1 - 0.003 * t) + rng.normal(0, 3, frame.shape), 0, 255)
    return [(frames, {"name": "traffic", "rgb": True, "axis_labels": ("t", "y", "x")}, "image")]


def drifting() -> Sample:
    """A synthetic time lapse of the nuclei that drifts and bleaches, with one blank frame."""
    rng, scene = np.random.default_rng(11), clean_nuclei() - _OFFSET
    path = rng.normal(0.7, 1.5, (20, 2)).cumsum(axis=0)
    frames = [
        ndimage.shift(scene, step, order=1)[128:384, 128:384] * 0.98**t
        for t, step in enumerate(path)
    ]
    counts = _photographed(_OFFSET + np.array(frames), rng)
    counts[12] = _OFFSET
    place = {"scale": (5, 0.325, 0.325), "units": ("s", "um", "um"), "axis_labels": ("t", "y", "x")}
    return [(counts, {"name": "drifting", **place}, "image")]
