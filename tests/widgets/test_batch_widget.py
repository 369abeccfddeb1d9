"""From one image in the viewer to a folder, with no code."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_kde as kde
import scenes
from napari_kde.widgets import batch

FIELDS = [scenes.blobs((2, 2 + seed), seed=seed)[0] for seed in range(3)]


@pytest.fixture
def plate(tmp_path):
    for number, values in enumerate(FIELDS):
        tifffile.imwrite(tmp_path / f"{number}.tif", values)
    return tmp_path


def test_what_was_done_in_widgets_is_repeated_on_the_folder(user, plate):
    (plate / "<b>.tif").write_text("damaged")
    user.viewer.open(plate / "1.tif", plugin="napari")
    user.press(user.open("Box Filter", size=3), "Run")
    objects = user.open("Segment Objects")
    user.press(objects, "Run")
    size = int(user.viewer.layers[-1].features["pixels"].median())
    objects.live_form.fields["min_size"].value = size
    user.wait(objects)
    seen = user.open("Measure", images=user.viewer.layers[:2]).view.table
    assert 0 < len(seen) < 6

    panel = user.open("Batch")
    assert panel.summary.text() == f"1. Box: size 3\n2. Segment objects: minimum size {size}"
    assert panel.listing.text().startswith("4 files")
    user.press(panel, "Copy as Python")
    copied = panel.python()
    user.press(panel, "Run", wait=False)
    layers = list(user.viewer.layers)
    user.viewer.layers.clear()  # which does not concern the batch
    user.wait(panel)
    assert panel.status.text().endswith("Skipped: <b>.tif")
    rows = pd.read_csv(plate / "results" / "measurements.csv").query("file == '1.tif'")
    np.testing.assert_allclose(rows.drop(columns="file"), seen)
    assert list(rows.filter(like="mean")) == ["image mean", "image box mean"]

    for row in (0, 2):
        panel.show_file(row)
        user.wait(panel)
    assert [layer.name for layer in user.viewer.layers] == ["2 image", "2 box", "2 objects"]
    user.viewer.layers.extend(layers)
    names = {"viewer": user.viewer}
    exec(copied, names)
    assert [each.status for each in names["report"].files].count("done before") == 3


def test_an_edit_is_named_and_a_saved_recipe_keeps_its_choice(user, plate, monkeypatch):
    (raw,) = user.viewer.open(plate / "0.tif", plugin="napari")
    result = user.viewer.add_layer(kde.bilateral(raw))
    panel = user.open("Batch", automatic_values=True)
    result.data = result.data + 1
    user.press(panel, "Run")
    assert "'0 bilateral' was edited by hand" in panel.status.text()
    user.set(panel, edits_by_hand=True)
    monkeypatch.setattr(batch, "ask_for_file", lambda *_: str(plate / "a.json"))
    user.press(panel, "Save recipe…")
    user.set(panel, automatic_values=False, repeat=None, recipe_file=plate / "a.json")
    user.press(panel, "Run", wait=False)
    user.press(panel, "Cancel")
    user.press(panel, "Run")
    (saved,) = kde.load(plate / "results" / "2_bilateral.ome.tif")
    assert saved.metadata["napari_kde"]["options"] == result.metadata["napari_kde"]["options"]

    user.set(panel, automatic_values=False)
    user.press(panel, "Run")
    assert "another recipe" in panel.status.text()
    user.set(panel, overwrite=True)
    user.press(panel, "Run")
    assert (panel.status.text()[:16], panel.form["overwrite"]) == ("3 files: 3 done.", False)


def test_the_fixed_layer_of_register_is_the_reference(user, tmp_path):
    scene = scenes.texture((80, 80))
    for shift in range(3):
        tifffile.imwrite(tmp_path / f"{shift}.tif", np.roll(scene, 2 * shift, 0))
    fixed, _ = user.viewer.open([tmp_path / "0.tif", tmp_path / "1.tif"], plugin="napari")
    user.press(user.open("Register", model="translation"), "Run")
    panel = user.open("Batch", repeat=user.viewer.layers["1 registered"])
    assert panel.form["inputs"] == {"reference": fixed}
    user.press(panel, "Run")
    (saved,) = kde.load(tmp_path / "results" / "2_registered.ome.tif")
    np.testing.assert_allclose(saved.data[8:-8, 8:-8], scene[8:-8, 8:-8], atol=0.1)


def test_the_folder_follows_the_example_unless_the_user_chose_it(user, plate):
    def reopen(panel):
        user.viewer.window.remove_dock_widget(panel)
        return user.open("Batch")

    def work_on(path):
        (raw,) = user.viewer.open(path, plugin="napari")
        user.viewer.add_layer(kde.box(raw, size=3))

    def places(panel):
        return [panel.form[name] for name in ("folder", "file_names", "results_in")]

    other = plate / "other"
    other.mkdir()
    tifffile.imwrite(other / "0.tiff", FIELDS[0])
    work_on(plate / "0.tif")
    panel = user.open("Batch")
    work_on(other / "0.tiff")
    panel = reopen(panel)
    assert places(panel) == [str(other), "*.tiff", str(other / "results")]
    user.set(panel, folder=plate)
    panel = reopen(panel)
    assert places(panel) == [str(plate), "*.tiff", str(plate / "results")]
    user.press(panel, "Reset")
    assert places(panel) == [str(other), "*.tiff", str(other / "results")]


def test_the_reference_follows_the_example_unless_the_user_chose_it(user, tmp_path):
    paths = [tmp_path / f"{shift}.tif" for shift in range(3)]
    for shift, path in enumerate(paths):
        tifffile.imwrite(path, np.roll(scenes.texture((80, 80)), shift, 0))
    first, second, moving = user.viewer.open(paths, plugin="napari")
    results = []
    for fixed in (first, second):
        registration = kde.register(fixed, moving, model="translation")
        results.append(user.viewer.add_layer(kde.resample(moving, registration, onto=fixed)))
    panel = user.open("Batch", repeat=results[0])
    user.set(panel, repeat=results[1])
    assert panel.form["inputs"] == {"reference": second}
    user.set(panel, inputs={"reference": first})
    assert panel.form["inputs"] == {"reference": first}
    user.viewer.window.remove_dock_widget(panel)
    assert user.open("Batch").form["inputs"] == {"reference": second}


def test_a_steady_movie_is_shown_without_its_drifting_original(user, tmp_path):
    scene = scenes.noisy_photograph((120, 120))
    frames = np.stack([scene[step : step + 96, :96] for step in (0, 4, 8)])
    tifffile.imwrite(tmp_path / "a.tif", frames, photometric="minisblack")
    user.viewer.open(tmp_path / "a.tif", plugin="napari")
    drift = user.open("Correct Drift", crop=True)
    user.press(drift, "Run")
    assert drift.status.text() == "All 3 frames are reliable."
    panel = user.open("Batch")
    user.press(panel, "Run")
    panel.show_file(0)
    user.wait(panel)
    raw, steady = user.viewer.layers[-2:]
    assert (raw.name, raw.visible, steady.visible) == ("a image", False, True)
