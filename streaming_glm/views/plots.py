"""`model.plot`: each method draws on `ax`, or on a new pyplot figure, and returns the axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from streaming_glm.errors import SettingsError
from streaming_glm.inference import summarize
from streaming_glm.state import State
from streaming_glm.views import batch_plots, coefficient_plots, drawing
from streaming_glm.views.coefficient_plots import SHOWN_ESTIMATES, SHOWN_LINES, Choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plots:
    """`terms` is how many terms to show, or a list of their names."""

    def __init__(self, state: State) -> None:
        self._state = state

    def error(self, metric: str | None = None, ax: Axes | None = None) -> Axes:
        """A score from `history_` for each of the latest batches, from before it was learned."""
        return _drawn(ax, batch_plots.error, self._state, metric)

    def coefficients(
        self, terms: Choice = SHOWN_ESTIMATES, level: float = 0.95, ax: Axes | None = None
    ) -> Axes:
        """The estimates, with intervals wherever `summary()` has them."""
        return _drawn(ax, coefficient_plots.intervals, summarize(self._state, level), terms)

    def coefficient_paths(self, terms: Choice = SHOWN_LINES, ax: Axes | None = None) -> Axes:
        """The largest coefficients over the whole stream."""
        return _drawn(ax, coefficient_plots.paths, self._state, terms)

    def penalty_path(self, terms: Choice = SHOWN_LINES, ax: Axes | None = None) -> Axes:
        """The coefficients under each candidate alpha."""
        return _drawn(ax, coefficient_plots.penalty_path, self._state, terms)

    def penalty_scores(self, ax: Axes | None = None) -> Axes:
        """The error of each candidate alpha."""
        return _drawn(ax, coefficient_plots.penalty_scores, self._state)

    def throughput(self, ax: Axes | None = None) -> Axes:
        """Rows a second in each of the latest batches, without the time between batches."""
        return _drawn(ax, batch_plots.throughput, self._state)

    def skipped(self, ax: Axes | None = None) -> Axes:
        """The share of each of the latest batches that was skipped."""
        return _drawn(ax, batch_plots.skipped, self._state)


def _drawn(given: Axes | None, draw: Callable[..., None], *arguments: Any) -> Axes:
    from matplotlib import pyplot

    size = (drawing.WIDTH, drawing.HEIGHT)
    ax = given or pyplot.subplots(figsize=size, layout="constrained")[1]
    try:
        draw(ax, *arguments)
    except drawing.NothingToPlot as reason:
        ax.text(0.5, 0.5, str(reason), ha="center", color=drawing.GREY, transform=ax.transAxes)
        ax.set_axis_off()
    except SettingsError:
        if given is None:
            pyplot.close()
        raise
    if given is None:
        drawing.fit_rows(ax)
    return ax
