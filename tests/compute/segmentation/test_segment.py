import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, measure
from skimage.metrics import adapted_rand_error

import scenes
from napari_kde import compute, samples

CLASSIC = {"merging": "modes", "smoothing": 0}


def assert_same_regions(a, b):
    assert (
        len(np.unique(np.c_[a.ravel(), b.ravel()], axis=0))
        == len(np.unique(a))
        == len(np.unique(b))
    )


@given(st.integers(0, 99), st.sampled_from([(330, 300), (20, 40, 50)]))
def test_linking_alone_is_connected_components_across_blocks(seed, shape):
    image = np.floor(scenes.texture(shape, 1.5, seed)).astype(int) + 9
    labels = compute.segment(
        image, max_iterations=0, range_bandwidth=1, merge=0, min_size=1, **CLASSIC
    )
    assert_same_regions(labels, measure.label(image, connectivity=1))


def test_the_classic_steps_merge_close_modes_and_absorb_small_regions():
    image = np.repeat([[0.0, 3, 50, 90, 100]], [20, 20, 20, 1, 20], axis=1).repeat(10, axis=0)

    def labels(**options):
        return compute.segment(image, range_bandwidth=5, max_iterations=0, **options, **CLASSIC)[
            0, [0, 20, 40, 60, 61]
        ].tolist()

    assert labels(merge=0, min_size=1) == [1, 2, 3, 4, 5]
    assert labels(merge=1, min_size=1) == [1, 1, 2, 3, 4]
    assert labels(merge=1, min_size=11) == [1, 1, 2, 3, 3]


@pytest.mark.parametrize(
    ("grid", "spacing", "noise"),
    [((9, 9), None, 120), ((4, 4), None, 0), ((4, 4), None, 300), ((1, 2, 2), (3, 1, 1), 120)],
)
def test_defaults_keep_each_nucleus_whole(grid, spacing, noise):
    image, truth = scenes.blobs(grid, spacing, noise)
    labels = compute.segment(image, spacing=spacing)
    assert scenes.overlaps(labels, truth).mean() > 0.8
    assert labels.min() == 1
    assert labels.max() <= 1.5 * (truth.max() + 1)


def test_defaults_find_the_coins():
    sizes = np.bincount(compute.segment(data.coins()).ravel())
    assert np.sum((sizes > 900) & (sizes < 3500)) == 24


def test_texture_is_not_shattered():
    assert (
        compute.segment(np.hstack([data.grass()[:200, :200], data.gravel()[:200, :200] // 3])).max()
        < 12
    )


def test_colour_gives_one_label_a_pixel_whatever_the_white():
    image = data.immunohistochemistry()[::2, ::2]
    labels = compute.segment(image, channel_axis=-1, rgb=True)
    assert labels.shape == image.shape[:2]
    assert (
        adapted_rand_error(labels, compute.segment(image / 255, channel_axis=-1, rgb=True))[0]
        < 0.02
    )


def test_cuts_are_nested_connected_and_those_of_segment():
    image = scenes.noisy_photograph((200, 300))
    tree = compute.segment_tree(image)
    fine = tree.cut(0.1)
    coarse = tree.cut(1.0)
    assert fine.max() > coarse.max() > 1
    assert len(np.unique(np.c_[fine.ravel(), coarse.ravel()], axis=0)) == fine.max()
    assert measure.label(fine, connectivity=1).max() == fine.max()
    assert np.bincount(fine.ravel())[1:].min() >= 20
    np.testing.assert_array_equal(fine, compute.segment(image, merge=0.1))


def test_measurements_are_scikit_image_s():
    image = np.stack([scenes.blobs(seed=seed)[0] for seed in (0, 1)], axis=1)
    tree = compute.segment_tree(image, stack_axes=[1])
    regions = tree.regions()
    labels = tree.cut()
    expected = measure.regionprops(labels, image)
    assert not set(labels[:, 0].flat) & set(labels[:, 1].flat)
    np.testing.assert_array_equal(regions.sizes, [x.area for x in expected])
    np.testing.assert_allclose(regions.centroids, [x.centroid for x in expected])
    np.testing.assert_allclose(regions.means[:, 0], [x.intensity_mean for x in expected])
    np.testing.assert_allclose(tree.painted(), regions.modes[labels - 1, 0], rtol=1e-6)
    np.testing.assert_allclose(
        regions.modes[:, 0], ndimage.median(image, labels, np.unique(labels)), rtol=0.05
    )


def test_separate_regions_of_one_colour_share_a_class():
    _, truth = scenes.blobs()
    kinds = np.where(truth > 0, truth % 2 + 1, 0)
    colors = np.array([[230, 230, 225], [140, 90, 40], [70, 80, 170]])
    tree = compute.segment_tree(
        np.random.default_rng(0).normal(colors[kinds], 4), channel_axis=-1, rgb=True
    )
    assert tree.cut().max() == 17
    assert_same_regions(tree.classes(), kinds)
    assert abs(tree.painted() - colors[kinds]).max() < 4


def test_only_missing_pixels_get_label_zero():
    image = scenes.blobs()[0].astype("f4")
    image[50:60] = image[3, 3] = np.nan
    np.testing.assert_array_equal(compute.segment(image) == 0, np.isnan(image))
    assert not compute.segment(np.full((5, 5), np.nan)).any()
    assert compute.segment(np.ones((1, 1))).tolist() == [[1]]


def test_more_than_65535_regions_stay_distinct():
    board = np.indices((270, 270)).sum(axis=0) % 2
    labels = compute.segment(board, range_bandwidth=0.1, min_size=1, **CLASSIC)
    assert len(np.unique(labels)) == labels.max() == board.size


def test_borders_do_not_gather_where_blocks_meet():
    labels = compute.segment(da.from_array(scenes.texture((512, 512), 3), 128), merge=0).compute()
    borders = (labels[1:] != labels[:-1]).mean(axis=1)
    assert borders[127::128].max() < 1.6 * borders.mean()


def test_a_moving_object_keeps_one_label_through_a_clip():
    clip = samples.traffic()[0][0][:24]
    labels = compute.segment(clip, channel_axis=-1, rgb=True, time_bandwidth=1)
    (label,) = {labels[t, 60, 25 + 4 * t] for t in range(len(clip))}
    np.testing.assert_allclose((labels == label).sum(axis=(1, 2)), np.pi * 16**2, rtol=0.1)


def test_the_isocontour_estimator_segments_too():
    image, truth = scenes.blobs((2, 2))
    assert scenes.overlaps(compute.segment(image, estimator="isocontour"), truth).min() > 0.85


def test_bad_requests_are_refused():
    with pytest.raises(ValueError, match="three channels"):
        compute.segment(np.eye(9), rgb=True)
    with pytest.raises(ValueError, match="three axes"):
        compute.segment(np.eye(9), time_bandwidth=2)
    with pytest.raises(ValueError, match="merge must be at least 0"):
        compute.segment_tree(np.eye(9)).cut(-1)


@pytest.mark.parametrize(
    ("grid", "spacing", "blur"), [((4, 4), (1, 1), 1.3), ((1, 3, 3), (4, 1, 1), (0.5, 1, 1))]
)
def test_soft_nuclei_stay_whole_after_denoising(grid, spacing, blur):
    clean, truth = scenes.blobs(grid, spacing, noise=0)
    noisy = np.random.default_rng(0).normal(ndimage.gaussian_filter(clean.astype(float), blur), 120)
    labels = compute.segment(compute.bilateral(noisy, spacing=spacing), spacing=spacing)
    assert labels.max() == truth.max() + 1
    assert scenes.overlaps(labels, truth).mean() > 0.8


@pytest.mark.parametrize("side", [24, 37, 40, 48, 96])
def test_flat_squares_stay_apart_even_where_they_coincide_with_the_sample_s_tiles(side):
    squares = np.kron([[1, 2], [3, 4]], np.ones((side, side), int))
    np.testing.assert_array_equal(compute.segment(50.0 * squares), squares)


ROWS, COLUMNS = np.indices((160, 240))
DISCS = measure.label(np.hypot(ROWS % 80 - 40, COLUMNS % 80 - 40) < 14)


def test_dim_planes_of_a_stack_lose_nothing():
    clean = [(3000 * (DISCS > 0) + 100) * gain + 10 for gain in (1, 0.1, 0.02)]
    tree = compute.segment_tree(np.random.default_rng(0).poisson(clean), stack_axes=[0])
    for labels, painted, expected in zip(tree.cut(), tree.painted(), clean, strict=True):
        assert scenes.overlaps(labels, DISCS).min() > 0.9
        assert np.isclose(painted, expected, rtol=0.1).mean() > 0.99


def test_uneven_light_loses_no_object_and_leaves_the_background_whole():
    light = np.exp(-((ROWS - 70) ** 2 + (COLUMNS - 130) ** 2) / 130**2)
    clean = light * (400 + 200 * ndimage.gaussian_filter(1.0 * (DISCS > 0), 1))
    labels = compute.segment(np.random.default_rng(0).poisson(clean))
    assert scenes.overlaps(labels, DISCS + 1).min() > 0.7


def test_a_very_soft_edge_does_not_chain_an_object_to_its_background():
    _, truth = scenes.blobs((1, 2, 2))
    image = np.random.default_rng(0).normal(ndimage.gaussian_filter(100.0 * (truth > 0), 3), 15)
    labels = compute.segment(image)
    assert np.mean(labels[truth > 0] == np.bincount(labels.ravel()).argmax()) < 0.3
