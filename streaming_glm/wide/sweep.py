"""One step for each term alone, taken in a single visit to the table.

Terms go by in runs that stay in the cache: their sums are fetched, stepped and put back.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel
from streaming_glm.wide.objective import Step, larger, rooted
from streaming_glm.wide.past import centring_of, curvature_of, rise_of, shrunk
from streaming_glm.wide.penalty import Penalty
from streaming_glm.wide.prior import tested_by
from streaming_glm.wide.shape import Whole, centred, form_of, is_common, sized_by, usual_size
from streaming_glm.wide.store import MASS, SLOPE, SQUARES, fetch_run, put_run
from streaming_glm.wide.table import Overwritten, Table

RUN = 128
# What a sweep adds up. The drift and the shift are of the level, under all rows and the past's.
FALL, RISE, DRIFT, SHIFT, REACH = range(5)


class Swept(NamedTuple):
    table: Table
    step: Step
    rise: float  # of the past's loss and the penalty
    tests: Array  # for `Prior.tested`


class Sweep(NamedTuple):
    table: Table
    keys: Array
    edges: Array
    values: Array  # the table's
    moments: Array  # of the batch at those values, four for each term as in a store
    whole: Whole
    penalty: Penalty

    def run(self, strengths: Array, share: float, level_share: float = 1.0) -> Swept:
        """Each term's best step if no other moved, with all curvature divided by `share`.

        The level takes `level_share` times its best step.
        """
        past, goals = np.empty_like(self.moments), np.empty_like(self.values)
        undo = Overwritten(self.keys, self.values, past, np.zeros(1, bool))
        terms = _Terms(self.values, past.ravel(), self.moments.ravel(), goals)
        # Filled in place: while Numba returns a tuple, it turns Ctrl-C into a SystemError.
        outcome, tests = np.zeros(REACH + 1), np.zeros((len(strengths), 2))
        with self.table.rewritten(undo) as (table, store):
            places, penalty = store.claim(self.keys), self.penalty
            _sweep(
                _Stored(store.values, store.sums, places, undo.is_filled),
                terms,
                penalty.ridge,
                penalty.l1,
                self.edges,
                strengths * self.whole.unit,
                self.whole,
                table.scale,
                share,
                level_share,
                outcome,
                tests,
            )
        return Swept(table, Step(goals, outcome[FALL], outcome[REACH]), outcome[RISE], tests)


class _Stored(NamedTuple):
    values: Array
    sums: Array
    places: Array
    is_filled: Array


class _Terms(NamedTuple):
    """Sums are flat, since loops vectorise only where they know the stride."""

    values: Array
    past: Array
    moments: Array
    goals: Array


class _Sums(NamedTuple):
    slope: float
    squares: float
    total: float
    mass: float


class _Rule(NamedTuple):
    whole: Whole
    scale: float  # of the stored sums
    share: float
    past_centring: float
    batch_centring: float
    level_slope: float
    usual_size: float
    common_strength: float
    own_strength: float


@kernel
def _sums_at(flat: Array, at: int, scale: float) -> _Sums:
    slope, squares, total, mass = flat[4 * at], flat[4 * at + 1], flat[4 * at + 2], flat[4 * at + 3]
    return _Sums(scale * slope, scale * squares, scale * total, scale * mass)


@kernel
def _sweep(
    stored: _Stored,
    terms: _Terms,
    ridge: Array | None,
    l1: Array | None,
    edges: Array,
    strengths: Array,
    whole: Whole,
    scale: float,
    share: float,
    level_share: float,
    outcome: Array,
    tests: Array,
) -> None:
    values, sums, places, is_filled = stored
    after, has_intercept = np.empty(4 * RUN), whole.centring > 0
    batch = _sums_at(terms.moments, 0, 1.0)
    past_mass, level_slope = _sums_at(sums[places[0]], 0, scale).mass, batch.slope
    centring = centring_of(past_mass, has_intercept)
    batch_centring = centring_of(batch.mass, has_intercept)
    for group in range(len(edges) - 1):
        start, stop = edges[group], edges[group + 1]
        sample = sized_by(start, stop)
        held = scale * sums[places[sample], :4] + terms.moments.reshape(-1, 4)[sample]
        usual = usual_size(held[:, SQUARES - SLOPE], held[:, MASS - SLOPE], whole)
        rule = _Rule(
            whole,
            scale,
            share,
            centring,
            batch_centring,
            level_slope,
            usual,
            strengths[0],
            strengths[group + 1],
        )
        for first in range(start, stop, RUN):
            last = min(first + RUN, stop)
            fetch_run(sums, places, first, last, terms.past)
            _step(terms, ridge, l1, first, last, rule, after, outcome, tests, group + 1)
            put_run(values, sums, places, first, last, terms.goals, after)
    # The intercept goes last: it moves the level, and takes back the others' drift.
    move = -level_share * whole.centring * level_slope
    fetch_run(sums, places, 0, 1, terms.past)
    terms.goals[0], after[0] = terms.values[0] + move - outcome[DRIFT], 0.0
    after[1:4] = terms.past[1:4] + terms.moments[1:4] / scale
    put_run(values, sums, places, 0, 1, terms.goals, after)
    is_filled[0] = True
    outcome[FALL] -= move * level_slope
    outcome[RISE] += 0.5 * centring * (outcome[SHIFT] + past_mass * (move - outcome[DRIFT])) ** 2
    outcome[REACH] = np.maximum(outcome[REACH], abs(move))


@kernel
def _step(
    terms: _Terms,
    ridges: Array | None,
    l1: Array | None,
    first: int,
    last: int,
    rule: _Rule,
    after: Array,
    outcome: Array,
    tests: Array,
    column: int,
) -> None:
    values, goals = terms.values[first:last], terms.goals[first:last]
    pasts, moments = terms.past[4 * first :], terms.moments[4 * first :]
    if ridges is not None:
        run_ridges = ridges[first:last]
    if l1 is not None:
        run_l1 = l1[first:last]
    whole, scale, share = rule.whole, rule.scale, rule.share
    fall = rise = drift = shift = common_gain = common_stake = own_gain = own_stake = 0.0
    reach = np.int64(0)
    for at in range(len(values)):
        value, past, new = values[at], _sums_at(pasts, at, scale), _sums_at(moments, at, 1.0)
        squares, total, mass = (
            past.squares + new.squares,
            past.total + new.total,
            past.mass + new.mass,
        )
        mean, curvature, size = form_of(squares, total, mass, rule.usual_size, whole)
        slope = centred(past.slope + new.slope, rule.level_slope, mean, size)
        past_curvature = curvature_of(past.squares, past.total, rule.past_centring)
        common = is_common(mass, whole)
        ridge = size * (rule.common_strength if common else rule.own_strength)

        # About the batch's own level, or rare terms would be credited for an intercept that is off.
        new_slope = centred(new.slope, rule.level_slope, rule.batch_centring * new.total, size)
        new_curvature = curvature_of(new.squares, new.total, rule.batch_centring)
        gain, stake = tested_by(value, past.slope, past_curvature, new_slope, new_curvature, ridge)
        common_gain, common_stake = common_gain + common * gain, common_stake + common * stake
        own_gain, own_stake = own_gain + (not common) * gain, own_stake + (not common) * stake

        if ridges is not None:
            ridge = max(ridge, run_ridges[at])
        pull, ease = slope + ridge * value, share / (curvature + ridge)
        goal = value - ease * pull
        if l1 is not None:
            goal = shrunk(goal, ease * run_l1[at])
            dearer = run_l1[at] * (abs(goal) - abs(value))
            fall, rise = fall - dearer, rise + dearer
        move = goal - value
        fall -= move * pull
        rise += rise_of(past.slope + ridge * value, past_curvature + ridge, move)
        drift, shift = drift + move * mean, shift + move * past.total
        reach = larger(reach, move * move * size)

        goals[at], slope = goal, slope + ((curvature + ridge) * (1 / share) - ridge) * move
        after[4 * at], after[4 * at + 1] = slope * (1 / scale), squares * (1 / scale)
        after[4 * at + 2], after[4 * at + 3] = total * (1 / scale), mass * (1 / scale)
    for kind, amount in enumerate((fall, rise, drift, shift)):
        outcome[kind] += amount
    outcome[REACH] = np.maximum(outcome[REACH], rooted(reach))
    tests[0, 0], tests[0, 1] = tests[0, 0] + common_gain, tests[0, 1] + common_stake
    tests[column, 0], tests[column, 1] = tests[column, 0] + own_gain, tests[column, 1] + own_stake
