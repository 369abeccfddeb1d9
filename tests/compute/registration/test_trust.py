"""A result is right, or else it is not called reliable."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import scenes
from napari_kde import compute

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
    noisy = np.random.default_rng(0).normal(symmetric, 0.05)
    registration = compute.register(symmetric, noisy, mirror=True)
    assert registration.reliable
    assert scenes.error(registration.matrix, np.eye(3), noisy.shape) < 0.2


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
