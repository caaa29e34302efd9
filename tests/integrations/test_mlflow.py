import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from streaming_glm import StreamingGLM, StreamingLogisticRegression
from streaming_glm.errors import SettingsError
from streaming_glm.mlflow import BatchLogger, load_model, log_model, save_model
from tests.spark.support import land, stream_of, table, train

PREDICT = """
import json, sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
predictions = model.predict(pandas.read_parquet(sys.argv[2]))
print(json.dumps([sys.modules["streaming_glm"].__file__, predictions.tolist()]))
"""


@pytest.fixture
def run(store):
    with mlflow.start_run() as run:
        yield run.info.run_id


@pytest.fixture(scope="module")
def rows():
    return table(400, family="poisson").assign(kind=list("uvwv") * 100, whole=range(400))


@pytest.fixture(scope="module")
def model(rows):
    return StreamingGLM("poisson").fit(rows)


def logged(store, run, name):
    return sorted((metric.step, metric.value) for metric in store.get_metric_history(run, name))


def test_a_stream_logs_each_batch_and_goes_on_counting_after_a_restart(spark, store, run, tmp_path):
    stream = stream_of(spark, tmp_path / "in", "a double, b double, c double, label double")
    for batches in ([0, 1], [2]):
        for batch in batches:
            land(tmp_path / "in", f"{batch}.parquet", table(100 + batch, seed=batch))
        model = train(StreamingGLM(), stream, tmp_path / "checkpoint", on_batch=BatchLogger())
    assert logged(store, run, "rows") == [(0, 100), (1, 101), (2, 102)]
    assert logged(store, run, "rmse") == [(n, model.history_[n]["rmse"]) for n in (1, 2)]


def test_a_copy_of_the_logger_on_another_thread_logs_to_the_same_run(store, run, model):
    copy = pickle.loads(pickle.dumps(BatchLogger(prefix="a/")))
    with ThreadPoolExecutor() as pool:
        pool.submit(copy, model, {"batch": 7, "rows": 3, "auc": np.nan, "skipped_by": {}}).result()
    assert store.get_run(run).data.metrics == {"a/rows": 3}


def test_a_logger_needs_a_run(store):
    with pytest.raises(SettingsError, match="start_run"):
        BatchLogger()
    with pytest.raises(mlflow.MlflowException):
        BatchLogger("0" * 32)


def test_a_store_that_refuses_does_not_stop_the_learning(store, model, caplog):
    run = store.create_run("0").info.run_id
    logger = BatchLogger(run)
    store.delete_run(run)
    logger(model, model.history_[0])
    assert "Batch 0 was not logged" in caplog.text


def test_a_fresh_process_predicts_the_same_from_the_logged_files_alone(run, model, rows, tmp_path):
    uri = log_model(model).model_uri
    rows.drop(columns="label").to_parquet(tmp_path / "rows.parquet")
    command = [sys.executable, "-c", PREDICT, uri, tmp_path / "rows.parquet"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    package, predictions = json.loads(done.stdout)
    assert predictions == model.predict(rows).tolist()
    assert Path(package).parents[1].name == "code"
    assert load_model(uri).partial_fit(rows).n_rows_ == 2 * len(rows)


def test_a_saved_model_has_no_pickle_and_asks_no_registry_for_this_package(store, model, tmp_path):
    save_model(model, tmp_path / "m", extra_pip_requirements=["polars"])
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".pkl", ".pickle")]
    requirements = (tmp_path / "m" / "requirements.txt").read_text()
    assert f"numpy=={np.__version__}" in requirements and "polars" in requirements
    assert "streaming" not in requirements


def test_a_classifier_predicts_its_labels(store, tmp_path):
    save_model(
        StreamingLogisticRegression().fit([[-1.0], [0], [1]] * 5, [*"abc"] * 5), tmp_path / "m"
    )
    assert list(mlflow.pyfunc.load_model(tmp_path / "m").predict(np.array([[1.0], [-1]]))) == [
        "c",
        "a",
    ]
    assert isinstance(load_model(tmp_path / "m"), StreamingLogisticRegression)


def test_pyfunc_takes_what_an_endpoint_is_sent(store, model, rows, tmp_path):
    sample = rows.drop(columns="label").head(3)
    save_model(model, tmp_path / "plain")
    save_model(model, tmp_path / "signed", input_example=sample)
    plain, signed = (mlflow.pyfunc.load_model(tmp_path / name) for name in ("plain", "signed"))
    assert signed.metadata.get_input_schema().input_names() == list(sample)
    for loaded in (plain, signed):
        for data in (sample, sample.to_dict("list"), sample.to_dict("records")):
            assert loaded.predict(data).tolist() == model.predict(sample).tolist()
    one = plain.predict(sample.to_dict("records")[0])
    assert one == pytest.approx(model.predict(pd.DataFrame(sample[:1])))
