"""A streaming job from start to stop."""

from __future__ import annotations

import re
import tempfile
from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event
from typing import Any

from streaming_glm import learning, storage
from streaming_glm.cli import options
from streaming_glm.cli.fit import check_destination
from streaming_glm.cli.streaming import demo, display, stopping
from streaming_glm.cli.streaming.inputs import Input
from streaming_glm.engines.spark import session as sessions
from streaming_glm.engines.spark import structured
from streaming_glm.engines.spark.lock import alone_on
from streaming_glm.engines.spark.place import Place, place_of
from streaming_glm.engines.spark.progress import Progress
from streaming_glm.errors import SettingsError, StreamingGLMError
from streaming_glm.state import State
from streaming_glm.storage import places
from streaming_glm.storage.checkpoint import Versions


def run(args: Namespace) -> int:
    sessions.require_spark()
    if args.model:
        check_destination(args.model, [])
    with ExitStack() as stack:
        stack.enter_context(display.warnings_shown())
        folder = args.checkpoint
        if not folder:
            scratch = tempfile.TemporaryDirectory(
                prefix="streaming-glm-", ignore_cleanup_errors=True
            )
            folder = stack.enter_context(scratch)
        if not (args.input or args.format or args.option):
            display.say(demo.prepare(args, Path(folder).expanduser() / "flights"))
        elif not args.checkpoint:
            display.say("There is no --checkpoint, so the next run will start from the beginning.")
        job = Job(args, place_of(folder if args.checkpoint else f"file://{folder}"))
        stack.enter_context(alone_on(job.place))
        try:
            state = job.learn(stack)
        except (StreamingGLMError, OSError):
            raise
        except Exception as error:
            if not type(error).__module__.startswith(("pyspark", "py4j")):
                raise
            raise StreamingGLMError(_from_spark(error, args)) from None
        display.say(display.closing(state))
        if args.model and state.trained:
            storage.save(state, args.model)
    return 0


class Job:
    def __init__(self, args: Namespace, place: Place) -> None:
        self.args, self.place, self.stopping = args, place, Event()
        self.input = Input(args, self.stopping)
        self._failure: Exception | None = None
        self._causes: set[str] = set()
        self._reported = 0
        for given in args.input or []:
            if Path(place.for_python).is_relative_to(place_of(given).for_python):
                raise SettingsError(f"--checkpoint is inside --input {given}. Move it outside.")

    def learn(self, stack: ExitStack) -> State:
        args = self.args
        stack.enter_context(stopping.on_signals(self.stopping))
        if not self.input.wait_for_files():
            return Progress(self.place, self._own_state()).start
        if self.input.folders:  # Most mistakes show here, before the wait for Spark.
            self.input.check(Progress(self.place, self._own_state()).start)
        session = stack.enter_context(sessions.started(args.spark_log, self.place.is_on_disk))
        stack.enter_context(stopping.on_signals(self.stopping))  # Spark has set its own.
        if sessions.is_submitted():
            stopping.on_signals_to_java(self.stopping, session.sparkContext)
        if args.checkpoint:
            place_of(args.checkpoint, session.sparkContext)
        self.input.open(session)
        progress = Progress(self.place, self._own_state())
        stream, self._learn_batch = self.input.learner(progress, self._report)
        self._reported = progress.start.n_batches
        display.say(display.opening(progress.start))
        query = structured.start(stream, self._on_batch, progress, self._trigger())
        self._watch(query, progress)
        return progress.state

    def _own_state(self) -> State:
        """The flags, on top of the settings that the checkpoint or --model has learned with."""
        args = self.args
        seed = storage.load(args.model) if args.model and _exists(args.model) else None
        newest = Versions(self.place.for_python).newest()
        stored = newest.state if newest and newest.state.trained else seed
        if stored is None and args.alpha is None:
            args.alpha = args.default_alpha
        known = stored.settings if stored else None
        settings = options.settings_from(args, self.input.columns(), known)
        return learning.adopt(seed, settings) if seed else State(settings)

    def _trigger(self) -> dict[str, Any] | None:
        if self.args.available_now:
            return {"availableNow": True}
        return self.args.interval and {"processingTime": f"{self.args.interval} seconds"}

    def _on_batch(self, frame: Any, batch: int) -> None:
        try:
            self._learn_batch(frame, batch)
        except Exception as error:
            self._failure = error  # Spark would hand it back only as the text of a traceback.
            raise

    def _report(self, state: State) -> None:
        for record in state.history:  # With a half-life in rows, each file is a batch.
            if record["batch"] >= self._reported:
                for cause in display.causes_of_skips(record):
                    if cause not in self._causes:
                        self._causes.add(cause)
                        display.say(cause)
                display.say(display.batch_line(record))
        self._reported = state.n_batches

    def _watch(self, query: Any, progress: Progress) -> None:
        try:
            while not self.stopping.is_set() and not query.awaitTermination(0.25):
                self.input.check_recent(progress)
        except Exception as error:
            # Ctrl-C also reaches Spark's helper processes, and so may fail the batch under way.
            if not self.stopping.wait(0.2):
                raise self._failure or error from None
        finally:
            self.stopping.set()
            with suppress(Exception):  # Java may be gone already.
                query.stop()


def _exists(location: str) -> bool:
    filesystem, path = places.resolve(location)
    return filesystem.get_file_info(path).type.name != "NotFound"


def _from_spark(error: Exception, args: Namespace) -> str:
    text = str(error).strip().partition("\n\n")[0].partition("\n\t")[0].partition("\n===")[0]
    for value in sorted(filter(None, dict(args.option or []).values()), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", text, flags=re.IGNORECASE)
    return f"Spark: {text[:1000]} (--spark-log warn shows more)"
