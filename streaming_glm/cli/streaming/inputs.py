"""Which way the flags' input is read: by this package's file readers, or by a Spark source."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from threading import Event
from typing import Any

from streaming_glm import files, storage
from streaming_glm.cli import options
from streaming_glm.cli.streaming.display import say
from streaming_glm.engines.spark import arrivals, messages, sources, structured
from streaming_glm.engines.spark.folder import Folders
from streaming_glm.engines.spark.place import place_of
from streaming_glm.engines.spark.progress import Progress, Report
from streaming_glm.errors import SettingsError, StreamingGLMError
from streaming_glm.state import State
from streaming_glm.storage import places

FILES_PER_BATCH = 100
# Spark's options that only choose files. Any other asks for Spark's own reader.
_LISTING = {
    *("maxfilespertrigger", "maxbytespertrigger", "pathglobfilter", "latestfirst"),
    *("maxfileage", "cleansource", "sourcearchivedir", "maxcachedfiles"),
}
_READER_FLAGS = [field.name for field in fields(files.ReadOptions) if field.name != "format"]

Learn = Callable[[Any, int], None]


class Input:
    def __init__(self, args: Namespace, stopping: Event) -> None:
        self.args, self._stopping = args, stopping
        self.format: str | None = args.format
        self.options = dict(args.option or [])
        self.folders: Folders | None = None
        self._found: list[files.File] = []
        self._stream: Any = None
        given = {key.lower() for key in self.options}
        if args.input and not given & {"maxfilespertrigger", "maxbytespertrigger"}:
            self.options["maxFilesPerTrigger"] = str(args.max_files_per_batch or FILES_PER_BATCH)
        is_ours = self.format is None or files.listing.format_of(f".{self.format}")[0]
        if args.input and is_ours and given <= _LISTING:
            self.folders = Folders(args.input, options.read_options_from(args), stopping)
        elif self.format is None:
            raise SettingsError("--option needs --format, the name of the Spark source.")
        elif flags := [name for name in _READER_FLAGS if getattr(args, name) is not None]:
            flag = flags[0].replace("_", "-")
            raise SettingsError(f"--{flag} does not apply to a Spark source. Use its --option.")
        elif len(args.input or []) > 1:
            raise SettingsError("A Spark source takes one --input.")
        for path in filter(os.path.isfile, args.input or []):
            raise SettingsError(
                f"{path} is a file, and a stream follows a folder. Give the folder, or use "
                "`streaming-glm fit`."
            )

    def wait_for_files(self) -> bool:
        """Whether there is anything to start a query for. The first file shows what they hold."""
        if self.folders is None:
            return True
        if not self.folders.present() and not self.args.available_now:
            say(f"Waiting for the first file in {', '.join(map(places.shown, self.args.input))}.")
        while not (found := self.folders.present()):
            if self.args.available_now or self._stopping.wait(0.25):
                return False
        self._found = found
        if self._has_messages(found[0]):
            self.format, self.folders = found[0].format, None
        return not self._stopping.is_set()

    def check(self, state: State) -> None:
        if self.folders:
            self.folders.check(state, self._found)

    def check_recent(self, progress: Progress) -> None:
        if self.folders and (changed := self.folders.changed_lately()):
            self.folders.check(storage.load(progress.place.for_python), changed)

    def open(self, session: Any) -> None:
        if self.folders:
            self._stream = self.folders.stream(session, self.options)
        else:
            given, context = self.args.input, session.sparkContext
            path = place_of(given[0], context).for_spark if given else None
            self._stream = sources.open_stream(session, str(self.format), path, self.options)

    def columns(self) -> list[str] | None:
        """All of them, if a flag needs them and they are known."""
        args = self.args
        if args.features or not (declared := options.declared_columns(args)):
            return None
        if self.folders:
            schema = files.schema(
                self.folders.present(), options.named_columns(args), True, declared
            )
            return schema and schema.names
        is_known = self._stream is not None and not self._holds_messages(args.label or "label")
        return self._stream.columns if is_known else None

    def learner(self, progress: Progress, report: Report) -> tuple[Any, Learn]:
        if self.folders:
            learn = partial(self.folders.learn, progress.journal)
        elif self._holds_messages(progress.start.settings.label):
            learn = messages.Messages().learn  # type: ignore[assignment]
        else:
            return structured.prepare(self._stream, progress, report)

        def learn_batch(frame: Any, batch: int) -> None:
            progress.advance(batch, lambda state: learn(state, frame, batch), report)

        return self._stream, learn_batch

    def _has_messages(self, file: files.File) -> bool:
        # What is wrong with the file is for its batch to report, with the columns that it needs.
        with suppress(StreamingGLMError, InterruptedError):
            arrivals.wait_for_writers([file.location], self._stopping)
            found = (
                files.find([file.location], file.options)
                if os.path.isfile(file.location)
                else [file]
            )
            if file.format in ("parquet", "json") and (schema := files.schema(found)):
                return messages.holds_messages(schema.names, self.args.label or "label")
        return False

    def _holds_messages(self, label: str) -> bool:
        return messages.holds_messages(self._stream.columns, label)
