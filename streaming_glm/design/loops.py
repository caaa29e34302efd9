"""The loops of `CompiledMatrix`. Numbers come as `cells`, by row, or as their `columns`' addresses.

NumPy sweeps a block once each to shift, weight and sum it, and BLAS is slow on thin matrices.
Here a panel of rows is shifted, weighted and multiplied while it is in the cache.
"""

import numpy as np
from numba import carray

from streaming_glm.arrays import Array
from streaming_glm.jit import exact_kernel, floats_at, kernel

PANEL_ROWS = 512


def new_panel(terms: int) -> Array:
    """A row for each dense term, padded to whole tiles, with each row on a cache line's start."""
    shape = (-(-terms // 4) * 4, PANEL_ROWS + 8)
    room = np.zeros(shape[0] * shape[1] + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + shape[0] * shape[1]].reshape(shape)


@kernel
def sum_of_squares(columns: Array, rows: int) -> float:
    total = 0.0
    for address in columns:
        column = carray(floats_at(address), rows)
        for row in range(rows):
            total += column[row] * column[row]
    return total


@kernel
def product(cells: Array, columns: Array, origin: Array, values: Array, rows: int) -> Array:
    slopes, eta = values[1 : 1 + len(origin)], np.empty(rows)
    if len(cells):
        for row in range(len(eta)):
            total, own = values[0], cells[row]
            for at in range(len(origin)):
                total += _minus(own[at], origin[at]) * slopes[at]
            eta[row] = total
    else:
        eta[:] = values[0]
        for at in range(len(origin)):
            column, centre, slope = carray(floats_at(columns[at]), rows), origin[at], slopes[at]
            for row in range(len(eta)):
                eta[row] += _minus(column[row], centre) * slope
    return eta


@kernel
def add_effects(eta: Array, keys: Array, effects: Array) -> None:
    for own in keys:
        for row in range(len(own)):
            eta[row] += effects[own[row]]


@kernel
def accumulate(
    cells: Array,
    columns: Array,
    origin: Array,
    weight: Array,
    slope: Array,
    keys: Array,
    panel: Array,
    gram: Array,
    sums: Array,
    reach: Array,
    by_key: Array,
) -> None:
    """Fills the dense terms' moments, and for each key Σ weight·term and, last, Σ slope."""
    dense, tiles = 1 + len(origin), np.zeros((len(panel), len(panel)))
    panel[0] = 1.0
    for start in range(0, len(slope), PANEL_ROWS):
        stop = min(start + PANEL_ROWS, len(slope))
        rows, root, weights, pull = stop - start, panel[0], weight[start:stop], slope[start:stop]
        level = 0.0
        for row in range(len(weights)):
            root[row] = np.sqrt(weights[row])
        for row in range(rows):
            level += pull[row]
        sums[0] += level
        if len(cells):
            _transpose(cells[start:stop], panel)
        for at in range(1, dense):
            own, centre, total, size = panel[at], origin[at - 1], 0.0, 0.0
            if len(cells):
                for row in range(rows):
                    own[row], total, size = _weigh(
                        own[row], centre, root[row], pull[row], total, size
                    )
            else:
                source = carray(floats_at(columns[at - 1] + 8 * start), rows)
                for row in range(rows):
                    own[row], total, size = _weigh(
                        source[row], centre, root[row], pull[row], total, size
                    )
            sums[at] += total
            reach[at] += size
        _multiply(panel, rows, tiles)
        for category in range(len(keys)):
            own_keys = keys[category, start:stop]
            for row in range(rows):
                key, factor = own_keys[row], root[row]
                for at in range(dense):
                    by_key[key, at] += panel[at, row] * factor
                by_key[key, dense] += pull[row]
    reach[0] = tiles[0, 0]
    for a in range(dense):
        for b in range(a + 1):
            gram[b, a] = gram[a, b] = tiles[b, a]


@kernel
def _weigh(
    value: float, centre: float, root: float, pull: float, total: float, size: float
) -> tuple[float, float, float]:
    term = _minus(value, centre)
    return term * root, total + term * pull, size + abs(term * root) * root


@kernel
def spread(levels: Array, by_combination: Array, by_level: Array) -> None:
    for own in levels:
        for combination in range(len(own)):
            for at in range(by_level.shape[1]):
                by_level[own[combination], at] += by_combination[combination, at]


@kernel
def add_levels(
    levels: Array, weight: Array, by_level: Array, gram: Array, sums: Array, reach: Array
) -> None:
    """Fills the levels' moments. `weight` is that of each combination."""
    dense = by_level.shape[1] - 1
    for category in range(len(levels)):
        own = levels[category]
        for other in levels[:category]:
            for at in range(len(own)):
                gram[own[at], other[at]] += weight[at]
    for a in range(dense, len(gram)):
        gram[a, a] = reach[a] = by_level[a, 0]
        sums[a] = by_level[a, dense]
        for b in range(a):
            gram[b, a] = gram[a, b] = by_level[a, b] if b < dense else gram[a, b]


@kernel
def _transpose(cells: Array, panel: Array) -> None:
    for start in range(0, len(cells), 32):
        strip = cells[start : start + 32]
        for at in range(cells.shape[1]):
            own = panel[at + 1, start : start + 32]
            for row in range(len(strip)):
                own[row] = strip[row, at]


@kernel
def _multiply(panel: Array, rows: int, tiles: Array) -> None:
    """Adds the upper part of panel·panelᵀ, by tiles of 4 × 4 sums that stay in registers."""
    for i in range(0, len(panel), 4):
        a, b, c, d = panel[i], panel[i + 1], panel[i + 2], panel[i + 3]
        for j in range(i, len(panel), 4):
            p, q, r, s = panel[j], panel[j + 1], panel[j + 2], panel[j + 3]
            first = second = third = fourth = (0.0, 0.0, 0.0, 0.0)
            for row in range(rows):
                others = (p[row], q[row], r[row], s[row])
                first, second = _plus(first, a[row], others), _plus(second, b[row], others)
                third, fourth = _plus(third, c[row], others), _plus(fourth, d[row], others)
            for k in range(4):
                tiles[i, j + k] += first[k]
                tiles[i + 1, j + k] += second[k]
                tiles[i + 2, j + k] += third[k]
                tiles[i + 3, j + k] += fourth[k]


Four = tuple[float, float, float, float]


@kernel
def _plus(sums: Four, factor: float, values: Four) -> Four:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@exact_kernel
def _minus(value: float, centre: float) -> float:
    """Kept from being reordered with the products around it, which would undo the shift."""
    return value - centre
