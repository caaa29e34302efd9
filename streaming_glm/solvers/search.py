"""Proximal Newton steps with step control: the walk to the minimum of one objective."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any, Protocol

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Basis, Coefficients, Predictor
from streaming_glm.design.columns import Columns
from streaming_glm.reduction.evidence import Evidence, Sums, merged
from streaming_glm.reduction.measures import AboutLabels, AtCoefficients
from streaming_glm.reduction.softmax import AtSoftmax, measure_at
from streaming_glm.reduction.task import Measure
from streaming_glm.settings import Settings
from streaming_glm.solvers import one_class
from streaming_glm.solvers.null_model import NullModel, is_lost, usual_loss
from streaming_glm.solvers.objective import Objective
from streaming_glm.solvers.prior import eta_unit, typical_sizes
from streaming_glm.state import Estimate

# Steps are measured as the RMS change in the rows' η.
SMALL_STEP = 0.1  # a batch's quadratic can be trusted this far
SMALL_TERM_STEP = 1.0  # likewise for the rows of one term, however few they are
LONGEST_STEP = 5.0  # at first; steps that work earn longer ones
SHORTEST_STEP = 1e-7
STREAM_PASSES = 30


class Source(Protocol):
    """What a search needs of `Passes`."""

    columns: Columns
    count: int
    decay: float

    def run(self, measure: Measure) -> Evidence | None: ...

    def again(self, measure: Measure) -> Evidence: ...


@dataclass(frozen=True, eq=False)
class Step:
    goal: Coefficients
    size: float
    gain: float  # twice the fall in the batch's loss that its curvature accounts for
    of_terms: Array  # the change in η that each term brings to a typical row of its own


class Search:
    point: Coefficients
    batch: Evidence  # measured at `point`
    objective: Objective
    null: NullModel  # of the past and the batch

    def __init__(self, settings: Settings, passes: Source, has_prior: bool) -> None:
        self.settings, self.passes, self.has_prior = settings, passes, has_prior
        self.past: Evidence | None = None
        self.null_intercept: Any = 0.0
        self.longest = LONGEST_STEP
        self.determined = 0  # how many terms are known not to be redundant

    def stream(self, before: Estimate | None, is_scored: bool) -> Estimate | None:
        """The estimate once the batch's quadratic can be trusted. `before` if there are no rows."""
        if not (self.begin_afresh() if before is None else self._begin_at(before, is_scored)):
            return before
        return self.settled()

    def settled(self) -> Estimate:
        for step in self.steps(STREAM_PASSES):
            if step.size < SMALL_STEP and step.of_terms.max() < SMALL_TERM_STEP:
                return self.estimate(step.goal, converged=True)
        return self.estimate(self.point, converged=False)

    def begin_afresh(self) -> bool:
        """Whether there are rows. The first point is the fit to the labels' own η."""
        settings = self.settings
        family, shared = settings.family, (settings.family, settings.degree)
        if family.outputs > 1:  # where equal odds serve as well
            start = self.passes.run(AtSoftmax(*shared, None, 0.0, standardize=settings.standardize))
        else:
            start = self.passes.run(AboutLabels(*shared, settings.standardize))
        if start is None:
            return False
        if self.past is None and settings.fit_intercept and family.outputs == 1:
            flat = start.quadratic
            self.null_intercept = float(flat.anchor.values[0] - flat.gradient[0] / flat.mass)
        self.point = Objective(settings, self.passes.columns, self.past, start).minimum(None)
        self.batch = self.passes.again(self._measure(self.point))
        return True

    def begin_flat(self, basis: Basis, intercept: float) -> None:
        self.null_intercept, self.point = intercept, _flat(basis, intercept)
        self.batch = self.passes.again(self._measure(self.point))

    def resume(self, estimate: Estimate, is_scored: bool = False) -> bool:
        self.point, self.null_intercept = estimate.coefficients, estimate.null_intercept
        batch = self.passes.run(self._measure(self.point, is_scored=is_scored))
        if batch is not None:
            self.batch = batch
        return batch is not None

    def _begin_at(self, before: Estimate, is_scored: bool) -> bool:
        if not self.resume(before, is_scored):
            return False
        if self.settings.half_life is None and before.coefficients.values.ndim == 1:
            self.determined = int(np.count_nonzero(before.coefficients.values))
        past = before.past.scaled(self.passes.decay)
        self.past = one_class.rescued(
            self.settings.family, past, self.batch.sums, self.null_intercept
        )
        if self.is_lost(before):
            self.begin_afresh()
        return True

    def is_near(self) -> bool:
        sums = self.batch.sums
        return not sums.outside and sums.loss <= 2 * sums.null_loss

    def is_lost(self, before: Estimate) -> bool:
        return is_lost(self.batch.sums, usual_loss(before.past.sums, self.batch.sums))

    def steps(self, most_passes: int) -> Iterator[Step]:
        """Yields each Newton step from a valid point; takes it if the caller asks for more."""
        while True:
            self._set_objective()
            step = self._step(self.objective.minimum(self.point))
            if not self.batch.sums.outside:
                yield step
            elif step.size < SMALL_STEP and self.settings.fit_intercept:
                step = self._step(self._halfway_to_null(step.goal))
            elif step.size < SHORTEST_STEP:
                return
            if not self._take(step, most_passes):
                return

    def _halfway_to_null(self, point: Coefficients) -> Coefficients:
        """For rows that Newton's steps leave without a valid mean. The null model gives one."""
        return point.towards(_flat(point.shifted.basis, self.null.intercept), 0.5)

    def _set_objective(self) -> None:
        self.null = self._better_null(merged(self.past and self.past.sums, self.batch.sums))
        about = (self.point.shifted, self.null) if self.has_prior else None
        self.objective = Objective(self.settings, self.passes.columns, self.past, self.batch, about)

    def _step(self, goal: Coefficients) -> Step:
        local, total = self.batch.quadratic, self.objective.total
        unit = eta_unit(self.batch, self.settings.family.link) / self.settings.family.stiffness
        move = (goal.shifted.on(local.basis).values - local.anchor.values).ravel()
        gain = max(float(move.dot(local.curvature).dot(move)), 0.0)
        # Rows far on the wrong side have little curvature, so weigh by the slope as well.
        along_slope = abs(float(np.vdot(move, local.gradient))) / (self.batch.sums.pull or np.inf)
        size = max(sqrt(gain / (local.mass or np.inf)), along_slope) / unit
        moved = goal.shifted.values - self.point.shifted.on(goal.shifted.basis).values
        return Step(goal, size, gain, np.abs(moved) * typical_sizes(total) / unit)

    def _take(self, step: Step, most_passes: int) -> bool:
        """Moves as far along the step as lowers the objective. False if it cannot."""
        level = self.objective.value(self.point, self.batch)
        slack = 1e-13 * (abs(level) + self.batch.quadratic.mass)
        share = 1.0 if level == np.inf or step.size < self.longest else self.longest / step.size
        null_before = self.null_intercept
        known: Sums | None = self.batch.sums
        if self.past is None:  # else the past's sums tie it to its place
            self.null_intercept = self.null.intercept
            has_digits = self.null.sums.null_loss > 0.01 * self.batch.sums.null_loss
            known = self.null.sums if has_digits and self.null.as_one_row() else None
        while self.passes.count < most_passes:
            trial = step.goal if share == 1 else self.point.towards(step.goal, share)
            batch = self._try(trial, known)
            if self.objective.value(trial, batch) <= level + slack:
                self.point, self.batch = trial, batch
                self.longest = max(LONGEST_STEP, 4 * share * step.size)
                return True
            share /= 2
            if share * step.size < SHORTEST_STEP:
                break
        self.null_intercept = null_before
        return False

    def _try(self, point: Coefficients, known: Sums | None) -> Evidence:
        """A pass that leaves out those of the `known` sums that no coefficient changes."""
        measure = self._measure(point)
        if known is None:
            return self.passes.again(measure)
        is_fresh = measure.wants_likelihood and self.settings.family.likelihood_needs_eta
        batch = self.passes.again(replace(measure, null_intercept=None, wants_likelihood=is_fresh))
        sums = batch.sums.with_null_model_of(known)
        return replace(batch, sums=sums if is_fresh else sums._replace(likelihood=known.likelihood))

    def _measure(
        self, point: Coefficients, curvature: str = "observed", is_scored: bool = False
    ) -> AtCoefficients:
        settings = self.settings
        return measure_at(settings.family.outputs)(
            settings.family,
            settings.degree,
            point.shifted,
            self.null_intercept,
            curvature,
            settings.standardize,
            is_scored,
            wants_likelihood=settings.half_life is None and not settings.alpha,
        )

    def null_at(self, sums: Sums) -> NullModel:
        return NullModel(self.settings.family, sums, self.null_intercept)

    def _better_null(self, sums: Sums) -> NullModel:
        return self.null_at(sums).improved() if self.settings.fit_intercept else self.null_at(sums)

    def estimate(self, coefficients: Coefficients, converged: bool) -> Estimate:
        total = self.objective.total
        past = Evidence(self.null.sums, total.quadratic, total.reach, total.spread)
        if coefficients.values.size > self.determined:
            coefficients = self.objective.without_redundancy(coefficients)
        return Estimate("full", coefficients, past, self.null.intercept, converged=converged)

    def measure_fisher(self, coefficients: Coefficients) -> None:
        self.point = coefficients
        self.batch = self.passes.again(self._measure(coefficients, "fisher"))
        self._set_objective()


def _flat(basis: Basis, intercept: float) -> Coefficients:
    values = np.zeros(basis.terms.size)
    values[0] = intercept
    return Coefficients(Predictor(basis, values), values)
