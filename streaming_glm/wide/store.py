"""Where a table's numbers lie: a row for each term seen, or for every key once many are seen."""

from __future__ import annotations

from copy import copy

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel, prefetch
from streaming_glm.wide.compiled import AHEAD

# A term's fields: its coefficient, the past's slope there, and the past's Σ curvature·x², ·x and
# ·(x is stored). With `standardize`, Σ weight·x² and ·x follow. All but the first fade with age.
VALUE, SLOPE, SQUARES, TOTAL, MASS, WEIGHT_SQUARES, WEIGHT_TOTAL = range(7)

# A row for every key spares a lookup, and may take this many times the memory, up to so many keys.
DIRECT_WASTE, MOST_DIRECT_KEYS = 16, 2**21


class Store:
    def __init__(self, key_count: int, fields: int) -> None:
        self.key_count = key_count
        self.slots: Array | None = np.zeros(key_count, dtype=np.int32)  # None if keys are places
        self.rows = np.zeros((1, fields))  # with slots, row 0 stands for every unseen term
        self.used = 1

    def copy(self) -> Store:
        own = copy(self)
        own.slots, own.rows = None if self.slots is None else self.slots.copy(), self.rows.copy()
        return own

    def keys(self) -> Array:
        """In order: the intercept's, and those of the terms of which anything is known."""
        is_known = (self.rows[:, MASS] != 0) | (self.rows[:, VALUE] != 0)
        is_known = is_known if self.slots is None else is_known[self.slots]
        is_known[0] = True
        return np.flatnonzero(is_known).astype(np.int32)

    def places(self, keys: Array) -> Array:
        return keys if self.slots is None else self.slots.take(keys)

    def claim(self, keys: Array) -> Array:
        """The places of these keys, each of which now has a row of its own."""
        if self.slots is not None and self.used + len(keys) > len(self.rows):
            self._grow(self.slots, min(self.used + len(keys), self.key_count + 1))
        if self.slots is None:
            return keys
        places = np.empty(len(keys), dtype=np.int32)
        self.used = _claim(self.slots, self.used, keys, places)
        return places

    def _grow(self, slots: Array, needed: int) -> None:
        if self.key_count <= min(DIRECT_WASTE * needed, MOST_DIRECT_KEYS):
            rows, seen = np.zeros((self.key_count, self.rows.shape[1])), np.flatnonzero(slots)
            rows[seen] = self.rows[slots[seen]]
            self.slots, self.rows = None, rows
        elif needed > len(self.rows):
            rows = np.zeros((min(4 * needed, self.key_count + 1), self.rows.shape[1]))
            rows[: self.used] = self.rows[: self.used]
            self.rows = rows

    def read(self, keys: Array, scale: float) -> Array:
        return _read(self.rows, self.places(keys), scale)

    def write(self, keys: Array, fields: Array, scale: float) -> None:
        places = self.claim(keys)
        _write(self.rows, places, fields, 1 / scale)


@kernel
def _claim(slots: Array, used: int, keys: Array, places: Array) -> int:
    for at in range(len(keys)):
        key = np.uint32(keys[at])
        is_new = slots[key] == 0
        places[at] = slots[key] = slots[key] + used * is_new
        used += is_new
    return used


@kernel
def _fetch(rows: Array, place: int) -> None:
    start = rows.shape[1] * np.int64(place)
    prefetch(rows, start)
    prefetch(rows, start + MASS)


@kernel
def _read(rows: Array, places: Array, scale: float) -> Array:
    fields, last = np.empty((rows.shape[1], len(places))), len(places) - 1
    for at in range(len(places)):
        _fetch(rows, places[min(at + AHEAD, last)])
        place = np.uint32(places[at])
        fields[VALUE, at] = rows[place, VALUE]
        for field in range(SLOPE, MASS + 1):
            fields[field, at] = scale * rows[place, field]
    for field in range(MASS + 1, len(fields)):
        fields[field] = scale * rows[:, field][places]
    return fields


@kernel
def _write(rows: Array, places: Array, fields: Array, scale: float) -> None:
    last = len(places) - 1
    for at in range(len(places)):
        _fetch(rows, places[min(at + AHEAD, last)])
        place = np.uint32(places[at])
        rows[place, VALUE] = fields[VALUE, at]
        for field in range(SLOPE, MASS + 1):
            rows[place, field] = scale * fields[field, at]
    for field in range(MASS + 1, len(fields)):
        for at in range(len(places)):
            rows[places[at], field] = scale * fields[field, at]
