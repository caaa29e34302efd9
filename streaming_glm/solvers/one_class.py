"""Rescues a past whose labels were all at one end of their range, such as all zero.

Such rows drive the intercept far out, where they leave almost no curvature, and the first other
labels would wipe them out. But they all have one loss as a function of η, so their moments are
enough to expand them again about a more sensible constant.
"""

from dataclasses import replace

import numpy as np

from streaming_glm.design.basis import Predictor
from streaming_glm.families import Family
from streaming_glm.reduction.evidence import Evidence, Sums
from streaming_glm.reduction.quadratic import Quadratic
from streaming_glm.solvers.null_model import NullModel


def rescued(family: Family, past: Evidence, batch: Sums, null_intercept: float) -> Evidence:
    """The past, expanded about the intercept of all rows if this batch brings another label."""
    sums, old = past.sums, past.quadratic
    if family.outputs > 1:
        return past
    end = float(family.models_probability and sums.label > sums.weight / 2)
    if not _are_all(end, sums) or _are_all(end, batch) or not old.mass > 0:
        return past
    row = NullModel(family, sums, null_intercept).as_one_row()
    if row is None or family.accepts(-np.ones(1)):
        return past
    flat = np.zeros_like(old.gradient)
    flat[0] = NullModel(family, sums.merge(batch), null_intercept).improved().intercept
    eta = flat[:1] + row.offset
    loss, slope, mass, _ = (
        row.weight * float(part[0]) for part in family.derivatives(row.label, eta)
    )
    moments = old.curvature / old.mass
    quadratic = Quadratic(
        Predictor(old.basis, flat), mass, loss, slope * moments[0], mass * moments
    )
    reach = None if past.reach is None else past.reach * mass / old.mass
    sums = sums._replace(eta_size=mass * abs(float(eta[0])))
    return replace(past, sums=sums, quadratic=quadratic, reach=reach)


def _are_all(label: float, sums: Sums) -> bool:
    return abs(sums.label - label * sums.weight) <= 1e-12 * label * sums.weight
