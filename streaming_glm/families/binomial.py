"""The binomial family: labels of 0 and 1, or proportions with their trials as weights."""

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.families.family import Derivatives, Family, log_gamma, x_log_ratio
from streaming_glm.families.links import bounded_exp


class Binomial(Family):
    name = "binomial"
    label_range = "between 0 and 1"
    default_link = "logit"
    fixed_dispersion = True
    likelihood_needs_eta = True

    @property
    def models_probability(self) -> bool:
        return True

    @property
    def is_canonical(self) -> bool:
        return self.link.name == "logit"

    @property
    def is_convex(self) -> bool:
        return self.link.power is None

    def accepts(self, label: Array) -> Array:
        return (label >= 0.0) & (label <= 1.0)

    def first_guess(self, label: Array, count: float = 1.0) -> Array:
        return (count * label + 0.5) / (count + 1)

    def entropy(self, label: Array) -> Array | float:
        """The log loss of a perfect prediction: zero except for proportions."""
        return 0.0 if _is_whole(label) else _entropy(label)

    def loss(self, label: Array, eta: Array) -> Array:
        if self.is_canonical:
            return self._logistic_loss(label, eta)[0]
        log_yes, log_no, _ = self.link.logs(eta, self.link.mean(eta))
        return self._from_logs(label, eta, log_yes, log_no)

    def _from_logs(self, label: Array, eta: Array, log_yes: Array, log_no: Array) -> Array:
        loss = -label * log_yes - (1 - label) * log_no - self.entropy(label)
        return np.where(eta > 0, loss, np.nan) if self.link.power else loss

    def derivatives(self, label: Array, eta: Array) -> Derivatives:
        if self.is_canonical:
            return self._logistic(label, eta)
        mean = self.link.mean(eta)
        # Ratios of logs stay accurate where μ′ and 1 − μ have both underflowed.
        log_yes, log_no, log_slope = self.link.logs(eta, mean)
        yes = self.link.direction * np.exp(log_slope - log_yes)
        no = self.link.direction * np.exp(log_slope - log_no)
        curvature = fisher = yes * no
        if self.is_convex:
            bend = self.link.bend(eta, mean)
            curvature = label * yes * (yes - bend) + (1 - label) * no * (no + bend)
        loss = self._from_logs(label, eta, log_yes, log_no)
        return Derivatives(loss, (1 - label) * no - label * yes, curvature, fisher)

    def _logistic(self, label: Array, eta: Array) -> Derivatives:
        loss, odds, is_up, gap = self._logistic_loss(label, eta)
        likelier = np.reciprocal(odds + 1.0)
        rarer = odds * likelier
        variance = rarer * likelier
        gap += (1.0 - 2.0 * is_up) * rarer
        return Derivatives(loss, gap, variance, variance)

    def _logistic_loss(self, label: Array, eta: Array) -> tuple[Array, Array, Array, Array]:
        """Everything comes from one exponential, which is at most 1."""
        odds, is_up = bounded_exp(-np.abs(eta)), (eta > 0.0).astype(np.float64)
        gap = is_up - label
        loss = gap * eta
        loss += np.log1p(odds)
        if not _is_whole(label):
            loss -= _entropy(label)
        return loss, odds, is_up, gap

    def likelihood_term(self, label: Array, weight: Array, eta: Array) -> float:
        if _is_whole(label) and _is_whole(weight):
            return 0.0
        # R rounds trials and successes, so the likelihood is not a shift of the deviance.
        trials, successes = np.round(weight), np.round(weight * label)
        failures = trials - successes
        ways = log_gamma(trials + 1) - log_gamma(successes + 1) - log_gamma(failures + 1)
        log_yes, log_no = -self.loss(np.ones(1), eta), -self.loss(np.zeros(1), eta)
        likelihood = ways + successes * log_yes + failures * log_no
        return float(likelihood.sum() + weight @ self.loss(label, eta))


def _entropy(label: Array) -> Array:
    return -x_log_ratio(label, 1.0) - x_log_ratio(1.0 - label, 1.0)


def _is_whole(values: Array) -> bool:
    return not np.count_nonzero(values != np.rint(values))
