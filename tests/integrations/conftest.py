import os
import sys

import pytest

from tests.spark.conftest import no_query_outlives_its_test, spark  # noqa: F401

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # before MLflow is imported


@pytest.fixture(scope="session")
def store_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture
def store(store_folder, monkeypatch):
    """A real tracking store, in SQLite."""
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store_folder}/runs.db")
    monkeypatch.setattr(sys, "path", sys.path[:])  # Loading a pyfunc model adds to it.
    monkeypatch.chdir(store_folder)  # where the store keeps artifacts
    return mlflow.MlflowClient()
