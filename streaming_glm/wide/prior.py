"""A ridge penalty whose strength is learned from the rows.

Most terms of a wide model have few rows, so the penalty decides how well it predicts. Each column
has its own strength, and the terms that most rows hold share another. It is counted in rows: a
term is shrunk by half when that many rows have held it, whatever the units of terms and labels.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel
from streaming_glm.wide.shape import Shape, Whole, is_common
from streaming_glm.wide.store import MASS

FIRST_ROWS = 2.0  # for each term of a row: together they explain half as much as the noise
WEAKEST, STRONGEST = 1e-12, 1e5
FIRST_GUESS_TERMS = 1.0  # how many well-known terms the first guess counts for
MOST_LEVERAGE = 0.9  # beyond this share of a degree of freedom a row, residuals say too little
MOST_SHARING_ROUNDS = 20
LONGEST_TESTED_STEP = 0.5  # in the log of a strength
INERTIA = 10.0  # the χ² that a batch must put at stake to move a strength halfway to its best


@dataclass(frozen=True, eq=False)
class Prior:
    strengths: Array  # of the common terms, then of each column's others
    first: float

    @classmethod
    def first_guess(cls, mass: Array, edges: Array) -> Prior:
        first = FIRST_ROWS * max(mass[1:].sum() / mass[0], 1.0)
        return cls(np.full(len(edges), first), first)

    def ridge(self, shape: Shape) -> Array:
        strengths = self.strengths * shape.whole.unit
        return _ridge(shape.fields[MASS], shape.size, shape.edges, shape.whole, strengths)

    def tested(self, tests: Array, dispersion: float) -> Prior:
        """Nearer to the strengths with which the past would have predicted a batch best.

        `tests` holds the sums of `tested_by` for each strength.
        """
        gain, stake = tests.T
        step = gain / (stake + INERTIA * dispersion)
        return self._weakened(np.exp(np.clip(step, -LONGEST_TESTED_STEP, LONGEST_TESTED_STEP)))

    def fitted(self, shape: Shape, values: Array, dispersion: float, least: float) -> Prior:
        """A step of MacKay's evidence rule, for when there is no past to test.

        `dispersion` is that of the residuals. `least` keeps it from vanishing as classes separate.
        """
        (freedom, known, squares), leverage = _shared_evidence(shape, values, self.strengths)
        squares *= shape.whole.unit / max(dispersion / (1 - leverage), least * (1 - leverage) ** 2)
        best = (freedom + FIRST_GUESS_TERMS) / (squares + FIRST_GUESS_TERMS / self.first)
        # The rule creeps where most terms are barely known.
        power = np.clip((freedom + FIRST_GUESS_TERMS) / (known + FIRST_GUESS_TERMS), 1, 3)
        most = 100 if leverage < MOST_LEVERAGE / 2 else 2 if leverage < MOST_LEVERAGE else 1
        return self._weakened(np.clip((self.strengths / best) ** power, 1 / 4, most))

    def distance(self, other: Prior) -> float:
        return float(np.abs(np.log(self.strengths / other.strengths)).max())

    def _weakened(self, factors: Array) -> Prior:
        strengths = self.strengths / np.where(np.isnan(factors), 1.0, factors)
        strengths[0] = min(strengths[0], self.first)  # rows soon tell a common term's effect
        return Prior(np.clip(strengths, WEAKEST, STRONGEST), self.first)


@kernel
def _ridge(mass: Array, sizes: Array, edges: Array, whole: Whole, strengths: Array) -> Array:
    ridge = np.empty(len(sizes))
    ridge[0] = 0.0
    for group in range(len(edges) - 1):
        shared, own = strengths[0], strengths[group + 1]
        for at in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            ridge[at] = sizes[at] * (shared if is_common(mass[at], whole) else own)
    return ridge


@kernel
def tested_by(
    value: float,
    past_slope: float,
    past_curvature: float,
    slope: float,
    curvature: float,
    ridge: float,
) -> tuple[float, float]:
    """A term's part in a batch's loss against the log of its strength: the fall and the bend."""
    inverse = 1 / (past_curvature + ridge) if ridge > 0 else 0.0
    best = (past_curvature * value - past_slope) * inverse
    change = best * ridge * inverse
    return -change * (slope + curvature * (best - value)), change * change * curvature


def _shared_evidence(shape: Shape, values: Array, strengths: Array) -> tuple[Array, float]:
    """The first three sums of `_evidence`, and the share of a degree of freedom that a row gives.

    A row's other terms explain part of it, so only the rest informs each term. That part and the
    terms' freedom depend on each other, and are solved for together.
    """
    rows, rest = shape.whole.mass / shape.whole.row_mass, 1.0
    for _ in range(MOST_SHARING_ROUNDS):
        sums = _evidence(shape, values, strengths * (shape.whole.unit / rest))
        freedom = sums[0].sum()
        leverage, of_one_term = freedom / rows, sums[3].sum() / (freedom or np.inf)
        of_others = max(leverage - of_one_term, 0.0) / max(1 - of_one_term, 0.01)
        if rest + of_others < 1.02:
            break
        rest /= rest + of_others
    return sums[:3], min(leverage, 0.99)


@kernel
def _evidence(shape: Shape, values: Array, strengths: Array) -> Array:
    """Σ γ, Σ γ², Σ (coefficient · size)² and Σ γ² / rows, where γ is a term's freedom."""
    mass, edges, sums = shape.fields[MASS], shape.edges, np.zeros((4, len(strengths)))
    for group in range(len(edges) - 1):
        for at in range(edges[group], edges[group + 1]):
            if shape.size[at] > 0:
                own = 0 if is_common(mass[at], shape.whole) else group + 1
                curvature, row_mass = shape.curvature[at], shape.whole.row_mass
                freedom = curvature / (curvature + strengths[own] * shape.size[at])
                sums[0, own] += freedom
                sums[1, own] += freedom * freedom
                sums[2, own] += values[at] ** 2 * shape.size[at]
                sums[3, own] += freedom * freedom * row_mass / max(mass[at], row_mass)
    return sums
