"""The compiled loops give what NumPy gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from streaming_glm import StreamingGLM
from streaming_glm.design.basis import Basis, Predictor
from streaming_glm.design.block import Block, Coded
from streaming_glm.design.columns import Columns
from streaming_glm.design.compiled_matrix import CompiledMatrix
from streaming_glm.design.matrix import DesignMatrix
from streaming_glm.design.terms import Terms
from streaming_glm.reduction.task import COMPILED_CELLS

pytestmark = pytest.mark.databricks


@given(
    st.integers(1, 700),
    st.integers(0, 9),
    st.integers(1, 2),
    st.integers(0, 3),
    st.sampled_from("CF"),
)
def test_products(rows, width, degree, categories, order):
    random = np.random.default_rng(rows)
    coded = tuple(Coded(random.integers(0, 3, rows), list("cab")) for _ in range(categories))
    block = Block(Columns(()), np.array(random.normal(1e9, 1, (rows, width)), order=order), coded)
    basis = Basis(Terms.of(block, degree), random.normal(1e9, 1, width))
    predictor = Predictor(basis, random.normal(size=basis.terms.size))
    weight, slope = random.random(rows), random.normal(size=rows)
    found, expected = (
        [design.linear_predictor(predictor), *design.moments(weight, slope, basis.origin)]
        for design in (CompiledMatrix(block, basis), DesignMatrix(block, basis))
    )
    for pair in zip(found, expected, strict=True):
        assert_allclose(*pair, rtol=1e-12, atol=1e-11)


def test_a_large_batch_far_from_zero_against_a_closed_form():
    steps = np.arange(COMPILED_CELLS // 4, dtype=float) % 50
    X = np.column_stack([1.7e9 + steps, np.full(len(steps), 0.1)])
    model = StreamingGLM().fit(X, 7 + 0.5 * steps)
    assert_allclose([*model.coef_, *model.predict(X[:1])], [0.5, 0, 7], rtol=1e-12)
