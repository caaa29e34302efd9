"""The jobs' folder source: Spark decides which files make a batch, and this package reads them.

So files are matched by column name and read as people save them, as on the command line, and
their rows never pass through the JVM.
"""

from __future__ import annotations

import logging
import os
import re
from collections import deque
from collections.abc import Sequence
from functools import partial, reduce
from itertools import groupby
from operator import attrgetter
from threading import Event
from typing import Any

from streaming_glm import files
from streaming_glm.engines.spark import arrivals, lineage
from streaming_glm.engines.spark.file_rows import spread_over
from streaming_glm.engines.spark.journal import Journal, Listed
from streaming_glm.engines.spark.place import place_of
from streaming_glm.engines.spark.tree import Tree
from streaming_glm.errors import DataError
from streaming_glm.files import File, ReadOptions, ledger, listing
from streaming_glm.learning import from_files
from streaming_glm.state import State
from streaming_glm.storage import places

log = logging.getLogger(__name__)

WATCHED_FILES = 256
_LISTING = "path string, modificationTime timestamp, length long, content binary"


class Folders:
    def __init__(self, inputs: Sequence[str], options: ReadOptions, stopping: Event) -> None:
        self.inputs = [place_of(given) for given in inputs]
        self.options, self._stopping = options, stopping
        self._recent: deque[tuple[Listed, File | None]] = deque(maxlen=WATCHED_FILES)
        self._tree = Tree()

    def present(self) -> list[File]:
        roots = [place.for_python for place in self.inputs]
        return files.find(roots, self.options, allow_none=True)

    def stream(self, session: Any, options: dict[str, str]) -> Any:
        """A stream that only lists. Its batches are never read."""
        # Spark would pass over, in silence, a file that is a week older than the newest.
        options = {"recursiveFileLookup": "true", "maxFileAge": "100000d", **options}
        reader = session.readStream.format("binaryFile").schema(_LISTING).options(**options)
        paths = (
            re.sub(r"([][{}*?\\])", r"\\\1", place.for_spark)
            if os.path.isdir(place.for_python)
            else place.for_spark
            for place in self.inputs
        )
        return reduce(lambda a, b: a.union(b), (reader.load(p).select("path") for p in paths))

    def learn(self, journal: Journal, state: State, frame: Any, batch: int) -> State:
        """A listing at a time, which gives the same steps as a run that had no crash."""
        key = attrgetter("listing")
        for _, listed in groupby(sorted(journal.files(batch), key=key), key):
            state = self._learn(state, list(listed), frame.sparkSession)
        return state

    def _learn(self, state: State, listed: list[Listed], session: Any) -> State:
        local = [entry.location for entry in listed if entry.location.startswith("/")]
        arrivals.wait_for_writers(local, self._stopping)
        removed = dict.fromkeys(filter(_is_removed, listed))
        for entry in removed:
            log.warning("Left out %s: it was removed before it was learned.", entry.location)
        pairs = [(e, file) for e in listed if e not in removed and (file := self._file(e))]
        found = {file.location: file for _, file in pairs}
        engine = partial(spread_over, session, self._tree)
        state, _ = from_files.update(state, list(found.values()), engine)
        self._recent.extend([*pairs, *((entry, None) for entry in removed)])
        sizes = {os.path.realpath(entry.location): 0 for entry in removed}
        sizes |= {location: file.size for location, file in found.items()}
        learned = state.provenance.get(ledger.KEY, {})
        if spent := {name: size for name, size in sizes.items() if name not in learned}:
            state = lineage.noting(state, spent=_spent(state) | spent)
        return state

    def check(self, state: State, found: list[File]) -> None:
        """Spark never lists a name again, so new rows under one would be lost without a word."""
        spent = _spent(state)
        for file in ledger.unlearned(state.provenance, found):
            if spent.get(file.location, file.size) != file.size:
                raise DataError(
                    f"{file.location} was empty or missing when the stream reached it, and Spark "
                    "lists a name only once. Rename it, and it will be learned."
                )

    def changed_lately(self) -> list[File]:
        entries = [entry for entry, file in list(self._recent) if _has_changed(entry, file)]
        return list(filter(None, map(self._file, entries)))

    def _file(self, entry: Listed) -> File | None:
        root, location = self.inputs[entry.source].for_python, entry.location
        if "://" in root:
            location = place_of(location).for_python + places.without_options(root)[1]
        elif not os.path.isdir(root):  # A glob, whose partition folders start where it varies.
            root = os.path.dirname(re.split(r"[*?[]", root)[0])
        if (file := listing.file_under(root, location, self.options)) is None:
            log.warning("Left out %s: its name is not that of a data file.", entry.location)
        return file


def _spent(state: State) -> dict[str, int]:
    """The size of each file that Spark has listed, though it gave no rows."""
    return lineage.record_of(state).get("spent", {})


def _is_removed(entry: Listed) -> bool:
    return entry.location.startswith("/") and not os.path.exists(entry.location)


def _has_changed(entry: Listed, file: File | None) -> bool:
    if file is None:
        return not _is_removed(entry)
    if not file.location.startswith("/"):
        return False
    now = file.filesystem.get_file_info(file.path)
    return now.is_file and (now.size, now.mtime_ns // 1_000_000) != (file.size, file.modified)
