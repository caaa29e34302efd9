"""One streaming pass on each share of the rows. The sum of their quadratics starts `fit` close."""

from __future__ import annotations

from dataclasses import dataclass, replace

from streaming_glm.arrays import Array
from streaming_glm.design.block import Block
from streaming_glm.families import Family
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.reduction.task import Measure
from streaming_glm.settings import Settings
from streaming_glm.solvers.search import Search
from streaming_glm.state import Estimate

# The local coefficients are solved again once this share of the rows is new to them.
STALE_SHARE = 0.2


@dataclass(eq=False)
class Streaming:
    """A measure that learns as it goes. Each run of a task works on its own copy."""

    settings: Settings
    estimate: Estimate | None = None
    unsolved_rows: int = 0
    is_only_pass = False
    keeps_blocks = False

    @property
    def family(self) -> Family:
        return self.settings.family

    @property
    def degree(self) -> int:
        return self.settings.degree

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, None]:
        before = self.estimate
        search = Search(self.settings, _OneBlock(block, weight), has_prior=True)
        self.unsolved_rows += len(block)
        if before is not None and self.unsolved_rows < STALE_SHARE * before.past.sums.rows:
            search.resume(before)
            if not search.is_lost(before):
                past = before.past.merge(search.batch)
                self.estimate = replace(
                    before, coefficients=before.coefficients.including(past.terms), past=past
                )
                return search.batch, None
        self.estimate, self.unsolved_rows = search.stream(before, is_scored=False), 0
        return search.batch, None


class _OneBlock:
    decay = 1.0

    def __init__(self, block: Block, weight: Array | None) -> None:
        self.block, self.weight, self.columns, self.count = block, weight, block.columns, 0

    def again(self, measure: Measure) -> Evidence:
        self.count += 1
        return measure(self.block, self.weight)[0]

    run = again
