"""A set of columns as one bit each: a union is an OR, and renumbering needs no sort."""

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import count_bits, kernel

ONE, SHIFT, MASK = np.uint64(1), np.uint64(6), np.uint64(63)


def of(columns: Array, width: int) -> Array:
    words = np.zeros(-(-width // 64), dtype=np.uint64)
    _mark(words, columns)
    return words


@kernel
def _mark(words: Array, columns: Array) -> None:
    for at in range(len(columns)):
        column = np.uint64(columns[at])
        words[column >> SHIFT] |= ONE << (column & MASK)


@kernel
def _counts_before(words: Array) -> Array:
    before = np.zeros(len(words) + 1, dtype=np.uint32)
    for at in range(len(words)):
        before[at + 1] = before[at] + count_bits(words[at])
    return before


@kernel
def members(words: Array) -> Array:
    before = _counts_before(words)
    found = np.empty(before[-1], dtype=np.int32)
    for at in range(len(words)):
        word = words[at]
        for place in range(before[at], before[at + 1]):
            found[place] = 64 * at + np.int64(count_bits(~word & (word - ONE)))
            word &= word - ONE
    return found


@kernel
def ranks(words: Array, columns: Array) -> Array:
    """Each column's place among the members, counting from 1."""
    before, places = _counts_before(words), np.empty(len(columns), dtype=np.uint32)
    for at in range(len(columns)):
        column = np.uint64(columns[at])
        word = column >> SHIFT
        places[at] = before[word] + count_bits(words[word] << (MASK - (column & MASK)))
    return places
