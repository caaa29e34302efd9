"""CSV and TSV. pyarrow parses each chunk, unless its rows are too irregular for that."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
from pyarrow import csv

from streaming_glm.errors import DataError
from streaming_glm.files import cells, text
from streaming_glm.files.dialect import decoded_lines, sniff, split
from streaming_glm.files.listing import File, Part
from streaming_glm.files.names import loose
from streaming_glm.lazy import lazy

_QUOTED_LINES = rb'"(?<![^\t\r\n ]")[^"\r\n]*+[\r\n]'


class DelimitedReader:
    def __init__(self, file: File, names: Sequence[str]) -> None:
        self.file = file
        sample = text.sample(file)
        self.dialect = sniff(file, sample, names)
        self.columns = self.dialect.columns
        body = self.dialect.without_headers(sample[self.dialect.body :]) if self.columns else b""
        self._head = body[: self.dialect.whole_records(body)] or body
        self.has_rows = bool(body.strip())

    def is_filler(self, position: int) -> bool:
        name = self.columns[position]
        if name == "":
            return position == 0 or not any(self._sample[position].to_pylist())
        return re.fullmatch(r"Unnamed: \d+", name) is not None  # As pandas rereads its index.

    def kind(self, position: int) -> pa.DataType:
        return cells.kind_of(self._sample[position], self.file.options.na, self._where(position))

    def read(
        self, part: Part, fields: Mapping[int, pa.Field], every_row: bool
    ) -> Iterator[list[pa.Array]]:
        na = self.file.options.na
        numeric = [p for p, field in fields.items() if not cells.is_text(field.type)]
        marks = {position: self._decimal_mark(position) for position in numeric}
        mark = next(iter(marks.values()), ".")
        direct = numeric if mark and set(marks.values()) == {mark} else []
        for chunk in self._chunks(part):
            columns = self._parse(chunk, list(fields), direct, mark or ".", every_row)
            if columns is None:
                columns = self._parse_irregular(chunk, list(fields), every_row)
            yield [
                column
                if column.type == cells.NUMBER
                else cells.convert(column, field.type, na, marks.get(p, "."), self._where(p))
                for (p, field), column in zip(fields.items(), columns, strict=True)
            ]

    def originals(self) -> Iterator[pa.RecordBatch]:
        for chunk in self._chunks(Part(self.file)):
            yield pa.record_batch(self._all_text(chunk), self.columns)

    def _chunks(self, part: Part) -> Iterator[bytes]:
        dialect = self.dialect
        chunks = text.chunks(
            part,
            skip=dialect.body,
            whole_records=dialect.whole_records,
            record_start=dialect.record_start,
        )
        for chunk in map(dialect.without_headers, chunks):
            if chunk and not chunk.isspace():
                self._refuse_other_header(chunk)
                self._refuse_swallowed_rows(chunk)
                yield chunk

    def _refuse_other_header(self, chunk: bytes) -> None:
        """Files that were joined end to end may not share the order of their columns."""
        longest, names = max(self.columns, key=len).encode(), list(map(loose, self.columns))
        if not self.dialect.header or longest not in chunk:
            return
        delimiter = self.dialect.delimiter
        cell = re.compile(rb'%s[" ]*[%s\r\n]' % (re.escape(longest), re.escape(delimiter.encode())))
        for line in filter(cell.search, chunk.splitlines(keepends=True)):
            (fields,) = split([line.decode("utf-8-sig", errors="replace")], delimiter)
            row = [loose(name.strip('" ')) for name in fields]
            if row != names and sorted(row) == sorted(names):
                raise DataError(
                    f"{self.file.location} has a second header with the columns in another "
                    "order. Give the files that it was joined from one by one."
                )

    def _refuse_swallowed_rows(self, chunk: bytes) -> None:
        """Many programs write TSV with no quoting, where two stray quotes would hide some rows."""
        if self.dialect.delimiter != "\t" or not re.search(_QUOTED_LINES, chunk):
            return
        for row in split(decoded_lines(chunk), "\t"):
            for at, cell in enumerate(row):
                first, *later = re.split(r"[\r\n]", cell)
                # Unquoted, its first and last lines would each be a whole row.
                is_two_rows = later and first.count("\t") == len(self.columns) - 1 - at
                if is_two_rows and later[-1].count("\t") == at and later[-1][:1].strip():
                    raise DataError(
                        f"{self.file.location} has a quote before {cell[:40]!r} that would make "
                        "one cell of several rows. Remove it, or save the file as CSV."
                    )

    def _parse(
        self, chunk: bytes, positions: list[int], numeric: list[int], mark: str, every_row: bool
    ) -> list[pa.Array] | None:
        delimiter, quoted = self.dialect.delimiter, b'"' in chunk
        escaped = re.escape(delimiter.encode())
        if quoted and b' "' in chunk and re.search(rb'(?m)(?:^|%s) +"' % escaped, chunk):
            return None
        names = list(map(str, range(len(self.columns))))
        for numbers in [numeric, []] if numeric else [[]]:
            types = dict.fromkeys(names, pa.string()) | {str(p): cells.NUMBER for p in numbers}
            with suppress(pa.ArrowInvalid):
                table = csv.read_csv(
                    text.for_arrow(chunk),
                    csv.ReadOptions(column_names=names),
                    csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
                    csv.ConvertOptions(
                        column_types=types,
                        include_columns=list(map(str, positions)),
                        null_values=cells.missing_markers(self.file.options.na),
                        decimal_point=mark,
                    ),
                )
                columns = [column.combine_chunks() for column in table.columns]
                blank = rb'[\r\n][ "]*+%s[ "%s]*+[\r\n]' % (escaped, escaped)
                if (
                    not every_row
                    and all(map(_has_gap, columns))
                    and re.search(blank, b"\n" + chunk)
                ):
                    return None
                return columns
        return None

    def _parse_irregular(
        self, chunk: bytes, positions: list[int], every_row: bool, verbatim: bool = False
    ) -> list[pa.Array]:
        """For ragged rows, rows of bare delimiters, and spaces before quotes."""
        delimiter = self.dialect.delimiter
        rows = [
            row
            for row in split(decoded_lines(chunk), delimiter)
            if "".join(row).strip() or (every_row and len(row) >= len(self.columns))
        ]
        if not verbatim:
            ragged = [delimiter.join(row) for row in rows if not self.dialect.fits(row)]
            text.report_malformed(self.file, ragged, f"do not have {len(self.columns)} fields")
            rows = [row if self.dialect.fits(row) else [] for row in rows]
        return [
            pa.array([row[p] if p < len(row) else None for row in rows], pa.string())
            for p in positions
        ]

    def _all_text(self, chunk: bytes) -> list[pa.Array]:
        positions = list(range(len(self.columns)))
        columns = self._parse(chunk, positions, [], ".", every_row=True)
        return columns or self._parse_irregular(chunk, positions, every_row=True, verbatim=True)

    @lazy
    def _sample(self) -> list[pa.Array]:
        return self._all_text(self._head)

    def _decimal_mark(self, position: int) -> str | None:
        """The column's own evidence, then the file's. None leaves it to each later chunk."""
        delimiter = self.dialect.delimiter
        if self.file.options.decimal:
            return self.file.options.decimal
        if delimiter == "," and b'"' not in self._head:
            return "."
        column = self._sample[position]
        usual = "." if delimiter != ";" and not cells.count(column, ",") else None
        if delimiter == "," and usual:
            return usual
        return cells.decimal_mark(column) or self._common_mark or usual

    @lazy
    def _common_mark(self) -> str | None:
        marks = set(map(cells.decimal_mark, self._sample)) - {None}
        return marks.pop() if len(marks) == 1 else None

    def _where(self, position: int) -> str:
        return f"Column {self.columns[position]!r} of {self.file.location}"


def _has_gap(column: pa.Array) -> bool:
    if column.type == cells.NUMBER:
        return column.null_count > 0
    return cells.count(column, r"^\s*$") > 0
