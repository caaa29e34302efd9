"""`fit` and `partial_fit` on frames that are all there."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.linear_model as sk
from pyspark.ml.linalg import Vectors
from pytest import approx

from streaming_glm import Categorical, GradientDescent, StreamingGLM
from streaming_glm.engines.spark import kept, tree
from streaming_glm.errors import DataError, SettingsError
from tests.spark.support import line_of, stream_of, table

CASE_10 = [(1.0, 2.0), (2.0, 4.0), (3.0, 5.0), (4.0, 4.0), (5.0, 5.0)]


@pytest.mark.parametrize("partitions", [1, 2, 8])
def test_partitions_do_not_change_the_fit(spark, partitions):
    frame = spark.createDataFrame(CASE_10, "x double, label double").repartition(partitions)
    model = StreamingGLM().fit(frame)
    assert line_of(model) == approx([2.2, 0.6])
    assert list(model.summary().table["std_error"]) == approx([0.938083, 0.282843], abs=1e-6)


@pytest.mark.databricks
def test_logistic_fit_equals_scikit_learn_and_leaves_nothing_cached(spark, monkeypatch):
    monkeypatch.setattr("streaming_glm.engines.spark.rows.KEEPING_PASS", 2)
    rows = table(3000, family="binomial")
    model = StreamingGLM("binomial", alpha=1e-3).fit(spark.createDataFrame(rows))
    peer = sk.LogisticRegression(C=1 / 3, solver="newton-cholesky", tol=1e-12)
    peer.fit(rows[["a", "b", "c"]], rows.label)
    assert line_of(model) == approx([*peer.intercept_, *peer.coef_[0]], rel=1e-6)
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_ridge_converts_from_spark_ml(spark):
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import LinearRegression

    rows = table(500)
    frame = VectorAssembler(inputCols=["a", "b", "c"], outputCol="features").transform(
        spark.createDataFrame(rows)
    )
    peer = LinearRegression(regParam=0.3, standardization=False, solver="normal").fit(frame)
    model = StreamingGLM(alpha=0.3 / rows.label.std(ddof=0), features=["features"]).fit(frame)
    assert line_of(model) == approx([peer.intercept, *peer.coefficients], rel=1e-8)


@pytest.mark.databricks
def test_a_null_vector_is_a_bad_row(spark):
    rows = [(Vectors.dense([x]), y) for x, y in CASE_10]
    model = StreamingGLM().fit(spark.createDataFrame([*rows, (None, 9.0)], ["v", "label"]))
    assert line_of(model) == approx([2.2, 0.6])
    assert model.skipped_ == {("v", "null or NaN"): 1}


@pytest.mark.databricks
def test_every_kind_of_column_under_odd_names(spark):
    random = np.random.default_rng(1)
    x = random.integers(1, 9, (80, 7)).astype(float)
    x[::2, 5] = 0
    slopes = np.array([1, -2, 3, 0.5, -1, 2, 4])
    names = ["a.b", "c d`é", "${x}", "v", "is", "kind", "Label", "unused", "label"]
    records = [
        (
            int(r[0]), r[1], r[2:4],
            Vectors.dense(r[4:]) if r[5] else Vectors.sparse(3, [0, 2], [r[4], r[6]]),
            i % 3 == 0, "pq"[i % 5 == 0], float(i), {"k": 1},
            7 + float(slopes @ r) + (i % 3 == 0) + 2 * (i % 5 == 0),
        )
        for i, r in enumerate(x.tolist())
    ]  # fmt: skip
    model = StreamingGLM(features=names[:7]).fit(spark.createDataFrame(records).toDF(*names))
    assert dict(zip(model.term_names_, model.coef_, strict=True)) == approx(
        {"a.b": 1, "c d`é": -2, "${x}[0]": 3, "${x}[1]": 0.5, "v[0]": -1, "v[1]": 2, "v[2]": 4}
        | {"is": 1, "Label": 0, "kind[q]": 2},
        abs=1e-9,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"family": "poisson", "weight": "c", "offset": "b", "alpha": 0.01, "l1_ratio": 0.5},
        {"family": "gamma", "degree": 2, "features": ["b", "c"], "weight": "c"},
        {"solver": GradientDescent(iterations=2), "features": ["b", Categorical("group")]},
    ],
)
def test_a_batch_on_spark_equals_the_batch_in_memory(spark, options):
    rows = table(600, family=options.get("family", "gaussian")).assign(group=np.arange(600) % 3)
    on_spark = StreamingGLM(**options).partial_fit(spark.createDataFrame(rows))
    assert line_of(on_spark) == approx(line_of(StreamingGLM(**options).partial_fit(rows)), rel=1e-7)


def test_rows_age_by_a_timestamp_column(spark):
    rows = table(50).assign(at=pd.date_range("2024-01-01", periods=50, freq="min", tz="UTC"))
    options = {"time": "at", "half_life": timedelta(minutes=10)}
    on_spark = StreamingGLM(**options).fit(spark.createDataFrame(rows))
    assert line_of(on_spark) == approx(line_of(StreamingGLM(**options).fit(rows)))


def test_summaries_too_large_for_the_driver_are_merged_in_order(spark, monkeypatch):
    from streaming_glm import learning
    from streaming_glm.engines.spark import rows_of

    # The bad rows run across many partitions, so only a merge in order sees 1,000 in a row.
    frame = spark.range(4000, numPartitions=40).selectExpr(
        "if(id BETWEEN 2650 AND 3649, NULL, id) AS x", "2 * id AS label"
    )
    monkeypatch.setattr(tree, "DRIVER_BYTES", 20_000)
    rows = rows_of(frame)
    with pytest.raises(DataError, match="'x' spoils 1,000 rows in a row"):
        learning.update(StreamingGLM().current_state(), rows)
    assert rows._tree.depth == 1


def test_kept_bytes_come_back_whatever_the_batches_that_carry_them():
    sent = [pa.record_batch([pa.array(np.arange(n, dtype=float))], ["x"]) for n in (5000, 1, 2048)]
    pieces = pa.Table.from_batches(kept._cut(sent)).to_pylist()
    for size in (1, 2, 100):
        groups = (pieces[at : at + size] for at in range(0, len(pieces), size))
        assert list(kept.restored(map(pa.RecordBatch.from_pylist, groups))) == sent


def test_a_missing_column_lists_those_that_are_there(spark):
    with pytest.raises(DataError, match="no column 'y'.*'x', 'label'"):
        StreamingGLM(label="y").fit(spark.createDataFrame(CASE_10, "x double, label double"))


def test_each_method_names_the_right_one(spark, tmp_path):
    with pytest.raises(SettingsError, match="train_on"):
        StreamingGLM().fit(stream_of(spark, tmp_path))
    with pytest.raises(SettingsError, match="partial_fit"):
        StreamingGLM().train_on(spark.range(1), tmp_path)
    with pytest.raises(SettingsError, match="checkpoint="):
        StreamingGLM().train_on(stream_of(spark, tmp_path))
