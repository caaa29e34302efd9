"""The multinomial family: a linear predictor for each class, joined by the softmax."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.families.family import Derivatives, Family, x_log_ratio
from streaming_glm.families.links import Log, bounded_exp


@dataclass(frozen=True)
class Softmax(Log):
    name = "softmax"

    def apply(self, mean: Array) -> Array:
        logs = np.log(mean)
        return logs - logs.mean(axis=-1, keepdims=True)

    def mean(self, eta: Array) -> Array:
        eta = np.asfortranarray(eta)  # sums along short rows are slow
        odds = bounded_exp(eta - eta.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)


class Multinomial(Family):
    """Rows come with a class's position. The formulas take a share for each class instead."""

    name = "multinomial"
    label_range = "a class"
    fixed_dispersion = True
    is_canonical = True
    is_convex = True

    def __init__(self, outputs: int) -> None:
        self.link, self.outputs = Softmax(), outputs

    def accepts(self, label: Array) -> Array:
        return np.isin(label, np.arange(self.outputs))

    def first_guess(self, label: Array, count: float = 1.0) -> Array:
        return (count * label + 1 / self.outputs) / (count + 1)

    def loss(self, label: Array, eta: Array) -> Array:
        return x_log_ratio(label, self.link.mean(eta)).sum(axis=-1)

    def derivatives(self, label: Array, eta: Array) -> Derivatives:
        """The curvatures are the diagonals of the rows' Hessians."""
        mean = self.link.mean(eta)
        variance = mean * (1 - mean)
        return Derivatives(x_log_ratio(label, mean).sum(axis=-1), mean - label, variance, variance)

    def parameters(self) -> dict[str, Any]:
        return {"outputs": self.outputs}
