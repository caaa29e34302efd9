"""From one state to the next. Every engine learns through these three functions."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from streaming_glm import history
from streaming_glm.design.columns import name_of
from streaming_glm.engines import Rows
from streaming_glm.errors import DataError, SettingsError
from streaming_glm.passes import Passes
from streaming_glm.settings import GradientDescent, Settings
from streaming_glm.solvers.gradient_descent import Descent
from streaming_glm.solvers.least_squares import LeastSquares
from streaming_glm.solvers.newton import Newton
from streaming_glm.solvers.solver import Solver
from streaming_glm.state import Estimate, State

COLUMN_SETTINGS = ("features", "label", "weight", "offset")

log = logging.getLogger(__name__)


def update(state: State, rows: Rows) -> State:
    """The state after one more batch."""
    started, passes = perf_counter(), Passes(state, rows)
    with np.errstate(all="ignore"):
        estimate = _solver(state.settings).update(passes, state.estimate)
    return _logged(_after(passes, estimate, started), state)


def fit(
    settings: Settings,
    rows: Rows,
    resume: State | None = None,
    on_pass: Callable[[State], None] | None = None,
) -> State:
    """The converged fit to these rows alone. `resume` takes a state that `on_pass` was given."""
    started, empty = perf_counter(), State(settings)
    passes = Passes(empty, rows)

    def report(estimate: Estimate) -> None:
        if on_pass:
            on_pass(_after(passes, estimate, started))

    with np.errstate(all="ignore"):
        estimate = _solver(settings).fit(
            passes, resume and adopt(resume, settings).estimate, report
        )
    state = _after(passes, estimate, started)
    if estimate is None:
        skipped = "".join(f" {n:,} had {c!r} {reason}." for (c, reason), n in state.skipped.items())
        raise DataError(f"There are no rows to fit, or all have weight zero.{skipped}")
    if not estimate.converged:
        log.warning(
            "The fit stopped after %d passes without converging; see summary().", passes.count
        )
    return _logged(state, empty)


def adopt(state: State, settings: Settings) -> State:
    """A learned state under new settings, which may differ in anything that needs no old rows."""
    if state.estimate is None or state.columns is None:
        return replace(state, settings=settings)
    old, new = _fixed(state.settings), _fixed(settings)
    if state.columns.is_unnamed:  # arrays have no column names to keep to
        new = {name: value for name, value in new.items() if name not in COLUMN_SETTINGS}
    elif settings.features is None:
        del new["features"]
    elif state.settings.features is None:
        learned = [feature.name for feature in state.columns.features]
        old["features"], new["features"] = learned, list(map(name_of, settings.features))
    for name, value in new.items():
        if value != old[name]:
            raise SettingsError(
                f"The model has learned with {name} = {old[name]!r} and cannot go on with "
                f"{value!r}. Restore the setting, or start a new model (on Spark, with a new "
                "checkpoint)."
            )
    if _penalty(settings) == _penalty(state.settings):
        return replace(state, settings=settings)
    with np.errstate(all="ignore"):
        estimate = _solver(settings).resolve(state.columns, state.estimate)
    return replace(state, settings=settings, estimate=estimate)


def _solver(settings: Settings) -> Solver:
    if isinstance(settings.solver, GradientDescent):
        return Descent(settings, settings.solver)
    return LeastSquares(settings) if settings.family.is_least_squares else Newton(settings)


def _after(passes: Passes, estimate: Estimate | None, started: float) -> State:
    state, tally = passes.state, passes.tally
    if tally is None or not (tally.learned or tally.skipped):
        return state
    records = history.with_batch(
        state, tally, passes.scores, passes.count, perf_counter() - started
    )
    after = State(
        state.settings,
        passes.columns if tally.learned else state.columns,
        estimate,
        state.tally.merge(tally),
        passes.clock,
        state.n_batches + 1,
        records,
        state.trail,
        state.provenance,
    )
    trail = history.with_coefficients(after)
    return after if trail is after.trail else replace(after, trail=trail)


def _logged(state: State, before: State) -> State:
    if state is not before:
        record = state.history[-1]
        log.debug("Learned %s", record)
        if record["skipped"]:
            log.warning("Batch %(batch)d: skipped %(skipped)d rows: %(skipped_by)s", record)
    return state


def _fixed(settings: Settings) -> dict[str, object]:
    """The settings that give the stored sums their meaning."""
    names = ("family", "degree", "fit_intercept", "standardize", "time", *COLUMN_SETTINGS)
    return {
        **{name: getattr(settings, name) for name in names},
        "solver": "auto" if settings.solver == "auto" else "GradientDescent",
    }


def _penalty(settings: Settings) -> list[object]:
    parts = (settings.alpha, settings.l1_ratio, settings.tikhonov, settings.penalty_weights)
    return [part.tolist() if isinstance(part, np.ndarray) else part for part in parts]
