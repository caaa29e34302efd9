"""From full curvature to one value a term. Predictions stay; how terms overlap is dropped."""

from itertools import pairwise

import numpy as np

from streaming_glm.design.basis import Basis, Predictor
from streaming_glm.design.columns import Columns
from streaming_glm.reduction.evidence import Sums
from streaming_glm.settings import Settings
from streaming_glm.state import Estimate
from streaming_glm.wide.batch import most_held
from streaming_glm.wide.census import NARROW
from streaming_glm.wide.estimate import Memory, WideEstimate
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.support import require_support
from streaming_glm.wide.table import Table


def convert(settings: Settings, columns: Columns, estimate: Estimate) -> Estimate:
    require_support(settings, columns)
    terms, basis = estimate.terms, _basis(settings, estimate)
    intercept = estimate.coefficients.shifted.on(basis).values[0]
    point = Predictor(basis, np.append(intercept, estimate.coefficients.values[1:]))
    quadratic = estimate.past.quadratic.at(point)
    squares, total = quadratic.curvature.diagonal(), quadratic.curvature[0]
    # Full curvature does not say how many rows hold a number, unless it is an indicator.
    mass = np.where(np.isclose(squares, total, rtol=1e-6, atol=0), total, total[0])
    slopes = quadratic.gradient - settings.fit_intercept * total * quadratic.gradient[0] / total[0]
    values = point.values.copy()
    if settings.fit_intercept and not settings.alpha:
        # Later levels are shrunk towards the intercept, so make it the mean level, not the first.
        for start, stop in pairwise(terms.starts):
            centre = total[start:stop] @ values[start:stop] / total[0]
            values[start:stop] -= centre
            values[0] += centre
    fields = [values, slopes, squares, total, mass]
    if settings.standardize and (spread := estimate.past.spread):
        mean = spread.mean.copy()
        mean[1 : 1 + terms.numbers] -= basis.origin
        fields += [spread.squares + spread.weight * mean**2, spread.weight * mean]

    keys = Keys.of_levels(terms.numbers, [list(levels) for levels in terms.levels])
    every, table = keys.every(), np.array(fields)
    sums, null_intercept = _sums(settings, estimate, quadratic.value)
    memory = Memory(
        keys,
        Table(keys.count, every, table),
        {at: float(basis.origin[at]) for at in np.flatnonzero(basis.origin).tolist()},
        Prior.first_guess(mass, keys.edges(every, columns)),
        sums,
        2 * sums.loss * mass[0] / sums.rows,
        null_intercept,
        most_held(every, table),
    )
    return WideEstimate(memory, converged=estimate.converged)


def _basis(settings: Settings, estimate: Estimate) -> Basis:
    centred = estimate.past.quadratic.centred()
    mean = centred.basis.origin
    variance = centred.curvature.diagonal()[1 : 1 + len(mean)] / centred.mass
    is_far = variance < (NARROW * mean) ** 2
    return Basis(estimate.terms, np.where(is_far & settings.fit_intercept, mean, 0.0))


def _sums(settings: Settings, estimate: Estimate, loss: float) -> tuple[Sums, float]:
    sums = estimate.past.sums._replace(loss=max(loss, 0.0))
    if not settings.family.is_least_squares:
        return sums, float(estimate.null_intercept)
    flat = estimate.past.quadratic  # least squares keeps it about a constant
    level, slope = float(flat.anchor.values[0]), float(flat.gradient[0])
    step = -slope / flat.mass if settings.fit_intercept else -level
    return sums._replace(null_loss=flat.value + step * (slope + step * flat.mass / 2)), level + step
