"""The noise model, against noise whose parameters are known."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import scenes
from napari_kde import compute

CLEAN = data.camera()[::2, ::2].astype(float)
KERNELS = {
    "blurred": np.outer([1, 2, 1], [1, 2, 1]),
    "streaked": 0.7 ** np.arange(9)[None],
    "sharpened": np.array([[0, -1, 0], [-1, 6, -1], [0, -1, 0]]),
}


def white(seed=0, shape=CLEAN.shape):
    return np.random.default_rng(seed).normal(size=shape)


def measured(image, **layout):
    return compute.estimate_noise(image, **layout).channels[0]


@pytest.mark.parametrize("sigma", [5, 15, 50])
@pytest.mark.parametrize("seed", range(3))
def test_white_noise_is_found_as_such(sigma, seed):
    noise = measured(CLEAN + sigma * white(seed))
    assert noise.sigma == pytest.approx(sigma, rel=0.08)
    assert not noise.traits


@pytest.mark.parametrize("peak", [2, 20, 200])
def test_photon_noise_gives_the_camera_s_gain(peak):
    rate = CLEAN / 255 * peak
    noise = measured(100 + 3.5 * (np.random.default_rng(0).poisson(rate) + white(1)))
    assert noise.gain == pytest.approx(3.5, rel=0.2)
    photons = np.array([0.2, 0.8]) * peak
    expected = 3.5 * np.sqrt(photons + 1)
    np.testing.assert_allclose(noise.sigma_at(100 + 3.5 * photons), expected, rtol=0.1)
    assert noise.traits == ["rising with brightness"]


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_correlated_noise_gives_its_autocorrelation(kernel):
    field = ndimage.convolve(15 * white(), kernel / np.linalg.norm(kernel))
    model = compute.estimate_noise(CLEAN + field)
    (noise,) = model.channels
    assert noise.sigma == pytest.approx(15, rel=0.15)
    for dy, dx in [(0, 1), (1, 0), (0, 2)]:
        expected = np.mean(field * np.roll(field, (dy, dx), (0, 1))) / field.var()
        assert noise.autocorrelation[7 + dy, 7 + dx] == pytest.approx(expected, abs=0.12)
    taps = [np.ones(1), np.full(3, 1 / 3), np.full(3, 1 / 3)]
    assert model.level_after(taps) == pytest.approx(ndimage.uniform_filter(field).std(), rel=0.25)


@pytest.mark.parametrize("axis", [0, 1])
def test_banding_is_found_along_its_own_axis(axis):
    offsets = 5 * white(1).take([0], 1 - axis)
    noise = measured(CLEAN + 10 * white() + offsets)
    assert noise.banding[axis] == pytest.approx(5, rel=0.25)
    assert noise.banding[1 - axis] == 0
    assert noise.sigma == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("name", ["grass", "gravel", "brick", "smooth"])
def test_texture_is_not_taken_for_correlated_noise(name):
    texture = 30 * scenes.texture((256, 256)) if name == "smooth" else getattr(data, name)()
    for sigma in (0, 8):
        noise = measured(texture[:256, :256] + sigma * white())
        assert noise.white
        assert noise.sigma < np.hypot(sigma, 0.25 * texture.std())


@pytest.mark.parametrize("crowd", ["spots", "discs"])
@pytest.mark.parametrize("pitch", [5, 8])
def test_a_crowd_of_small_objects_is_not_taken_for_noise_or_bands(crowd, pitch):
    rng = np.random.default_rng(0)
    if crowd == "spots":
        clean = ndimage.gaussian_filter(600.0 * (rng.random(CLEAN.shape) < 3 / pitch**2), 1)
    else:
        centers = np.mgrid[1:255:pitch, 1:255:pitch]
        outside = np.ones(CLEAN.shape)
        outside[*(centers + rng.integers(-1, 2, centers.shape))] = 0
        inside = ndimage.distance_transform_edt(outside) <= pitch / 3
        clean = ndimage.gaussian_filter(100.0 * inside, 0.6)
    noise = measured(clean + 10 * white())
    assert not noise.traits
    assert noise.sigma == pytest.approx(10, rel=0.2)


def test_a_drawing_has_no_noise_but_a_few_photons_do():
    for drawing in (data.horse(), np.eye(80), data.shepp_logan_phantom()):
        assert not compute.estimate_noise(drawing).noisy
    assert measured(np.random.default_rng(0).poisson(0.1, (200, 200))).sigma == pytest.approx(
        0.1**0.5, rel=0.15
    )


@pytest.mark.parametrize("value", [0, 255, np.nan, 1e9])
def test_blank_areas_and_hot_pixels_are_left_out(value):
    image = CLEAN + 10 * white()
    image[::29, ::31] = value
    if value != 1e9:
        image[:, 150:] = value
    assert measured(image).sigma == pytest.approx(10, rel=0.1)


def test_saturation_does_not_hide_photon_noise():
    image = np.minimum(4 * np.random.default_rng(0).poisson(CLEAN / 2), 255)
    assert measured(image).gain == pytest.approx(4, rel=0.3)


def test_each_channel_has_its_own_noise_and_they_may_share_it():
    image = np.dstack([CLEAN + 10 * white(), 50 * (CLEAN + 20 * white(1)), CLEAN + 10 * white()])
    model = compute.estimate_noise(image, channel_axis=-1)
    np.testing.assert_allclose([x.sigma for x in model.channels], [10, 1000, 10], rtol=0.08)
    np.testing.assert_allclose(model.channel_correlation[0], [1, 0, 1], atol=0.01)


def test_the_description_names_each_channel_s_strength_and_what_is_unusual():
    image = np.dstack([CLEAN + 10 * white(), np.random.default_rng(0).poisson(CLEAN)])
    model = compute.estimate_noise(image, channel_axis=-1)
    a, b = (f"{channel.sigma:.3g}" for channel in model.channels)
    assert str(model) == f"noise of σ = {a}, {b}, rising with brightness in 1 of 2 channels"
