from typing import get_args

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import data

import scenes
from napari_kde import compute
from napari_kde.compute.registration import matrices, mutual_information
from napari_kde.compute.registration.bfgs import exponential
from napari_kde.compute.registration.estimators import Estimator

FIXED, OTHER = scenes.two_contrasts()
SHAPE = FIXED.shape
TRUTH = scenes.motion(scenes.turn(12), (6.3, -4.1), SHAPE)
MOVING = scenes.moved(OTHER, TRUTH)


def assert_found(found, truth, within, shape=SHAPE):
    assert scenes.error(found.matrix, truth, shape) < within
    assert found.reliable, found.reason


@settings(max_examples=10)
@given(st.floats(-180, 180), st.floats(-1, 1), st.tuples(*[st.floats(-30, 30)] * 2))
def test_any_turn_and_scale_is_found(angle, power, shift):
    truth = scenes.motion(scenes.turn(angle) * 1.25**power, shift, SHAPE)
    assert_found(
        compute.register(FIXED, scenes.moved(OTHER, truth), model="similarity"), truth, 0.7
    )


@pytest.mark.parametrize(
    ("model", "linear"),
    [
        ("translation", np.eye(2)),
        ("rigid", scenes.turn(45)),
        ("rigid", scenes.turn(90)),
        ("affine", scenes.turn(30) @ [[0.9, 0.06], [0, 1.05]]),
    ],
)
def test_each_model(model, linear):
    truth = scenes.motion(linear, (9.5, -13.2), SHAPE)
    found = compute.register(FIXED, scenes.moved(OTHER, truth), model=model)
    assert_found(found, truth, 0.5)
    if model != "affine":
        np.testing.assert_allclose(found.scale, 1, atol=1e-9)


@pytest.mark.parametrize("estimator", get_args(Estimator))
def test_each_estimator(estimator):
    assert_found(
        compute.register(FIXED, MOVING, estimator=estimator, search="local"),
        TRUTH,
        1 if estimator == "point" else 0.7,
    )


def hot(image):
    image[[40, 90], [50, 200]] = 1e9
    return image


def holed(image):
    image[:25] = image[:, -30:] = image[100:140, 90:150] = np.nan
    return image


@pytest.mark.parametrize(
    "spoil",
    [
        hot,
        holed,
        lambda x: (30_000 - x).astype(">u2"),
        lambda x: 1e9 + x.astype(float),
        lambda x: x * 2.0**-80,
        lambda x: da.from_array(x, 70),
    ],
)
def test_awkward_images(spoil):
    assert_found(compute.register(FIXED, spoil(MOVING.copy())), TRUTH, 0.4)


def test_heavy_noise():
    noisy = np.random.default_rng(0).normal(scenes.moved(FIXED, TRUTH), 2 * FIXED.std())
    assert_found(compute.register(FIXED, noisy), TRUTH, 1)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_small_field_inside_a_large_one(swapped):
    large, truth = (
        data.immunohistochemistry()[..., 2],
        np.array([[0, 1, 300], [-1, 0, 199], [0, 0, 1.0]]),
    )
    small = 255 - np.rot90(large[300:400, 100:200])
    found = compute.register(small, large).inverse() if swapped else compute.register(large, small)
    assert_found(found, truth, 0.3, small.shape)


def test_partial_overlap():
    found = compute.register(FIXED[:, :170], OTHER[:, 80:], model="translation")
    assert_found(found, scenes.motion(np.eye(2), (0, 80), SHAPE), 0.3)


def test_placements_and_pixel_sizes_are_those_of_the_world():
    coarse = ndimage.gaussian_filter(MOVING, (1.2, 0.7))[::3, ::2]
    to_fixed, by_hand = (
        np.array([[2, 0, 500], [0, 2, -70], [0, 0, 1.0]]),
        scenes.motion(scenes.turn(50), (9000, 0), SHAPE),
    )
    found = compute.register(
        FIXED, coarse, fixed_to_world=to_fixed, moving_to_world=by_hand @ np.diag([6, 4, 1])
    )
    assert scenes.error(found.matrix @ by_hand @ np.diag([2, 2, 1]), to_fixed @ TRUTH, SHAPE) < 1


def test_registering_twice_changes_nothing():
    again = compute.register(FIXED, MOVING, moving_to_world=compute.register(FIXED, MOVING).matrix)
    assert_found(again, np.eye(3), 0.05)


@pytest.mark.parametrize("rounding", [-1e-13, 1e-13])
def test_rounding_in_the_pixel_size_does_not_move_the_answer(rounding):
    found = compute.register(FIXED, MOVING, moving_to_world=np.diag([1 + rounding, 1, 1]))
    assert_found(found, compute.register(FIXED, MOVING).matrix, 0.01)


def test_a_symmetric_specimen_is_not_turned_for_nothing():
    symmetric = FIXED + FIXED[::-1, ::-1]
    for seed in range(3):
        noisy = np.random.default_rng(seed).normal(symmetric, 10)
        assert_found(compute.register(symmetric, noisy), np.eye(3), 0.3)


def test_two_equally_good_placements_far_from_the_current_one_are_ambiguous():
    symmetric = FIXED + FIXED[::-1, ::-1]
    found = compute.register(symmetric, np.rot90(symmetric))
    assert not found.reliable
    assert "symmetric" in found.reason


def test_a_mask_decides_between_two_motions():
    left = np.arange(SHAPE[1]) < 110
    moving = np.where(left, np.roll(OTHER, 9, axis=0), OTHER)
    found = compute.register(
        FIXED, moving, model="translation", moving_mask=np.broadcast_to(left, SHAPE)
    )
    assert_found(found, scenes.motion(np.eye(2), (-9, 0), SHAPE), 0.3)


def test_images_that_share_only_their_edges():
    levels = np.random.default_rng(0).random((2, 4096))
    y, x = np.indices(SHAPE) + 9 * np.stack([scenes.texture(SHAPE, 8, seed) for seed in (0, 1)])
    cells = (y // 12 % 64 * 64 + x // 12 % 64).astype(int)
    a, b = (ndimage.gaussian_filter(each[cells], 0.8) for each in levels)
    assert_found(compute.register(a, scenes.moved(b, TRUTH)), TRUTH, 1)


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (np.random.default_rng(0).normal(size=SHAPE), "chance"),
        (data.coins(), "chance"),
        (data.brick()[:256, :256], "chance"),
        (np.full(SHAPE, 7), "blank"),
        (np.full(SHAPE, np.nan), "blank"),
        (np.eye(2), "chance"),
    ],
)
def test_unrelated_images_are_unreliable_with_a_reason(other, reason):
    found = compute.register(FIXED, other)
    assert not found.reliable
    assert reason in found.reason


@pytest.mark.parametrize("estimator", ["kernel", "isocontour"])
def test_an_anisotropic_volume_at_any_orientation(estimator):
    shape = (60, 64, 68)
    ball = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - np.divide(shape, 2), axis=-1) < 28
    volume = (4 + scenes.texture(shape, 2.5)) * ball
    truth = scenes.motion(Rotation.from_rotvec([1.1, -1.7, 0.8]).as_matrix(), (2, -3, 1), shape)
    moving = scenes.moved((volume - 3) ** 2, truth)[::2]
    assert_found(
        compute.register(
            volume, moving, moving_to_world=np.diag([2, 1, 1, 1]), estimator=estimator
        ),
        truth,
        0.7,
        shape,
    )


def test_a_volume_of_three_slices():
    volume = np.stack([FIXED, OTHER, FIXED[::-1]])
    found = compute.register(volume[:, :200, :200], volume[:, 7:207, 12:212])
    assert_found(found, scenes.motion(np.eye(3), (0, 7, 12), volume.shape), 0.3, (3, 200, 200))


def test_a_large_multiscale_pair_is_exact_from_a_few_patches_of_its_finest_level():
    scene, read = np.kron(scenes.texture((1100, 1100), 5), np.ones((4, 4), "f4")), []
    scene += 0.3 * np.random.default_rng(0).random(scene.shape, "f4")

    def levels(image):
        finest = da.from_array(image, 256).map_blocks(
            lambda x: read.append(x.size) or x, meta=image[:0, :0]
        )
        return [finest, image.reshape(1024, 4, 1024, 4).mean(axis=(1, 3))]

    found = compute.register(levels(scene[:4096, :4096]), levels(-scene[133:4229, 71:4167]))
    assert_found(found, scenes.motion(np.eye(2), (133, 71), SHAPE), 0.05, (4096, 4096))
    assert sum(read) < 0.3 * 2 * 4096**2


def test_the_gradient_is_that_of_the_information():
    rng, image = (
        np.random.default_rng(0),
        ndimage.zoom(np.random.default_rng(1).random((5, 5, 5)), 8, order=1).astype("f4"),
    )
    points, start = (
        np.pad(rng.uniform(-1, 1, (3000, 3)), ((0, 0), (0, 3))),
        matrices.affine(12.0, 19),
    )
    values = np.clip(
        mutual_information.values_at(image, matrices.affine(12.0, 20), points, np.nan) ** 2, 0, 1
    )
    gradient, basis = np.zeros(12), matrices.generators("affine", 3)
    mutual_information.information(image, start, points, values, 12, gradient, np.empty((0, 12)))

    def at(step):
        return mutual_information.information(
            image,
            start @ exponential(step, basis),
            points,
            values,
            12,
            np.empty(0),
            np.empty((0, 12)),
        )

    differences = [(at(step) - at(-step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    np.testing.assert_allclose(basis[:, :3].reshape(12, 12) @ gradient, differences, atol=2e-3)


@pytest.mark.parametrize(
    ("moving", "options", "message"),
    [
        (np.zeros((5, 5, 3)), {}, "moving_channel_axis"),
        (np.zeros(5), {}, "2D or 3D"),
        (FIXED, {"moving_to_world": np.eye(4)}, "3 × 3"),
        (FIXED, {"fixed_to_world": np.diag([0, 1, 1])}, "invertible"),
        (FIXED, {"model": "elastic"}, "one of"),
    ],
)
def test_bad_requests_are_refused(moving, options, message):
    with pytest.raises(ValueError, match=message):
        compute.register(FIXED, moving, **options)


def test_every_estimator_s_landscape_peaks_at_the_truth():
    moving = scenes.moved(OTHER, scenes.motion(scenes.turn(6), (0, 3), SHAPE))
    found = compute.landscape(
        FIXED,
        moving,
        {"angle": [0, 3, 6, 9], "shift_x": [-3, 0, 3]},
        estimators=get_args(Estimator),
    )
    for estimator in get_args(Estimator):
        assert found.best(estimator) == {"angle": 6, "shift_x": 3}


def test_the_histogram_s_landscape_is_the_information_of_the_densities():
    a, b = np.random.default_rng(0).integers(0, 8, (2, 90, 90))
    found = compute.landscape(
        a,
        (a + b // 6) % 8,
        {"angle": [0]},
        estimators=["histogram", "cubic_histogram", "partial_volume"],
        bins=8,
    )
    for heights in found.information.values():
        assert heights[0] == pytest.approx(
            compute.mutual_information(a, (a + b // 6) % 8, estimator="histogram")
        )


def test_isocontours_do_not_ripple_with_whole_pixel_shifts_as_the_histogram_does():
    rng, smooth = np.random.default_rng(0), scenes.texture((200, 200), 12)
    found = compute.landscape(
        rng.normal(smooth, 0.7), rng.normal(smooth, 0.7), {"shift_x": np.arange(2, 5, 0.25)}
    )
    ripple = {name: abs(np.diff(x, 2)).mean() for name, x in found.information.items()}
    assert ripple["isocontour"] < ripple["histogram"] / 4
