"""How well a model predicted rows that it had not yet learned."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.families import Binomial, Family
from streaming_glm.reduction.evidence import Spread

AUC_BINS = 2048


@dataclass(frozen=True)
class AmountScores:
    label: Spread
    loss: float
    absolute: float
    squared: float

    def merge(self, other: AmountScores) -> AmountScores:
        return AmountScores(
            self.label.merge(other.label),
            self.loss + other.loss,
            self.absolute + other.absolute,
            self.squared + other.squared,
        )

    def metrics(self) -> dict[str, float]:
        weight, _, variation = self.label
        return {
            "deviance": 2 * self.loss / weight,
            "rmse": sqrt(self.squared / weight),
            "mae": self.absolute / weight,
            "r2": 1 - self.squared / variation if variation > 0 else np.nan,
        }


@dataclass(frozen=True)
class ClassScores:
    weight: float
    loss: float
    log_loss: float
    correct: float
    histogram: Array | None  # the weight of each of two classes, by score

    def merge(self, other: ClassScores) -> ClassScores:
        return ClassScores(
            self.weight + other.weight,
            self.loss + other.loss,
            self.log_loss + other.log_loss,
            self.correct + other.correct,
            None if self.histogram is None else self.histogram + other.histogram,
        )

    def metrics(self) -> dict[str, float]:
        return {
            "deviance": 2 * self.loss / self.weight,
            "log_loss": self.log_loss / self.weight,
            "accuracy": self.correct / self.weight,
            "auc": self._auc(),
        }

    def _auc(self) -> float:
        if self.histogram is None:
            return np.nan
        no, yes = self.histogram
        below = np.cumsum(no)
        pairs = below[-1] * yes.sum()
        return float((yes @ below - 0.5 * (yes @ no)) / pairs) if pairs > 0 else np.nan


Scores = AmountScores | ClassScores


def score(family: Family, label: Array, weight: Array, eta: Array, loss: Array) -> Scores:
    """`loss` is each row's loss at `eta`."""
    total, total_loss = float(weight.sum()), float(weight @ loss)
    if isinstance(family, Binomial):
        rank = family.link.direction * (eta - family.link.apply(np.array(0.5)))
        bins = (rank * (AUC_BINS / 2) / (4 + np.abs(rank)) + AUC_BINS / 2).astype(np.intp)
        bins, yes = bins.clip(0, AUC_BINS - 1), weight * label
        histogram = np.array([np.bincount(bins, part, AUC_BINS) for part in (weight, yes)])
        histogram[0] -= histogram[1]
        correct = total - yes.sum() + (2 * yes - weight) @ (rank > 0)
        log_loss = total_loss + float((weight * family.entropy(label)).sum())
        return ClassScores(total, total_loss, log_loss, float(correct), histogram)
    error = np.abs(label - family.link.mean(eta))
    centred = label - label[0]
    gap = float(weight @ centred) / total
    centred -= gap
    spread = Spread(total, float(label[0]) + gap, float((weight * centred) @ centred))
    return AmountScores(spread, total_loss, float(weight @ error), float((weight * error) @ error))
