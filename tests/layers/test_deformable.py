import json

import dask.array as da
import numpy as np
import pytest
from napari.layers import Image, Labels, Points, Shapes
from napari_builtins.io import napari_write_points
from skimage.measure import points_in_poly

import napari_kde as kde
import scenes

FIXED, OTHER = scenes.two_channels()
MOVING, ORIGINS = scenes.bent(OTHER, 3, 25)
ON_FIXED = {"scale": (0.5, 0.5), "translate": (7, -3), "units": ("um", "um")}
ON_MOVING = {"scale": (500, 500), "units": ("nm", "nm")}


@pytest.fixture(scope="module")
def fixed():
    return Image(FIXED, **ON_FIXED)


@pytest.fixture(scope="module")
def registration(fixed):
    return kde.register(fixed, Image(MOVING, **ON_MOVING), model="deformable")


def test_transform_and_drift_correction_refuse_a_deformation(registration):
    with pytest.raises(ValueError, match=r"bends.*resample"):
        kde.transform(Image(MOVING, **ON_MOVING), registration)
    with pytest.raises(ValueError, match="deformable"):
        kde.correct_drift(
            Image(np.stack([MOVING] * 2), units=("s", "um", "um")), [registration] * 2
        )


@pytest.mark.parametrize("lazy", [False, True])
def test_an_image_is_unbent_and_its_record_repeats_that(fixed, registration, lazy):
    moving = Image(da.from_array(MOVING, 100) if lazy else MOVING, **ON_MOVING)
    placed = kde.apply_registration(moving, registration, onto=fixed)
    assert isinstance(placed.data, da.Array) == lazy
    inside = (slice(15, -15),) * 2
    assert np.corrcoef(np.asarray(placed.data)[inside].ravel(), OTHER[inside].ravel())[0, 1] > 0.98
    arguments = json.loads(placed.metadata["napari_kde"]["json"])["call"]["arguments"]
    recorded = kde.Registration.from_dict(arguments["registration"]["registration"])
    np.testing.assert_array_equal(recorded.apply([20, 30]), registration.apply([20, 30]))


def test_labels_keep_their_values(fixed, registration):
    def blocks(points):
        return ((points[..., 0] + 0.5) // 32 * 1000 + (points[..., 1] + 0.5) // 32).astype("i4")

    labels = Labels(blocks(ORIGINS), **ON_MOVING)
    placed = kde.resample(labels, registration, onto=fixed).data
    expected = blocks(np.moveaxis(np.indices(FIXED.shape), 0, -1))
    assert placed.dtype == np.int32
    assert (placed == expected)[15:-15, 15:-15].mean() > 0.97


def test_points_get_the_fixed_layer_s_pixels_and_keep_their_features(fixed, registration, tmp_path):
    points = Points(
        [[3, 40, 50], [4, 200, 130]],
        features={"name": ["a", "b"]},
        scale=(2, 500, 500),
        units=("s", "nm", "nm"),
    )
    placed = kde.resample(points, registration, onto=fixed)
    expected = np.c_[[3, 4], ORIGINS[[40, 200], [50, 130]]]
    np.testing.assert_allclose(placed.data, expected, atol=0.4)
    np.testing.assert_allclose(placed.data_to_world((3, 10, 10)), (6, 12, 2))
    assert placed.features["name"].tolist() == ["a", "b"]
    path = napari_write_points(str(tmp_path / "points.csv"), *placed.as_layer_data_tuple()[:2])
    saved = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2, 3))
    np.testing.assert_allclose(saved, placed.data)


def test_the_edges_of_shapes_bend(fixed, registration):
    box = np.array([[30, 30], [30, 220], [200, 220], [200, 30]])
    kinds = ["rectangle", "ellipse", "polygon", "line", "path"]
    shapes = Shapes(
        [box, box, box[:3], box[:2], box], shape_type=kinds, features={"kind": kinds}, **ON_MOVING
    )
    placed = kde.resample(shapes, registration, onto=fixed)
    assert placed.shape_type == ["polygon"] * 3 + ["path"] * 2
    assert placed.features["kind"].tolist() == kinds
    y, x = np.indices(MOVING.shape)
    insides = [
        np.maximum(abs(y - 115) - 85, abs(x - 125) - 95),
        85 * (np.hypot((y - 115) / 85, (x - 125) / 95) - 1),
    ]
    for polygon, distance in zip(placed.data, insides, strict=False):
        near = (abs(distance) > 1.2) & (abs(distance) < 4)
        np.testing.assert_array_equal(points_in_poly(ORIGINS[near], polygon), distance[near] < 0)


def test_under_a_matrix_shapes_keep_their_kinds_and_empty_layers_stay_empty():
    doubled = kde.Registration([[2, 0, 5], [0, 2, 0], [0, 0, 1]])
    box = np.array([[3, 3], [3, 22], [20, 22], [20, 3]])
    placed = kde.resample(Shapes([box], shape_type="ellipse"), doubled, onto=Image(FIXED))
    assert (placed.shape_type, placed.edge_width) == (["ellipse"], [2])
    np.testing.assert_allclose(placed.data[0], 2 * box + [5, 0])
    for empty in (Points(), Shapes()):
        assert len(kde.resample(empty, doubled, onto=Image(FIXED)).data) == 0


def test_the_expansion_map_is_the_true_ratio_of_areas(fixed, registration):
    expansion = kde.expansion_map(registration, onto=fixed)
    (yy, yx), (xy, xx) = (np.gradient(ORIGINS[..., axis]) for axis in (0, 1))
    true = (yy * xx - yx * xy)[20:-20:8, 20:-20:8] / np.linalg.det(registration.matrix)
    world = ORIGINS[20:-20:8, 20:-20:8].reshape(-1, 2) * 0.5 + (7, -3)
    indices = np.rint([expansion.world_to_data(point) for point in world]).astype(int)
    assert abs(expansion.data[*indices.T] - true.ravel()).mean() < 0.25 * true.std()


def test_the_grid_is_straight_unless_the_image_bends(fixed, registration):
    affine = kde.Registration(registration.matrix, units=registration.units)
    straight, bent = (
        kde.deformation_grid(each, onto=fixed, squares=8).data for each in (affine, registration)
    )
    assert np.flatnonzero(straight.min(axis=1) > 0.9).tolist() == list(range(0, 1024, 128))
    assert bent.min(axis=1).max() == 0
    assert bent.mean() == pytest.approx(straight.mean(), rel=0.2)


@pytest.mark.parametrize("layer", [Image(FIXED), Points([[1, 2]])])
def test_applying_an_unreliable_result_warns_and_is_recorded(layer):
    doubtful = kde.Registration(np.eye(3), reliable=False, reason="A guess.")
    for apply in (kde.transform, lambda *both: kde.resample(*both, onto=Image(FIXED))):
        with pytest.warns(UserWarning, match="not reliable. A guess"):
            placed = apply(layer, doubtful)
        assert "'reliable': False" in placed.metadata["napari_kde"]["call"]


def test_an_overlay_lights_the_specimen_and_not_the_glass():
    specimen = np.pad(np.full((20, 20), 0.7), 20)
    for layer in kde.overlay(Image(255 - 255 * specimen), Image(specimen)):
        low, high = layer.contrast_limits
        glass, tissue = layer.colormap.map((layer.data[[0, 30], 30] - low) / (high - low))[:, :3]
        assert glass.max() < 0.05
        assert tissue.max() > 0.4
