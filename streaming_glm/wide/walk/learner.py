"""Learns a batch stretch by stretch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.reduction import rowwise
from streaming_glm.reduction.evidence import Sums
from streaming_glm.reduction.scores import score
from streaming_glm.settings import Settings
from streaming_glm.solvers.passes import Passes
from streaming_glm.wide.batch import most_held
from streaming_glm.wide.compiled import dot
from streaming_glm.wide.estimate import Memory
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.prior import FIRST_ROWS, LONGEST_TESTED_STEP, Prior
from streaming_glm.wide.shape import Whole
from streaming_glm.wide.store import MASS
from streaming_glm.wide.table import Table
from streaming_glm.wide.totals import Totals
from streaming_glm.wide.walk import limits, tuning
from streaming_glm.wide.walk.lanes import LANES
from streaming_glm.wide.walk.loops import walked
from streaming_glm.wide.walk.rule import Rule, size_among
from streaming_glm.wide.walk.stretch import Ordered, Stretch

STRETCH_ENTRIES = 2**19
# A batch that is most of the stream must test the prior on itself, so it goes in short stretches.
YOUNG_ROWS = 1000  # or as many as came before
# Past the first rows, a full test serves until this share of the weight is new.
ALWAYS_TESTED_ROWS, UNTESTED_SHARE = 10_000, 0.4
# A step that is cut short is best followed by one on other rows, unless those are far off.
MOST_STEPS, FAR_OFF = 4, 0.25  # on one test, if its batch has this share of the past's weight
SAMPLED_ROWS = 32  # among whose terms are all that most rows hold


class Walk(Totals):
    table: Table
    prior: Prior

    def __init__(
        self, settings: Settings, passes: Passes, before: Memory | None, sums: Sums, rows: Ordered
    ) -> None:
        offset = 0.0 if rows.offset is None else dot(rows.weight, rows.offset)
        super().__init__(settings, passes, before, sums, offset)
        self.rows, self.known = rows, Keys(passes.columns.width, ())
        self.all_sums, self.seen = self.past_sums.merge(sums), self.past_sums.rows
        self.per_row = max(rows.matrix.nnz / len(rows), 1.0)
        # A row's curvature is taken at even odds, so that a rare class does not weaken the prior.
        self.unit = sums.weight / sums.rows / 4
        if before is None:
            self._begin()
        else:
            assert before.rule is not None
            self._go_on(before.rule)
        self.respite = self.decay * before.respite - sums.weight if before else 0.0

    def _begin(self) -> None:
        sums, first, entries = self.sums, FIRST_ROWS * self.per_row, self.rows.matrix.nnz
        # Where weights differ, the rows say less than their count suggests.
        gradient = self.rows.weight * (self.rows.label - sums.label / sums.weight)
        noise = dot(gradient, gradient) / (Whole.of(self.settings, sums, 1.0).unit * sums.weight)
        self.prior = Prior(np.array([first, first * max(noise, 1.0)]), first)
        # The first intercept counts for as much as the prior.
        self.intercept, self.mass = self.null_intercept, self.prior.strengths[1] * self.unit
        self.assumed_mass, self.noise = self.mass, self.mass * sums.weight / sums.rows
        squares = self.rows.stretch(0, SAMPLED_ROWS).values ** 2
        self.usual_size = float(np.median(squares[squares > 0])) if squares.any() else 1.0
        nothing = np.zeros(1, np.int32), np.zeros((MASS + 1, 1))
        self.table = Table(self.known.count, *nothing, room=entries)

    def _go_on(self, rule: Rule) -> None:
        self.intercept, self.usual_size, self.assumed_mass = rule.intercept, rule.usual_size, 0.0
        # Heavy batches count for more, since it is their noise that the prior must hold down.
        self.unit = rule.unit + (self.unit - rule.unit) * self.sums.weight / self.all_sums.weight
        self.mass = max(self.decay * rule.mass, self.prior.first * self.unit)
        self.table = self.table.ready_for(self.rows.matrix.nnz)

    def memory(self) -> Memory | None:
        """With the batch learned. None if it is beyond a walk's limits."""
        if not limits.suits_batch(self, self.rows):
            return None
        stretches, before = self._stretches(), self.before
        first, is_due = next(stretches), self.respite <= 0 or self.seen < ALWAYS_TESTED_ROWS
        if before and before.rule and is_due:
            # Rows of one batch are often alike, so the fair test is of the model that served.
            self._test_prior(before.table, before.rule, first)
        self._learn(first)
        sampled = first.head(SAMPLED_ROWS).keys
        if is_due:
            fields = self.table.read(sampled)
            if limits.has_dense_term(fields, self.mass - self.assumed_mass):
                return None
            self._learn_size(fields)
        tested_at = 0.0
        for stretch in stretches:
            if self.is_most and self.seen > (1 + UNTESTED_SHARE) * tested_at:
                self._test_prior(self.table, self._rule(), stretch)
                tested_at = self.seen
            self._learn(stretch)
        if before:
            return self._outcome(before.followed)
        keys = np.union1d(np.zeros(1, np.int32), sampled)
        return self._outcome(most_held(keys, self.table.read(keys)))

    def _stretches(self) -> Iterator[Stretch]:
        start, end, most = 0, len(self.rows), 1 + STRETCH_ENTRIES / (self.per_row + LANES)
        while start < end:
            length = min(max(YOUNG_ROWS, self.seen), most) if self.is_most else most
            stop = end if end - start < 1.5 * length else start + int(length)
            yield self.rows.stretch(start, stop)
            start = stop

    def _rule(self) -> Rule:
        penalty, ratio = (self.settings.alpha or 0.0) * self.all_sums.weight, self.settings.l1_ratio
        common, own = (self.prior.strengths * self.unit).tolist()
        return Rule(
            intercept=self.intercept,
            usual_size=self.usual_size,
            mass=self.mass,
            row_mass=self.mass / max(self.seen, self.mass / self.unit),
            unit=self.unit,
            common_prior=common,
            own_prior=own,
            ridge=penalty * (1 - ratio),
            l1=penalty * ratio,
        )

    def _learn_size(self, fields: Array) -> None:
        size = size_among(fields, self._rule())
        share = min(len(self.rows) / SAMPLED_ROWS, 1.0) if size else 0.0
        self.usual_size = self.usual_size ** (1 - share) * size**share

    def _test_prior(self, table: Table, rule: Rule, stretch: Stretch) -> None:
        """Moves it towards what would predict the first of these rows best."""
        sample = stretch.head(full := tuning.full_test(self.all_sums.rows))
        for _ in range(MOST_STEPS if self.sums.weight > FAR_OFF * self.past_sums.weight else 1):
            common, own = (self.prior.strengths * rule.unit).tolist()
            rule = rule._replace(common_prior=common, own_prior=own)
            tests = tuning.prior_tests(self.settings, table, rule, sample, full)
            earlier, self.prior = self.prior, self.prior.tested(tests, self.noise / self.mass)
            if self.prior.distance(earlier) < 0.99 * LONGEST_TESTED_STEP:
                self.respite = UNTESTED_SHARE * self.all_sums.weight * len(sample.label) / full
                return

    def _learn(self, stretch: Stretch) -> None:
        rule = self._rule()
        haste = tuning.haste(rule, self.noise / self.mass, self.per_row)
        found = walked(self.table, rule, stretch, haste, self.settings.fit_intercept)
        self.table, self.intercept, self.mass = found.table, found.intercept, found.mass
        self.noise, self.seen = self.noise + found.noise, self.seen + len(stretch.label)

    def _outcome(self, followed: Array) -> Memory | None:
        """Each row's loss is from just before it was learned."""
        family, rows = self.settings.family, self.rows
        null = rowwise.null_model(family, rows.label, rows.weight, rows.offset, self.null_intercept)
        self.sums = self.sums._replace(
            null_loss=null[0], null_gradient=null[1], null_curvature=null[2]
        )
        losses = family.loss(rows.label, rows.eta)
        if not limits.suits_loss(self, loss := dot(rows.weight, losses)):
            return None
        if self.before:
            self.passes.scores = score(family, rows.label, rows.own_weight, rows.eta, losses)
        own = {"rule": self._rule(), "respite": max(self.respite, 0.0)}
        return self.remembered(self.table, self.prior, loss, 0.0, followed, **own)
