"""The `model/` half of a checkpoint: numbered versions, each a whole model file.

A version is only ever added, because Volumes and object stores offer no rename or lock to rely
on. A half-written one fails its checksum, and a reader takes the one before.
"""

from __future__ import annotations

import logging
import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from pyarrow import fs

from streaming_glm.errors import CheckpointError, StorageError
from streaming_glm.storage import format, places

if TYPE_CHECKING:
    from streaming_glm.state import State

log = logging.getLogger(__name__)

KEPT_VERSIONS = 5
_VERSION = re.compile(r"(\d{12})\.glm")


class Version(NamedTuple):
    number: int
    state: State


class Folder:
    """A folder on any file system, whose files may come and go while they are read."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        self._filesystem, self._path = places.resolve(self.location)

    def __str__(self) -> str:
        return places.shown(self.location)

    def exists(self) -> bool:
        return self._filesystem.get_file_info(self._path).type == fs.FileType.Directory

    def create(self) -> None:
        self._filesystem.create_dir(self._path)

    def names(self, subfolder: str) -> list[str]:
        selector = fs.FileSelector(f"{self._path}/{subfolder}", allow_not_found=True)
        return [entry.base_name for entry in self._filesystem.get_file_info(selector)]

    def read(self, name: str) -> bytes | None:
        try:
            with self._filesystem.open_input_stream(f"{self._path}/{name}", None) as source:
                return source.read()
        except FileNotFoundError:
            return None

    def write(self, name: str, data: bytes) -> None:
        path, options = places.without_options(self.location)
        places.write(f"{path.rstrip('/')}/{name}{options}", data)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._filesystem.delete_file(f"{self._path}/{name}")


class Versions:
    """Reads and adds versions. It remembers the newest, so that asking again costs one listing."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.folder = Folder(location)
        self.damaged: list[str] = []  # What `newest` had to pass over.
        self._known: Version | None = None

    def newest(self) -> Version | None:
        while True:
            with suppress(_Pruned):
                # A slow listing comes back empty if all its files are pruned before it ends.
                return self._first_whole(self._numbers() or self._numbers())

    def add(self, state: State) -> Version:
        listed, known = self._numbers(), self._known
        version = Version(max([*listed, known.number if known else 0]) + 1, state)
        self.folder.write(_name(version.number), format.encode(state))
        self._known = version
        for old in listed[KEPT_VERSIONS - 1 :]:
            self.folder.remove(_name(old))
        return version

    def remove_fragments(self) -> None:
        """Deletes the temporary files of writers that were killed."""
        for name in self.folder.names("model"):
            if _VERSION.search(name) and not _VERSION.fullmatch(name):
                self.folder.remove(f"model/{name}")

    def _numbers(self) -> list[int]:
        matches = map(_VERSION.fullmatch, self.folder.names("model"))
        return sorted((int(match[1]) for match in matches if match), reverse=True)

    def _first_whole(self, numbers: list[int]) -> Version | None:
        found, damaged = self._known, []
        for number in numbers:
            if found and found.number == number:
                break
            data = self.folder.read(_name(number))
            if data is None and number not in self._numbers():
                raise _Pruned
            try:
                found = self._known = Version(number, format.decode(data or b""))
                break
            except format.NewerFormatError:
                raise
            except StorageError as error:
                damaged.append(_name(number))
                if damaged[-1] not in self.damaged:
                    log.warning("Passed over %s/%s: %s", self.folder, damaged[-1], error)
        self.damaged = damaged
        return found


class _Pruned(Exception):
    """The writer has moved on since the versions were listed."""


def newest_state(location: str | os.PathLike[str]) -> State:
    versions = Versions(location)
    if newest := versions.newest():
        return newest.state
    if versions.damaged:
        raise CheckpointError(f"No version in {versions.folder}/model can be read. Restore one.")
    raise CheckpointError(
        f"{versions.folder} holds no model. Give a model file, or the checkpoint of a stream that "
        "has finished a batch."
    )


def _name(number: int) -> str:
    return f"model/{number:012d}.glm"
