"""Each notebook runs in a real kernel, with one more cell that checks what it claims."""

import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.spark.support import SETTINGS, child_environment

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"

# As on Databricks, the session is there before the first cell.
START = f"""
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[2]").config(map={SETTINGS!r})
"""
SERVER = f"""{START}
import sys
builder.config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
builder.config("spark.connect.grpc.binding.address", "127.0.0.1")
builder.config("spark.connect.grpc.binding.port", sys.argv[1]).getOrCreate()
print("ready", flush=True)
sys.stdin.read()
"""

QUICK_START = """
assert ".connect." in type(spark).__module__
assert (model.n_rows_, model.n_skipped_, len(model.history_)) == (327_346, 9_430, 12)
assert (comparison.stream - comparison.batch).abs().max() < 1e-8
assert (scored.prediction - model.predict(scored)).abs().max() < 1e-9
assert "327,346 rows" in (folder / "report.html").read_text()
"""
DRIFT = """
assert model.half_life == timedelta(days=7)
assert model.n_rows_ == len(past) + len(week) and predictions.count() == len(week)
assert list(daily["model version"]) == [1, 2, 3, 4, 5, 6, 7]
off = daily[["predicted", "without forgetting"]].sub(daily.late, axis=0).abs()
assert off.predicted.iloc[-1] < off["without forgetting"].iloc[-1]
"""
RATES = """
import statsmodels.api as sm
formula = "visits ~ C(coinsurance) + C(site) + sex + age + health"
peer = sm.GLM.from_formula(formula, cells, family=sm.families.Poisson(), exposure=cells.exposure)
theirs = peer.fit(scale="X2", tol=1e-12)
names = theirs.params.index.str.replace(r"C\\(|\\)|T\\.", "", regex=True).str.lower()
np.testing.assert_allclose(tariff.loc[names].estimate, np.exp(theirs.params), rtol=1e-6)
np.testing.assert_allclose(quasi.summary().table.loc[names].std_error, theirs.bse, rtol=1e-5)
streamed = model.summary().table.loc[names].estimate
np.testing.assert_allclose(np.exp(streamed), np.exp(theirs.params), rtol=0.01)
means = model.predict(cells.assign(log_exposure=np.log(cells.exposure)))
assert peer.family.deviance(cells.visits, means) < (1 + 1e-4) * theirs.deviance
"""


@pytest.fixture
def classic():
    return f"{START}builder.getOrCreate()"


@pytest.fixture
def serverless():
    """Spark Connect, where the notebook's process has no SparkContext and no JVM."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command, pipe = [sys.executable, "-c", SERVER, str(port)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=child_environment()) as server:
        assert b"ready\n" in server.stdout
        yield f"import os; os.environ['SPARK_REMOTE'] = 'sc://127.0.0.1:{port}'"


@pytest.mark.parametrize(
    "name, compute, check, pictures",
    [
        pytest.param("1_quick_start", "serverless", QUICK_START, 2, id="quick start"),
        pytest.param("2_drift_and_live_scoring", "classic", DRIFT, 2, id="drift"),
        pytest.param("3_poisson_rates", "classic", RATES, 1, id="rates"),
    ],
)
def test_a_notebook_runs_and_its_claims_hold(name, compute, check, pictures, request, tmp_path):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    cells, session = notebook.cells, request.getfixturevalue(compute)
    before, after = map(nbformat.v4.new_code_cell, (session, f"{check}\nspark.stop()"))
    notebook.cells = [before, *cells, after]
    environment = child_environment() | {"TMPDIR": str(tmp_path)}
    environment.pop("MPLBACKEND", None)
    try:
        NotebookClient(notebook, timeout=300).execute(cwd=tmp_path, env=environment)
    finally:
        nbformat.write(notebook, tmp_path / "executed.ipynb")
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert sum("image/png" in data for data in shown) == pictures
    tables = [data["text/html"] for data in shown if "streaming-glm" in data.get("text/html", "")]
    assert all("<table>" in table for table in tables)
