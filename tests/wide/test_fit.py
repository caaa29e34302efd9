"""With a penalty, `fit` minimises the same objective in every mode."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random as random_sparse
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import log_loss

from streaming_glm import StreamingGLM, learning
from streaming_glm.engines.memory import rows_of
from streaming_glm.families import Binomial, Gamma, Gaussian, NegativeBinomial, Poisson, Tweedie
from streaming_glm.storage.format import decode, encode
from tests.wide.problems import POWERS, amounts, excess_over_tuned_ridge, logistic, sparse_rows

FAMILIES = [
    *("gaussian", "binomial", "poisson", "gamma", "inverse_gaussian"),
    *(Binomial(link) for link in ("probit", "cloglog")),
    *(Poisson(link) for link in ("identity", "sqrt")),
    *(Gamma("inverse"), Gaussian("log"), Tweedie(1.5), NegativeBinomial(0.5)),
]


def table(family, rows=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "small": rng.normal(0, 1e-3, rows),
            "year": rng.normal(2000, 10, rows),
            "moment": 1.7e9 + rng.normal(0, 20, rows),
            "kind": rng.choice(list("abcdefgh"), rows),
            "w": rng.uniform(0.5, 2, rows),
            "o": rng.uniform(0, 0.02, rows),
        }
    )
    eta = 100 * frame.small + 0.01 * (frame.year - 2000) + 0.005 * (frame.moment - 1.7e9)
    mean = 3 * np.exp(eta + 0.3 * (frame.kind < "c"))
    name = getattr(family, "name", family)
    if name == "binomial":
        return frame.assign(label=1.0 * (rng.random(rows) < mean / (4 + mean)))
    is_count = name in ("poisson", "tweedie", "negative_binomial")
    return frame.assign(label=rng.poisson(mean) if is_count else rng.gamma(8, mean / 8))


def assert_same_fit(frame, **settings):
    full, wide = (
        StreamingGLM(solver=solver, weight="w", offset="o", **settings).fit(frame)
        for solver in ("auto", "diagonal")
    )
    assert wide.summary().mode == "diagonal" and wide.summary().converged
    assert wide.term_names_ == full.term_names_
    assert_allclose(wide.predict(frame), full.predict(frame), rtol=1e-4)
    assert list(wide.coef_ == 0) == list(full.coef_ == 0)
    assert wide.summary().deviance == pytest.approx(full.summary().deviance, rel=1e-5)


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_every_family_matches_full_curvature(family):
    assert_same_fit(table(family), family=family, alpha=1e-3, l1_ratio=0.3)


@pytest.mark.parametrize(
    "settings",
    [
        {"standardize": True},
        {"penalty_weights": {"small": 0, "kind": 3}},
        {"fit_intercept": False, "features": ["small", "kind"]},
    ],
    ids=str,
)
def test_every_form_of_penalty_matches_full_curvature(settings):
    assert_same_fit(table("poisson"), family="poisson", alpha=0.02, l1_ratio=0.5, **settings)


def test_ridge_logistic_matches_scikit_learn():
    X, y = logistic(3000)
    model = StreamingGLM("binomial", alpha=1e-3).fit(X, y)
    peer = LogisticRegression(C=1 / 3, tol=1e-10, solver="newton-cg").fit(X, y)
    assert_allclose(model.coef_, peer.coef_[0], atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_l1_matches_scikit_learn_with_exact_zeros(l1_ratio):
    X, rng = sparse_rows(3000), np.random.default_rng(1)
    y = X @ rng.normal(0, 1, X.shape[1]) + rng.normal(size=3000)
    model = StreamingGLM(alpha=3e-3, l1_ratio=l1_ratio).fit(X, y)
    peer = ElasticNet(alpha=3e-3, l1_ratio=l1_ratio, tol=1e-12).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    assert list(model.coef_ == 0) == list(peer.coef_ == 0)


@pytest.mark.parametrize("spread", [0.1, 0.5, 1.5])
def test_without_alpha_it_is_near_a_tuned_ridge(spread):
    X, y = logistic(20_000, spread=spread)
    train, test = slice(10_000), slice(10_000, None)
    model = StreamingGLM("binomial").fit(X[train], y[train])
    peer = LogisticRegression(C=spread**2, solver="newton-cg").fit(X[train], y[train])
    best = log_loss(y[test], peer.predict_proba(X[test]))
    assert log_loss(y[test], model.predict(X[test])) < 1.01 * best


@pytest.mark.parametrize("family", POWERS)
def test_without_alpha_skewed_labels_are_not_overfitted(family):
    X, y = amounts(family, 12_000, spread=0.3)
    train, test = (X[:2000], y[:2000]), (X[2000:], y[2000:])
    model = StreamingGLM(Tweedie(POWERS[family])).fit(*train)
    assert excess_over_tuned_ridge(model, POWERS[family], train, test) < 0.05


@pytest.mark.parametrize("noise", [0.3, 2.0])
@pytest.mark.parametrize("rows", [2000, 4000, 8000])
def test_without_alpha_it_is_near_the_true_ridge_with_about_as_many_rows_as_terms(rows, noise):
    rng = np.random.default_rng(0)
    X = random_sparse(20_000, 6000, density=8 / 6000, format="csr", random_state=rng).ceil()
    y = X @ rng.normal(size=6000) + noise * rng.normal(size=20_000)
    fits = (model.fit(X[:rows], y[:rows]) for model in (StreamingGLM(), Ridge(noise**2)))
    ours, best = (np.mean((y - fit.predict(X))[10_000:] ** 2) for fit in fits)
    assert ours < 1.05 * best


def test_an_interrupted_fit_resumes():
    X, y = logistic(2000)
    settings, unfinished = StreamingGLM("binomial", alpha=1e-3).settings(), []
    whole = learning.fit(settings, rows_of(settings, X, y), on_pass=unfinished.append)
    stored = decode(encode(unfinished[-5]))
    resumed = learning.fit(settings, rows_of(settings, X, y), resume=stored)
    assert_allclose(resumed.coef, whole.coef, atol=1e-5)
    assert resumed.history[-1]["passes"] < whole.history[-1]["passes"]
