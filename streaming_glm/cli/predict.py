"""Score files with a stored model.

  streaming-glm predict --model claims.glm --input new.csv --output scored.parquet
  cat new.csv | streaming-glm predict --model claims.glm > scored.csv

The output has every input row, in order, with its columns and `prediction`: the mean, which for
the binomial family is a probability. It is empty where a row cannot be scored.
A classifier gives the likeliest class, and a `probability[CLASS]` column for each.
"""

from __future__ import annotations

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from streaming_glm.cli import console, options
from streaming_glm.errors import DataError, SettingsError

if TYPE_CHECKING:
    import pyarrow as pa

    from streaming_glm.files import File
    from streaming_glm.state import State

log = logging.getLogger(__name__)

_UNWRITABLE = (".xlsx", ".xls", ".zip", ".xz", ".feather", ".arrow", ".orc", ".avro")


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="PATH", help="a model or a checkpoint")
    add("--output", default="-", metavar="PATH", help="default: standard output")
    add(
        "--output-format",
        choices=["csv", "tsv", "json", "parquet"],
        help="default: from the output's name, or csv",
    )
    add("--column", default="prediction", metavar="NAME", help="default: prediction")
    add("--features", type=options.name_list, metavar="A,B", help="for a model learned from arrays")
    console.add_options(parser)


def run(args: Namespace) -> None:
    import pyarrow as pa

    from streaming_glm import learning, storage
    from streaming_glm.files import writing
    from streaming_glm.files.listing import format_of
    from streaming_glm.storage import places

    state = storage.load(args.model)
    state.learned()
    if args.features:
        state = learning.adopt(state, replace(state.settings, features=args.features))
    if places.resolve(args.output)[1] == places.resolve(args.model)[1]:
        raise SettingsError("--output would replace the model. Name another file.")
    name = places.shown(args.output).rpartition("/")[2].lower()
    if name.endswith(_UNWRITABLE):
        raise SettingsError(f"Cannot write {name}. End the name like .csv, .csv.gz or .parquet.")
    declared, compression = format_of(name)
    format = args.output_format or ("tsv" if ".tsv" in name else declared or "csv")
    with (
        console.reporting(args) as progress,
        console.input_files(args) as found,
        _destination(args.output) as sink,
    ):
        batches = _scored(state, found, args.column, progress)
        if compression:
            with pa.CompressedOutputStream(sink, compression) as packed:
                writing.write(batches, packed, format)
        else:
            writing.write(batches, sink, format)


def _destination(location: str) -> AbstractContextManager[Any]:
    from streaming_glm.storage import places

    if location in ("-", "/dev/stdout"):
        return nullcontext(sys.stdout.buffer)
    if os.path.exists(location) and not os.path.isfile(location):
        return open(location, "wb")  # A pipe or a device is written to, never replaced.
    return places.writing(location)


def _scored(
    state: State, found: list[File], column: str, progress: Callable[[int], None]
) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa

    from streaming_glm import files, scoring
    from streaming_glm.files.wanted import as_learned, required, schema_for

    found = as_learned(state, found)
    schema = required(schema_for(state, found, scoring=True), found)
    rows, unscored, unseen = 0, 0, Counter[str]()
    for file in found:
        for batch, original in files.read_with_originals(file, schema):
            added = _predictions(state, batch, column)
            if taken := added.keys() & original.schema.names:
                raise DataError(
                    f"{file.location} has a column {min(taken)!r}. Choose another --column."
                )
            names = [*original.schema.names, *added]
            yield pa.record_batch([*original.columns, *added.values()], names)
            rows, unscored = rows + len(batch), unscored + added[column].null_count
            unseen += scoring.unseen_levels(state, batch)
            progress(len(batch))
    if not rows:
        yield pa.record_batch([pa.array([], pa.float64())], [column])
    for name, count in unseen.items():
        log.warning(
            f"{count:,} of {rows:,} rows have a level of %r that the model has not seen. "
            "It counts for nothing.",
            name,
        )
    if unscored:
        log.warning(
            f"{unscored:,} of {rows:,} rows have a missing or bad value, and no prediction."
        )


def _predictions(state: State, batch: pa.RecordBatch, column: str) -> dict[str, pa.Array]:
    import numpy as np
    import pyarrow as pa

    from streaming_glm import scoring

    means, classes = scoring.predict(state, batch), state.learned()[0].classes
    if classes is None:
        return {column: pa.array(means, from_pandas=True)}
    shares = means if means.ndim == 2 else np.column_stack([1 - means, means])
    likeliest = pa.array(shares.argmax(axis=1), mask=np.isnan(shares[:, 0]))
    prefix = "probability" if column == "prediction" else column
    return {column: pa.array(classes).take(likeliest)} | {
        f"{prefix}[{label}]": pa.array(share, from_pandas=True)
        for label, share in zip(classes, shares.T, strict=True)
    }
