"""One batch beside the past of its terms: what a search starts from, and what it leaves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.lazy import lazy
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.settings import Settings
from streaming_glm.solvers.null_model import is_lost, usual_loss
from streaming_glm.solvers.passes import Passes
from streaming_glm.solvers.prior import eta_unit
from streaming_glm.wide.estimate import Memory
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.measures import AtValues, OfWeights, Survey
from streaming_glm.wide.past import Past
from streaming_glm.wide.penalty import Penalty
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.shape import Whole
from streaming_glm.wide.store import MASS, VALUE, WEIGHT_SQUARES, WEIGHT_TOTAL
from streaming_glm.wide.support import require_support
from streaming_glm.wide.table import Table
from streaming_glm.wide.totals import Totals

FOLLOWED_TERMS = 30


class Batch(Totals):
    def __init__(
        self, settings: Settings, passes: Passes, before: Memory | None, survey: Evidence
    ) -> None:
        self.census, columns = survey.quadratic, passes.columns
        super().__init__(settings, passes, before, survey.sums, self.census.offset)
        known = before.keys if before else Keys(columns.width, ({},) * len(columns.categorical))
        self.known = known.including(self.census)
        self.keys = self.known.of(self.census)
        self.edges = self.known.edges(self.keys, columns)
        if self.table is None:
            self.origin = self.census.origin() if settings.fit_intercept else {}
            self.past_mass, self.start = 0.0, self.flat()
        else:
            self.past_mass = self.table.read(self.keys[:1])[MASS, 0]
            self.start = self.table.values(self.keys)
        moments = self._add_weight_moments() if settings.standardize else None
        weight = self.past_sums.weight + self.sums.weight
        self.penalty = Penalty(settings, columns, self.known, self.keys, weight, moments)

    @classmethod
    def of(cls, settings: Settings, passes: Passes, before: Memory | None) -> Batch | None:
        """None if there are no rows to learn."""
        survey = passes.run(Survey(settings.family, before.origin if before else {}, not before))
        require_support(settings, passes.columns)  # by now their width is known
        return None if survey is None else cls(settings, passes, before, survey)

    @lazy
    def past(self) -> Past:
        if self.table is not None:
            return Past(self.table.read(self.keys), self.settings.fit_intercept)
        last = WEIGHT_TOTAL if self.settings.standardize else MASS
        fields = np.zeros((last + 1, len(self.keys)))
        fields[VALUE, 0] = self.null_intercept
        return Past(fields, self.settings.fit_intercept)

    def resume(self, unfinished: Memory) -> None:
        """Starts from where an earlier search over these rows had got to."""
        self.start, self.prior = unfinished.table.values(self.keys), unfinished.prior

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

    def whole(self, found: Evidence) -> Whole:
        mass = self.past_mass + found.quadratic.mass
        return Whole.of(self.settings, self.past_sums.merge(self.sums), mass)

    def dispersion(self, found: Evidence, whole: Whole) -> float:
        return (self.noise + found.quadratic.noise) / whole.mass

    def eta_unit(self, found: Evidence) -> float:
        family = self.settings.family
        return (
            np.inf if family.is_least_squares else eta_unit(found, family.link) / family.stiffness
        )

    def loss_scale(self, found: Evidence, unit: float) -> float:
        """The batch's loss, against which a gain is judged. A separable batch takes it to zero."""
        loss, usual = found.sums.loss, usual_loss(self.past_sums, self.sums)
        if self.settings.family.is_least_squares:
            return max(loss, 1e-10 * usual)
        # Where all labels are alike, both losses are rounding.
        return max(loss, 1e-3 * usual, 1e-10 * found.quadratic.mass * unit**2)

    def is_lost(self, found: Evidence) -> bool:
        can_be = not self.settings.family.is_least_squares
        return can_be and is_lost(found.sums, usual_loss(self.past_sums, self.sums))

    def flat(self) -> Array:
        """The values of the intercept-only model."""
        values = np.zeros(len(self.keys))
        values[0] = self.null_intercept
        return values

    def table_with(self, fields: Array) -> Table:
        if self.table is None:
            return Table(self.known.count, self.keys, fields)
        return self.table.updated(self.keys, fields)

    def memory(self, table: Table, prior: Prior, found: Evidence, share: float = 1.0) -> Memory:
        """The memory with this batch in it. `found` is its latest measurement."""
        before, loss, noise = self.before, found.sums.loss, found.quadratic.noise
        followed = before.followed if before else most_held(self.keys, table.read(self.keys))
        return self.remembered(table, prior, loss, noise, followed, share=share)

    def _add_weight_moments(self) -> Array:
        """To the past and to its table, since a step needs them and writes only the others."""
        measure = OfWeights(self.settings.family, self.origin, self.census, len(self.keys))
        moments = self.past.fields[WEIGHT_SQUARES:]
        moments += self.passes.again(measure).quadratic.total()[:, 1:3].T
        if self.table is not None:
            self.table = self.table_with(self.past.fields)
        return moments


def most_held(keys: Array, fields: Array) -> Array:
    """The keys of the intercept and of the terms that most rows hold."""
    if len(keys) <= FOLLOWED_TERMS + 1:
        return keys
    return np.sort(
        keys[np.append(0, 1 + np.argpartition(-fields[MASS, 1:], FOLLOWED_TERMS)[:FOLLOWED_TERMS])]
    )
