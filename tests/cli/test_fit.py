import json
import os
import subprocess
import sys
import tracemalloc
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import Ridge

from streaming_glm import Categorical, Hashed, storage
from streaming_glm.cli import options
from streaming_glm.cli.main import Parser

WRITERS = {
    "d.parquet": lambda frame, path: frame.to_parquet(path),
    "parts": lambda frame, path: frame.to_parquet(path, partition_cols=["c"]),
    "d.csv": lambda frame, path: frame.to_csv(path),
    "d.csv.gz": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "d.tsv": lambda frame, path: frame.rename(columns={"y": " Y"}).to_csv(path, sep="\t"),
    "d.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def estimates(path="m"):
    state = storage.load(path)
    return [state.intercept, *state.coef]


@pytest.mark.parametrize("name", [*WRITERS, "-"])
def test_every_format_gives_the_fit_of_statsmodels(cli, frame, name):
    if name != "-":
        WRITERS[name](frame, name)
    line = f"fit --input {name} --label y --family poisson --model m"
    result = cli(line, stdin=frame.to_csv(index=False))
    assert (result.status, result.out) == (0, "")
    assert "Learned 600 rows" in result.err
    expected = smf.glm("y ~ a + b + c", frame, family=sm.families.Poisson()).fit(tol=1e-13).params
    assert_allclose(estimates(), expected[["Intercept", "a", "b", "c[T.v]", "c[T.w]"]], rtol=1e-8)


def test_sparks_libsvm_sample_gives_the_ridge_fit_of_scikit_learn(cli, shared_data):
    path = str(shared_data / "mllib" / "sample_linear_regression_data.txt")
    assert cli("fit --format libsvm --alpha 0.1 --model m --input", path).status == 0
    X, y = load_svmlight_file(path)
    expected = Ridge(alpha=0.1 * len(y)).fit(X.toarray(), y)
    assert_allclose(estimates(), [expected.intercept_, *expected.coef_], rtol=1e-9)


@pytest.mark.parametrize("room", [1000, 8000, 15_000])
def test_rows_too_many_to_keep_are_read_again_for_each_pass(cli, frame, monkeypatch, room):
    for part in range(3):
        frame[part::3].to_parquet(f"{part}.parquet")
    cli("fit --input *.parquet --label y --family poisson --model kept")
    monkeypatch.setattr("streaming_glm.engines.files.KEPT_BYTES", room)
    cli("fit --input *.parquet --label y --family poisson --model m")
    assert_allclose(estimates(), estimates("kept"), rtol=1e-12)


@pytest.mark.parametrize("bad", ["NaN,4", ",4", "inf,4", "oops,4", "2,4,5"])
def test_a_bad_row_is_skipped_and_reported(cli, bad):
    rows = f"x,y\n1,2\n{bad}\n3,6\n4,8\n"
    result = cli("fit --label y --model m --quiet", stdin=rows)
    assert "skipped 1 row" in result.err
    assert_allclose(estimates(), [0, 2], atol=1e-12)
    assert cli("fit --label y --model m2 --on-bad-rows raise", stdin=rows).status == 1


def test_odd_column_names_and_declared_categories(cli):
    rows = 'a.b,"zip, `é`",id,the y\n' + "".join(f"{n * n},0{n % 2},{n},{n}\n" for n in range(9))
    result = cli("fit --model m --label", "the y", "--categorical", '"zip, `é`"', stdin=rows)
    assert storage.load("m").term_names == ["a.b", "id", "zip, `é`[01]"]
    assert "'id' was used as a number" in result.err


def test_summary_prints_text_or_json(cli):
    cli("fit --label y --model m", stdin="x,y\n1,2\n2,4\n3,5\n4,4\n5,5\n")
    assert "0.938083" in cli("summary m").out
    assert "0.28284" in str(json.loads(cli("summary --model m --json").out))


def test_flags_become_settings():
    parser = Parser()
    options.add_model_options(parser)
    line = (
        "--label y --categorical z --hashed u:8 --family tweedie --power 1.2 --link 0.5 "
        "--half-life 36h --time t --tikhonov 1,-1;0,1 --no-intercept --solver gradient --l1 huber"
    )
    settings = options.settings_from(parser.parse_args(line.split()), ["x", "z", "u", "t", "y"])
    assert settings.features == ("x", Categorical("z"), Hashed("u", bits=8))
    assert (settings.family.power, settings.family.link.power) == (1.2, 0.5)
    assert (settings.half_life, settings.solver.l1) == (timedelta(hours=36), "huber")
    assert np.array_equal(settings.tikhonov, [[1, -1], [0, 1]]) and not settings.fit_intercept


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("", 2, "required: COMMAND"),
        ("fit --input d.csv --label y", 2, "--model"),
        ("fit --input d.csv --label y --model m --alpha lots", 2, "--alpha"),
        ("fit --input d.csv --label y --model m --family poison", 2, "poisson"),
        ("fit --input d.csv --label y --model m --step-size 1", 2, "--solver gradient"),
        ("fit --input d.csv --label y --model m --solver gradient", 1, "diverged"),
        ("fit --input d.csv --label y --model d.csv", 2, "would replace the data"),
        ("fit --input d.csv --label y --model d.csv/m", 1, "Cannot write"),
        ("fit --input d.csv --model m", 1, "no column 'label'. Its columns are 'a', 'b'"),
        ("fit --input absent.csv --model m", 1, "absent.csv does not exist"),
        ("fit --model m", 1, "no rows in standard input"),
        ("update --input d.csv --model absent", 1, "Cannot read absent"),
        ("summary d.csv", 1, "d.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(cli, frame, line, status, cause):
    frame.to_csv("d.csv", index=False)
    result = cli(line)
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert cause in result.err
    assert os.listdir() == ["d.csv"]
    pd.testing.assert_frame_equal(pd.read_csv("d.csv"), frame)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "streaming_glm", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--l1-ratio" in result.stdout
    assert "numpy" not in result.stderr and "pyarrow" not in result.stderr


def test_an_interrupted_fit_resumes_only_on_the_same_files(cli, frame, monkeypatch):
    frame.to_csv("d.csv")
    line = "fit --input d.csv --label y --family poisson --model m"
    cli(line.replace("--model m", "--model unbroken"))
    save = storage.save

    def interrupted_fit():
        def save_and_stop(state, location):
            save(state, location)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr("streaming_glm.learning.from_files.SAVE_EVERY_SECONDS", 0)
            patch.setattr(storage, "save", save_and_stop)
            assert cli(line).status == 130

    interrupted_fit()
    assert not Path("m").exists()
    assert "Resuming" in cli(line).err
    assert_allclose(estimates(), estimates("unbroken"), rtol=1e-9)
    assert storage.load("m").n_rows == 600 and not Path("m.unfinished").exists()

    interrupted_fit()
    frame[:300].to_csv("d.csv")
    assert "Starting afresh" in cli(line).err


def test_threads_share_one_parquet_file(cli, monkeypatch):
    monkeypatch.setattr("streaming_glm.engines.threads.worth_using", lambda rows, columns: 3)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 21))).add_prefix("x")
    frame.to_parquet("d.parquet", row_group_size=200)
    assert cli("fit --input d.parquet --label x0 --model m").status == 0
    expected = sm.OLS(frame.x0, sm.add_constant(frame.drop(columns="x0"))).fit()
    assert_allclose(estimates(), expected.params, rtol=1e-9)


def test_threads_count_bad_rows_in_the_files_order(cli, monkeypatch):
    monkeypatch.setattr("streaming_glm.engines.threads.worth_using", lambda rows, columns: 3)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), columns=["x", "y"])
    frame.loc[1250:2249, "x"] = np.nan
    frame.to_parquet("d.parquet", row_group_size=100)
    assert "spoils 1,000 rows in a row" in cli("fit --input d.parquet --label y --model m").err
    assert "row 1250," in cli("fit --input d.parquet --label y --model m --on-bad-rows raise").err


def test_threads_stop_at_a_file_that_cannot_be_read(cli, frame, monkeypatch):
    monkeypatch.setattr("streaming_glm.engines.threads.worth_using", lambda rows, columns: 3)
    for name in "ac":
        frame.to_parquet(f"{name}.parquet", row_group_size=50)
    Path("b.parquet").write_bytes(Path("a.parquet").read_bytes()[:-9])
    result = cli("fit --input . --label y --model m")
    assert result.status == 1 and "b.parquet" in result.err and not Path("m").exists()


def test_the_names_of_levels_count_towards_the_room_for_keeping(cli, monkeypatch):
    names = pd.Categorical.from_codes(np.arange(3000) % 2, [f"level {n}" for n in range(20_000)])
    frame = pd.DataFrame({"kind": names, "y": np.arange(3000) % 3})
    frame.to_parquet("d.parquet", row_group_size=100)
    monkeypatch.setattr("streaming_glm.engines.files.KEPT_BYTES", 4 << 20)
    cli(line := "fit --input d.parquet --label y --family poisson --model m")
    tracemalloc.start()
    assert cli(line).status == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20  # keeping all 30 lists of names would take 40 MB


@pytest.mark.parametrize("flags", ["--label y", "--label c --family multinomial"])
def test_files_joined_end_to_end_give_the_same_model(cli, frame, flags):
    parts = [frame[at : at + 20].to_csv(index=False) for at in range(0, 600, 20)]
    assert cli(f"fit {flags} --model joined", stdin="\ufeff".join(parts)).status == 0
    cli(f"fit {flags} --model whole", stdin=frame.to_csv(index=False))
    joined, whole = storage.load("joined"), storage.load("whole")
    assert (joined.n_rows, joined.n_skipped) == (600, 0)
    assert_allclose(joined.coef, whole.coef, atol=1e-10)


def test_stray_quotes_in_tsv_hide_no_rows(cli):
    line, rows = "fit --label y --features x --model m", 'x\ty\tnote\n1\t1\t"a\n{}b"\n4\t4\tc\n'
    assert "several rows" in cli(line, stdin=rows.format("2\t2\tok\n\n3\t9\t")).err
    for note in ("second line\tof the note ", "\t\tat one\n\t\tat "):
        assert "Learned 2 rows" in cli(line, stdin=rows.format(note)).err


def test_words_as_labels_point_to_the_classifier(cli, frame):
    frame.assign(c=frame.c.mask(frame.c == "w")).to_parquet("in.parquet")
    assert "--family multinomial" in cli("fit --input in.parquet --label c --model m").err
