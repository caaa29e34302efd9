import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from decimal import Decimal
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression, Ridge

from streaming_glm import StreamingGLM, StreamingLogisticRegression, storage
from streaming_glm.learning import from_files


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


def test_the_model_remembers_what_means_missing(cli):
    Path("a.csv").write_text("x,y\n1,2\n2,4\n-999,5\n3,6\n")
    Path("b.csv").write_text("x,y\n4,8\n-999.0,7\n")
    cli("fit --input a.csv --label y --model m --na -999")
    assert cli("predict --model m --input b.csv").out.endswith("\n-999.0,7,\n")
    cli("update --model m --input b.csv")
    Path("c.csv").write_text("x;y\n-9;1\n-999,00;1\n0,5;1\n")
    cli("update --model m --input c.csv --na -9 -999")
    pd.DataFrame({"x": [-9, -999], "y": 1}).to_parquet("d.parquet")
    assert "Every new row was skipped" in cli("update --model m --input d.parquet").err
    assert storage.load("m").n_rows == 5
    assert_allclose(storage.load("m").coef, [2])


def test_of_two_overlapping_updates_the_later_stores_nothing(cli, frame, fitted, monkeypatch):
    frame[200:300].to_csv("slow.csv"), frame[300:].to_csv("quick.csv")
    update = from_files.update

    def overtaken(*arguments):
        command = [sys.executable, "-m", "streaming_glm", "update", "--model", "m"]
        subprocess.run([*command, "--input", "quick.csv"], check=True, capture_output=True)
        return update(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(from_files, "update", overtaken)
        result = cli("update --model m --input slow.csv")
    assert result.status == 1 and "Run it again" in result.err
    assert cli("update --model m --input slow.csv").status == 0
    assert storage.load("m").n_rows == 600


@pytest.mark.parametrize("copies", [1, 500])  # within and beyond the text that identifies a file
def test_compressing_or_unpacking_a_learned_file_does_not_make_it_new(cli, frame, copies):
    os.mkdir("in")
    for name in ("in/a.csv", "in/b.csv.gz"):
        pd.concat([frame.assign(b=frame.b + len(name))] * copies).to_csv(name, index=False)
    cli("fit --input in --label y --model m")
    subprocess.run("gzip in/a.csv; gunzip in/b.csv.gz; mv in/a* in/old.csv.gz", shell=True)
    result = cli("update --input in --model m --output n")
    assert result.err.count("the same text was learned") == 2
    os.utime("in/b.csv", (1, 1))
    assert cli("update --input in --model n").status == 0
    assert storage.load("n").n_rows == 1200 * copies
    assert ("may have other rows" in cli("update --input in --model m").err) == (copies > 1)
    assert storage.load("m").n_rows == 1200 * copies


def test_a_file_that_grew_before_it_was_compressed_is_refused(cli, frame, fitted):
    os.remove("in/1.csv")
    frame[:210].to_csv("in/1.csv.gz", index=False)
    assert "a later copy of" in cli("update --input in --model m").err
    frame[:200].to_csv("1.csv.gz", index=False)
    assert "the same text was learned" in cli("update --input 1.csv.gz --model m").err
    assert storage.load("m").n_rows == 200


def test_a_new_file_beside_its_compressed_copy_is_refused(cli, frame, fitted):
    for name in ("in/2.csv", "in/2.csv.gz"):
        frame[200:].to_csv(name, index=False)
    for command in ("update --input in --model m", "fit --input in --label y --model m"):
        assert "look like copies of each other" in cli(command).err
    assert storage.load("m").n_rows == 200


def test_a_renamed_file_is_known_by_its_new_name(cli, frame, fitted):
    os.rename("in/1.csv", "in/old.csv")
    assert "the same bytes" in cli("update --input in --model m").err
    assert "the same bytes" not in cli("update --input in --model m").err
    frame[:210].to_csv("in/old.csv", index=False)
    assert "old.csv has changed" in cli("update --input in --model m").err
    assert storage.load("m").n_rows == 200


def test_partition_folders_tell_files_apart_only_by_their_values(cli, frame, fitted):
    os.renames("in/1.csv", "in/day=1/1.csv")
    cli("update --input in --model m")
    assert storage.load("m").n_rows == 200
    assert cli("fit --input in --label y --features a,b --model n").status == 0
    shutil.copytree("in/day=1", "in/day=2")
    assert "as new rows" in cli("update --input in/day=2 --model n").err
    os.rename("in", "moved")
    assert cli("update --input moved --model n").status == 0
    assert storage.load("n").n_rows == 400


def test_a_file_with_only_a_header_may_be_given_rows_later(cli, frame, fitted):
    for rows in (frame[:0], frame[200:210]):
        rows.to_csv("in/2.csv", index=False)
        assert cli("update --input in --model m").status == 0
    assert storage.load("m").n_rows == 210


def test_joined_files_with_another_order_of_columns_are_refused(cli):
    Path("a.csv").write_text("x,y\n" + "1,2\n2,4\n" * 50 + '"y","x"\n' + "6,3\n" * 50)
    assert "another order" in cli("fit --input a.csv --label y --model m").err


@pytest.mark.parametrize(
    ("code", "column"),
    [
        ("-99.9", pa.array([1, 2, -99.9], pa.float32())),
        ("1e20", pa.array([1, 2, 1e20])),
        ("-999", pa.array([Decimal("1.00"), Decimal(2), Decimal(-999)])),
        ("-999", pa.array(["1", "2", "-999.00"])),
        ("-999", pa.array(["1", "2", "-999"]).dictionary_encode()),
        ("-999", pa.array([[1.0], [2.0], [-999.0]])),
    ],
)
def test_a_missing_code_in_any_type_of_column(cli, code, column):
    pq.write_table(pa.table({"x": column, "y": [2, 4, 9]}), "a.parquet")
    cli(f"fit --input a.parquet --label y --model m --na={code}")
    assert (storage.load("m").n_rows, storage.load("m").n_skipped) == (2, 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "x,label\n1,2\n2,4\n-999.00,9\noops,1\n"),
        ("a.libsvm", "2 1:1\n4 1:2\n9 1:-999\n"),
    ],
)
def test_a_missing_code_beside_a_word_or_in_a_sparse_row(cli, name, text):
    Path(name).write_text(text)
    cli(f"fit --input {name} --model m --na -999")
    assert_allclose(storage.load("m").coef, [2])


def test_a_second_copy_of_a_file_is_pointed_out(cli, fitted):
    shutil.copy("in/1.csv", "in/1 (copy).csv")
    assert "though it is the same as" in cli("update --input in --model m").err


def test_a_file_with_no_good_row_can_be_mended(cli, frame, fitted):
    frame[200:205].assign(a="$4").to_csv("in/2.csv")
    assert cli("update --input in --model m").status == 1
    frame[200:205].to_csv("in/2.csv")
    assert cli("update --input in --model m").status == 0
    assert storage.load("m").n_rows == 205


@pytest.mark.parametrize("classes", [[1, 2, 10], [False, True], ["no", "yes"]], ids=str)
def test_classes_are_the_same_from_text_and_from_parquet(cli, frame, classes):
    frame = frame.assign(y=np.array(classes)[frame.y % len(classes)])
    frame[:200].to_csv("1.csv"), frame[200:400].to_parquet("2.parquet"), frame[400:].to_csv("3.csv")
    for first, second in (("1.csv", "2.parquet"), ("2.parquet", "1.csv")):
        cli(f"fit --input {first} --label y --family multinomial --model m")
        cli(f"update --input {second} 3.csv --model m")
        model = StreamingLogisticRegression.load("m")
        assert model.n_rows_ == 600 and repr(model.classes_.tolist()) == repr(classes)


def test_libsvm_rows_for_a_model_of_arrays_must_show_their_numbering(cli):
    X = np.vstack([np.eye(3), np.zeros(3)])
    StreamingGLM().fit(X, [10, 20, 30, 0]).save("m")
    dump_svmlight_file(X[1:2], [20], "unclear.svm")
    assert "--libsvm-first-index" in cli("predict --model m --input unclear.svm").err
    dump_svmlight_file(X[:2], [10, 20], "zero.svm")
    dump_svmlight_file(X[1:3], [20, 30], "one.svm", zero_based=False)
    for given in ("unclear.svm --libsvm-first-index 0", "zero.svm", "one.svm"):
        scored = pd.read_csv(StringIO(cli(f"predict --model m --input {given}").out))
        assert_allclose(scored.prediction, scored.label)


def test_libsvm_labels_of_minus_one_are_the_binomial_zero(cli, frame):
    X, y = frame[["a", "b"]].to_numpy(), frame.y > 2
    dump_svmlight_file(X, 2 * y - 1, "signed.svm")
    cli("fit --input signed.svm --family binomial --model m")
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(storage.load("m").coef, peer.coef_[0], rtol=1e-6)
    Path("plus.svm").write_text(re.sub("(?m)^1 ", "+1 ", Path("signed.svm").read_text()))
    cli("fit --input signed.svm plus.svm --family multinomial --model m")
    assert StreamingLogisticRegression.load("m").classes_.tolist() == [-1, 1]
    result = cli("predict --model m --input plus.svm --libsvm-first-index 1")
    assert "count from 0" in result.err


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
