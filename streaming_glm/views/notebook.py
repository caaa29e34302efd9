"""How a model and its summary display as the value of a notebook cell."""

from streaming_glm.model_summary import PRINTED_TERMS, ModelSummary
from streaming_glm.settings import Settings
from streaming_glm.state import State
from streaming_glm.views import markup, tables

SHOWN_BATCHES = 5


def model_html(state: State | None, call: str) -> str:
    state = state or State(Settings())
    parts = [markup.element("code", call), tables.progress(state)]
    if state.trained:
        parts += [tables.some_coefficients(state), tables.latest_batches(state, SHOWN_BATCHES)]
    if state.n_skipped:
        parts.append(tables.skipped_rows(state))
    return markup.styled("".join(parts))


def summary_html(summary: ModelSummary) -> str:
    heading = markup.paragraphs(summary.heading)
    return markup.styled(heading + tables.estimates(summary, PRINTED_TERMS))
