"""`predict` and `predict_on` on frames."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from pytest import approx

from streaming_glm import StreamingGLM, StreamingLogisticRegression
from streaming_glm.errors import DataError
from streaming_glm.families import Binomial, Gamma, Poisson
from tests.spark.support import land, points, stream_of, table, train

LEVELS = ["plain", "it's \\ ${x}", "é`"]


def predictions(frame):
    return [np.nan if row.prediction is None else row.prediction for row in frame.collect()]


def is_native(frame):
    return "Arrow" not in frame._jdf.queryExecution().executedPlan().toString()


@pytest.mark.parametrize(
    ("options", "native"),
    [
        pytest.param({"degree": 3, "alpha": 0.01}, True, marks=pytest.mark.databricks),
        ({"family": Binomial()}, True),
        ({"family": Binomial(link="cloglog")}, True),
        ({"family": Poisson(), "offset": "c"}, True),
        ({"family": Gamma(link="sqrt")}, True),
        pytest.param({"family": Binomial(link="probit")}, False, marks=pytest.mark.databricks),
    ],
)
def test_prediction_equals_that_in_memory_and_keeps_every_row(spark, options, native):
    family = options["family"].name if "family" in options else "gaussian"
    rows = table(600, family=family).rename(columns={"b": "b.b `x`"}).assign(kind=LEVELS * 200)
    model = StreamingGLM(**options).fit(rows)
    new = rows[:12].drop(columns="label")
    new.loc[0, "a"], new.loc[1, "c"], new.loc[2, "kind"] = np.nan, np.inf, "unseen"
    new.loc[3, "kind"] = None
    frame = spark.createDataFrame(new.values.tolist(), "a double, b double, c double, k string")
    scored = model.predict(frame.toDF(*new.columns))
    assert scored.columns == [*new.columns, "prediction"]
    assert is_native(scored) == native
    assert predictions(scored) == approx(model.predict(new), rel=1e-10, nan_ok=True)
    assert [at for at, row in enumerate(scored.collect()) if row.prediction is None] == [0, 1, 3]


@pytest.mark.databricks
@pytest.mark.parametrize("width", [3, 600])
def test_a_model_of_arrays_scores_vectors_and_arrays(spark, width):
    model = StreamingGLM(alpha=0.1).fit(np.eye(width), np.arange(width))
    dense, sparse = Vectors.dense(np.ones(width)), Vectors.sparse(width, [1], [2.0])
    expected = approx([*model.predict([dense, sparse.toArray()]), np.nan, np.nan], nan_ok=True)
    vectors = [dense, sparse, None, Vectors.dense([1.0])]
    arrays = [None if v is None else v.toArray().tolist() for v in vectors]
    for column in (vectors, arrays):
        scored = model.predict(spark.createDataFrame([(v,) for v in column], ["features"]))
        assert predictions(scored) == expected
        assert [row.features for row in scored.collect()] == column


@pytest.mark.parametrize("classes", [["no", "yes"], [3, 5], ["a", "b", "c"]])
def test_a_classifier_learns_from_a_stream_and_gives_classes(spark, tmp_path, classes):
    rows = table(300)
    rows = rows.assign(label=pd.qcut(rows.label, len(classes), classes).tolist())
    land(tmp_path / "in", "0.parquet", rows)
    stream = stream_of(spark, tmp_path / "in", spark.createDataFrame(rows).schema)
    model = train(StreamingLogisticRegression(), stream, tmp_path / "ck")
    assert model.coef_ == approx(StreamingLogisticRegression().partial_fit(rows).coef_)
    new = rows[:9].assign(b=[np.nan, *rows.b[1:9]])
    for score in (model.predict, model.predict_on):
        scored = score(spark.createDataFrame(new)).collect()
        assert [row.prediction for row in scored] == list(model.predict(new))
        assert scored[0].probability is None
        assert [row.probability for row in scored[1:]] == approx(model.predict_proba(new[1:]))


def test_a_missing_column_is_named_at_once(spark):
    model = StreamingGLM().fit(table(20))
    for score in (model.predict, model.predict_on):
        with pytest.raises(DataError, match="no column 'a'"):
            score(spark.range(1))


@pytest.mark.databricks
@pytest.mark.parametrize("from_elsewhere", [False, True])
def test_scoring_follows_training(spark, tmp_path, from_elsewhere):
    model, checkpoint = StreamingGLM(), tmp_path / "ck"
    questions = stream_of(spark, tmp_path / "ask", "x double")
    scored = (
        StreamingGLM().predict_on(questions, checkpoint)
        if from_elsewhere
        else model.predict_on(questions)
    )
    answers = []
    query = scored.writeStream.foreachBatch(lambda f, _: answers.extend(f.collect())).start()
    lessons = [None, points((0, 0), (1, 2)), points((0, 0), (1, 4))]
    for at, lesson in enumerate(lessons):
        if lesson:
            land(tmp_path / "in", f"{at}.parquet", lesson)
            train(model, stream_of(spark, tmp_path / "in"), checkpoint)
        land(tmp_path / "ask", f"{at}.parquet", pd.DataFrame({"x": [3.0]}))
        query.processAllAvailable()
    assert list(map(tuple, answers)) == [(3, None, None), (3, approx(6), 1), (3, approx(9), 2)]


def test_booleans_and_their_spellings_are_the_same_levels(spark):
    model = StreamingGLM().fit(pd.DataFrame({"k": ["False", "True"], "label": [1, 5]}))
    for values in ([False, True], ["FALSE", "True"]):
        frame = spark.createDataFrame([(value,) for value in values], ["k"])
        assert predictions(model.predict(frame)) == approx([1, 5])
