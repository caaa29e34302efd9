"""Cuts a text file, or a part of one, into chunks of whole records."""

import codecs
import logging
import re
from collections.abc import Callable, Iterator

import pyarrow as pa

from streaming_glm.errors import DataError
from streaming_glm.files.listing import File, Part

log = logging.getLogger(__name__)

CHUNK_BYTES = 4 << 20
SAMPLE_BYTES = 1 << 20
LONGEST_RECORD = 64 << 20

LINE_START = re.compile(rb"(?<=[\r\n])")


def whole_lines(data: bytes) -> int:
    """The length of the longest prefix that ends with a line."""
    newline = data.rfind(b"\n")
    return max(newline, data.rfind(b"\r", newline + 1)) + 1


def sample(file: File) -> bytes:
    return next(chunks(Part(file), size=SAMPLE_BYTES), b"")


def chunks(
    part: Part,
    *,
    skip: int = 0,
    whole_records: Callable[[bytes], int] = whole_lines,
    record_start: re.Pattern[bytes] = LINE_START,
    size: int | None = None,
) -> Iterator[bytes]:
    """The part's records in UTF-8, from after the first `skip` bytes of text in the file.

    Neighbouring parts find their common boundary alike, with `record_start`. That may be a guess:
    the earlier part proves it, by ending on a whole record.
    """
    file, size = part.file, size or CHUNK_BYTES
    start, stop = round(part.start * file.size), round(part.stop * file.size)
    recode = not codecs.lookup(file.options.encoding).name.startswith("utf-8")
    with file.filesystem.open_input_file(file.path) as raw:
        if file.compression or recode:
            # No seeking here: every part decodes from the top, and parses only its own chunks.
            stream = pa.CompressedInputStream(raw, file.compression) if file.compression else raw
            if recode:
                stream = pa.transcoding_input_stream(stream, file.options.encoding, "utf-8")
            for chunk in _records(_blocks(stream, size, skip), whole_records, part):
                if raw.tell() > stop and part.stop < 1:
                    return
                if raw.tell() > start:
                    yield chunk
            return
        body = skip + 3 * (raw.read(3) == codecs.BOM_UTF8)
        start, stop = (_boundary(raw, at, body, file.size, record_start) for at in (start, stop))
        blocks = (raw.read_at(min(size, stop - at), at) for at in range(start, stop, size))
        yield from _records(blocks, whole_records, part)


def for_arrow(chunk: bytes) -> pa.BufferReader:
    """A copy, since Arrow's threads abort the process if they free Python's bytes as it exits."""
    buffer = pa.allocate_buffer(len(chunk))
    pa.FixedSizeBufferWriter(buffer).write(chunk)
    return pa.BufferReader(buffer)


def report_malformed(file: File, lines: list[str], fault: str) -> None:
    if lines:
        message = "%s: %d row(s) %s and count as missing in every column, such as: %.80r"
        log.warning(message, file.location, len(lines), fault, lines[0])


def _blocks(stream: pa.NativeFile, size: int, skip: int) -> Iterator[bytes]:
    yield stream.read(size + skip).removeprefix(codecs.BOM_UTF8)[skip:]
    yield from iter(lambda: stream.read(size), b"")


def _boundary(
    raw: pa.NativeFile, at: int, body: int, end: int, record_start: re.Pattern[bytes]
) -> int:
    if at <= body:
        return body
    while at < end:
        window = raw.read_at(min(SAMPLE_BYTES, end - at), at)
        # The last byte tells the pattern whether the window's end is the file's.
        window += b"\n" if at + len(window) == end else b"?"
        if match := record_start.search(window) or LINE_START.search(window):
            return min(at + match.start(), end)
        at += SAMPLE_BYTES
    return end


def _records(
    blocks: Iterator[bytes], whole_records: Callable[[bytes], int], part: Part
) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        data = rest + block
        cut = whole_records(data)
        if cut:
            yield data[:cut]
        rest = data[cut:]
        if len(rest) > LONGEST_RECORD:
            raise DataError(
                f"{part.file.location} has a row of over {LONGEST_RECORD >> 20} MB, which starts "
                f"{rest[:60]!r}. Look there for a quote that is never closed."
            )
    if rest and whole_records(rest + b"\n") <= len(rest):
        remedy = "" if part.stop == 1 else ", or gzip the file if the quoted text is itself a table"
        raise DataError(
            f"{part.file.location} has a quote that is never closed, in the row that starts "
            f"{rest[:60].decode(errors='replace')!r}. Close or remove it{remedy}."
        )
    if rest:
        yield rest + b"\n"
