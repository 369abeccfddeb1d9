"""From a plot to a number or a figure, as a user gets there."""

import itertools
from xml.etree import ElementTree

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import napari_kde as kde
import scenes
from napari_kde.widgets import density_panel
from napari_kde.widgets.plots.axes import ticks
from napari_kde.widgets.plots.densities import DensityPlot

NAME = "<b>$x_$ & =1+1"


def type_limit(user, panel, axis, end, text):
    field = panel.selections.limits[axis][end]
    field.selectAll()
    QTest.keyClick(field, Qt.Key.Key_Delete)
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)
    user.wait(panel)


def svg_text(path):
    return [x.text for x in ElementTree.parse(path).iter() if x.tag.endswith("}text")]


def test_the_viewer_alone_gives_the_dab_positive_share_of_the_tissue(user, tmp_path):
    (slide,) = user.viewer.open_sample("napari-kde", "tissue")
    stains = user.open("Separate Stains")
    user.press(stains, "Run")
    layers, _ = user.replay(stains, slide)
    assert [x.name for x in layers] == ["tissue haematoxylin", "tissue DAB", "tissue mask"]
    dab = layers[1].data
    tissue = layers[2].data > 0

    user.press(stains, "Measure the stained area")
    panel = user.open("Density Plot")
    type_limit(user, panel, 0, 0, "0.25")
    panel.selections.view.export(tmp_path / "area.csv")
    (row,) = pd.read_csv(tmp_path / "area.csv").to_dict("records")
    assert row["% of tissue"] == pytest.approx(100 * np.mean(dab[tissue] >= 0.25))
    assert row["area (µm^2)"] == 0.25 * np.count_nonzero(user.viewer.layers[-1].data)
    assert user.replay(panel, slide, *layers)[1]["table"].to_dict("records") == [pytest.approx(row)]
    panel.plot.export(tmp_path / "area.svg")
    text = " ".join(svg_text(tmp_path / "area.svg"))
    assert "tissue DAB (optical density)" in text
    assert f"{row['% of tissue']:.3g}% of tissue" in text


def test_other_stains_never_take_over_a_layer_s_name(user):
    user.viewer.open_sample("napari-kde", "tissue")
    panel = user.open("Separate Stains")
    for stains in ("H&E", "H-DAB", "own vectors"):
        user.set(panel, stains=stains, vectors=(0.6, 0.7, 0.3))
        user.press(panel, "Run")
    names = {layer.name.removeprefix("tissue ") for layer in user.viewer.layers[1:]}
    assert names == {"haematoxylin", "eosin", "DAB", "stain 1", "mask"}


def test_typed_limits_make_change_and_remove_selections_and_the_table_follows_the_slice(user):
    stack = np.arange(200).reshape(2, 10, 10)
    user.viewer.add_image(stack)
    panel = user.open("Density Plot")
    view = panel.selections.view
    type_limit(user, panel, 0, 1, "9")
    user.press(panel, "New")
    type_limit(user, panel, 0, 0, "80")
    assert view.table["pixels"].tolist() == [10, 20]
    for text, message in (("79", "lower limit"), ("many", "not a number")):
        type_limit(user, panel, 0, 1, text)
        assert message in panel.status.text()
    type_limit(user, panel, 0, 1, "149")
    assert (panel.plot.shapes, panel.status.text()) == ([(-np.inf, 9), (80, 149)], "")

    user.viewer.dims.set_current_step(0, 1)
    assert not view.isEnabled()
    user.wait(panel)
    assert view.table["% of image"].tolist() == [0, 50]
    view.selectRow(0)
    user.press(panel, "Remove")
    np.testing.assert_array_equal(user.viewer.layers[-1].data, (stack >= 80) & (stack <= 149))


def test_a_colocalisation_figure_holds_its_coefficients_and_thresholds_drag(user, tmp_path):
    first, second = scenes.two_contrasts()
    a = user.viewer.add_image(first, name=NAME)
    b = user.viewer.add_image(second)
    panel = user.open("Colocalisation")
    x, y = kde.colocalization(a, b).thresholds
    assert panel.plot.colocalization.thresholds == (x, y)
    assert panel.plot.plots[0].getAxis("bottom").label.toPlainText().startswith(NAME)

    user.drag(panel, (x, y + 25), (x + 15, y + 25), (x + 30, y + 25))
    result = user.replay(panel, a, b)[1]["colocalization"]
    assert result.thresholds == pytest.approx((x + 30, y), abs=3)
    assert result.thresholds[0] == round(result.thresholds[0], 1)
    assert not panel.plot.shapes
    for suffix in ("svg", "png", "pdf"):
        panel.plot.export(tmp_path / f"figure.{suffix}")
    text = " ".join(svg_text(tmp_path / "figure.svg"))
    for part in (
        NAME,
        f"r = {result.pearson:.3f}",
        f"M2 = {result.manders[1]:.3f}",
        "nats",
        "hand",
    ):
        assert part in text
    picture = iio.imread(tmp_path / "figure.png")
    assert (picture.shape[1], np.median(picture)) == (2100, 255)
    panel.export_coefficients(tmp_path / "numbers.csv")
    assert pd.read_csv(tmp_path / "numbers.csv").to_dict("records") == [
        pytest.approx(result.to_dict())
    ]

    type_limit(user, panel, 0, 0, "100.5")
    assert panel.selections.view.table["pixels"].item() == np.sum(first > 100.5)
    user.set(panel, image=b, against=a)
    assert panel.form["thresholds"] is None


def test_colocalisation_starts_from_the_first_two_channels_of_one_layer(user):
    channels = np.stack(scenes.two_contrasts())
    user.viewer.add_image(channels, axis_labels=("c", "y", "x"))
    panel = user.open("Colocalisation")
    expected = np.corrcoef(channels.reshape(2, -1))[0, 1]
    assert panel.plot.colocalization.pearson == pytest.approx(expected)


@pytest.mark.parametrize("answered", [True, False])
def test_colocalisation_finds_the_channels_of_a_plain_tiff_once_their_axis_is_known(user, answered):
    channels = np.stack(scenes.two_contrasts())
    user.viewer.add_image(channels)
    panel = user.open("Colocalisation")
    assert panel.question.isVisible()
    assert "axis -3 of" in panel.question.text.text()
    if answered:
        user.press(panel, "channel")
    else:
        panel.form.fields["axes"].menus[0].setCurrentText("channel")
        user.wait(panel)
    expected = np.corrcoef(channels.reshape(2, -1))[0, 1]
    assert panel.plot.colocalization.pearson == pytest.approx(expected)
    assert (panel.question.isVisible(), panel.status.text(), user.notices) == (False, "", [])


def test_sparse_spots_show_and_what_is_left_out_is_marked(user, tmp_path):
    image = np.random.default_rng(0).normal(100, 5, (200, 200))
    image[50:52, 50:52] = 3000
    image[:3] = -9999
    user.viewer.add_image(image)
    panel = user.open("Density Plot")
    assert panel.plot.log.isChecked()
    panel.plot.export(tmp_path / "a.svg")
    assert {"◀ 600 pixels", "pixels (histogram)", "3000"} <= set(svg_text(tmp_path / "a.svg"))


@given(st.floats(-1e9, 1e9), st.floats(-3, 12), st.integers(20, 900))
def test_tick_labels_are_true_and_never_overprint(low, log_span, length):
    span = 10**log_span
    labels = ticks((low, low + span), length, lambda label: 8 * len(label), powers=False)
    for value, label in labels.items():
        assert float(label) == pytest.approx(value, abs=span / 1000, rel=0)
    for a, b in itertools.pairwise(labels):
        assert (b - a) / span * length >= 3.99 * len(labels[a] + labels[b])
    assert len(labels) >= 2 or length < 700


@pytest.mark.parametrize("against", [False, True])
def test_a_large_volume_is_first_plotted_from_a_sample(user, monkeypatch, against):
    monkeypatch.setattr(density_panel, "_MAX_IMMEDIATE_PIXELS", 50_000)
    monkeypatch.setattr(density_panel, "_SAMPLE_PIXELS", 5000)
    values = np.random.default_rng(0).normal(size=(40, 50, 60))
    a, b = (user.viewer.add_image(x, axis_labels=tuple("zyx")) for x in (values, values**3))
    panel = user.open("Density Plot", image=a, against=b if against else None)
    drawn = []
    paint = panel.plot.paint

    def note():
        paint()
        drawn.append((panel.plot.scope, panel.plot.export_menu.isEnabled(), panel.plot.results))

    monkeypatch.setattr(panel.plot, "paint", note)
    user.set(panel, over="whole layer")
    (first_scope, first_exports, first), *_, (scope, exports, last) = drawn
    assert ("sample" in first_scope, first_exports, scope, exports) == (True, False, "", True)
    function = kde.joint_density if against else kde.density
    exact = function(*[a, b][: 1 + against], estimator="histogram")
    np.testing.assert_array_equal(last["histogram"].probability, exact.probability)
    rough = first["histogram"].marginals[0] if against else first["histogram"]
    assert rough.probability @ rough.centres**2 == pytest.approx(1, abs=0.1)


def test_the_plot_is_of_the_channel_in_view(user):
    values = np.random.default_rng(0).normal(size=(3, 2, 30, 30))
    values[:, 1] += 50
    user.viewer.add_image(values, axis_labels=tuple("tcyx"))
    panel = user.open("Density Plot")
    for channel in (0, 1):
        user.viewer.dims.set_current_step(1, channel)
        user.wait(panel)
        density = panel.plot.results["histogram"]
        assert density.probability @ density.centres == pytest.approx(50 * channel, abs=0.5)
    user.set(panel, channel=0)
    user.viewer.dims.set_current_step(0, 2)
    assert panel.form["channel"] == 0


@pytest.mark.parametrize("was_open", [False, True])
def test_measuring_a_stain_uses_the_density_plot_of_the_plugins_menu(user, was_open):
    user.viewer.open_sample("napari-kde", "tissue")
    if was_open:
        user.choose_in_menu("Density Plot")
    stains = user.open("Separate Stains")
    user.press(stains, "Run")
    user.press(stains, "Measure the stained area")
    user.choose_in_menu("Density Plot")  # which hides it
    (title,) = [x for x in user.viewer.window.dock_widgets if x.startswith("Density Plot")]
    user.press(stains, "Measure the stained area")
    panel = user.viewer.window.dock_widgets[title]
    user.wait(panel)
    assert panel.isVisible()
    assert panel.selections.view.table["from"].item() == 0.2


def test_a_low_plot_shortens_only_its_upright_label_and_keeps_the_name_and_the_unit(qtbot):
    canvas = DensityPlot(None, height=210)
    qtbot.addWidget(canvas)
    (plot,) = canvas.arrange(1)
    axes = [plot.getAxis(side) for side in ("bottom", "left")]
    for axis in axes:
        canvas.label(axis, "fixed, mean of channels (intensity)")
    bottom, left = (axis.label.toPlainText().strip() for axis in axes)
    assert bottom == "fixed, mean of channels (intensity)"
    assert left == "fixed, mean o… (intensity)"
