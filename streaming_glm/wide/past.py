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
    keys: Array  # the intercept's comes first
    fields: Array  # of a table
    has_intercept: bool

    @lazy
    def values(self) -> Array:
        return self.fields[VALUE]

    @property
    def centring(self) -> float:
        mass = self.fields[MASS, 0]
        return 1 / mass if self.has_intercept and mass > 0 else 0.0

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
def curvature_of(fields: Array, at: int, centring: float) -> float:
    """About the term's mean."""
    return max(fields[SQUARES, at] - centring * fields[TOTAL, at] ** 2, 0.0)


@kernel
def _rise(fields: Array, values: Array, centring: float) -> float:
    rise, level = 0.0, fields[TOTAL, 0] * (values[0] - fields[VALUE, 0])
    for at in range(1, len(values)):
        step, total = values[at] - fields[VALUE, at], fields[TOTAL, at]
        rise += step * (fields[SLOPE, at] + 0.5 * curvature_of(fields, at, centring) * step)
        level += total * step
    return rise + 0.5 * centring * level * level


@kernel
def _slopes(fields: Array, values: Array, centring: float) -> Array:
    slopes, level = values - fields[VALUE], 0.0
    for at in range(len(values)):
        level += fields[TOTAL, at] * slopes[at]
    for at in range(1, len(values)):
        total, curvature = fields[TOTAL, at], curvature_of(fields, at, centring)
        slopes[at] = fields[SLOPE, at] + curvature * slopes[at] + centring * total * level
    slopes[0] = level
    return slopes
