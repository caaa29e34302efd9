"""Learns from Kafka-shaped rows, whose `value` column holds one JSON object."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from statistics import mode
from typing import Any

import pyarrow as pa

from streaming_glm.design.columns import name_of
from streaming_glm.design.roles import columns_for
from streaming_glm.engines.spark.packing import Packing, arrow_schema
from streaming_glm.engines.spark.rows import MicroBatches
from streaming_glm.state import State

_SAMPLE = 1000
_ENOUGH = 20  # To say that a field is missing. A few odd messages must not stop a job for good.
_ENVELOPE = {"key", "value", "topic", "partition", "offset", "headers"}
_ENVELOPE |= {"timestamp", "timestampType"}
_NUMBER, _TEXT, _ARRAY = pa.float64(), pa.string(), pa.list_(pa.float64())


def holds_messages(columns: Collection[str], label: str) -> bool:
    return "value" in columns and label not in columns and set(columns) <= _ENVELOPE


class Messages:
    """The kind of each field comes from the model, or else from the first messages."""

    def __init__(self) -> None:
        self._sampled: dict[str, pa.DataType] = {}
        self._batches = MicroBatches()

    def learn(self, state: State, frame: Any, batch: int) -> State:
        count = 0
        if not self._sampled or not state.trained:
            self._sampled, count = _sampled_kinds(frame)
        settings = state.settings
        named = [*map(name_of, settings.features or ()), settings.label]
        named += filter(None, [settings.weight, settings.offset, settings.time])
        # The source's own columns, such as Kafka's timestamp, serve where a flag names them.
        envelope = arrow_schema(frame)
        outer = [n for n in named if n in envelope.names and n not in {*self._sampled, "value"}]
        kinds = dict(self._sampled)
        if state.trained or count < _ENOUGH:
            kinds = dict.fromkeys(named, _NUMBER) | kinds
        for feature in state.columns.features if state.columns else ():
            kinds[feature.name] = {"number": _NUMBER, "vector": _ARRAY}.get(feature.kind, _TEXT)
        inner = {name: kind for name, kind in kinds.items() if name not in outer}
        schema = pa.schema([*inner.items(), *map(envelope.field, outer)])
        parsed = _parsed(frame, inner, outer, settings.time)
        packing = Packing.of(parsed, columns_for(settings, state.columns, schema))
        return self._batches.learn(state, packing.pack(parsed), packing, schema)


def _sampled_kinds(frame: Any) -> tuple[dict[str, pa.DataType], int]:
    """Each field's most common kind, and how many objects showed them."""
    values: dict[str, list[object]] = {}
    count = 0
    for (text,) in frame.selectExpr("string(value)").limit(_SAMPLE).collect():
        with suppress(TypeError, ValueError, AttributeError):  # It will count as a bad row.
            for name, value in json.loads(text).items():
                values.setdefault(name, []).append(value)
            count += 1
    votes = {name: [_kind(v) for v in seen if v is not None] for name, seen in values.items()}
    return {name: mode(kinds or [_NUMBER]) for name, kinds in votes.items()}, count


def _kind(value: object) -> pa.DataType:
    if isinstance(value, list):
        return _ARRAY
    if isinstance(value, dict):
        return pa.struct([])
    with suppress(ValueError):
        float(value)  # type: ignore[arg-type]
        return _NUMBER
    return _TEXT


def _parsed(frame: Any, inner: dict[str, pa.DataType], outer: list[str], time: str | None) -> Any:
    from pyspark.sql import functions, types

    def declared(name: str) -> Any:
        if inner[name] == _ARRAY:
            return types.ArrayType(types.DoubleType())
        # As text, a quoted number is read, and a stray word is blamed on its own column.
        return types.DoubleType() if name == time and inner[name] == _NUMBER else types.StringType()

    schema = types.StructType([types.StructField(name, declared(name)) for name in inner])
    message = functions.from_json(frame["value"].cast("string"), schema).alias("message")
    return frame.select(message, *outer).select("message.*", *outer)
