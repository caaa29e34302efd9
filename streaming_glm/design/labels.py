"""Labels and levels of any type, compared by their text."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm.arrays import Array
from streaming_glm.design.block import UNKNOWN_CLASS, Coded, Fault
from streaming_glm.design.columns import is_text
from streaming_glm.design.scalars import numbers_of
from streaming_glm.errors import DataError

# How files spell booleans, which must be the same levels as Arrow's.
TRUTHS = {spell(word): word for word in ("true", "false") for spell in (str.title, str.upper)}
WRITTEN = {b"written": b""}  # marks a field of labels that are text only because their file is
# Midnight, and the zeros that only show a time's unit.
IDLE_DIGITS = re.compile(r" 00:00:00(\.0+)?$|\.0+(?!\d)|(?<=\.\d{3})(000)+(?!\d)|(?<=\.\d{6})000")


def coded(name: str, column: pa.Array) -> Coded:
    if pa.types.is_dictionary(column.type) and len(column.dictionary) > len(column):
        column = column.dictionary_decode()  # most of its levels are not in these rows
    try:
        encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        levels = as_text(encoded.dictionary)
    except pa.ArrowException:
        raise DataError(f"Column {name!r} of type {column.type} has no levels.") from None
    indices = encoded.indices
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(-1)
    codes = numbers_of(indices).astype(np.intp)
    if None in levels:
        known = np.array([level is not None for level in levels] + [False])
        codes = np.where(known[codes], codes, -1)
    return Coded(codes, [level or "" for level in levels])


def level_of(text: str) -> str:
    return TRUTHS.get(text, text)


def class_positions(name: str, column: pa.Array, classes: tuple[Any, ...]) -> tuple[Array, Fault]:
    """Each label's position among the classes, with NaN for a null or an unknown label."""
    codes, levels = coded(name, column)
    known = {text: place for place, text in enumerate(as_text(pa.array(classes)))}
    loose = {_as_number(text or ""): place for text, place in known.items()}
    found = [known.get(level, loose.get(_as_number(level), np.nan)) for level in levels]
    places = np.array([*found, np.nan])[codes]
    return places, Fault(name, UNKNOWN_CLASS, np.isnan(places) & (codes >= 0))


def _as_number(text: str) -> str:
    """So that a label in a text file finds its class, which may be a boolean or a decimal."""
    if re.fullmatch(r"-?\d+\.\d+", text):
        return _without_scale(Decimal(text))
    return {"false": "0", "true": "1"}.get(level_of(text), text)


def as_written(texts: list[str]) -> list[Any]:
    """Whole numbers, or booleans, if all the texts spell such."""
    if all(re.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0)?", text) for text in texts):
        return [int(text.removesuffix(".0")) for text in texts]
    words = list(map(level_of, texts))
    return [word == "true" for word in words] if set(words) <= {"true", "false"} else texts


def as_text(values: pa.Array) -> list[str | None]:
    """Levels are spelled so that they survive a change of their column's type, as 3 to 3.0."""
    if is_text(values.type):
        return values.to_pylist()
    if pa.types.is_decimal(values.type):
        return [None if value is None else _without_scale(value) for value in values.to_pylist()]
    if not pa.types.is_floating(values.type):
        is_timed = pa.types.is_timestamp(values.type) or pa.types.is_time(values.type)
        texts = values.cast(_without_zone(values.type)).cast(pa.string()).to_pylist()
        return [text and IDLE_DIGITS.sub("", text) for text in texts] if is_timed else texts
    spelled = zip(values.to_pylist(), values.cast(pa.string()).to_pylist(), strict=True)
    return [
        None if value is None or value != value else str(int(value)) if value % 1 == 0 else text
        for value, text in spelled
    ]


def _without_zone(kind: pa.DataType) -> pa.DataType:
    """An instant is spelled in UTC, so that it is one level whatever zone shows it."""
    return pa.timestamp(kind.unit) if pa.types.is_timestamp(kind) else kind


def from_text(texts: Sequence[str | None], kind: pa.DataType) -> list[Any]:
    """Undoes `as_text`."""
    try:
        return pa.array(texts, pa.string()).cast(_without_zone(kind)).cast(kind).to_pylist()
    except pa.ArrowNotImplementedError:
        raise DataError(f"Classes cannot have the type {kind}. Convert them to text.") from None


def check_classes(classes: Sequence[Any]) -> None:
    """They are stored as text, and must come back from it."""
    try:
        array = pa.array(classes)
        from_text(as_text(array), array.type)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(
            f"These classes cannot be stored ({error}). Convert them to text."
        ) from None


def _without_scale(value: Decimal) -> str:
    text = f"{value:f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text
