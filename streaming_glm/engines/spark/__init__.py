"""Learning and scoring on Spark: static frames, Structured Streaming and DStreams.

Executors import this package with every new worker, so it imports its parts only when called.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from streaming_glm.errors import SettingsError

if TYPE_CHECKING:
    from streaming_glm.engines import Rows
    from streaming_glm.model import StreamingModel
    from streaming_glm.state import State

Location = str | os.PathLike[str]


def rows_of(frame: Any) -> Rows:
    from streaming_glm.engines.spark.rows import StaticRows

    if _is_dstream(frame) or _as_frame(frame).isStreaming:
        raise SettingsError(
            "fit and partial_fit take rows that are all there, and this is a stream. "
            'Use model.train_on(stream, checkpoint="folder").'
        )
    return StaticRows(frame)


def predict(state: State, frame: Any, column: str = "prediction") -> Any:
    from streaming_glm.engines.spark import scoring

    if _is_dstream(frame):
        raise SettingsError("predict takes a DataFrame. For a DStream, use predict_on.")
    return scoring.predict(state, _as_frame(frame), column)


def train_on(
    model: StreamingModel,
    stream: Any,
    checkpoint: Location | None = None,
    trigger: dict[str, Any] | None = None,
    on_batch: Any = None,
) -> Any:
    from streaming_glm.engines.spark import dstreams, structured

    kind = type(model)

    def report(state: State) -> None:
        on_batch(kind.from_state(state), state.history[-1])

    if _is_dstream(stream):
        if trigger is not None:
            raise SettingsError("A DStream has no trigger: its StreamingContext sets the interval.")
        return dstreams.train_on(model, stream, checkpoint, on_batch and report)
    if not _as_frame(stream).isStreaming:
        raise SettingsError("train_on takes a stream. For a static frame, use fit or partial_fit.")
    if checkpoint is None:
        raise SettingsError(
            'train_on needs checkpoint="folder", where the model is stored with every batch.'
        )
    return structured.train_on(model, stream, checkpoint, trigger, on_batch and report)


def predict_on(
    model: StreamingModel, stream: Any, checkpoint: Location | None = None, versions: bool = False
) -> Any:
    from streaming_glm.engines.spark import dstreams, following

    if _is_dstream(stream):
        return dstreams.predict_on(model, stream, checkpoint, versions)
    return following.predict_on(model, _as_frame(stream), checkpoint)


def _is_dstream(stream: Any) -> bool:
    return hasattr(type(stream), "foreachRDD")


def _as_frame(frame: Any) -> Any:
    if not hasattr(type(frame), "mapInArrow"):
        raise SettingsError(
            f"Expected a Spark DataFrame or DStream, not a {type(frame).__name__}. "
            "Convert an RDD with toDF(), and a pandas-on-Spark frame with to_spark()."
        )
    return frame
