"""The terms of a model, in order: the intercept, the monomials, then each category's levels."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from math import isfinite

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design import polynomial
from streaming_glm.design.block import Block, Coded
from streaming_glm.design.columns import Columns
from streaming_glm.design.combinations import Combinations
from streaming_glm.errors import DataError
from streaming_glm.lazy import lazy

MOST_MONOMIALS = 2**20
MOST_LEVELS = 100_000  # the keys of stored wide models depend on it


@dataclass(frozen=True)
class Terms:
    numbers: int
    degree: int = 1
    levels: tuple[tuple[str, ...], ...] = ()  # sorted, for each categorical column

    def __post_init__(self) -> None:
        if any(len(levels) > MOST_LEVELS for levels in self.levels):
            raise DataError(
                f"A column has over {MOST_LEVELS:,} distinct values, too many for a term each. "
                'Leave it out, or hash it with Hashed("name").'
            )

    @classmethod
    def of(cls, block: Block, degree: int, known: Terms | None = None) -> Terms:
        """The block's terms, joined with the known ones."""
        if known is not None and not block.categories:
            return known
        if "levels" not in block.prepared:
            block.prepared["levels"] = tuple(map(_used_levels, Combinations.of(block).categories))
        terms = cls(block.numbers.shape[1], degree, block.prepared["levels"])
        if degree > 1 and terms.size > MOST_MONOMIALS:
            raise DataError(
                f"degree={degree} on {terms.numbers:,} columns gives {terms.starts[0] - 1:,} "
                "terms, which is too many. Lower the degree, or use fewer columns."
            )
        return terms if known is None else known.union(terms)

    @lazy
    def starts(self) -> list[int]:
        """Where each category's levels start, and last where all terms end."""
        starts = [1 + polynomial.count(self.numbers, self.degree)]
        for levels in self.levels:
            starts.append(starts[-1] + len(levels))
        return starts

    @lazy
    def level_positions(self) -> list[dict[str, int]]:
        """For each category, the position among all terms of each of its levels."""
        return [
            {level: at for at, level in enumerate(levels, start)}
            for start, levels in zip(self.starts, self.levels, strict=False)
        ]

    @lazy
    def size(self) -> int:
        return self.starts[-1]

    def union(self, other: Terms) -> Terms:
        if other is self or self.levels == other.levels:
            return self
        pairs = zip(self.levels, other.levels, strict=True)
        joined = tuple(a if set(b) <= set(a) else in_order(a + b) for a, b in pairs)
        return self if joined == self.levels else replace(self, levels=joined)

    def positions_in(self, wider: Terms) -> Array:
        pairs = zip(self.levels, wider.level_positions, strict=True)
        levels = [positions[level] for own, positions in pairs for level in own]
        return np.concatenate([np.arange(self.starts[0]), np.array(levels, dtype=int)])

    def widen(self, values: Array, wider: Terms) -> Array:
        """`values`, which has a row for each of these terms, with zeros for the added ones."""
        if wider.size == self.size:
            return values
        widened = np.zeros((wider.size, *values.shape[1:]), dtype=values.dtype)
        widened[self.positions_in(wider)] = values
        return widened

    def references(self, fit_intercept: bool) -> list[int]:
        """The levels that an unpenalised model leaves out. As in R, a model with no intercept
        keeps every level of its first category."""
        return self.starts[0 if fit_intercept else 1 : -1]

    def names(self, columns: Columns) -> list[str]:
        return [self.name(position, columns) for position in range(self.size)]

    def coefficient_name(self, position: int, columns: Columns) -> str:
        """With many classes, positions count through the classes of each term in turn."""
        if columns.classes is None or len(columns.classes) == 2:
            return self.name(position, columns)
        term, label = divmod(position, len(columns.classes))
        return f"{columns.classes[label]}: {self.name(term, columns)}"

    def name(self, position: int, columns: Columns) -> str:
        if position == 0:
            return "intercept"
        if position <= self.numbers:
            return columns.number_name(position - 1)
        if position < self.starts[0]:
            powers = Counter(polynomial.monomials(self.numbers, self.degree)[position])
            return "*".join(columns.number_name(at) + f"^{n}" * (n > 1) for at, n in powers.items())
        at = bisect_right(self.starts, position) - 1
        return f"{columns.categorical[at].name}[{self.levels[at][position - self.starts[at]]}]"


def _used_levels(column: Coded) -> tuple[str, ...]:
    is_used = np.zeros(len(column.levels), dtype=bool)
    is_used[column.codes] = True
    return in_order(compress(column.levels, is_used.tolist()))


def in_order(levels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(levels), key=_numbers_first))


def _numbers_first(level: str) -> tuple[float, str]:
    try:
        return (float(level) if isfinite(float(level)) else np.inf), level
    except ValueError:
        return np.inf, level
