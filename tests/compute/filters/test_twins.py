"""Each filter against its naive twin, and against rivals."""

import os
import subprocess
import sys

import cv2
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

import scenes
from naive import filters as naive
from napari_kde import compute


@st.composite
def cases(draw):
    """An image with its channels last and some pixels missing, and how to read it."""
    shape = draw(st.sampled_from([(9, 21), (1, 35), (18, 5), (4, 5, 6)]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    image = rng.normal(100, 10, (*shape, draw(st.integers(1, 3))))
    image[rng.random(image.shape) < draw(st.sampled_from([0, 0.03]))] = np.nan
    spacing = draw(
        st.sampled_from([None, (1.7, 1, 1)[: len(shape)], (0.4, 0.9, 0.4)[-len(shape) :]])
    )
    if shape[0] == 1:
        spacing = None
    return image, rng.uniform(8, 20, image.shape[-1]), {"channel_axis": -1, "spacing": spacing}


def assert_close(result, expected, fraction=1.0, tolerance=2e-3):
    np.testing.assert_array_equal(np.isnan(result), np.isnan(expected))
    assert np.mean(~(abs(result - expected) > tolerance)) >= fraction


@given(cases(), st.sampled_from([1, 3, 7, 17, 31]))
def test_box(case, size):
    image, _, layout = case
    assert_close(
        compute.box(image, size=size, **layout),
        naive.box(image, size, layout["spacing"]),
        tolerance=1e-9,
    )


@given(cases(), st.sampled_from([1, 3, 5, 19]))
def test_binomial(case, size):
    result = compute.binomial(case[0], size=size, channel_axis=-1)
    assert_close(result, naive.binomial(case[0], size), tolerance=1e-9)


@given(cases(), st.integers(1, 4))
def test_conditional_mean(case, radius):
    image, widths, layout = case
    result = compute.conditional_mean(image, radius=radius, threshold=widths, **layout)
    assert_close(result, naive.conditional_mean(image, radius, widths, layout["spacing"]))


@given(cases(), st.floats(0.6, 3), st.sampled_from([0.5, 1, 2.3, 5, 40]))
def test_bilateral(case, sigma, radius):
    image, widths, layout = case
    result = compute.bilateral(
        image, sigma_spatial=sigma, sigma_range=widths, radius=radius, **layout
    )
    assert_close(result, naive.bilateral(image, sigma, widths, radius, layout["spacing"]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("vast", [1e11, 1e30, 1e300])
def test_a_vast_range_bandwidth_weighs_all_values_alike(vast, dtype):
    image = np.random.default_rng(0).normal(100, 10, (9, 40)).astype(dtype)
    means = naive.box(image[..., None], 3, None)[..., 0]
    assert_close(compute.conditional_mean(image, radius=1, threshold=vast), means)
    assert_close(compute.neighborhood(image, radius=1.5, sigma_range=vast), means)
    options = {"spatial_bandwidth": 1.5, "range_bandwidth": vast, "max_iterations": 1}
    assert_close(compute.mean_shift(image, **options), means)


@pytest.mark.parametrize(("channels", "guiding"), [(1, 1), (1, 3), (3, 1)])
def test_bilateral_with_a_guide(channels, guiding):
    rng = np.random.default_rng(0)
    image, guide = rng.normal(1e6, 500, (10, 19, channels)), rng.random((10, 19, guiding))
    image[3, 4] = np.nan
    result = compute.bilateral(
        image.squeeze(),
        sigma_spatial=2,
        sigma_range=0.3,
        guide=guide.squeeze(),
        channel_axis=-1 if channels > 1 else None,
    )
    assert_close(result, naive.bilateral(image, 2, 0.3, 4, guide=guide).squeeze(), tolerance=0.1)


@given(
    cases(), st.sampled_from([1, 1.5, 3]), st.sampled_from(["flat", "gaussian"]), st.integers(1, 3)
)
def test_neighborhood(case, radius, kernel, passes):
    image, widths, layout = case
    result = compute.neighborhood(
        image, radius=radius, sigma_range=widths, kernel=kernel, iterations=passes, **layout
    )
    assert_close(
        result, naive.neighborhood(image, radius, widths, kernel, passes, layout["spacing"]), 0.98
    )


@given(
    cases(),
    st.sampled_from([1.3, 2.6, 9.1]),
    st.sampled_from(["flat", "gaussian"]),
    st.sampled_from([0, 0.1]),
)
def test_mean_shift(case, size, kernel, tolerance):
    image, widths, layout = case
    options = {"kernel": kernel, "max_iterations": 6, "tolerance": tolerance}
    result = compute.mean_shift(
        image, spatial_bandwidth=size, range_bandwidth=widths, **options, **layout
    )
    expected = naive.mean_shift(image, size, widths, kernel, 6, tolerance, layout["spacing"])
    assert_close(result, expected, 0.97, 0.01)


def test_mean_shift_stops_three_bandwidths_from_its_start():
    ramp = np.arange(300.0)[None, :, None] ** 0.3  # ever denser values draw each point on
    result = compute.mean_shift(
        ramp,
        spatial_bandwidth=4.2,
        range_bandwidth=0.05,
        max_iterations=500,
        tolerance=0,
        channel_axis=-1,
    )
    assert_close(result, naive.mean_shift(ramp, 4.2, 0.05, "flat", 500, 0), 0.97)


@pytest.mark.parametrize(
    ("shape", "kernel", "bandwidth", "bound"),
    [
        ((7, 7, 1), "flat", 8, 0.05),  # exact, so this is the sampling's own noise
        ((7, 7, 1), "gaussian", 5, 0.2),
        ((7, 7, 3), "flat", 18, 0.3),
        ((7, 7, 3), "gaussian", 8, 0.1),
        ((4, 4, 4, 1), "flat", 8, 0.2),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_isocontour_estimator_against_dense_sampling(shape, kernel, bandwidth, bound, seed):
    image = np.random.default_rng(seed).normal(100, 10, shape)
    image[1, 1] = np.nan if len(shape) == 3 else image[1, 1]
    pixel, radius = tuple(n // 2 for n in shape[:-1]), 2.2
    size = radius / 2 if kernel == "gaussian" else radius
    options = {"kernel": kernel, "estimator": "isocontour", "channel_axis": -1}

    result = compute.neighborhood(image, radius=radius, sigma_range=bandwidth, **options)
    assert (
        abs(
            result[pixel]
            - naive.isocontour_steps(image, pixel, radius, np.inf, bandwidth, kernel, 1)
        ).max()
        < bound
    )
    result = compute.mean_shift(
        image,
        spatial_bandwidth=size,
        range_bandwidth=bandwidth,
        max_iterations=2,
        tolerance=0,
        **options,
    )
    assert (
        abs(
            result[pixel] - naive.isocontour_steps(image, pixel, radius, size, bandwidth, kernel, 2)
        ).max()
        < 2 * bound
    )


def test_isocontours_count_flat_areas_and_ignore_hot_pixels():
    image = np.tile(np.where(np.arange(16) < 8, 10.0, 11.0), (16, 1))
    options = {"radius": 3, "sigma_range": 5, "kernel": "flat", "estimator": "isocontour"}
    result = compute.neighborhood(image, **options)
    assert 10.2 < result[8, 7] < 10.5 < result[8, 8] < 10.8
    image[8, 3] = 1e12
    assert abs(compute.neighborhood(image, **options) - result)[image < 20].max() < 0.02


@given(st.integers(0, 99), st.sampled_from([(3, 3), (1, 5), (4, 2), (9, 9), (2, 3, 3)]))
def test_convolve_is_scipy_s(seed, shape):
    rng = np.random.default_rng(seed)
    image, weights = rng.random((6, 7, 40)[-len(shape) :]), rng.normal(size=shape)
    np.testing.assert_allclose(
        compute.convolve(image, weights),
        ndimage.convolve(image, weights, mode="mirror"),
        atol=1e-12,
    )


@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "side"),
    [
        ((420, 400), (21, 24)),
        ((9, 2500), (1, 131)),
        ((30, 70, 40), (9, 9, 9)),
        ((3, 9, 40), (25, 25)),
        ((130, 60), (91, 8)),
        ((40, 5, 50), (21, 1, 21)),
    ],
)
def test_a_large_kernel_is_scipy_s_whatever_the_chunks(shape, side, dtype):
    rng = np.random.default_rng(0)
    image = rng.uniform(100, 60_000, shape).astype(dtype)
    weights = rng.random(side) / np.prod(side)
    full = np.array(weights, ndmin=len(shape))
    padded = np.pad(image.astype(float), [((n - 1) // 2, n // 2) for n in full.shape], "reflect")
    result = compute.convolve(image, weights)
    np.testing.assert_allclose(result, signal.fftconvolve(padded, full, "valid"), rtol=1e-5)
    np.testing.assert_array_equal(compute.convolve(da.from_array(image, 150), weights), result)


@pytest.mark.parametrize("outlier", [1e9, -3e38, np.nan])
def test_an_outlier_leaves_no_trace_beyond_a_large_kernel(outlier):
    image = np.ones((90, 90), "f4")
    image[20, 20] = outlier
    result = compute.convolve(image, np.full((21, 21), 1 / 441))
    result[10:31, 10:31] = 1
    np.testing.assert_allclose(result, 1, rtol=1e-5)


def test_convolve_takes_a_missing_pixel_for_its_neighbours_mean():
    rng = np.random.default_rng(0)
    image, weights = rng.random((9, 9)), rng.normal(size=(5, 5))
    image[4, 4] = np.nan
    expected = ndimage.convolve(
        np.nan_to_num(image, nan=np.nanmean(image[3:6, 3:6])), weights, mode="mirror"
    )
    assert_close(compute.convolve(image, weights), expected + 0 * image, tolerance=1e-12)


def test_bilateral_is_opencv_s():
    image = scenes.noisy_photograph((300, 300)).astype("f4")
    difference = compute.bilateral(image, sigma_spatial=2, sigma_range=20) - cv2.bilateralFilter(
        image, 9, 20, 2
    )
    assert abs(difference)[4:-4, 4:-4].max() < 0.01


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2"])
@pytest.mark.parametrize(
    ("shape", "size"),
    [((1, 5), 3), ((7, 1), 5), ((40, 37), 1), ((9, 64), 31), ((190, 200), 181), ((200, 210), 185)],
)
def test_box_on_integers_is_the_exact_mean_whatever_the_chunks(shape, size, dtype):
    limits = np.iinfo(dtype)
    rng = np.random.default_rng(0)
    extreme = limits.min or limits.max  # so that sums are as large as they can be
    image = np.where(rng.random((*shape, 2)) < 0.98, extreme, 7).astype(dtype)
    sums, counts = (
        ndimage.uniform_filter(values, (size, size, 1), float, mode="constant")
        for values in (image, np.ones(image.shape))
    )
    result = compute.box(image, size=size, channel_axis=-1)
    np.testing.assert_allclose(result, sums / counts, rtol=1e-7)
    lazy = compute.box(da.from_array(image, (70, 33, 1)), size=size, channel_axis=-1)
    np.testing.assert_array_equal(lazy, result)


@pytest.mark.parametrize("size", [5, 41])
def test_box_is_opencv_s_across_blocks(size):
    image, inner = np.random.default_rng(0).random((700, 900), "f4"), np.s_[size:-size, size:-size]
    np.testing.assert_allclose(
        compute.box(image, size=size)[inner], cv2.blur(image, (size, size))[inner], atol=1e-5
    )


@pytest.mark.parametrize("size", [5, 21])
def test_one_huge_value_leaves_no_trace_outside_its_windows(size):
    image = np.ones((60, 200), "f4")
    image[20, 20] = 1e30
    result = compute.box(image, size=size)
    result[20 - size // 2 : 21 + size // 2, 20 - size // 2 : 21 + size // 2] = 1
    np.testing.assert_allclose(result, 1, rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["box", "binomial", "conditional_mean", "bilateral", "neighborhood", "mean_shift"]
)
def test_a_mirror_image_gives_the_mirrored_result(name):
    image, function = scenes.noisy_photograph(), getattr(compute, name)
    chosen = compute.settings(function, image)
    assert_close(
        function(image[::-1, ::-1], **chosen)[::-1, ::-1], function(image, **chosen), 0.995
    )


def test_a_volume_of_three_planes_or_columns_is_not_taken_for_colour():
    volume = np.random.default_rng(0).random((3, 6, 3))
    result = compute.bilateral(volume, sigma_spatial=1, sigma_range=0.3)
    assert_close(result, naive.bilateral(volume[..., None], 1, 0.3, 2)[..., 0])


def test_binomial_is_round_in_real_space():
    impulse = np.zeros((41, 41))
    impulse[20, 20] = 1
    spread, steps = compute.binomial(impulse, size=17, spacing=(2, 1)), np.arange(-20, 21)
    assert spread.sum(axis=1) @ (2 * steps) ** 2 == pytest.approx(spread.sum(axis=0) @ steps**2)


def test_narrow_vectors_give_the_results_of_full_ones(tmp_path):
    """Processors without AVX-512 use half as many lanes, which `NARROW_WIDTH` stands in for."""
    script = """
import sys, numpy as np
from napari_kde import compute
from napari_kde.compute.engine import simd
simd.NARROW_WIDTH = int(sys.argv[1])
image = np.random.default_rng(0).normal(size=(30, 50)).astype("f4")
shifted = [compute.mean_shift(image, spatial_bandwidth=n, range_bandwidth=1) for n in (3, 6, 9)]
np.save(sys.argv[2], [*shifted, compute.bilateral(image, sigma_spatial=2, sigma_range=1)])
"""
    for lanes in ("8", "16"):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / lanes)}
        command = [sys.executable, "-c", script, lanes, tmp_path / f"{lanes}.npy"]
        subprocess.run(command, check=True, env=environment)
    np.testing.assert_array_equal(np.load(tmp_path / "8.npy"), np.load(tmp_path / "16.npy"))
