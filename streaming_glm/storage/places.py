"""Local paths and URIs, through Arrow's file systems."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from pyarrow import ArrowException, fs

from streaming_glm.errors import StorageError

Location = str | os.PathLike[str]

# Spark's names for stores that Arrow knows by another.
SCHEMES = {"s3a": "s3", "s3n": "s3"}


def resolve(location: Location) -> tuple[fs.FileSystem, str]:
    text = os.fspath(location)
    scheme, _, rest = text.partition(":")
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", text):
        return fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text))
    try:
        return fs.FileSystem.from_uri(f"{SCHEMES.get(scheme, scheme)}:{rest}")
    except (ArrowException, OSError) as error:
        raise StorageError(
            f"Cannot reach {shown(text)}: {shown(str(error))}. Use a local or Volumes path, or a "
            "file, s3, gs, abfs or hdfs URI."
        ) from None


def shown(location: Location) -> str:
    """The location without credentials or options, for messages."""
    return re.sub(r"(://)(?:[^/@\s]*:[^@\s]*@)?([^?\s]*)(\?\S*)?", r"\1\2", os.fspath(location))


def without_options(location: str) -> tuple[str, str]:
    """The location, and a URI's options with their "?", which must stay after any added name."""
    path, mark, options = location.partition("?") if "://" in location else (location, "", "")
    return path, mark + options


def is_folder(location: Location) -> bool:
    system, path = resolve(location)
    with _explained("read", location):
        return bool(system.get_file_info(path).type == fs.FileType.Directory)


def read(location: Location) -> bytes:
    system, path = resolve(location)
    with _explained("read", location), system.open_input_stream(path, compression=None) as stream:
        return bytes(stream.read())


def write(location: Location, data: bytes) -> None:
    with writing(location) as stream, _explained("write", location):
        stream.write(data)


@contextmanager
def writing(location: Location) -> Iterator[Any]:
    """A binary file that appears at `location` whole, or not at all."""
    system, path = resolve(location)
    folder, _, name = path.rpartition("/")
    draft = f"{folder}/.{name[:200]}.{uuid4().hex[:8]}.tmp"
    is_local = isinstance(system, fs.LocalFileSystem)
    try:
        with _explained("write", location):
            if is_local:
                system.create_dir(folder or "/")
            stream = system.open_output_stream(draft, compression=None)
        with stream:
            yield stream
        with _explained("write", location):
            if is_local:
                _flush_to_disk(draft)
            system.move(draft, path)
            if is_local:
                with suppress(OSError):  # some mounts cannot sync a folder
                    _flush_to_disk(folder or "/")
    except BaseException:
        with suppress(OSError):
            system.delete_file(draft)
        raise


def _flush_to_disk(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explained(action: str, location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else shown(str(error))
        raise StorageError(f"Cannot {action} {shown(location)}: {reason}.") from None
