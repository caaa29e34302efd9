"""Reads an Arrow column of floats or integers."""

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array


def numbers_of(column: pa.Array) -> Array:
    """A null becomes NaN. `to_numpy` would import pandas, which is a fifth of a short command."""
    if column.null_count or not len(column):
        return column.to_numpy(zero_copy_only=False)
    kind = np.dtype(column.type.to_pandas_dtype())
    return np.frombuffer(column.buffers()[1], kind, len(column), column.offset * kind.itemsize)
