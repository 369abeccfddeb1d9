from typing import get_args

import numpy as np
import pytest

import scenes
from napari_kde import compute
from napari_kde.compute.registration.estimators import Estimator

FIXED, OTHER = scenes.two_contrasts()
SHAPE = FIXED.shape


def test_every_estimator_s_landscape_peaks_at_the_truth():
    moving = scenes.moved(OTHER, scenes.motion(scenes.turn(6), (0, 3), SHAPE))
    landscape = compute.landscape(
        FIXED,
        moving,
        {"angle": [0, 3, 6, 9], "shift_x": [-3, 0, 3]},
        estimators=get_args(Estimator),
    )
    for estimator in get_args(Estimator):
        assert landscape.best(estimator) == {"angle": 6, "shift_x": 3}


def test_the_histogram_s_landscape_is_the_information_of_the_densities():
    a, b = np.random.default_rng(0).integers(0, 8, (2, 90, 90))
    landscape = compute.landscape(
        a,
        (a + b // 6) % 8,
        {"angle": [0]},
        estimators=["histogram", "cubic_histogram", "partial_volume"],
        bins=8,
    )
    for heights in landscape.information.values():
        assert heights[0] == pytest.approx(
            compute.mutual_information(a, (a + b // 6) % 8, estimator="histogram")
        )


def test_isocontours_do_not_ripple_with_whole_pixel_shifts_as_the_histogram_does():
    rng = np.random.default_rng(0)
    smooth = scenes.texture((200, 200), 12)
    landscape = compute.landscape(
        rng.normal(smooth, 0.7), rng.normal(smooth, 0.7), {"shift_x": np.arange(2, 5, 0.25)}
    )
    ripple = {name: abs(np.diff(x, 2)).mean() for name, x in landscape.information.items()}
    assert ripple["isocontour"] < ripple["histogram"] / 4


@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        ([0, 1], {}, "dictionary"),
        ({"angel": [0]}, {}, "Choose each parameter"),
        ({"shift_z": [0]}, {}, "3D"),
        ({"angle": []}, {}, "1 to 100,000"),
        ({"angle": [0]}, {"around": np.eye(3)}, "around must be of type Registration"),
        ({"angle": [0]}, {"around": compute.Registration(np.eye(4))}, "3 × 3"),
    ],
)
def test_bad_requests_are_refused(parameters, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compute.landscape(FIXED, OTHER, parameters, **options)
