"""A block as a sparse matrix over its own terms alone, and the products with it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from streaming_glm.arrays import Array
from streaming_glm.design.block import Block
from streaming_glm.errors import DataError
from streaming_glm.jit import add_four, kernel, prefetch
from streaming_glm.lazy import lazy
from streaming_glm.wide import bitmap
from streaming_glm.wide.census import Census, Origin
from streaming_glm.wide.compiled import AHEAD, aligned

# Row starts, terms and values. Unsigned, so that the loops test for no negative index.
Entries = tuple[Array, Array, Array]

KEPT_ENTRIES, RUN_ENTRIES = 2**22, 2**20
LARGE = 100.0  # a smaller number is never shifted


def sparse_numbers(block: Block) -> Any:
    """As a CSR matrix that the compiled loops can trust."""
    numbers = csr_matrix(block.matrix()) if block.is_dense else block.numbers
    starts, columns, width = numbers.indptr, numbers.indices, numbers.shape[1]
    # SciPy has checked the lengths, and the first and last start.
    if (starts[1:] < starts[:-1]).any():
        raise DataError("The sparse matrix is malformed: its rows' starts are not in order.")
    if len(columns) and columns.view(f"u{columns.itemsize}").max() >= width:  # or is negative
        raise DataError(f"A sparse row has an index outside its {width:,} columns.")
    return numbers


class Layout:
    def __init__(self, block: Block, origin: Origin) -> None:
        numbers, self.origin, self.categories = sparse_numbers(block), origin, block.categories
        rows, width = numbers.shape
        words = bitmap.of(numbers.indices, width)
        if origin:
            shift = csr_matrix((list(origin.values()), list(origin), [0, len(origin)]), (1, width))
            numbers = numbers - csr_matrix(np.ones((rows, 1))) @ shift
            words |= bitmap.of(shift.indices, width)
        self.numbers = numbers
        levels = {
            feature.name: frozenset(names[code] for code in np.flatnonzero(np.bincount(codes)))
            for feature, (codes, names) in zip(
                block.columns.categorical, self.categories, strict=True
            )
        }
        self.census = Census(words, levels)

    @classmethod
    def of(cls, block: Block, origin: Origin) -> Layout:
        known = block.prepared.get("layout")
        if known is None or known.origin != origin:
            known = block.prepared["layout"] = cls(block, origin)
        return known

    def ranges(self) -> dict[int, tuple[float, float]]:
        """See `Census.ranges`."""
        first = self.numbers[0]
        large = first.indices[np.abs(first.data) >= LARGE]
        if not len(large):
            return {}
        columns = self.numbers[:, large]
        ends = (end.toarray()[0].tolist() for end in (columns.min(axis=0), columns.max(axis=0)))
        found = zip(large.tolist(), *ends, strict=True)
        return {at: (low, high) for at, low, high in found if low >= LARGE or high <= -LARGE}

    def places_in(self, batch: Census) -> Array | None:
        """Where this block's terms stand among the batch's; None if they are all of them."""
        own = self.census
        if own.levels == batch.levels and np.array_equal(own.words, batch.words):
            return None
        pairs = zip(own.levels.values(), batch.levels.values(), strict=True)
        if (own.words & ~batch.words).any() or not all(mine <= known for mine, known in pairs):
            raise DataError(
                "The batch held other terms on one pass than on the one before. Learn from data "
                "that does not change while it is read, such as a stored copy."
            )
        places = zip(own.places, batch.places, strict=True)
        levels = np.array([known[level] for mine, known in places for level in mine], np.uint32)
        return np.concatenate(
            [np.zeros(1, np.uint32), bitmap.ranks(batch.words, own.numbers), levels]
        )

    def times(self, values: Array) -> Array:
        return np.concatenate([_products(*entries, values) for _, entries in self._runs()])

    def sums(self, gradient: Array, curvature: Array | None) -> Array:
        """For each term x: Σ gradient·x and then, of Σ curvature, · x², · x and · (x is stored)."""
        size = 1 + len(self.census.numbers) + sum(map(len, self.census.levels.values()))
        sums = aligned(np.zeros, size, 1 if curvature is None else 4)
        sums[0, 0] = gradient.sum()
        sums[0, 1:] = 0.0 if curvature is None else curvature.sum()
        for rows, entries in self._runs():
            if curvature is None:
                _add_slopes(*entries, gradient[rows], sums.ravel())
            else:
                _add_moments(*entries, gradient[rows], curvature[rows], sums.ravel())
        return sums

    def _runs(self) -> Iterator[tuple[slice, Entries]]:
        """A large block is renumbered run by run on each pass, so that memory stays bounded."""
        rows, count = self.numbers.shape[0], self.numbers.nnz
        if count <= KEPT_ENTRIES:
            yield slice(None), self._kept
            return
        length = 1 + rows * RUN_ENTRIES // count
        for start in range(0, rows, length):
            run = slice(start, start + length)
            yield run, self._entries(run)

    @lazy
    def _kept(self) -> Entries:
        return self._entries(slice(0, self.numbers.shape[0]))

    @lazy
    def _level_terms(self) -> list[Array]:
        return [
            np.array([places.get(name, 0) for name in names], np.uint32)[codes]
            for places, (codes, names) in zip(self.census.places, self.categories, strict=True)
        ]

    def _entries(self, rows: slice) -> Entries:
        numbers, levels = self.numbers, [terms[rows] for terms in self._level_terms]
        starts = numbers.indptr[rows.start : rows.stop + 1]
        own, starts = slice(starts[0], starts[-1]), starts - starts[0]
        terms = bitmap.ranks(self.census.words, numbers.indices[own])
        values = numbers.data[own].astype(float, copy=False)
        if levels:
            ends = np.repeat(starts[1:], len(levels))
            terms, values = (
                np.insert(terms, ends, np.ravel(levels, "F")),
                np.insert(values, ends, 1),
            )
            starts = starts + len(levels) * np.arange(len(starts))
        return starts.astype(np.uint64), terms, values


@kernel
def _products(starts: Array, terms: Array, values: Array, coefficients: Array) -> Array:
    products = np.empty(len(starts) - 1)
    for row in range(len(products)):
        total = coefficients[0]
        for at in range(starts[row], starts[row + 1]):
            total += values[at] * coefficients[terms[at]]
        products[row] = total
    return products


@kernel
def _add_slopes(starts: Array, terms: Array, values: Array, gradient: Array, sums: Array) -> None:
    for row in range(len(gradient)):
        slope = gradient[row]
        for at in range(starts[row], starts[row + 1]):
            sums[terms[at]] += slope * values[at]


@kernel
def _add_moments(
    starts: Array, terms: Array, values: Array, gradient: Array, curvature: Array, sums: Any
) -> None:
    last = np.uint64(len(terms) - 1)
    for row in range(len(gradient)):
        slope, weight = gradient[row], curvature[row]
        for at in range(starts[row], starts[row + 1]):
            prefetch(sums, 4 * np.int64(terms[min(at + np.uint64(AHEAD), last)]))
            value, bend = values[at], weight * values[at]
            add_four(sums, 4 * np.int64(terms[at]), (slope * value, bend * value, bend, weight))
