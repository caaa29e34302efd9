"""LIBSVM text, as the columns `label` and `features` (a sparse vector, laid out as Spark's)."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streaming_glm.errors import DataError
from streaming_glm.files import cells, text
from streaming_glm.files.listing import File, Part

log = logging.getLogger(__name__)

PROVENANCE_KEY = "libsvm_first_index"
SIGNED = {b"signed": b""}  # marks a field of binary labels, in which -1 stands for 0
VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)
_PAIR = r"\s+\d{1,9}:(?i:[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf))"


class _Rows(NamedTuple):
    labels: pa.Array
    offsets: np.ndarray
    indices: np.ndarray
    values: pa.Array
    broken: pa.Array
    lines: pa.Array


def survey(
    name: str, files: Sequence[File], width: int | None = None, first_index: int | None = None
) -> pa.Field:
    """A vector column, with the two numbers that LIBSVM does not declare as its metadata.

    The files are read for what is not given: only their tops, if a flag gives the width.
    """
    files = [file for file in files if file.format == "libsvm" and file.size]
    if not files:
        return pa.field(name, VECTOR)
    options = files[0].options
    first = options.libsvm_first_index if first_index is None else first_index
    if options.libsvm_first_index not in (None, first):
        raise DataError(f"This model's features count from {first}. Number its files likewise.")
    is_learned, width, last = bool(width), width or options.libsvm_width, 1
    if first is None or not width:
        lowest, last = _extremes(files, only_tops=bool(width) and not is_learned)
        if first is None and is_learned and lowest and last != width:
            raise DataError(
                f"Nothing in {files[0].location} shows whether the model's first feature is its "
                "feature 0 or 1. Give --libsvm-first-index (scikit-learn writes from 0)."
            )
        first = lowest if first is None else first
    metadata = {"width": str(width or last - first + 1), "first_index": str(first)}
    return pa.field(name, VECTOR, metadata=metadata)


def _extremes(files: Sequence[File], only_tops: bool) -> tuple[int, int]:
    lowest = highest = 1
    for file in files:
        for chunk in [text.sample(file)] if only_tops else text.chunks(Part(file)):
            indices = _parse(chunk).indices
            lowest, highest = int(indices.min(initial=lowest)), int(indices.max(initial=highest))
    return lowest, highest


def provenance_of(schema: pa.Schema) -> dict[str, int]:
    """A later file without a feature 0 must be numbered as the first ones were."""
    for field in schema:
        if first_index := (field.metadata or {}).get(b"first_index"):
            return {PROVENANCE_KEY: int(first_index)}
    return {}


class LibsvmReader:
    columns = ("label", "features")

    def __init__(self, file: File, names: Sequence[str]) -> None:
        self.file = file
        head = _parse(text.sample(file))
        self.has_rows = len(head.lines) > 0
        if len(head.lines.filter(head.broken)) > len(head.lines) / 2:
            raise DataError(
                f"{file.location} is not in LIBSVM format (label index:value ...): it has the "
                f"line {head.lines.filter(head.broken)[0].as_py()[:60]!r}. Check --format."
            )

    def is_filler(self, position: int) -> bool:
        return False

    def kind(self, position: int) -> pa.DataType:
        return (cells.NUMBER, VECTOR)[position]

    def read(
        self, part: Part, fields: Mapping[int, pa.Field], every_row: bool
    ) -> Iterator[list[pa.Array]]:
        for rows in map(_parse, text.chunks(part)):
            broken = rows.lines.filter(rows.broken).to_pylist()
            text.report_malformed(self.file, broken, "are not like `label index:value ...`")
            yield [
                self._vectors(rows, field, every_row) if position else self._labels(rows, field)
                for position, field in fields.items()
            ]

    def originals(self) -> Iterator[pa.RecordBatch]:
        for rows in map(_parse, text.chunks(Part(self.file))):
            yield pa.record_batch([rows.labels], ["label"])

    def _labels(self, rows: _Rows, field: pa.Field) -> pa.Array:
        labels = pc.utf8_ltrim(rows.labels, "+")
        if field.metadata == SIGNED:
            labels = pc.replace_substring_regex(labels, r"^-1(\.0*)?$", "0")
        return cells.convert(labels, field.type, self.file.options.na, ".", "The label")

    def _vectors(self, rows: _Rows, field: pa.Field, scoring: bool) -> pa.Array:
        width, first = (int(field.metadata[key]) for key in (b"width", b"first_index"))
        offsets, indices, values = rows.offsets, rows.indices - first, rows.values
        if indices.min(initial=0) < 0:
            raise DataError(
                f"{self.file.location} has a feature 0, but this model's features count from 1. "
                "Write all its files with the same numbering."
            )
        if not (known := indices < width).all():
            fault = f"{self.file.location} has feature {indices.max() + first}, beyond the model's"
            if not scoring:
                raise DataError(f"{fault} {width}. Fit anew with a larger --libsvm-width.")
            log.warning("%s %d. Such features count for nothing.", fault, width)
            offsets = np.append(0, known.cumsum())[offsets]
            indices, values = indices[known], values.filter(pa.array(known))
        count = len(rows.labels)
        return pa.StructArray.from_arrays(
            [
                np.zeros(count, np.int8),
                np.full(count, width, np.int32),
                pa.ListArray.from_arrays(offsets, indices),
                pa.ListArray.from_arrays(offsets, values),
            ],
            fields=list(VECTOR),
            mask=rows.broken,
        )


def _parse(chunk: bytes) -> _Rows:
    lines = pa.array(chunk.decode().replace("\r", "\n").split("\n"), pa.string())
    if b"#" in chunk or b"qid" in chunk:
        lines = pc.replace_substring_regex(lines, r"#.*|\sqid:\d+", "")
    lines = pc.utf8_trim_whitespace(lines)
    lines = lines.filter(pc.not_equal(lines, ""))
    sound = pc.match_substring_regex(lines, rf"^[^\s:,;]+({_PAIR})*$")
    words = pc.ascii_split_whitespace(pc.if_else(sound, lines, ""))
    starts = words.offsets.to_numpy()
    is_pair = np.ones(len(words.values), bool)
    is_pair[starts[:-1]] = False
    halves = pc.split_pattern(words.values.filter(pa.array(is_pair)), ":")
    return _Rows(
        labels=words.values.take(starts[:-1]),
        offsets=starts - np.arange(len(starts), dtype=np.int32),
        indices=pc.list_element(halves, 0).cast(pa.int32()).to_numpy(),
        values=pc.list_element(halves, 1).cast(pa.float64()),
        broken=pc.invert(sound),
        lines=lines,
    )
