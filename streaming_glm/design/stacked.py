"""A table's separate columns, standing for one matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from streaming_glm.arrays import Array


class Stacked:
    """`np.asarray` joins them. The compiled loops read them where they are, which spares a copy."""

    def __init__(self, columns: list[Array]) -> None:
        self.columns, self.shape = columns, (len(columns[0]), len(columns))
        self._joined: Array | None = None
        self._addresses: Array | None = None

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if self._joined is None:
            joined = np.concatenate(self.columns, dtype=np.float64).reshape(self.shape[::-1])
            self.columns, self._joined, self._addresses = list(joined), joined.T, None
        return self._joined

    def __getitem__(self, rows: slice | Array) -> Array:
        if self._joined is not None or (isinstance(rows, slice) and rows.step is None):
            return np.asarray(self)[rows]
        return np.array([column[rows] for column in self.columns], dtype=np.float64).T

    def addresses(self) -> Array:
        """Where each column starts, as contiguous float64, until they are joined."""
        if self._addresses is None:
            self.columns = [np.ascontiguousarray(column, np.float64) for column in self.columns]
            self._addresses = np.array([column.ctypes.data for column in self.columns], np.int64)
        return self._addresses
