"""One pass with default settings ends next to the batch optimum, or at least never blows up."""

import numpy as np
import pytest

from streaming_glm import StreamingGLM
from streaming_glm.families import Binomial, Poisson
from tests.core import real_data
from tests.core.helpers import everything, simulated
from tests.core.real_data import Problem, objective

PENALTIES = [{}, {"alpha": 1e-3}, {"alpha": 1e-3, "l1_ratio": 1}]


def excess(problem, stream, size, **settings):
    best = StreamingGLM(problem.family, **settings).fit(problem.X, problem.y, offset=problem.offset)
    model = stream.stream(StreamingGLM(problem.family, **settings), size)
    return objective(model, problem) / objective(best, problem) - 1, model


def check(problem, size, settings, shuffled_bound=1e-4):
    for stream, bound in ((problem.shuffled(), shuffled_bound), (problem, 1e-3)):
        found, model = excess(problem, stream, size, **settings)
        assert -1e-12 < found < bound
        passes = [record["passes"] for record in model.history_]
        assert len(passes) < 40 or np.mean(passes) <= 1.4


@pytest.mark.parametrize("settings", PENALTIES, ids=str)
@pytest.mark.parametrize(("load", "size"), [(real_data.flights, 2000), (real_data.randhie, 500)])
def test_public_data(load, size, settings):
    check(load(), size, settings)


@pytest.mark.parametrize("settings", PENALTIES, ids=str)
@pytest.mark.parametrize("rare_levels", [False, True])
@pytest.mark.parametrize("target", ["claims", "severity", "cost"])
def test_insurance_data(shared_data, target, rare_levels, settings):
    problem = real_data.car(shared_data, target, rare_levels)
    check(problem, 1000, settings, 3e-4 if rare_levels else 1e-4)


@pytest.mark.parametrize("start", ["separable", "one class", "zero counts"])
def test_a_bad_start_is_flagged_and_then_outgrown(start):
    family = Poisson() if start == "zero counts" else Binomial()
    X, y = simulated(family, 20_020)
    y[:20] = X[:20, 0] > 0 if start == "separable" else 0
    problem = Problem(family, X, y)
    model = StreamingGLM(family).partial_fit(X[:20], y[:20])
    assert np.isfinite(everything(model)).all()
    assert model.summary().separated and "Separation" in str(model.summary())
    problem.rows(slice(20, None)).stream(model, 1000)
    assert objective(model, problem) < 1.001 * objective(StreamingGLM(family).fit(X, y), problem)
    assert not model.summary().separated


@pytest.mark.parametrize("family", [Binomial(), Poisson()], ids=repr)
@pytest.mark.parametrize(("size", "rows"), [(1, 1500), (10, 5000)])
def test_tiny_batches(family, size, rows):
    X, y = simulated(family, rows)
    problem = Problem(family, X * [1, 1e3, 1e-3, 1] + [0, 0, 5, 1e6], y)
    assert excess(problem, problem, size)[0] < 1e-3


def test_rare_events():
    random = np.random.default_rng(0)
    X = random.normal(size=(200_000, 3))
    problem = Problem(Binomial(), X, 1.0 * (X[:, 0] - 7.5 + random.logistic(size=len(X)) > 0))
    assert excess(problem, problem, 500)[0] < 2e-3


@pytest.mark.parametrize("direction", [1, -1])
def test_sorted_rows(direction):
    problem = real_data.flights().rows(slice(None, None, 16))
    by_feature = problem.rows(np.argsort(direction * problem.X[:, 1], kind="stable"))
    assert excess(problem, by_feature, 500)[0] < 0.01
    by_label = problem.rows(np.argsort(direction * problem.y, kind="stable"))
    model = excess(problem, by_label, 500)[1]
    rate = problem.y.mean()
    null_loss = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
    assert objective(model, problem) < 0.7 * null_loss
