"""The distinct combinations of levels in a block. Most tables have far fewer of them than rows."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.block import Block, Coded

LEAST_ROWS = 1000


class Combinations(NamedTuple):
    categories: tuple[Coded, ...]  # with a code for each combination
    of_rows: Array | None  # each row's combination, or None if each row counts as one

    @classmethod
    def of(cls, block: Block) -> Combinations:
        if "combinations" not in block.prepared:
            block.prepared["combinations"] = _found(block.categories, len(block))
        return block.prepared["combinations"]


def _found(categories: tuple[Coded, ...], rows: int) -> Combinations:
    shape = [len(column.levels) + 1 for column in categories]  # a null counts as one more
    if not categories or rows < LEAST_ROWS or prod(shape) > rows:
        return Combinations(categories, None)
    joint = categories[0].codes + 1
    for (codes, _), size in zip(categories[1:], shape[1:], strict=True):
        joint *= size
        joint += codes
        joint += 1
    places = np.zeros(prod(shape), dtype=np.uint32)
    places[joint] = 1
    used = np.flatnonzero(places)
    places[used] = np.arange(len(used))
    pairs = zip(np.unravel_index(used, shape), categories, strict=True)
    return Combinations(tuple(Coded(at - 1, own.levels) for at, own in pairs), places.take(joint))
