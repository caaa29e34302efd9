"""Learns from rows that are spread over MPI ranks. Every rank calls, and gets the same model.

Rank 0's model supplies the parameters and the past. An error on any rank is raised on all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from streaming_glm import learning
from streaming_glm.engines import Rows, memory
from streaming_glm.engines.mpi.rows import NoRows, SharedRows
from streaming_glm.engines.mpi.team import team_of
from streaming_glm.errors import DataError, SettingsError
from streaming_glm.state import State
from streaming_glm.storage.format import encode

if TYPE_CHECKING:
    from streaming_glm.model import StreamingModel

Model = TypeVar("Model", bound="StreamingModel")


def fit(
    model: Model,
    X_local: Any,
    y_local: Any = None,
    comm: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
) -> Model:
    """Starts afresh and passes over all ranks' rows until converged. X_local may be None."""

    def learn(rows: Rows) -> State:
        return learning.fit(model.settings(), rows)

    return _on_all_ranks(model, learn, comm, X_local, y_local, sample_weight, offset)


def partial_fit(
    model: Model,
    X_local: Any,
    y_local: Any = None,
    comm: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
) -> Model:
    """Learns all ranks' rows as one batch."""

    def learn(rows: Rows) -> State:
        return learning.update(model.current_state(), rows)

    return _on_all_ranks(model, learn, comm, X_local, y_local, sample_weight, offset)


def _on_all_ranks(model: Model, learn: Callable[[Rows], State], comm: Any, *data: Any) -> Model:
    with team_of(comm) as team:

        def prepare() -> tuple[bytes, list[Any]]:
            """This rank's settings, and its schema if it has rows."""
            model.require_idle("an MPI fit")
            settings = model.settings()
            has_rows = data[0] is not None and (np.shape(data[0]) or [1])[0] > 0
            team.rows = memory.rows_of(settings, *data) if has_rows else NoRows()
            return encode(State(settings)), [team.rows.schema()] if has_rows else []

        prepared = team.comm.gather(team.agreed(prepare))

        def program() -> State:
            for rank, (settings, _) in enumerate(prepared):
                if settings != prepared[0][0]:
                    raise SettingsError(
                        f"The model on rank {rank} has other parameters than that on rank 0. "
                        "Build the same model on every rank."
                    )
            schema = _common([schema for _, schemas in prepared for schema in schemas])
            if not any(schemas for _, schemas in prepared):
                return learn(memory.rows_of(model.settings(), [], []))
            return learn(SharedRows(team, schema, memory.MemoryRows.bad_rows))

        model.set_state(team.run(program))
    return model


def _common(schemas: list[Any]) -> Any:
    """Ranks that disagree on their columns would each have some left out in silence."""
    layouts = {None if schema is None else frozenset(schema.names) for schema in schemas}
    if len(layouts) > 1:
        raise DataError(
            "The ranks' rows differ in their columns, weights or offsets. "
            "Give every rank arrays, or every rank frames with the same columns."
        )
    return schemas[0] if schemas else None
