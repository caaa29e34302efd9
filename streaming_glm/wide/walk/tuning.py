"""What a walk adapts as it goes: the strength of the prior, and the length of some steps."""

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.settings import Settings
from streaming_glm.wide.table import Table
from streaming_glm.wide.walk.loops import foreseen
from streaming_glm.wide.walk.rule import Rule
from streaming_glm.wide.walk.stretch import Stretch

TESTED_ROWS, TESTED_SHARE = 1000, 0.02  # a full test has so many rows, or this share of all
MOST_HASTE = 4.0
HASTY_MASS, LEAST_TERMS = 10.0, 10  # half of the haste needs this curvature for each term of a row


def full_test(all_rows: float) -> int:
    return max(TESTED_ROWS, int(TESTED_SHARE * all_rows))


def prior_tests(settings: Settings, table: Table, rule: Rule, sample: Stretch, full: int) -> Array:
    """What these rows, which the table has not seen, say of the prior. See `Prior.tested`."""
    eta, falls = foreseen(table, rule, sample)
    found = settings.family.derivatives(sample.label, eta)
    gradient, curvature = sample.weight * found.gradient, sample.weight * found.fisher
    if settings.fit_intercept:  # or terms would be credited for a level that is off
        falls -= (falls @ curvature / curvature.sum())[:, None]
    trust = max(len(eta), TESTED_ROWS) / full  # several short tests add up to a full one
    return np.array([-trust * (falls @ gradient), falls**2 @ curvature]).T


def haste(rule: Rule, dispersion: float, terms_a_row: float) -> float:
    """How many times longer than usual the steps of common terms and of the intercept should be.

    They overlap, and steps of the usual length would take long to tell them apart. Longer ones are
    noisier and weaken a penalty, so they wait until the rows outweigh both.
    """
    wait = HASTY_MASS * max(terms_a_row, LEAST_TERMS) * (dispersion + rule.ridge)
    wait += np.divide(rule.l1**2, dispersion)
    return 1 + (MOST_HASTE - 1) * rule.mass / (rule.mass + wait)
