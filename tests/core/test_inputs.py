"""Every kind of input gives the same model."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from streaming_glm import Categorical, StreamingGLM
from streaming_glm.errors import DataError, SettingsError
from tests.core.helpers import everything, streamed

pytestmark = pytest.mark.databricks
X = np.random.default_rng(0).integers(0, 4, (60, 3)).astype(float)
Y = X @ [1, -2, 3] + np.arange(60) % 5
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=Y)


def ml_vector(row, is_sparse):
    if not is_sparse:
        return {"type": 1, "size": None, "indices": None, "values": list(row)}
    at = np.flatnonzero(row)
    return {"type": 0, "size": len(row), "indices": at.tolist(), "values": list(row[at])}


def ml_table(is_sparse):
    fields = [("type", pa.int8()), ("size", pa.int32())]
    fields += [("indices", pa.list_(pa.int32())), ("values", pa.list_(pa.float64()))]
    vectors = [ml_vector(row, is_sparse(at)) for at, row in enumerate(X)]
    return pa.table({"v": pa.array(vectors, pa.struct(fields)), "label": Y})


INPUTS = {
    "float32": lambda: (X.astype(np.float32), Y),
    "integers": lambda: (X.astype(np.uint8), Y.astype(int)),
    "lists": lambda: (X.tolist(), Y.tolist()),
    "sparse": lambda: (sparse.csc_matrix(X), Y[:, None]),
    "pandas X and y": lambda: (FRAME[["a", "b", "c"]], FRAME.label),
    "pandas": lambda: (FRAME,),
    "pandas nullable": lambda: (FRAME.astype({"a": "Int64", "b": "Float32"}),),
    "pandas arrays": lambda: (pd.DataFrame({"a": X[:, 0], "v": list(X[:, 1:]), "label": Y}),),
    "arrow": lambda: (pa.concat_tables([pa.table(FRAME[:7]), pa.table(FRAME[7:])]),),
    "polars": lambda: (pytest.importorskip("polars").from_pandas(FRAME),),
    "dense vectors": lambda: (ml_table(lambda at: False),),
    "sparse vectors": lambda: (ml_table(lambda at: True),),
    "mixed vectors": lambda: (ml_table(lambda at: at % 3),),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_kinds_of_input(kind):
    data, peer = INPUTS[kind](), Ridge(6).fit(X, Y)
    model = StreamingGLM(alpha=0.1).partial_fit(*data)
    assert_allclose(everything(model), everything(peer))
    assert_allclose(model.predict(data[0]), peer.predict(X))
    assert_allclose(model.predict(X), peer.predict(X))


def test_a_very_sparse_matrix_with_one_full_column_far_from_zero():
    random = np.random.default_rng(1)
    dense = random.normal(size=(3000, 60)) * (random.random((3000, 60)) < 0.02)
    dense[:, 9] = random.normal(size=3000)
    y = 1.0 * (dense.sum(axis=1) + random.logistic(size=3000) > 0)
    far = dense + 1e7 * (np.arange(60) == 9)
    model = streamed(StreamingGLM(alpha=1e-3), sparse.csr_matrix(far), y, 700)
    assert_allclose(model.coef_, Ridge(3).fit(dense, y).coef_, atol=1e-8)
    peer = LogisticRegression(C=1 / 3, tol=1e-12, solver="newton-cholesky").fit(dense, y)
    logistic = StreamingGLM("binomial", alpha=1e-3)
    assert_allclose(logistic.fit(sparse.csr_matrix(far), y).coef_, peer.coef_[0], atol=1e-7)
    models = [StreamingGLM("binomial"), StreamingGLM("binomial")]
    streamed(models[0], sparse.csr_matrix(far), y, 700), streamed(models[1], far, y, 700)
    assert_allclose(models[0].coef_, models[1].coef_, atol=1e-7)


def test_vectors_of_the_wrong_length_are_bad_rows():
    table = pa.table(
        {"v": [[1.0], [2.0], [1.0, 2.0], None, [None], [3.0]], "label": [2, 4, 0, 0, 0, 6]}
    )
    model = StreamingGLM(on_bad_rows="skip").fit(table)
    assert model.skipped_ == {("v", "null or NaN"): 2, ("v", "of the wrong length"): 1}
    assert model.term_names_ == ["v[0]"] and model.coef_ == pytest.approx([2])


def test_a_model_of_arrays_goes_on_with_a_frame():
    model = StreamingGLM().fit(X[:30], Y[:30]).partial_fit(FRAME[30:])
    assert model.term_names_ == ["a", "b", "c"]
    assert_allclose(model.coef_, Ridge(0).fit(X, Y).coef_)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:, 0], Y), "Reshape"),
        ((X, Y[1:]), "one value for each of the 60 rows"),
        ((X,), "requires y"),
        ((X[:, :2], Y), "has 2 features.*expecting 3"),
        (([["a", "b", "c"]], [1]), "must hold numbers"),
    ],
)
def test_mistaken_input(arguments, message):
    with pytest.raises(DataError, match=message):
        StreamingGLM().fit(X, Y).partial_fit(*arguments)


@pytest.mark.parametrize(
    "settings",
    [
        {"alpha": -1},
        {"l1_ratio": 2},
        {"degree": 0},
        {"half_life": 0},
        {"solver": "sgd"},
        {"on_bad_rows": "drop"},
    ],
    ids=str,
)
def test_mistaken_settings(settings):
    with pytest.raises(SettingsError, match=f"{next(iter(settings))} must be"):
        StreamingGLM(**settings).fit(X, Y)


def test_settings_that_need_the_old_rows_cannot_change():
    model = StreamingGLM().fit(FRAME).set_params(degree=2)
    with pytest.raises(SettingsError, match="learned with degree = 1"):
        model.partial_fit(FRAME)
    assert len(model.fit(FRAME).coef_) == 9


def test_neither_spark_nor_mpi_is_needed():
    program = (
        "import sys; sys.modules.update(pyspark=None, mpi4py=None, findspark=None);"
        "from streaming_glm import StreamingGLM;"
        "print(StreamingGLM().fit([[1], [2]], [2, 4]).coef_.round(9))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[2.]\n"


def test_times_in_arrays_are_seconds_whatever_their_unit():
    days = np.array([["2020-01-01"], ["2020-01-02"]], dtype="datetime64[ns]")
    model = StreamingGLM().fit(days, np.array([0, 86_400_000], dtype="timedelta64[ms]"))
    assert_allclose(
        [*model.coef_, *model.predict(days.astype("datetime64[D]"))], [1, 0, 86_400], atol=1e-9
    )


def test_a_column_called_label_beside_y_is_the_label_or_an_error():
    assert StreamingGLM().fit(FRAME, Y).term_names_ == ["a", "b", "c"]
    with pytest.raises(DataError, match="'label' that differs from y"):
        StreamingGLM().fit(FRAME, Y + 1)


def test_a_named_offset_is_never_taken_as_zero():
    with pytest.raises(DataError, match="offset from the column 'c'"):
        StreamingGLM(offset="c").fit(FRAME).predict(X[:, :2])


def test_a_column_named_intercept_is_told_from_the_intercept():
    frame = pd.DataFrame({"intercept": [0.0, 1, 2, 3], "label": [5.0, 7, 9, 11]})
    model = StreamingGLM(alpha=1, penalty_weights={"intercept": 0}).fit(frame)
    estimates = model.summary().table.estimate.to_dict()
    assert estimates == pytest.approx({"intercept": 5, "`intercept`": 2})


def test_a_series_of_penalty_weights_goes_by_name():
    weights = {"c": 0, "b": 1, "a": 1}
    models = [StreamingGLM(alpha=1, penalty_weights=w) for w in (weights, pd.Series(weights))]
    assert_allclose(*(model.fit(FRAME).coef_ for model in models))


def test_a_list_of_features_may_grow_in_place():
    frame, chosen = pd.DataFrame({"a": [0.0, 1, 2], "b": [1.0, 0, 4], "label": [1.0, 2, 0]}), ["a"]
    model = StreamingGLM(features=chosen).fit(frame)
    chosen.append("b")
    assert model.fit(frame).term_names_ == ["a", "b"]


DAYS = pd.date_range("2020", periods=2, tz="UTC")


@pytest.mark.parametrize(
    ("learned", "scored"),
    [([Decimal("1.50"), Decimal("20.00")], [1.5, 20]), (DAYS, DAYS.tz_convert("Asia/Tokyo"))],
)
def test_a_level_is_the_same_at_any_scale_and_in_any_zone(learned, scored):
    model = StreamingGLM(features=[Categorical("c")])
    model.fit(pd.DataFrame({"c": learned, "label": [3, 8]}))
    assert_allclose(model.predict(pd.DataFrame({"c": scored})), [3, 8])


def test_a_pandas_column_may_hold_spark_vectors():
    from pyspark.ml.linalg import Vectors

    vectors = [Vectors.dense(row) for row in X]
    vectors[1] = Vectors.sparse(3, {at: value for at, value in enumerate(X[1]) if value})
    model = StreamingGLM().fit(pd.DataFrame({"v": vectors, "label": Y}))
    assert_allclose(model.coef_, Ridge(0).fit(X, Y).coef_)
