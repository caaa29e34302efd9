"""Sparse logistic problems with 2²⁰ columns and 30 non-zeros a row."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.special import expit

from streaming_glm.design.hashing import buckets
from tests.core.real_data import flights_path

WIDTH, PER_ROW, ROWS = 2**20, 30, 550_000
SHAPE = (ROWS, PER_ROW)


def uniform():
    """Every column is as rare as any other."""
    rng = np.random.default_rng(11)
    return _labelled(rng, _matrix(rng.integers(0, WIDTH, SHAPE)), rng.normal(0, 0.3, WIDTH), 0)


def zipf():
    """A column's frequency falls as one over its rank."""
    rng = np.random.default_rng(12)
    columns = rng.permutation(WIDTH)[(WIDTH ** rng.random(SHAPE)).astype(int) - 1]
    return _labelled(rng, _matrix(columns), rng.normal(0, 0.3, WIDTH), -1)


def topics():
    """Words of one of 200 topics occur together, with real values; one in twenty matters."""
    rng = np.random.default_rng(13)
    topic = np.where(rng.random(SHAPE) < 0.6, rng.integers(0, 200, (ROWS, 1)), 200)
    words = rng.integers(0, WIDTH, (201, 20_000))[topic, (20_000 ** rng.random(SHAPE)).astype(int)]
    effects = rng.normal(0, 1, WIDTH) * (rng.random(WIDTH) < 0.05)
    return _labelled(rng, _matrix(words, rng.lognormal(0, 0.5, SHAPE)), effects, -2)


def flights():
    """Whether a flight is over 15 minutes late, from 9 columns and 21 of their pairs, shuffled."""
    path = flights_path()
    frame = pd.read_csv(path).dropna(subset=["arr_delay"]).sample(frac=1, random_state=0)
    crossed = ["month", "day", "hour", "carrier", "origin", "dest", "tailnum"]
    columns = []
    for names in [*zip([*crossed, "flight", "minute"]), *combinations(crossed, 2)]:
        codes, levels = pd.MultiIndex.from_frame(frame[list(names)]).factorize()
        columns.append(buckets([f"{names}{level}" for level in levels], WIDTH)[codes])
    return _matrix(np.column_stack(columns)), (frame.arr_delay > 15).to_numpy(float)


def _matrix(columns, values=None):
    values = np.ones(columns.size) if values is None else values.ravel()
    starts = np.arange(0, columns.size + 1, PER_ROW)
    matrix = csr_matrix((values, columns.ravel(), starts), shape=(len(columns), WIDTH))
    matrix.sum_duplicates()
    return matrix


def _labelled(rng, matrix, effects, intercept):
    return matrix, (rng.random(ROWS) < expit(matrix @ effects + intercept)).astype(float)
