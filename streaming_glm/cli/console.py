"""What the file commands share: notes and progress on standard error, rows on standard input."""

from __future__ import annotations

import logging
import os
import shutil
import signal
import stat
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from streaming_glm.cli import options
from streaming_glm.errors import SettingsError

if TYPE_CHECKING:
    from streaming_glm.files import File


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--quiet", action="store_true", help="print only warnings and errors")
    options.add_input_options(parser)


@contextmanager
def reporting(args: Namespace) -> Iterator[Callable[[int], None]]:
    """Shows the package's log, and on a terminal a bar that the yielded function advances."""
    from tqdm import tqdm

    said = set()

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            # Each pass over a file would repeat its warnings.
            if (line := record.getMessage()) not in said:
                said.add(line)
                tqdm.write(
                    f"warning: {line}" if record.levelno > logging.INFO else line, sys.stderr
                )

    passes = 0

    def advance(rows: int) -> None:
        nonlocal passes
        if rows == 0:
            passes += 1
            bar.desc = f"pass {passes}"
            bar.total, bar.n = bar.n or None, 0
        bar.update(rows)

    log, notes = logging.getLogger("streaming_glm"), Notes()
    level = log.level
    log.addHandler(notes)
    log.setLevel(logging.WARNING if args.quiet else logging.INFO)
    # A scheduler's SIGTERM should clear away half-written files, as Ctrl-C does.
    on_term = signal.signal(signal.SIGTERM, signal.default_int_handler)
    hidden = args.quiet or not sys.stderr.isatty()
    try:
        with tqdm(unit=" rows", unit_scale=True, leave=False, delay=0.3, disable=hidden) as bar:
            yield advance
    finally:
        signal.signal(signal.SIGTERM, on_term)
        log.removeHandler(notes)
        log.setLevel(level)


@contextmanager
def input_files(args: Namespace, allow_none: bool = False) -> Iterator[list[File]]:
    """The files of --input. A pipe is copied to a temporary file, as a fit rereads its rows."""
    from streaming_glm import files
    from streaming_glm.files import ledger

    if args.input is None and sys.stdin.isatty():
        raise SettingsError("Name the data with --input, or pipe it in.")
    read_options = options.read_options_from(args)
    inputs = args.input or ["-"]
    if not any(map(is_pipe, inputs)):
        yield files.find(inputs, read_options, allow_none)
        return
    if len(inputs) > 1:
        raise SettingsError("A pipe must be the only --input.")
    with ExitStack() as stack:
        source = sys.stdin.buffer if inputs == ["-"] else stack.enter_context(open(inputs[0], "rb"))
        copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="streaming-glm-"))
        shutil.copyfileobj(source, copy)
        copy.flush()
        (file,) = files.find([copy.name], replace(read_options, format=args.format or "csv"))
        yield [replace(file, location=ledger.PIPE)]


def is_pipe(path: str) -> bool:
    if path in ("-", "/dev/stdin"):
        return True
    return os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)
