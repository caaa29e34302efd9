"""The usual update: one sweep, whose length one pass for the loss confirms or corrects."""

from __future__ import annotations

from typing import NamedTuple

from streaming_glm.reduction.evidence import Evidence
from streaming_glm.wide.batch import Batch
from streaming_glm.wide.estimate import Memory
from streaming_glm.wide.measures import LOSS
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.search import KEPT_REACH
from streaming_glm.wide.shape import Whole
from streaming_glm.wide.sweep import Sweep

# A step is kept if its best length is within these bounds: terms then barely overlap.
LEAST_SHARE, MOST_SHARE = 0.5, 2.0
NEAR_ENOUGH = 0.15  # a length that is off by this much forgoes 2% of the gain
YOUNG_ROWS = 1000


class Attempt(NamedTuple):
    prior: Prior  # as this batch has tested it
    memory: Memory | None = None  # None if one step will not do


def one_step(batch: Batch, found: Evidence, tolerance: float) -> Attempt:
    before, whole = batch.before, batch.whole(found)
    assert before is not None and batch.table is not None
    moments = found.quadratic.total()
    sweep = Sweep(batch.table, batch.keys, batch.edges, batch.start, moments, whole, batch.penalty)
    share, unit = before.share, batch.eta_unit(found)
    level_share = _level_share(batch, whole)
    swept = sweep.run(before.prior.strengths, share, level_share)
    step, prior = swept.step, before.prior.tested(swept.tests, batch.dispersion(found, whole))
    if not step.reach < 2 * KEPT_REACH * unit * share:
        return Attempt(prior)
    trial = batch.measure(step.goal, LOSS)
    best = share * step.best_share(swept.rise + trial.sums.loss - found.sums.loss)
    if step.fall < tolerance * share * batch.loss_scale(found, unit):
        best = min(max(best, 0.01), 1.0)
    elif not LEAST_SHARE < best < MOST_SHARE:
        return Attempt(prior)
    if trial.sums.outside or not best > 0:
        return Attempt(prior)
    if abs(share / best - 1) > NEAR_ENOUGH:
        del swept  # so that the table is taken back in place
        swept = sweep.run(before.prior.strengths, best, level_share)
    next_share = min(max((share + best) / 2, LEAST_SHARE), 1.0)  # an untried step is never longer
    return Attempt(prior, batch.memory(swept.table, prior, trial, next_share))


def _level_share(batch: Batch, whole: Whole) -> float:
    """Curvature measured at a poor first level would hold it there, so early steps go further."""
    family, youth = batch.settings.family, 1 - batch.passes.state.n_rows / YOUNG_ROWS
    if family.is_least_squares or not family.is_convex or youth <= 0:
        return 1.0
    return 1 + youth * batch.past_mass / whole.mass
