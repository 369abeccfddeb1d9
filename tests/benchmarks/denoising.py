"""How much noise each filter removes with no options, beside OpenCV tuned on the clean image."""

import cv2
import numpy as np
from measuring import header, race, row
from skimage import data

from napari_kde import compute, samples

NAMES = ("bilateral", "neighborhood", "conditional_mean", "mean_shift", "binomial", "box")


def main():
    rng = np.random.default_rng(0)
    problems = {
        "Photograph, σ = 20": (rng.normal(data.camera(), 20), data.camera()),
        "Colour, σ = 20": (rng.normal(data.astronaut(), 20), data.astronaut()),
        "Nuclei, photon noise": (samples.nuclei()[0][0], samples.clean_nuclei()),
    }
    problems = [(name, noisy.astype("f4"), clean) for name, (noisy, clean) in problems.items()]

    def gain(result, noisy, clean):
        return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((result - clean) ** 2))

    def tuned(noisy, clean):
        return max(
            gain(
                cv2.bilateralFilter(
                    noisy, 2 * int(np.ceil(2 * s)) + 1, r * np.std(noisy - clean), s
                ),
                noisy,
                clean,
            )
            for s in (0.8, 1.2, 1.7, 2.4, 3.5)
            for r in (1.4, 2, 2.8, 4, 5.6, 8)
        )

    header("Filter", *(name for name, *_ in problems), "Time on the photograph")
    row(
        "OpenCV's bilateral, tuned on the clean image",
        *(f"{tuned(*x):.1f} dB" for _, *x in problems),
        "",
    )
    for name in NAMES:
        function = getattr(compute, name)
        gains = (
            gain(function(noisy, channel_axis=-1 if noisy.ndim == 3 else None), noisy, clean)
            for _, noisy, clean in problems
        )
        (seconds,) = race(lambda function=function: function(problems[0][1]), rounds=3)
        row(f"`{name}`", *(f"{x:.1f} dB" for x in gains), f"{seconds:.2f} s")
