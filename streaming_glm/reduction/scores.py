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
        if not (pairs := np.add.reduce(no) * np.add.reduce(yes)) > 0:
            return np.nan
        return float((yes.dot(no.cumsum()) - 0.5 * yes.dot(no)) / pairs)


Scores = AmountScores | ClassScores


def score(family: Family, label: Array, weight: Array, eta: Array, loss: Array) -> Scores:
    """`loss` is each row's loss at `eta`."""
    total, total_loss = float(np.add.reduce(weight)), float(weight.dot(loss))
    if isinstance(family, Binomial):
        rank = eta
        if not family.is_canonical:
            rank = family.link.direction * (eta - family.link.apply(np.array(0.5)))
        places = rank * (AUC_BINS / 2) / (np.abs(rank) + 4.0) + AUC_BINS / 2
        bins, yes = np.fmin(places, AUC_BINS - 1.0).astype(np.intp), weight * label
        histogram = (np.bincount(bins, weight - yes, AUC_BINS), np.bincount(bins, yes, AUC_BINS))
        correct = total - weight.dot(np.abs((rank > 0.0) - label))
        entropy = family.entropy(label)
        log_loss = total_loss + (entropy if isinstance(entropy, float) else weight.dot(entropy))
        return ClassScores(total, total_loss, float(log_loss), float(correct), np.array(histogram))
    error = np.abs(label - family.link.mean(eta))
    centred = label - label[0]
    gap = float(weight.dot(centred)) / total
    centred -= gap
    spread = Spread(total, float(label[0]) + gap, float((weight * centred).dot(centred)))
    absolute, squared = float(weight.dot(error)), float((weight * error).dot(error))
    return AmountScores(spread, total_loss, absolute, squared)
