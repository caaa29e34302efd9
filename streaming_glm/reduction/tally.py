"""Counts the rows that were learned and those that were skipped."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.block import Fault
from streaming_glm.design.screening import spoiled


class Runs(NamedTuple):
    """How many rows in a row one column spoils: at the start, at most, and at the end."""

    leading: int = 0
    longest: int = 0
    trailing: int = 0

    @classmethod
    def of(cls, bad: Array) -> Runs:
        lengths = np.diff(np.flatnonzero(~bad), prepend=-1, append=len(bad)) - 1
        return cls(int(lengths[0]), int(lengths.max()), int(lengths[-1]))

    def then(self, rows: int, later: Runs, later_rows: int) -> Runs:
        return Runs(
            self.leading + (later.leading if self.leading == rows else 0),
            max(self.longest, later.longest, self.trailing + later.leading),
            later.trailing + (self.trailing if later.trailing == later_rows else 0),
        )


@dataclass(frozen=True)
class Tally:
    seen: int = 0
    learned: int = 0  # rows of weight 0 are neither learned nor skipped
    skipped: int = 0
    faults: dict[tuple[str, str], int] = field(default_factory=dict)  # by column and reason
    runs: dict[str, Runs] = field(default_factory=dict)
    first_skipped: int | None = None

    @classmethod
    def of(cls, seen: int, learned: int, faults: list[Fault]) -> Tally:
        if not faults:
            return cls(seen, learned)
        bad = spoiled(faults)
        counts: Counter[tuple[str, str]] = Counter()
        for column, reason, rows in faults:
            counts[column, reason] += int(rows.sum())
        runs = {
            column: Runs.of(spoiled([fault for fault in faults if fault.column == column]))
            for column, _ in counts
        }
        return cls(seen, learned, int(bad.sum()), dict(counts), runs, int(bad.argmax()))

    def merge(self, later: Tally) -> Tally:
        seen, learned = self.seen + later.seen, self.learned + later.learned
        if not self.skipped and not later.skipped:
            return Tally(seen, learned)
        none = Runs()
        runs = {
            name: self.runs.get(name, none).then(self.seen, later.runs.get(name, none), later.seen)
            for name in self.runs | later.runs
        }
        faults = dict(Counter(self.faults) + Counter(later.faults))
        first = self.first_skipped
        if first is None and later.first_skipped is not None:
            first = self.seen + later.first_skipped
        return Tally(seen, learned, self.skipped + later.skipped, faults, runs, first)
