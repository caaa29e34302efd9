"""Keeps a frame's Arrow bytes on the executors, for a fit that passes over them many times.

Spark would otherwise read the source again, and convert each cell again, on every pass. The bytes
are cut into small pieces because Spark 3.5 limits an Arrow batch by its rows, not by its size.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.engines.spark.tree import Batches

PIECE_BYTES = 1 << 13


def keep(frame: Any) -> Any:
    return frame.mapInArrow(_cut, "piece binary, is_last boolean").persist()


def restored(batches: Batches) -> Iterator[pa.RecordBatch]:
    parts: list[pa.Buffer] = []
    for batch in batches:
        pieces, is_last = batch.columns
        kind = np.int64 if pa.types.is_large_binary(pieces.type) else np.int32
        offsets = np.frombuffer(pieces.buffers()[1], kind, len(pieces) + 1)
        data, start = pieces.buffers()[2], 0
        for last in np.flatnonzero(is_last.to_numpy(zero_copy_only=False)):
            parts.append(data[start : (start := int(offsets[last + 1]))])
            yield from pa.ipc.open_stream(parts[0] if len(parts) == 1 else b"".join(parts))
            parts = []
        if start < offsets[-1]:
            parts.append(data[start : int(offsets[-1])])


def _cut(batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        data = sink.getvalue()
        offsets = np.append(np.arange(0, data.size, PIECE_BYTES), data.size).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), data]
        pieces = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
        yield pa.record_batch([pieces, pa.array(offsets[1:] == data.size)], ["piece", "is_last"])
