"""The box filter on planes of 8 or 16-bit integers, by running sums.

Sums of integers are exact. So unlike those of floats they may subtract what leaves the window, and
a huge value still leaves no trace.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..engine import simd
from ..engine.blocks import Block
from ..engine.jit import inline, kernel
from ..engine.vector_types import INT, integer_vector, splat

_LANES = 16
# The sum of this many 16-bit values fits in 32 bits.
_MAX_SHORT_WINDOW = 2**15


def integer_box(block: Block, out: np.ndarray, values: np.ndarray) -> None:
    """Fill the block's core with the means of windows that reach as far as its halo in y and x."""
    _, down, across = block.halo
    is_short = (2 * down + 1) * (2 * across + 1) <= _MAX_SHORT_WINDOW
    zero = np.int32(0) if is_short else np.int64(0)
    planes = values.reshape(-1, *values.shape[2:])
    _running_means(out.reshape(-1, *out.shape[2:]), planes, block.margin[1:], (down, across), zero)


@kernel
def _running_means(
    out: np.ndarray, values: np.ndarray, corner: tuple[int, int], radii: tuple[int, int], zero: Any
) -> None:
    """Both arrays are (plane, y, x). Sums have the type of `zero`.

    Totals along a row may wrap around, which leaves their differences right.
    """
    top, left = corner
    down, across = radii
    height, width = values.shape[1:]
    first = max(top - down, 0)
    whole_vectors = width - width % _LANES
    blank = np.zeros(width, values.dtype)
    column_sums = np.full(width, zero)
    # Before the row totals are 0, and after it they stay at the last. Vectors start aligned.
    margin = (across // _LANES + 1) * _LANES
    padded_totals = np.full(margin + width + across, zero)
    totals = padded_totals[margin:]
    from_first_window = padded_totals[margin - across - 1 :]
    for plane in range(len(values)):
        column_sums[:] = 0
        for y in range(first - down, top + out.shape[1]):  # the windows' middle row
            entering = values[plane, y + down] if y + down < height else blank
            leaving = values[plane, y - down - 1] if y - down > first else blank
            means = out[plane, max(y - top, 0)]
            total = zero
            for x in range(0, whole_vectors, _LANES):
                simd.prefetch(means, x)
                simd.prefetch(entering, x + width)
                total = _advance(totals, column_sums, entering, leaving, x, total)
            for x in range(whole_vectors, width):
                column_sums[x] += np.int64(entering[x]) - np.int64(leaving[x])
                totals[x] = padded_totals[margin + x - 1] + column_sums[x]
            if y >= top:
                totals[width:] = totals[width - 1]
                rows = _window_length(y, down, height)
                _store_means(means, from_first_window, left, across, width, rows)


@inline
def _window_length(center: int, radius: int, length: int) -> int:
    """How many of a window's pixels lie on an axis."""
    return min(center, radius) + 1 + min(length - 1 - center, radius)


@inline
def _store_means(
    means: np.ndarray, totals: np.ndarray, left: int, radius: int, width: int, rows: int
) -> None:
    """Of the windows from column `left` on, from the cumulative sums of this many rows."""
    before = totals[left:]
    through = totals[left + 2 * radius + 1 :]
    factor = 1 / (rows * (2 * radius + 1))
    for x in range(len(means)):
        means[x] = totals.dtype.type(through[x] - before[x]) * factor
    # Near both ends, windows are cut short.
    for first, stop in ((0, radius - left), (width - radius - left, len(means))):
        for x in range(max(first, 0), min(stop, len(means))):
            k = np.uint64(x)
            pixels = rows * _window_length(left + x, radius, width)
            means[k] = totals.dtype.type(through[k] - before[k]) / pixels


@intrinsic
def _advance(
    typing: Any, totals: Any, sums: Any, entering: Any, leaving: Any, first: Any, earlier: Any
) -> Any:
    """Move 16 columns' sums down a row. Store their cumulative sums, and return the last of those.

    The columns start at `first`, and `earlier` is the total of those before them.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *arrays, index, before = arguments
        vector = ir.VectorType(before.type, _LANES)
        widen = builder.sext if entering.dtype.signed else builder.zext

        def address(kind: Any, array: Any) -> Any:
            element = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
            lanes = ir.VectorType(element.type.pointee, _LANES)
            return builder.bitcast(element, lanes.as_pointer())

        def pick(values: Any, lanes: list[int]) -> Any:
            """Lanes from 16 on hold zero."""
            return builder.shuffle_vector(values, vector(None), integer_vector(_LANES)(lanes))

        at_totals, at_sums, *at_rows = map(address, signature.args, arrays)
        change = builder.sub(*(widen(builder.load(row, align=1), vector) for row in at_rows))
        running = builder.add(builder.load(at_sums, align=4), change)
        builder.store(running, at_sums, align=4)
        for shift in (1, 2, 4, 8):
            shifted = pick(running, [*[_LANES] * shift, *range(_LANES - shift)])
            running = builder.add(running, shifted)
        builder.store(builder.add(running, splat(builder, before, _LANES)), at_totals, align=4)
        return builder.add(before, builder.extract_element(running, INT(_LANES - 1)))

    return earlier(totals, sums, entering, leaving, first, earlier), generate
