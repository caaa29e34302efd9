"""Gaussian models with the identity link: one pass, and exact for every order and batch size."""

from streaming_glm.design.columns import Columns
from streaming_glm.reduction.measures import AboutLabels
from streaming_glm.reduction.quadratic import STAYING_SHARE
from streaming_glm.solvers.objective import Objective
from streaming_glm.solvers.passes import Passes
from streaming_glm.solvers.solver import OnPass, Solver
from streaming_glm.state import Estimate


class LeastSquares(Solver):
    def update(self, passes: Passes, before: Estimate | None) -> Estimate | None:
        settings, start = self.settings, before.coefficients if before else None
        scored = start.shifted if start else None
        flat, room = None, 0.0
        if before and settings.degree == 1 and settings.half_life is None:
            flat, room = before.past.quadratic.anchor, STAYING_SHARE * before.past.quadratic.mass
        batch = passes.run(
            AboutLabels(settings.family, settings.degree, settings.standardize, scored, flat, room)
        )
        if batch is None:
            return before
        past = before.past.scaled(passes.decay) if before else None
        objective = Objective(settings, passes.columns, past, batch)
        return Estimate("full", objective.minimum(start), objective.total, is_exact=True)

    def fit(self, passes: Passes, resume: Estimate | None, on_pass: OnPass) -> Estimate | None:
        return self.update(passes, None)

    def resolve(self, columns: Columns, before: Estimate) -> Estimate:
        objective = Objective(self.settings, columns, before.past, None)
        return Estimate("full", objective.minimum(before.coefficients), before.past, is_exact=True)
