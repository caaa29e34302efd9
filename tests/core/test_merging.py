"""The laws that let any engine split rows in any way."""

import pickle
from functools import reduce

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from streaming_glm import StreamingGLM, learning
from streaming_glm.design.block import Fault
from streaming_glm.reduction.summary import Summary
from streaming_glm.reduction.tally import Tally
from streaming_glm.settings import GradientDescent, Settings
from streaming_glm.state import State
from tests.core.helpers import FAMILIES, everything, simulated

SETTINGS = [
    {},
    {"degree": 2},
    {"alpha": 0.01, "l1_ratio": 0.5, "standardize": True},
    {"solver": GradientDescent(0.01)},
]


class SplitRows:
    bad_rows = "skip"

    def __init__(self, table, cuts, combine):
        edges = [0, *sorted(cuts), len(table)]
        self.table, self.combine = table, combine
        self.shares = [table[a:b].to_batches() for a, b in zip(edges, edges[1:], strict=False)]

    def schema(self):
        return self.table.schema

    def reduce(self, task):
        return self.combine([pickle.loads(pickle.dumps(task(share))) for share in self.shares])


def from_the_left(summaries):
    return reduce(Summary.merge, summaries, Summary())


def from_the_right(summaries):
    return reduce(lambda later, earlier: earlier.merge(later), summaries[::-1], Summary())


def by_buffers(summaries):
    outline = from_the_left([summary.outline() for summary in summaries])
    return outline.filled(sum(summary.buffer(outline) for summary in summaries))


@given(
    st.sampled_from(FAMILIES),
    st.sampled_from(SETTINGS),
    st.lists(st.integers(0, 200), max_size=6),
    st.sampled_from([from_the_left, from_the_right, by_buffers]),
)
def test_partitions_do_not_matter(family, settings, cuts, combine):
    X, y = simulated(family, 400, width=2)
    table = pa.table(
        {
            "a": X[:, 0],
            "b": X[:, 1],
            "k": np.arange(400) // 150 % 2 * np.array("x", object),
            "label": y,
        }
    )
    whole = split = State(Settings(family, **settings))
    for batch in (table[:200], table[200:]):
        whole = learning.update(whole, SplitRows(batch, [], from_the_left))
        split = learning.update(split, SplitRows(batch, cuts, combine))
    assert split.term_names == whole.term_names and split.n_rows == 400
    assert_allclose(split.coef, whole.coef, atol=1e-10)
    assert_allclose(split.history[-1]["deviance"], whole.history[-1]["deviance"])


@given(st.sampled_from(FAMILIES), st.lists(st.integers(0, 3), min_size=100, max_size=100))
def test_a_weight_is_a_repeated_row(family, counts):
    X, y = simulated(family, 200)
    counts = np.append(counts, [1] * 100)
    weighted = StreamingGLM(family, alpha=0.01).fit(X, y, counts)
    repeated = StreamingGLM(family, alpha=0.01).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(everything(weighted), everything(repeated), atol=1e-8)


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=5), min_size=1, max_size=6))
def test_runs_of_bad_rows_are_counted_across_shares(shares):
    def tally(bad):
        return Tally.of(len(bad), 0, [Fault("x", "null", np.array(bad))] * any(bad))

    text = "".join("x" if bad else " " for share in shares for bad in share)
    runs = reduce(Tally.merge, map(tally, shares)).runs
    assert (runs["x"].longest if runs else 0) == max(map(len, text.split(" ")))
