"""The seam for a batch of files that tasks read for themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streaming_glm import files
from streaming_glm.engines.files import FileRows
from streaming_glm.engines.spark import cluster
from streaming_glm.engines.spark.tree import Batches, Tree
from streaming_glm.files import File, Part, ledger

if TYPE_CHECKING:
    from streaming_glm.reduction.summary import Summary
    from streaming_glm.reduction.task import Task

# A task is not worth starting for less. The driver reads that much itself, block by block.
SHARE_BYTES = 16 << 20


def spread_over(
    session: Any, tree: Tree, found: Sequence[File], schema: pa.Schema
) -> FileRows | SharedFiles:
    context = session.sparkContext
    count = min(sum(file.size for file in found) // SHARE_BYTES, context.defaultParallelism)
    # On one machine, Arrow's own threads share out a single file better than tasks do.
    if count <= 1 or (len(found) == 1 and cluster.is_local(context)):
        return FileRows(list(map(Part, found)), schema)
    return SharedFiles(session, tree, found, schema, count)


@dataclass
class SharedFiles:
    session: Any
    tree: Tree
    found: Sequence[File]
    wanted: pa.Schema
    count: int
    bad_rows = "skip"

    def schema(self) -> pa.Schema:
        return self.wanted

    def reduce(self, task: Task) -> Summary:
        shares = files.divide(self.found, self.count)
        numbers = self.session.range(self.count, numPartitions=self.count)
        return self.tree.reduce(numbers, partial(_read_share, task, self.wanted, shares))

    def entries(self) -> dict[str, list[Any]]:
        return ledger.entries(self.found)


def _read_share(task: Task, wanted: pa.Schema, shares: list[list[Part]], ids: Batches) -> Summary:
    parts = [part for batch in ids for at in batch.column(0).to_pylist() for part in shares[at]]
    return task(batch for part in parts for batch in files.read(part, wanted))
