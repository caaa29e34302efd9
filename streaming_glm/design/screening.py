"""Finds the rows that cannot be learned or scored, with the column and the reason."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.block import NULL, Block, Fault
from streaming_glm.design.matrix import is_compiled
from streaming_glm.design.stacked import Stacked
from streaming_glm.families import Family

# Sums of squares of larger values could overflow.
LARGEST = 1e100


def faults_in(block: Block, family: Family, degree: int) -> list[Fault]:
    """Every fault in the block; a cell is blamed for one reason only."""
    columns = block.columns
    found = [*block.faults, *_in_numbers(block, degree)]
    for name, values in (
        (columns.label, block.label),
        (columns.weight, block.weight),
        (columns.offset, block.offset),
        (columns.time, block.time),
    ):
        if values is not None and not _is_tame(values, LARGEST):
            found += _wild(str(name), values, LARGEST)
    if block.weight is not None:
        found.append(Fault(str(columns.weight), "negative", block.weight < 0.0))
    if block.label is not None and not family.is_least_squares:
        accepted = family.accepts(block.label)
        if np.count_nonzero(accepted) < len(accepted):
            reason = f"outside the {family.name} range ({family.label_range})"
            found.append(Fault(str(columns.label), reason, ~accepted))
    if block.weight is not None:  # a row of no weight is no row
        found = [fault._replace(rows=fault.rows & (block.weight != 0.0)) for fault in found]
    return list(_once_a_cell(found)) if found else found


def spoiled(faults: list[Fault]) -> Array:
    return np.logical_or.reduce([fault.rows for fault in faults])


def _is_tame(values: Array, largest: float) -> bool:
    """One BLAS call, through which any NaN, infinity or huge value shows."""
    if values.dtype.kind != "f":
        return largest > 2**64
    if values.ndim == 2 and not values.flags.forc:
        return float(np.einsum("ij,ij->", values, values)) < largest**2
    flat = values.ravel(order="K")
    return float(flat.dot(flat)) < largest**2


def _wild(name: str, values: Array, largest: float) -> list[Fault]:
    size = np.abs(values, dtype=np.float64)
    return [
        Fault(name, NULL, np.isnan(size)),
        Fault(name, "infinite", size == np.inf),
        Fault(name, f"too large (over {largest:.0e})", size > largest),
    ]


def _in_numbers(block: Block, degree: int) -> Iterator[Fault]:
    largest, is_dense = LARGEST ** (1 / degree), block.is_dense
    if isinstance(block.numbers, Stacked) and is_compiled(block, degree):
        from streaming_glm.design.loops import sum_of_squares

        if sum_of_squares(block.numbers.addresses, len(block)) < largest**2:
            return
    numbers = block.matrix()
    values = numbers if is_dense else numbers.data
    if _is_tame(values, largest):
        return
    wild = ~(np.abs(values, dtype=np.float64) <= largest)
    positions = np.flatnonzero(wild.any(axis=0)) if is_dense else np.unique(numbers.indices[wild])
    for feature, (start, stop) in zip(
        block.columns.numeric, pairwise(block.columns.starts), strict=True
    ):
        own = positions[(positions >= start) & (positions < stop)]
        # A vector is one column of the user's table; an unnamed array has a column a position.
        for group in own[:, None] if feature.kind == "matrix" else [own] if len(own) else []:
            cells = numbers[:, group]
            worst = np.abs(cells).max(axis=1) if is_dense else abs(cells).sum(axis=1).A1
            name = feature.number_name(group[0]) if feature.kind == "matrix" else feature.name
            yield from _wild(name, worst, largest)


def _once_a_cell(faults: list[Fault]) -> Iterator[Fault]:
    blamed: dict[str, Array] = {}
    for column, reason, rows in faults:
        fresh = rows & ~blamed[column] if column in blamed else rows
        if fresh.any():
            blamed[column] = blamed.get(column, fresh) | fresh
            yield Fault(column, reason, fresh)
