"""Choosing the mode, its limits, and keeping a wide model safe."""

import copy
import pickle
import subprocess
import sys
import tracemalloc
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from streaming_glm import Categorical, Hashed, StreamingGLM, learning
from streaming_glm.design.hashing import buckets
from streaming_glm.errors import DataError, SettingsError, StreamingGLMError
from streaming_glm.wide.measures import LOSS
from streaming_glm.wide.table import Table
from tests.wide.problems import BY_PASSES, EITHER_WAY, Partitioned, logistic, streamed
from tests.wide.test_fit import table


def identifiers(start, stop, repeats=1):
    codes = np.tile(np.arange(start, stop), repeats)
    return pd.DataFrame({"id": codes.astype(str), "label": codes % 5 * 1.0})


@pytest.mark.parametrize("bits", [18, 24])
def test_a_hundred_wide_rows_take_memory_linear_in_the_width(bits, tmp_path):
    X, y = logistic(100, 2**bits)
    StreamingGLM("binomial").fit(X[:, :5000], y)  # compiling is not what is measured
    tracemalloc.start()
    model = StreamingGLM("binomial").partial_fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**bits
    assert np.mean((model.predict(X) > 0.5) == y) > 0.7
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 50_000


@pytest.mark.parametrize(("degree", "size"), [(6, "98,619,368,490"), (2, "20,300")])
def test_powers_of_many_columns_are_refused_with_their_size(degree, size):
    with pytest.raises(StreamingGLMError, match=f"200 columns gives {size} terms"):
        StreamingGLM(degree=degree).fit(np.ones((10, 200)), np.ones(10))


def test_tikhonov_is_refused():
    with pytest.raises(SettingsError, match="tikhonov"):
        StreamingGLM(alpha=1, tikhonov=np.eye(2), solver="diagonal").fit(np.eye(2), [1, 2])


def test_many_levels_choose_the_mode_and_more_may_follow():
    model = StreamingGLM().partial_fit(identifiers(1000, 6000, 3))
    model.partial_fit(identifiers(0, 2000, 3))
    assert model.summary().mode == "diagonal"
    assert model.term_names_[:3] == ["id[0]", "id[1]", "id[2]"]
    everyone = identifiers(0, 6000)
    assert_allclose(model.predict(everyone), everyone.label, atol=0.1)
    assert model.predict(pd.DataFrame({"id": ["new"]})) == pytest.approx(model.intercept_)


def test_too_many_levels_are_refused_with_the_remedy():
    model = StreamingGLM(features=[Categorical("id")]).partial_fit(identifiers(0, 5000))
    with pytest.raises(DataError, match=r"Hashed\('id'\)"):
        model.partial_fit(identifiers(5000, 100_001))
    assert model.n_rows_ == 5000


def test_the_hash_is_the_documented_one():
    # `printf UA | b2sum -l 64` gives dbbd007e3c8d98ba, and `printf Zürich` gives 707438faa779d508.
    expected = [
        int.from_bytes(bytes.fromhex(text), "little") % 2**20
        for text in ("dbbd007e3c8d98ba", "707438faa779d508")
    ]
    assert list(buckets(["UA", "Zürich"], 2**20)) == expected


def test_an_index_outside_the_matrix_is_refused():
    X, y = logistic(100)
    model = StreamingGLM("binomial").partial_fit(X, y)
    X.indices[5] = 10**9
    with pytest.raises(DataError, match="index outside"):
        model.partial_fit(X, y)


def test_batches_with_nothing_to_learn_change_nothing():
    X, y = logistic(200)
    model = StreamingGLM("binomial").partial_fit(X, y)
    before = model.coef_
    model.partial_fit(X[:0], y[:0]).partial_fit(X, y, np.zeros(200))
    assert_array_equal(model.coef_, before)
    blank = X * 0
    blank.eliminate_zeros()
    assert StreamingGLM("binomial").fit(blank, y).predict(X) == pytest.approx(y.mean())


def test_a_batch_too_late_to_have_any_weight_changes_nothing():
    frame = table("poisson", 500)
    options = {"time": "moment", "half_life": timedelta(seconds=60), "features": ["year", "kind"]}
    model = StreamingGLM("poisson", solver="diagonal", **options).partial_fit(frame)
    before = model.coef_
    assert_array_equal(model.partial_fit(frame.assign(moment=1e9)).coef_, before)


@pytest.mark.parametrize("extra", [{}, {"alpha": 1e-3, "l1_ratio": 0.5, "half_life": 3000}])
def test_a_saved_model_goes_on_identically(extra, tmp_path):
    frame = table("poisson", 2000).assign(id=(np.arange(2000) // 7).astype(str))
    options = {"family": "poisson", "solver": "diagonal", **extra}
    whole = streamed(StreamingGLM(**options), 100, frame)
    half = streamed(StreamingGLM(**options), 100, frame[:1300])
    half.save(tmp_path / "model")
    copies = [StreamingGLM.load(tmp_path / "model"), pickle.loads(pickle.dumps(half))]
    for model in (*copies, copy.copy(half), half):
        assert_array_equal(streamed(model, 100, frame[1300:]).coef_, whole.coef_)


@pytest.mark.parametrize("way", EITHER_WAY)
def test_an_earlier_state_is_not_changed_by_later_batches(way):
    X, y = logistic(6000)
    model = streamed(StreamingGLM("binomial", **way), 500, X[:1000], y[:1000])
    expected, earlier = copy.deepcopy(model).coef_, model.state_
    streamed(model, 500, X[1000:], y[1000:])
    assert_array_equal(earlier.coef, expected)


@pytest.mark.parametrize(
    "extra", [BY_PASSES, {"alpha": 1e-3, "standardize": True, "half_life": 900}]
)
def test_a_batch_that_fails_after_its_step_leaves_the_model_as_it_was(extra):
    X, y = logistic(3000)
    whole = streamed(StreamingGLM("binomial", **extra), 1000, X, y)
    model = streamed(StreamingGLM("binomial", **extra), 1000, X[:2000], y[:2000])

    class LosingItsWorkers(Partitioned):
        def reduce(self, task):
            if getattr(task.measure, "wanted", None) == LOSS:
                raise OSError("lost")
            return super().reduce(task)

    with pytest.raises(OSError, match="lost"):
        learning.update(model.state_, LosingItsWorkers(model.settings(), X[:1000], y[:1000], 2))
    assert_array_equal(model.partial_fit(X[2000:], y[2000:]).coef_, whole.coef_)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 99), st.sets(st.integers(0, 11), min_size=1), st.booleans()),
        max_size=12,
    ),
    st.sampled_from([12, 100, 1000]),  # indexed by key at once, later on, and never
)
def test_tables_behave_as_copies_would(updates, key_count):
    versions = [(Table(key_count, np.zeros(1, np.int32), np.ones((5, 1))), {0: 1.0})]
    for stamp, (parent, keys, is_kept) in enumerate(updates, 2):
        old, known = versions[parent % len(versions) if parent < 50 else -1]
        keys = np.array(sorted(keys), np.int32)
        new = old.updated(keys, np.full((5, len(keys)), float(stamp)))
        versions += [(new, known | dict.fromkeys(keys.tolist(), stamp))] * is_kept
        del new  # if nobody holds it, its parent takes the store back in place
    for version, known in versions:
        fields = version.read(keys := version.keys())
        assert dict(zip(keys.tolist(), fields[-1].tolist(), strict=True)) == known


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_model_that_outgrows_full_curvature_stops_and_can_be_converted(family):
    frame = table(family, 12_000).drop(columns=["w", "o"])
    early, late = frame[:6000], frame[6000:].assign(kind=np.arange(6000).astype(str))
    model = StreamingGLM(family).partial_fit(early)
    before = model.predict(early)
    with pytest.raises(DataError, match='solver="diagonal"'):
        model.partial_fit(late)
    model.set_state(model.set_params(solver="diagonal").current_state())
    assert_allclose(model.predict(early), before, rtol=1e-6)
    model.partial_fit(late)
    assert (model.n_rows_, model.summary().mode) == (12_000, "diagonal")
    assert_allclose(model.predict(early), before, atol=0.4)


def test_kernels_compile_where_no_cache_can_be_written():
    program = (
        "import numba.core.caching as caching, numpy;"
        "caching.CacheImpl._locator_classes.clear();"
        "from streaming_glm.wide.compiled import dot;"
        "assert dot(numpy.ones(3), numpy.ones(3)) == 3 and not dot.stats.cache_path"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


@pytest.mark.parametrize("features", [["x"], ["x", Hashed("user", 4)]])
def test_half_precision_numbers(features):
    frame = pd.DataFrame({"x": np.arange(20, dtype=np.float16), "user": 1, "label": range(20)})
    model = StreamingGLM(alpha=1e-9, features=features, solver="diagonal").fit(frame)
    assert_allclose(model.predict(frame), frame.label, atol=1e-4)
