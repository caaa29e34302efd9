"""The loss of all earlier rows, as a quadratic in the coefficients of some terms.

It has one curvature value for each term, measured from the term's mean, and one for the level: η
at the mean row. So it knows how every term overlaps with the intercept, but not with another term.
"""

from __future__ import annotations

from dataclasses import dataclass

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel
from streaming_glm.lazy import lazy
from streaming_glm.wide.store import MASS, SLOPE, SQUARES, TOTAL, VALUE


@dataclass(frozen=True, eq=False)
class Past:
    fields: Array  # of a table, with the intercept's first
    has_intercept: bool

    @lazy
    def values(self) -> Array:
        return self.fields[VALUE]

    @property
    def centring(self) -> float:
        return centring_of(self.fields[MASS, 0], self.has_intercept)

    def rise(self, values: Array) -> float:
        """How much higher the loss is there than at the past's own values."""
        if values is self.values or not self.fields[MASS, 0]:
            return 0.0
        return _rise(self.fields, values, self.centring)

    def slopes(self, values: Array) -> Array:
        if values is self.values or not self.fields[MASS, 0]:
            return self.fields[SLOPE]
        return _slopes(self.fields, values, self.centring)


@kernel
def centring_of(mass: float, has_intercept: bool) -> float:
    return 1 / mass if has_intercept and mass > 0 else 0.0


@kernel
def curvature_of(squares: float, total: float, centring: float) -> float:
    """About the term's mean."""
    return max(squares - centring * total * total, 0.0)


@kernel
def rise_of(slope: float, curvature: float, step: float) -> float:
    return step * (slope + 0.5 * curvature * step)


@kernel
def shrunk(value: float, threshold: float) -> float:
    return value - min(max(value, -threshold), threshold)


@kernel
def _rise(fields: Array, values: Array, centring: float) -> float:
    rise, level = 0.0, fields[TOTAL, 0] * (values[0] - fields[VALUE, 0])
    for at in range(1, len(values)):
        step, total = values[at] - fields[VALUE, at], fields[TOTAL, at]
        rise += rise_of(fields[SLOPE, at], curvature_of(fields[SQUARES, at], total, centring), step)
        level += total * step
    return rise + 0.5 * centring * level * level


@kernel
def _slopes(fields: Array, values: Array, centring: float) -> Array:
    slopes, level = values - fields[VALUE], 0.0
    for at in range(len(values)):
        level += fields[TOTAL, at] * slopes[at]
    for at in range(1, len(values)):
        total = fields[TOTAL, at]
        curvature = curvature_of(fields[SQUARES, at], total, centring)
        slopes[at] = fields[SLOPE, at] + curvature * slopes[at] + centring * total * level
    slopes[0] = level
    return slopes
