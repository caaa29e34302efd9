"""Real Spark and real MPI give the model that memory gives."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from streaming_glm import Hashed, StreamingGLM
from tests.mpi.conftest import mpiexec
from tests.spark.support import land, local_session, stream_of, table, train
from tests.wide.problems import logistic


def test_mpi():
    done = mpiexec(3, "-m", "tests.wide.on_each_rank")
    assert done.stdout.count("agreed") == 3, done.stderr


def test_spark_with_sparse_vectors_hashes_and_levels():
    from pyspark.ml.linalg import SparseVector

    X, y = logistic(600)
    vectors = [SparseVector(X.shape[1], row.indices, row.data) for row in X]
    users, kinds = np.arange(600) % 50, np.array(list("abc"))[np.arange(600) // 200]
    rows = list(zip(vectors, users.tolist(), kinds.tolist(), y.tolist(), strict=True))
    session, names = local_session(), ["v", "user", "kind", "label"]
    local = pd.DataFrame(rows, columns=names).assign(v=list(X.toarray()))
    features = ["v", Hashed("user", 10), "kind"]
    model, expected = (StreamingGLM("binomial", features=features) for _ in range(2))
    model.set_state(expected.partial_fit(local[:300]).state_)

    frame = session.createDataFrame(rows[300:], names)
    model.partial_fit(frame)
    assert_allclose(model.coef_, expected.partial_fit(local[300:]).coef_, atol=1e-9)
    predicted = [row.prediction for row in model.predict(frame).collect()]
    assert_allclose(predicted, expected.predict(local[300:]))


def test_spark_gathers_the_rows_of_a_walk_in_order():
    from pyspark.ml.linalg import SparseVector

    X, y = logistic(1200)
    vectors = [SparseVector(X.shape[1], row.indices, row.data) for row in X]
    rows = list(zip(vectors, y.tolist(), strict=True))
    model, expected = StreamingGLM("binomial"), StreamingGLM("binomial")
    for own in (slice(600), slice(600, None)):
        shares = local_session().sparkContext.parallelize(rows[own], 3)
        model.partial_fit(shares.toDF(["features", "label"]))
        expected.partial_fit(X[own], y[own])
    assert model.history_[-1]["passes"] == 1
    assert_allclose(model.coef_, expected.coef_, atol=1e-9)


def test_small_micro_batches_take_no_tasks_on_the_executors(tmp_path, monkeypatch):
    frames = [table(300, seed, "binomial").assign(user=np.arange(300) % 70) for seed in range(3)]
    options = {"family": "binomial", "features": ["b", Hashed("user", 20)]}
    expected = StreamingGLM(**options)
    for number, frame in enumerate(frames):
        land(tmp_path / "in", f"{number}.parquet", frame)
        expected.partial_fit(frame)

    def after_batch(model, record):
        monkeypatch.setattr("streaming_glm.engines.spark.tree.Tree.reduce", None)

    stream = stream_of(local_session(), tmp_path / "in", "b double, user long, label double")
    model = train(StreamingGLM(**options), stream, tmp_path / "ck", on_batch=after_batch)
    assert_allclose(model.coef_, expected.coef_, atol=1e-9)
