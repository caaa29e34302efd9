"""The blocks of HTML that notebooks and the report are made of."""

from __future__ import annotations

from math import isfinite
from typing import TYPE_CHECKING

from streaming_glm.learning.history import TRAIL_TERMS
from streaming_glm.model_summary import printable
from streaming_glm.views import markup
from streaming_glm.views.wording import SCORES, counted

if TYPE_CHECKING:
    from streaming_glm.model_summary import ModelSummary
    from streaming_glm.state import State

LISTED_REASONS = 100


def progress(state: State) -> str:
    rows, batches = counted(state.n_rows, "row"), counted(state.n_batches, "batch", "batches")
    learned = f"Learned {rows} in {batches}" if state.trained else "Has learned no rows yet"
    return markup.paragraphs([f"{learned}; skipped {state.n_skipped:,}."])


def estimates(summary: ModelSummary, most: int) -> str:
    (_, *titles), rows = summary.cells(most)
    return (
        markup.table(["Term", *titles], rows)
        + _shortened(len(rows), len(summary.terms))
        + markup.paragraphs(summary.measures)
        + markup.paragraphs(summary.notes, "note")
    )


def some_coefficients(state: State) -> str:
    """Costs next to nothing, where a summary factorises the curvature."""
    columns, estimate = state.learned()
    values = estimate.landmarks(columns, TRAIL_TERMS)
    rows = [[printable(name), f"{value:.6g}"] for name, value in values.items()]
    total = estimate.terms.size * state.settings.family.outputs
    more = [f"{len(rows)} of {total:,} terms; see summary()."] if len(rows) < total else []
    return markup.table(["Term", "Estimate"], rows) + markup.paragraphs(more)


def latest_batches(state: State, most: int) -> str:
    records = state.history[-most:]
    scores = [key for key in SCORES if any(key in record for record in records)]
    rows = [
        [f"{record[key]:,}" for key in ("batch", "rows", "skipped", "passes")]
        + [_number(record.get(key)) for key in ("seconds", *scores)]
        for record in records
    ]
    titles = ["Batch", "Rows", "Skipped", "Passes", "Seconds", *(SCORES[key] for key in scores)]
    return markup.table(titles, rows)


def skipped_rows(state: State) -> str:
    faults = sorted(state.skipped.items(), key=lambda fault: -fault[1])
    rows = [
        [f"{printable(column)}: {reason}", f"{count:,}"]
        for (column, reason), count in faults[:LISTED_REASONS]
    ]
    overlap = sum(state.skipped.values()) > state.n_skipped
    return (
        markup.table(["Why rows were skipped", "Rows"], rows)
        + _shortened(len(rows), len(faults))
        + markup.paragraphs(["Some rows have several faults."] if overlap else [])
    )


def _shortened(shown: int, total: int) -> str:
    return markup.paragraphs([f"The {shown:,} largest of {total:,}."] if shown < total else [])


def _number(value: float | None) -> str:
    return f"{value:.4g}" if value is not None and isfinite(value) else ""
