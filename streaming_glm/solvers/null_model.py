"""The intercept-only model, which rides along in the main model's passes."""

import numpy as np

from streaming_glm.families import Family
from streaming_glm.reduction.evidence import Sums


def advance(family: Family, sums: Sums, intercept: float) -> tuple[Sums, float]:
    """A better intercept, and the sums as they would be there. It stays finite for one class."""
    if sums.null_curvature > 0:
        limit = 0.5 * abs(intercept) if family.link.power else 1.0
        step = min(max(-sums.null_gradient / sums.null_curvature, -limit), limit)
        slope = sums.null_gradient + step * sums.null_curvature
        loss = sums.null_loss + 0.5 * step * (sums.null_gradient + slope)
        return sums._replace(null_loss=loss, null_gradient=slope), intercept + step
    mean = np.full(1, sums.label / sums.weight)
    better = float(family.link.apply(family.first_guess(mean, sums.rows))[0])
    after, before = family.loss(mean, np.array([better, intercept]))
    return sums._replace(null_loss=sums.null_loss + sums.weight * float(after - before)), better


def least_loss(family: Family, sums: Sums, intercept: float) -> float:
    if sums.null_curvature > 0:
        return sums.null_loss - 0.5 * sums.null_gradient**2 / sums.null_curvature
    # Without offsets, the loss at any constant exceeds the least by the loss of the mean label.
    excess = family.loss(np.full(1, sums.label / sums.weight), np.full(1, intercept))
    return sums.null_loss - sums.weight * float(excess[0])
