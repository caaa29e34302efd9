"""Labels and levels of any type, compared by their text."""

from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array
from streaming_glm.design.block import UNKNOWN_CLASS, Coded, Fault
from streaming_glm.design.columns import is_text
from streaming_glm.errors import DataError


def coded(name: str, column: pa.Array) -> Coded:
    try:
        encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        levels = as_text(encoded.dictionary)
    except pa.ArrowException:
        raise DataError(f"Column {name!r} of type {column.type} has no levels.") from None
    indices = encoded.indices
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(-1)
    codes = indices.to_numpy().astype(np.intp)
    if None in levels:
        known = np.array([level is not None for level in levels] + [False])
        codes = np.where(known[codes], codes, -1)
    return Coded(codes, [level or "" for level in levels])


def class_positions(name: str, column: pa.Array, classes: tuple[Any, ...]) -> tuple[Array, Fault]:
    """Each label's position among the classes, with NaN for a null or an unknown label."""
    codes, levels = coded(name, column)
    known = {text: place for place, text in enumerate(as_text(pa.array(classes)))}
    places = np.array([known.get(level, np.nan) for level in levels] + [np.nan])[codes]
    return places, Fault(name, UNKNOWN_CLASS, np.isnan(places) & (codes >= 0))


def as_text(values: pa.Array) -> list[str | None]:
    """3 and 3.0 are spelled alike, so that levels survive a change of their column's type."""
    if not pa.types.is_floating(values.type):
        return (values if is_text(values.type) else values.cast(pa.string())).to_pylist()
    spelled = zip(values.to_pylist(), values.cast(pa.string()).to_pylist(), strict=True)
    return [
        None if value is None or value != value else str(int(value)) if value % 1 == 0 else text
        for value, text in spelled
    ]
