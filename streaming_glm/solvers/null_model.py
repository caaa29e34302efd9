"""The intercept-only model, which rides along in the main model's passes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.families import Family
from streaming_glm.families.amounts import PowerVariance
from streaming_glm.reduction.evidence import Sums

LOST_FACTOR = 100
NEAR_ENOUGH = 1e-3  # for the prior. `least_loss` is exact from any intercept.


def usual_loss(past: Sums, batch: Sums) -> float:
    """What the intercept-only model loses on this much weight."""
    return max(batch.null_loss, past.null_loss / (past.weight or np.inf) * batch.weight)


def is_lost(found: Sums, usual: float) -> bool:
    """Far above the labels, a step comes down by only one unit of η, so it pays to start anew."""
    return bool(found.outside or not found.loss <= LOST_FACTOR * usual)


def first_intercept(family: Family, sums: Sums, offset: float) -> float:
    """A finite guess at the null model. `offset` is Σ weight·offset."""
    mean = family.first_guess(np.array([sums.label / sums.weight]), sums.rows)
    return float(family.link.apply(mean)[0]) - offset / sums.weight


class OneRow(NamedTuple):
    """A row whose loss differs by a constant from that of all rows under any intercept."""

    weight: float
    label: Array
    offset: float


@dataclass(frozen=True)
class NullModel:
    family: Family
    sums: Sums
    intercept: Any  # at which the sums were taken; one for each class, if there are many

    def improved(self) -> NullModel:
        """At a better intercept, which is finite even if all labels are alike."""
        family, sums, row = self.family, self.sums, self.as_one_row()
        if row is None:
            limit = 0.5 * abs(self.intercept) if family.link.power else 1.0
            step = min(max(-sums.null_gradient / sums.null_curvature, -limit), limit)
            slope = sums.null_gradient + step * sums.null_curvature
            loss = sums.null_loss + 0.5 * step * (sums.null_gradient + slope)
            sums = sums._replace(null_loss=loss, null_gradient=slope)
            return NullModel(family, sums, self.intercept + step)
        if self._has_offsets and not sums.label:
            return self  # beside unknown offsets, no rate is known to be small
        eta = family.link.apply(family.first_guess(row.label, sums.rows))[0]
        is_unitless = family.outputs == 1 and not family.link.power
        if is_unitless and abs(eta - row.offset - self.intercept) < NEAR_ENOUGH:
            return self
        after, before = family.loss(
            row.label, np.array([eta, 0 * eta + self.intercept + row.offset])
        )
        if not np.isfinite(after - before):
            return self
        sums = sums._replace(null_loss=sums.null_loss + row.weight * float(after - before))
        if self._has_offsets:
            found = family.derivatives(row.label, np.full(1, eta))
            slope, curvature = (row.weight * float(part[0]) for part in found[1:3])
            sums = sums._replace(null_gradient=slope, null_curvature=curvature)
        return NullModel(family, sums, eta - row.offset)

    def least_loss(self) -> float:
        sums, row = self.sums, self.as_one_row()
        if row is None:
            return sums.null_loss - 0.5 * sums.null_gradient**2 / sums.null_curvature
        excess = self.family.loss(row.label, 0 * row.label + self.intercept + row.offset)
        return sums.null_loss - row.weight * float(excess[0])

    def has_converged(self) -> bool:
        sums = self.sums
        is_close = sums.null_gradient**2 <= 1e-8 * sums.null_loss * sums.null_curvature
        return is_close or self.as_one_row() is not None

    def as_one_row(self) -> OneRow | None:
        family, sums = self.family, self.sums
        if not self._has_offsets:
            return OneRow(sums.weight, np.array([sums.label]) / sums.weight, 0.0)
        if not (isinstance(family, PowerVariance) and family.link.power == 0 and family.is_convex):
            return None
        # Under the log link, offsets only rescale each row's weight and label.
        weight = sums.null_curvature - (1 - family.power) * sums.null_gradient
        label = max(1 - sums.null_gradient / weight, 0.0) if sums.label else 0.0
        return OneRow(weight, np.full(1, label), -self.intercept)

    @property
    def _has_offsets(self) -> bool:
        return self.sums.null_curvature > 0
