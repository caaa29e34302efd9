"""The walk to the minimum of one batch's objective. Each point tried costs a pass."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.wide.batch import Batch
from streaming_glm.wide.directions import Directions
from streaming_glm.wide.estimate import WideEstimate
from streaming_glm.wide.measures import MOMENTS, SLOPES
from streaming_glm.wide.objective import Step
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.shape import Shape
from streaming_glm.wide.store import MASS, SLOPE, VALUE

LONGEST_STEP = 5.0
# How far a term may move its rows' η from where their curvature was measured: for that curvature
# to be kept as the past's, and for it to guide a step.
KEPT_REACH, GUIDING_REACH = 1.0, 3.0


class Search:
    values: Array
    slopes: Array  # of the rows' loss, at `values`
    found: Evidence  # of the batch, at `values` or near them

    def __init__(self, batch: Batch, first: Evidence, has_prior: bool, most_passes: int) -> None:
        """`first` is the batch's measurement at its start."""
        self.batch, self.has_prior, self.most_passes = batch, has_prior, most_passes
        self.family, self.prior = batch.settings.family, batch.prior
        self._stand_at(batch.start, first)
        self.first_dispersion = self._dispersion()
        if self.values[1:].any() and batch.is_lost(first):
            self._stand_at(batch.flat())

    def descend(self, tolerance: float) -> Iterator[None]:
        """Yields after each step; `converged` then tells whether too little was left to gain."""
        self.converged, directions = False, Directions(self.objective)
        while self.batch.passes.count < self.most_passes:
            directions.aim(self.values, self.slopes)
            step, is_valid = directions.step(1.0), not self.found.sums.outside
            scale = self.batch.loss_scale(self.found, self.unit)
            is_small = abs(step.fall) <= 2 * tolerance * scale
            # Until one step has been tried, nothing shows how far off the diagonal is.
            if is_valid and is_small and (directions.pairs or self.has_moved or not step.fall):
                self.converged = True
                return
            values, slopes = self.values, self.slopes
            if not self._take(directions, step):
                if not directions.pairs:
                    self.converged = is_valid and self.batch.passes.count < self.most_passes
                    return
                directions.pairs.clear()
            elif self.has_strayed:
                del directions, values, slopes, step
                self._stand_at(self.values)
                directions = Directions(self.objective)
            else:
                directions.remember(values, self.values, self.slopes - slopes)
            yield

    def fit_prior(self, only_common: bool = False) -> float:
        """Returns how much it has changed, as a logarithm."""
        self.remeasure()
        assert self.prior is not None
        before, shape = self.prior, self.objective.shape
        sums = self.batch.sums
        least = min(self.first_dispersion, sums.weight / sums.rows) * self.family.fixed_dispersion
        self.prior = before.fitted(shape, self.values, self._dispersion(), least)
        if only_common:
            self.prior.strengths[1:] = before.strengths[1:]
        self._penalise(shape)
        return self.prior.distance(before)

    def remeasure(self) -> None:
        if self._reach() > KEPT_REACH * self.unit:
            self._stand_at(self.values)

    def estimate(self, converged: bool, is_exact: bool = False) -> WideEstimate:
        assert self.prior is not None
        fields = self.objective.shape.fields
        fields[VALUE], fields[SLOPE] = self.values, self.slopes
        fields[SLOPE, 0] = 0.0
        memory = self.batch.memory(self.batch.table_with(fields), self.prior, self.found)
        return WideEstimate(memory, is_exact, converged)

    def _stand_at(self, values: Array, first: Evidence | None = None) -> None:
        """Measures curvature too, from which the prior and the lengths of steps follow."""
        # Sizes that followed the fit would weaken the prior just where the fit is too good.
        batch, size = self.batch, None if first else self.objective.shape.size
        vars(self).pop("objective", None)  # as large as the one to come
        found = first or batch.measure(values, MOMENTS)
        shape = Shape.of(batch.past, found.quadratic.total(), batch.edges, batch.whole(found))
        shape = shape if size is None else shape._replace(size=np.maximum(size, shape.size))
        self.values, self.found = values, Evidence(found.sums, found.quadratic.outline())
        self.slopes = shape.slopes(batch.past, values, shape.fields[SLOPE])
        self.prior = self.prior or Prior.first_guess(shape.fields[MASS], shape.edges)
        self._penalise(shape)
        self.measured_at, self.has_moved, self.has_strayed = values, not first, False
        self.unit = batch.eta_unit(found)

    def _penalise(self, shape: Shape) -> None:
        prior = self.prior if self.has_prior else None
        self.objective = self.batch.penalty.objective(self.batch.past, shape, prior)
        self.level = self.objective.value(self.values, self.found.sums.loss)

    def _dispersion(self) -> float:
        """The largest of up to three estimates, since overfitting can shrink any one unduly."""
        sums = self.found.sums
        dispersion = self.batch.dispersion(self.found, self.objective.shape.whole)
        if self.family.models_probability:  # a deviance of binary labels says nothing of it
            return dispersion
        return max(dispersion, max(2 * sums.loss, sums.pearson) / self.batch.sums.rows)

    def _arrive(self, values: Array, found: Evidence, level: float) -> None:
        self.values, self.level, self.has_moved = values, level, True
        of_batch = found.quadratic.total()[:, 0]
        self.slopes = self.objective.shape.slopes(self.batch.past, values, of_batch)
        self.found = Evidence(found.sums, found.quadratic.outline())

    def _take(self, directions: Directions, step: Step) -> bool:
        """Moves as far along the step as lowers the objective. False if it cannot."""
        share = min(LONGEST_STEP * self.unit / step.reach, 1.0) if step.reach else 1.0
        slack, outside = 1e-14 * abs(self.level), self.found.sums.outside
        while self.batch.passes.count < self.most_passes and share > 1e-12:
            step = step if share == 1 else directions.step(share)
            if not step.fall > 0:  # stopping terms at zero has turned the step uphill
                share /= 4
                continue
            found = self.batch.measure(step.goal, SLOPES)
            level = self.objective.value(step.goal, found.sums.loss)
            is_lower = level <= self.level + slack and not (found.sums.outside and not outside)
            if found.sums.outside < outside or is_lower:
                self._arrive(step.goal, found, level)
                self.has_strayed = bool(outside) or self._reach() > GUIDING_REACH * self.unit
                return True
            share *= min(max(0.1, step.best_share(level - self.level)), 0.5)
        return False

    def _reach(self) -> float:
        step = self.objective.between(self.measured_at, self.values)
        return float(np.sqrt((step * step * self.objective.shape.size).max()))
