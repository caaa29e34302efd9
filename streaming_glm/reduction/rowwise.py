"""Each row's weighted loss and derivatives, kept finite whatever the coefficients."""

from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.families import Family
from streaming_glm.families.family import Derivatives
from streaming_glm.reduction.evidence import Sums

LARGEST = 1e90
# A row far on the wrong side has a slope but next to no curvature. This keeps it in sight.
LEAST_CURVATURE_PER_SLOPE = 1e-9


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
    family: Family, label: Array, weight: Array, eta: Array, fisher: bool = False
) -> Rowwise:
    """A row whose η gives no valid mean is expanded about its label, which pulls η back."""
    true = found = family.derivatives(label, eta)
    outside = 0
    if not true.loss.sum() + true.fisher.sum() + true.curvature.sum() < LARGEST:
        inside = true.loss + true.fisher + true.curvature < LARGEST
        guess, at_labels = about_labels(family, label)
        stand_in = continued(at_labels, eta - guess)
        found = Derivatives(*(np.where(inside, *pair) for pair in zip(true, stand_in, strict=True)))
        outside = len(label) - int(inside.sum())
    gradient = weight * found.gradient
    pull = np.abs(gradient)
    curvature = weight * (found.fisher if fisher else found.curvature)
    if not family.link.power:
        np.maximum(curvature, LEAST_CURVATURE_PER_SLOPE * pull, out=curvature)
    value = float(weight @ found.loss)
    sums = Sums(
        weight=float(weight.sum()),
        label=float(weight @ label),
        loss=value,
        outside=float(outside),
        pull=float(pull.sum()),
        eta_size=float(curvature @ np.abs(eta)) if family.link.power else 0.0,
    )
    if not family.fixed_dispersion:
        # (y − μ)² / V(μ), for any link.
        squares = np.where(found.fisher > 0, gradient * found.gradient / found.fisher, 0.0)
        sums = sums._replace(pearson=float(squares.sum()))
    return Rowwise(true.loss, value, gradient, curvature, sums)


def with_null_model(
    sums: Sums, family: Family, label: Array, weight: Array, offset: Array | None, intercept: float
) -> Sums:
    if offset is None and np.isfinite(value := weight @ family.loss(label, np.full(1, intercept))):
        return sums._replace(null_loss=float(value))  # the label's mean tells the rest
    null = expand(family, label, weight, intercept + (0 * label if offset is None else offset))
    slope, curvature = float(null.gradient.sum()), float(null.curvature.sum())
    return sums._replace(null_loss=null.value, null_gradient=slope, null_curvature=curvature)
