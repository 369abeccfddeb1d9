"""Grouping separate regions by their modes: mean shift once more, without space."""

import math

import numpy as np
from scipy.spatial import KDTree, distance

from ..common.components import connected_components

# The density is that of at most this many regions, spread evenly through the order of size.
_MAX_SEEDS = 800
# The kernel's width, as a fraction of the range of the modes. It is at least one range bandwidth.
_KERNEL_WIDTH = 0.08
_ITERATIONS = 40
# Seeds that end within this many kernel widths of each other are one class.
_SAME_MODE = 0.5


def cluster_modes(modes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each region's class, from 0 and largest first. Modes are (region, channel), in bandwidths."""
    if not len(modes):
        return np.empty(0, np.int32)
    chosen = np.argsort(-sizes, kind="stable")[:: math.ceil(len(sizes) / _MAX_SEEDS)]
    modes = modes / np.maximum(1, _KERNEL_WIDTH * np.ptp(modes[chosen], axis=0))
    seeds = modes[chosen]
    # By the root of a capped size, so that a vast background does not draw in the objects on it.
    seed_weights = np.sqrt(np.minimum(sizes[chosen], np.quantile(sizes, 0.9)))
    points = seeds
    for _ in range(_ITERATIONS):
        weights = seed_weights * np.exp(-distance.cdist(points, seeds, "sqeuclidean") / 2)
        points = weights @ seeds / weights.sum(axis=1, keepdims=True)
    pairs = KDTree(points).query_pairs(_SAME_MODE, output_type="ndarray").astype(np.int32)
    _, nearest_seed = KDTree(seeds).query(modes)
    classes = connected_components(len(seeds), pairs)[nearest_seed]
    rank = np.argsort(np.argsort(-np.bincount(classes, sizes), kind="stable"))
    return rank[classes].astype(np.int32)
