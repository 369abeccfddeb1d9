"""A result is right, or else it is not called reliable."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import scenes
from napari_kde import compute
from napari_kde.compute.registration.multiresolution import Candidate, ImagePair
from napari_kde.compute.registration.search import Search

TISSUE = data.immunohistochemistry().mean(axis=-1) / 255
Y, X = np.mgrid[-96:96, -96:96]
APERTURES = {
    "round": np.hypot(Y, X) < 90,
    "wider than the frame": np.hypot(Y, X) < 115,
    "square": (abs(Y) < 75) & (abs(X) < 82),
    "bean": ((Y / 82) ** 2 + (X / 56) ** 2 < 1) & (np.hypot(Y - 11, X - 64) > 34),
}


def through(aperture, image, y=0, x=0):
    light = ndimage.gaussian_filter(APERTURES[aperture] * 1000.0, 1.5)
    field = image[100 + y : 292 + y, 100 + x : 292 + x]
    return np.random.default_rng(y).poisson((field + 0.5) * light + 100)


@pytest.mark.parametrize("aperture", APERTURES)
@pytest.mark.parametrize(
    "options",
    [{"model": "translation"}, {"search": "local"}, {"search": "local", "model": "deformable"}],
)
def test_an_aperture_is_no_evidence(aperture, options):
    other = through(aperture, data.gravel() / 255)
    registration = compute.register(through(aperture, TISSUE), other, **options)
    assert not registration.reliable
    assert "chance" in registration.reason


@pytest.mark.parametrize("aperture", APERTURES)
@pytest.mark.parametrize("shift", [(2, -1), (5, 4), (14, -23)])
def test_the_specimen_is_followed_behind_an_aperture(aperture, shift):
    registration = compute.register(through(aperture, TISSUE), through(aperture, TISSUE, *shift))
    assert registration.reliable
    np.testing.assert_allclose(registration.shift, shift, atol=0.2)


def test_a_label_in_one_corner_is_no_evidence():
    a, b = (image[:192, :192].astype(float) for image in (data.gravel(), data.grass()))
    a[-30:, :44] = b[-30:, :44] = 2.0 * data.page()[45:75, 10:54]
    assert not compute.register(a, b, model="translation").reliable


def wells(contrast):
    y, x = np.mgrid[:300, :300]
    pattern = ndimage.gaussian_filter((np.hypot(y % 32 - 16, x % 32 - 16) < 12) * 1.0, 1)
    scene = 500 * (pattern + contrast * scenes.texture(y.shape, 4)) + 2000
    rng = np.random.default_rng(0)
    return rng.poisson(scene[:192, :192]), rng.poisson(scene[34:226, 3:195])


def test_a_repetitive_pattern_is_in_doubt_even_where_it_lies():
    registration = compute.register(*wells(0), model="translation")
    assert not registration.reliable
    assert "repetitive" in registration.reason
    nearby = [[1, 0, 32], [0, 1, 0], [0, 0, 1]]
    local = compute.register(*wells(0), moving_to_world=nearby, search="local")
    assert local.reliable
    np.testing.assert_allclose(local.shift, (2, 3), atol=0.1)


@pytest.mark.parametrize("period", [24, 48, 64])
def test_a_pattern_is_in_doubt_whichever_search_finds_it(period):
    y, x = np.mgrid[:340, :340] % period - period / 2
    scene = 500 * ndimage.gaussian_filter((np.hypot(y, x) < 0.38 * period) * 1.0, 1) + 100
    fixed, moving = np.random.default_rng(0).poisson([scene[:256, :256], scene[50:306, 3:259]])
    assert not compute.register(fixed, moving, model="translation").reliable


@pytest.mark.parametrize("contrast", [0.15, 0.4])
def test_the_contents_of_a_pattern_decide_between_its_repeats(contrast):
    registration = compute.register(*wells(contrast), model="translation")
    assert registration.reliable
    np.testing.assert_allclose(registration.shift, (34, 3), atol=0.1)


@pytest.mark.parametrize(("model", "angle"), [("auto", 20), ("rigid", -110), ("translation", 0)])
def test_a_mirror_image_is_reported_and_returned_if_allowed(model, angle):
    section = np.where(APERTURES["bean"], TISSUE[100:292, 100:292], 1)
    truth = scenes.motion(scenes.turn(angle) @ np.diag([1, -1]), (3, -2), section.shape)
    face_down = 1 - scenes.moved(section, truth)
    refused = compute.register(section, face_down, model=model)
    assert not refused.reliable
    assert not refused.mirrored
    assert "mirror=True" in refused.reason
    allowed = compute.register(section, face_down, model=model, mirror=True)
    assert allowed.reliable
    assert allowed.mirrored
    assert allowed.angle == pytest.approx(angle, abs=0.1)
    assert scenes.error(allowed.matrix, truth, section.shape) < 0.3


def test_a_symmetric_specimen_is_not_mirrored_for_nothing():
    symmetric = TISSUE[:192, :192] + TISSUE[:192, 191::-1]
    moving = noisy(symmetric, 0.05)
    registration = compute.register(symmetric, moving, mirror=True)
    assert registration.reliable
    assert scenes.error(registration.matrix, np.eye(3), moving.shape) < 0.2


def test_a_mirror_image_does_not_win_because_the_quick_search_missed(monkeypatch):
    rank_candidates = ImagePair.rank_candidates

    def missing_at_first(pair, feature, effort, *arguments):
        ranked = rank_candidates(pair, feature, effort, *arguments)
        if (feature, effort) != ("intensity", 0):
            return ranked
        mirrors = [each for each in ranked if each.mirrored]
        return [*mirrors, Candidate(np.eye(4), mirrors[0].score, from_start=True)]

    monkeypatch.setattr(ImagePair, "rank_candidates", missing_at_first)
    nearly_symmetric = TISSUE[:192, :192] + 0.5 * TISSUE[:192, 191::-1]
    registration = compute.register(nearly_symmetric, np.rot90(nearly_symmetric))
    assert registration.reliable, registration.reason
    assert registration.angle == pytest.approx(-90, abs=0.1)


def test_a_volume_that_was_scanned_from_the_other_side():
    volume = scenes.texture((36, 44, 48))
    registration = compute.register(volume, volume[::-1, 2:, 1:], model="rigid", mirror=True)
    assert registration.reliable
    np.testing.assert_allclose(registration.apply([5, 20, 20]), [30, 22, 21], atol=0.1)


@pytest.mark.parametrize("shift", [(3, 230), (-231, 6), (230, -40)])
@pytest.mark.parametrize("model", ["translation", "auto"])
def test_tiles_that_overlap_by_a_tenth(shift, model):
    y, x = np.maximum(np.negative(shift), 0)
    first = TISSUE[y : y + 256, x : x + 256]
    second = TISSUE[y + shift[0] :, x + shift[1] :][:256, :256]
    registration = compute.register(
        first, np.random.default_rng(0).normal(second, 0.01), model=model
    )
    assert registration.reliable
    np.testing.assert_allclose(registration.shift, shift, atol=0.3)


def blobs(seed, count, radius):
    rng = np.random.default_rng(seed)
    centers = rng.uniform(-80, 80, (count, 2, 1, 1))
    distances = np.hypot(Y - centers[:, 0], X - centers[:, 1])
    return ndimage.gaussian_filter((distances < radius).any(axis=0) * 1.0, 1.2)


def noisy(image, sigma=0.03, seed=0):
    return np.random.default_rng(seed).normal(image, sigma)


@pytest.fixture
def quick_search(monkeypatch):
    """Only the first attempt, since unrelated images would otherwise take them all."""
    attempts = Search._attempts
    monkeypatch.setattr(Search, "_attempts", lambda self: attempts(self)[:1])


@pytest.mark.usefixtures("quick_search")
@pytest.mark.parametrize("model", ["auto", "rigid", "deformable"])
@pytest.mark.parametrize(("count", "radius"), [(2, 12), (5, 4), (6, 9), (15, 6)])
def test_blobs_that_line_up_by_chance_are_no_evidence(count, radius, model):
    fixed, moving = (noisy(blobs(seed, count, radius), seed=seed) for seed in (1, 2))
    assert not compute.register(fixed, moving, model=model).reliable


@pytest.mark.parametrize(("count", "radius"), [(8, 3), (8, 8), (25, 5)])
def test_the_same_few_blobs_are_evidence(count, radius):
    field = blobs(1, count, radius)
    truth = scenes.motion(1.1 * scenes.turn(130), (5, -8), field.shape)
    registration = compute.register(noisy(field), noisy(-scenes.moved(field, truth), seed=1))
    assert registration.reliable
    assert scenes.error(registration.matrix, truth, field.shape) < 0.5


def test_four_beads_are_enough_for_a_small_shift():
    field = blobs(3, 4, 3)
    moving = noisy(np.roll(field, (-4, 3), (0, 1)), seed=1)
    registration = compute.register(noisy(field), moving, model="translation")
    assert registration.reliable
    np.testing.assert_allclose(registration.shift, (4, -3), atol=0.1)


def captioned(specimen, time, size):
    ink = Image.new("L", (192, 192))
    draw = ImageDraw.Draw(ink)
    font = ImageFont.load_default(size)
    draw.text((6, 4), f"Well B07, {time} min", 255, font)
    draw.text((6, 165), "DAPI", 255, font)
    draw.rectangle((130, 178, 185, 181), 255)
    faint = noisy(specimen * 20, 1.5, seed=time)
    return faint + np.array(ink) / 255 * (255 - faint)


@pytest.mark.usefixtures("quick_search")
@pytest.mark.parametrize("size", [11, 20])
def test_burnt_in_text_does_not_pass_for_the_specimen(size):
    fixed = captioned(TISSUE[:192, :192], 10, size)
    moved = compute.register(fixed, captioned(TISSUE[9:201, 14:206], 25, size))
    assert moved.reliable
    np.testing.assert_allclose(moved.shift, (9, 14), atol=0.3)
    assert not compute.register(fixed, captioned(TISSUE[-192:, -192:], 25, size)).reliable


@pytest.mark.parametrize("image", [data.page(), data.page() > 120, blobs(1, 30, 1.5) > 0.2])
def test_a_crisp_specimen_that_is_in_place_is_not_taken_for_text(image):
    registration = compute.register(image, image)
    assert registration.reliable
    assert scenes.error(registration.matrix, np.eye(3), image.shape) < 0.05
