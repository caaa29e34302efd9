"""`train_on` for Structured Streaming, on classic Spark and through Spark Connect."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from threading import Thread
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streaming_glm.design.roles import columns_for
from streaming_glm.engines.spark import cluster, following
from streaming_glm.engines.spark.file_source import FileSourceWatch
from streaming_glm.engines.spark.lock import alone_on
from streaming_glm.engines.spark.packing import Packing, arrow_schema
from streaming_glm.engines.spark.place import place_of
from streaming_glm.engines.spark.progress import Progress, Report
from streaming_glm.engines.spark.rows import MicroBatches
from streaming_glm.state import State

if TYPE_CHECKING:
    from streaming_glm.engines.spark import Location
    from streaming_glm.model import StreamingModel


def train_on(
    model: StreamingModel,
    stream: Any,
    checkpoint: Location,
    trigger: dict[str, Any] | None,
    report: Report | None,
) -> Any:
    place = place_of(checkpoint, cluster.context_of(stream.sparkSession))
    progress = Progress(place, model.current_state())
    packed, learner = prepare(stream, progress, report)
    # Spark would stop an earlier run of the same query anyway. It must let go of the lock first.
    for earlier in stream.sparkSession.streams.active:
        if earlier.id == progress.journal.query_id():
            earlier.stop()
    with ExitStack() as lock:
        lock.enter_context(alone_on(place))
        query = start(packed, learner, progress, trigger)
        Thread(target=_hold_until_ended, args=(lock.pop_all(), query), daemon=True).start()
    model.follow(_Feed(query, progress))
    following.announce(model, place)
    return query


def prepare(stream: Any, progress: Progress, report: Report | None) -> tuple[Any, Learner]:
    """The stream, narrowed to what the model reads, and the function that learns its batches.

    Spark does not prune or fuse across `foreachBatch`, so the columns are packed before it.
    """
    schema = arrow_schema(stream)
    columns = columns_for(progress.start.settings, progress.start.columns, schema)
    packing = Packing.of(stream, columns)
    watch = FileSourceWatch.of(stream, columns.needed)
    return packing.pack(stream), Learner(progress, schema, packing, watch, report)


def start(
    stream: Any, learn: Callable[[Any, int], None], progress: Progress, trigger: dict | None
) -> Any:
    cluster.equip(cluster.context_of(stream.sparkSession))
    progress.begin()
    writer = stream.writeStream.foreachBatch(learn)
    writer = writer.option("checkpointLocation", f"{progress.place.for_spark}/spark")
    query = (writer.trigger(**trigger) if trigger else writer).start()
    if progress.journal.query_id() != query.id:
        query.stop()
        raise progress.out_of_sight()
    return query


def _hold_until_ended(lock: ExitStack, query: Any) -> None:
    with lock, suppress(Exception):  # A failure is for the query's owner to see.
        query.awaitTermination()


@dataclass
class Learner:
    """Under Spark Connect a copy of this runs on the server, so it holds no frame or model."""

    progress: Progress
    schema: pa.Schema
    packing: Packing
    watch: FileSourceWatch
    report: Report | None
    batches: MicroBatches = field(default_factory=MicroBatches)

    def __call__(self, frame: Any, batch: int) -> None:
        def learn(state: State) -> State:
            files = self.progress.journal.files(batch)
            self.watch.refuse_learned(state, files)
            learned = self.batches.learn(state, frame, self.packing, self.schema)
            self.watch.refuse_incomplete(state, learned, files)
            return self.watch.noting(learned, files)

        if not self.progress.advance(batch, learn, self.report):
            frame.count()  # A stateful operator upstream stores its state only if it is read.


@dataclass
class _Feed:
    query: Any
    progress: Progress

    @property
    def active(self) -> bool:
        try:
            return self.query.isActive
        except Exception:  # The session has been stopped, which each kind reports in its own way.
            return False

    def latest(self) -> State:
        return self.progress.state
