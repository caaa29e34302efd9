"""All that a model knows. It is immutable, so a batch that fails leaves it as it was."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Coefficients
from streaming_glm.design.columns import Columns
from streaming_glm.design.terms import Terms
from streaming_glm.errors import DataError
from streaming_glm.forgetting import Clock
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.reduction.tally import Tally
from streaming_glm.settings import Settings


@dataclass(frozen=True, eq=False)
class Estimate:
    mode: str  # "full" curvature, or "gradient" for gradient descent
    coefficients: Coefficients
    past: Evidence  # of every row so far, after forgetting
    null_intercept: float = 0.0  # where the past's intercept-only loss was taken
    is_exact: bool = False  # whether `past` describes the rows at these very coefficients
    converged: bool = True

    @property
    def terms(self) -> Terms:
        return self.coefficients.shifted.basis.terms


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings
    columns: Columns | None = None
    estimate: Estimate | None = None
    tally: Tally = Tally()
    clock: Clock | None = None
    n_batches: int = 0
    history: tuple[dict[str, Any], ...] = ()
    trail: tuple[dict[str, Any], ...] = ()  # some coefficients, at some batches
    provenance: dict[str, Any] = field(default_factory=dict)  # what each engine has consumed

    @property
    def trained(self) -> bool:
        return self.estimate is not None

    @property
    def n_rows(self) -> int:
        return self.tally.learned

    @property
    def n_skipped(self) -> int:
        return self.tally.skipped

    @property
    def skipped(self) -> dict[tuple[str, str], int]:
        return self.tally.faults

    def learned(self) -> tuple[Columns, Estimate]:
        if self.estimate is None or self.columns is None:
            skipped = f" ({self.n_skipped:,} were skipped)" if self.n_skipped else ""
            raise DataError(f"The model has learned no rows yet{skipped}.")
        return self.columns, self.estimate

    @cached_property
    def reported(self) -> Array:
        """The positions among all terms of those in `coef`: no intercept, no reference levels."""
        estimate = self.learned()[1]
        has_references = estimate.mode == "full" and self.settings.alpha == 0
        hidden = estimate.terms.references(self.settings.fit_intercept) if has_references else []
        return np.delete(np.arange(estimate.terms.size), [0, *hidden])

    @cached_property
    def term_names(self) -> list[str]:
        columns, estimate = self.learned()
        names = estimate.terms.names(columns)
        return [names[at] for at in self.reported.tolist()]

    @property
    def coef(self) -> Array:
        return self.learned()[1].coefficients.values[self.reported]

    @property
    def intercept(self) -> float:
        return float(self.learned()[1].coefficients.values[0])
