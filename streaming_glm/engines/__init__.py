"""An engine knows where a batch's rows live, and does one thing: it reduces them to a summary."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import pyarrow as pa

    from streaming_glm.reduction.summary import Summary
    from streaming_glm.reduction.task import Task


class Rows(Protocol):
    @property
    def bad_rows(self) -> str:
        """What on_bad_rows="auto" means for these rows: "skip" or "raise"."""

    def schema(self) -> pa.Schema | None:
        """The columns' names and types; None for an unnamed array."""

    def reduce(self, task: Task) -> Summary:
        """Runs the task on every share of the rows, and merges the results in order."""
