"""How one delimited file is laid out: its delimiter, its header, and where its records end."""

import csv
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from streaming_glm.errors import DataError
from streaming_glm.files import text
from streaming_glm.files.listing import File
from streaming_glm.files.names import loose, tidy

_DELIMITERS = ",;\t|"
_ROWS_JUDGED = 100
_DIGITS = re.compile(r"[-+]?\d[\d.,]*")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'

# The csv module's own limit, 128 KB a field, is one that pyarrow does not have.
csv.field_size_limit(max(csv.field_size_limit(), text.LONGEST_RECORD))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    columns: list[str]
    body: int  # Bytes of text before the first row of data.
    header: bytes = b""  # Its line, if that could not be mistaken for a row.

    def without_headers(self, data: bytes) -> bytes:
        """Files that were joined end to end repeat theirs."""
        if not self.header or self.header not in data:
            return data
        line = rb"(?<![^\r\n])(?:%s)?%s(?:[\r\n]+|\Z)" % (BOM_UTF8, re.escape(self.header))
        return re.sub(line, b"", data)

    def whole_records(self, data: bytes) -> int:
        """The length of the longest prefix that ends with a record, and not inside quotes."""
        if b'"' not in data:
            return text.whole_lines(data)
        # A quote opens a field only at its start. One that is followed by more text must close on
        # its line, or a stray quote would swallow the rows down to the next one.
        field = (
            rb'(?:[ ]*+(?:%(quoted)s[ ]*+|"[^"\r\n]*+"[^%(sep)s"\r\n][^%(sep)s\r\n]*+)'
            rb'(?![^%(sep)s\r\n])|(?![ ]*+")[^%(sep)s\r\n]*+)'
        ) % {b"quoted": _QUOTED, b"sep": self._escaped}
        lines = rb'[^"]*[\r\n]|%s(?:%s%s)*+[\r\n]++' % (field, self._escaped, field)
        match = re.match(rb"(?:%s)*+" % lines, data)
        return match.end() if match else 0

    @property
    def record_start(self) -> re.Pattern[bytes]:
        """A line start before several flawless records, so not a line within a quoted field."""
        field = rb'(?:[ ]*+%s|[^"%s\r\n]*+)' % (_QUOTED, self._escaped)
        record = rb"%s(?:%s%s){%d}[\r\n]++" % (field, self._escaped, field, len(self.columns) - 1)
        return re.compile(rb"(?<=[\r\n])(?:%s|\Z){8}" % record)

    @property
    def _escaped(self) -> bytes:
        return re.escape(self.delimiter.encode())

    def fits(self, row: list[str]) -> bool:
        """Whether a row has a cell for each named column, and nothing beyond the header."""
        width = len(self.columns)
        return not any(self.columns[len(row) :]) and not "".join(row[width:]).strip()


def split(lines: Sequence[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def decoded_lines(data: bytes) -> list[str]:
    return [line.decode() for line in data.splitlines(keepends=True)]


def sniff(file: File, sample: bytes, names: Sequence[str]) -> Dialect:
    """The delimiter and header under which the file shows most of `names`, and is most regular."""
    options, lines = file.options, decoded_lines(sample)
    wanted = set(map(loose, names))
    first = (options.header_line or 1) - 1
    candidates = []
    for delimiter in options.delimiter or _DELIMITERS:
        reader = split(lines[first:], delimiter)
        filled = ((row, first + reader.line_num) for row in reader if "".join(row).strip())
        rows = list(islice(filled, _ROWS_JUDGED))
        widths = Counter(len(row) for row, _ in rows)
        used = max((i for row, _ in rows for i, cell in enumerate(row) if cell), default=0)
        for index, (row, line) in enumerate(rows[:1] if options.header_line else rows):
            names_found = len(wanted.intersection(map(loose, row))) if wanted else 0
            wordy = not any(map(_DIGITS.fullmatch, row))
            # A title names too few columns. A header may lack the first name, over an index.
            complete = len(row) > 1 and all(row[1 : used + 1])
            regular = widths[len(row)] if names_found else 0
            merit = (names_found, wordy and names_found, complete, regular, -index)
            candidates.append((merit, len(row), delimiter, line, rows[index:]))
    if not candidates:
        if first:
            raise DataError(f"{file.location} has no header at line {first + 1}.")
        return Dialect(",", [], 0)

    _, _, delimiter, line, rows = max(candidates, key=lambda candidate: candidate[:2])
    (header, _), *body = rows
    dialect = Dialect(delimiter, list(map(tidy, header)), len("".join(lines[:line]).encode()))
    if len(header) > 1 and not all(map(_DIGITS.fullmatch, header)):
        dialect = replace(dialect, header=lines[line - 1].rstrip("\r\n").encode())
    misfits = [(row, line) for row, line in body if not dialect.fits(row)]
    if wanted <= set(map(loose, header)) and len(misfits) > max(1, len(body) // 2):
        raise DataError(
            f"{file.location} has {len(header)} column names on line {line}, but line "
            f"{misfits[0][1]} has {len(misfits[0][0])} fields, and most lines differ likewise. "
            "Name every column, quote values that hold the delimiter, or give --delimiter "
            "and --header-line."
        )
    return dialect
