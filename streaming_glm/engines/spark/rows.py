"""The seam for Spark frames: a static frame, and the micro-batches of a stream."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streaming_glm.design.arrow import blocks_of
from streaming_glm.engines.spark import cluster, kept
from streaming_glm.engines.spark.packing import Packing, arrow_schema
from streaming_glm.engines.spark.tree import Batches, Tree

if TYPE_CHECKING:
    from streaming_glm.design.block import Block
    from streaming_glm.design.columns import Columns
    from streaming_glm.reduction.summary import Summary
    from streaming_glm.reduction.task import Task
    from streaming_glm.state import State

# Up to here, fetching a batch costs less than starting a Python task on it.
DRIVER_CELLS = 500_000
WIDE_FACTOR = 8  # A wide model would start three tasks, whose answers are larger than the rows.
# Caching the rows costs more than a pass over Parquet, and most fits have ended by then.
KEEPING_PASS = 5


class OnExecutors:
    """Reduces a packed frame where its partitions are."""

    def __init__(self, packed: Any, packing: Packing, tree: Tree) -> None:
        self.packed, self.packing, self.tree = packed, packing, tree
        self._kept: Any = None
        self._passes = 0

    def reduce(self, task: Task) -> Summary:
        self._passes += 1
        # Serverless compute, which is reached through Connect, has no cache.
        if self._passes == KEEPING_PASS and cluster.context_of(self.packed.sparkSession):
            self._kept = kept.keep(self.packed)
            weakref.finalize(self, _release, self._kept).atexit = False
        if self._kept is None:
            return self.tree.reduce(self.packed, partial(_on_packed, task, self.packing))
        return self.tree.reduce(self._kept, partial(_on_kept, task, self.packing))


class StaticRows:
    bad_rows = "skip"

    def __init__(self, frame: Any) -> None:
        cluster.equip(cluster.context_of(frame.sparkSession))
        self._frame, self._schema = frame, arrow_schema(frame)
        self._tree = Tree(depth=1)  # Guessing too low would cost a second pass over a large table.
        self._executors: OnExecutors | None = None

    def schema(self) -> pa.Schema:
        return self._schema

    def reduce(self, task: Task) -> Summary:
        packing = Packing.of(self._frame, task.columns)
        if self._executors is None or self._executors.packing != packing:
            self._executors = OnExecutors(packing.pack(self._frame), packing, self._tree)
        return self._executors.reduce(task)


class MicroBatches:
    """What one batch of a stream tells about how best to reduce the next."""

    def __init__(self) -> None:
        self.tree = Tree()
        self.last_rows: int | None = None

    def learn(self, state: State, packed: Any, packing: Packing, schema: pa.Schema) -> State:
        # Executors import this module, and need no solver.
        from streaming_glm import blas, learning
        from streaming_glm.engines import threads

        width = state.estimate.numbers_a_row if state.estimate else DRIVER_CELLS
        is_wide = state.estimate is not None and state.estimate.mode == "diagonal"
        most = int(DRIVER_CELLS * (WIDE_FACTOR if is_wide else 1) / (width + len(packing.names)))
        # With room to grow, so that a batch near the limit is not read twice time after time.
        looks_small = state.trained and self.last_rows is not None and 2 * self.last_rows < most
        executors = OnExecutors(packed, packing, self.tree)
        rows = MicroBatch(self, executors, schema, most if looks_small else None)
        # Once woken, BLAS's threads spin for longer than such a batch takes, on Spark's cores.
        is_thin = looks_small and not is_wide and state.learned()[1].terms.size <= threads.THIN
        with blas.on_one_thread(is_thin):
            return learning.update(state, rows)


@dataclass
class MicroBatch:
    stream: MicroBatches
    executors: OnExecutors
    arrow_schema: pa.Schema
    driver_rows: int | None  # Set if the batch is worth trying on the driver.
    fetched: list[pa.RecordBatch] | None = None
    decoded: dict[str | None, list[Block]] = field(default_factory=dict)
    bad_rows = "skip"

    def schema(self) -> pa.Schema:
        return self.arrow_schema

    def reduce(self, task: Task) -> Summary:
        if self.driver_rows is not None:
            self.fetched, self.driver_rows = _fetch(self.executors.packed, self.driver_rows), None
        if self.fetched is not None:
            summary = task.of_blocks(self._blocks(self.fetched, task.columns))
        else:
            summary = self.executors.reduce(task)
        self.stream.last_rows = summary.tally.seen
        return summary

    def _blocks(self, batches: list[pa.RecordBatch], columns: Columns) -> Iterator[Block]:
        if columns.reading not in self.decoded:
            named = self.executors.packing.named(batches, columns)
            self.decoded[columns.reading] = list(blocks_of(named, columns))
        yield from self.decoded[columns.reading]


def _on_packed(task: Task, packing: Packing, batches: Batches) -> Summary:
    return task(packing.named(batches, task.columns))


def _on_kept(task: Task, packing: Packing, pieces: Batches) -> Summary:
    return _on_packed(task, packing, kept.restored(pieces))


def _release(frame: Any) -> None:
    with suppress(Exception):  # The session may have been stopped.
        frame.unpersist()


def _fetch(frame: Any, most: int) -> list[pa.RecordBatch] | None:
    """The whole batch, or None if it has more rows than `most`."""
    if hasattr(type(frame), "_collect_as_arrow"):  # toArrow adds a cast, and is new in Spark 4.
        batches = frame.limit(most + 1)._collect_as_arrow()
    elif hasattr(type(frame), "toArrow"):
        batches = frame.limit(most + 1).toArrow().to_batches()
    else:
        return None
    return batches if sum(map(len, batches)) <= most else None
