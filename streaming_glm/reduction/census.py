"""Counts the levels of a category."""

from dataclasses import dataclass

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Basis, Predictor
from streaming_glm.design.block import Block
from streaming_glm.design.matrix import DesignMatrix
from streaming_glm.design.terms import Terms
from streaming_glm.families import Family
from streaming_glm.reduction.evidence import Evidence, Sums
from streaming_glm.reduction.measures import or_ones
from streaming_glm.reduction.quadratic import Quadratic


@dataclass(frozen=True)
class Census:
    """The gradient in its evidence is the weight of each level."""

    family: Family
    degree = 1
    is_only_pass = False
    keeps_blocks = False

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, None]:
        basis = Basis.unshifted(Terms.of(block, 1))
        totals = DesignMatrix(block, basis).sums(or_ones(weight, block))
        zero = Predictor(basis, np.zeros_like(totals))
        return Evidence(Sums(), Quadratic(zero, 0.0, 0.0, totals, None)), None
