"""One block of the design matrix, and the products with it that a reduction needs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design import polynomial
from streaming_glm.design.basis import Basis, Predictor
from streaming_glm.design.block import Block
from streaming_glm.design.combinations import Combinations
from streaming_glm.design.stacked import Stacked
from streaming_glm.design.terms import Terms
from streaming_glm.lazy import lazy

BLOCK_CELLS = 2**19
ORIGIN_SAMPLE = 64
MOST_COMPILED_TERMS = 320  # beyond this, BLAS is faster

# glibc hands large freed arrays back to the system, and faults every page in again for the next
# block, which triples a block's time. Once it has freed a larger array, it keeps them instead.
np.empty(30 * 2**20, dtype=np.uint8)


def rows_per_block(block: Block, degree: int) -> int:
    """Few enough to stay in cache, and enough to outweigh the merge of a terms² summary."""
    is_read_in_place = isinstance(block.numbers, Stacked) and is_compiled(block, degree)
    if stays_sparse(block, degree) or (is_read_in_place and degree == 1):
        return 2**16
    width = max(1, polynomial.count(block.numbers.shape[1], degree))
    return min(max(BLOCK_CELLS // width, min(4096, 2**24 // width), 1), 2**16)


def design_of(block: Block, basis: Basis) -> DesignMatrix:
    if not is_compiled(block, basis.terms.degree):
        return DesignMatrix(block, basis)
    from streaming_glm.design.compiled_matrix import CompiledMatrix

    return CompiledMatrix(block, basis)


def is_compiled(block: Block, degree: int) -> bool:
    if not block.may_compile or not block.is_dense:
        return False
    return polynomial.count(block.numbers.shape[1], degree) <= MOST_COMPILED_TERMS


def stays_sparse(block: Block, degree: int) -> bool:
    numbers = block.numbers
    if block.is_dense or degree > 1:
        return False
    return numbers.nnz < 0.05 * numbers.shape[0] * numbers.shape[1]


def centre_of(block: Block, weight: Array | None) -> Array:
    """A point near the weighted mean, which is exact in a column that is constant."""
    rows: Any = slice(None, None, -(-len(block) // ORIGIN_SAMPLE))
    if weight is not None:
        running = np.cumsum(weight)
        rows = running.searchsorted((np.arange(ORIGIN_SAMPLE) + 0.5) * running[-1] / ORIGIN_SAMPLE)
    sample = block.numbers[rows]
    if not block.is_dense:
        sample = sample.toarray()
    first = sample[0].astype(np.float64)
    return first + (sample - first).sum(axis=0) / len(sample)


class Moments(NamedTuple):
    gram: Array  # Σ weight·term·termᵀ
    sums: Array  # Σ slope·term
    reach: Array | None  # Σ weight·|term|


class DesignMatrix:
    """The constant, then dense terms, then sparse terms. One-hot terms are always sparse.

    `basis` is the one asked for, except that mostly-zero columns keep the origin zero: they lose
    no digits by it, and shifting would fill them in.
    """

    def __init__(self, block: Block, basis: Basis) -> None:
        self.block, self.basis, self.rows = block, basis, len(block)
        self.is_sparse = stays_sparse(block, basis.terms.degree)
        self.split = 1 if self.is_sparse else basis.terms.starts[0]
        self._prepare()

    def _prepare(self) -> None:
        if self.is_sparse:
            self.basis, self._sparse_numbers = _shift_full_columns(self.block.numbers, self.basis)

    @lazy
    def dense(self) -> Array:
        if self.is_sparse:
            return np.empty((self.rows, 0))
        numbers = self.block.matrix() if self.block.is_dense else self.block.numbers.toarray()
        return polynomial.expand(_shifted(numbers, self.basis.origin), self.basis.terms.degree)

    @lazy
    def sparse(self) -> Any:
        parts = [self._sparse_numbers] if self.is_sparse else []
        if self.block.categories:
            parts.append(_one_hot(self.block, self.basis.terms))
        return _joined(parts)

    def linear_predictor(self, predictor: Predictor) -> Array:
        eta, offset = self._product(predictor.on(self.basis)), self.block.offset
        return eta if offset is None else eta + offset

    def _product(self, predictor: Predictor) -> Array:
        values = predictor.values
        eta = (values[1 : self.split].T @ self.dense.T).T  # so that a class's column is contiguous
        eta += values[0]
        return eta if self.sparse is None else eta + self.sparse @ values[self.split :]

    def moments(self, weight: Array | None, slope: Array, origin: Array | None = None) -> Moments:
        """No weight may be negative. The reach is taken only if there is an origin for it."""
        reach = None if origin is None or weight is None else self.absolute_sums(weight, origin)
        return Moments(self._gram(weight), self.sums(slope), reach)

    def sums(self, weight: Array) -> Array:
        """Σ weight·term."""
        return self._sums(weight, self.dense, self.sparse)

    def absolute_sums(self, weight: Array, origin: Array) -> Array:
        """Σ weight·|term|, with the terms measured from `origin` even where they are sparse."""
        if self.sparse is None or origin is self.basis.origin:
            sparse = None if self.sparse is None else abs(self.sparse)
            return self._sums(weight, np.abs(self.dense), sparse)
        gap = np.zeros(self.sparse.shape[1])
        gap[: len(origin)] = origin - self.basis.origin
        sparse = self.sparse.copy()
        sparse.data = np.abs(sparse.data - gap[sparse.indices]) - np.abs(gap[sparse.indices])
        of_zeros = np.multiply.outer(np.abs(np.append(0, gap)), weight.sum(axis=0))
        return self._sums(weight, self.dense, sparse) + of_zeros

    def squared_sums(self, weight: Array, centre: Array) -> Array:
        """Σ weight·(term − centre)²."""
        dense = (self.dense - centre[1 : self.split]) ** 2
        sparse = None if self.sparse is None else self.sparse.power(2)
        sums = self._sums(weight, dense, sparse)
        sums[self.split :] -= weight.sum() * centre[self.split :] ** 2
        return sums

    def _gram(self, weight: Array | None) -> Array:
        split, size = self.split, self.basis.terms.size
        gram = np.empty((size, size))
        gram[0] = gram[:, 0] = self.sums(np.ones(self.rows) if weight is None else weight)
        # A product of a matrix with itself takes BLAS half the work of a general one.
        rooted = self.dense if weight is None else self.dense * np.sqrt(weight)[:, None]
        gram[1:split, 1:split] = rooted.T.dot(rooted)
        if self.sparse is not None:
            weighted = self.sparse.copy()
            if weight is not None:
                weighted.data *= np.repeat(weight, np.diff(weighted.indptr))
            gram[split:, 1:split] = weighted.T @ self.dense
            gram[1:split, split:] = gram[split:, 1:split].T
            gram[split:, split:] = (weighted.T @ self.sparse).toarray()
        return gram

    @staticmethod
    def _sums(weight: Array, dense: Array, sparse: Any) -> Array:
        split = 1 + dense.shape[1]
        sums = np.empty((split + (0 if sparse is None else sparse.shape[1]), *weight.shape[1:]))
        sums[0], sums[1:split] = np.add.reduce(weight), dense.T.dot(weight)
        if sparse is not None:
            sums[split:] = sparse.T @ weight
        return sums


def _shifted(numbers: Array, origin: Array) -> Array:
    rows, width = numbers.shape
    if rows < 1024 or width > 256 or not numbers.flags.c_contiguous:
        return numbers - origin
    # NumPy's inner loop runs along a row, so short rows go 64 at a time.
    shifted, whole = np.empty((rows, width)), rows - rows % 64
    long_rows = (whole // 64, 64 * width)
    np.subtract(
        numbers[:whole].reshape(long_rows), np.tile(origin, 64), shifted[:whole].reshape(long_rows)
    )
    np.subtract(numbers[whole:], origin, shifted[whole:])
    return shifted


def _shift_full_columns(numbers: Any, basis: Basis) -> tuple[Basis, Any]:
    from scipy.sparse import csr_matrix

    numbers = numbers.astype(np.float64, copy=False)
    if not basis.origin.any():
        return basis, numbers
    rows, width = numbers.shape
    is_full = np.bincount(numbers.indices, minlength=width) > rows / 2
    origin = np.where(is_full, basis.origin, 0.0)
    if origin.any():
        numbers = numbers - csr_matrix(np.ones((rows, 1))) @ csr_matrix(origin[None])
    return Basis(basis.terms, origin), numbers


def level_positions(block: Block, terms: Terms) -> Array:
    """categories × combinations: each level's position among the terms, or 0 if they lack it."""
    if block.prepared.get("positions", (None,))[0] == terms:
        return block.prepared["positions"][1]
    categories = Combinations.of(block).categories
    count = len(categories[0].codes) if categories else 0
    positions = np.empty((len(categories), count), dtype=np.uint32)
    for own, known, (codes, levels) in zip(
        positions, terms.level_positions, categories, strict=True
    ):
        lookup = np.array([*(known.get(level, 0) for level in levels), 0], np.uint32)
        lookup.take(codes, out=own, mode="wrap")
    block.prepared["positions"] = (terms, positions)
    return positions


def _one_hot(block: Block, terms: Terms) -> Any:
    from scipy.sparse import csr_matrix

    positions = level_positions(block, terms).T.astype(np.int32) - terms.starts[0]
    of_rows = Combinations.of(block).of_rows
    flat = (positions if of_rows is None else positions.take(of_rows, axis=0)).ravel()
    starts = np.arange(0, len(flat) + 1, len(block.categories), dtype=np.int32)
    entries = ((flat >= 0).astype(np.float64), np.maximum(flat, 0), starts)
    return csr_matrix(entries, shape=(len(block), terms.size - terms.starts[0]))


def _joined(parts: list[Any]) -> Any:
    if len(parts) < 2:
        return parts[0] if parts else None
    from scipy.sparse import hstack

    return hstack(parts, format="csr")
