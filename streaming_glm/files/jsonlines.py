"""JSON Lines. pyarrow parses each chunk, unless its values change type or a line is broken."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.json

from streaming_glm.errors import DataError
from streaming_glm.files import cells, text
from streaming_glm.files.libsvm import VECTOR
from streaming_glm.files.listing import File, Part
from streaming_glm.files.names import loose, tidy


class JsonLinesReader:
    def __init__(self, file: File, names: Sequence[str]) -> None:
        self.file = file
        head = text.sample(file)
        self._sample = _objects(head)
        self.has_rows = bool(self._sample)
        if head.lstrip().startswith(b"[") or self._sample.count(None) > len(self._sample) / 2:
            raise DataError(
                f"{file.location} is not JSON Lines: it starts {head.decode()[:40]!r}. "
                "Write one object on each line, as `jq -c '.[]'` does for an array."
            )
        # Writers leave out null values, so a key may first appear far down.
        self._keys = _keys(self._sample)
        later = text.chunks(Part(file))
        while {*map(loose, names)} - {*map(loose, self._keys)} and (chunk := next(later, b"")):
            self._keys = _keys(_objects(chunk), self._keys)
        self.columns = list(map(tidy, self._keys))

    def is_filler(self, position: int) -> bool:
        return False

    def kind(self, position: int) -> pa.DataType:
        first = self._first(position)
        if isinstance(first, list):
            return pa.list_(pa.float64())
        if isinstance(first, dict):
            if first.keys() >= {"type", "values"}:
                return VECTOR
            raise DataError(
                f"{self._where(position)} holds objects. Flatten it, or leave it out of --features."
            )
        values = _as_text(_values(self._sample, self._keys[position]))
        return cells.kind_of(values, self.file.options.na, self._where(position))

    def read(
        self, part: Part, fields: Mapping[int, pa.Field], every_row: bool
    ) -> Iterator[list[pa.Array]]:
        options = self.file.options
        kinds = {self._keys[p]: self._written_as(p, field.type) for p, field in fields.items()}
        for chunk in _chunks(part):
            columns = _parse(chunk, kinds) or self._parse_irregular(chunk, kinds)
            yield [
                cells.convert(
                    column, field.type, options.na, options.decimal or ".", self._where(p)
                )
                if column.type == pa.string()
                else column
                for (p, field), column in zip(fields.items(), columns, strict=True)
            ]

    def originals(self) -> Iterator[pa.RecordBatch]:
        for chunk in _chunks(Part(self.file)):
            rows = _objects(chunk)
            keys = _keys(rows, self._keys)
            yield pa.record_batch([_natural(_values(rows, key)) for key in keys], keys)

    def _parse_irregular(self, chunk: bytes, kinds: dict[str, pa.DataType]) -> list[pa.Array]:
        rows = _objects(chunk)
        broken = [
            line.decode() for line, row in zip(_lines(chunk), rows, strict=True) if row is None
        ]
        text.report_malformed(self.file, broken, "are not JSON objects")
        return [
            _vectors(_values(rows, key), kind)
            if pa.types.is_nested(kind)
            else _as_text(_values(rows, key))
            for key, kind in kinds.items()
        ]

    def _first(self, position: int) -> Any:
        key = self._keys[position]
        return next((row[key] for row in self._sample if row and row.get(key) is not None), None)

    def _written_as(self, position: int, wanted: pa.DataType) -> pa.DataType:
        first = self._first(position)
        if pa.types.is_nested(wanted):
            return VECTOR if isinstance(first, dict) else pa.list_(pa.float64())
        if isinstance(first, bool):
            return pa.bool_()
        if cells.is_text(wanted):
            return pa.int64() if isinstance(first, int) else pa.string()
        return pa.string() if isinstance(first, str) else pa.float64()

    def _where(self, position: int) -> str:
        return f"Column {self.columns[position]!r} of {self.file.location}"


def _chunks(part: Part) -> Iterator[bytes]:
    return (chunk for chunk in text.chunks(part) if not chunk.isspace())


def _parse(chunk: bytes, kinds: dict[str, pa.DataType]) -> list[pa.Array] | None:
    schema = pa.schema(kinds)
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    try:
        table = pyarrow.json.read_json(text.for_arrow(chunk), parse_options=options)
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _lines(chunk: bytes) -> list[bytes]:
    return [line for line in chunk.splitlines() if line.strip()]


def _objects(chunk: bytes) -> list[dict[str, Any] | None]:
    return [_object(line.decode()) for line in _lines(chunk)]


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _keys(rows: list[dict[str, Any] | None], known: Sequence[str] = ()) -> list[str]:
    return list(dict.fromkeys([*known, *(key for row in rows for key in row or ())]))


def _values(rows: list[dict[str, Any] | None], key: str) -> list[Any]:
    return [row.get(key) if row else None for row in rows]


def _as_text(values: list[Any]) -> pa.Array:
    texts = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pa.array(texts, pa.string())


def _natural(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return _as_text(values)


def _vectors(values: list[Any], kind: pa.DataType) -> pa.Array:
    def checked(value: Any) -> Any:
        try:
            return pa.scalar(value, kind).as_py()
        except (pa.ArrowException, TypeError, OverflowError):
            return None

    return pa.array(map(checked, values), kind)
