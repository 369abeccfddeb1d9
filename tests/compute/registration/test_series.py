import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import scenes
from napari_kde import compute


def drifting(shape, count=7):
    rng = np.random.default_rng(0)
    scene = 40 * (4 + scenes.texture(np.add(shape, 24)))
    path = np.vstack(
        [np.zeros(len(shape)), rng.normal(0.3, 1.2, (count - 1, len(shape))).cumsum(axis=0)]
    )
    inner = (slice(12, -12),) * len(shape)
    return np.array(
        [
            rng.poisson(ndimage.shift(scene, -step)[inner].clip(0) * 0.9**t)
            for t, step in enumerate(path)
        ]
    ), path


@pytest.mark.parametrize("reference", ["first", "previous", "mean"])
@pytest.mark.parametrize(("blank", "noise"), [(0, 0), (0, 5), (1, 5), (3, 0)])
def test_a_blank_frame_is_flagged_and_the_rest_are_right(reference, blank, noise):
    frames, path = drifting((110, 120))
    frames[blank] = np.random.default_rng(1).poisson(noise, frames[0].shape)
    registrations = compute.register_series(frames, reference=reference)
    assert [each.reliable for each in registrations] == [k != blank for k in range(len(frames))]
    errors = np.array([each.shift for each in registrations]) - (path - path[int(blank == 0)])
    assert abs(np.delete(errors, blank, axis=0)).max() < 0.15


def test_lazy_volumes():
    frames, path = drifting((24, 50, 50), 3)
    registrations = compute.register_series(da.from_array(frames, (1, 12, 50, 50)), model="rigid")
    np.testing.assert_allclose([each.shift for each in registrations], path, atol=0.2)
    assert max(each.angle for each in registrations) < 0.5


def test_every_other_frame_may_be_blank():
    frames, path = drifting((110, 120), 6)
    frames[::2] = 0
    registrations = compute.register_series(frames)
    assert [each.reliable for each in registrations] == [False, True] * 3
    np.testing.assert_allclose(
        [each.shift for each in registrations[1::2]], path[1::2] - path[1], atol=0.15
    )
