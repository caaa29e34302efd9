"""Rows in files, read again for each pass unless they are few enough to keep."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm import files
from streaming_glm.design.columns import name_of
from streaming_glm.engines.threads import reduce_in_threads
from streaming_glm.errors import DataError
from streaming_glm.files import File, Part, cells, ledger, libsvm
from streaming_glm.reduction.summary import Summary
from streaming_glm.reduction.task import Task
from streaming_glm.state import State

KEPT_BYTES = 160 << 20
SAMPLE_BYTES = 32 << 20

# Told the size of each batch as it goes by, and 0 when a pass begins.
Watcher = Callable[[int], None]


class FileRows:
    bad_rows = "skip"

    def __init__(
        self, parts: Sequence[Part], schema: pa.Schema, watcher: Watcher = lambda rows: None
    ) -> None:
        self.parts, self._schema, self.watcher = parts, schema, watcher
        self._kept: dict[int, list[pa.RecordBatch]] = {}
        self._room = KEPT_BYTES

    def schema(self) -> pa.Schema:
        return self._schema

    def reduce(self, task: Task) -> Summary:
        self.watcher(0)
        return reduce_in_threads(task, self._batches(keep=not task.is_only_pass))

    def sample(self, stride: int) -> KeptRows:
        """About one row in `stride`, for a start. Of a vast input, only its beginning's."""
        random, batches, room = np.random.default_rng(0), [], SAMPLE_BYTES
        self.watcher(0)
        for batch in self._batches(keep=True):
            starts = np.arange(0, len(batch), stride)
            rows = starts + random.integers(stride, size=len(starts))
            batches.append(batch.take(rows[rows < len(batch)]))
            if (room := room - batches[-1].nbytes) < 0:
                break
        return KeptRows(batches, self._schema)

    def entries(self) -> dict[str, list[Any]]:
        """The ledger's entries for the files that begin among these parts."""
        return ledger.entries([part.file for part in self.parts if part.start == 0])

    def _batches(self, keep: bool) -> Iterator[pa.RecordBatch]:
        for index in range(len(self.parts)):
            for batch in self._kept.get(index) or self._read(index, keep):
                yield batch
                self.watcher(len(batch))

    def _read(self, index: int, keep: bool) -> Iterator[pa.RecordBatch]:
        batches = []
        for batch in files.read(self.parts[index], self._schema):
            if keep and self._room > 0:
                self._room -= batch.get_total_buffer_size()
                batches.append(batch)
            if self._room <= 0:
                batches.clear()
            yield batch
        if batches:
            self._kept[index] = batches


class KeptRows:
    bad_rows = FileRows.bad_rows

    def __init__(self, batches: list[pa.RecordBatch], schema: pa.Schema) -> None:
        # Joined where their types allow it, since each batch costs a merge of summaries.
        runs = (list(run) for _, run in groupby(batches, lambda batch: batch.schema))
        tables = (pa.Table.from_batches(run).combine_chunks() for run in runs)
        self._batches = [batch for table in tables for batch in table.to_batches()]
        self._schema = schema

    def schema(self) -> pa.Schema:
        return self._schema

    def reduce(self, task: Task) -> Summary:
        return task(self._batches)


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
