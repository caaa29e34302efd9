"""Add new files to a stored model.

  streaming-glm update --model claims.glm --input claims/

The model records the files that it has learned. It skips those, and refuses one that has changed,
so running this every night on one folder counts no row twice. It keeps its settings; the penalty,
the half-life and the policy for bad rows may be changed.
"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from time import perf_counter
from typing import TYPE_CHECKING

from streaming_glm.cli import console, fit, options
from streaming_glm.errors import DataError, SettingsError

if TYPE_CHECKING:
    from streaming_glm.learning.from_files import Engine
    from streaming_glm.state import State

log = logging.getLogger(__name__)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="PATH", help="a model or a checkpoint")
    parser.add_argument("--output", metavar="PATH", help="for the result (default: --model)")
    console.add_options(parser)
    options.add_model_options(parser)


def run(args: Namespace) -> None:
    fit.run_here(learn, args)


def learn(args: Namespace, engine: Engine) -> None:
    from streaming_glm import learning, storage
    from streaming_glm.learning import from_files
    from streaming_glm.storage.format import encode

    started, stored = perf_counter(), storage.load(args.model)
    if "unfinished" in stored.provenance:
        raise SettingsError("This model is an interrupted fit. Run that fit again to finish it.")
    if args.output is None and storage.places.is_folder(args.model):
        raise SettingsError("A checkpoint belongs to its stream. Add --output, for the new model.")
    columns = [feature.name for feature in stored.columns.features] if stored.columns else None
    state = learning.adopt(stored, options.settings_from(args, columns, stored.settings))
    destination = args.output or args.model
    with console.input_files(args, allow_none=True) as found:
        fit.check_destination(destination, found)
        state, new = from_files.update(state, found, engine)
        if known := sum(file.size > 0 for file in found) - len(new):
            log.info("Skipped %s file%s learned before.", f"{known:,}", "s" * (known != 1))
    if state.n_rows == stored.n_rows and state.n_skipped > stored.n_skipped:
        _refuse_unless_wanted(state)
    if storage.places.resolve(destination) != storage.places.resolve(args.model):
        storage.save(state, destination)
    elif new or encode(state) != encode(stored):
        storage.replace(stored, state, destination)
    fit.report(state, state.n_rows - stored.n_rows, len(new), perf_counter() - started, destination)


def _refuse_unless_wanted(state: State) -> None:
    """Once recorded, the files could not be mended."""
    if state.settings.on_bad_rows != "skip_all":
        raise DataError(
            "Every new row was skipped, so the files were not recorded. Mend or remove them."
        )
