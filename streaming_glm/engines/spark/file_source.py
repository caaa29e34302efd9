"""Guards a user's stream of files, which Spark reads: no column missing, no file learned twice."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

from streaming_glm import files
from streaming_glm.engines.spark import lineage
from streaming_glm.engines.spark.journal import Listed
from streaming_glm.engines.spark.place import place_of
from streaming_glm.errors import DataError, StreamingGLMError
from streaming_glm.files import ledger
from streaming_glm.files.names import loose
from streaming_glm.state import State


@dataclass(frozen=True)
class FileSourceWatch:
    expected: frozenset[str]  # The needed columns that come straight from the files.

    @classmethod
    def of(cls, stream: Any, needed: list[str]) -> FileSourceWatch:
        return cls(frozenset(needed) & _source_columns(stream))

    def refuse_learned(self, state: State, listed: list[Listed]) -> None:
        """Stops at a file that the seed of this stream had learned."""
        inherited = lineage.record_of(state)["inherited"]
        if not inherited and not state.provenance.get(ledger.KEY):
            return
        before = {**state.provenance, lineage.KEY: {"folders": inherited}}
        found = [file for entry in listed for file in _file(entry) if file.size]
        if known := set(found) - set(ledger.unlearned(before, found)):
            raise DataError(
                f"The model had learned {min(file.location for file in known)} before this stream "
                "began. Start a new checkpoint on a folder of new files only, or use "
                "`streaming-glm stream --model`, which passes over learned files."
            )

    def refuse_incomplete(self, before: State, after: State, listed: list[Listed]) -> None:
        """Spark reads a column that a file lacks as nulls, so look only where rows were skipped."""
        blamed = {key[0] for key, n in after.skipped.items() if n > before.skipped.get(key, 0)}
        if not (suspects := blamed & self.expected):
            return
        for entry in listed:
            names = _column_names(entry)
            present = set(map(loose, names))
            # A file that shows none of the names has no header, and is read by position.
            if present & set(map(loose, self.expected)):
                for name in sorted(suspects):
                    if loose(name) not in present and f"/{name}=" not in entry.location:
                        raise DataError(
                            f"{entry.location} has no column {name!r}. Its columns are "
                            f"{', '.join(map(repr, names[:40]))}. Mend the file and start again."
                        )

    def noting(self, state: State, listed: list[Listed]) -> State:
        """Records how far each folder has been learned. A list of the files would grow for ever."""
        folders = dict(lineage.record_of(state).get("folders", {}))
        times: dict[str, int] = {}
        for entry in listed:
            parent = os.path.dirname(entry.location)
            times[parent] = max(times.get(parent, 0), entry.modified)
        for parent, modified in times.items():
            while "=" in os.path.basename(parent):
                parent = os.path.dirname(parent)
            key = place_of(parent).for_python if "://" in parent else os.path.realpath(parent)
            folders[key] = max(folders.get(key, 0), modified / 1000)
        return lineage.noting(state, folders=folders)


def _file(entry: Listed) -> list[files.File]:
    is_uri = not entry.location.startswith("/")
    location = place_of(entry.location).for_python if is_uri else entry.location
    declared = files.listing.format_of(os.path.basename(location))[0]
    return files.find([location], files.ReadOptions(format=declared or "csv"))


def _column_names(entry: Listed) -> list[str]:
    """None for a file that only Spark can read: the limit on spoiled rows in a row remains."""
    try:
        schema = files.schema(_file(entry))
    except (StreamingGLMError, OSError):
        return []
    return schema.names if schema else []


def _source_columns(stream: Any) -> set[str]:
    """The columns of the sources, as opposed to those that the query computes."""
    if ".connect." not in type(stream).__module__:
        leaves = stream._jdf.queryExecution().analyzed().collectLeaves()
        schemas = (json.loads(leaves.apply(at).schema().json()) for at in range(leaves.size()))
        return {field["name"] for schema in schemas for field in schema["fields"]}
    plan = stream._plan
    while plan._child is not None:
        plan = plan._child
    if not (declared := getattr(plan, "_schema", None)) or not isinstance(declared, str):
        return set()
    if declared.startswith("{"):
        return {field["name"] for field in json.loads(declared)["fields"]}
    return set(stream.sparkSession.createDataFrame([], declared).columns)
