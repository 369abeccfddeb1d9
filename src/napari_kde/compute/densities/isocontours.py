"""Exact areas and volumes between the isocontours of a piecewise-linear image.

Values are in bins: edge k is at k, and a missing pixel is NaN. Each simplex adds its cumulative
distribution at the edges that it spans, in closed form, and a unit step at the first edge above
it. The difference along the edges, plus the steps, is the mass in each bin.

For two images the same is done once more. The part of a simplex below an edge of the first image
is one simplex or three, and each adds its distribution of the second to that edge's row. Nothing
is divided by an area in the joint plane, so flat simplices and parallel gradients, which give point
and line masses, need no case of their own.
"""

import itertools
import math

import numpy as np

from ..engine.jit import inline, kernel

Pair = tuple[float, float]


def areas(a: np.ndarray, bins: int) -> np.ndarray:
    """The mass in each bin, in simplices, of a contiguous (z, y, x) block."""
    table = np.zeros((1, 2, bins + 2))
    if (corners := _simplices(a.shape)).shape[1] == 4:
        _tetrahedra(table, a, corners)
    else:
        _triangles(table, a, corners)
    return _without_rounding(_masses(table)[0], table)


def joint_areas(a: np.ndarray, b: np.ndarray, bins: tuple[int, int]) -> np.ndarray:
    """The same in each pair of bins."""
    parts, wholes = np.zeros((2, bins[0] + 2, 2, bins[1] + 2))
    if (corners := _simplices(a.shape)).shape[1] == 4:
        _joint_tetrahedra(parts, wholes, a, b, corners)
    else:
        _joint_triangles(parts, wholes, a, b, corners)
    return _without_rounding(np.diff(_masses(parts)[:-1], axis=0) + _masses(wholes)[1:-1], wholes)


def _simplices(shape: tuple[int, ...]) -> np.ndarray:
    """For each simplex of a cell in Kuhn's triangulation, the flat offsets of its vertices.

    A segment is the two triangles of a cell that is the same along its second axis.
    """
    strides = [math.prod(shape[k + 1 :]) for k in range(3) if shape[k] > 1]
    strides += [0] * (2 - len(strides))
    return np.array([np.cumsum([0, *order]) for order in itertools.permutations(strides)])


def _masses(table: np.ndarray) -> np.ndarray:
    return np.diff(table[:, 0, :-1], axis=1) + table[:, 1, 1:-1]


def _without_rounding(masses: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Bins that nothing reaches are left with differences of equal sums."""
    return np.where(masses > 1e-13 * table.max(), masses, 0)


@inline
def _above(value: float, bins: int) -> int:
    """The first edge above the value, or one past the last edge."""
    return int(min(max(value + 1, 0), bins + 1))


@inline
def _add_triangle(table: np.ndarray, row: int, u: float, v: float, w: float, weight: float) -> None:
    bins = table.shape[2] - 2
    a, b, c = min(u, v, w), max(min(u, v), min(max(u, v), w)), max(u, v, w)
    first, middle, last = _above(a, bins), _above(b, bins), _above(c, bins)
    table[row, 1, np.uint64(last)] += weight
    if first < last:
        rising, falling = weight / ((b - a) * (c - a)), weight / ((c - b) * (c - a))
        for edge in range(first, last):
            below = (
                rising * (edge - a) ** 2 if edge < middle else weight - falling * (c - edge) ** 2
            )
            table[row, 0, np.uint64(edge)] += below


@inline
def _sorted(p: Pair, q: Pair) -> tuple[Pair, Pair]:
    return (p, q) if p[0] <= q[0] else (q, p)


@inline
def _sorted_four(p: Pair, q: Pair, r: Pair, s: Pair) -> tuple[Pair, Pair, Pair, Pair]:
    (p, q), (r, s) = _sorted(p, q), _sorted(r, s)
    (p, r), (q, s) = _sorted(p, r), _sorted(q, s)
    q, r = _sorted(q, r)
    return p, q, r, s


@kernel
def _add_tetrahedron(
    table: np.ndarray, row: int, values: tuple[float, float, float, float], weight: float
) -> None:
    bins = table.shape[2] - 2
    (a, _), (b, _), (c, _), (d, _) = _sorted_four(
        (values[0], 0.0), (values[1], 0.0), (values[2], 0.0), (values[3], 0.0)
    )
    first, second, third, last = _above(a, bins), _above(b, bins), _above(c, bins), _above(d, bins)
    table[row, 1, last] += weight
    for edge in range(first, second):
        table[row, 0, edge] += weight * (edge - a) ** 3 / ((b - a) * (c - a) * (d - a))
    for edge in range(second, third):
        t, bend = edge - b, (c - a + d - b) / ((c - b) * (d - b))
        below = (b - a) ** 2 + t * (3 * (b - a) + t * (3 - bend * t))
        table[row, 0, edge] += weight * below / ((c - a) * (d - a))
    for edge in range(third, last):
        table[row, 0, edge] += weight * (1 - (d - edge) ** 3 / ((d - a) * (d - b) * (d - c)))


@inline
def _rows_of_cells(shape: tuple[int, ...]) -> tuple[int, int, int]:
    return max(shape[0] - 1, 1), max(shape[1] - 1, 1), max(shape[2] - 1, 1)


@inline
def _describe(
    edges: np.ndarray, terms: np.ndarray, us: np.ndarray, vs: np.ndarray, ws: np.ndarray, bins: int
) -> bool:
    """What each of a row of triangles adds, in a loop that vectorises. False if any is left out.

    One that is missing or not wholly in range is left out by sending it to the spare last row.
    """
    whole = True
    for x in range(edges.shape[1]):
        u, v, w = us[x], vs[x], ws[x]
        p, q, r = min(u, v, w), max(min(u, v), min(max(u, v), w)), max(u, v, w)
        inside = (p >= 0) & (r < bins) & (u + v + w >= 0)
        whole &= inside
        p, q, r = (p, q, r) if inside else (bins + 1.0, bins + 1.0, bins + 1.0)
        first, middle, last = np.floor(p) + 1, np.floor(q) + 1, np.floor(r) + 1
        rising, falling = 1 / ((q - p) * (r - p)), 1 / ((r - q) * (r - p))
        edges[0, x], edges[1, x], edges[2, x] = first, middle, last
        terms[0, x] = rising * (first - p) ** 2 if first < middle else 0.0
        terms[1, x] = 1 - falling * (r - last + 1) ** 2 if middle < last else 0.0
        rising = rising if first + 1 < middle else 0.0
        falling = falling if middle + 1 < last else 0.0
        terms[2, x], terms[3, x], terms[4, x] = rising * p * p, -2 * rising * p, rising
        terms[5, x] = (middle + 1 < last) - falling * r * r
        terms[6, x], terms[7, x] = 2 * falling * r, -falling
    return whole


@kernel
def _triangles(table: np.ndarray, a: np.ndarray, corners: np.ndarray) -> None:
    """`_add_triangle` for each, but with no loop over edges and so no branch to mispredict.

    The edge nearest to each end is added directly. Any others lie on a piece more than a bin long,
    whose coefficients are small enough to go into a running polynomial without losing digits.
    """
    flat, (depth, height, width), bins = a.ravel(), _rows_of_cells(a.shape), table.shape[2] - 2
    edges, terms = np.empty((3, width), np.int32), np.empty((8, width))
    # Six columns an edge: changes of the polynomial, direct terms, triangles that begin, and end.
    sums = np.zeros(6 * (bins + 4))
    for z, y, k in np.ndindex(depth, height, len(corners)):
        start = (z * a.shape[1] + y) * a.shape[2]
        us, vs, ws = flat[start:], flat[start + corners[k, 1] :], flat[start + corners[k, 2] :]
        for x in range(0 if _describe(edges, terms, us, vs, ws, bins) else width):
            if edges[0, x] > bins and not math.isnan(us[x] + vs[x] + ws[x]):
                _add_triangle(table, 0, us[x], vs[x], ws[x], 1.0)
        for x in range(width):
            first, middle, last = 6 * edges[0, x], 6 * edges[1, x], 6 * edges[2, x]
            for power in range(3):
                rising, falling = terms[2 + power, x], terms[5 + power, x]
                sums[np.uint64(first + 6 + power)] += rising
                sums[np.uint64(middle + power)] += falling - rising
                sums[np.uint64(last - 6 + power)] -= falling
            sums[np.uint64(first + 3)] += terms[0, x]
            sums[np.uint64(last - 3)] += terms[1, x]
            sums[np.uint64(first + 4)] += 1
            sums[np.uint64(last + 5)] += 1

    constant = linear = square = spanning = 0.0
    for edge in range(1, bins + 1):
        row = sums[6 * edge :]
        spanning += row[4] - row[5]
        table[0, 1, edge] += row[5]
        if spanning:
            constant, linear, square = constant + row[0], linear + row[1], square + row[2]
            table[0, 0, edge] += row[3] + constant + edge * (linear + edge * square)
        else:  # only rounding is left
            constant = linear = square = 0.0


@kernel
def _tetrahedra(table: np.ndarray, a: np.ndarray, corners: np.ndarray) -> None:
    flat = a.ravel()
    for z, y, x in np.ndindex(_rows_of_cells(a.shape)):
        at = (z * a.shape[1] + y) * a.shape[2] + x
        for k in range(len(corners)):
            values = (
                flat[at],
                flat[at + corners[k, 1]],
                flat[at + corners[k, 2]],
                flat[at + corners[k, 3]],
            )
            if not math.isnan(values[0] + values[1] + values[2] + values[3]):
                _add_tetrahedron(table, 0, values, 1.0)


@inline
def _cross(p: Pair, q: Pair, edge: int) -> Pair:
    """How far from p to q the first image reaches the edge, and the second's value there."""
    share = (edge - p[0]) / (q[0] - p[0])
    return share, p[1] + share * (q[1] - p[1])


@kernel
def _joint_triangles(
    parts: np.ndarray, wholes: np.ndarray, a: np.ndarray, b: np.ndarray, corners: np.ndarray
) -> None:
    """Above its middle vertex, the part below an edge is the whole less a corner."""
    first, second, bins = a.ravel(), b.ravel(), len(parts) - 2
    for z, y, x in np.ndindex(_rows_of_cells(a.shape)):
        i = (z * a.shape[1] + y) * a.shape[2] + x
        for simplex in range(len(corners)):
            j, k = i + corners[simplex, 1], i + corners[simplex, 2]
            p, q, r = (first[i], second[i]), (first[j], second[j]), (first[k], second[k])
            if math.isnan(p[0] + p[1] + q[0] + q[1] + r[0] + r[1]):
                continue
            p, q = _sorted(p, q)
            q, r = _sorted(q, r)
            p, q = _sorted(p, q)
            middle = _above(q[0], bins)
            _add_triangle(wholes, middle, p[1], q[1], r[1], 1.0)
            for edge in range(_above(p[0], bins), _above(r[0], bins)):
                apex, far, sign = (p, r, 1.0) if edge < middle else (r, p, -1.0)
                (s, u), (t, v) = _cross(apex, q, edge), _cross(apex, far, edge)
                _add_triangle(parts, edge, apex[1], u, v, sign * s * t)


@kernel
def _joint_tetrahedra(
    parts: np.ndarray, wholes: np.ndarray, a: np.ndarray, b: np.ndarray, corners: np.ndarray
) -> None:
    """Between its middle vertices, the part below an edge is a prism: three tetrahedra."""
    first, second, bins = a.ravel(), b.ravel(), len(parts) - 2
    for z, y, x in np.ndindex(_rows_of_cells(a.shape)):
        i = (z * a.shape[1] + y) * a.shape[2] + x
        for simplex in range(len(corners)):
            j, k, n = i + corners[simplex, 1], i + corners[simplex, 2], i + corners[simplex, 3]
            p, q = (first[i], second[i]), (first[j], second[j])
            r, s = (first[k], second[k]), (first[n], second[n])
            if math.isnan(p[0] + p[1] + q[0] + q[1] + r[0] + r[1] + s[0] + s[1]):
                continue
            p, q, r, s = _sorted_four(p, q, r, s)
            lower, upper = _above(q[0], bins), _above(r[0], bins)
            _add_tetrahedron(wholes, upper, (p[1], q[1], r[1], s[1]), 1.0)
            for edge in range(_above(p[0], bins), _above(s[0], bins)):
                if lower <= edge < upper:
                    (pr, at_pr), (ps, at_ps) = _cross(p, r, edge), _cross(p, s, edge)
                    (qr, at_qr), (qs, at_qs) = _cross(q, r, edge), _cross(q, s, edge)
                    _add_tetrahedron(parts, edge, (p[1], q[1], at_qr, at_qs), qr * qs)
                    _add_tetrahedron(parts, edge, (p[1], at_pr, at_qr, at_qs), pr * (1 - qr) * qs)
                    _add_tetrahedron(parts, edge, (p[1], at_pr, at_ps, at_qs), pr * ps * (1 - qs))
                else:
                    apex, far, sign = (p, s, 1.0) if edge < lower else (s, p, -1.0)
                    (f, u), (g, v) = _cross(apex, q, edge), _cross(apex, r, edge)
                    h, w = _cross(apex, far, edge)
                    _add_tetrahedron(parts, edge, (apex[1], u, v, w), sign * f * g * h)
