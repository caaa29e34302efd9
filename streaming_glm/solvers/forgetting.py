"""The model's clock, from which ages are counted, and which timestamps it believes."""

import time
from typing import NamedTuple

from streaming_glm.reduction.times import LONG_SILENCE, Period, Times

# How many rows must agree before the clock jumps over a long silence.
WITNESSES = 3
YEAR = 365.25 * 86400


class Clock(NamedTuple):
    latest: float  # seconds since 1970
    strays: int = 0  # rows ahead of the clock since the last row that was not


def advance(clock: Clock | None, learned_rows: int, times: Times) -> Clock:
    """The clock after a batch. Rows that are still ahead of it count as happening now."""
    silence = LONG_SILENCE * times.half_life
    periods = [times.periods[key] for key in sorted(times.periods)]
    if clock is not None and learned_rows < WITNESSES and times.latest < clock.latest - silence:
        clock = None  # it was set by a stray
    latest = periods[0].last if clock is None else clock.latest
    for at, period in enumerate(periods):
        if period.first - latest > silence:
            earlier_strays = clock.strays if clock and at == 0 else 0
            ahead = earlier_strays + sum(later.rows for later in periods[at:])
            is_outnumbered = ahead < learned_rows + sum(before.rows for before in periods[:at])
            if (ahead < WITNESSES and is_outnumbered) or _is_absurd(period, latest):
                return Clock(latest, ahead)
        latest = max(latest, period.last)
    return Clock(latest)


def _is_absurd(period: Period, latest: float) -> bool:
    """No number of rows makes 9999-12-31 true."""
    return period.first > max(latest, time.time()) + YEAR
