"""What `summary()` returns, and how it prints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.lazy import lazy

if TYPE_CHECKING:
    import pandas as pd

PRINTED_TERMS = 200
MODES = {
    "full": "full curvature",
    "diagonal": "one curvature value a term (approximate)",
    "gradient": "gradient descent",
}


@dataclass(frozen=True, eq=False, repr=False)
class ModelSummary:
    family: str
    link: str
    mode: str
    alpha: float
    l1_ratio: float
    n_rows: int
    n_skipped: int
    terms: Sequence[str]
    values: dict[str, Array]  # the columns of `table`
    level: float
    test: str
    dispersion: float | None
    deviance: float
    null_deviance: float | None
    df_residual: int
    df_null: int
    aic: float | None
    exact: bool
    converged: bool
    redundant: list[str]
    separated: list[str]
    withheld_because: str | None

    @lazy
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.values, index=pd.Index(list(self.terms), name="term"))

    @property
    def heading(self) -> list[str]:
        penalty = f"alpha {self.alpha:g}, l1_ratio {self.l1_ratio:g}" if self.alpha else "none"
        return [
            f"Family: {self.family}, {self.link} link. Penalty: {penalty}.",
            f"Solver: {MODES[self.mode]}.",
            f"Rows: {self.n_rows:,} learned, {self.n_skipped:,} skipped.",
        ]

    @property
    def measures(self) -> list[str]:
        lines = []
        if self.dispersion is not None:
            lines.append(f"Dispersion: {self.dispersion:.6g}")
        for name, value, freedom in (
            ("Null", self.null_deviance, self.df_null),
            ("Residual", self.deviance, self.df_residual),
        ):
            if value is not None:
                degrees = "" if self.withheld_because else f" on {freedom:,} degrees of freedom"
                lines.append(f"{name} deviance: {value:.8g}{degrees}")
        return lines if self.aic is None else [*lines, f"AIC: {self.aic:.8g}"]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.withheld_because:
            notes.append(f"No standard errors, tests or AIC: {self.withheld_because}.")
        if not self.exact:
            notes.append(
                "These figures are estimates: each row was measured once, as it was learned."
            )
        if self.redundant:
            effect = "only the penalty decides them" if self.alpha else "each is set to 0"
            notes.append(f"Redundant terms ({effect}): {_listed(self.redundant)}.")
        if self.separated:
            notes.append(
                f"Separation, or too few rows: the data so far do not bound "
                f"{_listed(self.separated)}. More rows or a penalty would settle their values."
            )
        if not self.converged:
            notes.append("The solver did not converge.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for what is unknown."""
        plain = {k: v for k, v in vars(self).items() if k not in ("terms", "values", "table")}
        rows = zip(self.terms, *(column.tolist() for column in self.values.values()), strict=True)
        table = [dict(zip(["term", *self.values], map(_finite, row), strict=True)) for row in rows]
        return {**{k: _finite(v) for k, v in plain.items()}, "notes": self.notes, "table": table}

    def __repr__(self) -> str:
        blocks = (self.heading, self._table_lines(), self.measures, self.notes)
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)

    def cells(self, most: int = PRINTED_TERMS) -> tuple[list[str], list[list[str]]]:
        """The table as text: its titles, and a row for each of the `most` largest estimates."""
        titles = {"estimate": "Estimate"}
        if not self.withheld_because:
            titles |= {"std_error": "Std. Error", "statistic": f"{self.test} value"}
            titles |= {"p_value": f"Pr(>|{self.test}|)"}
            titles |= {
                "lower": f"{50 - 50 * self.level:g} %",
                "upper": f"{50 + 50 * self.level:g} %",
            }
        sizes = np.abs(self.values["estimate"])
        if len(sizes) and self.terms[0] == "intercept":
            sizes[0] = np.inf
        shown = np.arange(len(sizes)) if len(sizes) <= most else sizes.nonzero()[0]
        shown = np.sort(shown[np.argsort(-sizes[shown], kind="stable")[:most]])
        rows = [
            [printable(self.terms[at]), *(_cell(key, self.values[key][at]) for key in titles)]
            for at in shown.tolist()
        ]
        return ["", *titles.values()], rows

    def _table_lines(self) -> list[str]:
        titles, rows = self.cells()
        width = max((len(row[0]) for row in rows), default=0)
        lines = [
            name.ljust(width) + "".join(f"{cell:>14}" for cell in cells)
            for name, *cells in (titles, *rows)
        ]
        if len(rows) < len(self.terms):
            lines.append(f"(the {len(rows)} largest of {len(self.terms):,}; .table has them all)")
        return lines

    def _repr_html_(self) -> str:
        from streaming_glm.views import notebook

        return notebook.summary_html(self)


def printable(name: str) -> str:
    """Names come from data, and must not carry control characters to a terminal or a page."""
    return name if name.isprintable() else repr(name)


def _cell(column: str, value: float) -> str:
    if np.isnan(value):
        return "NA"
    if column == "p_value":
        return "<2e-16" if value < 2e-16 else f"{value:.3g}"
    return f"{value:.4g}" if column == "statistic" else f"{value:.6g}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
    return ", ".join(map(printable, names[:20])) + more


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value
