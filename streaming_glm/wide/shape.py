"""What the past and a batch together say of each term: its mean, curvature and typical size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.families import Family
from streaming_glm.jit import kernel
from streaming_glm.reduction.evidence import Sums
from streaming_glm.wide.past import Past, curvature_of
from streaming_glm.wide.store import MASS, SLOPE, SQUARES, TOTAL

# A term is common if over this share of rows hold it. No count of rows is likely to tie with it.
COMMON = 0.3183099
CONSTANT = 1e-12  # a term varies only by rounding if its variance is this share of its square
# Until this many rows have held a term, it is taken to be no smaller than its neighbours. Else
# a term first seen at 0.001 would get a coefficient that ruins the first row where it is 1.
SIZING_ROWS = 20
SIZING_SAMPLE = 128


class Shape(NamedTuple):
    fields: Array  # of a table: the batch's slope, and the sums of past and batch together
    edges: Array  # where each column's terms start, and last where all end
    row_mass: float  # the curvature of an average row
    unit: float  # the same under the intercept-only model, which overfitting cannot lower
    mean: Array
    curvature: Array  # about the mean
    size: Array  # squared: 1 for an indicator, about 4σ² for a dense term, 0 for a constant

    @classmethod
    def of(
        cls, past: Past, moments: Array | None, edges: Array, family: Family, sums: Sums
    ) -> Shape:
        """`sums` are those of past and batch together."""
        label, rows = np.array([sums.label / sums.weight]), sums.rows
        flat = family.derivatives(label, family.link.apply(family.first_guess(label, rows)))
        unit = float(flat.fisher[0]) * sums.weight / rows
        fields, measured = np.empty_like(past.fields), np.empty((3, len(past.keys)))
        _add(
            past.fields,
            np.zeros(4 * len(past.keys)) if moments is None else moments.ravel(),
            fields,
        )
        mass = fields[MASS, 0]
        measured[:, 0] = 0.0, mass, 1.0
        _measure(fields, edges, mass / rows, past.has_intercept, *measured)
        return cls(fields, edges, mass / rows, unit, *measured)

    def slopes(self, past: Past, values: Array, of_batch: Array) -> Array:
        """Of the loss of all rows, old and new. A term's is taken with the level held still."""
        slopes = _centred(past.slopes(values), of_batch, self.mean, self.size)
        slopes[0] *= past.has_intercept
        return slopes


@kernel
def _add(past: Array, moments: Array, fields: Array) -> None:
    for at in range(fields.shape[1]):
        fields[SLOPE, at] = moments[4 * at]
        fields[SQUARES, at] = past[SQUARES, at] + moments[4 * at + 1]
        fields[TOTAL, at] = past[TOTAL, at] + moments[4 * at + 2]
        fields[MASS, at] = past[MASS, at] + moments[4 * at + 3]
    fields[MASS + 1 :] = past[MASS + 1 :]


@kernel
def _measure(
    fields: Array,
    edges: Array,
    row_mass: float,
    has_intercept: bool,
    means: Array,
    curvatures: Array,
    sizes: Array,
) -> None:
    all_mass = fields[MASS, 0]
    centring, fading = has_intercept / all_mass, 1 / (SIZING_ROWS * row_mass)
    for group in range(len(edges) - 1):
        start, stop = edges[group], edges[group + 1]
        logs, count = 0.0, 0
        for at in range(start, stop, 1 + (stop - start) // SIZING_SAMPLE):
            if fields[SQUARES, at] > 0 and fields[MASS, at] < COMMON * all_mass:
                logs, count = logs + np.log(fields[SQUARES, at] / fields[MASS, at]), count + 1
        usual = np.exp(logs / count) if count else 0.0
        for at in range(np.uint64(start), np.uint64(stop)):
            squares, total, mass = fields[SQUARES, at], fields[TOTAL, at], fields[MASS, at]
            curvature = curvature_of(fields, at, centring)
            varies = curvature > CONSTANT * squares
            is_indicator = total * total > (1 - CONSTANT) * squares * mass
            is_dense = (mass > COMMON * all_mass) & (not is_indicator)
            size = (4 * curvature if is_dense else squares) / mass
            size = size if is_dense else max(size, usual * (1 - mass * fading))
            means[at] = centring * total
            curvatures[at] = curvature if varies else squares if squares > 0 else 1.0
            sizes[at] = size if varies else 0.0


@kernel
def _centred(of_past: Array, of_batch: Array, means: Array, sizes: Array) -> Array:
    centred, level = np.empty(len(means)), of_past[0] + of_batch[0]
    for at in range(len(means)):
        slope = of_past[at] + of_batch[at] - means[at] * level
        centred[at] = slope if sizes[at] > 0 else 0.0
    return centred
