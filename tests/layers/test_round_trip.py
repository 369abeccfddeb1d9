"""What `save` writes, `load` gives back, and other programs read as what it was."""

import dataclasses
import json

import dask.array as da
import numpy as np
import ome_types
import pandas as pd
import pint
import pytest
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.layers import Image, Labels, Points
from napari.utils.colormaps import Colormap
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr_models.v05.image import Image as ImageModel

import napari_kde as kde
from napari_kde.layers.formats import ome_tiff, record

VOLUME = np.random.default_rng(0).integers(0, 4, (4, 16, 20)).astype("u2")
PLACE = {
    "scale": (2, 0.5, 0.25),
    "translate": (4, -3, 7),
    "units": "um",
    "axis_labels": tuple("zyx"),
}
ODD_NAME = "../a'b\"<i>&amp; {0} =1+1 µ核\x01"


@pytest.fixture(params=[".ome.tif", ".ome.zarr"])
def path(tmp_path, request):
    return tmp_path / f"a{request.param}"


def finest(layer):
    return np.asarray(layer.data[0] if layer.multiscale else layer.data)


def assert_same(back, layer):
    assert type(back) is type(layer)
    np.testing.assert_array_equal(finest(back), finest(layer), strict=True)
    shown = ("contrast_limits", "contrast_limits_range", "gamma", "rgb", "blending", "opacity")
    for name in ("name", "units", "axis_labels", "metadata", *shown):
        assert getattr(back, name, None) == getattr(layer, name, None), name
    np.testing.assert_allclose(back.data_to_world([1] * 9), layer.data_to_world([1] * 9))
    np.testing.assert_array_equal(back.colormap.map(np.arange(4)), layer.colormap.map(np.arange(4)))
    if isinstance(layer, Labels):
        pd.testing.assert_frame_equal(back.features, layer.features, check_column_type=False)


def experiment():
    raw = Image(VOLUME, name=ODD_NAME, colormap="green", blending="additive", gamma=0.7, **PLACE)
    smooth = kde.box(raw, size=3)
    smooth.colormap = Colormap([(0, 0, 1), (1, 1, 0)], name="two colours")
    features = {"index": [1, 2, 3], ODD_NAME: ["neuron", "NA", ""], "size": [0.1, np.nan, np.inf]}
    labels = Labels(VOLUME.astype(int), name=ODD_NAME, features=features, **PLACE)
    return [raw, labels, smooth, Labels(VOLUME > 1, colormap={1: "red", None: "blue"}, **PLACE)]


def test_layers_come_back_as_they_were(path):
    layers = experiment()
    copies = kde.save(layers, path)
    for back, copy, layer in zip(kde.load(path), copies, layers, strict=True):
        assert_same(back, layer)
        assert isinstance(back.data, np.ndarray)
        assert back.data.flags.writeable
        assert copy.metadata == layer.metadata
        np.testing.assert_array_equal(finest(copy), layer.data, strict=True)
    assert list(path.parent.iterdir()) == [path]


@st.composite
def any_layer(draw):
    labels = draw(st.permutations(["t", "z", draw(st.sampled_from(["c", "view"]))]))
    labels = [*labels[: draw(st.integers(0, 3))], *draw(st.sampled_from(["yx", "xy", "ab"]))]
    shape = [draw(st.integers(1, 4)) for _ in labels]
    colors = [] if {"c", "view"} & {*labels} else draw(st.sampled_from([[], [3], [4]]))
    dtype = draw(st.sampled_from(["?", "u1", "i1", ">u2", "i4", "i8", "u8", "f2", "f4", "f8"]))
    values = np.random.default_rng(0).integers(0, 100, shape + colors).astype(dtype)
    scale = [draw(st.sampled_from([1, 0.3, -2])) for _ in labels]
    units = [{"t": "ms", "c": "pixel", "view": "pixel"}.get(label, "nm") for label in labels]
    data = da.from_array(values, 2) if draw(st.booleans()) else values
    return Image(data, rgb=bool(colors), scale=scale, units=units, axis_labels=labels)


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(layer=any_layer())
def test_any_axes_and_dtype_come_back(tmp_path_factory, suffix, layer):
    path = tmp_path_factory.mktemp("any") / f"a{suffix}"
    kde.save(layer, path)
    (back,) = kde.load(path)
    assert back.data.dtype.name == layer.data.dtype.name
    np.testing.assert_array_equal(back.data, layer.data)
    np.testing.assert_allclose(back.extent.world, layer.extent.world)
    if suffix == ".ome.tif":
        ome_types.validate_xml(tifffile.tiffcomment(path))
        assert np.array_equal(np.sort(tifffile.imread(path), None), np.sort(back.data, None))


def test_every_kind_of_column_and_of_metadata_comes_back(path):
    features = pd.DataFrame(
        {
            "index": np.array([1, 1, 2], "u2"),
            "kind": pd.Categorical(["b", None, "a"], ["b", "a", "c"], ordered=True),
            "count": pd.array([2**60 + 1, None, 3], "Int64"),
            "seen": pd.to_datetime(["2024-01-02 03:04", None, "2025-01-01 00:00"]),
            "kept": [True, False, True],
            "mean": np.array([0.1, -np.inf, np.nan], "f4"),
            7: [(1, 2), "x", [3]],
        }
    )
    options = {"region": (slice(1, 5), 0), "limit": np.inf, "frames": range(3), "$float": {1: None}}
    metadata = {"napari_kde": {"options": options, "later": [{"a": 1}]}, "well": "B7"}
    layer = Labels(VOLUME[0], features=features, metadata=metadata)
    kde.save(layer, path)
    assert_same(kde.load(path)[0], layer)


def test_the_objects_that_readers_put_in_metadata_keep_their_contents(path):
    table = pd.DataFrame({"dose": [0.5, 2.0]}, index=["A1", "B1"])
    metadata = {
        "same": [{"a", "b"}, b"\x00\xff", 1 + 2j, None],
        "table": table,
        "objective": ome_types.model.Objective(id="Objective:0", lens_na=1.4, immersion="Oil"),
        "stage": dataclasses.make_dataclass("Stage", ["x"])(3),
        "dyes": np.array(["DAPI", "GFP"]),
        "exposure": pint.Quantity(20, "ms"),
    }
    kde.save(Labels(VOLUME[0], metadata=metadata), path)
    back = kde.load(path)[0].metadata
    pd.testing.assert_frame_equal(back.pop("table"), table)
    assert back.pop("objective").items() >= {"lens_na": 1.4, "immersion": "Oil"}.items()
    plain = {"stage": {"x": 3}, "dyes": ["DAPI", "GFP"], "exposure": "20 millisecond"}
    assert back == {"same": metadata["same"], **plain}


def test_metadata_that_is_no_data_is_not_lost_silently(path):
    reader = dataclasses.make_dataclass("Reader", ["parent"])(None)
    reader.parent = reader
    with pytest.warns(UserWarning, match="Reader in a layer's metadata"):
        kde.save(Labels(VOLUME[0], metadata={"reader": reader}), path)
    assert kde.load(path)[0].metadata == {"reader": None}


def test_a_tiff_is_calibrated_for_other_readers(tmp_path):
    raw, labels, smooth, _ = layers = experiment()
    kde.save(layers, tmp_path / "a.ome.tif")
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        assert [series.axes for series in file.series] == ["CZYX", "ZYX", "ZYX"]
        np.testing.assert_array_equal(file.series[0].asarray(), [raw.data, smooth.data])
        np.testing.assert_array_equal(file.series[1].asarray(), labels.data)
        assert file.pages.first.get_resolution("micrometer") == pytest.approx((4, 2))
        ome = ome_types.from_xml(file.ome_metadata, validate=True)
    pixels = ome.images[0].pixels
    assert (pixels.physical_size_z, pixels.physical_size_y, pixels.physical_size_x) == PLACE[
        "scale"
    ]
    assert pixels.physical_size_z_unit.name == "MICROMETER"
    assert pixels.channels[0].name == ODD_NAME.replace("\x01", "\N{REPLACEMENT CHARACTER}")
    assert [channel.color.as_named() for channel in pixels.channels] == ["lime", "white"]
    last = pixels.planes[-1]
    assert (last.position_z, last.position_y, last.position_x) == raw.data_to_world((3, 0, 0))
    assert "kde.box(" in ome.structured_annotations[0].value["call"]


@pytest.mark.parametrize(
    ("shape", "arguments", "axes"),
    [
        ((2, 5, 6), {}, "QYX"),
        ((2, 5, 6), {"scale": (3, 1, 1)}, "QYX"),
        ((2, 5, 6), {"units": ("s", "um", "um")}, "TYX"),
        ((2, 5, 6, 3), {"rgb": True}, "QYXS"),
        ((2, 3, 5, 6), {"axis_labels": ("c", "0", "y", "x")}, "CQYX"),
        ((2, 3, 5, 6), {"axis_labels": ("0", "z", "y", "x")}, "QZYX"),
    ],
)
def test_a_tiff_names_only_the_axes_that_are_known(tmp_path, shape, arguments, axes):
    values = np.arange(np.prod(shape), dtype="u1").reshape(shape)
    kde.save(Image(values, **{"rgb": False} | arguments), tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.series[0].axes == axes
        assert "PhysicalSizeZ" not in file.ome_metadata
        np.testing.assert_array_equal(file.asarray(), values, strict=True)


def test_the_size_that_needs_a_bigtiff_is_that_of_the_stored_dtype(tmp_path, monkeypatch):
    values = np.zeros((8, 8), np.float16)  # which is stored as float32
    monkeypatch.setattr(ome_tiff, "_MAX_CLASSIC_BYTES", values.nbytes)
    kde.save(Image(values), tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.is_bigtiff


def test_a_guess_at_which_axis_is_z_is_not_written(path):
    with pytest.raises(ValueError, match="axis_labels"):
        kde.save(Image(np.zeros((2, 3, 8, 9))), path, spatial_ndim=3)


def test_a_zarr_is_valid_and_has_channels_labels_and_their_table(tmp_path):
    raw, labels, smooth, _ = layers = experiment()
    kde.save(layers, tmp_path / "a.zarr")
    ImageModel.from_zarr(zarr.open_group(tmp_path / "a.zarr", mode="r"))
    image, _, first_labels, _ = Reader(parse_url(tmp_path / "a.zarr"))()
    np.testing.assert_array_equal(image.data[0], [raw.data, smooth.data])
    assert image.metadata["channel_names"] == [raw.name, smooth.name]
    np.testing.assert_array_equal(first_labels.data[0], labels.data, strict=True)
    assert first_labels.metadata["properties"][1] == {ODD_NAME: "neuron", "size": 0.1}
    for metadata in (tmp_path / "a.zarr").rglob("zarr.json"):
        json.loads(metadata.read_bytes(), parse_constant=pytest.fail)


def test_a_zarr_shows_rgb_in_its_colours_and_lone_labels_as_labels(tmp_path):
    kde.save(Image(np.dstack(VOLUME[:3]).astype("u1"), rgb=True), tmp_path / "rgb.zarr")
    (image,) = Reader(parse_url(tmp_path / "rgb.zarr"))()
    assert [ramp[1] for ramp in image.metadata["colormap"]] == np.eye(3).tolist()
    kde.save(Labels(VOLUME[0], name="cells"), tmp_path / "labels.zarr")
    image, _, labels = Reader(parse_url(tmp_path / "labels.zarr"))()
    assert labels.zarr.path.endswith("labels/0_cells")
    np.testing.assert_array_equal([image.data[0], labels.data[0]], [VOLUME[0]] * 2)


@pytest.mark.parametrize("rgb", [False, True])
def test_a_large_layer_has_levels_and_comes_back_lazily(path, monkeypatch, rgb):
    monkeypatch.setattr(record, "MAX_EAGER_PIXELS", 1000)
    monkeypatch.setattr(ome_tiff, "_MAX_PLAIN_SIDE", 1000)
    values = np.random.default_rng(0).integers(0, 64, (2, 530, 1100, 3), "u1") * 4
    values = values if rgb else values[..., 0]
    kde.save(Image(da.from_array(values, 333), rgb=rgb, axis_labels=tuple("tyx")), path)
    (back,) = kde.load(path)
    assert isinstance(back.data[0], da.Array)
    halved = values.reshape(2, 265, 2, 550, 2, -1).mean(axis=(2, 4)).squeeze()
    np.testing.assert_array_equal(back.data[0], values)
    np.testing.assert_array_equal(back.data[0][1, 500:, 7:600], values[1, 500:, 7:600])
    np.testing.assert_array_equal(back.data[1], halved)
    if path.suffix == ".tif":
        np.testing.assert_array_equal(tifffile.imread(path), values)
        np.testing.assert_array_equal(tifffile.imread(path, level=1), halved)


def test_each_chunk_of_a_lazy_volume_is_computed_once(path):
    computed = []

    def count(block):
        computed.append(block.shape)
        return block

    lazy = da.from_array(VOLUME, (2, 8, 10)).map_blocks(count, meta=VOLUME[:0, :0, :0])
    layer = Image(lazy, contrast_limits=(0, 3), cache=False, **PLACE)
    computed.clear()
    kde.save(layer, path)
    assert len(computed) == 8


def test_labels_share_a_file_with_the_channels_that_they_were_found_in(path):
    layers = [Image(VOLUME, rgb=False), Labels(VOLUME[0])]
    kde.save(layers, path, channel_axis=0)
    for back, layer in zip(kde.load(path), layers, strict=True):
        assert_same(back, layer)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([], "at least one"),
        ([Image(VOLUME[0])] * 2, "twice"),
        ([Image(VOLUME[0]), Image(VOLUME[0, 1:])], "cannot share"),
        ([Image(VOLUME[0]), Labels(VOLUME[0], translate=(0, 0.5))], "cannot share"),
        ([Image(VOLUME[0]), Image(VOLUME[0], units="um")], "cannot share"),
        ([Image(VOLUME[0]), Points()], "not Points"),
        (VOLUME, "not ndarray"),
        ([Image(VOLUME[0] * np.int64(2**60 + 1)), Image(VOLUME[0] / 2)], "do not fit"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_leaves_nothing(path, layers, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kde.save(layers, path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    ("name", "message"), [("a.png", "writes no .png"), ("a.tif", "int64 values do not fit")]
)
def test_a_format_that_cannot_hold_it_is_refused(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        kde.save(Labels(np.full((5, 6), 2**32 + 1)), tmp_path / name)
    assert not list(tmp_path.iterdir())
