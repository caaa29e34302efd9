"""What the wide solver asks of rows: which terms they hold, then their loss at some values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.block import Block
from streaming_glm.families import Family
from streaming_glm.reduction import rowwise
from streaming_glm.reduction.evidence import Evidence, Sums
from streaming_glm.reduction.measures import aged_rows, or_ones
from streaming_glm.reduction.scores import Scores, score
from streaming_glm.wide.census import Census, Origin
from streaming_glm.wide.compiled import dot
from streaming_glm.wide.layout import Layout
from streaming_glm.wide.sums import Part, TermSums

# How many sums each term needs.
LOSS, SLOPES, MOMENTS = 0, 1, 4


@dataclass(frozen=True, eq=False)
class Measure:
    family: Family
    origin: Origin
    degree = 1
    is_only_pass = False
    keeps_blocks = True

    def __copy__(self) -> Self:
        return self  # it never changes


def plain_sums(block: Block, weight: Array | None) -> Sums:
    """Those that need no coefficients."""
    assert block.label is not None
    rows = aged_rows(block, weight)
    if weight is None:
        return Sums(rows, rows, float(block.label.sum()))
    return Sums(float(weight.sum()), rows, float(weight @ block.label))


@dataclass(frozen=True, eq=False)
class Survey(Measure):
    wants_ranges: bool

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, None]:
        layout = Layout.of(block, self.origin)
        census = layout.census
        if self.wants_ranges:
            offset = 0.0 if block.offset is None else float(or_ones(weight, block) @ block.offset)
            census = replace(census, ranges=layout.ranges(), offset=offset)
        return Evidence(plain_sums(block, weight), census), None


@dataclass(frozen=True, eq=False)
class AtValues(Measure):
    census: Census
    values: Array  # one for each term of the census
    wanted: int
    null_intercept: float | None = None
    is_scored: bool = False

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, Scores | None]:
        assert block.label is not None
        family, label, weights = self.family, block.label, or_ones(weight, block)
        layout = Layout.of(block, self.origin)
        places = layout.places_in(self.census)
        eta = layout.times(self.values if places is None else self.values.take(places))
        if block.offset is not None:
            eta += block.offset
        null = rowwise.null_model(family, label, weights, block.offset, self.null_intercept)
        # Observed curvature grows with the residual, and rare terms would turn that into a bias.
        rows = rowwise.expand(family, label, weights, eta, fisher=True, null=null)
        sums, scores = rows.sums, None
        if self.is_scored:
            scores = score(family, label, or_ones(block.weight, block), eta, rows.loss)
        mass, noise = float(rows.curvature.sum()), dot(rows.gradient, rows.gradient)
        found = TermSums((len(self.values), self.wanted), mass, noise)
        if self.wanted != LOSS:
            own = layout.sums(rows.gradient, rows.curvature if self.wanted == MOMENTS else None)
            found = replace(found, parts=(Part(places, own),))
        return Evidence(sums, found), scores


@dataclass(frozen=True, eq=False)
class OfWeights(Measure):
    """The moments of each term under the rows' weights, for `standardize`."""

    census: Census
    size: int

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, None]:
        layout, weights = Layout.of(block, self.origin), or_ones(weight, block)
        part = Part(layout.places_in(self.census), layout.sums(np.zeros(len(block)), weights))
        return Evidence(Sums(), TermSums((self.size, MOMENTS), 0.0, 0.0, (part,))), None
