"""The sensor's hot and dead pixels, which would hold a faint specimen in place."""

from dataclasses import dataclass

import numpy as np

from ...filters.denoising.defects import replace_hot_pixels

# The median absolute difference of two values with unit Gaussian noise.
_MEDIAN_DIFFERENCE = 0.954


@dataclass(frozen=True, eq=False)
class HotPixels:
    """Their indices along z, y and x."""

    indices: tuple[np.ndarray, ...]

    @classmethod
    def shared_by(cls, first: np.ndarray, middle: np.ndarray, last: np.ndarray) -> "HotPixels":
        """Those that are in at least two of three frames."""
        median = np.clip(middle, np.minimum(first, last), np.maximum(first, last))
        differences = np.abs(np.diff(median[:, ::7]))
        differences = differences[np.isfinite(differences)]
        noise = np.median(differences) / _MEDIAN_DIFFERENCE if differences.size else 0
        before = np.divide(median, noise, out=np.zeros_like(median), where=noise > 0)
        after = before.copy()
        replace_hot_pixels(after)
        return cls(np.nonzero(np.abs(after - before) > 0))

    def replace_in(self, frame: np.ndarray) -> None:
        """Give each the mean of its four nearest neighbours."""
        z, y, x = self.indices
        _, height, width = frame.shape
        rows = _reflected(np.array([y - 1, y + 1, y, y]), height)
        columns = _reflected(np.array([x, x, x - 1, x + 1]), width)
        frame[z, y, x] = frame[z, rows, columns].mean(axis=0)


def _reflected(indices: np.ndarray, length: int) -> np.ndarray:
    """With those beyond either end mirrored back in."""
    return length - 1 - np.abs(length - 1 - np.abs(indices))
