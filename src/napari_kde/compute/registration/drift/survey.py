"""Deciding from a few frames how to look at a series, and what in it is fixed to the camera.

The frames are parted into what stays put and what moves. What moves is the specimen if it does so
in step and is more than one object. Otherwise what stays put is, if it looks like a scene. If it
does not, it belongs to the camera, and is subtracted from every frame.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ...engine.progress import Progress, cancel_only
from ...engine.threads import parallel_map
from ..matrices import LinearModel
from .details import Details, UnweightedDetails
from .frames import Frames, View
from .lone_object import Ceiling
from .matching import IN_FEW_PLACES, Lattice
from .mixture import Mixture
from .motion import Motion
from .pattern import Pattern, pattern_among, pattern_behind, steady_pattern
from .reading import Reading
from .scene import StillPart
from .tracking import Position, Tracker

_KEY_FRAMES = 12
# If the key frames cannot be followed, they are taken again this many times closer together.
_CLOSER = 6
# Motion is first sought, and followed, in the finest view that has at most this many pixels.
_QUICK_PIXELS = 2**16
# A still scene must fill this many cells to overrule one moving object, or an uncertain motion.
_EXTENT_AGAINST_OBJECT = 2
_EXTENT_AGAINST_MOTION = 10
# What stays put may be dust from this darkness on. One object overrules it only from the second.
_DARK = 0.75
_ALL_DARK = 0.99
# Of two objects the fainter is the specimen if it goes less than this fraction as far.
_SLOWER = 0.5
# A pattern holds the frames in place if they follow less than this fraction of the motion.
_HELD = 0.25
# A rotation explains the changes if it aligns them to this fraction of what noise would allow.
_ALIGNED = 0.7
# Below this correlation, frames are mostly noise.
_MOSTLY_SIGNAL = 0.5
# In pixels: a standard error that no other view need improve on.
_PRECISE = 0.03
# A view replaces an earlier one if it has less than this fraction of its standard error.
_BETTER = 0.9
# In pixels: two readings that differ by more than this follow different things.
_DIFFERENT = 2.0


def survey(frames: Frames, model: LinearModel, progress: Progress) -> Reading:
    """How to read the series so that its specimen is followed."""
    views = View.all_of(frames)
    best = Reading(Lattice(views[0], model))
    for indices in _key_indices(frames.count):
        keys = _KeyFrames(list(frames.map(np.asarray, indices, progress)), views, model, progress)
        if len(keys.frames) < 2:
            continue
        best = keys.best_reading()
        # A specimen that moves rigidly does not change, and closer frames show less of its motion.
        if best.motion or (best.follows and not best.hides_specimen):
            break
    # The motion of a part of the series says nothing of the rest.
    return best if indices[-1] == frames.count - 1 else replace(best, motion=None)


def _key_indices(count: int) -> Iterator[list[int]]:
    """Frames from the whole series, and then ever closer ones, in case its scene changes."""
    span = count - 1.0
    while True:
        offsets = np.linspace(-span / 2, span / 2, min(count, _KEY_FRAMES))
        yield np.floor(count / 2 + offsets).astype(int).tolist()
        if span < 3 * _KEY_FRAMES:
            return
        span = max(span / _CLOSER, _KEY_FRAMES - 1)


class _KeyFrames:
    """A few frames in memory, on which ways of reading the series are tried."""

    def __init__(
        self,
        frames: list[np.ndarray],
        views: list[View],
        model: LinearModel,
        progress: Progress,
        ceiling: Ceiling | None = None,
    ) -> None:
        self.frames = [x for x in frames if np.fmax.reduce(x, None) > np.fmin.reduce(x, None)]
        self._views = views
        self._model = model
        self._progress = cancel_only(progress)
        self._ceiling = ceiling
        quick = (k for k, view in enumerate(views) if view.shape.prod() <= _QUICK_PIXELS)
        self._quick = next(quick, len(views) - 1)
        self._details = functools.cache(lambda k: Details(views[k], self.frames, self._progress))
        self._mixture = functools.cache(lambda k: Mixture(self._details(k)))

    def best_reading(self) -> Reading:
        """The reading that follows the specimen."""
        motion = self._motion
        if motion and motion.is_one_object:
            return self._object_or_rest(motion)
        return self._of_still if self._is_still() else self._of_moving

    def _is_still(self, lone: Motion | None = None) -> bool:
        """Whether what stays put is the specimen, given the motion of a lone object."""
        motion = self._motion
        if motion and motion.is_one_object:
            motion = None
        if motion and motion.in_step and motion.is_certain:
            return False
        still = StillPart.of(
            self.frames, self._all_details, lone.brightest.around if lone else lambda _: False
        )
        if lone and not motion:
            is_dust = still.darkness > _ALL_DARK and lone.is_bright and lone.stays_near
            is_dust |= still.darkness > _DARK and self._rotates_in_step(lone)
            return still.extent > _EXTENT_AGAINST_OBJECT and not is_dust
        if not motion:
            return still.extent > 0
        if motion.in_step:
            return still.extent > _EXTENT_AGAINST_MOTION and still.darkness < _DARK
        # Dust only takes light away, whereas cells at rest would look like those that crawl.
        is_dust = still.darkness > _DARK and motion.is_bright
        return still.extent > 0 and not is_dust and not self._rotates_in_step(motion)

    def _rotates_in_step(self, motion: Motion) -> bool:
        """Whether the model explains the changes, though shifts alone do not."""
        if motion.in_step or self._model == "translation":
            return False
        reading = self._of_moving
        return reading.follows and reading.correlation > _ALIGNED * motion.mixture.signal_share

    def _object_or_rest(self, motion: Motion) -> Reading:
        """One object is the specimen only if nothing else can be followed without it."""
        ceiling = Ceiling.of(motion.details)
        if motion.brightest.energy < ceiling.level:  # it is too faint to hide anything
            return self._of_still if self._is_still(motion) else self._of_moving
        frames = parallel_map(ceiling.applied, self.frames, self._progress)
        rest = _KeyFrames(frames, self._views, self._model, self._progress, ceiling)
        if len(rest.frames) < len(frames):  # without it some are blank
            return self._of_moving
        if rest._is_still(motion):
            return rest._of_still
        of_object = self._of_moving
        other = rest._motion
        if other is None or (other.is_one_object and other.distance > _SLOWER * motion.distance):
            return of_object
        of_rest = rest._of_moving
        differs = of_rest.follows and of_rest.distance(of_object) > _DIFFERENT
        return of_rest if differs else of_object

    @functools.cached_property
    def _motion(self) -> Motion | None:
        """A faint, smooth specimen may show its motion in a coarser view only."""
        indices = range(len(self._views))[self._quick : self._quick + 2]
        motions = (Motion.find(self._details(k), self._mixture(k)) for k in indices)
        return next(filter(None, motions), None)

    @property
    def _all_details(self) -> list[Details]:
        return [self._details(k) for k in range(len(self._views))]

    def _fitted_pattern(self, k: int) -> Pattern | None:
        motion = self._motion
        if motion is None:
            return steady_pattern(self._details(k))
        # The layers that one shift a frame gives would leave slow cells in the pattern.
        are_cells = not motion.is_rigid and not motion.is_one_object
        if are_cells and (not self._has_pattern or self._cells_are_in_mean):
            return pattern_among(self._details(k))
        scale = motion.details.view.factors / self._views[k].factors
        return pattern_behind(self._details(k), self._mixture(k), motion.estimate.shifts * scale)

    @functools.cached_property
    def _cells_are_in_mean(self) -> bool:
        """Whether much of the detail lasts, and is not merely strong grain."""
        if not self._details(self._quick).changes_slowly:
            return False
        return StillPart.of(self.frames, self._all_details, lambda _: False).extent > 0

    @functools.cached_property
    def _of_moving(self) -> Reading:
        """The reading if all that stays put belongs to the camera."""
        motion = self._motion
        is_rigid = motion is not None and motion.is_rigid
        reading = self._most_precise(self._fitted_pattern, is_rigid)
        if self._follows_noise(reading):
            return replace(reading, positions=())
        if motion is None or not is_rigid:
            return reading
        if reading.pattern and motion.is_slow and self._plain_is_likelier(reading, motion):
            return self._plain
        only_shifts = self._model == "translation" and not self._ceiling
        return replace(reading, motion=motion) if only_shifts else reading

    @functools.cached_property
    def _plain(self) -> Reading:
        """The reading if there is no pattern."""
        return self._most_precise(lambda _: None)

    def _plain_is_likelier(self, reading: Reading, motion: Motion) -> bool:
        """A specimen that barely moves looks steady, so a part of it may pass for a pattern."""
        view = motion.details.view
        plain = self._plain.shifts_in(view)
        reach, expected = (np.ptp(x, axis=0).max() for x in (plain, motion.estimate.shifts))
        if not self._plain.follows or reach < _HELD * expected:
            return False
        mixture = Mixture(UnweightedDetails(view, self.frames, self._progress))
        return mixture.likelihood(plain) > mixture.likelihood(reading.shifts_in(view))

    @functools.cached_property
    def _of_still(self) -> Reading:
        """The reading if a scene seems to stay put. A pattern could hide that it drifts slowly."""
        plain = self._plain
        one_moves = self._ceiling or (self._motion and self._motion.is_one_object)
        if one_moves or not self._has_pattern or self._steadiest_is_scene():
            return plain
        reading = self._most_precise(lambda k: pattern_among(self._details(k)))
        if not reading.follows or reading.hides_specimen:
            return reading if self._motion else plain
        return reading if reading.contradicts(plain) and not self._follows_noise(reading) else plain

    def _follows_noise(self, reading: Reading) -> bool:
        """If nothing is seen to move, what a pattern leaves may be noise, or bleaching."""
        if self._motion or not reading.pattern:
            return False
        return reading.correlation < _MOSTLY_SIGNAL

    @functools.cached_property
    def _has_pattern(self) -> bool:
        """Whether anything is far steadier than the rest, or there is grain."""
        return pattern_among(self._details(self._quick)) is not None

    def _steadiest_is_scene(self) -> bool:
        """Whether what is far steadier than the rest is a specimen, as a road is among cars."""
        steadiest = StillPart.of(self.frames, self._all_details, lambda x: x.far_too_steady < 1 / 2)
        is_dust = steadiest.darkness > _DARK and self._details(self._quick).changes_are_bright
        return steadiest.extent > _EXTENT_AGAINST_MOTION and not is_dust

    def _most_precise(
        self, pattern_in_view: Callable[[int], Pattern | None], is_rigid: bool = False
    ) -> Reading:
        """Starting from a view that is quick, others are tried for as long as they do better.

        `is_rigid` says that all that is left moves as one, so that no part can mislead.
        """
        motion = self._motion
        pattern = functools.cache(pattern_in_view)
        # What moves by itself pulls the more, the coarser the view, and no standard error shows it.
        first = self._quick if motion and motion.in_step else 0
        best = self._tracked(first, pattern(first), equalized=True)
        if sum(each.reason == IN_FEW_PLACES for each in best.positions) > len(best.matched) / 2:
            return best  # the frames differ, and a coarser view would merely not see it
        coarser = [(k, False) for k in range(first, len(self._views))]
        finer = [(k, True) for k in reversed(range(first))]
        for trials in (coarser, finer):
            for k, equalized in trials:
                if best.uncertainty < _PRECISE * self._views[0].pixel_size:
                    return best
                reading = self._tracked(k, pattern(k), equalized)
                is_better = reading.uncertainty < _BETTER * best.uncertainty
                if is_better and (equalized or is_rigid or not self._is_misled(reading, best)):
                    best = reading
                elif best.follows and k != first:
                    break
        return best

    def _is_misled(self, reading: Reading, best: Reading) -> bool:
        """Without equalising, a few bright objects can outvote the rest, or match by chance."""
        if best.follows:
            return reading.contradicts(best)
        unmoved = replace(reading, positions=[Position(np.eye(4))] * len(reading.positions))
        return self._motion is None and reading.distance(unmoved) > _DIFFERENT

    def _tracked(self, k: int, pattern: Pattern | None, equalized: bool) -> Reading:
        lattice = Lattice(replace(self._views[k], equalized=equalized), self._model)
        reading = Reading(lattice, pattern, self._ceiling)
        sources = parallel_map(reading.for_sampling, self._details(k).details, self._progress)
        return replace(reading, positions=Tracker(lattice).run(sources, self._progress))
