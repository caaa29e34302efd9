"""`StreamingLogisticRegression`: a scikit-learn classifier on the same core."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from datetime import timedelta
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from streaming_glm import scoring
from streaming_glm.arrays import Array
from streaming_glm.design import inputs
from streaming_glm.design.columns import FeatureChoice
from streaming_glm.design.labels import class_positions
from streaming_glm.errors import DataError, SettingsError
from streaming_glm.model import StreamingModel, is_spark
from streaming_glm.settings import Classes, GradientDescent, Settings


class StreamingLogisticRegression(ClassifierMixin, StreamingModel):
    """Logistic regression for two classes and softmax for more. docs/api.md has the parameters."""

    _given_classes: Any = None  # to partial_fit, as scikit-learn has it

    def __init__(
        self,
        alpha: float | Sequence[float] | str = 0.0,
        l1_ratio: float = 0.0,
        classes: Sequence[Any] | None = None,
        class_weight: dict[Any, float] | str | None = None,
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
        time: str | None = None,
        on_bad_rows: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.classes = classes
        self.class_weight = class_weight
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
        self.time = time
        self.on_bad_rows = on_bad_rows

    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learns one more batch. `classes` lists every class, if the first batch may lack some."""
        given = self._given_classes
        if classes is not None and (given is None or list(classes) != given):
            self._given_classes, self._settings_cache = list(classes), None
        try:
            return super().partial_fit(X, y, sample_weight)
        except BaseException:
            self._given_classes, self._settings_cache = given, None
            raise

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Forgets everything, then passes over these rows until the fit has converged."""
        self._given_classes = None
        return super().fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """The likeliest class, or None for a row that cannot be scored.

        A Spark frame gains `prediction` and `probability`.
        """
        if is_spark(X):
            return self._predict_on_spark(X, None)
        probabilities = self.predict_proba(X)
        labels, unknown = self.classes_[probabilities.argmax(axis=1)], np.isnan(probabilities[:, 0])
        return np.where(unknown, np.array(None), labels) if unknown.any() else labels

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        return scoring.probabilities(self.state_, self.decision_function(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, for labels of any type. A row that cannot be scored counts as wrong."""
        chances = self.predict_proba(X)
        labels = inputs.arrow_column("y", inputs.column_of("y", y, len(chances)))
        places, _ = class_positions("y", labels, self.state_.learned()[0].classes or ())
        is_right = (chances.argmax(axis=1) == places) & ~np.isnan(chances[:, 0])
        return float(np.average(is_right, weights=sample_weight))

    def decision_function(self, X: Any) -> Array:
        if is_spark(X):
            raise DataError("On a Spark frame, call predict, which adds a `probability` column.")
        return self._linear_predictors(X, None)

    @property
    def classes_(self) -> Array:
        return np.array(self.state_.learned()[0].classes)

    @property
    def coef_(self) -> Array:
        """One row for two classes, else a row for each class."""
        return np.atleast_2d(self.state_.coef.T)

    @property
    def intercept_(self) -> Array:
        return np.atleast_1d(self.state_.intercept)

    def _new_settings(self) -> Settings:
        labels = self.classes if self._given_classes is None else self._given_classes
        shared = {f.name: getattr(self, f.name) for f in fields(Settings) if hasattr(self, f.name)}
        shared.update(family="binomial", classes=Classes(labels, self.class_weight))
        return Settings(**shared)

    @classmethod
    def _parameters_of(cls, settings: Settings) -> dict[str, Any]:
        if settings.classes is None:
            raise SettingsError("This model is not a classifier. Open it with StreamingGLM.load.")
        own = {"classes": settings.classes.labels, "class_weight": settings.classes.weights}
        return {
            name: own[name] if name in own else getattr(settings, name)
            for name in cls._get_param_names()
        }
