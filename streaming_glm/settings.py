"""A model's parameters, checked once and then frozen."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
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
class Classes:
    """What makes a model a classifier. The first rows settle whatever is left open."""

    labels: Any = None
    weights: Any = None  # a dict by label, or "balanced"
    settled: tuple[Any, ...] | None = None
    factors: tuple[float, ...] | None = None  # the weight of each settled class

    def __post_init__(self) -> None:
        if self.labels is not None:
            labels = tuple(np.unique(list(self.labels)).tolist())
            if len(labels) < 2:
                raise SettingsError(f"classes must list two or more, not {self.labels!r}.")
            object.__setattr__(self, "labels", labels)
        if isinstance(self.weights, Mapping):
            is_valid = all(_is_number(weight) and weight >= 0 for weight in self.weights.values())
        else:
            is_valid = self.weights is None or str(self.weights) == "balanced"
        if not is_valid:
            raise SettingsError(
                f'class_weight must be "balanced" or a dict of weights, not {self.weights!r}.'
            )

    def fits(self, stored: Classes) -> bool:
        return self.labels in (None, stored.settled) and self.weights == stored.weights


@dataclass(frozen=True, eq=False)
class Settings:
    """The keywords of `StreamingGLM`, each in one normal form."""

    family: Family = "gaussian"  # type: ignore[assignment]
    alpha: Any = 0.0  # a number, a tuple of candidates (strongest first), or "auto"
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
    classes: Classes | None = None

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
        is_descent = isinstance(self.solver, GradientDescent)
        is_solver = is_descent or self.solver in ("auto", "diagonal")
        _require(is_solver, self, "solver", '"auto", "diagonal" or a GradientDescent')
        _require(
            not (is_descent and self.has_candidates),
            self,
            "alpha",
            "one number for gradient descent",
        )
        policies = f"one of {', '.join(BAD_ROW_POLICIES)}"
        _require(self.on_bad_rows in BAD_ROW_POLICIES, self, "on_bad_rows", policies)

    @property
    def half_life_seconds(self) -> float | None:
        return self.half_life.total_seconds() if isinstance(self.half_life, timedelta) else None

    @property
    def has_candidates(self) -> bool:
        return not isinstance(self.alpha, float)

    def with_alpha(self, alpha: float) -> Settings:
        settings = copy(self)
        settings._set("alpha", float(alpha))
        return settings

    def _check_alpha(self) -> None:
        if isinstance(self.alpha, str) and self.alpha == "auto":
            return
        is_list = np.iterable(self.alpha)
        alphas = list(self.alpha) if is_list else [self.alpha]
        is_valid = bool(alphas) and all(_is_number(alpha) and alpha >= 0 for alpha in alphas)
        _require(is_valid, self, "alpha", '0 or more, a list of such numbers, or "auto"')
        candidates = tuple(sorted(set(map(float, alphas)), reverse=True))
        self._set("alpha", candidates if is_list else candidates[0])

    def _check_penalty(self) -> None:
        self._check_alpha()
        is_ratio = _is_number(self.l1_ratio) and 0 <= self.l1_ratio <= 1
        _require(is_ratio, self, "l1_ratio", "from 0 to 1")
        self._set("l1_ratio", float(self.l1_ratio))
        if self.tikhonov is not None:
            self._set("tikhonov", _finite_array(self.tikhonov, "tikhonov", dimensions=2))
        if (weights := self.penalty_weights) is not None:
            keys = list(weights.keys()) if hasattr(weights, "keys") else [0]  # a pandas Series too
            names = keys if all(isinstance(key, str) for key in keys) else None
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
