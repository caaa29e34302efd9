import numpy as np
import pytest
from pyspark.mllib.linalg import Vectors
from pyspark.mllib.regression import LabeledPoint
from pyspark.streaming import StreamingContext
from pytest import approx
from sklearn.linear_model import LinearRegression

from streaming_glm import StreamingGLM
from tests.spark.support import line_of, run_program, table, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:DStream is deprecated")


@pytest.fixture
def context(spark):
    context = StreamingContext(spark.sparkContext, 0.4)
    yield context
    context.stop(stopSparkContext=False)


def queue(context, *batches, partitions=2):
    rdds = [context.sparkContext.parallelize(batch, partitions) for batch in batches]
    return context.queueStream(rdds)


def collected(stream):
    rows = []
    stream.foreachRDD(lambda rdd: rows.extend(rdd.collect()))
    return rows


@pytest.mark.databricks
def test_each_kind_of_record_is_learned(context):
    rows = table(90).to_numpy()
    x, y = rows[:, :3], rows[:, 3]
    x[::2, 1] = 0
    sparse = [Vectors.sparse(3, np.flatnonzero(row), row[row != 0]) for row in x]
    model = StreamingGLM()
    batches = (
        list(map(LabeledPoint, y[:30], x[:30])),
        [*zip(y[30:60], x[30:60].tolist(), strict=True), (np.nan, [1, 2, 3]), (1, [1]), (1, None)],
        list(map(LabeledPoint, y[60:], [*sparse[60:80], *x[80:]])),
    )
    model.train_on(queue(context, *batches))
    context.start()
    wait_until(lambda: model.n_rows_ == 90)
    peer = LinearRegression().fit(x, y)
    assert line_of(model) == approx([peer.intercept_, *peer.coef_], rel=1e-9)
    assert model.n_skipped_ == 3


def test_logistic_lines_from_a_socket_in_an_object_store(context, s3):
    import socket

    rows = table(300, family="binomial")
    model = StreamingGLM("binomial", features=["a", "b", "c"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        lines = context.socketTextStream(*server.getsockname())
        numbers = lines.map(lambda line: list(map(float, line.split(","))))
        model.train_on(numbers.map(lambda row: (row[3], row[:3])), s3)
        context.start()
        with server.accept()[0] as connection:
            connection.sendall(rows.to_csv(header=False, index=False).encode())
            wait_until(lambda: model.n_rows_ == 300)
    assert StreamingGLM.load(s3).coef_ == approx(StreamingGLM("binomial").fit(rows).coef_, rel=0.1)


def test_scoring_follows_training_with_and_without_keys(context):
    model, sc = StreamingGLM(), context.sparkContext
    keyed = context.queueStream([], default=sc.parallelize([("k", Vectors.dense([3.0]))], 1))
    by_key = collected(model.predict_on(keyed, versions=True))
    bare = collected(model.predict_on(keyed.map(lambda pair: pair[1])))
    model.train_on(queue(context, [(0, [0]), (1, [1]), (3, [1])], partitions=33))
    context.start()
    wait_until(lambda: any(bare) and by_key[-1][1][0])
    assert (by_key[0], by_key[-1]) == (("k", (None, None)), ("k", (approx(6), 1)))
    assert (bare[0], bare[-1]) == (None, approx(6))


def test_no_batch_is_learned_after_one_that_failed(context):
    model, ended = StreamingGLM(on_bad_rows="raise"), []
    stream = queue(context, [(1, [1]), (2, [2])], [(np.nan, [1])], [(3, [3])])
    model.train_on(stream)
    stream.foreachRDD(lambda rdd: ended.append(1))
    context.start()
    with pytest.raises(Exception, match="'label' is null or NaN|was not learned"):
        context.awaitTermination(60)
    wait_until(lambda: len(ended) > 3)
    assert model.n_rows_ == 2


def test_recovery_after_a_kill_counts_each_row_once(tmp_path):
    with pytest.raises(AssertionError, match="killed after its second batch"):
        run_program("dstream_recovery", tmp_path)
    assert run_program("dstream_recovery", tmp_path) == {
        "stored": [9, approx(3)],
        "unstored": [9, approx(3)],
        "prediction": approx(9),
    }
