"""A frame's columns in the shape that crosses from the JVM to Python fastest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from streaming_glm.design.arrow import PACKED
from streaming_glm.design.columns import Columns

NUMERIC_TYPES = {"double", "float", "long", "integer", "short", "byte", "decimal", "boolean"}
# A dense vector's indices are null, and Spark writes a run of null arrays to Arrow very slowly.
VECTOR = (
    "named_struct('type', {0}.type, 'size', {0}.size, "
    "'indices', coalesce({0}.indices, cast(array() as array<int>)), 'values', {0}.values)"
)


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
    is_by_name: bool
    vectors: tuple[str, ...]  # ML vectors, as the expressions refer to them

    @classmethod
    def of(cls, frame: Any, columns: Columns) -> Packing:
        fields = frame.schema.fields
        names = [field.name for field in fields]
        columns.require(names)
        is_unique = len(set(map(str.lower, names))) == len(names)
        is_plain = is_unique and all(map(str.isidentifier, names))
        references = [f"`{name}`" for name in names] if is_plain else aliases(len(names))
        alias = dict(zip(names, references, strict=True))
        kinds = {field.name: field.dataType.typeName() for field in fields}
        sent = {name: alias[name] for name in columns.needed}
        if len(columns.numbers) > 1 and NUMERIC_TYPES.issuperset(map(kinds.get, columns.numbers)):
            # A stream is planned again for each batch, so even a cast that does nothing costs.
            numbers = ", ".join(
                alias[name] if kinds[name] == "double" else f"double({alias[name]})"
                for name in columns.numbers
            )
            for name in set(columns.numbers) - {columns.weight, columns.offset, columns.time}:
                del sent[name]
            sent[PACKED] = f"array({numbers})"
        vectors = [name for name in sent if kinds.get(name) == "vectorudt"]
        sent |= {name: VECTOR.format(alias[name]) for name in vectors}
        return cls(tuple(sent), tuple(sent.values()), is_plain, tuple(alias[n] for n in vectors))

    def pack(self, frame: Any) -> Any:
        from pyspark.sql.functions import unwrap_udt

        pairs = zip(self.expressions, aliases(len(self.names)), strict=True)
        source = frame if self.is_by_name else by_position(frame)
        for reference in self.vectors:
            source = source.withColumn(reference.strip("`"), unwrap_udt(source[reference]))
        return source.selectExpr(*(f"{value} AS {alias}" for value, alias in pairs))

    def named(self, batches: Iterable[pa.RecordBatch], wanted: Columns) -> Iterator[pa.RecordBatch]:
        """The packed frame's batches, as the core reads them."""
        kept = [at for at, name in enumerate(self.names) if name != PACKED or wanted.numbers]
        for batch in filter(len, batches):
            yield pa.record_batch(list(map(batch.column, kept)), [self.names[at] for at in kept])


def by_position(frame: Any) -> Any:
    return frame.toDF(*aliases(len(frame.schema)))
