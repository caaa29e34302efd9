"""How near one pass over real, unscaled data comes to the batch optimum, and how soon."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks import peers
from benchmarks.report import publish
from benchmarks.timing import best_seconds, peak_megabytes, times
from streaming_glm import StreamingGLM
from streaming_glm.families import Binomial
from tests.core import real_data

DATA = Path(__file__).parents[2] / "shared" / "data"
SHUFFLES, NEAR, MOST_PASSES, MOST_SECONDS = 20, 1e-3, 32, 3
RACE_BATCH = 10_000
METHOD = f"""
Loss above that of the converged, unpenalised fit, relative to it, after one pass with default
settings. Our shuffled figures are the median and the worst of {SHUFFLES} orders; the peers get the
first of those orders. scikit-learn's SGD and River have a streaming standard scaler in front, and
Vowpal Wabbit scales by itself. River learns row by row, with a smaller step for Poisson, where its
default overflows. A blank means that the peer lacks the family or offsets. "Rare" adds `veh_body`,
whose levels have as few as 2 claims. Data: nycflights13, the RAND Health Insurance Experiment from
statsmodels, and dataCar from De Jong and Heller (2008).

The second table is the time until the loss is within {NEAR:g} on shuffled rows, in batches of
{RACE_BATCH:,}; "small batches" are those of the first table. Peers get 1, 2, 4, ... passes until
it is, up to {MOST_PASSES} passes or {MOST_SECONDS} seconds; ">" is the time of a last try that fell
short. Vowpal Wabbit reads from its cache file, and has no batches. The third table is streams that
are hard on purpose.
"""


def problems():
    yield "flights, logistic", real_data.flights(), 2000
    yield "randhie, Poisson", real_data.randhie(), 500
    if DATA.is_dir():
        for target, family in (("claims", "Poisson"), ("severity", "Gamma"), ("cost", "Tweedie")):
            for rare in (False, True):
                size = 500 if target == "severity" else 1000
                yield (
                    f"dataCar, {family}" + ", rare" * rare,
                    real_data.car(DATA, target, rare),
                    size,
                )


def ours(problem, size):
    return problem.stream(StreamingGLM(problem.family), size)


def excess_measure(problem):
    def loss(predictor):
        if isinstance(predictor, StreamingGLM):
            eta = problem.X @ predictor.coef_ + predictor.intercept_
        else:
            eta = predictor(problem.X)
        return problem.family.loss(
            problem.y, eta + (0 if problem.offset is None else problem.offset)
        ).mean()

    best = loss(StreamingGLM(problem.family).fit(problem.X, problem.y, offset=problem.offset))
    return lambda predictor: loss(predictor) / best - 1


def peers_for(problem, size, folder):
    found = {}
    if problem.family.name in peers.VOWPAL_LOSSES:
        found["Vowpal Wabbit"] = peers.VowpalWabbit(problem, folder)
        if problem.offset is None:
            found["River"] = partial(peers.river, problem, size)
    if problem.family.name == "binomial":
        found["scikit-learn SGD"] = partial(peers.scikit_learn_sgd, problem, size)
    return found


def quality(name, problem, size, folder):
    excess, in_order = excess_measure(problem), ours(problem, size)
    shuffled = [excess(ours(problem.shuffled(seed), size)) for seed in range(SHUFFLES)]
    row = {
        "Data": name,
        "Batches": f"{len(in_order.history_)} of {size:,}",
        "Ours, shuffled": f"{np.median(shuffled):.0e}, worst {max(shuffled):.0e}",
        "Ours, file order": f"{excess(in_order):.0e}",
        "Passes a batch": float(np.mean([record["passes"] for record in in_order.history_])),
    }
    for rows in (problem.shuffled(), problem):
        for peer, learn in peers_for(rows, size, folder).items():
            key, value = f"{peer}, shuffled / file order", f"{excess(learn()):.0e}"
            row[key] = f"{row[key]} / {value}" if key in row else value
    return row


def race(name, problem, size, folder):
    problem, row = problem.shuffled(), {"Data": name}
    excess = excess_measure(problem)
    streams = {"small": partial(ours, problem, size), "ours": partial(ours, problem, RACE_BATCH)}
    seconds, results = best_seconds(streams)
    assert max(map(excess, results.values())) < NEAR
    row["Ours (s)"], row["Ours, small batches (s)"] = seconds["ours"], seconds["small"]
    row["Our MB"], fastest = peak_megabytes(streams["ours"]), np.inf
    for peer, learn in peers_for(problem, RACE_BATCH, folder).items():
        for passes in 2 ** np.arange(int(np.log2(MOST_PASSES)) + 1):
            started = perf_counter()
            predictor = learn(passes=int(passes))
            took = perf_counter() - started
            if (is_near := excess(predictor) < NEAR) or took > MOST_SECONDS:
                break
        row[f"{peer} (s)"] = f"{'' if is_near else '> '}{took:.3g}"
        fastest = min(fastest, took) if is_near else fastest
    lead = times(fastest / seconds["ours"], 10) if np.isfinite(fastest) else "no peer got there"
    return {"Data": name, "Our lead": lead, **row}


def hard_streams():
    flights = real_data.flights().rows(slice(None, None, 16))
    random = np.random.default_rng(0)
    X = random.normal(size=(200_000, 3))
    rare = real_data.Problem(
        Binomial(), X, 1.0 * (X[:, 0] - 7.5 + random.logistic(size=len(X)) > 0)
    )
    streams = [
        ("20,000 flights, batches of 1", flights.shuffled(), 1),
        ("batches of 10", flights.shuffled(), 10),
        (
            "sorted by departure delay",
            flights.rows(np.argsort(flights.X[:, 0], kind="stable")),
            500,
        ),
        ("sorted by the label", flights.rows(np.argsort(flights.y, kind="stable")), 500),
        (f"generated, {rare.y.sum():.0f} events in 200,000 rows", rare, 500),
    ]
    return [
        {"Stream": name, "Loss above the optimum": f"{excess_measure(rows)(ours(rows, size)):.0e}"}
        for name, rows, size in streams
    ]


def main():
    with TemporaryDirectory() as folder:
        cases = list(problems())
        qualities = [quality(*case, folder) for case in cases]
        races = [race(*case, folder) for case in cases[:2]]
    publish("one_pass", "One pass over real data", METHOD, qualities, races, hard_streams())


if __name__ == "__main__":
    main()
