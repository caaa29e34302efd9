"""The seam for RDDs of MLlib's records: `LabeledPoint`, or pairs of a label and features."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from streaming_glm.design.columns import name_of
from streaming_glm.design.vectors import vector_column
from streaming_glm.engines.spark.tree import FAN_IN
from streaming_glm.errors import DataError
from streaming_glm.reduction.summary import Summary

if TYPE_CHECKING:
    from streaming_glm.reduction.task import Task
    from streaming_glm.state import State

CHUNK = 2048
_NUMBERS = pa.list_(pa.float64())


class RecordRows:
    bad_rows = "skip"

    def __init__(self, rdd: Any, state: State) -> None:
        self._rdd, self._schema = rdd, schema_for(state)

    def schema(self) -> pa.Schema:
        return self._schema

    def reduce(self, task: Task) -> Summary:
        level = self._rdd.mapPartitionsWithIndex(partial(_reduce_partition, task, self._schema))
        count = self._rdd.getNumPartitions()
        while count > FAN_IN:  # Not treeReduce, which would lose the order of the rows.
            count = -(-count // FAN_IN)
            groups = level.partitionBy(count, lambda place: place // FAN_IN)
            level = groups.mapPartitionsWithIndex(lambda at, pairs: [(at, _merged(pairs))])
        return _merged(level.collect())


def schema_for(state: State) -> pa.Schema:
    """A record's features are one vector, or the model's numeric columns in their order."""
    settings, known = state.settings, state.columns
    if known and not known.is_unnamed:
        names, is_vector = [f.name for f in known.features], known.features[0].kind == "vector"
    else:
        names = list(map(name_of, settings.features or ["features"]))
        is_vector = len(names) == 1
    if settings.weight or settings.offset or settings.time or (is_vector and len(names) > 1):
        raise DataError(
            "A DStream's record has only a label and one vector. For weights, offsets, times or "
            "more columns, use Structured Streaming, or partial_fit on frames in foreachRDD."
        )
    kind = _NUMBERS if is_vector else pa.float64()
    classes = settings.classes and (settings.classes.settled or settings.classes.labels)
    label = pa.array(classes).type if classes else pa.float64()
    return pa.schema([*((name, kind) for name in names), (settings.label, label)])


def chunks(records: Iterable[Any]) -> Iterator[list[Any]]:
    iterator = iter(records)
    while chunk := list(islice(iterator, CHUNK)):
        yield chunk


def feature_columns(vectors: Sequence[Any], schema: pa.Schema) -> list[pa.Array]:
    names = schema.names[:-1]
    if schema.field(0).type == _NUMBERS:
        return [vector_column(vectors)]
    blank = [None] * len(names)
    rows = [_dense(v) if v is not None and len(v) == len(names) else blank for v in vectors]
    return [pa.array(column) for column in np.array(rows, dtype=float).T]


def _reduce_partition(
    task: Task, schema: pa.Schema, place: int, records: Iterable[Any]
) -> list[tuple[int, Summary]]:
    # Records come and go by the thousand, and looking among them for cycles doubles the time.
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        return [(place, task(_batch(chunk, schema) for chunk in chunks(records)))]
    finally:
        gc.set_threshold(*usual)


def _merged(pairs: Iterable[tuple[int, Summary]]) -> Summary:
    total = Summary()
    for _, summary in sorted(pairs, key=lambda pair: pair[0]):
        total = total.merge(summary)
    return total


def _batch(chunk: list[Any], schema: pa.Schema) -> pa.RecordBatch:
    try:
        labels, vectors = _split(chunk)
        arrays = [*feature_columns(vectors, schema), pa.array(labels)]
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Each record must be a LabeledPoint or a (label, features) pair: {error}."
        ) from None
    return pa.record_batch(arrays, schema.names)


def _split(chunk: list[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    with suppress(AttributeError):
        return [point.label for point in chunk], [point.features for point in chunk]
    labels, vectors = zip(*map(_pair, chunk), strict=True)
    return labels, vectors


def _pair(record: Any) -> Any:
    if hasattr(record, "features"):
        return record.label, record.features
    return (None, None) if record is None else record


def _dense(vector: Any) -> Any:
    return vector.toArray() if hasattr(vector, "toArray") else vector
