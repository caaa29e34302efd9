import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from streaming_glm import GradientDescent, StreamingGLM
from streaming_glm.families import Binomial, Gaussian, Poisson
from tests.core.helpers import column, simulated, streamed


@pytest.mark.databricks
def test_standard_errors_over_two_batches():
    model = streamed(StreamingGLM(), column(range(1, 6)), np.array([2, 4, 5, 4, 5]), 3)
    table = model.summary().table
    assert list(table.index) == ["intercept", "x0"]
    assert list(table) == ["estimate", "std_error", "statistic", "p_value", "lower", "upper"]
    assert_allclose(table[["estimate", "std_error"]], [[2.2, 0.88**0.5], [0.6, 0.08**0.5]])
    assert "Pr(>|t|)" in str(model.summary())


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"alpha": 0.1}, "penalty"),
        ({"half_life": 9}, "forgetting"),
        ({"solver": GradientDescent()}, "solver"),
    ],
)
def test_invalid_figures_are_withheld_with_the_reason(settings, reason):
    summary = StreamingGLM(**settings).partial_fit(*simulated(Gaussian())).summary()
    assert summary.table.std_error.isna().all() and summary.aic is None
    assert reason in summary.withheld_because and summary.withheld_because in str(summary)
    json.dumps(summary.to_dict(), allow_nan=False)


def test_fit_names_the_separated_term():
    X, y = simulated(Binomial())
    X[:, 3], y[:5] = np.arange(len(y)) < 5, 1
    summary = StreamingGLM("binomial").fit(X, y).summary()
    assert summary.separated == ["x3"] and not summary.converged
    assert not StreamingGLM("binomial", alpha=1e-3).fit(X, y).summary().separated


def test_each_batch_is_scored_before_it_is_learned():
    X, y = simulated(Poisson())
    weight = np.random.default_rng(1).random(1000)
    model = StreamingGLM("poisson").partial_fit(X[:1000], y[:1000])
    scored = (y[1000:], model.predict(X[1000:]))
    first, record = model.partial_fit(X[1000:], y[1000:], weight).history_
    expected = {
        "deviance": metrics.mean_poisson_deviance(*scored, sample_weight=weight),
        "rmse": metrics.mean_squared_error(*scored, sample_weight=weight) ** 0.5,
        "mae": metrics.mean_absolute_error(*scored, sample_weight=weight),
        "r2": metrics.r2_score(*scored, sample_weight=weight),
    }
    assert {name: record[name] for name in expected} == pytest.approx(expected)
    assert "deviance" not in first and record["rows"] == 1000 and record["seconds"] > 0


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_classification_scores(link):
    X, y = simulated(Binomial(link), 60_000)
    model = StreamingGLM(Binomial(link)).partial_fit(X[:1000], y[:1000])
    labels, chances = y[1000:], model.predict(X[1000:])
    record = model.partial_fit(X[1000:], labels).history_[-1]
    assert record["log_loss"] == pytest.approx(metrics.log_loss(labels, chances))
    assert record["accuracy"] == pytest.approx(metrics.accuracy_score(labels, chances > 0.5))
    assert record["auc"] == pytest.approx(metrics.roc_auc_score(labels, chances), abs=1e-4)


@pytest.mark.parametrize("family", [Binomial(), Poisson()], ids=repr)
def test_streamed_intervals_cover_the_truth(family):
    covered = []
    for seed in range(600):
        X, y = simulated(family, 2000, seed, width=9)
        found = streamed(StreamingGLM(family), X, y, 400).summary().values
        truth = [0.3, *np.linspace(0.5, -0.3, 8), 0]
        covered.append((found["lower"] < truth) & (truth < found["upper"]))
    assert 0.94 <= np.mean(covered) <= 0.96
