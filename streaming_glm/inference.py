"""Standard errors, tests and measures of fit, by the conventions of R's `glm`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from streaming_glm.arrays import Array
from streaming_glm.errors import SettingsError
from streaming_glm.model_summary import ModelSummary
from streaming_glm.solvers.minimum import Problem
from streaming_glm.solvers.null_model import NullModel
from streaming_glm.solvers.penalty import Penalty
from streaming_glm.solvers.prior import eta_unit, typical_sizes
from streaming_glm.solvers.search import SMALL_STEP
from streaming_glm.state import State

# A streamed term is flagged if, left to the data, it would move its rows' η by more than this.
HELD_BY_PRIOR = 0.3
COLUMNS = ("estimate", "std_error", "statistic", "p_value", "lower", "upper")


def summarize(state: State, level: float = 0.95) -> ModelSummary:
    if not 0 < level < 1:
        raise SettingsError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    with np.errstate(all="ignore"):
        return _Analysis(state).summary(level)


class _Analysis:
    def __init__(self, state: State) -> None:
        self.state, self.settings, self.family = (
            state,
            state.serving_settings,
            state.settings.family,
        )
        self.columns, self.estimate = state.learned()
        self.past, self.sums = self.estimate.past, self.estimate.past.sums
        self.classes = self.family.outputs
        self.terms = np.append([0] * self.settings.fit_intercept, state.reported).astype(int)
        self.shown = self._positions(self.terms)
        self.problem = None
        self.rank = len(self.shown)
        if self.estimate.mode == "full":
            self.problem = Problem(self.past.quadratic, Penalty(), self.settings.fit_intercept)
            self.rank = len(self.problem.determined)
        self.free_classes = max(self.classes - 1, 1)
        self.df_residual = state.n_rows * self.free_classes - self.rank

    def summary(self, level: float) -> ModelSummary:
        state, obstacle, deviance = self.state, self._obstacle(), self._deviance()
        values = self.estimate.coefficients.values.ravel()[self.shown]
        dispersion = self._dispersion(deviance)
        table = self._table(values, None if obstacle else dispersion, level)
        return ModelSummary(
            family=self.family.name,
            link=self.family.link.name,
            mode=self.estimate.mode,
            alpha=self.settings.alpha,
            l1_ratio=self.settings.l1_ratio,
            n_rows=state.n_rows,
            n_skipped=state.n_skipped,
            terms=_Names(self.state, self.shown),
            values=table,
            level=level,
            test="z" if self.family.fixed_dispersion else "t",
            dispersion=dispersion,
            deviance=deviance,
            null_deviance=self._null_deviance(),
            df_residual=self.df_residual,
            df_null=(state.n_rows - self.settings.fit_intercept) * self.free_classes,
            aic=None if obstacle else self._aic(deviance),
            exact=self.estimate.is_exact,
            converged=self.estimate.converged,
            redundant=list(_Names(state, self._redundant())),
            separated=list(_Names(state, self._separated())),
            withheld_because=obstacle,
        )

    def _table(self, values: Array, dispersion: float | None, level: float) -> dict[str, Array]:
        if dispersion is None:  # a wide model has millions of rows, so the blanks take no memory
            blank = np.broadcast_to(np.nan, len(values))
            return dict(zip(COLUMNS, [values, *[blank] * 5], strict=True))
        errors = self._unit_errors() * np.sqrt(dispersion)
        statistics = values / errors
        if self.family.fixed_dispersion:
            tails, quantile = ndtr(-np.abs(statistics)), ndtri((1 + level) / 2)
        else:
            tails = stdtr(self.df_residual, -np.abs(statistics))
            quantile = stdtrit(self.df_residual, (1 + level) / 2)
        bounds = (values - quantile * errors, values + quantile * errors)
        return dict(zip(COLUMNS, [values, errors, statistics, 2 * tails, *bounds], strict=True))

    def _obstacle(self) -> str | None:
        """Why standard errors, tests and AIC would mislead."""
        if self.estimate.mode != "full":
            return "this solver does not keep the full curvature that they need"
        if self.settings.alpha > 0:
            return "the penalty biases the estimates; refit with alpha=0 to get them"
        if self.settings.half_life is not None or self.sums.rows < self.state.n_rows:
            return "forgetting assumes that the true coefficients move"
        if self.df_residual <= 0 and not self.family.fixed_dispersion:
            return "there are no more rows than coefficients"
        return None

    def _deviance(self) -> float:
        if self.estimate.mode != "full":
            return 2 * self.sums.loss
        return max(2 * self.past.quadratic.at(self.estimate.coefficients.shifted).value, 0.0)

    def _null_deviance(self) -> float | None:
        has_intercept = self.settings.fit_intercept
        if self.family.is_least_squares and self.estimate.mode == "full":
            flat = self.past.quadratic  # its anchor is always a constant
            step = -flat.gradient[0] / flat.mass if has_intercept else -flat.anchor.values[0]
            return max(2 * float(flat.value + step * (flat.gradient[0] + step * flat.mass / 2)), 0)
        if not has_intercept:
            is_zero_valid = not self.family.link.power or self.family.is_least_squares
            return 2 * self.sums.null_loss if is_zero_valid else None
        loss = NullModel(self.family, self.sums, self.estimate.null_intercept).least_loss()
        return max(2 * loss, 0.0) if np.isfinite(loss) else None

    def _dispersion(self, deviance: float) -> float | None:
        if self.family.fixed_dispersion:
            return 1.0
        if self._obstacle():
            return None
        return (deviance if self.family.is_least_squares else self.sums.pearson) / self.df_residual

    def _unit_errors(self) -> Array:
        assert self.problem is not None
        root = self.problem.to_user_terms(self.problem.system.inverse_root(self.problem.determined))
        errors = np.linalg.norm(root, axis=-1).ravel()
        errors[self._redundant()] = np.nan
        return errors[self.shown]

    def _aic(self, deviance: float) -> float | None:
        if deviance == 0 and not self.family.fixed_dispersion:
            return None
        aic = self.family.aic(deviance, self.state.n_rows, self.sums.weight, self.sums.likelihood)
        return None if aic is None or np.isnan(aic) else aic + 2 * self.rank

    def _redundant(self) -> Array:
        if self.problem is None:
            return self.shown[:0]
        references = self.estimate.terms.references(self.settings.fit_intercept)
        determined = np.append(self.problem.determined // self.classes, references)
        return self._positions(np.setdiff1d(self.terms, determined))

    def _positions(self, terms: Array) -> Array:
        """Of every class's coefficient for these terms, class by class."""
        return np.add.outer(np.arange(self.classes), terms * self.classes).ravel()

    def _separated(self) -> Array:
        if self.problem is None or self.family.is_least_squares:
            return self.shown[:0]
        quadratic, current = self.past.quadratic, self.estimate.coefficients
        penalty = Penalty.of(
            self.settings, self.columns, self.past, self.settings.alpha * self.sums.weight
        )
        free = Problem(quadratic, penalty, self.settings.fit_intercept).solve(current)
        move = free.shifted.values - current.shifted.on(free.shifted.basis).values
        step = np.abs(move) * typical_sizes(self.past) / eta_unit(self.past, self.family.link)
        bound = SMALL_STEP if self.estimate.is_exact else HELD_BY_PRIOR
        running = np.intersect1d(self.shown, np.flatnonzero(step > bound))
        return running if penalty.is_none else running[running < self.classes]


class _Names(Sequence[str]):
    """Coefficients' names, made on demand: a wide model has millions."""

    def __init__(self, state: State, positions: Array) -> None:
        (self.columns, self.estimate), self.positions = state.learned(), positions

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return self.estimate.name(int(self.positions[index]), self.columns)
