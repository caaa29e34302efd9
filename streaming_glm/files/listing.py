"""Which files a path, folder or glob means, and which parts of them each worker takes."""

import codecs
import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from math import ceil
from urllib.parse import unquote

from pyarrow import fs

from streaming_glm.errors import DataError, SettingsError
from streaming_glm.storage import places

log = logging.getLogger(__name__)

_FORMATS = {
    **dict.fromkeys(["parquet", "pq", "parq"], "parquet"),
    **dict.fromkeys(["csv", "tsv", "tab"], "csv"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["libsvm", "svm", "svmlight"], "libsvm"),
}
_COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", "._copying_", ".unfinished")
_CHOICES = "parquet, csv, tsv, json or libsvm"


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about their files. None leaves it to each file."""

    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header_line: int | None = None
    na: Sequence[str] | None = None
    libsvm_width: int | None = None
    libsvm_first_index: int | None = None

    def __post_init__(self) -> None:
        if self.format is not None and format_of(f".{self.format}")[0] is None:
            raise SettingsError(f"Unknown file format {self.format!r}. Choose {_CHOICES}.")
        for name in ("header_line", "libsvm_width"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise SettingsError(f"--{name.replace('_', '-')} must be 1 or more, not {value}.")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise SettingsError(f"Unknown encoding {self.encoding!r}. Try cp1252.") from None


@dataclass(frozen=True)
class File:
    location: str  # An absolute path or a URI without credentials: safe to print and to store.
    filesystem: fs.FileSystem = field(compare=False, repr=False)
    path: str
    size: int
    modified: int  # Milliseconds since 1970.
    format: str
    compression: str | None
    partitions: tuple[tuple[str, str], ...]  # From folders named column=value.
    options: ReadOptions = field(hash=False)


@dataclass(frozen=True)
class Part:
    """A stretch of a file, in fractions. Parts that tile a file hold each of its rows once."""

    file: File
    start: float = 0.0
    stop: float = 1.0

    @property
    def size(self) -> int:
        return ceil(self.file.size * (self.stop - self.start))


def find(
    inputs: Iterable[str | os.PathLike[str]],
    options: ReadOptions | None = None,
    allow_none: bool = False,
) -> list[File]:
    """Each file once, in the order given, and within a folder in order of name."""
    found: dict[str, File] = {}
    for given in (os.fspath(path) for path in inputs):
        files = _files(given, options or ReadOptions())
        if not files and not allow_none:
            raise DataError(f"No data files were found in {places.shown(given)}.")
        for file in files:
            found.setdefault(file.location, file)
    return list(found.values())


def divide(items: Sequence[File | Part], workers: int) -> list[list[Part]]:
    """Consecutive shares of equal size, so that workers in order see the rows in order."""
    parts = [item if isinstance(item, Part) else Part(item) for item in items]
    total = sum(part.size for part in parts)
    shares: list[list[Part]] = [[] for _ in range(workers)]
    offset = 0
    for part in (part for part in parts if part.size):
        first, last = offset * workers // total, ((offset + part.size) * workers - 1) // total
        scale = (part.stop - part.start) / part.size
        inner = [(total * k / workers - offset) * scale for k in range(first + 1, last + 1)]
        cuts = [part.start, *(part.start + cut for cut in inner), part.stop]
        for worker, (start, stop) in enumerate(pairwise(cuts), first):
            shares[worker].append(Part(part.file, start, stop))
        offset += part.size
    return shares


def format_of(name: str) -> tuple[str | None, str | None]:
    """The format and the compression that a file's name declares."""
    *_, inner, outer = ["", "", *name.lower().split(".")[1:]]
    compression = _COMPRESSIONS.get(outer)
    return _FORMATS.get(inner if compression else outer), compression


def file_under(root: str, location: str, options: ReadOptions) -> File | None:
    """A file that something else has listed in the folder `root`. None if it is not data."""
    filesystem, path = places.resolve(location)
    relative = path.removeprefix(places.resolve(root)[1].rstrip("/"))
    name = path.rpartition("/")[2]
    declared, chosen = format_of(name)[0], format_of(f".{options.format or ''}")[0]
    if any(map(_is_hidden, relative.split("/"))):
        return None
    if (declared or chosen) is None or (declared and chosen not in (None, declared)):
        return None
    if declared is None and re.search(r"(?i)^readme|\.(md|html|pdf|log|glm)$", name):
        return None
    return replace(_files(location, options)[0], partitions=partitions_of(relative))


def _files(given: str, options: ReadOptions) -> list[File]:
    filesystem, path = places.resolve(given)
    root, entries = _entries(filesystem, path, places.shown(given))
    chosen, packing = format_of(f".{options.format or ''}")
    formats = {entry.path: format_of(entry.base_name)[0] for entry in entries}
    # A folder also holds notes and half-written files, unless no name in it declares a format.
    data = [e for e in entries if formats[e.path] and chosen in (None, formats[e.path])]
    if not data and entries and not chosen:
        raise SettingsError(f"The name {entries[0].path} shows no format. Add --format {_CHOICES}.")
    if len(kinds := {str(formats[entry.path]) for entry in data}) > 1:
        raise SettingsError(
            f"{places.shown(given)} holds both {' and '.join(sorted(kinds))} files, which may be "
            "copies of each other. Choose with --format, or give each kind as a glob."
        )
    if data and (others := formats.keys() - {entry.path for entry in data}):
        log.warning("Left out %d file(s) of other types, such as %s.", len(others), min(others))

    local = isinstance(filesystem, fs.LocalFileSystem)
    scheme = given.partition("://")[0] if "://" in given else filesystem.type_name
    return [
        File(
            location=os.path.realpath(entry.path) if local else f"{scheme}://{entry.path}",
            filesystem=filesystem,
            path=entry.path,
            size=entry.size,
            modified=(entry.mtime_ns or 0) // 1_000_000,
            format=str(chosen or formats[entry.path]),
            compression=format_of(entry.base_name)[1] or packing,
            partitions=partitions_of(entry.path.removeprefix(root)),
            options=options,
        )
        for entry in data or entries
    ]


def _entries(filesystem: fs.FileSystem, path: str, shown: str) -> tuple[str, list[fs.FileInfo]]:
    """The files that a path or pattern covers, and the folder that they were sought in."""
    info = filesystem.get_file_info(path)
    if info.is_file:
        return path, [info]
    steps = path.rstrip("/").split("/")
    fixed = len(steps)
    while filesystem.get_file_info("/".join(steps[:fixed]) or "/").type == fs.FileType.NotFound:
        fixed -= 1
        if not any(re.search(r"[*?[]", step) for step in steps):
            raise DataError(f"{shown} does not exist.")
    root = "/".join(steps[:fixed])
    entries = {entry.path: entry for entry in _walk(filesystem, root or "/", steps[fixed:])}
    return root, sorted(entries.values(), key=lambda entry: _natural(entry.path))


def _walk(filesystem: fs.FileSystem, folder: str, pattern: list[str]) -> Iterable[fs.FileInfo]:
    step, rest = (pattern[0], pattern[1:]) if pattern else ("*", [])
    if step == "**":
        yield from _walk(filesystem, folder, rest)
        step, rest = "*", pattern
    for entry in filesystem.get_file_info(fs.FileSelector(folder)):
        name = entry.base_name
        if name == "_delta_log":
            raise DataError(
                f"{folder} is a Delta table, whose folder also keeps deleted rows. "
                "Read it with Spark, or export it as plain Parquet."
            )
        if name == step or (fnmatchcase(name, step) and not _is_hidden(name)):
            if entry.type == fs.FileType.Directory:
                yield from _walk(filesystem, entry.path, rest)
            elif entry.is_file and not rest:
                yield entry


def _is_hidden(name: str) -> bool:
    is_marked = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return is_marked or name.lower().endswith(_UNFINISHED)


def _natural(path: str) -> list[str]:
    """Puts part-9 before part-10: with forgetting, the order of files is the order of time."""
    return [piece.zfill(30) if piece.isdigit() else piece for piece in re.split(r"(\d+)", path)]


def partitions_of(path: str) -> tuple[tuple[str, str], ...]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return tuple(
        (unquote(name), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for name, equals, value in pairs
        if equals
    )
