"""The classic update: fixed steps down the batch's mean gradient, in the user's own terms."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Basis, Coefficients, Predictor
from streaming_glm.design.columns import Columns
from streaming_glm.design.terms import Terms
from streaming_glm.errors import DivergenceError, SettingsError
from streaming_glm.reduction.evidence import Evidence, merged
from streaming_glm.reduction.measures import AtCoefficients
from streaming_glm.reduction.softmax import measure_at
from streaming_glm.settings import GradientDescent, Settings
from streaming_glm.solvers.passes import Passes
from streaming_glm.solvers.penalty import Penalty
from streaming_glm.solvers.solver import OnPass, Solver
from streaming_glm.state import Estimate

# A rising objective is divergence once it is this many times that of all-zero coefficients.
RUNAWAY_FACTOR = 100
CONVERGED_CHANGE = 1e-10


class Descent(Solver):
    def __init__(self, settings: Settings, options: GradientDescent) -> None:
        super().__init__(settings)
        self.options = options

    def update(self, passes: Passes, before: Estimate | None) -> Estimate | None:
        found = self._begin(passes, before, is_scored=before is not None)
        if found is None:
            return before
        past = before.past.scaled(passes.decay) if before else None
        point, batch = found
        for _ in range(self.options.iterations):
            point, batch = self._step(passes, point, batch, past)
        return _estimate(point, merged(past, batch), converged=True)

    def fit(self, passes: Passes, resume: Estimate | None, on_pass: OnPass) -> Estimate | None:
        found = self._begin(passes, resume, is_scored=False)
        if found is None:
            return None
        point, batch = found
        for _ in range(self.options.max_passes):
            previous, (point, batch) = point, self._step(passes, point, batch, None)
            change = np.abs(point.values - previous.values).max()
            if change <= CONVERGED_CHANGE * np.abs(point.values).max():
                return _estimate(point, batch, converged=True)
            on_pass(_estimate(point, batch, converged=False))
        return _estimate(point, batch, converged=False)

    def resolve(self, columns: Columns, before: Estimate) -> Estimate:
        return before  # a new penalty acts from the next step on

    def _begin(
        self, passes: Passes, before: Estimate | None, is_scored: bool
    ) -> tuple[Predictor, Evidence] | None:
        point = before.coefficients.shifted if before else None
        batch = passes.run(replace(self._measure(point), is_scored=is_scored))
        if batch is None:
            return None
        if point is None and self.options.initial is not None:
            point = self._initial(batch.terms)
            batch = passes.again(self._measure(point))
        return (point or batch.quadratic.anchor).on(batch.quadratic.basis), batch

    def _initial(self, terms: Terms) -> Predictor:
        given, values = (
            np.array(self.options.initial, dtype=float),
            self.settings.family.zeros(terms.size),
        )
        if given.shape not in (values.shape, values[1:].shape):
            raise SettingsError(
                f"initial has {len(given)} values, but the model has {terms.size - 1} terms. "
                "Give one for each, with or without the intercept before them."
            )
        values[terms.size - len(given) :] = given
        values[0] *= self.settings.fit_intercept
        return Predictor(Basis.unshifted(terms), values)

    def _measure(self, point: Predictor | None) -> AtCoefficients:
        settings = self.settings
        return measure_at(settings.family.outputs)(
            settings.family, settings.degree, point, 0.0, None, settings.standardize
        )

    def _step(
        self, passes: Passes, point: Predictor, batch: Evidence, past: Evidence | None
    ) -> tuple[Predictor, Evidence]:
        """The next point, and the pass there that checks it and gives the next gradient."""
        if not batch.sums.weight > 0:
            return point, batch  # every row is so late that it has no weight left
        total = merged(past, batch)
        penalty = Penalty.of(self.settings, passes.columns, total, self.settings.alpha)
        values = self._moved(point.values, batch.quadratic.gradient / batch.sums.weight, penalty)
        moved = Predictor(point.basis, values)
        after = passes.again(self._measure(moved))
        old = batch.sums.loss / batch.sums.weight + penalty.value(point.values)
        new = after.sums.loss / after.sums.weight + penalty.value(values)
        at_zero = max(part.sums.null_loss / part.sums.weight for part in (batch, total))
        if not new <= max(old, RUNAWAY_FACTOR * at_zero):
            raise DivergenceError(
                f"Gradient descent diverged with step_size={self.options.step_size:g}: a step took "
                f"the objective from {old:.3g} to {new:.3g}. The model is as it was before this "
                'batch. Lower the step size, scale the features, or use solver="auto", which '
                "needs neither."
            )
        return moved, after

    def _moved(self, values: Array, gradient: Array, penalty: Penalty) -> Array:
        options, l1 = self.options, penalty.l1
        shape, values = values.shape, values.ravel()
        gradient = gradient.ravel() + penalty.ridge_gradient(values)
        if l1 is not None and options.l1 == "subgradient":
            gradient += np.where(values >= 0, l1, -l1)
        elif l1 is not None and options.l1 == "huber":
            gradient += l1 * np.clip(values / options.huber_epsilon, -1, 1)
        gradient[: self.settings.family.outputs] *= self.settings.fit_intercept
        moved = values - options.step_size * gradient
        if l1 is not None and options.l1 == "proximal":
            moved -= np.clip(moved, -options.step_size * l1, options.step_size * l1)
        return moved.reshape(shape)


def _estimate(point: Predictor, past: Evidence, converged: bool) -> Estimate:
    return Estimate("gradient", Coefficients(point, point.values), past, converged=converged)
