"""Every family, penalty and kind of input, timed against the plain linear model."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

from benchmarks.memory import floor
from benchmarks.report import publish
from benchmarks.timing import best_seconds, peak_megabytes
from streaming_glm import GradientDescent, StreamingGLM, StreamingLogisticRegression
from streaming_glm.families import Gaussian
from tests.core.helpers import FAMILIES, simulated
from tests.core.real_data import Problem

ROWS, WIDTH, SIZE = 400_000, 20, 20_000
METHOD = f"""
`partial_fit` in batches of {SIZE:,} rows, over {ROWS:,} × {WIDTH} unless the row says otherwise,
and `predict` on the same batches; the least of 3 rounds. The floor is a bare blocked XᵀX in NumPy
over as many dense columns as the model has terms. Memory is the peak beyond the input.
"""


def row(name, make, batches):
    def learn():
        model = make()
        for batch in batches:
            model.partial_fit(*batch)
        return model

    model = learn()
    terms = np.random.default_rng(0).random((2000, len(model.term_names_)))
    contenders = {
        "learn": learn,
        "predict": lambda: [model.predict(batch[0]) for batch in batches],
        "floor": partial(floor, Problem(Gaussian(), terms, terms[:, 0]), 2000),
    }
    seconds, _ = best_seconds(contenders, rounds=3)
    return {
        "Work": name,
        "Terms": terms.shape[1],
        "Learn (M rows/s)": model.n_rows_ / seconds["learn"] / 1e6,
        "Time over the floor": seconds["learn"] / model.n_rows_ / (seconds["floor"] / 2000),
        "Predict (M rows/s)": model.n_rows_ / seconds["predict"] / 1e6,
        "MB": peak_megabytes(learn),
    }


def split(X, y=None):
    starts = range(0, X.shape[0], SIZE)
    return [(X[at : at + SIZE],) + (() if y is None else (y[at : at + SIZE],)) for at in starts]


def cases():
    for family in FAMILIES:
        X, y = simulated(family, ROWS, width=4)
        X = np.hstack([X, np.random.default_rng(1).random((ROWS, WIDTH - 4))])
        yield f"{family.name}, {family.link.name}", partial(StreamingGLM, family), split(X, y)
    X, y = simulated(Gaussian(), ROWS, width=WIDTH)
    yield "4 classes", StreamingLogisticRegression, split(X, np.digitize(y, [1.5, 2, 2.5]))
    for name, settings in {
        "lasso": {"alpha": 0.01, "l1_ratio": 1},
        "elastic net, standardised": {"alpha": 0.01, "l1_ratio": 0.5, "standardize": True},
        "Tikhonov": {"alpha": 0.01, "tikhonov": np.diff(np.eye(WIDTH), axis=0)},
        "half-life": {"half_life": 1e5},
        "gradient descent": {"solver": GradientDescent()},
        "degree 2": {"degree": 2},
        "degree 2, lasso": {"degree": 2, "alpha": 0.01, "l1_ratio": 1},
    }.items():
        yield name, partial(StreamingGLM, **settings), split(X, y)
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    levels = np.random.default_rng(2).integers(0, [10, 300], (ROWS, 2)).astype(str)
    vectors = pa.FixedSizeListArray.from_arrays(X.ravel(), WIDTH)
    for name, batches in {
        "float32": split(X.astype(np.float32), y),
        "pandas": split(frame),
        "Polars": split(pl.from_pandas(frame)),
        "Arrow": split(pa.table(frame)),
        "Arrow array column": split(pa.table({"v": vectors, "label": y})),
        "pandas, 2 string columns": split(frame.assign(a=levels[:, 0], b=levels[:, 1])),
        "5 features": split(X[:, :5].copy(), y),
        "10 times the rows": split(X, y) * 10,
        "2,000 features, 40,000 rows": split(*simulated(Gaussian(), 40_000, width=2000)),
        "sparse, 1%": split(
            sparse.random(ROWS, 1000, 0.01, "csr", rng=np.random.default_rng(3)), y
        ),
    }.items():
        yield name, StreamingGLM, batches


def storage(width, folder):
    model, path = (
        StreamingGLM().fit(*simulated(Gaussian(), 3000, width=width)),
        Path(folder) / "model",
    )
    seconds, _ = best_seconds(
        {"Save": partial(model.save, path), "Load": partial(model.load, path)}
    )
    times = {f"{name} (ms)": 1e3 * took for name, took in seconds.items()}
    return {"Terms": width, "File (MB)": path.stat().st_size / 1e6, **times}


def main():
    with TemporaryDirectory() as folder:
        stored = [storage(width, folder) for width in (20, 2000)]
    publish("sweep", "Other models and inputs", METHOD, [row(*case) for case in cases()], stored)


if __name__ == "__main__":
    main()
