import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import scenes
from napari_kde import compute
from napari_kde.compute.registration import warp_kernels

SHIFT = np.array([[1, 0, 2], [0, 1, 0], [0, 0, 1.0]])


@pytest.mark.parametrize(("interpolation", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
@pytest.mark.parametrize("lazy", [False, True])
def test_resampling_in_blocks_is_scipy_s_in_one(interpolation, order, lazy):
    image = scenes.texture((500, 600), 1)
    matrix = scenes.motion(scenes.turn(33), (5.2, 7.1), (500, 600))
    moved = compute.resample(
        da.from_array(image, 170) if lazy else image,
        matrix,
        shape=(520, 480),
        interpolation=interpolation,
    )
    assert isinstance(moved, da.Array) == lazy
    moved = np.asarray(moved)
    expected = ndimage.affine_transform(
        image, np.linalg.inv(matrix), output_shape=(520, 480), order=order, mode="nearest"
    )
    assert 0.7 < np.isfinite(moved).mean() < 1
    assert np.nanmax(abs(moved - expected)) < 1e-4


@pytest.mark.parametrize(("interpolation", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
@pytest.mark.parametrize("seed", range(8))
def test_any_shape_and_matrix_gives_scipy_s_values_and_coverage(interpolation, order, seed):
    rng = np.random.default_rng(seed)
    ndim = 2 + seed % 2
    shape, new_shape = map(tuple, rng.integers(1, 40, (2, ndim)).tolist())
    image = rng.normal(size=(*shape, 2))[::-1, ..., 1]
    inverse = np.eye(ndim + 1)
    inverse[:-1, :-1] += rng.normal(0, 0.6, (ndim, ndim))
    inverse[:-1, -1] = (np.subtract(shape, 1) - inverse[:-1, :-1] @ np.subtract(new_shape, 1)) / 2
    inverse[:-1, -1] += rng.normal(0, 0.1, ndim)
    moved = compute.resample(
        image, np.linalg.inv(inverse), shape=new_shape, interpolation=interpolation
    )
    grid = {"matrix": inverse, "output_shape": new_shape}
    covered = ndimage.affine_transform(np.ones(shape), order=0, mode="grid-constant", **grid)
    expected = ndimage.affine_transform(image, order=order, mode="nearest", **grid)
    np.testing.assert_allclose(moved, np.where(covered, expected, np.nan), atol=1e-6)


@pytest.mark.parametrize("dtype", ["bool", "i1", ">u2", "f2", "i4", "u8"])
def test_nearest_copies_the_values_of_any_dtype_exactly(dtype):
    image = np.random.default_rng(0).integers(0, 2**63, (9, 37, 3)) >> (50 if dtype == "f2" else 0)
    image = (image % 2 if dtype == "bool" else image).astype(dtype)
    image.flags.writeable = False
    moved = compute.resample(image, SHIFT, interpolation="nearest", fill=0, channel_axis=-1)
    assert moved.dtype == image.dtype.newbyteorder("=")
    np.testing.assert_array_equal(moved, np.pad(image[:-2], [(2, 0), (0, 0), (0, 0)]))


@pytest.mark.parametrize(
    ("dtype", "shape"), [("u1", (5, 9, 37)), ("i2", (9, 37)), (">u2", (9, 37))]
)
def test_short_integers_are_interpolated_as_their_floats_are(dtype, shape):
    image = np.random.default_rng(0).integers(0, 2**16, shape).astype(dtype)
    matrix = np.eye(len(shape) + 1)
    matrix[-3:, -3:] = scenes.motion(scenes.turn(20), (0.3, 0.4), shape[-2:])
    np.testing.assert_array_equal(
        compute.resample(image, matrix), compute.resample(image.astype("f4"), matrix)
    )


@pytest.mark.parametrize("interpolation", ["nearest", "linear"])
@pytest.mark.parametrize("angle", [0, 0.3, 60, 90, 180])
@pytest.mark.parametrize("crop", [np.s_[:], np.s_[:2, 3:5], np.s_[::-1, 9:40], np.s_[:, :60:2]])
def test_integers_that_are_read_in_place_give_what_floats_do(interpolation, angle, crop):
    image = np.random.default_rng(0).integers(0, 2**16, (30, 512), "u2")[crop]
    matrix = scenes.motion(1.7 * scenes.turn(angle), (0.3, 0.4), image.shape)
    matrix[:2, 2] += 15
    options = {"shape": tuple(np.add(image.shape, 30)), "interpolation": interpolation, "fill": 0}
    np.testing.assert_array_equal(
        compute.resample(image, matrix, **options),
        compute.resample(image.astype("f4"), matrix, **options),
    )
    np.testing.assert_array_equal(
        compute.resample(image, np.eye(3), interpolation=interpolation), image
    )


def test_the_long_indices_of_a_huge_array_find_the_same_pixels(monkeypatch):
    image = np.random.default_rng(0).integers(0, 2**16, (30, 50), "u2")
    matrix = scenes.motion(scenes.turn(160), (0.3, 0.4), image.shape)
    expected = compute.resample(image, matrix)
    monkeypatch.setattr(warp_kernels, "_MAX_SHORT_INDEX", 0)
    np.testing.assert_array_equal(compute.resample(image, matrix), expected)


@pytest.mark.parametrize("shift", [-1e30, -1e9, 1e9, 1e30])
def test_an_image_that_lies_far_away_covers_nothing(shift):
    moved = compute.resample(np.ones((20, 20)), scenes.motion(scenes.turn(30), shift, (20, 20)))
    assert np.isnan(moved).all()


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_a_missing_pixel_does_not_spread_in_resampling(interpolation):
    image = np.ones((20, 20))
    image[9, 9] = np.nan
    moved = compute.resample(
        image, scenes.motion(np.eye(2), (0.3, 0.2), image.shape), interpolation=interpolation
    )
    np.testing.assert_allclose(moved, image)


@pytest.mark.parametrize(
    ("interpolation", "fill", "expected"),
    [
        ("linear", None, [np.nan, np.nan]),
        ("nearest", None, [0, 0]),
        ("nearest", -1000, [-1000, -1000]),
        ("cubic", (0.5, 7), [0.5, 7]),
    ],
)
def test_what_the_image_does_not_cover_is_filled(interpolation, fill, expected):
    image = np.full((6, 5, 2), 3, np.int16)
    mask = np.ones((6, 5), bool)
    mask[3] = False
    moved = compute.resample(
        image, SHIFT, interpolation=interpolation, fill=fill, channel_axis=2, mask=mask
    )
    np.testing.assert_array_equal(moved[[0, 1, 5]], np.broadcast_to(expected, (3, 5, 2)))
    np.testing.assert_allclose(moved[2:5], 3, atol=1e-5)


def test_a_registration_of_arrays_stands_for_its_matrix():
    image = scenes.texture((20, 30))
    registration = compute.Registration(SHIFT)
    np.testing.assert_array_equal(compute.resample(image, registration)[2:], image[:-2])
    twice = SHIFT @ registration.transform @ np.eye(3)
    np.testing.assert_array_equal(compute.resample(image, twice)[4:], image[:-4])


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (SHIFT, {"shape": (10**7, 10**7)}, "GiB"),
        (SHIFT, {"shape": (4.5, 3)}, "whole numbers"),
        (SHIFT, {"shape": (0, 3)}, "positive"),
        (SHIFT, {"fill": -1, "interpolation": "nearest"}, "uint8, cannot hold"),
        (SHIFT, {"fill": (1, 2)}, "2 values"),
        (compute.Registration(SHIFT, units=("um", "um")), {}, "napari_kde.resample"),
        (compute.Registration(np.eye(4)), {}, "3D"),
        ([compute.Registration(SHIFT)], {}, "one registration"),
    ],
)
def test_bad_requests_are_refused(matrix, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compute.resample(np.ones((8, 8), np.uint8), matrix, **options)
