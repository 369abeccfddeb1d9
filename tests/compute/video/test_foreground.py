import tracemalloc

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import scenes
from napari_kde import compute

SCENE = 110 + 18 * scenes.texture((48, 120), 2)


def clip(count=36, noise=2.0):
    """A bright square that crosses the scene, and where it is."""
    truth = np.zeros((count, *SCENE.shape), bool)
    for t in range(count):
        truth[t, 18:32, t * 3 % 106 :][:, :14] = True
    return np.random.default_rng(0).normal(np.where(truth, 240, SCENE), noise), truth


def dice(mask, truth):
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())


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


def test_a_dark_object_is_found_in_grey_video_that_is_stored_as_rgb():
    _, truth = clip()
    frames = np.random.default_rng(0).normal(np.where(truth, 0.65, 1) * SCENE, 2)
    rgb = np.stack([frames] * 3, axis=-1)
    assert dice(compute.detect_foreground(rgb, channel_axis=-1).mask, truth) > 0.9


@pytest.mark.parametrize("light", [0.6, 0.85])
@pytest.mark.parametrize("noise", [0, 3])
def test_a_grey_cell_under_a_colour_camera_is_no_shadow(light, noise):
    _, truth = clip()
    lamp = np.where(truth, light, 1)[..., None] * (230, 215, 180)
    frames = np.random.default_rng(0).normal(lamp, noise).astype("u1")
    assert dice(compute.detect_foreground(frames, channel_axis=-1).mask, truth) > 0.95


def detect(frames, **options):
    channel_axis = -1 if frames.ndim == 4 else None
    return compute.detect_foreground(frames, channel_axis=channel_axis, **options)


def filmed(frames):
    return np.random.default_rng(0).normal(frames, 2).clip(0, 255).round().astype("u1")


def square_at(columns):
    truth = np.zeros((len(columns), *SCENE.shape), bool)
    for frame, column in zip(truth, columns, strict=True):
        frame[14:34, column : column + 20] = True
    return truth


@pytest.mark.parametrize(
    "columns",
    [
        range(10, 70),
        [10 + t // 2 for t in range(60)],
        [*range(0, 40, 2), *[40] * 20, *range(40, 80, 2)],
        [*[10] * 42, *range(10, 100, 5)],
    ],
    ids=["slow", "crawling", "resting for a third", "resting for most of the clip"],
)
@pytest.mark.parametrize("value", [10, 240])
def test_an_object_that_lingers_is_found_and_is_not_in_the_background(columns, value):
    truth = square_at(columns)
    foreground = detect(filmed(np.where(truth, value, SCENE)))
    assert dice(foreground.mask, truth) > 0.95
    assert np.mean(abs(foreground.background[0] - SCENE) > 10) < 0.005


@pytest.mark.parametrize("rest", [1, 13])
def test_animals_of_three_pixels_are_found_but_hot_pixels_are_not(rest):
    rng = np.random.default_rng(0)
    centers = np.zeros((39, *SCENE.shape), bool)
    for start in range(0, 39, rest):
        columns = rng.integers(2, 20, 4) + np.arange(0, 120, 30)
        centers[start : start + rest, rng.integers(2, 38, 4), columns] = True
    truth = ndimage.maximum_filter(centers, (1, 3, 3))
    frames = filmed(np.where(truth, 10, SCENE))
    frames[np.arange(39), 44, rng.integers(0, 120, 39)] = 255
    mask = detect(frames).mask
    assert dice(mask, truth) > 0.95
    assert not mask[:, 44].any()


@pytest.mark.parametrize("cover", [0.55, 0.85])
@pytest.mark.parametrize("kind", ["brighter", "flat", "textured"])
def test_an_object_may_cover_most_of_a_frame_while_the_light_fades(kind, cover):
    truth = np.zeros((40, *SCENE.shape), bool)
    truth[20:26, :, : int(cover * 120)] = True
    values = {"brighter": SCENE + 70, "flat": 220, "textured": SCENE[::-1] + 80}[kind]
    light = 0.995 ** np.arange(40)[:, None, None]
    mask = detect(filmed(np.where(truth, values, SCENE) * light)).mask
    assert dice(mask, truth) > 0.97


def test_an_object_is_found_before_foliage_by_its_colour():
    light = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(50, 48, 120)), (0, 2, 2))
    frames = np.array([110, 140, 100]) + 40 * (light / light.std())[..., None]
    truth = np.zeros(light.shape, bool)
    truth[30, 10:40, 40:80] = True
    frames[truth] = (130, 110, 130)
    mask = detect(filmed(frames)).mask
    assert mask[truth].mean() > 0.95
    assert mask[~truth].mean() < 0.005


def test_a_gust_that_moves_restless_leaves_further_is_not_foreground():
    leaves = np.where(scenes.texture(SCENE.shape, 3) > 0, 200, 50)
    shifts = np.random.default_rng(0).integers(-2, 3, 40)
    shifts[20] = 7
    frames = filmed(np.array([np.roll(leaves, shift, axis=1) for shift in shifts]))
    assert detect(frames, cleaning=0).mask[20].mean() > 0.1
    assert detect(frames).mask[20].mean() < 0.01


@pytest.mark.parametrize("fill", [0, 170, np.nan])
@pytest.mark.parametrize("color", [False, True])
def test_the_border_that_drift_correction_leaves_is_not_foreground(fill, color):
    frames, truth = clip()
    frames = filmed(np.where(truth, 0, frames)) * ~truth  # a black object, which touches the edge
    rng = np.random.default_rng(1)
    covered = np.array(
        [
            ndimage.rotate(np.ones(SCENE.shape), angle, reshape=False, order=0) > 0
            for angle in rng.normal(0, 4, len(frames))
        ]
    )
    covered[::5, :, -9:] = False
    frames = np.where(covered, frames, fill)
    mask = detect(np.stack([frames] * 3, axis=-1) if color else frames).mask
    assert not mask[~covered].any()
    assert dice(mask, truth & covered) > 0.95


def test_a_bird_is_found_in_a_saturated_sky():
    frames = filmed(np.broadcast_to(SCENE, (20, *SCENE.shape)))
    frames[:, :20] = 255
    truth = np.zeros(frames.shape, bool)
    for t in range(0, 20, 2):
        truth[t, 6:11, 5 * t + 10 : 5 * t + 15] = True
    assert dice(detect(np.where(truth, 40, frames)).mask, truth) > 0.9


def test_zero_is_a_value_where_most_of_the_scene_is_zero():
    truth = clip()[1]
    assert dice(detect(truth.astype("u2") * 900).mask, truth) > 0.99


@pytest.mark.parametrize(("background", "signal"), [(10, 12), (5, 100)], ids=["dim", "bright"])
def test_cells_are_found_in_photon_noise(background, signal):
    truth = square_at(range(0, 100, 2))
    photons = np.random.default_rng(0).poisson(background + signal * truth)
    assert dice(detect((100 + 2 * photons).astype("u2")).mask, truth) > 0.9


@pytest.mark.parametrize("change", ["few photons", "bleaching", "uneven bleaching", "overexposure"])
def test_nothing_is_found_in_an_empty_scene(change):
    cells = np.maximum(scenes.texture(SCENE.shape, 4), 0) ** 2
    time = np.arange(50)[:, None, None]
    expected = {
        "few photons": 0.2 + cells + 0 * time,
        "bleaching": 5 + 2000 * cells * 0.97**time,
        "uneven bleaching": 5 + 200 * cells * np.linspace(0.98, 0.995, 120) ** time,
        "overexposure": 30 * SCENE * np.where(time > 32, 1.5, 1.1),
    }[change]
    frames = np.random.default_rng(0).poisson(expected).astype("u2")
    if change == "overexposure":
        frames = np.minimum(frames, 4095)
    assert detect(frames).mask.mean() < 0.002


def test_a_resting_object_is_found_in_volumes():
    truth = np.zeros((60, 3, *SCENE.shape), bool)
    truth[:, 1:] = square_at([*[10] * 42, *range(10, 100, 5)])[:, None]
    assert dice(compute.detect_foreground(filmed(np.where(truth, 240, SCENE))).mask, truth) > 0.95


@pytest.mark.parametrize("shape", [(3, 1, 1), (4, 1, 40), (5, 40, 1), (3, 2, 2, 2)])
@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_tiny_constant_and_missing_clips_have_no_foreground(shape, value):
    foreground = compute.detect_foreground(np.full(shape, value))
    assert not foreground.mask.any()
    np.testing.assert_array_equal(foreground.background, np.full(shape, value))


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

    # A trace also counts other threads, and caches that fill once. Real growth shows every time.
    short, long = (min(peak(count) for _ in range(3)) for count in (100, 800))
    assert long < 1.3 * short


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
    grey, truth = clip(12)
    frames = np.where(truth[..., None], (220, 40, 40), grey[..., None])[..., :channels]
    settings = compute.settings(compute.detect_foreground, frames, channel_axis=-1, **options)
    assert settings["shadows"] is shadows
    assert settings["window"] == window
    np.testing.assert_array_equal(
        compute.detect_foreground(frames, channel_axis=-1, **settings).probability,
        compute.detect_foreground(frames, channel_axis=-1, **options).probability,
    )
