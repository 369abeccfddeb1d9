"""No value is invented or lost: transparency, 8-bit colour, fill values and ambiguous axes."""

import warnings

import dask.array as da
import numpy as np
import pytest
from napari.layers import Image, Labels

import napari_kde as kde
import scenes
from napari_kde.layers.units import symbol

PLANE = scenes.noisy_photograph((48, 56)).astype("u1")
COLORS = np.dstack([PLANE, PLANE[::-1], PLANE[:, ::-1]])
OPAQUE = np.zeros(PLANE.shape, bool)
OPAQUE[8:40, 10:50] = True
SHIFT = kde.Registration([[1, 0, 6], [0, 1, 0], [0, 0, 1]])
eager_and_lazy = pytest.mark.parametrize("wrap", [np.asarray, da.from_array])


def cut_out(hidden, wrap):
    """An RGBA layer with this colour under its transparent pixels."""
    colors = np.where(OPAQUE[..., None], COLORS, hidden)
    return Image(wrap(np.dstack([colors, 255 * OPAQUE]).astype("u1")), rgb=True)


@eager_and_lazy
@pytest.mark.parametrize(
    "job",
    [
        lambda x: np.asarray(kde.binomial(x).data)[OPAQUE],
        lambda x: np.asarray(kde.bilateral(Image(PLANE), guide=x).data),
        lambda x: np.asarray(kde.segment(x).data),
        lambda x: np.asarray(kde.segment([Image(PLANE), x]).data),
        lambda x: np.asarray(kde.select(x, [(0, 255)]).data),
        lambda x: np.asarray(kde.resample(x, SHIFT, onto=x).data),
        lambda x: np.asarray(kde.checkerboard(x, Image(PLANE)).data),
        lambda x: kde.density(x).probability,
        lambda x: kde.hue_density(x).probability,
        lambda x: kde.joint_density(Image(PLANE), x).probability,
        lambda x: kde.register(Image(PLANE), x, search="local").matrix,
    ],
)
def test_the_colour_of_transparent_pixels_does_not_matter(job, wrap):
    np.testing.assert_array_equal(job(cut_out((255, 0, 0), wrap)), job(cut_out((0, 9, 99), wrap)))


@eager_and_lazy
@pytest.mark.parametrize("weights", [[[1, 0, -1]], [[-1, 3, -1]], [[2]]])
def test_colours_that_may_not_fit_8_bits_are_not_clipped(weights, wrap):
    result = kde.convolve(Image(wrap(COLORS), rgb=True), weights)
    expected = kde.compute.convolve(COLORS, weights, channel_axis=-1)
    np.testing.assert_array_equal(np.asarray(result.data), expected, strict=True)
    assert result.rgb


def test_colours_that_fit_8_bits_stay_8_bit():
    assert kde.convolve(Image(COLORS, rgb=True), np.ones((3, 3)) / 9).data.dtype == "u1"


@eager_and_lazy
@pytest.mark.parametrize("options", [{"keep_dtype": True}, {"interpolation": "nearest"}])
def test_an_integer_image_is_filled_with_its_background(options, wrap):
    hounsfield = np.where(OPAQUE, PLANE, np.int16(-1000))
    layer = Image(wrap(hounsfield))
    moved = kde.resample(layer, SHIFT, onto=layer, **options)
    np.testing.assert_array_equal(np.asarray(moved.data), np.roll(hounsfield, 6, 0), strict=True)
    assert moved.metadata["napari_kde"]["options"]["fill"] == -1000
    series = Image(wrap(np.stack([hounsfield] * 2)))
    assert kde.correct_drift(series, [SHIFT] * 2, **options).data[1, 0, 0] == -1000


def test_a_slide_is_filled_with_its_glass_and_labels_with_0():
    slide = Image(np.where(OPAQUE[..., None], COLORS, np.uint8([240, 235, 250])), rgb=True)
    assert kde.resample(slide, SHIFT, onto=slide).data[0, 0].tolist() == [240, 235, 250]
    assert kde.resample(Labels(np.full(PLANE.shape, 7)), SHIFT, onto=slide).data[0, 0] == 0


def test_each_labelled_channel_is_filled_with_its_own_background():
    channels = np.where(OPAQUE, PLANE, np.uint16([[[100]], [[3000]]]))
    layer = Image(channels, axis_labels=tuple("cyx"))
    assert kde.resample(layer, SHIFT, onto=layer, keep_dtype=True).data[:, 0, 0].tolist() == [
        100,
        3000,
    ]


def test_masked_labels_are_background():
    labels = Labels(np.ma.masked_array(PLANE, ~OPAQUE))
    expected = np.where(OPAQUE, PLANE, 0)
    np.testing.assert_array_equal(kde.transform(labels, SHIFT).data, expected, strict=True)


def test_fill_is_used_if_the_dtype_can_hold_it():
    layer = Image(PLANE)
    assert kde.resample(layer, SHIFT, onto=layer, fill=-1.5).data[0, 0] == -1.5
    assert kde.resample(layer, SHIFT, onto=layer, fill=9, keep_dtype=True).data[0, 0] == 9
    with pytest.raises(ValueError, match="fill is -1, which uint8 cannot hold"):
        kde.resample(layer, SHIFT, onto=layer, fill=-1, keep_dtype=True)


STACK = np.stack([PLANE] * 3)
IN_3D = kde.Registration(np.eye(4))


@pytest.mark.parametrize(
    ("data", "job", "axis"),
    [
        (STACK, kde.segment, 0),
        (STACK, kde.segment_tree, 0),
        (STACK, lambda x: kde.register(x, x, fixed_plane=[0], moving_plane=[1], search="local"), 0),
        (np.stack([STACK] * 2), lambda x: kde.segment(x, spatial_ndim=3), 1),
        (np.stack([STACK] * 2), lambda x: kde.transform(x, IN_3D), 1),
        (np.stack([STACK] * 2), lambda x: kde.resample(x, IN_3D, onto=x), 1),
    ],
)
def test_a_guessed_axis_is_warned_of_until_it_is_labelled(data, job, axis):
    layer = Image(data, name="stack")
    with pytest.warns(UserWarning, match=f"'stack'.* axis {axis}.*axis_labels") as caught:
        job(layer)
    assert caught[0].filename == __file__
    layer.axis_labels = tuple("tyx" if data.ndim == 3 else "tzyx")
    with warnings.catch_warnings(action="error", category=UserWarning):
        job(layer)


def test_a_choice_of_planes_or_a_single_plane_is_no_guess():
    with warnings.catch_warnings(action="error", category=UserWarning):
        in_planes = kde.segment(Image(STACK), spatial_ndim=2)
        single = kde.segment(Image(STACK[:1]))
    assert len(in_planes.features) == 3 * len(single.features)


@pytest.mark.parametrize("unit", ["um", "micron", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m"])
def test_micrometres_have_one_symbol(unit):
    assert symbol(Image(PLANE, units=unit).units[0]) == "\N{MICRO SIGN}m"
