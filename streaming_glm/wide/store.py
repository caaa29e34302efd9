"""Where a table's numbers lie: a place for each term seen, or for every key once many are seen."""

from __future__ import annotations

from copy import copy

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel, prefetch
from streaming_glm.wide.compiled import AHEAD, aligned

# A term's fields: its coefficient, the past's slope there, and the past's Σ curvature·x², ·x and
# ·(x is stored). With `standardize`, Σ weight·x² and ·x follow. All but the first fade with age.
VALUE, SLOPE, SQUARES, TOTAL, MASS, WEIGHT_SQUARES, WEIGHT_TOTAL = range(7)

# A place for every key spares a lookup, and may take so many times the memory, up to so many keys.
DIRECT_WASTE, MOST_DIRECT_KEYS = 16, 2**21


class Store:
    """Values lie apart from sums, since they are read apart and then fit in the cache."""

    def __init__(self, key_count: int, fields: int, room: int) -> None:
        self.key_count = key_count
        is_direct = self._is_crowded(room)
        # None if keys are places. With slots, place 0 stands for every unseen term.
        self.slots = None if is_direct else np.zeros(key_count, dtype=np.int32)
        self.values, self.sums = _blank(key_count if is_direct else 1, fields - SLOPE)
        self.used = np.ones(1, np.int64)  # an array, so that no interrupt parts it from `slots`

    def copy(self) -> Store:
        own = copy(self)
        own.slots = None if self.slots is None else self.slots.copy()
        own.values, own.sums = self._moved(len(self.values), slice(None), slice(None))
        own.used = self.used.copy()
        return own

    def keys(self) -> Array:
        """In order: the intercept's, and those of the terms of which anything is known."""
        is_known = (self.sums[:, MASS - SLOPE] != 0) | (self.values != 0)
        is_known = is_known if self.slots is None else is_known[self.slots]
        is_known[0] = True
        return np.flatnonzero(is_known).astype(np.int32)

    def places(self, keys: Array) -> Array:
        return keys if self.slots is None else _taken(self.slots, keys)

    def claim(self, keys: Array) -> Array:
        """The places of these keys, each of which now has one of its own."""
        needed = min(int(self.used[0]) + len(keys), self.key_count + 1)
        if self.slots is not None and needed > len(self.values):
            self._grow(self.slots, needed)
        return keys if self.slots is None else _claim(self.slots, self.used, keys)

    def _is_crowded(self, needed: int) -> bool:
        return self.key_count <= min(DIRECT_WASTE * needed, MOST_DIRECT_KEYS)

    def _grow(self, slots: Array, needed: int) -> None:
        if self._is_crowded(needed):
            seen = np.flatnonzero(slots != 0)
            moved = self._moved(self.key_count, slots[seen], seen)
            self.slots, (self.values, self.sums) = None, moved
        else:
            used = slice(self.used[0])
            self.values, self.sums = self._moved(min(4 * needed, self.key_count + 1), used, used)

    def _moved(
        self, size: int, source: Array | slice, target: Array | slice
    ) -> tuple[Array, Array]:
        values, sums = _blank(size, self.sums.shape[1])
        values[target], sums[target] = self.values[source], self.sums[source]
        return values, sums

    def values_of(self, keys: Array) -> Array:
        return _taken(self.values, self.places(keys))

    def read(self, keys: Array, scale: float) -> Array:
        return _read(self.values, self.sums, self.places(keys), scale)

    def write(self, keys: Array, values: Array | None, sums: Array, scale: float = 1.0) -> None:
        """`sums` has a row for each key, which may stop short of the last field.

        Of a repeated key, the first row counts.
        """
        places = self.claim(keys)
        _write(self.values, self.sums, places, values, sums, 1 / scale)


def _blank(size: int, sums: int) -> tuple[Array, Array]:
    return np.zeros(size), aligned(np.zeros, size, sums)


@kernel
def _taken(entries: Array, places: Array) -> Array:
    taken = np.empty(len(places), entries.dtype)
    for at in range(len(places)):
        taken[at] = entries[np.uint32(places[at])]
    return taken


@kernel
def _claim(slots: Array, used: Array, keys: Array) -> Array:
    places, count = np.empty(len(keys), np.int32), used[0]
    for at in range(len(keys)):
        key = np.uint32(keys[at])
        is_new = slots[key] == 0
        places[at] = slots[key] = slots[key] + count * is_new
        count += is_new
    used[0] = count
    return places


@kernel
def _read(values: Array, sums: Array, places: Array, scale: float) -> Array:
    fields, last = np.empty((SLOPE + sums.shape[1], len(places))), len(places) - 1
    for at in range(len(places)):
        prefetch(sums, sums.shape[1] * np.int64(places[min(at + AHEAD, last)]))
        place = np.uint32(places[at])
        fields[VALUE, at] = values[place]
        for field in range(SLOPE, len(fields)):
            fields[field, at] = scale * sums[place, field - SLOPE]
    return fields


@kernel
def _write(
    values: Array,
    sums: Array,
    places: Array,
    new_values: Array | None,
    new_sums: Array,
    scale: float,
) -> None:
    for at in range(len(places) - 1, -1, -1):
        prefetch(sums, sums.shape[1] * np.int64(places[max(at - AHEAD, 0)]))
        place = np.uint32(places[at])
        if new_values is not None:
            values[place] = new_values[at]
        for field in range(new_sums.shape[1]):
            sums[place, field] = scale * new_sums[at, field]


@kernel
def fetch_run(sums: Array, places: Array, first: int, last: int, flat: Array) -> None:
    """The first four sums of these terms, each to its own position in `flat`."""
    run, own, end = places[first:], flat[4 * first :], len(places) - first - 1
    for at in range(last - first):
        prefetch(sums, sums.shape[1] * np.int64(run[np.uint64(min(at + AHEAD, end))]))
        place = np.uint32(run[at])
        four = sums[place, 0], sums[place, 1], sums[place, 2], sums[place, 3]
        own[4 * at], own[4 * at + 1], own[4 * at + 2], own[4 * at + 3] = four


@kernel
def put_run(
    values: Array, sums: Array, places: Array, first: int, last: int, goals: Array, flat: Array
) -> None:
    """`flat` holds four sums for each term of this run alone."""
    run, own = places[first:last], goals[first:last]
    for at in range(len(run)):
        place = np.uint32(run[at])
        four = flat[4 * at], flat[4 * at + 1], flat[4 * at + 2], flat[4 * at + 3]
        sums[place, 0], sums[place, 1], sums[place, 2], sums[place, 3] = four
        values[place] = own[at]
