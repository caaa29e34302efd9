"""The solver for every family but least squares."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streaming_glm.design.basis import Coefficients
from streaming_glm.design.columns import Columns
from streaming_glm.solvers.null_model import NullModel
from streaming_glm.solvers.objective import Objective
from streaming_glm.solvers.passes import Passes
from streaming_glm.solvers.search import SMALL_STEP, Search, Step
from streaming_glm.solvers.solver import OnPass, Solver
from streaming_glm.solvers.warm_start import Streaming
from streaming_glm.state import Estimate

# Newton's method leaves an error near its last step squared; Fisher scoring, a fraction of it.
LAST_NEWTON_STEP = 1e-5
LAST_FISHER_STEP = 1e-10
LAST_STEP_FOR_ERRORS = 1e-6  # standard errors come from the pass before the last step
MOST_PASSES = 200
SCANT_ROWS_PER_TERM = 20
PATIENT_STEPS = 4


class Newton(Solver):
    def update(self, passes: Passes, before: Estimate | None) -> Estimate | None:
        return Search(self.settings, passes, has_prior=True).stream(before, is_scored=True)

    def fit(self, passes: Passes, resume: Estimate | None, on_pass: OnPass) -> Estimate | None:
        start = resume or self._warm_start(passes)
        if start is None:
            return None
        # Where there is no one minimum, only a fixed start gives the same answer however the rows
        # are shared. That is likely with few rows, and certain once a term keeps running.
        is_scant = start.past.sums.rows < SCANT_ROWS_PER_TERM * start.coefficients.values.size
        search = Search(self.settings, passes, has_prior=False)
        is_started = (resume or not is_scant) and search.resume(start) and search.is_near()
        if is_started and (estimate := self._converge(search, on_pass, gives_up=resume is None)):
            return estimate
        search = Search(self.settings, passes, has_prior=False)
        return self._converge(search, on_pass, gives_up=False) if search.begin_afresh() else None

    def _converge(self, search: Search, on_pass: OnPass, gives_up: bool) -> Estimate | None:
        previous = np.inf
        for count, step in enumerate(search.steps(MOST_PASSES)):
            if _is_running(search, step):
                is_separated = step.gain < 1e-9 * search.null.sums.null_loss
                if gives_up and (is_separated or count >= PATIENT_STEPS):
                    return None
                if is_separated:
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
        family = self.settings.family
        last = LAST_NEWTON_STEP if self.settings.alpha else LAST_STEP_FOR_ERRORS
        last = last if family.is_convex else LAST_FISHER_STEP
        return step.size < last and step.of_terms.max() < 3 * LAST_NEWTON_STEP

    def _has_null_converged(self, search: Search) -> bool:
        is_idle = not self.settings.fit_intercept or search.passes.count > MOST_PASSES / 4
        return is_idle or search.null_at(search.batch.sums).has_converged()

    def _exact(self, search: Search, coefficients: Coefficients, converged: bool) -> Estimate:
        family = self.settings.family
        if family.is_convex and not family.is_canonical and not self.settings.alpha:
            # Standard errors, which a penalty rules out, use Fisher's curvature.
            search.measure_fisher(coefficients)
        return replace(search.estimate(coefficients, converged), is_exact=True)


def _is_running(search: Search, step: Step) -> bool:
    """Whether an unpenalised term still takes long steps."""
    free = step.of_terms if search.objective.penalty.is_none else step.of_terms[:1]
    return bool(free.max() > SMALL_STEP)
