import base64
import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import scenes
from napari_kde import compute
from napari_kde.compute import Registration

SAVED = Registration(
    scenes.motion(1.1 * scenes.turn(20), (3, -4), (41, 41)),
    0.5,
    False,
    "Why «not».",
    (20, 20),
    ("micrometer",) * 2,
)

# A file in each version of the format. Every later release must still load them.
VERSION_1 = """{"format": "napari-kde registration", "version": 1,
"matrix": [[0.0, -1.0, 5.0], [1.0, 0.0, 2.5], [0.0, 0.0, 1.0]], "score": 0.75, "reliable": true,
"reason": "", "centre": [1.0, 2.0], "units": ["micrometer", "micrometer"]}"""
VERSION_2 = """{"format": "napari-kde registration", "version": 2,
"matrix": [[1, 0, 5], [0, 1, 0], [0, 0, 1]], "score": 0.75, "reliable": true, "reason": "",
"centre": null, "units": null, "model": "deformable", "misfit": 0.25, "deformations": [
{"to_knots": [[0.25, 0, 0], [0, 0.25, 0], [0, 0, 1]], "inverted": false, "shape": [2, 2],
"coefficients": "AAAAPwAAAD8AAAA/AAAAPwAAgL8AAIC/AACAvwAAgL8="}]}"""


def test_angle_shift_and_scale():
    assert [SAVED.angle, *SAVED.shift, *SAVED.scale] == pytest.approx([20, 3, -4, 1.1, 1.1])


def test_inverse_and_composition():
    np.testing.assert_allclose((SAVED.inverse() @ SAVED).matrix, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(SAVED.inverse().shift, -SAVED.shift)
    first = Registration(np.diag([2.0, 1, 1]))
    np.testing.assert_allclose((SAVED @ first).apply([1, 5]), SAVED.apply(first.apply([1, 5])))
    assert not (SAVED @ first).reliable


@pytest.mark.parametrize("unit", ["micron", "um", "\u00b5m", "\u03bcm", "micrometer"])
def test_each_spelling_of_a_unit_is_the_same_unit(unit):
    composed = SAVED @ Registration(SAVED.matrix, units=(unit,) * 2)
    np.testing.assert_allclose(composed.matrix, SAVED.matrix @ SAVED.matrix)


def test_composing_converts_units():
    first = Registration([[1, 0, 2000], [0, 1, 3], [0, 0, 1]], centre=(500, 1), units=("nm", "mm"))
    composed = first.then(SAVED)
    assert composed.units == SAVED.units
    assert composed.centre == pytest.approx((0.5, 1000))
    np.testing.assert_allclose(composed.apply([1, 1]), SAVED.apply([3, 3001]))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (Registration(np.eye(3), units=("pixel",) * 2), "do not convert"),
        (Registration(np.eye(3), units=("nonsense (",) * 2), "do not convert"),
        (Registration(np.eye(4)), "2D"),
        (np.eye(3), "Only registrations"),
    ],
)
def test_what_cannot_be_composed_is_refused(other, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SAVED @ other
    with pytest.raises((TypeError, ValueError), match=message):
        SAVED.then(other)


def test_json_keeps_everything(tmp_path):
    SAVED.save(tmp_path / "a.json")
    loaded = Registration.load(tmp_path / "a.json")
    np.testing.assert_equal(vars(loaded), vars(SAVED))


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
    assert (loaded.model, loaded.misfit, loaded.deformations) == ("rigid", None, ())


def test_version_2_loads():
    loaded = Registration.from_dict(json.loads(VERSION_2))
    assert (loaded.model, loaded.misfit) == ("deformable", 0.25)
    # Every knot moves by (0.5, -1) knots, which lie 4 apart.
    np.testing.assert_allclose(loaded.apply([[1, 2], [90, -7]]), [[8, -2], [97, -11]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": [2, 3]}, "does not fit the shape"),
        ({"shape": [2.0, 2]}, "whole numbers"),
        ({"coefficients": "not base64!"}, "damaged"),
        ({"coefficients": base64.b64encode(np.full(8, np.nan, "<f4")).decode()}, "finite"),
        ({"to_knots": np.zeros((3, 3)).tolist()}, "to_knots"),
        ({"inverted": 1}, "true or false"),
        ({"deformations": []}, "deformable registration cannot"),
        ({"deformations": [3]}, "must be an object"),
        ({"matrix": np.eye(4).tolist()}, "a deformation is not"),
        ({"model": "elastic"}, "model must be one of"),
        ({"misfit": -1}, "negative"),
        ({"misfit": np.inf}, "finite"),
    ],
)
def test_a_damaged_deformation_is_explained(change, message):
    saved = json.loads(VERSION_2)
    (saved if change.keys() <= saved.keys() else saved["deformations"][0]).update(change)
    with pytest.raises(ValueError, match=message):
        Registration.from_dict(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "version 99.*Upgrade"),
        ({"version": True}, "whole number"),
        ({"matrix": [[1, 0, 0], [0, 1], [0, 0, 1]]}, "equally long rows"),
        ({"matrix": [[1, 0, "2"], [0, 1, 0], [0, 0, 1]]}, "numbers"),
        ({"matrix": [[1, 0, np.inf], [0, 1, 0], [0, 0, 1]]}, "finite"),
        ({"score": np.nan}, "score must be finite"),
        ({"score": 10**400}, "score must be finite"),
        ({"score": [1]}, "score must be a number"),
        ({"reason": None}, "reason must be text"),
        ({"centre": [1, np.nan]}, "centre must be finite"),
        ({"centre": "12"}, "centre must be a list"),
        ({"units": "um"}, "units must be a list"),
        ({"units": [1, 2]}, "units must be a list"),
        ({"units": []}, "units must have 2"),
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
    image = scenes.texture(shape)
    matrix = scenes.motion(linear, (1, -2, 3)[: len(shape)], shape)
    Registration(matrix).save(tmp_path / "a.tfm")
    theirs = sitk.Resample(
        sitk.GetImageFromArray(image),
        sitk.ReadTransform(str(tmp_path / "a.tfm")),
        defaultPixelValue=np.nan,
    )
    np.testing.assert_allclose(
        compute.resample(image, matrix), sitk.GetArrayFromImage(theirs), atol=1e-5
    )


@pytest.mark.parametrize("name", ["a.json", "a.tfm"])
def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch, name):
    def fill_the_disk(path, text, encoding):
        path.write_bytes(text[:20].encode())
        raise OSError("No space left on device")

    (tmp_path / name).write_text("old")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        SAVED.save(tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]
