"""A run of rows as NumPy arrays: what every kind of input becomes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.columns import Columns
from streaming_glm.design.stacked import Stacked

NULL = "null or NaN"
NOT_A_NUMBER = "not a number"
UNKNOWN_CLASS = "not among the classes"


class Coded(NamedTuple):
    """A categorical column: each row's position in `levels`, or −1 for a null."""

    codes: Array
    levels: list[str]


class Fault(NamedTuple):
    column: str
    reason: str
    rows: Array  # a mask


@dataclass
class Block:
    columns: Columns  # with every width known
    numbers: Any  # rows × numbers: a NumPy array, Stacked columns or a SciPy CSR matrix
    categories: tuple[Coded, ...] = ()
    label: Array | None = None
    weight: Array | None = None
    offset: Array | None = None
    time: Array | None = None  # seconds
    faults: tuple[Fault, ...] = ()  # those that only decoding can see, such as unreadable text
    may_compile: bool = False  # whether the whole job is large enough to repay loading Numba
    # What a measure worked out about this very block, for its later passes.
    prepared: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.numbers.shape[0]

    @property
    def is_dense(self) -> bool:
        return isinstance(self.numbers, np.ndarray | Stacked)

    @property
    def nbytes(self) -> int:
        """About how much memory it holds, with what passes work out about it."""
        cells = prod(self.numbers.shape) if self.is_dense else 2 * self.numbers.nnz
        cells += len(self) * (3 + 2 * len(self.categories)) + self.numbers.shape[1] // 64
        names = sum(len(level) + 100 for _, levels in self.categories for level in levels)
        screened = self.prepared.get("screened", (None,))[0]
        return 8 * cells + names + (0 if screened is None else screened.nbytes)

    def __getitem__(self, rows: slice | Array) -> Block:
        roles = (self.label, self.weight, self.offset, self.time)
        label, weight, offset, time = (None if role is None else role[rows] for role in roles)
        categories = tuple(Coded(codes[rows], levels) for codes, levels in self.categories)
        faults = tuple(fault._replace(rows=fault.rows[rows]) for fault in self.faults)
        numbers = self.numbers[rows]
        return Block(self.columns, numbers, categories, label, weight, offset, time, faults)

    def matrix(self) -> Any:
        """The numbers for NumPy or SciPy. Stacked columns are joined, once."""
        if isinstance(self.numbers, Stacked):
            self.numbers = np.asarray(self.numbers)
        return self.numbers

    def split(self, most_rows: int) -> Iterator[Block]:
        """Pieces of nearly equal length, none of them empty."""
        count = -(-len(self) // most_rows)
        for piece in range(count):
            start, stop = (len(self) * edge // count for edge in (piece, piece + 1))
            yield self if count == 1 else self[start:stop]
