"""A batch's rows in the order in which they are learned, and copied so a stretch at a time."""

from __future__ import annotations

from functools import lru_cache
from math import gcd
from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel, prefetch
from streaming_glm.wide.compiled import aligned
from streaming_glm.wide.walk import lanes
from streaming_glm.wide.walk.gathered import SparseRows
from streaming_glm.wide.walk.lanes import LANES

GOLDEN = 0.6180339887
ROWS_AHEAD = 16


class Stretch(NamedTuple):
    """Each row fills whole groups of lanes. The spare ones have the intercept's key, and zero."""

    starts: Array  # each row's first group, then the end
    keys: Array
    values: Array
    label: Array
    weight: Array
    eta: Array  # a row's offset, to which learning it adds the rest of its prediction

    def head(self, count: int) -> Stretch:
        starts = self.starts[: count + 1]
        own, rows = slice(LANES * starts[-1]), slice(count)
        return Stretch(starts, self.keys[own], self.values[own], *(a[rows] for a in self[3:]))


class Ordered:
    """Any run of these rows is drawn evenly from the batch, however that is sorted."""

    def __init__(self, rows: SparseRows) -> None:
        self.matrix, count = rows.matrix, len(rows.label)
        # As the compiled copy needs them, which they nearly always are.
        columns, self._data = self.matrix.indices, np.ascontiguousarray(self.matrix.data, float)
        self._columns = np.ascontiguousarray(columns, np.result_type(columns, np.int32))
        self.order = order = _spread_out(count)
        self.label, ones = rows.label[order], np.ones(count)
        self.weight = ones if rows.weight is None else rows.weight[order]
        self.own_weight = ones if rows.own_weight is None else rows.own_weight[order]
        self.offset = None if rows.offset is None else rows.offset[order]
        self.eta = np.zeros(count) if self.offset is None else self.offset.astype(float)

    def __len__(self) -> int:
        return len(self.order)

    def stretch(self, start: int, stop: int) -> Stretch:
        matrix, own = self.matrix, slice(start, stop)
        starts = _group_starts(matrix.indptr, self.order[own])
        size = LANES * int(starts[-1])
        keys, values = np.empty(size, np.int32), aligned(np.empty, size, 1).ravel()
        _copy(matrix.indptr, self._columns, self._data, self.order[own], keys, values)
        return Stretch(starts, keys, values, self.label[own], self.weight[own], self.eta[own])


@lru_cache(maxsize=1)
def _spread_out(count: int) -> Array:
    stride = int(GOLDEN * count)
    while gcd(stride, count) > 1:
        stride += 1
    return np.arange(count) * stride % count


@kernel
def _group_starts(row_starts: Array, rows: Array) -> Array:
    starts, groups = np.zeros(len(rows) + 1, np.int64), 0
    for at in range(len(rows)):
        groups += (row_starts[rows[at] + 1] - row_starts[rows[at]] + LANES - 1) // LANES
        starts[at + 1] = groups
    return starts


@kernel
def _copy(
    row_starts: Array, columns: Array, data: Array, rows: Array, keys: Array, values: Array
) -> None:
    group = 0
    for at in range(len(rows)):
        start, stop = np.int64(row_starts[rows[at]]), np.int64(row_starts[rows[at] + 1])
        ahead = row_starts[rows[min(at + ROWS_AHEAD, len(rows) - 1)]] - start
        prefetch(columns, ahead + stop)
        prefetch(data, ahead + stop)
        for first in range(start, stop, LANES):
            prefetch(columns, ahead + first)
            prefetch(data, ahead + first)
            if first + LANES <= len(columns):
                lanes.copy_few(columns, first, stop - first, 1, keys, group)
                lanes.copy_few(data, first, stop - first, 0, values, group)
            else:
                for lane in range(LANES):
                    is_held = first + lane < stop
                    keys[LANES * group + lane] = columns[first + lane] + 1 if is_held else 0
                    values[LANES * group + lane] = data[first + lane] if is_held else 0.0
            group += 1
