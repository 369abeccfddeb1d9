"""Grouping separate regions by their modes: mean shift once more, without space."""

import numpy as np
from scipy.spatial import KDTree, distance

from .region_graph import connected_components

# The density is that of this many regions, spread through the order of size.
_SEEDS = 800
# The kernel's width, as a share of the modes' spread. It is at least one range bandwidth.
_WIDTH = 0.08
_STEPS = 40


def cluster_modes(modes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each region's class, from 0 and largest first. Modes are (region, channel), in bandwidths."""
    if not len(modes):
        return np.empty(0, np.int32)
    chosen = np.argsort(-sizes, kind="stable")[:: -(-len(sizes) // _SEEDS)]
    modes = modes / np.maximum(1, _WIDTH * np.ptp(modes[chosen], axis=0))
    # By the root of size, so that a vast background does not draw in the objects on it.
    seeds, weights = modes[chosen], np.sqrt(np.minimum(sizes[chosen], np.quantile(sizes, 0.9)))
    points = seeds
    for _ in range(_STEPS):
        pull = weights * np.exp(-distance.cdist(points, seeds, "sqeuclidean") / 2)
        points = pull @ seeds / pull.sum(axis=1, keepdims=True)
    together = KDTree(points).query_pairs(0.5, output_type="ndarray").astype(np.int32)
    classes = connected_components(len(seeds), together)[KDTree(seeds).query(modes)[1]]
    rank = np.argsort(np.argsort(-np.bincount(classes, sizes), kind="stable"))
    return rank[classes].astype(np.int32)
