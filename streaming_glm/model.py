"""What the estimators share: the user's handle on a state, and the way to each engine."""

from __future__ import annotations

from collections.abc import Callable
from operator import is_
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from streaming_glm import learning, scoring, storage
from streaming_glm.arrays import Array
from streaming_glm.engines import Rows, memory
from streaming_glm.errors import DataError, StreamingGLMError
from streaming_glm.learning import tuning
from streaming_glm.settings import Settings
from streaming_glm.state import State
from streaming_glm.storage.places import Location

if TYPE_CHECKING:
    from streaming_glm.model_summary import ModelSummary
    from streaming_glm.views.plots import Plots


class NotTrainedError(StreamingGLMError, NotFittedError):
    """The model has learned no rows."""


class BusyError(StreamingGLMError, RuntimeError):
    """A running query owns the model."""


class Feed(Protocol):
    """A running query's newest state, which may come from another process."""

    @property
    def active(self) -> bool: ...

    def latest(self) -> State | None: ...


class StreamingModel(BaseEstimator):
    """The regressor and the classifier each supply their own parameters."""

    _state: State | None = None
    _feed: Feed | None = None
    _adopted: tuple[Settings, Settings] | None = None  # as given, and with the classes settled
    _settings_cache: tuple[list[Any], Settings] | None = None

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None
    ) -> Self:
        """Learns one more batch: arrays, or a pandas, Polars, Arrow or static Spark frame."""
        self.require_idle("partial_fit")
        state = self.current_state()
        self.set_state(learning.update(state, _rows(state, X, y, sample_weight, offset)))
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None) -> Self:
        """Forgets everything, then passes over these rows until the fit has converged."""
        self.require_idle("fit")
        self._settings_cache = None  # a list may have been changed in place
        empty = State(self.settings())
        self.set_state(learning.fit(empty.settings, _rows(empty, X, y, sample_weight, offset)))
        return self

    def train_on(
        self,
        stream: Any,
        checkpoint: Location | None = None,
        trigger: dict[str, Any] | None = None,
        on_batch: Callable[[Any, dict[str, Any]], None] | None = None,
        **options: Any,
    ) -> Any:
        """Learns each micro-batch of a streaming frame or DStream. See docs/spark.md."""
        from streaming_glm.engines import spark

        self.require_idle("train_on")
        return spark.train_on(self, stream, checkpoint, trigger, on_batch, **options)

    def predict_on(self, stream: Any, checkpoint: Location | None = None, **options: Any) -> Any:
        """The stream with `prediction` and `model_version`, from the newest stored model."""
        from streaming_glm.engines import spark

        return spark.predict_on(self, stream, checkpoint, **options)

    def summary(self, level: float = 0.95) -> ModelSummary:
        """Coefficients with standard errors, tests and intervals, and the quality of the fit."""
        from streaming_glm.inference import summarize

        return summarize(self.state_, level)

    @property
    def plot(self) -> Plots:
        """`model.plot.error()`, `.coefficients()` and more. See docs/notebooks.md."""
        from streaming_glm.views.plots import Plots

        return Plots(self.state_)

    def report(self, path: Location) -> None:
        """Writes one self-contained HTML page about the model."""
        from streaming_glm.views import page

        page.write(self._latest(), path, type(self).__name__)

    def save(self, path: Location) -> None:
        storage.save(self.current_state(), path)

    @classmethod
    def load(cls, path: Location) -> Self:
        """Opens a saved model, or the newest one in a `train_on` checkpoint."""
        return cls.from_state(storage.load(path))

    @property
    def coef_(self) -> Array:
        return self.state_.coef

    @property
    def intercept_(self) -> Any:
        return self.state_.intercept

    @property
    def term_names_(self) -> list[str]:
        return list(self.state_.term_names)

    @property
    def alpha_(self) -> float:
        """The alpha that serves predictions."""
        return self.state_.alpha

    @property
    def path_(self) -> tuning.Path | None:
        """The candidates for alpha with their scores and coefficients, if there are several."""
        return tuning.path_of(self.state_)

    @property
    def n_rows_(self) -> int:
        return self._latest().n_rows

    @property
    def n_skipped_(self) -> int:
        return self._latest().n_skipped

    @property
    def skipped_(self) -> dict[tuple[str, str], int]:
        """How many rows were skipped, by column and reason."""
        return dict(self._latest().skipped)

    @property
    def history_(self) -> list[dict[str, Any]]:
        """A record for each of the latest batches, with its scores from before it was learned."""
        return [dict(record) for record in self._latest().history]

    @property
    def n_features_in_(self) -> int:
        columns = self.state_.learned()[0]
        return columns.width if columns.is_unnamed else len(columns.features)

    @property
    def feature_names_in_(self) -> Array:
        columns = self.state_.learned()[0]
        if columns.is_unnamed:
            raise AttributeError("The model learned from arrays, whose columns have no names.")
        return np.array([feature.name for feature in columns.features], dtype=object)

    # From here on: what engines use.

    @property
    def state_(self) -> State:
        state = self._latest()
        if not state.trained:
            raise NotTrainedError(f"{state.why_untrained()} Call fit, partial_fit or train_on.")
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = cls(**cls._parameters_of(state.settings))
        model.set_state(state)
        return model

    def set_params(self, **parameters: Any) -> Self:
        self._settings_cache = None
        return super().set_params(**parameters)

    def settings(self) -> Settings:
        values = [value for name, value in vars(self).items() if name[0] != "_"]
        cached = self._settings_cache
        if cached is None or len(cached[0]) != len(values) or not all(map(is_, cached[0], values)):
            self._settings_cache = cached = (values, self._new_settings())
        return cached[1]

    def current_state(self) -> State:
        """The state to learn on from: under today's parameters, and empty before any learning."""
        state, settings = self._latest(), self.settings()
        if state.settings is settings or self._adopted == (settings, state.settings):
            return state
        state = learning.adopt(state, settings)
        self._adopted = (settings, state.settings) if state.trained else None
        return state

    def set_state(self, state: State) -> None:
        self._state = state

    def follow(self, feed: Feed) -> None:
        self._feed = feed

    def require_idle(self, action: str) -> None:
        self._catch_up()
        if self._feed is not None:
            raise BusyError(
                f"Cannot call {action} while a query is training this model. Stop the query first, "
                "or use another model."
            )

    def _catch_up(self) -> None:
        if (feed := self._feed) is not None:
            is_active = feed.active  # asked first, so that the last batch is never missed
            self._state = feed.latest() or self._state
            if not is_active:
                self._feed = None

    def _latest(self) -> State:
        self._catch_up()
        return self._state or State(self.settings())

    def _new_settings(self) -> Settings:
        raise NotImplementedError

    @classmethod
    def _parameters_of(cls, settings: Settings) -> dict[str, Any]:
        raise NotImplementedError

    def _linear_predictors(self, X: Any, offset: Any) -> Array:
        state = self.state_
        rows = memory.rows_of(state.settings, X, offset=offset, known=state.columns)
        columns = scoring.columns_to_score(state, rows.schema())
        return scoring.linear_predictors(state, rows.blocks(columns))

    def _predict_on_spark(self, frame: Any, offset: Any) -> Any:
        from streaming_glm.engines import spark

        _require_no_arrays(offset)
        return spark.predict(self.state_, frame)

    def _repr_html_(self) -> str:
        from streaming_glm.views import notebook

        self._catch_up()
        return notebook.model_html(self._state, repr(self))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        self._catch_up()
        return self._state is not None and self._state.trained

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        # Input is checked by this package's rules: no features means an intercept-only model,
        # and a row that cannot be scored gets NaN rather than failing its whole batch.
        tags.no_validation = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        self._catch_up()
        return {name: value for name, value in vars(self).items() if name != "_feed"}


def is_spark(data: Any) -> bool:
    return type(data).__module__.startswith("pyspark.")


def _rows(state: State, X: Any, y: Any, sample_weight: Any, offset: Any) -> Rows:
    if not is_spark(X):
        return memory.rows_of(state.settings, X, y, sample_weight, offset, state.columns)
    from streaming_glm.engines import spark

    _require_no_arrays(y, sample_weight, offset)
    return spark.rows_of(X)


def _require_no_arrays(*arguments: Any) -> None:
    if any(argument is not None for argument in arguments):
        raise DataError(
            "A Spark frame holds its own label, weight and offset. Name those columns with "
            "label=, weight= and offset= in the model's constructor, and pass the frame alone."
        )
