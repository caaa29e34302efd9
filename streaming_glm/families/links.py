"""Links: how the linear predictor η gives the mean μ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.errors import SettingsError

# exp(230) is 1e100, whose cube is still a float64.
LARGEST_EXPONENT = 230.0


def bounded_exp(values: Array) -> Array:
    return np.exp(values.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))


class Link(ABC):
    name: str
    power: float | None  # q in η = μ^q, with 0 for the log; None for the S-shaped links

    @abstractmethod
    def apply(self, mean: Array) -> Array: ...

    @abstractmethod
    def mean(self, eta: Array) -> Array: ...

    @abstractmethod
    def slope(self, eta: Array, mean: Array) -> Array:
        """μ′, the derivative of the mean."""

    @abstractmethod
    def bend(self, eta: Array, mean: Array) -> Array | float:
        """μ″ / μ′."""

    def logs(self, eta: Array, mean: Array) -> tuple[Array, Array, Array]:
        """log μ, log(1 − μ) and log |μ′|, for a mean that is a probability."""
        return np.log(mean), np.log1p(-mean), np.log(np.abs(self.slope(eta, mean)))

    @property
    def direction(self) -> float:
        """+1 if the mean rises with η, else −1."""
        return -1.0 if (self.power or 0) < 0 else 1.0


@dataclass(frozen=True)
class Log(Link):
    name = "log"
    power = 0.0

    def apply(self, mean: Array) -> Array:
        return np.log(mean)

    def mean(self, eta: Array) -> Array:
        return bounded_exp(eta)

    def slope(self, eta: Array, mean: Array) -> Array:
        return mean

    def bend(self, eta: Array, mean: Array) -> float:
        return 1.0


@dataclass(frozen=True)
class Power(Link):
    power: float

    @property
    def name(self) -> str:  # type: ignore[override]
        return {1.0: "identity", -1.0: "inverse", 0.5: "sqrt"}.get(self.power, "power")

    def apply(self, mean: Array) -> Array:
        return mean if self.power == 1 else mean**self.power

    def mean(self, eta: Array) -> Array:
        return eta if self.power == 1 else eta ** (1 / self.power)

    def slope(self, eta: Array, mean: Array) -> Array:
        return np.ones_like(eta) if self.power == 1 else mean / (self.power * eta)

    def bend(self, eta: Array, mean: Array) -> Array | float:
        return 0.0 if self.power == 1 else (1 / self.power - 1) / eta


@dataclass(frozen=True)
class Logit(Link):
    name = "logit"
    power = None

    def apply(self, mean: Array) -> Array:
        return np.log(mean) - np.log1p(-mean)

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + bounded_exp(-eta))

    def slope(self, eta: Array, mean: Array) -> Array:
        return mean * self.mean(-eta)  # 1 − μ would round to zero in the upper tail

    def bend(self, eta: Array, mean: Array) -> Array:
        return 1 - 2 * mean


@dataclass(frozen=True)
class Probit(Link):
    """SciPy is imported late here: most Spark workers never need it."""

    name = "probit"
    power = None

    def apply(self, mean: Array) -> Array:
        from scipy.special import ndtri

        return ndtri(mean)

    def mean(self, eta: Array) -> Array:
        from scipy.special import ndtr

        return ndtr(eta)

    def slope(self, eta: Array, mean: Array) -> Array:
        return np.exp(self._log_density(eta))

    def bend(self, eta: Array, mean: Array) -> Array:
        return -eta

    def logs(self, eta: Array, mean: Array) -> tuple[Array, Array, Array]:
        from scipy.special import log_ndtr

        return log_ndtr(eta), log_ndtr(-eta), self._log_density(eta)

    @staticmethod
    def _log_density(eta: Array) -> Array:
        return -0.5 * (eta * eta + np.log(2 * np.pi))


@dataclass(frozen=True)
class CLogLog(Link):
    name = "cloglog"
    power = None

    def apply(self, mean: Array) -> Array:
        return np.log(-np.log1p(-mean))

    def mean(self, eta: Array) -> Array:
        return -np.expm1(-bounded_exp(eta))

    def slope(self, eta: Array, mean: Array) -> Array:
        return np.exp(self.logs(eta, mean)[2])

    def bend(self, eta: Array, mean: Array) -> Array:
        return 1 - bounded_exp(eta)

    def logs(self, eta: Array, mean: Array) -> tuple[Array, Array, Array]:
        hazard = bounded_exp(eta)
        below_bound = np.minimum(eta + LARGEST_EXPONENT, 0)
        return np.log(mean) + below_bound, -hazard, np.log(hazard) - hazard + below_bound


LINKS: dict[str, Link] = {
    link.name: link
    for link in (Power(1.0), Log(), Logit(), Probit(), CLogLog(), Power(-1.0), Power(0.5))
}


def link_from(choice: str | float | Link) -> Link:
    """A link by its name, or the power link η = μ^q by its number q."""
    if isinstance(choice, Link):
        return choice
    if isinstance(choice, Real) and np.isfinite(float(choice)):
        return Power(float(choice)) if choice else Log()
    if str(choice).lower() not in LINKS:
        raise SettingsError(
            f"Unknown link {choice!r}. Use one of {', '.join(LINKS)}, "
            "or a number q for the power link."
        )
    return LINKS[str(choice).lower()]
