"""What every family provides: its loss as a function of η, and that loss's derivatives."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.errors import SettingsError
from streaming_glm.families.links import Link, link_from


class Derivatives(NamedTuple):
    """One value a row, before weights. The loss is half the unit deviance."""

    loss: Array
    gradient: Array
    curvature: Array  # observed where that is always positive, else the same as `fisher`
    fisher: Array


class Family(ABC):
    name: str
    label_range: str  # in words, for messages
    default_link = "log"
    fixed_dispersion = False
    stiffness = 1.0  # at most how fast the log of the curvature changes with the log of the mean
    likelihood_needs_eta = False  # see `likelihood_term`
    outputs = 1  # linear predictors a row

    def __init__(self, link: str | float | Link | None = None) -> None:
        self.link = link_from(self.default_link if link is None else link)
        if self.link.power is None and not self.models_probability:
            raise SettingsError(
                f"The {self.link.name} link gives probabilities, so it suits only the binomial "
                f"family. Use log, identity, inverse, sqrt or a power with {self.name}."
            )

    @property
    def models_probability(self) -> bool:
        return False

    @property
    def is_least_squares(self) -> bool:
        """Whether the loss is exactly quadratic in η."""
        return False

    @property
    @abstractmethod
    def is_canonical(self) -> bool: ...

    @property
    @abstractmethod
    def is_convex(self) -> bool:
        """Whether the observed curvature is positive for every label."""

    @abstractmethod
    def accepts(self, label: Array) -> Array: ...

    @abstractmethod
    def first_guess(self, label: Array, count: float = 1.0) -> Array:
        """A valid mean near `label`, itself the mean of `count` rows."""

    @abstractmethod
    def loss(self, label: Array, eta: Array) -> Array:
        """Half the unit deviance; not finite where η gives no valid mean."""

    @abstractmethod
    def derivatives(self, label: Array, eta: Array) -> Derivatives: ...

    def zeros(self, terms: int) -> Array:
        """Coefficients of zero: a vector, or a column for each class."""
        return np.zeros((terms, self.outputs) if self.outputs > 1 else terms)

    def likelihood_term(self, label: Array, weight: Array, eta: Array) -> float:
        """The sum over rows that `aic` needs besides the deviance."""
        return 0.0

    def aic(self, deviance: float, rows: int, weight: float, term: float) -> float | None:
        """R's AIC before the 2 per coefficient, or None without a closed-form likelihood."""
        return deviance - 2 * term

    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"link": self.link.power if self.link.name == "power" else self.link.name}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.parameters().items())
        return f"{type(self).__name__}({arguments})"


def x_log_ratio(x: Array, y: Array | float) -> Array:
    """x·log(x / y), which is 0 where x is 0."""
    return x * np.log(np.maximum(x / y, 1e-300))


def log_gamma(values: Array | float) -> Array:
    from scipy.special import gammaln  # late: most Spark workers never need SciPy

    return gammaln(values)
