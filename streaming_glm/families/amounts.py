"""The families for counts and amounts, each given by its variance function and deviance."""

from abc import abstractmethod
from math import isfinite, log, pi
from numbers import Real
from typing import Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.errors import SettingsError
from streaming_glm.families.family import Derivatives, Family, log_gamma, x_log_ratio
from streaming_glm.families.links import LARGEST_EXPONENT, Link


class VarianceFamily(Family):
    label_range = "0 or more"
    mean_may_be_negative = False

    @abstractmethod
    def half_deviance(self, label: Array, mean: Array) -> Array: ...

    @abstractmethod
    def variance(self, mean: Array) -> Array: ...

    @abstractmethod
    def variance_bend(self, mean: Array) -> Array:
        """V′ / V."""

    def accepts(self, label: Array) -> Array:
        return label >= 0

    def first_guess(self, label: Array, count: float = 1.0) -> Array:
        return np.where(label > 0, label, 0.1 / count)

    def loss(self, label: Array, eta: Array) -> Array:
        return self._loss(label, eta, self.link.mean(eta))

    def _loss(self, label: Array, eta: Array, mean: Array) -> Array:
        loss = self.half_deviance(label, mean)
        if self.link.power == 0 or self.mean_may_be_negative:
            return loss
        return np.where(eta > 0, loss, np.nan)

    def derivatives(self, label: Array, eta: Array) -> Derivatives:
        mean = self.link.mean(eta)
        slope = self.link.slope(eta, mean)
        gain = slope / self.variance(mean)
        gradient = (mean - label) * gain
        curvature = fisher = slope * gain
        if self.is_convex and not self.is_canonical:
            bend = self.link.bend(eta, mean) - slope * self.variance_bend(mean)
            curvature = fisher + gradient * bend
        loss = self._loss(label, eta, mean)
        if self.link.power == 0 and np.abs(eta).max() > LARGEST_EXPONENT:
            # The mean has stopped moving out there, but the loss must go on along its slope.
            loss = loss + gradient * (eta - np.log(mean))
        return Derivatives(loss, gradient, curvature, fisher)


class PowerVariance(VarianceFamily):
    """Variance μ^power."""

    power: float

    @property
    def mean_may_be_negative(self) -> bool:  # type: ignore[override]
        return self.power == 0 and self.link.power in (1, -1)

    @property
    def label_range(self) -> str:  # type: ignore[override]
        return "any number" if self.power == 0 else "0 or more" if self.power < 2 else "above 0"

    @property
    def stiffness(self) -> float:  # type: ignore[override]
        return max(abs(1 - self.power), abs(2 - self.power))

    @property
    def is_least_squares(self) -> bool:
        return self.power == 0 and self.link.power == 1

    @property
    def is_canonical(self) -> bool:
        return self.link.power == 1 - self.power

    @property
    def is_convex(self) -> bool:
        link_power = self.link.power or 0
        return 1 - self.power <= link_power < 2 - self.power or (self.power, link_power) == (2, 0)

    def accepts(self, label: Array) -> Array:
        if self.power == 0:
            return np.ones(len(label), dtype=bool)
        return label >= 0 if self.power < 2 else label > 0

    def first_guess(self, label: Array, count: float = 1.0) -> Array:
        if self.is_least_squares:
            return label
        if self.mean_may_be_negative:
            return np.where(label != 0, label, 0.1 / count)
        return super().first_guess(label, count)

    def variance(self, mean: Array) -> Array:
        return _power(mean, self.power)

    def variance_bend(self, mean: Array) -> Array:
        return self.power / mean

    def half_deviance(self, label: Array, mean: Array) -> Array:
        power = self.power
        if power == 0:
            return 0.5 * (label - mean) ** 2
        if power == 1:
            return x_log_ratio(label, mean) - label + mean
        if power == 2:
            return label / mean - np.log(label / mean) - 1
        if power == 3:
            return (label / mean - 1) ** 2 / (2 * label)
        gain = _power(mean, 1 - power)
        return self._from_powers(label, gain * mean, gain * label)

    def _from_powers(self, label: Array, own: Array, mixed: Array) -> Array:
        """The half deviance, from μ^(2 − power) and y·μ^(1 − power)."""
        low, high = 1 - self.power, 2 - self.power
        return (_power(label, high) * (1 / high) - mixed) * (1 / low) + own * (1 / high)


class Gaussian(PowerVariance):
    name = "gaussian"
    power = 0.0
    default_link = "identity"

    def likelihood_term(self, label: Array, weight: Array, eta: Array) -> float:
        return float(np.log(weight).sum())

    def aic(self, deviance: float, rows: int, weight: float, term: float) -> float:
        return rows * (log(2 * pi * deviance / rows) + 1) + 2 - term


class Poisson(PowerVariance):
    name = "poisson"
    power = 1.0
    fixed_dispersion = True

    def likelihood_term(self, label: Array, weight: Array, eta: Array) -> float:
        rows = (label > 0).nonzero()[0]
        weight, label = weight[rows], label[rows]
        return float(weight @ (label * np.log(label) - label - log_gamma(label + 1)))


class Gamma(PowerVariance):
    name = "gamma"
    power = 2.0

    def likelihood_term(self, label: Array, weight: Array, eta: Array) -> float:
        return float(weight @ np.log(label))

    def aic(self, deviance: float, rows: int, weight: float, term: float) -> float:
        shape = weight / deviance
        per_weight = shape * log(shape) - shape - float(log_gamma(shape)) - 0.5
        return -2 * (weight * per_weight - term) + 2


class InverseGaussian(PowerVariance):
    name = "inverse_gaussian"
    power = 3.0
    likelihood_term = Gamma.likelihood_term

    def aic(self, deviance: float, rows: int, weight: float, term: float) -> float:
        return weight * (log(2 * pi * deviance / weight) + 1) + 3 * term + 2


class Tweedie(PowerVariance):
    name = "tweedie"

    def __init__(self, power: float = 1.5, link: str | float | Link | None = None) -> None:
        if not (isinstance(power, Real) and isfinite(power) and (power == 0 or power >= 1)):
            raise SettingsError(f"A Tweedie power must be 0, or 1 or more, not {power!r}.")
        super().__init__(link)
        self.power = float(power)

    def derivatives(self, label: Array, eta: Array) -> Derivatives:
        is_usual = self.link.power == 0 and 1 < self.power < 2
        if not (is_usual and -LARGEST_EXPONENT < eta.min() <= eta.max() < LARGEST_EXPONENT):
            return super().derivatives(label, eta)
        # Under the log link, the powers of the mean are exponentials, which are far quicker.
        low, high = 1 - self.power, 2 - self.power
        own, mixed = np.exp(high * eta), np.exp(low * eta) * label
        loss = self._from_powers(label, own, mixed)
        return Derivatives(loss, own - mixed, high * own - low * mixed, own)

    def aic(self, deviance: float, rows: int, weight: float, term: float) -> None:
        return None

    def parameters(self) -> dict[str, Any]:
        return {"power": self.power, **super().parameters()}


class NegativeBinomial(VarianceFamily):
    """Variance μ + dispersion·μ²."""

    name = "negative_binomial"
    dispersion: float
    fixed_dispersion = True

    def __init__(self, dispersion: float = 1.0, link: str | float | Link | None = None) -> None:
        if not (isinstance(dispersion, Real) and isfinite(dispersion) and dispersion > 0):
            raise SettingsError(
                f"A negative binomial dispersion must be above 0, not {dispersion!r}. "
                "For 0, use the Poisson family."
            )
        super().__init__(link)
        self.dispersion = float(dispersion)

    @property
    def is_canonical(self) -> bool:
        return False

    @property
    def is_convex(self) -> bool:
        return self.link.power == 0

    def variance(self, mean: Array) -> Array:
        return mean * (1 + self.dispersion * mean)

    def variance_bend(self, mean: Array) -> Array:
        return (1 + 2 * self.dispersion * mean) / self.variance(mean)

    def half_deviance(self, label: Array, mean: Array) -> Array:
        size = 1 / self.dispersion
        spread = np.log1p(label / size) - np.log1p(mean / size)
        return x_log_ratio(label, mean) - (label + size) * spread

    def likelihood_term(self, label: Array, weight: Array, eta: Array) -> float:
        size = 1 / self.dispersion
        ways = log_gamma(label + size) - log_gamma(size) - log_gamma(label + 1)
        saturated = x_log_ratio(label, label + size) - size * np.log1p(label / size)
        return float(weight @ (ways + saturated))

    def parameters(self) -> dict[str, Any]:
        return {"dispersion": self.dispersion, **super().parameters()}


def _power(values: Array, exponent: float) -> Array:
    """Halves and whole numbers avoid `pow`, which is ten times slower."""
    if exponent % 0.5 or not -3 <= exponent <= 3 or exponent in (0, 0.5, 1, 2):
        return values**exponent
    return 1 / _power(values, -exponent) if exponent < 0 else values * _power(values, exponent - 1)
