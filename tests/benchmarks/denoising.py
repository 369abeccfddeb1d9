"""How much noise each filter removes with no options, and the speed and memory of `denoise`.

The argument `speed` or `memory` chooses one of the other two tables.
"""

from functools import partial

import cv2
import numpy as np
from measuring import against, header, peak_bytes, race, row
from scipy import ndimage
from skimage import data, restoration

from napari_kde import compute, samples

NAMES = (
    "denoise",
    "bilateral",
    "neighborhood",
    "conditional_mean",
    "mean_shift",
    "binomial",
    "box",
)


def gain(result, noisy, clean):
    return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((result - clean) ** 2))


def tuned_bilateral(noisy, clean):
    sigma = np.std(noisy - clean)
    return max(
        gain(cv2.bilateralFilter(noisy, 2 * int(np.ceil(2 * s)) + 1, r * sigma, s), noisy, clean)
        for s in (0.8, 1.2, 1.7, 2.4, 3.5)
        for r in (1.4, 2, 2.8, 4, 5.6, 8)
    )


def quality():
    rng = np.random.default_rng(0)
    camera = data.camera()
    blurred = ndimage.convolve(rng.normal(0, 20, camera.shape), np.outer([1, 2, 1], [1, 2, 1]) / 6)
    problems = {
        "Photograph, σ = 20": (rng.normal(camera, 20), camera),
        "Colour, σ = 20": (rng.normal(data.astronaut(), 20), data.astronaut()),
        "Photograph, correlated noise": (camera + blurred, camera),
        "Nuclei, photon noise": (samples.nuclei()[0][0], samples.clean_nuclei()),
    }
    pairs = [(noisy.astype("f4"), clean) for noisy, clean in problems.values()]
    header("Filter", *problems, "Time on the photograph")
    tuned = (f"{tuned_bilateral(*pair):.1f} dB" for pair in pairs)
    row("OpenCV's bilateral, tuned on the clean image", *tuned, "")
    for name in NAMES:
        function = getattr(compute, name)
        gains = (
            gain(function(noisy, channel_axis=-1 if noisy.ndim == 3 else None), noisy, clean)
            for noisy, clean in pairs
        )
        (seconds,) = race(partial(function, pairs[0][0]), rounds=3)
        row(f"`{name}`", *(f"{x:.1f} dB" for x in gains), f"{seconds:.2f} s")


def speed():
    rng = np.random.default_rng(0)
    grey, color = (
        rng.normal(x, 20).clip(0, 255).astype("u1") for x in (data.camera(), data.astronaut())
    )
    volume = rng.normal(np.stack([data.camera()[k : k + 64, 200:264] for k in range(100, 132)]), 20)
    header("Image", "`denoise`", "Rival", "Its time", "Ratio")
    rival = partial(cv2.fastNlMeansDenoising, grey, h=20)
    against("grey, 512²", partial(compute.denoise, grey), "OpenCV's non-local means", rival)
    rival = partial(cv2.fastNlMeansDenoisingColored, color, h=10, hColor=10)
    ours = partial(compute.denoise, color, channel_axis=-1)
    against("colour, 512²", ours, "OpenCV's non-local means", rival)
    rival = partial(restoration.denoise_nl_means, volume, 3, 4, 15)
    against(
        "32 × 64 × 64", partial(compute.denoise, volume), "scikit-image's non-local means", rival, 3
    )


def memory():
    counts = samples.nuclei()[0][0][:512, :512]
    compute.denoise(counts)  # compile
    compute.denoise(counts.reshape(16, 128, 128))
    rng = np.random.default_rng(0)
    slices = np.stack([rng.poisson(samples.clean_nuclei()[:512, :512] / 40) for _ in range(100)])
    header("16-bit image", "Peak memory beyond the input and the result")
    for tile, repeats in ((counts, (16, 16)), (slices.astype("u2"), (1, 4, 4))):
        image = np.tile(tile, repeats)
        beyond = peak_bytes(partial(compute.denoise, image)) - 4 * image.size
        row(" × ".join(map(str, image.shape)), f"{beyond / 2**20:.0f} MiB")


def main(table="quality"):
    {"quality": quality, "speed": speed, "memory": memory}[table]()
