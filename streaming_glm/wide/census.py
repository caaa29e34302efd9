"""Which terms some rows hold. Every later pass over them speaks of those terms alone.

They are numbered in order: the intercept is 0, then come the numbers, then each category's levels.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import count
from typing import Self

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.terms import MOST_LEVELS
from streaming_glm.errors import DataError
from streaming_glm.lazy import lazy
from streaming_glm.wide import bitmap

NARROW = 0.01  # a column that spreads over less than this share of its size is shifted

Origin = dict[int, float]  # by position, for the few numbers that are not measured from zero


def require_few_levels(column: str, levels: int) -> None:
    if levels > MOST_LEVELS:
        raise DataError(
            f"Column {column!r} has over {MOST_LEVELS:,} levels, too many to keep by name. Leave "
            f"it out, or start a model that lists it as Hashed({column!r}) (--hashed {column})."
        )


class SentWhole:
    """Evidence with nothing that adds as a flat buffer, which is thus its own outline."""

    def outline(self) -> Self:
        return self

    def empty_buffer(self) -> Array:
        return np.zeros(0)

    def buffer(self, outline: Self) -> Array:
        return np.zeros(0)

    def filled(self, buffer: Array) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Census(SentWhole):
    words: Array  # the numbers, as a bitmap
    levels: dict[str, frozenset[str]]
    # The least and greatest value of each large number that every row holds.
    ranges: dict[int, tuple[float, float]] = field(default_factory=dict)
    offset: float = 0.0  # Σ weight·offset

    def __post_init__(self) -> None:
        for column, levels in self.levels.items():
            require_few_levels(column, len(levels))

    @lazy
    def numbers(self) -> Array:
        return bitmap.members(self.words)

    @lazy
    def places(self) -> list[dict[str, int]]:
        places = count(1 + len(self.numbers))
        return [{level: next(places) for level in sorted(own)} for own in self.levels.values()]

    def origin(self) -> Origin:
        """For the columns whose raw squares would drown their spread, such as timestamps."""
        ranges = sorted(self.ranges.items())
        return {at: low for at, (low, high) in ranges if high - low < NARROW * abs(low)}

    def merge(self, other: Census) -> Census:
        ranges = {
            at: (min(low, other.ranges[at][0]), max(high, other.ranges[at][1]))
            for at, (low, high) in self.ranges.items()
            if at in other.ranges
        }
        levels = {column: own | other.levels[column] for column, own in self.levels.items()}
        return Census(self.words | other.words, levels, ranges, self.offset + other.offset)

    def scaled(self, factor: float) -> Census:
        return replace(self, offset=factor * self.offset)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without what is cached, which is larger."""
        return Census, (self.words, self.levels, self.ranges, self.offset)
