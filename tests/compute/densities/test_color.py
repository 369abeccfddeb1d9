import dask.array as da
import numpy as np
import pytest
from scipy import stats
from skimage import data, measure

from naive import densities as naive
from napari_kde import compute

TISSUE = data.immunohistochemistry()[::8, ::8]
COLORS = np.vstack([data.astronaut()[::12, ::12].reshape(-1, 3), [[0, 0, 0]]]).astype(float)
METHODS = [
    {},
    {"method": "conditioned"},
    {"components": 3},
    {"method": "conditioned", "components": 3},
    {"method": "kernel", "components": 3},
    *(
        {"method": "kernel", "kernel": kernel}
        for kernel in ("von_mises_fisher", "watson", "cosine")
    ),
]


def sphere(count):
    k = np.arange(count) + 0.5
    z = 1 - 2 * k / count
    angle = np.pi * (1 + 5**0.5) * k
    return np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]


@pytest.mark.parametrize("sigma", [1.5, 25])
def test_hue_against_sampling(sigma):
    rng = np.random.default_rng(0)
    drawn = naive.hues(rng.normal(np.repeat(COLORS, 500, axis=0), sigma))
    density = compute.hue_density(COLORS, bins=36, bandwidth=sigma)
    assert (
        abs(density.probability - np.histogram(drawn, density.edges)[0] / len(drawn)).sum() < 0.012
    )


def test_chromaticity_against_quadrature_along_rays():
    rays = np.random.default_rng(0).normal(COLORS[::150], 20)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    expected = [naive.along_ray(COLORS, ray, 15) for ray in rays]
    np.testing.assert_allclose(
        compute.chromaticity_density(COLORS, bandwidth=15).pdf(rays), expected, rtol=0.02
    )


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_every_method_integrates_to_one(options):
    density = compute.chromaticity_density(COLORS[::9], bandwidth=20, **options)
    assert 4 * np.pi * density.pdf(sphere(150_000)).mean() == pytest.approx(1, abs=0.01)
    assert compute.hue_density(COLORS, bandwidth=20, **options).probability.sum() == pytest.approx(
        1
    )


def test_von_mises_fisher_kernels_are_scipy_s():
    color = np.array([[200.0, 100, 50]])
    rays = sphere(4000)
    direction = color[0] / np.linalg.norm(color)
    fixed = compute.chromaticity_density(color, method="kernel", concentration=30)
    np.testing.assert_allclose(
        fixed.pdf(rays), stats.vonmises_fisher(direction, 30).pdf(rays), atol=1e-3
    )
    kappa = np.linalg.norm(color / 200) / (40 / 200) ** 2  # white is the brightest value
    conditioned = compute.chromaticity_density(color, method="conditioned", bandwidth=40)
    np.testing.assert_allclose(
        conditioned.pdf(rays), stats.vonmises_fisher(direction, kappa).pdf(rays), atol=1e-3
    )
    hue = compute.hue_density(color, method="kernel", concentration=30)
    np.testing.assert_allclose(
        hue.probability,
        np.diff(stats.vonmises(30, naive.hues(color[0])).cdf(hue.edges)),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("kernel", "profile"),
    [("watson", lambda c: np.exp(9 * c**2)), ("cosine", lambda c: np.maximum(c, 0) ** 9)],
)
def test_the_other_kernels_have_their_shapes(kernel, profile):
    rays = sphere(20_000)
    density = compute.chromaticity_density(
        [[0, 0, 9]], method="kernel", kernel=kernel, concentration=9
    ).pdf(rays)
    np.testing.assert_allclose(
        density, profile(rays[:, 2]) / (4 * np.pi * profile(rays[:, 2]).mean()), atol=2e-3
    )


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_grey_prefers_no_hue(options):
    greys = np.repeat(np.arange(256)[:, None], 3, axis=1)
    np.testing.assert_allclose(
        compute.hue_density(greys, bins=12, **options).probability, 1 / 12, atol=1e-3
    )


def test_a_mixture_recovers_the_gaussians_that_made_the_colours():
    rng = np.random.default_rng(0)
    centers = np.array([[150.0, 90, 40]] * 3 + [[80.0, 90, 170]])
    density = compute.hue_density(
        rng.normal(np.repeat(centers, 3000, axis=0), 12), components=2, bandwidth=2
    )
    assert (
        abs(density.probability - compute.hue_density(centers, bandwidth=12).probability).sum()
        < 0.04
    )


def test_the_bandwidth_survives_duplicates_and_follows_the_gain():
    usual = compute.settings(compute.hue_density, TISSUE)["bandwidth"]
    repeated = compute.settings(compute.hue_density, np.kron(TISSUE, np.ones((4, 4, 1))))[
        "bandwidth"
    ]
    assert 1 < usual < 8
    assert 0.7 < repeated / usual < 1.5
    assert compute.settings(compute.hue_density, TISSUE * 257.0)["bandwidth"] == pytest.approx(
        257 * usual
    )


def test_missing_and_lazy_colours():
    image = TISSUE.astype(float)
    image[:9, :, 1] = np.nan
    expected = compute.hue_density(TISSUE[9:], bandwidth=5).probability
    np.testing.assert_allclose(
        compute.hue_density(da.from_array(image, 20), bandwidth=5).probability, expected, atol=1e-9
    )
    with pytest.raises(ValueError, match="3 channels"):
        compute.hue_density(np.eye(5))


def test_a_sector_selects_its_hues_across_red_and_never_grey():
    labels = compute.select(COLORS, [(6.0, 0.5), (3.0, 4.5)], space="hue", min_chroma=0)
    hues = naive.hues(COLORS)
    gray = np.ptp(COLORS, axis=1) == 0
    in_first = (hues >= 6) | (hues <= 0.5)
    in_second = (hues >= 3) & (hues <= 4.5)
    np.testing.assert_array_equal(labels, np.select([gray, in_first, in_second], [0, 1, 2]))


def test_a_polygon_selects_the_pairs_inside_it():
    rng = np.random.default_rng(0)
    pairs = rng.random((500, 2))
    polygon = rng.random((7, 2))
    labels = compute.select(pairs, [polygon], space="joint", channel_axis=1)
    np.testing.assert_array_equal(labels, measure.points_in_poly(pairs, polygon))


def test_the_map_s_peak_selects_the_colour_that_made_it():
    colors = np.array([[200, 90, 40]] * 3 + [[20, 90, 200]])
    heights = compute.chromaticity_density(colors, bandwidth=8).map(100)
    peak = (np.array(np.unravel_index(np.nanargmax(heights), heights.shape)) / 50 - 0.99) * (
        2 / 3
    ) ** 0.5
    square = peak + 0.03 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    assert compute.select(colors, [square], space="chromaticity").tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("field", "stain"), [((240, 236, 232), (170, 150, 135)), ((12, 12, 12), (170, 110, 40))]
)
@pytest.mark.parametrize("gain", [1, 257])
def test_a_sector_selects_the_stain_and_not_the_field_of_its_hue(field, stain, gain):
    stained = np.indices((120, 120))[1] < 40
    image = np.random.default_rng(0).normal(np.where(stained[..., None], stain, field), 1)
    selected = compute.select(image * gain, [(0, 1.2)], space="hue") > 0
    assert np.mean(selected[stained]) > 0.99
    assert np.mean(selected[~stained]) < 0.02
