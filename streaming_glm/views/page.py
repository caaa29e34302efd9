"""The report: one HTML file that runs no script and fetches nothing."""

from __future__ import annotations

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from streaming_glm.inference import summarize
from streaming_glm.model_summary import printable
from streaming_glm.state import State
from streaming_glm.storage import places
from streaming_glm.views import batch_plots, coefficient_plots, drawing, markup, tables

LISTED_TERMS = 5000
LISTED_BATCHES = 10

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff;
  max-width: 56em; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: .3em; overflow-wrap: anywhere }
h2 { margin-top: 1.6em; border-bottom: 1px solid #ccc }
img { display: block; max-width: 100%; margin: 1em 0 }
th { position: sticky; top: 0; background: #f3f3f3 }
@media print { body .streaming-glm .long { max-height: none } }
</style>
"""


def write(state: State, location: places.Location, title: str) -> None:
    places.write(location, html(state, title).encode())


def html(state: State, title: str) -> str:
    title = printable(title)
    written = f"Written {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."
    body = "\n".join([markup.element("h1", title), *_sections(state, written)])
    return f"{HEAD}{markup.element('title', title)}\n{markup.styled(body)}\n</html>\n"


def _sections(state: State, written: str) -> Iterator[str]:
    summary = summarize(state) if state.trained else None
    yield markup.paragraphs([" ".join(summary.heading[:-1])] if summary else [])
    yield tables.progress(state) + markup.paragraphs([written])
    if summary:
        yield markup.element("h2", "Error")
        yield _picture(batch_plots.error, state)
        yield markup.element("h2", "Coefficients")
        yield _picture(coefficient_plots.intervals, summary)
        yield tables.estimates(summary, LISTED_TERMS)
        yield _picture(coefficient_plots.paths, state)
        if state.contest is not None:
            yield markup.element("h2", "Penalty")
            yield _picture(coefficient_plots.penalty_path, state)
            yield _picture(coefficient_plots.penalty_scores, state)
        yield markup.element("h2", "Throughput")
        yield _picture(batch_plots.throughput, state)
        yield tables.latest_batches(state, LISTED_BATCHES)
    yield markup.element("h2", "Skipped rows")
    if state.n_skipped:
        yield _picture(batch_plots.skipped, state) + tables.skipped_rows(state)
    else:
        yield markup.paragraphs(["None."])


def _picture(draw: Callable[..., None], subject: Any) -> str:
    # No pyplot: this may run on a query's thread, or in a notebook that would show the figure.
    figure = Figure((drawing.WIDTH, drawing.HEIGHT), layout="constrained")
    ax, svg = figure.subplots(), BytesIO()
    try:
        draw(ax, subject)
    except drawing.NothingToPlot as reason:
        return markup.paragraphs([str(reason)])
    drawing.fit_rows(ax)
    # The browser sets the text, and has fonts for scripts that matplotlib has none for.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return markup.image(source, ax.get_title("left"))
