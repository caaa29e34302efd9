"""What a streaming job prints: a line at the start, a line a batch, and the coefficients."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from streaming_glm.cli import console
from streaming_glm.state import State

MOST_TERMS = 60
_MEASURES = {"log_loss": "log loss", "auc": "AUC", "rmse": "RMSE", "r2": "R2"}


def say(line: str) -> None:
    print(line, flush=True)


@contextmanager
def warnings_shown() -> Iterator[None]:
    """Ours, but not the skipped rows, which the job reports itself, nor PySpark's tracebacks."""
    names = ["streaming_glm.learning", "py4j.clientserver", "py4j.java_gateway", "root"]
    for name in names:
        logging.getLogger(name).addFilter(_never)
    try:
        with console.reporting(Namespace(quiet=True)):
            yield
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(_never)


def _never(record: logging.LogRecord) -> bool:
    return False


def opening(state: State) -> str:
    settings = state.settings
    penalty = {0: "ridge", 1: "lasso"}.get(settings.l1_ratio, "elastic net")  # type: ignore[call-overload]
    parts = [f"{settings.family.name} family", penalty if settings.alpha != 0 else "no penalty"]
    parts.append(f"alpha = {settings.alpha}")
    if 0 < settings.l1_ratio < 1:
        parts.append(f"l1_ratio = {settings.l1_ratio}")
    resumed = f" Going on from {state.n_rows:,} rows." if state.n_rows else ""
    return f"Predicting {settings.label}: {', '.join(parts)}.{resumed}"


def batch_line(record: dict[str, Any]) -> str:
    names = ("log_loss", "auc") if "log_loss" in record else ("rmse", "r2")
    scores = [f"{_MEASURES[n]} {record[n]:<#7.4g}" for n in names if record.get(n) is not None]
    cells = [
        f"batch {record['batch']:>3}",
        f"{record['rows']:>9,} rows",
        f"{record['skipped']:>5,} skipped",
        f"error before learning: {' '.join(scores) or 'no model yet':<23}",
        f"{(record['rows'] + record['skipped']) / record['seconds']:>10,.0f} rows/s",
    ]
    return " | ".join(cells)


def causes_of_skips(record: dict[str, Any]) -> list[str]:
    return [f"Skipping rows with {cause}." for cause in record["skipped_by"]]


def closing(state: State) -> str:
    skipped = [f"  {n:,} with {column}: {why}" for (column, why), n in state.skipped.items()]
    lines = [f"\nLearned {state.n_rows:,} rows; skipped {state.n_skipped:,}.", *skipped]
    if not state.trained:
        return "\n".join([*lines, "There is no model yet."])
    if state.alpha != state.settings.alpha:
        lines.append(f"The best alpha so far is {state.alpha:.4g}.")
    names = ["intercept", *state.term_names[:MOST_TERMS]]
    rows = [np.atleast_1d(values) for values in (state.intercept, *state.coef[:MOST_TERMS])]
    headings = (state.learned()[0].classes if len(rows[0]) > 1 else None) or ["coefficient"]
    table = [["term", *(f" {heading}" for heading in headings)]]
    table += [[name, *(f"{v: .12g}" for v in row)] for name, row in zip(names, rows, strict=True)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)]
    if (hidden := len(state.coef) - MOST_TERMS) > 0:
        lines.append(f"... and {hidden:,} more, which `streaming-glm summary` lists.")
    return "\n".join(lines)
