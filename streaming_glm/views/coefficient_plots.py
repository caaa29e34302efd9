"""Plots of the coefficients: now, along the stream, and along the penalty."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.errors import SettingsError
from streaming_glm.learning import tuning
from streaming_glm.learning.history import TRAIL_TERMS
from streaming_glm.views.drawing import (
    BLUE,
    GREY,
    LITERAL,
    ORANGE,
    NothingToPlot,
    count_along,
    frame,
    label,
    named_lines,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from streaming_glm.model_summary import ModelSummary
    from streaming_glm.state import State

Choice = int | str | Sequence[str]  # how many of the largest terms, or which terms
SHOWN_ESTIMATES, SHOWN_LINES = 20, 10
NO_CANDIDATES = 'There is a penalty path only if alpha is a list or "auto".'


def intervals(ax: Axes, summary: ModelSummary, terms: Choice = SHOWN_ESTIMATES) -> None:
    values = summary.values
    has_intervals = bool(np.isfinite(values["lower"]).any())
    # Among many terms, the largest estimates are mostly the noise of rare levels.
    sizes = np.abs(values["statistic" if has_intervals else "estimate"])
    merit = "most significant" if has_intervals else "largest"
    shown, which = _chosen(summary.terms, sizes, terms, merit)
    shown = shown[np.argsort(values["estimate"][shown], kind="stable")]
    estimate, rows = values["estimate"][shown], np.arange(len(shown))
    ax.axvline(0, color=GREY, linewidth=0.8)
    if has_intervals:
        ax.hlines(rows, values["lower"][shown], values["upper"][shown], color=BLUE)
    ax.plot(estimate, rows, "o", color=BLUE, markersize=4)
    ax.set_yticks(rows, [label(summary.terms[at]) for at in shown.tolist()], **LITERAL)
    ax.set_ylim(-0.6, len(rows) - 0.4)
    # Terms have their own units, so on a shared axis some would pass for zero.
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(rows, [f"{value:.3g}" for value in estimate], color=GREY)
    beside.spines["right"].set_visible(False)
    for axes in (ax, beside):
        axes.tick_params(axis="y", length=0)
    kind = f" with {100 * summary.level:g}% intervals" if has_intervals else ""
    frame(ax, f"Coefficients{kind}", f"Estimate{which}")


def paths(ax: Axes, state: State, terms: Choice = SHOWN_LINES) -> None:
    columns, estimate = state.learned()
    now = {"rows": state.n_rows, "coefficients": estimate.landmarks(columns, TRAIL_TERMS)}
    points = [*(point for point in state.trail if point["rows"] < state.n_rows), now]
    if len(points) < 2:
        raise NothingToPlot("Coefficient paths are plotted from the second batch on.")
    recorded = (pair for point in points for pair in point["coefficients"].items())
    # Unless it is asked for, a term that was always 0, such as a reference level, is left out.
    is_named = not isinstance(terms, int)
    names = list(dict.fromkeys(name for name, value in recorded if value or is_named))
    # A point holds only the terms that were largest then, so a path may have gaps.
    values = np.array([[point["coefficients"].get(n, np.nan) for n in names] for point in points])
    shown, which = _chosen(names, np.abs(values[-1]), terms, "largest recorded")
    rows = np.array([point["rows"] for point in points])
    named_lines(ax, rows, values[:, shown], [names[at] for at in shown], values[-1, shown])
    _crop_wild_start(ax, values[:, shown])
    count_along(ax.xaxis)
    frame(ax, "Coefficients along the stream", "Rows learned", f"Estimate{which}")


def penalty_path(ax: Axes, state: State, terms: Choice = SHOWN_LINES) -> None:
    path, (columns, estimate) = tuning.path_of(state), state.learned()
    if path is None:
        raise NothingToPlot(NO_CANDIDATES)
    classes = state.settings.family.outputs
    positions = np.add.outer(state.reported * classes, np.arange(classes)).ravel()
    names = [estimate.name(at, columns) for at in positions.tolist()]
    values = path.coefficients.reshape(len(path.alphas), -1)
    shown, which = _chosen(names, np.abs(values).max(axis=0), terms, "largest")
    named_lines(ax, path.alphas, values[:, shown], [names[at] for at in shown], values[-1, shown])
    _along_alpha(ax, path.alphas, state.alpha, "Penalty path", f"Estimate{which}")


def penalty_scores(ax: Axes, state: State) -> None:
    if (contest := state.contest) is None:
        raise NothingToPlot(NO_CANDIDATES)
    if not contest.weight:
        raise NothingToPlot("No alpha has been scored yet: that takes a second batch.")
    scores = 2 * contest.loss_sums / contest.weight
    ax.plot(contest.alphas, scores, color=BLUE, marker="o", markersize=3)
    ax.ticklabel_format(axis="y", useOffset=False)
    title = "Error of each alpha on rows not yet learned"
    _along_alpha(ax, contest.alphas, state.alpha, title, "Mean deviance")


def _crop_wild_start(ax: Axes, values: Array) -> None:
    """The first estimates of a stream can be far off, and would flatten all the later ones."""
    settled = np.append(values[max(1, len(values) // 10) :], 0.0)
    low, high = np.nanmin(settled), np.nanmax(settled)
    if (room := (high - low) / 2) > 0:
        least, most = np.nanmin(values, initial=0), np.nanmax(values, initial=0)
        if least < low - room or most > high + room:
            ax.set_ylim(max(least, low - room) - room / 10, min(most, high + room) + room / 10)


def _along_alpha(ax: Axes, alphas: Array, chosen: float, title: str, y: str) -> None:
    if alphas.min() > 0:
        ax.set_xscale("log")
    elif alphas.max() > 0:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(alphas[alphas > 0].min())))
    ax.axvline(chosen, color=ORANGE, linestyle="--", linewidth=1)
    ax.invert_xaxis()  # The weakest penalty, where the lines are furthest apart, is by the legend.
    frame(ax, title, f"alpha (dashed: {chosen:.3g}, in use)", y)


def _chosen(names: Sequence[str], sizes: Array, terms: Choice, merit: str) -> tuple[Array, str]:
    """The positions of the terms to show, and words to say so if some are left out."""
    if not isinstance(terms, int | np.integer):
        wanted = [terms] if isinstance(terms, str) else terms
        return np.array([_position(names, name) for name in wanted], dtype=int), ""
    if terms < 1:
        raise SettingsError(f"terms must be 1 or more, or a list of names, not {terms!r}.")
    sizes = np.nan_to_num(sizes, nan=-1.0)
    # Intercepts are on another scale, and would flatten the rest.
    ranked = (at for at in map(int, np.argsort(-sizes)) if not _is_intercept(names[at]))
    shown = np.array(list(islice(ranked, int(terms))), dtype=int)
    if not len(shown):
        raise NothingToPlot("There is nothing to show but the intercept.")
    return shown, "" if next(ranked, None) is None else f" (the {len(shown)} {merit})"


def _is_intercept(name: str) -> bool:
    return name.rpartition(": ")[2] == "intercept"


def _position(names: Sequence[str], name: str) -> int:
    try:
        return names.index(name)
    except ValueError:
        some = ", ".join(repr(names[at]) for at in range(min(len(names), 30)))
        raise SettingsError(f"There is no {name!r} to plot. Choose among {some}.") from None
