import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, ElasticNetCV, LogisticRegressionCV
from sklearn.metrics import log_loss, mean_squared_error

from streaming_glm import StreamingGLM
from tests.core.helpers import streamed


def data(seed, rows=1000, width=150):
    """Rows are few enough beside the terms for alpha to matter."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows + 20_000, width)) + 0.5 * random.normal(size=(rows + 20_000, 1))
    y = X[:, :10] @ random.normal(0, 0.5, 10) + random.normal(0, 2, len(X))
    return X[:rows], y[:rows], X[rows:], y[rows:]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_the_choice_is_as_good_as_cross_validation(seed, l1_ratio):
    X, y, X_test, y_test = data(seed)
    peer = mean_squared_error(y_test, ElasticNetCV(l1_ratio=l1_ratio).fit(X, y).predict(X_test))
    model = StreamingGLM(alpha="auto", l1_ratio=l1_ratio)
    assert mean_squared_error(y_test, streamed(model, X, y, 50).predict(X_test)) < 1.01 * peer
    assert mean_squared_error(y_test, model.fit(X, y).predict(X_test)) < 1.01 * peer


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_logistic_choice_is_as_good_as_cross_validation():
    X, y, X_test, y_test = data(0, rows=2000)
    peer = LogisticRegressionCV(Cs=20, scoring="neg_log_loss", max_iter=1000).fit(X, y > 0)
    bound = 1.01 * log_loss(y_test > 0, peer.predict_proba(X_test))
    model = StreamingGLM("binomial", alpha="auto")
    assert log_loss(y_test > 0, streamed(model, X, y > 0, 100).predict(X_test)) < bound
    assert log_loss(y_test > 0, model.fit(X, y > 0).predict(X_test)) < bound


def test_the_path_and_its_scores_are_exact_for_least_squares():
    X, y, *_ = data(0, rows=400, width=20)
    model = streamed(StreamingGLM(alpha=[0.01, 1, 0.1], l1_ratio=0.5), X, y, 200)
    path = model.path_
    assert list(path.alphas) == [1, 0.1, 0.01] and model.alpha_ == path.alphas[path.scores.argmin()]
    assert [record["passes"] for record in model.history_] == [1, 1]
    for alpha, score, coefficients in zip(*path, strict=True):
        peer = ElasticNet(alpha=alpha, l1_ratio=0.5, tol=1e-13, max_iter=10**5)
        assert_allclose(
            score, mean_squared_error(y[200:], peer.fit(X[:200], y[:200]).predict(X[200:]))
        )
        assert_allclose(coefficients, peer.fit(X, y).coef_, atol=1e-9)
    assert_allclose(model.coef_, path.coefficients[path.scores.argmin()])


def test_auto_survives_a_first_batch_of_one_row():
    X, y, X_test, y_test = data(1, rows=300, width=12)
    model = streamed(StreamingGLM(alpha="auto"), X, y, 1)
    assert mean_squared_error(y_test, model.predict(X_test)) < 1.15 * 4
