"""A batch's rows, brought to the driver in their order however they were shared out.

Sparse rows have about as many terms as entries, so they are no larger than those terms' sums.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import vstack

from streaming_glm.arrays import Array
from streaming_glm.design.block import Block
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.wide.census import SentWhole
from streaming_glm.wide.layout import sparse_numbers
from streaming_glm.wide.measures import Measure, plain_sums

MOST_ENTRIES = 2**22  # that are sent or joined, with one more for each row


class SparseRows(NamedTuple):
    """None stands for ones, or for offsets of zero."""

    matrix: Any
    label: Array
    weight: Array | None  # after forgetting
    own_weight: Array | None
    offset: Array | None


@dataclass(frozen=True, eq=False)
class Gathered(SentWhole):
    entries: int
    parts: tuple[SparseRows, ...]  # none, if they were too many to send or join

    def _bounded(self) -> Gathered:
        return self if self.entries <= MOST_ENTRIES else Gathered(self.entries, ())

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Gathered, (self.entries, self._bounded().parts)

    def merge(self, later: Gathered) -> Gathered:
        return Gathered(self.entries + later.entries, self.parts + later.parts)._bounded()

    def scaled(self, factor: float) -> Gathered:
        """Only rows that age are scaled, and they have weights."""
        parts = (part._replace(weight=factor * np.asarray(part.weight)) for part in self.parts)
        return Gathered(self.entries, tuple(parts))

    def joined(self) -> SparseRows | None:
        if len(self.parts) < 2:
            return next(iter(self.parts), None)
        matrices, labels, weights, own_weights, offsets = zip(*self.parts, strict=True)

        def whole(pieces: tuple[Array | None, ...], usual: float) -> Array | None:
            if all(piece is None for piece in pieces):
                return None
            pairs = zip(pieces, labels, strict=True)
            return np.concatenate(
                [np.full(len(y), usual) if own is None else own for own, y in pairs]
            )

        roles = whole(weights, 1.0), whole(own_weights, 1.0), whole(offsets, 0.0)
        return SparseRows(vstack(matrices, "csr"), np.concatenate(labels), *roles)


@dataclass(frozen=True, eq=False)
class Gather(Measure):
    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, None]:
        assert block.label is not None
        matrix = sparse_numbers(block)
        rows = SparseRows(matrix, block.label, weight, block.weight, block.offset)
        return Evidence(plain_sums(block, weight), Gathered(matrix.nnz + len(block), (rows,))), None
