"""When the rows of a batch happened: enough to weigh them by age and to spot a stray timestamp."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array

# In half-lives. A silence this long leaves the past a thousandth of its weight.
LONG_SILENCE = 10
KEPT_PERIODS = 256


class Period(NamedTuple):
    first: float
    last: float
    rows: int


@dataclass(frozen=True)
class Times:
    half_life: float  # seconds
    periods: dict[float, Period]  # the latest ones, each one long silence wide

    @classmethod
    def of(cls, seconds: Array, half_life: float) -> Times:
        seconds = np.sort(seconds)
        keys, starts = np.unique(seconds // (LONG_SILENCE * half_life), return_index=True)
        stops = np.append(starts[1:], len(seconds))
        spans = zip(*(part[-KEPT_PERIODS:].tolist() for part in (keys, starts, stops)), strict=True)
        periods = {k: Period(float(seconds[a]), float(seconds[b - 1]), b - a) for k, a, b in spans}
        return cls(half_life, periods)

    @property
    def latest(self) -> float:
        return self.periods[max(self.periods)].last

    def decay(self, earlier: float | Array, later: float) -> Array:
        return np.exp2((earlier - later) / self.half_life)

    def merge(self, other: Times) -> Times:
        periods = self.periods | other.periods
        for key in self.periods.keys() & other.periods.keys():
            a, b = self.periods[key], other.periods[key]
            periods[key] = Period(min(a.first, b.first), max(a.last, b.last), a.rows + b.rows)
        return Times(self.half_life, dict(sorted(periods.items())[-KEPT_PERIODS:]))
