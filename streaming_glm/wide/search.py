"""The walk to the minimum of one batch's objective. Each point tried costs a pass."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.solvers.null_model import is_lost
from streaming_glm.solvers.prior import eta_unit
from streaming_glm.wide.batch import Batch
from streaming_glm.wide.directions import Directions
from streaming_glm.wide.estimate import WideEstimate
from streaming_glm.wide.measures import LOSS, MOMENTS, SLOPES
from streaming_glm.wide.objective import Step
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.shape import Shape
from streaming_glm.wide.store import SLOPE

LONGEST_STEP = 5.0
# How far a term may move its rows' η from where their curvature was measured: for that curvature
# to be kept as the past's, and for it to guide a step.
KEPT_REACH, GUIDING_REACH = 1.0, 3.0
# A single step is kept if the best length of it is within these bounds: terms then barely overlap.
LEAST_SHARE, MOST_SHARE = 0.5, 2.0


class Search:
    values: Array
    slopes: Array  # of the rows' loss, at `values`
    found: Evidence  # of the batch, at `values` or near them

    def __init__(self, batch: Batch, has_prior: bool, most_passes: int) -> None:
        self.batch, self.has_prior, self.most_passes = batch, has_prior, most_passes
        self.family = batch.settings.family
        self.prior = batch.prior
        self._stand_at(batch.start, is_first=True)
        self.first_dispersion = self._dispersion(self.objective.shape)
        self._leave_if_lost()

    def try_one_step(self, tolerance: float) -> bool:
        """The usual update: a step for each term alone, its length set by one pass for the loss."""
        objective, values, slopes = self.objective, self.values, self.slopes
        step = objective.diagonal_step(values, slopes, 1.0)
        if self.found.sums.outside or not step.reach < 2 * KEPT_REACH * self.unit:
            return False
        trial = self.batch.measure(step.goal, LOSS)
        share = self._best_share(step, objective.value(step.goal, trial.sums.loss))
        if step.fall < tolerance * self._scale():
            share = min(max(share, 0.01), 1.0)
        elif not LEAST_SHARE < share < MOST_SHARE:
            return False
        if trial.sums.outside or not share > 0:
            return False
        if abs(share - 1) < 0.1:  # the whole step is within 1% of the best gain
            share, goal = 1.0, step.goal
        else:
            goal = objective.diagonal_step(values, slopes, share).goal
        self.slopes = objective.slopes_after(values, slopes, goal, share)
        self.values, self.found = goal, trial
        return True

    def descend(self, tolerance: float) -> Iterator[None]:
        """Yields after each step; `converged` then tells whether too little was left to gain."""
        self.converged, directions = False, Directions(self.objective)
        while self.batch.passes.count < self.most_passes:
            directions.aim(self.values, self.slopes)
            step, is_valid = directions.step(1.0), not self.found.sums.outside
            is_small = abs(step.fall) <= 2 * tolerance * self._scale()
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
        self.prior = before.fitted(shape, self.values, self._dispersion(shape), least)
        if only_common:
            self.prior.strengths[1:] = before.strengths[1:]
        self._penalise(shape)
        return self.prior.distance(before)

    def remeasure(self) -> None:
        if self._reach() > KEPT_REACH * self.unit:
            self._stand_at(self.values)

    def estimate(self, converged: bool, is_exact: bool = False) -> WideEstimate:
        assert self.prior is not None
        shape = self.objective.shape
        memory = self.batch.memory(shape, self.values, self.slopes, self.prior, self.found)
        return WideEstimate(memory, is_exact, converged)

    def _stand_at(self, values: Array, is_first: bool = False) -> None:
        """Measures curvature too, from which the prior and the lengths of steps follow."""
        # Sizes that followed the fit would weaken the prior just where the fit is too good.
        size = None if is_first else self.objective.shape.size
        vars(self).pop("objective", None)  # as large as the one to come
        found = self.batch.measure(values, MOMENTS, is_first)
        shape = self.batch.shape(found.quadratic.total())
        shape = shape if size is None else shape._replace(size=size)
        self.values, self.found = values, Evidence(found.sums, found.quadratic.outline())
        self.slopes = shape.slopes(self.batch.past, values, shape.fields[SLOPE])
        if self.prior is None:
            self.prior = Prior.first_guess(shape)
        elif is_first and self.batch.before and not found.sums.outside:
            dispersion = self._dispersion(shape)
            self.prior = self.prior.tested(self.batch.past, shape, self.slopes, dispersion)
        self._penalise(shape)
        self.measured_at, self.has_moved, self.has_strayed = values, not is_first, False
        self.unit = np.inf
        if not self.family.is_least_squares:
            self.unit = eta_unit(found, self.family.link) / self.family.stiffness

    def _penalise(self, shape: Shape) -> None:
        self.objective = self.batch.penalty.objective(shape, self.prior if self.has_prior else None)
        self.level = self.objective.value(self.values, self.found.sums.loss)

    def _dispersion(self, shape: Shape) -> float:
        return (self.batch.noise + self.found.quadratic.noise) / shape.curvature[0]

    def _arrive(self, values: Array, found: Evidence, level: float) -> None:
        self.values, self.level, self.has_moved = values, level, True
        of_batch = found.quadratic.total()[:, 0]
        self.slopes = self.objective.shape.slopes(self.batch.past, values, of_batch)
        self.found = Evidence(found.sums, found.quadratic.outline())

    def _leave_if_lost(self) -> None:
        can_leave = self.values[1:].any() and not self.family.is_least_squares
        if can_leave and is_lost(self.found.sums, self.batch.usual_loss()):
            self._stand_at(self.batch.flat())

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
            share *= min(max(0.1, self._best_share(step, level)), 0.5)
        return False

    def _best_share(self, step: Step, level: float) -> float:
        """Of the step, by the parabola through both its ends."""
        bend = 2 * (level - self.level + step.fall)
        return step.fall / bend if bend > 0 else np.inf if bend <= 0 else 0.0

    def _reach(self) -> float:
        step = self.objective.between(self.measured_at, self.values)
        return float(np.sqrt((step * step * self.objective.shape.size).max()))

    def _scale(self) -> float:
        """The batch's loss, against which a gain is judged. A separable batch takes it to zero."""
        loss, usual = self.found.sums.loss, self.batch.usual_loss()
        if self.family.is_least_squares:
            return max(loss, 1e-10 * usual)
        # Where all labels are alike, both losses are rounding.
        return max(loss, 1e-3 * usual, 1e-10 * self.found.quadratic.mass * self.unit**2)
