import os
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from streaming_glm import StreamingGLM, storage


@pytest.fixture
def fitted(cli, frame):
    os.mkdir("in")
    frame[:200].to_csv("in/1.csv", index=False)
    assert cli("fit --input in --label y --alpha 1 --model m").status == 0


def test_nightly_runs_count_each_row_once(cli, frame, fitted):
    frame[200:400][["y", "c", "b", "a"]].rename(columns=str.upper).to_csv("in/2.csv", sep=";")
    assert "Skipped 1 file" in cli("update --input in --model m").err
    frame[400:].to_parquet("3.parquet")
    for _ in range(2):
        assert cli("update --input in 3.parquet --model m --alpha 0.1").status == 0
    expected = Ridge(alpha=60).fit(pd.get_dummies(frame[["a", "b", "c"]]), frame.y)
    assert storage.load("m").n_rows == 600
    assert_allclose(storage.load("m").coef, expected.coef_, rtol=1e-8)


def test_the_same_piped_rows_are_learned_once(cli, frame, fitted):
    for rows in (frame[200:300], frame[200:300], frame[:200], frame[300:400]):
        assert cli("update --model m", stdin=rows.to_csv(index=False)).status == 0
    assert storage.load("m").n_rows == 400


@pytest.mark.parametrize(
    ("name", "columns", "flags", "cause"),
    [
        ("in/1.csv", "abcy", "", "1.csv has changed"),
        ("in/2.csv", "acy", "", "2.csv has no column 'b'"),
        ("in/2.csv", "abcy", "--family poisson", "cannot go on"),
    ],
)
def test_a_refused_update_leaves_the_model(cli, frame, fitted, name, columns, flags, cause):
    before = Path("m").read_bytes()
    frame[list(columns)].to_csv(name, index=False)
    result = cli(f"update --input in --model m {flags}")
    assert result.status and cause in result.err
    assert Path("m").read_bytes() == before


def test_files_that_a_stream_has_passed_are_refused(cli, frame, fitted):
    frame.to_csv("in/2.csv", index=False)
    provenance = {"stream": {"folders": {os.path.realpath("in"): time.time() + 1}}}
    storage.save(replace(storage.load("m"), provenance=provenance), "m")
    assert "Spark stream has learned" in cli("update --input in --model m").err


def test_a_half_life_in_rows_does_not_depend_on_when_updates_ran(cli, frame):
    model = StreamingGLM(label="y", half_life=100)
    for part in range(3):
        frame[part::3].to_parquet(f"{part}.parquet")
        model.partial_fit(frame[part::3])
    cli("fit --input 0.parquet --label y --half-life 100 --model m")
    cli("update --input *.parquet --model m")
    assert_allclose(storage.load("m").coef, model.coef_, rtol=1e-10)


def test_libsvm_files_keep_the_first_ones_numbering(cli):
    cli("fit --format libsvm --no-intercept --model m", stdin="2 0:1\n3 1:1\n")
    cli("update --format libsvm --model m", stdin="5 1:1\n")
    assert_allclose(storage.load("m").coef, [2, 4])
