"""A few values for each term seen so far, found by the term's key.

To its holder a table never changes, yet a batch must not cost a copy of it. So successive tables
share one store, which is written in place, and a table that someone still holds is handed the
values that were overwritten.
"""

from __future__ import annotations

from threading import Lock
from weakref import WeakSet

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel, prefetch
from streaming_glm.wide.compiled import AHEAD

# A term's fields: its coefficient, the past's slope there, and the past's Σ curvature·x², ·x and
# ·(x is stored). With `standardize`, Σ weight·x² and ·x follow. All but the first fade with age.
VALUE, SLOPE, SQUARES, TOTAL, MASS, WEIGHT_SQUARES, WEIGHT_TOTAL = range(7)


class _Store:
    def __init__(self, key_count: int, fields: int) -> None:
        self.slots = np.zeros(key_count, dtype=np.uint32)
        self.rows = np.zeros((1, fields))  # row 0 stays zero, and stands for every unseen term
        self.used = 1
        self.lock = Lock()
        self.tables: WeakSet[Table] = WeakSet()

    def write(self, keys: Array, fields: Array, scale: float) -> None:
        needed = min(self.used + len(keys), len(self.slots) + 1)
        if needed > len(self.rows):
            grown = np.zeros((min(4 * needed, len(self.slots) + 1), len(fields)))
            grown[: self.used] = self.rows[: self.used]
            self.rows = grown
        self.used = _write(self.slots, self.rows, self.used, keys, fields, 1 / scale)


class Table:
    """`fields` has a row for each field and a column for each of `keys`."""

    def __init__(self, key_count: int, keys: Array, fields: Array) -> None:
        store = _Store(key_count, len(fields))
        store.write(keys, fields, 1.0)
        self._join(store, 1.0)

    def _join(self, store: _Store, scale: float) -> None:
        self.key_count, self.field_count = len(store.slots), store.rows.shape[1]
        self.scale = scale  # what forgetting has left of the stored sums
        self._store, self._lock, self._used = store, store.lock, store.used
        self._overwritten: list[tuple[Array, Array]] = []
        store.tables.add(self)

    def read(self, keys: Array, decay: float = 1.0) -> Array:
        with self._lock:
            return self._read(keys, decay)

    def whole(self) -> tuple[Array, Array]:
        """Every key in order, and its fields."""
        with self._lock:
            keys = self._keys()
            return keys, self._read(keys)

    def coefficients(self) -> tuple[Array, Array]:
        with self._lock:
            self._catch_up()
            keys = self._keys()
            return keys, self._store.rows[:, VALUE][self._store.slots[keys]]

    def updated(self, keys: Array, before: Array, after: Array, decay: float) -> Table:
        """All sums times `decay`, which made `before` of these keys' fields; then `after` there."""
        with self._lock:
            self._catch_up()
            store, scale = self._store, self.scale * decay
            if scale != 1:  # dividing by it again would round
                before = _read(store.slots, store.rows, keys, 1.0)
            for table in list(store.tables):
                table._overwritten.append((keys, before))
            store.write(keys, after, scale)
            newer = object.__new__(Table)
            newer._join(store, scale)
            for table in list(store.tables):
                # By now a store of its own is the smaller burden.
                if sum(len(keys) for keys, _ in table._overwritten[1:]) > table._used:
                    table._catch_up()
            return newer

    def _keys(self) -> Array:
        slots = self._store.slots
        return np.flatnonzero((slots > 0) & (slots < self._used)).astype(np.int32)

    def _read(self, keys: Array, decay: float = 1.0) -> Array:
        self._catch_up()
        return _read(self._store.slots, self._store.rows, keys, self.scale * decay)

    def _catch_up(self) -> None:
        """Moves to a store of its own, if a later table has written to the shared one."""
        if not self._overwritten:
            return
        shared, own = self._store, _Store(self.key_count, self.field_count)
        own.slots, own.rows, own.used = shared.slots.copy(), shared.rows.copy(), shared.used
        for overwritten in reversed(self._overwritten):
            own.write(*overwritten, 1.0)
        own.slots[own.slots >= self._used] = 0
        own.rows, own.used, own.lock = own.rows[: self._used].copy(), self._used, self._lock
        shared.tables.discard(self)
        self._join(own, self.scale)

    def stored(self) -> tuple[int, Array, Array, float]:
        """What `restored` needs to go on exactly as this table would."""
        with self._lock:
            self._catch_up()
            keys, store = self._keys(), self._store
            return self.key_count, keys, _read(store.slots, store.rows, keys, 1.0), self.scale

    @classmethod
    def restored(cls, key_count: int, keys: Array, fields: Array, scale: float) -> Table:
        table = cls(key_count, keys, fields)
        table.scale = scale
        return table

    def __reduce__(self) -> tuple[object, ...]:
        return Table.restored, self.stored()


@kernel
def _read(slots: Array, rows: Array, keys: Array, scale: float) -> Array:
    count, last = rows.shape[1], len(keys) - 1
    fields, found = np.empty((count, len(keys))), np.empty(len(keys), dtype=np.uint32)
    for at in range(len(keys)):
        found[at] = slots[np.uint32(keys[at])]
    for at in range(len(keys)):
        coming = count * np.int64(found[min(at + AHEAD, last)])
        prefetch(rows, coming)
        prefetch(rows, coming + count - 1)
        slot = found[at]
        fields[VALUE, at] = rows[slot, VALUE]
        for field in range(SLOPE, MASS + 1):
            fields[field, at] = scale * rows[slot, field]
    for field in range(MASS + 1, count):
        fields[field] = scale * rows[:, field][found]
    return fields


@kernel
def _write(slots: Array, rows: Array, used: int, keys: Array, fields: Array, scale: float) -> int:
    count, last = rows.shape[1], len(keys) - 1
    found = np.empty(len(keys), dtype=np.uint32)
    for at in range(len(keys)):
        key = np.uint32(keys[at])
        is_new = slots[key] == 0
        found[at] = slots[key] = slots[key] + used * is_new
        used += is_new
    for at in range(len(keys)):
        coming = count * np.int64(found[min(at + AHEAD, last)])
        prefetch(rows, coming)
        prefetch(rows, coming + count - 1)
        slot = found[at]
        rows[slot, VALUE] = fields[VALUE, at]
        for field in range(SLOPE, MASS + 1):
            rows[slot, field] = scale * fields[field, at]
    for field in range(MASS + 1, count):
        for at in range(len(keys)):
            rows[found[at], field] = scale * fields[field, at]
    return used
