"""Parquet, read page by page, so that memory does not depend on the size of a row group."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from streaming_glm.files.listing import File, Part
from streaming_glm.files.names import tidy

BATCH_VALUES = 1 << 21
SKIPPING_COST = 0.5  # of a row, beside that of learning it


class ParquetReader:
    def __init__(self, file: File, names: Sequence[str]) -> None:
        self.file = file
        with file.filesystem.open_input_file(file.path) as source:
            parquet = pq.ParquetFile(source)
            self._metadata, self._schema = parquet.metadata, parquet.schema_arrow
        self.columns = list(map(tidy, self._schema.names))
        self.rows = self._metadata.num_rows
        self.has_rows = self.rows > 0

    def is_filler(self, position: int) -> bool:
        return self.columns[position] in (self._schema.pandas_metadata or {}).get(
            "index_columns", []
        )

    def kind(self, position: int) -> pa.DataType:
        kind = self._schema.field(position).type
        return pa.float64() if pa.types.is_null(kind) else kind

    def read(
        self, part: Part, fields: Mapping[int, pa.Field], every_row: bool
    ) -> Iterator[list[pa.Array]]:
        names = [self._schema.field(position).name for position in fields]
        # Reading text as a dictionary spares hashing each cell, but may cut batches elsewhere.
        texts = [n for n in names if not every_row and self._schema.field(n).type in _TEXT]
        for batch in self._batches(part, names, texts):
            yield batch.select(names).columns

    def originals(self) -> Iterator[pa.RecordBatch]:
        return self._batches(Part(self.file), None, [])

    def _batches(
        self, part: Part, names: list[str] | None, texts: list[str]
    ) -> Iterator[pa.RecordBatch]:
        metadata = self._metadata
        ends = list(accumulate(group.num_rows for group in _groups(metadata)))
        start, stop = (_cut(share * metadata.num_rows, ends) for share in (part.start, part.stop))
        # A thread for each column hides a store's latency. On a disk it only slows the reducers.
        is_remote = self.file.filesystem.type_name != "local"
        with self.file.filesystem.open_input_file(self.file.path) as source:
            parquet = pq.ParquetFile(
                source,
                metadata=metadata,
                read_dictionary=texts,
                buffer_size=1 << 16,
                pre_buffer=False,
            )
            end = 0
            for index, group in enumerate(_groups(metadata)):
                row, end = end, end + group.num_rows
                if max(row, start) >= min(end, stop):
                    continue
                for batch in parquet.iter_batches(_batch_rows(group), [index], names, is_remote):
                    if row + len(batch) > start:
                        first = max(start - row, 0)
                        yield batch.slice(first, stop - row - first)
                    row += len(batch)
                    if row >= stop:
                        return


_TEXT = (pa.string(), pa.large_string())


def _groups(metadata: pq.FileMetaData) -> Iterator[pq.RowGroupMetaData]:
    return map(metadata.row_group, range(metadata.num_row_groups))


def _cut(row: float, ends: list[int]) -> int:
    """A little later than asked: whoever starts inside a row group must decode it up to there."""
    group = bisect_right(ends, row)
    if group == len(ends):
        return round(row)
    before, after = row - (ends[group - 1] if group else 0), ends[group] - row
    return round(row + SKIPPING_COST * before * after / (before + after))


def _batch_rows(group: pq.RowGroupMetaData) -> int:
    # Values and not columns are counted, because one column may hold a long vector.
    values = sum(group.column(index).num_values for index in range(group.num_columns))
    return max(16, min(1 << 16, BATCH_VALUES * group.num_rows // max(values, 1)))
