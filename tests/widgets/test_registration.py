import numpy as np
from qtpy.QtWidgets import QPushButton
from skimage import data

import scenes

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
    assert "only bending can remove" in panel.figures.text()
    assert shown_buttons(panel) & {"Bend to fit", "Grid"} == {"Bend to fit"}

    user.press(panel, "Bend to fit")
    assert panel.figures.text().startswith("Deformable.")
    assert shown_buttons(panel) & {"Bend to fit", "Grid"} == {"Grid"}
    panel.target.value = points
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
    np.testing.assert_allclose(placed.data_to_world((9, 0)), (9, 255), atol=0.2)
