"""The solver for wide models."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.columns import Columns
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.solvers.passes import Passes
from streaming_glm.solvers.solver import OnPass, Solver
from streaming_glm.state import Estimate
from streaming_glm.wide.batch import Batch
from streaming_glm.wide.estimate import Memory, WideEstimate
from streaming_glm.wide.measures import MOMENTS
from streaming_glm.wide.penalty import Penalty
from streaming_glm.wide.search import Search
from streaming_glm.wide.shape import Whole
from streaming_glm.wide.step import one_step
from streaming_glm.wide.store import MASS, WEIGHT_SQUARES
from streaming_glm.wide.support import require_support
from streaming_glm.wide.sweep import Sweep
from streaming_glm.wide.table import Table
from streaming_glm.wide.walk import limits
from streaming_glm.wide.walk.gathered import Gather
from streaming_glm.wide.walk.learner import Walk
from streaming_glm.wide.walk.stretch import Ordered

# A search ends when the gain that is left falls below these shares of the batch's loss.
STREAM_TOLERANCE, PRIOR_TOLERANCE, FIT_TOLERANCE = 1e-3, 1e-5, 1e-13
STREAM_PASSES, FIT_PASSES = 40, 1000
# The prior has settled when its logarithm changes by less.
STREAM_PRIOR_CHANGE, FIT_PRIOR_CHANGE = 0.5, 0.05
MOST_PRIOR_ROUNDS = 20
# Terms that batches lack are solved for again when this share of all weight is new.
UNSETTLED_SHARE = 0.2
FORGOTTEN_ROWS, LEAST_SCALE = 1e-9, 1e-6


class Diagonal(Solver):
    def update(self, passes: Passes, before: Estimate | None) -> Estimate | None:
        memory = _memory_of(before) if before else None
        if (memory is None or memory.rule) and limits.suits_model(self.settings, passes.columns):
            found = passes.run(Gather(self.settings.family, {}))
            require_support(self.settings, passes.columns)
            if found is None or not found.sums.weight > 0:
                return before
            if walked := self._by_walk(passes, memory, found):
                return self._settled(passes.columns, WideEstimate(walked))
        return self._by_passes(passes, memory and self._solved(memory)) or before

    def _by_walk(self, passes: Passes, before: Memory | None, found: Evidence) -> Memory | None:
        rows = found.quadratic.joined()
        return rows and Walk(self.settings, passes, before, found.sums, Ordered(rows)).memory()

    def _by_passes(self, passes: Passes, before: Memory | None) -> Estimate | None:
        batch = Batch.of(self.settings, passes, before)
        if batch is None or not batch.sums.weight > 0:  # rows can be too late to have any
            return None
        first = batch.measure(batch.start, MOMENTS, is_first=True)
        if not (batch.is_most or first.sums.outside or batch.is_lost(first)):
            batch.prior, memory = one_step(batch, first, STREAM_TOLERANCE)
            if memory is not None:
                return self._settled(passes.columns, WideEstimate(memory))
        search = Search(batch, first, has_prior=True, most_passes=STREAM_PASSES)
        del first  # as large as the search's own arrays
        for _ in range(MOST_PRIOR_ROUNDS):
            for _ in search.descend(STREAM_TOLERANCE):
                pass
            if (
                not search.converged
                or search.fit_prior(only_common=not batch.is_most) < STREAM_PRIOR_CHANGE
            ):
                break
        search.remeasure()
        return self._settled(passes.columns, search.estimate(search.converged))

    def _solved(self, memory: Memory) -> Memory:
        """The same model with its coefficients in the table, where all but a walk need them."""
        if (rule := memory.rule) is None:
            return memory
        keys, whole = memory.table.keys(), Whole.of(self.settings, memory.sums, rule.mass)
        table = Table(memory.keys.count, keys, rule.read(memory.table, keys))
        prior = replace(memory.prior, strengths=memory.prior.strengths * rule.unit / whole.unit)
        return replace(memory, table=table, prior=prior, unsettled=0.0, rule=None, respite=0.0)

    def fit(self, passes: Passes, resume: Estimate | None, on_pass: OnPass) -> Estimate | None:
        batch = Batch.of(self.settings, passes, None)
        if batch is None:
            return None
        if resume is not None:
            batch.resume(_memory_of(resume))
        first = batch.measure(batch.start, MOMENTS, is_first=True)
        search = Search(batch, first, has_prior=not self.settings.alpha, most_passes=FIT_PASSES)
        del first

        def descend(tolerance: float) -> None:
            for _ in search.descend(tolerance):
                on_pass(search.estimate(converged=False))

        for _ in range(MOST_PRIOR_ROUNDS * search.has_prior):
            descend(PRIOR_TOLERANCE)
            if search.fit_prior() < FIT_PRIOR_CHANGE:
                break
        descend(FIT_TOLERANCE)
        search.remeasure()
        return search.estimate(search.converged, is_exact=True)

    def resolve(self, columns: Columns, before: Estimate) -> Estimate:
        """Solves for every term from the past alone, and drops those that are forgotten."""
        require_support(self.settings, columns)
        settings, memory = self.settings, self._solved(_memory_of(before))
        keys, weight = memory.table.keys(), memory.sums.weight
        moments = memory.table.read(keys)[WEIGHT_SQUARES:] if settings.standardize else None
        penalty = Penalty(settings, columns, memory.keys, keys, weight, moments)
        whole = Whole.of(settings, memory.sums, memory.table.read(keys[:1])[MASS, 0])
        edges, values = memory.keys.edges(keys, columns), memory.table.values(keys)
        sweep = Sweep(memory.table, keys, edges, values, np.zeros((len(keys), 4)), whole, penalty)
        table = sweep.run(memory.prior.strengths, 1.0).table
        memory = self._renewed(memory, table, keys, whole.row_mass)
        return WideEstimate(memory, converged=before.converged)

    def _renewed(self, memory: Memory, table: Table, keys: Array, row_mass: float) -> Memory:
        """With a table that has not faded, and without the terms that are forgotten."""
        fields = table.read(keys)
        is_kept = (fields[MASS] >= FORGOTTEN_ROWS * row_mass) | (keys == 0)
        if self.settings.half_life is not None and not is_kept.all():
            keys, fields = keys[is_kept], np.ascontiguousarray(fields[:, is_kept])
        return replace(memory, table=Table(memory.keys.count, keys, fields), unsettled=0.0)

    def _settled(self, columns: Columns, estimate: WideEstimate) -> Estimate:
        """A penalty grows and the past fades, even for the terms that no batch holds."""
        memory, settings = estimate.memory, self.settings
        has_faded = memory.table.scale < LEAST_SCALE
        if memory.rule:  # which takes both into account
            if not has_faded:
                return estimate
            table = memory.table
            return WideEstimate(self._renewed(memory, table, table.keys(), memory.rule.row_mass))
        is_moving = settings.alpha or settings.half_life is not None
        is_due = has_faded or memory.unsettled > UNSETTLED_SHARE * memory.sums.weight
        return self.resolve(columns, estimate) if is_moving and is_due else estimate


def _memory_of(estimate: Estimate) -> Memory:
    assert isinstance(estimate, WideEstimate)
    return estimate.memory
