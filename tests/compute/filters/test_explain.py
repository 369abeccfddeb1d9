import numpy as np
import pytest

import scenes
from napari_kde import compute

IMAGE = scenes.noisy_photograph((50, 60))
NAMES = ["box", "binomial", "conditional_mean", "bilateral", "neighborhood"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("position", [(20, 31), (0, 59)])
def test_the_weights_that_are_shown_give_the_result(name, position):
    result = compute.explain(getattr(compute, name), IMAGE, position=position)
    expected = getattr(compute, name)(IMAGE)[position]
    assert (np.sum(result.weights * result.window), result.after) == pytest.approx(
        (expected,) * 2, abs=0.01
    )
    assert result.before == result.window[result.centre] == IMAGE[position]


def test_convolve_s_weights_are_shown_as_they_are_applied():
    result = compute.explain(compute.convolve, IMAGE, [[1, 2, 7]], position=(9, 9))
    assert np.sum(result.weights * result.window) == pytest.approx(result.after)


@pytest.mark.parametrize(
    ("function", "option"),
    [(compute.bilateral, "sigma_range"), (compute.mean_shift, "range_bandwidth")],
)
def test_at_an_edge_the_weights_stop_and_the_density_has_two_modes(function, option):
    step = np.random.default_rng(0).normal(0, 3, (40, 40)) + 100 * (np.arange(40) >= 20)
    result = compute.explain(function, step, position=(20, 19), **{option: 12})
    assert result.weights[result.window > 50].sum() < 1e-3
    np.testing.assert_allclose(result.modes, [0, 100], atol=4)


@pytest.mark.parametrize(
    ("function", "options"), [(compute.mean_shift, {}), (compute.neighborhood, {"iterations": 3})]
)
def test_a_part_equals_that_part_of_the_whole(function, options):
    stack = np.stack([IMAGE, IMAGE[::-1]])
    part = compute.filter_part(
        function, stack, region=(1, slice(20, 30), slice(-15, None)), stack_axes=[0], **options
    )
    np.testing.assert_array_equal(part, function(stack, stack_axes=[0], **options)[1:, 20:30, -15:])


def test_a_path_starts_at_its_pixel_and_leaves_the_edge():
    step = np.tile(100.0 * (np.arange(30) >= 15), (30, 1))
    (path,) = compute.mean_shift_paths(
        step, region=(10, 14), spatial_bandwidth=4, range_bandwidth=10
    )
    assert path[0].tolist() == [10, 14]
    assert np.all(np.diff(path[:, 1]) < 0)
    assert path[-1, 1] < 12


def test_too_many_paths_and_places_outside_are_refused():
    with pytest.raises(ValueError, match="limit for paths"):
        compute.mean_shift_paths(np.zeros((200, 200)), region=(slice(None), slice(None)))
    with pytest.raises(ValueError, match="axis of length 50"):
        compute.explain(compute.box, IMAGE, position=(50, 0))
