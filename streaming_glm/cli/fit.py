"""Fit a model to files, and store it.

  streaming-glm fit --input claims/ --label cost --family gamma --model claims.glm
  streaming-glm fit --input 'logs/*.csv.gz' --label clicked --family binomial \\
      --features age,region --alpha 0.001 --l1-ratio 1 --model clicks.glm

--input takes files, folders, globs, URIs, or - for standard input.
After an interruption, the same command goes on from its last pass.
"""

from __future__ import annotations

import logging
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import TYPE_CHECKING

from streaming_glm.cli import console, options
from streaming_glm.errors import SettingsError

if TYPE_CHECKING:
    from streaming_glm.files import File
    from streaming_glm.learning.from_files import Engine
    from streaming_glm.state import State

log = logging.getLogger(__name__)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="PATH", help="where to store the model")
    console.add_options(parser)
    options.add_model_options(parser)


def run(args: Namespace) -> None:
    run_here(learn, args)


def run_here(learn: Callable[[Namespace, Engine], None], args: Namespace) -> None:
    from streaming_glm.engines.files import in_this_process

    with console.reporting(args) as progress:
        learn(args, in_this_process(progress))


def learn(args: Namespace, engine: Engine) -> None:
    from streaming_glm import files
    from streaming_glm.files.wanted import required
    from streaming_glm.learning import from_files

    started = perf_counter()
    with console.input_files(args) as found:
        check_destination(args.model, found)
        columns = None
        if declared := options.declared_columns(args):
            schema = files.schema(found, options.named_columns(args), not args.features, declared)
            columns = required(schema, found).names
        state = from_files.fit(options.settings_from(args, columns), found, engine, args.model)
    if not args.features:
        _warn_of_identifiers(state)
    report(state, state.n_rows, len(found), perf_counter() - started, args.model)


def check_destination(location: str, found: list[File]) -> None:
    """Refuses now what would otherwise fail, or destroy data, after the last pass."""
    from streaming_glm.files.listing import format_of
    from streaming_glm.storage import places

    filesystem, path = places.resolve(location)
    if places.is_folder(location):
        raise SettingsError(f"{places.shown(location)} is a folder. Name a file for the model.")
    is_data = format_of(path.rpartition("/")[2])[0] in ("csv", "parquet", "libsvm")
    if (is_data and filesystem.get_file_info(path).is_file) or path in {f.path for f in found}:
        raise SettingsError(f"The model would replace the data in {places.shown(location)}.")
    with suppress(InterruptedError), places.writing(location):
        raise InterruptedError


def report(state: State, rows: int, files: int, seconds: float, location: str) -> None:
    from streaming_glm.storage import places

    log.info(
        f"Learned {rows:,} rows from {files:,} file{'s' * (files != 1)} in {seconds:.1f} s. "
        f"The model has {state.n_rows:,} rows ({state.n_skipped:,} skipped) and is in %s.",
        places.shown(location),
    )


def _warn_of_identifiers(state: State) -> None:
    for name in state.learned()[0].numbers:
        if re.fullmatch(r"(?i)(.*[_ .])?id|index|row|row_?(number|num|no)", name):
            log.warning(
                "Column %r was used as a number, but is named like an identifier. "
                "If it is one, list the other columns in --features.",
                name,
            )
