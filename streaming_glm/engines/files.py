"""Rows in files, read again for each pass unless they are few enough to keep."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from threading import Event
from typing import Any

import pyarrow as pa

from streaming_glm import files
from streaming_glm.design.columns import name_of
from streaming_glm.engines import threads
from streaming_glm.errors import DataError
from streaming_glm.files import File, Part, cells, divide, ledger, libsvm
from streaming_glm.files.reading import rows_about
from streaming_glm.reduction.summary import Summary
from streaming_glm.reduction.task import Task
from streaming_glm.state import State

KEPT_BYTES = 80 << 20  # The allocator holds nearly twice this.
MOST_THREADS = 4  # Each holds a batch and its copies.
WIDE = 256  # From this many terms, BLAS makes good use of its own threads.
COMPILED_CELLS = 200_000_000  # Over all passes. Fewer would not repay loading the compiled loops.

# Told the size of each batch as it goes by, and 0 when a pass begins.
Watcher = Callable[[int], None]


class FileRows:
    bad_rows = "skip"

    def __init__(
        self, parts: Sequence[Part], schema: pa.Schema, watcher: Watcher = lambda rows: None
    ) -> None:
        self.parts, self._schema, self.watcher = parts, schema, watcher

    def schema(self) -> pa.Schema:
        return self._schema

    @cached_property
    def _rows(self) -> int:
        return rows_about(self.parts, self._schema)

    @cached_property
    def _shares(self) -> list[_Share]:
        count = 1
        if all(part.file.format == "parquet" for part in self.parts):  # pyarrow threads text.
            count = min(threads.worth_using(self._rows, len(self._schema)), MOST_THREADS)
        return [_Share(own, self._schema, KEPT_BYTES // count) for own in divide(self.parts, count)]

    def reduce(self, task: Task) -> Summary:
        width, passes = task.width(len(self._schema)), 1 if task.is_only_pass else 3
        if self._rows * width * passes > COMPILED_CELLS or "streaming_glm.jit" in sys.modules:
            task = task.sized(self._rows, len(self._schema))
        stopped = Event()

        def batches(share: _Share) -> Iterator[pa.RecordBatch]:
            for batch in share.batches(keep=not task.is_only_pass):
                if stopped.is_set():
                    return
                yield batch
                if share is self._shares[0]:  # The caller's own thread.
                    self.watcher(len(batch) * len(self._shares))

        def reduced(share: _Share) -> Summary:
            summary = task(batches(share))
            if summary.failure:
                stopped.set()
            return summary

        self.watcher(0)
        try:
            return reduce(Summary.merge, threads.mapped(reduced, self._shares, width < WIDE))
        finally:
            stopped.set()

    def entries(self) -> dict[str, list[Any]]:
        """The ledger's entries for the files that begin among these parts."""
        return ledger.entries([part.file for part in self.parts if part.start == 0])


class _Share:
    """One thread's parts. Those that fit whole in its room are kept for the next pass."""

    def __init__(self, parts: list[Part], schema: pa.Schema, room: int) -> None:
        self.parts, self.schema, self.room = parts, schema, room
        self.kept: dict[Part, list[pa.RecordBatch]] = {}

    def batches(self, keep: bool) -> Iterator[pa.RecordBatch]:
        for part in self.parts:
            yield from self.kept.get(part) or self._read(part, keep)

    def _read(self, part: Part, keep: bool) -> Iterator[pa.RecordBatch]:
        batches = []
        for batch in files.read(part, self.schema):
            if keep and self.room > 0:
                self.room -= batch.get_total_buffer_size()
                batches.append(batch)
            if self.room <= 0:
                batches.clear()
            yield batch
        if batches:
            self.kept[part] = batches


def in_this_process(watcher: Watcher) -> Callable[[Sequence[File], pa.Schema], FileRows]:
    return lambda found, schema: FileRows(list(map(Part, found)), schema, watcher)


def schema_for(state: State, found: Sequence[File], scoring: bool = False) -> pa.Schema | None:
    """The columns to read for this model. None if no file has rows to show them."""
    settings, columns = state.settings, state.columns
    roles = [settings.offset]
    if not scoring:
        roles += [settings.label, settings.weight, settings.time]
    role_names = list(dict.fromkeys(role for role in roles if role is not None))
    first_index = state.provenance.get(libsvm.PROVENANCE_KEY)

    if columns is None or columns.is_unnamed:
        choices = settings.features or ()
        names = list(dict.fromkeys([*map(name_of, choices), *role_names]))
        declared = [choice.name for choice in choices if not isinstance(choice, str)]
        if settings.classes is not None and not scoring and found[0].format != "parquet":
            declared.append(settings.label)
        schema = files.schema(found, names, settings.features is None, declared)
        if schema is None or columns is None or found[0].format != "libsvm":
            return schema
        kinds, widths = {"features": libsvm.VECTOR}, {"features": columns.width}
    else:
        # A model that has learned a column knows its kind better than any one file does.
        types = {"number": cells.NUMBER, "vector": libsvm.VECTOR}
        kinds = {f.name: types.get(f.kind, cells.CATEGORY) for f in columns.features}
        widths = {f.name: f.width or 0 for f in columns.features}
    kinds = dict.fromkeys(role_names, cells.NUMBER) | kinds
    if columns.classes is not None and not scoring:
        kinds[settings.label] = cells.CATEGORY
    return pa.schema(
        libsvm.survey(name, found, widths[name], first_index)
        if kind == libsvm.VECTOR
        else pa.field(name, kind)
        for name, kind in kinds.items()
    )


def required(schema: pa.Schema | None, found: Sequence[File]) -> pa.Schema:
    if schema is None:
        where = found[0].location if len(found) == 1 else f"any of the {len(found)} files"
        raise DataError(f"There are no rows in {where}.")
    return schema
