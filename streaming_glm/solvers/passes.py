"""A solver's view of one batch: it asks a question, and gets evidence or an error."""

from __future__ import annotations

from dataclasses import replace

from streaming_glm.design.block import UNKNOWN_CLASS
from streaming_glm.design.roles import columns_for
from streaming_glm.engines import Rows
from streaming_glm.errors import DataError
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.reduction.scores import Scores
from streaming_glm.reduction.summary import Summary
from streaming_glm.reduction.tally import Tally
from streaming_glm.reduction.task import Measure, Task
from streaming_glm.solvers import forgetting
from streaming_glm.state import State

LONGEST_BAD_RUN = 1000


class Passes:
    def __init__(self, state: State, rows: Rows) -> None:
        self.state, self.settings, self.rows = state, state.settings, rows
        schema = rows.schema()
        self.columns = columns_for(self.settings, state.columns, schema)
        if schema is not None:
            self.columns.require(schema.names)
        self.count = 0
        self.tally: Tally | None = None
        self.scores: Scores | None = None
        self.first: Evidence | None = None  # what the first pass found
        self.clock = state.clock
        self.decay = 1.0  # what this batch leaves of the past

    def run(self, measure: Measure) -> Evidence | None:
        """One pass. None if the batch has no rows to learn."""
        is_first = self.tally is None
        summary = self._reduce(measure, is_first)
        if is_first:
            self._apply_policy(summary.tally)
            self.tally = summary.tally
            self.columns = summary.columns or self.columns
            self._forget(summary)
            if summary.times and self.clock and summary.times.latest > self.clock.latest:
                summary = self._reduce(measure, is_first=False)
        self.scores = self.scores or summary.scores
        evidence, times = summary.evidence, summary.times
        if evidence and times and self.clock:
            evidence = evidence.scaled(float(times.decay(times.latest, self.clock.latest)))
        self.first = self.first or evidence
        return evidence

    def again(self, measure: Measure) -> Evidence:
        """A later pass, over rows that are known to hold something to learn."""
        evidence = self.run(measure)
        assert evidence is not None
        return evidence

    def _reduce(self, measure: Measure, is_first: bool) -> Summary:
        settings = self.settings
        factors = settings.classes.factors if settings.classes else None
        task = Task(self.columns, measure, settings.half_life_seconds, factors, self.state.n_rows)
        if self.clock and not is_first:
            task = replace(task, latest=self.clock.latest)
        summary = self.rows.reduce(task)
        self.count += 1
        if summary.failure:
            raise summary.failure
        if self.tally and summary.tally.learned != self.tally.learned:
            raise DataError(
                f"The batch had {self.tally.learned:,} good rows on one pass and "
                f"{summary.tally.learned:,} on the next. Learn from data that does not change "
                "while it is read, such as a stored copy."
            )
        return summary

    def _forget(self, summary: Summary) -> None:
        before, half_life = self.clock, self.settings.half_life
        if summary.times:
            self.clock = forgetting.advance(before, self.state.n_rows, summary.times)
            if before and before.latest < self.clock.latest:
                self.decay = float(summary.times.decay(before.latest, self.clock.latest))
        elif isinstance(half_life, float):
            self.decay = 0.5 ** (summary.tally.learned / half_life)

    def _apply_policy(self, tally: Tally) -> None:
        policy, classes = self.settings.on_bad_rows, self.settings.classes
        if classes and not classes.labels and (self.columns.label, UNKNOWN_CLASS) in tally.faults:
            raise DataError(
                f"This batch has a label that is not among the first batch's classes, "
                f"{list(classes.settled or ())}, and was not learned. Start a new model that lists "
                "every class in classes=, or list these there to treat other labels as bad rows."
            )
        policy = self.rows.bad_rows if policy == "auto" else policy
        if not tally.skipped or policy == "skip_all":
            return
        if policy == "raise":
            raise DataError(
                f"{_faults(tally)}; the first is row {tally.first_skipped}, counting from 0. "
                'Nothing was learned. Fix or drop such rows, or set on_bad_rows="skip".'
            )
        for column, runs in tally.runs.items():
            carried = (
                self.state.tally.runs[column].trailing if column in self.state.tally.runs else 0
            )
            if (longest := max(runs.longest, carried + runs.leading)) >= LONGEST_BAD_RUN:
                raise DataError(
                    f"Column {column!r} spoils {longest:,} rows in a row, so it may have been "
                    f"renamed or dropped upstream. {_faults(tally, column)} of this batch, which "
                    "was not learned. Fix the data and start again, or set "
                    'on_bad_rows="skip_all" (--on-bad-rows skip_all) to skip such rows.'
                )


def _faults(tally: Tally, only: str | None = None) -> str:
    found = [
        f"Column {column!r} is {reason} in {count:,} row{'s' * (count > 1)}"
        for (column, reason), count in tally.faults.items()
        if only in (None, column)
    ]
    return ". ".join(found[:5])
