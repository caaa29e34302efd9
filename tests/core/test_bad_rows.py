import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from streaming_glm import StreamingGLM
from streaming_glm.errors import DataError
from tests.core.helpers import column, everything

pytestmark = pytest.mark.databricks
BAD = [(np.nan, "null or NaN"), (None, "null or NaN"), (np.inf, "infinite"), (1e300, "too large")]


@pytest.mark.parametrize(("bad", "reason"), BAD)
def test_arrays_raise_and_leave_the_model_alone(bad, reason):
    model = StreamingGLM().partial_fit([[0, 1], [0, 2]], [2, 4])
    before = model.state_
    with pytest.raises(DataError, match=f"'x1' is {reason}.* row 1,"):
        model.partial_fit([[0, 1], [0, bad], [0, 3]], [2, 4, 6])
    assert model.state_ is before


@pytest.mark.parametrize(("bad", "reason"), BAD)
@pytest.mark.parametrize("name", ["x", "label", "w", "o"])
def test_skipping_counts_by_column_and_reason(bad, reason, name):
    data = {"x": [1.0, 2, 3, 4], "label": [2.0, 99, 6, 8], "w": [1.0] * 4, "o": [0.0] * 4}
    data[name][1] = bad
    model = StreamingGLM(weight="w", offset="o", on_bad_rows="skip").partial_fit(pa.table(data))
    assert_allclose(everything(model), [0, 2], atol=1e-12)
    assert (model.n_rows_, model.n_skipped_) == (3, 1)
    [(found_name, found_reason)] = model.skipped_
    assert found_name == name and found_reason.startswith(reason)


def test_negative_weights_and_labels_out_of_range(caplog):
    frame = pd.DataFrame({"label": [1, -1, 3, -2], "w": [1, 1, 1, -1]})
    model = StreamingGLM("poisson", weight="w", on_bad_rows="skip").fit(frame)
    assert model.n_skipped_ == 2 and model.intercept_ == pytest.approx(np.log(2))
    assert model.skipped_ == {
        ("w", "negative"): 1,
        ("label", "outside the poisson range (0 or more)"): 2,
    }
    assert "skipped 2 rows" in caplog.text


def test_a_bad_cell_in_a_sparse_matrix():
    matrix = sparse.eye(100, format="csr")
    matrix[7, 7] = np.nan
    with pytest.raises(DataError, match="'x7' is null or NaN"):
        StreamingGLM().fit(matrix, np.ones(100))


def test_a_stray_word_in_a_numeric_column():
    model = StreamingGLM(on_bad_rows="skip").partial_fit(pa.table({"x": [1], "label": [2]}))
    model.partial_fit(pa.table({"x": [" 2", "oops", "3e0"], "label": [4, 0, 6]}))
    assert model.skipped_ == {("x", "not a number"): 1} and model.coef_ == pytest.approx([2])


def test_a_column_that_spoils_a_thousand_rows_in_a_row_stops_learning():
    model = StreamingGLM(features=["x"], on_bad_rows="skip").partial_fit([[1], [2]], [2, 4])
    spoiled = column([np.nan] * 333), np.ones(333)
    for _ in range(3):
        model.partial_fit(*spoiled)
    with pytest.raises(DataError, match="'x' spoils 1,000 rows in a row"):
        model.partial_fit(column([np.nan, 3]), [1, 6])
    assert (model.n_rows_, model.n_skipped_) == (2, 999)
    assert model.partial_fit([[3]], [6]).partial_fit(*spoiled).n_skipped_ == 1332
    model.set_params(on_bad_rows="skip_all").partial_fit(column([np.nan] * 5000), np.ones(5000))
    assert model.n_skipped_ == 6332


def test_a_model_without_rows_is_not_trained():
    model = StreamingGLM(on_bad_rows="skip").partial_fit([[np.nan]], [1])
    assert not hasattr(model, "coef_") and model.n_rows_ == 0
    with pytest.raises(ValueError, match=r"no rows yet \(1 were skipped"):
        model.predict([[1]])
    with pytest.raises(DataError, match="no rows to fit"):
        model.fit([[np.nan]], [1])


def test_a_missing_column_lists_those_there_are():
    frame = pd.DataFrame({"a": [1], "Label": [2], "when": [object()]})
    with pytest.raises(DataError, match="no column 'label'.*'a', 'Label', 'when'"):
        StreamingGLM(features=["a"]).partial_fit(frame)


def test_scoring_keeps_every_row():
    model = StreamingGLM().fit([[1], [2]], [2, 4])
    assert_allclose(model.predict([[np.nan], [3], [np.inf]]), [np.nan, 6, np.nan])
