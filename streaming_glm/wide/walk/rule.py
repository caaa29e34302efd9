"""How a term's coefficient follows from its sums, in a table that a walk keeps.

Such a table holds no coefficients, and its slopes are taken at zero. So a row only adds to the sums
of its terms, and a new prior or a faded past changes every coefficient at no cost.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel
from streaming_glm.wide.past import shrunk
from streaming_glm.wide.shape import Whole, is_common, least_size, usual_size
from streaming_glm.wide.store import MASS, SLOPE, SQUARES, VALUE
from streaming_glm.wide.table import Table
from streaming_glm.wide.walk import lanes
from streaming_glm.wide.walk.lanes import LANES, Lanes


class Rule(NamedTuple):
    intercept: float
    usual_size: float
    # The rest are in the units of the sums.
    mass: float  # these three are as in `Whole`
    row_mass: float
    unit: float
    common_prior: float
    own_prior: float
    ridge: float
    l1: float

    def scaled(self, factor: float) -> Rule:
        return Rule(*self[:2], *(factor * each for each in self[2:])) if factor != 1 else self

    def read(self, table: Table, keys: Array) -> Array:
        """The fields of these terms, as a table that holds coefficients would have them."""
        padded = np.zeros(len(keys) + -len(keys) % LANES, keys.dtype)
        padded[: len(keys)] = keys
        fields = table.read(padded)
        _solve(fields, keys, self)
        return fields[:, : len(keys)]


@kernel
def whole_of(rule: Rule, mass: float) -> Whole:
    """For kernels only: Ctrl-C can crash Numba while it returns a named tuple to Python."""
    return Whole(mass, 0.0, rule.row_mass, rule.unit)


@kernel
def size_among(fields: Array, rule: Rule) -> float:
    return usual_size(fields[SQUARES], fields[MASS], whole_of(rule, rule.mass))


@kernel
def solved(
    slope: Lanes, squares: Lanes, mass: Lanes, rule: Rule, whole: Whole
) -> tuple[Lanes, Lanes, Lanes]:
    """The coefficient, one over its curvature, and the prior's share of that curvature."""
    size = max(squares / mass, least_size(mass, rule.usual_size, whole))
    common = is_common(mass, whole)
    prior = size * (common * rule.common_prior + (1.0 - common) * rule.own_prior)
    ease = 1.0 / max(squares + max(prior, rule.ridge), 1e-300)
    return shrunk(0.0 - slope, rule.l1) * ease, ease, prior * ease


@kernel
def _solve(fields: Array, keys: Array, rule: Rule) -> None:
    values, slopes, whole = fields[VALUE], fields[SLOPE], whole_of(rule, rule.mass)
    for group in range(len(values) // LANES):
        slope, squares = lanes.load(slopes, group), lanes.load(fields[SQUARES], group)
        value = solved(slope, squares, lanes.load(fields[MASS], group), rule, whole)[0]
        lanes.store(values, group, value)
        lanes.store(slopes, group, slope + squares * value)
    for at in np.flatnonzero(keys == 0):
        values[at], slopes[at], fields[SQUARES:, at] = rule.intercept, 0.0, rule.mass
