"""`denoise` against its plain twin, against rivals, and as a step before measuring."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import data, restoration

import scenes
from naive import denoising as naive
from napari_kde import compute
from napari_kde.compute.common.noise_spectrum import WHITE
from napari_kde.compute.filters.denoising import matching, passes

CLEAN = data.camera()[60:220, 170:330].astype("f4")
STREAKED = np.pad(0.6 ** abs(np.arange(-7, 8))[None], ((7, 7), (0, 0)))
GEOMETRIES = {
    "plane": (passes.PLANE, (1, 44, 59)),
    "thick slices": (passes.THICK_SLICES, (3, 21, 26)),
    "volume": (passes.VOLUME, (9, 15, 21)),
}
every_geometry = pytest.mark.parametrize(("geometry", "shape"), GEOMETRIES.values(), ids=GEOMETRIES)


def gain(result, noisy, clean):
    return 10 * np.log10(np.mean((noisy - clean) ** 2.0) / np.mean((result - clean) ** 2.0))


def with_noise(clean, sigma, seed=0):
    return np.random.default_rng(seed).normal(clean, sigma).astype("f4")


def small_tile(geometry, shape, autocorrelation=WHITE):
    noisy = with_noise(3 * scenes.texture(shape), 1)
    return passes.Tile(noisy[None], autocorrelation[None], geometry)


def corners(groups, shape):
    return np.stack(np.unravel_index(groups, shape), axis=-1)


@every_geometry
@pytest.mark.parametrize("size", [16, 64])
def test_a_group_is_the_nearest_patches_in_order(geometry, shape, size):
    tile = small_tile(geometry, shape)
    window = (min(tile.limits[0], 3), 12, tile.limits[2] // 16 * 16)
    references = np.random.default_rng(size).integers(tile.limits, size=(6, 3))
    search = matching.Search(window, tile.limits, tile.pixels.flatten(), 0.3, size)
    groups = corners(matching.match(tile.noisy, references, search), shape)
    for reference, group in zip(references, groups, strict=True):
        distances = naive.distances(tile.noisy[0], reference, geometry.patch, window, 0.3)
        matched = [distances[tuple(corner)] for corner in group]
        np.testing.assert_allclose(matched, sorted(distances.values())[:size], rtol=1e-3)
        assert len(np.unique(group, axis=0)) == size


@every_geometry
@pytest.mark.parametrize("autocorrelation", [WHITE, STREAKED], ids=["white", "streaked"])
def test_each_pass_equals_its_twin(geometry, shape, autocorrelation):
    tile = small_tile(geometry, shape, autocorrelation)
    (noise,) = tile.covariances
    pilot = tile.noisy
    for each in passes.PASSES:

        def estimate(noisy, pilot, prior=each.prior):
            if prior is None:
                return naive.threshold(noisy, noise, geometry.patch, 6.5)
            prior = prior if tile.white else passes.CORRELATED_PRIOR
            return naive.posterior_mean(noisy, pilot, noise, prior)

        groups = tile.groups(pilot, each)
        images = [tile.noisy[0], pilot[0]]
        expected = naive.average(images, corners(groups, shape), geometry.patch, estimate)
        pilot = tile.filtered(pilot, each, groups)
        np.testing.assert_allclose(pilot[0], expected, atol=2e-3)


@pytest.mark.parametrize("sigma", [8, 30])
@pytest.mark.parametrize("channel_axis", [None, -1])
def test_it_beats_non_local_means_tuned_on_the_truth(sigma, channel_axis):
    clean = data.astronaut()[40:168, 160:288] if channel_axis else CLEAN
    noisy = with_noise(clean, sigma)
    rivals = (
        restoration.denoise_nl_means(noisy, 5, 6, h * sigma, sigma=sigma, channel_axis=channel_axis)
        for h in (0.4, 0.6, 0.8)
    )
    ours = gain(compute.denoise(noisy, channel_axis=channel_axis), noisy, clean)
    assert ours > max(gain(each, noisy, clean) for each in rivals) + 0.5


@pytest.mark.parametrize("kind", ["blurred", "rows", "columns"])
def test_correlated_noise_and_bands_are_removed(kind):
    noise = with_noise(np.zeros(CLEAN.shape), 15)
    if kind == "blurred":
        noise = ndimage.convolve(noise, np.outer([1, 2, 1], [1, 2, 1]) / 6)
    else:
        noise += noise[:, :1] if kind == "rows" else noise[:1]
    assert gain(compute.denoise(CLEAN + noise), CLEAN + noise, CLEAN) > 4


@pytest.mark.parametrize("spacing", [(1, 1, 1), (4, 1, 1)])
def test_a_volume_gains_from_its_other_slices(spacing):
    clean = 20 * scenes.texture((12, 48, 48), 2 / np.array(spacing) ** 0.5)
    noisy = with_noise(clean, 15)
    whole = gain(compute.denoise(noisy, spacing=spacing), noisy, clean)
    assert whole > gain(compute.denoise(noisy, stack_axes=[0]), noisy, clean) + 0.2


@pytest.mark.parametrize("photons", [0.2, 2, 20])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_mean_is_kept_at_low_counts_in_dim_and_bright_parts(photons, sign):
    rate = photons * np.where(np.arange(192) < 96, 0.5, 3) * np.ones((192, 1))
    counts = np.random.default_rng(0).poisson(rate)
    result = sign * (compute.denoise(100 + sign * 4.0 * counts) - 100) / 4
    assert gain(result, counts, rate) > 13
    for part in (np.s_[:, :80], np.s_[:, 112:]):
        assert result[part].mean() == pytest.approx(counts[part].mean(), rel=0.02)


@pytest.mark.parametrize("height", [2.5, 8])
def test_faint_spots_keep_their_summed_intensity(height):
    points = np.zeros((160, 160))
    points[15::26, 15::26] = 2 * np.pi * 1.5**2
    spots = ndimage.gaussian_filter(points, 1.5)
    noisy = np.random.default_rng(0).poisson(25 + 5 * height * spots)
    before, after = (x[spots > 0.01].mean() - 25 for x in (noisy, compute.denoise(noisy)))
    assert 0.88 < after / before < 1.03


def test_hot_and_dead_pixels_go_and_sharp_spots_stay():
    clean = np.full((96, 96), 500.0)
    clean[70, 70] += 3000
    clean = ndimage.gaussian_filter(clean, 0.6)
    noisy = with_noise(clean, 10)
    faults = ([0, 20, 40, 41], [0, 95, 40, 50])
    noisy[faults] = [700, 1e12, 65_535, 0]
    result = compute.denoise(noisy)
    assert abs(result - clean).max() < 40
    assert compute.denoise(noisy, remove_hot_pixels=False)[40, 40] > 65_000


def test_detail_beside_a_vast_contrast_is_not_lost():
    clean = np.where(CLEAN > 200, 1e5, CLEAN / 8)
    noisy = with_noise(np.pad(clean, ((0, 0), (0, 160))), 2)
    result = compute.denoise(noisy, remove_hot_pixels=False)
    assert gain(result[:, :160], noisy[:, :160], clean) > 5


def test_clean_images_come_back_nearly_unchanged():
    drawing = data.shepp_logan_phantom().round(1)
    np.testing.assert_array_equal(compute.denoise(drawing), drawing)
    assert np.std(compute.denoise(CLEAN) - CLEAN) < 1
    texture = data.gravel()[:160, :160]
    assert np.std(compute.denoise(texture) - texture) < 0.08 * texture.std()


def test_strength_goes_from_no_change_to_more_smoothing():
    noisy = with_noise(CLEAN, 10)
    removed = [np.std(compute.denoise(noisy, strength=s) - noisy) for s in (0, 1e-30, 0.5, 1, 3)]
    assert removed[0] == 0
    assert removed[1] < 0.2
    assert removed == sorted(removed)


def test_unrelated_channels_do_not_mix():
    a = with_noise(CLEAN, 15)
    b = with_noise(CLEAN.T[::-1], 15, seed=1)
    together = compute.denoise(np.stack([a, b, np.ones_like(a)]), channel_axis=0)
    np.testing.assert_allclose(together[0], compute.denoise(a), atol=1e-3)
    assert (together[2] == 1).all()


def test_grey_stored_as_colour_is_denoised_as_grey():
    noisy = with_noise(CLEAN, 15)
    result = compute.denoise(np.dstack([noisy] * 3), channel_axis=-1)
    assert np.std(result[..., 1] - compute.denoise(noisy)) < 1


@pytest.mark.parametrize("fraction", [0.03, 0.3])
def test_scattered_missing_pixels_cost_little(fraction):
    noisy = with_noise(CLEAN, 20)
    valid = np.random.default_rng(1).random(noisy.shape) > fraction
    result = compute.denoise(noisy, mask=valid)
    assert gain(result[valid], noisy[valid], CLEAN[valid]) > 5


@pytest.mark.parametrize("shape", [(270, 530), (42, 20, 100), (30, 100, 5)])
def test_tiles_are_the_same_for_any_chunks_or_region(shape):
    noisy = with_noise(10 * scenes.texture(shape), 5)
    result = compute.denoise(noisy)
    assert np.std(result - noisy) > 3
    lazy = compute.denoise(da.from_array(noisy, [n // 3 + 1 for n in shape]))
    np.testing.assert_array_equal(lazy, result)
    region = tuple(slice(n // 2 - 1, n - 1) for n in shape)
    part = compute.filter_part(compute.denoise, noisy, region=region)
    np.testing.assert_array_equal(part, result[region])


def test_tiles_leave_no_seam():
    steps = np.diff(compute.denoise(with_noise(np.zeros((300, 256)), 1)), axis=0).std(axis=1)
    assert steps[149] < 1.4 * np.median(steps)


def test_explain_shows_the_patches_along_an_edge():
    noisy = with_noise(100.0 * (np.arange(96) > 40) * np.ones((96, 1)), 5)
    why = compute.explain(compute.denoise, noisy, position=(50, 40))
    assert why.patches.shape == (64, 8, 8)
    np.testing.assert_array_equal(why.patches[0], noisy[46:54, 36:44])
    np.testing.assert_array_equal(why.corners[0] + 4, why.centre)
    assert np.sum(why.corners[:, 1] == why.corners[0, 1]) == 48  # the whole height of the window
    assert why.after == compute.denoise(noisy)[50, 40]
    assert why.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("as_array", [np.asarray, da.from_array])
def test_unlabelled_channels_of_differing_gain_are_each_denoised_as_if_alone(as_array):
    gains = np.array([1, 30, 4], "f4")[:, None, None]
    clean = gains * CLEAN
    noisy = np.random.default_rng(0).normal(clean, 15 * gains, (2, *clean.shape)).astype("f4")
    result = np.asarray(compute.denoise(as_array(noisy), stack_axes=[0, 1]))
    for channel in range(3):
        alone = gain(compute.denoise(noisy[1, channel]), noisy[1, channel], clean[channel])
        assert gain(result[1, channel], noisy[1, channel], clean[channel]) > alone - 0.2
    region = (1, slice(1, 3), slice(20, 60), slice(30, 90))
    part = compute.filter_part(compute.denoise, noisy, stack_axes=[0, 1], region=region)
    np.testing.assert_array_equal(part.squeeze(), result[region])


def test_so_are_the_many_channels_of_a_multiplexed_image():
    gains = np.random.default_rng(0).permutation(np.geomspace(1, 50, 20))[:, None, None]
    clean = gains * CLEAN[:64, :64]
    noisy = np.random.default_rng(0).normal(clean, 15 * gains).astype("f4")
    for result, plane, truth in zip(
        compute.denoise(noisy, stack_axes=[0]), noisy, clean, strict=True
    ):
        assert gain(result, plane, truth) > gain(compute.denoise(plane), plane, truth) - 0.2
