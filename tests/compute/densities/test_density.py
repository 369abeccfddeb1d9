from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import napari_kde
import scenes
from naive import densities as naive
from napari_kde import compute
from napari_kde.compute.densities import binning, value_range, wide_simplices

SHAPES = st.sampled_from([(30,), (7, 9), (2, 2), (4, 5, 3)])
ESTIMATORS = ["isocontour", "histogram", "kernel", "knn"]


def l1_distance(p, q):
    return abs(p - q / q.sum()).sum()


def awkward_pair(shape, seed):
    """With flat areas, a missing pixel, and values outside the range (0, 1)."""
    a, b = np.clip(np.random.default_rng(seed).normal(0.5, 0.3, (2, *shape)), -0.2, 0.83)
    if a.size > 4:
        a.flat[a.size // 2] = np.nan
    return a, b


@given(SHAPES, st.integers(0, 999))
def test_areas_against_dense_sampling(shape, seed):
    a, _ = awkward_pair(shape, seed)
    density = compute.density(a, bins=13, range=(0, 1))
    assert l1_distance(density.probability, naive.areas([a], [density.edges])) < 0.012


@given(SHAPES, st.integers(0, 999), st.sampled_from(["other", "same", "nearly the same", "flat"]))
def test_joint_areas_against_dense_sampling(shape, seed, kind):
    a, b = awkward_pair(shape, seed)
    b = {"other": b, "same": a, "nearly the same": a + 1e-13 * b, "flat": 0 * b + 0.41}[kind]
    density = compute.joint_density(a, b, bins=(7, 5), range=((0, 1), (0, 1)))
    assert l1_distance(density.probability, naive.areas([a, b], density.edges)) < 0.02


@pytest.mark.parametrize("shape", [(300, 400), (20, 30, 40)])
def test_marginals_are_exact_across_blocks(shape):
    a, b = (scenes.texture(shape, 1, seed) for seed in (0, 1))
    limits = (-7, 7)
    for marginal, image in zip(
        compute.joint_density(a, b, bins=50, range=(limits, limits)).marginals, (a, b), strict=True
    ):
        np.testing.assert_allclose(
            marginal.probability,
            compute.density(image, bins=50, range=limits).probability,
            atol=1e-12,
        )


def test_the_sum_of_two_ramps_has_a_triangular_density():
    density = compute.density(np.add.outer(*[np.linspace(0, 1, 700)] * 2), bins=1024, range=(0, 2))
    np.testing.assert_allclose(
        density.probability, np.diff(stats.triang.cdf(density.edges, 0.5, 0, 2)), atol=1e-12
    )


def test_histograms_are_numpy_s():
    a, b = np.random.default_rng(0).integers(0, 21, (2, 50, 60))
    density = compute.density(a, bins=10, range=(0, 20), estimator="histogram")
    assert l1_distance(density.probability, np.histogram(a, 10, (0, 20))[0]) < 1e-12
    density = compute.joint_density(a, b, bins=5, range=((0, 10), (5, 20)), estimator="histogram")
    assert (
        l1_distance(density.probability, np.histogram2d(a.ravel(), b.ravel(), density.edges)[0])
        < 1e-12
    )


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2"])
def test_a_histogram_of_many_short_integers_is_numpy_s(dtype):
    image = np.random.default_rng(0).integers(0, 2**16, (800, 700)).astype(dtype)
    for limits in (None, (10, 200)):
        density = compute.density(image, bins=19, range=limits, estimator="histogram")
        counts = np.histogram(image, density.edges)[0]
        assert l1_distance(density.probability, counts) < 1e-12
        assert density.outside == image.size - counts.sum()


@pytest.mark.parametrize("kernel", naive.KERNELS)
def test_kernel_estimates_against_their_definition(kernel):
    a, b = np.random.default_rng(0).normal(0, 1, (2, 20, 20))
    options = {"estimator": "kernel", "kernel": kernel, "bins": 24}
    one = compute.density(a, range=(-2, 2), bandwidth=0.4, **options)
    assert (
        l1_distance(one.probability, naive.kernel_masses(a, one.edges, kernel, 0.4).sum(axis=0))
        < 0.002
    )
    two = compute.joint_density(a, b, range=((-2, 2), (-3, 3)), bandwidth=(0.4, 0.7), **options)
    of_a, of_b = (
        naive.kernel_masses(*each)
        for each in ((a, two.edges[0], kernel, 0.4), (b, two.edges[1], kernel, 0.7))
    )
    assert l1_distance(two.probability, of_a.T @ of_b) < 0.005


def test_the_automatic_kernel_beats_the_histogram_on_a_known_density():
    values = np.random.default_rng(0).normal(size=(40, 40))
    smooth, counted = (
        compute.density(values, bins=200, range=(-4, 4), estimator=e)
        for e in ("kernel", "histogram")
    )
    truth = np.diff(stats.norm.cdf(smooth.edges))
    assert l1_distance(smooth.probability, truth) < l1_distance(counted.probability, truth) / 3


def test_nearest_neighbours_against_their_definition():
    a, b = np.random.default_rng(0).random((2, 40, 40)) ** 2
    one = compute.density(a, bins=20, range=(0, 1), estimator="knn", neighbors=60)
    assert (
        l1_distance(one.probability, naive.knn_density(a.reshape(-1, 1), one.centres[:, None], 60))
        < 0.02
    )
    two = compute.joint_density(
        a, b, bins=12, range=((0, 1), (0, 1)), estimator="knn", neighbors=60
    )
    centres = np.stack(np.meshgrid(*(x.centres for x in two.marginals), indexing="ij"), axis=-1)
    assert (
        l1_distance(two.probability, naive.knn_density(np.c_[a.ravel(), b.ravel()], centres, 60))
        < 0.03
    )


def test_smoother_interpolants_recover_a_finely_banded_wave():
    def wave(step):
        y, x = np.meshgrid(*[np.arange(0, 119.001, step)] * 2)
        return np.sin(1.3 * x + 0.4 * y) + 0.5 * np.cos(0.9 * y)

    truth = np.histogram(wave(1 / 8), 30, (-1.5, 1.5))[0]
    linear, cubic, sinc = (
        l1_distance(
            compute.density(wave(1), bins=30, range=(-1.5, 1.5), interpolant=i).probability, truth
        )
        for i in ("linear", "cubic", "sinc")
    )
    assert sinc < cubic < linear / 2


def test_a_missing_pixel_does_not_spread_through_an_interpolant():
    image = np.ones((12, 12))
    image[6, 6] = np.nan
    assert compute.density(
        image, bins=3, range=(0, 2), interpolant="sinc"
    ).probability.tolist() == [0, 1, 0]


def test_entropies_follow_their_definitions():
    a, b = scenes.two_contrasts()
    density = compute.joint_density(a, b, bins=32)
    assert compute.mutual_information(a, b, bins=32) == pytest.approx(
        naive.mutual_information(density.probability)
    )
    assert density.entropy == pytest.approx(stats.entropy(density.probability.ravel()))
    given_b = sum(
        column.sum() * stats.entropy(column) for column in density.probability.T if column.any()
    )
    assert density.conditional_entropies[0] == pytest.approx(given_b)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_constant_image_is_a_point_mass(estimator):
    flat = np.full((9, 9), 7)
    for density in (
        compute.density(flat, estimator=estimator),
        compute.joint_density(flat, flat, estimator=estimator).marginals[0],
    ):
        assert density.probability.tolist() == [1]
        assert density.edges[0] < 7 < density.edges[1]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("bins", [None, 100, 190, 400])
@pytest.mark.parametrize("gain", [1, 257, 1 / 255])
def test_integers_do_not_comb(estimator, bins, gain):
    ramp = np.tile(np.repeat(np.arange(251), 3), (20, 1)) * gain
    density = compute.density(ramp, bins=bins, estimator=estimator)
    inner = density.probability[(density.centres > 90 * gain) & (density.centres < 160 * gain)]
    assert density.probability.sum() == pytest.approx(1)
    assert np.ptp(inner) < 0.05 * inner.mean()


def test_the_default_range_holds_every_value_but_a_hot_pixel():
    image = np.random.default_rng(0).normal(100, 5, (300, 300))
    extremes = (image.min(), image.max())
    image[7, 7] = 1e9
    assert compute.density(image).edges[[0, -1]] == pytest.approx(extremes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 1025}, "at most 1024"),
        ({"range": (2, 1)}, "lower first"),
        ({"range": (5, 6)}, "Nothing lies"),
        ({"estimator": "x"}, "one of"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compute.density(np.eye(4), **options)


def test_images_on_different_grids_are_refused():
    with pytest.raises(ValueError, match="one grid"):
        compute.joint_density(np.eye(4), np.eye(5))


def test_the_default_range_holds_sparse_bright_spots_that_a_sample_would_miss():
    image = np.random.default_rng(0).normal(100, 5, (1000, 1000))
    image[401:416, 501:516] = 900
    image[7, 7] = 1e9
    assert compute.density(image).edges[-1] == 900


def test_the_default_range_of_a_large_image_holds_what_its_sample_missed():
    image = np.tile(np.random.default_rng(0).integers(90, 110, (100, 100), "u2"), (42, 42))
    image[500:600, 500:600] = 1100
    assert compute.settings(compute.density, image)["range"][1] > 1100


@pytest.mark.parametrize("shape", [(600, 700), (5, 300, 300)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_small_spots_are_signal_and_a_camera_s_hot_pixel_is_not(shape, sign):
    image = np.random.default_rng(0).normal(100, 5, shape)
    image[..., 74:76, 33] = 60_000  # across a border between blocks
    image[..., 200, 200] = 200_000
    density = compute.density(sign * image)
    assert abs(density.edges).max() == 60_000
    assert density.outside == np.sum(image == 200_000)


@pytest.mark.parametrize("fraction", [1e-4, 0.08, 0.7])
@pytest.mark.parametrize(
    ("marker", "dtype"),
    [(2**32 - 1, "u4"), (65535, "u2"), (0, "u2"), (-9999, "i2"), (-3.4e38, "f4"), (1e20, "f8")],
)
def test_no_data_values_are_left_out_and_counted(marker, dtype, fraction):
    image = np.random.default_rng(0).integers(2000, 2100, (200, 300)).astype(dtype)
    image.flat[: round(fraction * image.size)] = marker
    density = compute.density(image)
    assert density.edges[[0, -1]].tolist() == [1999.5, 2099.5]
    assert density.outside == round(fraction * image.size)


def test_saturation_and_the_background_of_a_mask_are_data():
    y, x = np.indices((200, 200)) - 100
    spot = np.random.default_rng(0).poisson(50 + 2e5 * np.exp(-(y**2 + x**2) / 8))
    for image in (spot.clip(0, 65535), 65535 * (y > 0), 1 * (y > 0) + (x > 90)):
        assert compute.density(image).outside == 0


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_outside_counts_finite_pixels_whichever_estimator_draws(estimator):
    a, b = np.random.default_rng(0).normal(size=(2, 150, 900))
    a[3, :50] = np.inf
    b[4, :70] = np.nan
    one = compute.density(a, range=(-1, 2), estimator=estimator)
    assert one.tails == ((np.sum(a < -1), np.sum(a > 2) - 50),)
    assert one.outside == sum(*one.tails)
    two = compute.joint_density(a, b, range=((-1, 1), (-2, 2)), bins=8, estimator=estimator)
    assert two.outside == np.sum(np.isfinite(a + b) & ((abs(a) > 1) | (abs(b) > 2)))


@pytest.mark.parametrize("side", [4, 32])
def test_sparse_counts_get_edges_a_whole_number_apart(side):
    image = np.zeros((512, 512), "u2")
    image[101 : 101 + side, 101 : 101 + side] = np.linspace(1, 299, side**2).reshape(side, side)
    assert set(np.diff(compute.density(image).edges)) == {2}


def test_marginals_can_be_plotted_like_any_density(monkeypatch):
    monkeypatch.setitem(vars(napari_kde), "plot", lambda result: ("plotted", result))
    joint = compute.joint_density(np.eye(4), np.eye(4)[::-1])
    for result in (joint, *joint.marginals, compute.density(np.eye(4))):
        assert result.plot() == ("plotted", result)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("name", ["density", "joint_density", "mutual_information"])
def test_automatic_options_sample_and_scan_each_image_once(monkeypatch, name, estimator):
    sample = Mock(wraps=binning._sample_brightness)
    scan = Mock(wraps=value_range.reduce_blocks)
    monkeypatch.setattr(binning, "_sample_brightness", sample)
    monkeypatch.setattr(value_range, "reduce_blocks", scan)
    images = np.random.default_rng(0).random((1 if name == "density" else 2, 20, 20))
    getattr(compute, name)(*images, estimator=estimator, bins=8)
    assert sample.call_count == scan.call_count == len(images)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"range": (None, (2, 1))}, "lower first"), ({"bandwidth": (1, 2, 3)}, "has 3 values")],
)
def test_bad_joint_options_are_refused_before_any_pass(options, message):
    progress = Mock()
    with pytest.raises(ValueError, match=message):
        compute.joint_density(np.eye(4), np.eye(4), **options, progress=progress)
    progress.assert_not_called()


def simplex_by_simplex(monkeypatch, *images, **options):
    """The joint density with every simplex taken as narrow."""
    with monkeypatch.context() as patch:
        patch.setattr(wide_simplices, "_MAX_GAIN", -1.0)
        return compute.joint_density(*images, **options)


@pytest.mark.parametrize("shape", [(150, 140), (9, 40, 50)])
@pytest.mark.parametrize("kind", ["noise", "counts", "correlated", "apart"])
def test_wide_simplices_give_what_narrow_ones_do(monkeypatch, shape, kind):
    rng = np.random.default_rng(0)
    a, b = rng.normal(32, 9, (2, *shape))
    a[rng.random(shape) < 0.01] = np.nan
    if kind == "counts":  # on the edges, and often equal
        a, b = np.round([a, b])
    elif kind == "correlated":
        b = a + 0.01 * b
    elif kind == "apart":
        b = b / 4 + 40 * (np.arange(shape[-1]) > 20)
        b[..., 20] = np.nan
    options = {"bins": (64, 50), "range": ((0, 64), (0, 50))}
    expected = simplex_by_simplex(monkeypatch, a, b, **options).probability
    probability = compute.joint_density(a, b, **options).probability
    np.testing.assert_allclose(probability, expected, atol=1e-12)
    assert not probability[expected == 0].any()


@pytest.mark.parametrize("noise", [0, 1e-13, 1e-6, 0.03, 3])
def test_two_levels_on_edges_have_exact_areas_and_nothing_between(noise):
    image = np.random.default_rng(0).normal(np.repeat([20, 200], 150), noise, (40, 300))
    image[:, 150] = np.nan
    limits = (0, 256)
    probability = compute.density(image, bins=256, range=limits).probability
    joint = compute.joint_density(image, 0 * image, bins=(256, 1), range=(limits, (-1, 1)))
    np.testing.assert_allclose(probability, joint.probability[:, 0], atol=1e-9)
    assert not probability[40:180].any()
