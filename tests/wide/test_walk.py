"""Logistic regression on sparse rows, which is learned in one visit to each row."""

import copy
import tracemalloc
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, csr_matrix, diags, hstack
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from streaming_glm import StreamingGLM, learning
from streaming_glm.errors import DataError
from streaming_glm.state import State
from tests.wide.problems import EITHER_WAY, WIDTH, Partitioned, logistic, sparse_rows, streamed

TRAIN, TEST = slice(20_000), slice(20_000, None)


def walks(model):
    return model.history_[-1]["passes"] == 1 and model.state_.estimate.memory.rule is not None


def labelled(eta, seed=5):
    return (np.random.default_rng(seed).random(len(eta)) < expit(eta)).astype(float)


def beside_sparse(columns, effect):
    X = sparse_rows(len(columns))
    eta = X @ np.random.default_rng(2).normal(0, 0.5, WIDTH) + effect
    return hstack([csr_matrix(columns), X], "csr"), labelled(eta - eta.mean())


def excess(model, X, y, weight=None, strengths=(0.25,)):
    """Held-out loss, over that of scikit-learn's batch fit. The true prior has C = 0.25."""
    weight = np.ones(len(y)) if weight is None else weight
    peers = [LogisticRegression(C=C, solver="newton-cg") for C in strengths]
    fitted = [peer.fit(X[TRAIN], y[TRAIN], weight[TRAIN]).predict_proba(X[TEST]) for peer in peers]
    ours, *others = (
        log_loss(y[TEST], found, sample_weight=weight[TEST])
        for found in (model.predict(X[TEST]), *fitted)
    )
    return ours / min(others) - 1


@pytest.mark.databricks
@pytest.mark.parametrize("size", [50, 2000, 20_000])
def test_one_pass_is_near_a_batch_fit(size):
    X, y = logistic(30_000)
    model = streamed(StreamingGLM("binomial"), size, X[TRAIN], y[TRAIN])
    assert walks(model)
    assert excess(model, X, y) < 0.015


@pytest.mark.parametrize("size", [2000, 20_000])
def test_batches_may_be_sorted_by_label(size):
    X, y = logistic(30_000)
    order = np.lexsort((y[TRAIN], np.arange(20_000) // size))
    model = streamed(StreamingGLM("binomial"), size, X[order], y[order])
    assert walks(model)
    assert excess(model, X, y) < 0.015


def test_rows_that_repeat_within_a_batch_do_not_weaken_the_prior():
    X, y = logistic(30_000)
    fivefold = np.append(np.arange(1000), np.arange(1000, 20_000).repeat(5))
    model = streamed(StreamingGLM("binomial"), 1000, X[fivefold], y[fivefold])
    assert walks(model)
    assert excess(model, X, y) < 0.02


@pytest.mark.parametrize("heavy", [1, 30])
def test_a_rare_class(heavy):
    X = sparse_rows(60_000)
    y = labelled(X @ np.random.default_rng(1).normal(0, 0.5, WIDTH) - 4.5)
    weight = np.where(y > 0, heavy, 1.0)
    model = streamed(StreamingGLM("binomial"), 2000, X[TRAIN], y[TRAIN], weight[TRAIN])
    assert walks(model)
    assert excess(model, X, y, weight, strengths=(0.003, 0.01, 0.03, 0.1, 0.25)) < 0.03


@pytest.mark.parametrize("heavy", [slice(1000), slice(-1000, None)])
def test_one_heavy_batch_is_not_overfitted(heavy):
    X, y = logistic(30_000)
    weight = np.ones(20_000)
    weight[heavy] = 100
    model = streamed(StreamingGLM("binomial"), 1000, X[TRAIN], y[TRAIN], weight)
    assert walks(model)
    assert excess(model, X, y, np.append(weight, np.ones(10_000)), (0.001, 0.003, 0.01)) < 0.02


def test_flags_that_most_rows_hold():
    flags = np.random.default_rng(1).random((30_000, 4)) < 0.8
    X, y = beside_sparse(flags * 1.0, flags @ [1.5, -1.5, 1, -1])
    model = streamed(StreamingGLM("binomial"), 2000, X[TRAIN], y[TRAIN])
    assert walks(model)
    assert excess(model, X, y) < 0.015


def test_a_flag_with_which_a_hash_collides_is_still_a_flag():
    flags = (np.random.default_rng(1).random((4000, 1)) < 0.95) * 1.0
    flags[::1000] = 2
    assert walks(streamed(StreamingGLM("binomial"), 1000, *beside_sparse(flags, 0)))


@pytest.mark.parametrize("value", [1e3, 1e6])
def test_a_few_wild_values_do_no_lasting_harm(value):
    X, y = logistic(30_000)
    wild = X[TRAIN]
    wild.data[np.random.default_rng(1).choice(wild.nnz, 20)] = value
    model = streamed(StreamingGLM("binomial"), 1000, wild, y[TRAIN])
    clean = LogisticRegression(C=0.25).fit(X[TRAIN], y[TRAIN])
    best = log_loss(y[TEST], clean.predict_proba(X[TEST]))
    assert log_loss(y[TEST], model.predict(X[TEST])) < 1.05 * best


@pytest.mark.parametrize(("size", "half_life"), [(2000, 400), (1000, 1000), (40, 5)])
def test_a_short_half_life_does_not_weaken_the_prior(size, half_life):
    X, y = logistic(30_000)
    model, by_passes = (
        streamed(StreamingGLM("binomial", half_life=half_life, **way), size, X[TRAIN], y[TRAIN])
        for way in EITHER_WAY
    )
    assert walks(model)
    ours, other = (log_loss(y[TEST], each.predict(X[TEST])) for each in (model, by_passes))
    assert ours < 1.02 * other


def test_a_measurement_that_some_rows_lack_is_left_to_passes():
    rng = np.random.default_rng(1)
    ages = rng.normal(40, 10, (2000, 1)) * (rng.random((2000, 1)) < 0.75)
    assert not walks(StreamingGLM("binomial").partial_fit(*beside_sparse(ages, 0)))


def test_an_offset_is_not_learned_again():
    X, rng = sparse_rows(20_000), np.random.default_rng(1)
    offset = 3.0 * X[:, 0].toarray().ravel() - 2
    y = labelled(offset)
    model = streamed(StreamingGLM("binomial"), 2000, X, y, rng.uniform(1, 2, 20_000), offset)
    assert walks(model)
    assert_allclose([model.intercept_, model.coef_[0]], 0, atol=0.1)


def test_without_an_intercept():
    X, y = logistic(30_000)
    model = streamed(StreamingGLM("binomial", fit_intercept=False), 2000, X[TRAIN], y[TRAIN])
    peer = LogisticRegression(C=0.25, fit_intercept=False).fit(X[TRAIN], y[TRAIN])
    assert walks(model) and model.intercept_ == 0
    best = log_loss(y[TEST], peer.predict_proba(X[TEST]))
    assert log_loss(y[TEST], model.predict(X[TEST])) < 1.015 * best


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(3e-4, 1), (3e-3, 1), (3e-3, 0), (0.1, 0)])
def test_a_penalty_ends_near_its_minimum(alpha, l1_ratio):
    X, y = logistic(20_000)
    model = streamed(StreamingGLM("binomial", alpha=alpha, l1_ratio=l1_ratio), 1000, X, y)
    peer = LogisticRegression(C=1 / (alpha * 20_000), l1_ratio=l1_ratio, solver="saga", tol=1e-3)
    ours, best = (
        log_loss(y, expit(X @ coef + intercept))
        + alpha * (l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) / 2 * coef @ coef)
        for coef, intercept in (
            (model.coef_, model.intercept_),
            (peer.set_params(random_state=0).fit(X, y).coef_[0], peer.intercept_),
        )
    )
    assert walks(model)
    assert ours < 1.005 * best
    assert np.count_nonzero(model.coef_) < 1.3 * np.count_nonzero(peer.coef_)


def test_the_units_of_features_and_weights_do_not_matter():
    X, y = logistic(6000)
    weight = np.random.default_rng(1).uniform(1, 3, 6000)
    plain = streamed(StreamingGLM("binomial"), 1000, X, y, weight)
    scaled = streamed(StreamingGLM("binomial"), 1000, 1e-7 * X, y, 1e5 * weight)
    assert walks(scaled)
    assert_allclose(1e-7 * scaled.coef_, plain.coef_, atol=1e-9)


def test_each_feature_may_have_its_own_units():
    X, y = logistic(30_000)
    units = diags(np.random.default_rng(1).lognormal(0, 3, WIDTH))
    plain, scaled = (
        log_loss(y[TEST], model.predict(own[TEST]))
        for own in (X, X @ units)
        for model in [streamed(StreamingGLM("binomial"), 2000, own[TRAIN], y[TRAIN])]
    )
    assert scaled < 1.015 * plain


def test_each_row_is_scored_before_it_is_learned():
    X, y = logistic(2000)
    model = StreamingGLM("binomial").partial_fit(X[:1000], y[:1000])
    for row in range(1000, 1010):
        expected = log_loss(y[[row]], model.predict(X[row]), labels=[0, 1])
        model.partial_fit(X[row], y[[row]])
        assert model.history_[-1]["log_loss"] == pytest.approx(expected, rel=0.02)
    coins = np.random.default_rng(0).integers(0, 2, 990)
    assert model.partial_fit(X[1010:], coins).history_[-1]["log_loss"] > np.log(2)
    assert walks(model)


@pytest.mark.parametrize("column", ["varied", "timestamp"])
def test_a_dense_column_is_left_to_passes(column):
    noise = np.random.default_rng(1).normal(size=(30_000, 1))
    if column == "timestamp":
        noise[:2000] = 0
    X, y = beside_sparse(noise + (8 if column == "varied" else 1.7e9), noise[:, 0])
    centred, _ = beside_sparse(noise, 0)
    model = streamed(StreamingGLM("binomial"), 2000, X[TRAIN], y[TRAIN])
    assert not walks(model)
    peer = LogisticRegression(C=0.25).fit(centred[TRAIN], y[TRAIN])
    best = log_loss(y[TEST], peer.predict_proba(centred[TEST]))
    assert log_loss(y[TEST], model.predict(X[TEST])) < 1.015 * best


def test_passes_take_over_from_a_walk_where_it_stood():
    X, y = logistic(30_000)
    model = streamed(StreamingGLM("binomial"), 2000, X[:10_000], y[:10_000])
    positive = 10_000 + np.flatnonzero(y[10_000:10_200])
    expected = log_loss(y[positive], model.predict(X[positive]), labels=[0, 1])
    assert not walks(model.partial_fit(X[positive], y[positive]))
    assert model.history_[-1]["log_loss"] == pytest.approx(expected)
    streamed(model, 2000, X[10_200:20_000], y[10_200:20_000])
    assert excess(model, X, y) < 0.015


def test_a_large_first_batch_with_strong_effects_is_left_to_passes():
    X, y = logistic(20_000, spread=5)
    assert not walks(StreamingGLM("binomial").partial_fit(X, y))


@pytest.mark.parametrize("count", [1, 5])
def test_rows_too_many_to_send_are_left_to_passes(count, monkeypatch):
    monkeypatch.setattr("streaming_glm.wide.walk.gathered.MOST_ENTRIES", 30_000)
    X, y = logistic(30_000)
    state = State(StreamingGLM("binomial").settings())
    for own in (slice(2000), slice(2000, 20_000)):
        state = learning.update(state, Partitioned(state.settings, X[own], y[own], count))
        assert walks(StreamingGLM.from_state(state)) == (own.start is None)
    assert excess(StreamingGLM.from_state(state), X, y) < 0.015


def test_a_new_penalty_applies_at_once():
    X, y = logistic(5000)
    model = streamed(StreamingGLM("binomial"), 1000, X, y)
    kept = np.count_nonzero(model.set_params(alpha=3e-3, l1_ratio=1).current_state().coef)
    assert 0 < kept < 50


def test_partitions_of_rows_with_weights_offsets_and_times():
    X, y = logistic(900, width=4200)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"v": list(X.toarray()), "label": y, "t": np.arange(900.0)})
    frame = frame.assign(w=rng.integers(0, 3, 900), o=rng.normal(size=900))
    roles = {"weight": "w", "offset": "o", "time": "t", "half_life": timedelta(seconds=500)}
    model = StreamingGLM("binomial", features=["v"], **roles)
    state = State(model.settings())
    for third in (frame[:300], frame[600:], frame[300:600]):
        model.partial_fit(third)
        state = learning.update(state, Partitioned(state.settings, third, None, 7, buffers=True))
    assert walks(model)
    assert_allclose(state.coef, model.coef_, atol=1e-9)
    assert state.history[-1]["log_loss"] == pytest.approx(model.history_[-1]["log_loss"])


@pytest.mark.parametrize("width", [WIDTH, 2**22])
@pytest.mark.parametrize("extra", [{}, {"alpha": 1e-4, "l1_ratio": 0.5, "half_life": 150}])
def test_a_saved_model_goes_on_identically(extra, width, tmp_path):
    X, y = logistic(6000, width)
    whole = streamed(StreamingGLM("binomial", **extra), 500, X, y)
    streamed(StreamingGLM("binomial", **extra), 500, X[:2500], y[:2500]).save(tmp_path / "model")
    model = streamed(StreamingGLM.load(tmp_path / "model"), 500, X[2500:], y[2500:])
    assert walks(model)
    assert_array_equal(model.coef_, whole.coef_)


@pytest.mark.databricks
def test_a_model_of_a_released_format_opens_and_goes_on():
    """The file is kept as its release wrote it, beside its first coefficients."""
    path = Path(__file__).parent / "stored_models" / "v1_walk.glm"
    model, expected = StreamingGLM.load(path), np.loadtxt(path.with_suffix(".txt"))
    assert_allclose([model.intercept_, *model.coef_[:50]], expected, rtol=1e-12)
    assert model.partial_fit(*logistic(40)).n_rows_ == 120


@pytest.mark.parametrize("width", [WIDTH, 2**22])
@pytest.mark.parametrize("rows", [300, 5000])
def test_an_interrupt_after_the_walk_leaves_the_model_as_it_was(rows, width, monkeypatch):
    X, y = logistic(6000, width)
    model = StreamingGLM("binomial").partial_fit(X[:1000], y[:1000])
    untouched = copy.deepcopy(model)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("streaming_glm.wide.walk.learner.score", interrupt)
        model.partial_fit(X[-rows:], y[-rows:])
    assert_array_equal(model.coef_, untouched.coef_)
    assert_array_equal(*(each.partial_fit(X, y).coef_ for each in (model, untouched)))


def test_memory_does_not_grow_with_the_entries_of_a_batch():
    X, y = sparse_rows(200_000, 2**16, per_row=30), labelled(np.zeros(200_000))
    model = StreamingGLM("binomial").partial_fit(X[:1000], y[:1000])
    tracemalloc.start()
    model.partial_fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert walks(model)
    assert peak < 12 * X.nnz  # the size of the batch itself


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 20), min_size=1, max_size=30), st.integers(0, 99))
def test_rows_of_any_length_in_any_container_change_their_own_terms_alike(lengths, seed):
    rng, starts = np.random.default_rng(seed), np.append(0, np.cumsum(lengths))
    columns = WIDTH + rng.choice(WIDTH, starts[-1], replace=False)
    values = rng.integers(1, 9, starts[-1]).astype(float)
    X = csr_matrix((values, columns, starts), (len(lengths), 2 * WIDTH))
    long = X.copy()
    long.indices, long.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    first, y = logistic(100)
    first.resize(100, 2 * WIDTH)
    found = [
        StreamingGLM("binomial").partial_fit(first, y).partial_fit(own, y[: len(lengths)]).coef_
        for own in (X, long, csr_array(X), X.astype(np.float32), X.tocoo())
    ]
    assert_array_equal(WIDTH + np.flatnonzero(found[0][WIDTH:]), np.sort(columns))
    for other in found[1:]:
        assert_allclose(other, found[0], rtol=1e-9)


@pytest.mark.parametrize(
    ("part", "at", "value", "message"),
    [
        ("indices", 5, -1, "index outside"),
        ("indices", -1, WIDTH, "index outside"),
        ("indptr", -1, 10**8, "malformed"),
        ("indptr", 0, -5, "malformed"),
        ("indptr", 7, 0, "malformed"),
    ],
)
def test_a_malformed_matrix_is_refused(part, at, value, message):
    X, y = logistic(100)
    model = StreamingGLM("binomial").partial_fit(X, y)
    getattr(X, part)[at] = value
    with pytest.raises(DataError, match=message):
        model.partial_fit(X, y)
    assert model.n_rows_ == 100


@pytest.mark.parametrize("width", [50, WIDTH])
def test_rows_that_end_past_their_entries_are_refused_at_any_width(width):
    X, y = logistic(100, width)
    model = StreamingGLM("binomial").partial_fit(X, y)
    X.indptr[-1] = 10**8
    with pytest.raises(DataError, match="malformed"):
        model.predict(X)
    with pytest.raises(DataError, match="malformed"):
        model.partial_fit(X, y)
