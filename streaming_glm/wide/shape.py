"""What the past and a batch together say of each term: its mean, curvature and typical size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel
from streaming_glm.reduction.evidence import Sums
from streaming_glm.settings import Settings
from streaming_glm.wide.past import Past, curvature_of
from streaming_glm.wide.store import MASS, SLOPE, SQUARES, TOTAL

# A term is common if over this share of rows hold it. No count of rows is likely to tie with it.
COMMON = 0.3183099
CONSTANT = 1e-12  # a term varies only by rounding if its variance is this share of its square
# Until this many rows have held a term, it is taken to be no smaller than its neighbours. Else
# a term first seen at 0.001 would get a coefficient that ruins the first row where it is 1.
SIZING_ROWS = 20
SIZING_SAMPLE = 128


class Whole(NamedTuple):
    """What all rows together say, old and new."""

    mass: float  # Σ curvature
    centring: float  # one over that, or 0 without an intercept
    row_mass: float  # the curvature of an average row
    unit: float  # the same under the intercept-only model, which overfitting cannot lower

    @classmethod
    def of(cls, settings: Settings, sums: Sums, mass: float) -> Whole:
        family, label, rows = settings.family, np.array([sums.label / sums.weight]), sums.rows
        flat = family.derivatives(label, family.link.apply(family.first_guess(label, rows)))
        unit, total = float(flat.fisher[0]) * sums.weight / rows, np.float64(mass)
        return cls(total, settings.fit_intercept / total, total / rows, unit)


class Shape(NamedTuple):
    fields: Array  # of a table: the batch's slope, and the sums of past and batch together
    edges: Array  # where each column's terms start, and last where all end
    whole: Whole
    mean: Array
    curvature: Array  # about the mean
    size: Array  # squared: 1 for an indicator, about 4σ² for a dense term, 0 for a constant

    @classmethod
    def of(cls, past: Past, moments: Array, edges: Array, whole: Whole) -> Shape:
        fields, measured = np.empty_like(past.fields), np.empty((3, len(moments)))
        _add(past.fields, moments.ravel(), fields)
        measured[:, 0] = 0.0, whole.mass, 1.0
        _measure(fields, edges, whole, *measured)
        return cls(fields, edges, whole, *measured)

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
def is_common(mass: float, whole: Whole) -> bool:
    return mass > COMMON * whole.mass


@kernel
def is_indicator(squares: float, total: float, mass: float) -> bool:
    """Whether the term has one value in all the rows that hold it."""
    return total * total > (1 - CONSTANT) * squares * mass


@kernel
def sized_by(start: int, stop: int) -> Array:
    """The terms of a column that `usual_size` should see."""
    return np.arange(start, stop, 1 + (stop - start) // SIZING_SAMPLE)


@kernel
def usual_size(squares: Array, mass: Array, whole: Whole) -> float:
    logs, count = 0.0, 0
    for at in range(len(mass)):
        if squares[at] > 0 and not is_common(mass[at], whole):
            logs, count = logs + np.log(squares[at] / mass[at]), count + 1
    return np.exp(logs / count) if count else 0.0


@kernel
def least_size(mass: float, usual: float, whole: Whole) -> float:
    return usual * (1 - mass * (1 / (SIZING_ROWS * whole.row_mass)))


@kernel
def form_of(
    squares: float, total: float, mass: float, usual: float, whole: Whole
) -> tuple[float, float, float]:
    """A term's mean, curvature and size."""
    curvature = curvature_of(squares, total, whole.centring)
    varies = curvature > CONSTANT * squares
    is_dense = is_common(mass, whole) & (not is_indicator(squares, total, mass))
    size = (4 * curvature if is_dense else squares) / mass
    size = size if is_dense else max(size, least_size(mass, usual, whole))
    curvature = curvature if varies else squares if squares > 0 else 1.0
    return whole.centring * total, curvature, size if varies else 0.0


@kernel
def centred(slope: float, level: float, mean: float, size: float) -> float:
    """With the level held still, whose own slope is `level`."""
    return slope - mean * level if size > 0 else 0.0


@kernel
def _measure(
    fields: Array, edges: Array, whole: Whole, means: Array, curvatures: Array, sizes: Array
) -> None:
    for group in range(len(edges) - 1):
        sample = sized_by(edges[group], edges[group + 1])
        usual = usual_size(fields[SQUARES][sample], fields[MASS][sample], whole)
        for at in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            means[at], curvatures[at], sizes[at] = form_of(
                fields[SQUARES, at], fields[TOTAL, at], fields[MASS, at], usual, whole
            )


@kernel
def _centred(of_past: Array, of_batch: Array, means: Array, sizes: Array) -> Array:
    slopes, level = np.empty(len(means)), of_past[0] + of_batch[0]
    for at in range(len(means)):
        slopes[at] = centred(of_past[at] + of_batch[at], level, means[at], sizes[at])
    return slopes
