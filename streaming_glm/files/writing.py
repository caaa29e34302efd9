"""Writes scored rows as CSV, TSV, JSON Lines or Parquet."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from streaming_glm.errors import DataError, SettingsError
from streaming_glm.files.names import loose

log = logging.getLogger(__name__)

# What a spreadsheet would run. -5 and -AbC are data, and have to stay as they are.
_FORMULA = r"^(\s*(=|[-+@].*[(|!]))"


def write(batches: Iterable[pa.RecordBatch], sink: BinaryIO, format: str) -> None:
    if format == "json":
        for batch in batches:
            sink.write("".join(f"{_json(row)}\n" for row in batch.to_pylist()).encode())
    elif format == "parquet":
        _write_parquet(_like_the_first(batches), sink)
    elif format in ("csv", "tsv"):
        _write_delimited(_like_the_first(batches), sink, "," if format == "csv" else "\t")
    else:
        raise SettingsError(f"Cannot write {format}. Choose csv, tsv, json or parquet.")


def _like_the_first(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A table has one set of columns, although the files that it comes from may differ."""
    first: pa.Schema = None
    reported: set[str] = set()
    for batch in batches:
        first = first or batch.schema
        if batch.schema.names != first.names:
            found = dict(zip(map(loose, batch.schema.names), batch.columns, strict=True))
            columns = [found.pop(loose(f.name), pa.nulls(len(batch), f.type)) for f in first]
            for name in found.keys() - reported:
                log.warning("Column %r is not in the output, as the first rows lack it.", name)
            reported |= found.keys()
            batch = pa.record_batch(columns, first.names)
        yield batch


def _write_parquet(batches: Iterator[pa.RecordBatch], sink: BinaryIO) -> None:
    first = next(batches)
    # Trying a dictionary on each column of measurements would take most of the time.
    repetitive = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(sink, first.schema, use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            try:
                table = pa.table(batch).cast(first.schema)
            except pa.ArrowException as error:
                raise DataError(
                    f"A column changes its type within the input ({error}). Write CSV or JSON."
                ) from None
            writer.write_table(table)


def _write_delimited(batches: Iterator[pa.RecordBatch], sink: BinaryIO, delimiter: str) -> None:
    for index, batch in enumerate(batches):
        if index == 0:
            sink.write(_lines([pa.array([name]) for name in batch.schema.names], delimiter))
        sink.write(_lines(batch.columns, delimiter))


def _lines(columns: list[pa.Array], delimiter: str) -> pa.Buffer:
    def written(quoting: str) -> pa.Buffer:
        buffer = pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
        csv.write_csv(table, buffer, options)
        return buffer.getvalue()

    table = pa.table(list(map(_cells, columns)), [""] * len(columns))
    # pyarrow quotes all text or none.
    with suppress(pa.ArrowInvalid):
        return written("none")
    return written("needed")


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_primitive(column.type):
        return column
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        text = pa.array([None if v is None else _json(v) for v in column.to_pylist()], pa.string())
    characters = bytes(text.buffers()[2] or b"")
    if any(sign in characters for sign in b"=(|!"):  # Far quicker than the pattern.
        return pc.replace_substring_regex(text, _FORMULA, r"'\1")
    return text


def _json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=str)
    except ValueError:  # JSON has no NaN or infinity.
        return _json(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
