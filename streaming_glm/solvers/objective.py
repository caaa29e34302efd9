"""What one update minimises: the past's quadratic, this batch's loss, the penalty, the prior."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streaming_glm.design.basis import Coefficients, Predictor
from streaming_glm.design.columns import Columns
from streaming_glm.reduction.evidence import Evidence, merged
from streaming_glm.settings import Settings
from streaming_glm.solvers.minimum import Problem
from streaming_glm.solvers.null_model import NullModel
from streaming_glm.solvers.penalty import Penalty
from streaming_glm.solvers.prior import Prior

SMALL_SHARE = 0.01  # below the share at which a merge moves the origin


class Objective:
    """`prior_about` is the current predictor and the null model, or None for no prior."""

    def __init__(
        self,
        settings: Settings,
        columns: Columns,
        past: Evidence | None,
        batch: Evidence | None,
        prior_about: tuple[Predictor, NullModel] | None = None,
    ) -> None:
        self.settings, self.past = settings, past
        total = merged(past, batch)
        if settings.family.is_least_squares:
            quadratic = total.quadratic.centred(roughly=True).levelled()
        else:
            # The prior refers to the origin, which must not depend on how the rows were shared.
            # Beside a small batch, it is the past's.
            is_small = past and batch and batch.quadratic.mass < SMALL_SHARE * past.quadratic.mass
            quadratic = total.quadratic.centred(roughly=bool(is_small))
        self.total = total = Evidence(total.sums, quadratic, total.reach, total.spread)
        self.penalty = Penalty.of(settings, columns, total, settings.alpha * total.sums.weight)
        self.prior = None
        if prior_about is not None:
            self.prior = Prior.of(total, *prior_about)

    def minimum(self, start: Coefficients | None) -> Coefficients:
        """Of the quadratic model, in which the batch's loss is expanded like the past's."""
        quadratic, has_prior = self.total.quadratic, self.prior is not None
        if self.prior is not None:
            quadratic = self.prior.added_to(quadratic)
        return Problem(quadratic, self.penalty, self.settings.fit_intercept, has_prior).solve(start)

    def value(self, coefficients: Coefficients, batch: Evidence) -> float:
        """`batch` must have been measured at these coefficients."""
        if batch.sums.outside:
            return np.inf
        terms = coefficients.shifted.basis.terms
        value = batch.sums.loss + self.penalty.value(
            terms.widen(coefficients.values, self.total.terms)
        )
        if self.past is not None:
            value += self.past.quadratic.at(coefficients.shifted).value
        return value if self.prior is None else value + self.prior.value(coefficients.shifted)

    def without_redundancy(self, coefficients: Coefficients) -> Coefficients:
        """The same fit with zero for reference levels and redundant terms, which a prior shares."""
        if self.prior is None or not self.penalty.is_none:
            return coefficients
        quadratic = self.total.quadratic
        anchor = coefficients.shifted.on(quadratic.basis)
        distance = replace(quadratic, anchor=anchor, gradient=np.zeros_like(anchor.values))
        problem = Problem(distance, self.penalty, self.settings.fit_intercept)
        return coefficients if len(problem.determined) == anchor.values.size else problem.solve()
