"""Proximal Newton steps with step control, for every family but least squares."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Coefficients
from streaming_glm.design.columns import Columns
from streaming_glm.passes import Passes
from streaming_glm.reduction.evidence import Evidence, Sums, merged
from streaming_glm.reduction.measures import AboutLabels, AtCoefficients
from streaming_glm.reduction.softmax import AtSoftmax, measure_at
from streaming_glm.settings import Settings
from streaming_glm.solvers import one_class
from streaming_glm.solvers.null_model import NullModel
from streaming_glm.solvers.objective import Objective
from streaming_glm.solvers.prior import eta_unit, typical_sizes
from streaming_glm.solvers.solver import OnPass, Solver
from streaming_glm.state import Estimate

# Steps are measured as the RMS change in the rows' η.
SMALL_STEP = 0.1  # a batch's quadratic can be trusted this far
SMALL_TERM_STEP = 1.0  # likewise for the rows of one term, however few they are
LONGEST_STEP = 5.0
CONVERGED_STEP = 1e-7
NOISY_STEP = 1e-5  # below this, a step that stops shrinking is rounding
STREAM_PASSES = 30
FIT_PASSES = 200
LOST_FACTOR = 100  # a loss this many times the usual one calls for a fresh start


class Newton(Solver):
    def update(self, passes: Passes, before: Estimate | None) -> Estimate | None:
        search = Search(self.settings, passes, has_prior=True)
        if not (search.begin_afresh() if before is None else search.begin_at(before)):
            return before
        for step in search.steps(STREAM_PASSES):
            if step.size < SMALL_STEP and step.of_terms.max() < SMALL_TERM_STEP:
                return search.estimate(step.goal, converged=True)
        return search.estimate(search.point, converged=False)

    def fit(self, passes: Passes, resume: Estimate | None, on_pass: OnPass) -> Estimate | None:
        search = Search(self.settings, passes, has_prior=False)
        if not (search.begin_afresh() if resume is None else search.resume(resume)):
            return None
        previous = np.inf
        for step in search.steps(FIT_PASSES):
            if search.is_separated(step):
                break
            is_tiny = step.size < CONVERGED_STEP or previous <= step.size < NOISY_STEP
            if is_tiny and search.null_has_converged():
                return search.exact_estimate(step.goal, converged=True)
            previous = step.size
            on_pass(search.estimate(search.point, converged=False))
        return search.exact_estimate(search.point, converged=False)

    def resolve(self, columns: Columns, before: Estimate) -> Estimate:
        null = NullModel(self.settings.family, before.past.sums, before.null_intercept)
        about = (before.coefficients.shifted, null)
        objective = Objective(self.settings, columns, before.past, None, about)
        coefficients = objective.without_redundancy(objective.minimum(before.coefficients))
        return replace(before, coefficients=coefficients, is_exact=False)


@dataclass(frozen=True, eq=False)
class Step:
    goal: Coefficients
    size: float
    gain: float  # twice the fall in the batch's loss that its curvature accounts for
    of_terms: Array  # the change in η that each term brings to a typical row of its own


class Search:
    """The walk from a first point to the minimum of one objective."""

    point: Coefficients
    batch: Evidence  # measured at `point`
    objective: Objective
    null: NullModel  # of the past and the batch

    def __init__(self, settings: Settings, passes: Passes, has_prior: bool) -> None:
        self.settings, self.passes, self.has_prior = settings, passes, has_prior
        self.past: Evidence | None = None
        self.null_intercept = 0.0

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

    def resume(self, estimate: Estimate, is_scored: bool = False) -> bool:
        self.point, self.null_intercept = estimate.coefficients, estimate.null_intercept
        batch = self.passes.run(replace(self._measure(self.point), is_scored=is_scored))
        if batch is not None:
            self.batch = batch
        return batch is not None

    def begin_at(self, before: Estimate) -> bool:
        if not self.resume(before, is_scored=True):
            return False
        past = before.past.scaled(self.passes.decay)
        self.past = one_class.rescued(
            self.settings.family, past, self.batch.sums, self.null_intercept
        )
        # Far above the labels, Newton's method comes down by only one unit of η a pass.
        sums, earlier = self.batch.sums, before.past.sums
        usual = max(sums.null_loss, earlier.null_loss / (earlier.weight or np.inf) * sums.weight)
        if sums.outside or sums.loss > LOST_FACTOR * usual:
            self.begin_afresh()
        return True

    def steps(self, most_passes: int) -> Iterator[Step]:
        """Yields each Newton step from a valid point; takes it if the caller asks for more."""
        while True:
            self._set_objective()
            step = self._step(self.objective.minimum(self.point))
            if not self.batch.sums.outside:
                yield step
            if not self._take(step, most_passes):
                return

    def _set_objective(self) -> None:
        self.null = self._better_null(merged(self.past and self.past.sums, self.batch.sums))
        about = (self.point.shifted, self.null) if self.has_prior else None
        self.objective = Objective(self.settings, self.passes.columns, self.past, self.batch, about)

    def _step(self, goal: Coefficients) -> Step:
        local, total = self.batch.quadratic, self.objective.total
        unit = eta_unit(self.batch, self.settings.family.link) / self.settings.family.stiffness
        move = (goal.shifted.on(local.basis).values - local.anchor.values).ravel()
        gain = max(float(move @ local.curvature @ move), 0.0)
        # Rows far on the wrong side have little curvature, so weigh by the slope as well.
        along_slope = abs(float(move @ local.gradient.ravel())) / (self.batch.sums.pull or np.inf)
        size = max(sqrt(gain / (local.mass or np.inf)), along_slope) / unit
        moved = goal.shifted.values - self.point.shifted.on(goal.shifted.basis).values
        return Step(goal, size, gain, np.abs(moved) * typical_sizes(total) / unit)

    def _take(self, step: Step, most_passes: int) -> bool:
        """Moves as far along the step as lowers the objective. False if it cannot."""
        level = self.objective.value(self.point, self.batch)
        slack = 1e-13 * (abs(level) + self.batch.quadratic.mass)
        share = 1.0 if level == np.inf or step.size < LONGEST_STEP else LONGEST_STEP / step.size
        null_before = self.null_intercept
        if self.past is None:  # else the past's sums tie it to its place
            self.null_intercept = self.null.intercept
        while self.passes.count < most_passes:
            trial = step.goal if share == 1 else self.point.towards(step.goal, share)
            batch = self.passes.again(self._measure(trial))
            if self.objective.value(trial, batch) <= level + slack:
                self.point, self.batch = trial, batch
                return True
            share /= 2
            if share * step.size < CONVERGED_STEP:
                break
        self.null_intercept = null_before
        return False

    def _measure(self, point: Coefficients, curvature: str = "observed") -> AtCoefficients:
        settings = self.settings
        return measure_at(settings.family.outputs)(
            settings.family,
            settings.degree,
            point.shifted,
            self.null_intercept,
            curvature,
            settings.standardize,
            wants_likelihood=settings.half_life is None,
        )

    def null_has_converged(self) -> bool:
        is_idle = not self.settings.fit_intercept or self.passes.count > FIT_PASSES / 4
        return is_idle or self._null(self.batch.sums).has_converged()

    def _null(self, sums: Sums) -> NullModel:
        return NullModel(self.settings.family, sums, self.null_intercept)

    def _better_null(self, sums: Sums) -> NullModel:
        return self._null(sums).improved() if self.settings.fit_intercept else self._null(sums)

    def is_separated(self, step: Step) -> bool:
        """Whether an unpenalised term keeps running while the loss no longer falls."""
        running = step.of_terms if self.objective.penalty.is_none else step.of_terms[:1]
        return step.gain < 1e-9 * self.null.sums.null_loss and running.max() > SMALL_STEP

    def estimate(self, coefficients: Coefficients, converged: bool) -> Estimate:
        past = replace(self.objective.total, sums=self.null.sums)
        coefficients = self.objective.without_redundancy(coefficients)
        return Estimate("full", coefficients, past, self.null.intercept, converged=converged)

    def exact_estimate(self, coefficients: Coefficients, converged: bool) -> Estimate:
        family = self.settings.family
        if family.is_convex and not family.is_canonical:  # standard errors use Fisher's curvature
            self.batch = self.passes.again(self._measure(coefficients, "fisher"))
            self._set_objective()
        return replace(self.estimate(coefficients, converged), is_exact=True)
