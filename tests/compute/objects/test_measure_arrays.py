import importlib

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure

import scenes
from napari_kde import compute
from napari_kde.compute.engine.blocks import Tiling

MODULE = importlib.import_module("napari_kde.compute.objects.measure")


@given(st.integers(0, 99), st.sampled_from([(0.5, 2), (3, 0.5, 0.4)]), st.booleans())
def test_measurements_are_scikit_image_s_whatever_the_blocks(seed, spacing, lazy):
    shape = (8, 30, 41)[-len(spacing) :]
    labels = 7 * np.digitize(scenes.texture(shape, 1, seed), [-1, -0.3, 0.2, 1])
    image = 1e9 + np.random.default_rng(seed).normal(size=(*shape, 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MODULE, "_TILING", Tiling(400, aspect=1))
        source = da.from_array(image, 13) if lazy else image
        ours = compute.measure(labels, source, spacing=spacing, channel_axis=-1)
    regions = measure.regionprops(labels, image, spacing=spacing)
    for values, name in [
        (ours.labels, "label"),
        (ours.sizes, "area"),
        (ours.diameters, "equivalent_diameter_area"),
        (ours.centroids * spacing, "centroid"),
        (ours.axis_lengths[:, 0], "axis_major_length"),
        (ours.axis_lengths[:, -1], "axis_minor_length"),
        (ours.standard_deviations, "intensity_std"),
    ]:
        np.testing.assert_allclose(values, [each[name] for each in regions], rtol=1e-5)
    for values, name in [(ours.means, "mean"), (ours.minima, "min"), (ours.maxima, "max")]:
        expected = [each[f"intensity_{name}"] for each in regions]
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-4)
    np.testing.assert_allclose(ours.sums, ours.means * ours.pixels[:, None])


def test_border_contact_is_a_length_or_an_area():
    labels = np.zeros((4, 6, 8), int)
    labels[:2, :3, 2:4] = 1
    labels[1:3, 3:5, 5:7] = 2
    assert compute.measure(labels[1], spacing=(3, 2)).border_contacts.tolist() == [2 * 2, 0]
    contacts = compute.measure(labels, spacing=(5, 3, 2)).border_contacts
    np.testing.assert_allclose(contacts, [6 * 3 * 2 + 4 * 5 * 2, 0])


def test_a_label_has_a_row_in_each_plane_that_holds_it():
    labels = np.array([[[2**40, 0, -3]], [[0, 0, 0]], [[2**40, 2**40, 0]]])
    rows = compute.measure(labels, stack_axes=[0])
    assert rows.labels.tolist() == [-3, 2**40, 2**40]
    assert rows.planes.tolist() == [[0], [0], [2]]
    assert rows.pixels.tolist() == [1, 1, 2]


def test_missing_values_are_left_out():
    rows = compute.measure([[1, 1, 1, 2]], [[2, np.nan, 4, np.inf]])
    assert rows.pixels.tolist() == [3, 1]
    np.testing.assert_equal(rows.means[:, 0], [3, np.nan])
    np.testing.assert_equal(rows.sums[:, 0], [6, np.nan])
    np.testing.assert_equal(rows.maxima[:, 0], [4, np.nan])


def test_no_objects_give_no_rows():
    rows = compute.measure(np.zeros((5, 5), int), np.eye(5))
    assert (rows.axis_lengths.shape, rows.means.shape) == ((0, 2), (0, 1))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (([[0.5, 1]],), "whole numbers"),
        (([[2**60]],), "must be below"),
        (([[1, 2]], [[1, 2, 3]]), "labels has shape"),
    ],
)
def test_bad_requests_are_refused(arrays, message):
    with pytest.raises(ValueError, match=message):
        compute.measure(*arrays)
