"""Fit a model to files on many MPI ranks, each of which reads only its share.

  mpiexec -n 8 python jobs/mpi_fit.py --input data/ --label y --family binomial --model out.glm

The flags are those of `streaming-glm fit`, and with --update those of `streaming-glm update`.
After an interruption, the same command goes on from its last pass, on any number of ranks.
"""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

from streaming_glm.cli import console, fit, update
from streaming_glm.cli import main as program
from streaming_glm.errors import SettingsError

_RANKS = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")


def main(argv: Sequence[str] | None = None) -> int:
    return program.run(sys.modules[__name__], argv, silent=not _is_first())


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--update", action="store_true", help="add new files to the stored model")
    parser.add_argument("--output", metavar="PATH", help="with --update (default: --model)")
    fit.add_options(parser)


def run(args: Namespace) -> None:
    from streaming_glm.engines.mpi import world
    from streaming_glm.engines.mpi.rows import shared_files
    from streaming_glm.engines.mpi.team import team_of

    if not args.input or any(map(console.is_pipe, args.input)):
        raise SettingsError(
            "Give --input files that every rank can read. Ranks cannot share a pipe."
        )
    if args.output and not args.update:
        raise SettingsError("--output applies only with --update. A new model goes to --model.")
    command = update if args.update else fit
    try:
        world.library()
    except SettingsError as error:
        sys.exit(f"error: {error}")  # Said by each rank, since the first one's machine may have it.
    with team_of() as team, console.reporting(args) as progress:
        # Python handles no signal while it waits in MPI. A rank that dies ends the whole job.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        if team.comm.rank == 0:
            team.watcher = progress
        team.run(lambda: command.learn(args, partial(shared_files, team)))


def _is_first() -> bool:
    """From the launcher and not from MPI, which may be what is broken."""
    return next((os.environ[name] for name in _RANKS if name in os.environ), "0") == "0"
