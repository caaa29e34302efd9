"""What an engine runs on each share of the rows: screen them, age them, measure them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design import polynomial
from streaming_glm.design.block import Block
from streaming_glm.design.columns import Columns
from streaming_glm.design.matrix import rows_per_block
from streaming_glm.design.screening import faults_in, spoiled
from streaming_glm.families import Family
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.reduction.scores import Scores
from streaming_glm.reduction.summary import Summary, in_all
from streaming_glm.reduction.tally import Tally
from streaming_glm.reduction.times import Times

if TYPE_CHECKING:
    import pyarrow as pa

COMPILED_CELLS = 2_000_000


class Measure(Protocol):
    """A solver's question, asked of each block of good rows."""

    @property
    def family(self) -> Family: ...

    @property
    def degree(self) -> int: ...

    @property
    def is_only_pass(self) -> bool: ...

    @property
    def keeps_blocks(self) -> bool:
        """Whether it indexes each block and answers for each term, as the wide solver's do.

        It is then given blocks whole, as few as may be, and on each pass the same if that is cheap.
        """

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, Scores | None]:
        """`weight` is the block's own, after forgetting; None means all ones."""


@dataclass(frozen=True, eq=False)
class Task:
    columns: Columns
    measure: Measure
    half_life: float | None = None  # seconds
    class_weights: tuple[float, ...] | None = None
    rows_before: int = 0  # that the model has learned
    may_compile: bool = False
    latest: float = np.inf  # later timestamps are taken to be this one

    @property
    def is_only_pass(self) -> bool:
        """Whether an engine can be sure that it need not keep the rows for another pass."""
        return self.measure.is_only_pass

    @property
    def keeps_blocks(self) -> bool:
        return self.measure.keeps_blocks

    def width(self, columns: int) -> int:
        """How many plain columns would be as much work as these."""
        return polynomial.count(columns, self.measure.degree) + 2 * len(self.columns.categorical)

    def sized(self, rows: int, columns: int) -> Task:
        """For engines whose processes live long: lets a large job use compiled loops."""
        work = self.width(columns) + 4 + 8 * len(self.columns.categorical)
        cells = (rows + self.rows_before) * work
        return replace(self, may_compile=True) if cells >= COMPILED_CELLS and rows >= 1000 else self

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Summary:
        from streaming_glm.design.arrow import blocks_of

        return self.of_blocks(blocks_of(batches, self.columns))

    def of_blocks(self, blocks: Iterable[Block]) -> Summary:
        return in_all(map(self.reducer(), blocks))

    def reducer(self) -> Callable[[Block], Summary]:
        """For one thread. It has a measure of its own, since a measure may learn as it goes."""
        return partial(self._of_block, copy(self.measure))

    def _of_block(self, measure: Measure, block: Block) -> Summary:
        block.may_compile = self.may_compile
        most = 2**62 if measure.keeps_blocks else rows_per_block(block, measure.degree)
        # Screening and the families deal with values that are not finite.
        with np.errstate(all="ignore"):
            return in_all(self._reduce(piece, measure) for piece in block.split(most))

    def _reduce(self, block: Block, measure: Measure) -> Summary:
        if "screened" not in block.prepared:
            block.prepared["screened"] = self._screened(block)
        changed, tally = block.prepared["screened"]
        block = block if changed is None else changed
        return self._measured(block, tally, measure) if len(block) else Summary(tally)

    def _measured(self, block: Block, tally: Tally, measure: Measure) -> Summary:
        weight, times, block.may_compile = block.weight, None, self.may_compile
        if block.time is not None and self.half_life is not None:
            seconds = np.minimum(block.time, self.latest)
            times = Times.of(seconds, self.half_life)
            weight = times.decay(seconds, times.latest) * (1.0 if weight is None else weight)
        return Summary(tally, block.columns, *measure(block, weight), times)

    def _screened(self, block: Block) -> tuple[Block | None, Tally]:
        """The rows to learn with their final weights, or None if that is the block as it is."""
        good, faults = block, faults_in(block, self.measure.family, self.measure.degree)
        if self.class_weights and block.label is not None:
            factors = np.take(self.class_weights, np.nan_to_num(block.label).astype(np.intp))
            good = replace(good, weight=factors * (1.0 if block.weight is None else block.weight))
        dropped = [spoiled(faults)] if faults else []
        if good.weight is not None and not good.weight.all():
            dropped.append(good.weight == 0)
        if dropped:
            good = replace(good, faults=())[~np.logical_or.reduce(dropped)]
        return None if good is block else good, Tally.of(len(block), len(good), faults)
