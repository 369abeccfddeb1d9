import contextlib
import sys

import dask.array as da
import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Shapes

import napari_kde as kde
import scenes
from napari_kde import compute
from napari_kde.layers.layer_array import LayerArray
from napari_kde.layers.multiscale import source_levels
from napari_kde.layers.switching import switch_interval

PLANE = scenes.noisy_photograph((40, 50)).astype("u1")
STACK = np.stack([PLANE, PLANE[::-1], 255 - PLANE])
OPTIONS = {"sigma_spatial": 1.5, "sigma_range": 30}
PLACE = {
    "scale": (2, 0.5),
    "translate": (7, -3),
    "rotate": 30,
    "shear": [0.2],
    "affine": [[1, 0.1, 4], [0, 2, 1], [0, 0, 1]],
    "units": ("um", "um"),
    "axis_labels": ("down", "across"),
}


@pytest.mark.parametrize(
    "function", [kde.bilateral, kde.box, kde.segment, lambda x: kde.select(x, [(0, 99)])]
)
def test_a_result_overlays_its_source(function):
    source = Image(PLANE, colormap="green", contrast_limits=(20, 200), **PLACE)
    result = function(source)
    for name in ("scale", "translate", "rotate", "shear"):
        np.testing.assert_allclose(getattr(result, name), getattr(source, name), atol=1e-12)
    assert result.data_to_world((9, 31)) == pytest.approx(source.data_to_world((9, 31)))
    assert (result.units, result.axis_labels) == (source.units, source.axis_labels)
    if isinstance(result, Image):
        assert (result.colormap.name, result.contrast_limits) == ("green", [20, 200])


@pytest.mark.parametrize(
    ("layer", "asked", "expected"),
    [
        ({"scale": (3, 1, 1)}, {}, {"stack_axes": [0]}),
        ({"scale": (3, 1, 1)}, {"spatial_ndim": 3}, {"spacing": (3, 1, 1)}),
        ({"axis_labels": ("Z", "y", "x")}, {}, {}),
        ({"axis_labels": ("z", "y", "x")}, {"spatial_ndim": 2}, {"stack_axes": [0]}),
        ({"scale": (1, 500, 500), "units": ("um", "nm", "nm")}, {}, {"spacing": (2, 1, 1)}),
        ({"units": ("s", "um", "um")}, {}, {"stack_axes": [0]}),
        ({"units": "um", "axis_labels": ("t", "y", "x")}, {}, {"stack_axes": [0]}),
        ({}, {"channel_axis": 0}, {"channel_axis": 0}),
    ],
)
def test_what_the_axes_mean(layer, asked, expected):
    found = kde.bilateral(Image(STACK, **layer), **asked, **OPTIONS)
    np.testing.assert_allclose(
        found.data, compute.bilateral(STACK, **expected, **OPTIONS), atol=1e-4
    )


def test_z_is_found_before_an_axis_of_channels():
    data = np.stack([STACK, STACK[::-1]], axis=1)
    found = kde.bilateral(Image(data, axis_labels=("z", "c", "y", "x")), **OPTIONS)
    np.testing.assert_array_equal(found.data, compute.bilateral(data, channel_axis=1, **OPTIONS))


@pytest.mark.parametrize("function", [kde.bilateral, kde.mean_shift, kde.segment])
def test_each_labelled_channel_gets_its_own_bandwidth(function):
    data = np.stack([PLANE, 100.0 * PLANE[::-1]])
    found = function(Image(data, axis_labels=("c", "y", "x")))
    np.testing.assert_array_equal(found.data, function(Image(data), channel_axis=0).data)
    assert found.metadata["napari_kde"]["options"]["channel_axis"] == 0


def test_a_dim_channel_can_be_inspected_and_its_residual_seen():
    source = Image(np.stack([100.0 * PLANE[::-1], PLANE]), axis_labels=("c", "y", "x"))
    result = kde.bilateral(source)
    why = kde.explain(kde.bilateral, source, position=(1, 20, 30))
    assert (why.before, why.after) == (PLANE[20, 30], result.data[1, 20, 30])
    residual = kde.residual(source, result)
    assert 1 < residual.contrast_limits[1] / residual.data[1].std() < 4


def test_a_series_needs_no_channel_axis_if_it_is_labelled():
    frames = np.stack([np.roll(STACK, k, axis=-1) for k in range(3)])
    series = Image(frames, axis_labels=("t", "channel", "y", "x"))
    assert [round(x.shift[1]) for x in kde.register_series(series)] == [0, -1, -2]


def test_channels_alone_are_aligned_as_a_series():
    shifted = Image(np.stack([PLANE, np.roll(PLANE, 2, axis=1)]), axis_labels=("c", "y", "x"))
    assert [round(x.shift[1]) for x in kde.register_series(shifted)] == [0, -2]


@pytest.mark.parametrize("shape", [(2049, 2049), (5000, 3000), (1, 2**24)])
def test_added_levels_end_at_a_size_that_is_quick_to_show(shape):
    *_, before, last = source_levels(LayerArray.of(Image(da.zeros(shape), contrast_limits=(0, 1))))
    assert last.data.size <= 1024**2 < before.data.size


def test_rgba_is_filtered_jointly_and_keeps_its_dtype_and_its_alpha():
    rgba = np.dstack([*STACK, PLANE // 3])
    found = kde.bilateral(Image(rgba, rgb=True), **OPTIONS)
    assert (found.rgb, found.data.dtype) == (True, "u1")
    np.testing.assert_array_equal(found.data[..., 3], rgba[..., 3])
    np.testing.assert_array_equal(
        found.data[..., :3], compute.bilateral(rgba[..., :3], channel_axis=-1, **OPTIONS).round()
    )


def test_keeping_the_dtype_rounds_and_clips():
    layer = Image(PLANE)
    assert kde.convolve(layer, [[1.3]]).data.dtype == "f4"
    found = kde.convolve(layer, Image(np.array([[1.5]])), keep_dtype=True)
    np.testing.assert_array_equal(
        found.data, np.clip(np.rint(1.5 * PLANE), 0, 255).astype("u1"), strict=True
    )


def test_a_multiscale_layer_is_filtered_at_full_resolution_or_at_the_level_chosen():
    layer = Image([PLANE, PLANE[::2, ::2]], multiscale=True, **PLACE)
    found = kde.bilateral(layer)
    assert [type(level) for level in found.data] == [da.Array] * 2
    np.testing.assert_allclose(
        found.data[0], compute.bilateral(PLANE, spacing=LayerArray.of(layer).spacing), atol=1e-4
    )
    coarse = kde.bilateral(layer, level=1)
    assert coarse.data.shape == (20, 25)
    assert coarse.data_to_world((3, 4)) == pytest.approx(layer.data_to_world((6.5, 8.5)))


def test_a_region_is_that_part_of_the_whole_in_its_place():
    layer = Image(PLANE, **PLACE)
    part = kde.mean_shift(layer, region=(slice(10, 30), slice(25, None)))
    np.testing.assert_array_equal(part.data, kde.mean_shift(layer).data[10:30, 25:])
    assert part.data_to_world((0, 0)) == pytest.approx(layer.data_to_world((10, 25)))


def test_masks_of_every_kind_are_laid_on_the_layer_in_the_world():
    layer, counts = (
        Image(STACK, scale=(1, 2, 2), units=("s", "um", "um")),
        np.zeros(PLANE.shape, bool),
    )
    counts[10:20, 10:30] = True
    expected = compute.box(STACK, size=3, stack_axes=[0], mask=counts)
    box = np.array([[19, 19], [19, 59], [39, 59], [39, 19]])
    for mask in (
        counts,
        Labels(np.ones((5, 10), int), scale=(4000, 4000), translate=(21_000, 21_000), units="nm"),
        Shapes([box], shape_type="polygon", units="um"),
    ):
        np.testing.assert_array_equal(kde.box(layer, size=3, mask=mask).data, expected)
    one_plane = Shapes([np.c_[[1] * 4, box]], shape_type="polygon", units=layer.units)
    np.testing.assert_array_equal(
        kde.box(layer, size=3, mask=one_plane).data, [STACK[0], expected[1], STACK[2]]
    )


def test_the_recorded_call_and_options_repeat_the_result_whatever_the_layer_s_name():
    viewer = ViewerModel()
    source, guide = (
        viewer.add_image(PLANE, name="a'b\"<i>\n=1+1"),
        viewer.add_image(PLANE // 2, name="\\"),
    )
    for found in (
        kde.bilateral(source, guide=guide),
        kde.segment(source, merge=0.3),
        kde.convolve(source, np.eye(3)),
    ):
        again = eval(found.metadata["napari_kde"]["call"], {"kde": kde, "viewer": viewer})
        np.testing.assert_array_equal(again.data, found.data)
    found = kde.mean_shift(source)
    assert (
        found.metadata["napari_kde"]["options"].items()
        >= kde.settings(kde.mean_shift, source).items()
    )
    np.testing.assert_array_equal(
        kde.mean_shift(source, **found.metadata["napari_kde"]["options"]).data, found.data
    )


def test_the_residual_is_the_input_less_the_output():
    layer = Image(PLANE, **PLACE)
    smooth = kde.binomial(layer, keep_dtype=True)
    np.testing.assert_array_equal(kde.residual(layer, smooth).data, PLANE.astype(int) - smooth.data)


def test_paths_are_on_the_layer_s_own_axes():
    step = np.tile(100.0 * (np.arange(30) >= 15), (2, 30, 1))
    paths = kde.mean_shift_paths(
        Image(step), region=(1, 10, slice(13, 15)), spatial_bandwidth=4, range_bandwidth=9
    )
    assert [path[0].tolist() for path in paths.data] == [[1, 10, 13], [1, 10, 14]]


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        (PLANE, {}, "napari_kde.compute"),
        (Image(PLANE), {"spatial_ndim": 3}, "3 spatial axes"),
        (Image(PLANE), {"level": 1}, "has only 1"),
    ],
)
def test_bad_requests_are_refused(layer, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kde.bilateral(layer, **options)


@pytest.mark.parametrize("axis", [0, 1, 3])
def test_a_mask_without_channels_meets_the_other_axes(axis):
    data, counts = np.stack([STACK] * 3, axis), np.zeros(STACK.shape, int)
    counts[0, :20] = 1
    expected = compute.box(
        data, size=3, channel_axis=axis, stack_axes=[int(axis == 0)], mask=counts
    )
    for mask in (
        counts,
        Labels(counts),
        Shapes([[[0, -1, -1], [0, -1, 60], [0, 19.5, 60], [0, 19.5, -1]]]),
    ):
        np.testing.assert_array_equal(
            kde.box(Image(data, rgb=False), size=3, channel_axis=axis, mask=mask).data, expected
        )


@pytest.mark.parametrize("label", ["c", "t"])
def test_a_last_axis_labelled_as_channels_or_time_is_not_space(label):
    found = kde.box(Image(np.dstack(STACK), rgb=False, axis_labels=("y", "x", label)), size=3)
    np.testing.assert_allclose(found.data[..., 1], compute.box(STACK[1], size=3), rtol=1e-6)


def test_a_kymograph_is_filtered_in_its_own_pixels():
    found = kde.box(Image(PLANE, units=("s", "um"), scale=(5, 0.1)), size=3)
    np.testing.assert_array_equal(found.data, compute.box(PLANE, size=3))


def test_an_array_guides_every_level():
    found = kde.bilateral(
        Image([PLANE, PLANE[::2, ::2]], multiscale=True), guide=STACK[2], **OPTIONS
    )
    np.testing.assert_allclose(found.data[0], compute.bilateral(PLANE, **OPTIONS), atol=0.01)
    assert np.isfinite(found.data[1]).all()


def test_denoise_uses_other_frames_only_when_asked():
    clean = np.stack([scenes.noisy_photograph(noise=0)] * 10)
    movie = Image(np.random.default_rng(0).normal(clean, 20), axis_labels=("t", "y", "x"))
    by_frame, along_time = (kde.denoise(movie, spatial_ndim=n).data for n in (None, 3))
    np.testing.assert_array_equal(by_frame, kde.compute.denoise(movie.data, stack_axes=[0]))
    assert np.std(along_time - clean) < 0.75 * np.std(by_frame - clean)


@pytest.mark.parametrize(
    "layer",
    [
        Image(PLANE, contrast_limits=(40, 90), gamma=2, **PLACE),
        Image(STACK.astype("f4")),
        Image(np.dstack([*STACK, PLANE])),
        Labels(PLANE.astype("i4") * 1000),
    ],
    ids=["plane", "stack", "RGBA", "labels"],
)
def test_a_layer_that_is_made_while_computing_is_one_made_from_its_values(layer):
    interval = sys.getswitchinterval()
    onto = Image(PLANE[:33, :21])
    registration = kde.Registration(scenes.motion(scenes.turn(10), 1, PLANE.shape))
    for result in (kde.box(layer, size=3), kde.resample(layer, registration, onto=onto)):
        data, state, kind = result.as_layer_data_tuple()
        direct = Layer.create(data, state, kind)
        assert result.visible
        assert result.dtype == direct.dtype
        assert result.thumbnail.any()
        np.testing.assert_array_equal(result.thumbnail, direct.thumbnail)
        np.testing.assert_array_equal(result.extent.world, direct.extent.world)
        np.testing.assert_array_equal(result.corner_pixels, direct.corner_pixels)
    assert sys.getswitchinterval() == interval


def test_switch_intervals_that_overlap_leave_the_usual_one():
    usual = sys.getswitchinterval()
    with contextlib.ExitStack() as later:
        with switch_interval(2**-12):
            later.enter_context(switch_interval(2**-10))
            assert sys.getswitchinterval() == pytest.approx(2**-12, abs=2e-6)
        assert sys.getswitchinterval() == pytest.approx(2**-10, abs=2e-6)
    assert sys.getswitchinterval() == usual
