"""A model's parameters, checked once and then frozen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np

from streaming_glm import families
from streaming_glm.design.columns import Categorical, FeatureChoice, Hashed, name_of
from streaming_glm.errors import SettingsError
from streaming_glm.families import Family

BAD_ROW_POLICIES = ("auto", "skip", "raise", "skip_all")
L1_FORMS = ("proximal", "subgradient", "huber")
MOST_DEGREE = 20


@dataclass(frozen=True, eq=False)
class GradientDescent:
    """The classic update: `iterations` gradient steps of a fixed size on each batch.

    `initial` is the starting coefficients, one a term, with or without the intercept before
    them. `max_passes` bounds `fit`.
    """

    step_size: float = 0.1
    iterations: int = 1
    l1: str = "proximal"
    huber_epsilon: float = 1e-3
    initial: Any = None
    max_passes: int = 1000

    def __post_init__(self) -> None:
        for name in ("step_size", "huber_epsilon"):
            _require(
                _is_number(getattr(self, name)) and getattr(self, name) > 0, self, name, "above 0"
            )
        for name in ("iterations", "max_passes"):
            _require(_is_count(getattr(self, name)), self, name, "a whole number, 1 or more")
        _require(self.l1 in L1_FORMS, self, "l1", f"one of {', '.join(L1_FORMS)}")
        if self.initial is not None:
            _finite_array(self.initial, "initial", dimensions=1)


@dataclass(frozen=True, eq=False)
class Settings:
    """The keywords of `StreamingGLM`, each in one normal form."""

    family: Family = "gaussian"  # type: ignore[assignment]
    alpha: float = 0.0
    l1_ratio: float = 0.0
    tikhonov: Any = None
    penalty_weights: Any = None
    standardize: bool = False
    degree: int = 1
    fit_intercept: bool = True
    half_life: float | timedelta | None = None
    solver: str | GradientDescent = "auto"
    features: tuple[FeatureChoice, ...] | None = None
    label: str = "label"
    weight: str | None = None
    offset: str | None = None
    time: str | None = None
    on_bad_rows: str = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.family, Family):
            self._set("family", families.named(self.family))
        self._check_penalty()
        self._check_columns()
        self._check_half_life()
        is_degree = _is_count(self.degree) and self.degree <= MOST_DEGREE
        _require(is_degree, self, "degree", f"a whole number from 1 to {MOST_DEGREE}")
        self._set("degree", int(self.degree))
        for name in ("standardize", "fit_intercept"):
            _require(getattr(self, name) in (True, False), self, name, "True or False")
            self._set(name, bool(getattr(self, name)))
        is_solver = isinstance(self.solver, GradientDescent) or self.solver == "auto"
        _require(is_solver, self, "solver", '"auto" or a GradientDescent')
        policies = f"one of {', '.join(BAD_ROW_POLICIES)}"
        _require(self.on_bad_rows in BAD_ROW_POLICIES, self, "on_bad_rows", policies)

    @property
    def half_life_seconds(self) -> float | None:
        return self.half_life.total_seconds() if isinstance(self.half_life, timedelta) else None

    def _check_penalty(self) -> None:
        _require(_is_number(self.alpha) and self.alpha >= 0, self, "alpha", "0 or more")
        is_ratio = _is_number(self.l1_ratio) and 0 <= self.l1_ratio <= 1
        _require(is_ratio, self, "l1_ratio", "from 0 to 1")
        self._set("alpha", float(self.alpha))
        self._set("l1_ratio", float(self.l1_ratio))
        if self.tikhonov is not None:
            self._set("tikhonov", _finite_array(self.tikhonov, "tikhonov", dimensions=2))
        if (weights := self.penalty_weights) is not None:
            names = list(weights) if isinstance(weights, Mapping) else None
            values = [weights[name] for name in names] if names is not None else weights
            values = _finite_array(values, "penalty_weights", dimensions=1)
            _require(bool((values >= 0).all()), self, "penalty_weights", "0 or more each")
            by_name = None if names is None else dict(zip(names, values.tolist(), strict=True))
            self._set("penalty_weights", values if by_name is None else by_name)

    def _check_columns(self) -> None:
        _require(isinstance(self.label, str), self, "label", "a column name")
        for role in ("weight", "offset", "time"):
            _require(isinstance(getattr(self, role), str | None), self, role, "a column name")
        if self.features is None:
            return
        kinds = (str, Categorical, Hashed)
        is_list = np.iterable(self.features) and not isinstance(self.features, str)
        features = tuple(self.features) if is_list else (self.features,)
        is_valid = all(isinstance(feature, kinds) for feature in features)
        _require(is_valid, self, "features", "a list of column names")
        names = [name_of(feature) for feature in features]  # type: ignore[arg-type]
        _require(len(set(names)) == len(names), self, "features", "free of repeats")
        _require(self.label not in names, self, "features", f"without the label {self.label!r}")
        self._set("features", features)

    def _check_half_life(self) -> None:
        if isinstance(self.half_life, np.timedelta64):
            self._set("half_life", timedelta(seconds=self.half_life / np.timedelta64(1, "s")))
        if isinstance(self.half_life, timedelta):
            _require(self.half_life > timedelta(0), self, "half_life", "longer than 0")
            _require(self.time is not None, self, "time", "a column name when half_life is a time")
        elif self.half_life is not None:
            is_rows = _is_number(self.half_life) and self.half_life > 0
            _require(is_rows, self, "half_life", "a number of rows above 0, or a timedelta")
            _require(self.time is None, self, "half_life", "a timedelta when time= is given")
            self._set("half_life", float(self.half_life))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def _require(holds: bool, owner: object, name: str, expected: str) -> None:
    if not holds:
        raise SettingsError(f"{name} must be {expected}, not {getattr(owner, name)!r}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and isfinite(value)


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _finite_array(value: Any, name: str, dimensions: int) -> Any:
    problem = SettingsError(f"{name} must be a {dimensions}-dimensional array of finite numbers.")
    try:
        array = np.array(value.toarray() if hasattr(value, "toarray") else value, dtype=float)
    except (TypeError, ValueError):
        raise problem from None
    if array.ndim != dimensions or not np.isfinite(array).all():
        raise problem
    return array
