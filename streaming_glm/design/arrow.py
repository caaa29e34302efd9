"""Reads an Arrow record batch as a block. A null becomes NaN, for screening to find."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array
from streaming_glm.design import labels
from streaming_glm.design.block import NOT_A_NUMBER, NULL, Block, Coded, Fault
from streaming_glm.design.columns import Columns, Feature, is_text
from streaming_glm.design.hashing import buckets
from streaming_glm.design.scalars import numbers_of
from streaming_glm.design.stacked import Stacked
from streaming_glm.design.vectors import vectors_of
from streaming_glm.errors import DataError

# An engine may send all scalar numeric features, in order, as one array column of this name.
PACKED = "<numbers>"

NUMBER_PATTERN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def blocks_of(batches: Iterable[pa.RecordBatch], columns: Columns) -> Iterator[Block]:
    return map(Decoder(columns), filter(len, batches))


class Decoder:
    """For one batch after another. The first to show a vector's width fixes it for the rest."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def __call__(self, batch: pa.RecordBatch) -> Block:
        block = _Reader(batch, self.columns).block()
        if block.columns is not self.columns and all(f.width for f in block.columns.numeric):
            self.columns = block.columns
        return block


class _Reader:
    def __init__(self, batch: pa.RecordBatch, columns: Columns) -> None:
        self.rows, self.columns = len(batch), columns
        self.faults: list[Fault] = []
        names = batch.schema.names
        self.arrays = dict(zip(names, batch.columns, strict=True))
        self.packed: Array | None = None
        if PACKED in names:
            whole = Feature(PACKED, "vector", len(columns.numbers))
            self.packed = vectors_of(self.arrays[PACKED], whole)[0]
            names = names + [name for name in columns.numbers if name not in names]
        columns.require(names)

    def block(self) -> Block:
        columns = self.columns
        numbers, widths = self._numbers()
        if any(feature.width is None for feature in columns.features):
            sized = (replace(f, width=widths.get(f.name, f.width)) for f in columns.features)
            columns = replace(columns, features=tuple(sized))
        categories = tuple(self._category(feature.name) for feature in columns.categorical)
        label = self._label()
        weight, offset = self._role(columns.weight), self._role(columns.offset)
        time = None if columns.time is None else self._seconds(columns.time)
        faults = tuple(fault for fault in self.faults if fault.rows.any())
        return Block(columns, numbers, categories, label, weight, offset, time, faults)

    def _numbers(self) -> tuple[Any, dict[str, int]]:
        """The numeric features side by side, and the width of each vector among them."""
        features = self.columns.numeric
        if self.packed is not None and len(features) == self.packed.shape[1]:
            return self.packed, {}
        if len(features) == len(self.columns.numbers) > 1:
            return Stacked([self._values(feature.name) for feature in features]), {}
        packed = iter(() if self.packed is None else self.packed.T)
        parts, widths = [], {}
        for feature in features:
            if feature.kind == "number":
                values = self._values(feature.name) if self.packed is None else next(packed)
                parts.append(values.astype(np.float64, copy=False)[:, None])
            elif feature.kind == "hashed":
                parts.append(self._hashed(feature))
            else:
                matrix, faults = vectors_of(self.arrays[feature.name], feature)
                self.faults += faults
                widths[feature.name] = matrix.shape[1]
                parts.append(matrix)
        return _side_by_side(parts, self.rows), widths

    def _role(self, name: str | None) -> Array | None:
        return None if name is None else self._values(name).astype(np.float64, copy=False)

    def _column(self, name: str) -> pa.Array:
        column = self.arrays[name]
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def _values(self, name: str) -> Array:
        """As floats or integers."""
        column = self.arrays[name]
        if isinstance(column, pa.FloatingPointArray | pa.IntegerArray):
            return numbers_of(column)
        column = self._column(name)
        kind = column.type
        if pa.types.is_date(kind):
            column = column.cast(pa.timestamp("s"))
        if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
            ticks = column.view(pa.int64()).to_numpy(zero_copy_only=False)
            return ticks / PER_SECOND[column.type.unit]
        if is_text(kind):
            column = self._numerals(name, column.cast(pa.string()))
        try:
            return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException:
            raise DataError(f"Column {name!r} must hold numbers, not {kind}.") from None

    def _numerals(self, name: str, text: pa.Array) -> pa.Array:
        """The text with null wherever it does not spell a number."""
        import pyarrow.compute as pc

        text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
        for word, numeral in (("true", "1"), ("false", "0"), ("", "nan")):
            text = pc.if_else(pc.equal(text, word), numeral, text)
        readable = pc.match_substring_regex(text, NUMBER_PATTERN).fill_null(True)
        self.faults.append(Fault(name, NOT_A_NUMBER, ~readable.to_numpy(zero_copy_only=False)))
        return pc.if_else(readable, text, pa.scalar(None, pa.string()))

    def _seconds(self, name: str) -> Array | None:
        column = self._column(name)
        if not is_text(column.type):
            return self._role(name)
        codes, texts = self._coded(name)
        seconds = np.array([*map(_iso_seconds, texts), np.nan])[codes]
        self.faults.append(Fault(name, "not an ISO time", np.isnan(seconds) & (codes >= 0)))
        return seconds

    def _coded(self, name: str) -> Coded:
        found = labels.coded(name, self.arrays[name])
        self.faults.append(Fault(name, NULL, found.codes < 0))
        return found

    def _category(self, name: str) -> Coded:
        codes, levels = self._coded(name)
        if self.columns.keeps_spelling:
            return Coded(codes, levels)
        return Coded(codes, list(map(labels.level_of, levels)))

    def _hashed(self, feature: Feature) -> Any:
        from scipy.sparse import csr_matrix

        codes, levels = self._coded(feature.name)
        positions = np.append(buckets(levels, feature.width or 1), np.int32(0))[codes]
        entries = (np.ones(len(codes)), positions, np.arange(len(codes) + 1))
        return csr_matrix(entries, shape=(len(codes), feature.width))

    def _label(self) -> Array | None:
        name, classes = self.columns.label, self.columns.classes
        if name is None or classes is None:
            return self._role(name)
        places, unknown = labels.class_positions(name, self.arrays[name], classes)
        self.faults.append(unknown)
        return places


def _iso_seconds(text: str) -> float:
    from datetime import UTC, datetime

    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _side_by_side(parts: list[Any], rows: int) -> Any:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        # Joined as rows of the transpose, each column is one contiguous copy.
        return np.concatenate([np.empty((0, rows)), *(part.T for part in parts)]).T
    from scipy.sparse import csr_matrix, hstack

    return hstack([csr_matrix(part) for part in parts], format="csr")
