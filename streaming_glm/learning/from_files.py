"""Learns files into a model, which records them so that none is ever learned twice."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any, Protocol

import pyarrow as pa

from streaming_glm import learning, storage
from streaming_glm.engines import Rows
from streaming_glm.errors import StorageError
from streaming_glm.files import File, ledger
from streaming_glm.files.wanted import as_learned, required, schema_for, to_remember
from streaming_glm.settings import Settings
from streaming_glm.state import State
from streaming_glm.storage import places
from streaming_glm.storage.format import encode

log = logging.getLogger(__name__)

SAVE_EVERY_SECONDS = 1.0


class RecordedRows(Rows, Protocol):
    def entries(self) -> dict[str, list[Any]]: ...


# Gives the rows of some files: in this process, or shared between MPI ranks.
Engine = Callable[[Sequence[File], pa.Schema], RecordedRows]


def fit(settings: Settings, found: Sequence[File], engine: Engine, location: str) -> State:
    """Fits and stores a model. Run again after an interruption, it goes on from its last pass."""
    ledger.refuse_twins(found)
    schema = required(schema_for(State(settings), found), found)
    rows, draft = engine(found, schema), _Draft(location, settings, found)
    state = learning.fit(settings, rows, draft.load(), draft.save)
    state = _recording(state, rows, to_remember(State(settings), found, schema))
    storage.save(state, location)
    draft.remove()
    return state


def update(state: State, found: Sequence[File], engine: Engine) -> tuple[State, list[File]]:
    """Learns those files that are new to the model, and returns them too."""
    new = ledger.unlearned(state.provenance, found)
    provenance = ledger.with_copies(state.provenance, found, new)
    return _with_new(replace(state, provenance=provenance), new, engine), new


def _with_new(state: State, new: Sequence[File], engine: Engine) -> State:
    """One batch, or one a file if rows age with the rows that follow them."""
    ledger.refuse_twins(new)
    new = as_learned(state, new)
    batches = [[file] for file in new] if isinstance(state.settings.half_life, float) else [new]
    for batch in batches:
        if batch and (schema := schema_for(state, batch)) is not None:
            rows = engine(batch, schema)
            after = learning.update(state, rows)
            if after.n_batches > state.n_batches:  # a header alone may yet be given rows
                state = _recording(after, rows, to_remember(state, batch, schema))
    return state


def _recording(state: State, rows: RecordedRows, remembered: dict[str, Any]) -> State:
    provenance = ledger.recorded(state.provenance, rows.entries())
    return replace(state, provenance=provenance | remembered)


class _Draft:
    """An unfinished fit, stored beside the place of its model."""

    def __init__(self, location: str, settings: Settings, found: Sequence[File]) -> None:
        path, options = places.without_options(location)
        self.location = f"{path}.unfinished{options}"
        self.job = hashlib.sha256(encode(State(settings)) + repr(found).encode()).hexdigest()
        self.due = monotonic() + SAVE_EVERY_SECONDS

    def load(self) -> State | None:
        try:
            state = storage.load(self.location)
        except StorageError:
            return None
        if state.provenance.get("unfinished") != self.job:
            log.warning("Starting afresh: the interrupted fit had other files or options.")
            return None
        log.info("Resuming the interrupted fit in %s.", places.shown(self.location))
        return state

    def save(self, state: State) -> None:
        if (started := monotonic()) >= self.due:
            storage.save(replace(state, provenance={"unfinished": self.job}), self.location)
            # A wide model is slow to store, and must not spend its time on that.
            self.due = monotonic() + max(SAVE_EVERY_SECONDS, 20 * (monotonic() - started))

    def remove(self) -> None:
        filesystem, path = places.resolve(self.location)
        with suppress(OSError):
            filesystem.delete_file(path)
