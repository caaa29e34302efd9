"""The record of the files that a model has learned, so that none is learned twice.

It is `provenance["files"]`, and maps a location to [size, modified (ms), fingerprint, opening].
The opening is a digest of a text file's first text, by which it is known in any compression.
"""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from streaming_glm.errors import DataError
from streaming_glm.files.listing import File, format_of, partitions_of
from streaming_glm.storage import places

log = logging.getLogger(__name__)

KEY = "files"
PIPE = "standard input"  # The location of piped rows, which only their bytes can identify.
# A fingerprint covers a file up to this size whole, and 64 evenly spaced stretches of a larger
# one, so that no rank has to read more than its share. Stored models rely on these numbers.
_WHOLE, _STRETCHES, _STRETCH = 16 << 20, 64, 1 << 16
_OPENING, _ALL = 1 << 20, "."  # An opening that covers the whole text ends with the mark.


def entries(files: Sequence[File]) -> dict[str, list[Any]]:
    """What to record, once they are read. An empty file is left out: it may yet be written."""
    learned = {}
    for file in (file for file in files if file.size):
        fingerprint, opening = _fingerprint(file), _opening(file)
        now = file.filesystem.get_file_info(file.path)
        if (now.size, (now.mtime_ns or 0) // 1_000_000) != (file.size, file.modified):
            raise DataError(
                f"{file.location} changed while it was read, so it was not learned. Write each "
                "file under a name that starts with a dot, and rename it when it is complete."
            )
        key = f"{PIPE} {fingerprint}" if file.location == PIPE else file.location
        learned[key] = [file.size, file.modified, fingerprint, opening]
    return learned


def recorded(provenance: Mapping[str, Any], learned: Mapping[str, list[Any]]) -> dict[str, Any]:
    earlier = {_identity(entry): location for location, entry in provenance.get(KEY, {}).items()}
    for location, entry in learned.items():
        if (first := earlier.setdefault(_identity(entry), location)) != location:
            log.warning("Learned %s as new rows, though it is the same as %s.", location, first)
    return _adding(provenance, learned)


def with_copies(
    provenance: Mapping[str, Any], files: Sequence[File], new: Sequence[File]
) -> dict[str, Any]:
    """Records learned files under their new names, so that a later change to one is seen."""
    ledger, to_learn = provenance.get(KEY, {}), set(new)
    copies = entries([f for f in files if f.location not in ledger and f not in to_learn])
    return _adding(provenance, copies) if copies else dict(provenance)


def _adding(provenance: Mapping[str, Any], found: Mapping[str, list[Any]]) -> dict[str, Any]:
    return {**provenance, KEY: {**provenance.get(KEY, {}), **found}}


def _identity(entry: Sequence[Any]) -> str:
    _, _, fingerprint, opening = entry
    return opening if opening.endswith(_ALL) else fingerprint


def unlearned(provenance: Mapping[str, Any], files: Sequence[File]) -> list[File]:
    """The files that are new to the model. Refuses one that changed after it was learned."""
    ledger = provenance.get(KEY, {})
    listed, sizes = {file.location for file in files}, {file.size for file in files}
    elsewhere: dict[int, list[str]] = {}
    openings: dict[str, list[str]] = {}
    twins = _twins(files, ledger)
    for location, (size, _, _, opening) in ledger.items():
        if size in sizes and location not in listed:
            elsewhere.setdefault(size, []).append(location)
        if opening and location not in listed:
            openings.setdefault(opening, []).append(location)
    new = []
    for file in files:
        twin = twins.get(_stem(file.location))
        if file.location in ledger:
            _check_unchanged(file, *ledger[file.location][:3])
        elif former := _former_location(file, elsewhere.get(file.size, []), ledger):
            log.warning("Skipped %s: the same bytes were learned from %s.", file.location, former)
        elif file.size and (former := _repacked_from(file, twin, openings, ledger)):
            log.warning("Skipped %s: the same text was learned from %s.", file.location, former)
        elif file.size:
            _check_not_streamed(file, provenance.get("stream", {}).get("folders", {}))
            new.append(file)
    return new


def _twins(files: Sequence[File], ledger: Mapping[str, Any]) -> dict[str, str]:
    """Learned locations by stem. A stream asks on every batch, so only likely ones are parsed."""
    stems = {_stem(file.location) for file in files}
    likely = (name for name in ledger if name in stems or name.rpartition(".")[0] in stems)
    return {_stem(location): location for location in likely}


def refuse_twins(files: Sequence[File]) -> None:
    """Such as the pair that `gzip -k` leaves, whose rows would count twice."""
    seen: dict[str, str] = {}
    for location in (file.location for file in files if file.size):
        if (first := seen.setdefault(_stem(location), location)) != location:
            raise DataError(
                f"{first} and {location} look like copies of each other. Remove one or, if their "
                "rows differ, rename one."
            )


def _check_not_streamed(file: File, folders: Mapping[str, float]) -> None:
    """A stream that Spark reads records only the newest time that it reached in each folder."""
    for folder, seconds in folders.items():
        inside = file.location.startswith(places.shown(folder).rstrip("/") + "/")
        if inside and file.modified <= round(seconds * 1000):
            raise DataError(
                f"A Spark stream has learned {places.shown(folder)} up to "
                f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC, and "
                f"{file.location} is no newer. Give only newer files."
            )


def _check_unchanged(file: File, size: int, modified: int, fingerprint: str) -> None:
    if (file.size, file.modified) == (size, modified):
        return
    if file.size != size or _fingerprint(file) != fingerprint:
        raise DataError(
            f"{file.location} has changed since the model learned it, and its old rows cannot be "
            "unlearned. Restore it and put new rows in a new file, or fit anew."
        )
    if size > _WHOLE:
        date = datetime.fromtimestamp(modified / 1000, UTC).isoformat(timespec="milliseconds")
        raise DataError(
            f"{file.location} has a new date since the model learned it, and may have changed. If "
            f"it has not, restore its date (touch -d {date}) or leave it out of the input."
        )


def _former_location(file: File, candidates: list[str], ledger: Mapping[str, Any]) -> str | None:
    """Where the same bytes were learned, if the file was renamed or its folder copied."""
    fingerprint = _fingerprint(file) if candidates else None
    for location in sorted(candidates):
        if ledger[location][2] == fingerprint and _may_be_a_copy(file, location):
            return location
    return None


def _repacked_from(
    file: File, twin: str | None, openings: Mapping[str, list[str]], ledger: Mapping[str, Any]
) -> str | None:
    """Where the same text was learned, if the file has since been compressed or unpacked.

    Its `twin` has its name but for the compression.
    """
    opening = _opening(file) if twin or openings else ""
    copies = (location for location in openings.get(opening, []) if _may_be_a_copy(file, location))
    if (former := twin or next(copies, None)) is None:
        return None
    _, modified, _, known = ledger[former]
    # gzip and its kin keep a file's date, at least to the second.
    has_its_date = file.modified in (modified, modified // 1000 * 1000)
    if opening and opening == known and (opening.endswith(_ALL) or has_its_date):
        return former
    raise DataError(
        f"{file.location} looks like a later copy of {former}, which the model has learned, and "
        "may have other rows. Put only new rows in a file of a new name, or fit anew."
    )


def _may_be_a_copy(file: File, location: str) -> bool:
    """Else, like two days with the same rows, they are two files that happen to be alike."""
    name = os.path.basename(_stem(file.location))
    is_moved = name in (os.path.basename(_stem(location)), PIPE) or not os.path.exists(location)
    return is_moved and not _in_other_partitions(file.location, location)


def _in_other_partitions(location: str, other: str) -> bool:
    own = dict(partitions_of(location))
    return any(
        own.get(column, value) != value for column, value in dict(partitions_of(other)).items()
    )


def _stem(location: str) -> str:
    return os.path.splitext(location)[0] if format_of(location)[1] else location


def _opening(file: File) -> str:
    if file.format == "parquet":
        return ""
    with file.filesystem.open_input_stream(file.path, compression=file.compression) as source:
        try:
            text = source.read(_OPENING)
        except OSError:  # Its reader will say what is wrong.
            return ""
    return hashlib.sha256(text).hexdigest()[:16] + _ALL * (len(text) < _OPENING)


def _fingerprint(file: File) -> str:
    digest = hashlib.sha256()
    with file.filesystem.open_input_file(file.path) as source:
        if file.size <= _WHOLE:
            digest.update(source.read(file.size))
        else:
            for step in range(_STRETCHES):
                offset = step * (file.size - _STRETCH) // (_STRETCHES - 1)
                digest.update(source.read_at(_STRETCH, offset))
    return digest.hexdigest()[:32]
