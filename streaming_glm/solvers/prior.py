"""A weak pull towards the intercept-only model, for streams of every family but least squares.

Rows are summarised once, at the coefficients of their time. A term that few rows determine, such
as a rare level, would run to an extreme η, where its rows leave no curvature and are lost.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Predictor
from streaming_glm.families.links import Link
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.reduction.quadratic import Quadratic
from streaming_glm.solvers.null_model import NullModel

STRENGTH = 3.0
RISING_ROWS = 200  # at full strength it would drown the very first rows
FADING_ROWS = 10_000


def typical_sizes(evidence: Evidence) -> Array:
    """Σh·z² / Σh·|z| for each term z: 1 for an indicator however rare, about σ for a bell curve."""
    quadratic = evidence.quadratic
    if evidence.reach is None:
        return np.zeros(quadratic.gradient.shape)
    squares = np.maximum(quadratic.curvature.diagonal(), 0.0).reshape(quadratic.gradient.shape)
    return np.where(evidence.reach > 0.0, squares / evidence.reach, 0.0)


def eta_unit(evidence: Evidence, link: Link) -> float:
    """The change in η that changes the mean, or the odds, by a factor of about e."""
    if not link.power or not evidence.sums.eta_size > 0:
        return 1.0
    return abs(link.power) * evidence.sums.eta_size / evidence.quadratic.mass


@dataclass(frozen=True, eq=False)
class Prior:
    centre: Predictor
    precision: Array

    @classmethod
    def of(cls, evidence: Evidence, current: Predictor, null: NullModel) -> Prior:
        sums, basis = null.sums, evidence.quadratic.basis
        centre = np.zeros(evidence.quadratic.gradient.shape)
        centre[0] = null.intercept
        sizes = typical_sizes(evidence) / eta_unit(evidence, null.family.link)
        effects = sizes * (current.on(basis).values - centre)
        # In units of the null deviance of a row, the units of weights and labels cancel.
        strength = STRENGTH * 2 * max(sums.null_loss, 0.0) / (sums.rows or np.inf)
        strength *= sums.rows / (sums.rows + RISING_ROWS) / (1 + sums.rows / FADING_ROWS)
        # As under a Cauchy prior, the pull slackens on an effect that the data show to be large.
        squares, slack = sizes**2, effects**2
        if squares.ndim > 1:  # one pull for all classes keeps their coefficients' sum at zero
            squares[:], slack = squares.mean(axis=1)[:, None], slack.sum(axis=1)[:, None]
        return cls(Predictor(basis, centre), strength * squares / (1 + slack))

    def value(self, predictor: Predictor) -> float:
        gap = predictor.on(self.centre.basis).values - self.centre.values
        return 0.5 * float(np.vdot(self.precision, gap**2))

    def added_to(self, quadratic: Quadratic) -> Quadratic:
        pull = self.precision * (quadratic.anchor.values - self.centre.values)
        curvature = np.array(quadratic.curvature, order="C")
        curvature.ravel()[:: len(curvature) + 1] += self.precision.ravel()
        anchor, mass, value = quadratic.anchor, quadratic.mass, quadratic.value
        return Quadratic(anchor, mass, value, quadratic.gradient + pull, curvature)
