"""Show a stored model's coefficients, standard errors and fit.

streaming-glm summary claims.glm
streaming-glm summary claims.glm --json
"""

import json
import sys
from argparse import ArgumentParser, Namespace


def add_options(parser: ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("path", nargs="?", metavar="MODEL", help="a model or a checkpoint")
    model.add_argument("--model", metavar="PATH", help="the same, as the other commands spell it")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def run(args: Namespace) -> None:
    from streaming_glm import storage
    from streaming_glm.inference import summarize

    summary = summarize(storage.load(args.path or args.model))
    text = json.dumps(summary.to_dict(), indent=2, allow_nan=False) if args.json else str(summary)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
