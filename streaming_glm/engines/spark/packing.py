"""A frame's columns in the shape that crosses from the JVM to Python fastest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from streaming_glm.design.arrow import PACKED
from streaming_glm.design.columns import Columns

NUMERIC_TYPES = {"double", "float", "long", "integer", "short", "byte", "decimal", "boolean"}


def arrow_schema(frame: Any) -> pa.Schema:
    from pyspark.sql.pandas.types import to_arrow_type

    def converted(kind: Any) -> pa.DataType:
        if kind.typeName() == "timestamp":
            return pa.timestamp("us", "UTC")
        try:
            return to_arrow_type(kind)
        except (AssertionError, TypeError):  # If the column is used, the core will refuse it.
            return pa.binary()

    return pa.schema([(field.name, converted(field.dataType)) for field in frame.schema])


def aliases(count: int) -> list[str]:
    """Spark reads dots, backticks, `${…}` and case in a name as syntax. Positions are safe."""
    return [f"c{position}" for position in range(count)]


@dataclass(frozen=True)
class Packing:
    """Spark writes one array column to Arrow much faster than it writes a column a feature."""

    names: tuple[str, ...]
    expressions: tuple[str, ...]

    @classmethod
    def of(cls, frame: Any, columns: Columns) -> Packing:
        fields = frame.schema.fields
        columns.require([field.name for field in fields])
        alias = dict(zip((field.name for field in fields), aliases(len(fields)), strict=True))
        packable = {field.name for field in fields if field.dataType.typeName() in NUMERIC_TYPES}
        sent = {name: alias[name] for name in columns.needed}
        if len(columns.numbers) > 1 and packable.issuperset(columns.numbers):
            numbers = ", ".join(f"double({alias[name]})" for name in columns.numbers)
            for name in set(columns.numbers) - {columns.weight, columns.offset, columns.time}:
                del sent[name]
            sent[PACKED] = f"array({numbers})"
        return cls(tuple(sent), tuple(sent.values()))

    def pack(self, frame: Any) -> Any:
        pairs = zip(self.expressions, aliases(len(self.names)), strict=True)
        return by_position(frame).selectExpr(*(f"{value} AS {alias}" for value, alias in pairs))

    def named(self, batches: Iterable[pa.RecordBatch], wanted: Columns) -> Iterator[pa.RecordBatch]:
        """The packed frame's batches, as the core reads them."""
        kept = [at for at, name in enumerate(self.names) if name != PACKED or wanted.numbers]
        for batch in filter(len, batches):
            yield pa.record_batch(list(map(batch.column, kept)), [self.names[at] for at in kept])


def by_position(frame: Any) -> Any:
    return frame.toDF(*aliases(len(frame.schema)))
