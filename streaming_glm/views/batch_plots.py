"""Plots of the latest batches: error, throughput and skipped rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.errors import SettingsError
from streaming_glm.views.drawing import BLUE, ORANGE, NothingToPlot, count_along, frame
from streaming_glm.views.wording import SCORES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from streaming_glm.state import State

SMOOTHED_FROM = 30  # batches
# The first batches of a stream can be so far off that a linear scale shows nothing else.
LOGARITHMIC_FROM = 20  # times the median


def error(ax: Axes, state: State, metric: str | None = None) -> None:
    known = [key for key in SCORES if any(key in record for record in state.history)]
    if not known:
        raise NothingToPlot("No error yet: each batch is scored by the model from before it.")
    usual = "rmse" if state.settings.family.is_least_squares else "deviance"
    metric = metric or ("log_loss" if "log_loss" in known else usual)
    if metric not in known:
        raise SettingsError(f"metric must be one of {', '.join(known)}, not {metric!r}.")
    batch, rows, values = _columns(state, "batch", "rows", metric)
    is_scored = np.isfinite(values) & (rows > 0)
    if not is_scored.any():
        raise NothingToPlot(f"No batch so far has a finite {metric}.")
    batch, rows, values = batch[is_scored], rows[is_scored], values[is_scored]
    _series(ax, batch, values, rows)
    ax.ticklabel_format(axis="y", useOffset=False)
    if values.min() > 0 and values.max() > LOGARITHMIC_FROM * np.median(values):
        ax.set_yscale("log")
    kind = "Score" if metric in ("r2", "accuracy", "auc") else "Error"
    frame(ax, f"{kind} on each batch, before learning it", "Batch", SCORES[metric])


def throughput(ax: Axes, state: State) -> None:
    batch, rows, skipped, seconds = _columns(state, "batch", "rows", "skipped", "seconds")
    if len(batch) < 2:
        raise NothingToPlot("Throughput is plotted from the second batch on.")
    rates = (rows + skipped) / seconds
    _series(ax, batch, rates, seconds)
    ax.set_ylim(0, 1.08 * rates.max())
    count_along(ax.yaxis)
    frame(ax, "Throughput while learning", "Batch", "Rows a second")


def skipped(ax: Axes, state: State) -> None:
    batch, rows, skipped = _columns(state, "batch", "rows", "skipped")
    if not skipped.any():
        raise NothingToPlot("The latest batches have no skipped rows.")
    edges = np.append(batch, batch[-1] + 1) - 0.5
    ax.stairs(100 * skipped / (rows + skipped), edges, fill=True, color=ORANGE)
    count_along(ax.xaxis)
    frame(ax, "Skipped rows", "Batch", "% of the batch")


def _columns(state: State, *keys: str) -> list[Array]:
    return [np.array([record.get(key) for record in state.history], dtype=float) for key in keys]


def _series(ax: Axes, batch: Array, values: Array, weights: Array) -> None:
    if len(batch) < SMOOTHED_FROM:
        ax.plot(batch, values, color=BLUE, marker="o", markersize=4)
    else:
        window = np.ones(max(5, len(batch) // 20 | 1))
        totals, mass = (np.convolve(part, window, "same") for part in (values * weights, weights))
        ax.plot(batch, values, color=BLUE, alpha=0.35, linewidth=1, label="each batch")
        ax.plot(batch, totals / mass, color=BLUE, label=f"mean of {len(window)}")
        ax.legend(loc="best", edgecolor="none", fontsize="small")
    count_along(ax.xaxis)
