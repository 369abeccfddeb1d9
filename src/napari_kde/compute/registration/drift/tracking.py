"""Following a specimen from frame to frame, against a template that is kept up to date."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from ...engine.progress import Progress
from .. import matrices
from ..warp_kernels import Lines, Source
from .cells import cell_moments
from .frames import zero_filled
from .matching import Lattice, Match, Template

Reference: TypeAlias = Literal["auto", "first", "previous", "mean"]
Rescue: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray | None]
"""From a template's values and a frame's samples, the matrix between them by a slower method."""

# Until two frames match, each is tried on the earliest and on this many of the latest.
_RECENT_FRAMES = 3
# The template is stale once it has less than this fraction of the last frame's correlation,
_STALE = 0.9
# unless it has kept this fraction of it in enough of the cells where the last frame's is clear.
_LASTING = 0.95
_MIN_LASTING = 0.2
_CLEAR = 0.6
# A template of many frames changes little, so it is renewed only once they grow by this fraction,
# or by this many.
_RENEWAL = 0.25
_MAX_PENDING = 4
# The template is moved along once the specimen has drifted by this fraction of the field.
_MAX_LAG = 1 / 8
# So many frames are matched again, unless their standard error is below this many pixels.
_EARLY_FRAMES = 12
_PRECISE = 0.015
# Below about this correlation, noise in the Hessian adds more to the error than its formula gives.
_NOISY = 0.25
# In degrees: the further rotations that are tried on a frame which does not match.
_ANGLES = (-16, -12, -8, -4, 4, 8, 12, 16)

_BLANK = "The frame is blank: it has one value, or none."
_ALONE = "No other frame could be matched with this one."


@dataclass(frozen=True, eq=False)
class Position:
    """What became of one frame."""

    matrix: np.ndarray  # from its world to that of the first good frame
    correlation: float = 0.0
    uncertainty: float = math.inf  # in the world
    reason: str = ""  # empty if it is reliable


class Tracker:
    """Finds the `positions` of frames that it is given in order.

    With the reference "auto", the template is the mean of the frames so far, which has the least
    noise and holds on to whatever stays put in the specimen. Older frames are forgotten only as
    fast as a changing scene requires. With "mean" they are never forgotten.
    """

    def __init__(
        self, lattice: Lattice, reference: Reference = "auto", rescue: Rescue | None = None
    ) -> None:
        self.positions: list[Position] = []
        self._lattice = lattice
        self._reference = reference
        self._rescue = rescue
        self._unmatched: dict[int, Template] = {}
        self._template: Template | None = None
        self._counts = np.zeros(lattice.shape, np.float32)  # of the frames in the template
        self._last_samples = self._counts  # of the last good frame
        self._pending: list[np.ndarray] = []  # samples that are not yet in the template
        # The first frames and their matches, until they are revised or the template forgets them.
        self._early: list[tuple[Source, Match]] | None = [] if reference == "auto" else None
        # From the samples to the pixels of the first good frame, and of the last.
        self._to_first = self._to_last = lattice.to_pixels

    def run(self, frames: Iterable[Source], progress: Progress = None) -> list[Position]:
        """The position of each frame. One that is not reliable has that of the frame before."""
        for frame in frames:
            if progress:
                progress(0.0)
            self._add(frame)
        self._revise()
        return self.positions

    def again(self) -> "Tracker":
        """A tracker for a second pass, whose template stays as this one's is now."""
        second = Tracker(self._lattice, "first", self._rescue)
        second._template = self._template
        return second

    def _add(self, frame: Source) -> None:
        if self._template is None:
            match = self._find_first(frame)
        else:
            match = self._match(self._template, frame)
            if match.reason and self._reference == "auto":
                match = self._after_change(frame) or match
        if not match.reason:
            self._to_last = match.matrix
            self._learn(match)
        elif _is_blank(frame):
            match = replace(match, reason=_BLANK)
        self.positions.append(self._position(match))
        if self._early is not None:
            self._early.append((frame, match))
            if len(self._early) == _EARLY_FRAMES:
                self._revise()

    def _revise(self) -> None:
        """Match each of the first frames with all the others, since they had only a noisy template.

        The error of the very first would otherwise be in every result.
        """
        early = self._early or []
        self._early = None
        lattice = self._lattice
        good = {k: match for k, (_, match) in enumerate(early) if not match.reason}
        if len(good) < 3 or np.median([each.uncertainty for each in good.values()]) < _PRECISE:
            return
        samples = np.array([match.samples for match in good.values()])
        total = zero_filled(samples).sum(axis=0)
        counts = np.isfinite(samples).sum(axis=0, dtype=np.float32)
        start = lattice.to_pixels
        for k, (frame, before) in enumerate(early):
            if k in good:
                total -= zero_filled(before.samples)
                counts -= np.isfinite(before.samples)
            others = Template(lattice, _mean(total, counts))
            match = others.refine(frame, before.matrix) if k in good else others.match(frame, start)
            if match.reason and k not in good:
                self.positions[k] = replace(self.positions[k], matrix=self._world_matrix(start))
                continue
            match = before if match.reason else match
            start = match.matrix
            total += zero_filled(match.samples)
            counts += np.isfinite(match.samples)
            self.positions[k] = replace(
                self._position(match), matrix=self._world_matrix(start), reason=""
            )
        self._template = Template(lattice, _mean(total, counts))
        self._counts = counts
        self._pending = []
        self._to_last = start

    def _world_matrix(self, to_frame: np.ndarray) -> np.ndarray:
        view = self._lattice.view
        return view.to_world @ self._to_first @ np.linalg.inv(to_frame) @ view.from_world

    def _position(self, match: Match) -> Position:
        uncertainty = match.uncertainty * self._lattice.view.pixel_size
        if match.correlation > 0:
            uncertainty *= math.hypot(1, _NOISY / match.correlation)
        return Position(
            self._world_matrix(self._to_last), match.correlation, uncertainty, match.reason
        )

    def _match(self, template: Template, frame: Source) -> Match:
        """By correlation from the last position, and failing that by ever slower searches."""
        lattice = self._lattice
        match = template.match(frame, self._to_last)
        if match.reason and lattice.model != "translation":
            starts = [self._to_last @ _rotation(lattice, angle) for angle in _ANGLES]
            start = max(starts, key=lambda each: template.correlations(frame, each).max())
            rotated = template.match(frame, start)
            match = match if rotated.reason else rotated
        if match.reason and match.has_detail and self._rescue:
            step = self._rescue(template.values, lattice.sample(frame, self._to_last))
            if step is not None:
                matrix = self._to_last @ step
                match = template.match(frame, matrix)
                if match.reason:  # its contrast differs, so the template must not learn from it
                    match = Match(matrix, template.values, reason="")
        return match

    def _after_change(self, frame: Source) -> Match | None:
        """The match with the last good frame alone, which then replaces the template."""
        if self._counts.max() <= 1 and not self._pending:
            return None
        match = Template(self._lattice, self._last_samples).match(frame, self._to_last)
        if match.reason:
            return None
        self._start_from(self._last_samples)
        self._early = None
        return match

    def _find_first(self, frame: Source) -> Match:
        """The match with the first earlier frame that it fits, which becomes the template.

        Until two frames match, either may be the bad one, such as a dark frame of mere noise.
        """
        samples = self._lattice.sample(frame, self._to_last)
        match = Match(self._to_last, samples, reason=_ALONE)
        for index, earlier in self._unmatched.items():
            match = self._match(earlier, frame)
            if not match.reason:
                self._start_from(earlier.values)
                self.positions[index] = replace(self._position(match), matrix=np.eye(4))
                if self._early is not None:
                    first = replace(match, matrix=self._to_first, samples=earlier.values)
                    self._early[index] = (self._early[index][0], first)
                self._unmatched = {}
                return match
        if not _is_blank(frame):
            self._unmatched[len(self.positions)] = Template(self._lattice, samples)
        for index in list(self._unmatched)[1:-_RECENT_FRAMES]:
            del self._unmatched[index]
        return match

    def _start_from(self, samples: np.ndarray) -> None:
        self._template = Template(self._lattice, samples)
        self._counts = (~np.isnan(samples)).astype(np.float32)
        self._last_samples = samples
        self._pending = []

    def _learn(self, match: Match) -> None:
        """Take a good frame into the template."""
        if self._reference == "first" or self._template is None:
            return
        self._pending.append(match.samples)
        due = min(_RENEWAL * self._counts.max(), _MAX_PENDING)
        if len(self._pending) < due:
            self._last_samples = match.samples
            return
        if self._reference == "previous":
            self._counts[:] = 0
        elif self._reference == "auto" and self._is_stale(self._template, match.samples):
            self._counts /= 2 ** len(self._pending)
            self._early = None
        total = zero_filled(self._template.values) * self._counts
        for samples in self._pending:
            total += zero_filled(samples)
            self._counts += ~np.isnan(samples)
        total = _mean(total, self._counts)
        self._template = Template(self._lattice, total)
        self._last_samples = match.samples
        self._pending = []
        if self._reference != "mean":
            self._follow(total)

    def _is_stale(self, template: Template, samples: np.ndarray) -> bool:
        """Whether the last frame is much more like this one, and in most places."""
        images = np.stack([samples, template.values, self._last_samples])
        sums, _ = cell_moments(images, self._lattice.sides)
        whole = _correlations(sums.sum(axis=0, keepdims=True))[0]
        of_template, of_last = _correlations(sums).T
        judged = of_last > _CLEAR
        lasting = np.count_nonzero(judged & (of_template > _LASTING * of_last))
        return bool(whole[0] < _STALE * whole[1] and lasting <= _MIN_LASTING * judged.sum())

    def _follow(self, values: np.ndarray) -> None:
        """Move the samples along with the field of view, by whole steps, which blur nothing."""
        lattice = self._lattice
        to_samples = np.linalg.solve(self._to_last, lattice.to_pixels)
        lag = matrices.map_points(to_samples, lattice.center[None])[0] - lattice.center
        if np.all(np.abs(lag) <= np.maximum(_MAX_LAG * lattice.shape, 1)):
            return
        self._early = None
        lag = lag.round()
        self._to_first = self._to_first @ matrices.affine(1, lag)
        self._to_last = self._to_last @ matrices.affine(1, lag)
        self._template = Template(lattice, _shifted(values, lag, np.nan))
        self._last_samples = _shifted(self._last_samples, lag, np.nan)
        self._counts = _shifted(self._counts, lag, 0)


def _mean(total: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """With NaN where no frame has been."""
    return np.divide(total, counts, out=np.full_like(total, np.nan), where=counts > 0)


def _shifted(values: np.ndarray, lag: np.ndarray, fill: float) -> np.ndarray:
    """The values that lie this many whole samples further on."""
    source = Source.nearest(values)
    lines = Lines.of_grid(matrices.affine(1, lag), source.shape)
    return source.sample(lines, np.empty_like(values), fill)


def _is_blank(frame: Source) -> bool:
    return not np.fmax.reduce(frame.values) > np.fmin.reduce(frame.values)


def _correlations(sums: np.ndarray) -> np.ndarray:
    """From each cell's moments, the correlations of the first image with the others."""
    energies = np.einsum("kii->ki", sums)
    return sums[:, 0, 1:] / np.sqrt(energies[:, :1] * energies[:, 1:] + np.finfo(float).tiny)


def _rotation(lattice: Lattice, degrees: float) -> np.ndarray:
    """The rotation of the samples about the optical axis."""
    sizes = matrices.pixel_size(lattice.view.to_world @ lattice.to_pixels)
    centered = matrices.affine(sizes, -sizes * lattice.center)
    rotation = matrices.affine(Rotation.from_rotvec((degrees, 0, 0), degrees=True).as_matrix())
    return np.linalg.solve(centered, rotation @ centered)
