"""Reads the `spark/` half of a checkpoint: which query it is, how far it got, over which files."""

from __future__ import annotations

import json
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from streaming_glm.errors import CheckpointError
from streaming_glm.storage.checkpoint import Folder


class Listed(NamedTuple):
    """A file that a file source gave to a batch."""

    source: int
    listing: int  # From 0. After a crash, Spark may put two listings of a source in one batch.
    location: str  # A local path, or a URI.
    modified: int  # Milliseconds since 1970.


class Journal:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def query_id(self) -> str | None:
        lines = self._lines("metadata", skip=0)
        return lines[0]["id"] if lines else None

    def last_planned(self) -> int:
        """The newest batch whose rows Spark has fixed, or −1."""
        return self._last("offsets")

    def last_committed(self) -> int:
        return self._last("commits")

    def remove_stray_checksums(self) -> None:
        """Hadoop will not write an entry again while the hidden checksum of a removed one stays."""
        for log in ("offsets", "commits"):
            names = set(self.folder.names(f"spark/{log}"))
            for name in names:
                entry = name.removeprefix(".").removesuffix(".crc")
                if entry.isdigit() and entry not in names:
                    self.folder.remove(f"spark/{log}/{name}")

    def files(self, batch: int) -> list[Listed]:
        """The files of a batch; none for other sources than Spark's file source."""
        ends = self._log_offsets(batch)
        starts = self._log_offsets(batch - 1) if batch and ends else {}
        return [
            Listed(source, listing, _location(entry["path"]), entry["timestamp"])
            for source, end in ends.items()
            for listing, step in enumerate(range(starts.get(source, -1) + 1, end + 1))
            for entry in self._source_entries(source, step)
        ]

    def _last(self, log: str) -> int:
        return max(map(int, filter(str.isdigit, self.folder.names(f"spark/{log}"))), default=-1)

    def _log_offsets(self, batch: int) -> dict[int, int]:
        # After the version and the settings, each line is one source's offset in its own format.
        lines = (self.folder.read(f"spark/offsets/{batch}") or b"").splitlines()[2:]
        return {
            source: json.loads(line)["logOffset"]
            for source, line in enumerate(lines)
            if line.startswith(b'{"logOffset":')
        }

    def _source_entries(self, source: int, step: int) -> list[dict[str, Any]]:
        name = f"sources/{source}/{step}"
        if plain := self._lines(name, skip=1):
            return plain
        # Every tenth entry repeats all earlier ones, and only its own are worth parsing.
        return self._lines(f"{name}.compact", skip=1, ending=f'"batchId":{step}}}'.encode())

    def _lines(self, name: str, skip: int, ending: bytes = b"") -> list[Any]:
        lines = (self.folder.read(f"spark/{name}") or b"").splitlines()[skip:]
        try:
            return [json.loads(line) for line in lines if line.endswith(ending)]
        except ValueError:
            raise CheckpointError(
                f"Spark's file {self.folder}/spark/{name} is damaged. Restore it from a backup."
            ) from None


def _location(uri: str) -> str:
    if uri.startswith("file:"):
        return unquote(urlsplit(uri).path)
    return uri
