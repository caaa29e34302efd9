"""`predict` on a Spark frame: in SQL where the model allows it, else in Python through Arrow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm import scoring
from streaming_glm.design.arrow import blocks_of
from streaming_glm.engines.spark import cluster, expression
from streaming_glm.engines.spark.packing import arrow_schema, by_position
from streaming_glm.engines.spark.tree import Batches
from streaming_glm.state import Estimate, State

PROBABILITY = "probability"


@dataclass(frozen=True)
class Outputs:
    """The columns that scoring adds: a mean, or a class and the probability of each class."""

    name: str
    class_type: pa.DataType | None

    @classmethod
    def of(cls, state: State, name: str = "prediction") -> Outputs:
        if (classes := state.settings.classes) is None:
            return cls(name, None)
        # A stream's schema is fixed before it runs, so classes that are yet unknown come as text.
        return cls(name, pa.array(classes.settled or classes.labels or [""]).type)

    @property
    def types(self) -> dict[str, pa.DataType]:
        if self.class_type is None:
            return {self.name: pa.float64()}
        return {self.name: self.class_type, PROBABILITY: pa.list_(pa.float64())}

    def __call__(self, state: State, batch: pa.RecordBatch) -> list[pa.Array]:
        if not state.trained:
            return [pa.nulls(len(batch), kind) for kind in self.types.values()]
        columns = scoring.columns_to_score(state, batch.schema)
        eta = scoring.linear_predictors(state, blocks_of([batch], columns))
        if self.class_type is None:
            return [pa.array(scoring.means(state, eta), from_pandas=True)]  # NaN becomes null.
        chances = scoring.probabilities(state, eta)
        is_scored = ~np.isnan(chances[:, 0])
        likeliest = pa.array(chances.argmax(axis=1), mask=~is_scored)
        lengths = np.append(0, is_scored * chances.shape[1])
        offsets = pa.array(lengths.cumsum(), pa.int32(), mask=np.append(~is_scored, False))
        return [
            pa.array(columns.classes).cast(self.class_type).take(likeliest),
            pa.ListArray.from_arrays(offsets, chances[is_scored].ravel()),
        ]


def predict(state: State, frame: Any, name: str) -> Any:
    columns = scoring.columns_to_score(state, arrow_schema(frame))
    columns.require(frame.columns)
    if (native := expression.scored(state, frame, columns, name, PROBABILITY)) is not None:
        return native
    outputs = Outputs.of(state, name)
    return with_columns(frame, partial(outputs, lightened(state)), outputs.types)


def lightened(state: State) -> State:
    """Without the curvature and the records, which tasks would be sent for nothing."""
    full = state.estimate
    estimate = full and Estimate(full.mode, full.coefficients, None)  # type: ignore[arg-type]
    return State(state.settings, state.columns, estimate)


def with_columns(
    frame: Any, compute: Callable[[pa.RecordBatch], list[pa.Array]], added: dict[str, pa.DataType]
) -> Any:
    """The frame with the columns that `compute` makes of each Arrow batch, in place of its own."""
    from pyspark.sql.pandas.types import from_arrow_type

    cluster.equip(cluster.context_of(frame.sparkSession))
    names = frame.columns
    kept = [at for at, name in enumerate(names) if name not in added]
    positional = by_position(frame)
    schema = type(frame.schema)([positional.schema[at] for at in kept])
    for at, kind in enumerate(added.values()):
        schema = schema.add(f"added{at}", from_arrow_type(kind))
    extended = positional.mapInArrow(partial(_extended, compute, names, kept, schema.names), schema)
    return extended.toDF(*(names[at] for at in kept), *added)


def _extended(
    compute: Callable[[pa.RecordBatch], list[pa.Array]],
    names: list[str],
    kept: list[int],
    output: list[str],
    batches: Batches,
) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        added = compute(pa.record_batch(batch.columns, names))
        yield pa.record_batch([*map(batch.column, kept), *added], output)
