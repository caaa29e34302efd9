"""Reads any format by column name, with the columns that partition folders add."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Protocol

import pyarrow as pa

from streaming_glm.errors import DataError
from streaming_glm.files import cells, libsvm
from streaming_glm.files.listing import File, Part
from streaming_glm.files.names import locate, loose

# Imported when first needed: a Spark worker pays for each import.
_READERS = {
    "csv": ("delimited", "DelimitedReader"),
    "json": ("jsonlines", "JsonLinesReader"),
    "libsvm": ("libsvm", "LibsvmReader"),
    "parquet": ("parquet", "ParquetReader"),
}


class Reader(Protocol):
    """One file of one format, made from the file and the names that will be asked of it."""

    columns: Sequence[str]
    has_rows: bool

    def is_filler(self, position: int) -> bool:
        """Whether the column holds only row labels, or nothing, and so is no feature by default."""

    def kind(self, position: int) -> pa.DataType: ...

    def read(
        self, part: Part, fields: Mapping[int, pa.Field], every_row: bool
    ) -> Iterator[list[pa.Array]]: ...

    def originals(self) -> Iterator[pa.RecordBatch]:
        """Every column as written, in the batches that `read` gives with `every_row`."""


def schema(
    files: Sequence[File],
    names: Sequence[str] = (),
    others: bool = True,
    categorical: Collection[str] = (),
) -> pa.Schema | None:
    """The named columns and, with `others`, the rest, from the first file that has rows.

    They come in the file's order, and a named column keeps the spelling that it was asked by.
    """
    for file in (file for file in files if file.size):
        with _naming(file):
            reader = _open(file, names)
            if not reader.has_rows:
                continue
            columns = _columns(file, reader)
            chosen = dict(zip(locate(names, columns, file.location), names, strict=True))
            if others:
                fillers = set(filter(reader.is_filler, range(len(reader.columns))))
                chosen = {p: c for p, c in enumerate(columns) if p not in fillers} | chosen
                if "" in chosen.values():
                    raise DataError(f"{file.location} has a column with no name. Name it.")
                locate(list(chosen.values()), columns, file.location)
            fields = []
            for position, name in sorted(chosen.items()):
                if name in categorical:
                    fields.append(pa.field(name, cells.CATEGORY))
                elif position >= len(reader.columns):
                    fields.append(pa.field(name, _partition_kind(files, columns[position])))
                elif file.format == "libsvm" and position:
                    fields.append(libsvm.survey(name, files))
                else:
                    fields.append(pa.field(name, reader.kind(position)))
            return pa.schema(fields)
    return None


def read(part: File | Part, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The rows, with the wanted columns in the wanted order.

    Parquet columns keep their own types. From text, a numeric column is float64, or strings in a
    batch where it holds a stray word. A row that cannot be parsed is null in every column.
    """
    part = Part(part) if isinstance(part, File) else part
    if part.file.size:
        with _naming(part.file):
            reader = _open(part.file, wanted.names)
            yield from filter(len, _batches(reader, part, wanted, every_row=False))


def read_with_originals(
    file: File, wanted: pa.Schema
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """For scoring: each batch of wanted columns, and the same rows as they were written."""
    if not file.size:
        return
    with _naming(file):
        reader = _open(file, wanted.names)
        batches = _batches(reader, Part(file), wanted, every_row=True)
        for batch, original in zip(batches, reader.originals(), strict=False):
            if len(batch) != len(original):
                raise DataError(f"{file.location} does not have exactly one record on each line.")
            added = _columns(file, reader)[len(reader.columns) :]
            values = [pa.repeat(dict(file.partitions)[name], len(batch)) for name in added]
            yield batch, pa.record_batch(original.columns + values, original.schema.names + added)


def rows_about(parts: Sequence[Part], wanted: pa.Schema) -> int:
    """A rough count, good enough to plan threads by, that opens one file at most."""
    size = sum(part.size for part in parts)
    file = max((part.file for part in parts), key=lambda file: file.size, default=None)
    if file is None or not size or file.format != "parquet":
        return size // (8 * max(len(wanted), 1))
    from streaming_glm.files.parquet import ParquetReader

    with _naming(file):
        return ParquetReader(file, ()).rows * size // file.size


def _open(file: File, names: Sequence[str]) -> Reader:
    module, reader = _READERS[file.format]
    in_path = {loose(name) for name, _ in file.partitions}
    in_file = [name for name in names if loose(name) not in in_path]
    return getattr(import_module(f"{__package__}.{module}"), reader)(file, in_file)


def _columns(file: File, reader: Reader) -> list[str]:
    return [
        *reader.columns,
        *(name for name in dict(file.partitions) if name not in reader.columns),
    ]


def _partition_kind(files: Sequence[File], name: str) -> pa.DataType:
    values = pa.array({dict(file.partitions).get(name) for file in files}, pa.string())
    kind = cells.kind_of(values, files[0].options.na, f"The partition column {name!r}")
    # Every value is known here, and a stray word would cost a whole folder of rows.
    strays = cells.convert(values, kind, files[0].options.na, ".", name).type == pa.string()
    return cells.CATEGORY if strays else kind


def _batches(
    reader: Reader, part: Part, wanted: pa.Schema, every_row: bool
) -> Iterator[pa.RecordBatch]:
    file = part.file
    if not reader.has_rows:
        return
    columns = _columns(file, reader)
    fields = dict(zip(locate(wanted.names, columns, file.location), wanted, strict=True))
    stored = {p: field for p, field in fields.items() if p < len(reader.columns)}
    constants = {
        p: cells.convert(
            pa.array([dict(file.partitions)[columns[p]]]), field.type, file.options.na, ".", ""
        )[0]
        for p, field in fields.items()
        if p not in stored
    }
    # Some column has to be read, if only to count the rows.
    stored = stored or {0: pa.field("", cells.CATEGORY)}
    for arrays in reader.read(part, stored, every_row):
        arrays = [cells.without_codes(array, file.options.na) for array in arrays]
        found = dict(zip(stored, arrays, strict=True))
        found |= {p: pa.repeat(value, len(arrays[0])) for p, value in constants.items()}
        yield pa.record_batch([found[p] for p in fields] or arrays, wanted.names or [""])


@contextmanager
def _naming(file: File) -> Iterator[None]:
    """Says which file a library's error is about."""
    try:
        yield
    except UnicodeError as error:
        raise DataError(
            f"{file.location} is not {file.options.encoding} text ({error}). Save it as UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {file.location} as {file.format}: {error}") from error
