"""The multinomial loss about some coefficients, which have a column for each class."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.block import Block
from streaming_glm.design.matrix import DesignMatrix, Moments
from streaming_glm.reduction.evidence import Sums
from streaming_glm.reduction.measures import AtCoefficients
from streaming_glm.reduction.rowwise import Rowwise
from streaming_glm.reduction.scores import ClassScores


@dataclass(frozen=True, eq=False)
class AtSoftmax(AtCoefficients):
    def _rowwise(self, block: Block, weight: Array, eta: Array) -> Rowwise:
        shares = 1.0 * (np.arange(self.family.outputs)[:, None] == block.label).T
        found = self.family.derivatives(shares, eta)
        gradient, value = weight[:, None] * found.gradient, float(weight @ found.loss)
        counts, null = weight @ shares, np.zeros(eta.shape[1])
        if self.null_intercept is not None:
            null += self.null_intercept
        sums = Sums(
            weight=float(weight.sum()),
            rows=float(len(block)),
            label=counts,
            loss=value,
            pull=float(np.abs(gradient).sum()),
            null_loss=float(counts @ self.family.loss(np.eye(len(null)), null)),
        )
        return Rowwise(found.loss, value, gradient, weight[:, None] * found.curvature, sums)

    def _moments(
        self, design: DesignMatrix, rows: Rowwise, weight: Array, eta: Array, origin: Array
    ) -> Moments:
        """diag(p) − ppᵀ is the sum over pairs of classes of p·p′·(e − e′)(e − e′)ᵀ."""
        mean, size, classes = self.family.link.mean(eta), design.basis.terms.size, eta.shape[1]
        gram = np.zeros((size, classes, size, classes))
        for a, b in combinations(range(classes), 2):
            pair = design.moments(both := weight * mean[:, a] * mean[:, b], both).gram
            gram[:, a, :, b] = gram[:, b, :, a] = -pair
            gram[:, a, :, a] += pair
            gram[:, b, :, b] += pair
        reach = design.absolute_sums(rows.curvature, origin)
        return Moments(gram.reshape(size * classes, -1), design.sums(rows.gradient), reach)

    def _scores(self, block: Block, weight: Array, eta: Array, rows: Rowwise) -> ClassScores:
        loss, correct = weight @ rows.loss, weight @ (eta.argmax(axis=1) == block.label)
        return ClassScores(float(weight.sum()), float(loss), float(loss), float(correct), None)


def measure_at(outputs: int) -> type[AtCoefficients]:
    return AtSoftmax if outputs > 1 else AtCoefficients
