"""Which models and rows suit a walk. Passes learn the others better, and take over for good."""

from math import isfinite

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.columns import Columns
from streaming_glm.families import Binomial
from streaming_glm.jit import kernel
from streaming_glm.reduction.quadratic import MOST_TERMS
from streaming_glm.settings import Settings
from streaming_glm.wide.compiled import dot
from streaming_glm.wide.layout import LARGE
from streaming_glm.wide.shape import is_indicator
from streaming_glm.wide.store import MASS, SQUARES, TOTAL
from streaming_glm.wide.totals import Totals
from streaming_glm.wide.walk.stretch import Ordered

# A term is dense if the first share of rows hold it, or the second and its values are alike.
DENSE, FREQUENT, ALIKE = 0.9, 0.6, 0.88  # the last is their squared mean over their mean square
FLAG = 0.02  # by how much the mean square of ones may be off, since hashes collide
STRONG = 0.6  # of the loss of an intercept alone
LEAST_FIRST_ROWS = 32  # fewer cannot show which terms are dense
LEVEL_SHIFT, LEVEL_SHIFT_ROWS = 1.5, 25  # in η, and how many rows must show it


def suits_model(settings: Settings, columns: Columns) -> bool:
    """Labels that say more than yes or no are worth several passes."""
    is_logistic = isinstance(settings.family, Binomial) and settings.family.is_canonical
    is_plain = not settings.standardize and settings.penalty_weights is None
    kinds = [feature.kind for feature in columns.features]
    return is_logistic and is_plain and kinds in (["matrix"], ["vector"])


def suits_batch(totals: Totals, rows: Ordered) -> bool:
    past, sums = totals.past_sums, totals.sums
    if totals.before is None:
        return totals.passes.columns.width >= MOST_TERMS and len(rows) >= LEAST_FIRST_ROWS
    # A walk would follow rows that are sorted by label too eagerly.
    usual = totals.settings.family.first_guess(np.divide(past.label, past.weight), past.rows)
    gap = abs(sums.label - usual * sums.weight)
    if gap <= LEVEL_SHIFT * usual * (1 - usual) * sums.weight:
        return True
    slopes = rows.weight * (rows.label - usual)
    return gap**2 <= LEVEL_SHIFT_ROWS * dot(slopes, slopes)


def suits_loss(totals: Totals, loss: float) -> bool:
    """With strong effects, a batch that is most of the stream has much to gain from more passes."""
    return isfinite(loss) and not (totals.is_most and loss < STRONG * totals.sums.null_loss)


@kernel
def has_dense_term(fields: Array, all_mass: float) -> bool:
    """A measurement in most rows must be centred, and told apart from others like it."""
    for at in np.flatnonzero(fields[MASS] > FREQUENT * all_mass):
        squares, total, mass = fields[SQUARES, at], fields[TOTAL, at], fields[MASS, at]
        is_flag = max(abs(squares - mass), abs(abs(total) - mass)) < FLAG * mass
        if is_flag or (is_indicator(squares, total, mass) and squares < LARGE**2 * mass):
            continue
        if mass > DENSE * all_mass or total * total > ALIKE * squares * mass:
            return True
    return False
