"""A table's separate columns, standing for one matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.lazy import lazy


class Stacked:
    """`np.asarray` joins them. The compiled loops read them where they are, which spares a copy."""

    def __init__(self, columns: list[Array]) -> None:
        self._columns = [np.ascontiguousarray(column, np.float64) for column in columns]
        self.shape = (len(columns[0]), len(columns))

    @lazy
    def addresses(self) -> Array:
        """Where each column starts, for as long as this object lives."""
        return np.array([column.ctypes.data for column in self._columns], np.int64)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self[:]

    def __getitem__(self, rows: slice | Array) -> Array:
        taken = np.concatenate([column[rows] for column in self._columns])
        return taken.reshape(self.shape[1], len(taken) // self.shape[1]).T
