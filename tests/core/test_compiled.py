"""The compiled loops and NumPy give the same products."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.preprocessing import PolynomialFeatures

from streaming_glm import StreamingGLM
from streaming_glm.design.basis import Basis, Predictor
from streaming_glm.design.block import Block, Coded
from streaming_glm.design.columns import Columns
from streaming_glm.design.compiled_matrix import CompiledMatrix
from streaming_glm.design.matrix import DesignMatrix
from streaming_glm.design.stacked import Stacked
from streaming_glm.design.terms import Terms
from streaming_glm.reduction.task import COMPILED_CELLS

pytestmark = pytest.mark.databricks


@given(
    st.integers(1, 700) | st.integers(1000, 1600),
    st.integers(0, 9),
    st.integers(1, 2),
    st.integers(0, 3),
    st.sampled_from(["C", "F", "apart"]),
)
def test_products_against_the_whole_matrix(rows, width, degree, categories, layout):
    random = np.random.default_rng(rows)
    coded = tuple(Coded(random.integers(0, 3, rows), list("cab")) for _ in range(categories))
    X = np.array(random.normal(1e9, 1, (rows, width)), order="C" if layout == "C" else "F")
    block = Block(Columns(()), Stacked(list(X.T)) if layout == "apart" and width else X, coded)
    basis = Basis(Terms.of(block, degree), random.normal(1e9, 1, width))
    predictor = Predictor(basis, random.normal(size=basis.terms.size))
    weight, slope = random.random(rows), random.normal(size=rows)

    powers = PolynomialFeatures(degree).fit_transform(X - basis.origin) if width else np.ones(rows)
    levels = [pd.get_dummies(np.take(names, codes)).to_numpy() for codes, names in coded]
    Z = np.column_stack([powers, *levels])
    expected = [Z @ predictor.values, Z.T * weight @ Z, slope @ Z, weight @ np.abs(Z)]
    for design in (CompiledMatrix(block, basis), DesignMatrix(block, basis)):
        found = [design.linear_predictor(predictor), *design.moments(weight, slope, basis.origin)]
        for pair in zip(found, expected, strict=True):
            assert_allclose(*pair, rtol=1e-12, atol=1e-10)


def test_a_large_table_of_mixed_types_with_bad_rows_against_least_squares():
    random, rows = np.random.default_rng(0), COMPILED_CELLS // 10
    frame = pd.DataFrame(
        {
            "whole": random.integers(0, 9, rows, dtype=np.int16),
            "single": random.normal(size=rows).astype(np.float32),
            "double": random.normal(size=rows),
            "kind": random.choice(["a", "b", "c", None], rows, p=[0.4, 0.3, 0.299, 0.001]),
        }
    )
    frame["label"] = frame.whole - frame.single + (frame.kind == "b") + random.normal(size=rows)
    frame.loc[150_000, "double"] = np.inf
    model = StreamingGLM(on_bad_rows="skip").fit(pa.table(frame).slice(3))
    good = frame[3:].replace(np.inf, np.nan).dropna()
    Z = pd.get_dummies(good.drop(columns="label"), drop_first=True).assign(one=1).to_numpy(float)
    assert model.n_rows_ == len(good)
    assert_allclose([*model.coef_, model.intercept_], np.linalg.lstsq(Z, good.label, None)[0], 1e-9)
    assert np.isnan(model.predict(frame)).sum() == frame.kind.isna().sum() + 1


def test_a_large_batch_far_from_zero_against_a_closed_form():
    steps = np.arange(COMPILED_CELLS // 4, dtype=float) % 50
    X = np.column_stack([1.7e9 + steps, np.full(len(steps), 0.1)])
    model = StreamingGLM().fit(X, 7 + 0.5 * steps)
    assert_allclose([*model.coef_, *model.predict(X[:1])], [0.5, 0, 7], rtol=1e-12)
