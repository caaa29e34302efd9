"""What every wide update keeps of a batch and of the past, whichever terms they hold."""

from __future__ import annotations

from typing import Any

from streaming_glm.arrays import Array
from streaming_glm.reduction.evidence import Sums
from streaming_glm.settings import Settings
from streaming_glm.solvers.null_model import NullModel, first_intercept
from streaming_glm.solvers.passes import Passes
from streaming_glm.wide.census import Origin
from streaming_glm.wide.estimate import Memory
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.table import Table

LEAST_DECAY = 1e-30  # as good as zero, and it can be divided by


class Totals:
    known: Keys
    origin: Origin

    def __init__(
        self, settings: Settings, passes: Passes, before: Memory | None, sums: Sums, offset: float
    ) -> None:
        """`offset` is the batch's Σ weight·offset, which only a first batch needs."""
        self.settings, self.passes, self.before, self.sums = settings, passes, before, sums
        self.decay = decay = max(passes.decay, LEAST_DECAY)
        if before is None:
            self.origin, self.prior, self.table = {}, None, None
            self.noise, self.unsettled, self.past_sums = 0.0, 0.0, Sums()
            guess = first_intercept(settings.family, sums, offset)
            self.null_intercept = guess if settings.fit_intercept else 0.0
        else:
            self.origin, self.null_intercept = before.origin, before.null_intercept
            self.prior, self.table = before.prior, before.table.faded(decay)
            self.noise, self.past_sums = before.noise * decay**2, before.sums.scaled(decay)
            self.unsettled = before.unsettled * decay + sums.weight
        self.is_most = sums.weight > 2 * self.past_sums.weight  # the past then says little

    def remembered(
        self, table: Table, prior: Prior, loss: float, noise: float, followed: Array, **rest: Any
    ) -> Memory:
        """The memory with this batch in it, whose own loss and noise are given."""
        sums = self.past_sums.merge(self.sums._replace(loss=loss, outside=0.0))
        null = NullModel(self.settings.family, sums, self.null_intercept)
        if self.settings.fit_intercept:
            null = null.improved()
        return Memory(
            self.known,
            table,
            self.origin,
            prior,
            null.sums,
            self.noise + noise,
            float(null.intercept),
            followed,
            self.unsettled,
            **rest,
        )
