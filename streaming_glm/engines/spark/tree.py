"""Reduces every partition of a frame and merges the summaries, in a tree if they are many."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa

from streaming_glm.reduction.summary import Summary

Batches = Iterable[pa.RecordBatch]

DRIVER_BYTES = 64 << 20
FAN_IN = 32
_SCHEMA = "place long, size long, summary binary"


class Tree:
    """Merges in as few levels as keep the driver's share within DRIVER_BYTES.

    Spark Connect cannot tell how many partitions a frame has, and nobody knows a summary's size
    before the rows are read. So the depth is the one that the last reduction turned out to need.
    If that is too little, the tasks send only their sizes, and the reduction runs again.
    """

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self._partitions = 4 * FAN_IN

    def reduce(self, frame: Any, task: Callable[[Batches], Summary]) -> Summary:
        while True:
            depth = self.depth
            level = frame.mapInArrow(partial(_reduce_partition, task, depth == 0), _SCHEMA)
            for height in range(1, depth + 1):
                group = level["place"].bitwiseAND(-FAN_IN)
                level = level.repartition(-(-self._partitions // FAN_IN**height), group)
                merge = partial(_merge_neighbours, height == depth)
                level = level.sortWithinPartitions("place").mapInArrow(merge, _SCHEMA)
            rows = sorted(level.collect(), key=itemgetter(0))
            if rows:
                self._adapt((rows[-1][0] + 1) * FAN_IN**depth, max(row[1] for row in rows))
            if all(row[2] is not None for row in rows):
                return merged(row[2] for row in rows)

    def _adapt(self, partitions: int, size: int) -> None:
        self._partitions, self.depth = partitions, 0
        while _overflows(-(-partitions // FAN_IN**self.depth), size):
            self.depth += 1


def merged(pickled: Iterable[bytes]) -> Summary:
    return reduce(Summary.merge, map(pickle.loads, pickled), Summary())


def _overflows(count: int, size: int) -> bool:
    return count > 1 and count * size > DRIVER_BYTES


def _reduce_partition(
    task: Callable[[Batches], Summary], to_driver: bool, batches: Batches
) -> Iterator[pa.RecordBatch]:
    from pyspark import TaskContext

    batches = iter(batches)
    if (first := next(batches, None)) is not None:
        summary = task(chain([first], batches))
        for _ in batches:  # A task stops at a failure, and Spark cannot reuse an unread worker.
            pass
        yield _row(TaskContext.get().partitionId(), summary, to_driver)  # type: ignore[union-attr]


def _merge_neighbours(to_driver: bool, batches: Batches) -> Iterator[pa.RecordBatch]:
    rows = (
        (place.as_py() // FAN_IN, summary.as_buffer())
        for batch in batches
        for place, summary in zip(batch.column(0), batch.column(2), strict=True)
    )
    for place, group in groupby(rows, itemgetter(0)):
        yield _row(place, merged(map(itemgetter(1), group)), to_driver)


def _row(place: int, summary: Summary, to_driver: bool) -> pa.RecordBatch:
    data = pickle.dumps(summary, pickle.HIGHEST_PROTOCOL)
    sent = None if to_driver and _overflows(place + 1, len(data)) else data
    arrays = [pa.array([place]), pa.array([len(data)]), pa.array([sent], pa.binary())]
    return pa.record_batch(arrays, ["place", "size", "summary"])
