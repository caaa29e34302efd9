"""`StreamingGLM`: its parameters, and its predictions."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sklearn.base import RegressorMixin

from streaming_glm import scoring
from streaming_glm.design.columns import FeatureChoice
from streaming_glm.families import Family
from streaming_glm.model import StreamingModel, is_spark
from streaming_glm.settings import GradientDescent, Settings
from streaming_glm.state import State


class StreamingGLM(RegressorMixin, StreamingModel):
    """A generalized linear model that learns batch by batch. docs/api.md has the parameters."""

    def __init__(
        self,
        family: str | Family = "gaussian",
        alpha: float | Sequence[float] | str = 0.0,
        l1_ratio: float = 0.0,
        tikhonov: Any = None,
        penalty_weights: Any = None,
        standardize: bool = False,
        degree: int = 1,
        fit_intercept: bool = True,
        half_life: float | timedelta | None = None,
        solver: str | GradientDescent = "auto",
        features: Sequence[FeatureChoice] | None = None,
        label: str = "label",
        weight: str | None = None,
        offset: str | None = None,
        time: str | None = None,
        on_bad_rows: str = "auto",
    ) -> None:
        self.family = family
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.tikhonov = tikhonov
        self.penalty_weights = penalty_weights
        self.standardize = standardize
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.half_life = half_life
        self.solver = solver
        self.features = features
        self.label = label
        self.weight = weight
        self.offset = offset
        self.time = time
        self.on_bad_rows = on_bad_rows

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's mean, or NaN if it cannot be scored. A Spark frame gains `prediction`."""
        if is_spark(X):
            return self._predict_on_spark(X, offset)
        return scoring.means(self.state_, self._linear_predictors(X, offset))

    def _new_settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in self._get_param_names()})

    @classmethod
    def _parameters_of(cls, settings: Settings) -> dict[str, Any]:
        return {name: getattr(settings, name) for name in cls._get_param_names()}

    @classmethod
    def from_state(cls, state: State) -> Any:
        if state.settings.classes is None:
            return super().from_state(state)
        from streaming_glm.classifier import StreamingLogisticRegression

        return StreamingLogisticRegression.from_state(state)
