"""From one state to the next. Every engine learns through `update` and `fit`."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from streaming_glm.design.block import NOT_A_NUMBER
from streaming_glm.engines import Rows
from streaming_glm.errors import DataError, SettingsError
from streaming_glm.learning import history
from streaming_glm.learning.compatibility import continued, has_same_penalty
from streaming_glm.learning.tuning import Tuner
from streaming_glm.reduction.quadratic import MOST_TERMS, TooManyTerms
from streaming_glm.settings import Settings
from streaming_glm.solvers.choice import solver_for
from streaming_glm.solvers.passes import Passes
from streaming_glm.solvers.solver import Solver
from streaming_glm.state import Contest, Estimate, State

log = logging.getLogger(__name__)

Learned = tuple[Contest | None, Estimate | None]


def update(state: State, rows: Rows) -> State:
    """The state after one more batch."""

    def learn(passes: Passes, is_wide: bool) -> Learned:
        estimate = _solver(passes.state, is_wide).update(passes, state.estimate)
        if estimate is None or passes.first is None or not _is_tuned(passes.settings, estimate):
            return state.contest, estimate
        tuner = Tuner(passes.settings, passes.columns)
        return tuner.after_batch(state.contest, estimate, passes.first, passes.decay)

    return _logged(_run(state, rows, learn, is_stream=True), state)


def fit(
    settings: Settings,
    rows: Rows,
    resume: State | None = None,
    on_pass: Callable[[State], None] | None = None,
) -> State:
    """The converged fit to these rows alone. `resume` takes a state that `on_pass` was given."""
    started, empty = perf_counter(), State(settings)

    def learn(passes: Passes, is_wide: bool) -> Learned:
        contest, start = None, None
        if resume is not None:
            adopted = adopt(resume, settings)
            contest, start = adopted.contest, adopted.estimate
        elif settings.has_candidates and not is_wide:
            start = _solver(passes.state, is_wide).update(passes, None)
            if start is None:
                return None, None
            contest, start = Tuner(passes.settings, passes.columns).begin(start)
            if start.is_exact:
                return contest, start

        def report(estimate: Estimate) -> None:
            if on_pass:
                on_pass(_after(passes, (contest, estimate), started))

        return contest, _solver(replace(passes.state, contest=contest), is_wide).fit(
            passes, start, report
        )

    state = _run(empty, rows, learn, is_stream=False)
    if state.estimate is None:
        skipped = "".join(
            f" In {n:,}, {c!r} is {reason}." for (c, reason), n in state.skipped.items()
        )
        if (settings.label, NOT_A_NUMBER) in state.skipped:
            skipped += " For classes, use StreamingLogisticRegression (--family multinomial)."
        raise DataError(f"There are no rows to fit, or all have a weight of zero.{skipped}")
    if not state.estimate.converged:
        log.warning("The fit did not converge; summary() says more.")
    return _logged(state, empty)


def adopt(state: State, settings: Settings) -> State:
    """A learned state under new settings, which may differ in anything that needs no old rows."""
    if state.estimate is None or state.columns is None:
        return replace(state, settings=settings)
    settings, estimate, contest = continued(state, settings), state.estimate, state.contest
    with np.errstate(all="ignore"):
        if settings.solver == "diagonal" and estimate.mode == "full":
            from streaming_glm.wide.conversion import convert

            estimate, contest = convert(state.serving_settings, state.columns, estimate), None
        if not has_same_penalty(settings, state.settings):
            if _is_tuned(settings, estimate):
                contest, estimate = Tuner(settings, state.columns).begin(estimate)
            else:
                solver = _solver(State(settings), estimate.mode == "diagonal")
                contest, estimate = None, solver.resolve(state.columns, estimate)
    return replace(state, settings=settings, estimate=estimate, contest=contest)


def _solver(state: State, is_wide: bool) -> Solver:
    if is_wide and isinstance(state.settings.alpha, tuple):
        raise SettingsError(
            f"Choosing among alphas needs full curvature, which holds {MOST_TERMS:,} terms at "
            'most. Give one alpha, or "auto".'
        )
    return solver_for(state.serving_settings, is_wide)


def _is_tuned(settings: Settings, estimate: Estimate) -> bool:
    return settings.has_candidates and estimate.mode == "full"


def _run(
    state: State, rows: Rows, learn: Callable[[Passes, bool], Learned], is_stream: bool
) -> State:
    """Runs `learn` in the model's mode, which its first rows choose."""
    started = perf_counter()
    if state.settings.classes and not state.settings.classes.settled:
        from streaming_glm.learning.classes import settled

        if (settings := settled(state.settings, rows, is_stream)) is not None:
            state = replace(state, settings=settings)
    passes = Passes(state, rows)
    is_wide = state.settings.solver == "diagonal"
    if state.estimate is not None:
        is_wide = state.estimate.mode == "diagonal"
    with np.errstate(all="ignore"):
        try:
            return _after(passes, learn(passes, is_wide), started)
        except TooManyTerms as error:
            if state.estimate is not None or state.settings.family.outputs > 1:
                raise _outgrown(state, error) from None
        passes = Passes(state, rows)
        return _after(passes, learn(passes, True), started)


def _outgrown(state: State, error: TooManyTerms) -> DataError:
    remedy = 'set solver="diagonal" to go on with one curvature value a term, which is approximate'
    if state.settings.family.outputs > 1:
        remedy = "use fewer features or classes: each class has its own terms"
    return DataError(
        f"{error} Full curvature holds at most {MOST_TERMS:,}, so this batch was not learned. "
        f"Group rare levels, or {remedy}."
    )


def _after(passes: Passes, learned: Learned, started: float) -> State:
    state, tally = passes.state, passes.tally
    if tally is None or not (tally.learned or tally.skipped):
        return state
    after = State(
        settings=state.settings,
        columns=passes.columns if tally.learned else state.columns,
        estimate=learned[1],
        contest=learned[0],
        tally=state.tally.merge(tally),
        clock=passes.clock,
        n_batches=state.n_batches + 1,
        history=history.with_batch(
            state, tally, passes.scores, passes.count, perf_counter() - started
        ),
        trail=state.trail,
        provenance=state.provenance,
    )
    trail = history.with_coefficients(after)
    return after if trail is after.trail else replace(after, trail=trail)


def _logged(state: State, before: State) -> State:
    if state.n_batches > before.n_batches:
        record = state.history[-1]
        log.debug("Learned %s", record)
        if record["skipped"]:
            log.warning("Batch %(batch)d: skipped %(skipped)d rows: %(skipped_by)s", record)
    return state
