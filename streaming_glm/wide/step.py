"""The usual update: one sweep, whose length one pass for the loss confirms or corrects."""

from __future__ import annotations

from streaming_glm.reduction.evidence import Evidence
from streaming_glm.wide.batch import Batch
from streaming_glm.wide.estimate import Memory
from streaming_glm.wide.measures import LOSS
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.search import KEPT_REACH
from streaming_glm.wide.sweep import Sweep

# A step is kept if its best length is within these bounds: terms then barely overlap.
LEAST_SHARE, MOST_SHARE = 0.5, 2.0
NEAR_ENOUGH = 0.15  # a length that is off by this much forgoes 2% of the gain
YOUNG_ROWS = 1000


def one_step(batch: Batch, found: Evidence, tolerance: float) -> Memory | Prior:
    """Or, if one step will not do, the prior that a search should start with."""
    before, whole = batch.before, batch.whole(found)
    assert before is not None and batch.table is not None
    moments = found.quadratic.total()
    sweep = Sweep(batch.table, batch.keys, batch.edges, batch.start, moments, whole, batch.penalty)
    share, unit = before.share, batch.eta_unit(found)
    # A poor level at the first rows would linger, so a young stream's moves up to twice as far.
    haste = 1 + batch.past_mass / whole.mass * max(1 - batch.past_sums.rows / YOUNG_ROWS, 0)
    swept = sweep.run(before.prior.strengths, share, haste)
    step, prior = swept.step, before.prior.tested(swept.tests, batch.dispersion(found, whole))
    if not step.reach < 2 * KEPT_REACH * unit * share:
        return prior
    trial = batch.measure(step.goal, LOSS)
    best = share * step.best_share(swept.rise + trial.sums.loss - found.sums.loss)
    if step.fall < tolerance * share * batch.loss_scale(found, unit):
        best = min(max(best, 0.01), 1.0)
    elif not LEAST_SHARE < best < MOST_SHARE:
        return prior
    if trial.sums.outside or not best > 0:
        return prior
    if abs(share / best - 1) > NEAR_ENOUGH:
        del swept  # so that the table is taken back in place
        swept = sweep.run(before.prior.strengths, best, haste)
    return batch.memory(swept.table, prior, trial, min(max((share + best) / 2, LEAST_SHARE), 1.0))
