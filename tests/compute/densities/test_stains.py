import numpy as np
import pytest
from skimage import color, data

from napari_kde import compute

VECTORS = color.rgb_from_hed / np.linalg.norm(color.rgb_from_hed, axis=1, keepdims=True)
LAMP = np.array([3900, 3600, 2900])
Y, X = np.indices((160, 200))
TISSUE = np.hypot(Y - 80, X - 80) < 60


def slide(second_stain, noise=15):
    """A disc of tissue under a yellow lamp, and the amounts of its two stains."""
    rng = np.random.default_rng(0)
    amounts = np.dstack([rng.uniform(0.03, 0.3, TISSUE.shape), 0.7 * (X < 70)]) * TISSUE[..., None]
    return rng.normal(LAMP * 10 ** -(amounts @ VECTORS[[0, second_stain]]), noise), amounts


@pytest.mark.parametrize(("second_stain", "name"), [(1, "H&E"), (2, "H-DAB")])
def test_the_stains_and_the_lamp_are_found_and_the_amounts_recovered(second_stain, name):
    rgb, amounts = slide(second_stain)
    chosen = compute.settings(compute.separate_stains, rgb)
    assert chosen == {"stains": name, "white": pytest.approx(LAMP, rel=0.002), "shading": (0, 0, 0)}
    assert abs(compute.separate_stains(rgb.astype("u2")) - amounts).mean() < 0.005


def test_three_vectors_unmix_as_in_scikit_image():
    rgb = data.immunohistochemistry()[::4, ::4].clip(1)
    ours = compute.separate_stains(rgb, stains=VECTORS, white=255)
    theirs = 6 * color.separate_stains(rgb, np.linalg.inv(VECTORS))  # its unit is 10⁻⁶
    np.testing.assert_allclose(ours.clip(0), theirs, atol=1e-5)


def test_channels_may_lie_between_other_axes():
    rgb, _ = slide(2)
    stack = np.stack([np.moveaxis(rgb, -1, 0)] * 2)
    options = {"stains": "H-DAB", "white": LAMP}
    result = compute.separate_stains(stack, channel_axis=1, stack_axes=[0], **options)
    np.testing.assert_allclose(
        np.moveaxis(result[1], 0, -1), compute.separate_stains(rgb, **options)
    )


def test_black_has_a_finite_density_and_a_missing_pixel_none():
    rgb = np.array([[[0, 0, 0], [9, np.nan, 9], [np.inf, 9, 9], [9, 9, -np.inf], [9, 9, 9]]])
    result = compute.separate_stains(rgb, stains="H&E", white=9)
    assert np.isfinite(result).all(axis=-1).tolist() == [[True, False, False, False, True]]


def test_tissue_that_fills_the_field_is_not_taken_for_glass():
    rgb = np.random.default_rng(0).normal(240 * 10 ** -(0.15 * VECTORS[1]), 1, (60, 60, 3))
    assert compute.tissue_mask(rgb).all()


@pytest.mark.parametrize("noise", [0, 15, 80])
def test_the_mask_keeps_the_tissue_s_outline(noise):
    rgb, _ = slide(2, noise)
    rgb[:, 180:] = 0
    assert np.sum(compute.tissue_mask(rgb) != TISSUE) < 0.01 * TISSUE.sum()


def test_glass_in_shade_is_not_tissue():
    rgb, _ = slide(2)
    mask = compute.tissue_mask(rgb * (1 - 0.15 * (X / 200) ** 2)[..., None])
    assert mask[~TISSUE].mean() < 0.02
    assert mask[TISSUE].mean() > 0.95


@pytest.mark.parametrize("axis", [(80, 100), (40, 170)], ids=["centred", "off centre"])
def test_vignetting_hides_no_pale_tissue_and_adds_no_stain(axis):
    amounts = 0.04 * TISSUE[..., None] * (1, 0)
    radius = np.hypot(Y - axis[0], X - axis[1])
    light = np.cos(np.arctan(radius / 350)) ** 4
    even = np.random.default_rng(0).normal(LAMP * 10 ** -(amounts @ VECTORS[[0, 2]]), 10)
    rgb = even * light[..., None]
    outline = abs(np.hypot(Y - 80, X - 80) - 60) < 3
    assert (compute.tissue_mask(rgb) == TISSUE)[~outline].mean() > 0.999
    assert abs(compute.separate_stains(rgb, stains="H-DAB") - amounts).mean() < 0.005


@pytest.mark.parametrize("falloff", [0, 0.1])
def test_vignetting_is_found_in_a_section_that_fills_the_field(falloff):
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0.05, 0.6, (40, 50, 2)).repeat(4, axis=0).repeat(4, axis=1)
    squared_radius = ((Y - 79.5) ** 2 + (X - 99.5) ** 2) / 100**2
    amounts[..., 0] += 0.2 * squared_radius  # more nuclei towards the edge, which is no shade
    vectors = VECTORS[:2] + np.array([[0, 0.05, 0], [0.08, 0, 0.05]])  # not the built-in ones
    rgb = rng.normal(LAMP * 10 ** -(amounts @ vectors + falloff * squared_radius[..., None]), 10)
    shading = compute.settings(compute.separate_stains, rgb)["shading"]
    assert shading == pytest.approx((0, 0, falloff), abs=0.005)


def test_a_given_white_serves_the_whole_image():
    rgb = LAMP * (1 - 0.2 * X / 200)[..., None]
    densities = compute.separate_stains(rgb, stains=np.eye(3), white=LAMP)
    np.testing.assert_allclose(densities, -np.log10(rgb / LAMP), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stains": "HE"}, "one of 'H&E'"),
        ({"stains": (0.6, 0.7, 0.3)}, "one to three vectors"),
        ({"stains": [(1, 0, 0), (0, 0, 0)]}, "one to three vectors"),
        ({"stains": [(1, 1, 0), (2, 2, 0)]}, "too much alike"),
        ({"white": (1, 2)}, "has 2 values"),
        ({"shading": (0, 0), "white": 1, "stains": "H&E"}, "three numbers"),
        ({"mask": np.zeros((8, 8))}, "No bare glass"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compute.separate_stains(np.ones((8, 8, 3)), **options)
