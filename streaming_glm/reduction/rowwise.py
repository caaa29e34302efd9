"""Each row's weighted loss and derivatives, kept finite whatever the coefficients."""

from math import isfinite
from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.families import Family
from streaming_glm.families.family import Derivatives
from streaming_glm.reduction.evidence import Sums

LARGEST_LOSS = 1e90
# A row far on the wrong side has a slope but next to no curvature. This keeps it in sight.
LEAST_CURVATURE_PER_SLOPE = 1e-9


Null = tuple[float, float, float]  # the loss, gradient and curvature of the intercept-only model


class Rowwise(NamedTuple):
    loss: Array  # not weighted, and not finite for a row outside
    value: float
    gradient: Array
    curvature: Array
    sums: Sums


def about_labels(family: Family, label: Array) -> tuple[Array, Derivatives]:
    """The η that each row's own label suggests, and the derivatives there."""
    guess = family.link.apply(family.first_guess(label))
    return guess, family.derivatives(label, guess)


def continued(found: Derivatives, step: Array) -> Derivatives:
    """The quadratic with these derivatives, `step` further along."""
    slope = found.gradient + found.fisher * step
    loss = found.loss + 0.5 * step * (found.gradient + slope)
    return Derivatives(loss, slope, found.fisher, found.fisher)


def expand(
    family: Family,
    label: Array,
    weight: Array,
    eta: Array,
    fisher: bool = False,
    likelihood: float = 0.0,
    null: Null = (0.0, 0.0, 0.0),
) -> Rowwise:
    """A row whose η gives no valid mean is expanded about its label, which pulls η back."""
    true = found = family.derivatives(label, eta)
    outside, value = 0, float(weight.dot(true.loss))
    bends = (true.fisher,) if true.fisher is true.curvature else (true.fisher, true.curvature)
    if not sum(part.dot(part) for part in (true.loss, *bends)) < LARGEST_LOSS**2:
        inside = true.loss + true.fisher + true.curvature < LARGEST_LOSS
        guess, at_labels = about_labels(family, label)
        stand_in = continued(at_labels, eta - guess)
        found = Derivatives(*(np.where(inside, *pair) for pair in zip(true, stand_in, strict=True)))
        outside, value = len(label) - int(inside.sum()), float(weight.dot(found.loss))
    gradient = weight * found.gradient
    pull = np.abs(gradient)
    all_pull, eta_size, pearson = float(np.add.reduce(pull)), 0.0, 0.0
    curvature = weight * (found.fisher if fisher else found.curvature)
    if family.link.power:
        eta_size = float(curvature.dot(np.abs(eta)))
    else:
        pull *= LEAST_CURVATURE_PER_SLOPE
        np.maximum(curvature, pull, out=curvature)
    if not family.fixed_dispersion:
        ratios = found.gradient / found.fisher  # with the gradient, (y − μ)² / V(μ) for any link
        if not isfinite(pearson := float(gradient.dot(ratios))):
            pearson = float(gradient.dot(np.where(found.fisher > 0, ratios, 0.0)))
    totals = (float(np.add.reduce(weight)), float(len(label)), float(weight.dot(label)), value)
    sums = Sums(*totals, float(outside), all_pull, eta_size, pearson, likelihood, *null)
    return Rowwise(true.loss, value, gradient, curvature, sums)


def null_model(
    family: Family, label: Array, weight: Array, offset: Array | None, intercept: float | None
) -> Null:
    if intercept is None:
        return 0.0, 0.0, 0.0
    if offset is None and isfinite(value := weight.dot(family.loss(label, np.array([intercept])))):
        return float(value), 0.0, 0.0  # the label's mean tells the rest
    null = expand(family, label, weight, intercept + (0 * label if offset is None else offset))
    return null.value, float(null.gradient.sum()), float(null.curvature.sum())
