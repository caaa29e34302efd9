"""One pass over a wide stream comes close to the pooled fit, with nothing tuned."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import hstack
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import log_loss

from streaming_glm import Hashed, StreamingGLM, StreamingLogisticRegression, learning
from streaming_glm.families import Tweedie
from streaming_glm.state import State
from tests.wide.problems import (
    BY_PASSES,
    EITHER_WAY,
    POWERS,
    WIDTH,
    Partitioned,
    amounts,
    excess_over_tuned_ridge,
    logistic,
    sparse_rows,
    streamed,
)
from tests.wide.test_fit import FAMILIES, table

TRAIN, TEST = slice(20_000), slice(20_000, None)


# Strong effects cost more: early rows are summarised while η is still far from where it ends.
@pytest.mark.parametrize(("spread", "bound"), [(0.1, 1.015), (0.5, 1.015), (1.5, 1.06)])
@pytest.mark.parametrize("size", [500, 20_000])
@pytest.mark.parametrize("way", EITHER_WAY)
def test_logistic_is_near_a_batch_fit_with_the_true_prior(way, spread, bound, size):
    X, y = logistic(30_000, spread=spread)
    model = streamed(StreamingGLM("binomial", **way), size, X[TRAIN], y[TRAIN])
    peer = LogisticRegression(C=spread**2, solver="newton-cg").fit(X[TRAIN], y[TRAIN])
    best = log_loss(y[TEST], peer.predict_proba(X[TEST]))
    assert log_loss(y[TEST], model.predict(X[TEST])) < bound * best


@pytest.mark.parametrize("noise", [1.0, 5.0])
def test_gaussian_beside_unscaled_dense_columns(noise):
    rng, sparse = np.random.default_rng(1), sparse_rows(30_000)
    dense = rng.normal(size=(30_000, 3))
    rest = sparse @ rng.normal(0, 0.5, WIDTH) + rng.normal(0, noise, 30_000)
    X = hstack([dense * [1e-4, 1e4, 10] + [0, 5e4, 1.7e9], sparse], format="csr")
    y = rest + dense @ [30, -20, 10]
    model = streamed(StreamingGLM(), 1000, X[TRAIN], y[TRAIN])
    peer = Ridge(4 * noise**2).fit(sparse[TRAIN], rest[TRAIN])
    best = np.mean((rest[TEST] - peer.predict(sparse[TEST])) ** 2)
    assert np.mean((y[TEST] - model.predict(X[TEST])) ** 2) < 1.04 * best
    assert_allclose(model.coef_[:3], [3e5, -2e-3, 1], rtol=0.01)


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_every_family_ends_near_the_pooled_fit(family):
    frame, roles = table(family, 5000), {"weight": "w", "offset": "o"}
    model = streamed(StreamingGLM(family, solver="diagonal", **roles), 250, frame)
    pooled = StreamingGLM(family, **roles).fit(frame)
    rule = pooled.settings().family
    ours, best = (
        frame.w @ rule.loss(frame.label.to_numpy(float), rule.link.apply(fit.predict(frame)))
        for fit in (model, pooled)
    )
    assert ours < 1.003 * best


@pytest.mark.parametrize("family", POWERS)
@pytest.mark.parametrize(("size", "rows"), [(1, 1000), (20, 4000), (1000, 10_000)])
def test_skewed_labels_in_batches_of_any_size_end_near_a_tuned_ridge(family, size, rows):
    X, y = amounts(family, 30_000, spread=0.2)
    train = X[:rows], y[:rows]
    model = streamed(StreamingGLM(Tweedie(POWERS[family])), size, *train)
    assert excess_over_tuned_ridge(model, POWERS[family], train, (X[TEST], y[TEST])) < 0.05


def test_an_intercept_that_starts_too_high_does_not_weaken_the_prior():
    X, y = amounts("poisson", 30_000, spread=0.2)
    y[:2] = 0, 8
    train = X[:2000], y[:2000]
    model = streamed(StreamingGLM("poisson"), 1, *train)
    assert excess_over_tuned_ridge(model, 1, train, (X[TEST], y[TEST])) < 0.05


def test_the_units_of_labels_and_weights_do_not_matter():
    X, rng = sparse_rows(4000), np.random.default_rng(1)
    y, weight = X @ rng.normal(size=WIDTH) + rng.normal(size=4000), rng.uniform(1, 3, 4000)
    plain = streamed(StreamingGLM(), 1000, X, y, weight)
    scaled = streamed(StreamingGLM(), 1000, X, 1e6 * y, 1e-4 * weight)
    assert_allclose(scaled.coef_ / 1e6, plain.coef_, atol=1e-7)


@pytest.mark.parametrize(("count", "buffers"), [(3, True), (64, False)])
@pytest.mark.parametrize("way", EITHER_WAY)
def test_partitions_change_only_the_rounding(way, count, buffers):
    X, y = logistic(3000)
    whole = streamed(StreamingGLM("binomial", **way), 1000, X, y)
    state = State(whole.settings())
    for at in range(0, 3000, 1000):
        rows = Partitioned(state.settings, X[at : at + 1000], y[at : at + 1000], count, buffers)
        state = learning.update(state, rows)
    assert_allclose(state.coef, whole.coef_, atol=1e-9)


@pytest.mark.parametrize("buffers", [True, False])
def test_partitions_of_a_frame_with_levels_hashes_and_times(buffers):
    frame = table("poisson", 600).sort_values("kind").assign(user=np.arange(600) % 70)
    model = StreamingGLM(
        "poisson",
        alpha=1e-3,
        standardize=True,
        features=["year", "kind", Hashed("user", 13), "moment"],
        time="moment",
        half_life=timedelta(seconds=60),
    )
    state = State(model.settings())
    for half in (frame[:300], frame[300:]):
        model.partial_fit(half)
        state = learning.update(state, Partitioned(state.settings, half, None, 7, buffers))
    assert_allclose(state.coef, model.coef_, atol=1e-8)


def test_a_block_too_large_to_keep_renumbered_gives_the_same_model(monkeypatch):
    frame = table("poisson", 500)
    expected = StreamingGLM("poisson", solver="diagonal").partial_fit(frame).coef_
    monkeypatch.setattr("streaming_glm.wide.layout.KEPT_ENTRIES", 0)
    monkeypatch.setattr("streaming_glm.wide.layout.RUN_ENTRIES", 300)
    assert_allclose(StreamingGLM("poisson", solver="diagonal").partial_fit(frame).coef_, expected)


@pytest.mark.databricks
def test_lasso_keeps_exact_zeros():
    X, rng = sparse_rows(20_000), np.random.default_rng(1)
    y = X @ (rng.normal(size=WIDTH) * (rng.random(WIDTH) < 0.1)) + rng.normal(size=20_000)
    model = streamed(StreamingGLM(alpha=1e-3, l1_ratio=1), 1000, X, y)
    peer = Lasso(1e-3).fit(X, y)
    ours, best = (
        np.mean((y - fit.predict(X)) ** 2) / 2 + 1e-3 * np.abs(fit.coef_).sum()
        for fit in (model, peer)
    )
    assert ours < 1.005 * best
    assert np.count_nonzero(model.coef_) < 1.3 * np.count_nonzero(peer.coef_)
    model.set_params(alpha=1e-2)
    assert np.count_nonzero(model.current_state().coef) < np.count_nonzero(peer.coef_) / 2


@pytest.mark.databricks
@pytest.mark.parametrize("way", EITHER_WAY)
def test_forgetting_follows_a_change(way):
    X, y = logistic(30_000)
    y[10_000:] = 1 - y[10_000:]
    fresh = streamed(StreamingGLM("binomial"), 500, X[17_000:20_000], y[17_000:20_000])
    forgetful = streamed(StreamingGLM("binomial", half_life=1500, **way), 500, X[TRAIN], y[TRAIN])
    ours, best = (log_loss(y[TEST], model.predict(X[TEST])) for model in (forgetful, fresh))
    assert ours < 1.01 * best


@pytest.mark.parametrize("way", EITHER_WAY)
def test_a_batch_may_erase_the_whole_past(way):
    X, y = logistic(4000)
    model = streamed(StreamingGLM("binomial", half_life=0.1, **way), 2000, X, y)
    gone = np.setdiff1d(X[:2000].indices, X[2000:].indices)
    assert np.abs(model.coef_[gone]).max() < 1e-9
    assert log_loss(y[2000:], model.predict(X[2000:])) < 0.65


@pytest.mark.parametrize(
    ("family", "rows"), [("binomial", 50), ("binomial", 20), ("binomial", 1), ("poisson", 20)]
)
def test_a_first_batch_of_zeros_does_no_lasting_harm(family, rows):
    X, y = logistic(20_000)
    clean = streamed(StreamingGLM(family), 1000, X[:10_000], y[:10_000])
    model = StreamingGLM(family).partial_fit(X[:rows], np.zeros(rows))
    assert np.isfinite(model.coef_).all()
    streamed(model, 1000, X[:10_000], y[:10_000])
    ours, best = (np.mean((y - fit.predict(X))[10_000:] ** 2) for fit in (model, clean))
    assert ours < 1.01 * best


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_labels_that_are_all_alike(family):
    X = sparse_rows(1000)
    model = streamed(StreamingGLM(family), 500, X, np.full(1000, 3.0))
    assert model.summary().converged
    assert_allclose(model.predict(X), 3)


def test_a_late_level_with_a_thousand_times_the_rate():
    rng = np.random.default_rng(0)
    usual = pd.DataFrame({"kind": rng.choice(["a", "b"], 3000), "label": rng.poisson(2, 3000)})
    late = pd.DataFrame({"kind": "c", "label": rng.poisson(2000, 100)})
    model = streamed(StreamingGLM("poisson", solver="diagonal"), 500, pd.concat([usual, late]))
    assert_allclose(model.predict(pd.DataFrame({"kind": list("abc")})), [2, 2, 2000], rtol=0.1)


def test_the_history_scores_each_batch_before_learning_it():
    X, y = logistic(2000)
    labels = np.where(y > 0, "yes", "no")
    model = StreamingLogisticRegression(**BY_PASSES).partial_fit(X[:1000], labels[:1000])
    expected = log_loss(y[1000:], model.predict_proba(X[1000:]))
    model.partial_fit(X[1000:], labels[1000:])
    assert model.history_[-1]["log_loss"] == pytest.approx(expected)
