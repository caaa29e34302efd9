"""Learning and scoring in one process, beside the peers and a bare XᵀWX."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import SGDClassifier, SGDRegressor

from benchmarks import peers
from benchmarks.one_pass import DATA, ours
from benchmarks.report import publish
from benchmarks.timing import best_seconds, peak_megabytes, times
from streaming_glm import StreamingGLM
from streaming_glm.families import Binomial, Gaussian
from tests.core.real_data import Problem, flights_frame

METHOD = """
The least time of several interleaved rounds, after one untimed call. Features are standard normal,
so that SGD needs no scaler. The floor is a bare blocked XᵀWX and Xᵀr in NumPy, with no checks,
shifting, scoring or solve. Vowpal Wabbit reads from its cache file, and River takes one plain
gradient step a batch behind its scaler. Memory is our peak beyond the input. Loss is the mean half
deviance on the rows.
"""


def generated(family, rows, width):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, width))
    eta = X @ random.normal(0, width**-0.5, width)
    y = (
        eta + random.normal(size=rows)
        if family == Gaussian()
        else eta + random.logistic(size=rows) > 0
    )
    return Problem(family, X, y.astype(float))


def floor(problem, size):
    coef = np.full(problem.X.shape[1], 0.01)
    for batch in problem.batches(min(size, 2000)):
        X, residual = batch.X, batch.y
        if problem.family == Binomial():
            mean = 1 / (1 + np.exp(-X @ coef))
            residual, X = mean - batch.y, X * np.sqrt(mean * (1 - mean))[:, None]
        X.T @ X, residual @ batch.X


def large_batches(family, folder):
    problem, size = generated(family, 1_000_000, 50), 10_000
    contenders = {
        "Ours": partial(ours, problem, size),
        "Floor": partial(floor, problem, size),
        "scikit-learn SGD": partial(peers.scikit_learn_sgd, problem, size, scale=False),
        "River": partial(peers.river, problem, size, by_row=False),
        "Vowpal Wabbit": peers.VowpalWabbit(problem, folder),
    }
    seconds, results = best_seconds(contenders, rounds=3, turn=0.3)
    model, targets = results["Ours"], {"scikit-learn SGD": 2.5, "Vowpal Wabbit": 8, "Floor": 0.77}
    results["Ours"] = lambda X: X @ model.coef_ + model.intercept_
    return [
        {
            "`partial_fit`, 1,000,000 × 50 in batches of 10,000": f"{family.name}: {name}",
            "Seconds": took,
            "Our lead": "" if name == "Ours" else times(took / seconds["Ours"], targets.get(name)),
            "Loss": f"{family.loss(problem.y, results[name](problem.X)).mean():.5f}"
            if results[name]
            else "",
            "MB": peak_megabytes(contenders[name]) if name == "Ours" else "",
        }
        for name, took in seconds.items()
    ]


def small_batches(family, size):
    problem = generated(family, 2000 + 500 * size, 20)
    start, batches = problem.rows(slice(2000)), list(problem.rows(slice(2000, None)).batches(size))
    peer = SGDRegressor() if family == Gaussian() else SGDClassifier(loss="log_loss")
    models = {
        "ours": StreamingGLM(family).fit(start.X, start.y),
        "peer": peer.fit(start.X, start.y),
    }

    def call_each(model, method):
        function = getattr(model, method, None) if method == "partial_fit" else None
        function = function or getattr(model, "predict_proba", model.predict)
        for batch in batches:
            function(*(batch.X, batch.y)[: 1 + (method == "partial_fit")])

    for method in ("partial_fit", "predict"):
        seconds, _ = best_seconds(
            {name: partial(call_each, m, method) for name, m in models.items()}
        )
        yield {
            "Small batches, 20 features": f"{family.name}: `{method}`, batches of {size}",
            "Ours (µs)": seconds["ours"] / len(batches) * 1e6,
            "scikit-learn SGD (µs)": seconds["peer"] / len(batches) * 1e6,
            "Our lead": times(seconds["peer"] / seconds["ours"], 2),
            "Our MB": peak_megabytes(partial(call_each, models["ours"], method)),
        }


def categorical_fits():
    flights = flights_frame()
    names = ["dep_delay", "distance", "hour", "carrier", "origin", "dest"]
    cases = [
        ("flights, linear", flights[names], flights.arr_delay, "gaussian", "normal"),
        (
            "flights, logistic",
            flights[names],
            1.0 * (flights.arr_delay > 15),
            "binomial",
            "binomial",
        ),
    ]
    if DATA.is_dir():
        car = pd.read_csv(DATA / "dataCar.csv.gz").astype({"veh_age": str, "agecat": str})
        X = car[["veh_value", "veh_body", "veh_age", "gender", "area", "agecat"]]
        cases.append(("dataCar, Poisson", X, car.numclaims, "poisson", "poisson"))
        cases.append(("dataCar, Tweedie", X, car.claimcst0, "tweedie", "tweedie (1.5)"))
    for name, X, y, family, glum_family in cases:
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        models = {
            "ours": StreamingGLM(family, alpha=1e-4),
            "glum": GeneralizedLinearRegressor(family=glum_family, alpha=1e-4, gradient_tol=1e-8),
        }
        seconds, _ = best_seconds({k: partial(m.fit, X, y) for k, m in models.items()}, 3, 0.2)
        gap = np.abs(models["ours"].predict(X) - models["glum"].predict(X)).max() / y.std()
        yield {
            "`fit` with categories, ridge 1e-4": name,
            "Ours (s)": seconds["ours"],
            "glum (s)": seconds["glum"],
            "Our lead": times(seconds["glum"] / seconds["ours"], 2),
            "Our MB": peak_megabytes(partial(models["ours"].fit, X, y)),
            "Largest gap in predictions, in σ": f"{gap:.0e}",
        }


def candidates():
    for family in (Gaussian(), Binomial()):
        problem = generated(family, 1_000_000, 50)
        for l1_ratio in (0, 0.5):

            def learn(alpha, problem=problem, l1_ratio=l1_ratio):
                problem.stream(StreamingGLM(problem.family, alpha, l1_ratio), 10_000)

            alphas = {"one": 1e-3, "thirty": np.geomspace(1e-6, 1, 30)}
            seconds, _ = best_seconds({k: partial(learn, alpha) for k, alpha in alphas.items()}, 3)
            ratio = seconds["thirty"] / seconds["one"]
            yield {
                "Choosing alpha, same batches": f"{family.name}, l1_ratio {l1_ratio}",
                "One alpha (s)": seconds["one"],
                "30 alphas (s)": seconds["thirty"],
                "Cost": f"{ratio:.2f}x" + " (over 2x)" * (ratio > 2),
            }


def start_up():
    command = [Path(sys.executable).with_name("streaming-glm"), "--help"]
    seconds, _ = best_seconds({"help": partial(subprocess.check_output, command)})
    return [{"Start-up": "`streaming-glm --help`", "Seconds": seconds["help"]}]


def main():
    families = (Gaussian(), Binomial())
    with TemporaryDirectory() as folder:
        large = [row for family in families for row in large_batches(family, folder)]
    small = [row for family in families for size in (1, 100) for row in small_batches(family, size)]
    tables = (large, small, list(categorical_fits()), list(candidates()), start_up())
    publish("memory", "In one process", METHOD, *tables)


if __name__ == "__main__":
    main()
