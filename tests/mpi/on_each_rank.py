"""Run under mpiexec by test_api.py. The ranks' results are pickled into the file argv[1]."""

import pickle
import sys
import time
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_info

from streaming_glm import GradientDescent, StreamingGLM, StreamingLogisticRegression, learning, mpi
from streaming_glm.engines.mpi.rows import SharedRows
from streaming_glm.engines.mpi.team import team_of
from streaming_glm.families import Binomial, NegativeBinomial, Tweedie
from streaming_glm.settings import Settings

MODELS = {
    "linear": {"label": "amount"},
    "lasso": {"label": "amount", "alpha": 0.05, "l1_ratio": 1, "standardize": True},
    "cubic": {"label": "amount", "degree": 3, "alpha": 0.1, "features": ["a", "b"]},
    "tikhonov": {"label": "amount", "alpha": 1, "features": ["a", "b"], "tikhonov": [[1, -1]]},
    "forgetting": {"label": "amount", "half_life": timedelta(seconds=100), "time": "t"},
    "logistic": {"label": "flag", "family": "binomial", "alpha": 0.01, "l1_ratio": 0.5},
    "probit": {"label": "flag", "family": Binomial(link="probit"), "weight": "amount"},
    "poisson": {"label": "count", "family": "poisson", "offset": "b", "features": ["a", "c"]},
    "tuned": {"label": "amount", "alpha": [0.001, 0.1, 1]},
    "gamma": {"label": "amount", "family": "gamma"},
    "inverse gaussian": {"label": "amount", "family": "inverse_gaussian"},
    "tweedie": {"label": "count", "family": Tweedie(power=1.5)},
    "negative binomial": {"label": "count", "family": NegativeBinomial(dispersion=0.5)},
    "gradient": {
        "label": "flag",
        "family": "binomial",
        "alpha": 0.01,
        "l1_ratio": 0.5,
        "solver": GradientDescent(step_size=0.01, iterations=2, max_passes=4),
    },
}
X, Y = np.arange(1.0, 6)[:, None], np.array([2.0, 4, 5, 4, 5])


def rows():
    random = np.random.default_rng(1)
    a, b = random.normal(10, 1, 400), random.normal(size=400)
    mean = np.exp(0.3 * (a - 10) + 0.2 * b)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": np.repeat(list("dacb"), 100),  # so that ranks meet different levels
            "t": np.arange(400.0),
            "amount": random.gamma(5, mean / 5),
            "count": random.poisson(mean),
            "flag": random.random(400) < mean / (1 + mean),
        }
    )


def share(data, comm):
    """Uneven, and from three ranks on, nothing for rank 0."""
    weights = [rank + (comm.size < 3) for rank in range(comm.size)]
    cuts = np.cumsum([0, *weights]) * data.shape[0] // sum(weights)
    return data[cuts[comm.rank] : cuts[comm.rank + 1]]


def learned(fit, partial_fit):
    found, frame = {}, rows()
    for name, parameters in MODELS.items():
        parameters = {"features": ["a", "b", "c"], **parameters}
        streamed = partial_fit(partial_fit(StreamingGLM(**parameters), frame[::2]), frame[1::2])
        for method, model in (("fit", fit(StreamingGLM(**parameters), frame)), ("two", streamed)):
            found[name, method] = [model.n_rows_, model.intercept_, *model.coef_]
    return found


def classified(fit, take):
    frame = rows()
    X, y = frame[["a", "b"]].to_numpy(), frame.c.to_numpy()
    model = fit(StreamingLogisticRegression(class_weight="balanced"), take(X[50:]), take(y[50:]))
    return model.classes_.tolist(), model.coef_.tolist()


def failures(comm):
    """The last rank alone has the fault. The model must survive each, on every rank."""
    is_last = comm.rank == comm.size - 1
    model = mpi.fit(StreamingGLM(), share(X, comm), share(Y, comm), comm)
    faults = {"nan": (X * np.nan, Y), "length": (X, Y[:2]), "width": (np.ones((5, 2)), Y)}
    found = {}
    for name, data in faults.items():
        try:
            mpi.partial_fit(model, *(data if is_last else (X, Y)), comm)
        except ValueError as error:
            found[name] = str(error)
    try:
        mpi.fit(StreamingGLM(alpha=float(is_last)), X, Y, comm)
    except ValueError as error:
        found["settings"] = str(error)
    return found, model.n_rows_


def crash_in_an_endless_pass(comm):
    class EndlessRows:
        def reduce(self, task):
            return task(self.batches())

        def batches(self):
            if comm.rank == comm.size - 1:
                raise MemoryError("no room")
            while True:
                yield pa.record_batch({"x": X[:, 0], "label": Y})
                time.sleep(0.01)
                team.between_batches(5)

    with team_of(comm) as team:
        schema = pa.schema({"x": pa.float64(), "label": pa.float64()})
        team.rows = EndlessRows()
        threads = max(pool["num_threads"] for pool in threadpool_info())
        try:
            team.run(lambda: learning.fit(Settings(), SharedRows(team, schema, "skip")))
        except Exception as error:
            return str(error), threads


def everything(comm):
    small = StreamingGLM()
    for batch in (slice(0, 3), slice(3, 5)):
        mpi.partial_fit(small, share(X[batch], comm), share(Y[batch], comm), comm)
    sparse = mpi.fit(StreamingGLM(), share(csr_matrix(X), comm), share(Y, comm), comm)
    mpi.partial_fit(sparse, None, None, comm)
    return {
        "small": small.summary().table[["estimate", "std_error"]].to_numpy().tolist(),
        "sparse": [sparse.n_rows_, sparse.intercept_, *sparse.coef_],
        "classified": classified(partial(mpi.fit, comm=comm), partial(share, comm=comm)),
        "failures": failures(comm),
        "crash": crash_in_an_endless_pass(comm),
        "models": learned(
            lambda model, frame: mpi.fit(model, share(frame, comm), comm=comm),
            lambda model, frame: mpi.partial_fit(model, share(frame, comm), comm=comm),
        ),
    }


if __name__ == "__main__":
    from mpi4py import MPI

    results = MPI.COMM_WORLD.gather(everything(MPI.COMM_WORLD))
    if results:
        with open(sys.argv[1], "wb") as file:
            pickle.dump(results, file)
