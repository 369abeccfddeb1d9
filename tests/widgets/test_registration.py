import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QPushButton
from skimage import data

import napari_kde as kde
import scenes
from napari_kde.widgets.registration import summary

TISSUE = data.immunohistochemistry()[::2, ::2].astype(np.float32)


def shown_buttons(panel):
    return {x.text() for x in panel.findChildren(QPushButton) if x.isVisibleTo(panel)}


def test_a_misfit_is_offered_bending_and_annotations_follow_and_stay_on_top(user):
    bent, origins = scenes.bent(TISSUE[..., 0], 3, 25)
    fixed = user.viewer.add_image(TISSUE[..., 2], name="fixed")
    moving = user.viewer.add_image(bent, name="moving")
    points = user.viewer.add_points([[60, 70], [150, 200]], name="marks")
    panel = user.open("Register", fixed=fixed, moving=moving)
    user.press(panel, "Run")
    assert "Still misaligned by about" in panel.figures.text()
    assert shown_buttons(panel) & {"Bend to fit", "Grid"} == {"Bend to fit"}

    user.press(panel, "Bend to fit")
    assert panel.figures.text().startswith("Deformable.")
    assert shown_buttons(panel) & {"Bend to fit", "Grid"} == {"Grid"}
    panel.targets.value = [points]
    for text in ("Apply", "Grid", "Expansion", "Checkerboard"):
        user.press(panel, text)
    assert user.notices == []
    assert [layer.name for layer in user.viewer.layers[-2:]] == ["marks", "marks registered"]
    placed = user.viewer.layers[-1].data
    np.testing.assert_allclose(placed, origins[[60, 150], [70, 200]], atol=0.3)
    replayed, _ = user.replay(panel, fixed, moving, points)
    names = {layer.name: layer for layer in replayed}
    np.testing.assert_array_equal(names["marks registered"].data, placed)
    assert {"deformation grid", "expansion"} <= names.keys()
    assert user.open("Measure").form["images"] == [fixed]


def test_a_mirror_image_is_not_added_until_it_is_allowed(user):
    fixed = user.viewer.add_image(TISSUE[..., 2])
    moving = user.viewer.add_image(TISSUE[:, ::-1, 0])
    panel = user.open("Register", fixed=fixed, moving=moving)
    user.press(panel, "Run")
    assert "mirror image" in panel.figures.text()
    assert len(user.viewer.layers) == 2
    user.set(panel, mirror=True)
    user.press(panel, "Run")
    assert panel.figures.text().startswith("Mirrored rigid.")
    placed = user.viewer.layers[f"{moving.name} registered"]
    assert np.nanmedian(abs(placed.data - TISSUE[..., 0])) < 1


def open_pair(user, tmp_path):
    """A fixed image, and three channels of one file that lie 5 rows and 9 columns further."""
    fixed = user.viewer.add_image(TISSUE[:200, :200, 2], name="fixed")
    np.save(tmp_path / "moving.npy", TISSUE[5:205, 9:209].astype("u2"))
    channels = user.viewer.open(tmp_path / "moving.npy", channel_axis=-1, name=list("abc"))
    panel = user.open("Register", fixed=fixed, moving=channels[0], model="translation")
    user.press(panel, "Run")
    return panel, fixed, channels


def visible(user):
    return {layer.name for layer in user.viewer.layers if layer.visible}


def test_all_channels_are_applied_at_once_and_napari_saves_them_registered(user, tmp_path):
    panel, _, channels = open_pair(user, tmp_path)
    assert panel.targets.value == channels
    panel.keep_dtype.value = True
    user.press(panel, "Apply")
    assert visible(user) == {"fixed", "a registered", "b registered", "c registered"}
    for number, name in enumerate("abc"):
        user.viewer.layers[f"{name} registered"].save(str(tmp_path / "saved.tif"))
        saved = tifffile.imread(tmp_path / "saved.tif")
        assert saved.dtype == np.uint16
        assert abs(saved - TISSUE[:200, :200, number])[10:, 10:].mean() < 1


def test_the_overlay_follows_an_inversion_and_no_earlier_view_stays(user, tmp_path):
    panel, fixed, channels = open_pair(user, tmp_path)
    user.press(panel, "Checkerboard")
    user.press(panel, "Invert")
    views = [x.name for x in user.viewer.layers if x.name.endswith((")", "checkerboard"))]
    assert views == ["a (green)", "fixed registered (magenta)"]
    assert visible(user) == {*views, "a", "b", "c"}
    shown = user.viewer.layers[views[1]].data
    assert np.nanmean(abs(shown - TISSUE[5:205, 9:209, 2])) < 1
    replayed, _ = user.replay(panel, fixed, *channels)
    assert [x.name for x in replayed if x.name.endswith((")", "checkerboard"))] == views


def test_an_unreliable_result_leaves_no_overlay_of_the_last_one(user, tmp_path):
    panel, _, _ = open_pair(user, tmp_path)
    user.set(panel, moving=user.viewer.add_image(scenes.texture((200, 200)), name="unrelated"))
    user.press(panel, "Run")
    assert visible(user) == {"fixed", "a", "b", "c", "unrelated"}


def test_opening_it_again_offers_the_same_pair_and_measure_takes_no_overlay(user):
    fixed = user.viewer.add_image(TISSUE[:200, :200, 2])
    moving = user.viewer.add_image(TISSUE[5:205, 9:209, 2])
    panel = user.open("Register", model="translation")
    user.press(panel, "Run")
    user.press(panel, "Checkerboard")
    user.viewer.window.remove_dock_widget(panel)
    assert user.open("Register").form.layers() == [fixed, moving]
    assert user.open("Measure").form["images"] == [fixed]


@pytest.mark.parametrize(
    ("unit", "shown"),
    [("pixel", "px"), ("micron", "µm"), ("millimeter", "mm"), ("(no unit", "(no unit")],
)
def test_the_summary_gives_any_unit_by_its_symbol(unit, shown):
    registration = kde.Registration(np.eye(3), units=(unit, unit))
    assert f"shift (0, 0) {shown}." in summary(registration)
