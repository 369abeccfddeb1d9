"""Automatic options against the best that the clean image allows."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import scenes
from napari_kde import compute, samples

EDGE_PRESERVING = {
    "bilateral": 0.95,
    "neighborhood": 0.85,
    "conditional_mean": 0.8,
    "mean_shift": 0.75,
}


def gain(result, noisy, clean):
    return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((result - clean) ** 2))


def gaussian_noise():
    clean = data.camera()[100:356, 150:406].astype("f4")
    return np.random.default_rng(0).normal(clean, 20).astype("f4"), clean


def photon_noise():
    return samples.nuclei()[0][0][:256, :256].astype("f4"), samples.clean_nuclei()[:256, :256]


@pytest.mark.parametrize("problem", [gaussian_noise, photon_noise])
def test_defaults_come_near_opencv_tuned_on_the_truth(problem):
    noisy, clean = problem()
    tuned = max(
        gain(
            cv2.bilateralFilter(noisy, 2 * int(np.ceil(2 * s)) + 1, r * np.std(noisy - clean), s),
            noisy,
            clean,
        )
        for s in (0.8, 1.2, 1.7, 2.4)
        for r in (1.4, 2, 2.8, 4, 5.6, 8)
    )
    for name, fraction in EDGE_PRESERVING.items():
        assert gain(getattr(compute, name)(noisy), noisy, clean) > fraction * tuned, name


@pytest.mark.parametrize("name", EDGE_PRESERVING)
def test_defaults_keep_a_step(name):
    step = np.random.default_rng(0).normal(0, 10, (120, 120)) + 100 * (np.arange(120) >= 60)
    assert np.diff(getattr(compute, name)(step).mean(axis=0))[59] > 90


@pytest.mark.parametrize("value", [0, 255, np.nan])
def test_a_blank_or_saturated_area_does_not_upset_the_bandwidth(value):
    image = scenes.noisy_photograph((192, 192), noise=12)
    usual = compute.settings(compute.bilateral, image)["sigma_range"]
    padded = np.pad(image, ((0, 200), (0, 300)), constant_values=value)
    assert 0.7 < compute.settings(compute.bilateral, padded)["sigma_range"] / usual < 1.45


def test_each_channel_gets_its_own_bandwidth():
    image = np.dstack([scenes.noisy_photograph(seed=0), 1000 * scenes.noisy_photograph(seed=1)])
    dim, bright = compute.settings(compute.bilateral, image, channel_axis=-1)["sigma_range"]
    assert 800 < bright / dim < 1250


@pytest.mark.parametrize("name", EDGE_PRESERVING)
def test_an_image_without_noise_is_smoothed_lightly(name):
    image = np.add.outer(np.arange(60.0), 100.0 * (np.arange(60) > 30))
    assert abs(getattr(compute, name)(image) - image).max() < 1


def test_a_clean_guide_lets_the_filter_smooth_more():
    noisy, clean = photon_noise()
    guided, alone = compute.bilateral(noisy, guide=clean / 1000), compute.bilateral(noisy)
    assert gain(guided, noisy, clean) > gain(alone, noisy, clean) + 1


def test_isocontours_beat_pixels_at_small_bandwidths():
    noisy, clean = (x[:64, :64] for x in gaussian_noise())
    by_areas, by_pixels = (
        gain(
            compute.mean_shift(
                noisy,
                spatial_bandwidth=3,
                range_bandwidth=3,
                estimator=e,
                max_iterations=50,
                tolerance=1e-3,
            ),
            noisy,
            clean,
        )
        for e in ("isocontour", "pixels")
    )
    assert by_areas > 1 > 0.3 > by_pixels


@pytest.mark.parametrize("name", EDGE_PRESERVING)
@pytest.mark.parametrize("peak", [0.1, 0.3, 2])
def test_a_few_photons_a_pixel_are_smoothed(name, peak):
    clean = data.camera()[::2, ::2] / 255 * peak
    counts = np.random.default_rng(0).poisson(clean)
    assert gain(getattr(compute, name)(counts), counts, clean) > 5


@pytest.mark.parametrize("name", ["bilateral", "neighborhood", "conditional_mean"])
def test_sparse_faint_spots_keep_most_of_their_height(name):
    points = np.zeros((400, 400))
    points[40::80, 40::80] = 2 * np.pi * 1.2**2
    noisy = np.random.default_rng(0).poisson(100 + 60 * ndimage.gaussian_filter(points, 1.2))
    result = getattr(compute, name)(noisy)
    assert np.median(result[points > 0] - 100) > 0.6 * 60
    assert result[:30].std() < 0.5 * noisy[:30].std()


@pytest.mark.parametrize("name", ["bilateral", "binomial"])
def test_correlated_noise_is_smoothed_as_well_as_by_a_tuned_blur(name):
    clean = ndimage.gaussian_filter(data.camera()[::2, ::2].astype(float), 3)
    white = np.random.default_rng(0).normal(0, 15, clean.shape)
    noisy = clean + ndimage.convolve(white, np.outer([1, 2, 1], [1, 2, 1]) / 6)
    tuned = max(gain(ndimage.gaussian_filter(noisy, s), noisy, clean) for s in (1, 2, 3, 4))
    assert gain(getattr(compute, name)(noisy), noisy, clean) > 0.85 * tuned
