"""The solver for every family but least squares."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streaming_glm.design.basis import Coefficients
from streaming_glm.design.columns import Columns
from streaming_glm.passes import Passes
from streaming_glm.solvers.null_model import NullModel
from streaming_glm.solvers.objective import Objective
from streaming_glm.solvers.search import SMALL_STEP, Search, Step
from streaming_glm.solvers.solver import OnPass, Solver
from streaming_glm.solvers.warm_start import Streaming
from streaming_glm.state import Estimate

# Newton's method leaves an error near its last step squared; Fisher scoring, a fraction of it.
LAST_NEWTON_STEP = 1e-5
LAST_FISHER_STEP = 1e-9
LAST_STEP_FOR_ERRORS = 1e-6  # standard errors come from the pass before the last step
MOST_PASSES = 200
SCANT_ROWS_PER_TERM = 20


class Newton(Solver):
    def update(self, passes: Passes, before: Estimate | None) -> Estimate | None:
        return Search(self.settings, passes, has_prior=True).stream(before, is_scored=True)

    def fit(self, passes: Passes, resume: Estimate | None, on_pass: OnPass) -> Estimate | None:
        start, search = resume or self._warm_start(passes), Search(self.settings, passes, False)
        if start is None:
            return None
        # With few rows there may be no one minimum, and only a fixed start gives a fixed answer.
        is_scant = start.past.sums.rows < SCANT_ROWS_PER_TERM * start.coefficients.values.size
        is_started = (resume is not None or not is_scant) and search.resume(start)
        if not (is_started and search.is_near()) and not search.begin_afresh():
            return None
        previous = np.inf
        for step in search.steps(MOST_PASSES):
            if _is_separated(search, step):
                break
            if self._is_last(step, previous) and self._has_null_converged(search):
                return self._exact(search, step.goal, converged=True)
            previous = step.size
            on_pass(search.estimate(search.point, converged=False))
        return self._exact(search, search.point, converged=False)

    def resolve(self, columns: Columns, before: Estimate) -> Estimate:
        null = NullModel(self.settings.family, before.past.sums, before.null_intercept)
        about = (before.coefficients.shifted, null)
        objective = Objective(self.settings, columns, before.past, None, about)
        coefficients = objective.without_redundancy(objective.minimum(before.coefficients))
        return replace(before, coefficients=coefficients, is_exact=False)

    def _warm_start(self, passes: Passes) -> Estimate | None:
        streamed = passes.run(Streaming(self.settings))
        if streamed is None:
            return None
        start = Objective(self.settings, passes.columns, None, streamed).minimum(None)
        intercept = start.shifted.values[0] if self.settings.fit_intercept else 0.0
        return Estimate("full", start, streamed, intercept)

    def _is_last(self, step: Step, previous_size: float) -> bool:
        if previous_size <= step.size < LAST_NEWTON_STEP:
            return True  # what no longer shrinks is rounding
        last = LAST_NEWTON_STEP if self.settings.alpha else LAST_STEP_FOR_ERRORS
        last = last if self.settings.family.is_convex else LAST_FISHER_STEP
        return step.size < last and step.of_terms.max() < 3 * LAST_NEWTON_STEP

    def _has_null_converged(self, search: Search) -> bool:
        is_idle = not self.settings.fit_intercept or search.passes.count > MOST_PASSES / 4
        return is_idle or search.null_at(search.batch.sums).has_converged()

    def _exact(self, search: Search, coefficients: Coefficients, converged: bool) -> Estimate:
        family = self.settings.family
        if family.is_convex and not family.is_canonical:  # standard errors use Fisher's curvature
            search.measure_fisher(coefficients)
        return replace(search.estimate(coefficients, converged), is_exact=True)


def _is_separated(search: Search, step: Step) -> bool:
    """Whether an unpenalised term keeps running while the loss no longer falls."""
    running = step.of_terms if search.objective.penalty.is_none else step.of_terms[:1]
    return step.gain < 1e-9 * search.null.sums.null_loss and running.max() > SMALL_STEP
