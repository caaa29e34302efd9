import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from streaming_glm import StreamingGLM

READERS = {
    "o.csv": pd.read_csv,
    "o.tsv.gz": lambda path: pd.read_csv(path, sep="\t"),
    "o.parquet": pd.read_parquet,
    "o.jsonl": lambda path: pd.read_json(path, lines=True, precise_float=True),
}


@pytest.fixture
def doubling(cli):
    assert cli("fit --label y --model m", stdin="x,y\n1,2\n2,4\n3,6\n").status == 0


@pytest.mark.parametrize("output", READERS)
@pytest.mark.parametrize("source", ["i.csv", "i.parquet", "i.jsonl"])
def test_every_row_is_kept_in_order(cli, frame, source, output, monkeypatch):
    monkeypatch.setattr("streaming_glm.files.text.CHUNK_BYTES", 5000)
    StreamingGLM(label="y").fit(frame).save("m")
    new = frame.drop(columns="y").assign(key=[f"k,{n}" for n in range(600)])
    new.loc[[0, 300], "a"] = np.nan
    new.to_csv("i.csv", index=False)
    new.to_parquet("i.parquet", row_group_size=70)
    new.to_json("i.jsonl", orient="records", lines=True)
    result = cli(f"predict --model m --input {source} --output {output}")
    assert result.status == 0 and "2 of 600 rows" in result.err
    scored = READERS[output](output)
    assert list(scored) == [*new, "prediction"] and list(scored.key) == list(new.key)
    assert_allclose(scored.prediction, smf.ols("y ~ a + b + c", frame).fit().predict(new))


def test_bad_rows_keep_their_place_and_their_text(cli, doubling):
    rows = "id,x\n007,1\n,\n8,oops\n9\n=1+1,4\n-AbC,-5\n"
    lines = [line.rsplit(",", 1) for line in cli("predict --model m", stdin=rows).out.splitlines()]
    assert [text for text, _ in lines] == [
        "id,x",
        "007,1",
        ",",
        "8,oops",
        "9,",
        "'=1+1,4",
        "-AbC,-5",
    ]
    assert_allclose([float(p or "nan") for _, p in lines[1:]], [2, *[np.nan] * 3, 8, -10])


def test_a_later_file_is_lined_up_with_the_first(cli, doubling):
    Path("1.csv").write_text("id,x\na,1\n")
    Path("2.csv").write_text("X;id\n2;b\n")
    lines = cli("predict --model m --input 1.csv 2.csv").out.splitlines()
    assert [line[:4] for line in lines] == ["id,x", "a,1,", "b,2,"]


def test_a_failure_halfway_leaves_the_old_output(cli, doubling):
    Path("1.csv").write_text("x\n1\n")
    Path("2.csv").write_text("z\n1\n")
    Path("o.csv").write_text("old")
    assert cli("predict --model m --input 1.csv 2.csv --output o.csv").status == 1
    assert Path("o.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["1.csv", "2.csv", "m", "o.csv"]


def test_a_model_from_arrays_takes_its_columns_by_position(cli):
    StreamingGLM().fit([[1, 0], [0, 1], [0, 0]], [1, 10, 0]).save("m")
    out = cli("predict --model m --features b,a", stdin="a,b,y\n2,3,0\n").out
    assert float(out.rsplit(",", 1)[1]) == pytest.approx(23)
    out = cli("predict --model m --format libsvm --libsvm-first-index 1", stdin="0 1:3\n").out
    assert float(out.rsplit(",", 1)[1]) == pytest.approx(3)


@pytest.mark.parametrize("flags", ["--family multinomial", "--classes u,v,w", "--classes u,w"])
def test_a_classifier_gives_the_class_and_the_probabilities(cli, frame, flags):
    known = frame[frame.c != "v"] if flags.endswith("u,w") else frame
    frame.to_csv("d.csv", index=False)
    assert cli(f"fit --input d.csv --label c --features b,y --model m {flags}").status == 0
    assert cli(f"update --input d.csv --model m {flags}").status == 0
    assert cli("predict --input d.csv --model m --output o.csv").status == 0
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(known[["b", "y"]], known.c)
    scored = pd.read_csv("o.csv")
    assert list(scored.prediction) == list(peer.predict(frame[["b", "y"]]))
    probabilities = scored[[f"probability[{label}]" for label in peer.classes_]]
    assert_allclose(probabilities, peer.predict_proba(frame[["b", "y"]]), atol=1e-6)


def test_unseen_levels_are_counted(cli, frame):
    StreamingGLM(label="y").fit(frame).save("m")
    result = cli("predict --model m", stdin="a,b,c\n1,1,u\n1,1,x\n1,1,\n")
    assert "1 of 3 rows have a level of 'c'" in result.err


def test_a_format_that_cannot_be_written_is_refused(cli, frame):
    StreamingGLM(label="y").fit(frame).save("m")
    result = cli("predict --model m --output scored.xlsx", stdin=frame.to_csv())
    assert result.status == 2 and not Path("scored.xlsx").exists()
