"""Streamed Gaussian models equal the pooled fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge

from streaming_glm import StreamingGLM
from streaming_glm.storage.format import encode
from tests.core.helpers import column, everything, streamed

pytestmark = pytest.mark.databricks


def test_an_unscaled_feature():
    x = np.arange(1000, 3001, 100)
    model = StreamingGLM()
    for _ in range(3):
        model.partial_fit(column(x), 50_000 + 150 * x)
    assert_allclose(everything(model), [50_000, 150], rtol=1e-13)


@pytest.mark.parametrize("size", [1, 10, 1000])
@pytest.mark.parametrize("direction", [1, -1])
def test_batch_size_and_order_do_not_matter(size, direction):
    x = np.linspace(-1, 1, 1000)[::direction]
    model = streamed(StreamingGLM(), column(x), 3 + 2 * x, size)
    assert_allclose(everything(model), [3, 2], rtol=1e-12)


def test_a_large_mean_with_a_small_spread():
    steps = np.arange(50)
    model = streamed(StreamingGLM(), column(1.7e9 + steps), 7 + 0.5 * steps, 10)
    assert_allclose(model.coef_, [0.5], rtol=1e-13)
    assert_allclose(model.predict([[1.7e9]]), [7], rtol=1e-13)


def test_a_large_mean_beside_the_users_own_constant_column():
    steps = np.arange(50)
    X = np.column_stack([np.ones(50), 1.7e9 + steps])
    model = streamed(StreamingGLM(fit_intercept=False), X, 7 + 0.5 * steps, 10)
    assert_allclose(model.coef_, [7 - 0.85e9, 0.5], rtol=1e-7)


@pytest.mark.parametrize("size", [1, 5])
def test_redundant_columns_get_zero_and_are_named(size):
    x = np.arange(1.0, 6)
    X = np.column_stack([x, 2 * x, np.ones(5)])
    model = streamed(StreamingGLM(), X, 1 + 3 * x, size)
    assert_allclose(model.predict(X), [4, 7, 10, 13, 16])
    assert list(model.coef_[1:]) == [0, 0]
    assert model.summary().redundant == ["x1", "x2"]
    assert "x1, x2" in str(model.summary())


def test_a_column_that_is_the_small_difference_of_large_ones_is_redundant():
    random = np.random.default_rng(0)
    start, length = random.uniform(0, 1e4, 5000), random.uniform(0, 1, 5000)
    X = np.column_stack([start, start + length, length, np.full(5000, 0.1)])
    model = streamed(StreamingGLM(), X, length + random.normal(size=5000), 70)
    assert model.summary().redundant == ["x2", "x3"]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 0.3])
def test_weights_and_offsets_against_scikit_learn(fit_intercept, alpha):
    random = np.random.default_rng(1)
    X = random.normal([0, 50, -3e3], [1, 0.1, 100], (500, 3))
    y, weight, offset = random.normal(X.sum(axis=1)), random.uniform(0, 3, 500), random.random(500)
    model = StreamingGLM(alpha=alpha, fit_intercept=fit_intercept)
    streamed(model, X, y, 37, sample_weight=weight, offset=offset)
    peer = Ridge(alpha * weight.sum(), fit_intercept=fit_intercept, solver="svd")
    peer.fit(X, y - offset, weight)
    assert_allclose(everything(model), everything(peer), rtol=1e-9)
    assert_allclose(model.predict(X, offset=offset), peer.predict(X) + offset)


def test_many_blocks_and_threads_against_scikit_learn():
    random = np.random.default_rng(2)
    X = random.normal(100, 1, (70_001, 12))
    y = random.normal(X @ np.arange(1, 13))
    for layout in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        assert_allclose(StreamingGLM().fit(layout, y).coef_, LinearRegression().fit(X, y).coef_)


def test_a_wild_first_batch_costs_no_digits():
    x = np.append([0, 1e-9], np.linspace(1, 2, 98))
    y = np.append([0, 1], 3 + 2 * x[2:])
    model = streamed(StreamingGLM(), column(x), y, 2)
    assert_allclose(everything(model), np.polyfit(x, y, 1)[::-1], rtol=1e-12)


def test_nothing_to_learn_changes_nothing():
    model = StreamingGLM().partial_fit([[1], [2]], [2, 4])
    before = encode(model.state_)
    model.partial_fit(np.empty((0, 1)), []).partial_fit([], [])
    model.partial_fit([[5], [6]], [0, 0], sample_weight=[0, 0])
    assert encode(model.state_) == before


def test_the_state_does_not_grow_with_the_rows():
    random, model, sizes = np.random.default_rng(0), StreamingGLM(), []
    for batch in range(1, 2049):
        model.partial_fit(random.normal(size=(5, 2)), random.normal(size=5))
        if batch in (512, 2048):
            sizes.append(len(encode(model.state_)))
    assert sizes[1] < 1.02 * sizes[0]
    assert model.history_[-1]["batch"] == 2047 and model.n_rows_ == 10_240
