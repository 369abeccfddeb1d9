"""Exact areas and volumes between the isocontours of a piecewise-linear image.

Values are in bins: edge k is at k, and a missing pixel is NaN. Each simplex adds its cumulative
distribution at the edges that it spans, in closed form, and a unit step at the first edge above
it. The difference along the edges, plus the steps, is the mass in each bin. A *table* holds these
sums as [row, 0, edge] and [row, 1, edge], with one spare edge for what lies above the range.

For two images the same is done once more. The part of a simplex below an edge of the first image
is one simplex or three, and each adds its distribution of the second to that edge's row. Nothing
is divided by an area in the joint plane, so flat simplices and parallel gradients, which give point
and line masses, need no case of their own.
"""

import itertools
import math
from typing import TypeAlias

import numpy as np

from ..engine.jit import inline, kernel

_Vertex: TypeAlias = tuple[float, float]
"""The values of the first image and of the second."""


def areas(a: np.ndarray, bins: int) -> np.ndarray:
    """The mass in each bin of a contiguous (z, y, x) block. Each simplex has mass 1."""
    table = np.zeros((1, 2, bins + 2))
    add = _add_tetrahedra if min(a.shape) > 1 else _add_triangles
    add(table, a, _simplex_offsets(a.shape))
    return _without_rounding(_masses(table)[0], table)


def joint_areas(a: np.ndarray, b: np.ndarray, bins: tuple[int, int]) -> np.ndarray:
    """As `areas`, for each pair of a bin of `a` and a bin of `b`."""
    parts, wholes = np.zeros((2, bins[0] + 2, 2, bins[1] + 2))
    add = _add_joint_tetrahedra if min(a.shape) > 1 else _add_joint_triangles
    add(parts, wholes, a, b, _simplex_offsets(a.shape))
    return _without_rounding(np.diff(_masses(parts)[:-1], axis=0) + _masses(wholes)[1:-1], wholes)


def _simplex_offsets(shape: tuple[int, ...]) -> np.ndarray:
    """For each simplex of a cell in Kuhn's triangulation, the flat offsets of its vertices.

    In 1D, a segment is treated as a square cell that is constant along its second axis.
    """
    strides = [math.prod(shape[k + 1 :]) for k in range(3) if shape[k] > 1]
    strides += [0] * (2 - len(strides))
    return np.array([np.cumsum([0, *order]) for order in itertools.permutations(strides)])


def _masses(table: np.ndarray) -> np.ndarray:
    return np.diff(table[:, 0, :-1], axis=1) + table[:, 1, 1:-1]


def _without_rounding(masses: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Zero the empty bins, which hold the rounding error of a difference of equal sums."""
    return np.where(masses > 1e-13 * table.max(), masses, 0)


@inline
def _edge_above(value: float, bins: int) -> int:
    """The first edge above the value, or one past the last edge."""
    return int(min(max(value + 1, 0), bins + 1))


@inline
def _cell_counts(shape: tuple[int, ...]) -> tuple[int, int, int]:
    return max(shape[0] - 1, 1), max(shape[1] - 1, 1), max(shape[2] - 1, 1)


@inline
def _sort_values(u: float, v: float, w: float) -> tuple[float, float, float]:
    return min(u, v, w), max(min(u, v), min(max(u, v), w)), max(u, v, w)


@inline
def _sort_two(p: _Vertex, q: _Vertex) -> tuple[_Vertex, _Vertex]:
    """In the order of the first image's values."""
    return (p, q) if p[0] <= q[0] else (q, p)


@inline
def _sort_four(
    p: _Vertex, q: _Vertex, r: _Vertex, s: _Vertex
) -> tuple[_Vertex, _Vertex, _Vertex, _Vertex]:
    p, q = _sort_two(p, q)
    r, s = _sort_two(r, s)
    p, r = _sort_two(p, r)
    q, s = _sort_two(q, s)
    q, r = _sort_two(q, r)
    return p, q, r, s


@inline
def _add_triangle(table: np.ndarray, row: int, u: float, v: float, w: float, weight: float) -> None:
    """Add a triangle with the values u, v and w. Its cumulative distribution is two parabolas."""
    bins = table.shape[2] - 2
    a, b, c = _sort_values(u, v, w)
    first = _edge_above(a, bins)
    middle = _edge_above(b, bins)
    last = _edge_above(c, bins)
    table[row, 1, np.uint64(last)] += weight  # an unsigned index spares a test for wrapping around
    if first < last:
        rising = weight / ((b - a) * (c - a))
        falling = weight / ((c - b) * (c - a))
        for edge in range(first, last):
            below = (
                rising * (edge - a) ** 2 if edge < middle else weight - falling * (c - edge) ** 2
            )
            table[row, 0, np.uint64(edge)] += below


@kernel
def _add_tetrahedron(
    table: np.ndarray, row: int, values: tuple[float, float, float, float], weight: float
) -> None:
    """Add a tetrahedron with these values. Its cumulative distribution is three cubics."""
    bins = table.shape[2] - 2
    (a, _), (b, _), (c, _), (d, _) = _sort_four(
        (values[0], 0.0), (values[1], 0.0), (values[2], 0.0), (values[3], 0.0)
    )
    first = _edge_above(a, bins)
    second = _edge_above(b, bins)
    third = _edge_above(c, bins)
    last = _edge_above(d, bins)
    table[row, 1, last] += weight
    for edge in range(first, second):
        table[row, 0, edge] += weight * (edge - a) ** 3 / ((b - a) * (c - a) * (d - a))
    for edge in range(second, third):
        t = edge - b
        cubic = (c - a + d - b) / ((c - b) * (d - b))
        below = (b - a) ** 2 + t * (3 * (b - a) + t * (3 - cubic * t))
        table[row, 0, edge] += weight * below / ((c - a) * (d - a))
    for edge in range(third, last):
        table[row, 0, edge] += weight * (1 - (d - edge) ** 3 / ((d - a) * (d - b) * (d - c)))


@inline
def _triangle_terms(
    edges: np.ndarray, terms: np.ndarray, us: np.ndarray, vs: np.ndarray, ws: np.ndarray, bins: int
) -> bool:
    """Work out what each of a row of triangles adds, in a loop that vectorises.

    A triangle that is missing, or not wholly in range, is sent to a spare edge above the range.
    Returns whether all were in range.

    Parameters
    ----------
    edges
        Output, (3, triangle): the edge above each of the sorted values.
    terms
        Output, (8, triangle): the cumulative distribution at the first and last edges spanned,
        then the coefficients of 1, edge and edge² in the rising parabola and in the falling one.
    us, vs, ws
        The values at each triangle's vertices.
    """
    all_inside = True
    for x in range(edges.shape[1]):
        p, q, r = _sort_values(us[x], vs[x], ws[x])
        inside = (p >= 0) & (r < bins) & (us[x] + vs[x] + ws[x] >= 0)  # the sum finds NaN
        all_inside &= inside
        if not inside:
            p = q = r = bins + 1.0
        first = np.floor(p) + 1
        middle = np.floor(q) + 1
        last = np.floor(r) + 1
        rising = 1 / ((q - p) * (r - p))
        falling = 1 / ((r - q) * (r - p))
        edges[0, x] = first
        edges[1, x] = middle
        edges[2, x] = last
        terms[0, x] = rising * (first - p) ** 2 if first < middle else 0.0
        terms[1, x] = 1 - falling * (r - last + 1) ** 2 if middle < last else 0.0
        # A parabola is needed only if it spans more than that one edge.
        rising = rising if first + 1 < middle else 0.0
        falling = falling if middle + 1 < last else 0.0
        terms[2, x] = rising * p * p
        terms[3, x] = -2 * rising * p
        terms[4, x] = rising
        terms[5, x] = (1.0 if middle + 1 < last else 0.0) - falling * r * r
        terms[6, x] = 2 * falling * r
        terms[7, x] = -falling
    return all_inside


# `_add_triangles` keeps six sums for each edge: the changes of a running parabola's three
# coefficients, the terms that are added directly, and the triangles that start and end there.
_SUMS = 6
_DIRECT, _STARTS, _ENDS = range(3, _SUMS)


@kernel
def _add_triangles(table: np.ndarray, a: np.ndarray, offsets: np.ndarray) -> None:
    """`_add_triangle` for each, but with no loop over edges and so no branch to mispredict.

    The edge nearest to each end is added directly. Any others lie on a piece more than a bin long,
    whose coefficients are small enough to go into a running parabola without losing digits.
    """
    flat = a.ravel()
    depth, height, width = _cell_counts(a.shape)
    bins = table.shape[2] - 2
    edges = np.empty((3, width), np.int32)
    terms = np.empty((8, width))
    sums = np.zeros(_SUMS * (bins + 4))
    for z, y, k in np.ndindex(depth, height, len(offsets)):
        us = flat[(z * a.shape[1] + y) * a.shape[2] :]
        vs = us[offsets[k, 1] :]
        ws = us[offsets[k, 2] :]
        if not _triangle_terms(edges, terms, us, vs, ws, bins):
            for x in range(width):
                if edges[0, x] > bins and not math.isnan(us[x] + vs[x] + ws[x]):
                    _add_triangle(table, 0, us[x], vs[x], ws[x], 1.0)
        for x in range(width):
            first = _SUMS * edges[0, x]
            middle = _SUMS * edges[1, x]
            last = _SUMS * edges[2, x]
            for power in range(3):
                rising = terms[2 + power, x]
                falling = terms[5 + power, x]
                sums[np.uint64(first + _SUMS + power)] += rising
                sums[np.uint64(middle + power)] += falling - rising
                sums[np.uint64(last - _SUMS + power)] -= falling
            sums[np.uint64(first + _DIRECT)] += terms[0, x]
            sums[np.uint64(last - _SUMS + _DIRECT)] += terms[1, x]
            sums[np.uint64(first + _STARTS)] += 1
            sums[np.uint64(last + _ENDS)] += 1

    constant = linear = square = spanning = 0.0
    for edge in range(1, bins + 1):
        row = sums[_SUMS * edge :]
        spanning += row[_STARTS] - row[_ENDS]
        table[0, 1, edge] += row[_ENDS]
        if spanning:
            constant += row[0]
            linear += row[1]
            square += row[2]
            table[0, 0, edge] += row[_DIRECT] + constant + edge * (linear + edge * square)
        else:  # only rounding error is left
            constant = linear = square = 0.0


@kernel
def _add_tetrahedra(table: np.ndarray, a: np.ndarray, offsets: np.ndarray) -> None:
    flat = a.ravel()
    for z, y, x in np.ndindex(_cell_counts(a.shape)):
        i = (z * a.shape[1] + y) * a.shape[2] + x
        for k in range(len(offsets)):
            values = (
                flat[i],
                flat[i + offsets[k, 1]],
                flat[i + offsets[k, 2]],
                flat[i + offsets[k, 3]],
            )
            if not math.isnan(values[0] + values[1] + values[2] + values[3]):
                _add_tetrahedron(table, 0, values, 1.0)


@inline
def _vertex(a: np.ndarray, b: np.ndarray, index: int) -> _Vertex:
    return a[index], b[index]


@inline
def _crossing(p: _Vertex, q: _Vertex, edge: int) -> tuple[float, float]:
    """How far from p to q the first image equals `edge`, and the second's value there."""
    fraction = (edge - p[0]) / (q[0] - p[0])
    return fraction, p[1] + fraction * (q[1] - p[1])


@kernel
def _add_joint_triangles(
    parts: np.ndarray, wholes: np.ndarray, a: np.ndarray, b: np.ndarray, offsets: np.ndarray
) -> None:
    """Add each triangle's distribution of `b`, in the rows of the edges of `a`.

    Up to its middle vertex, the part below an edge is a corner. Beyond, it is the whole triangle
    less the opposite corner. Corners go in `parts`. The whole goes once in `wholes`, in the row of
    the first edge beyond the middle vertex.
    """
    flat_a = a.ravel()
    flat_b = b.ravel()
    bins = len(parts) - 2
    for z, y, x in np.ndindex(_cell_counts(a.shape)):
        i = (z * a.shape[1] + y) * a.shape[2] + x
        for k in range(len(offsets)):
            p = _vertex(flat_a, flat_b, i)
            q = _vertex(flat_a, flat_b, i + offsets[k, 1])
            r = _vertex(flat_a, flat_b, i + offsets[k, 2])
            if math.isnan(p[0] + p[1] + q[0] + q[1] + r[0] + r[1]):
                continue
            p, q = _sort_two(p, q)
            q, r = _sort_two(q, r)
            p, q = _sort_two(p, q)
            middle = _edge_above(q[0], bins)
            _add_triangle(wholes, middle, p[1], q[1], r[1], 1.0)
            for edge in range(_edge_above(p[0], bins), _edge_above(r[0], bins)):
                apex = p if edge < middle else r
                far = r if edge < middle else p
                sign = 1.0 if edge < middle else -1.0
                s, u = _crossing(apex, q, edge)
                t, v = _crossing(apex, far, edge)
                _add_triangle(parts, edge, apex[1], u, v, sign * s * t)


@kernel
def _add_joint_tetrahedra(
    parts: np.ndarray, wholes: np.ndarray, a: np.ndarray, b: np.ndarray, offsets: np.ndarray
) -> None:
    """As `_add_joint_triangles`, in 3D.

    Between its two middle vertices, the part below an edge is a prism: three tetrahedra.
    """
    flat_a = a.ravel()
    flat_b = b.ravel()
    bins = len(parts) - 2
    for z, y, x in np.ndindex(_cell_counts(a.shape)):
        i = (z * a.shape[1] + y) * a.shape[2] + x
        for k in range(len(offsets)):
            p = _vertex(flat_a, flat_b, i)
            q = _vertex(flat_a, flat_b, i + offsets[k, 1])
            r = _vertex(flat_a, flat_b, i + offsets[k, 2])
            s = _vertex(flat_a, flat_b, i + offsets[k, 3])
            if math.isnan(p[0] + p[1] + q[0] + q[1] + r[0] + r[1] + s[0] + s[1]):
                continue
            p, q, r, s = _sort_four(p, q, r, s)
            lower = _edge_above(q[0], bins)
            upper = _edge_above(r[0], bins)
            _add_tetrahedron(wholes, upper, (p[1], q[1], r[1], s[1]), 1.0)
            for edge in range(_edge_above(p[0], bins), _edge_above(s[0], bins)):
                if lower <= edge < upper:
                    pr, at_pr = _crossing(p, r, edge)
                    ps, at_ps = _crossing(p, s, edge)
                    qr, at_qr = _crossing(q, r, edge)
                    qs, at_qs = _crossing(q, s, edge)
                    _add_tetrahedron(parts, edge, (p[1], q[1], at_qr, at_qs), qr * qs)
                    _add_tetrahedron(parts, edge, (p[1], at_pr, at_qr, at_qs), pr * (1 - qr) * qs)
                    _add_tetrahedron(parts, edge, (p[1], at_pr, at_ps, at_qs), pr * ps * (1 - qs))
                else:
                    apex = p if edge < lower else s
                    far = s if edge < lower else p
                    sign = 1.0 if edge < lower else -1.0
                    f, u = _crossing(apex, q, edge)
                    g, v = _crossing(apex, r, edge)
                    h, w = _crossing(apex, far, edge)
                    _add_tetrahedron(parts, edge, (apex[1], u, v, w), sign * f * g * h)
