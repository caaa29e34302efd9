"""The distributions of the label, and their links."""

from inspect import signature
from typing import Any

from streaming_glm.errors import SettingsError
from streaming_glm.families.amounts import (
    Gamma,
    Gaussian,
    InverseGaussian,
    NegativeBinomial,
    Poisson,
    Tweedie,
)
from streaming_glm.families.binomial import Binomial
from streaming_glm.families.family import Family
from streaming_glm.families.multinomial import Multinomial

__all__ = [
    "Binomial",
    "Family",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Tweedie",
    "named",
]

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (Gaussian, Binomial, Poisson, Gamma, InverseGaussian, Tweedie, NegativeBinomial)
}


def named(name: str, **parameters: Any) -> Family:
    """The family called `name`. Parameters that are None take their defaults."""
    family = FAMILIES.get(str(name).lower().replace("-", "_").replace(".", "_").replace(" ", "_"))
    if family is None:
        raise SettingsError(f"Unknown family {name!r}. Use one of {', '.join(FAMILIES)}.")
    given = {key: value for key, value in parameters.items() if value is not None}
    if given and (foreign := sorted(set(given) - set(signature(family).parameters))):
        raise SettingsError(f"The {family.name} family has no {foreign[0]}. Leave it out.")
    return family(**given)
