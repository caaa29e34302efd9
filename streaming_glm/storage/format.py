"""The bytes of a stored model: a JSON document, raw arrays and a checksum. See docs/storage.md."""

from __future__ import annotations

import json
import struct
from hashlib import sha256
from math import prod
from typing import Any

import numpy as np

from streaming_glm.errors import StorageError
from streaming_glm.state import State
from streaming_glm.storage import document

MAGIC = b"STREAMING-GLM\r\n\x1a"
VERSION = 1
HEADER = struct.Struct("<16sIQ")  # the magic, the version, the length of the JSON
DIGEST_BYTES = 32


class NewerFormatError(StorageError):
    """The model is whole, so falling back to an older copy of it would be wrong."""


def encode(state: State) -> bytes:
    arrays: list[bytes] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        reference = {"$offset": sum(map(len, arrays)), "$shape": value.shape}
        arrays.append(value.astype("<f8", copy=False).tobytes())
        return reference

    text = json.dumps(document.written(state), default=set_aside, separators=(",", ":")).encode()
    body = b"".join([HEADER.pack(MAGIC, VERSION, len(text)), text, *arrays])
    return body + sha256(body).digest()


def decode(data: bytes) -> State:
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise StorageError("This is not a streaming_glm model. Give a file that save() wrote.")
    body = memoryview(data)[:-DIGEST_BYTES]
    if len(body) < HEADER.size or sha256(body).digest() != data[-DIGEST_BYTES:]:
        raise StorageError(
            "The model is truncated or corrupt: its checksum does not match. Use another copy."
        )
    _, version, length = HEADER.unpack_from(body)
    if version > VERSION:
        raise NewerFormatError(
            f"The model has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade streaming_glm."
        )
    arrays = body[HEADER.size + length :]

    def fetch(entry: dict[str, Any]) -> Any:
        if entry.keys() != {"$offset", "$shape"} or not isinstance(entry["$shape"], list):
            return entry
        flat = np.frombuffer(arrays, "<f8", prod(entry["$shape"]), entry["$offset"])
        return flat.reshape(entry["$shape"]).astype(np.float64)

    try:
        text = bytes(body[HEADER.size : HEADER.size + length])
        return document.read(json.loads(text, object_hook=fetch))
    except (KeyError, TypeError, ValueError) as error:
        raise StorageError(f"The model's content is invalid: {error!r}.") from None
