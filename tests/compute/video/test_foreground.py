import tracemalloc

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import scenes
from napari_kde import compute
from napari_kde.compute.video import morphology
from napari_kde.compute.video.background_model import BackgroundModel

SCENE = 110 + 18 * scenes.texture((48, 120), 2)


def clip(count=36, noise=2.0):
    """A bright square that crosses the scene, and where it is."""
    truth = np.zeros((count, *SCENE.shape), bool)
    for t in range(count):
        truth[t, 18:32, t * 3 % 106 :][:, :14] = True
    return np.random.default_rng(0).normal(np.where(truth, 240, SCENE), noise), truth


def dice(mask, truth):
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())


def test_the_likelihood_is_epanechnikov_s_over_the_other_samples():
    rng = np.random.default_rng(0)
    samples = rng.random((9, 2, 160), "f4")
    frame = rng.random((2, 160), "f4")
    widths = rng.uniform(0.2, 0.9, 160).astype("f4")
    model = BackgroundModel(list(range(0, 90, 10)), samples, np.full(160, 9, "f4"), frame, widths)
    weights = np.maximum(1 - ((samples - frame) ** 2).sum(axis=1) / widths**2, 0)
    np.testing.assert_allclose(model.likelihood(frame, 5), weights.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(
        model.likelihood(frame, 30), np.delete(weights, 3, axis=0).mean(axis=0), atol=1e-6
    )


@pytest.mark.parametrize("radius", [1, 3, 30])
def test_a_vote_is_a_box_filter_within_the_image(radius):
    mask = np.random.default_rng(0).random((17, 23)) < 0.45
    counts, area = (
        ndimage.convolve(x, np.ones((2 * radius + 1,) * 2, int), mode="constant")
        for x in (mask.astype(int), np.ones(mask.shape, int))
    )
    np.testing.assert_array_equal(morphology._vote(mask, radius, 0.45), counts >= 0.45 * area)


def test_the_four_outputs():
    frames, truth = clip()
    foreground = compute.detect_foreground(frames)
    assert dice(foreground.mask, truth) > 0.95
    assert dice(foreground.mask[0], truth[0]) > 0.95  # the first frame is classified like the rest
    assert abs(foreground.background - SCENE).mean() < 1
    np.testing.assert_allclose(foreground.subtracted, frames - foreground.background, atol=1e-4)
    assert dice(foreground.probability > 0.5, truth) > 0.95


@pytest.mark.parametrize(
    "convert",
    [lambda x: (x * 13 + 900).astype(">u2"), lambda x: (x / 255).astype("f4"), lambda x: 1e9 - x],
)
def test_the_mask_is_the_same_in_any_units(convert):
    frames = clip()[0].round()
    assert (
        dice(
            compute.detect_foreground(convert(frames)).mask,
            compute.detect_foreground(frames.astype("u1")).mask,
        )
        > 0.995
    )


@pytest.mark.parametrize("change", ["flicker", "sway", "fade", "flash"])
def test_a_restless_background_stays_background(change):
    frames, truth = clip()
    for t, frame in enumerate(frames):
        if change == "flicker":
            frame[:12, :60] += 70 * (t // 3 % 2)
        elif change == "sway":
            frame[:12] = np.roll(frame[:12], round(3 * np.sin(t)), axis=1)
        elif change == "fade":
            frame *= 1 - 0.012 * t
        elif t == 20:
            frame *= 1.4
    assert dice(compute.detect_foreground(frames).mask, truth) > 0.93


def test_a_shadow_is_not_foreground_in_colour():
    frames, truth = clip()
    color = np.where(truth[..., None], (220, 40, 40), frames[..., None] * (0.7, 1, 0.5))
    color[np.roll(truth, 15, axis=1)] *= 0.65
    assert dice(compute.detect_foreground(color, channel_axis=-1).mask, truth) > 0.95
    assert dice(compute.detect_foreground(color, channel_axis=-1, shadows=False).mask, truth) < 0.75


def test_a_frozen_model_never_learns_what_a_window_does():
    frames = np.random.default_rng(0).normal(SCENE, 2, (60, *SCENE.shape))
    frames[10:, 18:32, 50:64] = 240
    assert compute.detect_foreground(frames, training=range(10)).mask[10:, 25, 57].all()
    assert not compute.detect_foreground(frames, window=12).mask[25:].any()


def test_missing_pixels_are_never_foreground():
    frames, _ = clip()
    frames[:, 20:24] = frames[7] = np.nan
    mask = compute.detect_foreground(frames).mask
    assert not mask[np.isnan(frames)].any()
    assert mask[8].sum() > 100


@pytest.mark.parametrize("output", ["mask", "background", "subtracted", "probability"])
def test_lazy_frames_give_the_same_lazily(output):
    frames = np.stack([clip(12)[0]] * 3, axis=1)
    lazy, eager = (
        getattr(compute.detect_foreground(x, channel_axis=1, window=8), output)
        for x in (da.from_array(frames, (5, 2, 30, 50)), frames)
    )
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy, eager)


def test_memory_beyond_the_mask_does_not_grow_with_the_clip():
    def peak(count):
        frames = clip(count)[0].astype("u1")
        tracemalloc.start()
        size = compute.detect_foreground(frames).mask.nbytes
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return highest - size

    peak(40)
    assert peak(800) < 1.3 * peak(100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"training": [0, 1, 99]}, "from 0 to 35"),
        ({"training": [0, 1, 2], "window": 5}, "not both"),
        ({"shadows": True}, "needs colour"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compute.detect_foreground(clip()[0], **options)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("lamp", [0, 500])
def test_an_object_on_a_flat_field_is_found_whatever_else_is_bright(channels, lamp):
    truth = clip()[1]
    frames = np.random.default_rng(0).normal(100, 1, (*truth.shape, channels))
    frames[truth, 0] += 15
    frames[:, 36:46, 50:70] += lamp
    assert dice(compute.detect_foreground(frames, channel_axis=-1).mask, truth) > 0.95


def test_an_unknown_output_is_refused():
    foreground = compute.detect_foreground(clip(6)[0])
    with pytest.raises(ValueError, match=r"one of .*'background'.*not 'backgruond'"):
        foreground.output("backgruond")


def test_the_mask_is_computed_only_once():
    foreground = compute.detect_foreground(clip(6)[0])
    assert foreground.output("mask") is foreground.mask


@pytest.mark.parametrize(
    ("channels", "options", "shadows", "window"),
    [
        (1, {}, False, 12),
        (3, {}, True, 12),
        (3, {"shadows": False, "window": 5}, False, 5),
        (1, {"training": [0, 2, 4]}, False, None),
    ],
)
def test_settings_are_filled_in_and_repeat_the_result(channels, options, shadows, window):
    frames = np.stack([clip(12)[0]] * channels, axis=-1)
    settings = compute.settings(compute.detect_foreground, frames, channel_axis=-1, **options)
    assert settings["shadows"] is shadows
    assert settings["window"] == window
    np.testing.assert_array_equal(
        compute.detect_foreground(frames, channel_axis=-1, **settings).probability,
        compute.detect_foreground(frames, channel_axis=-1, **options).probability,
    )
