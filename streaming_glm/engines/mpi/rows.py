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
    def __init__(self, team: Team, schema: pa.Schema | None, bad_rows: str, view: str = "") -> None:
        self._team, self._schema, self.bad_rows, self._view = team, schema, bad_rows, view

    def schema(self) -> pa.Schema | None:
        return self._schema

    def reduce(self, task: Task) -> Summary:
        return self._team.order(Team.reduce, (task, self._view))

    def labels_as_frame(self, settings: Settings) -> SharedRows:
        return self._seen_as("labels_as_frame", settings)

    def sample(self, stride: int) -> SharedRows:
        return self._seen_as("sample", stride)

    def entries(self) -> dict[str, list[Any]]:
        return self._team.order(Team.entries)

    def _seen_as(self, view: str, argument: Any) -> SharedRows:
        schema = self._team.order(Team.view, (view, argument))
        return SharedRows(self._team, schema, self.bad_rows, view)


class NoRows:
    """The share of a rank that has none, whose empty array says nothing of the columns' types."""

    def schema(self) -> None:
        return None

    def reduce(self, task: Task) -> Summary:
        return Summary()

    def labels_as_frame(self, settings: Settings) -> NoRows:
        return self

    def sample(self, stride: int) -> NoRows:
        return self


def shared_files(team: Team, found: Sequence[File], schema: pa.Schema) -> SharedRows:
    team.share_out(found, schema)
    return SharedRows(team, schema, FileRows.bad_rows)
