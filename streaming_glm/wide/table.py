"""A few values for each term seen so far, found by the term's key.

To its holder a table never changes, yet a batch must not cost a copy of it. So successive tables
share one store, which is written in place, and a table that someone still holds is handed the
values that were overwritten.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.wide.store import SLOPE, VALUE, Store


class Overwritten(NamedTuple):
    keys: Array  # of one that is repeated, the first holds the oldest numbers
    values: Array | None  # None if they were left alone
    sums: Array  # as they were stored
    is_filled: Array  # one flag, set by the loop that overwrites, which nothing can interrupt


class Table:
    """`fields` has a row for each field and a column for each of `keys`."""

    def __init__(self, key_count: int, keys: Array, fields: Array, room: int = 0) -> None:
        store = Store(key_count, len(fields), len(keys) + room)
        store.write(keys, *_apart(fields))
        self._join(store, 1.0, 0, Lock(), WeakSet())

    def _join(
        self, store: Store, scale: float, version: int, lock: Lock, sharers: WeakSet[Table]
    ) -> Table:
        self.scale = scale  # what forgetting has left of the stored sums
        self._store, self._version, self._lock, self._sharers = store, version, lock, sharers
        self._overwritten: list[Overwritten] = []
        sharers.add(self)
        return self

    def read(self, keys: Array) -> Array:
        with self.current() as store:
            return store.read(keys, self.scale)

    def values(self, keys: Array) -> Array:
        with self.current() as store:
            return store.values_of(keys)

    def keys(self) -> Array:
        with self.current() as store:
            return store.keys()

    def ready_for(self, writes: int) -> Table:
        """The same, in a copy of the store if that is less to keep than what is overwritten."""
        with self.current() as store:
            if writes <= store.key_count:
                return self
            return object.__new__(Table)._join(store.copy(), self.scale, 0, Lock(), WeakSet())

    def faded(self, decay: float) -> Table:
        if decay == 1:
            return self
        with self.current():
            return self._sharer(self.scale * decay, self._version)

    def updated(self, keys: Array, fields: Array) -> Table:
        with self.current() as store:
            before = _apart(store.read(keys, 1.0))
            newer = self._successor(Overwritten(keys, *before, np.ones(1, bool)))
            store.write(keys, *_apart(fields), self.scale)
            return newer

    @contextmanager
    def rewritten(self, overwritten: Overwritten) -> Iterator[tuple[Table, Store]]:
        """A successor and its store, for a caller who fills `overwritten` as it writes."""
        with self.current() as store:
            yield self._successor(overwritten), store

    def _successor(self, overwritten: Overwritten) -> Table:
        earlier, newer = list(self._sharers), self._sharer(self.scale, self._version + 1)
        for table in earlier:
            # By now a store of its own may be the smaller burden.
            if sum(len(each.keys) for each in table._overwritten) > len(self._store.values):
                table._catch_up()
            else:
                table._overwritten.append(overwritten)
        return newer

    def _sharer(self, scale: float, version: int) -> Table:
        return object.__new__(Table)._join(self._store, scale, version, self._lock, self._sharers)

    @contextmanager
    def current(self) -> Iterator[Store]:
        with self._lock:
            if self._overwritten:
                self._catch_up()
            yield self._store

    def _catch_up(self) -> None:
        """Takes back what later tables wrote: in a copy of the store, if anyone still holds one."""
        is_newest = all(table._version <= self._version for table in self._sharers)
        store = self._store if is_newest else self._store.copy()
        for keys, values, sums, is_filled in reversed(self._overwritten):
            if is_filled[0]:
                store.write(keys, values, sums)
        if is_newest:
            self._overwritten = []
        else:
            self._sharers.discard(self)
            self._join(store, self.scale, self._version, self._lock, WeakSet())

    def stored(self) -> tuple[int, Array, Array, float]:
        """What `restored` needs to go on exactly as this table would."""
        with self.current() as store:
            return store.key_count, (keys := store.keys()), store.read(keys, 1.0), self.scale

    @classmethod
    def restored(cls, key_count: int, keys: Array, fields: Array, scale: float) -> Table:
        table = cls(key_count, keys, fields)
        table.scale = scale
        return table

    def __reduce__(self) -> tuple[object, ...]:
        return Table.restored, self.stored()


def _apart(fields: Array) -> tuple[Array, Array]:
    return fields[VALUE], fields[SLOPE:].T
