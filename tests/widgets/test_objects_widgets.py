import csv

import numpy as np
from napari.layers import Image
from qtpy.QtCore import Qt
from skimage import data

import napari_kde as kde
import scenes
from napari_kde.compute.objects.block_basins import BasinLabeler

IMAGE, TRUTH = scenes.blobs((2, 3))


def test_segment_objects_shows_its_choices_and_retunes_without_reading_again(user, monkeypatch):
    source = user.viewer.add_image(IMAGE[12:])
    panel = user.open("Segment Objects")
    assert panel.form.fields["polarity"].native.currentText() == "auto: bright"
    assert 18 < float(panel.form.fields["diameter"].text.value) < 26
    user.press(panel, "Run")
    labels = user.viewer.layers[-1]
    assert panel.status.text() == "6 objects."

    with monkeypatch.context() as patch:
        patch.delattr(BasinLabeler, "label")
        panel.live_form.fields["split"].value = 0.5
        panel.live_form.fields["exclude_border"].value = True
        user.wait(panel)
    assert list(user.viewer.layers) == [source, labels]
    assert labels.data.max() == 3
    (replayed,), _ = user.replay(panel, source)
    np.testing.assert_array_equal(replayed.data, labels.data)


def test_the_table_follows_edits_selects_by_label_and_exports_names_as_text(user, tmp_path):
    viewer = user.viewer
    image = viewer.add_image(np.stack([IMAGE] * 3), name="=1+1", axis_labels=("t", "y", "x"))
    labels = viewer.add_labels(np.stack([TRUTH * 5] * 3), axis_labels=("t", "y", "x"))
    panel = user.open("Measure")
    assert len(panel.view.table) == 18

    panel.view.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    panel.view.selectRow(2)
    assert (labels.selected_label, viewer.dims.current_step[0]) == (30, 2)

    labels.fill((2, 18, 18), 0)
    assert not panel.export_button.isEnabled()
    user.wait(panel)
    assert len(panel.view.table) == 17
    labels.undo()
    user.qtbot.waitUntil(lambda: len(panel.view.table) == 18)

    panel.export(str(tmp_path / "table.csv"))
    with open(tmp_path / "table.csv", encoding="utf-8-sig") as file:
        first, *_ = csv.DictReader(file)
    assert first["index"] == "30"
    assert float(first["'=1+1 mean"]) == IMAGE[TRUTH == 6].mean()

    image.name = "dna"
    user.wait(panel)
    assert "dna mean" in panel.view.table
    viewer.layers.remove(labels)
    user.wait(panel)
    assert panel.view.table.empty


def test_measure_reads_labels_as_they_were_made_and_its_row_of_axes_says_so(user):
    stack = user.viewer.add_image(np.stack([IMAGE] * 3), axis_labels=("z", "y", "x"))
    user.viewer.add_layer(kde.segment_objects(stack, spatial_ndim=2))
    panel = user.open("Measure")
    (menu,) = panel.form.fields["axes"].menus
    assert (menu.currentText(), len(panel.view.table)) == ("z, plane by plane", 3 * TRUTH.max())
    menu.setCurrentText("z")
    user.wait(panel)
    assert menu.currentText() == "z"
    assert "size (pixel^3)" in panel.view.table
    user.press(panel, "Reset")
    assert menu.currentText() == "z, plane by plane"
    assert "size (pixel^2)" in panel.view.table


def test_measure_starts_with_raw_images_in_place_of_filtered_ones(user):
    viewer = user.viewer
    dna = viewer.add_image(IMAGE, name="dna", visible=False)
    gfp = viewer.add_image(IMAGE * 2, name="gfp")
    viewer.add_image(IMAGE, name="hidden", visible=False)
    viewer.add_layer(kde.box(kde.box(dna, size=3), size=3)).visible = True
    viewer.add_layer(kde.box(gfp, size=3))
    without_source = viewer.add_layer(kde.box(Image(IMAGE), size=3))
    stain, _ = kde.separate_stains(Image(data.immunohistochemistry()[:64, :64]))
    viewer.add_layer(stain)
    viewer.add_layer(kde.box(stain, size=3))
    assert user.open("Measure").form["images"] == [dna, gfp, without_source, stain]


def test_with_labels_selected_a_widget_starts_at_the_image_that_they_came_from(user):
    viewer = user.viewer
    smooth = viewer.add_layer(kde.box(viewer.add_image(IMAGE), size=3))
    panel = user.open("Segment Objects")
    user.press(panel, "Run")
    viewer.window.remove_dock_widget(panel)
    labels = viewer.layers[-1]
    viewer.add_image(IMAGE)
    viewer.layers.selection.active = labels
    assert user.open("Segment Objects").form["image"] is smooth


def test_an_empty_field_asks_for_a_number(user):
    user.viewer.add_image(IMAGE)
    panel = user.open("Segment Objects")
    user.press(panel, "Run")
    panel.live_form.fields["max_size"].auto.native.click()
    assert panel.status.text() == "Maximum size is empty. Type a number."
