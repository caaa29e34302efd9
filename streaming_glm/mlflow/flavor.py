"""A model in MLflow's format: our own model file, and this module as its pyfunc loader."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.models import infer_signature

from streaming_glm import storage
from streaming_glm.estimator import StreamingGLM
from streaming_glm.model import StreamingModel

MODEL_FILE = "model.glm"
LIBRARIES = ("numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "threadpoolctl")


def log_model(model: StreamingModel, name: str = "model", **options: Any) -> Any:
    """Logs the model to the active run. `options` are those of `mlflow.pyfunc.log_model`."""
    is_named = "name" in signature(mlflow.pyfunc.log_model).parameters  # from MLflow 3 on
    with _described(model, options) as arguments:
        return mlflow.pyfunc.log_model(
            **{"name" if is_named else "artifact_path": name}, **arguments
        )


def save_model(model: StreamingModel, path: str | os.PathLike[str], **options: Any) -> None:
    """Writes the model to a folder. `options` are those of `mlflow.pyfunc.save_model`."""
    with _described(model, options) as arguments:
        mlflow.pyfunc.save_model(os.fspath(path), **arguments)


def load_model(model_uri: str | os.PathLike[str]) -> StreamingModel:
    """The model itself, which can go on learning. It runs none of the code stored beside it."""
    with TemporaryDirectory() as folder:
        copy = mlflow.artifacts.download_artifacts(os.fspath(model_uri), dst_path=folder)
        return StreamingGLM.load(Path(copy, "data", MODEL_FILE))


@contextmanager
def _described(model: StreamingModel, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    # The package travels with the model: a requirement by name would fetch a stranger's from PyPI.
    code = [str(Path(__file__).parents[1]), *(options.get("code_paths") or [])]
    arguments = {**options, "loader_module": __name__, "code_paths": code}
    if not arguments.get("pip_requirements") and not arguments.get("conda_env"):
        pinned = [f"{name}=={version(name)}" for name in LIBRARIES]
        extra = arguments.pop("extra_pip_requirements", None) or []
        arguments["pip_requirements"] = pinned + (
            [f"-r {extra}"] if isinstance(extra, str) else [*extra]
        )
    if (example := options.get("input_example")) is not None and "signature" not in options:
        # Unity Catalog needs one, and MLflow infers it only for models that it pickles.
        arguments["signature"] = infer_signature(example, _Predictor(model).predict(example))
    with TemporaryDirectory() as folder:
        storage.save(model.state_, path := os.path.join(folder, MODEL_FILE))
        yield {**arguments, "data_path": path}


class _Predictor:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        return self.model.predict(_as_rows(data))

    def get_raw_model(self) -> StreamingModel:
        return self.model


def _as_rows(data: Any) -> Any:
    """An endpoint's JSON arrives as a dictionary of columns, one record, or a list of records."""
    if isinstance(data, dict):
        return pd.DataFrame({name: _cells(value) for name, value in data.items()})
    is_records = isinstance(data, list) and bool(data) and isinstance(data[0], dict)
    return pd.DataFrame(data) if is_records else data


def _cells(value: Any) -> list[Any]:
    # As objects, or NumPy would turn a NaN among strings into the level "nan".
    return np.atleast_1d(np.asarray(value, dtype=object)).tolist()


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(StreamingGLM.load(path))
