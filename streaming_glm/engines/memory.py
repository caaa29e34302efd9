"""Rows in this process: NumPy and SciPy arrays, or pandas, Polars and Arrow frames."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array
from streaming_glm.design.arrow import blocks_of
from streaming_glm.design.block import Block
from streaming_glm.design.columns import (
    MOST_BITS,
    OFFSET_ARGUMENT,
    WEIGHT_ARGUMENT,
    Columns,
    name_of,
)
from streaming_glm.design.labels import class_positions
from streaming_glm.engines import threads
from streaming_glm.errors import DataError
from streaming_glm.reduction.summary import Summary
from streaming_glm.reduction.task import Task
from streaming_glm.settings import Settings

FRAME_ROWS = 2**15
KEPT_CELLS = 2**24  # a frame up to this size is decoded once for all passes
ALL = slice(None)


class MemoryRows(ABC):
    bad_rows = "raise"
    shape: tuple[int, int]
    decoded_cells = 0  # how many the blocks hold beyond the user's own data

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int, str | None], list[Block]] = {}

    @abstractmethod
    def blocks(self, columns: Columns, rows: slice = ALL) -> Iterator[Block]: ...

    def schema(self) -> pa.Schema | None:
        return None

    def reduce(self, task: Task) -> Summary:
        task = task.sized(*self.shape)
        count = (
            1
            if task.keeps_blocks
            else threads.worth_using(self.shape[0], task.width(self.shape[1]))
        )
        edges = [self.shape[0] * share // count for share in range(count + 1)]
        shares = [self._share(task, start, stop) for start, stop in pairwise(edges)]
        is_narrow = task.keeps_blocks or (self.shape[1] <= 256 and task.measure.degree == 1)
        is_thin = is_narrow and prod(self.shape) > 10_000
        return reduce(Summary.merge, threads.mapped(task.of_blocks, shares, is_thin))

    def _share(self, task: Task, start: int, stop: int) -> Iterator[Block]:
        blocks = self.blocks(task.columns, slice(start, stop))
        if task.is_only_pass or (self.decoded_cells > KEPT_CELLS and not task.keeps_blocks):
            yield from blocks
            return
        key = (start, stop, task.columns.label)
        if key not in self._kept:
            self._kept[key] = list(blocks)
        yield from self._kept[key]


def rows_of(
    settings: Settings,
    data: Any,
    label: Any = None,
    weight: Any = None,
    offset: Any = None,
    known: Columns | None = None,
) -> MemoryRows:
    """`data` is X beside its `label`, or a frame. `known` spares converting its other columns."""
    if not _has_named_columns(data):
        return ArrayRows(data, label, weight, offset)
    beside = {
        settings.label: label,
        settings.weight or WEIGHT_ARGUMENT: weight,
        settings.offset or OFFSET_ARGUMENT: offset,
    }
    wanted = None
    if known is not None and not known.is_unnamed:
        wanted = {*known.needed, *beside, settings.time}
    elif settings.features is not None:
        wanted = {*map(name_of, settings.features), *beside, settings.time}
    return FrameRows(data, {k: v for k, v in beside.items() if v is not None}, wanted)


class ArrayRows(MemoryRows):
    def __init__(self, matrix: Any, label: Any, weight: Any, offset: Any) -> None:
        super().__init__()
        self.numbers = _matrix(matrix)
        self.shape = rows, _ = self.numbers.shape
        self.label = None if label is None else _column("y", label, rows)
        self.weight, self.offset = (
            None if values is None else _floats(name, _column(name, values, rows))
            for name, values in (("sample_weight", weight), ("offset", offset))
        )

    def labels_as_frame(self, settings: Settings) -> FrameRows:
        weight = np.ones(len(self._labels())) if self.weight is None else self.weight
        beside = {settings.label: self._labels(), settings.weight or WEIGHT_ARGUMENT: weight}
        return FrameRows(pa.table({}), beside, None)

    def _labels(self) -> Array:
        if self.label is None:
            raise DataError(
                "Learning from an array requires y to be passed, but the target y is None. "
                "Pass (X, y), or a data frame with a label column."
            )
        return self.label

    def blocks(self, columns: Columns, rows: slice = ALL) -> Iterator[Block]:
        length, width = self.shape
        if not length:
            return
        if columns.categorical or columns.time:
            raise DataError("Categories and times are read by column name. Pass a data frame.")
        unknown = [feature for feature in columns.features if feature.width is None]
        if len(unknown) == 1 and width >= columns.width:
            sized = replace(unknown[0], width=width - columns.width)
            features = tuple(sized if f is unknown[0] else f for f in columns.features)
            columns = replace(columns, features=features)
        if width != columns.width:
            raise DataError(
                f"X has {width} features, but StreamingGLM is expecting {columns.width} features "
                "as input. Pass the same columns each time."
            )
        block = Block(columns, self.numbers, weight=self.weight, offset=self.offset)
        if columns.label and columns.classes:
            block.label, fault = class_positions("y", _arrow("y", self._labels()), columns.classes)
            block.faults = (fault,)
        elif columns.label:
            block.label = _floats("y", self._labels())
        yield block if rows.indices(length)[:2] == (0, length) else block[rows]


class FrameRows(MemoryRows):
    def __init__(self, frame: Any, beside: dict[str, Any], wanted: set[Any] | None) -> None:
        super().__init__()
        if _is_pandas(frame):
            # Columns that are not wanted keep their names, for messages, but are not converted.
            names = [str(name) for name in frame.columns]
            arrays = [
                _arrow(name, series) if wanted is None or name in wanted else pa.nulls(len(frame))
                for name, (_, series) in zip(names, frame.items(), strict=True)
            ]
        else:
            table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
            names, arrays = table.column_names, table.columns
        rows = len(arrays[0]) if arrays else None
        pairs = [pair for pair in zip(names, arrays, strict=True) if pair[0] not in beside]
        pairs += [(name, _arrow(name, _column(name, v, rows))) for name, v in beside.items()]
        self.table = pa.table([array for _, array in pairs], [name for name, _ in pairs])
        self.shape, self.decoded_cells = self.table.shape, prod(self.table.shape)

    def schema(self) -> pa.Schema:
        return self.table.schema

    def blocks(self, columns: Columns, rows: slice = ALL) -> Iterator[Block]:
        columns.require(self.table.column_names)
        return blocks_of(self.table[rows].to_batches(FRAME_ROWS), columns)


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def _has_named_columns(data: Any) -> bool:
    if _is_pandas(data):
        is_numbered = all(not isinstance(name, str) for name in data.columns)
        return not (is_numbered and all(kind.kind in "fiub" for kind in data.dtypes))
    return isinstance(data, pa.Table | pa.RecordBatch) or hasattr(data, "get_columns")


def _arrow(name: str, values: Any) -> Any:
    if getattr(values, "dtype", None) is not None and hasattr(values.dtype, "fill_value"):
        values = np.asarray(values)  # a pandas sparse column
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException as error:
        raise DataError(f"Column {name!r} must hold values of one type: {error}") from None


def _array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    try:
        return np.asarray(values)
    except ValueError:
        raise DataError("The rows must all have one length.") from None


def _matrix(matrix: Any) -> Any:
    if hasattr(matrix, "tocsr"):
        from scipy.sparse import csr_matrix

        matrix = csr_matrix(matrix, dtype=np.float64)
    else:
        matrix = _array(matrix)
        if matrix.shape == (0,):
            return np.empty((0, 0))
        if matrix.ndim != 2:
            raise DataError(
                f"X must have 2 dimensions, rows by features, but has {matrix.ndim}. Reshape your "
                "data: X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
            )
        if matrix.dtype.kind not in "fiub":
            matrix = _floats("X", matrix)
    if matrix.shape[1] > 2**MOST_BITS:
        raise DataError(f"X has {matrix.shape[1]:,} features; the limit is {2**MOST_BITS:,}.")
    return matrix


def _column(name: str, values: Any, rows: int | None) -> Array:
    column = _array(values)
    if column.ndim == 0 and name != "y" and rows is not None:
        column = np.full(rows, column)
    if column.shape[1:] == (1,):
        column = column[:, 0]
    if column.ndim != 1 or rows not in (None, len(column)):
        raise DataError(
            f"{name.strip('<>')} must have one value for each of the {rows} rows, "
            f"but has the shape {column.shape}."
        )
    return column


def _floats(name: str, values: Array) -> Array:
    if values.dtype.kind == "c":
        raise DataError(f"Complex data not supported, and {name} is complex.")
    if values.dtype == object:
        from pandas import isna

        values = np.where(isna(values), np.nan, values)
    try:
        return values.astype(np.float64, copy=False)
    except ValueError as error:
        raise DataError(
            f"{name} must hold numbers ({error}). For categories, pass a data frame."
        ) from None
