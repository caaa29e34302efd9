"""What the plots share: their look, and names from data that matplotlib must not interpret."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.model_summary import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH, HEIGHT = 8.0, 3.4  # inches
LONGEST_NAME = 36
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
# Otherwise "$5 to $10" would be typeset as a formula, or raise.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class NothingToPlot(Exception):
    """Normal early in a stream, so the reason is shown in place of the plot."""


def fit_rows(ax: Axes) -> None:
    """Makes a figure of our own tall enough for the names along its side."""
    legend = ax.get_legend()
    rows = max(len(ax.get_yticks()) if ax.child_axes else 0, len(legend.texts) if legend else 0)
    least = 1.6 if ax.child_axes else HEIGHT
    ax.figure.set_figheight(max(least, 0.9 + 0.22 * rows))  # type: ignore[union-attr]


def label(name: str) -> str:
    """Shortened in the middle, since levels of one column differ at the end."""
    name, half = printable(name), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def frame(ax: Axes, title: str, x: str, y: str = "") -> None:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set(xlabel=x, ylabel=y, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)


def count_along(axis: Any) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    is_large = max(axis.get_data_interval()) >= 1e4
    axis.set_major_formatter(EngFormatter(sep="") if is_large else "{x:,.0f}")


def named_lines(ax: Axes, x: Array, columns: Array, names: Sequence[str], order: Array) -> None:
    """A line for each column, with a legend beside the plot from the highest `order` down."""
    ax.axhline(0, color=GREY, linewidth=0.8)
    ranked = np.argsort(-order, kind="stable")
    lines = []
    for rank, at in enumerate(ranked):
        known = np.isfinite(columns[:, at])
        alone = known & ~np.append(False, known[:-1]) & ~np.append(known[1:], False)
        colour, dashes = f"C{rank % 10}", ("-", "--", ":")[rank // 10 % 3]
        lines += ax.plot(x, columns[:, at], color=colour, linestyle=dashes)
        ax.scatter(x[alone], columns[alone, at], color=colour, s=8)
    # The names go in afterwards, because a legend drops any label that starts with "_".
    legend = ax.legend(
        lines,
        ["term"] * len(lines),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        borderaxespad=0,
        frameon=False,
        fontsize="small",
    )
    for text, at in zip(legend.get_texts(), ranked, strict=True):
        text.set(text=label(names[at]), **LITERAL)
