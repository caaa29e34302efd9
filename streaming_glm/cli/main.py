"""The subcommands, and the one place where an error becomes a line and an exit status."""

import os
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from importlib import import_module
from io import StringIO
from typing import Any, NoReturn, Protocol

from streaming_glm.errors import SettingsError, StreamingGLMError

# Each is a module of this package: its docstring is the help, and it is a Command.
SUBCOMMANDS = ("fit", "update", "predict", "summary", "report", "stream")

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


class Command(Protocol):
    def add_options(self, parser: ArgumentParser) -> None: ...

    def run(self, args: Namespace) -> int | None: ...


class Parser(ArgumentParser):
    """Reports a mistake as every other error is reported, and not with a screen of usage."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog="streaming-glm",
        description="Generalized linear models that learn from files and streams.",
        epilog="Exit status: 0 done, 1 bad data or storage, 2 bad options, 130 interrupted.",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in SUBCOMMANDS:
        command = import_module(f"{__package__}.{name}")
        about = command.__doc__ or ""
        subparser = subparsers.add_parser(
            name, help=about.partition("\n")[0], description=about, usage="%(prog)s [options]"
        )
        command.add_options(subparser)
        subparser.set_defaults(run=command.run)
    return _execute(parser, argv)


def run(
    command: Command, argv: Sequence[str] | None = None, silent: bool = False, **defaults: object
) -> int:
    """Runs one command as a program of its own. `defaults` replace those of its flags.

    A process is `silent` if another, which meets the same errors, speaks for it.
    """
    parser = Parser(description=command.__doc__, usage="%(prog)s [options]")
    command.add_options(parser)
    parser.set_defaults(run=command.run, **defaults)
    return _execute(parser, argv, silent)


def _execute(parser: ArgumentParser, argv: Sequence[str] | None, silent: bool = False) -> int:
    try:
        with redirect_stdout(StringIO()) if silent else nullcontext():
            args = parser.parse_args(argv)
        status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (StreamingGLMError, OSError) as error:
        if not silent:
            print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return MISUSED if isinstance(error, SettingsError) else FAILED
    except MemoryError as error:
        print(f"error: Out of memory. {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
