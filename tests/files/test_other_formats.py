import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

from streaming_glm import files
from streaming_glm.errors import DataError
from tests.files.conftest import rows_of


@pytest.mark.parametrize("workers", [1, 2, 7, 200])
@pytest.mark.parametrize("group", [9, 1000])
def test_workers_share_one_parquet_file_in_order(tmp_path, workers, group):
    columns = {"y": list(range(100)), "c": ["a", "b"] * 50}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=group)
    assert rows_of(tmp_path, workers=workers) == columns


def test_partition_folders_are_columns_and_a_pandas_index_is_not(tmp_path):
    frame = pd.DataFrame({"y": [1, 2], "year": [2023, 2024], "city": ["a/b", "é"]}, index=[7, 3])
    frame.to_parquet(tmp_path / "t", partition_cols=["year", "city"])
    assert rows_of(tmp_path / "t") == frame.to_dict("list")
    assert rows_of(tmp_path / "t", ["year"], others=False) == {"year": [2023, 2024]}


def test_parquet_names_may_hold_anything(tmp_path):
    columns = {"a.b": ["u"], "a": [1], "c `d`": [2], "é": [3], "y": [4]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert rows_of(tmp_path) == columns
    assert rows_of(tmp_path, ["a.b", "É"], others=False) == {"a.b": ["u"], "É": [3]}


def test_a_truncated_parquet_file_is_named(save):
    with pytest.raises(DataError, match="Cannot read .*a.parquet as parquet"):
        rows_of(save("PAR1 and no more", "a.parquet"))


@pytest.mark.parametrize("workers", [1, 3])
def test_json_lines_may_omit_keys_and_change_types(save, small_chunks, workers):
    content = (
        '\ufeff{"x": 1, "c": "a", "v": [1, 2]}\r\n\n'
        '{"y": 2, "x": 2.5, "c": "b", "v": [3, 4.5]}\n'
        '{"x": "3", "c": "c", "v": "?", "y": 3}\n'
        '{"x": 4, "c": \n'
    )
    assert rows_of(save(content, "a.jsonl"), workers=workers) == {
        "x": [1, 2.5, 3, None],
        "c": ["a", "b", "c", None],
        "v": [[1, 2], [3, 4.5], None, None],
        "y": [None, 2, 3, None],
    }


@pytest.mark.parametrize(
    "content", ['[{"y": 1}, {"y": 2}]', '{\n "y": 1\n}', '[\n{"y": 1},\n{"y": 2}\n]']
)
def test_a_json_document_is_not_json_lines(save, content):
    with pytest.raises(DataError, match="not JSON Lines"):
        rows_of(save(content, "a.json"))


def dense(vectors):
    matrix = np.zeros((len(vectors), vectors[0]["size"]))
    for row, vector in zip(matrix, vectors, strict=True):
        row[vector["indices"]] = vector["values"]
    return matrix


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_reads_what_scikit_learn_writes(tmp_path, small_chunks, zero_based):
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 6)).round(6) * (random.random((40, 6)) < 0.3)
    y = np.arange(40)
    path = tmp_path / "a.libsvm"
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, comment="made", query_id=y)
    found = rows_of(path, ["label"], workers=3)
    np.testing.assert_allclose(dense(found["features"]), X, rtol=1e-14)
    assert found["label"] == y.tolist()


def test_a_broken_libsvm_line_is_a_bad_row(save):
    found = rows_of(save("+1 1:2\n-1 1:x\n0 2:3\n", "a.svm"), ["label"])
    assert found["label"] == [1, None, 0]
    assert [v and v["values"] for v in found["features"]] == [[2], None, [3]]


def test_features_beyond_the_width_stop_learning_but_not_scoring(save):
    options = files.ReadOptions(libsvm_width=2)
    (file,) = files.find([save("1 1:2 5:7\n0 2:3\n", "a.svm")], options)
    wanted = files.schema([file], ["label"])
    with pytest.raises(DataError, match="feature 5.*--libsvm-width"):
        list(files.read(file, wanted))
    ((batch, _),) = files.read_with_originals(file, wanted)
    assert dense(batch["features"].to_pylist()).tolist() == [[2, 0], [0, 3]]
