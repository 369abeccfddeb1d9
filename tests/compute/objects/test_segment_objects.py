import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage, spatial
from skimage import data, measure

import scenes
from napari_kde import compute
from napari_kde.compute.objects import block_basins

ROWS, COLUMNS = np.indices((200, 300))
DISCS = measure.label(np.hypot(ROWS % 50 - 25, COLUMNS % 50 - 25) < 11)


def noisy(clean, noise=10, seed=0):
    return np.random.default_rng(seed).normal(clean, noise)


def assert_finds(labels, truth, overlap=0.75):
    assert len(np.unique(labels)) == len(np.unique(truth))
    assert scenes.overlaps(labels, truth).min() > overlap


@pytest.mark.parametrize("zoom", [0.4, 1, 4])
@pytest.mark.parametrize(("sign", "polarity"), [(1, "bright"), (-1, "dark")])
def test_size_and_polarity_are_found(zoom, sign, polarity):
    y, x = np.indices((round(100 * zoom), round(150 * zoom))) / zoom
    truth = measure.label(np.hypot(y % 50 - 25, x % 50 - 25) < 11)
    image = noisy(sign * 100 * truth.clip(0, 1))
    chosen = compute.settings(compute.segment_objects, image)
    assert chosen["polarity"] == polarity
    assert chosen["diameter"] == pytest.approx(22 * zoom, rel=0.15)
    assert_finds(compute.segment_objects(image), truth)


def test_touching_objects_of_one_brightness_are_split():
    centers = np.array([(40, 40), (40, 63), (60, 51), (45, 110), (66, 120)])
    distances = np.linalg.norm(np.dstack(np.indices((100, 160)))[:, :, None] - centers, axis=-1)
    truth = (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) < 13)
    assert_finds(compute.segment_objects(noisy(100 * (truth > 0))), truth)


def test_the_coins_are_counted():
    assert compute.segment_objects(data.coins()).max() == 24


def test_an_anisotropic_volume():
    image, truth = scenes.blobs((2, 2, 3), (3, 1, 1))
    assert_finds(compute.segment_objects(image, spacing=(3, 1, 1)), truth, 0.65)


@pytest.mark.parametrize("step", [2, 3])
def test_a_volume_whose_spacing_was_lost_is_still_counted(step):
    image, truth = scenes.blobs((2, 2, 3), (step, 1, 1))
    assert_finds(compute.segment_objects(image), truth, 0.55)


def test_a_volume_thinner_than_its_objects_is_treated_as_a_plane():
    truth = np.stack([DISCS] * 3)
    assert_finds(compute.segment_objects(noisy(100 * (truth > 0))), truth)


@pytest.mark.parametrize(
    "color",
    [(90, 60, 150), (120, 75, 45), (140, 50, 180), (60, 140, 130)],
    ids=["blue", "brown", "purple", "green"],
)
def test_stained_nuclei_are_dark_objects_whatever_the_white(color):
    image = noisy(np.where(DISCS[..., None], color, (235, 190, 215)), 4)
    labels = compute.segment_objects(image, channel_axis=-1, rgb=True)
    assert_finds(labels, DISCS)
    assert_finds(compute.segment_objects(image / 255, channel_axis=-1, rgb=True), labels, 0.97)


@pytest.mark.parametrize("background", [0, 60])
def test_fluorescence_saved_as_rgb_is_not_taken_for_a_stain(background):
    image = np.full((*DISCS.shape, 3), float(background))
    image[..., 2] = noisy(background + 20 + 150 * (DISCS > 0), 5)
    assert_finds(compute.segment_objects(image, channel_axis=-1, rgb=True), DISCS)


LIGHT = np.exp(-((ROWS - 90) ** 2 + (COLUMNS - 160) ** 2) / 170**2)


@pytest.mark.parametrize(
    "clean",
    [
        LIGHT * (400 + 200 * (DISCS > 0)),
        200 * (DISCS > 0) + 3800 * np.isin(DISCS, (8, 15)),
        18 * (DISCS > 0),
        100 * (DISCS > 0) + 1e6 * ((ROWS % 67 == 2) & (COLUMNS % 91 == 3)),
    ],
    ids=["uneven light", "two very bright", "faint", "hot pixels"],
)
def test_nothing_is_lost(clean):
    assert_finds(compute.segment_objects(noisy(clean)), DISCS, 0.6)


@pytest.mark.parametrize(
    "image",
    [
        np.full((50, 60), 7),
        np.full((9, 9), np.nan),
        np.ones((1, 1)),
        np.arange(40.0),
        noisy(0 * LIGHT),
        noisy(np.zeros((20, 50, 50))),
        ndimage.gaussian_filter(noisy(0 * LIGHT), 1),
        np.random.default_rng(0).poisson(500 * LIGHT),
        np.random.default_rng(0).poisson(0.5, LIGHT.shape),
    ],
    ids=lambda image: str(image.shape),
)
def test_an_empty_field_has_no_objects(image):
    candidates = compute.object_candidates(image)
    assert not candidates.labels().any()
    assert candidates.measurements().sizes.shape == (0,)


def as_jpeg(image):
    return iio.imread(iio.imwrite("<bytes>", image.astype("u1"), extension=".jpg", quality=75))


SMOOTHERS = {
    "denoise": compute.denoise,
    "box": lambda image: ndimage.uniform_filter(image, 7),
    "median": lambda image: ndimage.median_filter(image, 5),
    "enlarged": lambda image: ndimage.zoom(image[:50, :75], 4),
    "JPEG": as_jpeg,
}


@pytest.mark.parametrize("smoother", SMOOTHERS)
def test_smoothed_noise_has_no_objects(smoother):
    for seed in range(3):
        empty = np.random.default_rng(seed).poisson(20, DISCS.shape).astype(float)
        smoothed = SMOOTHERS[smoother](empty)
        assert not compute.segment_objects(smoothed).any()
        assert not compute.segment_objects(smoothed, mask=ROWS + COLUMNS > 100).any()


@pytest.mark.parametrize("smoother", ["denoise", "box", "median"])
@pytest.mark.parametrize("truth", [DISCS, np.where(DISCS == 9, 1, 0)], ids=["many", "one"])
def test_faint_objects_stand_out_from_smoothed_noise(smoother, truth):
    smoothed = SMOOTHERS[smoother](noisy(30 * (truth > 0)))
    assert_finds(compute.segment_objects(smoothed), truth, 0.6)


def test_a_blurred_crowd_that_covers_half_of_the_field_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    centers = np.mgrid[8:200:16, 8:300:16].reshape(2, -1).T
    centers = centers + rng.uniform(-1.5, 1.5, centers.shape)
    distances, _ = spatial.KDTree(centers).query(np.dstack([ROWS, COLUMNS]))
    crowd = ndimage.gaussian_filter(noisy(100 * (distances < 6.4)), 2)
    assert compute.segment_objects(crowd).max() == pytest.approx(len(centers), rel=0.05)


@pytest.mark.parametrize("frame", [0, 13, 29])
def test_the_diameter_is_found_when_only_one_frame_has_objects(frame):
    large = ndimage.zoom(scenes.blobs((1, 2), noise=0)[0].astype(float), 3, order=1)
    stack = np.random.default_rng(0).normal(400, 100, (30, *large.shape))
    stack[frame] += large - 400
    chosen = compute.settings(compute.segment_objects, stack, stack_axes=[0])
    assert 50 < chosen["diameter"] < 80


SQUARED_DISTANCES = ((ROWS - 90) ** 2 + (COLUMNS - 160) ** 2) / 50**2
LAMPS = {
    "hump": np.exp(-SQUARED_DISTANCES / 2),
    "narrow hump": np.exp(-SQUARED_DISTANCES),
    "cosine to the fourth": (1 + SQUARED_DISTANCES / 2) ** -2,
    "flat top": np.exp(-(SQUARED_DISTANCES**2) / 4),
    "hollow": 1 - np.exp(-SQUARED_DISTANCES / 2),
}


@pytest.mark.parametrize("noise", [0, 2, 20])
@pytest.mark.parametrize("lamp", LAMPS)
def test_smooth_light_is_no_object(lamp, noise):
    light = 140 + 100 * LAMPS[lamp]
    assert not compute.segment_objects(noisy(light, noise)).any()
    assert not compute.segment_objects(noisy([light[::2, ::2]] * 30, noise)).any()
    slide = noisy(np.dstack([light] * 3), noise / 4)
    assert not compute.segment_objects(slide, channel_axis=-1, rgb=True).any()


@pytest.mark.parametrize("lamp", LAMPS)
def test_a_few_faint_objects_are_found_under_strong_light(lamp):
    truth = DISCS * np.isin(DISCS, (3, 10, 20))
    image = noisy(100 * LAMPS[lamp] + 40 * (truth > 0), 2)
    assert_finds(compute.segment_objects(image), measure.label(truth), 0.6)


def test_an_object_that_fills_the_field_is_told_from_light_by_its_edge():
    truth = np.int32(SQUARED_DISTANCES < 2)
    image = noisy(ndimage.gaussian_filter(100.0 * truth, 6))
    assert_finds(compute.segment_objects(image), truth)


def test_each_plane_of_a_stack_has_its_own_intensities_and_labels():
    gains = [1, 0.1, 0, 0.01]
    stack = np.random.default_rng(0).poisson([(3000 * (DISCS > 0) + 100) * g + 10 for g in gains])
    labels = compute.segment_objects(stack, stack_axes=[0])
    assert not labels[2].any()
    for plane in (0, 1, 3):
        assert_finds(labels[plane], DISCS)
    assert labels.max() == 3 * DISCS.max()


def test_objects_stay_within_a_mask_and_those_that_it_cuts_can_be_left_out():
    mask = COLUMNS < 128
    candidates = compute.object_candidates(noisy(100 * (DISCS > 0)), mask=mask)
    assert not candidates.labels()[~mask].any()
    assert_finds(candidates.labels(), measure.label(DISCS * mask))
    assert_finds(candidates.labels(exclude_border=True), measure.label(DISCS * (COLUMNS < 100)))


def test_filters_by_size_and_border():
    image, _ = scenes.blobs()
    candidates = compute.object_candidates(image[14:])
    labels = candidates.labels()
    sizes = np.bincount(labels.ravel())
    wanted = (labels > 0) & (sizes[labels] >= 300) & (sizes[labels] <= 450)
    assert 0 < wanted.sum() < np.count_nonzero(labels)
    np.testing.assert_array_equal(candidates.labels(min_size=300, max_size=450) > 0, wanted)
    whole = (labels > 0) & ~np.isin(labels, labels[0])
    np.testing.assert_array_equal(candidates.labels(exclude_border=True) > 0, whole)


def test_the_sliders_do_what_they_say():
    image = data.immunohistochemistry()[:256, :256]
    candidates = compute.object_candidates(image, channel_axis=-1, rgb=True)
    clear, usual, faint = (candidates.labels(sensitivity=value) > 0 for value in (-2, 0, 2))
    assert np.all(clear <= usual)
    assert np.all(usual <= faint)
    assert clear.sum() < usual.sum() < faint.sum()
    counts = [candidates.labels(split=value, sensitivity=10).max() for value in (-3, 0, 3)]
    assert counts[0] < counts[1] < counts[2]
    np.testing.assert_array_equal(
        candidates.labels(split=1),
        compute.segment_objects(image, channel_axis=-1, rgb=True, split=1),
    )


@pytest.mark.parametrize(
    ("grid", "spacing", "diameter"),
    [((8, 8), None, 7), ((8, 8), None, 22), ((8, 8), None, 40), ((2, 4, 4), (2, 1, 1), 22)],
)
def test_blocks_leave_no_seams(monkeypatch, grid, spacing, diameter):
    image = np.roll(scenes.blobs(grid, spacing)[0], 17, axis=(-2, -1))  # objects lie on the seams
    options = {"diameter": diameter, "polarity": "bright", "spacing": spacing}
    whole = compute.object_candidates(image, **options).labels(sensitivity=10)
    monkeypatch.setattr(block_basins, "_MAX_IMAGE_PIXELS", image.size // 4)
    candidates = compute.object_candidates(da.from_array(image, 50), **options)
    pieced = candidates.labels(sensitivity=10)
    assert pieced.npartitions >= 4
    pairs, counts = np.unique([whole.ravel(), pieced.compute().ravel()], axis=1, return_counts=True)
    mismatched = np.sort(counts)[: -len(np.unique(pairs[0]))].sum()
    assert mismatched < 0.002 * np.count_nonzero(whole)


def test_its_own_measurements_are_those_of_measure():
    candidates = compute.object_candidates(
        np.stack([noisy(100 * (DISCS > 0))[20:]] * 2), stack_axes=[0]
    )
    own = candidates.measurements(min_size=280)
    expected = compute.measure(candidates.labels(min_size=280), stack_axes=[0])
    for name in ("labels", "planes", "sizes", "centroids", "axis_lengths", "border_contacts"):
        np.testing.assert_allclose(getattr(own, name), getattr(expected, name))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rgb": True}, "three channels"),
        ({"min_size": 9, "max_size": 8}, "below min_size"),
        ({"diameter": 1}, "diameter must be at least"),
        ({"polarity": "light"}, "must be one of"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compute.segment_objects(DISCS, **options)
