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
from streaming_glm.engines import threads
from streaming_glm.files import File, Part, ledger
from streaming_glm.files.reading import rows_about
from streaming_glm.lazy import lazy
from streaming_glm.reduction.summary import Summary, in_all
from streaming_glm.reduction.task import Task

KEPT_BYTES = 80 << 20  # The allocator holds nearly twice this.
MOST_LANES = 4  # Each holds a batch and its copies.
CELLS_TO_LOAD_LOOPS = 200_000_000  # Over all passes. Fewer would not repay the half second.

# Told the size of each batch as it goes by, and 0 when a pass begins.
Watcher = Callable[[int], None]


class FileRows:
    bad_rows = "skip"

    def __init__(
        self, parts: Sequence[Part], schema: pa.Schema, watcher: Watcher = lambda rows: None
    ) -> None:
        self.parts, self._schema, self.watcher = parts, schema, watcher
        self._kept: dict[str | None, dict[Part, list[Block]]] = {}

    def schema(self) -> pa.Schema:
        return self._schema

    @lazy
    def _rows(self) -> int:
        return rows_about(self.parts, self._schema)

    def reduce(self, task: Task) -> Summary:
        width, passes = task.width(len(self._schema)), 1 if task.is_only_pass else 3
        if self._rows * width * passes > CELLS_TO_LOAD_LOOPS or "streaming_glm.jit" in sys.modules:
            task = task.sized(self._rows, len(self._schema))
        count = min(threads.worth_using(self._rows, width), MOST_LANES)
        lanes, reading = [_Lane(task) for _ in range(count)], task.columns.reading
        kept = self._kept.get(reading, {})
        is_keeping = not task.is_only_pass and reading not in self._kept
        keeping = _Keeping(self._fitting() if is_keeping else ())

        def summaries(results: Iterable[tuple[Part, Block, Summary]]) -> Iterator[Summary]:
            for part, block, summary in results:
                self.watcher(len(block))
                keeping.offer(part, block)
                yield summary
            if is_keeping:
                self._kept[reading] = keeping.blocks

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
