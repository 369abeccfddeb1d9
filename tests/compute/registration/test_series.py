import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import scenes
from napari_kde import compute
from napari_kde.compute.registration.drift import cells
from napari_kde.compute.registration.drift import frames as reading
from napari_kde.compute.registration.drift.details import Details
from napari_kde.compute.registration.drift.mixture import Mixture
from napari_kde.compute.registration.drift.smoothing import smoothed

SHAPE = (110, 120)
WALK = np.vstack([[0, 0], np.random.default_rng(0).normal(0.3, 1.4, (8, 2)).cumsum(axis=0)])
PATHS = {
    "walk": WALK,
    "creep": np.arange(12)[:, None] * [0.25, -0.3],
    "jump": (np.arange(7) > 3)[:, None] * [6.3, -8.0],
    "pair": np.array([[0, 0], [6.5, 8.2]]),
    "still": np.zeros((6, 2)),
}


def photographed(clean, seed=0):
    return np.random.default_rng(seed).poisson(clean.clip(0))


def drifting(path=WALK, shape=SHAPE):
    return photographed(scenes.drifting(path, shape) * 40 + 160)


def spots(centers, width, shape=SHAPE):
    """Frames of round spots of height 1, from their centres as (frame, spot, axis)."""
    y, x = (
        np.exp(-(((np.arange(length) - centers[..., [axis]]) / width) ** 2) / 2)
        for axis, length in enumerate(shape)
    )
    return y.swapaxes(1, 2) @ x


def least_error(photons):
    """The Cramér-Rao bound on the standard error of a frame's shift along y."""
    return 1 / np.sqrt(np.sum(np.gradient(photons, axis=0) ** 2 / photons))


def shifts(registrations):
    return np.array([each.shift for each in registrations])


def assert_follows(registrations, path, tolerance=0.15):
    assert [each.reason for each in registrations] == [""] * len(path)
    np.testing.assert_allclose(shifts(registrations), path, atol=tolerance)


@pytest.mark.parametrize("reference", ["auto", "first", "previous", "mean"])
@pytest.mark.parametrize(("blank", "noise"), [(0, 0), (0, 5), (1, 5), (3, 0)])
def test_a_blank_frame_is_flagged_and_the_rest_are_right(reference, blank, noise):
    bleaching = 0.9 ** np.arange(len(WALK))[:, None, None]
    frames = photographed((scenes.drifting(WALK, SHAPE) * 40 + 160) * bleaching)
    frames[blank] = np.random.default_rng(1).poisson(noise, SHAPE)
    registrations = compute.register_series(frames, reference=reference)
    assert [each.reliable for each in registrations] == [k != blank for k in range(len(frames))]
    found = shifts(registrations)
    assert abs(np.delete(found - WALK + WALK[int(blank == 0)], blank, axis=0)).max() < 0.15
    np.testing.assert_array_equal(found[blank], found[max(blank - 1, 0)])


def test_every_other_frame_may_be_blank():
    frames = drifting(WALK[:6])
    frames[::2] = 0
    registrations = compute.register_series(frames)
    assert [each.reliable for each in registrations] == [False, True] * 3
    assert_follows(registrations[1::2], WALK[1:6:2] - WALK[1])


@pytest.mark.parametrize(
    "frames", [np.zeros((3, 30, 30)), np.full((2, 9, 9), np.nan), [np.eye(40)]]
)
def test_with_nothing_to_match_nothing_is_reliable(frames):
    registrations = compute.register_series(frames)
    assert not any(each.reliable or each.shift.any() for each in registrations)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("pattern", scenes.CAMERA_PATTERNS)
def test_the_specimen_is_followed_behind_a_fixed_pattern(pattern, path):
    clean = scenes.drifting(PATHS[path], SHAPE) * 80 + 1000
    frames = scenes.behind_pattern(clean, pattern)
    assert_follows(compute.register_series(frames), PATHS[path], tolerance=0.5)


@pytest.mark.parametrize("speed", [1, 7])
def test_a_bright_object_that_crosses_a_still_scene_is_not_drift(speed):
    frames = drifting(np.zeros((10, 2)))
    for t, frame in enumerate(frames):
        frame[40:56, 15 + speed * t :][:, :18] = 600 + 200 * scenes.texture((16, 18), seed=3)
    assert_follows(compute.register_series(frames), np.zeros((10, 2)), tolerance=0.3)


@pytest.mark.parametrize("path", ["walk", "creep"])
@pytest.mark.parametrize("pattern", ["grain", "dust"])
def test_a_specimen_fainter_than_the_noise_is_followed_behind_a_strong_pattern(pattern, path):
    fading = 0.98 ** np.arange(len(PATHS[path]))[:, None, None]
    clean = (scenes.drifting(PATHS[path], (160, 160)) * 14 + 1000) * fading
    frames = scenes.behind_pattern(clean, pattern).clip(0).astype(np.uint16)
    assert_follows(compute.register_series(frames), PATHS[path], tolerance=1.0)


def test_a_faint_volume_is_followed_behind_the_sensors_grain():
    path = np.c_[WALK[:5, 1] / 4, WALK[:5]]
    frames = photographed(scenes.drifting(path, (12, 64, 64)) * 20 + 1000)
    grain = np.random.default_rng(1).normal(0, 100, (64, 64))
    assert_follows(compute.register_series(frames + grain), path, tolerance=0.6)


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("pattern", ["grain", "field stop", "label", "vignette"])
def test_a_pattern_with_no_visible_specimen_is_not_reliable(pattern, count):
    frames = scenes.behind_pattern(np.full((count, *SHAPE), 1000), pattern)
    assert not any(each.reliable for each in compute.register_series(frames))


def test_a_change_of_focus_is_not_drift():
    scene = scenes.texture(SHAPE)
    clean = np.array([ndimage.gaussian_filter(scene, sigma) for sigma in np.linspace(0.3, 1.5, 8)])
    assert_follows(compute.register_series(photographed(clean * 200 + 1000)), np.zeros((8, 2)))


def test_blurring_sharp_edges_is_not_drift():
    scene = data.camera()[::2, ::2] * (800 / 255) + 100
    clean = np.array([ndimage.gaussian_filter(scene, 0.2 + 0.15 * t) for t in range(12)])
    assert_follows(compute.register_series(photographed(clean)), np.zeros((12, 2)))


@pytest.mark.parametrize("drift", [0, 1])
def test_leaves_that_sway_are_not_drift(drift):
    path = WALK * drift
    frames = scenes.drifting(path, SHAPE)
    sway = np.random.default_rng(2).normal(0, 0.7, (len(path), 60, 2)).cumsum(axis=0)
    sway += np.sin(np.arange(len(path)))[:, None, None] * [0, 2]
    centers = np.random.default_rng(3).uniform((0, 0), (110, 60), (60, 2)) + sway - path[:, None]
    frames = photographed(160 + 30 * frames + 200 * spots(centers, 2))
    assert_follows(compute.register_series(frames), path, tolerance=0.7)


@pytest.mark.parametrize(("speed", "drift"), [(1, 0), (6, 0), (6, 1)])
def test_a_bright_object_that_crosses_a_nearly_empty_scene_is_not_drift(speed, drift):
    path = WALK * drift
    shape = (160, 160)
    nuclei = spots(np.array([[30, 40], [125, 60], [115, 130]]) - path[:, None], 3, shape)
    track = np.array([70, 40]) + np.arange(len(path))[:, None, None] * [0.5, speed]
    frames = photographed(100 + 150 * nuclei + 3000 * spots(track, 5, shape))
    assert_follows(compute.register_series(frames), path, tolerance=0.4)


@pytest.mark.parametrize("pattern", [None, "grain", "field stop", "label", "dust"])
def test_one_object_is_the_specimen_if_there_is_no_other(pattern):
    clean = 1000 + 1500 * spots(np.array([[60, 55]]) - WALK[:, None], 3)
    frames = scenes.behind_pattern(clean, pattern)
    assert_follows(compute.register_series(frames), WALK, tolerance=0.3)


@pytest.mark.parametrize("pattern", ["dust", "all"])
@pytest.mark.parametrize("sign", [1, -1])
def test_one_object_is_not_alone_if_fainter_ones_move_with_it(pattern, sign):
    shape = (160, 160)
    others = np.array([[40, 90], [115, 60], [105, 115], [75, 40]]) - WALK[:, None]
    nuclei = 5 * spots(np.array([[70, 80]]) - WALK[:, None], 3, shape) + spots(others, 3, shape)
    frames = scenes.behind_pattern(3000 + sign * 300 * nuclei, pattern)
    assert_follows(compute.register_series(frames), WALK, tolerance=0.5)


def test_of_two_objects_the_one_that_races_is_not_the_specimen():
    shape = (160, 160)
    nucleus = spots(np.array([[125, 60]]) - WALK[:, None], 3, shape)
    track = np.array([50, 40]) + np.arange(len(WALK))[:, None, None] * [0.5, 6]
    frames = photographed(100 + 200 * nucleus + 3000 * spots(track, 5, shape))
    assert_follows(compute.register_series(frames), WALK, tolerance=0.5)


@pytest.mark.parametrize("pattern", [None, "field stop", "dust", "grain"])
def test_cells_that_jiggle_and_drift_slowly_are_followed(pattern):
    rng = np.random.default_rng(0)
    path = np.arange(16)[:, None] * [0.25, -0.25]
    jiggle = rng.normal(0, 0.6, (16, 40, 2)).cumsum(axis=0)
    jiggle -= jiggle.mean(axis=1, keepdims=True)
    centers = rng.uniform(30, 160, (40, 2)) + jiggle - path[:, None]
    frames = scenes.behind_pattern(2000 + 400 * spots(centers, 5, (192, 192)), pattern)
    assert_follows(compute.register_series(frames), path, tolerance=1.2)


def test_a_bright_object_that_floats_past_dark_specks_is_not_drift():
    track = np.array([50, 20]) + np.arange(10)[:, None, None] * [1, 8]
    frames = scenes.behind_pattern(1000 + 1500 * spots(track, 3), "dust")
    assert_follows(compute.register_series(frames), np.zeros((10, 2)))


def test_a_steady_drift_is_told_from_bleaching_though_the_specimen_is_barely_visible():
    path = np.arange(20)[:, None] * [0.15, -0.22]
    shape = (192, 192)
    nuclei = spots(np.random.default_rng(1).uniform(20, 170, (30, 2)) - path[:, None], 3, shape)
    clean = (1000 + 40 * nuclei) * 0.98 ** np.arange(20)[:, None, None]
    assert_follows(compute.register_series(scenes.behind_pattern(clean, "dust")), path, 0.8)


def filmed(picture, path, shape=(200, 200)):
    """Frames of a picture, whose corrections are the shifts of the path."""
    margin = np.abs(path).max().round() + 3
    return np.array([ndimage.affine_transform(picture, [1, 1], margin + x, shape) for x in path])


def bleached(frames):
    return frames * np.geomspace(1, 0.5, len(frames))[:, None, None]


def test_a_drift_of_about_a_pixel_is_not_overstated_while_the_scene_bleaches():
    path = np.linspace(0, 1, 8)[:, None] * [-0.8, 0.55]
    clean = bleached(filmed(0.8 * data.camera()[60:, 100:] + 32, path))
    assert_follows(compute.register_series(photographed(clean)), path)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_still_scene_does_not_slide_along_its_ripples(seed):
    ripples = scenes.texture((200, 200), width=(0.8, 6), seed=seed)
    frames = photographed(np.broadcast_to(200 + 12 * ripples, (12, 200, 200)), seed)
    assert_follows(compute.register_series(frames), np.zeros((12, 2)), tolerance=0.4)


@pytest.mark.parametrize(
    ("picture", "gain", "pattern"),
    [(data.moon, 6, "label"), (data.camera, 0.5, "grain"), (data.text, 0.5, "grain")],
)
def test_a_still_scene_that_bleaches_behind_a_pattern_is_not_moved(picture, gain, pattern):
    clean = bleached(np.array([picture()[-256:, 100:356] + 30.0] * 8)) * gain
    assert abs(shifts(compute.register_series(scenes.behind_pattern(clean, pattern)))).max() < 0.15


@pytest.mark.parametrize(("height", "way"), [(1, (70, -15)), (2, (15, 10))])
def test_a_blurred_object_that_floats_past_a_dim_still_scene_is_not_drift(height, way):
    track = np.array([60, 70]) + np.linspace(0, 1, 20)[:, None, None] * way
    scene = data.immunohistochemistry()[:200, :200, 0] / 255
    frames = photographed(30 * (0.3 + scene + height * spots(track, 5, (200, 200))))
    assert_follows(compute.register_series(frames), np.zeros((20, 2)), tolerance=0.2)


@pytest.mark.parametrize("picture", [data.camera, data.grass])
def test_a_jump_is_not_taken_backwards_if_the_frames_also_shake(picture):
    rng = np.random.default_rng(1)
    path = (np.arange(12) > 5)[:, None] * [-9.2, 6] + rng.normal(0, 0.2, (12, 2))
    path -= path[0]
    clean = filmed(picture()[100:, 100:] * 10.0, path)
    columns = rng.normal(0, 150, 200)
    assert_follows(compute.register_series(photographed(clean, 1) + columns), path)


def test_faint_offsets_of_the_sensors_columns_do_not_make_unrelated_frames_match():
    clean = np.array([30 + 3 * scenes.texture((200, 200), seed=seed) for seed in range(5)])
    columns = np.random.default_rng(0).normal(0, 2, 200)
    assert not any(each.reliable for each in compute.register_series(photographed(clean) + columns))


def test_hot_pixels_do_not_hold_a_slow_drift_in_place():
    path = np.linspace(0, 1, 8)[:, None] * [1.4, -0.3]
    centers = np.random.default_rng(0).uniform(20, 180, (8, 2))
    frames = photographed(10 + 25 * spots(centers - path[:, None], 9, (200, 200)))
    frames[:, ::13, ::17] += 60
    frames[:, -1, -1] += 60
    assert_follows(compute.register_series(frames), path, tolerance=0.3)


def test_a_dim_specimen_that_stands_still_is_not_made_to_shake():
    centers = np.random.default_rng(0).uniform(15, 95, (1, 8, 2)).repeat(30, axis=0)
    clean = 2 + 4 * spots(centers, 3)
    steps = np.diff(shifts(compute.register_series(photographed(clean))), axis=0)
    assert steps.std() < least_error(clean[0]) / 2


def test_dim_nuclei_are_found_nearly_as_precisely_as_noise_allows():
    path = np.random.default_rng(1).normal(0, 2, (30, 2))
    centers = np.random.default_rng(0).uniform(15, 145, (10, 2))
    clean = 2 + 2.5 * spots(centers - path[:, None], 3, (160, 160))
    errors = shifts(compute.register_series(photographed(clean))) - path
    assert errors.std(axis=0).mean() < 1.4 * least_error(clean[0])


def test_smoothing_keeps_a_jump_and_jitter_beyond_the_errors():
    rng = np.random.default_rng(0)
    times = np.delete(np.arange(61), 10)
    truth = 0.1 * times[:, None] + 9.0 * (times[:, None] > 20)
    truth[45:] += rng.normal(0, 3, (15, 1))
    points = truth + rng.normal(0, 0.3, truth.shape)
    errors = smoothed(times, points, np.full(60, 0.3)) - truth
    assert abs(errors).max() < 0.8
    np.testing.assert_allclose(smoothed(times, points, np.zeros(60)), points)


def test_sparse_nuclei_are_found_nearly_as_precisely_as_noise_allows():
    centers = np.random.default_rng(0).uniform(20, 90, (5, 2))
    clean = 200 + 300 * spots(centers - WALK[:, None], 3)
    errors = [shifts(compute.register_series(photographed(clean, k))) - WALK for k in range(3)]
    assert np.sqrt(np.var(errors, axis=1, ddof=1).mean()) < 1.5 * least_error(clean[0])


@pytest.mark.parametrize("pattern", ["field stop", "dust"])
def test_cells_may_crawl_fast_behind_a_pattern(pattern):
    path = np.arange(24)[:, None] * [0.8, -0.6]
    clean = 1000 + 500 * scenes.crawling_cells(path, (160, 160), speed=1.0)
    # The mean motion of the cells in view counts as drift, and it is several pixels.
    in_view = np.hypot(*np.ogrid[-1:1:160j, -1:1:160j]) < 0.85 if pattern == "field stop" else None
    expected = shifts(compute.register_series(photographed(clean), mask=in_view))
    assert np.linalg.norm(expected[-1] - path[-1]) < np.linalg.norm(path[-1]) / 3
    assert_follows(compute.register_series(scenes.behind_pattern(clean, pattern)), expected, 3.5)


def test_cells_may_crawl_behind_grain_that_is_stronger_than_they_are():
    path = np.arange(36)[:, None] * [0.4, -0.4]
    clean = 1000 + 80 * scenes.crawling_cells(path, (192, 192))
    assert_follows(compute.register_series(scenes.behind_pattern(clean, "grain")), path, 3.5)


@pytest.mark.parametrize(("crawling", "tolerance"), [(1.0, 2.0), (0.4, 0.7)])
def test_cells_may_crawl(crawling, tolerance):
    path = np.arange(24)[:, None] * [0.5, -0.3]
    frames = photographed(20 + 200 * scenes.crawling_cells(path, (160, 160), crawling))
    assert_follows(compute.register_series(frames), path, tolerance)


def test_the_field_may_drift_away_altogether():
    path = np.arange(20)[:, None] * [1.3, 7.1]
    assert_follows(compute.register_series(drifting(path, (80, 90))), path, tolerance=0.4)


@pytest.mark.parametrize("pattern", [None, "field stop"])
@pytest.mark.parametrize(("model", "stretch"), [("rigid", 0), ("affine", 0.006)])
def test_rotation_and_stretch_in_oblong_pixels(model, stretch, pattern):
    to_world = np.diag([1.0, 0.8, 1.0])
    truth = [
        scenes.motion(scenes.turn(2.5 * t) @ np.diag([1 + stretch * t, 1]), shift, (140, 128))
        for t, shift in enumerate(WALK)
    ]
    scene = scenes.texture((140, 160))
    clean = np.array([scenes.moved(scene, np.linalg.inv(to_world) @ x @ to_world) for x in truth])
    frames = scenes.behind_pattern(clean * 80 + 1000, pattern)
    registrations = compute.register_series(frames, model=model, to_world=to_world)
    points = np.array([[35, 32, 1], [105, 96, 1], [35, 96, 1]]).T
    assert all(each.reliable for each in registrations)
    found = np.array([each.matrix for each in registrations])
    np.testing.assert_allclose(found @ points, truth @ points, atol=0.4)


def test_a_frame_that_correlation_cannot_match_is_registered_by_information():
    frames = drifting(WALK[:4])
    frames[2] = 400 - frames[2]
    assert_follows(compute.register_series(frames), WALK[:4], tolerance=0.3)


@pytest.mark.parametrize(("count", "sparse"), [(2, True), (3, False)])
@pytest.mark.parametrize("pattern", [None, "field stop", "label", "grain"])
def test_unrelated_frames_are_not_reliable_whatever_the_camera_adds(pattern, count, sparse):
    shape = (160, 160)
    if sparse:
        clean = 4 * spots(np.random.default_rng(0).uniform(0, 160, (count, 25, 2)), 3, shape)
    else:
        clean = np.array([scenes.texture(shape, seed=seed) for seed in range(count)])
    registrations = compute.register_series(scenes.behind_pattern(clean * 80 + 1000, pattern))
    assert not any(each.reliable for each in registrations)


def test_edges_along_the_drift_are_not_taken_for_a_pattern():
    frames = np.zeros((4, 80, 80))
    for t, frame in enumerate(frames):
        frame[30 + 2 * t : 40 + 2 * t, 30:42] = 1
    assert_follows(compute.register_series(frames), np.arange(4)[:, None] * [-2, 0], 0.05)


def test_stripes_do_not_fix_a_position():
    stripes = np.broadcast_to(scenes.drifting(WALK[:3] * [0, 1], SHAPE)[:, :1], (3, *SHAPE))
    registrations = compute.register_series(photographed(160 + 40 * stripes))
    assert not any(each.reliable for each in registrations)


def test_a_repeating_pattern_drifts_the_short_way():
    y, x = np.indices(SHAPE)
    lattice = [np.cos((y + dy) / 2.4) * np.cos((x + dx) / 2.4) for dy, dx in WALK]
    assert_follows(compute.register_series(photographed(200 + 90 * np.array(lattice))), WALK)


def test_masks_missing_pixels_and_hot_pixels_are_ignored():
    frames = drifting().astype(float)
    frames[np.random.default_rng(0).random(frames.shape) < 0.05] = np.nan
    frames[:, 70, 70] = 1e30
    frames[2, 80, 30] = np.inf
    frames[:, :40] = drifting(-WALK)[:, :40] * 5
    mask = np.indices(SHAPE)[0] >= 40
    assert_follows(compute.register_series(frames, mask=mask), WALK, tolerance=0.35)


def test_channels_gain_offset_and_chunks_make_no_difference():
    frames = drifting()
    expected = shifts(compute.register_series(frames))
    colors = da.from_array(np.stack([frames, frames * 3], axis=-1), (2, 50, 50, 1))
    for same, axis in ((frames * 1e-20, None), (frames + 1e9, None), (colors, -1)):
        found = shifts(compute.register_series(same, channel_axis=axis))
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("depth", "spacing"), [(24, 1), (7, 4)])
def test_lazy_volumes(depth, spacing):
    path = np.c_[WALK[:4, ::-1][:, :1] / 4, WALK[:4]]
    frames = da.from_array(drifting(path, (depth, 60, 60)), (1, 12, 60, 60))
    to_world = np.diag([spacing, 1, 1, 1.0])
    registrations = compute.register_series(frames, model="rigid", to_world=to_world)
    np.testing.assert_allclose(shifts(registrations) / (spacing, 1, 1), path, atol=0.2)
    assert all(each.reliable and each.angle < 1 for each in registrations)


def test_large_frames_are_binned_and_read_in_slabs(monkeypatch):
    monkeypatch.setattr(reading, "WORKING_PIXELS", 70 * 70)
    monkeypatch.setattr(reading, "_READ_PIXELS", 3000)
    assert_follows(compute.register_series(drifting(shape=(131, 125))), WALK, tolerance=0.3)


def test_the_mixtures_likelihood_is_that_of_its_gaussian():
    view = reading.View(np.ones(3, int), np.array([1, 24, 30]), np.eye(4))
    frames = scenes.drifting(WALK[:4], (24, 30)) + np.random.default_rng(0).normal(size=(4, 24, 30))
    mixture = Mixture(Details(view, list(frames[:, None].astype(np.float32)), None))
    estimate = mixture.estimate(np.c_[np.zeros(4), WALK[:4]])
    spectra = (mixture.changes + mixture.mean).T
    expected = -1.5 * np.log1p(np.square(np.diff(WALK[:4], axis=0)).sum(axis=1)).sum()
    for values, phases, *powers in zip(spectra, estimate.phases.T, *estimate.powers, strict=True):
        courses = np.array([np.ones(4), phases, mixture.light]).T
        covariance = courses * powers[:3] @ courses.conj().T
        covariance += np.diag(powers[3] / mixture._precisions)
        expected -= np.linalg.slogdet(covariance)[1] + np.log(mixture._precisions).sum()
        expected -= np.vdot(values, np.linalg.solve(covariance, values)).real
    assert estimate.likelihood == pytest.approx(expected, abs=0.05)


def test_the_edge_of_a_label_on_a_fading_scene_is_not_taken_for_noise():
    frames = np.random.default_rng(0).normal(
        np.linspace(3, 1, 12)[:, None, None], 0.01, (12, 64, 64)
    )
    frames[:, 10:20, 10:50] = 5
    frames = list(frames[:, None].astype(np.float32))
    view = reading.View(np.ones(3, int), np.array([1, 64, 64]), np.eye(4))
    np.testing.assert_allclose(Mixture(Details(view, frames, None))._precisions, 1, atol=0.25)


def test_cell_moments_are_sums_of_products():
    images = np.random.default_rng(0).normal(size=(3, 3, 7, 11)).astype(np.float32)
    images[1, 0, 2, 3] = np.nan
    sums, counts = cells.cell_moments(images, (2, 4, 5))
    for k, (z, y, x) in enumerate(np.ndindex(2, 2, 3)):
        cell = images[:, 2 * z :, 4 * y :, 5 * x :][:, :2, :4, :5].reshape(3, -1)
        cell = cell[:, ~np.isnan(cell).any(axis=0)]
        np.testing.assert_allclose(sums[k], cell @ cell.T, atol=1e-4)
        assert counts[k] == cell.shape[1]


@pytest.mark.parametrize("count", [2, 3, 4, 13])
@pytest.mark.parametrize("change", [np.s_[:0], np.s_[5, 5], np.s_[40, 50], np.s_[:]], ids=str)
def test_frames_without_motion_or_fresh_noise_stay_in_place(count, change):
    frames = np.stack([scenes.noisy_photograph((96, 120)).astype("u2")] * count)
    frames[-1][change] += 1
    assert_follows(compute.register_series(frames), np.zeros((count, 2)), tolerance=0.01)
