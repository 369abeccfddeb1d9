"""Each tutorial, done with the widgets that it names, saves what its console lines save."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from napari.components import ViewerModel
from qtpy.QtWidgets import QAbstractButton, QFileDialog, QLabel

import napari_kde as kde
from napari_kde import samples

TUTORIALS = Path(__file__).parents[2] / "docs" / "tutorials"


@pytest.fixture
def follow(user, tmp_path, monkeypatch):
    """Runs a tutorial's console lines. At the end, all that it has in bold must be in the docks."""
    monkeypatch.chdir(tmp_path)
    bold = set()

    def run(name):
        text = (TUTORIALS / name).read_text("utf-8")
        bold.update(" ".join(words.split()) for words in re.findall(r"\*\*(.+?)\*\*", text, re.S))
        names = {"viewer": ViewerModel()}
        for code in re.findall(r"```python\n(.*?)```", text, re.S):
            exec(code, names)
        return names

    yield run
    for title, panel in user.viewer.window.dock_widgets.items():
        bold.discard(title.rpartition(" (")[0])
        bold -= {child.text() for child in panel.findChildren((QLabel, QAbstractButton))}
    assert not bold


@pytest.fixture
def save(user, monkeypatch):
    """Presses a button, and answers its file dialog."""

    def press(panel, text, path):
        monkeypatch.setattr(QFileDialog, "exec", lambda _: True)
        monkeypatch.setattr(QFileDialog, "selectedFiles", lambda _: [path])
        user.press(panel, text)

    return press


def assert_same_table(path, expected_path):
    pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(expected_path), check_dtype=False)


def test_count_and_measure_nuclei(user, follow, save):
    follow("count-nuclei.md")
    user.viewer.open_sample("napari-kde", "nuclei")
    user.press(user.open("Denoise"), "Run")
    objects = user.open("Segment Objects", image=user.viewer.layers["nuclei denoise"])
    user.press(objects, "Run")
    assert objects.status.text().startswith(f"{samples.NUCLEUS_COUNT} objects")
    objects.live_form.fields["exclude_border"].value = True
    user.wait(objects)
    save(user.open("Measure"), "Export CSV…", "clicked.csv")
    assert_same_table("clicked.csv", "nuclei.csv")


def test_quantify_a_stain_and_a_colocalisation(user, follow, save):
    names = follow("quantify.md")
    user.viewer.open_sample("napari-kde", "tissue")
    stains = user.open("Separate Stains")
    user.press(stains, "Run")
    user.press(stains, "Measure the stained area")
    save(user.open("Density Plot"), "Export table…", "clicked.csv")
    assert_same_table("clicked.csv", "dab.csv")

    user.viewer.open_sample("napari-kde", "vesicles")
    user.open("Colocalisation", thresholds=(10, 10)).export_coefficients("clicked.csv")
    assert_same_table("clicked.csv", "colocalisation.csv")
    assert names["result"].manders == pytest.approx((0.5, 1), abs=0.05)


def test_align_two_sections_and_carry_annotations_over(user, follow, save):
    names = follow("align-sections.md")
    fixed, moving = user.viewer.open_sample("napari-kde", "pair")
    user.viewer.layers.selection.active = moving
    user.viewer.window._qt_viewer.layerButtons.newShapesButton.click()
    gland = user.viewer.layers[-1]
    gland.add_polygons([gland.world_to_data(corner) for corner in names["gland"].data[0]])
    panel = user.open("Register")
    user.press(panel, "Run")
    user.press(panel, "Checkerboard")
    panel.targets.value = [moving, gland]
    user.press(panel, "Apply")
    save(panel, "Save…", "clicked.json")
    registration = kde.Registration.load("clicked.json")
    assert registration.angle == pytest.approx(-samples.PAIR_ANGLE, abs=0.1)
    user.viewer.layers[f"{gland.name} registered"].save("clicked.csv")
    corners = pd.read_csv("clicked.csv").filter(like="axis")
    np.testing.assert_allclose(corners, names["carried"].data[0], atol=0.01)

    aligned = user.viewer.layers["moving registered"]
    saving = user.open("Compute and Save", layer=fixed, together_with=[aligned], path="a.ome.tif")
    user.press(saving, "Save")
    for clicked, typed in zip(kde.load("a.ome.tif"), kde.load("sections.ome.tif"), strict=True):
        np.testing.assert_array_equal(clicked.data, typed.data)


def test_stabilise_a_time_lapse_and_then_a_folder(user, follow, save):
    names = follow("stabilise.md")
    (movie,) = user.viewer.open_sample("napari-kde", "drifting")
    drift = user.open("Correct Drift", crop=True, keep_dtype=True)
    user.press(drift, "Run")
    assert "frame 12." in drift.status.text()
    steady = user.viewer.layers[-1]
    Path("clicked").mkdir()
    user.press(user.open("Compute and Save", layer=movie, path="clicked/A1.ome.tif"), "Save")
    batch = user.open("Batch", repeat=steady, folder="clicked")
    user.press(batch, "Run")
    for folder in ("clicked", "movies"):
        (result,) = kde.load(*Path(folder, "results").glob("A1*.tif"))
        np.testing.assert_array_equal(result.data, names["steady"].data)
        assert "12" in Path(folder, "results", "summary.csv").read_text("utf-8")
    save(batch, "Save recipe…", "clicked.json")
    np.testing.assert_array_equal(kde.Recipe.load("clicked.json").run(movie).data, steady.data)
