from typing import get_args

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation
from scipy.stats import entropy
from skimage import data

import scenes
from napari_kde import compute
from napari_kde.compute.registration import matrices, mutual_information
from napari_kde.compute.registration.bfgs import derivatives
from napari_kde.compute.registration.estimators import Estimator
from napari_kde.compute.registration.interpolation import FlatImage

FIXED, OTHER = scenes.two_contrasts()
SHAPE = FIXED.shape
TRUTH = scenes.motion(scenes.turn(12), (6.3, -4.1), SHAPE)
MOVING = scenes.moved(OTHER, TRUTH)


def assert_registered(registration, truth, within, shape=SHAPE):
    assert scenes.error(registration.matrix, truth, shape) < within
    assert registration.reliable, registration.reason


@settings(max_examples=10)
@given(st.floats(-180, 180), st.floats(-1, 1), st.tuples(*[st.floats(-30, 30)] * 2))
def test_any_rotation_and_scale_is_found(angle, power, shift):
    truth = scenes.motion(scenes.turn(angle) * 1.25**power, shift, SHAPE)
    assert_registered(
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
    registration = compute.register(FIXED, scenes.moved(OTHER, truth), model=model)
    assert_registered(registration, truth, 0.5)
    if model != "affine":
        np.testing.assert_allclose(registration.scale, 1, atol=1e-9)


@pytest.mark.parametrize("estimator", get_args(Estimator))
def test_each_estimator(estimator):
    assert_registered(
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
    assert_registered(compute.register(FIXED, spoil(MOVING.copy())), TRUTH, 0.4)


def test_heavy_noise():
    noisy = np.random.default_rng(0).normal(scenes.moved(FIXED, TRUTH), 2 * FIXED.std())
    assert_registered(compute.register(FIXED, noisy), TRUTH, 1)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_small_field_inside_a_large_one(swapped):
    large = data.immunohistochemistry()[..., 2]
    truth = np.array([[0, 1, 300], [-1, 0, 199], [0, 0, 1.0]])
    small = 255 - np.rot90(large[300:400, 100:200])
    registration = (
        compute.register(small, large).inverse() if swapped else compute.register(large, small)
    )
    assert_registered(registration, truth, 0.3, small.shape)


def test_partial_overlap():
    registration = compute.register(FIXED[:, :170], OTHER[:, 80:], model="translation")
    assert_registered(registration, scenes.motion(np.eye(2), (0, 80), SHAPE), 0.3)


def test_positions_and_pixel_sizes_are_those_of_the_world():
    coarse = ndimage.gaussian_filter(MOVING, (1.2, 0.7))[::3, ::2]
    to_fixed = np.array([[2, 0, 500], [0, 2, -70], [0, 0, 1.0]])
    by_hand = scenes.motion(scenes.turn(50), (9000, 0), SHAPE)
    registration = compute.register(
        FIXED, coarse, fixed_to_world=to_fixed, moving_to_world=by_hand @ np.diag([6, 4, 1])
    )
    assert (
        scenes.error(registration.matrix @ by_hand @ np.diag([2, 2, 1]), to_fixed @ TRUTH, SHAPE)
        < 1
    )


def test_registering_twice_changes_nothing():
    again = compute.register(FIXED, MOVING, moving_to_world=compute.register(FIXED, MOVING).matrix)
    assert_registered(again, np.eye(3), 0.05)


@pytest.mark.parametrize("rounding", [-1e-13, 1e-13])
def test_rounding_in_the_pixel_size_does_not_move_the_answer(rounding):
    registration = compute.register(FIXED, MOVING, moving_to_world=np.diag([1 + rounding, 1, 1]))
    assert_registered(registration, compute.register(FIXED, MOVING).matrix, 0.01)


def test_a_symmetric_specimen_is_not_rotated_for_nothing():
    symmetric = FIXED + FIXED[::-1, ::-1]
    for seed in range(3):
        noisy = np.random.default_rng(seed).normal(symmetric, 10)
        assert_registered(compute.register(symmetric, noisy), np.eye(3), 0.3)


def test_two_equally_good_positions_far_from_the_current_one_are_ambiguous():
    symmetric = FIXED + FIXED[::-1, ::-1]
    registration = compute.register(symmetric, np.rot90(symmetric))
    assert not registration.reliable
    assert "symmetric" in registration.reason


def test_a_mask_decides_between_two_shifts():
    left = np.arange(SHAPE[1]) < 110
    moving = np.where(left, np.roll(OTHER, 9, axis=0), OTHER)
    registration = compute.register(
        FIXED, moving, model="translation", moving_mask=np.broadcast_to(left, SHAPE)
    )
    assert_registered(registration, scenes.motion(np.eye(2), (-9, 0), SHAPE), 0.3)


def test_images_that_share_only_their_edges():
    levels = np.random.default_rng(0).random((2, 4096))
    y, x = np.indices(SHAPE) + 9 * np.stack([scenes.texture(SHAPE, 8, seed) for seed in (0, 1)])
    cells = (y // 12 % 64 * 64 + x // 12 % 64).astype(int)
    a, b = (ndimage.gaussian_filter(each[cells], 0.8) for each in levels)
    assert_registered(compute.register(a, scenes.moved(b, TRUTH)), TRUTH, 1)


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
    registration = compute.register(FIXED, other, model="rigid")
    assert not registration.reliable
    assert reason in registration.reason


@pytest.mark.parametrize("masked", ["fixed_mask", "moving_mask"])
def test_a_mask_of_a_few_pixels_is_unreliable(masked):
    mask = np.zeros((64, 64), bool)
    mask[:2, :3] = True
    image = FIXED[:64, :64]
    assert not compute.register(image, image, model="translation", **{masked: mask}).reliable


@pytest.mark.parametrize("estimator", ["kernel", "isocontour"])
def test_an_anisotropic_volume_at_any_orientation(estimator):
    shape = (60, 64, 68)
    ball = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - np.divide(shape, 2), axis=-1) < 28
    volume = (4 + scenes.texture(shape, 2.5)) * ball
    truth = scenes.motion(Rotation.from_rotvec([1.1, -1.7, 0.8]).as_matrix(), (2, -3, 1), shape)
    moving = scenes.moved((volume - 3) ** 2, truth)[::2]
    assert_registered(
        compute.register(
            volume, moving, moving_to_world=np.diag([2, 1, 1, 1]), estimator=estimator
        ),
        truth,
        0.7,
        shape,
    )


def test_a_volume_of_three_slices():
    volume = np.stack([FIXED, OTHER, FIXED[::-1]])
    registration = compute.register(volume[:, :200, :200], volume[:, 7:207, 12:212])
    assert_registered(
        registration, scenes.motion(np.eye(3), (0, 7, 12), volume.shape), 0.3, (3, 200, 200)
    )


def test_a_large_multiscale_pair_is_exact_from_a_few_patches_of_its_finest_level():
    read = []
    scene = np.kron(scenes.texture((1100, 1100), 5), np.ones((4, 4), "f4"))
    scene += 0.3 * np.random.default_rng(0).random(scene.shape, "f4")

    def levels(image):
        finest = da.from_array(image, 256).map_blocks(
            lambda x: read.append(x.size) or x, meta=image[:0, :0]
        )
        return [finest, image.reshape(1024, 4, 1024, 4).mean(axis=(1, 3))]

    registration = compute.register(levels(scene[:4096, :4096]), levels(-scene[133:4229, 71:4167]))
    assert_registered(registration, scenes.motion(np.eye(2), (133, 71), SHAPE), 0.05, (4096, 4096))
    assert sum(read) < 0.3 * 2 * 4096**2


def test_the_information_is_the_naive_one_and_the_gradient_is_its_own():
    image = ndimage.zoom(np.random.default_rng(1).random((5, 5, 5)), 8, order=1).astype("f4")
    points = np.pad(np.random.default_rng(0).uniform(-1, 1, (3001, 3)), ((0, 0), (0, 3)))
    start = matrices.affine(12.0, 19)
    values = ndimage.map_coordinates(image, 12 * points[:, :3].T + 20, order=1) ** 2
    flat = FlatImage.of(image)
    samples, _ = mutual_information.overlapping_samples(flat, start, points, values, np.nan)
    basis = matrices.generators("affine", 3)

    def naive(step):
        at = matrices.map_points(start @ linalg.expm(np.tensordot(step, basis, 1)), points[:, :3])
        seen = ndimage.map_coordinates(image.astype(float), at.T, order=1)
        triangles = np.maximum(1 - abs(11 * values[:, None] - np.arange(13)), 0)
        t = abs(11 * seen[:, None] - np.arange(-1, 14))
        splines = np.where(t < 0.5, 0.75 - t**2, np.maximum(1.5 - t, 0) ** 2 / 2)
        joint = triangles.T @ splines
        return entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())

    value, gradient, _ = derivatives(flat, start, samples, 12, basis)
    assert value == pytest.approx(naive(np.zeros(12)), abs=1e-5)
    differences = [(naive(step) - naive(-step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    np.testing.assert_allclose(gradient, differences, atol=2e-3)


@pytest.mark.parametrize(
    ("model", "linear"),
    [
        ("rigid", np.eye(2)),
        ("rigid", scenes.turn(140)),
        ("similarity", 1.01 * scenes.turn(-25)),
        ("affine", np.diag([1.1, 1])),
        ("affine", scenes.turn(70) @ [[1, 0.02], [0, 1]]),
    ],
)
def test_the_default_is_the_simplest_model_that_fits(model, linear):
    truth = scenes.motion(linear, (4.5, -7.2), SHAPE)
    registration = compute.register(FIXED, scenes.moved(OTHER, truth))
    assert_registered(registration, truth, 0.5)
    assert registration.model == model == matrices.model_of(registration.matrix)
    assert registration.misfit < 0.5
    assert not registration.needs_bending


def test_the_misfit_is_the_distance_that_a_model_leaves():
    fixed, other = scenes.two_channels()
    moving, origins = scenes.bent(other, 3, 30)
    registration = compute.register(fixed, moving)
    pixels = np.moveaxis(np.indices(SHAPE), 0, -1)
    left = np.linalg.norm(registration.apply(pixels) - origins, axis=-1).mean()
    assert 0.5 * left < registration.misfit < 1.1 * left  # a coarse deformation misses some
    assert registration.needs_bending
    assert not registration.deformations
    coarse = compute.register(
        fixed, moving, fixed_to_world=np.diag([3, 3, 1]), moving_to_world=np.diag([3, 3, 1])
    )
    assert coarse.misfit == pytest.approx(registration.misfit, rel=0.1)


@pytest.mark.parametrize(
    ("moving", "options", "message"),
    [
        (np.zeros((5, 5, 3)), {}, "moving_channel_axis"),
        (np.zeros(5), {}, "2D or 3D"),
        (FIXED, {"moving_to_world": np.eye(4)}, "3 × 3"),
        (FIXED, {"fixed_to_world": np.diag([0, 1, 1])}, "invertible"),
        (FIXED, {"model": "elastic"}, "one of"),
        (FIXED, {"stiffness": 0}, "at least"),
    ],
)
def test_bad_requests_are_refused(moving, options, message):
    with pytest.raises(ValueError, match=message):
        compute.register(FIXED, moving, **options)
