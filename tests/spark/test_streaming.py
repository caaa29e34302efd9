"""`train_on` with Structured Streaming: what is learned."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.errors import StreamingQueryException
from pytest import approx
from sklearn.linear_model import Ridge

from streaming_glm import GradientDescent, StreamingGLM
from streaming_glm.engines.spark import rows as spark_rows
from tests.spark.support import land, line_of, points, stream_of, table, train

WIDE = "a double, b double, c double, label double"


@pytest.mark.databricks
def test_ridge_equals_the_pooled_fit_on_the_driver_and_on_executors(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(
        spark_rows, "DRIVER_CELLS", 500
    )  # The third batch is wrongly guessed small.
    parts = [table(rows, seed) for seed, rows in enumerate([1, 30, 2000, 500, 7, 3])]
    for at, part in enumerate(parts):
        land(tmp_path / "in", f"{at}.parquet", part)
    seen = []
    model = train(
        StreamingGLM(alpha=0.1),
        stream_of(spark, tmp_path / "in", WIDE),
        tmp_path / "a checkpoint",
        on_batch=lambda so_far, record: seen.append((so_far.n_rows_, record["rows"])),
    )
    pooled = pd.concat(parts)
    peer = Ridge(alpha=0.1 * len(pooled)).fit(pooled[["a", "b", "c"]], pooled.label)
    assert line_of(model) == approx([peer.intercept_, *peer.coef_], rel=1e-10)
    assert seen == [(1, 1), (31, 30), (2031, 2000), (2531, 500), (2538, 7), (2541, 3)]
    assert line_of(StreamingGLM.load(tmp_path / "a checkpoint")) == line_of(model)


def test_each_batch_is_one_spark_job(spark, tmp_path):
    for at in range(3):
        land(tmp_path / "in", f"{at}.parquet", table(50, at))
    query = StreamingGLM().train_on(stream_of(spark, tmp_path / "in", WIDE), tmp_path / "ck")
    query.processAllAvailable()
    assert len(spark.sparkContext.statusTracker().getJobIdsForGroup(query.runId)) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial", "alpha": 1e-3, "l1_ratio": 1.0, "half_life": 500},
        {"family": "poisson", "features": ["b", "c"], "solver": GradientDescent(iterations=2)},
        {"time": "a", "half_life": timedelta(seconds=4), "degree": 2},
    ],
)
def test_other_models_equal_the_same_batches_in_memory(spark, tmp_path, options):
    expected = StreamingGLM(**options)
    for at in range(3):
        part = table(400, at, options.get("family", "gaussian"))
        land(tmp_path / "in", f"{at}.parquet", part)
        expected.partial_fit(part)
    model = train(StreamingGLM(**options), stream_of(spark, tmp_path / "in", WIDE), tmp_path / "ck")
    assert line_of(model) == approx(line_of(expected), rel=1e-8)


@pytest.mark.databricks
def test_bad_rows_are_skipped_and_counted(spark, tmp_path):
    for at, bad in enumerate([np.nan, None, np.inf]):
        land(tmp_path / "in", f"{at}.parquet", points((1, 2), (bad, 4), (3, 6), (4, 8)))
    model = train(StreamingGLM(), stream_of(spark, tmp_path / "in"), tmp_path / "ck")
    assert line_of(model) == approx([0, 2], abs=1e-12)
    assert (model.n_rows_, model.n_skipped_) == (9, 3)
    assert model.history_[-1]["skipped_by"] == {"x: infinite": 1}


def test_empty_batches_and_weightless_rows_change_nothing(spark, tmp_path):
    rows = pd.DataFrame({"x": [1.0, 2, 3], "label": [2.0, 4, 6], "w": 1.0})
    stream = stream_of(spark, tmp_path / "in", "x double, label double, w double").repartition(5)
    land(tmp_path / "in", "0.parquet", rows[:0])
    model = train(StreamingGLM(weight="w"), stream, tmp_path / "ck")
    assert not hasattr(model, "coef_")
    for at, part in enumerate([rows, rows[:0], rows.assign(w=0.0, label=99.0)], 1):
        land(tmp_path / "in", f"{at}.parquet", part)
    train(model, stream, tmp_path / "ck")
    assert (line_of(model), model.n_rows_) == (approx([0, 2], abs=1e-12), 3)


def test_a_column_gone_null_stops_the_query_until_it_is_mended(spark, tmp_path):
    good = points(*((x, 2 * x) for x in range(5000)))
    land(tmp_path / "in", "0.parquet", good)
    for at in (1, 2):
        land(tmp_path / "in", f"{at}.parquet", points(*[(None, 1)] * 600))
    model, stream = StreamingGLM(), stream_of(spark, tmp_path / "in")
    with pytest.raises(StreamingQueryException, match="Column 'x' spoils 1,200 rows in a row"):
        train(model, stream, tmp_path / "ck")
    assert (model.n_rows_, model.n_skipped_) == (5000, 600)
    land(tmp_path / "in", "2.parquet", points(*[(1, 2)] * 600))
    assert train(model, stream, tmp_path / "ck").n_rows_ == 5600


@pytest.mark.databricks
def test_a_small_file_that_lacks_a_column_stops_the_query(spark, tmp_path):
    land(tmp_path / "in", "0.parquet", points((1, 2), (2, 4)))
    land(tmp_path / "in", "1.parquet", points((None, 1)))
    land(tmp_path / "in", "2 b.parquet", {"renamed": pa.array([3.0]), "label": pa.array([6.0])})
    model = StreamingGLM()
    with pytest.raises(StreamingQueryException, match="2 b.parquet has no column 'x'.*'renamed'"):
        train(model, stream_of(spark, tmp_path / "in"), tmp_path / "ck")
    assert (model.n_rows_, model.n_skipped_) == (2, 1)


def test_a_computed_column_is_not_looked_for_in_the_files(spark, tmp_path):
    land(tmp_path / "in", "0.parquet", points((1, 2), (None, 3), (2, 4)))
    stream = stream_of(spark, tmp_path / "in").selectExpr("x * 2 AS twice", "label")
    assert line_of(train(StreamingGLM(), stream, tmp_path / "ck")) == approx([0, 1], abs=1e-12)


def test_a_running_query_owns_the_model(spark, tmp_path):
    model, stream = StreamingGLM(), stream_of(spark, tmp_path / "in")
    query = model.train_on(stream, tmp_path / "ck")
    for call in (lambda: model.fit([[1]], [1]), lambda: model.train_on(stream, tmp_path / "b")):
        with pytest.raises(RuntimeError, match="while a query is training"):
            call()
    query.stop()
    assert model.partial_fit([[1.0], [2.0]], [2, 4]).n_rows_ == 2
