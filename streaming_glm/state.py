"""All that a model knows. It is immutable, so a batch that fails leaves it as it was."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Coefficients, Predictor
from streaming_glm.design.columns import Columns
from streaming_glm.design.terms import Terms
from streaming_glm.errors import DataError
from streaming_glm.lazy import lazy
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.reduction.tally import Tally
from streaming_glm.settings import Settings
from streaming_glm.solvers.forgetting import Clock


@dataclass(frozen=True, eq=False)
class Estimate:
    mode: str  # "full" curvature, or "gradient" for gradient descent
    coefficients: Coefficients
    past: Evidence  # of every row so far, after forgetting
    null_intercept: Any = 0.0  # where the past's intercept-only loss was taken
    is_exact: bool = False  # whether `past` describes the rows at these very coefficients
    converged: bool = True

    @property
    def terms(self) -> Terms:
        return self.coefficients.shifted.basis.terms

    @property
    def numbers_a_row(self) -> float:
        """About how many a row stores."""
        return self.terms.numbers

    def landmarks(self, columns: Columns, most: int) -> dict[str, float]:
        """The intercept and the largest other coefficients, by name."""
        values = self.coefficients.values.ravel()
        shown = np.arange(len(values))
        if len(values) > most + 1:
            shown = np.append(0, np.sort(np.argpartition(-np.abs(values[1:]), most)[:most]) + 1)
        names = _names(self.terms, columns, tuple(shown.tolist()))
        return dict(zip(names, values[shown].tolist(), strict=True))

    def name(self, position: int, columns: Columns) -> str:
        return self.terms.coefficient_name(position, columns)


@lru_cache(maxsize=4)
def _names(terms: Terms, columns: Columns, positions: tuple[int, ...]) -> list[str]:
    return [terms.coefficient_name(position, columns) for position in positions]


@dataclass(frozen=True, eq=False)
class Contest:
    """The candidates for alpha, and how they have done on rows that they had not seen."""

    alphas: Array
    predictors: Predictor  # with a last axis for the candidates
    loss_sums: Array
    weight: float  # of the rows in those sums
    best: int
    unseen_weight: float = 0.0  # learned since the candidates were last solved

    @property
    def alpha(self) -> float:
        return float(self.alphas[self.best])


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings
    columns: Columns | None = None
    estimate: Estimate | None = None
    contest: Contest | None = None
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

    @property
    def alpha(self) -> float:
        """The alpha that serves. Until candidates can be compared, it is the weakest."""
        if self.contest is not None:
            return self.contest.alpha
        alpha = self.settings.alpha
        return 0.0 if alpha == "auto" else min(alpha) if isinstance(alpha, tuple) else alpha

    @property
    def serving_settings(self) -> Settings:
        return (
            self.settings.with_alpha(self.alpha) if self.settings.has_candidates else self.settings
        )

    def why_untrained(self) -> str:
        skipped = f" ({self.n_skipped:,} were skipped)" if self.n_skipped else ""
        return f"The model has learned no rows yet{skipped}."

    def learned(self) -> tuple[Columns, Estimate]:
        if self.estimate is None or self.columns is None:
            raise DataError(self.why_untrained())
        return self.columns, self.estimate

    @lazy
    def reported(self) -> Array:
        """The positions among all terms of those in `coef`: no intercept, no reference levels."""
        estimate = self.learned()[1]
        has_references = estimate.mode == "full" and self.settings.alpha == 0
        hidden = estimate.terms.references(self.settings.fit_intercept) if has_references else []
        return np.delete(np.arange(estimate.terms.size), [0, *hidden])

    @lazy
    def term_names(self) -> list[str]:
        columns, estimate = self.learned()
        names = estimate.terms.names(columns)
        return [names[at] for at in self.reported.tolist()]

    @property
    def coef(self) -> Array:
        return self.learned()[1].coefficients.values[self.reported]

    @property
    def intercept(self) -> Any:
        values = self.learned()[1].coefficients.values
        return float(values[0]) if values.ndim == 1 else values[0].copy()
