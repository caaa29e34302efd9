"""Rows in this process: NumPy and SciPy arrays, or pandas, Polars and Arrow frames."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from math import ceil, prod
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array
from streaming_glm.design import inputs
from streaming_glm.design.arrow import blocks_of
from streaming_glm.design.block import Block
from streaming_glm.design.columns import (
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

FRAME_ROWS = 2**16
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
        task, width = task.sized(*self.shape), task.width(self.shape[1])
        count = 1 if task.keeps_blocks else threads.worth_using(self.shape[0], width)
        edges = [self.shape[0] * share // count for share in range(count + 1)]
        shares = [self._share(task, start, stop) for start, stop in pairwise(edges)]
        is_thin = (task.keeps_blocks or width <= threads.THIN) and self.shape[0] * width > 10_000
        return reduce(Summary.merge, threads.mapped(task.of_blocks, shares, is_thin))

    def _share(self, task: Task, start: int, stop: int) -> Iterator[Block]:
        key = (start, stop, task.columns.reading)
        if key not in self._kept:
            blocks = self.blocks(task.columns, slice(start, stop))
            if task.is_only_pass or (self.decoded_cells > KEPT_CELLS and not task.keeps_blocks):
                yield from blocks
                return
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
    if not inputs.has_named_columns(data):
        if settings.offset is not None and offset is None:
            raise DataError(
                f"The model takes its offset from the column {settings.offset!r}, which an array "
                "lacks. Pass offset=, or a data frame."
            )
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
    elif label is not None and inputs.holds_other(data, settings.label, label):
        raise DataError(
            f"X has a column {settings.label!r} that differs from y. Drop it, or set label= to "
            "another name to use it as a feature."
        )
    return FrameRows(data, {k: v for k, v in beside.items() if v is not None}, wanted)


class ArrayRows(MemoryRows):
    def __init__(self, matrix: Any, label: Any, weight: Any, offset: Any) -> None:
        super().__init__()
        self.numbers = inputs.matrix_of(matrix)
        self.shape = rows, _ = self.numbers.shape
        self.label = None if label is None else inputs.column_of("y", label, rows)
        self.weight, self.offset = (
            None if values is None else inputs.floats_of(name, inputs.column_of(name, values, rows))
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
        if rows.indices(length)[:2] != (0, length):
            block = block[rows]
        if columns.label and columns.classes:
            labels = inputs.arrow_column("y", self._labels()[rows])
            block.label, fault = class_positions("y", labels, columns.classes)
            block.faults = (fault,)
        elif columns.label:
            block.label = inputs.floats_of("y", self._labels()[rows])
        yield block


class FrameRows(MemoryRows):
    def __init__(self, frame: Any, beside: dict[str, Any], wanted: set[Any] | None) -> None:
        super().__init__()
        if inputs.is_pandas(frame):
            # Columns that are not wanted keep their names, for messages, but are not converted.
            names = [str(name) for name in frame.columns]
            arrays = [
                inputs.arrow_column(name, series)
                if wanted is None or name in wanted
                else pa.nulls(len(frame))
                for name, (_, series) in zip(names, frame.items(), strict=True)
            ]
        else:
            table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
            names, arrays = table.column_names, table.columns
        rows = len(arrays[0]) if arrays else None
        pairs = [pair for pair in zip(names, arrays, strict=True) if pair[0] not in beside]
        pairs += [
            (name, inputs.arrow_column(name, inputs.column_of(name, v, rows)))
            for name, v in beside.items()
        ]
        self.table = pa.table([array for _, array in pairs], [name for name, _ in pairs])
        self.shape, self.decoded_cells = self.table.shape, prod(self.table.shape)

    def schema(self) -> pa.Schema:
        return self.table.schema

    def blocks(self, columns: Columns, rows: slice = ALL) -> Iterator[Block]:
        columns.require(self.table.column_names)
        table = self.table[rows]
        count = ceil(len(table) / FRAME_ROWS) or 1
        return blocks_of(table.to_batches(ceil(len(table) / count) or 1), columns)
