"""The jobs, in this process where that shows enough, and as processes where it does not."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.linear_model import Ridge

from streaming_glm import StreamingGLM
from streaming_glm.cli import main, stream
from streaming_glm.engines.spark import file_rows
from tests.core.real_data import flights_path
from tests.spark.crashes import end, launch, read_until
from tests.spark.support import ROOT, land, line_of, points, table


@pytest.fixture
def job(spark, tmp_path, capsys):
    """Runs the job on tmp_path/in, and gives its model, or its error if it is expected to fail."""

    def run(*flags, fails=False, source=("--input", tmp_path / "in"), now=True):
        argv = [*source, "--checkpoint", tmp_path / "ck", *["--available-now"] * now, *flags]
        status = main.run(stream, list(map(str, argv)))
        run.output = capsys.readouterr()
        assert bool(status) == fails, run.output
        return run.output.err.splitlines()[-1] if fails else StreamingGLM.load(tmp_path / "ck")

    return run


def test_the_demo_equals_scikit_learns_ridge(tmp_path):
    demo = launch("spark-submit", "jobs/stream_ridge.py", "--checkpoint", tmp_path)
    output = demo.communicate(timeout=300)[0]
    assert demo.returncode == 0, output
    features = ["dep_delay", "distance", "air_time", "hour"]
    path = flights_path()
    rows = pd.read_csv(path)[[*features, "arr_delay"]].dropna()
    peer = Ridge(alpha=1e-3 * len(rows)).fit(rows[features], rows.arr_delay)
    expected = approx([peer.intercept_, *peer.coef_], rel=1e-8)
    lines = output.splitlines()
    assert line_of(StreamingGLM.load(tmp_path)) == expected
    assert [float(line.split()[1]) for line in lines[-5:]] == expected
    assert sum(line.startswith("batch") for line in lines) == 52
    assert "alpha = 0.001" in output and "Learned 327,346 rows; skipped 9,430" in output
    assert " INFO " not in output and len(lines) < 52 + 21


@pytest.mark.parametrize(
    "stop",
    [lambda job: job.terminate(), lambda job: os.killpg(job.pid, signal.SIGINT)],
    ids=["SIGTERM", "Ctrl-C"],
)
def test_a_signal_stops_the_job_cleanly_and_a_rival_is_refused(tmp_path, stop):
    (tmp_path / "in").mkdir()
    land(tmp_path / "in", "0.csv", "x,label\n0,1\n1,3\n")
    flags = ["jobs/stream_glm.py", "--input", tmp_path / "in", "--checkpoint", tmp_path / "ck"]
    running = launch("spark-submit", *flags)
    try:
        rival = None
        read_until(running, "Predicting")
        rival = launch(sys.executable, *flags)
        read_until(running, "batch")
        assert "Another job is using the checkpoint" in rival.communicate(timeout=60)[0]
        stop(running)
        output = running.communicate(timeout=60)[0]
    finally:
        for process in filter(None, [running, rival]):
            end(process)
    assert running.returncode == 0, output
    assert output.split()[-4:] == ["intercept", "1", "x", "2"]


def test_missing_java_gets_one_line(tmp_path):
    done = subprocess.run(
        [sys.executable, "jobs/stream_ridge.py"],
        cwd=ROOT,
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "Java 17" in done.stderr


@pytest.mark.databricks
def test_files_as_people_save_them_give_the_clean_model(job, tmp_path):
    for name, text in {
        "a [1].csv": "größe m.2,kind,label\n1,p,3\n2,q,6\n",
        "b.csv": '\ufeffSales\r\n\r\n Label ;KIND;Größe M.2\r\n8,5;q;"3,25"\r\n\r\n9;p;4\r\n',
        "deeper/c.tsv": "kind\tgröße m.2\tlabel\np\tNA\t1\nq\t5\t12\n",
        "d.csv.tmp": "größe m.2,kind,label\n1,p,99\n",
        "README.md": "notes",
    }.items():
        land(tmp_path / "in", name, text)
    model = job("--max-files-per-batch", 1)
    assert (model.n_rows_, model.n_skipped_) == (5, 1)
    assert (model.term_names_, line_of(model)) == (["größe m.2", "kind[q]"], approx([1, 2, 1]))


def test_large_batches_are_read_by_tasks_with_their_partition_columns(job, tmp_path, monkeypatch):
    monkeypatch.setattr(file_rows, "SHARE_BYTES", 1000)
    parts = [table(500, seed, "poisson") for seed in range(3)]
    for day, part in enumerate(parts):
        land(tmp_path / "in", f"day={day}/part.parquet", part)
    pooled = pd.concat(part.assign(day=day) for day, part in enumerate(parts))
    model = job("--family", "poisson")
    assert line_of(model) == approx(line_of(StreamingGLM("poisson").partial_fit(pooled)), rel=1e-7)


def test_a_file_that_lacks_a_column_stops_the_job_until_it_is_mended(job, tmp_path):
    land(tmp_path / "in", "0.jsonl", '{"x": 1, "label": 2}\n{"x": 2, "label": 4}\n')
    land(tmp_path / "in", "1.jsonl", '{"z": 3, "label": 6}\n')
    assert "1.jsonl has no column 'x'" in job("--max-files-per-batch", 1, fails=True)
    land(tmp_path / "in", "1.jsonl", '{"x": 3, "label": 6}\n')
    assert job().n_rows_ == 3
    assert "learned with family" in job("--family", "poisson", fails=True)


def test_a_replay_and_an_old_file_each_count_once(job, tmp_path):
    land(tmp_path / "in", "0.parquet", points((0, 0), (1, 1), (2, 2)))
    job("--alpha", 0.5)
    (tmp_path / "ck/spark/commits/0").unlink()
    os.utime(land(tmp_path / "in", "1.parquet", points((0, 0), (1, 3), (2, 6))), (1e9, 1e9))
    model = job()
    assert (model.n_rows_, model.alpha) == (6, 0.5)


def test_a_batch_that_was_listed_but_not_planned_stays_a_batch_of_its_own(job, tmp_path):
    for at in range(2):
        land(tmp_path / "in", f"{at}.parquet", table(50, at))
    job("--max-files-per-batch", 1)
    for path in ("spark/offsets/1", "spark/commits/1", "model/000000000002.glm"):
        (tmp_path / "ck" / path).unlink()
    land(tmp_path / "in", "2.parquet", table(50, 2))
    assert [record["rows"] for record in job().history_] == [50, 50, 50]
    assert not (tmp_path / "ck/spark/offsets/2").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who is writing a file")
def test_a_file_is_learned_only_when_its_writer_is_done(job, tmp_path):
    land(tmp_path / "in", "0.csv", "x,label\n0,0\n")

    def write_slowly(file):
        with file:
            time.sleep(4)
            file.write("x,label\n1,2\n2,4\n")

    threading.Thread(target=write_slowly, args=[open(tmp_path / "in/1.csv", "w")]).start()  # noqa: SIM115
    assert job().n_rows_ == 3


def test_rows_added_to_a_file_later_stop_the_job(job, tmp_path):
    learned = land(tmp_path / "in", "0.csv", "x,label\n0,0\n1,2\n")
    empty = land(tmp_path / "in", "1.csv", "")
    job()
    empty.write_text("x,label\n2,4\n")
    assert "1.csv was empty" in job(fails=True)
    empty.rename(tmp_path / "in/2.csv")

    def append_once_running():
        while StreamingGLM.load(tmp_path / "ck").n_rows_ < 3:
            time.sleep(0.1)
        with open(tmp_path / "in/2.csv", "a") as file:
            file.write("3,6\n")

    threading.Thread(target=append_once_running, daemon=True).start()
    assert "2.csv has changed since" in job(fails=True, now=False)
    assert learned.exists()


def test_new_rows_under_the_name_of_a_skipped_copy_stop_the_job(job, tmp_path):
    learned = land(tmp_path / "in", "0.csv", "x,label\n0,0\n1,2\n")
    job()
    copy = learned.rename(tmp_path / "in/1.csv")
    assert job().n_rows_ == 2
    copy.write_text("x,label\n2,4\n")
    assert "1.csv has changed since" in job(fails=True)


def test_a_file_with_only_a_header_does_not_stop_a_restart(job, tmp_path):
    bare = land(tmp_path / "in", "0.csv", "x,label\n")
    job()
    land(tmp_path / "in", "1.csv", "x,label\n0,0\n1,2\n")
    assert job().n_rows_ == 2
    bare.write_text("x,label\n2,4\n")
    assert "0.csv was empty" in job(fails=True)


def test_new_rows_under_the_name_of_a_removed_file_stop_the_job(job, tmp_path):
    land(tmp_path / "in", "0.csv", "x,label\n0,0\n1,2\n")
    job()
    bad = land(tmp_path / "in", "1.csv", "z,label\n2,4\n")
    job(fails=True)
    bad.unlink()
    assert job().n_rows_ == 2
    land(tmp_path / "in", "1.csv", "x,label\n2,4\n")
    assert "Spark lists a name only once" in job(fails=True)
    bad.rename(tmp_path / "in/2.csv")
    assert job().n_rows_ == 3


def test_a_model_moves_between_the_command_line_and_spark(job, tmp_path):
    flags = ["--input", str(tmp_path / "in"), "--model", str(tmp_path / "m.glm")]
    land(tmp_path / "in", "0.parquet", points((0, 0), (1, 1), (2, 2)))
    assert main.main(["fit", *flags]) == 0
    land(tmp_path / "in", "1.parquet", points((0, 0), (1, 3), (2, 6)))
    for _ in range(2):
        assert job("--model", tmp_path / "m.glm").n_rows_ == 6
    land(tmp_path / "in", "2.parquet", points((0, 0), (1, 5), (2, 10)))
    assert main.main(["update", *flags]) == 0
    model = StreamingGLM.load(tmp_path / "m.glm")
    assert (model.n_rows_, model.coef_) == (9, approx([3]))


def test_json_values_of_kafka_shaped_rows(job, tmp_path):
    def messages(*values):
        encoded = [v if v is None else (v if isinstance(v, str) else json.dumps(v)) for v in values]
        return {"key": [b"k"] * len(values), "value": pa.array(encoded, pa.binary())}

    first = [{"a.b": x, "kind": "pq"[x % 2], "label": 1 + 2 * x + x % 2} for x in range(4)]
    land(tmp_path / "in", "0.parquet", messages(*first, "not JSON", None))
    land(tmp_path / "in", "1.parquet", messages({"label": "12", "a.b": 5.5, "kind": "p", "z": 0}))
    model = job("--max-files-per-batch", 1)
    assert (model.n_rows_, model.n_skipped_, line_of(model)) == (5, 2, approx([1, 2, 1]))


def test_any_spark_source_and_no_option_value_is_shown(job, tmp_path):
    rate = ["--format", "rate-micro-batch", "--label", "value", "--features", "timestamp"]
    error = job("--option", "rowsPerBatch=hunter2", fails=True, source=rate)
    assert error.startswith("error: Spark:") and "hunter2" not in str(job.output)
    assert "hunter2" not in job("--option", "hunter2", fails=True, source=rate)


def test_sparks_own_reader_takes_options(job, tmp_path):
    land(tmp_path / "in", "0.csv", "# note\nx|label\n1|2\n2|4\n")
    model = job("--format", "csv", "--option", "sep=|", "comment=#")
    assert line_of(model) == approx([0, 2], abs=1e-12)
