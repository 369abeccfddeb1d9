"""One way to read a series: in which view, without which pattern, and how well that works."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import matrices
from ..warp_kernels import Source
from .frames import View
from .lone_object import Ceiling
from .matching import Lattice
from .motion import Motion
from .pattern import Pattern
from .tracking import Position

# In pixels: a standard error that is of no use.
_USELESS = 1.3
# Two readings agree if they differ by no more than so many pixels and standard errors.
_SAME = 0.5
_STANDARD_ERRORS = 4.0


@dataclass(frozen=True, eq=False)
class Reading:
    """A way to read a series, and the positions that it gives the key frames."""

    lattice: Lattice
    pattern: Pattern | None = None
    ceiling: Ceiling | None = None
    positions: Sequence[Position] = ()
    motion: Motion | None = None  # that of the specimen, if one shift a frame is all there is to it

    @property
    def view(self) -> View:
        return self.lattice.view

    def for_sampling(self, detail: np.ndarray) -> Source:
        return self.view.for_sampling(self.pattern.removed_from(detail) if self.pattern else detail)

    def prepared(self, frame: np.ndarray) -> Source:
        """A frame as the tracker takes it."""
        if self.ceiling:
            frame = self.ceiling.applied(frame)
        return self.for_sampling(self.view.detail(frame))

    @functools.cached_property
    def matched(self) -> dict[int, np.ndarray]:
        """The world matrix of each reliable key frame."""
        return {k: each.matrix for k, each in enumerate(self.positions) if not each.reason}

    @property
    def follows(self) -> bool:
        """Whether most key frames are reliable."""
        return len(self.matched) >= max(len(self.positions) // 2 + 1, 2)

    @property
    def uncertainty(self) -> float:
        """The typical standard error in the world. Each frame that is not reliable adds to it."""
        if not self.follows:
            return math.inf
        median = np.median([self.positions[k].uncertainty for k in self.matched])
        return float(median * (len(self.positions) / len(self.matched)) ** 4)

    @property
    def correlation(self) -> float:
        return float(np.median([each.correlation for each in self.positions]))

    @property
    def hides_specimen(self) -> bool:
        """Whether too little is left without the pattern. Its estimate's noise could be matched."""
        is_useless = self.uncertainty > _USELESS * self.view.finest_pixel_size
        return self.pattern is not None and is_useless

    def shifts_in(self, view: View) -> np.ndarray:
        """Of the field's middle in each key frame, in the pixels of any view."""
        middle = (view.shape[None] - 1) / 2
        to_first = view.from_world @ [each.matrix for each in self.positions] @ view.to_world
        return matrices.map_points(to_first, middle)[:, 0] - middle

    def contradicts(self, other: "Reading") -> bool:
        """Whether the two differ by more than their errors explain."""
        errors = _STANDARD_ERRORS * max(self.uncertainty, other.uncertainty)
        tolerance = _SAME * self.view.finest_pixel_size + errors
        return self.distance(other) * self.view.pixel_size > tolerance

    def distance(self, other: "Reading") -> float:
        """By how many pixels at most the two differ on the motion between two key frames."""
        shared = self.matched.keys() & other.matched.keys()
        if len(shared) < 2:
            return math.inf
        view = self.view
        corners = matrices.box_corners(view.shape / 4, view.shape * 3 / 4)
        differences = [self.matched[k] - other.matched[k] for k in shared]
        moves = matrices.map_points(view.from_world @ differences @ view.to_world, corners)
        return float(np.ptp(moves, axis=0).max())
