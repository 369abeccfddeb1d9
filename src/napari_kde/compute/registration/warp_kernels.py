"""Nearest, linear and cubic interpolation of a (z, y, x) array along straight lines.

A matrix maps each row of a grid to a line, and a deformation maps each pixel to a line of one
point. Positions are fixed-point integers, so the part of a line that lies within the array is
known exactly, and the loops test no bounds. Nothing here knows of missing pixels.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine import simd
from ..engine.image import Triple, is_short_integer
from ..engine.jit import inline, kernel
from ..engine.padding import round_up_to_vectors
from ..engine.simd import Vector
from .warp_lanes import FRACTION_BITS, LANES, store_indices, store_samples

_ONE = 1 << FRACTION_BITS
_HALF = _ONE // 2
# In pixels. Positions are clipped to this, so that no sum of two overflows.
_FARTHEST = 2.0**25
_MAX_SHORT_INDEX = 2**32 - 1
_LINES_AHEAD = 8
# From this many rows for each point of a line, a copy takes less time than the cache misses.
_STEEP = 0.7
_ALIASING_BYTES = 1024
_CACHE_LINE_BYTES = 64
_SPLINE_POLE = math.sqrt(3) - 2
# Along a row, a spline's filter reaches 15 pixels, by when it has fallen to 1e-9. Its first stage
# is run for one vector beyond each end of the row, and reads a little further.
_ROW_MARGIN = 2 * simd.WIDTH


class Lines(NamedTuple):
    """Parallel lines of evenly spaced points, in indices along z, y and x. They lie in planes."""

    origins: np.ndarray  # the first point of each plane, one a row
    height: int  # the number of lines in a plane
    steps: np.ndarray  # to the next line of a plane, and to the next point of a line

    @classmethod
    def of_grid(cls, matrix: np.ndarray, shape: Triple) -> "Lines":
        """The rows of a grid, under the 4 × 4 matrix from its indices to the array's."""
        columns = np.array(matrix[:3].T, float, order="C")
        origins = np.arange(shape[0])[:, None] * columns[0] + columns[3]
        return cls(origins, int(shape[1]), columns[1:3])

    @classmethod
    def of_points(cls, points: np.ndarray) -> "Lines":
        """A line for each point, whose indices are along the array's last axes."""
        origins = np.zeros((len(points), 3))
        origins[:, 3 - points.shape[1] :] = points
        return cls(origins, 1, np.zeros((2, 3)))

    def laid_out(self, array: np.ndarray) -> np.ndarray:
        """A (z, y, x) array, or a copy of it if these lines would keep missing the cache.

        Rows that are a large power of two apart share a few places in the cache, which a steep line
        overfills. The copy's rows are an odd number of cache lines apart.
        """
        if abs(self.steps[1, 1]) < _STEEP or array.strides[1] % _ALIASING_BYTES:
            return array
        depth, height, width = array.shape
        cache_lines = math.ceil(width * array.itemsize / _CACHE_LINE_BYTES) | 1
        row = cache_lines * _CACHE_LINE_BYTES // array.itemsize
        copy = np.empty((depth, height, row), array.dtype)[..., :width]
        copy[...] = array
        return copy


class Source(NamedTuple):
    """An array as the kernel reads it. How it was made decides how it is interpolated."""

    values: np.ndarray  # its memory, as one row
    shape: Triple
    strides: tuple[int, ...]  # a single plane has none along z
    taps: tuple[int, ...]  # the pixels that a point depends on, from the one at or before it
    origin: int  # where the first tap of the first pixel lies in the values
    last: np.integer[Any]  # the last place at which any first tap can lie, in the type of indices
    is_padded: bool = True  # whether the taps of a point near the border all exist

    @classmethod
    def nearest(cls, array: np.ndarray) -> "Source":
        """As unsigned integers, so dtypes of one size share a kernel. A crop is not copied."""
        memory, (z, y, x) = _source_memory(array.view(f"u{array.itemsize}"))
        depth, height, width = array.shape
        strides = (z, y, x) if depth > 1 else (y, x)
        return cls(memory, (depth, height, width), strides, (0,), 0, _as_index(len(memory) - 1))

    @classmethod
    def linear(cls, array: np.ndarray, dtype: Any = np.float32) -> "Source":
        """For samples of this dtype. Short integers stay so, and a plane of them is not copied."""
        if not is_short_integer(array.dtype):
            return cls._padded(array, (0, 1), dtype)
        native = array.dtype.newbyteorder("=")
        depth, height, width = array.shape
        if depth > 1 or height == 1 or width == 1:
            return cls._padded(array, (0, 1), native)
        if array.strides[2] != array.itemsize or array.dtype != native:
            array = array.astype(native, order="C")
        memory, (_, y, x) = _source_memory(array)
        last = _as_index(len(memory) - 1 - y - x)
        return cls(memory, (depth, height, width), (y, x), (0, 1), 0, last, is_padded=False)

    @classmethod
    def smooth(cls, array: np.ndarray, dtype: Any = np.float32) -> "Source":
        """The cubic B-spline whose coefficients are the pixels. It blurs alike everywhere."""
        return cls._padded(array, (-1, 0, 1, 2), dtype)

    @classmethod
    def cubic(cls, array: np.ndarray, dtype: Any = np.float32) -> "Source":
        """The cubic B-spline that passes through every pixel."""
        source = cls.smooth(array, dtype)
        row = source.strides[-2]
        buffers = np.zeros((2, row + 2 * _ROW_MARGIN), dtype)
        _prefilter_along(source.values, row, *buffers)
        for span, stride in itertools.pairwise((len(source.values), *source.strides[:-1])):
            _prefilter_across(source.values, stride, span)
        return source

    @classmethod
    def _padded(cls, array: np.ndarray, taps: tuple[int, ...], dtype: Any) -> "Source":
        """A copy, with the outermost pixels repeated as far as the taps can reach.

        Along x they are repeated further, to fill a whole number of vectors.
        """
        depth, height, width = array.shape
        margin = taps[-1]
        front = margin if depth > 1 else 0
        row = round_up_to_vectors(width + 2 * margin)
        copy = np.empty((depth + 2 * front, height + 2 * margin, row), dtype)
        copy[front : front + depth, margin:-margin, margin : margin + width] = array
        strides = tuple(stride // copy.itemsize for stride in copy.strides[0 if front else 1 :])
        for axis in range(-len(strides), 0):
            faces = copy.swapaxes(0, axis)
            end = margin + array.shape[axis]
            faces[:margin] = faces[margin]
            faces[end:] = faces[end - 1]
        last = _as_index(copy.size - 1 - (len(taps) - 1) * sum(strides))
        return cls(copy.ravel(), (depth, height, width), strides, taps, sum(strides), last)

    @property
    def padded(self) -> np.ndarray:
        """A view of the values of an interpolating source as (z, y, x), with their padding."""
        _, height, width = (length + 2 * self.taps[-1] for length in self.shape)
        return self.values.reshape(-1, height, self.strides[-2])[..., :width]

    def sample(self, lines: Lines, out: np.ndarray, fill: Any) -> np.ndarray:
        """Fill `out`, which is (z, y, x), along the lines, and with `fill` beyond the array."""
        bits = self.values.dtype if len(self.taps) == 1 else out.dtype
        count = len(lines.origins) * lines.height
        length = out.size // count
        is_interleaved = length > 1 and out.strides[2] != out.itemsize
        if length != out.shape[2] or is_interleaved:  # a line is not a run of its memory
            runs = np.empty((1, count, length), out.dtype)
            out[...] = self.sample(lines, runs, fill).reshape(out.shape)
            return out
        memory, (plane, row, _) = _memory(out.view(bits))
        layout = (out.shape[1], length, plane, row)
        _sample(memory, layout, self, lines, np.array(fill, out.dtype).view(bits)[()])
        return out


def _as_index(last: int) -> np.integer[Any]:
    """In 32 bits if it fits, since twice as many of those fill a vector."""
    return np.uint32(last) if last <= _MAX_SHORT_INDEX else np.int64(last)


def _memory(array: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """All that lies between an array's first element and its last, and its strides in elements."""
    strides = [stride // array.itemsize for stride in array.strides]
    if array.flags.c_contiguous:
        return array.reshape(-1), strides
    length = 1 + sum((n - 1) * stride for n, stride in zip(array.shape, strides, strict=True))
    return np.lib.stride_tricks.as_strided(array, (length,), (array.itemsize,)), strides


def _source_memory(array: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """`_memory` of any array. It is a copy only if the kernel could not step through the array."""
    if not array.flags.aligned or any(n < 0 or n % array.itemsize for n in array.strides):
        array = array.copy()
    memory, strides = _memory(array)
    memory.flags.writeable = False  # or read-only input would need a kernel of its own
    return memory, strides


@inline
def _clip_line(begin: int, end: int, start: int, step: int, low: int, high: int) -> tuple[int, int]:
    """Those of the points from `begin` to `end` that lie from `low` to `high` along one axis."""
    first = low - start
    last = high - start
    if step > 0:
        return max(begin, -(-first // step)), min(end, last // step + 1)
    if step < 0:
        return max(begin, -(-last // step)), min(end, first // step + 1)
    return begin, end if first <= 0 <= last else begin


@inline
def _point(start: Triple, step: Triple, number: int) -> Triple:
    return start[0] + number * step[0], start[1] + number * step[1], start[2] + number * step[2]


@inline
def _highest_inner(length: int) -> int:
    """The last position that has a pixel after it. In float32, its fraction rounds to 1."""
    return (length - 1) * _ONE - 1


@inline
def _moved_inside(point: Triple, shape: Triple) -> Triple:
    """The nearest point of a plane that has all four of its neighbours."""
    y = min(max(point[1], 0), _highest_inner(shape[1]))
    x = min(max(point[2], 0), _highest_inner(shape[2]))
    return point[0], y, x


@inline
def _fixed_point(index: float) -> int:
    return int(np.rint(np.fmax(np.fmin(index, _FARTHEST), -_FARTHEST) * _ONE))


@inline
def _line_start(lines: Lines, number: int) -> Triple:
    plane, row = divmod(number, lines.height)
    return (
        _fixed_point(lines.origins[plane, 0] + row * lines.steps[0, 0]),
        _fixed_point(lines.origins[plane, 1] + row * lines.steps[0, 1]),
        _fixed_point(lines.origins[plane, 2] + row * lines.steps[0, 2]),
    )


@kernel
def _sample(
    out: np.ndarray, layout: tuple[int, ...], source: Source, lines: Lines, fill: Any
) -> None:
    """`layout` is the height and width of the output, and its strides along z and y."""
    height, width, plane, stride = layout
    down = lines.steps[0]
    along = lines.steps[1]
    step = (_fixed_point(along[0]), _fixed_point(along[1]), _fixed_point(along[2]))
    rounding = _HALF if len(source.taps) == 1 else 0
    indices = np.full(width + LANES, source.last)
    ahead = 0  # from a point's values to those of the same point on a later line
    for axis in range(-len(source.strides), 0):
        ahead += (_fixed_point(_LINES_AHEAD * down[axis]) >> FRACTION_BITS) * source.strides[axis]
    for k in range(len(lines.origins) * lines.height):
        first = k // height * plane + k % height * stride
        row = out[first : first + width]
        start = _line_start(lines, k)
        begin = 0
        end = len(row)
        for axis in range(3):
            highest = source.shape[axis] * _ONE - _HALF - 1  # a pixel covers half a step each way
            begin, end = _clip_line(begin, end, start[axis], step[axis], -_HALF, highest)
        inner_begin = begin
        inner_end = end
        if not source.is_padded:
            for axis in range(1, 3):
                highest = _highest_inner(source.shape[axis])
                inner_begin, inner_end = _clip_line(
                    inner_begin, inner_end, start[axis], step[axis], 0, highest
                )
        # The inner points are one run. Each of the others is moved inside, as a run of its own.
        done = begin
        while done < end:
            if inner_begin <= done < inner_end:
                stop = inner_end
                origin = (start[0] + rounding, start[1] + rounding, start[2] + rounding)
            else:
                stop = done + 1
                origin = _point(_moved_inside(_point(start, step, done), source.shape), step, -done)
            # Apart, the two loops have short chains of steps that wait for one another.
            for i in range(done, stop, LANES):
                store_indices(indices, i, source, _point(origin, step, i), step)
            for i in range(done, stop, LANES):
                # A processor does not foresee a slanting line, nor the next row of a block.
                simd.prefetch(out, first + _LINES_AHEAD * stride + i)
                simd.prefetch(source.values, indices[np.uint64(i)] + ahead)
                store_samples(row, indices, i, source, _point(origin, step, i), step)
            done = stop
        for i in range(min(begin, len(row))):
            row[np.uint64(i)] = fill
        for i in range(max(begin, end), len(row)):
            row[np.uint64(i)] = fill


# The spline's coefficients come from a forward and a backward recursion (Unser's), each scaled to
# leave a constant as it is. Beyond both ends a line is taken to stay at its last value.


@inline
def _load(values: np.ndarray, at: int) -> Vector:
    return simd.load(values, (0,), at)


@inline
def _recur(value: Vector, before: Vector) -> Vector:
    return value + _SPLINE_POLE * (before - value)


@kernel
def _prefilter_across(values: np.ndarray, stride: int, span: int) -> None:
    """In place, along the axis with this stride, in each consecutive `span` of the values."""
    for first in range(0, len(values), span):
        last = first + span - stride
        for at in range(first + stride, last, simd.WIDTH):
            simd.store(values, (0,), at, _recur(_load(values, at), _load(values, at - stride)))
        for at in range(last, last + stride, simd.WIDTH):  # where the backward recursion starts
            value = _load(values, at)
            forward = _recur(value, _load(values, at - stride))
            simd.store(values, (0,), at, value + (forward - value) / (1 + _SPLINE_POLE))
        for at in range(last - simd.WIDTH, first - 1, -simd.WIDTH):
            simd.store(values, (0,), at, _recur(_load(values, at), _load(values, at + stride)))


@kernel
def _prefilter_along(values: np.ndarray, width: int, a: np.ndarray, b: np.ndarray) -> None:
    """In place, along each row, where a recursion would not vectorise. `a` and `b` are scratch.

    As 1 / (1 - p) = (1 + p)(1 + p²)(1 + p⁴)…, it equals a few stages of three taps each.
    """
    inner = range(0, width, simd.WIDTH)
    outer = range(simd.WIDTH, len(a) - simd.WIDTH, simd.WIDTH)
    for first in range(0, len(values), width):
        a[:_ROW_MARGIN] = values[first]
        a[-_ROW_MARGIN:] = values[first + width - 1]
        for x in inner:
            simd.store(a, (0,), _ROW_MARGIN + x, _load(values, first + x))
        for x in outer:
            simd.store(b, (0,), x, _stage(a, x, 1))
        for x in outer:
            simd.store(a, (0,), x, _stage(b, x, 2))
        for x in outer:
            simd.store(b, (0,), x, _stage(a, x, 4))
        for x in inner:
            simd.store(values, (0,), first + x, _stage(b, _ROW_MARGIN + x, 8))


@inline
def _stage(values: np.ndarray, at: int, distance: int) -> Vector:
    """Three taps that are this far apart."""
    power = _SPLINE_POLE**distance
    middle = _load(values, at)
    curvature = _load(values, at - distance) + _load(values, at + distance) - 2 * middle
    return middle + power / (1 + power) ** 2 * curvature
