"""Chooses alpha on the stream. The candidates share the rows' one pass and one curvature.

Each batch's quadratic scores every candidate before the batch is learned: exactly for least
squares, and to second order otherwise.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Coefficients, Predictor
from streaming_glm.design.columns import Columns
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.settings import Settings
from streaming_glm.solvers.choice import solver_for
from streaming_glm.solvers.minimum import Problem
from streaming_glm.solvers.penalty import Penalty
from streaming_glm.state import Contest, Estimate, State

AUTO_CANDIDATES = 30
# Candidates are solved again once this share of the weight is new to them. Their ranking barely
# depends on it, and the one that serves is solved on every batch.
STALE_SHARE = 0.25
# Counting the coefficients that an L1 penalty picked at face value favours picking too many.
L1_FREEDOM_FACTOR = 1.4


class Path(NamedTuple):
    alphas: Array  # strongest first
    scores: Array  # mean test-then-train deviance, with later batches counting more
    coefficients: Array  # alphas × terms (× classes)


def path_of(state: State) -> Path | None:
    if state.contest is None:
        return None
    (columns, estimate), contest = state.learned(), state.contest
    with np.errstate(all="ignore"):
        solved = Tuner(state.settings, columns).solve(contest.alphas, estimate)
        scores = 2 * contest.loss_sums / contest.weight
    return Path(contest.alphas, scores, np.array([each.values[state.reported] for each in solved]))


class Tuner:
    def __init__(self, settings: Settings, columns: Columns) -> None:
        self.settings, self.columns = settings, columns

    def after_batch(
        self, contest: Contest | None, estimate: Estimate, batch: Evidence, decay: float
    ) -> tuple[Contest, Estimate]:
        """`estimate` has learned the batch under the alpha that `contest` had chosen."""
        if contest is None:
            return self.begin(estimate)
        served, contest = contest.alpha, _scored(contest, batch, estimate.past, decay)
        if contest.unseen_weight >= STALE_SHARE * estimate.past.sums.weight:
            alphas, solved = self._candidates(estimate)
            contest = replace(
                contest, alphas=alphas, predictors=_stacked(solved), unseen_weight=0.0
            )
        return contest, estimate if contest.alpha == served else self._at(contest.alpha, estimate)

    def begin(self, estimate: Estimate) -> tuple[Contest, Estimate]:
        """With no row left to test on, the choice is by estimated error."""
        alphas, solved = self._candidates(estimate)
        errors = [
            self._estimated_error(estimate, *pair) for pair in zip(alphas, solved, strict=True)
        ]
        contest = Contest(
            alphas, _stacked(solved), np.zeros(len(alphas)), 0.0, int(np.argmin(errors))
        )
        return contest, self._at(
            contest.alpha, replace(estimate, coefficients=solved[contest.best])
        )

    def solve(self, alphas: Array, estimate: Estimate) -> list[Coefficients]:
        solved = []
        for alpha in alphas:
            estimate = self._at(alpha, estimate)
            solved.append(estimate.coefficients)
        return solved

    def _candidates(self, estimate: Estimate) -> tuple[Array, list[Coefficients]]:
        is_auto = self.settings.alpha == "auto"
        alphas = self._grid(estimate.past) if is_auto else np.array(self.settings.alpha)
        return alphas, self.solve(alphas, estimate)

    def _at(self, alpha: float, estimate: Estimate) -> Estimate:
        return solver_for(self.settings.with_alpha(alpha)).resolve(self.columns, estimate)

    def _grid(self, past: Evidence) -> Array:
        """From an alpha that flattens every term to one that barely touches any.

        The grid shrinks with the rows as the best alpha does, so that a candidate's early scores
        still speak for it later.
        """
        penalty, weight = Penalty.of(self.settings, self.columns, past, 1.0), past.sums.weight
        variance = past.quadratic.curvature.diagonal() / weight
        noise = np.sqrt(2 * max(past.sums.null_loss, past.quadratic.value) / weight)
        grip = np.zeros_like(variance)
        if penalty.l1 is not None:
            grip += penalty.l1 * np.sqrt(past.sums.rows / variance) / noise
        if penalty.root is not None:
            squares = penalty.root**2 if penalty.root.ndim == 1 else (penalty.root**2).sum(axis=0)
            grip += squares * past.sums.rows / (100 * variance)
        biting = 1 / grip[np.isfinite(grip) & (grip > 0)]
        if not len(biting):
            biting = np.ones(1)
        return np.geomspace(30 * biting.max(), 1e-3 * biting.min(), AUTO_CANDIDATES)

    def _estimated_error(self, estimate: Estimate, alpha: float, solved: Coefficients) -> float:
        """AIC where the dispersion is known, else generalised cross-validation."""
        past, settings = estimate.past, self.settings
        penalty = Penalty.of(settings, self.columns, past, alpha * past.sums.weight)
        freedom = Problem(past.quadratic, penalty, settings.fit_intercept).freedom(solved)
        freedom *= 1 if penalty.l1 is None else L1_FREEDOM_FACTOR
        loss, rows = max(past.quadratic.at(solved.shifted).value, 0.0), past.sums.rows
        if settings.family.fixed_dispersion:
            return loss + freedom * min(past.sums.weight / rows, 1.0)
        return loss / (1 - freedom / rows) ** 2 if freedom < rows - 0.5 else np.inf


def _stacked(solved: list[Coefficients]) -> Predictor:
    basis = solved[0].shifted.basis
    return Predictor(basis, np.stack([each.shifted.on(basis).values for each in solved], axis=-1))


def _scored(contest: Contest, batch: Evidence, total: Evidence, decay: float) -> Contest:
    local, stack = batch.quadratic, contest.predictors
    flat = stack.values.reshape(len(stack.values), -1)
    steps = stack.basis.carry_coefficients(flat, local.basis).reshape(-1, len(contest.alphas))
    steps = steps - local.anchor.values.reshape(-1, 1)
    slopes = local.gradient.reshape(-1, 1) + 0.5 * local.curvature @ steps
    losses = local.value + (steps * slopes).sum(axis=0)
    # Early batches judge models that had seen few rows, which says less about today's.
    say = max(total.sums.rows - batch.sums.rows, 0.0)
    sums = decay * contest.loss_sums + say * losses
    weight = decay * contest.weight + say * batch.sums.weight
    best = int(sums.argmin()) if weight > 0 else contest.best
    unseen = contest.unseen_weight + batch.sums.weight
    return Contest(contest.alphas, contest.predictors, sums, weight, best, unseen)
