"""The hash behind `Hashed`. Stored models depend on it, so it never changes."""

from hashlib import blake2b

import numpy as np

from streaming_glm.arrays import Array


def buckets(values: list[str], width: int) -> Array:
    """Each text's 8-byte BLAKE2b digest, as a little-endian number, modulo `width`."""
    digests = b"".join([blake2b(value.encode(), digest_size=8).digest() for value in values])
    return (np.frombuffer(digests, "<u8") % np.uint64(width)).astype(np.int32)
