"""Channels that show the same detail are denoised together, as their principal components.

That puts most of the structure of a colour image in one component. Channels that show different
things, such as two dyes, are kept apart, so that nothing of one can appear in the other.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from ...common.separable import box_taps, smoothed

# Channels are related if their detail, apart from its noise, has at least this correlation.
_MIN_CORRELATION = 0.35
# Detail is the difference between these two means.
_FINE = box_taps((0, 1, 1))
_COARSE = box_taps((0, 6, 6))
_DETAIL_NOISE = 1 / 3**2 - 1 / 13**2  # the variance that it has from white noise
# A component is taken to have at least this fraction of a channel's noise variance.
_MIN_NOISE = 0.02


@dataclass(frozen=True, eq=False)
class Components:
    """The principal components of some related channels."""

    channels: np.ndarray  # their indices
    axes: np.ndarray  # (component, channel), orthonormal. The first has the most detail.
    sigmas: np.ndarray  # of each component's noise

    def forward(self, values: np.ndarray) -> np.ndarray:
        """From all channels, the components in units of their noise."""
        return _mixed(self.axes / self.sigmas[:, None], values[self.channels])

    def inverse(self, components: np.ndarray) -> np.ndarray:
        """From the components, their own channels."""
        return _mixed(self.axes.T * self.sigmas, components)


def related_channels(values: np.ndarray, noise_covariance: np.ndarray) -> list[Components]:
    """The sets of related channels in a tile that is (channel, z, y, x).

    Each channel has noise of variance 1. `noise_covariance` is what the filter is to assume.
    """
    covariance = np.ones((1, 1))
    labels = np.zeros(1, int)
    if len(values) > 1:
        detail = smoothed(values, _FINE) - smoothed(values, _COARSE)
        detail = detail[..., ::2, ::2].reshape(len(values), -1).astype(float)
        covariance = np.einsum("ap,bp->ab", detail, detail) / detail.shape[1]
        norms = np.sqrt(np.maximum(covariance.diagonal() - _DETAIL_NOISE, _DETAIL_NOISE / 10))
        related = np.abs(covariance) > _MIN_CORRELATION * np.outer(norms, norms)
        _, labels = scipy.sparse.csgraph.connected_components(related)
    sets = []
    for label in np.unique(labels):
        channels = np.flatnonzero(labels == label)
        own = np.ix_(channels, channels)
        axes = np.linalg.eigh(covariance[own]).eigenvectors.T[::-1]
        variances = np.diag(axes @ noise_covariance[own] @ axes.T)
        floor = _MIN_NOISE * variances.mean()
        sets.append(Components(channels, axes, np.sqrt(np.maximum(variances, floor))))
    return sets


def _mixed(matrix: np.ndarray, channels: np.ndarray) -> np.ndarray:
    return np.einsum("ab,b...->a...", matrix.astype(np.float32), channels)
