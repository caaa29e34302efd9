"""A sweep and a search speak of one objective."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from streaming_glm import StreamingGLM
from streaming_glm.engines.memory import rows_of
from streaming_glm.solvers.passes import Passes
from streaming_glm.wide.batch import Batch
from streaming_glm.wide.measures import MOMENTS
from streaming_glm.wide.search import Search
from streaming_glm.wide.sweep import Sweep
from tests.wide.problems import BY_PASSES, logistic


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 99),
    st.sampled_from([{}, {"alpha": 0.1}, {"alpha": 1e-3, "l1_ratio": 0.9, "standardize": True}]),
    st.sampled_from([None, 300]),
    st.booleans(),
    st.floats(0.3, 1.5),
)
def test_a_sweep_reports_what_the_objective_would(seed, penalty, half_life, intercept, share):
    X, y = logistic(600, seed=seed)
    X.data *= np.random.default_rng(seed).lognormal(size=X.nnz)
    model = StreamingGLM("binomial", half_life=half_life, fit_intercept=intercept, **penalty)
    model.set_params(**BY_PASSES)
    state = model.partial_fit(X[:400], y[:400]).state_
    passes = Passes(state, rows_of(state.settings, X[400:], y[400:]))
    batch = Batch.of(state.settings, passes, state.estimate.memory)
    first = batch.measure(batch.start, MOMENTS, is_first=True)
    search = Search(batch, first, has_prior=True, most_passes=0)
    objective, moments = search.objective, first.quadratic.total()

    parts = batch.table, batch.keys, batch.edges, batch.start, moments
    swept = Sweep(*parts, batch.whole(first), batch.penalty).run(batch.prior.strengths, share)
    goal = swept.step.goal
    unshifted = batch.start + objective.between(batch.start, goal)
    expected = objective.step_to(batch.start, search.slopes, unshifted)
    assert_allclose(swept.step[1:], expected[1:], rtol=1e-9)
    assert_allclose(swept.rise, objective.value(goal, 0) - objective.value(batch.start, 0), 1e-7)
    assert_allclose(swept.table.read(batch.keys)[2:], objective.shape.fields[2:], rtol=1e-12)
    assert_allclose(swept.table.values(batch.keys), goal)
