"""Recognising one object that outshines the rest of the field, and looking past it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .details import Details
from .frames import View, median, zero_filled

# An object stands out if it has this many times the energy of all the rest.
_STANDS_OUT = 6.0
# It extends as far as it has this fraction of its greatest energy.
_OUTLINE = 1 / 8
# One object covers less than this fraction of the field.
_MAX_AREA = 0.25
# What has this many times the energy of a scene's strongest detail is no part of it.
_BRIGHTER = 2.0
# A place changes if its changes have this many times the median energy.
_CHANGING = 2.5
# In pixels: the blur that softens the outline of such places.
_MARGIN = 4.0


class Brightest(NamedTuple):
    """The place where an image's detail has the most energy."""

    place: np.ndarray  # in fractions of the field along y and x
    on_object: np.ndarray  # along y and x, out to where it is no brighter than the rest
    energy: float
    energy_beyond: float  # the most that there is off its object, and a quarter of the field away

    @classmethod
    def of(cls, view: View, detail: np.ndarray) -> "Brightest":
        energies = view.energy(zero_filled(detail)).max(axis=0)
        y, x = np.unravel_index(energies.argmax(), energies.shape)
        height, width = energies.shape
        on_object = _part_at(energies >= _OUTLINE * energies[y, x], y, x)
        others = np.where(on_object, 0, energies) if on_object.mean() < _MAX_AREA else energies
        beyond = np.roll(others, (height // 2 - y, width // 2 - x), (0, 1))
        beyond[height // 4 : height - height // 4, width // 4 : width - width // 4] = 0
        place = np.array([y / height, x / width])
        with_fringe = _part_at(on_object | (energies > _BRIGHTER * beyond.max()), y, x)
        return cls(place, with_fringe, float(energies.max()), float(beyond.max()))

    @property
    def stands_out(self) -> bool:
        return self.energy > _STANDS_OUT * self.energy_beyond

    def around(self, details: Details) -> np.ndarray:
        """In any view, a quarter of the field's width and height."""
        y, x = (
            np.abs(np.arange(length) / length - middle) < 1 / 8
            for length, middle in zip(details.view.shape[1:], self.place, strict=True)
        )
        return y[:, None] & x

    def away_from_path(self, details: Details, moves: np.ndarray) -> np.ndarray:
        """A window that shuts out the object at each of these moves, and all changes it touches."""
        path = np.any([np.roll(self.on_object, move, (0, 1)) for move in moves[:, 1:]], axis=0)
        energies = details.view.energy(details.changes).max(axis=0)
        changing = energies > _CHANGING * median(energies)
        touched = ndimage.binary_propagation(path, mask=changing)
        return (1 - 2 * details.view.blurred(touched[None].astype(np.float32), _MARGIN)).clip(0)


@dataclass(frozen=True, eq=False)
class Ceiling:
    """The most energy that a scene's detail can have, without its one brightest object."""

    view: View
    level: float

    @classmethod
    def of(cls, details: Details) -> "Ceiling":
        beyond = [Brightest.of(details.view, each).energy_beyond for each in details.details]
        return cls(details.view, _BRIGHTER * float(np.median(beyond)))

    def applied(self, frame: np.ndarray) -> np.ndarray:
        """The frame, with whatever is brighter missing."""
        view = self.view
        above = view.energy(view.detail(frame)) > self.level
        bins = (
            np.minimum(np.arange(length) // factor, count - 1)
            for length, factor, count in zip(frame.shape, view.factors, view.shape, strict=True)
        )
        return np.where(above[np.ix_(*bins)], np.float32(np.nan), frame)


def _part_at(pixels: np.ndarray, y: np.intp, x: np.intp) -> np.ndarray:
    """Those that are connected with this one."""
    parts, _ = ndimage.label(pixels)
    return parts == parts[y, x]
