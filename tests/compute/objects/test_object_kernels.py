"""The kernels behind `segment_objects`, against SciPy and NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import scenes
from napari_kde.compute.objects import local_filters, pixel_features
from napari_kde.compute.objects.grid import WorkingGrid, whole
from napari_kde.compute.objects.network import Network

shapes = st.sampled_from([(1, 1, 9), (1, 23, 40), (5, 9, 30)])
seeds = st.integers(0, 99)


@given(shapes, seeds, st.integers(1, 12))
def test_local_extremes(shape, seed, radius):
    values = scenes.texture(shape, 0.5, seed)
    expected = ndimage.maximum_filter(values, 2 * radius + 1, mode="nearest")
    np.testing.assert_array_equal(local_filters.local_maximum(values, radius), expected)


@given(shapes, seeds, st.integers(1, 7))
def test_distances_are_euclidean_up_to_the_limit(shape, seed, limit):
    values = scenes.texture(shape, 1, seed)
    mask = values > np.quantile(values, 0.15)
    expected = np.minimum(ndimage.distance_transform_edt(mask), limit)
    np.testing.assert_allclose(local_filters.distance_inside(mask, limit), expected, rtol=1e-6)


@given(st.floats(2, 20))
def test_resampling_keeps_a_ramp_in_its_place(radius):
    grid = WorkingGrid.for_radius((1, 70, 90), (1, 1, 1), radius)
    ramp = np.float32(np.tensordot((0, 2, 1), np.indices(grid.image_shape), 1))
    centers = (np.moveaxis(np.indices(grid.shape), 0, -1) + 0.5) * grid.steps - 0.5
    errors = grid.resample(ramp, whole(ramp.shape), grid.whole) - centers @ (0, 2, 1)
    assert np.abs(errors[:, 3:-3, 3:-3]).max() < 0.3


@given(seeds, st.integers(1, 40))
def test_a_network_is_its_matrix_products(seed, count):
    rng = np.random.default_rng(seed)
    first, last = (rng.normal(size=shape).astype("f4") for shape in [(6, 16), (17, 3)])
    features = rng.normal(size=(5, count))
    expected = np.maximum(features.T @ first[:-1] + first[-1], 0) @ last[:-1] + last[-1]
    np.testing.assert_allclose(Network([first, last])(features).T, expected, atol=1e-4)


def test_derivative_features_of_a_quadratic():
    grid = WorkingGrid((5, 5, 5), (5, 5, 5), (0, 1, 2))
    source = pixel_features.FeatureImages.blank((7, 7, 7), grid, [1 / grid.radius] * 4, 5)
    gradient = np.array([1.0, -2, 2])
    hessian = np.array([[2, 1, 0], [1, -1, 3], [0, 3, 0.5]])
    offsets = np.moveaxis(np.indices((7, 7, 7)), 0, -1) - 3
    for image in source.images[:4]:
        image[:] = 5 + offsets @ gradient + np.sum(offsets @ hessian * offsets, axis=-1) / 2
    features = pixel_features.vector_features([source], np.arange(22))[::4, 7**3 // 2]
    anisotropy = np.linalg.norm(hessian - np.eye(3) * hessian.trace() / 3)
    expected = [5, 3, hessian.trace(), anisotropy, 3, gradient @ hessian @ gradient / 9]
    np.testing.assert_allclose(features, expected, rtol=1e-4)
