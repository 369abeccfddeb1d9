"""Each filter's time beside its fastest rival's, with the same options."""

from functools import partial

import cv2
import numpy as np
import SimpleITK as sitk
from measuring import against, header
from skimage import data

from napari_kde import compute


def noisy(image, times):
    tiled = np.tile(image, (times, times, 1)[: image.ndim])
    return np.random.default_rng(0).normal(tiled, 8).astype("f4")


def main():
    large, gray, color = (
        noisy(data.camera(), 4),
        noisy(data.camera(), 2),
        noisy(data.astronaut(), 2),
    )
    taps = np.float32([1, 6, 15, 20, 15, 6, 1]) / 64
    weights = np.random.default_rng(0).random((5, 5), "f4")
    header("Filter", "napari-kde", "Rival", "Its time", "Ratio")
    for size in (11, 101):
        against(
            f"box {size}, 2048²",
            partial(compute.box, large, size=size),
            "OpenCV blur",
            partial(cv2.blur, large, (size, size)),
            21,
        )
    against(
        "binomial 7, 2048²",
        partial(compute.binomial, large, size=7),
        "OpenCV sepFilter2D",
        partial(cv2.sepFilter2D, large, -1, taps, taps),
        21,
    )
    against(
        "convolve 5 × 5, 2048²",
        partial(compute.convolve, large, weights),
        "OpenCV filter2D",
        partial(cv2.filter2D, large, -1, weights),
        21,
    )

    for name, image, radius in (
        ("grey", gray, 3),
        ("grey", gray, 6),
        ("grey", gray, 15),
        ("colour", color, 6),
    ):
        options = {
            "sigma_spatial": radius / 2,
            "sigma_range": 20,
            "channel_axis": -1 if image.ndim == 3 else None,
        }
        rival = partial(cv2.bilateralFilter, image, 2 * radius + 1, 20, radius / 2)
        against(
            f"bilateral, {name} 1024², radius {radius}",
            partial(compute.bilateral, image, **options),
            "OpenCV bilateralFilter",
            rival,
            21,
        )
    volume = gray[:512, :512].reshape(64, 64, 64)
    rival = partial(sitk.Bilateral, sitk.GetImageFromArray(volume), 1.2, 20)
    against(
        "bilateral, 64³, radius 3",
        partial(compute.bilateral, volume, sigma_spatial=1.2, sigma_range=20),
        "SimpleITK Bilateral",
        rival,
        3,
    )

    # OpenCV has neither, but its bilateral filter without spatial weights does as much work.
    rival = partial(cv2.bilateralFilter, gray, 13, 20, 1e6)
    against(
        "neighborhood, 1024², radius 6",
        partial(compute.neighborhood, gray, radius=6, sigma_range=20),
        "OpenCV bilateralFilter",
        rival,
        21,
    )
    against(
        "conditional mean, 1024², radius 5",
        partial(compute.conditional_mean, gray, radius=5, threshold=20),
        "OpenCV bilateralFilter",
        rival,
        21,
    )

    stop = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 5, 1)
    for name, image, radius, estimator in (
        ("colour", data.astronaut(), 7, "pixels"),
        ("colour", data.astronaut(), 15, "pixels"),
        ("grey, isocontours", data.camera(), 7, "isocontour"),
    ):
        options = {
            "spatial_bandwidth": radius,
            "range_bandwidth": 16,
            "max_iterations": 5,
            "tolerance": 1 / 16,
        }
        ours = partial(
            compute.mean_shift,
            image,
            estimator=estimator,
            channel_axis=-1 if image.ndim == 3 else None,
            **options,
        )
        rival = partial(
            cv2.pyrMeanShiftFiltering, data.astronaut(), radius, 16, maxLevel=0, termcrit=stop
        )
        against(
            f"mean shift, {name}, 512², radius {radius}",
            ours,
            "OpenCV pyrMeanShiftFiltering, colour",
            rival,
            3,
        )
