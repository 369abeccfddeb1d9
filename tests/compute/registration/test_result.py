import json

import dask.array as da
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

import scenes
from napari_kde import compute
from napari_kde.compute import Registration

FOUND = Registration(
    scenes.motion(1.1 * scenes.turn(20), (3, -4), (41, 41)),
    0.5,
    False,
    "Why «not».",
    (20, 20),
    ("micrometer",) * 2,
)

# A file as version 1 of the format is written. Every later release must still load it.
VERSION_1 = """{"format": "napari-kde registration", "version": 1,
"matrix": [[0.0, -1.0, 5.0], [1.0, 0.0, 2.5], [0.0, 0.0, 1.0]], "score": 0.75, "reliable": true,
"reason": "", "centre": [1.0, 2.0], "units": ["micrometer", "micrometer"]}"""


def test_angle_shift_and_scale():
    assert [FOUND.angle, *FOUND.shift, *FOUND.scale] == pytest.approx([20, 3, -4, 1.1, 1.1])


def test_inverse_and_composition():
    np.testing.assert_allclose((FOUND.inverse() @ FOUND).matrix, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(FOUND.inverse().shift, -FOUND.shift)
    first = Registration(np.diag([2.0, 1, 1]))
    np.testing.assert_allclose((FOUND @ first).apply([1, 5]), FOUND.apply(first.apply([1, 5])))
    assert not (FOUND @ first).reliable
    with pytest.raises(ValueError, match="Cannot compose"):
        FOUND @ Registration(np.eye(3), units=("nanometer",) * 2)


def test_json_keeps_everything(tmp_path):
    FOUND.save(tmp_path / "a.json")
    loaded = Registration.load(tmp_path / "a.json")
    np.testing.assert_equal(vars(loaded), vars(FOUND))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_loads(tmp_path, encoding):
    (tmp_path / "a.json").write_text(VERSION_1, encoding)
    loaded = Registration.load(tmp_path / "a.json")
    assert (loaded.angle, loaded.score, loaded.reliable, loaded.units) == (
        pytest.approx(90),
        0.75,
        True,
        ("micrometer",) * 2,
    )
    assert loaded.shift.tolist() == [2, 1.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2.*Upgrade"),
        ({"format": "other"}, "not a napari-kde registration"),
        ({"matrix": [[1, 0], [0, 1]]}, "3 × 3"),
        ({"matrix": [[0, 0, 0], [0, 0, 0], [0, 0, 1]]}, "invertible"),
        ({"reliable": "no"}, "true or false"),
        ({"centre": [1]}, "centre must have 2"),
        (VERSION_1[:70], "damaged"),
        (VERSION_1.replace("score", "other"), "no 'score'"),
        ("[]", "not a napari-kde registration"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, message):
    (tmp_path / "a.json").write_text(
        change if isinstance(change, str) else json.dumps(json.loads(VERSION_1) | change)
    )
    with pytest.raises(ValueError, match=f"a.json.*{message}"):
        Registration.load(tmp_path / "a.json")


@pytest.mark.parametrize(
    "linear", [1.1 * scenes.turn(20), Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix()]
)
def test_simpleitk_applies_the_exported_file_to_the_same_effect(tmp_path, linear):
    shape = (22, 30, 36)[-len(linear) :]
    image, matrix = scenes.texture(shape), scenes.motion(linear, (1, -2, 3)[: len(shape)], shape)
    Registration(matrix).save(tmp_path / "a.tfm")
    theirs = sitk.Resample(
        sitk.GetImageFromArray(image),
        sitk.ReadTransform(str(tmp_path / "a.tfm")),
        defaultPixelValue=np.nan,
    )
    np.testing.assert_allclose(
        compute.resample(image, matrix), sitk.GetArrayFromImage(theirs), atol=1e-5
    )


@pytest.mark.parametrize(("interpolation", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
@pytest.mark.parametrize("lazy", [False, True])
def test_resampling_in_blocks_is_scipy_s_in_one(interpolation, order, lazy):
    image, matrix = (
        scenes.texture((500, 600), 1),
        scenes.motion(scenes.turn(33), (5.2, 7.1), (500, 600)),
    )
    found = compute.resample(
        da.from_array(image, 170) if lazy else image,
        matrix,
        shape=(520, 480),
        interpolation=interpolation,
    )
    assert isinstance(found, da.Array) == lazy
    found, expected = (
        np.asarray(found),
        ndimage.affine_transform(
            image, np.linalg.inv(matrix), output_shape=(520, 480), order=order, mode="nearest"
        ),
    )
    assert 0.7 < np.isfinite(found).mean() < 1
    assert np.nanmax(abs(found - expected)) < 1e-4


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_a_missing_pixel_does_not_spread_in_resampling(interpolation):
    image = np.ones((20, 20))
    image[9, 9] = np.nan
    found = compute.resample(
        image, scenes.motion(np.eye(2), (0.3, 0.2), image.shape), interpolation=interpolation
    )
    np.testing.assert_allclose(found, image)
