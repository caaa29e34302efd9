"""`train_on` and `predict_on` for DStreams, where a batch's time stands in for its number."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import pyarrow as pa

from streaming_glm import learning
from streaming_glm.engines.spark import cluster, following, records
from streaming_glm.engines.spark.lineage import noting, record_of, starting_state
from streaming_glm.engines.spark.place import place_of
from streaming_glm.engines.spark.progress import Report
from streaming_glm.engines.spark.scoring import Outputs, lightened
from streaming_glm.errors import CheckpointError, StreamingGLMError
from streaming_glm.state import State
from streaming_glm.storage.checkpoint import Version, Versions

if TYPE_CHECKING:
    from streaming_glm.engines.spark import Location
    from streaming_glm.model import StreamingModel


def train_on(
    model: StreamingModel, stream: Any, checkpoint: Location | None, report: Report | None
) -> None:
    context = stream.context()
    cluster.equip(context.sparkContext)
    place = None if checkpoint is None else place_of(checkpoint, context.sparkContext)
    live = _live_of(model)
    live.begin(model.current_state(), Versions(place.for_python) if place else None)
    run = uuid.uuid4().hex
    stream.foreachRDD(lambda time, rdd: live.learn(run, time, rdd, report))
    model.follow(_Feed(context, live))
    if place:
        following.announce(model, place)


def predict_on(
    model: StreamingModel, stream: Any, checkpoint: Location | None, with_versions: bool
) -> Any:
    context = stream.context().sparkContext
    cluster.equip(context)
    live = _live_of(model)
    stored = None if checkpoint is None else Versions(place_of(checkpoint, context).for_python)

    def score(rdd: Any) -> Any:
        cluster.equip(rdd.context)
        number, state = (stored and stored.newest()) or live.newest()
        return rdd.mapPartitions(partial(_scored, lightened(state), number, with_versions))

    return stream.transform(score)


class Live:
    """The model that a context's callbacks share.

    Spark pickles each callback into its own checkpoint, and recovers each as a separate copy.
    Here the copies find each other again by key, and bring the state of that moment with them.
    """

    def __init__(self, key: str, version: Version, location: str | None = None) -> None:
        self.key, self.version = key, version
        self.model: StreamingModel | None = None
        self._versions = None if location is None else Versions(location)
        self._failure: Exception | None = None
        _by_key[key] = self

    def __reduce__(self) -> tuple[Any, ...]:
        location = self._versions and self._versions.folder.location
        return _recovered, (self.key, self.version, location)

    def newest(self) -> Version:
        if self.model is None:
            return self.version
        return Version(self.version.number, self.model.current_state())

    def begin(self, own: State, versions: Versions | None) -> None:
        stored = versions.newest() if versions else None
        folder = versions.folder if versions else None
        if record_of(stored and stored.state).get("batch") is not None:
            raise CheckpointError(f"{folder} is a streaming query's checkpoint. Use another.")
        if versions and versions.damaged:
            raise CheckpointError(
                f"{folder}/{versions.damaged[0]} cannot be read, so its batch would be lost. "
                "Restore it, or delete it to go on without that batch."
            )
        state = starting_state(own, stored and stored.state, folder)
        self._versions, self._failure = versions, None
        self.version = Version(stored.number if stored else 0, state)
        if versions and state.trained:
            self.version = versions.add(state)

    def catch_up(self) -> None:
        """The stored model is usually ahead of Spark's copy, unless it was lost or damaged."""
        stored = self._versions.newest() if self._versions else None
        if stored and stored.state.n_batches >= self.version.state.n_batches:
            self.version = stored
        elif self._versions and self.version.state.trained:
            self.version = self._versions.add(self.version.state)

    def learn(self, run: str, time: datetime, rdd: Any, report: Report | None) -> None:
        # Spark goes on to the next batch after a failure, which would leave a gap in the model.
        if self._failure:
            raise StreamingGLMError(f"An earlier batch was not learned: {self._failure}")
        try:
            is_new = self._learn(run, round(time.timestamp() * 1000), rdd)
        except Exception as error:
            self._failure = error
            raise
        if report and is_new:
            report(self.version.state)

    def _learn(self, run: str, time: int, rdd: Any) -> bool:
        number, before = self.version
        record = record_of(before)
        if (record["query"] == run and time <= record["time"]) or not rdd.getNumPartitions():
            return False
        cluster.equip(rdd.context)
        if (after := learning.update(before, records.RecordRows(rdd, before))) is before:
            return False
        after = noting(after, query=run, time=time)
        if self._versions is None:
            self.version = Version(number + 1, after)
        elif (stored := self._versions.newest()) and stored.number > number:
            raise CheckpointError(f"Another job is writing to {self._versions.folder}. Stop one.")
        else:
            self.version = self._versions.add(after)
        return True


_by_key: WeakValueDictionary[str, Live] = WeakValueDictionary()
_keys: WeakKeyDictionary[StreamingModel, str] = WeakKeyDictionary()


def _live_of(model: StreamingModel) -> Live:
    key = _keys.setdefault(model, uuid.uuid4().hex)
    live = _by_key.get(key) or Live(key, Version(0, model.current_state()))
    live.model = model
    return live


def _recovered(key: str, version: Version, location: str | None) -> Live:
    if (live := _by_key.get(key)) is None:
        live = Live(key, version, location)
        live.catch_up()
    live._failure = None
    return live


@dataclass
class _Feed:
    context: Any
    live: Live

    @property
    def active(self) -> bool:
        # Not getState, which deadlocks if a callback reads the model while the context stops.
        try:
            return not self.context.awaitTerminationOrTimeout(0) and bool(self.context._sc._jsc)
        except Exception:  # Some batch has failed, which does not stop a context.
            return type(self.context)._activeContext is self.context

    def latest(self) -> State:
        return self.live.version.state


def _scored(state: State, number: int, with_versions: bool, rows: Iterable[Any]) -> Iterator[Any]:
    schema = records.schema_for(state)
    for chunk in records.chunks(rows):
        keyed = [_is_keyed(row) for row in chunk]
        values = (row[1] if is_keyed else row for row, is_keyed in zip(chunk, keyed, strict=True))
        vectors = [getattr(value, "features", value) for value in values]
        batch = pa.record_batch(records.feature_columns(vectors, schema), schema.names[:-1])
        means = Outputs.of(state)(state, batch)[0].to_pylist()
        for row, is_keyed, mean in zip(chunk, keyed, means, strict=True):
            value = (mean, number if state.trained else None) if with_versions else mean
            yield (row[0], value) if is_keyed else value


def _is_keyed(row: Any) -> bool:
    return isinstance(row, tuple | list) and len(row) == 2 and not np.isscalar(row[1])
