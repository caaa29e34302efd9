"""One streaming pass on each share of the rows. The sum of their quadratics starts `fit` close."""

from __future__ import annotations

from dataclasses import dataclass, replace

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Basis
from streaming_glm.design.block import Block
from streaming_glm.design.matrix import centre_of
from streaming_glm.design.terms import Terms
from streaming_glm.families import Family
from streaming_glm.reduction.evidence import Evidence, Sums
from streaming_glm.reduction.measures import or_ones
from streaming_glm.reduction.quadratic import require_room
from streaming_glm.reduction.task import Measure
from streaming_glm.settings import Settings
from streaming_glm.solvers.null_model import first_intercept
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
        if before is None and self.settings.fit_intercept and self.family.outputs == 1:
            search.begin_flat(*self._null_model(block, weight))
            self.estimate = search.settled()
        else:
            self.estimate = search.stream(before, is_scored=False)
        self.unsolved_rows = 0
        return search.batch, None

    def _null_model(self, block: Block, weight: Array | None) -> tuple[Basis, float]:
        """A nearer start than the labels' own η, for one who can see the rows first."""
        weights = or_ones(weight, block)
        sums = Sums(float(weights.sum()), len(block), float(weights @ block.label))
        offset = 0.0 if block.offset is None else float(weights @ block.offset)
        require_room((terms := Terms.of(block, self.degree)).size)
        return Basis(terms, centre_of(block, weight)), first_intercept(self.family, sums, offset)


class _OneBlock:
    decay = 1.0

    def __init__(self, block: Block, weight: Array | None) -> None:
        self.block, self.weight, self.columns, self.count = block, weight, block.columns, 0

    def again(self, measure: Measure) -> Evidence:
        self.count += 1
        return measure(self.block, self.weight)[0]

    run = again
