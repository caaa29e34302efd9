"""Checks the user's in-memory objects, and converts them to NumPy or Arrow."""

from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array
from streaming_glm.design.columns import MOST_BITS
from streaming_glm.design.vectors import vector_column
from streaming_glm.errors import DataError


def is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def _is_arrow(data: Any) -> bool:
    return isinstance(data, pa.Table | pa.RecordBatch)


def has_named_columns(data: Any) -> bool:
    if is_pandas(data):
        is_numbered = all(not isinstance(name, str) for name in data.columns)
        return not (is_numbered and all(kind.kind in "fiub" for kind in data.dtypes))
    return _is_arrow(data) or hasattr(data, "get_columns")


def holds_other(frame: Any, name: str, values: Any) -> bool:
    if name not in list(frame.schema.names if _is_arrow(frame) else frame.columns):
        return False
    own, given = np.asarray(frame[name]), np.ravel(values)
    return own.shape != given.shape or not ((own == given) | (own != own)).all()


def arrow_column(name: str, values: Any) -> Any:
    kind = getattr(values, "dtype", None)
    if isinstance(kind, np.dtype) and kind.kind in "fiu" and kind.isnative and kind.itemsize <= 8:
        return pa.array(np.asarray(values))  # far quicker, and NaN means what a null would
    if hasattr(kind, "fill_value"):
        values = np.asarray(values)  # a pandas sparse column
    elif hasattr(values, "cat") and str(values.cat.categories.dtype).startswith(
        ("interval", "period")
    ):
        values = values.cat.rename_categories(str)
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException as error:
        cells = [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in values]
        if all(cell is None or hasattr(cell, "toArray") for cell in cells):
            return vector_column(cells)
        raise DataError(
            f"Column {name!r} must hold values of one type, such as numbers or text: {error}"
        ) from None


def _array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    try:
        return np.asarray(values)
    except ValueError:
        raise DataError("The rows must all have one length.") from None


def matrix_of(matrix: Any) -> Any:
    if hasattr(matrix, "tocsr"):
        from scipy.sparse import csr_matrix

        try:
            matrix = csr_matrix(matrix, dtype=np.float64)
        except ValueError as error:
            raise DataError(f"The sparse matrix is malformed: {error}.") from None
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
            matrix = floats_of("X", matrix)
    if matrix.shape[1] > 2**MOST_BITS:
        raise DataError(f"X has {matrix.shape[1]:,} features; the limit is {2**MOST_BITS:,}.")
    return matrix


def column_of(name: str, values: Any, rows: int | None) -> Array:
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


def floats_of(name: str, values: Array) -> Array:
    if values.dtype.kind == "c":
        raise DataError(f"Complex data not supported, and {name} is complex.")
    if values.dtype.kind in "mM":
        span = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
        return span / np.timedelta64(1, "s")
    if values.dtype == object:
        from pandas import isna

        values = np.where(isna(values), np.nan, values)
    try:
        return values.astype(np.float64, copy=False)
    except ValueError as error:
        raise DataError(
            f"{name} must hold numbers ({error}). For categories, pass a data frame."
        ) from None
