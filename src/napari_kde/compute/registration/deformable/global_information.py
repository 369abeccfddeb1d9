"""The pointwise mutual information of two images, from their joint density over the whole overlap.

Small windows cannot tell one tissue from another that has the same edges. This can.
"""

import numpy as np
from scipy import ndimage

from ...engine.jit import kernel

# The joint density has this many bins along each axis, and is smoothed by a Gaussian of this many.
_BINS = 96
_BANDWIDTH = 3.0
# The conditional mean is looked up in this many.
_FINE_BINS = 1024
# The density is estimated from about this many pixels.
_SAMPLES = 50_000
# This fraction of it is replaced by the product of its marginals, to bound the cost of outliers.
_INDEPENDENT = 0.05


class GlobalInformation:
    """The information between `fixed` and arrays like `moving`, over the `valid` pixels.

    Values are from −0.5 to 0.5. The density is that of the arrays given here, and stays as it is.
    The information is multiplied by `weight`.
    """

    def __init__(
        self, fixed: np.ndarray, moving: np.ndarray, valid: np.ndarray, weight: float
    ) -> None:
        self._rows = np.where(valid, _to_bins(fixed), np.uint16(_BINS))
        stride = fixed.size // (2 * _SAMPLES) * 2 + 1  # odd, so that it visits every column
        cells = self._rows.ravel()[::stride].astype(int) * _BINS + _to_bins(
            moving.ravel()[::stride]
        )
        counts = np.bincount(cells, minlength=(_BINS + 1) * _BINS).reshape(-1, _BINS)[:-1]
        joint = ndimage.gaussian_filter(counts + 1e-6, _BANDWIDTH)
        conditional = joint / joint.sum(axis=1, keepdims=True)
        ratio = conditional / (joint.sum(axis=0) / joint.sum())
        # The last row, of zeros, is for pixels that are not valid.
        self._table = np.zeros((_BINS + 1, _BINS), np.float32)
        self._table[:-1] = weight * np.log((1 - _INDEPENDENT) * ratio + _INDEPENDENT)
        self._means = conditional @ np.linspace(-0.5, 0.5, _BINS)

    def conditional_mean(self, fixed: np.ndarray) -> np.ndarray:
        """The mean moving value at each of these fixed values."""
        means = np.interp(np.linspace(0, _BINS - 1, _FINE_BINS), np.arange(_BINS), self._means)
        return means.astype(np.float32).take(_to_bins(fixed, _FINE_BINS))

    def __call__(self, moving: np.ndarray, derivative: np.ndarray) -> float:
        """The weighted information of all pixels. Its derivative is added to `derivative`."""
        return _look_up(self._table, self._rows.ravel(), moving.ravel(), derivative.ravel())


def _to_bins(values: np.ndarray, bins: int = _BINS) -> np.ndarray:
    return (values * np.float32(bins - 1) + np.float32(bins / 2)).astype(np.uint16)


@kernel
def _look_up(
    table: np.ndarray, rows: np.ndarray, values: np.ndarray, derivative: np.ndarray
) -> float:
    """The sum of the table at each row and value, interpolated along the row."""
    last = np.float32(table.shape[1] - 1.001)
    total = 0.0
    for i in range(len(values)):
        position = (values[i] + np.float32(0.5)) * last
        column = np.uint32(np.int32(position))
        left = table[rows[i], column]
        slope = table[rows[i], column + np.uint32(1)] - left
        total += left + slope * (position - np.float32(column))
        derivative[i] += slope * last
    return total
