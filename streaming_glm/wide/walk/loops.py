"""The compiled loops over a stretch of rows: one predicts them, and one learns them.

To the second, a row's loss is a parabola about the η that the rows before it give. Its terms learn
only the share of it that their own doubt leaves, as in assumed density filtering.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel, prefetch
from streaming_glm.reduction.rowwise import LEAST_CURVATURE_PER_SLOPE
from streaming_glm.wide.compiled import aligned
from streaming_glm.wide.shape import is_common
from streaming_glm.wide.table import Overwritten, Table
from streaming_glm.wide.walk import lanes
from streaming_glm.wide.walk.lanes import FIELDS, LANES
from streaming_glm.wide.walk.rule import Rule, solved, whole_of
from streaming_glm.wide.walk.stretch import Stretch

# One row alone leaves the processor waiting for its result. Three alike could overshoot ever more.
TOGETHER = 2
LONGEST_MOVE = 3.0  # that a row gives its own η
GROUPS_AHEAD = 16


class Walked(NamedTuple):
    table: Table
    intercept: float
    mass: float
    noise: float  # of these rows; see TermSums


def foreseen(table: Table, rule: Rule, stretch: Stretch) -> tuple[Array, Array]:
    """Each row's η, and how fast that falls with the log of either prior."""
    with table.current() as store:
        terms = store.sums, store.places(stretch.keys), stretch.values, stretch.starts
        found = _foresee(*terms, rule.scaled(1 / table.scale))
    return found[0] + stretch.eta, found[1:]


def walked(table: Table, rule: Rule, stretch: Stretch, haste: float, has_intercept: bool) -> Walked:
    """Common terms and the intercept take steps that are `haste` times as long."""
    (starts, keys, values, *rows), scale = stretch, table.scale
    undo = Overwritten(keys, None, aligned(np.empty, len(keys), FIELDS), np.zeros(1, bool))
    # Filled in place: while Numba returns a tuple, it turns Ctrl-C into a SystemError.
    outcome, pace = np.empty(3), (1 / scale, haste, haste * has_intercept)
    with table.rewritten(undo) as (newer, store):
        places = store.claim(keys)
        terms = store.sums, places, values, starts, undo.sums, undo.is_filled
        _walk(*terms, *rows, rule.scaled(1 / scale), *pace, outcome)
    intercept, mass, noise = outcome.tolist()
    return Walked(newer, intercept, scale * mass, scale**2 * noise)


@kernel
def _look_ahead(sums: Array, places: Array, group: int) -> None:
    first = min(LANES * (group + GROUPS_AHEAD), len(places) - LANES)
    for lane in range(LANES):
        prefetch(sums, FIELDS * np.int64(places[np.uint64(first + lane)]))


@kernel
def _foresee(sums: Array, places: Array, values: Array, starts: Array, rule: Rule) -> Array:
    found, whole = np.empty((3, len(starts) - 1)), whole_of(rule, rule.mass)
    for row in range(len(starts) - 1):
        product = common = both = lanes.zeros()
        for group in range(starts[row], starts[row + 1]):
            _look_ahead(sums, places, group)
            slope, squares, _, mass = lanes.fetch(sums, places, group, None)
            value, _, share = solved(slope, squares, mass, rule, whole)
            effect = lanes.load(values, group) * value
            product, both = product + effect, both + effect * share
            common = common + effect * share * is_common(mass, whole)
        found[0, row] = rule.intercept + lanes.total(product)
        found[1, row], found[2, row] = lanes.total(common), lanes.total(both - common)
    return found


@kernel
def _walk(
    sums: Array,
    places: Array,
    values: Array,
    starts: Array,
    old_sums: Array,
    is_filled: Array,
    label: Array,
    weight: Array,
    eta: Array,
    rule: Rule,
    weight_factor: float,
    haste: float,
    intercept_haste: float,
    outcome: Array,
) -> None:
    intercept, all_mass, noise = rule.intercept, rule.mass, 0.0
    most_doubt, stops = 1 / rule.own_prior, starts[1:]
    room = LANES * TOGETHER * np.max(stops - starts[:-1])
    effects, levers = np.empty(room), np.empty(room)
    doubts, gradients, curvatures = np.empty(TOGETHER), np.empty(TOGETHER), np.empty(TOGETHER)
    for first in range(0, len(label), TOGETHER):
        count, base = min(TOGETHER, len(label) - first), starts[np.uint64(first)]
        whole, give = whole_of(rule, all_mass), intercept_haste / all_mass
        for at in range(count):
            product = doubt = lanes.zeros()
            for group in range(starts[np.uint64(first + at)], stops[np.uint64(first + at)]):
                _look_ahead(sums, places, group)
                slope, squares, _, mass = lanes.fetch(sums, places, group, old_sums)
                value, ease, _ = solved(slope, squares, mass, rule, whole)
                x, pace = lanes.load(values, group), max(haste * is_common(mass, whole), 1.0)
                lanes.store(effects, group - base, x * value)
                lanes.store(levers, group - base, x * pace)
                is_free = 1.0 - (rule.l1 * rule.l1 > slope * slope)
                product = product + x * value
                # A new term takes its size from this row, however large its value.
                own = min(x * x * ease, most_doubt + 1e300 * mass)
                doubt = doubt + is_free * pace * own
            eta[np.uint64(first + at)] += intercept + lanes.total(product)
            doubts[at] = give + lanes.total(doubt)

        pull = 0.0
        for at in range(count):
            row = np.uint64(first + at)
            mean, row_weight = 1 / (1 + np.exp(-eta[row])), weight_factor * weight[row]
            gradient, curvature = row_weight * (mean - label[row]), row_weight * mean * (1 - mean)
            curvature = max(curvature, LEAST_CURVATURE_PER_SLOPE * abs(gradient))
            move = abs(gradient) * doubts[at]
            left = 1 / max(1 + curvature * doubts[at], move * (1 / LONGEST_MOVE))
            gradients[at], curvatures[at] = left * gradient, left * curvature
            pull, all_mass = pull + gradients[at], all_mass + curvatures[at]
            noise += gradient * gradient
        intercept -= give * pull

        for at in range(count):
            gradient, curvature = gradients[at], curvatures[at]
            for group in range(starts[np.uint64(first + at)], stops[np.uint64(first + at)]):
                x = lanes.load(values, group)
                bend, is_held = curvature * x, x * x > 0.0
                slope = gradient * lanes.load(levers, group - base)
                slope = slope - bend * lanes.load(effects, group - base)
                lanes.add(sums, places, group, (slope, bend * x, bend, curvature * is_held))
    is_filled[0] = True
    outcome[0], outcome[1], outcome[2] = intercept, all_mass, noise
