"""A term's key, which stays the same however many levels arrive later.

The intercept has 0 and a number its position plus 1. Then each category has a range of keys, which
its levels take in order of arrival.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.columns import Columns
from streaming_glm.design.terms import Terms, in_order
from streaming_glm.lazy import lazy
from streaming_glm.wide.census import MOST_LEVELS, Census, require_few_levels


@dataclass(frozen=True, eq=False)
class Keys:
    width: int
    levels: tuple[dict[str, int], ...]  # each level's place in its category's range

    @classmethod
    def of_levels(cls, width: int, levels: list[list[str]]) -> Keys:
        return cls(width, tuple({name: at for at, name in enumerate(own)} for own in levels))

    @property
    def count(self) -> int:
        return self._start(len(self.levels))

    def _start(self, category: int) -> int:
        return 1 + self.width + category * MOST_LEVELS

    def including(self, census: Census) -> Keys:
        levels = []
        for known, (column, found) in zip(self.levels, census.levels.items(), strict=True):
            new = sorted(found.difference(known))
            require_few_levels(column, len(known) + len(new))
            added = {level: at for at, level in enumerate(new, len(known))}
            levels.append(known | added if added else known)
        return Keys(self.width, tuple(levels))

    def of(self, census: Census) -> Array:
        levels = (
            self._start(at) + np.array([known[level] for level in found], dtype=np.int32)
            for at, (known, found) in enumerate(zip(self.levels, census.places, strict=True))
        )
        return np.concatenate([[0], census.numbers + 1, *levels], dtype=np.int32)

    def every(self) -> Array:
        levels = (self._start(at) + np.arange(len(own)) for at, own in enumerate(self.levels))
        return np.concatenate([np.arange(1 + self.width), *levels], dtype=np.int32)

    def edges(self, keys: Array, columns: Columns) -> Array:
        """Where each column starts among `keys`, then their end. Adjacent plain numbers are one."""
        kinds = pairwise(["", *(feature.kind for feature in columns.numeric)])
        numeric = zip(columns.starts, kinds, strict=False)
        starts = [1 + start for start, pair in numeric if pair != ("number", "number")]
        starts += map(self._start, range(len(self.levels) + 1))
        return keys.searchsorted(np.array(starts, dtype=keys.dtype))

    @lazy
    def terms(self) -> Terms:
        return Terms(self.width, 1, tuple(map(in_order, self.levels)))

    def positions(self, keys: Array) -> Array:
        """Where these terms stand among `terms`."""
        positions = keys.copy()
        for at, (own, known) in enumerate(
            zip(self.levels, self.terms.level_positions, strict=True)
        ):
            is_own = (keys >= self._start(at)) & (keys < self._start(at + 1))
            lookup = np.array([known[level] for level in own], dtype=keys.dtype)
            positions[is_own] = lookup[keys[is_own] - self._start(at)]
        return positions
