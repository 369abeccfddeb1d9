"""The measure that a deformation maximises: mostly local information, and some global."""

import numpy as np

from .global_information import GlobalInformation
from .local_information import LocalInformation

# By dimension. A volume's windows have neighbours enough without the global term.
_GLOBAL_WEIGHT = {2: 0.5, 3: 0.0}


class Similarity:
    """The similarity between `fixed` and arrays like `moving`, over the `valid` pixels.

    Values are from −0.5 to 0.5. Locally, the moving value is regressed on the fixed value and its
    square. If the images are a `close` match, it is also regressed on the mean moving value at that
    fixed value over the whole overlap. Otherwise a further regressor would mostly fit noise.
    """

    def __init__(
        self, fixed: np.ndarray, moving: np.ndarray, valid: np.ndarray, close: bool = True
    ) -> None:
        self._weight = _GLOBAL_WEIGHT[2 if len(fixed) == 1 else 3]
        self._global = GlobalInformation(fixed, moving, valid, self._weight)
        features = [fixed, 2 * fixed**2]
        if close:
            features.append(self._global.conditional_mean(fixed))
        self.local = LocalInformation(features, valid)

    def __call__(self, moving: np.ndarray) -> tuple[float, np.ndarray]:
        """The value in nats, and its derivative by each pixel."""
        derivative = np.empty_like(moving)
        value = self.local(moving, derivative)
        if self._weight:
            value += self._global(moving, derivative)
        return value, derivative


def information_ratio(fixed: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """The local information of `fixed` and `a`, over that of `fixed` and `b`.

    The three are on one lattice, from 0 to 1, and are compared where all are known.
    """
    even = tuple(slice(0, max(length // 2 * 2, 1)) for length in fixed.shape)
    values = np.array([fixed[even], a[even], b[even]]) - np.float32(0.5)
    valid = ~np.isnan(values.sum(axis=0))
    np.copyto(values, 0, where=~valid)
    local = LocalInformation([values[0], 2 * values[0] ** 2], valid)
    return local(values[1]) / (local(values[2]) + 1e-9)
