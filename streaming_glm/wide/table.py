"""A few values for each term seen so far, found by the term's key.

To its holder a table never changes, yet a batch must not cost a copy of it. So successive tables
share one store, which is written in place, and a table that someone still holds is handed the
values that were overwritten.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from weakref import WeakSet

from streaming_glm.arrays import Array
from streaming_glm.wide.store import VALUE, Store


class Table:
    """`fields` has a row for each field and a column for each of `keys`."""

    def __init__(self, key_count: int, keys: Array, fields: Array) -> None:
        store = Store(key_count, len(fields))
        store.write(keys, fields, 1.0)
        self._join(store, 1.0, Lock(), WeakSet())

    def _join(self, store: Store, scale: float, lock: Lock, sharers: WeakSet[Table]) -> None:
        self.scale = scale  # what forgetting has left of the stored sums
        self._store, self._lock, self._sharers = store, lock, sharers
        self._overwritten: list[tuple[Array, Array]] = []
        sharers.add(self)

    def read(self, keys: Array, decay: float = 1.0) -> Array:
        with self._current() as store:
            return store.read(keys, self.scale * decay)

    def whole(self) -> tuple[Array, Array]:
        """Every key in order, and its fields."""
        with self._current() as store:
            return (keys := store.keys()), store.read(keys, self.scale)

    def coefficients(self) -> tuple[Array, Array]:
        with self._current() as store:
            return (keys := store.keys()), store.rows[:, VALUE][store.places(keys)]

    def updated(self, keys: Array, before: Array, after: Array, decay: float) -> Table:
        """All sums times `decay`, which made `before` of these keys' fields; then `after` there."""
        with self._current() as store:
            if self.scale * decay != 1:  # dividing by it again would round
                before = store.read(keys, 1.0)
            newer = self._successor(keys, before, decay)
            store.write(keys, after, newer.scale)
            return newer

    def _successor(self, keys: Array, before: Array, decay: float) -> Table:
        for table in list(self._sharers):
            # By now a store of its own may be the smaller burden.
            if sum(len(keys) for keys, _ in table._overwritten) > len(self._store.rows):
                table._catch_up()
            else:
                table._overwritten.append((keys, before))
        newer = object.__new__(Table)
        newer._join(self._store, self.scale * decay, self._lock, self._sharers)
        return newer

    @contextmanager
    def _current(self) -> Iterator[Store]:
        with self._lock:
            self._catch_up()
            yield self._store

    def _catch_up(self) -> None:
        """Moves to a store of its own, if a later table has written to the shared one."""
        if self._overwritten:
            own = self._store.copy()
            for keys, fields in reversed(self._overwritten):
                own.write(keys, fields, 1.0)
            self._sharers.discard(self)
            self._join(own, self.scale, self._lock, WeakSet())

    def stored(self) -> tuple[int, Array, Array, float]:
        """What `restored` needs to go on exactly as this table would."""
        with self._current() as store:
            return store.key_count, (keys := store.keys()), store.read(keys, 1.0), self.scale

    @classmethod
    def restored(cls, key_count: int, keys: Array, fields: Array, scale: float) -> Table:
        table = cls(key_count, keys, fields)
        table.scale = scale
        return table

    def __reduce__(self) -> tuple[object, ...]:
        return Table.restored, self.stored()
