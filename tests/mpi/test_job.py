import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from streaming_glm import storage
from streaming_glm.cli.main import main
from tests.mpi.conftest import JOB, command, mpiexec


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(2)
    frame = pd.DataFrame(random.normal(size=(3000, 2)).round(5), columns=["a", "b"])
    return frame.assign(y=(random.logistic(size=3000) < frame.a - frame.b) * 1)


def assert_same_model(path, expected):
    state = storage.load(path)
    assert_allclose([state.n_rows, state.intercept, *state.coef], expected, rtol=1e-9)


@pytest.mark.parametrize(("ranks", "name"), [(2, "d.parquet"), (3, "d.csv"), (8, "d.csv")])
def test_ranks_share_one_file(frame, ranks, name):
    frame.to_parquet("d.parquet")
    frame.assign(note='two\nlines, "quoted"').to_csv("d.csv")
    flags = f"--input {name} --features a,b --label y --family binomial --model m"
    job = mpiexec(ranks, JOB, *flags.split())
    assert (job.returncode, job.stderr.count("\n")) == (0, 1), job.stderr
    expected = sm.Logit(frame.y, sm.add_constant(frame[["a", "b"]])).fit(disp=0, tol=1e-13)
    assert_same_model("m", [3000, *expected.params])


def test_an_update_learns_only_new_files_and_records_them_all(frame):
    frame[:1000].to_csv("1.csv")
    assert main(["fit", "--input", "1.csv", "--label", "y", "--model", "m"]) == 0
    frame[1000:1010].to_csv("2.csv")
    frame[1010:].to_csv("3.csv")
    assert mpiexec(3, JOB, *["--update", "--input", "*.csv", "--model", "m"]).returncode == 0
    assert main(["update", "--input", "*.csv", "--model", "m"]) == 0
    expected = sm.OLS(frame.y, sm.add_constant(frame[["a", "b"]])).fit()
    assert_same_model("m", [3000, *expected.params])


@pytest.mark.parametrize(
    ("flags", "status", "cause"), [("", 1, "2.csv has no column 'b'"), ("--alhpa 1", 2, "--alhpa")]
)
def test_a_failure_ends_the_job_with_one_message(frame, flags, status, cause):
    frame.to_csv("1.csv")
    frame[:100].drop(columns="b").to_csv("2.csv")
    job = mpiexec(3, JOB, *f"--input *.csv --label y --model m {flags}".split())
    assert (job.returncode, job.stderr.count("\n")) == (status, 1), job.stderr
    assert cause in job.stderr and not os.path.exists("m")


def test_a_launcher_from_another_mpi_is_caught(frame):
    """Such a launcher sets its own variables, which this MPI ignores."""
    frame.to_csv("d.csv")
    job = subprocess.run(
        [sys.executable, JOB, *["--input", "d.csv", "--label", "y", "--model", "m"]],
        env={**os.environ, "MV2_COMM_WORLD_SIZE": "4"},
        capture_output=True,
        text=True,
    )
    assert job.returncode == 2 and "another MPI" in job.stderr


def test_a_fit_whose_rank_was_killed_resumes_on_other_ranks(frame):
    frame.to_parquet("d.parquet")
    flags = "--input d.parquet --label y --model m --solver gradient --max-passes 1000000"
    flags = [*flags.split(), "--step-size", "0.003"]
    eager = (
        "from streaming_glm.learning import from_files; from_files.SAVE_EVERY_SECONDS = 0; "
        "from streaming_glm.cli import mpi_fit; mpi_fit.main()"
    )
    with subprocess.Popen(command(2, "-c", eager, *flags), stdin=subprocess.DEVNULL) as job:
        while not os.path.exists("m.unfinished") and job.poll() is None:
            time.sleep(0.02)
        psutil.Process(job.pid).children(recursive=True)[-1].kill()
        assert job.wait(30) != 0
    assert "Resuming" in mpiexec(1, JOB, *flags).stderr
    expected = sm.OLS(frame.y, sm.add_constant(frame[["a", "b"]])).fit()
    assert_allclose(storage.load("m").coef, expected.params[1:], rtol=1e-6)
