"""One batch beside the past of its terms: what a search starts from, and what it leaves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.reduction.evidence import Evidence, Sums
from streaming_glm.settings import Settings
from streaming_glm.solvers.null_model import NullModel, first_intercept, usual_loss
from streaming_glm.solvers.passes import Passes
from streaming_glm.wide.estimate import Memory
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.measures import AtValues, OfWeights, Survey
from streaming_glm.wide.past import Past
from streaming_glm.wide.penalty import Penalty
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.shape import Shape
from streaming_glm.wide.store import MASS, SLOPE, VALUE, WEIGHT_SQUARES, WEIGHT_TOTAL
from streaming_glm.wide.support import require_support
from streaming_glm.wide.table import Table

LEAST_DECAY = 1e-30  # as good as zero, and it can be divided by
FOLLOWED_TERMS = 30


class Batch:
    def __init__(
        self, settings: Settings, passes: Passes, before: Memory | None, survey: Evidence
    ) -> None:
        self.settings, self.passes, self.before = settings, passes, before
        self.census, self.sums = survey.quadratic, survey.sums
        self.decay, columns = max(passes.decay, LEAST_DECAY), passes.columns
        known = before.keys if before else Keys(columns.width, ({},) * len(columns.categorical))
        self.keys = known.including(self.census)
        keys = self.keys.of(self.census)
        self.edges = self.keys.edges(keys, columns)
        if before is None:
            self.origin = self.census.origin() if settings.fit_intercept else {}
            self.prior, self.noise, self.past_sums = None, 0.0, Sums()
            guess = first_intercept(settings.family, self.sums, self.census.offset)
            self.null_intercept = guess if settings.fit_intercept else 0.0
            self.stored = np.zeros(
                (1 + (WEIGHT_TOTAL if settings.standardize else MASS), len(keys))
            )
            self.stored[VALUE, 0] = self.null_intercept
        else:
            self.origin, self.prior = before.origin, before.prior
            self.noise = before.noise * self.decay**2
            self.past_sums = before.sums.scaled(self.decay)
            self.null_intercept = before.null_intercept
            self.stored = before.table.read(keys, self.decay)
        self.past = Past(keys, self._with_weight_moments(self.stored), settings.fit_intercept)
        self.start = self.past.values
        weight = self.past_sums.weight + self.sums.weight
        self.penalty = Penalty(settings, columns, self.keys, self.past, weight)

    @classmethod
    def of(cls, settings: Settings, passes: Passes, before: Memory | None) -> Batch | None:
        """None if there are no rows to learn."""
        survey = passes.run(Survey(settings.family, before.origin if before else {}, not before))
        require_support(settings, passes.columns)  # by now their width is known
        return None if survey is None else cls(settings, passes, before, survey)

    def resume(self, unfinished: Memory) -> None:
        """Starts from where an earlier search over these rows had got to."""
        self.start, self.prior = unfinished.table.read(self.past.keys)[VALUE], unfinished.prior

    def measure(self, values: Array, wanted: int, is_first: bool = False) -> Evidence:
        measure = AtValues(self.settings.family, self.origin, self.census, values, wanted)
        if not is_first:
            return self.passes.again(measure)
        is_scored = self.before is not None
        found = self.passes.again(
            replace(measure, null_intercept=self.null_intercept, is_scored=is_scored)
        )
        self.sums = found.sums._replace(rows=self.sums.rows)
        return found

    def shape(self, moments: Array) -> Shape:
        sums = self.past_sums.merge(self.sums)
        return Shape.of(self.past, moments, self.edges, self.settings.family, sums)

    def flat(self) -> Array:
        """The values of the intercept-only model."""
        values = np.zeros(len(self.start))
        values[0] = self.null_intercept
        return values

    def usual_loss(self) -> float:
        return usual_loss(self.past_sums, self.sums)

    def memory(
        self, shape: Shape, values: Array, slopes: Array, prior: Prior, found: Evidence
    ) -> Memory:
        """The memory with this batch in it. `found` is its latest measurement."""
        before, keys, fields = self.before, self.past.keys, shape.fields
        fields[VALUE], fields[SLOPE] = values, slopes
        fields[SLOPE, 0] = 0.0
        sums = self.past_sums.merge(self.sums._replace(loss=found.sums.loss, outside=0.0))
        null = NullModel(self.settings.family, sums, self.null_intercept)
        if self.settings.fit_intercept:
            null = null.improved()
        noise = self.noise + found.quadratic.noise
        if before is None:
            table, followed = Table(self.keys.count, keys, fields), most_held(keys, fields)
            unsettled = 0.0
        else:
            table = before.table.updated(keys, self.stored, fields, self.decay)
            followed, unsettled = before.followed, before.unsettled * self.decay + self.sums.weight
        return Memory(
            self.keys,
            table,
            self.origin,
            prior,
            null.sums,
            noise,
            float(null.intercept),
            followed,
            unsettled,
        )

    def _with_weight_moments(self, fields: Array) -> Array:
        if not self.settings.standardize:
            return fields
        measure = OfWeights(self.settings.family, self.origin, self.census, fields.shape[1])
        fields = fields.copy()
        fields[WEIGHT_SQUARES:] += self.passes.again(measure).quadratic.total()[:, 1:3].T
        return fields


def most_held(keys: Array, fields: Array) -> Array:
    """The keys of the intercept and of the terms that most rows hold."""
    if len(keys) <= FOLLOWED_TERMS + 1:
        return keys
    return np.sort(
        keys[np.append(0, 1 + np.argpartition(-fields[MASS, 1:], FOLLOWED_TERMS)[:FOLLOWED_TERMS])]
    )
