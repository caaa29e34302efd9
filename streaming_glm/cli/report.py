"""Write one self-contained HTML page about a stored model.

  streaming-glm report claims.glm
  streaming-glm report sales-model/ --output sales.html

The page has the coefficients, the error and the throughput over time, and the skipped rows. A
running job's checkpoint is only read, so the job goes on undisturbed.
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import PurePosixPath

from streaming_glm.errors import SettingsError


def add_options(parser: ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("path", nargs="?", metavar="MODEL", help="a model or a checkpoint")
    model.add_argument("--model", metavar="PATH", help="the same, as the other commands spell it")
    parser.add_argument(
        "--output",
        "-o",
        metavar="PATH",
        help="default: the model's name with .html, in this folder; - is standard output",
    )


def run(args: Namespace) -> None:
    from streaming_glm import storage
    from streaming_glm.storage import places
    from streaming_glm.views import page

    location = args.path or args.model or ""
    state = storage.load(location)
    # The name alone: a page gets passed around, and a path or URI may say more than it should.
    name = PurePosixPath(places.resolve(location)[1]).name
    output = args.output or f"{name.removesuffix('.glm')}.html"
    if output in ("-", "/dev/stdout"):
        sys.stdout.buffer.write(page.html(state, name).encode())
        return
    if places.resolve(output)[1] == places.resolve(location)[1]:
        raise SettingsError("--output would replace the model. Name another file.")
    page.write(state, output, name)
    print(f"Wrote {places.shown(output)}")
