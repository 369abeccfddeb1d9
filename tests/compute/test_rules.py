"""The rules that every operation obeys, applied to each of them."""

import functools
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numba
import numpy as np
import pytest

import scenes
from napari_kde import compute

IMAGE = scenes.noisy_photograph()
FILTERS = {
    "box": compute.box,
    "binomial": compute.binomial,
    "convolve": functools.partial(compute.convolve, weights=np.outer([1, 2, 1], [1, 1, 2]) / 16),
    "conditional_mean": compute.conditional_mean,
    "bilateral": compute.bilateral,
    "neighborhood": compute.neighborhood,
    "mean_shift": compute.mean_shift,
    "isocontour_mean_shift": functools.partial(
        compute.mean_shift, estimator="isocontour", spatial_bandwidth=2
    ),
}


def probability(image, **options):
    return compute.density(image, **options).probability


def joint(image, **options):
    return compute.joint_density(image, image[::-1], **options).probability


OPERATIONS = FILTERS | {"segment": compute.segment, "density": probability, "joint_density": joint}
every_filter = pytest.mark.parametrize("function", FILTERS.values(), ids=FILTERS)
every_operation = pytest.mark.parametrize("function", OPERATIONS.values(), ids=OPERATIONS)


@functools.cache
def usual(function):
    return function(IMAGE)


def assert_alike(found, function):
    """But for the few pixels that a hard threshold flips."""
    expected = usual(function)
    assert found.shape == expected.shape
    assert np.mean(abs(found - expected) <= 1e-3 * np.ptp(expected)) > 0.97


@every_operation
@pytest.mark.parametrize("dtype", ["u1", ">u2", "i8", "f2", ">f4"])
def test_dtype_does_not_matter(function, dtype):
    assert_alike(function(IMAGE.astype(dtype)), function)


@every_operation
@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [(1, 30_000, "u2"), (257, 0, "u2"), (8, -1024, "i2"), (2.0**-80, 0, "f4"), (1, 1e9, "f8")],
)
def test_gain_and_offset_do_not_matter(function, gain, offset, dtype):
    found = function((IMAGE * gain + offset).astype(dtype))
    assert_alike(
        (found.astype(float) - offset) / gain if function in FILTERS.values() else found, function
    )


@every_filter
def test_a_vast_gain_does_not_matter_where_a_channel_is_mostly_blank(function):
    image = np.stack([IMAGE, IMAGE[::-1]]).astype(float)
    image[1, 24:] = 0
    found, expected = (function(image * gain, channel_axis=0) / gain for gain in (2.0**50, 1))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@every_operation
def test_input_may_be_read_only_and_strided_and_is_never_changed(function):
    image = np.asfortranarray(IMAGE[::-1])[::-1]
    image.flags.writeable = False
    np.testing.assert_array_equal(function(image), usual(function))
    contiguous = IMAGE.astype("f4")
    assert not np.shares_memory(function(contiguous), contiguous)
    np.testing.assert_array_equal(contiguous, IMAGE)


@every_filter
def test_result_is_float32_unless_that_cannot_hold_the_input(function):
    found = [function(IMAGE[:9, :9].astype(dtype)).dtype for dtype in ("?", "u2", "f4", "i4", "f8")]
    assert found == ["f4", "f4", "f4", "f8", "f8"]


@every_filter
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_missing_pixel_comes_back_as_it_came_and_does_not_spread(function, value):
    image = np.dstack([IMAGE, IMAGE[::-1]])
    image[40, 50, 0] = image[40, 51, 0] = value
    found = function(image, channel_axis=-1)
    np.testing.assert_array_equal(found[40, 50:52], image[40, 50:52])
    np.testing.assert_array_equal(np.isfinite(found), np.isfinite(image))


@every_operation
def test_masked_is_the_same_as_nan(function):
    counts = np.ones(IMAGE.shape, bool)
    counts[26:46, 30:60] = False
    masked, holed = (
        function(np.where(counts, IMAGE, 90), mask=counts),
        function(np.where(counts, IMAGE, np.nan)),
    )
    if function in FILTERS.values():
        holed[~counts] = 90
    np.testing.assert_allclose(masked, holed, atol=1e-9)


@every_filter
def test_a_hot_pixel_is_felt_only_nearby(function):
    image = IMAGE.astype("f4")
    image[5, 5] = 1e12
    assert abs(function(image) - usual(function))[:, 40:].mean() < 0.5


@every_filter
def test_result_stays_within_the_range_of_the_input(function):
    image = (np.clip(IMAGE - 120, 0, 60) * 0.1).astype("f4")
    found = function(image)
    assert found.min() >= 0
    assert found.max() <= image.max()


@every_filter
@pytest.mark.parametrize(
    "shape", [(1,), (1, 1), (1, 40), (2, 2), (1, 12, 12), (3, 14, 3), (12, 4, 1)]
)
def test_tiny_and_constant_images_work(function, shape):
    if len(shape) > 1 or function is not FILTERS["convolve"]:
        np.testing.assert_allclose(function(np.full(shape, 7, "u1")), np.full(shape, 7), rtol=1e-6)
        assert np.isfinite(function(IMAGE.ravel()[: np.prod(shape)].reshape(shape))).all()


@every_filter
def test_an_image_that_is_all_missing_stays_so(function):
    assert np.isnan(function(np.full((9, 9), np.nan))).all()


@every_filter
def test_channels_may_be_on_any_axis(function):
    colour = np.stack([IMAGE, IMAGE[::-1] / 50])[:, :30, :40]
    last = function(np.moveaxis(colour, 0, -1), channel_axis=-1)
    np.testing.assert_array_equal(function(colour, channel_axis=0), np.moveaxis(last, -1, 0))


@every_filter
def test_planes_of_a_stack_never_mix(function):
    stack = np.stack([IMAGE[:30, :40], np.zeros((30, 40)), IMAGE[:30, :40]], axis=1)
    found = function(stack, stack_axes=[1])
    assert not found[:, 1].any()
    np.testing.assert_array_equal(found[:, 0], found[:, 2])


@every_operation
def test_results_repeat_exactly_whatever_the_threads(function, monkeypatch):
    large = np.tile(IMAGE, (4, 4))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(function, [large] * 2)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, function(large))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is Linux's way")
def test_threads_work_after_fork():
    large = np.tile(IMAGE, (6, 6))
    expected = compute.bilateral(large)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(
            pool.apply_async(compute.bilateral, (large,)).get(120), expected
        )


@every_operation
@pytest.mark.parametrize("chunks", [(31, 37), (5, 90)])
def test_chunks_do_not_show(function, chunks):
    found = function(da.from_array(IMAGE, chunks))
    assert isinstance(found, da.Array) == (function not in (probability, joint))
    np.testing.assert_allclose(found, usual(function), atol=1e-9)


@pytest.mark.parametrize(
    "function", [x for x in OPERATIONS.values() if hasattr(x, "settle")] + [compute.density]
)
def test_passing_the_settings_back_gives_the_same_result(function):
    chosen = compute.settings(function, IMAGE)
    again, first = (
        getattr(x, "probability", x) for x in (function(IMAGE, **chosen), function(IMAGE))
    )
    np.testing.assert_array_equal(again, first)


@every_operation
def test_progress_rises_to_one_and_can_cancel(function):
    shares = []
    function(IMAGE, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)

    def cancel(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        function(IMAGE, progress=cancel)


@every_operation
@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.empty((0, 5)), "empty"),
        (IMAGE * 1j, "real numbers"),
        (np.zeros((2,) * 4), "4 spatial axes"),
        (np.array([["a"]]), "real numbers"),
    ],
)
def test_nonsense_is_refused(function, image, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(image)
