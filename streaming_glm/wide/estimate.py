"""A wide model's state. Whatever is as long as the width is built only when someone reads it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Basis, Coefficients, Predictor
from streaming_glm.design.columns import Columns
from streaming_glm.design.terms import Terms
from streaming_glm.lazy import lazy
from streaming_glm.reduction.evidence import Evidence, Sums
from streaming_glm.state import Estimate
from streaming_glm.wide.census import MOST_LEVELS, Origin
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.prior import FIRST_ROWS, Prior
from streaming_glm.wide.store import VALUE
from streaming_glm.wide.table import Table
from streaming_glm.wide.walk.rule import Rule


@dataclass(frozen=True, eq=False)
class Memory:
    keys: Keys
    table: Table
    origin: Origin
    prior: Prior
    sums: Sums
    noise: float  # see TermSums
    null_intercept: float
    followed: Array  # the keys of the terms whose coefficients the history follows
    unsettled: float = 0.0  # the weight learned since every term was last solved for
    share: float = 1.0  # of a whole step, which has lately been the best length
    rule: Rule | None = None  # set while the table is a walk's
    respite: float = 0.0  # the weight that a walk may learn before it tests its prior again

    def values(self, keys: Array) -> Array:
        if self.rule is None:
            return self.table.values(keys)
        return self.rule.read(self.table, keys)[VALUE]


class WideEstimate(Estimate):
    memory: Memory

    def __init__(self, memory: Memory, is_exact: bool = False, converged: bool = True) -> None:
        vars(self).update(
            mode="diagonal",
            memory=memory,
            past=Evidence(memory.sums, None),
            null_intercept=memory.null_intercept,
            is_exact=is_exact,
            converged=converged,
        )

    @property
    def terms(self) -> Terms:
        return self.memory.keys.terms

    @property
    def numbers_a_row(self) -> float:
        return 2 * self.memory.prior.first / FIRST_ROWS  # each has an index beside it

    @lazy
    def coefficients(self) -> Coefficients:  # type: ignore[override]
        memory, terms = self.memory, self.terms
        keys = memory.table.keys()
        values, basis = np.zeros(terms.size), Basis.unshifted(terms)
        values[memory.keys.positions(keys)] = memory.values(keys)
        if not memory.origin:
            return Coefficients(Predictor(basis, values), values)
        shifted = Predictor(Basis.unshifted(terms), values)
        shifted.basis.origin[list(memory.origin)] = list(memory.origin.values())
        return Coefficients(shifted, shifted.on(basis).values)

    def landmarks(self, columns: Columns, most: int) -> dict[str, float]:
        memory = self.memory
        followed = memory.followed[: most + 1]
        values = memory.values(followed)
        if memory.origin:
            shifted = memory.values(np.array(list(memory.origin), dtype=np.int32) + 1)
            values[0] -= shifted @ np.array(list(memory.origin.values()))
        numeric = followed[followed <= memory.keys.width].tolist()
        names = _number_names(columns, tuple(numeric))
        levels = (self._level_name(key, columns) for key in followed[len(numeric) :].tolist())
        return dict(zip((*names, *levels), values.tolist(), strict=True))

    def _level_name(self, key: int, columns: Columns) -> str:
        """Without sorting the levels, which `terms` would."""
        keys = self.memory.keys
        category, place = divmod(key - 1 - keys.width, MOST_LEVELS)
        level = tuple(islice(keys.levels[category], place, place + 1))
        return Terms(0, 1, ((),) * category + (level,)).name(1, columns)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return WideEstimate, (self.memory, self.is_exact, self.converged)

    def __repr__(self) -> str:
        return f"WideEstimate(width={self.memory.keys.width})"


@lru_cache(maxsize=8)
def _number_names(columns: Columns, keys: tuple[int, ...]) -> list[str]:
    return [Terms(columns.width).name(key, columns) for key in keys]
