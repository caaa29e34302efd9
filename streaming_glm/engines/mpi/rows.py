"""Every rank's rows, as the solver on rank 0 sees them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from streaming_glm.engines.files import FileRows
from streaming_glm.engines.mpi.team import Team
from streaming_glm.files import File
from streaming_glm.reduction.summary import Summary
from streaming_glm.reduction.task import Task
from streaming_glm.settings import Settings


class SharedRows:
    def __init__(
        self, team: Team, schema: pa.Schema | None, bad_rows: str, of_labels: bool = False
    ) -> None:
        self._team, self._schema, self.bad_rows, self._of_labels = team, schema, bad_rows, of_labels

    def schema(self) -> pa.Schema | None:
        return self._schema

    def reduce(self, task: Task) -> Summary:
        return self._team.order(Team.reduce, (task, self._of_labels))

    def labels_as_frame(self, settings: Settings) -> SharedRows:
        schema = self._team.order(Team.take_labels, settings)
        return SharedRows(self._team, schema, self.bad_rows, of_labels=True)

    def entries(self) -> dict[str, list[Any]]:
        return self._team.order(Team.entries)


class NoRows:
    """The share of a rank that has none, whose empty array says nothing of the columns' types."""

    def schema(self) -> None:
        return None

    def reduce(self, task: Task) -> Summary:
        return Summary()

    def labels_as_frame(self, settings: Settings) -> NoRows:
        return self


def shared_files(team: Team, found: Sequence[File], schema: pa.Schema) -> SharedRows:
    team.share_out(found, schema)
    return SharedRows(team, schema, FileRows.bad_rows)
