"""What a column of text holds, and its values: numbers (booleans and times too) or categories."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streaming_glm.design.columns import is_list, is_ml_vector
from streaming_glm.errors import DataError
from streaming_glm.files.names import tidy

NUMBER, CATEGORY = pa.float64(), pa.string()
_TIME = pa.timestamp("us", "UTC")

MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", r"\N")
# These could name a category, but not a number.
_NO_NUMBER = r"(?i)^(n\.?/?a\.?|nan|nat|null|none|nil|missing|[-–—?.]+|#[a-z/0]+[!?])$"
_GROUPING = " '’\u00a0\u202f"
_NUMBERS = {
    mark: rf"(?i)^[-+]?(((\d+|[1-9]\d?\d?([{other}{_GROUPING}]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[-+]?\d+)?|inf|infinity)$"
    for mark, other in (".,", ",.")
}
_PLAIN_NUMBER = r"(?i)^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$"
_DRESSED_NUMBER = r"^[-+(]?[$€£¥]? ?-?(\d+([.,]\d+)?|\d{1,3}([., ]\d{3})+([.,]\d+)?) ?[-%$€£)]?$"
_ISO_TIME = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$"
_OTHER_TIME = r"^(\d\d?[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d{4}|\d{4}/\d\d?/\d\d?|\d\d?/\d\d?/\d\d)\b"


def missing_markers(given: Sequence[str] | None) -> list[str]:
    if given is None:
        return ["", *MISSING]
    return ["", *given, *(f"{code}.0" for code in given if re.fullmatch(r"-?\d+", code))]


def without_codes(values: pa.Array, na: Sequence[str] | None) -> pa.Array:
    """A number that stands for a missing value does so however it is spelled or stored."""
    kind, codes = values.type, [float(text) for text in na or () if re.match(_PLAIN_NUMBER, text)]
    if not codes:
        return values
    if is_ml_vector(kind):
        *layout, numbers = values.flatten()
        parts = [*layout, without_codes(numbers, na)]
        return pa.StructArray.from_arrays(parts, fields=list(kind), mask=values.is_null())
    if is_list(kind):
        buffers, inner = values.buffers()[: kind.num_buffers], [without_codes(values.values, na)]
        return pa.Array.from_buffers(kind, len(values), buffers, -1, values.offset, inner)
    numbers = values
    if is_text(kind) or pa.types.is_decimal(kind):
        numbers = values.cast(CATEGORY)
        numbers = _null_where(numbers, pc.invert(_matches(numbers, _PLAIN_NUMBER)))
    elif pa.types.is_floating(kind):
        with np.errstate(over="ignore"):
            codes = np.array(codes).astype(kind.to_pandas_dtype()).tolist()  # rounded alike
    elif not pa.types.is_integer(kind):
        return values
    return _null_where(values, pc.is_in(numbers.cast(NUMBER, safe=False), pa.array(codes)))


def is_text(kind: pa.DataType) -> bool:
    return kind in (CATEGORY, pa.large_string()) or pa.types.is_dictionary(kind)


def count(cells: pa.Array, pattern: str) -> int:
    return pc.sum(_matches(cells, pattern)).as_py() or 0  # true_count crashes pyarrow 14.


def kind_of(cells: pa.Array, na: Sequence[str] | None, where: str) -> pa.DataType:
    """Judges a sample. A few stray words leave a column numeric; a real mixture is refused."""
    cells = _without(_clean(cells, na), _NO_NUMBER).drop_null()
    numeric = pc.or_(*(_matches(cells, pattern) for pattern in _NUMBERS.values()))
    numbers, words = cells.filter(numeric), cells.filter(pc.invert(numeric))
    if len(words) <= min(len(numbers), max(2, len(cells) // 100)):
        return NUMBER

    def mostly(pattern: str) -> bool:
        return 2 * count(words, pattern) > len(words)

    if len(numbers) >= len(words) or len(numbers.unique()) > len(words.unique()) + 20:
        fault = f"both numbers and text such as {words[0].as_py()!r}"
        remedy = "Give that text to --na if it means a missing value"
    elif mostly(_DRESSED_NUMBER):
        fault, remedy = f"numbers written like {words[0].as_py()!r}", "Save them as plain numbers"
    elif mostly(_OTHER_TIME):
        fault, remedy = f"dates written like {words[0].as_py()!r}", "Save them like 2024-01-31"
    else:
        return NUMBER if mostly("(?i)^(true|false)$") or mostly(_ISO_TIME) else CATEGORY
    raise DataError(
        f"{where} holds {fault}. {remedy}, declare the column with --categorical, "
        "or leave it out of --features."
    )


def decimal_mark(cells: pa.Array) -> str | None:
    """The mark that the cells prove. 1,5 and 0.125 prove one; 12 and 1,234 do not."""
    cells = _signed(pc.utf8_trim_whitespace(cells))
    points, commas = (count(cells, pattern) for pattern in _NUMBERS.values())
    return "." if points > commas else "," if commas > points else None


def convert(
    cells: pa.Array, kind: pa.DataType, na: Sequence[str] | None, mark: str | None, where: str
) -> pa.Array:
    """The cells' values. Numbers among words stay text: the model reads true and counts oops."""
    if is_text(kind):
        return _categories(cells, na)
    cells = _without(_clean(cells, na), _NO_NUMBER)
    if 2 * count(cells, _ISO_TIME) > len(cells) - cells.null_count:
        return _times(cells)
    return _numbers(cells, mark or decimal_mark(cells), where)


def _numbers(cells: pa.Array, mark: str | None, where: str) -> pa.Array:
    if mark is None:
        unclear = cells.filter(_matches(cells, r"^[-+]?\d+[.,]\d{3}$"))
        if len(unclear):
            raise DataError(
                f"{where} holds {unclear[0].as_py()!r}, which could have a decimal mark or a "
                "thousands separator. Say which is the decimal mark: --decimal . or --decimal ,"
            )
    if mark != ",":
        with suppress(pa.ArrowInvalid):
            return cells.cast(NUMBER)
    plain = pc.replace_substring_regex(cells, f"[{'.' if mark == ',' else ','}{_GROUPING}+]", "")
    plain = pc.replace_substring(plain, ",", ".")
    cells = pc.if_else(_matches(cells, _NUMBERS[mark or "."]), plain, cells)
    with suppress(pa.ArrowInvalid):
        return cells.cast(NUMBER)
    return cells


def _categories(cells: pa.Array, na: Sequence[str] | None) -> pa.Array:
    encoded = cells.dictionary_encode()
    levels = pc.utf8_trim_whitespace(encoded.dictionary)
    if count(levels, r"[^\x00-\x7f]"):
        levels = pa.array(map(tidy, levels.to_pylist()), CATEGORY)
    # pandas writes the code 7 as 7.0 in any file where the column has a gap.
    levels = pc.replace_substring_regex(levels, r"^(-?\d+)\.0$", r"\1")
    return _null_where(levels, pc.is_in(levels, pa.array(missing_markers(na)))).take(
        encoded.indices
    )


def _times(cells: pa.Array) -> pa.Array:
    for kind in (pa.timestamp("us"), _TIME):
        with suppress(pa.ArrowInvalid):
            return cells.cast(kind).cast(_TIME)
    return pa.array(map(_time, cells.to_pylist()), _TIME)


def _time(text: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(re.sub(" UTC$", "Z", text or ""))
    except ValueError:
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _clean(cells: pa.Array, na: Sequence[str] | None) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return _signed(_null_where(cells, pc.is_in(cells, pa.array(missing_markers(na)))))


def _signed(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(cells, "\N{MINUS SIGN}", "-")


def _without(cells: pa.Array, pattern: str) -> pa.Array:
    return _null_where(cells, _matches(cells, pattern))


def _null_where(cells: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.scalar(None, cells.type), cells)


def _matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, pattern)
