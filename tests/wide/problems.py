"""Generated sparse problems, and an engine that cuts its rows into partitions."""

import pickle
from functools import reduce

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from streaming_glm.engines.memory import rows_of
from streaming_glm.reduction.summary import Summary

WIDTH = 6000
POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
# A plain logistic model walks its rows. With penalty weights, it takes passes as others do.
BY_PASSES = {"penalty_weights": np.ones(WIDTH)}
EITHER_WAY = [{}, BY_PASSES]


def sparse_rows(rows, width=WIDTH, per_row=8, seed=0):
    """A few columns are in many rows, and most in few."""
    rng = np.random.default_rng(seed)
    columns = (width ** rng.random(rows * per_row)).astype(np.int32) - 1
    starts = np.arange(0, rows * per_row + 1, per_row)
    matrix = csr_matrix((np.ones(len(columns)), columns, starts), shape=(rows, width))
    matrix.sum_duplicates()
    return matrix


def logistic(rows, width=WIDTH, spread=0.5, seed=0):
    matrix, rng = sparse_rows(rows, width, seed=seed), np.random.default_rng(seed + 1)
    eta = matrix @ rng.normal(0, spread, width)
    return matrix, (rng.random(rows) < expit(eta - eta.mean())).astype(float)


def amounts(family, rows, spread, seed=0):
    """Skewed labels under the log link."""
    matrix, rng = sparse_rows(rows, seed=seed), np.random.default_rng(seed + 1)
    eta = matrix @ rng.normal(0, spread, WIDTH)
    mean = np.exp(eta - eta.mean())
    if family == "poisson":
        return matrix, rng.poisson(mean).astype(float)
    if family == "gamma":
        return matrix, rng.gamma(2, mean / 2)
    return matrix, rng.gamma(2 * rng.poisson(np.sqrt(mean)), np.sqrt(mean) / 2)


def excess_over_tuned_ridge(model, power, train, test):
    """Held-out deviance, over that of scikit-learn's fit with the penalty that does best there."""
    alphas = np.array([1, 4, 16, 64, 256]) / len(train[1])
    peers = [TweedieRegressor(power=power, alpha=a, max_iter=1000).fit(*train) for a in alphas]
    ours, *others = (
        mean_tweedie_deviance(test[1], fit.predict(test[0]), power=power) for fit in (model, *peers)
    )
    return ours / min(others) - 1


def streamed(model, size, *arrays):
    for start in range(0, arrays[0].shape[0], size):
        model.partial_fit(*(array[start : start + size] for array in arrays))
    return model


class Partitioned:
    """Tasks and summaries travel by pickle; with `buffers`, they add as they do under MPI."""

    bad_rows = "raise"

    def __init__(self, settings, frame_or_matrix, label, count, buffers=False):
        edges = np.linspace(0, frame_or_matrix.shape[0], count + 1).astype(int)
        self.buffers = buffers
        self.shares = [
            rows_of(settings, frame_or_matrix[a:b], None if label is None else label[a:b])
            for a, b in zip(edges, edges[1:], strict=False)
        ]

    def schema(self):
        return self.shares[0].schema()

    def reduce(self, task):
        task = pickle.loads(pickle.dumps(task))
        found = [pickle.loads(pickle.dumps(share.reduce(task))) for share in self.shares]
        if not self.buffers:
            return reduce(Summary.merge, found)
        outline = reduce(Summary.merge, [summary.outline() for summary in found])
        return outline.filled(sum(summary.buffer(outline) for summary in found))
