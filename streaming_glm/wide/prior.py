"""A ridge penalty whose strength is learned from the rows.

Most terms of a wide model have few rows, so the penalty decides how well it predicts. Each column
has its own strength, and the terms that most rows hold share another. It is counted in rows: a
term is shrunk by half when that many rows have held it, whatever the units of terms and labels.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.wide.compiled import kernel
from streaming_glm.wide.past import Past, curvature_of
from streaming_glm.wide.shape import COMMON, Shape
from streaming_glm.wide.table import MASS, SLOPE, VALUE

FIRST_ROWS = 2.0  # for each term of a row: together they explain half as much as the noise
WEAKEST, STRONGEST = 1e-12, 1e5
# What these count for, in well-known terms: the first guess, and the dispersion as measured.
FIRST_GUESS_TERMS, DISPERSION_TERMS = 2.0, 50.0
INERTIA = 10.0  # the χ² that a batch must put at stake to move a strength halfway to its best


@dataclass(frozen=True, eq=False)
class Prior:
    strengths: Array  # of the common terms, then of each column's others
    first: float

    @classmethod
    def first_guess(cls, shape: Shape) -> Prior:
        mass = shape.fields[MASS]
        first = FIRST_ROWS * max(mass[1:].sum() / mass[0], 1.0)
        return cls(np.full(len(shape.edges), first), first)

    def ridge(self, shape: Shape) -> Array:
        return _ridge(shape.fields[MASS], shape.size, shape.edges, self.strengths * shape.unit)

    def tested(self, past: Past, shape: Shape, slopes: Array, dispersion: float) -> Prior:
        """Nearer to the strengths with which the past would have predicted this batch best.

        `slopes` are those of past and batch together, at the past's values.
        """
        strengths = self.strengths * shape.unit
        gain, stake = _tests(past.fields, past.centring, shape, slopes, strengths)
        return self._weakened(np.exp(np.clip(gain / (stake + INERTIA * dispersion), -0.5, 0.5)))

    def fitted(self, shape: Shape, values: Array, slopes: Array, dispersion: float) -> Prior:
        """A scoring step on the marginal likelihood, for when there is no past to test.

        A term of n rows has a χ² of about 1 by chance, and (n − 1) / strength more by its true
        effect. That 1 is fitted too, since an error of 1% in it would swamp a rare term's effect.
        """
        variances = 1 / self.strengths
        weight, rows, squares, excess, products = _regression(
            shape, values, slopes, dispersion, variances
        )
        weight += DISPERSION_TERMS
        doubt = FIRST_GUESS_TERMS / np.maximum(variances, 1 / self.first) ** 2
        covariance = products - rows * excess / weight + doubt / self.first
        found = covariance / (squares - rows * rows / weight + doubt)
        chance = np.maximum(1 + (excess - found * rows) / weight, 0.5)
        return self._weakened(np.clip(found / chance / variances, 1 / 3, 10))

    def distance(self, other: Prior) -> float:
        return float(np.abs(np.log(self.strengths / other.strengths)).max())

    def _weakened(self, factors: Array) -> Prior:
        strengths = self.strengths / np.nan_to_num(factors, nan=1.0)
        strengths[0] = min(strengths[0], self.first)  # rows soon tell a common term's effect
        return Prior(np.clip(strengths, WEAKEST, STRONGEST), self.first)


@kernel
def _ridge(mass: Array, sizes: Array, edges: Array, strengths: Array) -> Array:
    ridge, common = np.empty(len(sizes)), COMMON * mass[0]
    ridge[0] = 0.0
    for group in range(len(edges) - 1):
        shared, own = strengths[0], strengths[group + 1]
        for at in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            ridge[at] = sizes[at] * (shared if mass[at] > common else own)
    return ridge


@kernel
def _tests(past: Array, centring: float, shape: Shape, slopes: Array, strengths: Array) -> Array:
    """The batch's loss against the log of each strength: its slope and its curvature."""
    mass, edges, sums = shape.fields[MASS], shape.edges, np.zeros((2, len(strengths)))
    for group in range(len(edges) - 1):
        start, stop = edges[group], edges[group + 1]
        for at in range(start, stop):
            if past[MASS, at] == 0 or shape.size[at] == 0:
                continue
            own = 0 if mass[at] > COMMON * mass[0] else group + 1
            ridge, earlier = strengths[own] * shape.size[at], curvature_of(past, at, centring)
            inverse, later = 1 / (earlier + ridge), max(shape.curvature[at] - earlier, 0.0)
            value = (earlier * past[VALUE, at] - past[SLOPE, at]) * inverse
            slope = slopes[at] - past[SLOPE, at] + later * (value - past[VALUE, at])
            change = value * ridge * inverse
            sums[0, own] -= change * slope
            sums[1, own] += change * change * later
    return sums


@kernel
def _regression(
    shape: Shape, values: Array, slopes: Array, dispersion: float, variances: Array
) -> Array:
    mass, edges, sums = shape.fields[MASS], shape.edges, np.zeros((5, len(variances)))
    one = shape.row_mass / shape.unit
    for group in range(len(edges) - 1):
        for at in range(edges[group], edges[group + 1]):
            if shape.size[at] == 0:
                continue
            own, curvature = 0 if mass[at] > COMMON * mass[0] else group + 1, shape.curvature[at]
            rows = curvature / (shape.unit * shape.size[at])
            others, shrinkage = max(rows - one, 0.0), 1 / (1 + variances[own] * rows)
            square = (curvature * values[at] - slopes[at]) ** 2 / (dispersion * curvature)
            # The last part allows for the noise that the term itself has fitted away.
            excess, weight = square - 1 - 2 * one * variances[own] * shrinkage, shrinkage**2
            sums[0, own] += weight
            sums[1, own] += weight * others
            sums[2, own] += weight * others * others
            sums[3, own] += weight * excess
            sums[4, own] += weight * excess * others
    return sums
