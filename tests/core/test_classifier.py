from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from streaming_glm import GradientDescent, StreamingGLM, StreamingLogisticRegression
from streaming_glm.errors import DataError, SettingsError
from tests.core.helpers import everything, streamed


def data(classes, rows=1500):
    random = np.random.default_rng(0)
    X = random.normal(1, [1, 2, 0.5, 1], (rows, 4))
    scores = X[:, :3] @ random.normal(0, 0.5, (3, len(classes))) + random.gumbel(
        size=(rows, len(classes))
    )
    return X, np.array(classes)[scores.argmax(axis=1)]


@pytest.mark.parametrize("classes", [["no", "yes"], [3, 5, 8, 13]], ids=str)
@pytest.mark.parametrize("class_weight", [None, "balanced", "first doubled"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_fit_against_scikit_learn(classes, class_weight, fit_intercept):
    X, y = data(classes)
    shared = {"fit_intercept": fit_intercept}
    shared["class_weight"] = {classes[0]: 2} if class_weight == "first doubled" else class_weight
    weight = len(y) + (class_weight == "first doubled") * np.sum(y == classes[0])
    model = StreamingLogisticRegression(alpha=0.01, **shared).fit(X, y)
    peer = LogisticRegression(C=100 / weight, solver="newton-cholesky", tol=1e-12, **shared).fit(
        X, y
    )
    assert model.coef_.shape == peer.coef_.shape and list(model.classes_) == classes
    assert_allclose(everything(model), everything(peer), atol=1e-6)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert list(model.predict(X)) == list(peer.predict(X))


def test_multinomial_elastic_net_against_scikit_learn():
    X, y = data([0, 1, 2], 400)
    model = StreamingLogisticRegression(alpha=0.05, l1_ratio=0.7).fit(X, y)
    peer = LogisticRegression(
        C=20 / 400, l1_ratio=0.7, solver="saga", tol=1e-12, max_iter=10**5
    ).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-6)
    assert (model.coef_ == 0).tolist() == (peer.coef_ == 0).tolist()


def test_multinomial_summary_against_statsmodels():
    X, y = data([0, 1, 2])
    summary = StreamingLogisticRegression().fit(X, y).summary()
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False, tol=1e-12)
    assert_allclose([summary.aic, summary.null_deviance], [peer.aic, -2 * peer.llnull])
    # Our first class's coefficient is minus a third of the sum of statsmodels' two contrasts.
    both = np.tile(np.eye(5), 2) / 3
    errors = np.sqrt(np.diag(both @ peer.cov_params() @ both.T))
    assert list(summary.table.index[:2]) == ["0: intercept", "0: x0"]
    assert_allclose(summary.table.std_error[:5], errors, rtol=1e-5)


@pytest.mark.parametrize("solver", ["auto", GradientDescent(0.2, iterations=60)])
def test_a_multinomial_stream_ends_near_the_fit(solver):
    X, y = data(list("abcd"), 20_000)
    model = streamed(StreamingLogisticRegression(solver=solver), X, y, 2000)
    best = LogisticRegression(C=1e9, solver="newton-cholesky").fit(X, y)
    bound = 1e-4 if solver == "auto" else 1e-2
    assert log_loss(y, model.predict_proba(X)) < (1 + bound) * log_loss(y, best.predict_proba(X))
    assert 0.4 < model.history_[-1]["accuracy"] < 1


@pytest.mark.parametrize(
    "classes",
    [[False, True], [-1.0, 1.0], ["é", "日本", "🙂"], [date(2020, 1, 1), date(2021, 1, 1)]],
    ids=str,
)
def test_labels_of_any_type_survive_saving(classes, tmp_path):
    X, y = data(classes, 200)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=y)
    StreamingLogisticRegression().partial_fit(frame).save(tmp_path / "model")
    model = StreamingLogisticRegression.load(tmp_path / "model").partial_fit(frame)
    assert list(model.classes_) == classes and set(model.predict(frame)) <= set(classes)
    assert model.n_rows_ == 400


def test_classes_missing_from_the_first_batch():
    X, y = data(list("abc"), 6000)
    start = np.flatnonzero(y == "b")[:10]
    with pytest.raises(DataError, match="only one class.*classes="):
        StreamingLogisticRegression().partial_fit(X[start], y[start])
    model = StreamingLogisticRegression().partial_fit(X[start], y[start], classes=list("abc"))
    best = StreamingLogisticRegression().fit(X, y)
    assert_allclose(streamed(model, X, y, 500).predict_proba(X), best.predict_proba(X), atol=0.03)
    assert list(StreamingLogisticRegression().partial_fit([[1]], [True]).classes_) == [False, True]


def test_a_late_class_is_never_dropped_unasked():
    model = StreamingLogisticRegression(on_bad_rows="skip").partial_fit([[0], [1]], ["a", "b"])
    with pytest.raises(DataError, match="not among the first batch's classes"):
        model.partial_fit([[2]], ["c"])
    assert model.partial_fit([[2]], ["c"], classes=["a", "b"]).n_skipped_ == 1


def test_mistakes(tmp_path):
    with pytest.raises(SettingsError, match="dict of weights"):
        StreamingLogisticRegression(class_weight="balanced").partial_fit([[0], [1]], [0, 1])
    StreamingGLM().fit([[0], [1]], [0, 1]).save(tmp_path / "model")
    with pytest.raises(SettingsError, match="StreamingGLM.load"):
        StreamingLogisticRegression.load(tmp_path / "model")


def test_classes_keep_their_spelling():
    model = StreamingLogisticRegression(alpha=0.01).fit([[0], [1]], ["False", "True"])
    assert list(model.predict([[0], [1]])) == ["False", "True"]


@pytest.mark.parametrize("alpha", [0.0, "auto"])
def test_the_names_of_the_classes_do_not_matter(alpha):
    X, codes = load_iris(return_X_y=True)
    models = [
        StreamingLogisticRegression(alpha=alpha).partial_fit(X, np.array(list(names))[codes])
        for names in ("pqr", "qrp")
    ]
    assert_allclose(models[0].predict_proba(X), models[1].predict_proba(X)[:, [1, 2, 0]], atol=1e-8)


@pytest.mark.parametrize("spelled", [str, bool])
def test_balanced_weights_reach_classes_of_another_type(spelled):
    X, y = data([0, 1])
    expected = LogisticRegression(C=np.inf, class_weight="balanced", tol=1e-10).fit(X, y)
    model = StreamingLogisticRegression(alpha=0, classes=[0, 1], class_weight="balanced")
    assert_allclose(model.fit(X, y.astype(spelled)).intercept_, expected.intercept_, atol=1e-5)


def test_a_class_of_no_weight_is_left_out():
    X, y = data([0, 1, 2])
    weighted = StreamingLogisticRegression().fit(X, y, sample_weight=y != 1)
    assert_allclose(weighted.coef_, StreamingLogisticRegression().fit(X[y != 1], y[y != 1]).coef_)


def test_a_failed_batch_does_not_fix_the_classes():
    X, y = data(["a", "b"])
    model = StreamingLogisticRegression()
    with pytest.raises(DataError):
        model.partial_fit(X, y, classes=["u", "v"])
    assert model.partial_fit(X, y).classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "classes",
    [[Decimal("0.50"), Decimal("10.00")], list(pd.date_range("2020", periods=2, tz="Asia/Tokyo"))],
)
def test_decimal_and_zoned_classes_are_stored(classes, tmp_path):
    frame = pd.DataFrame({"x": [0, 1, 2, 3], "label": classes * 2})
    StreamingLogisticRegression().fit(frame).save(tmp_path / "m")
    model = StreamingLogisticRegression.load(tmp_path / "m")
    assert list(model.classes_) == classes
    assert model.score(frame, frame.label) == 0.5
    assert (
        model.partial_fit(
            frame.astype({"label": str}) if isinstance(classes[0], Decimal) else frame
        ).n_rows_
        == 8
    )


@pytest.mark.parametrize("listed", [False, True])
def test_classes_that_could_not_be_stored_are_refused(listed):
    classes = [time(1), time(2)]
    model = StreamingLogisticRegression(classes=classes if listed else None)
    with pytest.raises(DataError, match="Convert them to text"):
        model.fit(pd.DataFrame({"x": [0, 1, 2, 3], "label": classes * 2}))
