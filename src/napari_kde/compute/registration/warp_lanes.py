"""The vector code of `warp_kernels`: the values at 16 consecutive points of a line.

It serves float32, float64 and the bits of any other dtype, for which `simd` has no types. Each
point's neighbours along x are one short load, which is quicker than a processor's own gather.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..engine.vector_types import splat

LANES = 16
FRACTION_BITS = 36

# The weights of a cubic B-spline's four knots, as polynomials. The highest power comes first.
_CUBIC_BASIS = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6
_INT = ir.IntType(32)
_LONGS = ir.VectorType(ir.IntType(64), LANES)


@intrinsic
def store_indices(
    typing: Any, indices: Any, first: Any, source: Any, position: Any, step: Any
) -> Any:
    """From `first` on: where the first taps of 16 points lie. The first point is at `position`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = context.make_array(indices)(context, builder, arguments[0])
        lanes = _Lanes(context, builder, source, *arguments[2:])
        vector = lanes.indices()
        address = builder.gep(target.data, [arguments[1]])
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)

    return types.void(indices, types.intp, source, position, step), generate


@intrinsic
def store_samples(
    typing: Any, out: Any, indices: Any, first: Any, source: Any, position: Any, step: Any
) -> Any:
    """Fill `out` from `first` on, for the 16 points that have those `indices` or to its end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = context.make_array(out)(context, builder, arguments[0])
        known = context.make_array(indices)(context, builder, arguments[1])
        lanes = _Lanes(context, builder, source, *arguments[3:])
        samples = lanes.samples(builder.gep(known.data, [arguments[2]]), target.data.type.pointee)
        address = builder.gep(target.data, [arguments[2]])
        lanes.store(samples, address, builder.sub(target.nitems, arguments[2]))

    return types.void(out, indices, types.intp, source, position, step), generate


class _Lanes:
    """Emits the instructions for 16 points, by the number of the source's taps and strides."""

    def __init__(
        self, context: Any, builder: Any, kind: Any, source: Any, position: Any, step: Any
    ) -> None:
        self._builder = builder
        self._source = dict(zip(kind.fields, cgutils.unpack_tuple(builder, source), strict=True))
        self._data = context.make_array(kind[0])(context, builder, self._source["values"]).data
        self._is_signed = getattr(kind[0].dtype, "signed", False)
        self._taps = self._source["taps"].type.count
        self._strides = cgutils.unpack_tuple(builder, self._source["strides"])
        # Along each axis: the first point's position, and how far each point is from it.
        axes = range(3 - len(self._strides), 3)
        self._starts = [builder.extract_value(position, axis) for axis in axes]
        spacings = [self._splat(builder.extract_value(step, axis)) for axis in axes]
        self._offsets = [builder.mul(x, _LONGS(list(range(LANES)))) for x in spacings]

    def indices(self) -> Any:
        """Of each point's first tap. Points past the end of the line are kept within memory.

        A point's pixel is the first point's, plus its offset's whole pixels, plus one if the two
        fractions carry. The offsets' part is the same all along a line, so it leaves the loop.
        """
        builder = self._builder
        last = self._splat(self._source["last"])
        bits = _LONGS.element(FRACTION_BITS)
        mask = _LONGS.element(2**FRACTION_BITS - 1)
        first = self._source["origin"]
        pattern = _LONGS(None)
        carries = []
        for start, offsets, stride in zip(self._starts, self._offsets, self._strides, strict=True):
            first = builder.add(first, builder.mul(builder.ashr(start, bits), stride))
            pixels = builder.ashr(offsets, self._splat(bits))
            pattern = builder.add(pattern, builder.mul(pixels, self._splat(stride)))
            room = builder.and_(builder.not_(offsets), self._splat(mask))
            carries.append(builder.icmp_signed(">", self._splat(builder.and_(start, mask)), room))
        index = builder.add(*(builder.trunc(x, last.type) for x in (self._splat(first), pattern)))
        for carry, stride in zip(carries, self._strides, strict=True):
            carried = builder.add(index, builder.trunc(self._splat(stride), last.type))
            index = builder.select(carry, carried, index)
        return builder.select(builder.icmp_unsigned("<", index, last), index, last)

    def samples(self, indices: Any, number: Any) -> Any:
        """The points' values as this type of number, given the address of their indices."""
        builder = self._builder
        offsets = [builder.load(builder.gep(indices, [_INT(lane)])) for lane in range(LANES)]
        addresses = [builder.gep(self._data, [builder.zext(x, _LONGS.element)]) for x in offsets]
        if self._taps == 1:
            return self._runs(addresses)
        fractions = [
            self._fraction(builder.add(self._splat(start), along), number)
            for start, along in zip(self._starts, self._offsets, strict=True)
        ]
        if self._taps == 2:
            return self._linear(addresses, fractions)
        # Four points fill a vector with their taps along x, which are summed last.
        quarters = []
        for first in range(0, LANES, 4):
            points = [k for k in range(first, first + 4) for _ in range(4)]
            *others, across = (self._cubic_weights(self._pick(t, points)) for t in fractions)
            rows = self._cubic(addresses[first : first + 4], others)
            quarters.append(self._builder.fmul(rows, across))
        sums = self._joined(quarters)
        for _ in range(2):
            sums = self._builder.fadd(*self._unzipped(sums))
        return sums

    def store(self, samples: Any, address: Any, room: Any) -> None:
        """Write as many of the samples as there is room for."""
        builder = self._builder
        with builder.if_else(builder.icmp_signed(">=", room, room.type(LANES)), likely=True) as (
            whole,
            part,
        ):
            with whole:
                builder.store(samples, builder.bitcast(address, samples.type.as_pointer()), align=1)
            with part, cgutils.for_range(builder, room) as loop:
                sample = builder.extract_element(samples, loop.index)
                builder.store(sample, builder.gep(address, [loop.index]))

    def _linear(self, addresses: list[Any], fractions: list[Any]) -> Any:
        """Along the last axes, one for each of the fractions."""
        builder = self._builder
        fraction = fractions[0]
        if len(fractions) == 1:
            before, after = self._pairs(addresses, fraction.type)
            return self._between(before, after, fraction)
        before = self._linear(addresses, fractions[1:])
        after = self._linear(self._next(addresses, -len(fractions)), fractions[1:])
        # The last row of a plane without padding is reached from the one before, and must be exact.
        is_after = builder.fcmp_ordered("==", fraction, fraction.type([1.0] * LANES))
        return builder.select(is_after, after, self._between(before, after, fraction))

    def _between(self, before: Any, after: Any, fraction: Any) -> Any:
        builder = self._builder
        return builder.fadd(before, builder.fmul(fraction, builder.fsub(after, before)))

    def _pairs(self, addresses: list[Any], floats: Any) -> list[Any]:
        """The value at each address, and the one after it."""
        pairs = self._unzipped(self._runs(addresses))
        if pairs[0].type == floats:
            return pairs
        convert = self._builder.sitofp if self._is_signed else self._builder.uitofp
        return [convert(integers, floats) for integers in pairs]

    def _cubic(self, addresses: list[Any], weights: list[Any]) -> Any:
        """Four points' taps along x, summed along the axes before it that have these weights."""
        if not weights:
            return self._runs(addresses)
        total = None
        for tap in range(4):
            weight = self._pick(weights[0], [k // 4 * 4 + tap for k in range(LANES)])
            term = self._builder.fmul(self._cubic(addresses, weights[1:]), weight)
            total = term if total is None else self._builder.fadd(total, term)
            addresses = self._next(addresses, -1 - len(weights))
        return total

    def _cubic_weights(self, fractions: Any) -> Any:
        series, *rest = (fractions.type(row * 4) for row in _CUBIC_BASIS.tolist())
        for coefficients in rest:
            series = self._builder.fadd(self._builder.fmul(series, fractions), coefficients)
        return series

    def _fraction(self, position: Any, number: Any) -> Any:
        """How far each position is past a pixel. Its top 31 bits convert quickly everywhere."""
        builder = self._builder
        integers = ir.VectorType(_INT, LANES)
        floats = ir.VectorType(number, LANES)
        bits = builder.trunc(builder.lshr(position, _LONGS([FRACTION_BITS - 31] * LANES)), integers)
        bits = builder.and_(bits, integers([2**31 - 1] * LANES))
        return builder.fmul(builder.sitofp(bits, floats), floats([2.0**-31] * LANES))

    def _next(self, addresses: list[Any], axis: int) -> list[Any]:
        return [self._builder.gep(address, [self._strides[axis]]) for address in addresses]

    def _runs(self, addresses: list[Any]) -> Any:
        """The taps that start at each address, all in one vector."""
        builder = self._builder
        element = self._data.type.pointee
        run = ir.VectorType(element, self._taps)
        if isinstance(element, ir.IntType):  # a short run is one load only if it is one number
            run = ir.VectorType(ir.IntType(element.width * self._taps), 1)
        runs = [builder.load(builder.bitcast(x, run.as_pointer()), align=1) for x in addresses]
        taps = ir.VectorType(element, self._taps * len(addresses))
        return builder.bitcast(self._joined(runs), taps)

    def _joined(self, parts: list[Any]) -> Any:
        while len(parts) > 1:
            both = range(2 * parts[0].type.count)
            parts = [self._pick(a, both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    def _unzipped(self, vector: Any) -> list[Any]:
        """The even lanes, and the odd ones."""
        return [self._pick(vector, range(k, vector.type.count, 2)) for k in (0, 1)]

    def _pick(self, vector: Any, lanes: Sequence[int], second: Any = None) -> Any:
        mask = ir.VectorType(_INT, len(lanes))(list(lanes))
        return self._builder.shuffle_vector(vector, vector if second is None else second, mask)

    def _splat(self, number: Any) -> Any:
        return splat(self._builder, number, LANES)
