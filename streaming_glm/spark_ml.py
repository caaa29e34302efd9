"""A `pyspark.ml` Estimator and Model, for `Pipeline` and `CrossValidator`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from pyspark.ml import Estimator, Model
from pyspark.ml.linalg import DenseVector
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasFitIntercept,
    HasLabelCol,
    HasPredictionCol,
    HasWeightCol,
)
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
)

from streaming_glm import families, learning
from streaming_glm.design.columns import Categorical, FeatureChoice, Hashed
from streaming_glm.engines import spark
from streaming_glm.errors import SettingsError
from streaming_glm.estimator import StreamingGLM
from streaming_glm.settings import Settings
from streaming_glm.state import State
from streaming_glm.storage import format

__all__ = ["StreamingGLMEstimator", "StreamingGLMModel"]

PIECE_BYTES = 2**22  # of a stored model, so that no Parquet cell is huge


def _param(name: str, doc: str, convert: Callable[[Any], Any]) -> Any:
    return Param(Params._dummy(), name, doc, convert)


def _plain(value: Any) -> Any:
    """Spark stores parameters as JSON, which has no arrays."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


class _GLMParams(HasFeaturesCol, HasLabelCol, HasPredictionCol, HasWeightCol, HasFitIntercept):
    _names, _number = TypeConverters.toListString, TypeConverters.toFloat

    inputCols = _param("inputCols", "features of any kind, in place of featuresCol", _names)
    categoricalCols = _param("categoricalCols", "features whose values are levels", _names)
    hashedCols = _param("hashedCols", "features to spread over 2**hashBits terms each", _names)
    hashBits = _param("hashBits", "see hashedCols", TypeConverters.toInt)
    offsetCol = _param("offsetCol", "added to the linear predictor", TypeConverters.toString)
    family = _param("family", ", ".join(families.FAMILIES), TypeConverters.toString)
    link = _param("link", "a link's name, or a power", _plain)
    power = _param("power", "the variance power of the tweedie family", _number)
    dispersion = _param("dispersion", "of the negative_binomial family", _number)
    alpha = _param("alpha", "the strength of the penalty", _number)
    l1Ratio = _param("l1Ratio", "the share of the penalty that is L1", _number)
    tikhonov = _param("tikhonov", "the matrix of the L2 penalty", _plain)
    penaltyWeights = _param("penaltyWeights", "a list, or a dictionary by term", _plain)
    standardize = _param("standardize", "penalise scaled terms", TypeConverters.toBoolean)
    degree = _param("degree", "of the polynomial in the numbers", TypeConverters.toInt)
    onBadRows = _param("onBadRows", "auto, skip, skip_all or raise", TypeConverters.toString)

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(family="gaussian", alpha=0.0, l1Ratio=0.0, degree=1, hashBits=Hashed.bits)
        self._setDefault(standardize=False, onBadRows="auto")

    def setParams(self, **params: Any) -> Self:
        if unknown := [name for name in params if not self.hasParam(name)]:
            known = ", ".join(param.name for param in self.params)
            raise SettingsError(f"There is no parameter {unknown[0]}. There are: {known}.")
        return self._set(**params)

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _settings(self) -> Settings:
        value = self._value
        shape = {name: value(name) for name in ("link", "power", "dispersion")}
        return Settings(
            family=families.named(value("family"), **shape),
            alpha=value("alpha"),
            l1_ratio=value("l1Ratio"),
            tikhonov=value("tikhonov"),
            penalty_weights=value("penaltyWeights"),
            standardize=value("standardize"),
            degree=value("degree"),
            fit_intercept=value("fitIntercept"),
            features=self._features(),
            label=value("labelCol"),
            weight=value("weightCol") or None,
            offset=value("offsetCol") or None,
            on_bad_rows=value("onBadRows"),
        )

    def _features(self) -> tuple[FeatureChoice, ...]:
        if self.isSet("inputCols") and self.isSet("featuresCol"):
            raise SettingsError("Set featuresCol or inputCols, not both.")
        names = self._value("inputCols") if self.isSet("inputCols") else [self.getFeaturesCol()]
        bits = self._value("hashBits")
        chosen: dict[str, FeatureChoice] = {name: name for name in names}
        chosen |= {name: Categorical(name) for name in self._value("categoricalCols") or []}
        chosen |= {name: Hashed(name, bits) for name in self._value("hashedCols") or []}
        return tuple(chosen.values())


class StreamingGLMEstimator(Estimator, _GLMParams, DefaultParamsReadable, DefaultParamsWritable):
    """`StreamingGLM.fit` as a pipeline stage. `explainParams()` lists the keywords."""

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def _fit(self, dataset: Any) -> StreamingGLMModel:
        return self._model(learning.fit(self._settings(), spark.rows_of(dataset)))

    def fitMultiple(self, dataset: Any, paramMaps: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """One pass over the rows serves a whole grid of least-squares penalties."""
        penalties = {self.alpha, self.l1Ratio}
        is_grid = bool(paramMaps) and all(set(changed) <= penalties for changed in paramMaps)
        if not (is_grid and self._settings().family.is_least_squares):
            return super().fitMultiple(dataset, paramMaps)
        first, *others = (self.copy(changed) for changed in paramMaps)
        models = [first._fit(dataset)]
        state = models[0].state
        for other in others:
            if state.learned()[1].mode == "full":
                models.append(other._model(learning.adopt(state, other._settings())))
            else:
                models.append(other._fit(dataset))
        return iter(list(enumerate(models)))  # Threads share it, and a list's iterator is safe.

    def _model(self, state: State) -> StreamingGLMModel:
        model = StreamingGLMModel(state)
        model._resetUid(self.uid)  # as Spark's own models do, so that a parameter map fits both
        return self._copyValues(model)


class StreamingGLMModel(Model, _GLMParams, DefaultParamsReadable, DefaultParamsWritable):
    """Adds the predicted mean to a static or streaming frame. Only `predictionCol` can change."""

    state: State

    def __init__(self, state: State | None = None) -> None:
        super().__init__()
        if state is not None:  # Spark's reader starts with an empty one.
            self.state = state

    @property
    def glm(self) -> StreamingGLM:
        """A `StreamingGLM` of its own, to summarise, to plot, or to go on with `train_on`."""
        return StreamingGLM.from_state(self.state)

    @property
    def coefficients(self) -> DenseVector:
        return DenseVector(self.state.coef)

    @property
    def intercept(self) -> float:
        return self.state.intercept

    def _transform(self, dataset: Any) -> Any:
        return spark.predict(self.state, dataset, self.getPredictionCol())

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> DefaultParamsReader:
        return _Reader(cls)


class _Writer(DefaultParamsWriter):
    """Spark writes the model file's bytes, so that they land wherever its own stages do."""

    instance: StreamingGLMModel

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        data = format.encode(self.instance.state)
        pieces = [(at, data[at : at + PIECE_BYTES]) for at in range(0, len(data), PIECE_BYTES)]
        frame = self.sparkSession.createDataFrame(pieces, "start long, bytes binary")
        frame.coalesce(1).write.parquet(f"{path}/data")


class _Reader(DefaultParamsReader):
    def load(self, path: str) -> StreamingGLMModel:
        model = super().load(path)
        pieces = sorted(self.sparkSession.read.parquet(f"{path}/data").collect())
        model.state = format.decode(b"".join(piece.bytes for piece in pieces))
        return model
