"""Rows in files, read again for each pass unless they are few enough to keep."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from streaming_glm import files
from streaming_glm.design.arrow import Decoder
from streaming_glm.design.block import Block
from streaming_glm.design.columns import name_of
from streaming_glm.engines import threads
from streaming_glm.errors import DataError
from streaming_glm.files import File, Part, cells, ledger, libsvm
from streaming_glm.files.reading import rows_about
from streaming_glm.lazy import lazy
from streaming_glm.reduction.summary import Summary, in_all
from streaming_glm.reduction.task import Task
from streaming_glm.state import State

KEPT_BYTES = 80 << 20  # The allocator holds nearly twice this.
MOST_THREADS = 4  # Each holds a batch and its copies.
COMPILED_CELLS = 200_000_000  # Over all passes. Fewer would not repay loading the compiled loops.

# Told the size of each batch as it goes by, and 0 when a pass begins.
Watcher = Callable[[int], None]


class FileRows:
    bad_rows = "skip"

    def __init__(
        self, parts: Sequence[Part], schema: pa.Schema, watcher: Watcher = lambda rows: None
    ) -> None:
        self.parts, self._schema, self.watcher = parts, schema, watcher
        self._kept: dict[str | None, dict[Part, list[Block]]] = {}  # by the label in them

    def schema(self) -> pa.Schema:
        return self._schema

    @lazy
    def _rows(self) -> int:
        return rows_about(self.parts, self._schema)

    def reduce(self, task: Task) -> Summary:
        width, passes = task.width(len(self._schema)), 1 if task.is_only_pass else 3
        if self._rows * width * passes > COMPILED_CELLS or "streaming_glm.jit" in sys.modules:
            task = task.sized(self._rows, len(self._schema))
        count = min(threads.worth_using(self._rows, width), MOST_THREADS)
        lanes, label = [_Lane(task) for _ in range(count)], task.columns.label
        kept = self._kept.get(label, {})
        is_keeping = not task.is_only_pass and label not in self._kept
        keeping = _Keeping(self._fitting() if is_keeping else ())

        def summaries(results: Iterable[tuple[Part, Block, Summary]]) -> Iterator[Summary]:
            for part, block, summary in results:
                self.watcher(len(block))
                keeping.offer(part, block)
                yield summary
            if is_keeping:
                self._kept[label] = keeping.blocks

        self.watcher(0)
        stretches = (
            (part, rows)
            for part in self.parts
            for rows in kept.get(part) or files.read(part, self._schema)
        )
        with closing(threads.dealt(lanes, stretches, width <= threads.THIN)) as results:
            return in_all(summaries(results))

    def _fitting(self) -> Iterator[Part]:
        """The parts that are each likely to fit in the room for keeping."""
        stored, decoded = sum(part.size for part in self.parts), 8 * self._rows * len(self._schema)
        return (part for part in self.parts if part.size * decoded < KEPT_BYTES * stored)

    def entries(self) -> dict[str, list[Any]]:
        """The ledger's entries for the files that begin among these parts."""
        return ledger.entries([part.file for part in self.parts if part.start == 0])


class _Lane:
    """What one thread does with each batch that it is dealt."""

    def __init__(self, task: Task) -> None:
        self.decoded, self.reduced = Decoder(task.columns), task.reducer()

    def __call__(self, stretch: tuple[Part, pa.RecordBatch | Block]) -> tuple[Part, Block, Summary]:
        part, rows = stretch
        block = rows if isinstance(rows, Block) else self.decoded(rows)
        return part, block, self.reduced(block)


class _Keeping:
    """Gathers the blocks of these parts for later passes, as long as whole parts fit."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self.blocks: dict[Part, list[Block]] = {part: [] for part in parts}
        self.room = KEPT_BYTES

    def offer(self, part: Part, block: Block) -> None:
        if part in self.blocks:
            self.room -= block.nbytes
            self.blocks[part].append(block)
            if self.room < 0:
                del self.blocks[part]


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
