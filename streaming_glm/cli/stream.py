"""Learn from a folder as files arrive in it, or from any Spark source.

The model is stored in --checkpoint with every batch. Stop with Ctrl-C, and the same command goes
on where it left off, with no row lost or counted twice. With no input it runs a demo.

examples:
  --input sales/ --label price --checkpoint sales-model/
  --input sales/ --label price --checkpoint sales-model/ --available-now
  --format kafka --option kafka.bootstrap.servers=HOST:9092 subscribe=sales \\
      --label price --checkpoint sales-model/
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from streaming_glm.cli import options


def add_options(parser: ArgumentParser) -> None:
    options.add_input_options(parser)
    add = parser.add_argument_group("stream").add_argument
    add("--checkpoint", metavar="FOLDER", help="holds the model and the place in the stream")
    add("--available-now", action="store_true", help="learn what is there, then stop")
    add(
        "--model",
        metavar="FILE",
        help="a model to go on from, if it exists; it is written when the job stops",
    )
    add("--max-files-per-batch", type=_count, metavar="N", help="default: 100")
    add("--interval", type=_count, metavar="SECONDS", help="between batches (default: none)")
    add(
        "--option",
        nargs="+",
        action="extend",
        type=_option,
        metavar="KEY=VALUE",
        help="for Spark's reader; --format may then be any Spark source, such as kafka or delta",
    )
    add("--spark-log", choices=["off", "error", "warn", "info"], default="off", help="default: off")
    options.add_model_options(parser)
    parser.set_defaults(default_alpha=0.0)


def run(args: Namespace) -> int:
    from streaming_glm.cli.streaming import job

    return job.run(args)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number, 1 or more, not {text!r}")
    return int(text)


def _option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:  # The text may be a password, so it is not repeated.
        raise ArgumentTypeError("expected KEY=VALUE")
    return key, value
