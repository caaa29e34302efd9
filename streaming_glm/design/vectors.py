"""Arrow columns of arrays or of Spark ML vectors: made from objects, and read as a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array
from streaming_glm.design.block import NULL, Fault
from streaming_glm.design.columns import MOST_BITS, Feature, is_list, is_ml_vector
from streaming_glm.errors import DataError


def vector_column(vectors: Sequence[Any]) -> pa.Array:
    """In the layout of a Spark ML vector column, where dense and sparse rows may mix."""
    if {kind.__name__ for kind in set(map(type, vectors))} == {"DenseVector"}:
        return _lists([vector.array for vector in vectors], np.float64)
    values = _lists([() if v is None else getattr(v, "values", v) for v in vectors], np.float64)
    sizes = [vector.size if hasattr(vector, "indices") else None for vector in vectors]
    indices = _lists([getattr(vector, "indices", ()) for vector in vectors], np.int32)
    return pa.StructArray.from_arrays(
        [pa.nulls(len(vectors), pa.int8()), pa.array(sizes, pa.int32()), indices, values],
        ["type", "size", "indices", "values"],
        mask=pa.array([vector is None for vector in vectors]),
    )


def _lists(rows: list[Any], kind: type) -> pa.Array:
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, np.concatenate(rows).astype(kind, copy=False))


def vectors_of(column: pa.Array, feature: Feature) -> tuple[Any, list[Fault]]:
    """The matrix (sparse if any row is) and the rows that hold no vector of the right length."""
    if pa.types.is_null(column.type):
        column = column.cast(pa.list_(pa.float64()))
    sizes, indices, values = None, None, column
    if is_ml_vector(column.type):
        _, sizes, indices, values = column.flatten()
    elif not is_list(column.type):
        raise DataError(
            f"Column {feature.name!r} held arrays or vectors, but now has the type {column.type}."
        )
    counts = _lengths(values)
    lengths, is_sparse = counts, np.zeros(len(column), dtype=bool)
    if sizes is not None and sizes.null_count < len(sizes):
        is_sparse = sizes.is_valid().to_numpy(zero_copy_only=False)
        lengths = np.where(is_sparse, sizes.fill_null(0).to_numpy(), counts)
    width = _usual(lengths, feature) if feature.width is None else feature.width
    misfit, null = lengths != width, lengths < 0
    faults = [
        Fault(feature.name, NULL, null),
        Fault(feature.name, "of the wrong length", misfit & ~null),
    ]
    data = _floats(values.flatten(), feature)
    if not is_sparse.any() and not misfit.any():
        return data.reshape(len(column), width), []

    from scipy.sparse import csr_matrix

    counts = np.maximum(counts, 0)
    starts = np.concatenate([[0], np.cumsum(counts)])
    if indices is not None and is_sparse.all():
        positions = indices.flatten().to_numpy()
    else:
        positions = np.arange(len(data)) - np.repeat(starts[:-1], counts)
        if indices is not None and is_sparse.any():
            positions[np.repeat(is_sparse, counts)] = indices.flatten().to_numpy()
    if misfit.any():
        kept = np.repeat(~misfit, counts)
        data, positions = data[kept], positions[kept]
        starts = np.concatenate([[0], np.cumsum(np.where(misfit, 0, counts))])
    if len(positions) and not 0 <= positions.min() <= positions.max() < width:
        raise DataError(f"A sparse vector in {feature.name!r} has an index outside its size.")
    return csr_matrix((data, positions, starts), shape=(len(column), width)), faults


def _lengths(lists: pa.Array) -> Array:
    """Each row's length, or −1 for a null."""
    if not lists.null_count and not pa.types.is_fixed_size_list(lists.type):
        return np.diff(lists.offsets.to_numpy())
    import pyarrow.compute as pc

    return pc.list_value_length(lists).fill_null(-1).to_numpy()


def _usual(lengths: Array, feature: Feature) -> int:
    found, counts = np.unique(lengths[lengths >= 0], return_counts=True)
    width = int(found[counts.argmax()]) if len(found) else 0
    if width > 2**MOST_BITS:
        raise DataError(
            f"The vectors in {feature.name!r} have {width:,} entries; the limit is "
            f"{2**MOST_BITS:,}. Hash them into fewer."
        )
    return width


def _floats(values: pa.Array, feature: Feature) -> Array:
    if values.type != pa.float64():
        try:
            values = values.cast(pa.float64(), safe=False)
        except pa.ArrowException as error:
            raise DataError(f"The arrays in {feature.name!r} must hold numbers: {error}") from None
    return values.to_numpy(zero_copy_only=False)
