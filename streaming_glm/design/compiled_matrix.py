"""The design matrix's two hot products as compiled loops, for work that repays loading Numba.

NumPy sweeps a block once each to shift, weight and sum it, and BLAS is slow on thin matrices.
Here a panel of rows is shifted, weighted and multiplied while it is in the cache.
"""

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design import polynomial
from streaming_glm.design.basis import Predictor
from streaming_glm.design.matrix import DesignMatrix, Moments, level_positions
from streaming_glm.jit import exact_kernel, kernel

PANEL_ROWS = 256


class CompiledMatrix(DesignMatrix):
    """For dense numbers, with or without categories."""

    def _prepare(self) -> None:
        terms, numbers, self.origin = self.basis.terms, self.block.numbers, self.basis.origin
        if terms.degree > 1:
            numbers = polynomial.expand(numbers - self.origin, terms.degree)
            self.origin = np.zeros(numbers.shape[1])
        self.is_by_row = numbers.strides[0] >= numbers.strides[1]
        # One layout and one set of flags, so that each loop is compiled once.
        self.cells = np.ascontiguousarray(numbers if self.is_by_row else numbers.T, float).view()
        self.cells.flags.writeable = False
        self.levels = level_positions(self.block, terms)

    def _product(self, predictor: Predictor) -> Array:
        if predictor.values.ndim > 1:
            return super()._product(predictor)
        return _product(self.cells, self.is_by_row, self.origin, self.levels, predictor.values)

    def moments(self, weight: Array | None, slope: Array, origin: Array | None = None) -> Moments:
        size, rows = self.basis.terms.size, len(self.block)
        gram, (sums, reach) = np.zeros((size, size)), np.zeros((2, size))
        weight = np.ones(rows) if weight is None else np.require(weight, float, ["C", "W"])
        arguments = (self.cells, self.is_by_row, self.origin, self.levels, weight, slope)
        _accumulate(*arguments, _panel(1 + len(self.origin)), gram, sums, reach)
        return Moments(gram, sums, None if origin is None else reach)


def _panel(terms: int) -> Array:
    """A row for each dense term, padded to whole tiles, with each row on a cache line's start."""
    shape = (-(-terms // 4) * 4, PANEL_ROWS + 8)
    room = np.zeros(shape[0] * shape[1] + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + shape[0] * shape[1]].reshape(shape)


@kernel
def _product(cells: Array, is_by_row: bool, origin: Array, levels: Array, values: Array) -> Array:
    slopes = values[1 : 1 + len(origin)]
    eta = np.empty(levels.shape[1])
    if is_by_row:
        for row in range(len(eta)):
            total, own = values[0], cells[row]
            for at in range(len(origin)):
                total += _minus(own[at], origin[at]) * slopes[at]
            eta[row] = total
    else:
        eta[:] = values[0]
        for at in range(len(origin)):
            column, centre, slope = cells[at], origin[at], slopes[at]
            for row in range(len(eta)):
                eta[row] += _minus(column[row], centre) * slope
    for own in levels:
        for row in range(len(eta)):
            if own[row] > 0:
                eta[row] += values[own[row]]
    return eta


@kernel
def _accumulate(
    cells: Array,
    is_by_row: bool,
    origin: Array,
    levels: Array,
    weight: Array,
    slope: Array,
    panel: Array,
    gram: Array,
    sums: Array,
    reach: Array,
) -> None:
    dense, tiles = 1 + len(origin), np.zeros((len(panel), len(panel)))
    for start in range(0, len(weight), PANEL_ROWS):
        stop = min(start + PANEL_ROWS, len(weight))
        rows, root, pull = stop - start, panel[0], slope[start:stop]
        for row in range(rows):
            root[row] = np.sqrt(weight[start:stop][row])
        sums[0] += pull.sum()
        if is_by_row:
            _transpose(cells[start:stop], panel)
        for at in range(1, dense):
            own, centre, total, size = panel[at], origin[at - 1], 0.0, 0.0
            if not is_by_row:
                source = cells[at - 1, start:stop]
                for row in range(rows):
                    own[row] = source[row]
            for row in range(rows):
                term = _minus(own[row], centre)
                total += term * pull[row]
                own[row] = term * root[row]
                size += abs(own[row]) * root[row]
            sums[at] += total
            reach[at] += size
        _multiply(panel, rows, tiles)
        if len(levels):
            _add_levels(levels, start, weight, slope, panel[:dense], gram, sums)
    reach[0] = tiles[0, 0]
    for a in range(len(gram)):
        if a >= dense:
            gram[a, a] = reach[a] = gram[a, 0]
        for b in range(a + 1):
            gram[b, a] = gram[a, b] = tiles[b, a] if a < dense else gram[a, b]


@kernel
def _add_levels(
    levels: Array, start: int, weight: Array, slope: Array, panel: Array, gram: Array, sums: Array
) -> None:
    """Adds the levels' products with the dense terms and with earlier categories' levels."""
    stop = min(start + PANEL_ROWS, len(weight))
    weights, pull, root = weight[start:stop], slope[start:stop], panel[0]
    for category in range(len(levels)):
        own = levels[category, start:stop]
        for row in range(len(own)):
            sums[own[row]] += pull[row]
            products = gram[own[row]]
            for at in range(len(panel)):
                products[at] += panel[at, row] * root[row]
        for earlier in range(category):
            other = levels[earlier, start:stop]
            for row in range(len(own)):
                gram[own[row], other[row]] += weights[row]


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
