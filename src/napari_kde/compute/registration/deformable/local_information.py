"""The mutual information of two images in small windows, with its derivative by each pixel.

In each window the moving values are regressed on a few functions of the fixed ones. If that
explains a fraction r² of their variance, the window holds −½ log(1 − r²) nats for each pixel. So
the relation between the two contrasts may change from place to place, as it does with shading.

A window is a block of two pixels a side, together with its neighbours at a lower weight. Kernels
take contiguous float32 arrays whose last three axes are z, y and x, of even length unless z is 1.
"""

from collections.abc import Sequence

import numpy as np

from ...engine.jit import inline, kernel

# Added to each variance, so that flat windows count for nothing; by dimension.
_MIN_VARIANCE = {2: 1e-4, 3: 5e-7}
# No window is taken to be explained better than this, so that none outweighs the rest.
_MAX_EXPLAINED = np.float32(0.99)
# The weight of each neighbouring block along an axis, by dimension. Either way, a window has the
# weight of about 28 pixels.
_NEIGHBOR_WEIGHT = {2: 0.25, 3: 0.1}


class LocalInformation:
    """The information between `features` of the fixed image and a moving one, where `valid`.

    Values are from −0.5 to 0.5. A constant is regressed on as well.
    """

    def __init__(self, features: Sequence[np.ndarray], valid: np.ndarray) -> None:
        functions = [np.ones(valid.shape, np.float32), *features]
        self._side = np.float32(_NEIGHBOR_WEIGHT[2 if len(valid) == 1 else 3])
        self._min_variance = np.float32(_MIN_VARIANCE[2 if len(valid) == 1 else 3])
        self._regressors = np.where(valid, np.array(functions), np.float32(0))
        gram = np.array([self._window_sums(each)[:-1] for each in functions])
        self.counts = gram[0, 0].copy()  # the valid pixels that each window stands for
        self._whitening = _whitening(gram.reshape(*gram.shape[:2], -1), self._min_variance)
        # Of each window at the last call: the fraction explained, and the squared deviations' sum.
        self.explained = np.zeros_like(self.counts)
        self.variation = np.zeros_like(self.counts)

    def __call__(self, moving: np.ndarray, derivative: np.ndarray | None = None) -> float:
        """The information of all pixels, in nats. Any `derivative` by each pixel is filled in."""
        sums = self._window_sums(moving)
        _regress(
            sums.reshape(len(sums), -1),
            self._whitening,
            self.counts.ravel(),
            self.explained.ravel(),
            self.variation.ravel(),
            self._min_variance,
        )
        if derivative is not None:
            _spread(self._regressors, moving, _smooth(sums, self._side), derivative)
        logs = np.log(1 - _MAX_EXPLAINED * self.explained)
        return -0.5 * float((self.counts * logs).sum(dtype=float))

    @property
    def explained_overall(self) -> float:
        """The fraction of all windows' variance that was explained at the last call."""
        return float(np.vdot(self.explained, self.variation) / (self.variation.sum() + 1e-20))

    def _window_sums(self, values: np.ndarray) -> np.ndarray:
        """In each window, the sums of the values times each regressor, then of their squares."""
        return _smooth(_block_sums(self._regressors, values), self._side)


def _whitening(gram: np.ndarray, min_variance: np.float32) -> np.ndarray:
    """For each window, the lower triangular matrix that makes the regressors orthonormal.

    This is the Gram-Schmidt process, on all windows at once. They are along the last axis.
    """
    ridge = min_variance * gram[0, 0] + np.float32(1e-9)
    whitening = np.zeros_like(gram)
    for k, row in enumerate(whitening):
        row[k] = 1
        norm = gram[k, k].copy()
        for j in range(k):
            projection = (whitening[j, : j + 1] * gram[k, : j + 1]).sum(axis=0)
            row[: j + 1] -= projection * whitening[j, : j + 1]
            norm -= projection**2
        row /= np.sqrt(np.maximum(norm, 0) + (ridge if k else np.float32(1e-9)))
    return whitening


@kernel
def _block_sums(regressors: np.ndarray, values: np.ndarray) -> np.ndarray:
    count, depth, height, width = regressors.shape
    sums = np.empty((count + 1, (depth + 1) // 2, height // 2, width // 2), np.float32)
    columns = np.empty((count + 1, width), np.float32)
    for i, j in np.ndindex(sums.shape[1:3]):
        columns[:] = 0
        for z in range(2 * i, min(2 * i + 2, depth)):
            for y in range(2 * j, 2 * j + 2):
                for k in range(count):
                    for x in range(width):
                        columns[k, x] += regressors[k, z, y, x] * values[z, y, x]
                for x in range(width):
                    columns[count, x] += regressors[0, z, y, x] * values[z, y, x] * values[z, y, x]
        for k in range(count + 1):
            for x in range(width // 2):
                sums[k, i, j, x] = columns[k, 2 * x] + columns[k, 2 * x + 1]
    return sums


@kernel
def _spread(
    regressors: np.ndarray, values: np.ndarray, by_sums: np.ndarray, by_values: np.ndarray
) -> None:
    """From the derivatives by the results of `_block_sums`, those by its values."""
    count, depth, _, width = regressors.shape
    columns = np.empty((count + 1, width), np.float32)
    for i, j in np.ndindex(by_sums.shape[1:3]):
        for k in range(count + 1):
            for x in range(width // 2):
                columns[k, 2 * x] = columns[k, 2 * x + 1] = by_sums[k, i, j, x]
        for z in range(2 * i, min(2 * i + 2, depth)):
            for y in range(2 * j, 2 * j + 2):
                out = by_values[z, y]
                for x in range(width):
                    twice = values[z, y, x] + values[z, y, x]
                    out[x] = columns[count, x] * regressors[0, z, y, x] * twice
                for k in range(count):
                    for x in range(width):
                        out[x] += columns[k, x] * regressors[k, z, y, x]


@inline
def _three_taps(
    out: np.ndarray, before: np.ndarray, here: np.ndarray, after: np.ndarray, side: np.float32
) -> None:
    for x in range(len(out)):
        out[x] = (np.float32(1) - side - side) * here[x] + side * (before[x] + after[x])


@kernel
def _smooth(sums: np.ndarray, side: np.float32) -> np.ndarray:
    """Three taps along each axis, the outer of weight `side`. It is its own adjoint."""
    count, depth, height, width = sums.shape
    out = np.empty_like(sums)
    plane = np.empty((height, width), np.float32)
    row = np.empty(width + 2, np.float32)
    for k, z in np.ndindex(count, depth):
        front = sums[k, max(z - 1, 0)].ravel()
        back = sums[k, min(z + 1, depth - 1)].ravel()
        _three_taps(plane.ravel(), front, sums[k, z].ravel(), back, side)
        for y in range(height):
            _three_taps(
                row[1:-1], plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)], side
            )
            row[0] = row[1]
            row[-1] = row[-2]
            _three_taps(out[k, z, y], row[:-2], row[1:-1], row[2:], side)
    return out


@kernel
def _regress(
    sums: np.ndarray,
    whitening: np.ndarray,
    counts: np.ndarray,
    explained: np.ndarray,
    variation: np.ndarray,
    min_variance: np.float32,
) -> None:
    """Fill in `explained` and `variation`, and replace `sums` by the information's derivatives.

    Windows are along the last axis of every array.
    """
    count = len(whitening)
    windows = len(counts)
    projections = np.zeros((count, windows), np.float32)
    for k in range(count):
        for j in range(k + 1):
            for x in range(windows):
                projections[k, x] += whitening[k, j, x] * sums[j, x]
    explained[:] = 0
    for k in range(1, count):
        for x in range(windows):
            explained[x] += projections[k, x] * projections[k, x]

    weights = np.empty(windows, np.float32)
    for x in range(windows):
        deviations = max(sums[count, x] - projections[0, x] * projections[0, x], np.float32(0))
        variation[x] = deviations + min_variance * counts[x] + np.float32(1e-9)
        explained[x] = min(explained[x] / variation[x], np.float32(1))
    for x in range(windows):
        residual = variation[x] * (np.float32(1) - _MAX_EXPLAINED * explained[x])
        weights[x] = _MAX_EXPLAINED * counts[x] / residual
        projections[0, x] *= explained[x]
        sums[count, x] = np.float32(-0.5) * weights[x] * explained[x]
    for j in range(count):
        sums[j] = 0
        for k in range(j, count):
            for x in range(windows):
                sums[j, x] += weights[x] * whitening[k, j, x] * projections[k, x]
